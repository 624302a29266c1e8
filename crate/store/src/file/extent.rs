//! Hashed ranges of a file, and how several are read at once.

use std::cell::Cell;

use arrow_buffer::Buffer;
use futures::future::try_join_all;
use xxhash_rust::xxh3::xxh3_64;

use crate::storage::{Distance, ReadAt};
use crate::{Reader, Result, Writer, bail, error};

/// Neighbours are merged into reads of up to this size; larger ones would leave connections idle.
const READ_BYTES: u64 = 4 << 20;

/// Where some bytes lie, and their hash. Whatever points at bytes holds one of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Extent {
    pub offset: u64,
    pub bytes: u32,
    pub hash: u64,
}

/// Counts the reads of one call.
#[derive(Default)]
pub struct Meter {
    pub bytes: Cell<u64>,
    pub requests: Cell<u64>,
}

impl Extent {
    pub fn of(offset: u64, bytes: &[u8]) -> Extent {
        Extent { offset, bytes: bytes.len() as u32, hash: xxh3_64(bytes) }
    }

    pub fn end(&self) -> u64 {
        self.offset + u64::from(self.bytes)
    }

    pub(super) fn write(&self, out: &mut Writer) {
        out.number(self.offset);
        out.number(self.bytes.into());
        out.word(self.hash);
    }

    /// Refuses an extent that is past `file_length`.
    pub(super) fn read(input: &mut Reader, file_length: u64) -> Result<Extent> {
        let extent = Extent { offset: input.number()?, bytes: input.count(1 << 30)? as u32, hash: input.word()? };
        if extent.offset > file_length || extent.end() > file_length {
            bail!(Corrupt, "a directory points past the end of the file");
        }
        Ok(extent)
    }
}

impl Meter {
    /// Reads like [`ReadAt::read`], and counts it.
    pub async fn read(&self, source: &dyn ReadAt, offset: u64, into: &mut [u8]) -> Result<usize> {
        let count = source.read(offset, into).await?;
        self.bytes.set(self.bytes.get() + count as u64);
        self.requests.set(self.requests.get() + 1);
        Ok(count)
    }

    /// Reads `length` bytes into memory that is aligned for words.
    pub async fn read_exact(&self, source: &dyn ReadAt, offset: u64, length: usize) -> Result<Buffer> {
        let mut words: Vec<u64> = Vec::new();
        words.try_reserve_exact(length.div_ceil(8)).map_err(|_| error!(Memory, "no memory to read {length} bytes"))?;
        words.resize(length.div_ceil(8), 0);
        let count = self.read(source, offset, &mut bytemuck::cast_slice_mut(&mut words)[..length]).await?;
        if count < length {
            bail!(Corrupt, "the file is cut short: it ends before byte {}", offset + length as u64);
        }
        Ok(Buffer::from_vec(words).slice_with_length(0, length))
    }
}

impl Distance {
    /// Unwanted bytes between two ranges that are cheaper to read than to make a second request for.
    pub(super) fn cheap_gap(self) -> u64 {
        match self {
            Distance::Near => 0,
            Distance::Blob => 256 << 10,
            Distance::Remote => 64 << 10,
        }
    }
}

/// Reads and verifies the extents side by side, merging neighbours, and returns their bytes in the order given.
pub async fn read_extents(source: &dyn ReadAt, extents: &[Extent], meter: &Meter) -> Result<Vec<Buffer>> {
    let mut order: Vec<usize> = (0..extents.len()).collect();
    order.sort_by_key(|&index| extents[index].offset);
    let (distance, mut start) = (source.distance(), order.first().map_or(0, |&first| extents[first].offset));
    let runs = order.chunk_by(move |&a, &b| {
        let (a, b) = (&extents[a], &extents[b]);
        let joins = (a.end()..=a.end() + distance.cheap_gap()).contains(&b.offset) && b.end() - start <= READ_BYTES;
        start = if joins { start } else { b.offset };
        joins
    });
    let reads = runs.map(|run| async move {
        let (start, end) = (extents[run[0]].offset, extents[run[run.len() - 1]].end());
        let bytes = meter.read_exact(source, start, (end - start) as usize).await?;
        let cut = |&index: &usize| {
            let extent = extents[index];
            let part = bytes.slice_with_length((extent.offset - start) as usize, extent.bytes as usize);
            if xxh3_64(&part) != extent.hash {
                let (offset, end) = (extent.offset, extent.end());
                if distance == Distance::Near {
                    bail!(Corrupt, "bytes {offset} to {end} do not match their hash: the file is damaged");
                }
                bail!(Corrupt, "bytes {offset} to {end} do not match their hash: the file is damaged, or was replaced and must be attached again");
            }
            // A far read spans gaps and columns, all of which a slice would keep in memory.
            let is_own = distance == Distance::Near && part.as_ptr().cast::<u64>().is_aligned();
            Ok((index, if is_own { part } else { Buffer::from(part.as_slice()) }))
        };
        run.iter().map(cut).collect::<Result<Vec<_>>>()
    });
    let mut parts: Vec<_> = try_join_all(reads).await?.into_iter().flatten().collect();
    parts.sort_by_key(|(index, _)| *index);
    Ok(parts.into_iter().map(|(_, part)| part).collect())
}
