//! A fault at each write and flush in turn. The database always opens to the state before or after the call.

use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;
use futures::executor::block_on;
use quern_engine::{Database, WriteMode};
use quern_store::{Result, Type, Value};

use crate::disk::Disk;
use crate::support::{integers, open, run, scan, write};

type State = BTreeMap<String, Vec<Vec<Value>>>;

/// A table and how rows are written to it, or that it is dropped.
const STEPS: [(&str, Option<WriteMode>); 8] = [
    ("a", Some(WriteMode::Create)),
    ("a", Some(WriteMode::Append)),
    ("b", Some(WriteMode::Replace)),
    ("a", Some(WriteMode::Append)),
    ("a", Some(WriteMode::Replace)),
    ("b", None),
    ("a", Some(WriteMode::Append)),
    ("c", Some(WriteMode::Create)),
];

fn values(step: usize) -> impl Iterator<Item = i64> {
    (0..50 + step as i64).map(move |row| row * row * (step as i64 + 1))
}

fn perform(database: &Database, step: usize) -> Result<()> {
    match STEPS[step] {
        (name, Some(mode)) => write(database, name, mode, vec![(Type::Integer, integers(values(step)))]),
        (name, None) => block_on(database.drop_table(name)),
    }
}

fn after(mut state: State, step: usize) -> State {
    let (name, mode) = STEPS[step];
    let kept = state.remove(name).filter(|_| mode == Some(WriteMode::Append)).unwrap_or_default();
    if mode.is_some() {
        state.insert(
            name.to_owned(),
            kept.into_iter().chain(values(step).map(|value| vec![Value::Int(value)])).collect(),
        );
    }
    state
}

fn state_of(database: &Database) -> State {
    let read = |name: String| (name.clone(), run(database, scan(database, &name).unwrap()).unwrap());
    database.table_names().into_iter().map(read).collect()
}

fn assert_recovers(disk: &Disk, allowed: &[&State]) {
    for seed in 0..12 {
        let crashed = disk.crashed(&mut Rng::with_seed(seed));
        let state = state_of(&open(crashed.clone()).unwrap());
        assert!(allowed.contains(&&state), "seed {seed}");
        assert_eq!(crashed.names().len(), 1 + state.len(), "files that no table uses are removed");
    }
}

#[test]
fn a_crash_at_any_point_loses_no_commit() {
    for fault in 0.. {
        let disk = Rc::new(Disk::default());
        disk.faults.failing.set((fault, usize::MAX));
        let (mut before, mut next) = (State::new(), State::new());
        if let Ok(database) = open(disk.clone()) {
            for step in 0..STEPS.len() {
                next = after(before.clone(), step);
                if perform(&database, step).is_err() {
                    break;
                }
                before = next.clone();
            }
        }
        assert_recovers(&disk, &[&before, &next]);
        if disk.faults.operations.get() <= fault {
            return assert!(fault > 60);
        }
    }
}

#[test]
fn a_failed_call_changes_nothing_and_the_next_one_works() {
    for (fault, length) in (7..100).flat_map(|fault| [(fault, 1), (fault, 2), (fault, 3)]) {
        let disk = Rc::new(Disk::default());
        disk.faults.failing.set((fault, fault + length));
        let (database, mut state) = (open(disk.clone()).unwrap(), State::new());
        for step in 0..STEPS.len() {
            let next = after(state.clone(), step);
            for attempt in 0.. {
                if perform(&database, step).is_ok() {
                    break;
                }
                assert!(attempt < length && state_of(&database) == state);
                // A lone fault can always be undone.
                assert_recovers(&disk, &[&state, if length == 1 { &state } else { &next }]);
            }
            state = next;
            assert!(state_of(&database) == state);
        }
        assert_recovers(&disk, &[&state]);
    }
}
