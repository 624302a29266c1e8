//! SQL text to plans.
//!
//! `parse` gets a tree from sqlparser. `query`, `sets`, `from` and `select` take its clauses apart and refuse what they do not know.
//! Each expression is first `read` into a [`term::Term`], which resolves names, and then typed by `bind`.
//! `statement` has the grammar of the statements that write, and `write` carries them out.

mod bind;
mod cache;
mod dialect;
mod from;
mod lists;
mod needs;
mod parse;
mod query;
mod read;
mod relation;
mod select;
mod sets;
mod source;
mod statement;
mod term;
mod tokens;
mod types;
mod write;

use std::rc::Rc;

use quern_engine::exec::explain;
use quern_engine::expr::Expr;
use quern_engine::plan::Plan;
use quern_engine::{Call, Database, Table};
use quern_store::{Batch, Field, Result, Type, Value, bail};
pub use statement::is_write;
pub use types::parse_type;
pub use write::parse_zone_by;

use crate::query::Planner;
use crate::source::Source;
use crate::statement::Statement;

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

/// Plans a query, or carries out a write and gives its `count` of rows written.
pub async fn run(database: &Database, text: &str, params: &Params, call: &Rc<Call>) -> Result<Query> {
    let parsed = cache::statement(text, call).await?;
    let Statement::Write(write) = &parsed.tree else { return plan(database, text, params, call).await };
    let planner = Planner { database, call, source: &Source::new(&parsed.notes, params)? };
    // The future is large, and would be part of every query's.
    let count = Box::pin(planner.write(write)).await?;
    Ok(Query::of_value("count", Value::Int(count as i64), Type::Integer))
}

/// Parses one query and binds it to the database's tables. A write is refused.
pub async fn plan(database: &Database, text: &str, params: &Params, call: &Rc<Call>) -> Result<Query> {
    let parsed = cache::statement(text, call).await?;
    let bind =
        async || Planner { database, call, source: &Source::new(&parsed.notes, params)? }.statement(&parsed.tree).await;
    if let Statement::Query { explained: true, .. } = parsed.tree {
        bind().await
    } else {
        database.at_one_moment(call, bind).await
    }
}

/// A condition on a table's rows, as it would stand after `WHERE`.
pub fn parse_condition(table: &Table, text: &str) -> Result<Expr> {
    let parsed = parse::parse(text, |parser| parser.expr())?;
    write::index_condition(&Source::new(&parsed.notes, &Params::None)?, table, &parsed.tree)
}

/// The query of [`Plan::find`].
pub fn find(table: Rc<Table>, keys: &[(Vec<Field>, Batch)]) -> Result<Query> {
    Ok(Query { fields: table.fields().to_vec(), plan: Plan::find(table, keys)? })
}

impl Planner<'_> {
    async fn statement(&self, statement: &Statement) -> Result<Query> {
        let Statement::Query { query, explained } = statement else {
            bail!(Unsupported, "only a query can be explained or exported, and this statement writes");
        };
        let query = self.query(query, parse::START).await?.with_intervals_as_text()?;
        if !explained {
            return Ok(query);
        }
        let lines = Box::pin(explain(self.database, query.plan, self.call)).await?;
        Ok(Query::of_value("plan", Value::Text(lines), Type::Text))
    }
}

impl Query {
    fn of_value(name: &str, value: Value, ty: Type) -> Query {
        let batch = Batch::new(vec![value.repeat(ty.physical(), 1)], 1);
        Query { plan: Plan::Values { types: vec![ty], batch }, fields: vec![Field::new(name, ty)] }
    }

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
