//! Frees values that counting references alone would not: those that hold each other, and chains too long for the stack.

use std::any::Any;
use std::cell::{Cell, RefCell};

const MOST_NESTED_DROPS: usize = 32;

/// Something that can come to hold itself, and is emptied when its script ends.
pub trait Holder {
    fn empty(&self);
}

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static WAITING: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

/// Drops the contents of a sequence or a table, or past some depth leaves them to the outermost such call.
pub fn release<T: 'static>(contents: T) {
    let depth = DEPTH.get();
    if depth == MOST_NESTED_DROPS {
        return WAITING.with_borrow_mut(|waiting| waiting.push(Box::new(contents)));
    }
    DEPTH.set(depth + 1);
    drop(contents);
    while depth == 0 && WAITING.with_borrow_mut(Vec::pop).is_some() {}
    DEPTH.set(depth);
}
