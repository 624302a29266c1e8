//! The bytes of the `any` type: a tagged value, for mixed and nested columns.
//!
//! A value is one tag byte and its payload. Numbers are little-endian, and nothing is padded.
//!
//! | Tag | Value | Payload |
//! |---|---|---|
//! | 0 | null | none |
//! | 1 | boolean | `u8`, 0 or 1 |
//! | 2 | integer | `i64` |
//! | 3 | double | `f64` |
//! | 4 | decimal | `u8` scale, at most 38, then an `i128` count of 10^-scale |
//! | 5 | text | `u32` length, then UTF-8 |
//! | 6 | binary | `u32` length, then the bytes |
//! | 7 | date | `i64` days since 1970-01-01 |
//! | 8 | time | `i64` microseconds since midnight |
//! | 9 | timestamp | `i64` microseconds since 1970-01-01 |
//! | 10 | list | `u32` count, then the values |
//! | 11 | object | `u32` count, then for each member a `u32` length, its name in UTF-8, and its value |
//!
//! Lists and objects nest at most [`MAX_DEPTH`] deep. A cell that is null is null in its array, so tag 0 is met only
//! inside a list or an object.

use arrow_array::Array;
use quern_store::{Error, Result, Type, Value, bail, error};

use crate::text::{self, Spelling};

pub const MAX_DEPTH: usize = 128;

/// A decoded value, which borrows its text and bytes.
#[derive(Clone, Debug, PartialEq)]
pub enum Any<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Double(f64),
    Decimal { value: i128, scale: u8 },
    Text(&'a str),
    Binary(&'a [u8]),
    Date(i64),
    Time(i64),
    Timestamp(i64),
    List(Vec<Any<'a>>),
    Object(Vec<(&'a str, Any<'a>)>),
}

impl<'a> Any<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Any<'a>> {
        let mut decoder = Decoder(bytes);
        let value = decoder.value(0)?;
        if decoder.0.is_empty() { Ok(value) } else { Err(malformed()) }
    }

    /// One element of an array of the type. Intervals are refused.
    pub fn at(array: &'a dyn Array, row: usize, ty: Type) -> Result<Any<'a>> {
        use arrow_array::cast::AsArray;
        use arrow_array::types::Int64Type;
        Ok(match ty {
            _ if array.is_null(row) => Any::Null,
            Type::Text => Any::Text(array.as_string::<i32>().value(row)),
            Type::Binary => Any::Binary(array.as_binary::<i32>().value(row)),
            Type::Any => Any::decode(array.as_binary::<i32>().value(row))?,
            Type::Integer => Any::Integer(array.as_primitive::<Int64Type>().value(row)),
            _ => match (ty, Value::at(array, row)) {
                (Type::Boolean, Value::Bool(value)) => Any::Boolean(value),
                (Type::Double, Value::Float(value)) => Any::Double(value),
                (Type::Decimal { scale, .. }, Value::Int(value)) => Any::Decimal { value: value.into(), scale },
                (Type::Decimal { scale, .. }, Value::Wide(value)) => Any::Decimal { value, scale },
                (Type::Date, Value::Int(value)) => Any::Date(value),
                (Type::Time, Value::Int(value)) => Any::Time(value),
                (Type::Timestamp, Value::Int(value)) => Any::Timestamp(value),
                _ => bail!(Unsupported, "a value of type {ty} cannot be held as any"),
            },
        })
    }

    /// The type of a column of such values.
    pub fn ty(&self) -> Type {
        match *self {
            Any::Null => Type::Null,
            Any::Boolean(_) => Type::Boolean,
            Any::Integer(_) => Type::Integer,
            Any::Double(_) => Type::Double,
            Any::Decimal { scale, .. } => Type::Decimal { precision: Type::MAX_PRECISION, scale },
            Any::Text(_) => Type::Text,
            Any::Binary(_) => Type::Binary,
            Any::Date(_) => Type::Date,
            Any::Time(_) => Type::Time,
            Any::Timestamp(_) => Type::Timestamp,
            Any::List(_) | Any::Object(_) => Type::Any,
        }
    }

    /// The values follow.
    pub fn begin_list(out: &mut Vec<u8>, count: usize) {
        put(out, &[10], &(count as u32).to_le_bytes());
    }

    /// The members follow, each as [`Any::begin_member`] and a value.
    pub fn begin_object(out: &mut Vec<u8>, count: usize) {
        put(out, &[11], &(count as u32).to_le_bytes());
    }

    /// The bytes are UTF-8.
    pub(crate) fn put_text(out: &mut Vec<u8>, text: &[u8]) {
        put_sized(out, &[5], text);
    }

    pub fn begin_member(out: &mut Vec<u8>, name: &str) {
        put_sized(out, &[], name.as_bytes());
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Any::Null => out.push(0),
            Any::Boolean(value) => put(out, &[1], &[u8::from(*value)]),
            Any::Integer(value) => put(out, &[2], &value.to_le_bytes()),
            Any::Double(value) => put(out, &[3], &value.to_le_bytes()),
            Any::Decimal { value, scale } => put(out, &[4, *scale], &value.to_le_bytes()),
            Any::Text(text) => Any::put_text(out, text.as_bytes()),
            Any::Binary(bytes) => put_sized(out, &[6], bytes),
            Any::Date(value) => put(out, &[7], &value.to_le_bytes()),
            Any::Time(value) => put(out, &[8], &value.to_le_bytes()),
            Any::Timestamp(value) => put(out, &[9], &value.to_le_bytes()),
            Any::List(items) => {
                Any::begin_list(out, items.len());
                items.iter().for_each(|item| item.encode(out));
            }
            Any::Object(members) => {
                Any::begin_object(out, members.len());
                for (name, value) in members {
                    Any::begin_member(out, name);
                    value.encode(out);
                }
            }
        }
    }

    /// What a cast to text gives: a scalar as its own type prints, a list or an object as JSON.
    pub fn write_text(&self, out: &mut Vec<u8>) {
        self.write_bare(out, Spelling::Sql);
    }

    /// JSON, with dates, times, binary and doubles that are not finite as strings.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        let quoted = match self {
            Any::Text(text) => return write_json_string(out, text.as_bytes()),
            Any::Double(value) => !value.is_finite(),
            other => matches!(other, Any::Binary(_) | Any::Date(_) | Any::Time(_) | Any::Timestamp(_)),
        };
        let start = out.len();
        self.write_bare(out, Spelling::Iso);
        if quoted {
            let bare = out.split_off(start);
            write_json_string(out, &bare);
        }
    }

    fn write_bare(&self, out: &mut Vec<u8>, spelling: Spelling) {
        match self {
            Any::Null => out.extend_from_slice(b"null"),
            Any::Boolean(value) => text::write_boolean(out, *value),
            Any::Integer(value) => text::write_integer(out, *value),
            Any::Double(value) => text::write_double(out, *value),
            Any::Decimal { value, scale } => text::write_decimal(out, *value, *scale),
            Any::Text(text) => out.extend_from_slice(text.as_bytes()),
            Any::Binary(bytes) => text::write_binary(out, bytes),
            Any::Date(days) => text::write_date(out, *days, spelling),
            Any::Time(micros) => text::write_time(out, *micros),
            Any::Timestamp(micros) => text::write_timestamp(out, *micros, spelling),
            Any::List(items) => {
                out.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    item.write_json(out);
                }
                out.push(b']');
            }
            Any::Object(members) => {
                out.push(b'{');
                for (index, (name, value)) in members.iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    write_json_string(out, name.as_bytes());
                    out.push(b':');
                    value.write_json(out);
                }
                out.push(b'}');
            }
        }
    }
}

