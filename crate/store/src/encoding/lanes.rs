//! Blocks of 1,024 bit-packed integers, unpacked into the narrowest lanes that hold them.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fastlanes::BitPacking;

pub const BLOCK_ROWS: usize = 1024;
pub const BLOCK_WORDS: usize = BLOCK_ROWS / 64;

/// Room for one unpacked block of any width.
pub type Unpacked = [u64; BLOCK_ROWS];

pub trait Lane: BitPacking + Pod + Into<u64> + Ord {
    const TOP: u64;

    fn narrow(value: u64) -> Self;

    /// A bit for each of 64 values: whether it lies in `low..=low + span`.
    fn within(values: &[Self; 64], low: Self, span: Self) -> u64;
}

/// Evaluates `$body` with `$lane` as the lane type for a bit width.
macro_rules! with_lane {
    ($width:expr, $lane:ident => $body:expr) => {
        match $width {
            0..=8 => {
                type $lane = u8;
                $body
            }
            9..=16 => {
                type $lane = u16;
                $body
            }
            17..=32 => {
                type $lane = u32;
                $body
            }
            _ => {
                type $lane = u64;
                $body
            }
        }
    };
}
pub(crate) use with_lane;

pub fn packed_bytes(width: usize) -> usize {
    BLOCK_ROWS / 8 * width
}

#[inline]
pub fn lanes<L: Lane>(unpacked: &Unpacked) -> &[L; BLOCK_ROWS] {
    cast_slice(unpacked).first_chunk().expect("a block fits in lanes of any width")
}

#[inline]
pub fn lanes_mut<L: Lane>(unpacked: &mut Unpacked) -> &mut [L; BLOCK_ROWS] {
    cast_slice_mut(unpacked).first_chunk_mut().expect("a block fits in lanes of any width")
}

/// Appends a block of up to 1,024 values, which fit in `width` bits.
pub fn pack(values: impl Iterator<Item = u64>, width: usize, out: &mut Vec<u8>) {
    if width == 0 {
        return;
    }
    with_lane!(width, L => {
        let (mut input, mut output) = ([0; BLOCK_ROWS], [0; BLOCK_ROWS]);
        input.iter_mut().zip(values).for_each(|(lane, value)| *lane = L::narrow(value));
        let output = &mut output[..packed_bytes(width) / size_of::<L>()];
        // SAFETY: the input holds 1,024 lanes and the output 1,024 times `width` bits.
        unsafe { L::unchecked_pack(width, &input, output) };
        out.extend_from_slice(cast_slice(output));
    })
}

#[inline]
pub fn unpack(packed: &[u8], width: usize, into: &mut Unpacked) {
    let packed = &packed[..packed_bytes(width)];
    // SAFETY: the input was just cut to 1,024 times `width` bits, and the output holds 1,024 lanes.
    with_lane!(width, L => unsafe { L::unchecked_unpack(width, cast_slice(packed), lanes_mut::<L>(into)) })
}

#[inline]
pub fn unpack_one(packed: &[u8], width: usize, row: usize) -> u64 {
    fn one<L: Lane>(packed: &[u8], width: usize, row: usize) -> u64 {
        // SAFETY: the input is cut to 1,024 times `width` bits.
        unsafe { L::unchecked_unpack_single(width, cast_slice(&packed[..packed_bytes(width)]), row) }.into()
    }
    with_lane!(width, L => one::<L>(packed, width, row))
}

/// The sum of the `count` lanes whose bits are set in `words`. The other lanes may be cleared.
pub fn sum(unpacked: &mut Unpacked, width: usize, words: &[u64; BLOCK_WORDS], count: usize) -> u128 {
    /// For each byte of a mask, eight bytes that are all ones or all zeros.
    static SPREAD: [[i8; 8]; 256] = {
        let mut table = [[0; 8]; 256];
        let mut bit = 0;
        while bit < 8 * 256 {
            table[bit / 8][bit % 8] = -(((bit / 8) >> (bit % 8) & 1) as i8);
            bit += 1;
        }
        table
    };
    fn keep<L: Lane>(lanes: &mut [L; BLOCK_ROWS], words: &[u64]) {
        let mut spread = [[0; 8]; BLOCK_ROWS / 8];
        spread.iter_mut().zip(cast_slice::<_, u8>(words)).for_each(|(eight, &byte)| *eight = SPREAD[byte as usize]);
        for (lane, &keep) in lanes.iter_mut().zip(spread.as_flattened()) {
            *lane = L::narrow((*lane).into() & keep as u64);
        }
    }
    if width > 0 && count < BLOCK_ROWS {
        with_lane!(width, L => keep::<L>(lanes_mut(unpacked), words));
    }
    match width {
        0 => 0,
        1..=8 => lanes::<u8>(unpacked).iter().map(|&lane| u32::from(lane)).sum::<u32>().into(),
        9..=16 => lanes::<u16>(unpacked).iter().map(|&lane| u32::from(lane)).sum::<u32>().into(),
        17..=32 => lanes::<u32>(unpacked).iter().map(|&lane| u64::from(lane)).sum::<u64>().into(),
        _ => {
            let half = |shift: u32| u128::from(unpacked.iter().map(|lane| lane >> shift & 0xffff_ffff).sum::<u64>());
            half(0) + (half(32) << 32)
        }
    }
}

