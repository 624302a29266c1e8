//! The engine's bindings for the worker in `web/worker`. No other crate knows that JavaScript exists.

#![cfg(target_arch = "wasm32")]

mod allocator;
mod engine;
mod gather;
mod host;
mod indexes;
mod js;
mod operation;
mod opfs;
mod options;
mod pack;
mod query;
mod receive;
mod sources;

pub use host::WorkerHost;
pub use opfs::OpfsDirectory;
#[cfg(feature = "threads")]
pub use wasm_bindgen_rayon::init_thread_pool;
