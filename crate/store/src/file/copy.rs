//! A copy of a table file for handing out. Its root is repeated just after the slots, where a far reader's first request
//! finds it, and all else moves back to make room.

use std::rc::Rc;

use async_trait::async_trait;

use super::{DATA_START, Meter, Snapshot, read_extents};
use crate::Result;
use crate::storage::{Distance, ReadAt};

impl Snapshot {
    /// Up to `length` bytes at `offset` of a copy of the file that ends at this commit; none past its end. Each call
    /// must go on where the last ended.
    pub async fn copy(&self, offset: u64, length: usize, meter: &Meter) -> Result<Vec<u8>> {
        let (source, shift) = (&*self.source.bytes, self.commit.copy_shift());
        if offset == 0 {
            let mut front = self.commit.front_of_copy();
            front.extend_from_slice(&read_extents(source, &[self.commit.root], meter).await?[0]);
            front.resize((DATA_START + shift) as usize, 0);
            return Ok(front);
        }
        match self.bytes().saturating_sub(offset - shift).min(length as u64) {
            0 => Ok(Vec::new()),
            length => Ok(meter.read_exact(source, offset - shift, length as usize).await?.to_vec()),
        }
    }
}

/// A copy, read by the offsets of its original.
pub(super) struct Shifted(pub Rc<dyn ReadAt>, pub u64);

#[async_trait(?Send)]
impl ReadAt for Shifted {
    async fn read(&self, offset: u64, into: &mut [u8]) -> Result<usize> {
        self.0.read(offset + self.1, into).await
    }

    async fn length(&self) -> Result<u64> {
        Ok(self.0.length().await?.saturating_sub(self.1))
    }

    fn distance(&self) -> Distance {
        self.0.distance()
    }
}
