//! SPL and the reader of `.ctx` files are a module of their own, which `crate/split` cuts from this one and the worker
//! fetches on first use.
//!
//! Each thread has its own table of functions, and those of the pool never return to take a message. So the module's
//! bytes are kept in the memory that all share, and a thread links them when it first calls one of their functions.

use std::cell::Cell;
use std::sync::OnceLock;

use js_sys::Uint8Array;
use js_sys::WebAssembly::{Instance, Module};
use wasm_bindgen::prelude::*;

use crate::js::{object, text_member};

static CODE: OnceLock<Vec<u8>> = OnceLock::new();

thread_local! {
    static IS_LINKED: Cell<bool> = const { Cell::new(false) };
}

fn instantiate(code: &[u8]) -> Result<(), JsValue> {
    let imports = object(&[("engine", &wasm_bindgen::exports())]);
    Instance::new(&Module::new(&Uint8Array::from(code))?, imports.unchecked_ref()).map(|_| IS_LINKED.set(true))
}

/// Gives the reason if it cannot, as when the module is that of another build.
#[wasm_bindgen(js_name = loadSpl)]
pub fn load_spl(code: Vec<u8>) -> Option<String> {
    instantiate(&code)
        .map(|()| CODE.get_or_init(|| code))
        .err()
        .map(|thrown| text_member(&thrown, "message").unwrap_or_default())
}

#[unsafe(no_mangle)]
extern "C-unwind" fn link_spl() {
    if !IS_LINKED.get() {
        instantiate(CODE.get().expect("SPL is loaded before it is called")).expect("the coordinator could link it");
    }
}
