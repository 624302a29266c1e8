//! Recent statements, so that a repeated text is not parsed again.
//!
//! A tree depends on its text alone. Tables, parameters and the time are bound afresh for each run, so nothing here can
//! go stale.

use std::cell::RefCell;
use std::rc::Rc;

use quern_store::Result;

use crate::parse::{Parsed, parse};
use crate::statement::{self, Statement};

const MOST_STATEMENTS: usize = 128;
const MOST_BYTES: usize = 8 << 20;
/// A longer text with no parameter by position most likely holds its own data, and will not come again.
const SHORT_TEXT: usize = 4096;

type Entry = (Box<str>, Rc<Parsed<Statement>>);

thread_local! {
    /// The one used last comes last.
    static RECENT: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

pub fn statement(text: &str) -> Result<Rc<Parsed<Statement>>> {
    RECENT.with_borrow_mut(|recent| {
        if let Some(at) = recent.iter().rposition(|(known, _)| **known == *text) {
            let parsed = recent[at].1.clone();
            recent[at..].rotate_left(1);
            return Ok(parsed);
        }
        let parsed = Rc::new(parse(text, statement::statement)?);
        if parsed.notes.bytes <= MOST_BYTES && (text.len() <= SHORT_TEXT || parsed.notes.positions > 0) {
            recent.push((text.into(), parsed.clone()));
            let mut bytes: usize = recent.iter().map(|(_, parsed)| parsed.notes.bytes).sum();
            while recent.len() > MOST_STATEMENTS || bytes > MOST_BYTES {
                bytes -= recent.remove(0).1.notes.bytes;
            }
        }
        Ok(parsed)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_kept_through(others: impl Iterator<Item = String>) -> bool {
        let first = statement("select ?").unwrap();
        others.for_each(|text| drop(statement(&text).unwrap()));
        Rc::ptr_eq(&first, &statement("select ?").unwrap())
    }

    #[test]
    fn a_statement_is_kept_until_others_take_its_room() {
        assert!(is_kept_through((1..MOST_STATEMENTS).map(|n| format!("select {n}"))));
        assert!(!is_kept_through((0..MOST_STATEMENTS).map(|n| format!("select -{n}"))));
        let long = "x".repeat(MOST_BYTES / 8);
        assert!(is_kept_through((0..5).map(|n| format!("select {n}, '{long}'"))));
        assert!(!is_kept_through((0..5).map(|n| format!("select {n}, '{long}', ?"))));
    }
}
