//! How values were written, kept so that a column which turns into text gets its cells back exactly.
//!
//! Each cell has a style of one byte. Below [`MARKER`] its meaning depends on the type: the places after the point for
//! a double or a time, and those with more flags for a timestamp. A cell that no style prints is kept whole.
//!
//! A run's spelling is empty if every style is 0, one byte if all are that byte, and otherwise a byte for each cell
//! followed by each kept cell as a `u32` length and its text.

use std::io::Write;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use quern_store::{Result, Type, error};

use super::Cells;
use crate::text::{self, MICROS_PER_DAY, MICROS_PER_SECOND, Spelling};

pub(super) const BOOLEANS: [[&str; 2]; 3] = [["false", "true"], ["False", "True"], ["FALSE", "TRUE"]];

const PLACES: u8 = 7;
pub(super) const WITH_T: u8 = 8;
pub(super) const ZONE_SHIFT: u32 = 4;
pub(super) const ZONES: [&str; 5] = ["", "Z", "+00", "+00:00", " UTC"];
pub(super) const DATE_ONLY: u8 = 128;

/// What stands for a missing value in a column that is not text.
pub(super) const MARKERS: [&str; 10] = ["", "NA", "NULL", "null", "N/A", "n/a", "#N/A", "\\N", "None", "<NA>"];
/// The style of the first of the [`MARKERS`].
pub(super) const MARKER: u8 = 200;
pub(super) const KEPT: u8 = 255;

pub(super) struct Recorder {
    pub styles: Vec<u8>,
    pub kept: Kept,
}

/// The cells of style [`KEPT`], in the order of their rows.
pub(super) struct Kept(Vec<u8>);

impl Kept {
    #[inline]
    pub fn push(&mut self, cell: &[u8]) {
        self.0.extend_from_slice(&(cell.len() as u32).to_le_bytes());
        self.0.extend_from_slice(cell);
    }
}

impl Recorder {
    pub fn new(rows: usize) -> Recorder {
        Recorder { styles: vec![0; rows], kept: Kept(Vec::new()) }
    }

    pub fn finish(mut self) -> Vec<u8> {
        let first = self.styles.first().copied().unwrap_or(0);
        if first != KEPT && self.styles.iter().fold(0, |differing, style| differing | (style ^ first)) == 0 {
            return if first == 0 { Vec::new() } else { vec![first] };
        }
        self.styles.append(&mut self.kept.0);
        self.styles
    }
}

/// Appends the cells that `array` was read from. It holds the rows from `first` on of a run of `rows` rows.
pub fn restore(
    cells: &mut Cells,
    array: &dyn Array,
    ty: Type,
    spelling: &[u8],
    rows: usize,
    first: usize,
) -> Result<()> {
    let damaged = || error!(Corrupt, "the import's temporary file was altered");
    let style_at = |row: usize| spelling.get(row).or(spelling.first()).copied().unwrap_or(0);
    let mut kept = spelling.get(rows..).unwrap_or_default();
    let mut next_kept = || {
        let length = u32::from_le_bytes(*kept.split_off(..4)?.first_chunk()?);
        kept.split_off(..length as usize)
    };
    for _ in (0..first).filter(|&row| style_at(row) == KEPT) {
        next_kept();
    }
    let mut printed = Vec::new();
    for row in 0..array.len() {
        let cell = match style_at(first + row) {
            KEPT => next_kept(),
            style @ MARKER.. => MARKERS.get(usize::from(style - MARKER)).map(|marker| marker.as_bytes()),
            _ if array.is_null(row) => {
                cells.push(None);
                continue;
            }
            style => {
                printed.clear();
                print(&mut printed, array, row, ty, style).map(|()| &printed[..])
            }
        };
        cells.push(Some(cell.and_then(|cell| str::from_utf8(cell).ok()).ok_or_else(damaged)?));
    }
    Ok(())
}

/// The style of a double with `places` digits after the decimal mark.
pub(super) fn double_style(places: usize, mark: u8) -> u8 {
    places as u8 | if mark == b',' { WITH_COMMA } else { 0 }
}

const WITH_COMMA: u8 = 32;

fn print(out: &mut Vec<u8>, array: &dyn Array, row: usize, ty: Type, style: u8) -> Option<()> {
    let int = || array.as_primitive::<Int64Type>().value(row);
    match ty {
        Type::Boolean => {
            let words = BOOLEANS.get(usize::from(style))?;
            out.extend_from_slice(words[usize::from(array.as_boolean().value(row))].as_bytes());
        }
        Type::Double => {
            let places = usize::from(style & !WITH_COMMA);
            write!(out, "{:.places$}", array.as_primitive::<Float64Type>().value(row)).ok()?;
            if style & WITH_COMMA != 0 {
                out.iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = b',');
            }
        }
        Type::Time => print_clock(out, int(), style),
        Type::Timestamp => {
            text::write_date(out, int().div_euclid(MICROS_PER_DAY), Spelling::Iso);
            if style != DATE_ONLY {
                out.push(if style & WITH_T == 0 { b' ' } else { b'T' });
                print_clock(out, int().rem_euclid(MICROS_PER_DAY), style);
                out.extend_from_slice(ZONES.get(usize::from(style >> ZONE_SHIFT))?.as_bytes());
            }
        }
        _ => text::write_cell(out, array, row, ty, Spelling::Iso).ok()?,
    }
    Some(())
}

fn print_clock(out: &mut Vec<u8>, micros: i64, style: u8) {
    let (fraction, places) = (micros % MICROS_PER_SECOND, u32::from(style & PLACES).min(6));
    text::write_time(out, micros - fraction);
    out.extend((places > 0).then_some(b'.'));
    out.extend((0..places).map(|place| b'0' + (fraction / 10i64.pow(5 - place) % 10) as u8));
}
