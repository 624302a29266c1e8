//! Brings rows into a table: from the bytes of a file, or from batches that describe themselves.

use std::rc::Rc;

use async_trait::async_trait;
use quern_store::storage::ByteStream;
use quern_store::{Batch, Field, Result};

use crate::{Call, Database, WriteMode};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BadLines {
    #[default]
    Error,
    Skip,
}

/// What is `None` or empty is told from the content.
#[derive(Clone, Debug)]
pub struct ImportOptions {
    pub mode: WriteMode,
    /// The source's name, for errors.
    pub source: Option<String>,
    /// `csv` or `tsv`. Any other is refused by name.
    pub format: Option<String>,
    /// Columns whose type is not inferred. See [`parse_type`].
    pub types: Vec<Field>,
    /// One ASCII character.
    pub delimiter: Option<String>,
    pub header: Option<bool>,
    /// The decimal mark: `.` or `,`.
    pub decimal: Option<String>,
    /// Such as `%d/%m/%Y` or `DD/MM/YYYY`.
    pub date_format: Option<String>,
    /// The unquoted cells that are null, in every column.
    pub nulls: Option<Vec<String>>,
    pub bad_lines: BadLines,
}

impl Default for ImportOptions {
    fn default() -> ImportOptions {
        ImportOptions {
            mode: WriteMode::Create,
            source: None,
            format: None,
            types: Vec::new(),
            delimiter: None,
            header: None,
            decimal: None,
            date_format: None,
            nulls: None,
            bad_lines: BadLines::Error,
        }
    }
}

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

/// A type by the name that `describe` shows, or by a usual SQL name for it.
pub fn parse_type(_name: &str) -> Result<quern_store::Type> {
    todo!()
}

/// Imports a file, whose text is UTF-8. A failure or an abort leaves what was there.
pub async fn import_bytes(
    _database: &Database,
    _table_name: &str,
    _source: &mut dyn ByteStream,
    _options: &ImportOptions,
    _call: Rc<Call>,
    _progress: &dyn Fn(Progress),
) -> Result<Imported> {
    todo!()
}

/// Imports batches. A failure or an abort leaves what was there.
pub async fn import_batches(
    _database: &Database,
    _table_name: &str,
    _source: &mut dyn BatchSource,
    _options: &ImportOptions,
    _call: Rc<Call>,
    _progress: &dyn Fn(Progress),
) -> Result<Imported> {
    todo!()
}
