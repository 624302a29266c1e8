//! The codes that pass a condition.

use std::sync::OnceLock;

use super::bit_width;

/// The most bits in the table that stands in for a search among many ranges.
const TABLE_BITS: usize = 20;

#[derive(Default)]
pub struct CodeSet {
    /// Inclusive, rising, and never touching.
    ranges: Vec<(u64, u64)>,
    table: OnceLock<Table>,
}

/// A byte for each `1 << shift` codes, set if any of them is in the set.
pub(super) struct Table {
    pub shift: usize,
    /// A power of two long, so that masking an index replaces a bounds check.
    pub members: Vec<u8>,
}

impl CodeSet {
    /// From inclusive ranges in any order.
    pub fn new(mut ranges: Vec<(u64, u64)>) -> CodeSet {
        ranges.sort_unstable();
        ranges.dedup_by(|next, last| {
            let touches = next.0 <= last.1.saturating_add(1);
            if touches {
                last.1 = last.1.max(next.1);
            }
            touches
        });
        CodeSet { ranges, table: OnceLock::new() }
    }

    pub fn ranges(&self) -> &[(u64, u64)] {
        &self.ranges
    }

    /// The codes up to `top` that are not in the set.
    pub fn complement(&self, top: u64) -> CodeSet {
        let (mut ranges, mut next) = (Vec::new(), Some(0));
        for &(low, high) in &self.ranges {
            ranges.extend(next.filter(|&next| next < low).map(|next| (next, low - 1)));
            next = high.checked_add(1);
        }
        ranges.extend(next.filter(|&next| next <= top).map(|next| (next, top)));
        CodeSet::new(ranges)
    }

    /// The ranges that reach into `min..=max`.
    pub fn overlapping(&self, min: u64, max: u64) -> &[(u64, u64)] {
        let rest = &self.ranges[self.ranges.partition_point(|range| range.1 < min)..];
        &rest[..rest.partition_point(|range| range.0 <= max)]
    }

    #[inline]
    pub fn contains(&self, code: u64) -> bool {
        self.ranges.get(self.ranges.partition_point(|range| range.1 < code)).is_some_and(|range| range.0 <= code)
    }

    pub(super) fn table(&self, top: u64) -> &Table {
        self.table.get_or_init(|| {
            let shift = bit_width(top).saturating_sub(TABLE_BITS);
            let mut members = vec![0; 1 << (bit_width(top) - shift)];
            for (low, high) in &self.ranges {
                members[(low >> shift) as usize..=(high.min(&top) >> shift) as usize].fill(1);
            }
            Table { shift, members }
        })
    }
}
