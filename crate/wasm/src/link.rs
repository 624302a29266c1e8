//! The parts that `crate/split` cuts from this module, which the worker fetches on first use.
//!
//! Each thread has its own table of functions, and those of the pool never return to take a message. So a part's bytes
//! are kept in the memory that all share, and a thread links them when it first calls one of their functions.

use std::cell::Cell;
use std::sync::OnceLock;

use js_sys::Uint8Array;
use js_sys::WebAssembly::{Instance, Module};
use wasm_bindgen::prelude::*;

use crate::js::{object, text_member};

/// The other formats, analytic SQL, and SPL.
const PARTS: usize = 3;

static CODE: [OnceLock<Vec<u8>>; PARTS] = [const { OnceLock::new() }; PARTS];

thread_local! {
    static IS_LINKED: [Cell<bool>; PARTS] = const { [const { Cell::new(false) }; PARTS] };
}

fn instantiate(part: usize, code: &[u8]) -> Result<(), JsValue> {
    let imports = object(&[("engine", &wasm_bindgen::exports())]);
    Instance::new(&Module::new(&Uint8Array::from(code))?, imports.unchecked_ref())?;
    IS_LINKED.with(|linked| linked[part].set(true));
    Ok(())
}

/// Gives the reason if it cannot, as when the part is that of another build. The number after the last part's is that of
/// the codecs, which need the first.
#[wasm_bindgen(js_name = loadPart)]
pub fn load_part(part: usize, code: Vec<u8>) -> Option<String> {
    let outcome = match part {
        PARTS => crate::codecs::install(code),
        _ => instantiate(part, &code).map(|()| _ = CODE[part].set(code)),
    };
    outcome.err().map(|thrown| text_member(&thrown, "message").unwrap_or_default())
}

#[unsafe(no_mangle)]
extern "C-unwind" fn link_part(part: usize) {
    if !IS_LINKED.with(|linked| linked[part].get()) {
        let code = CODE[part].get().expect("a part is loaded before it is called");
        instantiate(part, code).expect("the coordinator could link it");
    }
}
