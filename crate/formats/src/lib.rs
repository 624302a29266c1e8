//! Other people's files, read into batches and written from them.

pub mod any;
pub mod text;
