//! SQL text to plans.
//!
//! `parse` gets a tree from sqlparser. `query` and `select` take its clauses apart and refuse what they do not know.
//! Each expression is first `read` into a [`term::Term`], which resolves names, and then typed by `bind`.

mod bind;
mod clock;
mod dialect;
mod parse;
mod query;
mod read;
mod relation;
mod select;
mod term;
mod tokens;
mod types;

use std::rc::Rc;
use std::sync::Arc;

use arrow_array::StringArray;
pub use clock::set_clock;
use quern_engine::exec::explain;
use quern_engine::expr::Expr;
use quern_engine::plan::Plan;
use quern_engine::{Call, Database, Table};
use quern_store::{Batch, Field, Result, Type, Value, bail};
pub use types::parse_type;

/// The values of a query's `?`, `$1` or `$name`. Text adapts to its context as a string literal does.
pub enum Params {
    None,
    Positional(Vec<(Value, Type)>),
    Named(Vec<(String, (Value, Type))>),
}

pub struct Query {
    pub plan: Plan,
    pub fields: Vec<Field>,
}

/// Whether [`run`] would change the database, as told by the first word.
pub fn is_write(text: &str) -> bool {
    let first = text.trim_start().split(|letter: char| !letter.is_ascii_alphabetic()).next().unwrap_or_default();
    ["create", "insert", "drop"].iter().any(|word| first.eq_ignore_ascii_case(word))
}

/// Plans a query, or carries out a write and gives its `count` of rows written.
pub async fn run(database: &Database, text: &str, params: &Params, call: &Rc<Call>) -> Result<Query> {
    plan(database, text, params, call).await
}

/// A condition on a table's rows, as it would stand after `WHERE`.
pub fn parse_condition(_table: &Table, _text: &str) -> Result<Expr> {
    bail!(Unsupported, "an index's condition is not supported")
}

/// The rows with the given keys, in key order, each once. Each row of a batch is a key, or the first columns of one, so
/// keys of different lengths come in different batches. Only the types of the fields count.
pub fn find(_table: Rc<Table>, _keys: &[(Vec<Field>, Batch)]) -> Result<Query> {
    bail!(Unsupported, "finding by key is not supported")
}

/// Parses one query and binds it to the database's tables. A write is refused.
pub async fn plan(database: &Database, text: &str, params: &Params, call: &Rc<Call>) -> Result<Query> {
    let (statement, source) = parse::parse(text, params)?;
    let planner = query::Planner { database, call, source: &source };
    let query = planner.query(&statement.query, parse::START).await?.with_intervals_as_text()?;
    if !statement.explain {
        return Ok(query);
    }
    let batch = Batch::new(vec![Arc::new(StringArray::from(vec![explain(database, query.plan, call).await?]))], 1);
    Ok(Query { plan: Plan::Values { types: vec![Type::Text], batch }, fields: vec![Field::new("plan", Type::Text)] })
}

impl Query {
    fn columns(&self) -> impl Iterator<Item = Expr> {
        self.fields.iter().enumerate().map(|(index, field)| Expr::column(index, field.ty))
    }

    /// Intervals have no form outside the engine, so a result shows them as text.
    fn with_intervals_as_text(self) -> Result<Query> {
        if self.fields.iter().all(|field| field.ty != Type::Interval) {
            return Ok(self);
        }
        let shown = |column: Expr| if column.ty == Type::Interval { column.cast(Type::Text) } else { Ok(column) };
        let exprs = self.columns().map(shown).collect::<Result<Vec<_>>>()?;
        let fields = self.fields.into_iter().zip(&exprs).map(|(field, expr)| Field::new(field.name, expr.ty)).collect();
        Ok(Query { plan: Plan::Project { input: Box::new(self.plan), exprs }, fields })
    }
}
