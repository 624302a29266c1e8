//! Brings rows into a table: from the bytes of a file, or from batches that describe themselves.

mod batches;
mod blocks;
mod btx;
mod csv;
mod foreign;
mod options;
mod spellings;
mod target;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use async_trait::async_trait;
use quern_formats::detect::{Format, detect};
use quern_store::storage::ByteStream;
use quern_store::{Batch, Field, Result};

pub use foreign::Attached;
pub use options::{BadLines, ImportOptions, parse_type};

use crate::{Call, Database};
use target::Target;

#[derive(Clone, Debug, Default)]
pub struct Imported {
    /// The rows added.
    pub rows: u64,
    /// All the table's columns.
    pub fields: Vec<Field>,
    /// How many lines were left out: bad ones, and titles above the header.
    pub skipped_count: u64,
    /// The first hundred of them.
    pub skipped: Vec<SkippedLine>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SkippedLine {
    pub line: u64,
    pub cause: String,
}

/// What has been handed to the table so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub bytes: u64,
    pub rows: u64,
}

/// Batches that each name and type their own columns, which may differ from one to the next.
/// A column in which a batch has no value is left out or has [`quern_store::Type::Null`].
#[async_trait(?Send)]
pub trait BatchSource {
    async fn next(&mut self) -> Result<Option<(Vec<Field>, Batch)>>;
}

/// Imports a file, whose text is UTF-8. A failure or an abort leaves what was there.
pub async fn import_bytes(
    database: &Database,
    table_name: &str,
    source: &mut dyn ByteStream,
    options: &ImportOptions,
    call: Rc<Call>,
    progress: &dyn Fn(Progress),
) -> Result<Imported> {
    let mut target = Target::open(database, table_name, options, call, progress).await?;
    let outcome = read_file(&mut target, source).await;
    Ok(target.finish(outcome).await?.0)
}

async fn read_file(target: &mut Target<'_>, source: &mut dyn ByteStream) -> Result<()> {
    let (mut blocks, call) = (blocks::Blocks::new(source), target.call.clone());
    if target.options.format.as_deref() == Some("btx") || detect(blocks.peek(16, &call).await?.0) == Some(Format::Btx) {
        return batches::import(target, &mut btx::BinFile::open(&mut blocks, call).await?, "a bin file").await;
    }
    csv::import(target, blocks, blocks::BLOCK_BYTES).await
}

/// Imports batches. A failure or an abort leaves what was there.
pub async fn import_batches(
    database: &Database,
    table_name: &str,
    source: &mut dyn BatchSource,
    options: &ImportOptions,
    call: Rc<Call>,
    progress: &dyn Fn(Progress),
) -> Result<Imported> {
    let mut target = Target::open(database, table_name, options, call, progress).await?;
    let outcome = batches::import(&mut target, source, "JavaScript values").await;
    Ok(target.finish(outcome).await?.0)
}
