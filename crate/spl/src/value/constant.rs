//! Reads text as a constant cell is read.

use quern_formats::any::Any;
use quern_formats::text::{self, Number};
use quern_store::{Result, bail, error};
use serde_json::Value as Json;

use super::{Decimal, Val};

pub fn number(text: &[u8]) -> Option<Any<'static>> {
    if let Some(integer) = text::parse_integer(text) {
        return Some(Any::Integer(integer));
    }
    match text {
        [b'0', b'x' | b'X', hex @ ..] if hex.iter().all(u8::is_ascii_hexdigit) => {
            i64::from_str_radix(str::from_utf8(hex).ok()?, 16).ok().map(Any::Integer)
        }
        [whole @ .., b'L'] => text::parse_integer(whole).map(Any::Integer),
        [share @ .., b'%'] => {
            Number::parse(share).and(text::parse_double(share)).map(|share| Any::Double(share / 100.0))
        }
        // An integer of over 38 digits is no number, so that none of them is lost.
        _ if Number::parse(text).is_some() && !text.iter().any(|byte| b".eE".contains(byte)) => {
            Some(Any::Decimal { value: Decimal::parse(text)?.ok()?.digits, scale: 0 })
        }
        _ => Number::parse(text).and(text::parse_double(text)).filter(|double| double.is_finite()).map(Any::Double),
    }
}

pub fn temporal(text: &[u8]) -> Option<Any<'static>> {
    match text {
        [b'0'..=b'9', _, _, _, b'-', ..] if text.len() <= 10 => text::parse_date(text).map(Any::Date),
        [b'0'..=b'9', _, _, _, b'-', ..] => text::parse_timestamp(text).map(Any::Timestamp),
        [_, b':', _, _, b':', ..] | [_, _, b':', _, _, b':', ..] => text::parse_time(text).map(Any::Time),
        _ => None,
    }
}

/// A number, a word or a date; `None` for a string or for JSON.
#[inline]
pub fn scalar(text: &[u8]) -> Option<Any<'static>> {
    match text {
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', ..] => temporal(text),
        [b'0'..=b'9' | b'-' | b'+' | b'.', ..] => number(text).or_else(|| temporal(text)),
        b"null" => Some(Any::Null),
        b"true" | b"false" => Some(Any::Boolean(text.len() == 4)),
        _ => None,
    }
}

pub fn parse(written: &str) -> Val {
    let text = written.trim();
    match scalar(text.as_bytes()) {
        Some(scalar) => Val::from_any(&scalar, false),
        None if text.starts_with(['[', '{'])
            && let Ok(nested) = json(text) =>
        {
            nested
        }
        None => Val::text(text),
    }
}

pub fn json(text: &str) -> Result<Val> {
    fn convert(json: &Json) -> Result<Any<'_>> {
        Ok(match json {
            Json::Null => Any::Null,
            Json::Bool(truth) => Any::Boolean(*truth),
            Json::Number(digits) => match number(digits.as_str().as_bytes()) {
                Some(number) => number,
                None => bail!(Overflow, "the number {digits} is too large"),
            },
            Json::String(text) => Any::Text(text),
            Json::Array(items) => Any::List(items.iter().map(convert).collect::<Result<_>>()?),
            Json::Object(members) => Any::Object(
                members.iter().map(|(name, member)| Ok((name.as_str(), convert(member)?))).collect::<Result<_>>()?,
            ),
        })
    }
    let json: Json = serde_json::from_str(text).map_err(|cause| error!(Format, "the text is not JSON: {cause}"))?;
    Ok(Val::from_any(&convert(&json)?, false))
}
