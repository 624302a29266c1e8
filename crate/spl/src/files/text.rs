//! Opens a text file, and reads its lines as SPL does: each value trimmed, and typed by itself.

use std::rc::Rc;
use std::sync::Arc;

use arrow_array::ArrayRef;
use quern_formats::any::Any;
use quern_formats::cells::quoted;
use quern_formats::csv::{BYTE_ORDER_MARK, split_unquoted};
use quern_formats::detect::{Format as Detected, detect};
use quern_formats::text::{self, MICROS_PER_DAY};
use quern_formats::untyped::ColumnBuilder;
use quern_store::{Error, Result, Type, bail, error};

use super::File;
use super::scan::{Block, Entries, Format, Opened, place_of};
use crate::run::Invocation;
use crate::scalar::patterns::parse_moment;
use crate::value::{Decimal, Name, constant};

/// The bytes at the start of a file that decide whether a column's integers are read as doubles.
const SAMPLE_BYTES: u64 = 32 << 10;
/// Marks the start of a field that was in quotes.
const QUOTED: u32 = 1 << 31;

#[derive(Clone)]
pub struct Dialect {
    /// Empty if lines are not split.
    pub separator: Vec<u8>,
    /// If quotes are honoured: whether one inside them is doubled, rather than written after a backslash.
    pub quotes: Option<bool>,
}

#[derive(Clone, PartialEq)]
enum Reading {
    Text,
    /// As a constant. With whether integers become doubles.
    Constant(bool),
    Declared(&'static str, Option<String>),
}

const TYPES: [&str; 9] = ["string", "bool", "int", "long", "float", "decimal", "date", "time", "datetime"];

#[derive(Clone)]
struct Text {
    dialect: Dialect,
    fields: Vec<(String, Reading)>,
    keeps_spaces: bool,
    skips_mistyped: bool,
    skips_ragged: bool,
}

struct Lines {
    format: Arc<Text>,
    /// Each field is followed by one byte that is no part of it.
    bytes: Vec<u8>,
    starts: Vec<u32>,
    /// Where each line is in the file, if the bytes are not the file's own.
    offsets: Option<Vec<u64>>,
    offset: u64,
}

impl Dialect {
    /// `separator` is the argument, if it is given.
    pub fn of(call: &Invocation, separator: Option<crate::value::Val>) -> Result<Dialect> {
        let separator = match &separator {
            _ if call.has('s') => "",
            Some(given) if given.str()?.is_empty() || given.str()?.contains(['\n', '\r']) => {
                bail!(Argument, "a separator is not empty, and has no line break")
            }
            Some(given) => given.str()?,
            None => {
                if call.has('c') {
                    ","
                } else {
                    "\t"
                }
            }
        };
        Ok(Dialect { separator: separator.into(), quotes: (call.has('q') || call.has('o')).then_some(call.has('o')) })
    }

    /// Reads a field in quotes, from after the first. Gives the place after the last, if there is one.
    fn unquote(&self, bytes: &[u8], mut at: usize, out: &mut Vec<u8>) -> Option<usize> {
        loop {
            let plain = if self.quotes == Some(true) {
                memchr::memchr(b'"', &bytes[at..])
            } else {
                memchr::memchr2(b'"', b'\\', &bytes[at..])
            }?;
            out.extend_from_slice(&bytes[at..at + plain]);
            at += plain + 2;
            match (bytes[at - 2], bytes.get(at - 1)) {
                (b'"', Some(b'"')) => out.push(b'"'),
                (b'"', _) => return Some(at - 1),
                (_, Some(b'n')) => out.push(b'\n'),
                (_, Some(b'r')) => out.push(b'\r'),
                (_, Some(b't')) => out.push(b'\t'),
                (_, Some(mark @ (b'"' | b'\\'))) => out.push(*mark),
                (_, other) => out.extend([b'\\', *other?]),
            }
        }
    }

