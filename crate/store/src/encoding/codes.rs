//! A page of codes: packed against one base, packed block by block, as runs, or counting up.

use bytemuck::cast_slice;

use super::lanes::{self, BLOCK_ROWS, BLOCK_WORDS, Lane, Unpacked, lanes, lanes_mut, packed_bytes, with_lane};
use super::{CodeSet, bit_width, pad};
use crate::selection::{Mask, Selection, count_ones, for_each_one};

/// Below this many wanted rows in a block, reading them one by one beats unpacking it.
const FEW_ROWS: usize = 12;
/// Up to this many ranges are tested in turn, with SIMD.
const FEW_RANGES: usize = 6;
const FRAME_BYTES: usize = 16;

pub const PACKED: u8 = 0;
pub const FRAMED: u8 = 1;
pub const RUNS: u8 = 2;
/// The codes from the least to the greatest in turn, which takes no bytes.
pub const COUNTING: u8 = 3;

/// How one block is packed: as offsets from `base`, or as differences that are `slope` or more.
#[derive(Clone, Copy, Default)]
struct Frame {
    base: u64,
    slope: Option<i32>,
    /// Whether differences count modulo the page's span, as suits rising lists laid end to end.
    wraps: bool,
    width: usize,
}

/// What [`encode`] chose.
pub struct Encoded {
    pub layout: u8,
    pub min: u64,
    pub max: u64,
}

struct Survey {
    min: u64,
    max: u64,
    runs: usize,
    frame: Frame,
}

fn differences(codes: &[u64]) -> impl Iterator<Item = i64> {
    codes[1..].iter().zip(codes).map(|(next, code)| next.wrapping_sub(*code) as i64)
}

/// The differences, with `modulus` added to those that fall.
fn steps(codes: &[u64], modulus: i64) -> impl Iterator<Item = i64> {
    differences(codes).map(move |difference| difference.wrapping_add(difference >> 63 & modulus))
}

fn survey(block: &[u64]) -> Survey {
    let (min, max) = block.iter().fold((u64::MAX, 0), |(min, max), &code| (min.min(code), max.max(code)));
    let runs = 1 + differences(block).filter(|&difference| difference != 0).count();
    Survey { min, max, runs, frame: Frame { base: min, width: bit_width(max - min), ..Frame::default() } }
}

/// A frame of differences for the block, if it is narrower than `width` by enough to pay for being slower to read.
fn as_steps(block: &[u64], modulus: i64, width: usize) -> Option<Frame> {
    let spread = |codes| {
        let (low, high) = steps(codes, modulus).fold((i64::MAX, i64::MIN), |(low, high), d| (low.min(d), high.max(d)));
        Some((low, bit_width(high.wrapping_sub(low) as u64))).filter(|(_, narrow)| narrow + 3 <= width)
    };
    // The first few rule out most blocks.
    let (low, width) = spread(block.get(..16)?).and_then(|_| spread(block))?;
    Some(Frame {
        base: block[0].wrapping_sub(low as u64),
        slope: Some(low.try_into().ok()?),
        wraps: modulus > 0,
        width,
    })
}

/// Appends a page of one to 8,192 codes in its smallest layout.
pub fn encode(codes: &[u64], out: &mut Vec<u8>) -> Encoded {
    if differences(codes).all(|difference| difference == 1) && codes[0] < codes[codes.len() - 1] {
        return Encoded { layout: COUNTING, min: codes[0], max: codes[codes.len() - 1] };
    }
    let mut surveys: Vec<Survey> = codes.chunks(BLOCK_ROWS).map(survey).collect();
    let (min, max) = surveys.iter().fold((u64::MAX, 0), |(min, max), block| (min.min(block.min), max.max(block.max)));
    let width = bit_width(max - min);
    let modulus = if width < 63 { (max - min + 1) as i64 } else { 0 };
    for (block, Survey { frame, .. }) in codes.chunks(BLOCK_ROWS).zip(&mut surveys) {
        *frame = [0, modulus].into_iter().find_map(|modulus| as_steps(block, modulus, frame.width)).unwrap_or(*frame);
    }
    let packed = surveys.len() * packed_bytes(width);
    let framed: usize = surveys.iter().map(|block| FRAME_BYTES + packed_bytes(block.frame.width)).sum();
    let runs = 8 + surveys.iter().map(|block| block.runs).sum::<usize>() * (2 + width.div_ceil(8));
    // Runs are the slowest to read, so they must save a quarter.
    let layout = if runs + runs / 3 < packed.min(framed) {
        write_runs(codes, min, width.div_ceil(8), out);
        RUNS
    } else if framed < packed {
        write_frames(codes, &surveys, modulus, out);
        FRAMED
    } else {
        return pack(codes, min, max, out);
    };
    Encoded { layout, min, max }
}

