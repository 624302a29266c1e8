//! Chooses the order of inner joins: again and again, the two parts whose join promises the fewest rows.

use quern_store::Result;

use super::filters::{as_equality, push_down};
use crate::expr::{Comparison, Expr, Kind};
use crate::plan::estimate::share_equal;
use crate::plan::rewrite::{columns_of, is_order_bound, renumber};
use crate::plan::{Join, JoinKind, Plan};

/// Some inputs, joined. Columns are numbered across all the inputs, in the order written.
struct Part {
    plan: Plan,
    columns: Vec<usize>,
    rows: f64,
}

fn is_free(plan: &Plan) -> bool {
    matches!(plan, Plan::Join(join) if join.kind == JoinKind::Inner && !join.is_total)
}

/// Takes a tree of inner joins apart, and returns the numbers of its columns.
fn flatten(plan: Plan, parts: &mut Vec<Part>, conditions: &mut Vec<Expr>) -> Result<Vec<usize>> {
    let (true, Plan::Join(_)) = (is_free(&plan), &plan) else {
        let (plan, first) = (reorder(plan)?, parts.iter().map(|part| part.columns.len()).sum::<usize>());
        let columns: Vec<usize> = (first..first + plan.width()).collect();
        parts.push(Part { rows: plan.estimated_rows(), plan, columns: columns.clone() });
        return Ok(columns);
    };
    let Plan::Join(join) = plan else { unreachable!("it was matched above") };
    let [left, right] = join.inputs;
    let numbers = [flatten(left, parts, conditions)?, flatten(right, parts, conditions)?];
    for mut key in join.keys {
        key.sides.iter_mut().zip(&numbers).for_each(|(side, numbers)| renumber(side, &|column| numbers[column]));
        let [left, right] = key.sides;
        let equal = |left, right| Expr {
            kind: Kind::Compare(Comparison::Eq, Box::new(left), Box::new(right)),
            ty: quern_store::Type::Boolean,
        };
        conditions.push(if key.nulls_match { Expr::same(left, right)? } else { equal(left, right) });
    }
    let numbers = numbers.concat();
    for mut condition in join.conditions {
        renumber(&mut condition, &|column| numbers[column]);
        conditions.push(condition);
    }
    Ok(join.columns.iter().map(|&column| numbers[column]).collect())
}

impl Part {
    fn has(&self, expr: &Expr) -> bool {
        let columns = columns_of([expr]);
        !columns.is_empty() && columns.iter().all(|column| self.columns.contains(column))
    }

    fn localised(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        renumber(&mut expr, &|column| self.columns.iter().position(|&own| own == column).expect("the part has it"));
        expr
    }

    /// Whether a join of the two would have no key, and its rows.
    fn cost_with(&self, other: &Part, conditions: &[Expr]) -> (bool, f64) {
        let mut keys = [Vec::new(), Vec::new()];
        for [a, b] in conditions.iter().filter_map(as_equality).flat_map(|([a, b], _)| [[a, b], [b, a]]) {
            if self.has(a) && other.has(b) {
                keys[0].push(self.localised(a));
                keys[1].push(other.localised(b));
            }
        }
        let values =
            [self.plan.estimated_values(&keys[0], self.rows), other.plan.estimated_values(&keys[1], other.rows)];
        (keys[0].is_empty(), self.rows * other.rows * share_equal(values))
    }
}

/// The plan's conditions have been pushed down.
pub fn reorder(plan: Plan) -> Result<Plan> {
    if !is_free(&plan) || !plan.inputs().iter().any(is_free) {
        return plan.map_inputs(reorder);
    }
    let (mut parts, mut conditions) = (Vec::new(), Vec::new());
    let outputs = flatten(plan, &mut parts, &mut conditions)?;
    while parts.len() > 1 {
        let pairs = (1..parts.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let costs = pairs.map(|(a, b)| (parts[a].cost_with(&parts[b], &conditions), a, b));
        let ((_, rows), a, b) =
            costs.min_by(|(x, ..), (y, ..)| x.0.cmp(&y.0).then(x.1.total_cmp(&y.1))).expect("there are two parts");
        let (right, left) = (parts.remove(b), parts.remove(a));
        let plan = Join::new(JoinKind::Inner, left.plan, right.plan, Vec::new()).into();
        let mut joined = Part { plan, columns: [left.columns, right.columns].concat(), rows: rows.max(1.0) };
        // What can fail waits for the last join, unless it is a key.
        let is_due = |condition: &mut Expr| {
            parts.is_empty()
                || (joined.has(condition) && (!is_order_bound(condition) || as_equality(condition).is_some()))
        };
        let due: Vec<Expr> = conditions.extract_if(.., is_due).map(|condition| joined.localised(&condition)).collect();
        joined.plan = push_down(joined.plan, due)?;
        parts.push(joined);
    }
    let Some(Part { plan: Plan::Join(mut join), columns, .. }) = parts.pop() else {
        unreachable!("an inner join takes in every condition")
    };
    join.columns = outputs.iter().filter_map(|output| columns.iter().position(|column| column == output)).collect();
    Ok(Plan::Join(join))
}
