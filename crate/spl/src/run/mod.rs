//! Evaluates expressions one value at a time.

mod eval;
mod invocation;
mod runtime;
mod scope;

pub use invocation::{Function, Invocation};
pub use runtime::{Decoder, Runtime, Taken, Turn};
pub use scope::{Frame, Loop, Scope};
