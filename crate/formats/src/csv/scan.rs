//! Finds the delimiters and line breaks that are outside quotes, 64 bytes at a time.

use super::Dialect;

const LANE: usize = 64;

/// Marks the end of a quoted field that cannot be read by dropping its first and last bytes.
pub(super) const ESCAPED: u32 = 1 << 31;

/// One bit for each of the 64 bytes that equals `byte`.
#[cfg(all(target_arch = "wasm32", target_feature = "simd128"))]
#[inline(always)]
fn positions(lane: &[u8; LANE], byte: u8) -> u64 {
    use std::arch::wasm32::{u8x16_bitmask, u8x16_eq, u8x16_splat, v128};
    let vectors: [v128; 4] = bytemuck::cast(*lane);
    let bits = |index: usize| u64::from(u8x16_bitmask(u8x16_eq(vectors[index], u8x16_splat(byte)))) << (16 * index);
    bits(0) | bits(1) | bits(2) | bits(3)
}

#[cfg(not(all(target_arch = "wasm32", target_feature = "simd128")))]
#[inline(always)]
fn positions(lane: &[u8; LANE], byte: u8) -> u64 {
    let flags: [u64; 8] = bytemuck::cast(lane.map(|other| u8::from(other == byte)));
    flags.iter().rev().fold(0, |mask, &eight| mask << 8 | u64::from_le(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56)
}

/// Each bit becomes the parity of itself and all below it.
#[inline(always)]
fn prefix_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
}

/// What one lane holds. A CRLF counts at its LF.
struct Lane {
    /// The ends of fields, among them those of records.
    field_ends: u64,
    record_ends: u64,
    line_breaks: u64,
    /// Bytes other than a field's end that follow a closing quote.
    escapes: u64,
}

struct Scanner<'a> {
    data: &'a [u8],
    dialect: Dialect,
    /// All ones while inside quotes.
    quoted: u64,
    /// 1 if the last lane ended with a closing quote.
    closed: u64,
}

