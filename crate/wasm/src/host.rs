//! The worker's clock, event loop and pool, as the engine sees them.

use std::cell::{Cell, OnceCell};

use async_trait::async_trait;
use js_sys::futures::JsFuture;
use js_sys::{Function, Promise};
use quern_engine::Host;
use quern_engine::runtime::{Part, clock};
use quern_formats::zone::Zone;
use quern_store::storage::ByteStream;
use wasm_bindgen::prelude::*;

use crate::js::settle;
use crate::sources::{Inflated, Inflater};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance)]
    pub fn now() -> f64;

    #[wasm_bindgen(typescript_type = "unknown")]
    pub type Services;
    /// Resolves once that part is linked.
    #[wasm_bindgen(method)]
    fn load(this: &Services, part: &str) -> Promise;
    #[wasm_bindgen(method)]
    fn inflater(this: &Services) -> Inflater;
    /// As [`zone`] takes them, if there is such a zone.
    #[wasm_bindgen(method)]
    fn offsets(this: &Services, zone: &str) -> Option<Vec<f64>>;
}

thread_local! {
    /// The coordinator's.
    static SERVICES: OnceCell<Services> = const { OnceCell::new() };
}

pub fn set_services(services: Services) {
    SERVICES.with(|own| _ = own.set(services));
    clock::set_zones(|name| with_services(|services| services.offsets(name)).map(|offsets| zone(&offsets)));
}

fn with_services<T>(ask: impl FnOnce(&Services) -> T) -> T {
    SERVICES.with(|own| ask(own.get().expect("the worker gives them as soon as the database is open")))
}

/// `offsets` has each instant at which the zone's offset changes, and then that offset, in milliseconds.
pub fn zone(offsets: &[f64]) -> Zone {
    Zone::new(offsets.chunks(2).map(|change| (1000 * change[0] as i64, 1000 * change[1] as i64)).collect())
}

pub struct WorkerHost {
    /// Calls its argument from a new task, without a timer's least delay.
    defer: Function,
    threads: Cell<usize>,
}

impl WorkerHost {
    pub fn new(defer: Function) -> WorkerHost {
        clock::set_clock(js_sys::Date::now);
        WorkerHost { defer, threads: Cell::new(1) }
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

    async fn load(&self, part: Part) -> quern_store::Result<()> {
        settle(with_services(|services| services.load(["files", "codecs", "analytics"][part as usize]))).await.map(drop)
    }

    fn inflate(&self, source: Box<dyn ByteStream>) -> Box<dyn ByteStream> {
        Box::new(Inflated { source, inflater: with_services(Services::inflater) })
    }

    fn threads(&self) -> usize {
        self.threads.get()
    }
}