    /// Copies the fields of the line at `at`, each with a byte after it. Gives where the next line starts, or `None`
    /// if the bytes end first.
    fn line(&self, bytes: &[u8], mut at: usize, out: &mut Vec<u8>, starts: &mut Vec<u32>) -> Option<usize> {
        let first = self.separator.first().copied().unwrap_or(b'\n');
        loop {
            let (start, spaces) =
                (out.len(), bytes[at..].iter().take_while(|&&byte| byte == b' ' && first != b' ').count());
            let is_quoted = self.quotes.is_some() && bytes.get(at + spaces) == Some(&b'"');
            starts.push(start as u32 | if is_quoted { QUOTED } else { 0 });
            if is_quoted {
                at = self.unquote(bytes, at + spaces + 1, out)?;
            }
            let is_end = |&end: &usize| bytes[end] == b'\n' || bytes[end..].starts_with(&self.separator);
            let end = memchr::memchr2_iter(first, b'\n', &bytes[at..]).map(|found| at + found).find(is_end)?;
            out.extend_from_slice(if is_quoted { bytes[at..end].trim_ascii() } else { &bytes[at..end] });
            out.push(bytes[end]);
            if bytes[end] == b'\n' {
                return Some(end + 1);
            }
            at = end + self.separator.len();
        }
    }

    /// The fields of the first line, and its length.
    pub fn first_line(&self, bytes: &[u8]) -> Option<(Vec<String>, usize)> {
        let (mut out, mut starts) = (Vec::new(), Vec::new());
        let length = self.line(bytes, 0, &mut out, &mut starts)?;
        starts.push(out.len() as u32);
        let field = |ends: &[u32]| {
            String::from_utf8_lossy(&out[(ends[0] & !QUOTED) as usize..(ends[1] & !QUOTED) as usize - 1])
                .trim()
                .to_owned()
        };
        Some((starts.windows(2).map(field).collect(), length))
    }
}

impl Format for Text {
    fn whole_rows(&self, bytes: &[u8], _: u64) -> Result<usize> {
        if self.dialect.quotes.is_none() || memchr::memchr(b'"', bytes).is_none() {
            return Ok(memchr::memrchr(b'\n', bytes).map_or(0, |feed| feed + 1));
        }
        let (mut out, mut starts) = (Vec::new(), Vec::new());
        let next = |&at: &usize| {
            out.clear();
            starts.clear();
            self.dialect.line(bytes, at, &mut out, &mut starts)
        };
        Ok(std::iter::successors(Some(0), next).last().unwrap_or(0))
    }

    fn split(self: Arc<Self>, bytes: Vec<u8>, offset: u64) -> Result<Box<dyn Block>> {
        Ok(Box::new(Lines::new(self, bytes, offset)?))
    }
}

/// Until the file's lines are counted, the offset stands in for the line.
fn at_offset(error: Error, offset: u64) -> Error {
    error.at(offset, None)
}

impl Lines {
    fn new(format: Arc<Text>, mut bytes: Vec<u8>, offset: u64) -> Result<Lines> {
        if let Err(bad) = simdutf8::compat::from_utf8(&bytes) {
            let error = error!(Format, "the text is not UTF-8; name its encoding, as in file(path:\"windows-1252\")");
            return Err(at_offset(error, offset + bad.valid_up_to() as u64));
        }
        bytes.extend(bytes.last().is_some_and(|&last| last != b'\n').then_some(b'\n'));
        let (width, dialect) = (format.fields.len(), &format.dialect);
        if let ([separator], false) =
            (&dialect.separator[..], format.skips_mistyped || dialect.quotes.is_some() && bytes.contains(&b'"'))
        {
            let (starts, lines) = split_unquoted(&bytes, *separator);
            if starts.len() == lines * width + 1
                && starts.iter().step_by(width).skip(1).all(|&start| bytes[start as usize - 1] == b'\n')
            {
                return Ok(Lines { format, bytes, starts, offsets: None, offset });
            }
        }
        let mut lines = Lines {
            format: format.clone(),
            bytes: Vec::with_capacity(bytes.len()),
            starts: vec![0],
            offsets: Some(Vec::new()),
            offset,
        };
        let mut at = 0;
        while at < bytes.len() {
            at = lines.add(&bytes, at).map_err(|error| at_offset(error, offset + at as u64))?;
        }
        Ok(lines)
    }

