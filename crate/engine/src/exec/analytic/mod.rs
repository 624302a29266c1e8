//! The operators of analytic queries, which are loaded on first use.

mod analyze;
pub(super) mod folds;
pub(super) mod nearest;
mod recursion;
mod series;
pub(super) mod window;

pub use analyze::analyze;
pub use recursion::recursive;
pub use series::series;
