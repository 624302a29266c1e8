//! Turns the rows of a query into the bytes of a file.

use std::rc::Rc;

use quern_store::{Field, Result};

use crate::{Call, Cursor};

#[derive(Clone, Debug)]
pub struct CsvExportOptions {
    /// One ASCII character.
    pub delimiter: String,
    pub header: bool,
    /// Writes text that a spreadsheet would run as a formula as it is, without an apostrophe in front.
    pub raw: bool,
}

impl Default for CsvExportOptions {
    fn default() -> CsvExportOptions {
        CsvExportOptions { delimiter: ",".into(), header: true, raw: false }
    }
}

/// A query's rows as CSV, in pieces. Dropping it stops the work.
pub struct CsvExport;

impl CsvExport {
    pub fn new(_cursor: Cursor, _fields: Vec<Field>, _options: &CsvExportOptions, _call: Rc<Call>) -> Result<CsvExport> {
        todo!()
    }

    /// The next piece, never an empty one.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        todo!()
    }
}
