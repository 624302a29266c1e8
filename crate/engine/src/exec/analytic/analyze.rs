//! `EXPLAIN ANALYZE`. Operators are fused as a query runs, so each is measured by running it, with all below it, by itself.

use std::rc::Rc;

use futures::future::LocalBoxFuture;
use futures::stream::TryStreamExt;
use quern_store::Result;

use crate::exec::pipeline::Context;
use crate::exec::{access, batches, scan};
use crate::plan::{Plan, Shared};
use crate::{Call, Database};

/// The plan with nothing left of an earlier run. `known` has the shared plans that have been made anew.
fn afresh(plan: Plan, known: &mut Vec<(Rc<Shared>, Plan)>) -> Result<Plan> {
    let Plan::Shared(shared) = plan else { return plan.map_inputs(|input| afresh(input, known)) };
    if let Some((_, fresh)) = known.iter().find(|(own, _)| Rc::ptr_eq(own, &shared)) {
        return Ok(fresh.clone());
    }
    let fresh = Shared::of(afresh(shared.plan.clone(), known)?);
    Ok(known.push_mut((shared, fresh)).1.clone())
}

/// What a scan has become once indexes are chosen: those that it uses, and the pages that it passes over.
async fn scan_notes(mut plan: &Plan, context: &Context) -> Result<Vec<String>> {
    while let [input] = plan.inputs() {
        plan = input;
    }
    let Plan::Scan(scan) = plan else { return Ok(Vec::new()) };
    let mut notes = scan.notes.clone();
    // Another format has no pages until it is decoded.
    if !scan.table.is_foreign()
        && let (read, all @ 1..) = scan::page_counts(scan, context).await?
    {
        notes.push(format!("Skips {} of {all} pages", all - read));
    }
    Ok(notes)
}

#[inline(never)]
pub fn analyze<'a>(database: &'a Database, plan: Plan, call: &'a Rc<Call>) -> LocalBoxFuture<'a, Result<String>> {
    Box::pin(async move {
        let (plan, context, mut lines) = (plan.optimize()?, Context::new(database, call), Vec::new());
        for (node, line) in plan.lines() {
            let Some(node) = node else { continue };
            let (started, mut own, mut rows) = (call.host().now_ms(), afresh(node.clone(), &mut Vec::new())?, 0u64);
            access::choose(&mut own, &context).await?;
            let mut output = batches(&own, &context);
            while let Some(batch) = output.try_next().await? {
                rows += batch.rows as u64;
            }
            lines.push(format!("{line} (rows: {rows}, ms: {:.1})", call.host().now_ms() - started));
            if matches!(node, Plan::Scan(_)) {
                let indent = &line[..line.len() - line.trim_start().len()];
                lines.extend(scan_notes(&own, &context).await?.iter().map(|note| format!("{indent}  {note}")));
            }
        }
        database.sweep().await;
        Ok(lines.join("\n"))
    })
}