/// Appends a page in the layout that is quickest to make. No code is above `top`.
pub fn encode_quickly(codes: &[u64], top: u64, out: &mut Vec<u8>) -> Encoded {
    // wasm compares many numbers at once only if they have up to 32 bits.
    let narrow = codes.iter().map(|&code| code as u32);
    match u32::try_from(top).map(|_| narrow.fold((u32::MAX, 0), |(min, max), code| (min.min(code), max.max(code)))) {
        Ok((min, max)) => pack(codes, min.into(), max.into(), out),
        Err(_) => encode(codes, out),
    }
}

fn pack(codes: &[u64], min: u64, max: u64, out: &mut Vec<u8>) -> Encoded {
    let frame = Frame { base: min, width: bit_width(max - min), ..Frame::default() };
    codes.chunks(BLOCK_ROWS).for_each(|block| write_block(block, frame, 0, out));
    Encoded { layout: PACKED, min, max }
}

fn write_block(block: &[u64], Frame { base, slope, wraps, width }: Frame, modulus: i64, out: &mut Vec<u8>) {
    let Some(slope) = slope else { return lanes::pack(block.iter().map(|code| code - base), width, out) };
    let (mut above, steps) = ([0; BLOCK_ROWS], steps(block, if wraps { modulus } else { 0 }));
    above[1..].iter_mut().zip(steps).for_each(|(above, step)| *above = step.wrapping_sub(slope.into()) as u64);
    lanes::pack(above.iter().copied(), width, out);
}

fn write_frames(codes: &[u64], surveys: &[Survey], modulus: i64, out: &mut Vec<u8>) {
    let mut widths_before = 0;
    for Survey { frame, .. } in surveys {
        out.extend(frame.base.to_le_bytes());
        out.extend(frame.slope.unwrap_or(0).to_le_bytes());
        out.extend((widths_before as u16).to_le_bytes());
        out.extend([frame.width as u8, u8::from(frame.slope.is_some()) + u8::from(frame.wraps)]);
        widths_before += frame.width;
    }
    codes.chunks(BLOCK_ROWS).zip(surveys).for_each(|(block, survey)| write_block(block, survey.frame, modulus, out));
}

fn write_runs(codes: &[u64], min: u64, value_bytes: usize, out: &mut Vec<u8>) {
    let ends: Vec<u16> =
        (1..=codes.len()).filter(|&end| codes.get(end) != Some(&codes[end - 1])).map(|end| end as u16).collect();
    out.extend((ends.len() as u16).to_le_bytes());
    out.extend_from_slice(cast_slice(&ends));
    for end in ends {
        out.extend((codes[usize::from(end) - 1] - min).to_le_bytes().into_iter().take(value_bytes));
    }
    pad(out);
}

#[derive(Clone, Copy)]
pub struct CodePage<'a> {
    pub bytes: &'a [u8],
    pub layout: u8,
    pub rows: usize,
    pub min: u64,
    pub max: u64,
}

/// An unpacked block. Each code is `base` plus a lane; there are no lanes if `width` is zero.
struct Block {
    base: u64,
    width: usize,
}

