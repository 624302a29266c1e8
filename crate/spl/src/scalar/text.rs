//! Functions of strings. Positions count characters.

use std::cell::RefCell;

use quern_engine::expr::functions::random_bits;
use quern_engine::expr::{Pattern, lower, upper};
use quern_formats::any::Any;
use quern_store::{Result, bail};

use super::{BOOLEAN, INTEGER, Options, Scalar, Setting, TEXT, VARIOUS, given, int_or, patterns, scalar};
use crate::value::{Val, check_length, constant, print};

pub const ALL: &[Scalar] = &[
    scalar("len", "s", 1, "The number of characters.", INTEGER, |_, a| Ok(Val::count(a[0].str()?.chars().count()))),
    scalar("upper", "s", 1, "In upper case.", TEXT, |_, a| Ok(Val::text(a[0].str()?.chars().map(upper).collect::<String>()))),
    scalar("lower", "s", 1, "In lower case.", TEXT, |_, a| Ok(Val::text(lowered(a[0].str()?)))),
    scalar("trim", "s", 1, "Without white space at either end, or at the left or right one.", TEXT, |Setting { options, .. }, a| {
        Ok(Val::text(match (options.has('l'), options.has('r')) {
            (true, false) => a[0].str()?.trim_start(),
            (false, true) => a[0].str()?.trim_end(),
            _ => a[0].str()?.trim(),
        }))
    }).options("lr"),
    scalar("left", "s,n", 2, "The first `n` characters, or all but the last `-n`.", TEXT, |_, a| {
        let (text, count) = (a[0].str()?, a[1].int()?);
        Ok(Val::text(&text[..if count < 0 { from_end(text, count.unsigned_abs()) } else { after(text, count as u64) }]))
    }),
    scalar("right", "s,n", 2, "The last `n` characters, or all but the first `-n`.", TEXT, |_, a| {
        let (text, count) = (a[0].str()?, a[1].int()?);
        Ok(Val::text(&text[if count < 0 { after(text, count.unsigned_abs()) } else { from_end(text, count as u64) }..]))
    }),
    scalar("mid", "s,k,n", 2, "`n` characters from position `k`, or all the rest.", TEXT, |_, a| {
        let rest = &a[0].str()?[after(a[0].str()?, start(a, 1)?)..];
        Ok(Val::text(&rest[..after(rest, int_or(a, 2, i64::MAX)?.max(0) as u64)]))
    }),
    scalar("pos", "s,t,k", 2, "Where `t` is from position `k` on, or null. `@z`: the last; `@c`: in any case; `@h`: only at the start.", INTEGER, position).options("zch"),
    scalar("replace", "s,a,b", 3, "With `b` in place of every `a`, or with `@1` of the first.", TEXT, |Setting { options, .. }, a| {
        let (text, old, new) = (a[0].str()?, a[1].str()?, a[2].str()?);
        let most = if old.is_empty() { 0 } else if options.has('1') { 1 } else { text.matches(old).count() };
        print::check_bytes(text.len() as u64 + most as u64 * new.len() as u64)?;
        Ok(Val::text(text.replacen(old, new, most)))
    }).options("1"),
    scalar("like", "s,p", 2, "Whether it matches a pattern of `*` and `?`. `@c`: in any case; `@s`: of `%` and `_`.", BOOLEAN, like).options("cs").taking_null(),
    scalar("split", "d", 1, "The pieces of a string between each `d`, or its characters. `@b`: also inside quotes and brackets; `@c`: at commas; `@1`: once; `@t`: trimmed; `@p`: parsed.", VARIOUS, split).options("bc1tp").method(),
    scalar("array", "d", 1, "The values of a record. Of a string, the same as `split`.", VARIOUS, |setting, a| match &a[0] {
        Val::Record(record) if a.len() == 1 => record.values().map(Val::list),
        _ => split(setting, a),
    }).method(),
    scalar("concat", "a,…", 1, "The arguments as one string.", TEXT, |_, a| print::join(a.iter().cloned(), "", false)).taking_null(),
    scalar("rands", "s,n", 2, "`n` characters drawn from `s`. Not for secrets.", TEXT, |_, a| {
        let (from, count) = (a[0].str()?, a[1].size()?);
        if from.is_empty() {
            bail!(Argument, "there are no characters to draw from");
        }
        print::check_bytes(4 * count as u64)?;
        let mut state = random_bits();
        let mut draw = |bound: usize| {
            state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            (((state >> 32) * bound as u64) >> 32) as usize
        };
        if from.is_ascii() {
            return Ok(print::to_text(&(0..count).map(|_| from.as_bytes()[draw(from.len())]).collect::<Vec<u8>>()));
        }
        let characters: Vec<char> = from.chars().collect();
        Ok(Val::text((0..count).map(|_| characters[draw(characters.len())]).collect::<String>()))
    }).volatile(),
    scalar("json", "v", 1, "Parses a string as JSON, and writes any other value as JSON.", VARIOUS, |_, a| {
        if let Val::Text(text) = &a[0] {
            return constant::json(text);
        }
        let (mut tagged, mut out) = (Vec::new(), Vec::new());
        a[0].encode(&mut tagged)?;
        Any::decode(&tagged)?.write_json(&mut out);
        Ok(print::to_text(&out))
    }),
    scalar("string", "v,p", 1, "As a string, or a number or a date by a pattern.", TEXT, |_, a| match given(a, 1) {
        Some(pattern) if a[0].is_number() => patterns::format_number(&a[0], pattern.str()?).map(Val::text),
        Some(pattern) if !matches!(a[0], Val::Text(_)) => patterns::format_moment(super::dates::micros_of(&a[0])?, pattern.str()?).map(Val::text),
        _ => print::join(a[..1].iter().cloned(), "", false),
    }),
];

