//! Guesses at how many rows a plan gives, from the bounds and stored sizes that every table has anyway.

use quern_store::Value;
use quern_store::column::Summary;

use super::ranges::Ranges;
use super::rewrite::{as_column, columns_of};
use super::{Join, JoinKind, Plan, Scan};
use crate::Table;
use crate::expr::{Expr, Kind};

/// The share of rows taken to pass a condition of which nothing is known.
const UNKNOWN: f64 = 0.25;

/// How many values a stored column may have.
fn stored_values(table: &Table, column: usize) -> f64 {
    let rows = (table.rows() as f64).max(1.0);
    let covering = Summary::covering(table.bounds().filter_map(|zone| zone.summary(column)), 0);
    if let Some(Summary { min: Value::Int(min), max: Value::Int(max), .. }) = covering {
        return rows.min(max.abs_diff(min) as f64 + 1.0);
    }
    // A column of codes takes about as many bits for a row as it needs to tell its values apart.
    let chunk = table.parts().flat_map(|part| part.snapshot.last_chunks()).max_by_key(|chunk| chunk.zone.rows);
    let bits = chunk.map_or(64.0, |chunk| 8.0 * chunk.bytes_of([column]) as f64 / chunk.zone.rows as f64);
    rows.min(bits.exp2())
}

fn share_in_ranges(ranges: &Ranges, table: &Table) -> f64 {
    let (point, rows) =
        (1.0 / stored_values(table, ranges.column), (table.rows() + table.deleted_rows()).max(1) as f64);
    let passing = table.bounds().map(|zone| {
        let (nulls, summary) = (zone.nulls(ranges.column) as f64, zone.summary(ranges.column));
        let share = summary.map_or(0.0, |summary| ranges.share(summary, point));
        share * (zone.rows as f64 - nulls) + if ranges.nulls_pass { nulls } else { 0.0 }
    });
    passing.sum::<f64>() / rows
}

/// The share of a table's rows that pass all the conditions.
fn share_passing(conditions: &[Expr], table: &Table) -> f64 {
    let (mut by_column, mut others): (Vec<(usize, f64)>, f64) = (Vec::new(), 1.0);
    for condition in conditions {
        match (Ranges::of(condition, false).filter(|ranges| ranges.column < table.row_id()), &condition.kind) {
            (Some(ranges), _) => {
                let share = share_in_ranges(&ranges, table);
                match by_column.iter_mut().find(|(column, _)| *column == ranges.column) {
                    // Two ends of one range fail different rows.
                    Some((_, known)) => *known = (*known + share - 1.0).max(*known * share / 16.0),
                    None => by_column.push((ranges.column, share)),
                }
            }
            (_, Kind::And(parts)) => others *= share_passing(parts, table),
            (_, Kind::Or(parts)) => {
                others *=
                    parts.iter().map(|part| share_passing(std::slice::from_ref(part), table)).sum::<f64>().min(1.0);
            }
            (_, Kind::Like(..)) => others *= UNKNOWN / 2.5,
            (_, Kind::Not(_)) => others *= 1.0 - UNKNOWN,
            _ => others *= UNKNOWN,
        }
    }
    by_column.iter().fold(others, |all, (_, share)| all * share)
}

fn scanned_rows(scan: &Scan) -> f64 {
    let covered = scan.candidates.as_ref().map_or(scan.rows.end - scan.rows.start, |ids| ids.len() as u64);
    let rows = covered.min(scan.table.rows()) as f64 * share_passing(&scan.filter, &scan.table);
    scan.limit.map_or(rows, |limit| rows.min(limit as f64))
}

/// The share of pairs in which two keys are equal, given how many values each may have. Where those are alike, one key
/// most likely refers to the other.
pub fn share_equal([a, b]: [f64; 2]) -> f64 {
    1.0 / if a.max(b) <= 8.0 * a.min(b) { a.min(b) } else { a.max(b) }
}

