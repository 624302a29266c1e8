//! Quern's stored data: the types, the storage traits, the encodings and the table file.

mod batch;
mod error;
pub mod storage;
mod types;
mod value;

pub use batch::{Batch, array_bytes};
pub use error::{Code, Error, Place, Result};
pub use types::{Field, Physical, Type, same_name};
pub use value::{Value, compare_doubles, double_from_key, double_key};
