//! A join of two plans.

use quern_store::{Result, Type, bail};

use super::Plan;
use super::optimize::{as_key, conjuncts, on_opposite_sides};
use super::rewrite::{as_column, renumber};
use crate::Table;
use crate::expr::{Comparison, Expr, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    /// The left rows that have a match, each once.
    Semi,
    /// The left rows that have none.
    Anti,
}

/// The order of a join's rows is not promised.
#[derive(Clone)]
pub struct Join {
    pub kind: JoinKind,
    pub inputs: [Plan; 2],
    /// The optimiser takes these out of the conditions.
    pub keys: Vec<JoinKey>,
    /// What else a pair of rows must pass. These name the left's columns and then the right's, as `columns` do.
    pub conditions: Vec<Expr>,
    pub columns: Vec<usize>,
    /// Whether every left row is known to match exactly one right row.
    pub is_total: bool,
    /// For a left join whose one condition is an inequality: that only the right row which comes nearest matches.
    pub is_nearest: bool,
}

#[derive(Clone)]
pub struct JoinKey {
    /// Each names the columns of its own input. Both have the same physical kind and scale.
    pub sides: [Expr; 2],
    pub nulls_match: bool,
}

impl JoinKind {
    pub fn name(self) -> &'static str {
        ["inner", "left", "right", "full", "semi", "anti"][self as usize]
    }

    pub fn gives_pairs(self) -> bool {
        !matches!(self, JoinKind::Semi | JoinKind::Anti)
    }

    /// Whether a row of that input can be given though it matches nothing.
    pub fn keeps_unmatched(self, side: usize) -> bool {
        matches!((self, side), (JoinKind::Left | JoinKind::Anti, 0) | (JoinKind::Right, 1) | (JoinKind::Full, _))
    }
}

impl Join {
    /// Gives every column: the left's and, of pairs, the right's.
    pub fn new(kind: JoinKind, left: Plan, right: Plan, conditions: Vec<Expr>) -> Join {
        let width = left.width() + if kind.gives_pairs() { right.width() } else { 0 };
        Join {
            kind,
            inputs: [left, right],
            keys: Vec::new(),
            conditions,
            columns: (0..width).collect(),
            is_total: false,
            is_nearest: false,
        }
    }

    /// Joins on the leading columns of both inputs, which have the same types.
    pub fn on_leading(kind: JoinKind, left: Plan, right: Plan, count: usize) -> Join {
        let key = |column: Expr| JoinKey { sides: [column.clone(), column], nulls_match: false };
        Join {
            keys: left.columns().into_iter().take(count).map(key).collect(),
            ..Join::new(kind, left, right, Vec::new())
        }
    }

    /// The types of the left's columns and then the right's.
    pub fn pair_types(&self) -> Vec<Type> {
        [self.inputs[0].types(), self.inputs[1].types()].concat()
    }

    /// For an input that is a scan: the table's column behind each key that is one.
    fn stored_keys(&self, side: usize) -> Option<(&super::Scan, Vec<Option<usize>>)> {
        let (scan, exprs) = self.inputs[side].as_projected_scan()?;
        let stored = |key: &JoinKey| as_column(&exprs[as_column(&key.sides[side])?]).filter(|_| !key.nulls_match);
        Some((scan, self.keys.iter().map(stored).collect()))
    }

    /// Whether no two rows of an input have the same keys.
    pub fn is_unique(&self, side: usize) -> bool {
        let (mut input, mut keys) =
            (&self.inputs[side], Vec::from_iter(self.keys.iter().filter_map(|key| as_column(&key.sides[side]))));
        loop {
            match input {
                Plan::Aggregate { keys: own, .. } => return (0..own.len()).all(|key| keys.contains(&key)),
                Plan::Project { exprs, .. } => keys = keys.iter().filter_map(|&key| as_column(&exprs[key])).collect(),
                Plan::Filter { .. } => {}
                _ => break,
            }
            input = &input.inputs()[0];
        }
        self.stored_keys(side).is_some_and(|(scan, keys)| {
            scan.table.order().is_key && scan.table.order().columns.iter().all(|&column| keys.contains(&Some(column)))
        })
    }