fn joined_rows(join: &Join) -> f64 {
    let [left, right] = join.inputs.each_ref().map(Plan::estimated_rows);
    let values = [0, 1].map(|side| {
        join.inputs[side].estimated_values(join.keys.iter().map(|key| &key.sides[side]), [left, right][side])
    });
    let pairs = left * right * share_equal(values) * UNKNOWN.powi(join.conditions.len().min(2) as i32);
    match join.kind {
        _ if join.is_total || join.is_nearest => left,
        JoinKind::Inner => pairs,
        JoinKind::Left => pairs.max(left),
        JoinKind::Right => pairs.max(right),
        JoinKind::Full => pairs.max(left).max(right),
        JoinKind::Semi => pairs.min(left),
        JoinKind::Anti => (left - pairs).max(left * UNKNOWN),
    }
}

impl Plan {
    /// At least one.
    pub(crate) fn estimated_rows(&self) -> f64 {
        let rows = match self {
            Plan::Scan(scan) => scanned_rows(scan),
            Plan::Values { batch, .. } => batch.rows as f64,
            Plan::Produced { rows, .. } => *rows,
            // Nothing is known, and what crosses a network is seldom the larger side.
            Plan::Outside(_) => 1e5,
            Plan::LastRound { .. } => 1.0,
            Plan::Window(window) => window.input.estimated_rows(),
            Plan::Filter { input, .. } => input.estimated_rows() * UNKNOWN,
            Plan::Project { input, .. } | Plan::Fetch { input, .. } => input.estimated_rows(),
            Plan::Aggregate { input, keys, .. } => {
                let rows = input.estimated_rows();
                rows.min(input.estimated_values(keys, rows))
            }
            Plan::Sort { input, limit, .. } | Plan::Limit { input, limit, .. } => {
                input.estimated_rows().min(limit.map_or(f64::MAX, |limit| limit as f64))
            }
            Plan::Union { inputs } | Plan::Merge { inputs, .. } => inputs.iter().map(Plan::estimated_rows).sum(),
            Plan::Join(join) => joined_rows(join),
            Plan::Shared(shared) => *shared.rows.get_or_init(|| shared.plan.estimated_rows()),
        };
        rows.clamp(1.0, 1e30)
    }

    /// How many combinations of values the expressions may have, before any filter. `rows` is the plan's own estimate, which
    /// stands in where nothing is known. Were it made again here, the time would double with each level of the plan.
    pub(crate) fn estimated_values<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>, rows: f64) -> f64 {
        let (values, most) = columns_of(exprs)
            .into_iter()
            .map(|column| self.origin(column).unwrap_or((rows, rows)))
            .fold((1.0, 1f64), |all, one| (all.0 * one.0, all.1.max(one.1)));
        most.min(values)
    }

    /// How many values a column may have, and the rows of the table that it comes from.
    fn origin(&self, column: usize) -> Option<(f64, f64)> {
        match self {
            Plan::Scan(Scan { table, columns, .. }) => {
                Some((stored_values(table, columns[column]), table.rows() as f64))
            }
            Plan::Filter { input, .. } | Plan::Sort { input, .. } | Plan::Limit { input, .. } => input.origin(column),
            Plan::Project { input, exprs } => input.origin(as_column(&exprs[column])?),
            Plan::Aggregate { input, keys, .. } => input.origin(as_column(keys.get(column)?)?),
            Plan::Join(join) => match join.columns[column].checked_sub(join.inputs[0].width()) {
                Some(column) => join.inputs[1].origin(column),
                None => join.inputs[0].origin(join.columns[column]),
            },
            Plan::Window(window) if column < window.input.width() => window.input.origin(column),
            Plan::Shared(shared) => shared.plan.origin(column),
            Plan::Values { .. } | Plan::Produced { .. } => Some([self.estimated_rows(); 2].into()),
            _ => None,
        }
    }
}
