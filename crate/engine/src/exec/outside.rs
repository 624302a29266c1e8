//! Reads a table of an outside database, on a connection of its own.

use arrow_array::ArrayRef;
use futures::stream::{self, StreamExt, TryStreamExt};
use quern_formats::any::Any;
use quern_store::{Batch, Field, Result, Type, bail, error};

use super::Context;
use super::pipeline::{later, ready};
use crate::catalog::Answers;
use crate::expr::Expr;
use crate::plan::Outside;
use crate::runtime::{Stream, Work};

/// Values of the type `from` as those of a field, if that changes none. Some databases let a column hold anything.
fn conformed(values: ArrayRef, from: Type, Field { name, ty }: &Field) -> Result<ArrayRef> {
    match (from, *ty) {
        _ if from == *ty => return Ok(values),
        (Type::Null, _) | (_, Type::Any) | (Type::Integer, Type::Double | Type::Decimal { .. }) => {}
        (Type::Decimal { scale, .. }, Type::Decimal { scale: wanted, .. }) if scale <= wanted => {}
        _ => bail!(Type, "column \"{name}\" is taken to be {ty}, but has values of type {from}; cast it in a view"),
    }
    Expr::column(0, from).cast(*ty)?.eval(&Batch::new(vec![values.clone()], values.len()))
}

pub fn read(outside: Outside, context: Context) -> Stream<Work> {
    later(async move {
        let (connector, (sql, values)) = (&outside.table.connector, outside.statement());
        let connection = context.database.connect(connector, &context.call).await?;
        let connection = connection.ok_or_else(|| error!(NotFound, "{connector} has been disconnected"))?;
        let arrays: Vec<ArrayRef> = values.iter().map(|(value, ty)| value.repeat(ty.physical(), 1)).collect();
        let parameters = arrays.iter().zip(&values).map(|(array, (_, ty))| Any::at(array, 0, *ty));
        let rows = connection.query(&sql, &parameters.collect::<Result<Vec<_>>>()?);
        let next = move |mut rows: Answers| {
            let (outside, call) = (outside.clone(), context.call.clone());
            async move {
                let Some((given, batch)) = call.waiting(rows.try_next()).await? else { return Ok(None) };
                if batch.rows > 0 && given.len() < outside.columns.len() {
                    bail!(Format, "{} gave fewer columns than were asked for", outside.table.connector);
                }
                let columns = batch.columns.into_iter().zip(given).zip(outside.fields());
                let columns = columns.map(|((values, given), field)| conformed(values, given.ty, field));
                Ok(Some((ready(Batch::new(columns.collect::<Result<_>>()?, batch.rows)), rows)))
            }
        };
        Ok(stream::try_unfold(rows, next).boxed_local())
    })
}
