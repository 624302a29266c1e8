//! ORDER BY, for all rows or only the first few.

mod full;
mod order;
mod top;

pub use full::sort;
pub use top::top;
