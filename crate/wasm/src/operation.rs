//! A future that the worker polls itself.
//!
//! Unlike a promise, it starts in the task that asked for it, can be dropped, and lets the worker see a trap.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use futures::future::LocalBoxFuture;
use js_sys::{Array, Function};
use quern_engine::Call;
use quern_engine::runtime::panic_error;
use quern_store::Result;
use wasm_bindgen::prelude::*;

use crate::js::error_to_js;

thread_local! {
    /// A waker must be `Send` and a JavaScript function is not, so wakers hold a key to this map. Only the
    /// coordinator's promises wake an operation; jobs on the pool never do.
    static CALLBACKS: RefCell<BTreeMap<u64, Function>> = RefCell::default();
    static LAST_KEY: Cell<u64> = const { Cell::new(0) };
}

struct Key(u64);

impl Wake for Key {
    fn wake(self: Arc<Key>) {
        if let Some(callback) = CALLBACKS.with_borrow(|callbacks| callbacks.get(&self.0).cloned()) {
            callback.call0(&JsValue::UNDEFINED).expect("scheduling a poll does not throw");
        }
    }
}

#[wasm_bindgen]
pub struct Operation {
    future: AssertUnwindSafe<LocalBoxFuture<'static, Result<JsValue>>>,
    call: AssertUnwindSafe<Rc<Call>>,
    key: Arc<Key>,
}

impl Operation {
    pub fn new(call: Rc<Call>, future: impl Future<Output = Result<JsValue>> + 'static) -> Operation {
        LAST_KEY.set(LAST_KEY.get() + 1);
        let key = Arc::new(Key(LAST_KEY.get()));
        Operation { future: AssertUnwindSafe(Box::pin(future)), call: AssertUnwindSafe(call), key }
    }
}

#[wasm_bindgen]
impl Operation {
    /// Says whether it is over, and has then added to `outcome` its value, or `undefined` and its error. Until then it calls
    /// `wake` when it is worth polling again; `wake` must not poll at once.
    ///
    /// The outcome is not returned, because Node 20 aborts if it deoptimises the caller of an export that returns an object.
    pub fn poll(&mut self, wake: Function, outcome: &Array) -> bool {
        CALLBACKS.with_borrow_mut(|callbacks| callbacks.insert(self.key.0, wake));
        let waker = Waker::from(self.key.clone());
        let poll = catch_unwind(AssertUnwindSafe(|| self.future.as_mut().poll(&mut Context::from_waker(&waker))));
        match poll.unwrap_or_else(|panic| Poll::Ready(Err(panic_error(panic)))) {
            Poll::Pending => return false,
            Poll::Ready(Ok(value)) => outcome.set(0, value),
            Poll::Ready(Err(error)) => outcome.set(1, error_to_js(&error)),
        }
        true
    }

    pub fn abort(&self) {
        self.call.abort();
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        CALLBACKS.with_borrow_mut(|callbacks| callbacks.remove(&self.key.0));
    }
}
