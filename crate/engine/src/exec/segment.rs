//! Cuts a table into parts that can be read apart.

use std::rc::Rc;

use quern_store::{Result, Value, bail};

use super::fetch::rows_by_id;
use super::pipeline::Context;
use crate::expr::{Comparison, Expr};
use crate::plan::{Plan, Scan};
use crate::{Call, Database, Table};

/// The id of the row that is `part / parts` of the way through some stretches of ids, or their end.
fn id_at(stretches: &[std::ops::Range<u64>], part: u64, parts: u64) -> u64 {
    let total: u64 = stretches.iter().map(|ids| ids.end - ids.start).sum();
    let mut before = (u128::from(total) * u128::from(part) / u128::from(parts)) as u64;
    for ids in stretches {
        match before.checked_sub(ids.end - ids.start) {
            Some(rest) => before = rest,
            None => return ids.start + before,
        }
    }
    stretches.last().map_or(0, |ids| ids.end)
}

/// Part `part` of `parts`, counted from one. An ordered table is cut between values of its first ordered column, and at
/// the same values as `like` if that is given.
pub async fn segment(
    database: &Database,
    table: Rc<Table>,
    (part, parts): (u64, u64),
    like: Option<Rc<Table>>,
    call: &Rc<Call>,
) -> Result<Plan> {
    if !(1..=parts).contains(&part) {
        bail!(Argument, "there is no segment {part} of {parts}; they are counted from 1");
    }
    let leading = |table: &Table| table.order().columns.first().copied();
    let model = like.clone().or_else(|| table.parent().cloned()).unwrap_or_else(|| table.clone());
    let stretches: Vec<_> = model.parts().map(Table::ids).collect();
    let (Some(own), Some(models)) = (leading(&table), leading(&model)) else {
        if like.is_some() {
            let unordered = if leading(&table).is_none() { &table } else { &model };
            bail!(Argument, "table \"{}\" has no key or order to align segments by", unordered.name());
        }
        let rows = id_at(&stretches, part - 1, parts)..id_at(&stretches, part, parts);
        return Ok(Plan::Scan(Scan { rows, ..Scan::all(table) }));
    };
    // Only within one run do the cuts rise.
    let within = |run: &std::ops::Range<u64>| -> Vec<_> {
        stretches
            .iter()
            .map(|ids| ids.start.max(run.start)..ids.end.min(run.end))
            .filter(|ids| !ids.is_empty())
            .collect()
    };
    let runs = Scan::all(model.clone()).runs();
    let longest = runs
        .iter()
        .map(within)
        .max_by_key(|run| run.iter().map(|ids| ids.end - ids.start).sum::<u64>())
        .unwrap_or_default();
    let column = Expr::column(own, table.field(own).ty);
    let mut filter = Vec::new();
    for (edge, is_end) in [(part - 1, false), (part, true)].into_iter().filter(|(edge, _)| (1..parts).contains(edge)) {
        let cut = match longest.is_empty() {
            true => Value::Null,
            false => Value::at(
                &rows_by_id(&model, &[models], &[id_at(&longest, edge, parts)], &Context::new(database, call))
                    .await?
                    .columns[0],
                0,
            ),
        };
        // Nulls come last.
        let from_cut = match cut {
            Value::Null => column.clone().is_null(),
            cut => {
                let above = Expr::compare(Comparison::Ge, column.clone(), Expr::literal(cut, model.field(models).ty))?;
                Expr::or(vec![column.clone().is_null(), above])?
            }
        };
        filter.push(if is_end { from_cut.negate()? } else { from_cut });
    }
    Ok(Plan::scan(table).filter_all(filter))
}
