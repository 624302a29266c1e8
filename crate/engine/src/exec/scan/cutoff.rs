//! A condition that a top-N tightens while its scan runs: only rows that beat the worst one kept are wanted.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use quern_store::Value;
use quern_store::column::Summary;

use super::condition::Condition;
use crate::expr::Expr;
use crate::plan::SortKey;
use crate::runtime::lock;

pub struct Cutoff {
    /// The first sort key, if it is a column of the table. The scan starts where that is best.
    pub(super) leading: Option<SortKey>,
    version: AtomicUsize,
    condition: Mutex<Option<Arc<Condition>>>,
}

impl Cutoff {
    pub fn new(leading: Option<SortKey>) -> Arc<Cutoff> {
        Arc::new(Cutoff { leading, version: AtomicUsize::new(0), condition: Mutex::new(None) })
    }

    /// `condition` names the table's columns.
    pub fn tighten(&self, condition: Expr) {
        let condition = Arc::new(Condition::all(&[condition]));
        let mut current = lock(&self.condition);
        *current = Some(condition);
        self.version.fetch_add(1, Relaxed);
    }

    /// The condition and its version, unless that is `seen`. Versions start at one.
    pub(super) fn newer_than(&self, seen: usize) -> Option<(usize, Arc<Condition>)> {
        if self.version.load(Relaxed) == seen {
            return None;
        }
        let current = lock(&self.condition);
        Some((self.version.load(Relaxed), current.clone()?))
    }
}

/// Puts first the items that may hold the best rows for `key`.
pub(super) fn best_first<T>(items: Vec<T>, key: SortKey, summary_of: impl Fn(&T) -> Option<Summary>) -> Vec<T> {
    let best = |item: &T| match summary_of(item) {
        Some(summary) if !(key.nulls_first && summary.nulls > 0) => {
            if key.descending {
                summary.max
            } else {
                summary.min
            }
        }
        _ => Value::Null,
    };
    let mut keyed: Vec<(Value, T)> = items.into_iter().map(|item| (best(&item), item)).collect();
    keyed.sort_by(|(a, _), (b, _)| key.compare(a, b));
    keyed.into_iter().map(|(_, item)| item).collect()
}