macro_rules! lane {
    ($lane:ty, $simd:ident) => {
        impl Lane for $lane {
            const TOP: u64 = <$lane>::MAX as u64;

            #[inline(always)]
            fn narrow(value: u64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn within(values: &[Self; 64], low: Self, span: Self) -> u64 {
                #[cfg(target_feature = "simd128")]
                return simd::$simd(values, low, span);
                #[cfg(not(target_feature = "simd128"))]
                values.iter().enumerate().fold(0, |bits, (i, v)| bits | u64::from(v.wrapping_sub(low) <= span) << i)
            }
        }
    };
}
lane!(u8, within_u8);
lane!(u16, within_u16);
lane!(u32, within_u32);
lane!(u64, within_u64);

/// Adding `MIN - low` turns the test of a range into one signed comparison, which every processor has.
#[cfg(target_feature = "simd128")]
mod simd {
    use std::arch::wasm32::*;

    #[inline(always)]
    fn vector<L: bytemuck::Pod>(values: &[L; 64], index: usize) -> v128 {
        bytemuck::pod_read_unaligned(&bytemuck::cast_slice::<L, u8>(values)[16 * index..][..16])
    }

    /// Joins four vectors of 16 bytes, each all ones where its value is outside the range.
    #[inline(always)]
    fn inside(outside: impl Fn(usize) -> v128) -> u64 {
        let bits = |index| u64::from(i8x16_bitmask(outside(index))) << (16 * index);
        !(bits(0) | bits(1) | bits(2) | bits(3))
    }

    #[inline(always)]
    pub fn within_u8(values: &[u8; 64], low: u8, span: u8) -> u64 {
        let (shift, top) = (u8x16_splat(0x80u8.wrapping_sub(low)), u8x16_splat(span ^ 0x80));
        inside(|i| i8x16_gt(i8x16_add(vector(values, i), shift), top))
    }

    #[inline(always)]
    pub fn within_u16(values: &[u16; 64], low: u16, span: u16) -> u64 {
        let (shift, top) = (u16x8_splat(0x8000u16.wrapping_sub(low)), u16x8_splat(span ^ 0x8000));
        let test = |i| i16x8_gt(i16x8_add(vector(values, i), shift), top);
        inside(|i| i8x16_narrow_i16x8(test(2 * i), test(2 * i + 1)))
    }

    #[inline(always)]
    pub fn within_u32(values: &[u32; 64], low: u32, span: u32) -> u64 {
        let (shift, top) = (u32x4_splat((1u32 << 31).wrapping_sub(low)), u32x4_splat(span ^ 1 << 31));
        let test = |i| i32x4_gt(i32x4_add(vector(values, i), shift), top);
        let pair = |i| i16x8_narrow_i32x4(test(2 * i), test(2 * i + 1));
        inside(|i| i8x16_narrow_i16x8(pair(2 * i), pair(2 * i + 1)))
    }

    #[inline(always)]
    pub fn within_u64(values: &[u64; 64], low: u64, span: u64) -> u64 {
        let (shift, top) = (u64x2_splat((1u64 << 63).wrapping_sub(low)), u64x2_splat(span ^ 1 << 63));
        let test = |i| i64x2_gt(i64x2_add(vector(values, i), shift), top);
        let four = |i| i32x4_shuffle::<0, 2, 4, 6>(test(2 * i), test(2 * i + 1));
        let pair = |i| i16x8_narrow_i32x4(four(2 * i), four(2 * i + 1));
        inside(|i| i8x16_narrow_i16x8(pair(2 * i), pair(2 * i + 1)))
    }
}

/// Adds to each value `before` and all the values before it. Their count is a multiple of eight.
#[cfg(not(target_feature = "simd128"))]
pub fn accumulate(values: &mut [u32], mut before: u32) {
    for value in values {
        before = before.wrapping_add(*value);
        *value = before;
    }
}

#[cfg(target_feature = "simd128")]
pub fn accumulate(values: &mut [u32], before: u32) {
    use std::arch::wasm32::*;
    let (zero, mut before) = (u32x4_splat(0), u32x4_splat(before));
    let within = |four: [u32; 4]| {
        let four: v128 = bytemuck::cast(four);
        let pairs = u32x4_add(four, u64x2_shl(four, 32));
        u32x4_add(pairs, u32x4_shuffle::<0, 0, 5, 5>(zero, pairs))
    };
    let last = |sums: v128| u32x4_shuffle::<3, 3, 3, 3>(sums, sums);
    for [low, high] in values.as_chunks_mut::<4>().0.as_chunks_mut::<2>().0 {
        // Only one addition for each eight values waits on the one before.
        let first = within(*low);
        let second = u32x4_add(within(*high), last(first));
        (*low, *high) = (bytemuck::cast(u32x4_add(first, before)), bytemuck::cast(u32x4_add(second, before)));
        before = u32x4_add(before, last(second));
    }
}
