//! Chooses between a table's indexes and scanning it.
//!
//! There are no statistics to go stale. The planner works out what the scan would cost, and searches indexes for as long
//! as that costs a fraction of it: an index's own page bounds tell how many entries a search would give. What it finds
//! are only candidates, which the scan puts to the whole filter in stored order, so an index cannot change an answer.

mod cost;
mod implication;
mod probe;
mod search;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use futures::stream::TryStreamExt;
use quern_store::{Result, Type, Value};

use self::cost::Cost;
use self::implication::implies;
use self::probe::{Probe, in_entries};
use super::pipeline::Context;
use crate::catalog::{Index, IndexKind};
use crate::expr::{Comparison, Expr, Kind};
use crate::plan::rewrite::as_column;
use crate::plan::{Plan, Scan, SortKey};

/// What reads a scan.
#[derive(Clone, Copy, PartialEq)]
enum Reader {
    Any,
    /// The order of the rows does not matter to it.
    Grouping,
    /// It keeps only the first rows by this key, which names the table's column.
    Top(SortKey, u64),
}

pub async fn choose(plan: &mut Plan, context: &Context) -> Result<()> {
    if context.call.switches.indexes == Some(false) { Ok(()) } else { visit(plan, Reader::Any, context).await }
}

/// Adds what `explain` says of scans whose work is otherwise settled only as they run.
pub fn annotate<'a>(plan: &'a mut Plan, context: &'a Context) -> LocalBoxFuture<'a, Result<()>> {
    async move {
        if let Plan::Scan(scan) = plan
            && scan.table.zone_by().is_some()
        {
            let chunks = super::scan::chunks_in_question(scan, context).await?;
            let is_read = |zone: &&crate::Table| chunks.iter().any(|chunk| zone.ids().contains(&chunk.zone.first_row));
            scan.notes.push(format!(
                "Reads {} of {} zones",
                scan.table.parts().filter(is_read).count(),
                scan.table.zones().count()
            ));
        }
        let is_join = matches!(plan, Plan::Join(_));
        for input in plan.inputs_mut() {
            if is_join {
                choose(input, context).await?;
            }
            annotate(input, context).await?;
        }
        Ok(())
    }
    .boxed_local()
}

fn visit<'a>(plan: &'a mut Plan, reader: Reader, context: &'a Context) -> LocalBoxFuture<'a, Result<()>> {
    async move {
        let reader = match plan {
            // A join chooses for its inputs as it runs, when it knows which keys it needs.
            Plan::Join(_) => return Ok(()),
            Plan::Scan(scan) if scan.table.indexes().is_empty() || scan.candidates.is_some() => return Ok(()),
            Plan::Scan(scan) => {
                if let Some(covered) = plan_scan(scan, reader, context).await? {
                    *plan = covered;
                }
                return Ok(());
            }
            Plan::Aggregate { .. } => Reader::Grouping,
            Plan::Project { .. } => reader,
            Plan::Sort { input, keys, limit: Some(limit @ 1..) } => {
                let column = input.as_projected_scan().and_then(|(_, exprs)| as_column(&exprs[keys[0].column]));
                column.map_or(Reader::Any, |column| Reader::Top(SortKey { column, ..keys[0] }, *limit))
            }
            _ => Reader::Any,
        };
        for input in plan.inputs_mut() {
            visit(input, reader, context).await?;
        }
        Ok(())
    }
    .boxed_local()
}

/// Gives the scan its candidates, or returns a plan that reads an index in its place.
async fn plan_scan(scan: &mut Scan, reader: Reader, context: &Context) -> Result<Option<Plan>> {
    if let Reader::Top(key, limit) = reader {
        bound_top(scan, key, limit, context).await?;
    }
    let probe = Probe::of(&scan.table, &scan.filter, &mut scan.notes);
    if probe.leaves().is_empty() {
        return Ok(None);
    }
    let cost = Cost::of(scan, context).await?;
    if let Some(covered) = cover(scan, &probe, reader, &cost, context).await? {
        return Ok(Some(covered));
    }
    scan.candidates = search::rows(&probe, &cost, context, &mut scan.notes).await?.map(Into::into);
    Ok(None)
}

