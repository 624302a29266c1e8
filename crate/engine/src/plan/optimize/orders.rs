//! Drops a sort whose rows are already stored in its order, or turns it into a merge of the table's runs. A window is given
//! its sort here.

use quern_store::Result;

use crate::plan::analytic::number_partitions;
use crate::plan::rewrite::as_column;
use crate::plan::{Plan, Scan, SortKey};

/// A table in more runs than this is sorted afresh.
const MOST_RUNS: usize = 16;

/// If the input is a scan whose runs are each in the order of the keys: whether that is when they are read backwards.
fn stored_direction(input: &Plan, keys: &[SortKey]) -> Option<bool> {
    let (scan, exprs) = input.as_projected_scan().filter(|(scan, _)| !scan.table.order().columns.is_empty())?;
    let stored = keys.iter().map(|key| Some(SortKey { column: as_column(&exprs[key.column])?, ..*key }));
    scan.direction_for(&stored.collect::<Option<Vec<_>>>()?)
}

/// `is_limited` says that a limit stands above, under which a top-N beats a merge.
pub fn use_stored(mut plan: Plan, is_limited: bool) -> Result<Plan> {
    if let Plan::Window(mut window) = plan {
        let outputs =
            if stored_direction(&window.input, &window.keys).is_none() { number_partitions(&mut window) } else { None };
        if !window.keys.is_empty() {
            window.input = Plan::Sort { input: Box::new(window.input), keys: window.keys.clone(), limit: None };
        }
        plan = Plan::Window(window).map_inputs(|input| use_stored(input, false))?;
        return Ok(if let Some(outputs) = outputs { plan.pick(outputs) } else { plan });
    }
    if let Plan::Sort { input, keys, limit: None } = &plan
        && let Some(reversed) = stored_direction(input, keys)
        && let Some((scan, exprs)) = input.as_projected_scan()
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
