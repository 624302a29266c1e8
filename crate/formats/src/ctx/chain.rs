//! A chain is a stream of bytes in linked pages. Each page ends with the offset of the next.

use std::ops::Range;
use std::rc::Rc;

use quern_store::file::Meter;
use quern_store::storage::ReadAt;
use quern_store::{Result, bail};

use super::MAX_BLOCK_BYTES;
use crate::tagged::{Input, Stop};

const POINTER: u64 = 5;

#[derive(Clone)]
pub struct Pages {
    pub file: Rc<dyn ReadAt>,
    pub length: u64,
    pub(super) size: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Link {
    first: u64,
    last: u64,
    /// The bytes of the last page that count, or zero if that is not recorded.
    used: u64,
    exists: bool,
}

impl Link {
    pub(super) fn parse(input: &mut Input) -> Result<Link, Stop> {
        let (first, last, used, pages) = (input.number(5)?, input.number(5)?, input.number(4)?, input.number(4)?);
        Ok(Link { first, last, used, exists: first != 1 && pages > 0 })
    }
}

impl Pages {
    /// The position after a chain's bytes, and perhaps some stale ones.
    pub(super) fn end_of(&self, link: Link) -> u64 {
        link.last + if link.used == 0 { self.size - POINTER } else { link.used.min(self.size - POINTER) }
    }

    pub(super) async fn whole(&self, link: Link, meter: &Meter) -> Result<Vec<u8>> {
        if link.exists { self.between(link.first..self.end_of(link), meter).await } else { Ok(Vec::new()) }
    }

    /// The bytes of a chain from one position to another.
    pub(super) async fn between(&self, Range { mut start, end }: Range<u64>, meter: &Meter) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        // Counting the pages keeps a loop of pointers from being followed for ever.
        for _ in 0..=self.length / self.size {
            let page_end = start - start % self.size + self.size;
            let is_last = (start..page_end).contains(&end);
            let (stop, held) = (if is_last { end } else { page_end }, bytes.len());
            if stop > self.length || start + POINTER > page_end || held as u64 + stop - start > MAX_BLOCK_BYTES as u64 {
                break;
            }
            bytes.resize(held + (stop - start) as usize, 0);
            if meter.read(&*self.file, start, &mut bytes[held..]).await? < (stop - start) as usize {
                break;
            } else if is_last {
                return Ok(bytes);
            }
            start = Input::new(&bytes.split_off(bytes.len() - POINTER as usize)).number(5).unwrap_or(0);
        }
        bail!(
            Format,
            "the composite table is cut short or damaged: the page at byte {start} does not lead to byte {end}"
        )
    }
}
