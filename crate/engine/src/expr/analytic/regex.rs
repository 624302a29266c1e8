//! Regular expressions in RE2's syntax, which is DuckDB's. Matching takes time in proportion to the text.

use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array};
use arrow_buffer::BooleanBuffer;
use quern_formats::any::Any;
use quern_store::strings::{Strings, StringsBuilder};
use quern_store::{Physical, Result, Type, Value, bail, error};
use regex_automata::meta::{self, Cache};
use regex_automata::util::captures::Captures;
use regex_automata::util::{iter::Searcher, syntax};
use regex_automata::{Input, Span};

use crate::expr::kernels::append;
use crate::expr::{Expr, Mapping};
use crate::runtime::lock;

const MOST_BYTES: usize = 1 << 28;

enum Piece {
    Text(char),
    Group(usize),
}

enum Task {
    Test,
    Extract(usize),
    ExtractAll(usize),
    Replace { with: Vec<Piece>, is_global: bool },
    Split,
    Count,
}

struct Regex {
    name: &'static str,
    compiled: meta::Regex,
    task: Task,
    /// What each thread has learnt of the automaton.
    caches: Mutex<Vec<Cache>>,
}

/// The library's classes are Unicode's where RE2's are ASCII, and it has operators inside brackets where RE2 has none.
fn respelled(pattern: &str) -> String {
    let (mut out, mut rest, mut class_start) = (String::new(), pattern.chars(), None);
    while let Some(sign) = rest.next() {
        let after = rest.as_str();
        match (sign, class_start) {
            ('\\', _) if after.starts_with('Q') => {
                let (literal, later) = after[1..].split_once("\\E").unwrap_or((&after[1..], ""));
                out.push_str(&escaped(literal));
                rest = later.chars();
            }
            ('\\', _) => match rest.next() {
                Some('d') => out.push_str("[0-9]"),
                Some('D') => out.push_str("[^0-9]"),
                Some('w') => out.push_str("[0-9A-Za-z_]"),
                Some('W') => out.push_str("[^0-9A-Za-z_]"),
                Some('s') => out.push_str("[\\t\\n\\f\\r ]"),
                Some('S') => out.push_str("[^\\t\\n\\f\\r ]"),
                Some(edge @ ('b' | 'B')) => out.push_str(&format!("(?-u:\\{edge})")),
                Some(plain @ ('<' | '>')) => out.push(plain),
                Some(letter @ ('p' | 'P' | 'x')) if after[1..].starts_with('{') => {
                    out.extend(['\\', letter].into_iter().chain(rest.next()));
                }
                other => out.extend(['\\'].into_iter().chain(other)),
            },
            ('[', None) => {
                out.push('[');
                out.extend(after.starts_with('^').then(|| rest.next()).flatten());
                class_start = Some(out.len());
            }
            ('[', Some(_))
                if after.starts_with(':')
                    && let Some((name, later)) = after.split_once(":]") =>
            {
                out.push_str(&format!("[{name}:]"));
                rest = later.chars();
            }
            (']', Some(start)) if out.len() > start => {
                out.push(']');
                class_start = None;
            }
            ('[' | ']' | '&' | '~', Some(_)) => out.extend(['\\', sign]),
            ('-', Some(_)) if after.starts_with('-') || out.ends_with(['-', ']']) => out.push_str("\\-"),
            ('{', None) if !is_count(after) => out.push_str("\\{"),
            _ => out.push(sign),
        }
    }
    out
}

/// Whether what follows a brace makes it a repetition.
fn is_count(after: &str) -> bool {
    let inside = after.split_once('}').map_or("", |(inside, _)| inside);
    inside.starts_with(|sign: char| sign.is_ascii_digit())
        && inside.chars().all(|sign| sign.is_ascii_digit() || sign == ',')
}

fn escaped(text: &str) -> String {
    text.chars()
        .flat_map(|sign| "\\.+*?()|[]{}^$#&-~".contains(sign).then_some('\\').into_iter().chain([sign]))
        .collect()
}

