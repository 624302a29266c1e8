//! The budget behind `memoryLimit`. Large allocations are reserved here first, because a failed one cannot be caught.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use quern_store::{Result, bail};

/// Counts working memory. The page cache takes only what is left, and gives it back on demand.
pub struct Memory {
    limit: usize,
    reserved: Arc<AtomicUsize>,
    /// The part of that which was reserved through this handle.
    used: AtomicUsize,
}

/// Bytes counted against the limit until this is dropped.
pub struct Reservation {
    memory: Arc<Memory>,
    purpose: &'static str,
    bytes: usize,
}

impl Memory {
    pub fn new(limit: usize) -> Arc<Memory> {
        Arc::new(Memory { limit, reserved: Arc::default(), used: AtomicUsize::new(0) })
    }

    /// A handle on the same budget, which keeps count of its own part.
    pub fn account(&self) -> Arc<Memory> {
        Arc::new(Memory { limit: self.limit, reserved: self.reserved.clone(), used: AtomicUsize::new(0) })
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn reserved(&self) -> usize {
        self.reserved.load(Relaxed)
    }

    pub fn available(&self) -> usize {
        self.limit.saturating_sub(self.reserved.load(Relaxed))
    }

    /// What work that can spill may take before it does. It leaves as much for whatever reads its rows.
    pub fn share(&self) -> usize {
        (self.available() / 2).max(self.limit / 16)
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

    /// Counts the bytes even past the limit. It is for work that keeps to its share by spilling, and so must not fail
    /// over the little that is in flight meanwhile.
    pub fn insist(&mut self, bytes: usize) {
        if bytes != self.bytes {
            self.memory.reserved.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
            self.memory.used.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
            self.bytes = bytes;
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        if bytes.saturating_sub(self.bytes) > self.memory.available() {
            let (purpose, megabytes) = (self.purpose, self.memory.limit / 1_000_000);
            bail!(Memory, "{purpose} needs more than the memory limit of {megabytes} MB; raise memoryLimit");
        }
        self.insist(bytes);
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.insist(0);
    }
}
