//! FSST: each string as one-byte codes for common substrings, so that any string decodes alone.

use fsst::{Compressor, ESCAPE_CODE};

use crate::strings::{Strings, StringsBuilder, word_at};
use crate::{Reader, Result, Writer};

/// What each code decodes to. The escape code has no bytes of its own; the byte after it stands for itself.
pub struct Symbols {
    words: [u64; 256],
    lengths: [u8; 256],
}

/// Appends the codes of each string. The strings hold no zero byte, so padding can never complete a symbol.
pub fn compress(compressor: &Compressor, strings: Strings, out: &mut StringsBuilder) {
    out.reserve(2 * strings.bytes().len());
    let (codes, mut end) = (&mut out.data[..], out.length);
    out.offsets.extend(strings.spans().map(|(mut at, length)| {
        let stop = at + length;
        while at < stop {
            let room = &mut codes[end..end + 2];
            // SAFETY: it writes at most two bytes.
            let (read, written) =
                unsafe { compressor.compress_word(word_at(strings.data, at, stop - at), room.as_mut_ptr()) };
            at += read;
            end += written;
        }
        end as i32
    }));
    out.length = end;
}

impl Symbols {
    pub fn write(compressor: &Compressor, out: &mut Writer) {
        let symbols: Vec<_> = compressor.symbol_table().iter().zip(compressor.symbol_lengths()).collect();
        out.list(&symbols[..compressor.n_symbols()], |(symbol, length), out| {
            out.bytes(&symbol.to_u64().to_le_bytes()[..usize::from(**length)])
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
        out.reserve(8 * codes.len());
        let (data, mut end, mut at) = (out.data.as_mut_ptr(), out.length, 0);
        let mut put = |at: usize, word: u64, length: u8| {
            mark(at, end);
            // SAFETY: eight bytes were reserved for each code, and no code advances `end` by more. A checked write
            // here slows decoding by a third.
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
        out.length = end;
    }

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
