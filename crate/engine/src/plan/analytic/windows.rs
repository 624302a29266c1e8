//! Makes window nodes, and the calls that depend only on where rows lie.

use quern_store::{Result, Type, Value, bail};

use super::extended;
use crate::expr::{Comparison, Expr, Kind, common_type};
use crate::plan::optimize::{prune, push_down};
use crate::plan::rewrite::{as_column, columns_of, is_order_bound, position, renumber, sorted_set};
use crate::plan::{Edge, Frame, Plan, SortKey, Window, WindowCall, WindowFunction};

/// Each function's name, what it takes, and its meaning.
pub const WINDOW_FUNCTIONS: &[[&str; 3]] = &[
    ["row_number", "()", "The row's place in its partition, from 1."],
    ["rank", "()", "The place of the first row that it ties with."],
    ["dense_rank rank_dense", "()", "The same, without gaps."],
    ["percent_rank", "()", "The rank as a fraction from 0 to 1."],
    ["cume_dist", "()", "The share of the rows that come before the row or tie with it."],
    ["ntile", "(constant n)", "Which of n parts of equal size the row is in."],
    ["lag", "(T[, constant n[, T]])", "The value n rows earlier; if there is no such row, the last argument."],
    ["lead", "(T[, constant n[, T]])", "The same, n rows later."],
    ["first_value", "(T)", "The value of the frame's first row."],
    ["last_value", "(T)", "The value of its last."],
    ["nth_value", "(T, constant n)", "The value of its nth."],
];

