//! Reads the rows of a file of either kind, in order and on all threads.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::ArrayRef;
use async_trait::async_trait;
use futures::stream::{self, StreamExt, TryStreamExt};
use quern_engine::exec::{Job, Stream};
use quern_store::storage::{Distance, ReadAt};
use quern_store::{Error, Result, Type, bail, error};

use crate::cursor::{Origin, Source};
use crate::run::Runtime;
use crate::syntax::{Argument, Kind};
use crate::value::{Column, Ids, Name, Names, Table, no_field};

pub const MAX_ROW_BYTES: usize = 32 << 20;

/// How a file's bytes are rows.
pub trait Format: Send + Sync {
    /// The length of the whole rows that the bytes begin with.
    fn whole_rows(&self, bytes: &[u8], offset: u64) -> Result<usize>;

    /// The bytes are whole rows. An error whose place has a line has the offset of that line there.
    fn split(self: Arc<Self>, bytes: Vec<u8>, offset: u64) -> Result<Box<dyn Block>>;
}

pub trait Block: Send + Sync {
    fn rows(&self) -> usize;

    /// One field of some rows, or of all.
    fn column(&self, field: usize, rows: Option<&[u32]>) -> Result<(ArrayRef, Type)>;
}

/// Where a file can be entered.
pub enum Entries {
    /// At the start of each block. The last is the end of the rows.
    Blocks(Vec<u64>),
    /// After any line break.
    Lines,
}

/// A file whose header has been read.
pub struct Opened {
    pub runtime: Rc<Runtime>,
    pub path: String,
    pub source: Rc<dyn ReadAt>,
    pub format: Arc<dyn Format>,
    /// Where its rows are.
    pub rows: Range<u64>,
    pub entries: Entries,
    /// Of all its fields.
    pub names: Vec<Name>,
    /// The fields that the pool decodes along with each piece, since all their values have been needed before.
    pub wanted: Arc<[AtomicBool]>,
}

/// The place among a file's fields of a name or a number.
pub fn place_of(field: &Argument, names: &[Name]) -> Result<usize> {
    if let Kind::FieldAt(None, number) = field.node.kind {
        return Some((number as usize).wrapping_sub(1))
            .filter(|&place| place < names.len())
            .ok_or_else(|| no_field(&field.text, names));
    }
    let name = field.name()?;
    names.iter().position(|own| *own == name).ok_or_else(|| no_field(&name, names))
}

impl Opened {
    /// The places of the listed fields, or of all.
    pub fn places(&self, items: &[crate::syntax::Item]) -> Result<Vec<usize>> {
        if items.is_empty() || self.names.is_empty() {
            return Ok((0..self.names.len()).collect());
        }
        items
            .iter()
            .map(|item| {
                place_of(
                    item[0].as_ref().ok_or_else(|| error!(Argument, "a field is left out of the list"))?,
                    &self.names,
                )
            })
            .collect()
    }

    /// Positions from 0 to this are marks, each of which leads to a [`Opened::boundary`].
    pub fn marks(&self) -> u64 {
        match &self.entries {
            Entries::Blocks(starts) => starts.len() as u64 - 1,
            Entries::Lines => self.rows.end - self.rows.start,
        }
    }

    /// Where the first row at or after a mark starts.
    pub async fn boundary(&self, mark: u64) -> Result<u64> {
        let mut at = match &self.entries {
            Entries::Blocks(starts) => return Ok(starts[mark as usize]),
            Entries::Lines if mark == 0 || mark == self.marks() => return Ok(self.rows.start + mark),
            Entries::Lines => self.rows.start + mark - 1,
        };
        while at < self.rows.end {
            let bytes = self.read(at..self.rows.end.min(at + 4096), Vec::new()).await?;
            if let Some(feed) = memchr::memchr(b'\n', &bytes) {
                return Ok(at + feed as u64 + 1);
            }
            at += bytes.len() as u64;
            self.runtime.tick().await?;
        }
        Ok(self.rows.end)
    }

    /// Adds bytes to those that are given.
    async fn read(&self, range: Range<u64>, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
        let (start, count) = (bytes.len(), (range.end - range.start) as usize);
        bytes.reserve_exact(count + 64);
        bytes.resize(start + count, 0);
        if self.source.read(range.start, &mut bytes[start..]).await? < count {
            bail!(Format, "the file is cut short: it should reach byte {}", range.end);
        }
        self.runtime.call.count_read(count as u64);
        Ok(bytes)
    }

