//! SQL from text to rows, on a database in memory.

mod golden;
mod keys;
mod limits;
mod lists;
mod parameters;
mod reference;
mod session;
mod statements;
