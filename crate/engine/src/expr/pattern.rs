//! `LIKE` patterns.
//!
//! A pattern is cut at each `%` into segments of a fixed number of characters. The first is held to the start of the
//! text, the last to its end, and each of the others takes its leftmost match, so nothing is ever tried twice.

use arrow_array::{Array, StringArray};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use memchr::memmem;
use quern_store::strings::Strings;

use super::kernels::text::{change_ascii_case, change_case, is_boundary, lower};

#[derive(Debug, PartialEq)]
pub struct Pattern {
    pub(super) source: String,
    pub(super) escape: Option<char>,
    /// Then the segments are in lower case.
    pub(super) insensitive: bool,
    segments: Vec<Segment>,
}

/// Never empty.
#[derive(Debug, PartialEq)]
struct Segment(Vec<Piece>);

/// So many `_`, then plain text.
#[derive(Debug, Default, PartialEq)]
struct Piece {
    wildcards: usize,
    text: String,
}

/// What follows the first `characters`.
fn skip(mut text: &[u8], characters: usize) -> Option<&[u8]> {
    for _ in 0..characters {
        text = text.get((text.first()?.leading_ones() as usize).max(1)..)?;
    }
    Some(text)
}

/// What comes before the last `characters`.
fn skip_back(mut text: &[u8], characters: usize) -> Option<&[u8]> {
    for _ in 0..characters {
        text = &text[..text.iter().rposition(|&byte| is_boundary(byte))?];
    }
    Some(text)
}

/// Compares as far as the shorter goes, in line: the texts are short and mostly differ at once, so a call to `memcmp` costs more.
fn same(a: &[u8], b: &[u8]) -> bool {
    a.iter().zip(b).all(|(a, b)| a == b)
}

fn strip_start<'a>(pieces: &[Piece], mut text: &'a [u8]) -> Option<&'a [u8]> {
    for piece in pieces {
        let (head, rest) = skip(text, piece.wildcards)?.split_at_checked(piece.text.len())?;
        text = same(head, piece.text.as_bytes()).then_some(rest)?;
    }
    Some(text)
}

impl Segment {
    fn strip_end<'a>(&self, mut text: &'a [u8]) -> Option<&'a [u8]> {
        for piece in self.0.iter().rev() {
            let (rest, tail) = text.split_at(text.len().checked_sub(piece.text.len())?);
            text = skip_back(same(tail, piece.text.as_bytes()).then_some(rest)?, piece.wildcards)?;
        }
        Some(text)
    }

    /// What follows the leftmost match.
    fn strip_through<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let (first, others) = self.0.split_first()?;
        let mut text = skip(text, first.wildcards)?;
        loop {
            text = &text[memmem::find(text, first.text.as_bytes())?..];
            if let Some(rest) = strip_start(others, &text[first.text.len()..]) {
                return Some(rest);
            }
            text = skip(text, 1)?;
        }
    }

    fn as_plain(&self) -> Option<&str> {
        if let [Piece { wildcards: 0, text }] = &self.0[..] { Some(text) } else { None }
    }
}

impl Pattern {
    /// `None` if the pattern ends with its escape character.
    pub fn new(source: &str, escape: Option<char>, insensitive: bool) -> Option<Pattern> {
        let (mut segments, mut pieces, mut piece) = (Vec::new(), Vec::new(), Piece::default());
        let fold = |character| if insensitive { lower(character) } else { character };
        let mut characters = source.chars();
        while let Some(character) = characters.next() {
            match character {
                _ if Some(character) == escape => piece.text.push(fold(characters.next()?)),
                '%' if !segments.is_empty() && pieces.is_empty() && piece == Piece::default() => {}
                '%' => {
                    pieces.push(std::mem::take(&mut piece));
                    segments.push(Segment(std::mem::take(&mut pieces)));
                }
                '_' if piece.text.is_empty() => piece.wildcards += 1,
                '_' => pieces.push(std::mem::replace(&mut piece, Piece { wildcards: 1, text: String::new() })),
                _ => piece.text.push(fold(character)),
            }
        }
        pieces.push(piece);
        segments.push(Segment(pieces));
        Some(Pattern { source: source.to_owned(), escape, insensitive, segments })
    }

    /// The text that every match starts with, byte for byte.
    pub fn prefix(&self) -> &str {
        match &self.segments[0].0[0] {
            Piece { wildcards: 0, text } if !self.insensitive => text,
            _ => "",
        }
    }

