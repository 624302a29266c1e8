//! Keeps how each inferred column's cells were written, so that rows already stored can be read again as another type.

use std::rc::Rc;

use arrow_array::ArrayRef;
use futures::FutureExt;
use quern_formats::cells::{Cells, Locale, Rule, restore};
use quern_store::storage::File;
use quern_store::{Result, Type, bail, error};

use super::target::Target;
use crate::Database;

/// Past this, spellings go to a temporary file.
const HELD_BYTES: usize = if cfg!(test) { 4 << 10 } else { 8 << 20 };
/// Up to so many rows, the new spellings of a column that is read again may all be held.
const FEW_ROWS: u64 = 100_000;

struct Run {
    rows: u64,
    spelling: Stored,
}

#[derive(Clone, Copy, PartialEq)]
enum Stored {
    /// One style for all its rows. Neighbours that agree are one run, so that most columns have just one.
    Uniform(u8),
    At {
        offset: u64,
        length: usize,
    },
}

/// Bytes that are only appended to. The oldest are in the file.
#[derive(Default)]
struct Log {
    file: Option<Rc<dyn File>>,
    written: u64,
    held: Vec<u8>,
}

pub(super) struct Spellings {
    log: Log,
    columns: Vec<Vec<Run>>,
}

impl Spellings {
    pub fn new(columns: usize) -> Spellings {
        Spellings { log: Log::default(), columns: (0..columns).map(|_| Vec::new()).collect() }
    }

    pub fn add(&mut self, column: usize, rows: usize, spelling: &[u8]) {
        self.log.add(&mut self.columns[column], rows, spelling);
    }

    pub async fn spill_if_full(&mut self, database: &Database) -> Result<()> {
        if self.log.held.len() > HELD_BYTES {
            self.log.open(database).await?;
        }
        self.log.spill_if_full().await
    }

    /// Reads all the rows of the source's `column`, stored at `place`, again by `rule`.
    pub async fn reread(
        &mut self,
        target: &mut Target<'_>,
        column: usize,
        place: usize,
        rule: Rule,
        locale: &Locale,
    ) -> Result<()> {
        let from = target.writer.fields()[place].ty;
        if from == Type::Null {
            return target.settle(place, rule.ty()).await;
        }
        if rule.ty() != Type::Text && target.imported.rows > FEW_ROWS {
            self.log.open(target.database).await?;
        }
        let (log, new_runs, call) = (&mut self.log, &mut self.columns[column], &target.call);
        let mut runs = std::mem::take(new_runs).into_iter();
        // The run in hand: its rows, how many of them are done, and its spelling.
        let (mut rows, mut done, mut spelling) = (0, 0, Vec::new());
        let mut convert = |_, array: &ArrayRef| {
            call.check_abort()?;
            let (mut cells, mut at) = (Cells::default(), 0);
            while at < array.len() {
                if done == rows {
                    let run =
                        runs.next().ok_or_else(|| error!(Internal, "a column has more rows than were imported"))?;
                    (rows, done, spelling) = (run.rows, 0, at_once(log.read(run.spelling))?);
                }
                let count = (rows - done).min((array.len() - at) as u64) as usize;
                let (run_rows, first) = if spelling.len() == 1 { (count, 0) } else { (rows as usize, done as usize) };
                restore(&mut cells, &array.slice(at, count), from, &spelling, run_rows, first)?;
                at += count;
                done += count as u64;
            }
            let column = cells.read(rule, locale)?;
            debug_assert_eq!(column.rule.reading(), rule.reading());
            log.add(new_runs, array.len(), &column.spelling);
            at_once(log.spill_if_full())?;
            Ok(column.array)
        };
        target.writer.retype(place, rule.ty(), &mut convert).await
    }
}

/// A converter cannot wait, and an open local file never makes it.
fn at_once<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    work.now_or_never().unwrap_or_else(|| Err(error!(Internal, "the import's temporary file did not answer at once")))
}

impl Log {
    fn add(&mut self, runs: &mut Vec<Run>, rows: usize, spelling: &[u8]) {
        let spelling = match *spelling {
            _ if rows == 0 => return,
            [] => Stored::Uniform(0),
            [style] => Stored::Uniform(style),
            _ => {
                let offset = self.written + self.held.len() as u64;
                self.held.extend_from_slice(spelling);
                Stored::At { offset, length: spelling.len() }
            }
        };
        match runs.last_mut() {
            Some(last) if last.spelling == spelling => last.rows += rows as u64,
            _ => runs.push(Run { rows: rows as u64, spelling }),
        }
    }

    async fn open(&mut self, database: &Database) -> Result<()> {
        if self.file.is_none() {
            self.file = Some(database.scratch_file());
        }
        Ok(())
    }

    async fn spill_if_full(&mut self) -> Result<()> {
        if let Some(file) = self.file.as_ref().filter(|_| self.held.len() > HELD_BYTES) {
            file.write(self.written, &self.held).await?;
            self.written += self.held.len() as u64;
            self.held.clear();
        }
        Ok(())
    }

    async fn read(&self, stored: Stored) -> Result<Vec<u8>> {
        match (stored, &self.file) {
            (Stored::Uniform(style), _) => Ok(vec![style]),
            (Stored::At { offset, length }, Some(file)) if offset < self.written => {
                let mut bytes = vec![0; length];
                if file.read(offset, &mut bytes).await? < length {
                    bail!(Corrupt, "the import's temporary file was cut short");
                }
                Ok(bytes)
            }
            (Stored::At { offset, length }, _) => Ok(self.held[(offset - self.written) as usize..][..length].to_vec()),
        }
    }
}
