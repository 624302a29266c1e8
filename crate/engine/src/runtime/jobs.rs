//! One queue of jobs, worked on by rayon's pool and by the coordinator while it waits.
//!
//! Because the coordinator helps, a small query never waits for a thread to wake, and the build without threads runs
//! the same code with no pool at all.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use quern_store::{Error, Result, error};

/// The longest that the coordinator sleeps before it looks at its clock and the queue again.
const NAP: Duration = Duration::from_millis(2);
/// Polls before a thread sleeps. Waking takes longer than most jobs of a short query.
const SPINS: usize = if cfg!(target_arch = "wasm32") { 100_000 } else { 2000 };
/// Tries for a lock before a thread sleeps on it. Most are held for well under a microsecond.
const LOCK_TRIES: usize = 400;

/// Runs one step and says whether the job is over.
type Step = Box<dyn FnMut() -> bool + Send>;

struct Queue {
    jobs: VecDeque<Step>,
    /// Pool threads now working through `jobs`.
    helpers: usize,
}

impl Queue {
    fn pop(&mut self) -> Option<Step> {
        QUEUED.store(self.jobs.len().saturating_sub(1), Relaxed);
        self.jobs.pop_front()
    }
}

/// The length of the queue, for threads that poll it without the lock.
static QUEUED: AtomicUsize = AtomicUsize::new(0);
static QUEUE: Mutex<Queue> = Mutex::new(Queue { jobs: VecDeque::new(), helpers: 0 });

/// Locks, even after a panic elsewhere: that panic fails its own call, and nothing of that call is used again.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let guard = (0..LOCK_TRIES)
        .find_map(|_| mutex.try_lock().ok())
        .unwrap_or_else(|| mutex.lock().unwrap_or_else(PoisonError::into_inner));
    super::growth::catch_up();
    guard
}

struct Outcome<T> {
    result: Mutex<Option<Result<T>>>,
    done: AtomicBool,
    wake: Condvar,
    /// Changed only under the lock of `result`. Waking costs a call into the runtime even if nobody sleeps.
    is_awaited: AtomicBool,
    abandoned: AtomicBool,
}

/// A queued job. Dropping it cancels the steps that have not begun.
pub struct Task<T> {
    outcome: Arc<Outcome<T>>,
    /// The job itself, when no pool thread may take it.
    private: Option<Mutex<Step>>,
    helpers: usize,
}

impl<T: Send + 'static> Task<T> {
    pub(super) fn spawn(
        step: impl FnMut() -> Result<Option<T>> + Send + 'static,
        aborted: Arc<AtomicBool>,
        helpers: usize,
    ) -> Task<T> {
        let outcome = Arc::new(Outcome {
            result: Mutex::new(None),
            done: AtomicBool::new(false),
            wake: Condvar::new(),
            is_awaited: AtomicBool::new(false),
            abandoned: AtomicBool::new(false),
        });
        let shared = outcome.clone();
        let mut step = Some(step);
        let job: Step = Box::new(move || {
            let Some(run) = step.as_mut() else { return true };
            let result = if shared.abandoned.load(Relaxed) || aborted.load(Relaxed) {
                Err(error!(Aborted, "the call was aborted"))
            } else {
                catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| Err(panic_error(panic)))
            };
            let Some(result) = result.transpose() else { return false };
            // What the job held is let go before anyone sees it done.
            step = None;
            *lock(&shared.result) = Some(result);
            shared.done.store(true, Relaxed);
            if shared.is_awaited.load(Relaxed) {
                shared.wake.notify_one();
            }
            true
        });
        if helpers == 0 {
            return Task { outcome, private: Some(Mutex::new(job)), helpers };
        }
        enqueue(helpers, |jobs| jobs.push_back(job));
        Task { outcome, private: None, helpers }
    }
}

impl<T> Task<T> {
    pub fn is_done(&self) -> bool {
        self.outcome.done.load(Relaxed)
    }

    /// Takes the result if it is there; otherwise runs one step of some job, or sleeps briefly.
    pub(super) fn advance(&self) -> Option<Result<T>> {
        if let Some(job) = &self.private {
            lock(job)();
        } else if !self.is_done() {
            let next = lock(&QUEUE).pop();
            if let Some(mut job) = next {
                if !job() {
                    enqueue(self.helpers, |jobs| jobs.push_front(job));
                }
            } else if !spin_until(|| self.is_done()) {
                let result = lock(&self.outcome.result);
                if result.is_none() {
                    self.outcome.is_awaited.store(true, Relaxed);
                    drop(self.outcome.wake.wait_timeout(result, NAP));
                }
            }
        }
        lock(&self.outcome.result).take()
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.outcome.abandoned.store(true, Relaxed);
    }
}

fn spin_until(ready: impl Fn() -> bool) -> bool {
    (0..SPINS).any(|_| {
        std::hint::spin_loop();
        ready()
    })
}

fn enqueue(helpers: usize, push: impl FnOnce(&mut VecDeque<Step>)) {
    let mut queue = lock(&QUEUE);
    push(&mut queue.jobs);
    QUEUED.store(queue.jobs.len(), Relaxed);
    if queue.helpers < helpers {
        queue.helpers += 1;
        drop(queue);
        rayon::spawn(help);
    }
}

fn help() {
    loop {
        spin_until(|| QUEUED.load(Relaxed) > 0);
        let mut queue = lock(&QUEUE);
        let Some(mut job) = queue.pop() else {
            queue.helpers -= 1;
            return;
        };
        drop(queue);
        while !job() {}
    }
}

/// What a caught panic is reported as.
pub fn panic_error(panic: Box<dyn Any + Send>) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    error!(Internal, "a fault in Quern stopped this call: {}", message.unwrap_or("unknown panic"))
}
