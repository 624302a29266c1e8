//! Files kept in memory, for `storage: 'memory'` and for tests.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;

use super::{Directory, File, ReadAt};
use crate::{Result, bail, error};

/// Files grow by blocks, so growing never copies and no allocation nears wasm's 2 GiB limit.
const BLOCK: usize = 1 << 16;

static BLOCKS: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub struct MemoryDirectory {
    files: RefCell<BTreeMap<String, Rc<MemoryFile>>>,
    most_bytes: Option<usize>,
}

struct MemoryFile {
    blocks: RefCell<Vec<Vec<u8>>>,
    length: Cell<u64>,
    most_bytes: Option<usize>,
}

impl MemoryDirectory {
    /// Its files refuse to grow once [`Self::total_bytes`] would pass `most_bytes`.
    pub fn holding(most_bytes: usize) -> MemoryDirectory {
        MemoryDirectory { files: RefCell::default(), most_bytes: Some(most_bytes) }
    }

    /// The bytes that all files in memory take.
    pub fn total_bytes() -> usize {
        BLOCKS.load(Relaxed) * BLOCK
    }
}

impl Drop for MemoryFile {
    fn drop(&mut self) {
        BLOCKS.fetch_sub(self.blocks.get_mut().len(), Relaxed);
    }
}

/// Cuts `count` bytes from `offset` at block edges: each block's number, the range in it, and the range in the whole.
fn pieces(offset: u64, count: usize) -> impl Iterator<Item = (usize, Range<usize>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = offset + done as u64;
        let start = (at % BLOCK as u64) as usize;
        let length = (BLOCK - start).min(count - done);
        done += length;
        (length > 0).then(|| ((at / BLOCK as u64) as usize, start..start + length, done - length..done))
    })
}

#[async_trait(?Send)]
impl ReadAt for MemoryFile {
    async fn read(&self, offset: u64, into: &mut [u8]) -> Result<usize> {
        let count = self.length.get().saturating_sub(offset).min(into.len() as u64) as usize;
        let blocks = self.blocks.borrow();
        for (block, inside, outside) in pieces(offset, count) {
            into[outside].copy_from_slice(&blocks[block][inside]);
        }
        Ok(count)
    }

    async fn length(&self) -> Result<u64> {
        Ok(self.length.get())
    }
}

#[async_trait(?Send)]
impl File for MemoryFile {
    async fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.truncate(self.length.get().max(offset + bytes.len() as u64)).await?;
        let mut blocks = self.blocks.borrow_mut();
        for (block, inside, outside) in pieces(offset, bytes.len()) {
            blocks[block][inside].copy_from_slice(&bytes[outside]);
        }
        Ok(())
    }

    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    async fn truncate(&self, length: u64) -> Result<()> {
        let mut blocks = self.blocks.borrow_mut();
        let wanted = length.div_ceil(BLOCK as u64) as usize;
        while blocks.len() < wanted {
            let mut block = Vec::new();
            let is_full = self.most_bytes.is_some_and(|most| MemoryDirectory::total_bytes() + BLOCK > most);
            if is_full || block.try_reserve_exact(BLOCK).is_err() {
                bail!(Quota, "memory is full; use persistent storage");
            }
            block.resize(BLOCK, 0);
            blocks.push(block);
            BLOCKS.fetch_add(1, Relaxed);
        }
        BLOCKS.fetch_sub(blocks.len() - wanted, Relaxed);
        blocks.truncate(wanted);
        if length < self.length.get()
            && let Some(last) = blocks.last_mut()
        {
            last[(length - (wanted as u64 - 1) * BLOCK as u64) as usize..].fill(0);
        }
        self.length.set(length);
        Ok(())
    }
}

#[async_trait(?Send)]
impl Directory for MemoryDirectory {
    async fn open(&self, name: &str) -> Result<Option<Rc<dyn File>>> {
        Ok(self.files.borrow().get(name).map(|file| file.clone() as Rc<dyn File>))
    }

    async fn create(&self, name: &str) -> Result<Rc<dyn File>> {
        let file =
            Rc::new(MemoryFile { blocks: RefCell::default(), length: Cell::new(0), most_bytes: self.most_bytes });
        self.files.borrow_mut().insert(name.to_owned(), file.clone());
        Ok(file)
    }

    async fn remove(&self, name: &str) -> Result<()> {
        self.files.borrow_mut().remove(name);
        Ok(())
    }

    async fn rename(&self, from: &str, to: &str) -> Result<()> {
        let mut files = self.files.borrow_mut();
        let file = files.remove(from).ok_or_else(|| error!(NotFound, "there is no file {from}"))?;
        files.insert(to.to_owned(), file);
        Ok(())
    }

    async fn list(&self) -> Result<Vec<String>> {
        Ok(self.files.borrow().keys().cloned().collect())
    }
}
