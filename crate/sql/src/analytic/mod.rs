//! The clauses of analytic queries. Their code is loaded on first use, so [`crate::source::Source::need_analytics`] comes
//! before any call into it.

pub mod describe;
pub mod grouping;
pub mod subquery;
pub mod tables;
pub mod window;
pub mod with;