    /// Copies the line at `at` with as many fields as the file has, unless it is to be skipped.
    fn add(&mut self, bytes: &[u8], at: usize) -> Result<usize> {
        let (format, first, row) = (self.format.clone(), self.starts.len() - 1, self.rows());
        let (before, width) = (self.starts.pop().unwrap_or(0), format.fields.len());
        let Some(next) = format.dialect.line(bytes, at, &mut self.bytes, &mut self.starts) else {
            bail!(Format, "a quote is never closed")
        };
        let count = self.starts.len() - first;
        if let Some(extra) =
            self.starts.get(first + width).map(|start| (start & !QUOTED) as usize).filter(|_| !format.skips_ragged)
        {
            let is_blank = |byte: &u8| byte.is_ascii_whitespace() || format.dialect.separator.first() == Some(byte);
            if !self.bytes[extra..].iter().all(is_blank) {
                bail!(
                    Format,
                    "the line has {count} fields, and the first has {width}; @q honours quotes, and @n skips such lines"
                );
            }
            self.bytes.truncate(extra);
        }
        self.starts.truncate(first + width);
        while self.starts.len() <= first + width {
            self.starts.push(self.bytes.len() as u32);
            self.bytes.push(b'\n');
        }
        self.bytes.pop();
        let is_mistyped = |field: usize| {
            matches!(format.fields[field].1, Reading::Declared(..)) && self.column(field, Some(&[row as u32])).is_err()
        };
        if format.skips_ragged && count != width || format.skips_mistyped && (0..width).any(is_mistyped) {
            self.starts.splice(first.., [before]);
            self.bytes.truncate(before as usize);
        } else {
            self.offsets.get_or_insert_default().push(self.offset + at as u64);
        }
        Ok(next)
    }

    /// Where a field's text is, unless it is null.
    #[inline(always)]
    fn span(&self, row: usize, field: usize) -> Option<(usize, usize)> {
        let place = row * self.format.fields.len() + field;
        let (marked, bytes) = (self.starts[place], &self.bytes[..]);
        let (mut start, mut end) = ((marked & !QUOTED) as usize, (self.starts[place + 1] & !QUOTED) as usize - 1);
        if marked & QUOTED != 0 {
            return (start < end).then_some((start, end));
        } else if start < end && (bytes[start] <= b' ' || bytes[end - 1] <= b' ') {
            end -= usize::from(bytes[end - 1] == b'\r');
            if !self.format.keeps_spaces {
                end = start + bytes[start..end].trim_ascii_end().len();
                start = end - bytes[start..end].trim_ascii_start().len();
            }
        }
        let is_word = |word: &[u8]| bytes[start..end].eq_ignore_ascii_case(word);
        (start < end && !(bytes[start] | 32 == b'n' && (is_word(b"null") || is_word(b"nan") || is_word(b"n/a"))))
            .then_some((start, end))
    }

    fn text(&self, row: usize, field: usize) -> Option<&[u8]> {
        self.span(row, field).map(|(start, end)| &self.bytes[start..end])
    }

