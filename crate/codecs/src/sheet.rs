//! One sheet of a workbook, as CSV. So titles, headers and empty rows are told by the rules for text.

use std::io::Cursor;

use calamine::{DataRef, ExcelDateTime, Reader as _, SheetType, SheetVisible, Xlsx, XlsxCellReader, XlsxError};
use quern_formats::csv::MAX_COLUMNS;
use quern_formats::text::{self, MICROS_PER_SECOND, Spelling};
use quern_store::{Error, Reader, Result, Writer, bail, error, same_name};

use crate::damaged;

const STEP_CELLS: usize = 20_000;
const STEP_BYTES: usize = 1 << 20;
/// Excel's own limit.
const MAX_ROWS: u32 = 1 << 20;

type Bytes = Cursor<Vec<u8>>;

pub struct Sheet {
    name: String,
    /// `None` once all are read.
    cells: Option<XlsxCellReader<'static, Bytes>>,
    /// The rows that have a value, in order.
    rows: std::collections::VecDeque<Row>,
    /// For each column: whether it has no value, only text, or others too.
    is_text: Vec<Option<bool>>,
    printed: u32,
}

struct Row {
    number: u32,
    /// The columns of its first and its last value, and the fields from one to the other.
    first: usize,
    last: usize,
    fields: Vec<u8>,
}

fn unreadable(cause: XlsxError) -> Error {
    match cause {
        XlsxError::Password => error!(Unsupported, "the workbook has a password; save it without one"),
        XlsxError::FileNotFound(_) => error!(Unsupported, "it is a zip archive, and no xlsx workbook; unpack it first"),
        cause => damaged(cause),
    }
}

fn write_moment(out: &mut Vec<u8>, moment: &ExcelDateTime) {
    let (year, month, day, hours, minutes, seconds, millis) = moment.to_ymd_hms_milli();
    let seconds = (i64::from(hours) * 60 + i64::from(minutes)) * 60 + i64::from(seconds);
    let micros = seconds * MICROS_PER_SECOND + 1000 * i64::from(millis);
    match text::checked_days(year.into(), month.into(), day.into()) {
        _ if (0.0..1.0).contains(&moment.as_f64()) && !moment.is_duration() => text::write_time(out, micros),
        Some(days) if moment.as_f64() >= 1.0 && !moment.is_duration() => match micros {
            0 => text::write_date(out, days, Spelling::Sql),
            _ => text::write_timestamp(out, days * text::MICROS_PER_DAY + micros, Spelling::Sql),
        },
        // A duration is a count of days, as it is in Excel.
        _ => text::write_double(out, moment.as_f64()),
    }
}

fn write_text(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
    out.push(b'"');
}

/// Says whether the cell is text.
fn write_cell(out: &mut Vec<u8>, cell: &DataRef) -> bool {
    match cell {
        DataRef::Int(value) => text::write_integer(out, *value),
        DataRef::Float(value) if value.fract() == 0.0 && value.abs() < 2f64.powi(53) => {
            text::write_integer(out, *value as i64)
        }
        DataRef::Float(value) => text::write_double(out, *value),
        DataRef::Bool(value) => text::write_boolean(out, *value),
        DataRef::DateTime(moment) => write_moment(out, moment),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => write_text(out, text),
        DataRef::SharedString(text) => write_text(out, text),
        DataRef::Error(error) => write_text(out, &error.to_string()),
        DataRef::Empty => {}
    }
    matches!(cell, DataRef::String(_) | DataRef::SharedString(_))
}

impl Sheet {
    pub fn open(request: &mut Reader, file: Vec<u8>, out: &mut Writer) -> Result<Sheet> {
        let wanted = request.list(Reader::text)?.pop();
        // The reader of cells borrows it, and both last as long as the instance does.
        let book = Box::leak(Box::new(Xlsx::new(Cursor::new(file)).map_err(unreadable)?));
        let mut sheets = book.sheets_metadata().to_vec();
        sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
        let place = sheets.iter().position(|sheet| match &wanted {
            Some(wanted) => same_name(wanted, &sheet.name),
            None => sheet.visible == SheetVisible::Visible,
        });
        let names: Vec<String> = sheets.into_iter().map(|sheet| sheet.name).collect();
        let Some(place) = place else {
            match wanted {
                Some(wanted) if !names.is_empty() => {
                    bail!(NotFound, "there is no sheet {wanted:?}; the sheets are {names:?}")
                }
                _ => return Err(unreadable(XlsxError::FileNotFound(String::new()))),
            }
        };
        out.list(&names, |name, out| out.bytes(name.as_bytes()));
        out.count(place);
        let cells = Some(book.worksheet_cells_reader(&names[place]).map_err(damaged)?);
        Ok(Sheet { name: names[place].clone(), cells, rows: Default::default(), is_text: Vec::new(), printed: 0 })
    }

    fn add(&mut self, number: u32, column: usize, cell: &DataRef) -> Result<()> {
        if number >= MAX_ROWS || column >= MAX_COLUMNS {
            return Err(damaged("a cell lies outside the sheet"));
        }
        let row = match self.rows.back_mut() {
            Some(row) if (row.number, row.last) >= (number, column) => {
                return Err(damaged("its cells are out of order"));
            }
            Some(row) if row.number == number => row,
            _ => self.rows.push_back_mut(Row { number, first: column, last: column, fields: Vec::new() }),
        };
        row.fields.resize(row.fields.len() + column - std::mem::replace(&mut row.last, column), b',');
        self.is_text.resize(self.is_text.len().max(column + 1), None);
        *self.is_text[column].get_or_insert(true) &= write_cell(&mut row.fields, cell);
        Ok(())
    }

    /// The empty columns on the left are no part of the table.
    fn margin(&self) -> usize {
        self.is_text.iter().take_while(|column| column.is_none()).count()
    }

    pub fn read(&mut self, out: &mut Writer) -> Result<()> {
        for _ in 0..STEP_CELLS {
            let Some(cells) = &mut self.cells else { break };
            let added = cells.next_cell().map_err(damaged).and_then(|cell| match cell {
                Some(cell) => match cell.get_value() {
                    DataRef::Empty | DataRef::SharedString("") => Ok(()),
                    DataRef::String(text) if text.is_empty() => Ok(()),
                    value => self.add(cell.get_position().0, cell.get_position().1 as usize, value),
                },
                None => {
                    self.cells = None;
                    Ok(())
                }
            });
            let row = self.rows.back().map_or(0, |row| row.number + 1);
            added.map_err(|error| error.context(format_args!("sheet \"{}\", after row {row}", self.name)))?;
        }
        let columns = self.cells.is_none().then(|| &self.is_text[self.margin()..]);
        out.list(columns.as_slice(), |columns, out| {
            out.list(columns, |is_text, out| out.count((*is_text == Some(true)).into()))
        });
        Ok(())
    }

    /// A row's line has its number, unless a cell above has a line break.
    pub fn print(&mut self, out: &mut Writer) {
        let (margin, out) = (self.margin(), &mut out.0);
        while out.len() < STEP_BYTES
            && let Some(row) = self.rows.pop_front()
        {
            out.resize(out.len() + (row.number - std::mem::replace(&mut self.printed, row.number + 1)) as usize, b'\n');
            out.resize(out.len() + row.first - margin, b',');
            out.extend_from_slice(&row.fields);
            out.resize(out.len() + self.is_text.len() - 1 - row.last, b',');
            out.push(b'\n');
        }
    }
}