thread_local! {
    static UNPACKED: std::cell::RefCell<Box<Unpacked>> = std::cell::RefCell::new(Box::new([0; BLOCK_ROWS]));
}

impl<'a> CodePage<'a> {
    fn blocks(&self) -> usize {
        self.rows.div_ceil(BLOCK_ROWS)
    }

    fn width(&self) -> usize {
        bit_width(self.max - self.min)
    }

    /// A block's frame and packed bytes, unless the page is of runs.
    #[inline]
    fn frame(&self, block: usize) -> Option<(Frame, &'a [u8])> {
        match self.layout {
            PACKED => {
                let frame = Frame { base: self.min, width: self.width(), ..Frame::default() };
                Some((frame, &self.bytes[block * packed_bytes(frame.width)..]))
            }
            COUNTING => {
                let base = (self.min + (block * BLOCK_ROWS) as u64).wrapping_sub(1);
                Some((Frame { base, slope: Some(1), ..Frame::default() }, self.bytes))
            }
            FRAMED => {
                let [base, rest] = cast_slice::<_, [u64; 2]>(&self.bytes[block * FRAME_BYTES..][..FRAME_BYTES])[0];
                let slope = (rest >> 56 != 0).then_some(rest as i32);
                let start = self.blocks() * FRAME_BYTES + packed_bytes((rest >> 32) as u16 as usize);
                Some((
                    Frame { base, slope, wraps: rest >> 56 == 2, width: (rest >> 48) as u8 as usize },
                    &self.bytes[start..],
                ))
            }
            _ => None,
        }
    }

    /// The ends of the runs, and a function that gives a run's code less the page's minimum.
    fn runs(&self) -> (&'a [u16], impl Fn(usize) -> u64 + use<'a>) {
        let (bytes, size) = (self.bytes, self.width().div_ceil(8));
        let count = usize::from(cast_slice::<_, u16>(bytes)[0]);
        let value = move |run| crate::strings::word_at(bytes, 2 + 2 * count + run * size, size);
        (&cast_slice(bytes)[1..=count], value)
    }

    /// One code, if it can be had without its neighbours.
    #[inline]
    fn get(&self, row: usize) -> Option<u64> {
        let inside = row % BLOCK_ROWS;
        match self.frame(row / BLOCK_ROWS) {
            Some((Frame { base, slope: None, width, .. }, packed)) => {
                Some(base + lanes::unpack_one(packed, width, inside))
            }
            Some((Frame { base, slope: Some(slope), wraps: false, width: 0 }, _)) => {
                Some(base.wrapping_add_signed(i64::from(slope) * (inside as i64 + 1)))
            }
            Some(_) => None,
            None => {
                let (ends, value) = self.runs();
                Some(self.min + value(ends.partition_point(|&end| usize::from(end) <= row)))
            }
        }
    }

