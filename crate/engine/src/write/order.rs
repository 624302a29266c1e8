//! Brings a writer's new rows into the table's order, and holds them to its key.
//!
//! Rows are written as they come, since most arrive in order and a late value may still change a column's type. Only if
//! reading back the order's columns shows otherwise are they sorted and written again in the same place.

use std::cmp::Ordering;
use std::rc::Rc;

use quern_store::file::Order;
use quern_store::{Batch, Error, Field, Result, Type, Value, bail, error};

use crate::catalog::{ChunkWriter, Target};
use crate::exec::adjacent;
use crate::expr::{Comparison, Expr, Kind};
use crate::plan::{Plan, Scan, SortKey};
use crate::{Cursor, Table};

/// Up to this many new keys are looked up among the old ones; more are compared with the whole range that they span.
const LISTED_KEYS: u64 = 1 << 15;

/// Watches the order's columns go by.
struct Watch<'a> {
    table: &'a str,
    fields: Vec<Field>,
    is_key: bool,
    first: Option<Vec<Value>>,
    last: Option<Vec<Value>>,
}

fn compare(a: &[Value], b: &[Value]) -> Ordering {
    a.iter().zip(b).map(|(a, b)| a.compare(b)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

impl Watch<'_> {
    fn show(&self, key: &[Value]) -> String {
        let show = |(Field { name, ty }, value): (&Field, &Value)| {
            format!("{name} = {}", Expr::literal(value.clone(), *ty).display(&[]))
        };
        self.fields.iter().zip(key).map(show).collect::<Vec<_>>().join(", ")
    }

    fn duplicate(&self, key: &[Value]) -> Error {
        error!(
            Key,
            "table \"{}\" would have the key {} twice; use orderBy where values may repeat",
            self.table,
            self.show(key)
        )
    }

    /// Whether the rows so far are in order. `keys` has just the order's columns.
    fn see(&mut self, keys: &Batch) -> Result<bool> {
        let key_at = |row: usize| keys.columns.iter().map(|column| Value::at(column, row)).collect::<Vec<_>>();
        let null = keys.columns.iter().find_map(|column| (!column.nulls()?.inner()).set_indices().next());
        if let Some(row) = null.filter(|_| self.is_key) {
            bail!(Key, "a key of table \"{}\" is null, in the row with {}", self.table, self.show(&key_at(row)));
        }
        let first = key_at(0);
        let edge = self.last.replace(key_at(keys.rows - 1)).map_or(Ordering::Less, |last| compare(&last, &first));
        self.first.get_or_insert(first);
        let steps = adjacent::compare(keys);
        let tie = std::iter::once(&edge).chain(&steps).position(|step| step.is_eq());
        match tie.filter(|_| self.is_key) {
            Some(row) => Err(self.duplicate(&key_at(row))),
            None => Ok(edge.is_le() && steps.iter().all(|step| step.is_le())),
        }
    }

    async fn see_all(&mut self, mut keys: Cursor) -> Result<bool> {
        while let Some(batch) = keys.next().await? {
            if !self.see(&batch)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn sorted(input: Plan, columns: impl Iterator<Item = usize>) -> Plan {
    Plan::Sort { input: Box::new(input), keys: columns.map(SortKey::ascending).collect(), limit: None }
}

/// Leaves the new rows written in order, and the order recorded.
pub async fn settle(chunks: &mut ChunkWriter, target: &Target, columns: Vec<usize>, is_key: bool) -> Result<()> {
    let fields: Vec<Field> = columns.iter().map(|&column| chunks.file.fields()[column].clone()).collect();
    if let Some(Field { name, .. }) = fields.iter().find(|field| field.ty == Type::Any) {
        bail!(
            Type,
            "table \"{}\" cannot be in order of column \"{name}\", which holds values of several types",
            target.name
        );
    }
    let (database, call, old_rows) =
        (chunks.database.clone(), chunks.call.clone(), target.base.as_ref().map_or(0, |base| base.rows()));
    let open = |plan: Plan| Cursor::open(&database, plan, call.clone());
    let watch = || Watch { table: &target.name, fields: fields.clone(), is_key, first: None, last: None };
    let new_rows = |draft: Rc<Table>| Scan { rows: old_rows..draft.rows(), ..Scan::all(draft) };
    let keys_of = |scan: Scan| Plan::Scan(Scan { columns: columns.clone(), ..scan });
    // Until the rows are known to be in order, a draft must not claim that they are.
    chunks.file.set_order(Order::default());

    let mut seen = watch();
    let unsorted = if chunks.has_started() {
        chunks.flush().await?;
        let written = new_rows(chunks.draft(&target.name));
        (!seen.see_all(open(keys_of(written.clone()))?).await?).then_some(Plan::Scan(written))
    } else {
        let types: Vec<Type> = chunks.file.fields().iter().map(|field| field.ty).collect();
        let inputs: Vec<Plan> =
            chunks.take_gathered().into_iter().map(|batch| Plan::Values { types: types.clone(), batch }).collect();
        (!inputs.is_empty()).then_some(Plan::Union { inputs })
    };
    if let Some(unsorted) = unsorted {
        let mut cursor = open(sorted(unsorted, columns.iter().copied()))?;
        // A sort has read all of its input by the time it gives a row.
        let mut next = cursor.next().await?;
        if chunks.has_started() {
            chunks.file.rewind().await?;
        }
        seen = watch();
        while let Some(batch) = next {
            seen.see(&Batch::new(columns.iter().map(|&column| batch.columns[column].clone()).collect(), batch.rows))?;
            chunks.push(batch).await?;
            next = cursor.next().await?;
        }
        chunks.flush().await?;
    }

    let mut restarts = target.base.as_ref().map(|base| base.order().restarts.clone()).unwrap_or_default();
    if let (Some(base), Some(first), Some(last), 1..) = (&target.base, &seen.first, &seen.last, old_rows) {
        let mut old = watch();
        old.see_all(open(keys_of(Scan { rows: old_rows - 1..old_rows, ..Scan::all(base.clone()) }))?).await?;
        if old.last.is_none_or(|old| compare(&old, first) >= if is_key { Ordering::Equal } else { Ordering::Greater }) {
            restarts.push(old_rows);
        }
        if is_key && !restarts.is_empty() {
            let (new, leading) = (new_rows(chunks.draft(&target.name)), Expr::column(columns[0], fields[0].ty));
            let filter = if new.rows.end - new.rows.start <= LISTED_KEYS {
                vec![among(leading, open(Plan::Scan(Scan { columns: vec![columns[0]], ..new.clone() }))?).await?]
            } else {
                let bound = |comparison, key: &[Value]| {
                    Expr::compare(comparison, leading.clone(), Expr::literal(key[0].clone(), leading.ty))
                };
                vec![bound(Comparison::Ge, first)?, bound(Comparison::Le, last)?]
            };
            let both = Plan::Union { inputs: vec![keys_of(Scan { filter, ..Scan::all(base.clone()) }), keys_of(new)] };
            watch().see_all(open(sorted(both, 0..columns.len()))?).await?;
        }
    }
    chunks.file.set_order(Order { columns, is_key, restarts });
    Ok(())
}

/// `operand IN` the values of a cursor's only column, which are in order.
async fn among(operand: Expr, mut cursor: Cursor) -> Result<Expr> {
    let mut values = Vec::new();
    while let Some(batch) = cursor.next().await? {
        values.extend((0..batch.rows).map(|row| Value::at(&batch.columns[0], row)));
    }
    values.dedup_by(|a, b| a.compare(b).is_eq());
    Ok(Expr { kind: Kind::In(Box::new(operand), values.into()), ty: Type::Boolean })
}