    /// About `size` bytes of whole rows from the start of a range, which begins and ends with a row.
    pub async fn piece(&self, range: &Range<u64>, mut size: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            let mut end = range.end.min(range.start + size);
            let mut is_whole = end == range.end;
            if let (Entries::Blocks(starts), false) = (&self.entries, is_whole)
                && let Some(&next) = starts
                    .get(starts.partition_point(|&start| start < end))
                    .filter(|&&next| next - range.start <= 4 * size)
            {
                (end, is_whole) = (next, true);
            }
            bytes = self.read(range.start + bytes.len() as u64..end, bytes).await?;
            match if is_whole { bytes.len() } else { self.format.whole_rows(&bytes, range.start)? } {
                0 if !is_whole && size < MAX_ROW_BYTES as u64 => size *= 4,
                0 if !is_whole => bail!(
                    Limit,
                    "the row at byte {} is longer than the limit of {} MiB",
                    range.start,
                    MAX_ROW_BYTES >> 20
                ),
                length => {
                    bytes.truncate(length);
                    return Ok(bytes);
                }
            }
        }
    }

    /// Names the file in an error, and turns an offset in it into a line.
    pub async fn blame(&self, error: Error) -> Error {
        let Some(offset) = error.place().line else { return error.context(&self.path).in_file(&self.path) };
        let (mut line, mut at) = (1, 0);
        while at < offset
            && let Ok(bytes) = self.read(at..offset.min(at + (1 << 20)), Vec::new()).await
        {
            line += memchr::memchr_iter(b'\n', &bytes).count() as u64;
            at += bytes.len() as u64;
            if let Err(abort) = self.runtime.call.breathe().await {
                return abort;
            }
        }
        Error::new(error.code(), format!("{}, line {line}: {error}", self.path)).in_file(&self.path).at(line, None)
    }

    pub fn scan(self: &Rc<Opened>, ranges: Vec<Range<u64>>, fields: Vec<usize>) -> Result<Scan> {
        let names = Table::check_names(fields.iter().map(|&field| self.names[field].clone()).collect())?;
        let context = self.runtime.context();
        // A piece with its fields' places and values takes a few times its bytes, and several are in flight.
        let most = (self.runtime.database.memory().limit() / 16 / context.window) as u64;
        let size = most.clamp(16 << 10, if self.source.distance() == Distance::Near { 512 << 10 } else { 4 << 20 });
        let next = move |(file, mut ranges): (Rc<Opened>, Vec<Range<u64>>)| async move {
            ranges.retain(|range| !range.is_empty());
            let Some(range) = ranges.first_mut() else { return Ok(None) };
            let (offset, bytes) = (range.start, file.piece(range, size).await?);
            range.start += bytes.len() as u64;
            let (format, wanted) = (file.format.clone(), file.wanted.clone());
            let job: Job<Parsed> = Box::new(move || {
                let block = format.split(bytes, offset)?;
                let early = wanted
                    .iter()
                    .enumerate()
                    .map(|(field, is_wanted)| is_wanted.load(Relaxed).then(|| block.column(field, None)).transpose());
                Ok(Parsed { early: early.collect::<Result<_>>()?, block })
            });
            Ok(Some((job, (file, ranges))))
        };
        Ok(Scan {
            file: self.clone(),
            names,
            fields,
            pieces: context.run(stream::try_unfold((self.clone(), ranges), next).boxed_local()),
        })
    }
}

struct Parsed {
    block: Box<dyn Block>,
    early: Vec<Option<(ArrayRef, Type)>>,
}

pub struct Scan {
    file: Rc<Opened>,
    names: Names,
    fields: Vec<usize>,
    pieces: Stream<Parsed>,
}

#[async_trait(?Send)]
impl Source for Scan {
    async fn next(&mut self, _: usize) -> Result<Option<Column>> {
        let Parsed { block, early } = match self.pieces.try_next().await {
            Ok(Some(parsed)) => parsed,
            Ok(None) => return Ok(None),
            Err(error) => return Err(self.file.blame(error).await),
        };
        let (fields, wanted, path, rows) =
            (self.fields.clone(), self.file.wanted.clone(), self.file.path.clone(), block.rows());
        let decode = move |field: usize, ids: &Ids| {
            let field = fields[field];
            if let Some((array, ty)) = early[field].clone() {
                return Column::from_array(array, ty)?.take(ids);
            }
            // Many rows of a field are likely to be needed of the next piece too.
            wanted[field].fetch_or(ids.is_whole(rows), Relaxed);
            let listed = (!ids.is_whole(rows)).then(|| ids.iter().collect::<Vec<u32>>());
            let (array, ty) =
                block.column(field, listed.as_deref()).map_err(|error| error.context(&path).in_file(&path))?;
            Column::from_array(array, ty)
        };
        Ok(Some(Table::lazy(self.names.clone(), rows, decode).passing(true).into_records()))
    }
}

/// Some fields of one segment of a file.
pub struct FileRows {
    pub file: Rc<Opened>,
    pub fields: Vec<usize>,
    pub segment: (u64, u64),
}

#[async_trait(?Send)]
impl Origin for FileRows {
    async fn open(self: Rc<Self>) -> Result<Box<dyn Source>> {
        let (part, parts) = self.segment;
        let mark = |part: u64| (u128::from(self.file.marks()) * u128::from(part)).div_ceil(parts.into()) as u64;
        let range = self.file.boundary(mark(part - 1)).await?..self.file.boundary(mark(part)).await?;
        Ok(Box::new(self.file.scan(vec![range], self.fields.clone())?))
    }

    fn part(&self, part: u64, parts: u64) -> Option<Rc<dyn Origin>> {
        Some(Rc::new(FileRows { file: self.file.clone(), fields: self.fields.clone(), segment: (part, parts) }))
    }
}
