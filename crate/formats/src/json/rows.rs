//! Turns one block of records into arrays.

use std::collections::HashMap;

use quern_store::strings::word_at;
use quern_store::{Batch, Code, Error, Field, Result, bail};

use super::Style;
use super::tokens::Tokens;
use crate::csv::{BadLine, MAX_COLUMNS, REPORTED_LINES, count_lines, invalid_text};
use crate::untyped::ColumnBuilder;

/// The column of a record that is no object.
const VALUE: &str = "value";
/// Rows times columns. Only keys that are really data, and so differ from one record to the next, make so many.
const MAX_CELLS: usize = 1 << 25;

#[derive(Default)]
pub struct Block {
    pub fields: Vec<Field>,
    pub batch: Batch,
    pub lines: u64,
    /// Whether it has the closing bracket of [`Style::Array`].
    pub is_closed: bool,
    pub bad_count: u64,
    /// The first lines that were left out.
    pub bad: Vec<BadLine>,
    pub fatal: Option<BadLine>,
}

/// A name and its colon as they were last written, eight bytes at a time.
#[derive(Default)]
struct Written {
    words: Vec<u64>,
    length: usize,
}

impl Written {
    fn new(bytes: &[u8]) -> Written {
        let words = (0..bytes.len()).step_by(8).map(|at| word_at(bytes, at, bytes.len() - at));
        Written { words: words.collect(), length: bytes.len() }
    }

    #[inline(always)]
    fn is_at(&self, data: &[u8], start: usize) -> bool {
        let (mut at, mut differs) = (0, 0);
        for word in &self.words {
            differs |= word ^ word_at(data, start + at, self.length - at);
            at += 8;
        }
        differs == 0
    }
}

struct Column {
    name: String,
    written: Written,
    /// The records that it has a value or a null for.
    rows: usize,
    /// The column that last came after it, and so most likely will again.
    next: usize,
    values: ColumnBuilder,
}

#[derive(Default)]
struct Rows {
    columns: Vec<Column>,
    places: HashMap<String, usize>,
    /// The column that the last record began with.
    first: usize,
    count: usize,
    /// A guess at how many there will be.
    capacity: usize,
    tagged: Vec<u8>,
}

impl Rows {
    #[inline(never)]
    fn place(&mut self, name: String, written: &[u8]) -> Result<usize> {
        let place = *self.places.entry(name.clone()).or_insert(self.columns.len());
        if place == self.columns.len() {
            let values = ColumnBuilder::new(if self.count < 2 && place < 256 { self.capacity } else { 0 });
            self.columns.push(Column { name, written: Written::default(), rows: 0, next: place + 1, values });
        }
        if self.columns.len() > MAX_COLUMNS || self.columns.len().saturating_mul(self.count) > MAX_CELLS {
            bail!(
                Limit,
                "the records have too many different keys to be a table: {} in {} records",
                self.columns.len(),
                self.count + 1
            );
        }
        self.columns[place].written = Written::new(written);
        Ok(place)
    }

    #[inline(always)]
    fn value(&mut self, place: usize, tokens: &mut Tokens) -> Result<()> {
        let Column { name, values, rows, .. } = &mut self.columns[place];
        if *rows != self.count {
            if *rows > self.count {
                bail!(Format, "a record has the key {name:?} twice");
            }
            values.fill_to(self.count);
        }
        *rows = self.count + 1;
        match tokens.peek() {
            b'"' => {
                let (bytes, start, length) = tokens.string()?;
                values.push_text(bytes, start, length)
            }
            b'[' | b'{' => {
                self.tagged.clear();
                tokens.tagged(&mut self.tagged, 0).and_then(|()| values.push_tagged(&self.tagged))
            }
            _ => values.push_number(&tokens.scalar()?),
        }
    }

