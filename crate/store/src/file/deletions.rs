//! Which rows of a chunk are deleted. They stay in its pages until the table is compacted.

use std::cell::OnceCell;
use std::sync::Arc;

use super::Extent;
use crate::selection::{Mask, STRIPE_ROWS, for_each_one};
use crate::{Reader, Result, Writer, bail};

/// A mask for each stripe of a chunk.
pub type Deleted = Arc<[Mask]>;

pub(super) struct Deletion {
    /// The first row of the chunk.
    pub first_row: u64,
    pub count: u64,
    pub extent: Extent,
    pub masks: OnceCell<Deleted>,
}

/// For each stretch of deleted rows, the rows since the one before and its length.
pub(super) fn encode(masks: &[Mask]) -> Vec<u8> {
    let mut stretches: Vec<(usize, usize)> = Vec::new();
    for (first, mask) in (0..).step_by(STRIPE_ROWS).zip(masks) {
        for_each_one(&mask.0, |row| match stretches.last_mut() {
            Some((_, end)) if *end == first + row => *end += 1,
            _ => stretches.push((first + row, first + row + 1)),
        });
    }
    let (mut out, mut last) = (Writer::default(), 0);
    for (start, end) in stretches {
        out.count(start - std::mem::replace(&mut last, end));
        out.count(end - start);
    }
    out.0
}

pub(super) fn decode(bytes: &[u8], rows: usize, count: u64) -> Result<Deleted> {
    let (input, mut masks, mut end) = (&mut Reader(bytes), vec![Mask::EMPTY; rows.div_ceil(STRIPE_ROWS)], 0);
    while !input.0.is_empty() {
        let start = end + input.count(rows - end)?;
        end = start + input.count(rows - start)?;
        for (stripe, mask) in masks.iter_mut().enumerate().take(end.div_ceil(STRIPE_ROWS)).skip(start / STRIPE_ROWS) {
            let first = stripe * STRIPE_ROWS;
            mask.fill(start.saturating_sub(first)..STRIPE_ROWS.min(end - first), true);
        }
    }
    if masks.iter().map(Mask::count).sum::<usize>() as u64 != count {
        bail!(Corrupt, "a chunk's deleted rows do not add up");
    }
    Ok(masks.into())
}