    /// The stretches of plain text that every match holds, perhaps in another letter case.
    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().flat_map(|segment| &segment.0).map(|piece| piece.text.as_str())
    }

    /// What [`Pattern::new`] was given.
    pub fn spelling(&self) -> (&str, Option<char>, bool) {
        (&self.source, self.escape, self.insensitive)
    }

    /// Whether the prefix is the only text that matches.
    pub(super) fn is_plain(&self) -> bool {
        !self.insensitive && matches!(&self.segments[..], [only] if only.as_plain().is_some())
    }

    /// `text` is in lower case if the pattern is insensitive.
    pub(super) fn accepts(&self, text: &[u8]) -> bool {
        let Some(rest) = strip_start(&self.segments[0].0, text) else { return false };
        let Some((last, middle)) = self.segments[1..].split_last() else { return rest.is_empty() };
        last.strip_end(rest)
            .and_then(|rest| middle.iter().try_fold(rest, |rest, next| next.strip_through(rest)))
            .is_some()
    }

    pub fn matches(&self, text: &str) -> bool {
        if self.insensitive {
            self.accepts(text.chars().map(lower).collect::<String>().as_bytes())
        } else {
            self.accepts(text.as_bytes())
        }
    }

    /// The texts in lower case, as far as this pattern can tell. Only two letters outside ASCII have one inside it.
    fn lowered(&self, texts: &StringArray) -> (Vec<i32>, Vec<u8>) {
        let strings = Strings::of(texts);
        let matters = |(ascii, other): (char, &str)| {
            self.literals().any(|text| text.contains(ascii))
                && memmem::find(strings.bytes(), other.as_bytes()).is_some()
        };
        if !self.literals().all(str::is_ascii) || [('i', "\u{130}"), ('k', "\u{212a}")].into_iter().any(matters) {
            return change_case(texts, false);
        }
        (
            strings.offsets.iter().map(|end| end - strings.offsets[0]).collect(),
            change_ascii_case(strings.bytes(), false),
        )
    }

    /// Which texts match. The bits of nulls mean nothing.
    pub fn select(&self, texts: &StringArray) -> BooleanBuffer {
        let lowered = self.insensitive.then(|| self.lowered(texts));
        let (offsets, bytes) =
            lowered.as_ref().map_or((texts.value_offsets(), texts.value_data()), |(offsets, bytes)| (offsets, bytes));
        let text = |row: usize| &bytes[offsets[row] as usize..offsets[row + 1] as usize];
        if let [first, last] = &self.segments[..]
            && let (Some(prefix), Some(suffix)) = (first.as_plain(), last.as_plain())
        {
            let (prefix, suffix) = (prefix.as_bytes(), suffix.as_bytes());
            return BooleanBuffer::collect_bool(texts.len(), |row| {
                let text = text(row);
                text.len() >= prefix.len() + suffix.len()
                    && same(text, prefix)
                    && same(&text[text.len() - suffix.len()..], suffix)
            });
        }
        let unanchored = match &self.segments[..] {
            [first, middle @ .., last] if first.as_plain() == Some("") && last.as_plain() == Some("") => middle,
            _ => &[],
        };
        let needles = unanchored.iter().flat_map(|segment| &segment.0).map(|piece| piece.text.as_str());
        let Some(needle) = needles.max_by_key(|text| text.len()).filter(|text| !text.is_empty()) else {
            return BooleanBuffer::collect_bool(texts.len(), |row| self.accepts(text(row)));
        };

        // One search runs over all the texts, which lie end to end, and only rows that hold a hit are looked at.
        let hit_suffices = matches!(unanchored, [only] if only.as_plain().is_some());
        let finder = memmem::Finder::new(needle);
        let mut matches = BooleanBufferBuilder::new(texts.len());
        matches.append_n(texts.len(), false);
        let (mut row, end) = (0, offsets[texts.len()] as usize);
        while let Some(distance) = finder.find(&bytes[offsets[row] as usize..end]) {
            let hit = offsets[row] as usize + distance;
            row += offsets[row + 1..].iter().take_while(|&&next| next as usize <= hit).count();
            if hit + needle.len() <= offsets[row + 1] as usize && (hit_suffices || self.accepts(text(row))) {
                matches.set_bit(row, true);
            }
            row += 1;
        }
        matches.finish()
    }
}