    fn unpack(&self, block: usize, into: &mut Unpacked) -> Block {
        let Some((Frame { base, slope, wraps, width }, packed)) = self.frame(block) else {
            return self.unpack_runs(block, into);
        };
        let Some(slope) = slope else {
            if width > 0 {
                lanes::unpack(packed, width, into);
            }
            return Block { base, width };
        };
        let (mut code, slope) = (base.wrapping_sub(self.min), i64::from(slope) as u64);
        if width == 0 && !wraps && self.width() <= 32 {
            let (first, slope) = (code.wrapping_add(slope) as u32, slope as u32);
            lanes_mut(into)
                .iter_mut()
                .zip(0u32..)
                .for_each(|(lane, row)| *lane = first.wrapping_add(slope.wrapping_mul(row)));
            return Block { base: self.min, width: 32 };
        }
        let mut steps = [0; BLOCK_ROWS];
        lanes::unpack(packed, width, &mut steps);
        fn add_up<S: Lane, L: Lane>(steps: &Unpacked, slope: u64, modulus: u64, code: &mut u64, into: &mut Unpacked) {
            let pairs = lanes_mut::<L>(into)
                .iter_mut()
                .zip(lanes::<S>(steps).iter().map(|&step| slope.wrapping_add(step.into())));
            if modulus == 0 {
                return pairs.for_each(|(lane, step)| {
                    *code = code.wrapping_add(step);
                    *lane = L::narrow(*code);
                });
            }
            for (lane, step) in pairs {
                *code = code.wrapping_add(step);
                *code = (*code).min(code.wrapping_sub(modulus));
                *lane = L::narrow(*code);
            }
        }
        let modulus = if wraps { (self.max - self.min).wrapping_add(1) } else { 0 };
        if self.width() <= 32 && !wraps {
            let sums = lanes_mut::<u32>(into);
            with_lane!(width, S => sums.iter_mut().zip(lanes::<S>(&steps)).for_each(|(sum, &step)| {
                *sum = (Into::<u64>::into(step) as u32).wrapping_add(slope as u32);
            }));
            lanes::accumulate(sums, code as u32);
        } else if self.width() <= 32 {
            with_lane!(width, S => add_up::<S, u32>(&steps, slope, modulus, &mut code, into));
        } else {
            with_lane!(width, S => add_up::<S, u64>(&steps, slope, modulus, &mut code, into));
        }
        Block { base: self.min, width: self.width().max(32) }
    }

    fn unpack_runs(&self, block: usize, into: &mut Unpacked) -> Block {
        let (ends, value) = self.runs();
        let (first, last) = (block * BLOCK_ROWS, self.rows.min((block + 1) * BLOCK_ROWS));
        let mut run = ends.partition_point(|&end| usize::from(end) <= first);
        if usize::from(ends[run]) >= last {
            return Block { base: self.min + value(run), width: 0 };
        }
        let mut row = first;
        with_lane!(self.width(), L => while row < last {
            let end = last.min(ends[run].into());
            lanes_mut::<L>(into)[row - first..end - first].fill(L::narrow(value(run)));
            (row, run) = (end, run + 1);
        });
        Block { base: self.min, width: self.width() }
    }

    /// Appends `map` of each selected code.
    #[inline]
    pub fn extend<T: Copy>(&self, selection: &Selection, out: &mut Vec<T>, map: impl Fn(u64) -> T + Copy) {
        UNPACKED.with_borrow_mut(|unpacked| {
            let mut positions = if selection.count == self.rows { &[] } else { selection.positions() };
            for (block, words) in selection.mask().0.chunks(BLOCK_WORDS).take(self.blocks()).enumerate() {
                let count = count_ones(words);
                let wanted = positions.split_off(..count).unwrap_or_default();
                if count == 0 || (count < FEW_ROWS && self.extend_singly(wanted, out, map)) {
                    continue;
                }
                let Block { base, width } = self.unpack(block, unpacked);
                if width == 0 {
                    out.extend(std::iter::repeat_n(map(base), count));
                } else if wanted.is_empty() || count == BLOCK_ROWS {
                    with_lane!(width, L => extend_lanes::<L, T>(&lanes(unpacked)[..count], base, out, map));
                } else {
                    with_lane!(width, L => gather_lanes::<L, T>(lanes(unpacked), wanted, base, out, map));
                }
            }
        })
    }

    fn extend_singly<T>(&self, rows: &[u16], out: &mut Vec<T>, map: impl Fn(u64) -> T) -> bool {
        let before = out.len();
        out.extend(rows.iter().map_while(|&row| self.get(row.into())).map(map));
        out.len() > before
    }

    /// The sum of the codes in `mask`.
    pub fn sum(&self, mask: &Mask) -> u128 {
        UNPACKED.with_borrow_mut(|unpacked| {
            let blocks = mask.0.as_chunks::<BLOCK_WORDS>().0.iter().enumerate().take(self.blocks());
            let sums = blocks.map(|(block, words)| match count_ones(words) {
                0 => 0,
                count => {
                    let Block { base, width } = self.unpack(block, unpacked);
                    u128::from(base) * count as u128 + lanes::sum(unpacked, width, words, count)
                }
            });
            sums.sum()
        })
    }

