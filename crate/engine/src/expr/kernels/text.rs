//! Text functions. Positions and lengths count code points, from 1.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_buffer::OffsetBuffer;
use memchr::memmem;
use quern_store::strings::Strings;
use quern_store::{Code, Result};

use super::args::{append, make_room};
use super::{Args, Fault};
use crate::expr::Pattern;

/// Whether a character starts at this byte of UTF-8.
#[inline]
pub fn is_boundary(byte: u8) -> bool {
    byte as i8 >= -0x40
}

fn count(text: &[u8]) -> i64 {
    let (words, rest) = text.as_chunks::<8>();
    let inner = words
        .iter()
        .map(|word| u64::from_ne_bytes(*word))
        .map(|word| (word & !(word << 1) & 0x8080_8080_8080_8080).count_ones());
    (8 * words.len() + rest.iter().filter(|&&byte| is_boundary(byte)).count()) as i64 - i64::from(inner.sum::<u32>())
}

/// Unicode's simple mapping, which takes one character to one character whatever stands beside it.
pub fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

pub fn upper(character: char) -> char {
    let mut full = character.to_uppercase();
    let simple = match character {
        _ if full.len() == 1 => full.next(),
        'ß' => Some('ẞ'),
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => char::from_u32(u32::from(character) + 8),
        'ᾳ' | 'ῃ' | 'ῳ' => char::from_u32(u32::from(character) + 9),
        _ => None,
    };
    simple.unwrap_or(character)
}

/// Changes the case of ASCII letters alone.
pub fn change_ascii_case(bytes: &[u8], to_upper: bool) -> Vec<u8> {
    let first = if to_upper { b'a' } else { b'A' };
    bytes.iter().map(|&byte| byte ^ (u8::from(byte.wrapping_sub(first) < 26) << 5)).collect()
}

/// How many of the bytes are ASCII before the first that is not.
fn ascii_prefix(bytes: &[u8]) -> usize {
    let words =
        bytes.as_chunks::<8>().0.iter().take_while(|word| u64::from_ne_bytes(**word) & 0x8080_8080_8080_8080 == 0);
    let whole = 8 * words.count();
    whole + bytes[whole..].iter().take_while(|byte| byte.is_ascii()).count()
}

/// The texts in one case, as their offsets from zero and their bytes.
pub fn change_case(texts: &StringArray, to_upper: bool) -> (Vec<i32>, Vec<u8>) {
    let (strings, change) =
        (Strings::of(texts), |character| if to_upper { upper(character) } else { lower(character) });
    let mut bytes = change_ascii_case(strings.bytes(), to_upper);
    // Unicode's tables are searched by halves, and a text keeps to a few letters, so answers are remembered.
    let mut known = [('\0', '\0'); 256];
    let mut at = 0;
    loop {
        at += ascii_prefix(&bytes[at..]);
        let Some(&lead) = bytes.get(at) else {
            return (strings.offsets.iter().map(|end| end - strings.offsets[0]).collect(), bytes);
        };
        let own = &mut bytes[at..at + lead.leading_ones() as usize];
        let code = own[1..]
            .iter()
            .fold(u32::from(lead) & (0x7f >> own.len()), |code, byte| code << 6 | u32::from(byte & 0x3f));
        let (character, entry) = (char::from_u32(code).unwrap_or_default(), &mut known[code as usize % 256]);
        if entry.0 != character {
            *entry = (character, change(character));
        }
        if entry.1.len_utf8() != own.len() {
            break;
        }
        at += entry.1.encode_utf8(own).len();
    }
    // A few letters take more or fewer bytes in the other case, and then nothing stays in place.
    let mut offsets = vec![0];
    bytes.clear();
    for row in 0..texts.len() {
        texts.value(row).chars().for_each(|character| push(&mut bytes, change(character)));
        offsets.push(bytes.len() as i32);
    }
    (offsets, bytes)
}