    /// If one key is enough to tell the build's rows apart, makes conditions of the others. It is far cheaper to look up.
    pub fn with_least_keys(mut self, build: usize) -> Join {
        let can_move = self.kind == JoinKind::Inner && !self.is_total && self.keys.iter().all(|key| !key.nulls_match);
        if self.keys.len() < 2 || !can_move {
            return self;
        }
        let (mut keys, left_width) = (std::mem::take(&mut self.keys), self.inputs[0].width());
        let enough = keys.iter().position(|key| {
            self.keys = vec![key.clone()];
            self.is_unique(build)
        });
        let Some(enough) = enough else { return Join { keys, ..self } };
        keys.remove(enough);
        for JoinKey { sides: [left, mut right], .. } in keys {
            renumber(&mut right, &|column| column + left_width);
            self.conditions
                .insert(0, Expr { kind: Kind::Compare(Comparison::Eq, left.into(), right.into()), ty: Type::Boolean });
        }
        self
    }

    /// The key that both inputs are stored in order of, if they can be read a stretch at a time. `build` is the input
    /// that sets the stretches.
    pub fn ordered_key(&self, build: usize) -> Option<usize> {
        let leading = |side: usize| {
            let (scan, keys) = self.stored_keys(side)?;
            let first = scan.table.order().columns.first()?;
            let is_steady = scan.limit.is_none() && !scan.reversed && !self.inputs[side].is_volatile();
            keys.iter()
                .position(|key| key.as_ref() == Some(first))
                .filter(|_| is_steady)
                .map(|key| (key, scan.runs().len()))
        };
        let ((key, runs), (other, _)) = (leading(build)?, leading(1 - build)?);
        // Each further run makes the other input be read again, which is right only if its rows are given in pairs alone.
        let reads_again = self.kind.keeps_unmatched(1 - build) || (self.kind == JoinKind::Semi && build == 1);
        (key == other && !self.is_nearest && runs <= if reads_again { 1 } else { 24 }).then_some(key)
    }

    /// The input to hold in memory.
    pub fn build_side(&self) -> usize {
        let [left, right] = self.inputs.each_ref().map(Plan::estimated_rows);
        // Looking rows up in unique keys is several times cheaper than pairing them.
        let is_cheap = |side: usize| self.is_unique(side) || (side == 1 && !self.kind.gives_pairs());
        let weight = |side: usize| if is_cheap(side) && !self.kind.keeps_unmatched(side) { 1.0 } else { 3.0 };
        usize::from(self.is_total || self.is_nearest || right * weight(1) <= left * weight(0))
    }
}

impl Join {
    /// An ASOF join: each left row with the right row, if any, that comes nearest by the one condition that is an inequality.
    pub fn nearest(left: Plan, right: Plan, conditions: Vec<Expr>) -> Result<Join> {
        let (width, mut join) =
            (left.width(), Join { is_nearest: true, ..Join::new(JoinKind::Left, left, right, Vec::new()) });
        for condition in conditions.into_iter().flat_map(conjuncts) {
            match (as_key(&condition, width), &condition.kind) {
                (Some(key), _) => join.keys.push(key),
                (_, Kind::Compare(op, a, b)) if *op != Comparison::Ne && on_opposite_sides([a, b], width).is_some() => {
                    join.conditions.push(condition);
                }
                _ => bail!(Unsupported, "an ASOF join takes only comparisons of one table with the other"),
            }
        }
        if join.conditions.len() != 1 {
            bail!(Syntax, "an ASOF join takes exactly one inequality, such as a.time >= b.time");
        }
        Ok(join)
    }
}

impl Plan {
    /// Adds its parent's columns to rows of an attached table, whose own columns come first.
    pub fn with_parent(self, child: &Table) -> Plan {
        let Some(parent) = child.parent() else { return self };
        let key = |(&own, &other): (&usize, &usize)| JoinKey {
            sides: [own, other].map(|column| Expr::column(column, parent.fields()[other].ty)),
            nulls_match: false,
        };
        let keys = child.order().columns.iter().zip(&parent.order().columns).map(key).collect();
        Join { keys, is_total: true, ..Join::new(JoinKind::Inner, self, Plan::scan(parent.clone()), Vec::new()) }.into()
    }
}

impl From<Join> for Plan {
    fn from(join: Join) -> Plan {
        Plan::Join(Box::new(join))
    }
}
