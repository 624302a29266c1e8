//! The nulls at the front of a page: nothing if none or all are null, a list if few are, else a bitmap.

use arrow_buffer::BooleanBuffer;
use bytemuck::cast_slice;

use super::pad;
use crate::selection::Mask;

fn is_list(rows: usize, nulls: usize) -> bool {
    2 * nulls < rows.div_ceil(8)
}

pub fn stored_bytes(rows: usize, nulls: usize) -> usize {
    let bytes = if is_list(rows, nulls) { 2 * nulls } else { rows.div_ceil(8) };
    if nulls == rows { 0 } else { bytes.next_multiple_of(8) }
}

/// Appends the nulls of a page and returns their count.
pub fn encode(valid: &BooleanBuffer, out: &mut Vec<u8>) -> usize {
    let (rows, nulls) = (valid.len(), valid.len() - valid.count_set_bits());
    if stored_bytes(rows, nulls) > 0 {
        if is_list(rows, nulls) {
            out.extend((!valid).set_indices().flat_map(|row| (row as u16).to_le_bytes()));
        } else {
            out.extend(valid.bit_chunks().iter_padded().take(rows.div_ceil(64)).flat_map(u64::to_le_bytes));
        }
        pad(out);
    }
    nulls
}

/// The rows of a page that are not null.
pub fn decode(page: &[u8], rows: usize, nulls: usize) -> Mask {
    let stored = &page[..stored_bytes(rows, nulls)];
    let mut valid = Mask::EMPTY;
    if is_list(rows, nulls) {
        valid = Mask::of_range(0..rows);
        cast_slice::<_, u16>(stored)[..nulls].iter().for_each(|&row| valid.clear(row.into()));
    } else {
        valid.0[..stored.len() / 8].copy_from_slice(cast_slice(stored));
    }
    valid
}
