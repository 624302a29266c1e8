//! The header: the file's own settings, and a descriptor for its base table and each attached one.

use std::rc::Rc;
use std::sync::Arc;

use quern_store::storage::ReadAt;
use quern_store::{Result, bail};

use super::values::{Shapes, Values};
use super::{Link, MAX_BLOCK_ROWS, Pages, damaged};
use crate::tagged::{Input, Stop};

const LAST_FILE_VERSION: u8 = 4;
const LAST_TABLE_VERSION: u8 = 5;
const FIXED_BYTES: usize = 71;

pub struct Header {
    pub pages: Pages,
    /// The base table, and then those that are attached to it.
    pub tables: Vec<Table>,
    pub(super) shapes: Arc<Shapes>,
    pub(super) is_packed: bool,
    pub(super) is_typed: bool,
}

#[derive(Default)]
pub struct Table {
    pub name: String,
    /// Its own. An attached table's rows also have the sort columns of the base table.
    pub columns: Vec<String>,
    /// The places of the columns that its rows are in order of.
    pub order: Vec<usize>,
    pub storage: Storage,
    blocks: u64,
    rows: u64,
    directory: Link,
    pub(super) changes: Link,
}

/// A column's frames, and the dictionary that they share.
type Stored = (Link, Arc<[u8]>);

pub enum Storage {
    Rows(Link),
    /// In an attached table, the last holds the numbers of the parents.
    Columns(Vec<Stored>),
}

impl Default for Storage {
    fn default() -> Storage {
        Storage::Columns(Vec::new())
    }
}

struct Parser<'a> {
    values: Values<'a>,
    file_version: u8,
    is_by_row: bool,
}

impl Parser<'_> {
    fn link(&mut self) -> Result<Link, Stop> {
        Link::parse(&mut self.values.input)
    }

    /// Its name, whether it is a sort column, and where its values are.
    fn column(&mut self, version: u8) -> Result<(String, bool, Stored), Stop> {
        let (name, is_sorted, _) = (self.values.name()?, self.values.flag()?, self.values.integer()?);
        let (frames, _, _) = (self.link()?, self.link()?, self.values.input.take((version >= 1).into())?);
        let dictionary = if version >= 4 { self.values.value()? } else { Vec::new() };
        (0..if version >= 5 { 2 } else { 0 }).try_for_each(|_| self.values.integer().map(drop))?;
        Ok((name.unwrap_or_default(), is_sorted, (frames, dictionary.into())))
    }

    /// Also gives the number of tables that are attached to it, whose descriptors follow.
    fn table(&mut self) -> Result<(Table, usize), Stop> {
        let (version, name, _) = (self.values.input.take(32)?[0], self.values.name()?, self.values.names()?);
        if version > LAST_TABLE_VERSION {
            return Err(Stop::Bad("its table version is over 5, the last that is known"));
        }
        let (blocks, rows, directory) = (self.values.input.number(4)?, self.values.input.number(5)?, self.link()?);
        let frames = if self.is_by_row { Some(self.link()?) } else { None };
        let current = usize::from(self.values.byte()? == 2);
        let changes = [self.link()?, self.link()?][current];
        let mut table = Table { name: name.unwrap_or_default(), blocks, rows, directory, changes, ..Table::default() };
        let (count, mut stored) = (self.values.input.count()?, Vec::new());
        for place in 0..count {
            let (name, is_sorted, own) = match frames {
                Some(_) => (self.values.name()?.unwrap_or_default(), false, Default::default()),
                None => self.column(version)?,
            };
            table.columns.push(name);
            table.order.extend(is_sorted.then_some(place));
            stored.push(own);
        }
        if self.is_by_row {
            (0..count).try_for_each(|_| self.values.integer().map(drop))?;
            let sorted = self.values.input.take(count)?;
            table.order = (0..count).filter(|&place| sorted[place] != 0).collect();
            self.values.input.take(if version >= 1 { count } else { 0 })?;
        }
        // The last key, and whether keys are unique and in order.
        self.values.input.count().and_then(|count| self.values.run(count, |_, _| Ok(())))?;
        self.values.input.take(2)?;
        if !self.is_by_row && !self.values.flag()? {
            stored.push(self.column(version)?.2);
        }
        table.storage = frames.map_or(Storage::Columns(stored), Storage::Rows);
        // Indexes, pre-aggregations and the rule for segments are derived or of no use here.
        let lists = 2 * self.values.names()?.len() + usize::from(self.file_version >= 3);
        (0..lists).try_for_each(|_| self.values.names().map(drop))?;
        self.values.name().and_then(|_| self.values.integer())?;
        if count == 0 {
            return Err(Stop::Bad("a table has no columns"));
        }
        Ok((table, self.values.input.count()?))
    }
}

