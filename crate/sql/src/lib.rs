//! SQL text to plans.

use quern_engine::plan::Plan;
use quern_engine::{Call, Database};
use quern_store::{Field, Result, Type, Value};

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

/// Parses one statement and binds it to the database's tables.
pub async fn plan(_database: &Database, _text: &str, _params: &Params, _call: &Call) -> Result<Query> {
    todo!()
}

/// The type with this name, as written in a `CAST` or as [`Type`] prints it.
pub fn parse_type(_name: &str) -> Result<Type> {
    todo!()
}
