//! Lets every thread see a shared wasm memory grow before it touches the new pages.
//!
//! V8 tells the other threads by an interrupt. Until one has taken it, its bulk and atomic instructions trap past the old
//! end, and its JavaScript views stop there. So each thread catches up wherever it may learn of a new address: in the
//! allocator, and on taking a lock.

#[cfg(all(target_arch = "wasm32", target_feature = "atomics"))]
mod shared {
    use std::arch::wasm32::{memory_grow, memory_size};
    use std::cell::Cell;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    /// Whatever lock passes an address on also orders the write of this before it.
    static PAGES: AtomicUsize = AtomicUsize::new(0);

    thread_local! {
        static SEEN_PAGES: Cell<usize> = const { Cell::new(0) };
    }

    /// Called by whoever has grown the memory, before it gives any of it away.
    pub fn announce() {
        PAGES.fetch_max(memory_size(0), Relaxed);
    }

    #[inline]
    pub fn catch_up() {
        let pages = PAGES.load(Relaxed);
        // A new thread allocates its stack before it has thread-local values. Until then they seem to lie at address 0, in
        // the unused far end of the first stack, and whichever comes first there counts as missing.
        if SEEN_PAGES.try_with(Cell::get).unwrap_or(0) < pages || memory_size(0) < pages {
            std::hint::black_box(memory_grow(0, 0));
            _ = SEEN_PAGES.try_with(|seen| seen.set(pages));
        }
    }
}

#[cfg(not(all(target_arch = "wasm32", target_feature = "atomics")))]
mod shared {
    pub fn announce() {}

    pub fn catch_up() {}
}

pub use shared::{announce, catch_up};
