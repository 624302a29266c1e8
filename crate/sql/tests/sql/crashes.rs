//! A fault at each write and flush in turn. The database always opens to the state before or after the call.

use std::rc::Rc;

use fastrand::Rng;
use quern_engine::DatabaseOptions;
use quern_sql::Params;
use quern_store::Result;

use crate::disk::Disk;
use crate::session::Session;

const STEPS: [&str; 25] = [
    "create table a (k int primary key, v text, w int)",
    "insert into a values (1, 'one', 1), (5, 'five', 5), (9, 'nine', 9)",
    "create index by_v on a (v)",
    "insert into a values (3, 'three', 3)",
    "create table a.lines as select k, k * 10 as n from a",
    "update a set v = v || '!' where k > 4",
    "delete from a where k = 1",
    "insert into a values (3, 'again', 0), (4, 'four', 4) on conflict do update set w = w + 1",
    "alter table a drop column w",
    "create view odd as from a where k % 2 = 1",
    "compact a",
    "create table z with (zone_by = 'k % 3') as from a",
    "create index by_v on z (v)",
    "insert into z values (6, 'six'), (7, 'seven'), (8, 'eight')",
    "update z set k = k + 1 where k < 6",
    "alter table z add column x double",
    "alter table z drop zone 1",
    "compact z",
    "create or replace table a as select 1 as only_one",
    "alter table a rename to b",
    "drop view odd",
    "drop table z",
    "create table c as select 3 as other",
    "move c over b",
    "insert into b values (2)",
];

fn open(disk: &Rc<Disk>) -> Result<Session> {
    Session::on(disk.clone(), DatabaseOptions::default())
}

fn perform(session: &Session, step: &str) -> Result<()> {
    match step.strip_prefix("compact ") {
        Some(table) => session.compact(table),
        None if let Some((from, to)) = step.strip_prefix("move ").and_then(|names| names.split_once(" over ")) => {
            session.move_over(from, to)
        }
        None => session.rows(step, &Params::None).map(drop),
    }
}

/// The state before the first step, and after each.
fn states() -> Vec<Vec<String>> {
    let session = Session::new();
    let after = STEPS.map(|step| perform(&session, step).map(|()| session.everything()).unwrap());
    [vec![Vec::new()], after.to_vec()].concat()
}

fn assert_recovers(disk: &Disk, allowed: &[Vec<String>]) {
    for seed in 0..6 {
        let crashed = disk.crashed(&mut Rng::with_seed(seed));
        let session = open(&crashed).unwrap();
        let state = session.everything();
        assert!(allowed.contains(&state), "seed {seed}: {state:?} is none of {allowed:?}");
        assert_eq!(crashed.names().len(), 1 + session.file_count(), "files that no table uses are removed");
    }
}

#[test]
fn a_crash_at_any_point_loses_no_commit() {
    let states = states();
    for fault in 0.. {
        let disk = Rc::new(Disk::default());
        disk.faults.failing.set((fault, usize::MAX));
        let done =
            open(&disk).map_or(0, |session| STEPS.iter().take_while(|step| perform(&session, step).is_ok()).count());
        assert_recovers(&disk, &states[done..states.len().min(done + 2)]);
        if disk.faults.operations.get() <= fault {
            return assert!(fault > 200);
        }
    }
}

#[test]
fn a_failed_call_changes_nothing_and_the_next_one_works() {
    let states = states();
    for (fault, length) in
        (7..).map(|fault| (fault, 1 + fault % 3)).flat_map(|(fault, length)| [(fault, 1), (fault, length + 1)])
    {
        let disk = Rc::new(Disk::default());
        disk.faults.failing.set((fault, fault + length));
        let session = open(&disk).unwrap();
        for (done, step) in STEPS.iter().enumerate() {
            for attempt in 0.. {
                if perform(&session, step).is_ok() {
                    break;
                }
                assert!(attempt < length && session.everything() == states[done], "{step} at fault {fault}");
                // A lone fault can always be undone.
                assert_recovers(&disk, &states[done..done + length.min(2)]);
            }
        }
        assert_recovers(&disk, &states[STEPS.len()..]);
        if disk.faults.operations.get() <= fault {
            return;
        }
    }
}

#[test]
fn an_altered_or_missing_byte_gives_an_error_that_names_the_table_or_the_right_rows() {
    let (disk, rng) = (Rc::new(Disk::default()), &mut Rng::with_seed(1));
    let session = open(&disk).unwrap();
    STEPS[..16].iter().filter(|step| !step.starts_with("compact")).for_each(|step| perform(&session, step).unwrap());
    let queries =
        [("a", "from a where v >= '' order by k"), ("a", "from a.lines"), ("z", "from z where v >= '' order by k")];
    let expected = queries.map(|(_, query)| session.sql(query));
    let mut refusals = 0;
    for name in disk.names().iter().filter(|name| *name != "quern-root") {
        for trial in 0..300 {
            let copy = disk.damaged(name, |bytes| {
                // Most of the first two blocks is padding.
                let at = [rng.usize(..72), 4096 + rng.usize(..72), rng.usize(8192..bytes.len())][(trial % 8).min(2)];
                if trial % 5 == 0 { bytes.truncate(at) } else { bytes[at] ^= 1 << (trial % 7) }
            });
            let (session, mut broken) = (open(&copy).unwrap(), Vec::new());
            for ((table, query), expected) in queries.iter().zip(&expected) {
                match session.forced(query) {
                    Ok(rows) => assert_eq!(&rows, expected),
                    Err(error) => {
                        assert!(
                            error.code().name() == "corrupt"
                                && error.message().starts_with(&format!("table \"{table}")),
                            "{error}"
                        );
                        broken.push(table);
                    }
                }
            }
            broken.dedup();
            assert!(broken.len() <= 1, "the other table still opens");
            refusals += broken.len();
        }
    }
    assert!(refusals > 100);
}
