//! The database: its tables, their indexes, and attachments.

mod attachments;
mod chunks;
mod connectors;
mod database;
mod decoder;
mod files;
mod index;
pub(crate) mod index_keys;
mod listing;
mod preload;
mod publish;
mod stored_expr;
mod table;
mod user_files;
mod views;

pub(crate) use attachments::{Attachment, Convert};
pub(crate) use chunks::ChunkWriter;
pub use connectors::{Answers, Connection, Connectors};
pub use database::{Database, DatabaseOptions};
pub(crate) use decoder::{Decoder, Decoding, Opened};
pub use index::{Index, IndexDefinition, IndexKind};
pub use preload::Preload;
pub(crate) use stored_expr::is_storable;
pub use table::Table;
pub(crate) use table::find_column;
pub use user_files::{FileDraft, Path, UserFile};