fn lowered(text: &str) -> String {
    text.chars().map(lower).collect()
}

/// Where the text is after `count` characters.
fn after(text: &str, count: u64) -> usize {
    text.char_indices().nth(count.try_into().unwrap_or(usize::MAX)).map_or(text.len(), |(at, _)| at)
}

/// Where its last `count` characters start.
fn from_end(text: &str, count: u64) -> usize {
    text.char_indices().rev().take(count.try_into().unwrap_or(usize::MAX)).last().map_or(text.len(), |(at, _)| at)
}

/// The characters before the position that an argument gives.
fn start(arguments: &[Val], at: usize) -> Result<u64> {
    match int_or(arguments, at, 1)? {
        position @ 1.. => Ok(position as u64 - 1),
        position => bail!(Argument, "positions start at 1: got {position}"),
    }
}

fn position(Setting { options, .. }: Setting, a: &[Val]) -> Result<Val> {
    let Some(wanted) = given(a, 1) else { return Ok(Val::Null) };
    let fold = |text: &str| if options.has('c') { lowered(text) } else { text.to_owned() };
    let (text, wanted, skipped) = (fold(a[0].str()?), fold(wanted.str()?), start(a, 2)?);
    let rest = &text[after(&text, skipped)..];
    let found = match options.has('z') {
        _ if options.has('h') => rest.starts_with(&wanted).then_some(0),
        true => rest.rfind(&wanted),
        false => rest.find(&wanted),
    };
    Ok(Val::position(found.map(|at| text[..text.len() - rest.len() + at].chars().count())))
}

/// The same pattern as SQL's `LIKE` takes it, with a backslash as its escape.
pub fn like_pattern(pattern: &str, options: Options) -> String {
    let (mut converted, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match (character, options.has('s')) {
            ('\\', _) => converted.extend(['\\', characters.next().unwrap_or('\\')]),
            ('*', false) => converted.push('%'),
            ('?', false) => converted.push('_'),
            ('%' | '_', false) => converted.extend(['\\', character]),
            _ => converted.push(character),
        }
    }
    converted
}

fn like(Setting { options, .. }: Setting, a: &[Val]) -> Result<Val> {
    thread_local! {
        static LAST: RefCell<Option<(String, Options, Pattern)>> = const { RefCell::new(None) };
    }
    let (Some(text), Some(pattern)) = (given(a, 0), given(a, 1)) else { return Ok(Val::Bool(false)) };
    let (text, pattern) = (text.str()?, pattern.str()?);
    LAST.with_borrow_mut(|last| {
        last.take_if(|(known, known_options, _)| known != pattern || *known_options != options);
        let (.., compiled) = last.get_or_insert_with(|| {
            let compiled = Pattern::new(&like_pattern(pattern, options), Some('\\'), options.has('c'));
            (pattern.to_owned(), options, compiled.expect("no escape is left at its end"))
        });
        Ok(Val::Bool(compiled.matches(text)))
    })
}

/// Where the quotes or brackets that open at `start` close, if they do.
fn closing(bytes: &[u8], start: usize) -> Option<usize> {
    let (open, mut depth, mut at) = (bytes[start], 1, start);
    let close = b"\"')]}"[b"\"'([{".iter().position(|&known| known == open)?];
    while depth > 0 {
        at += 1;
        match *bytes.get(at)? {
            b'\\' if open == close => at += 1,
            byte if byte == close => depth -= 1,
            byte if byte == open => depth += 1,
            _ => {}
        }
    }
    Some(at)
}

fn split(Setting { options, .. }: Setting, a: &[Val]) -> Result<Val> {
    let (text, separator) = (a[0].str()?, if options.has('c') { "," } else { given(a, 1).map_or(Ok(""), Val::str)? });
    let piece = |piece: &str| match options.has('t') {
        _ if options.has('p') => constant::parse(piece),
        true => Val::text(piece.trim()),
        false => Val::text(piece),
    };
    if separator.is_empty() || text.is_empty() {
        check_length(16 * text.len() as u64)?;
        return Ok(Val::list(text.split_inclusive(|_| true).map(piece).collect()));
    }
    let (bytes, mut pieces, mut start, mut at) = (text.as_bytes(), Vec::new(), 0, 0);
    // An opening that is never closed is an ordinary character, and so are later ones of its kind.
    let mut unclosed = Vec::new();
    while at < bytes.len() && (pieces.is_empty() || !options.has('1')) {
        if bytes[at] == separator.as_bytes()[0] && bytes[at..].starts_with(separator.as_bytes()) {
            pieces.push(piece(&text[start..at]));
            at += separator.len();
            start = at;
            continue;
        } else if matches!(bytes[at], b'"' | b'\'' | b'(' | b'[' | b'{')
            && !options.has('b')
            && !unclosed.contains(&bytes[at])
        {
            match closing(bytes, at) {
                Some(end) => at = end,
                None => unclosed.push(bytes[at]),
            }
        }
        at += 1;
    }
    pieces.push(piece(&text[start..]));
    Ok(Val::list(pieces))
}
