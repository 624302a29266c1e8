//! Changes to tables: rows that come and go, kept in order and indexed; columns and indexes; compaction. Each is one
//! commit.

mod alter;
mod compact;
mod constraints;
mod design;
mod entries;
mod file;
mod grams;
mod order;
mod removed;
mod table;
mod zones;

pub use alter::Alteration;
pub(crate) use compact::copy_table;
pub(crate) use compact::{Member, write_members};
pub use design::{Arrangement, Design, ZoneBy};
pub use order::Repeats;
pub use table::{TableWriter, WriteMode, Written};
