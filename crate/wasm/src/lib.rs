//! The engine's bindings for the worker in `web/worker`. No other crate knows that JavaScript exists.

#![cfg(target_arch = "wasm32")]

mod allocator;
mod codecs;
mod connectors;
mod engine;
mod export;
mod files;
mod folder;
mod gather;
mod host;
mod js;
mod link;
mod operation;
mod options;
mod pack;
mod query;
mod receive;
mod sources;
mod spl;
mod tables;

pub use folder::Folder;
pub use host::WorkerHost;
#[cfg(feature = "threads")]
pub use wasm_bindgen_rayon::init_thread_pool;
