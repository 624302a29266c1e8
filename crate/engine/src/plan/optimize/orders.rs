//! Drops a sort whose rows are already stored in its order, or turns it into a merge of the table's runs.

use quern_store::Result;

use crate::plan::rewrite::as_column;
use crate::plan::{Plan, Scan, SortKey};

/// A table in more runs than this is sorted afresh.
const MOST_RUNS: usize = 16;

/// `is_limited` says that a limit stands above, under which a top-N beats a merge.
pub fn use_stored(plan: Plan, is_limited: bool) -> Result<Plan> {
    if let Plan::Sort { input, keys, limit: None } = &plan
        && let Some((scan, exprs)) = input.as_projected_scan()
        && !scan.table.order().columns.is_empty()
        && let Some(stored) = keys
            .iter()
            .map(|key| Some(SortKey { column: as_column(&exprs[key.column])?, ..*key }))
            .collect::<Option<Vec<_>>>()
        && let Some(reversed) = scan.direction_for(&stored)
    {
        let read = |rows| {
            Plan::Scan(Scan { columns: (0..=scan.table.row_id()).collect(), rows, reversed, ..scan.clone() })
                .project(exprs.clone())
        };
        let mut runs = scan.runs();
        if runs.len() == 1 {
            return Ok(read(runs.remove(0)));
        }
        if runs.len() <= MOST_RUNS && !is_limited && !reversed {
            return Ok(Plan::Merge { inputs: runs.into_iter().map(read).collect(), keys: keys.clone() });
        }
    }
    let is_limited =
        matches!(plan, Plan::Limit { limit: Some(_), .. }) || (is_limited && matches!(plan, Plan::Project { .. }));
    plan.map_inputs(|input| use_stored(input, is_limited))
}
