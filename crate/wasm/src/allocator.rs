//! The allocator. The standard one takes one lock for every call, which threads fight over, and grows memory 64 KB at a
//! time, which stops them all. This one keeps freed blocks for the thread that freed them, and grows in larger steps.

use std::alloc::{GlobalAlloc, Layout, System};
use std::arch::wasm32::memory_size;
use std::cell::Cell;
use std::ptr::{copy_nonoverlapping, null_mut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use quern_engine::runtime::{growth, heap};

/// Larger or more strictly aligned blocks are not kept.
const LARGEST: usize = 256 << 10;
const ALIGNMENTS: [usize; 2] = [8, 64];
/// Four sizes for each power of two from 16 bytes, for each alignment.
const CLASSES: usize = ALIGNMENTS.len() * (4 * (LARGEST.ilog2() as usize - 4) + 1);
const KEPT_BYTES: usize = 4 << 20;
const GROWTH: Layout = Layout::new::<[u64; 1 << 20]>();

/// Each free block begins with the address of the next.
///
/// A new thread allocates its block of thread-local values before it has one, so that call must not reach the lists. Their
/// alignment becomes the block's, and is stricter than any that they serve.
#[repr(align(128))]
struct Lists {
    heads: [Cell<*mut u8>; CLASSES],
    bytes: Cell<usize>,
}

const _: () = assert!(align_of::<Lists>() > ALIGNMENTS[1]);

thread_local! {
    static LISTS: Lists = const { Lists { heads: [const { Cell::new(null_mut()) }; CLASSES], bytes: Cell::new(0) } };
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// The list that serves a layout, and the layout of that list's blocks.
#[inline]
fn class(layout: Layout) -> Option<(usize, Layout)> {
    if layout.size() > LARGEST || layout.align() > ALIGNMENTS[1] {
        return None;
    }
    let (last, strict) = (layout.size().max(16) - 1, usize::from(layout.align() > ALIGNMENTS[0]));
    let shift = last.ilog2() as usize - 2;
    let quarters = (last >> shift) + 1;
    let block = Layout::from_size_align(quarters << shift, ALIGNMENTS[strict]).ok()?;
    Some((2 * (4 * shift + quarters - 12) + strict, block))
}

/// Runs calls of the standard allocator that free and take so many bytes.
///
/// It has a lock too, but a thread must catch up with any growth after it has waited.
#[inline(never)]
fn with_system(freed: usize, taken: usize, calls: impl FnOnce() -> *mut u8) -> *mut u8 {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    while IS_TAKEN.swap(true, Acquire) {
        std::hint::spin_loop();
    }
    growth::catch_up();
    let (before, block) = (memory_size(0), calls());
    if memory_size(0) != before {
        // SAFETY: the layout is not empty, and the block is freed with it.
        unsafe {
            let spare = std::hint::black_box(System.alloc(GROWTH));
            if !spare.is_null() {
                System.dealloc(spare, GROWTH);
            }
        }
        growth::announce();
    }
    if taken == 0 || !block.is_null() {
        heap::record(freed, taken);
    }
    IS_TAKEN.store(false, Release);
    block
}

// SAFETY: a layout always maps to the same class, whose blocks are at least as large and as aligned, and come from and
// go back to `System` with the class's layout. A block on a list is owned by that list alone, and holds a pointer.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let class = class(layout);
        let kept = class.and_then(|(index, block)| {
            LISTS.with(|Lists { heads, bytes }| {
                let head = Some(heads[index].get()).filter(|head| !head.is_null())?;
                // SAFETY: see above.
                heads[index].set(unsafe { head.cast::<*mut u8>().read() });
                bytes.set(bytes.get() - block.size());
                Some(head)
            })
        });
        let layout = class.map_or(layout, |(_, block)| block);
        // SAFETY: the layout is not empty.
        kept.unwrap_or_else(|| with_system(0, layout.size(), || unsafe { System.alloc(layout) }))
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: see above.
        LISTS.with(|Lists { heads, bytes }| unsafe {
            match class(layout) {
                // Small blocks are kept even when large ones have filled the lists.
                Some((index, block)) if bytes.get() + 4 * block.size() <= KEPT_BYTES => {
                    pointer.cast::<*mut u8>().write(heads[index].replace(pointer));
                    bytes.set(bytes.get() + block.size());
                }
                class => {
                    let layout = class.map_or(layout, |(_, block)| block);
                    _ = with_system(layout.size(), 0, || {
                        System.dealloc(pointer, layout);
                        null_mut()
                    })
                }
            }
        })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the new size, and both blocks hold the bytes that are copied.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (class(layout), class(wanted)) {
                (None, None) => with_system(layout.size(), size, || System.realloc(pointer, layout, size)),
                (old, new) if old == new => pointer,
                _ => {
                    let moved = self.alloc(wanted);
                    if !moved.is_null() {
                        copy_nonoverlapping(pointer, moved, size.min(layout.size()));
                        self.dealloc(pointer, layout);
                    }
                    moved
                }
            }
        }
    }
}
