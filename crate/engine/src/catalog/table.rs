//! A named snapshot of a table, in one file or in one for each zone. Errors from it say which table they are about.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use quern_store::column::{Column, Pages};
use quern_store::file::{Chunk, Deleted, Layout, Order, Snapshot, Zone};
use quern_store::storage::Distance;
use quern_store::{Code, Error, Field, Result, Type, Value, error, same_name};

use super::files::DataFile;
use super::{Decoder, Index, decoder};
use crate::expr::Expr;
use crate::{Call, suggest};

/// The most chunks of a far file that are read at once.
const CHUNKS_AT_ONCE: u64 = 24;
/// The same for a near file of another format, whose chunks the threads decode side by side.
const DECODED_AT_ONCE: u64 = 8;

/// A table as it stood at one commit.
#[derive(Clone)]
pub struct Table {
    pub(super) name: String,
    /// The file's name or URL.
    origin: String,
    /// With zones, this has the columns and no rows.
    pub(crate) snapshot: Snapshot,
    /// Present for a table that is stored in the database.
    pub(super) file: Option<Rc<DataFile>>,
    pub(crate) indexes: Vec<Rc<Index>>,
    zoning: Option<Rc<Zoning>>,
    /// The table that this one is attached to.
    parent: Option<Rc<Table>>,
    /// Present if the file is of another format.
    pub(super) decoder: Option<Rc<dyn Decoder>>,
}

/// Each zone has a range of row ids to itself, so that together they read as one table.
struct Zoning {
    by: Expr,
    /// In the order of their row ids.
    zones: Vec<(Value, Rc<Table>)>,
    order: Order,
}

pub(super) fn blame(error: Error, name: &str, origin: &str) -> Error {
    if error.code() == Code::Aborted { error } else { error.context(format!("table \"{name}\"")).in_file(origin) }
}

/// Whether bounds alone show that all rows of one zone come before all of another by a column.
fn is_before(earlier: &Table, later: &Table, column: usize) -> bool {
    let last = earlier
        .bounds()
        .filter_map(|zone| zone.summary(column))
        .map(|summary| &summary.max)
        .max_by(|a, b| a.compare(b));
    let follows = |last: &Value| {
        later.bounds().filter_map(|zone| zone.summary(column)).all(|summary| last.compare(&summary.min).is_lt())
    };
    !earlier.has_nulls(column) && last.is_some_and(follows)
}

impl Table {
    pub(super) fn new(name: &str, origin: &str, snapshot: Snapshot, file: Option<Rc<DataFile>>) -> Result<Rc<Table>> {
        let index = |(definition, entries)| {
            let entries = |index: &str| Rc::new(Table::plain(&format!("{name}.{index}"), origin, entries));
            Index::read(definition, snapshot.fields(), entries).map(Rc::new).map_err(|error| blame(error, name, origin))
        };
        let indexes = snapshot.indexes().map(index).collect::<Result<_>>()?;
        Ok(Rc::new(Table { file, indexes, ..Table::plain(name, origin, snapshot) }))
    }

    fn plain(name: &str, origin: &str, snapshot: Snapshot) -> Table {
        let (name, origin) = (name.to_owned(), origin.to_owned());
        Table { name, origin, snapshot, file: None, indexes: Vec::new(), zoning: None, parent: None, decoder: None }
    }

    /// Rows that are in no catalogue: those of a draft, or of a temporary file.
    pub(crate) fn unlisted(name: &str, snapshot: Snapshot) -> Rc<Table> {
        Rc::new(Table::plain(name, "", snapshot))
    }

    pub(crate) fn renamed(&self, name: &str) -> Rc<Table> {
        Rc::new(Table { name: name.to_owned(), ..self.clone() })
    }

    /// The table that has this one's columns and indexes, and the rows of `zones`.
    pub(crate) fn with_zones(&self, by: Expr, mut zones: Vec<(Value, Rc<Table>)>) -> Rc<Table> {
        zones.sort_by_key(|(_, zone)| zone.ids().start);
        let mut order = self.snapshot.order().clone();
        for (number, (_, zone)) in zones.iter().enumerate().filter(|_| !self.snapshot.order().columns.is_empty()) {
            if number > 0 && !is_before(&zones[number - 1].1, zone, order.columns[0]) {
                order.restarts.push(zone.ids().start);
            }
            order.restarts.extend(&zone.order().restarts);
        }
        let index = |(number, index): (usize, &Rc<Index>)| {
            let parts = zones.iter().filter_map(|(value, zone)| Some((value, zone.indexes.get(number)?)));
            let entries = parts.clone().map(|(value, index)| (value.clone(), index.entries.clone())).collect();
            Rc::new(Index {
                definition: index.definition.clone(),
                entries: index.entries.with_zones(Expr::null(by.ty), entries),
                unicode: if parts.into_iter().all(|(_, part)| part.unicode == index.unicode) {
                    index.unicode
                } else {
                    0
                },
                reservation: None,
            })
        };
        let indexes = self.indexes.iter().enumerate().map(index).collect();
        Rc::new(Table { indexes, zoning: Some(Rc::new(Zoning { by, zones, order })), ..self.clone() })
    }