impl Header {
    pub async fn read(file: Rc<dyn ReadAt>) -> Result<Header> {
        let in_header = |stop| damaged("its header", stop);
        let fixed = file.read_up_to(0, FIXED_BYTES).await?;
        let mut input = Input::new(&fixed);
        let mut start = || Ok((input.take(7)?[6], input.number(4)?, Link::parse(&mut input)?, input.take(42)?));
        let (kind, size, link, flags) = start().map_err(in_header)?;
        let file_version = flags[0];
        if file_version > LAST_FILE_VERSION {
            bail!(
                Unsupported,
                "the composite table has file version {file_version}, and the last that is known is {LAST_FILE_VERSION}"
            );
        } else if size < 4096 {
            return Err(in_header(Stop::Bad("its pages are too small")));
        }
        let pages = Pages { length: file.length().await?, file, size };
        let bytes = pages.whole(link).await?;
        let mut values = Values::new(bytes.get(FIXED_BYTES..).unwrap_or_default(), &[]);
        let texts = (0..[0, 2, 3][usize::from(file_version.min(2))]).map(|_| values.name());
        if texts.collect::<Result<Vec<_>, _>>().map_err(in_header)?.iter().take(2).any(Option::is_some) {
            bail!(Unsupported, "the composite table has a password; save it without one");
        }
        let shapes =
            values.input.count().and_then(|count| (0..count).map(|_| values.names()).collect::<Result<Arc<_>, _>>());
        let shapes: Arc<Shapes> = shapes.map_err(in_header)?;
        let rest = &bytes[FIXED_BYTES + values.input.position()..];
        let mut parser = Parser { values: Values::new(rest, &shapes), file_version, is_by_row: kind == b'r' };
        let (base, attached) = parser.table().map_err(in_header)?;
        let attached = (0..attached).map(|_| parser.table().map(|(table, _)| table));
        let tables = [Ok(base)].into_iter().chain(attached).collect::<Result<_, _>>().map_err(in_header)?;
        Ok(Header { pages, tables, shapes, is_packed: flags[1] == 0, is_typed: file_version >= 4 })
    }

    /// The number of rows in each block of a table.
    pub async fn blocks(&self, table: &Table) -> Result<Vec<usize>> {
        let bytes = self.pages.whole(table.directory).await?;
        let mut input = Input::new(&bytes);
        let entry = |_| {
            let rows = input.number(4)? as usize;
            if let Storage::Rows(_) = table.storage {
                input.take(5)?;
                (0..2 * table.order.len()).try_for_each(|_| input.skip(0))?;
            }
            if rows > MAX_BLOCK_ROWS { Err(Stop::Bad("a block has over 4,194,304 rows")) } else { Ok(rows) }
        };
        let counts = (0..table.blocks).map(entry).collect::<Result<Vec<_>, _>>().and_then(|counts| {
            let is_whole = counts.iter().map(|&rows| rows as u64).sum::<u64>() == table.rows;
            is_whole.then_some(counts).ok_or(Stop::Bad("its blocks do not add up to its rows"))
        });
        counts.map_err(|stop| damaged("its list of blocks", stop))
    }
}
