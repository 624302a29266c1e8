//! How much the program has allocated, where its allocator tells.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// What the program takes whatever it does: the blocks that threads keep, directories, and work in flight.
const BASE_BYTES: usize = 12 << 20;

static BYTES: AtomicUsize = AtomicUsize::new(0);

/// For the allocator.
#[inline]
pub fn record(freed: usize, taken: usize) {
    BYTES.fetch_add(taken.wrapping_sub(freed), Relaxed);
}

#[inline]
pub fn bytes() -> usize {
    BYTES.load(Relaxed).saturating_sub(BASE_BYTES)
}
