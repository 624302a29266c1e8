//! How work shares the machine: the state of one call, the queue of jobs, and the memory budget.

mod call;
pub mod clock;
pub mod codecs;
pub mod growth;
pub mod heap;
mod jobs;
mod memory;
pub mod waits;
mod work;

pub use call::{Call, Host, NativeHost, Part, Stats, Switches};
pub(crate) use jobs::lock;
pub use jobs::{Task, panic_error};
pub use memory::{Memory, Reservation};
pub use work::{Stream, Work};