fn compile(name: &str, pattern: &str, options: &str) -> Result<meta::Regex> {
    let (mut config, mut source) = (syntax::Config::new(), respelled(pattern));
    for option in options.chars() {
        match option {
            'c' | 'i' => config = config.case_insensitive(option == 'i'),
            's' | 'm' | 'n' | 'p' => config = config.dot_matches_new_line(option == 's'),
            'l' => source = escaped(pattern),
            'g' if name == "regexp_replace" => {}
            ' ' => {}
            _ => bail!(Argument, "{name} has no option {option:?}; there are c, i, l and s, and g for regexp_replace"),
        }
    }
    let build = |source: &str| {
        meta::Builder::new().syntax(config).build(source).map_err(|failure| match failure.syntax_error() {
            Some(cause) => {
                let cause = cause.to_string();
                error!(
                    Argument,
                    "'{pattern}' is no regular expression: {}",
                    cause.rsplit("error: ").next().unwrap_or_default()
                )
            }
            None => error!(Limit, "the regular expression '{pattern}' is too large"),
        })
    };
    // By itself it shows any bracket that would close the one put around it.
    let whole = build(&source)?;
    if name == "regexp_full_match" { build(&format!("\\A(?:{source})\\z")) } else { Ok(whole) }
}

fn replacement(text: &str) -> Result<Vec<Piece>> {
    let (mut pieces, mut rest) = (Vec::new(), text.chars());
    while let Some(sign) = rest.next() {
        pieces.push(match (sign == '\\').then(|| rest.next()) {
            None | Some(Some('\\')) => Piece::Text(sign),
            Some(Some(digit @ '0'..='9')) => Piece::Group(digit as usize - '0' as usize),
            _ => bail!(Argument, "in a replacement, \\ comes before a group's number or another \\"),
        });
    }
    Ok(pieces)
}

/// The rule of all the functions. What follows the pattern is a replacement or a group, and then options.
pub fn call(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    let [text, pattern, rest @ ..] = &arguments[..] else { return Ok(None) };
    let ty = match name {
        "regexp_matches" | "regexp_full_match" => Type::Boolean,
        "regexp_extract" | "regexp_replace" => Type::Text,
        "regexp_count" => Type::Integer,
        _ => Type::Any,
    };
    if arguments[1..].iter().any(|argument| argument.as_literal().is_none()) {
        bail!(Unsupported, "all that {name} takes after its text must be constant");
    } else if arguments.iter().any(Expr::is_null_literal) {
        return Ok(Some(Expr::null(ty)));
    }
    let (group, rest) = match (rest.first().and_then(Expr::as_literal), name.starts_with("regexp_extract")) {
        (Some(&Value::Int(group)), true) => (usize::try_from(group).unwrap_or(usize::MAX), &rest[1..]),
        _ => (0, rest),
    };
    let texts: Option<Vec<&str>> = rest.iter().map(Expr::as_text).collect();
    let (Type::Text, Some(pattern), Some(mut texts)) = (text.ty, pattern.as_text(), texts) else { return Ok(None) };
    let task = match name {
        "regexp_replace" if texts.is_empty() => return Ok(None),
        "regexp_replace" => {
            Task::Replace { with: replacement(texts.remove(0))?, is_global: texts.concat().contains('g') }
        }
        "regexp_extract" => Task::Extract(group),
        "regexp_extract_all" => Task::ExtractAll(group),
        "regexp_split_to_array" => Task::Split,
        "regexp_count" => Task::Count,
        _ => Task::Test,
    };
    if texts.len() > 1 {
        return Ok(None);
    }
    let regex = Regex { name, compiled: compile(name, pattern, &texts.concat())?, task, caches: Mutex::default() };
    if regex.last_group() >= regex.compiled.captures_len() {
        bail!(Argument, "'{pattern}' has no group {}", regex.last_group() as isize);
    }
    Ok(Some(Expr::mapped_or_folded(Arc::new(regex), arguments.swap_remove(0), ty)))
}

impl Regex {
    fn last_group(&self) -> usize {
        match &self.task {
            Task::Extract(group) | Task::ExtractAll(group) => *group,
            Task::Replace { with, .. } => {
                with.iter().map(|piece| if let Piece::Group(group) = piece { *group } else { 0 }).max().unwrap_or(0)
            }
            _ => 0,
        }
    }

