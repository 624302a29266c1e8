//! The engine: expressions, the plan, its optimiser and operators, and the catalogue of tables.

pub mod catalog;
pub mod exec;
pub mod export;
pub mod expr;
pub mod import;
pub mod plan;
pub mod runtime;
pub mod suggest;

pub use catalog::{Database, DatabaseOptions, Table, TableWriter, WriteMode};
pub use exec::Cursor;
pub use runtime::{Call, Host, Stats, Switches};
