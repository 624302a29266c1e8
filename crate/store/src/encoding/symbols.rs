//! FSST: each string as one-byte codes for common substrings, so that any string decodes alone.

use fsst::{Compressor, ESCAPE_CODE};

use crate::strings::{STRIDE, Strings, StringsBuilder, word_at};
use crate::{Reader, Result, Writer};

/// What each code decodes to. The escape code has no bytes of its own; the byte after it stands for itself.
pub struct Symbols {
    words: [u64; 256],
    lengths: [u8; 256],
}

impl Symbols {
    pub fn train(sample: Strings) -> Symbols {
        let trained = Compressor::train(&(0..sample.count()).map(|row| sample.get(row)).collect());
        let mut symbols = Symbols { words: [0; 256], lengths: [0; 256] };
        for (code, (symbol, &length)) in
            trained.symbol_table().iter().zip(trained.symbol_lengths()).take(trained.n_symbols()).enumerate()
        {
            (symbols.words[code], symbols.lengths[code]) =
                (word_at(&symbol.to_u64().to_le_bytes(), 0, length.into()), length);
        }
        symbols
    }

    /// Each symbol's code, bytes and length.
    pub(super) fn iter(&self) -> impl Iterator<Item = (u8, u64, u8)> {
        (0..ESCAPE_CODE)
            .map(|code| (code, self.words[usize::from(code)], self.lengths[usize::from(code)]))
            .take_while(|symbol| symbol.2 > 0)
    }

    pub fn write(&self, out: &mut Writer) {
        out.list(&self.iter().collect::<Vec<_>>(), |&(_, word, length), out| {
            out.bytes(&word.to_le_bytes()[..length.into()])
        });
    }

    pub fn read(input: &mut Reader) -> Result<Symbols> {
        let mut symbols = Symbols { words: [0; 256], lengths: [0; 256] };
        for code in 0..input.count(255)? {
            let length = input.count(8)?;
            symbols.words[code] = word_at(input.take(length)?, 0, length);
            symbols.lengths[code] = length as u8;
        }
        Ok(symbols)
    }

    /// Decodes `codes` onto the end of `out`, calling `mark` with the index of each code and where its bytes begin.
    #[inline(always)]
    fn expand(&self, codes: &[u8], out: &mut StringsBuilder, mut mark: impl FnMut(usize, usize)) {
        // Room for the longest outcome is reserved but not cleared, as little of it is used.
        out.data.reserve((out.length + 8 * codes.len() + STRIDE).saturating_sub(out.data.len()));
        let (data, mut end, mut at) = (out.data.as_mut_ptr(), out.length, 0);
        let mut put = |at: usize, word: u64, length: u8| {
            mark(at, end);
            // SAFETY: eight bytes were reserved for each code, and no code advances `end` by more.
            unsafe { data.add(end).cast::<u64>().write_unaligned(word) };
            end += usize::from(length);
        };
        while at < codes.len() {
            if let Some(eight) = codes[at..].first_chunk::<8>() {
                let word = u64::from_le_bytes(*eight);
                let has_escape = (!word).wrapping_sub(0x0101_0101_0101_0101) & word & 0x8080_8080_8080_8080 != 0;
                if !has_escape {
                    for (index, &code) in eight.iter().enumerate() {
                        put(at + index, self.words[usize::from(code)], self.lengths[usize::from(code)]);
                    }
                    at += 8;
                    continue;
                }
            }
            while let Some(&code) = codes.get(at) {
                if code == ESCAPE_CODE {
                    put(at, codes.get(at + 1).copied().unwrap_or(0).into(), 1);
                    at += 2;
                    break;
                }
                put(at, self.words[usize::from(code)], self.lengths[usize::from(code)]);
                at += 1;
            }
        }
        // SAFETY: every byte up to `end` has been written, and the scratch after it is cleared here, within the room.
        unsafe {
            data.add(end).cast::<[u8; STRIDE]>().write([0; STRIDE]);
            out.data.set_len(out.data.len().max(end + STRIDE));
        }
        out.length = end;
    }

    #[inline]
    pub fn decode_one(&self, codes: &[u8], out: &mut StringsBuilder) {
        self.expand(codes, out, |_, _| {});
        out.offsets.push(out.length as i32);
    }

    /// Decodes strings that lie end to end in one loop, which has no branch at each string's end to mispredict.
    pub fn decode_all(&self, strings: Strings, starts: &mut Vec<i32>, out: &mut StringsBuilder) {
        let codes = strings.bytes();
        if starts.len() <= codes.len() {
            starts.resize(codes.len() + 1, 0);
        }
        let starts = &mut starts[..=codes.len()];
        self.expand(codes, out, |code, start| starts[code] = start as i32);
        starts[codes.len()] = out.length as i32;
        // An offset that points into an escape finds a stale start; the clamp keeps the offsets in order even then.
        let (mut last, end) = (out.offsets[out.offsets.len() - 1], out.length as i32);
        out.offsets.extend(strings.offsets[1..].iter().map(|offset| {
            last = starts[(offset - strings.offsets[0]) as usize].max(last).min(end);
            last
        }));
    }
}
