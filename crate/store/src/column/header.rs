//! The entry that a column's header holds for each page.

use crate::selection::STRIPE_ROWS;
use crate::{Reader, Result, Writer};

pub const CODES: u64 = 0;
pub const STRINGS: u64 = 1;
pub const STRINGS_WITH_SYMBOLS: u64 = 2;

#[derive(Clone, Copy, Default)]
pub struct PageEntry {
    pub bytes: u32,
    pub nulls: u16,
    pub layout: u8,
    /// The least and greatest code; for strings, their eight bytes after the column's common prefix, big-endian.
    pub min: u64,
    pub max: u64,
    pub hash: u64,
}

impl PageEntry {
    pub fn write(&self, out: &mut Writer) {
        out.number((self.bytes / 8).into());
        out.number(self.nulls.into());
        out.number(self.layout.into());
        out.number(self.min);
        out.number(self.max - self.min);
        if self.bytes > 0 {
            out.word(self.hash);
        }
    }

    pub fn read(input: &mut Reader) -> Result<PageEntry> {
        let bytes = 8 * input.count(1 << 27)? as u32;
        let (nulls, layout) = (input.count(STRIPE_ROWS)? as u16, input.count(crate::encoding::text::LZ4.into())? as u8);
        let min = input.number()?;
        let max = min.saturating_add(input.number()?);
        Ok(PageEntry { bytes, nulls, layout, min, max, hash: if bytes > 0 { input.word()? } else { 0 } })
    }
}

/// The bounds of some pages of strings. Pages of nulls alone have no bytes, and no say.
pub fn summarise_text(prefix: &[u8], entries: &[PageEntry]) -> super::Summary {
    let filled = entries.iter().filter(|entry| entry.bytes > 0);
    let (min, max) = filled.fold((u64::MAX, 0), |(min, max), entry| (min.min(entry.min), max.max(entry.max)));
    // Zeros at the end of the least key may be padding, and a bound without them is no greater.
    let min = &min.to_be_bytes()[..8 - min.trailing_zeros() as usize / 8];
    let nulls = entries.iter().map(|entry| u64::from(entry.nulls)).sum();
    super::Summary::of_prefixes(nulls, &[prefix, min].concat(), &[prefix, &max.to_be_bytes()].concat())
}
