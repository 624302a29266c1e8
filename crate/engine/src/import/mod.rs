//! Brings rows into a table: from the bytes of a file, or from batches that describe themselves.

mod batches;
mod blocks;
mod btx;
mod csv;
mod ctx;
mod foreign;
mod options;
mod spellings;
mod target;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use async_trait::async_trait;
use quern_formats::detect::{Format, detect};
use quern_store::storage::{ByteStream, ReadAt};
use quern_store::{Batch, Field, Result, error};

pub use foreign::Attached;
pub use options::{BadLines, ImportOptions, parse_type};

use crate::{Arrangement, Call, Database, WriteMode};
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
    let Arrangement { key, order_by, layout, zone_by } = &options.arrangement;
    let is_arranged = !key.is_empty() || !order_by.is_empty() || layout.is_some() || zone_by.is_some();
    let is_as_it_is =
        matches!(options.mode, WriteMode::Create | WriteMode::Replace) && !is_arranged && options.types.is_empty();
    let outcome = match read_file(&mut target, source).await {
        Ok(Some(file)) if is_as_it_is && target.writer.fields().is_empty() => {
            let call = target.call.clone();
            _ = target.finish(Err(error!(Aborted, "the file's tables are written together"))).await;
            let members = Box::pin(ctx::members(database, vec![file], options.source.as_deref(), &call)).await?;
            database.store_members(table_name, members, &call).await?;
            let table = database.table(table_name, &call).await?;
            return Ok(Imported { rows: table.rows(), fields: table.fields().to_vec(), ..Imported::default() });
        }
        Ok(Some(file)) => Box::pin(ctx::push(&mut target, file)).await,
        other => other.map(drop),
    };
    Ok(target.finish(outcome).await?.0)
}

/// A composite table cannot be read in order, so it is only copied to a temporary file, which is returned.
async fn read_file(target: &mut Target<'_>, source: &mut dyn ByteStream) -> Result<Option<Rc<dyn ReadAt>>> {
    let (mut blocks, call) = (blocks::Blocks::new(source), target.call.clone());
    let format = detect(blocks.peek(16, &call).await?.0);
    if format == Some(Format::Ctx) {
        call.load_extras().await?;
        let (file, mut length) = (target.database.scratch_file(), 0);
        while let piece @ [_, ..] = blocks.peek(blocks::BLOCK_BYTES, &call).await?.0 {
            let count = file.write(length, piece).await.map(|()| piece.len())?;
            length += count as u64;
            blocks.skip(count);
        }
        return Ok(Some(file));
    } else if target.options.format.as_deref() == Some("btx") || format == Some(Format::Btx) {
        batches::import(target, &mut btx::BinFile::open(&mut blocks, call).await?, "a bin file").await?;
    } else {
        csv::import(target, blocks, blocks::BLOCK_BYTES).await?;
    }
    Ok(None)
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
