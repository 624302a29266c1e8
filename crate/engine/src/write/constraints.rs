//! Holds a write to what the table has already: keys stay unique, and every attached row has its parent.

use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use quern_store::{Field, Result, Value, bail};

use super::design::Design;
use super::order::{Repeats, Watch, new_rows, repeated, show};
use super::removed::Removed;
use crate::catalog::ChunkWriter;
use crate::expr::{Comparison, Expr};
use crate::plan::{Join, JoinKind, Plan, Scan};
use crate::{Cursor, Table};

fn fields_of(table: &Table, columns: &[usize]) -> Vec<Field> {
    columns.iter().map(|&column| table.field(column)).collect()
}

/// Some columns of a table, and then the row id.
fn with_ids(table: &Rc<Table>, columns: &[usize]) -> Scan {
    Scan { columns: [columns, &[table.row_id()]].concat(), ..Scan::all(table.clone()) }
}

/// Finds the rows of `base` that have the key of a new row, and removes them or else fails.
pub async fn keep_unique(
    chunks: &ChunkWriter,
    base: &Rc<Table>,
    design: &Design,
    seen: &Watch<'_>,
    repeats: Repeats,
    removed: &mut Removed,
) -> Result<()> {
    let (Some(first), Some(last)) = (&seen.first, &seen.last) else { return Ok(()) };
    let leading = Expr::column(design.order[0], design.fields[design.order[0]].ty);
    if base
        .bounds()
        .filter_map(|zone| zone.summary(design.order[0]))
        .all(|summary| summary.max.compare(&first[0]).is_lt())
    {
        return Ok(());
    }
    let bound = |comparison, key: &[Value]| {
        Expr::compare(comparison, leading.clone(), Expr::literal(key[0].clone(), leading.ty))
    };
    let old = Scan {
        filter: vec![bound(Comparison::Ge, first)?, bound(Comparison::Le, last)?],
        ..with_ids(base, &design.order)
    };
    let new = new_rows(chunks, base.name()).pick(design.order.clone());
    let both = Join::on_leading(JoinKind::Semi, Plan::Scan(old), new, design.order.len());
    let mut cursor = Cursor::open(&chunks.database, both.into(), chunks.call.clone())?;
    while let Some(batch) = cursor.next().await? {
        for (row, &id) in batch.columns[design.order.len()].as_primitive::<Int64Type>().values().iter().enumerate() {
            if repeats == Repeats::Replace {
                removed.add(base, id as u64, &chunks.call).await?;
            } else if !removed.has(id as u64) {
                return Err(repeated(base.name(), &show(&fields_of(base, &design.order), &batch, row)));
            }
        }
    }
    Ok(())
}

/// Fails if a new row of an attached table has no parent.
pub async fn check_parents(chunks: &ChunkWriter, name: &str, design: &Design, parent: &Rc<Table>) -> Result<()> {
    let key = &parent.order().columns;
    let fields = fields_of(parent, key);
    for (Field { name: column, ty }, own) in
        fields.iter().zip(design.order.iter().map(|&column| &design.fields[column]))
    {
        if own.ty != *ty {
            bail!(Type, "column \"{column}\" is {} in table \"{name}\", and must be {ty} as in its parent", own.ty);
        }
    }
    let new = new_rows(chunks, name).pick(design.order[..key.len()].to_vec());
    let orphans = Join::on_leading(JoinKind::Anti, new, Plan::scan(parent.clone()).pick(key.clone()), key.len());
    match Cursor::first(&chunks.database, orphans.into(), &chunks.call).await? {
        Some(batch) => bail!(
            Key,
            "table \"{}\" has no row with {} for a row of \"{name}\" to belong to",
            parent.name(),
            show(&fields, &batch, 0)
        ),
        None => Ok(()),
    }
}

/// The rows of `child` whose parents' keys go in this write. Where a key is changed, and not deleted, that is an error.
pub async fn orphans(chunks: &ChunkWriter, child: &Rc<Table>, parents: &Removed, is_change: bool) -> Result<Removed> {
    let parent = child.parent().expect("it is an attached table");
    let key = &parent.order().columns;
    let old = Scan { columns: key.clone(), candidates: Some(parents.ids().collect()), ..Scan::all(parent.clone()) };
    let gone =
        Join::on_leading(JoinKind::Anti, Plan::Scan(old), new_rows(chunks, parent.name()).pick(key.clone()), key.len());
    let children = Plan::Scan(with_ids(child, &child.order().columns[..key.len()]));
    let orphans = Join::on_leading(JoinKind::Semi, children, gone.into(), key.len());
    let (mut cursor, mut removed) =
        (Cursor::open(&chunks.database, orphans.into(), chunks.call.clone())?, Removed::default());
    while let Some(batch) = cursor.next().await? {
        if is_change {
            let key = show(&fields_of(parent, key), &batch, 0);
            bail!(
                Key,
                "the key {key} of table \"{}\" cannot change while rows of \"{}\" belong to it",
                parent.name(),
                child.name()
            );
        }
        for &id in batch.columns[key.len()].as_primitive::<Int64Type>().values() {
            removed.add(child, id as u64, &chunks.call).await?;
        }
    }
    Ok(removed)
}
