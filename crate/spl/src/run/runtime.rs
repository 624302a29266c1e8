//! What all the tasks of one running script share.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::task::Poll;

use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt};
use quern_engine::exec::Context;
use quern_engine::runtime::heap;
use quern_engine::runtime::waits::{wait_unless, wake_waiting};
use quern_engine::{Call, Database};
use quern_formats::zone::Zone;
use quern_store::{Result, bail};

use super::Function;
use crate::syntax::Symbols;
use crate::value::{Holder, Seq, Table, Val};

/// Steps between two looks at the clock.
const TICKS: u32 = 16;
/// Growth of the heap after which it is held against the limit again.
const HEAP_STEP: usize = 1 << 20;

/// Turns bytes in the encoding of that name into text.
pub type Decoder = fn(&str, &[u8]) -> Result<String>;

pub struct Runtime {
    pub database: Database,
    pub call: Rc<Call>,
    pub zone: Arc<Zone>,
    pub decoder: Decoder,
    /// Work on fewer rows in memory than this is not worth lowering. At its most, nothing is ever lowered.
    pub least_lowered: usize,
    pub symbols: Symbols,
    /// Set by `end`, whose error is then no failure.
    pub has_ended: Cell<bool>,
    /// The calls of `eval` that are under way.
    pub evals: Cell<usize>,
    /// The flags that stop the strand which is being polled, each for a failure of another beside it.
    stops: RefCell<Vec<Rc<Cell<bool>>>>,
    pub(super) library: Vec<&'static Function>,
    ticks: Cell<u32>,
    heap_seen: Cell<usize>,
    /// The strand that is being polled, and how many there have been.
    strand: Cell<usize>,
    strands: Cell<usize>,
    /// A call that the strand is to run before it polls the caller again.
    called: Cell<Option<LocalBoxFuture<'static, ()>>>,
    holders: RefCell<Vec<Weak<dyn Holder>>>,
    /// What strands are writing, by name.
    writers: RefCell<BTreeMap<String, Weak<Turn>>>,
}

/// Lets one strand at a time use a cursor, a channel or a file.
#[derive(Default)]
pub struct Turn(Cell<Option<usize>>);

pub struct Taken(Rc<Turn>);

impl Drop for Taken {
    fn drop(&mut self) {
        self.0.0.set(None);
    }
}

/// Drops its futures from the last, so that no drop recurses through all of them.
struct Calls(Vec<LocalBoxFuture<'static, ()>>);

impl Drop for Calls {
    fn drop(&mut self) {
        while self.0.pop().is_some() {}
    }
}

async fn yield_once(wakes: bool) {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        } else if wakes {
            context.waker().wake_by_ref();
        }
        Poll::Pending
    })
    .await
}

impl Runtime {
    pub fn new(
        database: Database,
        call: Rc<Call>,
        zone: Zone,
        decoder: Decoder,
        least_lowered: usize,
        library: Vec<&'static Function>,
    ) -> Runtime {
        let (symbols, ticks, heap_seen, strand, strands, called, holders, writers) = Default::default();
        let (zone, (has_ended, evals, stops)) = (Arc::new(zone), Default::default());
        Runtime {
            database,
            call,
            zone,
            decoder,
            least_lowered,
            symbols,
            has_ended,
            evals,
            stops,
            library,
            ticks,
            heap_seen,
            strand,
            strands,
            called,
            holders,
            writers,
        }
    }

    pub fn lowers(&self) -> bool {
        self.least_lowered < usize::MAX
    }

    pub fn context(&self) -> Context {
        Context::new(&self.database, &self.call)
    }

    /// Every loop calls this in each round, so that it can be aborted and is held to the memory limit.
    #[inline]
    pub async fn tick(&self) -> Result<()> {
        if heap::bytes().abs_diff(self.heap_seen.get()) > HEAP_STEP {
            self.heap_seen.set(heap::bytes());
            self.database.make_room(0)?;
        }
        self.ticks.set((self.ticks.get() + 1) % TICKS);
        if self.ticks.get() == 0 { Box::pin(self.look_around()).await } else { Ok(()) }
    }

    fn check_stops(&self) -> Result<()> {
        if self.stops.borrow().iter().any(|stop| stop.get()) {
            bail!(Aborted, "another task has failed");
        }
        self.call.check_abort()
    }

    async fn look_around(&self) -> Result<()> {
        self.check_stops()?;
        self.call.breathe().await
    }

