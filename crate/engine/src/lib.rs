//! The engine. Each module uses only those after it: `import` and `export`, `write`, `foreign`, `exec`, `plan`, `catalog`,
//! `expr`, `runtime`.

pub mod catalog;
pub mod exec;
pub mod export;
pub mod expr;
mod foreign;
pub mod import;
pub mod plan;
pub mod runtime;
pub mod suggest;
pub mod write;

pub use catalog::{Database, DatabaseOptions, Table};
pub use exec::Cursor;
pub use runtime::{Call, Host, Stats, Switches};
pub use write::{Arrangement, TableWriter, WriteMode};
