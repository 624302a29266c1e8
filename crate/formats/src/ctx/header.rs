//! The header: the file's own settings, and a descriptor for its base table and each attached one.

use std::rc::Rc;
use std::sync::Arc;

use quern_store::file::Meter;
use quern_store::storage::ReadAt;
use quern_store::{Error, Result, bail};

use super::values::{Shapes, Values};
use super::{Link, Pages, damaged};
use crate::tagged::{Input, Stop};

const LAST_FILE_VERSION: u8 = 4;
const LAST_TABLE_VERSION: u8 = 5;
const FIXED_BYTES: usize = 71;
/// Nearly every header ends within this, while its page may have a megabyte.
const FRONT_BYTES: usize = 32 << 10;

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
    /// esProc clears this when an append breaks the order.
    pub is_in_order: bool,
    pub(super) storage: Storage,
    pub(super) blocks: u64,
    pub(super) rows: u64,
    pub(super) directory: Link,
    pub(super) changes: Link,
}

#[derive(Default)]
pub(super) struct Stored {
    pub frames: Link,
    pub index: Link,
    /// Whether the index has each block's bounds, and whether all values are known to be of one kind.
    pub has_bounds: bool,
    pub is_uniform: bool,
    pub dictionary: Arc<[u8]>,
}

pub(super) enum Storage {
    Rows(Link),
    /// In an attached table, the last holds the numbers of the parents.
    Columns(Vec<Stored>),
}

impl Default for Storage {
    fn default() -> Storage {
        Storage::Columns(Vec::new())
    }
}

impl Table {
    pub fn is_by_row(&self) -> bool {
        matches!(self.storage, Storage::Rows(_))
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
        let (frames, index, _) = (self.link()?, self.link()?, self.values.input.take((version >= 1).into())?);
        let dictionary = if version >= 4 { self.values.value()? } else { Vec::new() }.into();
        let kind = if version >= 5 { self.values.integer().and_then(|_| self.values.integer())? } else { 0 };
        let is_uniform = is_sorted || matches!(kind, 0x10..=0x28 | 0x50 | 0x51);
        let stored = Stored { frames, index, has_bounds: is_sorted || version >= 4, is_uniform, dictionary };
        Ok((name.unwrap_or_default(), is_sorted, stored))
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
        table.is_in_order = self.values.input.take(2)?[1] != 0;
        if !self.is_by_row && !self.values.flag()? {
            stored.push(Stored { has_bounds: false, ..self.column(version)?.2 });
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
    pub async fn read(file: Rc<dyn ReadAt>, meter: &Meter) -> Result<Header> {
        let mut front = file.read_up_to(0, FRONT_BYTES).await?;
        let mut input = Input::new(&front);
        let mut start = || Ok((input.take(7).and(input.number(4))?, Link::parse(&mut input)?, input.take(42)?[0]));
        let (size, link, file_version) = start().map_err(in_header)?;
        if file_version > LAST_FILE_VERSION {
            bail!(
                Unsupported,
                "the composite table has file version {file_version}, and the last that is known is {LAST_FILE_VERSION}"
            );
        } else if size < 4096 {
            return Err(in_header(Stop::Bad("its pages are too small")));
        }
        let pages = Pages { length: file.length().await?, file, size };
        front.truncate(size as usize - 5);
        match Header::parse(&front, pages.clone()) {
            Ok(header) => Ok(header),
            Err(_) => Header::parse(&pages.whole(link, meter).await?, pages),
        }
    }

    fn parse(bytes: &[u8], pages: Pages) -> Result<Header> {
        let (fixed, rest) = bytes.split_at_checked(FIXED_BYTES).ok_or_else(|| in_header(Stop::Short))?;
        let (mut values, file_version) = (Values::new(rest, &[]), fixed[29]);
        let texts = (0..[0, 2, 3][usize::from(file_version.min(2))]).map(|_| values.name());
        if texts.collect::<Result<Vec<_>, _>>().map_err(in_header)?.iter().take(2).any(Option::is_some) {
            bail!(Unsupported, "the composite table has a password; save it without one");
        }
        let shapes =
            values.input.count().and_then(|count| (0..count).map(|_| values.names()).collect::<Result<Arc<_>, _>>());
        let shapes: Arc<Shapes> = shapes.map_err(in_header)?;
        let rest = &rest[values.input.position()..];
        let mut parser = Parser { values: Values::new(rest, &shapes), file_version, is_by_row: fixed[6] == b'r' };
        let (base, attached) = parser.table().map_err(in_header)?;
        let attached = (0..attached).map(|_| parser.table().map(|(table, _)| table));
        let tables = [Ok(base)].into_iter().chain(attached).collect::<Result<_, _>>().map_err(in_header)?;
        Ok(Header { pages, tables, shapes, is_packed: fixed[30] == 0, is_typed: file_version >= 4 })
    }

    /// The columns of the base table that the table with that number begins with.
    pub fn inherited(&self, number: usize) -> &[usize] {
        if number > 0 { &self.tables[0].order } else { &[] }
    }

    /// All of a table's columns.
    pub fn names(&self, number: usize) -> Vec<String> {
        let inherited = self.inherited(number).iter().map(|&key| &self.tables[0].columns[key]);
        inherited.chain(&self.tables[number].columns).cloned().collect()
    }

    /// The places among those of the columns that the rows are in order of.
    pub fn order(&self, number: usize) -> Vec<usize> {
        let inherited = self.inherited(number).len();
        (0..inherited).chain(self.tables[number].order.iter().map(|own| inherited + own)).collect()
    }
}

fn in_header(stop: Stop) -> Error {
    damaged("its header", stop)
}
