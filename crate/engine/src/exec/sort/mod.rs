//! ORDER BY: of all rows, of only the first few, or of inputs that are each in order.

mod full;
mod merge;
mod order;
mod spill;
mod top;

pub use merge::merge;
pub use spill::sort;
pub use top::top;