#[derive(Clone, PartialEq)]
pub struct Ordered {
    pub value: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Ordered {
    pub fn like(value: Expr, SortKey { descending, nulls_first, .. }: SortKey) -> Ordered {
        Ordered { value, descending, nulls_first }
    }

    pub fn ascending(value: Expr) -> Ordered {
        Ordered::like(value, SortKey::ascending(0))
    }
}

/// The plan's columns, and then the calls'.
pub fn over(plan: Plan, partition: Vec<Expr>, order: Vec<Ordered>, calls: Vec<WindowCall>) -> Plan {
    let (width, partitioning) = (plan.width(), partition.len());
    let all: Vec<Ordered> = partition.into_iter().map(Ordered::ascending).chain(order).collect();
    let (input, positions) = extended(plan, all.iter().map(|key| key.value.clone().comparable()));
    let key = |(column, &Ordered { descending, nulls_first, .. })| SortKey { column, descending, nulls_first };
    let (keys, added) = (positions.into_iter().zip(&all).map(key).collect(), width..input.width());
    let plan = Plan::Window(Box::new(Window { input, keys, partitioning, calls, most_rank: None }));
    let mut columns = plan.columns();
    if columns.drain(added).len() == 0 { plan } else { plan.project(columns) }
}

/// The plan's columns, and then each row's place in its partition.
pub fn numbered(plan: Plan, partition: Vec<Expr>, order: Vec<Ordered>) -> Result<Plan> {
    let frame = Frame { counts_peers: false, edges: [Edge::Unbounded, Edge::Unbounded] };
    Ok(over(plan, partition, order, vec![positional("row_number", Vec::new(), false, frame)?]))
}

/// What `OFFSET` and `LIMIT` leave of each partition.
pub fn first_of_each(
    plan: Plan,
    partition: Vec<Expr>,
    order: Vec<Ordered>,
    offset: u64,
    limit: Option<u64>,
) -> Result<Plan> {
    let width = plan.width();
    let bounds = [
        (Comparison::Gt, Some(offset).filter(|&rows| rows > 0)),
        (Comparison::Le, limit.map(|rows| rows.saturating_add(offset))),
    ];
    let bound = |(op, rows): (Comparison, Option<u64>)| {
        Some(Expr::compare(op, Expr::column(width, Type::Integer), Expr::integer(rows?.min(i64::MAX as u64) as i64)))
    };
    let conditions = bounds.into_iter().filter_map(bound).collect::<Result<_>>()?;
    Ok(numbered(plan, partition, order)?.filter_all(conditions).pick(0..width))
}

/// A call of one of [`WINDOW_FUNCTIONS`].
pub fn positional(name: &str, arguments: Vec<Expr>, skips_nulls: bool, frame: Frame) -> Result<WindowCall> {
    use WindowFunction as F;
    let constant = |count: &Expr, least: i64| match count.clone().cast(Type::Integer)?.as_literal() {
        Some(&Value::Int(count)) if count >= least => Ok(count),
        Some(Value::Int(count)) => bail!(Argument, "{name} cannot count {count} rows or parts"),
        _ => bail!(Unsupported, "the count that {name} takes must be a constant, and not null"),
    };
    let (function, operands) = match (name, &arguments[..]) {
        ("row_number", []) => (F::RowNumber, Vec::new()),
        ("rank", []) => (F::Rank, Vec::new()),
        ("dense_rank" | "rank_dense", []) => (F::DenseRank, Vec::new()),
        ("percent_rank", []) => (F::PercentRank, Vec::new()),
        ("cume_dist", []) => (F::CumeDist, Vec::new()),
        ("ntile", [parts]) => (F::Ntile(constant(parts, 1)?), Vec::new()),
        ("lag" | "lead", [value, rest @ ..]) if rest.len() <= 2 => {
            let rows = rest.first().map_or(Ok(1), |rows| constant(rows, -i64::MAX))?;
            let both: Vec<&Expr> = [value].into_iter().chain(rest.get(1)).collect();
            let ty = common_type(&both, name)?;
            let operands = both.into_iter().map(|operand| operand.clone().cast(ty)).collect::<Result<_>>()?;
            (F::Shift { by: if name == "lag" { -rows } else { rows }, skips_nulls }, operands)
        }
        ("first_value" | "first", [_]) => (F::Nth { place: 0, skips_nulls }, arguments),
        ("last_value" | "last", [_]) => (F::Nth { place: -1, skips_nulls }, arguments),
        ("nth_value", [value, place]) => (F::Nth { place: constant(place, 1)? - 1, skips_nulls }, vec![value.clone()]),
        _ => {
            let known = WINDOW_FUNCTIONS.iter().find(|[names, ..]| names.split(' ').any(|known| known == name));
            bail!(Type, "{name} takes {}", known.map_or("(T)", |[_, takes, _]| takes))
        }
    };
    let ty = match (&function, operands.first()) {
        (F::PercentRank | F::CumeDist, _) => Type::Double,
        (_, operand) => operand.map_or(Type::Integer, |operand| operand.ty),
    };
    Ok(WindowCall { name: name.to_owned(), function, operands, frame, ty })
}

/// Moves the conditions on the keys of the partitions below the window, and notes any bound on its ranks.
#[inline(never)]
pub fn filter_window(mut window: Window, mut conditions: Vec<Expr>) -> Result<Plan> {
    let (types, partition) = (window.input.types(), &window.keys[..window.partitioning]);
    let is_key = |&column: &usize| partition.iter().any(|key| key.column == column) && types[column] != Type::Double;
    let is_on_keys = |test: &mut Expr| !is_order_bound(test) && columns_of([&*test]).iter().all(is_key);
    window.input = push_down(window.input, conditions.extract_if(.., is_on_keys).collect())?;
    let bound = |condition: &Expr| match &condition.kind {
        Kind::Compare(op @ (Comparison::Eq | Comparison::Le | Comparison::Lt), rank, most)
            if as_column(rank)? >= types.len() =>
        {
            let &Value::Int(most @ 1..) = most.as_literal()? else { return None };
            Some(most as u64 - u64::from(*op == Comparison::Lt))
        }
        _ => None,
    };
    // No other call has the same value without the rows that follow.
    if window.calls.iter().all(|call| matches!(call.function, WindowFunction::RowNumber | WindowFunction::Rank)) {
        window.most_rank = conditions.iter().filter_map(bound).chain(window.most_rank).min();
    }
    Ok(Plan::Window(Box::new(window)).filter_all(conditions))
}

/// Drops the calls and columns that are not `wanted`. Also gives the positions that the plan's columns had.
#[inline(never)]
pub fn prune_window(mut window: Window, wanted: &[usize]) -> (Plan, Vec<usize>) {
    let width = window.input.width();
    let (passed, called) = wanted.split_at(wanted.partition_point(|&column| column < width));
    if called.is_empty() {
        return (prune(window.input, passed), passed.to_vec());
    }
    window.calls = called.iter().map(|column| window.calls[column - width].clone()).collect();
    let used = columns_of(window.exprs_mut().into_iter().map(|expr| &*expr));
    let kept = sorted_set(window.keys.iter().map(|key| key.column).chain(used).chain(passed.iter().copied()).collect());
    window.keys.iter_mut().for_each(|key| key.column = position(&kept, key.column));
    window.exprs_mut().into_iter().for_each(|expr| renumber(expr, &|column| position(&kept, column)));
    (Plan::Window(Box::new(Window { input: prune(window.input, &kept), ..window })), [&kept, called].concat())
}