    /// Calls `visit` with the groups of each match in turn, for as long as it says to go on.
    fn each_match(
        &self,
        text: &[u8],
        (cache, groups): &mut (Cache, Captures),
        mut visit: impl FnMut(Span, &Captures) -> bool,
    ) {
        let mut searcher = Searcher::new(Input::new(text));
        while let Some(found) = searcher.advance(|input| {
            self.compiled.search_captures_with(cache, input, groups);
            Ok(groups.get_match())
        }) && visit(found.span(), groups)
        {}
    }

    fn write(&self, text: &[u8], state: &mut (Cache, Captures), out: &mut Vec<u8>) {
        let (mut done, mut members) = (0, Vec::new());
        self.each_match(text, state, |whole, groups| {
            let group = |group: usize| groups.get_group(group).map(|span| &text[span.range()]);
            let before = &text[std::mem::replace(&mut done, whole.end)..whole.start];
            match &self.task {
                Task::Extract(own) => append(out, group(*own).unwrap_or_default()),
                Task::ExtractAll(own) => members.push(group(*own)),
                Task::Replace { with, .. } => {
                    append(out, before);
                    with.iter().for_each(|piece| match piece {
                        Piece::Text(sign) => append(out, sign.encode_utf8(&mut [0; 4]).as_bytes()),
                        Piece::Group(own) => append(out, group(*own).unwrap_or_default()),
                    });
                }
                _ if whole.is_empty() && (before.is_empty() || whole.end == text.len()) => done -= before.len(),
                _ => members.push(Some(before)),
            }
            out.len() <= MOST_BYTES && !matches!(self.task, Task::Extract(_) | Task::Replace { is_global: false, .. })
        });
        match self.task {
            Task::Replace { .. } => return append(out, &text[done..]),
            Task::Split => members.push(Some(&text[done..])),
            Task::Extract(_) => return,
            _ => {}
        }
        Any::begin_list(out, members.len());
        for member in members {
            member.and_then(|bytes| str::from_utf8(bytes).ok()).map_or(Any::Null, Any::Text).encode(out);
        }
    }

    fn run(&self, array: &ArrayRef, state: &mut (Cache, Captures)) -> Result<ArrayRef> {
        let (texts, nulls) = (Strings::of(array.as_string::<i32>()), array.nulls().cloned());
        let physical = match self.task {
            Task::Test => {
                let test = |row| {
                    self.compiled.search_half_with(&mut state.0, &Input::new(texts.get(row)).earliest(true)).is_some()
                };
                return Ok(Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(array.len(), test), nulls)));
            }
            Task::Count => {
                let mut counts = vec![0; array.len()];
                for (row, count) in counts.iter_mut().enumerate() {
                    self.each_match(texts.get(row), state, |_, _| std::mem::replace(count, *count + 1) >= 0);
                }
                return Ok(Arc::new(Int64Array::new(counts.into(), nulls)));
            }
            Task::Extract(_) | Task::Replace { .. } => Physical::Text,
            Task::ExtractAll(_) | Task::Split => Physical::Bytes,
        };
        let (mut all, mut one) = (StringsBuilder::with_capacity(array.len(), 0), Vec::with_capacity(256));
        for row in 0..array.len() {
            one.clear();
            if array.is_valid(row) {
                self.write(texts.get(row), state, &mut one);
            }
            all.push(&one, 0, one.len());
            if all.strings().bytes().len() > MOST_BYTES {
                bail!(Limit, "{} makes over 256 MB of text from one batch of rows", self.name);
            }
        }
        all.finish(physical, nulls)
    }
}

impl Mapping for Regex {
    fn name(&self) -> &'static str {
        self.name
    }

    fn apply(&self, operands: &[ArrayRef], _: usize) -> Result<ArrayRef> {
        let (known, info) = (lock(&self.caches).pop(), self.compiled.group_info().clone());
        // Finding where groups lie takes a slower engine.
        let groups = if self.last_group() == 0 { Captures::matches(info) } else { Captures::all(info) };
        let mut state = (known.unwrap_or_else(|| self.compiled.create_cache()), groups);
        let values = self.run(&operands[0], &mut state);
        lock(&self.caches).push(state.0);
        values
    }
}
