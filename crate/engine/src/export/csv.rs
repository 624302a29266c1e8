//! The rows of a query as CSV.

use std::rc::Rc;

use futures::stream::{self, StreamExt};
use quern_formats::csv::{Writer, parse_delimiter};
use quern_store::{Field, Result, Type};

use super::printing::{Printing, printable};
use crate::runtime::Stream;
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

/// No piece is empty.
pub fn csv_export(
    cursor: Cursor,
    fields: &[Field],
    options: &CsvExportOptions,
    call: Rc<Call>,
) -> Result<Stream<Vec<u8>>> {
    let writer = Writer::new(parse_delimiter(&options.delimiter)?, !options.raw);
    let header = (options.header && !fields.is_empty())
        .then(|| Ok(writer.header(fields.iter().map(|field| field.name.as_str()))));
    let types: Vec<Type> = printable(fields).iter().map(|field| field.ty).collect();
    let rows = Printing::new(cursor, fields, call, move |batch| writer.rows(&batch, &types))?;
    Ok(stream::iter(header).chain(rows.into_stream()).boxed_local())
}
