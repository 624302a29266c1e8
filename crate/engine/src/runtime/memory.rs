//! The budget behind `memoryLimit`. Large allocations are reserved here first, because a failed one cannot be caught.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use quern_store::{Result, bail};

/// Counts working memory. The page cache takes only what is left, and gives it back on demand.
pub struct Memory {
    limit: usize,
    reserved: AtomicUsize,
}

/// Bytes counted against the limit until this is dropped.
pub struct Reservation {
    memory: Arc<Memory>,
    purpose: &'static str,
    bytes: usize,
}

impl Memory {
    pub fn new(limit: usize) -> Arc<Memory> {
        Arc::new(Memory { limit, reserved: AtomicUsize::new(0) })
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn available(&self) -> usize {
        self.limit.saturating_sub(self.reserved.load(Relaxed))
    }

    /// An empty reservation. `purpose` names the work in the error, as in "the sort".
    pub fn reservation(self: &Arc<Memory>, purpose: &'static str) -> Reservation {
        Reservation { memory: self.clone(), purpose, bytes: 0 }
    }
}

impl Reservation {
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.resize(self.bytes.saturating_add(bytes))
    }

    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        if bytes == self.bytes {
            return Ok(());
        }
        let Memory { limit, reserved } = &*self.memory;
        let change = |total: usize| {
            (total - self.bytes).checked_add(bytes).filter(|&total| bytes <= self.bytes || total <= *limit)
        };
        if reserved.fetch_update(Relaxed, Relaxed, change).is_err() {
            let (purpose, megabytes) = (self.purpose, limit / 1_000_000);
            bail!(Memory, "{purpose} needs more than the memory limit of {megabytes} MB; raise memoryLimit");
        }
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.memory.reserved.fetch_sub(self.bytes, Relaxed);
    }
}