pub fn push(out: &mut Vec<u8>, character: char) {
    character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| out.push(byte));
}

pub fn case(args: &Args) -> Result<ArrayRef> {
    let texts = args.values[0].array.as_string();
    let (offsets, bytes) = change_case(texts, args.name() == "upper");
    Ok(Arc::new(StringArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), texts.nulls().cloned())?))
}

pub fn byte_length(args: &Args) -> Result<ArrayRef> {
    let offsets = Strings::of(&args.values[0].array).offsets;
    args.numbers(offsets.iter().zip(&offsets[1..]).map(|(start, end)| i64::from(end - start)).collect::<Vec<_>>())
}

pub fn length(args: &Args) -> Result<ArrayRef> {
    if Strings::of(&args.values[0].array).bytes().is_ascii() {
        return byte_length(args);
    }
    let texts = args.values[0].slices();
    args.each(|row| Ok(count(texts.at(row))))
}

/// Gives a part of each text of the first operand.
#[inline]
fn parts<'a>(args: &Args<'a>, part: impl Fn(&'a str, usize) -> &'a [u8]) -> Result<ArrayRef> {
    let texts = args.values[0].texts();
    args.each_text(&mut |row, out| {
        append(out, part(texts.at(row), row));
        Ok(())
    })
}

/// The byte at which the character with this index starts, or the nearer end of the text.
fn offset(text: &[u8], index: i64, ascii: bool) -> usize {
    let index = index.clamp(0, text.len() as i64) as usize;
    if ascii { index } else { (0..text.len()).filter(|&at| is_boundary(text[at])).nth(index).unwrap_or(text.len()) }
}

/// Gives a range of characters of each text. `bounds` takes the row, and a way to count the text's characters.
#[inline]
fn ranges(args: &Args, bounds: impl Fn(usize, &dyn Fn() -> i64) -> (i64, i64)) -> Result<ArrayRef> {
    let ascii = Strings::of(&args.values[0].array).bytes().is_ascii();
    parts(args, |text, row| {
        let text = text.as_bytes();
        let (start, end) = bounds(row, &|| if ascii { text.len() as i64 } else { count(text) });
        let rest = &text[offset(text, start, ascii)..];
        &rest[..offset(rest, end.saturating_sub(start.max(0)), ascii)]
    })
}

/// A negative start counts from the end, and a negative length goes backwards.
pub fn substring(args: &Args) -> Result<ArrayRef> {
    let (starts, lengths) = (args.values[1].numbers::<i64>(), args.values.get(2).map(|lengths| lengths.numbers()));
    ranges(args, |row, characters| {
        let start = if starts.at(row) < 0 { starts.at(row) + characters() } else { starts.at(row) - 1 };
        let other = lengths.map_or(i64::MAX, |lengths| start.saturating_add(lengths.at(row)));
        (start.min(other), start.max(other))
    })
}

pub fn left(args: &Args) -> Result<ArrayRef> {
    let counts = args.values[1].numbers::<i64>();
    ranges(args, |row, characters| (0, counts.at(row) + if counts.at(row) < 0 { characters() } else { 0 }))
}

pub fn right(args: &Args) -> Result<ArrayRef> {
    let counts = args.values[1].numbers::<i64>();
    ranges(args, |row, characters| {
        (if counts.at(row) < 0 { 0 } else { characters() }.saturating_sub(counts.at(row)), i64::MAX)
    })
}

/// Without a second operand, removes Unicode's space separators, which tabs and line breaks are not.
pub fn trim(args: &Args) -> Result<ArrayRef> {
    let sets = args.values.get(1).map(|sets| sets.texts());
    let (start, end) = (args.name() != "rtrim", args.name() != "ltrim");
    parts(args, |text, row| {
        let unwanted = |character: char| match sets {
            Some(sets) => sets.at(row).contains(character),
            None => {
                character.is_whitespace() && !character.is_control() && !matches!(character, '\u{2028}' | '\u{2029}')
            }
        };
        let text = if start { text.trim_start_matches(unwanted) } else { text };
        if end { text.trim_end_matches(unwanted) } else { text }.as_bytes()
    })
}

