//! A chain is a stream of bytes in linked pages. Each page ends with the offset of the next.

use std::rc::Rc;

use quern_store::storage::ReadAt;
use quern_store::{Result, bail};

use crate::tagged::{Input, Stop};

const POINTER: u64 = 5;
/// The most that a chain reads ahead, since a table's columns are all read at once.
const READ_AHEAD: u64 = 256 << 10;

#[derive(Clone)]
pub struct Pages {
    pub(super) file: Rc<dyn ReadAt>,
    pub(super) length: u64,
    pub(super) size: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Link {
    first: u64,
    /// None for a chain that does not exist.
    pages: u64,
}

pub struct Chain {
    pages: Pages,
    /// Where the bytes after those at hand are: a page, and a place in it.
    page: u64,
    at: u64,
    /// The pages after this one. Counting them keeps a loop of pointers from being followed for ever.
    left: u64,
    held: Vec<u8>,
    taken: usize,
}

impl Link {
    pub(super) fn parse(input: &mut Input) -> Result<Link, Stop> {
        let (first, _, pages) = (input.number(5)?, input.take(9)?, input.number(4)?);
        Ok(Link { first, pages: if first == 1 { 0 } else { pages } })
    }
}

impl Pages {
    pub fn chain(&self, link: Link) -> Chain {
        let (pages, payload) = (link.pages.min(self.length.div_ceil(self.size)), self.size - POINTER);
        let at = if pages == 0 { payload } else { 0 };
        Chain { pages: self.clone(), page: link.first, at, left: pages.saturating_sub(1), held: Vec::new(), taken: 0 }
    }

    /// All the bytes of a chain, and the stale ones after its end.
    pub async fn whole(&self, link: Link) -> Result<Vec<u8>> {
        self.chain(link).take(link.pages * (self.size - POINTER)).await
    }

    async fn read(&self, offset: u64, count: u64) -> Result<Vec<u8>> {
        let bytes = self.file.read_up_to(offset, count as usize).await?;
        if (bytes.len() as u64) < count {
            bail!(Format, "the composite table is cut short or damaged: it should reach byte {}", offset + count);
        }
        Ok(bytes)
    }
}

impl Chain {
    pub async fn take(&mut self, count: u64) -> Result<Vec<u8>> {
        let payload = self.pages.size - POINTER;
        let most = (self.held.len() - self.taken) as u64 + payload - self.at + self.left * payload;
        if count > most.min(super::MAX_BLOCK_BYTES as u64) {
            bail!(
                Format,
                "the composite table is cut short or damaged: the page at byte {} leads to no {count} bytes",
                self.page
            );
        }
        let mut bytes = Vec::with_capacity(count as usize);
        while bytes.len() < count as usize {
            if self.taken == self.held.len() {
                if self.at == payload {
                    let pointer = self.pages.read(self.page + payload, POINTER).await?;
                    (self.page, self.at) = (Input::new(&pointer).number(5).unwrap_or(0), 0);
                    self.left -= 1;
                }
                let ahead = READ_AHEAD.min(payload - self.at);
                (self.held, self.taken) = (self.pages.read(self.page + self.at, ahead).await?, 0);
                self.at += ahead;
            }
            let step = (self.held.len() - self.taken).min(count as usize - bytes.len());
            bytes.extend_from_slice(&self.held[self.taken..][..step]);
            self.taken += step;
        }
        Ok(bytes)
    }

    pub(super) async fn length(&mut self) -> Result<u64> {
        Ok(Input::new(&self.take(4).await?).number(4).unwrap_or(0))
    }
}
