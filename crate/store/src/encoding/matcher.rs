//! Turns strings into FSST codes.
//!
//! Each step depends on the one before, and the library's loop also mispredicts at nearly every symbol and string end.
//! This one has no branch, and takes steps in three parts of a page by turns, so that the processor overlaps them.

use fsst::ESCAPE_CODE;

use super::symbols::Symbols;
use crate::strings::{Strings, StringsBuilder, copy_over};

const LONG_BITS: u32 = 12;
const LANES: usize = 3;

/// What a step does, a byte each: the code, the bytes read, the bytes written, and whether a string ends.
type Step = u32;

const fn step(code: u8, read: u8, written: u8) -> Step {
    u32::from_le_bytes([code, read, written, 0])
}

/// Strings are laid end to end with a zero after each. They hold none themselves, so no symbol spans two.
const END: Step = step(0, 1, 0) | 1 << 24;

/// A symbol of three or more bytes.
#[derive(Clone, Copy)]
struct Long {
    word: u64,
    /// The bits of a word that are past the symbol.
    unused_bits: u32,
    step: Step,
}

pub struct Matcher {
    /// The step for each pair of bytes, where no long symbol matches.
    short: Box<[Step; 1 << 16]>,
    /// By a hash of their first three bytes.
    long: Box<[Long; 1 << LONG_BITS]>,
    multiplier: u32,
}

#[derive(Clone, Copy)]
struct Lane {
    read: usize,
    end: usize,
    written: usize,
    strings: usize,
}

fn home(word: u64, multiplier: u32) -> usize {
    (((word as u32) << 8).wrapping_mul(multiplier) >> (32 - LONG_BITS)) as usize
}

fn filled<T: Clone, const N: usize>(value: T) -> Box<[T; N]> {
    vec![value; N].try_into().unwrap_or_else(|_| unreachable!("the length is N"))
}

impl Matcher {
    pub fn new(symbols: &Symbols) -> Matcher {
        let with_length = |wanted: fn(u8) -> bool| {
            symbols
                .iter()
                .filter(move |&(_, word, length)| wanted(length) && !word.to_le_bytes()[..length.into()].contains(&0))
        };
        let mut singles = [step(ESCAPE_CODE, 1, 2); 256];
        with_length(|length| length == 1).for_each(|(code, word, _)| singles[word as usize] = step(code, 1, 1));
        singles[0] = END;
        let mut short: Box<[Step; 1 << 16]> = filled(0);
        short.as_chunks_mut().0.fill(singles);
        with_length(|length| length == 2).for_each(|(code, word, _)| short[word as usize] = step(code, 2, 1));

        // Of a few hash functions, the one under which fewest symbols displace another.
        let homes = |multiplier: &u32| {
            let mut taken = [false; 1 << LONG_BITS];
            with_length(|length| length > 2)
                .filter(|&(_, word, _)| !std::mem::replace(&mut taken[home(word, *multiplier)], true))
                .count()
        };
        let multiplier =
            (1..100u64).map(|seed| (super::mix(super::mix(seed)) >> 32) as u32 | 1).max_by_key(homes).unwrap_or(1);
        // No shifted word has its low bit set, so an empty place matches nothing.
        let mut long: Box<[Long; 1 << LONG_BITS]> = filled(Long { word: 1, unused_bits: 63, step: 0 });
        for (code, word, length) in with_length(|length| length > 2) {
            let unused_bits = 64 - 8 * u32::from(length);
            long[home(word, multiplier)] = Long { word: word << unused_bits, unused_bits, step: step(code, length, 1) };
        }
        Matcher { short, long, multiplier }
    }

    /// Replaces the contents of `out` by the codes of each string. No string holds a zero byte.
    pub fn compress(&self, strings: Strings, text: &mut Vec<u8>, out: &mut StringsBuilder) {
        let (count, bytes) = (strings.count(), strings.bytes().len());
        text.resize(text.len().max(bytes + count + 64), 0);
        let mut at = 0;
        for (start, length) in strings.spans() {
            copy_over(strings.data, start, length, text, at);
            text[at + length] = 0;
            at += length + 1;
        }
        // Each lane writes to a stretch twice as long as its text, and notes its strings' ends where they belong.
        let position = |string: usize| (strings.offsets[string] - strings.offsets[0]) as usize + string;
        let first_string = |lane: usize| lane * count / LANES;
        let start = |lane: usize| {
            let (read, end) = (position(first_string(lane)), position(first_string(lane + 1)));
            Lane { read, end, written: 2 * read, strings: first_string(lane) + 1 }
        };
        out.clear();
        out.reserve(2 * at);
        out.offsets.resize(count + 1, 0);
        let (text, codes, ends) = (text.as_ptr(), out.data.as_mut_ptr(), out.offsets.as_mut_ptr());
        let advance = |lane: &mut Lane| {
            // SAFETY: this is called only while `read < end`, and 64 bytes follow the last end. A step reads a byte at
            // least and writes two at most, so `written + 2 <= 2 * end`. Only the zero after a string ends it, and
            // the lane's last zero is its last byte, so `strings` stays among the lane's own. With bounds checks the
            // lanes no longer fit in registers.
            unsafe {
                let word = text.add(lane.read).cast::<u64>().read_unaligned();
                let (long, short) = (self.long[home(word, self.multiplier)], self.short[word as u16 as usize]);
                let step = std::hint::select_unpredictable(word << long.unused_bits == long.word, long.step, short);
                codes.add(lane.written).cast::<[u8; 2]>().write([step as u8, word as u8]);
                ends.add(lane.strings).write(lane.written as i32);
                lane.read += (step >> 8) as u8 as usize;
                lane.written += (step >> 16) as u8 as usize;
                lane.strings += (step >> 24) as usize;
            }
        };
        assert!(memchr::memchr(0, strings.bytes()).is_none());
        let [mut a, mut b, mut c] = [start(0), start(1), start(2)];
        // A step reads eight bytes at most, so this many are safe with no check between them.
        while let steps @ 1.. = (a.end - a.read).min(b.end - b.read).min(c.end - c.read) / 8 {
            for _ in 0..steps {
                advance(&mut a);
                advance(&mut b);
                advance(&mut c);
            }
        }
        let mut lanes = [a, b, c];
        for lane in &mut lanes {
            while lane.read < lane.end {
                advance(lane);
            }
        }
        for (number, Lane { written, .. }) in lanes.into_iter().enumerate() {
            let from = start(number).written;
            out.data.copy_within(from..written, out.length);
            let own = &mut out.offsets[first_string(number) + 1..=first_string(number + 1)];
            own.iter_mut().for_each(|end| *end -= (from - out.length) as i32);
            out.length += written - from;
        }
    }
}
