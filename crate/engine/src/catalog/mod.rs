//! The database: its tables, their indexes, and attachments.

mod chunks;
mod conditions;
mod database;
mod files;
mod index;
pub(crate) mod index_keys;
mod listing;
mod preload;
mod table;

pub(crate) use chunks::ChunkWriter;
pub(crate) use database::Target;
pub use database::{Database, DatabaseOptions, WriteMode};
pub use index::{Index, IndexDefinition, IndexKind};
pub use preload::Preload;
pub(crate) use table::find_column;
pub use table::{Table, TableExport};
