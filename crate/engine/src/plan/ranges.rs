//! A condition on one column as ranges of values, which can be held against bounds and turned into codes.

use std::cmp::Ordering;

use quern_store::Value;
use quern_store::column::Summary;
use quern_store::encoding::{CodeSet, Domain};

use crate::expr::{Comparison, Expr, Kind};
use crate::plan::rewrite::as_column;

/// An end of a range, and whether it is included. `None` is no end.
pub type End = Option<(Value, bool)>;

pub struct Ranges {
    pub column: usize,
    /// In order and apart.
    spans: Vec<[End; 2]>,
    pub nulls_pass: bool,
    /// If not, rows in the ranges may still fail the condition.
    pub is_exact: bool,
}

impl Ranges {
    /// The values for which `expr` is true, or false if `negated`.
    pub fn of(expr: &Expr, negated: bool) -> Option<Ranges> {
        let point = |value: &Value| [Some((value.clone(), true)), Some((value.clone(), true))];
        let (operand, spans, negated) = match &expr.kind {
            Kind::Not(inner) => return Ranges::of(inner, !negated),
            Kind::Column(_) => (expr, vec![point(&Value::Bool(true))], negated),
            Kind::In(operand, values) => (&**operand, values.iter().map(point).collect(), negated),
            Kind::Compare(comparison, operand, other) => {
                let Kind::Literal(value) = &other.kind else { return None };
                let end = |included| Some((value.clone(), included));
                let span = match comparison {
                    Comparison::Eq | Comparison::Ne => point(value),
                    Comparison::Lt | Comparison::Le => [None, end(*comparison == Comparison::Le)],
                    Comparison::Gt | Comparison::Ge => [end(*comparison == Comparison::Ge), None],
                };
                (&**operand, vec![span], negated != (*comparison == Comparison::Ne))
            }
            Kind::IsNull(operand) => {
                let spans = if negated { vec![[None, None]] } else { Vec::new() };
                return Some(Ranges { column: as_column(operand)?, spans, nulls_pass: !negated, is_exact: true });
            }
            Kind::Like(operand, pattern) if !negated && !pattern.prefix().is_empty() => {
                let prefix = pattern.prefix().as_bytes();
                let span = [Some((Value::Bytes(prefix.to_vec()), true)), Some((Value::past_prefix(prefix), false))];
                return Some(Ranges {
                    column: as_column(operand)?,
                    spans: vec![span],
                    nulls_pass: false,
                    is_exact: false,
                });
            }
            _ => return None,
        };
        let spans = if negated { gaps(spans) } else { spans };
        Some(Ranges { column: as_column(operand)?, spans, nulls_pass: false, is_exact: true })
    }

    /// Whether every row that passes these ranges passes the condition that `other` stands for.
    pub fn is_within(&self, other: &Ranges) -> bool {
        let is_inside = |inner: &End, outer: &End, side: Ordering| match (inner, outer) {
            (Some((inner, inner_included)), Some((outer, outer_included))) => match inner.compare(outer) {
                Ordering::Equal => *outer_included || !inner_included,
                order => order != side,
            },
            (_, outer) => outer.is_none(),
        };
        let is_covered = |[from, to]: &[End; 2]| {
            let first = other.spans.partition_point(|[_, outer]| !is_inside(to, outer, Ordering::Greater));
            other.spans.get(first).is_some_and(|[outer, _]| is_inside(from, outer, Ordering::Less))
        };
        self.column == other.column
            && other.is_exact
            && self.nulls_pass <= other.nulls_pass
            && self.spans.iter().all(is_covered)
    }

    /// The ranges that reach between the bounds.
    pub fn reaching(&self, summary: &Summary) -> &[[End; 2]] {
        let is_beyond = |end: &End, bound: &Value, side: Ordering| {
            end.as_ref().is_some_and(|(value, included)| match value.compare(bound) {
                Ordering::Equal => !included,
                order => order == side,
            })
        };
        let rest = &self.spans[self.spans.partition_point(|[_, to]| is_beyond(to, &summary.min, Ordering::Less))..];
        &rest[..rest.partition_point(|[from, _]| !is_beyond(from, &summary.max, Ordering::Greater))]
    }

    /// A guess at the share of the summarised values that pass. `point` is the share of any one.
    pub fn share(&self, summary: &Summary, point: f64) -> f64 {
        let number = |value: &Value| match value {
            Value::Int(value) => Some(*value as f64),
            Value::Float(value) => Some(*value).filter(|value| value.is_finite()),
            _ => None,
        };
        let share = |span: &[End; 2]| match (span, number(&summary.min).zip(number(&summary.max))) {
            ([Some((from, _)), Some((to, _))], None) if from == to => point,
            ([from, to], Some((min, max))) => {
                let end = |end: &End, otherwise| end.as_ref().and_then(|(value, _)| number(value)).unwrap_or(otherwise);
                let step = if matches!(summary.min, Value::Int(_)) { 1.0 } else { f64::MIN_POSITIVE };
                ((end(to, max).min(max) - end(from, min).max(min) + step) / (max - min + step)).max(point)
            }
            ([None, None], _) => 1.0,
            _ => 0.4,
        };
        self.reaching(summary).iter().map(share).sum::<f64>().min(1.0)
    }

    /// Whether any of the summarised rows could pass. Without a summary all are null.
    pub fn may_match(&self, summary: Option<&Summary>) -> bool {
        summary.map_or(self.nulls_pass, |summary| {
            (self.nulls_pass && summary.nulls > 0) || !self.reaching(summary).is_empty()
        })
    }

    /// The codes in the ranges, unless there are so many ranges that trying each value of the domain is cheaper.
    pub fn codes(&self, domain: &Domain, summary: Option<&Summary>) -> Option<CodeSet> {
        let spans = summary.map_or(&[][..], |summary| self.reaching(summary));
        let ends = spans
            .iter()
            .map(|span| span.each_ref().map(|end| end.as_ref().map(|(value, included)| (value, *included))));
        (spans.len() <= 64 || domain.line().is_some() || spans.len() as u64 <= domain.top / 16)
            .then(|| domain.codes_in(ends))
    }
}

fn gaps(spans: Vec<[End; 2]>) -> Vec<[End; 2]> {
    let flip = |end: End| end.map(|(value, included)| (value, !included));
    let (mut gaps, mut start) = (Vec::new(), Some(None));
    for [from, to] in spans {
        if let (Some(start), Some(_)) = (start, &from) {
            gaps.push([start, flip(from)]);
        }
        start = to.is_some().then(|| flip(to));
    }
    gaps.extend(start.map(|start| [start, None]));
    gaps
}
