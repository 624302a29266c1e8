//! One queue of jobs, worked on by rayon's pool and by the coordinator while it waits.
//!
//! Because the coordinator helps, a small query never waits for a thread to wake, and the build without threads runs
//! the same code with no pool at all.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use quern_store::{Error, Result, error};

/// The longest that the coordinator sleeps before it looks at its clock and the queue again.
const NAP: Duration = Duration::from_millis(2);
/// Polls before a thread sleeps. Waking takes longer than most jobs of a short query.
const SPINS: usize = 2000;

/// Runs one step and says whether the job is over.
type Step = Box<dyn FnMut() -> bool + Send>;

struct Queue {
    jobs: VecDeque<Step>,
    /// Pool threads now working through `jobs`.
    helpers: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { jobs: VecDeque::new(), helpers: 0 });

/// Locks, even after a panic elsewhere: that panic fails its own call, and nothing of that call is used again.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Outcome<T> {
    result: Mutex<Option<Result<T>>>,
    done: AtomicBool,
    wake: Condvar,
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
            shared.wake.notify_one();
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
            let next = lock(&QUEUE).jobs.pop_front();
            if let Some(mut job) = next {
                if !job() {
                    enqueue(self.helpers, |jobs| jobs.push_front(job));
                }
            } else if !spin_until(|| self.is_done()) {
                let result = lock(&self.outcome.result);
                if result.is_none() {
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
    if queue.helpers < helpers {
        queue.helpers += 1;
        drop(queue);
        rayon::spawn(help);
    }
}

fn help() {
    loop {
        let mut queue = lock(&QUEUE);
        let Some(mut job) = queue.jobs.pop_front() else {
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
