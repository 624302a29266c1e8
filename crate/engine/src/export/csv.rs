//! The rows of a query as CSV.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use quern_formats::csv::{Writer, parse_delimiter};
use quern_store::{Batch, Field, Result, Type};

use crate::expr::Expr;
use crate::runtime::Task;
use crate::{Call, Cursor};

/// About the bytes of values that one job prints.
const PIECE_BYTES: usize = 512 << 10;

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
pub struct CsvExport {
    /// `None` once it has given its last batch.
    cursor: Option<Cursor>,
    call: Rc<Call>,
    printer: Arc<Printer>,
    header: Option<Vec<u8>>,
    waiting: VecDeque<Batch>,
    printing: VecDeque<Task<Vec<u8>>>,
}

struct Printer {
    writer: Writer,
    /// Each column in a type that the writer takes.
    columns: Vec<Expr>,
}

impl CsvExport {
    pub fn new(cursor: Cursor, fields: Vec<Field>, options: &CsvExportOptions, call: Rc<Call>) -> Result<CsvExport> {
        let writer = Writer::new(parse_delimiter(&options.delimiter)?, !options.raw);
        let header = (options.header && !fields.is_empty())
            .then(|| writer.header(fields.iter().map(|field| field.name.as_str())));
        let columns = fields.iter().enumerate().map(|(index, field)| match Expr::column(index, field.ty) {
            column if field.ty == Type::Interval => column.cast(Type::Text),
            column => Ok(column),
        });
        let printer = Arc::new(Printer { writer, columns: columns.collect::<Result<_>>()? });
        Ok(CsvExport {
            cursor: Some(cursor),
            call,
            printer,
            header,
            waiting: VecDeque::new(),
            printing: VecDeque::new(),
        })
    }

    /// The next piece, never an empty one.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        if let Some(header) = self.header.take() {
            return Ok(Some(header));
        }
        while self.printing.len() < 2 * self.call.threads() {
            if let Some(batch) = self.waiting.pop_front() {
                let printer = self.printer.clone();
                self.printing.push_back(self.call.spawn(move || printer.print(&batch)));
            } else if let Some(cursor) = &mut self.cursor {
                match cursor.next().await? {
                    Some(batch) if !batch.columns.is_empty() => self.waiting.extend(pieces(&batch)),
                    _ => self.cursor = None,
                }
            } else {
                break;
            }
        }
        match self.printing.pop_front() {
            Some(task) => self.call.join(task).await.map(Some),
            None => Ok(None),
        }
    }
}

/// A batch, which is not empty, cut into as much as one job should print.
pub fn pieces(batch: &Batch) -> impl Iterator<Item = Batch> {
    let step = batch.rows.div_ceil(1 + (batch.bytes() + batch.rows * batch.columns.len()) / PIECE_BYTES);
    (0..batch.rows).step_by(step).map(move |start| batch.slice(start, step.min(batch.rows - start)))
}

impl Printer {
    fn print(&self, batch: &Batch) -> Result<Vec<u8>> {
        let columns = self.columns.iter().map(|column| column.eval(batch)).collect::<Result<_>>()?;
        let types: Vec<Type> = self.columns.iter().map(|column| column.ty).collect();
        self.writer.rows(&Batch::new(columns, batch.rows), &types)
    }
}
