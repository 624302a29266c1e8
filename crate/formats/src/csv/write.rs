//! Writes rows as delimited text.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use quern_store::{Batch, Result, Type};

use super::{BYTE_ORDER_MARK, DELIMITERS};
use crate::any::Any;
use crate::text::{Spelling, write_cell};

/// A null is an empty field and an empty text is `""`. Lines end with LF.
#[derive(Clone, Debug)]
pub struct Writer {
    delimiter: u8,
    /// Whether text that a spreadsheet would run as a formula gets an apostrophe in front.
    guard: bool,
    /// The bytes that put a field in quotes. Every usual delimiter does, so that a reader cannot pick the wrong one.
    special: [bool; 256],
}

impl Writer {
    pub fn new(delimiter: u8, guard: bool) -> Writer {
        let mut special = [false; 256];
        for byte in DELIMITERS.into_iter().chain([delimiter, b'"', b'\r', b'\n']) {
            special[usize::from(byte)] = true;
        }
        Writer { delimiter, guard, special }
    }

    pub fn header<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
        let mut out = Vec::new();
        for name in names {
            self.field(&mut out, name.as_bytes(), true);
            out.push(self.delimiter);
        }
        end_line(&mut out);
        out
    }

    pub fn rows(&self, batch: &Batch, types: &[Type]) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(batch.bytes() + batch.rows * types.len());
        let mut printed = Vec::new();
        let columns = batch.columns.iter().zip(types);
        let columns: Vec<_> =
            columns.map(|(array, &ty)| (array, ty, array.nulls(), array.as_string_opt::<i32>())).collect();
        for row in 0..batch.rows {
            for &(array, ty, nulls, texts) in &columns {
                if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                    // Nothing is written.
                } else if let Some(texts) = texts {
                    self.field(&mut out, texts.value(row).as_bytes(), true);
                } else {
                    printed.clear();
                    write_cell(&mut printed, array.as_ref(), row, ty, Spelling::Sql)?;
                    let is_text = match ty {
                        Type::Any => matches!(Any::at(array.as_ref(), row, ty)?, Any::Text(_) | Any::Binary(_)),
                        _ => ty == Type::Binary,
                    };
                    self.field(&mut out, &printed, is_text);
                }
                out.push(self.delimiter);
            }
            end_line(&mut out);
        }
        Ok(out)
    }

    fn field(&self, out: &mut Vec<u8>, text: &[u8], is_text: bool) {
        let is_formula = matches!(text.first(), Some(b'\t' | b'\r'))
            || matches!(text.trim_ascii_start().first(), Some(b'=' | b'+' | b'-' | b'@'));
        let guarded = self.guard && is_text && is_formula;
        let at_risk = matches!(text, [] | [b' ', ..] | [.., b' ']) || text.starts_with(BYTE_ORDER_MARK);
        if !(guarded || at_risk || text.iter().any(|&byte| self.special[usize::from(byte)])) {
            return out.extend_from_slice(text);
        }
        out.extend_from_slice(if guarded { b"\"'" } else { b"\"" });
        for piece in text.split_inclusive(|&byte| byte == b'"') {
            out.extend_from_slice(piece);
            out.extend(piece.ends_with(b"\"").then_some(b'"'));
        }
        out.push(b'"');
    }
}

/// Puts a line break in place of the last delimiter.
fn end_line(out: &mut [u8]) {
    if let Some(last) = out.last_mut() {
        *last = b'\n';
    }
}
