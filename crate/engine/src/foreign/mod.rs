//! Reads Parquet files and esProc's composite tables in place. Nothing here may be called before
//! [`crate::runtime::Part::Files`] is loaded.

pub mod ctx;
pub mod parquet;
