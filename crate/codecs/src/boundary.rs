//! The module's exports and imports, and its budget of memory. `web/worker/codecs.ts` is the other side.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use quern_formats::exchange::write_error;
use quern_store::{Reader, Writer};

use crate::State;

#[link(wasm_import_module = "engine")]
unsafe extern "C" {
    /// Copies bytes of the request (part 0) or of its file (part 1).
    fn read(part: u32, offset: usize, into: *mut u8, length: usize);
    /// Says where the reply lies until the next request. Where `is_fatal`, it is the words of a panic, or nothing if the budget is used up.
    fn reply(bytes: *const u8, length: usize, is_fatal: bool);
}

/// Bytes in the engine's memory.
#[derive(Clone, Copy)]
pub struct Lent {
    part: u32,
    pub length: usize,
}

impl Lent {
    pub fn append_to(self, bytes: &mut Vec<u8>, offset: usize, length: usize) {
        assert!(offset <= self.length && length <= self.length - offset, "a page lies outside its column");
        bytes.reserve(length);
        // SAFETY: the engine fills exactly the `length` bytes that have just been reserved.
        unsafe {
            read(self.part, offset, bytes.spare_capacity_mut().as_mut_ptr().cast(), length);
            bytes.set_len(bytes.len() + length);
        }
    }

    pub fn all(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.append_to(&mut bytes, 0, self.length);
        bytes
    }
}

fn send(bytes: &[u8], is_fatal: bool) {
    // SAFETY: the engine only reads those bytes.
    unsafe { reply(bytes.as_ptr(), bytes.len(), is_fatal) }
}

static BUDGET: AtomicUsize = AtomicUsize::new(usize::MAX);
static USED: AtomicUsize = AtomicUsize::new(0);

/// The libraries size allocations by lengths that they read. This is where all of those are checked.
struct Budgeted;

fn charge(more: usize, less: usize) {
    let used = (USED.load(Relaxed) - less).saturating_add(more);
    if used > BUDGET.load(Relaxed) {
        send(&[], true);
        std::process::abort();
    }
    USED.store(used, Relaxed);
}

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Budgeted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        charge(layout.size(), 0);
        // SAFETY: the caller's promises are those that it asks for.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        USED.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        charge(size, layout.size());
        // SAFETY: as above.
        unsafe { System.realloc(block, layout, size) }
    }
}

#[global_allocator]
static ALLOCATOR: Budgeted = Budgeted;

thread_local! {
    static REPLY: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    static STATE: RefCell<State> = {
        std::panic::set_hook(Box::new(|panic| send(panic.payload_as_str().unwrap_or("a panic").as_bytes(), true)));
        RefCell::default()
    };
}

#[unsafe(no_mangle)]
extern "C" fn answer(request_length: usize, file_length: usize, budget: usize) {
    BUDGET.store(budget, Relaxed);
    REPLY.take();
    let (request, mut out) = (Lent { part: 0, length: request_length }.all(), Writer::default());
    write_error(&mut out, None);
    let file = Lent { part: 1, length: file_length };
    if let Err(error) = STATE.with_borrow_mut(|state| state.answer(&mut Reader(&request), file, &mut out)) {
        out.0.clear();
        write_error(&mut out, Some(error));
    }
    send(&out.0, false);
    REPLY.set(out.0);
}