fn put(out: &mut Vec<u8>, head: &[u8], payload: &[u8]) {
    out.extend_from_slice(head);
    out.extend_from_slice(payload);
}
fn put_sized(out: &mut Vec<u8>, head: &[u8], bytes: &[u8]) {
    put(out, head, &(bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

pub fn write_json_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    for &byte in text {
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            ..b' ' => out.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}

fn malformed() -> Error {
    error!(Corrupt, "a value of type any is malformed")
}

struct Decoder<'a>(&'a [u8]);

impl<'a> Decoder<'a> {
    fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (head, rest) = self.0.split_first_chunk().ok_or_else(malformed)?;
        self.0 = rest;
        Ok(*head)
    }

    fn count(&mut self) -> Result<usize> {
        Ok(u32::from_le_bytes(self.fixed()?) as usize)
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.count()?;
        self.0.split_off(..length).ok_or_else(malformed)
    }

    fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| malformed())
    }

    fn value(&mut self, depth: usize) -> Result<Any<'a>> {
        let [tag] = self.fixed()?;
        Ok(match tag {
            0 => Any::Null,
            1 => Any::Boolean(self.fixed()? != [0]),
            2 => Any::Integer(i64::from_le_bytes(self.fixed()?)),
            3 => Any::Double(f64::from_le_bytes(self.fixed()?)),
            4 => match self.fixed()? {
                [scale @ ..=Type::MAX_PRECISION] => Any::Decimal { value: i128::from_le_bytes(self.fixed()?), scale },
                _ => return Err(malformed()),
            },
            5 => Any::Text(self.text()?),
            6 => Any::Binary(self.bytes()?),
            7 => Any::Date(i64::from_le_bytes(self.fixed()?)),
            8 => Any::Time(i64::from_le_bytes(self.fixed()?)),
            9 => Any::Timestamp(i64::from_le_bytes(self.fixed()?)),
            10 | 11 if depth == MAX_DEPTH => bail!(Limit, "a value nests more than {MAX_DEPTH} levels deep"),
            10 => Any::List((0..self.count()?).map(|_| self.value(depth + 1)).collect::<Result<_>>()?),
            11 => {
                let members = (0..self.count()?).map(|_| Ok((self.text()?, self.value(depth + 1)?)));
                Any::Object(members.collect::<Result<_>>()?)
            }
            _ => return Err(malformed()),
        })
    }
}