    /// Waits for another system, unless the script is aborted or a task beside this one fails.
    pub async fn waiting<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        wait_unless(wait, || self.check_stops()).await
    }

    /// Like [`Runtime::tick`], after work on many rows.
    pub async fn breathe(&self) -> Result<()> {
        self.ticks.set(TICKS - 1);
        self.tick().await
    }

    /// Comes before so many values are made at once.
    pub fn make_room(&self, values: usize) -> Result<()> {
        let bytes = values.saturating_mul(size_of::<Val>());
        if bytes > HEAP_STEP { self.database.make_room(bytes) } else { Ok(()) }
    }

    /// Runs work that may go on beside other such work. Whatever evaluates expressions does so within a strand.
    pub async fn strand<T>(&self, work: impl Future<Output = T>) -> T {
        let (mut work, mut calls, number) = (pin!(work), Calls(Vec::new()), self.strands.get() + 1);
        self.strands.set(number);
        poll_fn(|context| {
            loop {
                let outer = self.strand.replace(number);
                let poll = match calls.0.last_mut() {
                    Some(call) => call.as_mut().poll(context).map(|()| None),
                    None => work.as_mut().poll(context).map(Some),
                };
                self.strand.set(outer);
                match poll {
                    Poll::Ready(Some(value)) => return Poll::Ready(value),
                    Poll::Ready(None) => drop(calls.0.pop()),
                    Poll::Pending if let Some(call) = self.called.take() => calls.0.push(call),
                    Poll::Pending => return Poll::Pending,
                }
            }
        })
        .await
    }

    /// Runs each in a strand of its own, so many at once. A failure stops the others, which take back their writes.
    pub async fn together<T>(&self, all: Vec<LocalBoxFuture<'_, Result<T>>>, at_once: usize) -> Result<Vec<T>> {
        let (stop, failure) = (Rc::new(Cell::new(false)), Cell::new(None));
        let stoppable = async |(number, work): (usize, LocalBoxFuture<'_, Result<T>>)| {
            let mut work = pin!(self.strand(work));
            let poll = |context: &mut std::task::Context<'_>| {
                self.stops.borrow_mut().push(stop.clone());
                let poll = work.as_mut().poll(context);
                self.stops.borrow_mut().pop();
                poll
            };
            let outcome = if stop.get() { return None } else { poll_fn(poll).await };
            outcome
                .map_err(|error| (!stop.replace(true)).then(|| (failure.set(Some(error)), wake_waiting())))
                .ok()
                .map(|value| (number, value))
        };
        let done = futures::stream::iter(all.into_iter().enumerate())
            .map(&stoppable)
            .buffer_unordered(at_once)
            .collect::<Vec<_>>()
            .await;
        let mut done: Vec<(usize, T)> = done.into_iter().flatten().collect();
        done.sort_by_key(|(number, _)| *number);
        failure.take().map_or(Ok(done.into_iter().map(|(_, value)| value).collect()), Err)
    }

    /// Has the strand poll `call` directly, so that a script's recursion takes no room on the machine's stack.
    pub async fn descend(&self, call: impl Future<Output = Result<Val>> + 'static) -> Result<Val> {
        let outcome = Rc::new(Cell::new(None));
        let own = outcome.clone();
        self.called.set(Some(call.map(move |value| own.set(Some(value))).boxed_local()));
        yield_once(false).await;
        outcome.take().expect("a caller is polled only once its call is over")
    }

    /// Waits until no other strand has the turn. `what` is in use by this one if it has.
    pub async fn take(&self, turn: &Rc<Turn>, what: &str) -> Result<Taken> {
        while let Some(holder) = turn.0.get() {
            if holder == self.strand.get() {
                bail!(Argument, "{what} is used by an expression that it is itself evaluating");
            }
            self.call.pause().await.and(self.look_around().await)?;
            yield_once(true).await;
        }
        turn.0.set(Some(self.strand.get()));
        Ok(Taken(turn.clone()))
    }

    /// The turn to write the file or table of that name.
    pub async fn writing(&self, name: &str) -> Result<Taken> {
        let turn = {
            let mut writers = self.writers.borrow_mut();
            writers.retain(|_, turn| turn.strong_count() > 0);
            let known = writers.entry(name.to_ascii_lowercase()).or_default();
            let turn = known.upgrade().unwrap_or_default();
            *known = Rc::downgrade(&turn);
            turn
        };
        self.take(&turn, &format!("the write to {name}")).await
    }

    pub fn watch(&self, holder: Weak<dyn Holder>) {
        let mut holders = self.holders.borrow_mut();
        if holders.len() == holders.capacity() {
            holders.retain(|holder| holder.strong_count() > 0);
            let room = holders.len();
            holders.reserve(room);
        }
        holders.push(holder);
    }

    /// For a sequence that is given a member after it was made.
    pub fn watch_sequence(&self, seq: &Seq) {
        seq.watch().into_iter().for_each(|holder| self.watch(holder));
    }

    /// For a table that is given a value after it was made.
    pub fn watch_table(&self, table: &Rc<Table>) {
        if !table.is_watched.replace(true) {
            self.watch(Rc::downgrade(table) as _);
        }
    }

    /// Frees the values that hold each other.
    pub fn end(&self) {
        self.holders.take().iter().filter_map(Weak::upgrade).for_each(|holder| holder.empty());
    }
}
