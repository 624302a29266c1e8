use std::rc::Rc;

use futures::executor::block_on;
use quern_engine::{Cursor, Database, DatabaseOptions, WriteMode};
use quern_store::storage::{Directory, MemoryDirectory};
use quern_store::{Code, Type, Value};

use crate::support::{call, drain, integers, memory_database, open, run, scan, write};

fn names(directory: &MemoryDirectory) -> Vec<String> {
    block_on(directory.list()).unwrap()
}

fn put(database: &Database, name: &str, mode: WriteMode, values: &[i64]) {
    write(database, name, mode, vec![(Type::Integer, integers(values.iter().copied()))]).unwrap();
}

#[test]
fn a_reader_keeps_its_snapshot_and_its_file() {
    let disk = Rc::new(MemoryDirectory::default());
    let database = open(disk.clone()).unwrap();
    put(&database, "t", WriteMode::Create, &[7]);
    let cursor = Cursor::open(&database, scan(&database, "t").unwrap(), call()).unwrap();
    put(&database, "T", WriteMode::Append, &[8]);
    put(&database, "t", WriteMode::Replace, &[9]);
    assert_eq!(names(&disk).len(), 3);
    assert_eq!(drain(cursor).unwrap(), [[Value::Int(7)]]);
    block_on(database.sweep());
    assert_eq!(names(&disk).len(), 2);
    assert_eq!(run(&database, scan(&database, "t").unwrap()).unwrap(), [[Value::Int(9)]]);
}

#[test]
fn a_lost_root_is_an_error_and_removes_nothing() {
    let disk = Rc::new(MemoryDirectory::default());
    block_on(disk.create("notes.qtx")).unwrap();
    put(&open(disk.clone()).unwrap(), "t", WriteMode::Create, &[1]);
    block_on(disk.create("quern-root")).unwrap();
    assert_eq!(open(disk.clone()).err().unwrap().code(), Code::Corrupt);
    assert_eq!(names(&disk), ["notes.qtx", "quern-data-1.qtx", "quern-root"]);
}

#[test]
fn a_missing_database_is_not_made_when_read_only() {
    let disk = Rc::new(MemoryDirectory::default());
    let opened = block_on(Database::open(disk.clone(), DatabaseOptions { read_only: true, ..Default::default() }));
    assert_eq!((opened.err().unwrap().code(), names(&disk).len()), (Code::NotFound, 0));
}

#[test]
fn more_tables_than_may_be_open_all_read_back() {
    let database = memory_database();
    (0..150).for_each(|number| put(&database, &format!("t{number}"), WriteMode::Create, &[number]));
    for number in 0..150 {
        assert_eq!(run(&database, scan(&database, &format!("t{number}")).unwrap()).unwrap(), [[Value::Int(number)]]);
    }
}

#[test]
fn a_panic_in_a_job_is_an_error() {
    let call = call();
    let jobs = (0..20).map(|job| move || if job == 13 { panic!("job {job}") } else { Ok(job) });
    let error = block_on(call.map(jobs)).unwrap_err();
    assert!(error.code() == Code::Internal && error.message().contains("job 13"));
    assert_eq!(block_on(call.map((0..3).map(|job| move || Ok(job)))).unwrap(), [0, 1, 2]);
}
