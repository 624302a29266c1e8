//! Look-ups by key, which are scans under a sort that the optimiser drops.

use std::rc::Rc;

use quern_store::{Batch, Field, Result, Type, bail};

use super::{Plan, Scan};
use crate::Table;
use crate::expr::Expr;

/// Passes the table's rows that begin with one of `keys`.
fn condition(table: &Table, fields: &[Field], keys: &Batch) -> Result<Expr> {
    let order = &table.order().columns;
    if fields.is_empty() || fields.len() > order.len() {
        let names: Vec<String> = order.iter().map(|&column| table.field(column).name).collect();
        let (name, names) = (table.name(), names.join(", "));
        bail!(Argument, "the key of table \"{name}\" is ({names}), and one with {} values was given", fields.len());
    }
    let types: Vec<Type> = fields.iter().map(|field| field.ty).collect();
    let present = types.iter().enumerate().map(|(column, &ty)| Expr::column(column, ty).is_null().negate());
    let keys = keys.filter(&Expr::and(present.collect::<Result<_>>()?)?.select(keys)?.into())?;
    let operands = order[..types.len()].iter().map(|&column| Expr::column(column, table.fields()[column].ty));
    Expr::in_batch(operands.collect(), &types, &keys)?.into_filter()
}

/// Passes the rows with the given keys. A row of a batch is a key or the first columns of one, so keys of different
/// lengths come in different batches. Only the types of the fields count. A null finds nothing.
fn has_key(table: &Table, keys: &[(Vec<Field>, Batch)]) -> Result<Expr> {
    if table.order().columns.is_empty() {
        bail!(Argument, "table \"{}\" has no key; create it with key or orderBy, or use SQL", table.name());
    }
    let given = keys.iter().filter(|(_, batch)| batch.rows > 0);
    Expr::or(given.map(|(fields, batch)| condition(table, fields, batch)).collect::<Result<_>>()?)
}

impl Plan {
    /// The rows with the given keys, or beginnings of keys, in key order and each once.
    pub fn find(table: Rc<Table>, keys: &[(Vec<Field>, Batch)]) -> Result<Plan> {
        let (condition, order) = (has_key(&table, keys)?, table.order().columns.clone());
        Ok(Plan::scan(table).filter_all(vec![condition]).sorted(order))
    }

    /// The ids of the rows that [`Plan::find`] gives.
    pub fn find_ids(table: Rc<Table>, keys: &[(Vec<Field>, Batch)]) -> Result<Plan> {
        let (condition, id) = (has_key(&table, keys)?, table.row_id());
        Ok(Plan::Scan(Scan { columns: (0..=id).collect(), ..Scan::all(table) }).filter_all(vec![condition]).pick([id]))
    }
}
