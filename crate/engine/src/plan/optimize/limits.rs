//! Tells sorts and scans how few rows are wanted, and reads other columns only for the rows that a top-N keeps.

use std::ops::Range;

use quern_store::{Result, Type};

use super::projections;
use crate::expr::Expr;
use crate::plan::rewrite::{columns_of, position, renumber, replace};
use crate::plan::{Plan, Scan, SortKey};

/// Past this many rows, keeping only the best costs more than sorting everything.
const TOP_ROWS: u64 = 1 << 17;

pub fn push_down(plan: Plan) -> Result<Plan> {
    match plan {
        Plan::Limit { input, offset, limit } => apply(*input, offset, limit),
        plan => plan.map_inputs(push_down),
    }
}

fn apply(input: Plan, offset: u64, limit: Option<u64>) -> Result<Plan> {
    let needed = limit.map(|limit| limit.saturating_add(offset));
    let input = match (input, needed) {
        (Plan::Project { input, exprs }, _) => return Ok(apply(*input, offset, limit)?.project(exprs)),
        (Plan::Scan(mut scan), _) if scan.is_dense() => {
            let Range { start, end } = scan.rows;
            let [near, far] = [offset, needed.unwrap_or(u64::MAX)].map(|rows| rows.min(end - start));
            scan.rows = if scan.reversed { end - far..end - near } else { start + near..start + far };
            return Ok(Plan::Scan(scan));
        }
        (Plan::Scan(scan), _) => Plan::Scan(Scan { limit: needed, ..scan }),
        (Plan::Sort { input, keys, limit: None }, Some(needed)) if needed - offset <= TOP_ROWS => {
            let cut = |input, keys| {
                let sort = Plan::Sort { input: Box::new(input), keys, limit: (needed <= TOP_ROWS).then_some(needed) };
                if offset == 0 { sort } else { Plan::Limit { input: Box::new(sort), offset, limit } }
            };
            let input = projections::merge(push_down(*input)?)?;
            return Ok(match input.as_projected_scan().filter(|(scan, _)| !scan.reversed) {
                Some((scan, exprs)) => fetch_late(scan, exprs, keys, cut),
                None => cut(input, keys),
            });
        }
        (input, _) => push_down(input)?,
    };
    Ok(Plan::Limit { input: Box::new(input), offset, limit })
}

/// Sorts the keys and row ids alone. The id is the last key, so ties keep stored order whatever order the scan takes.
fn fetch_late(scan: &Scan, mut exprs: Vec<Expr>, keys: Vec<SortKey>, cut: impl Fn(Plan, Vec<SortKey>) -> Plan) -> Plan {
    let table = scan.table.clone();
    let mut sorted: Vec<Expr> = keys.iter().map(|key| exprs[key.column].clone()).collect();
    sorted.push(Expr::column(table.row_id(), Type::Integer));
    let by_id = SortKey::ascending(keys.len());
    let sort_keys = keys.iter().enumerate().map(|(column, key)| SortKey { column, ..*key }).chain([by_id]).collect();

    let key_of = |output: usize| keys.iter().position(|key| key.column == output);
    let columns = columns_of(exprs.iter().enumerate().filter(|(output, _)| key_of(*output).is_none()).map(|(_, e)| e));
    for (output, expr) in exprs.iter_mut().enumerate() {
        match key_of(output) {
            Some(key) => replace(expr, &mut |whole| Some(Expr::column(key, whole.ty))),
            None => renumber(expr, &|column| sorted.len() + position(&columns, column)),
        }
    }
    let everything = Plan::Scan(Scan { columns: (0..=table.row_id()).collect(), ..scan.clone() });
    let best = cut(everything.project(sorted), sort_keys);
    if columns.is_empty() { best } else { Plan::Fetch { input: Box::new(best), table, columns } }.project(exprs)
}