/// Where the needle occurs, without overlaps. It is not empty.
fn occurrences<'a>(text: &'a [u8], needle: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    let mut from = 0;
    std::iter::from_fn(move || {
        let at = from + find(&text[from..], needle)?;
        from = at + needle.len();
        Some(at)
    })
}

fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    if let &[byte] = needle { memchr::memchr(byte, text) } else { memmem::find(text, needle) }
}

pub fn split_part(args: &Args) -> Result<ArrayRef> {
    let (separators, indexes) = (args.values[1].slices(), args.values[2].numbers::<i64>());
    parts(args, |text, row| {
        let (text, separator) = (text.as_bytes(), separators.at(row));
        let pieces =
            || if separator.is_empty() { count(text) } else { occurrences(text, separator).count() as i64 + 1 };
        let index = if indexes.at(row) < 0 { indexes.at(row) + pieces() } else { indexes.at(row) - 1 };
        if !(0..=text.len() as i64).contains(&index) {
            return &[];
        }
        if separator.is_empty() {
            return &text[offset(text, index, false)..offset(text, index + 1, false)];
        }
        let mut starts = [0].into_iter().chain(occurrences(text, separator).map(|at| at + separator.len()));
        let rest = &text[starts.nth(index as usize).unwrap_or(text.len())..];
        &rest[..find(rest, separator).unwrap_or(rest.len())]
    })
}

pub fn replace(args: &Args) -> Result<ArrayRef> {
    let [texts, needles, replacements] = [0, 1, 2].map(|operand| args.values[operand].slices());
    args.each_text(&mut |row, out| {
        let (text, needle, replacement) = (texts.at(row), needles.at(row), replacements.at(row));
        let mut done = 0;
        for at in occurrences(text, needle).take(if needle.is_empty() { 0 } else { usize::MAX }) {
            make_room(out, (at - done + replacement.len()) as u64)?;
            append(out, &text[done..at]);
            append(out, replacement);
            done = at + needle.len();
        }
        append(out, &text[done..]);
        Ok(())
    })
}

pub fn position(args: &Args) -> Result<ArrayRef> {
    let (texts, needles) = (args.values[0].slices(), args.values[1].slices());
    args.each(|row| Ok(find(texts.at(row), needles.at(row)).map_or(0, |at| count(&texts.at(row)[..at]) + 1)))
}

/// `contains`, `starts_with` and `ends_with`, for a second operand that varies.
pub fn has(args: &Args) -> Result<ArrayRef> {
    let (texts, needles) = (args.values[0].slices(), args.values[1].slices());
    let test: fn(&[u8], &[u8]) -> bool = match args.name() {
        "starts_with" => <[u8]>::starts_with,
        "ends_with" => <[u8]>::ends_with,
        _ => |text, needle| find(text, needle).is_some(),
    };
    args.each_boolean(&mut |row| Ok(test(texts.at(row), needles.at(row))))
}

/// `LIKE` and `ILIKE` for a pattern that varies. The third operand, if any, is the escape character.
pub fn like(args: &Args) -> Result<ArrayRef> {
    let (texts, sources) = (args.values[0].texts(), args.values[1].texts());
    let escape = args.values.get(2).and_then(|escape| escape.texts().at(0).chars().next());
    let insensitive = args.name() == "ilike";
    let (mut last, mut lowered): (Option<Pattern>, String) = Default::default();
    args.each_boolean(&mut |row| {
        if last.as_ref().is_none_or(|pattern| pattern.source != sources.at(row)) {
            last = Pattern::new(sources.at(row), escape, insensitive);
        }
        let pattern = last.as_ref().ok_or(Fault(Code::Argument, "the pattern ends with its escape character"))?;
        if !insensitive {
            return Ok(pattern.accepts(texts.at(row).as_bytes()));
        }
        lowered.clear();
        lowered.extend(texts.at(row).chars().map(lower));
        Ok(pattern.accepts(lowered.as_bytes()))
    })
}

