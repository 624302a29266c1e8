//! Brings a writer's new rows into the table's order, and holds them to its key among themselves.
//!
//! Rows are written as they come, since most arrive in order and a late value may still change a column's type. Only if
//! reading back the order's columns shows otherwise are they sorted and written again in the same place.

use std::cmp::Ordering;

use quern_store::file::Order;
use quern_store::{Batch, Error, Field, Result, Type, Value, bail, error};

use super::design::Design;
use crate::Cursor;
use crate::catalog::ChunkWriter;
use crate::exec::adjacent;
use crate::expr::Expr;
use crate::plan::{Plan, Scan};

/// What becomes of new rows that have the same key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeats {
    Refuse,
    KeepFirst,
    /// The last one also takes the place of any row of the table that has its key.
    Replace,
}

/// Watches the order's columns go by.
pub struct Watch<'a> {
    table: &'a str,
    fields: Vec<Field>,
    is_key: bool,
    repeats: Repeats,
    pub first: Option<Vec<Value>>,
    pub last: Option<Vec<Value>>,
}

/// A key as `a = 1, b = 'x'`.
pub fn show(fields: &[Field], keys: &Batch, row: usize) -> String {
    let show = |(Field { name, ty }, column): (&Field, &arrow_array::ArrayRef)| {
        format!("{name} = {}", Expr::literal(Value::at(column, row), *ty).display(&[]))
    };
    fields.iter().zip(&keys.columns).map(show).collect::<Vec<_>>().join(", ")
}

pub fn repeated(table: &str, key: &str) -> Error {
    error!(
        Key,
        "table \"{table}\" would have the key {key} twice; upsert the row, or use orderBy where values may repeat"
    )
}

impl<'a> Watch<'a> {
    /// For columns whose values may repeat.
    pub fn of_order() -> Watch<'a> {
        Watch { table: "", fields: Vec::new(), is_key: false, repeats: Repeats::Refuse, first: None, last: None }
    }

    /// Whether the rows so far are in order. `keys` has just the order's columns.
    fn see(&mut self, keys: &Batch) -> Result<bool> {
        let key_at = |row: usize| keys.columns.iter().map(|column| Value::at(column, row)).collect::<Vec<_>>();
        let null = keys.columns.iter().find_map(|column| (!column.nulls()?.inner()).set_indices().next());
        if let Some(row) = null.filter(|_| self.is_key) {
            bail!(Key, "a key of table \"{}\" is null, in the row with {}", self.table, show(&self.fields, keys, row));
        }
        let first = key_at(0);
        let compare =
            |last: Vec<Value>| last.iter().zip(&first).fold(Ordering::Equal, |order, (a, b)| order.then(a.compare(b)));
        let edge = self.last.replace(key_at(keys.rows - 1)).map_or(Ordering::Less, compare);
        self.first.get_or_insert(first);
        let steps = adjacent::compare(keys);
        match std::iter::once(&edge).chain(&steps).position(|step| step.is_eq()).filter(|_| self.is_key) {
            Some(row) if self.repeats == Repeats::Refuse => Err(repeated(self.table, &show(&self.fields, keys, row))),
            Some(_) => Ok(false),
            None => Ok(edge.is_le() && steps.iter().all(|step| step.is_le())),
        }
    }

    pub async fn is_in_order(&mut self, mut keys: Cursor) -> Result<bool> {
        while let Some(batch) = keys.next().await? {
            if !self.see(&batch)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The rows that have been pushed to `chunks`. If any have been written, all must have been.
pub fn new_rows(chunks: &ChunkWriter, name: &str) -> Plan {
    let Some(first) = chunks.file.new_chunks().first() else {
        return Plan::of_batches(
            chunks.file.fields().iter().map(|field| field.ty).collect(),
            chunks.gathered().to_vec(),
        );
    };
    let draft = chunks.draft(name);
    Plan::Scan(Scan { rows: first.zone.first_row..draft.ids().end, ..Scan::all(draft) })
}

/// Moves the rows that have been written to a temporary file, as they are, and gives the plan that reads them there.
pub async fn set_aside(chunks: &mut ChunkWriter, name: &str) -> Result<Plan> {
    let (mut aside, draft) = (ChunkWriter::create(&chunks.database, &chunks.call, 0), chunks.file.draft());
    draft.fields().iter().for_each(|field| aside.file.add_column(field.clone()));
    for chunk in chunks.file.new_chunks() {
        aside.file.copy_chunk(&draft, chunk, &chunks.call.meter).await?;
        chunks.call.breathe().await?;
    }
    chunks.file.rewind().await?;
    Ok(Plan::scan(aside.draft(name)))
}

/// Leaves the new rows in order, and returns what saw them go by.
pub async fn arrange<'a>(
    chunks: &mut ChunkWriter,
    table: &'a str,
    design: &Design,
    repeats: Repeats,
) -> Result<Watch<'a>> {
    let (columns, is_key) = (&design.order, design.is_key);
    let fields: Vec<Field> = columns.iter().map(|&column| design.fields[column].clone()).collect();
    if let Some(Field { name, .. }) = fields.iter().find(|field| field.ty == Type::Any) {
        bail!(Type, "table \"{table}\" cannot be in order of column \"{name}\", which holds values of several types");
    }
    let watch = || Watch { table, fields: fields.clone(), is_key, repeats, first: None, last: None };
    let keys_of =
        |batch: &Batch| Batch::new(columns.iter().map(|&column| batch.columns[column].clone()).collect(), batch.rows);
    let (database, call, mut seen) = (chunks.database.clone(), chunks.call.clone(), watch());

    // Until the rows are known to be in order, a draft must not claim that they are.
    let mut restarts = chunks.file.order().restarts.clone();
    chunks.file.set_order(Order::default());
    let rows = new_rows(chunks, table);
    if !seen.is_in_order(Cursor::open(&database, rows.clone().pick(columns.clone()), call.clone())?).await? {
        // The sorted rows take the place of the others, which are therefore first moved out of the way.
        let rows = if chunks.has_started() { set_aside(chunks, table).await? } else { rows };
        chunks.take_gathered();
        let mut sorted = Cursor::open(&database, rows.sorted(columns.clone()), call)?;
        let mut next = sorted.next().await?;
        seen = watch();
        while let Some(mut batch) = next {
            next = sorted.next().await?;
            if repeats != Repeats::Refuse && is_key {
                let steps = adjacent::compare(&keys_of(&batch));
                let neighbour = |row: usize| if repeats == Repeats::KeepFirst { row.checked_sub(1) } else { Some(row) };
                let is_kept = |&row: &u32| {
                    neighbour(row as usize).and_then(|step| steps.get(step)).is_none_or(|step| step.is_ne())
                };
                batch = batch.pick(&(0..batch.rows as u32).filter(is_kept).collect::<Vec<_>>())?;
                // The last key may go on in the next batch.
                if let Some(next) = &mut next {
                    *next = Batch::concat(&[batch.slice(batch.rows - 1, 1), next.clone()])?;
                    batch = batch.slice(0, batch.rows - 1);
                }
            }
            if batch.rows > 0 {
                seen.see(&keys_of(&batch))?;
                chunks.push(batch).await?;
            }
        }
        chunks.flush_if_started().await?;
    }
    restarts.extend(chunks.file.new_chunks().first().map(|first| first.zone.first_row));
    chunks.file.set_order(design.order_with(restarts));
    Ok(seen)
}
