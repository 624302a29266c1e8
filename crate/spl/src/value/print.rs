//! Values as text, spelled as SPL's `string` spells them.

use quern_formats::any::{Any, write_json_string};
use quern_formats::text::{self, MICROS_PER_SECOND, Number, Spelling};
use quern_store::{Result, bail};

use super::{MAX_DEPTH, Val, too_deep};

const MAX_TEXT_BYTES: usize = 256 << 20;

pub fn check_bytes(bytes: u64) -> Result<()> {
    if bytes > MAX_TEXT_BYTES as u64 {
        bail!(Limit, "one value would take over {} MiB", MAX_TEXT_BYTES >> 20);
    }
    Ok(())
}

pub fn check_size(out: &[u8]) -> Result<()> {
    check_bytes(out.len() as u64)
}

/// The shortest digits, always with a fraction, and with an exponent from 1e7 up and below 1e-3.
fn write_double(out: &mut Vec<u8>, value: f64) {
    if value.is_nan() {
        return out.extend(b"NaN");
    } else if value.is_infinite() {
        return out.extend(if value < 0.0 { &b"-Infinity"[..] } else { b"Infinity" });
    }
    let start = out.len();
    text::write_double(out, value);
    if value != 0.0 && !(1e-3..1e7).contains(&value.abs()) {
        let shortest = out.split_off(start);
        let (digits, place) = Number::parse(&shortest).expect("a finite double prints as a number").significant();
        let mut digits = digits.map(|digit| b'0' + digit);
        out.extend(
            (value < 0.0).then_some(b'-').into_iter().chain(digits.next()).chain([b'.', digits.next().unwrap_or(b'0')]),
        );
        out.extend(digits.chain([b'E']));
        text::write_integer(out, place - 1);
    }
}

pub fn write_scalar(out: &mut Vec<u8>, value: &Any) {
    let whole_seconds = |micros: i64| micros - micros.rem_euclid(MICROS_PER_SECOND);
    match *value {
        Any::Null => {}
        Any::Double(double) => write_double(out, double),
        Any::Binary(bytes) => bytes.iter().for_each(|byte| out.extend(format!("{byte:02X}").bytes())),
        Any::Time(micros) => text::write_time(out, whole_seconds(micros)),
        Any::Timestamp(micros) => text::write_timestamp(out, whole_seconds(micros), Spelling::Sql),
        _ => value.write_text(out),
    }
}

/// Null adds nothing, and a record is its key.
pub fn write(out: &mut Vec<u8>, value: &Val) -> Result<()> {
    write_within(out, value, 0)
}

fn write_within(out: &mut Vec<u8>, value: &Val, depth: usize) -> Result<()> {
    match value {
        _ if depth == MAX_DEPTH => return Err(too_deep()),
        Val::Null if depth > 0 => out.extend(b"null"),
        Val::Text(text) if depth > 0 => write_json_string(out, text.as_bytes()),
        Val::Seq(seq) => {
            out.push(b'[');
            for (at, member) in seq.members().iter().enumerate() {
                out.extend((at > 0).then_some(b','));
                write_within(out, &member, depth + 1)?;
            }
            out.push(b']');
        }
        Val::Record(record) => match record.key_or_values()? {
            key if key.is_scalar() => write_within(out, &key, depth)?,
            key => write_within(out, &key, depth + 1)?,
        },
        Val::Handle(handle) => out.extend(handle.path().as_deref().unwrap_or(value.kind()).bytes()),
        scalar => write_scalar(out, &scalar.as_any().unwrap_or(Any::Null)),
    }
    check_size(out)
}

pub fn to_text(bytes: &[u8]) -> Val {
    Val::text(str::from_utf8(bytes).expect("only text is printed"))
}

pub fn to_string(value: &Val) -> Result<String> {
    let mut out = Vec::new();
    write(&mut out, value)?;
    Ok(String::from_utf8(out).expect("only text is printed"))
}

/// The values one after another, with strings in double quotes if `quotes`.
pub fn join(values: impl Iterator<Item = Val>, separator: &str, quotes: bool) -> Result<Val> {
    let mut out = Vec::with_capacity(64);
    for (at, value) in values.enumerate() {
        if at > 0 {
            out.extend_from_slice(separator.as_bytes());
        }
        write_within(&mut out, &value, usize::from(quotes && matches!(value, Val::Text(_))))?;
    }
    Ok(to_text(&out))
}
