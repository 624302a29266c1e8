//! A scan's filter, prepared once for a query: a tree of AND and OR with every NOT moved down to its leaves.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use quern_store::encoding::CodeSet;
use quern_store::{Type, Value, true_bits};

use super::evaluator::{Evaluator, Formulas, sole_column, tabulate};
use super::source::{Bounds, Source};
use super::test::{Junction, Test};
use crate::expr::{Expr, Kind};
use crate::plan::ranges::Ranges;
use crate::plan::rewrite::is_order_bound;

pub enum Condition {
    Constant(bool),
    Join(Junction, Vec<Condition>),
    Leaf(Arc<Leaf>),
}

pub struct Leaf {
    formula: Arc<Formulas>,
    sole_column: Option<usize>,
    pub ranges: Option<Ranges>,
    pub is_order_bound: bool,
}

impl Condition {
    /// Passes the rows for which all of `exprs` are true.
    pub fn all(exprs: &[Expr]) -> Condition {
        Condition::join(Junction::All, exprs, false)
    }

    fn join(junction: Junction, exprs: &[Expr], negated: bool) -> Condition {
        let junction = if negated { junction.opposite() } else { junction };
        Condition::Join(junction, exprs.iter().map(|expr| Condition::new(expr, negated)).collect())
    }

    /// Passes the rows for which `expr` is true, or false if `negated`; never those for which it is null.
    fn new(expr: &Expr, negated: bool) -> Condition {
        match &expr.kind {
            Kind::Literal(value) => Condition::Constant(*value == Value::Bool(!negated)),
            Kind::And(parts) => Condition::join(Junction::All, parts, negated),
            Kind::Or(parts) => Condition::join(Junction::Any, parts, negated),
            Kind::Not(inner) => Condition::new(inner, !negated),
            _ => {
                let not = || Expr { kind: Kind::Not(Box::new(expr.clone())), ty: Type::Boolean };
                Condition::Leaf(Arc::new(Leaf {
                    formula: Formulas::new(vec![if negated { not() } else { expr.clone() }]),
                    sole_column: sole_column(expr),
                    ranges: Ranges::of(expr, negated),
                    is_order_bound: is_order_bound(expr),
                }))
            }
        }
    }

    /// Whether any row of a zone could pass.
    pub fn may_match(&self, bounds: Bounds) -> bool {
        match self {
            Condition::Constant(passes) => *passes,
            Condition::Join(Junction::All, parts) => parts.iter().all(|part| part.may_match(bounds)),
            Condition::Join(Junction::Any, parts) => parts.iter().any(|part| part.may_match(bounds)),
            Condition::Leaf(leaf) => {
                leaf.ranges.as_ref().is_none_or(|r| bounds.with(r.column, |summary| r.may_match(summary)))
            }
        }
    }

    /// The test for one chunk, on codes wherever they can decide.
    pub fn compile(&self, source: &Source, bounds: Bounds) -> Test {
        match self {
            Condition::Constant(passes) => Test::constant(*passes),
            Condition::Join(junction, parts) => {
                Test::join(*junction, parts.iter().map(|part| part.compile(source, bounds)))
            }
            Condition::Leaf(leaf) => leaf
                .on_codes(source, bounds)
                .unwrap_or_else(|| Test::on_values(leaf.clone(), Evaluator::new(&leaf.formula, source), source)),
        }
    }
}

impl Leaf {
    fn on_codes(&self, source: &Source, bounds: Bounds) -> Option<Test> {
        let number = self.sole_column?;
        let column = source.column(number);
        let domain = column.domain()?;
        if let Some(ranges) = self.ranges.as_ref().filter(|ranges| ranges.is_exact)
            && let Some(codes) = bounds.with(number, |summary| ranges.codes(domain, summary))
        {
            return Some(Test::on_codes(column, codes, ranges.nulls_pass));
        }
        if domain.top > 4 * source.tested_rows as u64 {
            return None;
        }
        let table = tabulate(&self.formula.exprs()[0], number, source)?;
        let table = table.as_boolean();
        let passing = true_bits(table);
        let codes = passing.slice(0, domain.top as usize + 1);
        let ranges = codes.set_slices().map(|(start, end)| (start as u64, end as u64 - 1));
        let nulls_pass = table.len() > codes.len() && passing.value(codes.len());
        Some(Test::on_codes(column, CodeSet::new(ranges.collect()), nulls_pass))
    }
}
