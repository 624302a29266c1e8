//! ORDER BY: of all rows, of only the first few, or of inputs that are each in order.

mod cutoff;
mod full;
mod merge;
mod order;
mod passes;
mod spill;
mod top;

pub use full::concat;
pub use merge::merge;
pub use order::first_rows;
pub use spill::{sort, sort_plan};
pub use top::top;
