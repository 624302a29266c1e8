//! The database: its tables, attachments and writers.

mod database;
mod files;
mod listing;
mod table;
mod writer;

pub use database::{Database, DatabaseOptions};
pub use table::{Table, TableExport};
pub use writer::{TableWriter, WriteMode};