    #[cold]
    fn mistyped(&self, row: usize, field: usize, ty: &str) -> Error {
        let (name, value) = (&self.format.fields[field].0, quoted(self.text(row, field).unwrap_or_default()));
        let own = || self.offset + u64::from(self.starts[row * self.format.fields.len()]);
        let offset = self.offsets.as_ref().map_or_else(own, |offsets| offsets.get(row).copied().unwrap_or(0));
        at_offset(error!(Conversion, "field {name} is {ty}, and {value} is not; @d skips such lines"), offset)
    }
}

fn declared(ty: &str, pattern: Option<&str>, value: &[u8]) -> Option<Any<'static>> {
    let moment = || {
        pattern.map_or_else(
            || text::parse_timestamp(value),
            |pattern| parse_moment(str::from_utf8(value).ok()?, pattern).ok()?,
        )
    };
    Some(match ty {
        "bool" => Any::Boolean(text::parse_boolean(value)?),
        "int" => Any::Integer(text::parse_integer(value).filter(|&whole| i32::try_from(whole).is_ok())?),
        "long" => Any::Integer(text::parse_integer(value)?),
        "float" => Any::Double(text::parse_double(value)?),
        "decimal" => {
            Decimal::parse(value)?.ok().map(|Decimal { digits, scale }| Any::Decimal { value: digits, scale })?
        }
        "date" => Any::Date(moment()?.div_euclid(MICROS_PER_DAY)),
        "time" if pattern.is_none() => Any::Time(text::parse_time(value)?),
        "time" => Any::Time(moment()?.rem_euclid(MICROS_PER_DAY)),
        _ => Any::Timestamp(moment()?),
    })
}

/// A sequence or a record, written as JSON.
fn nested(value: &[u8]) -> Option<crate::value::Val> {
    constant::json(str::from_utf8(matches!(value[0], b'[' | b'{').then_some(value)?).ok()?).ok()
}

impl Block for Lines {
    fn rows(&self) -> usize {
        (self.starts.len() - 1) / self.format.fields.len()
    }

    fn column(&self, field: usize, rows: Option<&[u32]>) -> Result<(ArrayRef, Type)> {
        let count = rows.map_or(self.rows(), <[u32]>::len);
        let (mut column, reading) = (ColumnBuilder::new(count), &self.format.fields[field].1);
        for row in (0..count).map(|place| rows.map_or(place, |rows| rows[place] as usize)) {
            let Some((start, end)) = self.span(row, field) else {
                column.push(&Any::Null)?;
                continue;
            };
            let value = &self.bytes[start..end];
            match reading {
                Reading::Declared(ty, pattern) => column.push(
                    &declared(ty, pattern.as_deref(), value.trim_ascii())
                        .ok_or_else(|| self.mistyped(row, field, ty))?,
                )?,
                Reading::Constant(as_doubles) if let Some(scalar) = constant::scalar(value) => {
                    column.push(&match scalar {
                        Any::Integer(whole) if *as_doubles && whole.unsigned_abs() < 1 << 53 => {
                            Any::Double(whole as f64)
                        }
                        other => other,
                    })?
                }
                Reading::Constant(_) if let Some(nested) = nested(value) => nested.add_to(&mut column)?,
                _ => column.push_text(&self.bytes, start, end - start)?,
            }
        }
        column.finish()
    }
}

impl Opened {
    /// `section` is the one that lists fields, as `F:type:format`.
    pub async fn text(call: &Invocation<'_>, file: &File, dialect: Dialect, section: usize) -> Result<Rc<Opened>> {
        let runtime = call.scope.frame.runtime.clone();
        let (source, entries) = (file.text(&runtime).await?, Entries::Lines);
        let (keeps_spaces, skips_mistyped, skips_ragged) = (call.has('k'), call.has('d'), call.has('n'));
        let mut format = Text { dialect, fields: Vec::new(), keeps_spaces, skips_mistyped, skips_ragged };
        let (rows, path, names, wanted) =
            (0..source.length().await?, file.path.to_string(), Vec::new(), Arc::default());
        let mut opened =
            Opened { runtime, path, source, format: Arc::new(format.clone()), rows, entries, names, wanted };
        if let Err(error) = opened.read_head(call, &mut format, section).await {
            return Err(opened.blame(error).await);
        }
        // A line break may lie inside quotes, so such a file can be entered only at its start.
        if format.dialect.quotes.is_some() {
            opened.entries = Entries::Blocks(vec![opened.rows.start, opened.rows.end]);
        }
        opened.wanted =
            format.fields.iter().map(|(_, reading)| matches!(reading, Reading::Declared(..)).into()).collect();
        opened.format = Arc::new(format);
        Ok(Rc::new(opened))
    }

