//! Changes to tables: new rows, kept in order and indexed, and new or dropped indexes. Each is one commit.

mod entries;
mod grams;
mod indexes;
mod order;
mod table;

pub use table::{Arrangement, TableWriter};
