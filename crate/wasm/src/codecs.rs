//! Instances of `crate/codecs`. `web/worker/codecs.ts` runs them, because only JavaScript can catch a trap.

use std::sync::OnceLock;

use js_sys::Uint8Array;
use js_sys::WebAssembly::Module;
use quern_engine::runtime::codecs::{self, Instance};
use quern_store::{Code, Result};
use wasm_bindgen::prelude::*;

use crate::js::error_from_js;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = QuernCodecs)]
    type Codecs;
    #[wasm_bindgen(constructor, catch, js_class = QuernCodecs)]
    fn new(module: &Module) -> Result<Codecs, JsValue>;
    #[wasm_bindgen(method, catch, js_class = QuernCodecs)]
    fn answer(this: &Codecs, request: &[u8], file: &[u8], budget: usize) -> Result<Uint8Array, JsValue>;
    #[wasm_bindgen(method, getter, js_class = QuernCodecs)]
    fn bytes(this: &Codecs) -> f64;
}

static CODE: OnceLock<Vec<u8>> = OnceLock::new();

thread_local! {
    static MODULE: std::cell::OnceCell<Module> = const { std::cell::OnceCell::new() };
}

fn compiled(code: &[u8]) -> Result<Module, JsValue> {
    MODULE.with(|module| match module.get() {
        Some(module) => Ok(module.clone()),
        None => Module::new(&Uint8Array::from(code)).map(|new| module.get_or_init(|| new).clone()),
    })
}

#[inline(never)]
pub fn install(code: Vec<u8>) -> Result<(), JsValue> {
    compiled(&code)?;
    CODE.get_or_init(|| code);
    codecs::install(|| {
        let started = compiled(CODE.get().expect("it was set first")).and_then(|module| Codecs::new(&module));
        Ok(Box::new(started.map_err(|thrown| error_from_js(&thrown, Code::Memory))?))
    });
    Ok(())
}

impl Instance for Codecs {
    fn ask(&mut self, request: &[u8], file: &[u8], budget: usize) -> Result<Vec<u8>> {
        Ok(self.answer(request, file, budget).map_err(|thrown| error_from_js(&thrown, Code::Internal))?.to_vec())
    }

    fn memory_bytes(&self) -> usize {
        self.bytes() as usize
    }
}
