//! Other people's files, read into batches and written from them.

pub mod any;
pub mod btx;
pub mod cells;
pub mod csv;
pub mod ctx;
pub mod detect;
pub mod exchange;
pub mod json;
mod tagged;
pub mod text;
pub mod untyped;
pub mod zone;