    async fn read_head(&mut self, call: &Invocation<'_>, format: &mut Text, section: usize) -> Result<()> {
        let items = call.section(section);
        let mut head = self.piece(&self.rows, SAMPLE_BYTES).await?;
        match detect(&head) {
            Some(Detected::Btx) => bail!(Format, "it is a bin file; read it with @b"),
            Some(Detected::Utf16) => {
                bail!(Format, "the text is UTF-16; name its encoding, as in file(path:\"utf-16le\")")
            }
            None | Some(Detected::Json | Detected::Markup) => {}
            Some(_) => bail!(Format, "it is not a text file"),
        }
        let mark = if head.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        self.rows.start = mark as u64;
        if self.rows.is_empty() {
            return Ok(());
        }
        head.push(b'\n');
        let Some((first, length)) = format.dialect.first_line(&head[mark..]) else {
            return Err(at_offset(error!(Format, "a quote is never closed"), 0));
        };
        let is_one_line = mark + length == head.len();
        if first.iter().any(|name| name.contains('\r')) && (format.dialect.quotes.is_none() || is_one_line) {
            bail!(Format, "its lines end in CR alone; save it with LF or CRLF");
        } else if call.has('t') {
            Lines::new(
                Arc::new(Text { fields: vec![(String::new(), Reading::Text); first.len()], ..format.clone() }),
                head[mark..mark + length].to_vec(),
                0,
            )?;
            self.rows.start = self.rows.end.min((mark + length) as u64);
        }
        let name = |(place, name): (usize, &String)| {
            if call.has('t') && !name.is_empty() { name.clone() } else { format!("_{}", place + 1) }
        };
        format.fields = first.iter().enumerate().map(name).map(|name| (name, Reading::Constant(false))).collect();
        self.names = format.fields.iter().map(|(name, _)| Name::from(&**name)).collect();
        for (item, listed) in items.iter().enumerate() {
            let Some((field, Some(ty))) = listed[0].as_ref().zip(listed.get(1)) else { continue };
            let Some(ty) = TYPES.into_iter().find(|known| *known == &*ty.text) else {
                bail!(Argument, "{} is no type; the types are {}", ty.text, TYPES.join(", "))
            };
            let pattern =
                call.part(section, item, 2).await?.map(|pattern| pattern.str().map(str::to_owned)).transpose()?;
            pattern.as_ref().map(|pattern| parse_moment("", pattern)).transpose()?;
            format.fields[place_of(field, &self.names)?].1 =
                if ty == "string" { Reading::Text } else { Reading::Declared(ty, pattern) };
        }
        let unsettled = if call.name() == "iselect" { self.places(&[])? } else { self.places(items)? };
        self.settle(format, unsettled).await
    }

    /// Decides how untyped fields are read by their first values in the file, so that every segment reads them alike.
    async fn settle(&self, format: &mut Text, mut unsettled: Vec<usize>) -> Result<()> {
        unsettled.retain(|&field| format.fields[field].1 == Reading::Constant(false));
        let (plain, mut rest, mut size) = (Arc::new(format.clone()), self.rows.clone(), SAMPLE_BYTES);
        while !unsettled.is_empty() && !rest.is_empty() {
            let bytes = self.piece(&rest, size).await?;
            let (length, lines) = (bytes.len() as u64, Lines::new(plain.clone(), bytes, rest.start)?);
            unsettled.retain(|&field| {
                let mut values = (0..lines.rows()).filter_map(|row| lines.text(row, field)).peekable();
                let Some(first) = values.peek() else { return true };
                format.fields[field].1 = match constant::scalar(first).is_some() || nested(first).is_some() {
                    true => Reading::Constant(values.any(|value| {
                        value.iter().any(|byte| b".eE%".contains(byte))
                            && matches!(constant::scalar(value), Some(Any::Double(_)))
                    })),
                    false => Reading::Text,
                };
                false
            });
            (rest.start, size) = (rest.start + length, 1 << 20);
            self.runtime.breathe().await?;
        }
        Ok(())
    }
}
