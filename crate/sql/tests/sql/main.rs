//! SQL from text to rows, on a database in memory.

mod golden;
mod limits;
mod parameters;
mod reference;
mod session;