/// `||`, `concat` and `concat_ws`, whose first operand is the separator. Nulls that get here are passed over.
pub fn concat(args: &Args) -> Result<ArrayRef> {
    let (separator, operands) = args.values.split_at(usize::from(args.name() == "concat_ws"));
    let valid = separator.first().map(|separator| separator.valid(args.rows).into());
    let args = args.with_nulls(valid);
    let separators = separator.first().map(|separator| separator.slices());
    let operands: Vec<_> = operands.iter().map(|operand| (operand.slices(), operand.valid(args.rows))).collect();
    args.each_text(&mut |row, out| {
        for (index, (texts, _)) in operands.iter().filter(|(_, valid)| valid.value(row)).enumerate() {
            let separator = separators.filter(|_| index > 0).map_or(&[][..], |separators| separators.at(row));
            make_room(out, (separator.len() + texts.at(row).len()) as u64)?;
            append(out, separator);
            append(out, texts.at(row));
        }
        Ok(())
    })
}

pub fn pad(args: &Args) -> Result<ArrayRef> {
    let (texts, widths, fills) = (args.values[0].slices(), args.values[1].numbers::<i64>(), args.values[2].slices());
    let before = args.name() == "lpad";
    args.each_text(&mut |row, out| {
        let (text, fill) = (texts.at(row), fills.at(row));
        let text = &text[..offset(text, widths.at(row), false)];
        let missing = widths.at(row).max(0) - count(text);
        if missing > 0 && fill.is_empty() {
            return Err(Fault(Code::Argument, "there is nothing to pad with"));
        }
        let (copies, rest) = (missing / count(fill).max(1), missing % count(fill).max(1));
        make_room(out, (copies as u64 + 1).saturating_mul(fill.len() as u64))?;
        append(out, if before { &[] } else { text });
        (0..copies).for_each(|_| append(out, fill));
        append(out, &fill[..offset(fill, rest, false)]);
        append(out, if before { text } else { &[] });
        Ok(())
    })
}

pub fn repeat(args: &Args) -> Result<ArrayRef> {
    let (texts, counts) = (args.values[0].slices(), args.values[1].numbers::<i64>());
    args.each_text(&mut |row, out| {
        let (text, start) = (texts.at(row), out.len());
        let length = (counts.at(row).max(0) as u64).saturating_mul(text.len() as u64);
        make_room(out, length)?;
        let end = start + length as usize;
        append(out, &text[..text.len().min(end - start)]);
        while out.len() < end {
            out.extend_from_within(start..start + (out.len() - start).min(end - out.len()));
        }
        Ok(())
    })
}

pub fn reverse(args: &Args) -> Result<ArrayRef> {
    let texts = args.values[0].texts();
    args.each_text(&mut |row, out| {
        texts.at(row).chars().rev().for_each(|character| push(out, character));
        Ok(())
    })
}

pub fn first_code_point(args: &Args) -> Result<ArrayRef> {
    let (texts, if_empty) = (args.values[0].texts(), if args.name() == "ascii" { 0 } else { -1 });
    args.each(|row| Ok(texts.at(row).chars().next().map_or(if_empty, |first| i64::from(u32::from(first)))))
}

pub fn character(args: &Args) -> Result<ArrayRef> {
    let codes = args.values[0].numbers::<i64>();
    args.each_text(&mut |row, out| {
        let character = u32::try_from(codes.at(row)).ok().and_then(char::from_u32);
        character.map(|character| push(out, character)).ok_or(Fault(Code::Argument, "no character has that code"))
    })
}
