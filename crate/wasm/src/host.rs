//! The worker's clock, event loop and pool, as the engine sees them.

use std::cell::{Cell, OnceCell};

use async_trait::async_trait;
use js_sys::futures::JsFuture;
use js_sys::{Function, Promise};
use quern_engine::Host;
use wasm_bindgen::prelude::*;

use crate::js::settle;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance)]
    pub fn now() -> f64;

}

pub struct WorkerHost {
    /// Calls its argument from a new task, without a timer's least delay.
    defer: Function,
    threads: Cell<usize>,
    /// Resolves once the module of `crate/split` is linked.
    pub load_extras: OnceCell<Function>,
}

impl WorkerHost {
    pub fn new(defer: Function) -> WorkerHost {
        quern_engine::runtime::clock::set_clock(js_sys::Date::now);
        WorkerHost { defer, threads: Cell::new(1), load_extras: OnceCell::new() }
    }

    /// Only once the pool is up: using rayon any sooner fixes it at one thread.
    pub fn set_threads(&self, threads: usize) {
        self.threads.set(threads);
    }
}

#[async_trait(?Send)]
impl Host for WorkerHost {
    fn now_ms(&self) -> f64 {
        now()
    }

    async fn pause(&self) {
        let defer = &self.defer;
        let resumed = Promise::new(&mut |resolve, _| {
            defer.call1(&JsValue::UNDEFINED, &resolve).expect("deferring does not throw");
        });
        let _ = JsFuture::from(resumed).await;
    }

    async fn load_extras(&self) -> quern_store::Result<()> {
        let loaded = self.load_extras.get().and_then(|load| load.call0(&JsValue::UNDEFINED).ok());
        settle(loaded.expect("the worker gives a loader that does not throw").unchecked_into()).await.map(drop)
    }

    fn threads(&self) -> usize {
        self.threads.get()
    }
}