    fn record(&mut self, tokens: &mut Tokens) -> Result<()> {
        let is_object = tokens.takes(b'{');
        if !is_object {
            let place = self.place(VALUE.to_owned(), b"\"value\":")?;
            self.value(place, tokens)?;
        }
        let (mut goes_on, mut previous) = (is_object && !tokens.takes(b'}'), None::<usize>);
        while goes_on {
            tokens.peek();
            let mut place = previous.map_or(self.first, |own| self.columns[own].next);
            match self.columns.get(place).map(|column| &column.written) {
                Some(written) if written.is_at(tokens.data, tokens.at) => tokens.at += written.length,
                _ => {
                    let (start, name) = (tokens.at, tokens.name()?);
                    place = self.place(name, &tokens.data[start..tokens.at])?;
                    *previous.map_or(&mut self.first, |own| &mut self.columns[own].next) = place;
                }
            }
            self.value(place, tokens)?;
            (goes_on, previous) = (tokens.goes_on(b'}')?, Some(place));
        }
        self.count += 1;
        Ok(())
    }

    /// Says whether an array was closed.
    fn records(&mut self, tokens: &mut Tokens, style: Style) -> Result<bool> {
        loop {
            while style == Style::Lines && (tokens.takes(b'\n') || tokens.takes(b'\r')) {}
            let is_closed = style == Style::Array && tokens.takes(b']');
            if tokens.peek() == 0 && tokens.at >= tokens.data.len() {
                return Ok(is_closed);
            } else if is_closed {
                return Err(tokens.expected("nothing after its array"));
            }
            self.record(tokens)?;
            match (style, tokens.peek()) {
                (Style::Array, b',') => tokens.at += 1,
                (Style::Array, b']') | (Style::Values, _) => {}
                (Style::Array, _) => return Err(tokens.expected("a comma or ]")),
                (Style::Lines, b'\n' | b'\r' | b'{' | 0) => {}
                (Style::Lines, _) => return Err(tokens.expected("the end of a line")),
            }
        }
    }
}

fn placed(error: Error, before: &[u8]) -> BadLine {
    let line = &before[memchr::memrchr2(b'\n', b'\r', before).map_or(0, |end| end + 1)..];
    let characters = line.iter().filter(|&&byte| byte as i8 >= -0x40).count();
    BadLine { line: count_lines(before), column: Some(characters as u64 + 1), error }
}

fn read(data: &[u8], style: Style) -> Result<(Rows, bool), BadLine> {
    let capacity = data.len() / style.block_end(data, 0).unwrap_or(data.len()).max(16) * 9 / 8;
    let (mut rows, mut tokens) = (Rows { capacity, ..Rows::default() }, Tokens::new(data, style == Style::Lines));
    match rows.records(&mut tokens, style) {
        Ok(is_closed) => Ok((rows, is_closed)),
        Err(error) => Err(placed(error, &data[..tokens.at.min(data.len())])),
    }
}

/// Tries each line by itself, and gives the good ones.
fn good_lines(mut data: &[u8], block: &mut Block) -> Vec<u8> {
    let mut good = Vec::new();
    for number in 0.. {
        let Some(line @ [_, ..]) = data.split_off(..Style::Lines.block_end(data, 0).unwrap_or(data.len())) else {
            break;
        };
        match read(line, Style::Lines) {
            Ok(_) => good.extend_from_slice(line),
            Err(bad) => {
                good.push(b'\n');
                block.bad_count += 1;
                block.bad.extend((block.bad.len() < REPORTED_LINES).then_some(BadLine { line: number, ..bad }));
            }
        }
    }
    good
}

/// `data` is whole records. With `skips`, bad lines of [`Style::Lines`] are left out.
pub fn parse(data: &[u8], style: Style, skips: bool) -> Result<Block> {
    let mut block = Block { lines: count_lines(data), ..Block::default() };
    let outcome = invalid_text(data).map_or(Ok(()), Err).and_then(|()| match read(data, style) {
        Err(bad) if skips && style == Style::Lines && bad.error.code() == Code::Format => {
            read(&good_lines(data, &mut block), style)
        }
        outcome => outcome,
    });
    let (rows, is_closed) = match outcome {
        Ok(read) => read,
        Err(bad) => return Ok(Block { fatal: Some(bad), ..block }),
    };
    (block.batch.rows, block.is_closed) = (rows.count, is_closed);
    for Column { name, mut values, .. } in rows.columns {
        values.fill_to(rows.count);
        let (array, ty) = values.finish()?;
        block.fields.push(Field::new(name, ty));
        block.batch.columns.push(array);
    }
    Ok(block)
}