    /// The expression that gives a row's zone.
    pub fn zone_by(&self) -> Option<&Expr> {
        self.zoning.as_ref().map(|zoning| &zoning.by)
    }

    /// Each zone's value, and its rows as a table.
    pub fn zones(&self) -> impl Iterator<Item = (&Value, &Rc<Table>)> + Clone {
        self.zoning.iter().flat_map(|zoning| &zoning.zones).map(|(value, zone)| (value, zone))
    }

    /// The table in the first file alone.
    pub(crate) fn head(self: &Rc<Table>) -> Rc<Table> {
        match self.zoning {
            Some(_) => Table::new(&self.name, &self.origin, self.snapshot.clone(), self.file.clone())
                .expect("it was read before"),
            None => self.clone(),
        }
    }

    /// The table that each file holds: the head, then the zones.
    pub(crate) fn files(self: &Rc<Table>) -> impl Iterator<Item = Rc<Table>> {
        std::iter::once(self.head()).chain(self.zones().map(|(_, zone)| zone.clone()))
    }

    /// What holds the rows: the zones, or else the table itself.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Table> {
        self.zones().map(|(_, zone)| &**zone).chain(self.zoning.is_none().then_some(self))
    }

    fn part_with(&self, chunk: &Chunk) -> &Table {
        let Some(Zoning { zones, .. }) = self.zoning.as_deref() else { return self };
        &zones[zones.partition_point(|(_, zone)| zone.ids().start <= chunk.zone.first_row) - 1].1
    }

    pub fn parent(&self) -> Option<&Rc<Table>> {
        self.parent.as_ref()
    }

    /// The name under which the table's file is listed or attached.
    pub fn file_name(&self) -> &str {
        &self.parent.as_deref().unwrap_or(self).name
    }

    /// The name without that of the parent.
    pub fn own_name(&self) -> &str {
        &self.name[self.parent.as_ref().map_or(0, |parent| parent.name.len() + 1)..]
    }

    /// The tables that are attached to this one.
    pub fn children(self: &Rc<Table>) -> Result<Vec<Rc<Table>>> {
        let child = |(name, snapshot)| {
            let child = Table::new(&format!("{}.{name}", self.name), &self.origin, snapshot, self.file.clone())?;
            Ok(Rc::new(Table {
                parent: Some(self.clone()),
                decoder: self.decoder.clone(),
                ..Rc::unwrap_or_clone(child)
            }))
        };
        self.snapshot.children().filter(|_| self.parent.is_none()).map(child).collect()
    }

    pub fn child(self: &Rc<Table>, name: &str) -> Result<Rc<Table>> {
        let children = self.children()?;
        children.iter().find(|child| same_name(child.own_name(), name)).cloned().ok_or_else(|| {
            let hint = suggest::nearest(name, children.iter().map(|child| child.own_name()));
            error!(NotFound, "table \"{}\" has no attached table \"{name}\"{hint}", self.name)
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn fields(&self) -> &[Field] {
        self.snapshot.fields()
    }

    /// The position of the column of that name.
    pub fn column(&self, name: &str) -> Result<usize> {
        find_column(self.fields(), &self.name, name)
    }

    /// The position of a hidden column that numbers the rows from zero.
    pub fn row_id(&self) -> usize {
        self.fields().len()
    }

    /// A column, which may be [`Table::row_id`].
    pub fn field(&self, column: usize) -> Field {
        self.fields().get(column).cloned().unwrap_or_else(|| Field::new("rowid", Type::Integer))
    }

    /// The rows that are not deleted.
    pub fn rows(&self) -> u64 {
        self.parts().map(|part| part.snapshot.rows()).sum()
    }

    /// A range that holds the id of every row. Zones and deleted rows leave gaps in it.
    pub fn ids(&self) -> Range<u64> {
        let zones = self.zoning.as_ref().map_or(&[][..], |zoning| &zoning.zones);
        zones
            .first()
            .zip(zones.last())
            .map_or_else(|| self.snapshot.ids(), |(first, last)| first.1.ids().start..last.1.ids().end)
    }

    /// The rows that are deleted, and take space until the table is compacted.
    pub fn deleted_rows(&self) -> u64 {
        self.parts().map(|part| part.ids().end - part.ids().start - part.snapshot.rows()).sum()
    }

    pub fn layout(&self) -> Layout {
        self.snapshot.layout()
    }

    pub fn order(&self) -> &Order {
        self.zoning.as_ref().map_or(self.snapshot.order(), |zoning| &zoning.order)
    }

    pub fn indexes(&self) -> &[Rc<Index>] {
        &self.indexes
    }

    pub fn index(&self, name: &str) -> Result<&Rc<Index>> {
        self.indexes.iter().find(|index| same_name(&index.definition.name, name)).ok_or_else(|| {
            let hint = suggest::nearest(name, self.indexes.iter().map(|index| index.definition.name.as_str()));
            error!(NotFound, "table \"{}\" has no index \"{name}\"{hint}", self.name)
        })
    }

    /// The length of the table's files.
    pub fn bytes(&self) -> u64 {
        self.snapshot.bytes() + self.zones().map(|(_, zone)| zone.bytes()).sum::<u64>()
    }

    /// The bytes of its headers and pages alone. For an index's entries, this is the index's size.
    pub async fn data_bytes(&self, call: &Call) -> Result<u64> {
        Ok(self.chunks(&|_| true, call).await?.iter().map(|chunk| chunk.bytes()).sum())
    }

    /// The bytes of its headers and pages, and of those of its indexes.
    pub(crate) async fn all_bytes(&self, call: &Call) -> Result<u64> {
        let mut bytes = self.data_bytes(call).await?;
        for index in &self.indexes {
            bytes += index.entries.data_bytes(call).await?;
        }
        Ok(bytes)
    }

    /// Whether it is read in place from a file outside the database.
    pub fn is_attached(&self) -> bool {
        self.file.is_none()
    }

    /// Whether its file is of another format, so that a column of a chunk is read and decoded whole.
    pub(crate) fn is_foreign(&self) -> bool {
        self.decoder.is_some()
    }

    pub(crate) fn is_outgrown(&self) -> bool {
        self.decoder.as_ref().is_some_and(|decoder| decoder.is_outgrown())
    }

    pub(crate) fn named<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| blame(error, &self.name, &self.origin))
    }

    /// Bounds that between them cover every row, and take no read to learn.
    pub(crate) fn bounds(&self) -> impl Iterator<Item = &Zone> {
        self.parts().flat_map(|part| part.snapshot.zones())
    }

    /// Whether any row, deleted or not, is null in a column.
    pub fn has_nulls(&self, column: usize) -> bool {
        self.bounds().any(|zone| zone.nulls(column) > 0)
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.file.is_some()
    }

    pub(crate) fn is_far(&self) -> bool {
        self.snapshot.distance() != Distance::Near
    }

    pub(crate) fn is_cached(&self, chunk: &Chunk, column: usize) -> bool {
        self.part_with(chunk).snapshot.is_cached(chunk, column)
    }

    /// How many chunks to read side by side.
    pub(crate) fn chunks_at_once(&self, memory_limit: usize) -> usize {
        let chunk_bytes = (self.snapshot.bytes() / self.snapshot.chunk_count().max(1) as u64).max(1);
        let most = if self.is_far() { CHUNKS_AT_ONCE } else { DECODED_AT_ONCE };
        if self.is_far() || self.is_foreign() {
            (memory_limit as u64 / 4 / chunk_bytes).clamp(1, most) as usize
        } else {
            1
        }
    }

    pub(crate) async fn chunks(&self, wanted: &dyn Fn(&Zone) -> bool, call: &Call) -> Result<Vec<Rc<Chunk>>> {
        let mut chunks = Vec::new();
        for part in self.parts() {
            chunks.append(&mut part.named(part.snapshot.chunks(wanted, &call.meter).await)?);
        }
        Ok(chunks)
    }

    /// The rows of a chunk that are not deleted.
    pub(crate) fn rows_in(&self, chunk: &Chunk) -> u64 {
        chunk.zone.rows.saturating_sub(self.part_with(chunk).snapshot.deleted_count(chunk))
    }

    pub(crate) async fn deleted(&self, chunk: &Chunk, call: &Call) -> Result<Option<Deleted>> {
        let part = self.part_with(chunk);
        part.named(part.snapshot.deleted(chunk, &call.meter).await)
    }

    pub(crate) async fn columns(&self, chunk: &Chunk, columns: &[usize], call: &Call) -> Result<Vec<Arc<Column>>> {
        let part = self.part_with(chunk);
        part.named(match &part.decoder {
            Some(own) => Box::pin(decoder::columns(&part.snapshot, &**own, chunk, columns, call)).await,
            None => part.snapshot.columns(chunk, columns, &call.meter).await,
        })
    }

    /// The pages are those of columns of `chunk`.
    pub(crate) async fn load(&self, chunk: &Chunk, pages: Vec<(&Pages, Vec<usize>)>, call: &Call) -> Result<()> {
        let part = self.part_with(chunk);
        part.named(part.snapshot.load(pages, &call.meter).await)
    }

    pub(super) async fn load_all_pages(&self, chunk: &Chunk, columns: &[Arc<Column>], call: &Call) -> Result<()> {
        let pages = columns.iter().map(|column| (column.pages(), (0..column.pages().count()).collect()));
        self.load(chunk, pages.collect(), call).await
    }
}

pub fn find_column(fields: &[Field], table: &str, name: &str) -> Result<usize> {
    fields.iter().position(|field| same_name(&field.name, name)).ok_or_else(|| {
        let hint = suggest::nearest(name, fields.iter().map(|field| field.name.as_str()));
        error!(NotFound, "table \"{table}\" has no column \"{name}\"{hint}")
    })
}
