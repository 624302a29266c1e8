//! Imports into a database in memory, with blocks cut as small as a test likes.

mod appending;
mod layout;
mod objects;
mod random;
mod types;

use std::rc::Rc;

use async_trait::async_trait;
use futures::executor::block_on;
use quern_formats::text::{Spelling, write_cell};
use quern_store::storage::{ByteStream, Directory, MemoryDirectory};
use quern_store::{Code, Error, Field, Result};

use super::target::Target;
use super::*;
use crate::plan::Plan;
use crate::runtime::NativeHost;
use crate::{Cursor, DatabaseOptions, Switches, WriteMode};

/// A source that hands over at most `step` bytes at a time.
struct Trickle<'a> {
    bytes: &'a [u8],
    step: usize,
}

#[async_trait(?Send)]
impl ByteStream for Trickle<'_> {
    async fn read(&mut self, into: &mut Vec<u8>, _wanted: usize) -> Result<usize> {
        self.bytes.read(into, self.step).await
    }
}

/// A table's columns, and its cells as text.
#[derive(Debug, PartialEq)]
struct Contents {
    fields: Vec<Field>,
    rows: Vec<Vec<Option<String>>>,
}

impl Contents {
    /// As in `a integer|b text / 1|x / ∅|y`.
    fn summary(&self) -> String {
        let head: Vec<String> = self.fields.iter().map(|field| format!("{} {}", field.name, field.ty)).collect();
        let line = |row: &Vec<Option<String>>| {
            row.iter().map(|cell| cell.as_deref().unwrap_or("∅")).collect::<Vec<_>>().join("|")
        };
        std::iter::once(head.join("|")).chain(self.rows.iter().map(line)).collect::<Vec<_>>().join(" / ")
    }
}

struct Fixture {
    directory: Rc<dyn Directory>,
    database: Database,
}

fn call(threads: usize) -> Rc<Call> {
    Call::new(NativeHost::new(threads), Switches::default())
}

impl Fixture {
    fn new() -> Fixture {
        Fixture::with(DatabaseOptions::default())
    }

    fn with(options: DatabaseOptions) -> Fixture {
        let directory = Rc::new(MemoryDirectory::default());
        let database = block_on(Database::open(directory.clone(), options)).unwrap();
        Fixture { directory, database }
    }

    fn import(&self, bytes: impl AsRef<[u8]>, options: &ImportOptions) -> Result<Imported> {
        block_on(import_bytes(&self.database, "t", &mut bytes.as_ref(), options, call(2), &|_| {}))
    }

    fn import_in_blocks(&self, bytes: &[u8], options: &ImportOptions, block_bytes: usize) -> Result<Imported> {
        block_on(async {
            let mut target = Target::open(&self.database, "t", options, call(1 + block_bytes % 3), &|_| {}).await?;
            let outcome = csv::import(
                &mut target,
                blocks::Blocks::new(&mut Trickle { bytes, step: block_bytes + 1 }),
                block_bytes,
                None,
            )
            .await;
            target.finish(outcome).await.map(|(imported, _)| imported)
        })
    }

    fn scan(&self) -> (Vec<Field>, Cursor) {
        let table = block_on(self.database.table("t", &call(1))).unwrap();
        let fields = table.fields().to_vec();
        (fields, Cursor::open(&self.database, Plan::scan(table), call(1)).unwrap())
    }

    fn contents(&self) -> Contents {
        let (fields, mut cursor) = self.scan();
        let mut rows = Vec::new();
        while let Some(batch) = block_on(cursor.next()).unwrap() {
            for row in 0..batch.rows {
                let cells = batch.columns.iter().zip(&fields).map(|(array, field)| {
                    array.is_valid(row).then(|| {
                        let mut text = Vec::new();
                        write_cell(&mut text, array, row, field.ty, Spelling::Sql).unwrap();
                        String::from_utf8(text).unwrap()
                    })
                });
                rows.push(cells.collect());
            }
        }
        Contents { fields, rows }
    }
}

fn read_in_blocks(bytes: &[u8], options: &ImportOptions, block_bytes: usize) -> Result<(Contents, Vec<SkippedLine>)> {
    let fixture = Fixture::new();
    let imported = fixture.import_in_blocks(bytes, options, block_bytes)?;
    let contents = fixture.contents();
    assert_eq!((imported.rows, &imported.fields), (contents.rows.len() as u64, &contents.fields));
    Ok((contents, imported.skipped))
}

/// Reads the file cut at every point, and checks that the outcome is always the same.
fn read_every_way(bytes: impl AsRef<[u8]>, options: &ImportOptions) -> Result<(Contents, Vec<SkippedLine>)> {
    let bytes = bytes.as_ref();
    let whole = read_in_blocks(bytes, options, 1 << 20);
    for block_bytes in 0..bytes.len() {
        let cut = read_in_blocks(bytes, options, block_bytes);
        assert_eq!(format!("{cut:?}"), format!("{whole:?}"), "in blocks of {block_bytes}");
    }
    whole
}

#[track_caller]
fn check_with(csv: &str, options: &ImportOptions, expected: &str) {
    assert_eq!(read_every_way(csv, options).unwrap().0.summary(), expected, "{csv:?}");
}

#[track_caller]
fn check(csv: &str, expected: &str) {
    check_with(csv, &ImportOptions::default(), expected);
}

#[track_caller]
fn check_error(error: Error, code: Code, line: Option<u64>, words: &str) {
    assert_eq!((error.code(), error.place().line), (code, line), "{error}");
    assert!(error.message().contains(words), "{error}");
}

#[track_caller]
fn refused(csv: impl AsRef<[u8]>, code: Code, line: Option<u64>, words: &str) {
    check_error(read_every_way(csv, &ImportOptions::default()).unwrap_err(), code, line, words);
}

fn options(change: impl FnOnce(&mut ImportOptions)) -> ImportOptions {
    let mut options = ImportOptions::default();
    change(&mut options);
    options
}

fn typed(types: &[(&str, &str)]) -> ImportOptions {
    options(|options| {
        options.types = types.iter().map(|&(name, ty)| Field::new(name, parse_type(ty).unwrap())).collect()
    })
}

fn appending() -> ImportOptions {
    options(|options| options.mode = WriteMode::Append)
}