    /// Clears the rows of `mask` whose codes are not in `set`. No code is above `top`.
    pub fn retain(&self, set: &CodeSet, top: u64, mask: &mut Mask) {
        let ranges = set.overlapping(self.min, self.max);
        UNPACKED.with_borrow_mut(|unpacked| {
            for (block, words) in mask.0.as_chunks_mut::<BLOCK_WORDS>().0.iter_mut().enumerate().take(self.blocks()) {
                let count = count_ones(words);
                if count == 0 || (count < FEW_ROWS / 2 && self.retain_singly(block, set, words)) {
                    continue;
                }
                match self.unpack(block, unpacked) {
                    Block { base, width: 0 } if set.contains(base) => {}
                    Block { width: 0, .. } => words.fill(0),
                    Block { base, width } if ranges.len() <= FEW_RANGES => {
                        with_lane!(width, L => retain_ranges::<L>(lanes(unpacked), base, ranges, words))
                    }
                    Block { base, width } => {
                        with_lane!(width, L => retain_members::<L>(lanes(unpacked), base, set, top, words))
                    }
                }
            }
        })
    }

    fn retain_singly(&self, block: usize, set: &CodeSet, words: &mut [u64; BLOCK_WORDS]) -> bool {
        let mut readable = true;
        for_each_one(&words.clone(), |row| match self.get(block * BLOCK_ROWS + row) {
            Some(code) => words[row / 64] &= !(u64::from(!set.contains(code)) << (row % 64)),
            None => readable = false,
        });
        readable
    }
}

#[inline]
fn extend_lanes<L: Lane, T>(lanes: &[L], base: u64, out: &mut Vec<T>, map: impl Fn(u64) -> T) {
    out.extend(lanes.iter().map(|&lane| map(base.wrapping_add(lane.into()))));
}

#[inline]
fn gather_lanes<L: Lane, T>(
    lanes: &[L; BLOCK_ROWS],
    rows: &[u16],
    base: u64,
    out: &mut Vec<T>,
    map: impl Fn(u64) -> T,
) {
    out.extend(rows.iter().map(|&row| map(base.wrapping_add(lanes[usize::from(row) % BLOCK_ROWS].into()))));
}

fn retain_ranges<L: Lane>(lanes: &[L; BLOCK_ROWS], base: u64, ranges: &[(u64, u64)], words: &mut [u64; BLOCK_WORDS]) {
    let mut passing = [0; BLOCK_WORDS];
    for &(low, high) in ranges {
        let low = low.saturating_sub(base);
        if high >= base && low <= L::TOP {
            let (low, span) = (L::narrow(low), L::narrow((high - base).min(L::TOP) - low));
            passing
                .iter_mut()
                .zip(lanes.as_chunks().0)
                .for_each(|(word, values)| *word |= L::within(values, low, span));
        }
    }
    words.iter_mut().zip(passing).for_each(|(word, passing)| *word &= passing);
}

fn retain_members<L: Lane>(
    lanes: &[L; BLOCK_ROWS],
    base: u64,
    set: &CodeSet,
    top: u64,
    words: &mut [u64; BLOCK_WORDS],
) {
    let table = set.table(top);
    let (members, shift) = (&table.members[..], table.shift);
    let Some(last) = members.len().checked_sub(1) else { return };
    let code = |lane: L| base.wrapping_add(lane.into());
    for (word, values) in words.iter_mut().zip(lanes.as_chunks::<64>().0).filter(|(word, _)| **word != 0) {
        let found: [u8; 64] = std::array::from_fn(|row| members[(code(values[row]) >> shift) as usize & last]);
        *word &= u8::within(&found, 1, 0);
        if shift > 0 {
            for_each_one(&[*word], |row| *word &= !(u64::from(!set.contains(code(values[row]))) << row));
        }
    }
}