/// The scan's filter over an index's entries, if these hold all that it takes to decide it.
fn whole_filter(scan: &Scan, index: &Index) -> Option<Vec<Expr>> {
    let own = index.definition.condition.as_slice();
    // Entries stay when their rows are deleted.
    let is_whole = scan.rows == scan.table.ids() && scan.table.deleted_rows() == 0;
    if !is_whole || !own.iter().all(|condition| implies(&scan.filter, condition)) {
        return None;
    }
    scan.filter.iter().filter(|condition| !implies(own, condition)).map(|c| in_entries(c, index, &scan.table)).collect()
}

/// Finds in a sorted index the key of the last row that a top-N keeps, and adds it to the filter as a bound.
async fn bound_top(scan: &mut Scan, key: SortKey, limit: u64, context: &Context) -> Result<()> {
    let leads = |index: &&std::rc::Rc<Index>| {
        index.definition.kind == IndexKind::Sorted && index.definition.on[0] == key.column
    };
    let table = scan.table.clone();
    let Some((index, filter)) =
        table.indexes().iter().filter(leads).find_map(|index| Some((index, whole_filter(scan, index)?)))
    else {
        return Ok(());
    };
    let keys_alone =
        Scan { filter: vec![Expr::column(key.column, table.field(key.column).ty).is_null().negate()?], ..scan.clone() };
    if !Cost::of(&keys_alone, context).await?.affords(index, limit) {
        return Ok(());
    }
    let entries = Plan::Scan(Scan { columns: vec![0], filter, ..Scan::all(index.entries.clone()) });
    let sorted = Plan::Sort { input: Box::new(entries), keys: vec![SortKey { column: 0, ..key }], limit: None };
    let last = Plan::Limit { input: Box::new(sorted), offset: limit - 1, limit: Some(1) }.optimize()?;
    let found = super::batches(&last, context).try_next().await?;
    if let Some(value) = found.map(|batch| Value::at(&batch.columns[0], 0)).filter(|value| !value.is_null()) {
        let column = Expr::column(key.column, table.field(key.column).ty);
        let comparison = if key.descending { Comparison::Ge } else { Comparison::Le };
        let kind = Kind::Compare(comparison, Box::new(column.clone()), Box::new(Expr::literal(value, column.ty)));
        let bound = Expr { kind, ty: Type::Boolean };
        scan.filter.push(if key.nulls_first { Expr::or(vec![column.is_null(), bound])? } else { bound });
    }
    Ok(())
}

/// A plan that answers from an index's entries alone, if one holds every column and that is cheaper.
async fn cover(scan: &Scan, probe: &Probe, reader: Reader, cost: &Cost, context: &Context) -> Result<Option<Plan>> {
    let Probe::All(parts) = probe else { return Ok(None) };
    for part in parts.iter().filter(|_| !scan.reversed) {
        let Probe::Entries(index, search) = part else { continue };
        let place = |&column: &usize| index.definition.place_of(column, &scan.table);
        let (Some(mut columns), Some(whole)) =
            (scan.columns.iter().map(place).collect::<Option<Vec<_>>>(), whole_filter(scan, index))
        else {
            continue;
        };
        let by_hash = search.filter.iter().take(usize::from(index.definition.kind == IndexKind::Hash)).cloned();
        let mut entries = Scan { filter: by_hash.chain(whole).collect(), ..search.clone() };
        let is_grouped = reader == Reader::Grouping;
        if index.definition.kind == IndexKind::Text
            || !cost.affords(index, 0)
            || !cost.affords_cover(index, &super::scan::survey(&entries, context).await?, is_grouped)
        {
            continue;
        }
        entries.notes.push(format!("Index {} holds every column, so the table is not read", index.definition.name));
        if is_grouped {
            return Ok(Some(Plan::Scan(Scan { columns, ..entries })));
        }
        // Rows must come in the order that the table would give them.
        let width = columns.len();
        columns.extend(place(&scan.table.row_id()));
        let sorted = Plan::Sort {
            input: Box::new(Plan::Scan(Scan { columns, ..entries })),
            keys: vec![SortKey::ascending(width)],
            limit: None,
        };
        let wanted = sorted.columns()[..width].to_vec();
        return Ok(Some(sorted.project(wanted)));
    }
    Ok(None)
}
