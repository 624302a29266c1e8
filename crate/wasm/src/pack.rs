//! A result on its way to the page, laid out as `web/values/packed.ts` describes. Small parts share one buffer, because
//! making, sending and receiving a buffer costs more than finding a row.

use bytemuck::{Pod, bytes_of, cast_slice};
use js_sys::{Array, ArrayBuffer, Uint8Array};
use quern_store::{Result, error};
use wasm_bindgen::prelude::*;

/// A part of at least this size gets a buffer of its own, which the page can hand out without a copy.
const OWN_BUFFER_BYTES: f64 = 16384.0;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(extends = Uint8Array, js_name = Uint8Array)]
    type Bytes;
    #[wasm_bindgen(constructor, catch, js_class = Uint8Array)]
    fn allocate(length: f64) -> Result<Bytes, JsValue>;
    #[wasm_bindgen(method, js_class = Uint8Array, js_name = set)]
    fn copy_in(this: &Bytes, bytes: &[u8], offset: f64);
}

fn allocate(length: f64) -> Result<Bytes> {
    Bytes::allocate(length)
        .map_err(|_| error!(Memory, "the result is too large to hold at once; read it with db.stream"))
}

#[derive(Default)]
pub struct Pack {
    shared: Vec<u8>,
    own: Vec<ArrayBuffer>,
    /// The part being filled and the bytes in it so far, if it has its own buffer.
    filling: Option<(Bytes, f64)>,
}

impl Pack {
    pub fn number(&mut self, number: f64) {
        self.align();
        self.shared.extend_from_slice(bytes_of(&number));
    }

    /// Starts a part, which [`Pack::append`] must then fill exactly.
    pub fn begin(&mut self, count: usize, width: usize) -> Result<()> {
        let length = count as f64 * width as f64;
        self.filling = (length >= OWN_BUFFER_BYTES).then(|| allocate(length)).transpose()?.map(|bytes| (bytes, 0.0));
        self.own.extend(self.filling.as_ref().map(|(bytes, _)| bytes.buffer()));
        self.number(if self.filling.is_some() { -1.0 } else { length });
        Ok(())
    }

    pub fn append<T: Pod>(&mut self, values: &[T]) {
        match &mut self.filling {
            Some((bytes, filled)) => {
                bytes.copy_in(cast_slice(values), *filled);
                *filled += size_of_val(values) as f64;
            }
            None => self.shared.extend_from_slice(cast_slice(values)),
        }
    }

    pub fn part(&mut self, bytes: &[u8]) -> Result<()> {
        self.begin(bytes.len(), 1)?;
        self.append(bytes);
        Ok(())
    }

    fn align(&mut self) {
        self.shared.resize(self.shared.len().next_multiple_of(8), 0);
    }

    pub fn finish(mut self, heading: &str) -> Result<JsValue> {
        self.align();
        let shared = allocate(self.shared.len() as f64)?;
        shared.copy_in(&self.shared, 0.0);
        let packed = Array::of2(&heading.into(), &shared.buffer());
        for buffer in &self.own {
            packed.push(buffer);
        }
        Ok(packed.into())
    }
}
