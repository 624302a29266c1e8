//! Waits on other systems, which must end when their work is called off although nothing else would wake them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Waker;

use quern_store::Result;

thread_local! {
    static WAITING: RefCell<BTreeMap<u64, Waker>> = const { RefCell::new(BTreeMap::new()) };
    static LAST: Cell<u64> = const { Cell::new(0) };
}

struct Wait(u64);

impl Drop for Wait {
    fn drop(&mut self) {
        WAITING.with_borrow_mut(|waiting| waiting.remove(&self.0));
    }
}

/// Has each wait ask again whether it is still wanted.
pub fn wake_waiting() {
    WAITING.take().into_values().for_each(Waker::wake);
}

pub async fn wait_unless<T>(wait: impl Future<Output = Result<T>>, check: impl Fn() -> Result<()>) -> Result<T> {
    let (mut wait, own) = (pin!(wait), Wait(LAST.replace(LAST.get() + 1)));
    poll_fn(|context| {
        check()?;
        WAITING.with_borrow_mut(|waiting| waiting.insert(own.0, context.waker().clone()));
        wait.as_mut().poll(context)
    })
    .await
}