impl<'a> Scanner<'a> {
    fn new(data: &'a [u8], dialect: Dialect) -> Scanner<'a> {
        Scanner { data, dialect, quoted: 0, closed: 0 }
    }

    #[inline(always)]
    fn lane(&mut self, at: usize) -> Lane {
        let (data, delimiter) = (self.data, self.dialect.delimiter);
        let mut last;
        let bytes = match data[at..].first_chunk() {
            Some(bytes) => bytes,
            None => {
                last = [0; LANE];
                last[..data.len() - at].copy_from_slice(&data[at..]);
                &last
            }
        };
        let (feeds, returns) = (positions(bytes, b'\n'), positions(bytes, b'\r'));
        let (delimiters, mut quotes) = (positions(bytes, delimiter), positions(bytes, b'"'));
        let feed_follows = feeds >> 1 | u64::from(data.get(at + LANE) == Some(&b'\n')) << 63;
        let line_breaks = feeds | returns & !feed_follows;
        if quotes | self.quoted | self.closed == 0 {
            return Lane { field_ends: delimiters | line_breaks, record_ends: line_breaks, line_breaks, escapes: 0 };
        }

        let separators = delimiters | feeds | returns;
        let before = |back: usize| at.checked_sub(back).map_or(b'\n', |earlier| data[earlier]);
        let mut starts = separators << 1 | u64::from((before(1) == delimiter) | matches!(before(1), b'\n' | b'\r'));
        if self.dialect.padded {
            let after_space = positions(bytes, b' ') << 1 | u64::from(before(1) == b' ');
            let carried = u64::from(before(1) == delimiter) << 1 | u64::from(before(2) == delimiter);
            starts |= after_space & (delimiters << 2 | carried);
        }
        // Quotes open and close in turn, once each that would open in the middle of a field is struck out.
        let (inside, after_closing) = loop {
            let inside = prefix_parity(quotes) ^ self.quoted;
            let after_closing = (quotes & !inside) << 1 | self.closed;
            let stray = quotes & inside & !(starts | after_closing);
            if stray == 0 {
                break (inside, after_closing);
            }
            quotes ^= stray & stray.wrapping_neg();
        };
        self.closed = (quotes & !inside) >> 63;
        self.quoted = ((inside as i64) >> 63) as u64;
        Lane {
            field_ends: (delimiters | line_breaks) & !inside,
            record_ends: line_breaks & !inside,
            line_breaks,
            escapes: after_closing & !separators,
        }
    }
}

/// Where the first record that reaches `at_least` ends, in bytes that begin with a record.
/// `None` if more bytes are needed to tell.
pub fn block_end(data: &[u8], dialect: Dialect, at_least: usize) -> Option<usize> {
    let mut scanner = Scanner::new(data, dialect);
    let first_quote = memchr::memchr(b'"', data.get(..at_least)?).unwrap_or(at_least);
    let end = (first_quote..data.len()).step_by(LANE).find_map(|at| {
        let early = at_least.saturating_sub(at);
        let ends = scanner.lane(at).record_ends & if early < LANE { u64::MAX << early } else { 0 };
        (ends != 0).then(|| at + ends.trailing_zeros() as usize + 1)
    })?;
    // A last CR may be half of a CRLF.
    (end < data.len() || data[end - 1] == b'\n').then_some(end)
}

/// The line breaks in the bytes, inside quotes or not.
pub fn count_lines(data: &[u8]) -> u64 {
    let breaks = memchr::memchr2_iter(b'\n', b'\r', data);
    breaks.filter(|&at| data[at] == b'\n' || data.get(at + 1) != Some(&b'\n')).count() as u64
}

pub(super) struct Tokens {
    /// Where each field starts, and one more: a field ends one byte before the next starts. May carry [`ESCAPED`].
    pub starts: Vec<u32>,
    pub records: usize,
    pub lines: u64,
    /// Whether the bytes end inside quotes.
    pub unclosed: bool,
}

/// Splits bytes that begin with a record.
pub(super) fn tokenize(data: &[u8], dialect: Dialect) -> Tokens {
    let mut scanner = Scanner::new(data, dialect);
    let mut starts = Starts::new(data);
    let mut escaped = Vec::new();
    let (mut records, mut lines) = (0, 0);
    for at in (0..data.len()).step_by(LANE) {
        let Lane { field_ends, record_ends, line_breaks, mut escapes } = scanner.lane(at);
        records += record_ends.count_ones() as usize;
        lines += u64::from(line_breaks.count_ones());
        while escapes != 0 {
            let field = starts.count + (field_ends & (escapes - 1) & !escapes).count_ones() as usize;
            if escaped.last() != Some(&field) {
                escaped.push(field);
            }
            escapes &= escapes - 1;
        }
        starts.add(at, field_ends);
    }
    let (count, mut starts) = (starts.count, starts.finish());
    for field in escaped.into_iter().filter(|&field| field < count) {
        starts[field] |= ESCAPED;
    }
    Tokens { starts, records, lines, unclosed: scanner.quoted != 0 }
}

/// Splits lines that end in LF and in which quotes mean nothing. Gives where each field starts, and one more, and the
/// number of lines.
pub fn split_unquoted(data: &[u8], delimiter: u8) -> (Vec<u32>, usize) {
    let (mut starts, (lanes, rest)) = (Starts::new(data), data.as_chunks::<LANE>());
    let (mut last, mut lines) = ([0; LANE], 0);
    last[..rest.len()].copy_from_slice(rest);
    for (number, lane) in lanes.iter().chain([&last]).enumerate() {
        let feeds = positions(lane, b'\n');
        lines += feeds.count_ones() as usize;
        starts.add(number * LANE, feeds | positions(lane, delimiter));
    }
    (starts.finish(), lines)
}

struct Starts {
    places: Vec<u32>,
    count: usize,
}

impl Starts {
    fn new(data: &[u8]) -> Starts {
        Starts { places: vec![0; data.len() / 8 + 2 * LANE], count: 1 }
    }

    /// Adds the places after the bytes that are marked in the lane at `at`.
    #[inline(always)]
    fn add(&mut self, at: usize, mut ends: u64) {
        let Starts { places, count } = self;
        if places.len() < *count + LANE {
            places.resize(places.len() + places.len() / 2, 0);
        }
        // Writing whole groups, past the count if need be, spares a branch that cannot be predicted.
        let found = ends.count_ones() as usize;
        for (number, group) in places[*count..*count + LANE].as_chunks_mut::<4>().0.iter_mut().enumerate() {
            if number >= 3 && ends == 0 {
                break;
            }
            for start in group {
                *start = at as u32 + 1 + ends.trailing_zeros();
                ends &= ends.wrapping_sub(1);
            }
        }
        *count += found;
    }

    fn finish(mut self) -> Vec<u32> {
        self.places.truncate(self.count);
        self.places
    }
}
