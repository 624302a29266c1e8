//! An open composite table, of which any blocks of any columns can be read.

use std::ops::Range;
use std::rc::Rc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use futures::future::try_join_all;
use quern_store::file::Meter;
use quern_store::storage::ReadAt;
use quern_store::{Result, bail, error, take};

use super::blocks::Frames;
use super::header::Storage;
use super::index::Index;
use super::{Changes, Column, Header};
use crate::any::Any;

/// Gives some columns, each as its blocks. Any thread can run it.
pub type Decode = Box<dyn FnOnce() -> Result<Vec<Vec<Column>>> + Send>;

/// Tables go by their numbers in the header, and columns by their places in [`Header::names`].
pub struct Composite {
    pub header: Header,
    pub changes: Vec<Changes>,
    indexes: Vec<Index>,
}

/// The parents' values for the rows of one block. `before` counts the parents in earlier blocks.
fn of_parents((keys, ty): &Column, (guides, _): &Column, before: u64) -> Result<Column> {
    let place = |guide: Option<i64>| {
        let place = (guide? as u64).checked_sub(before + 1)?;
        (place < keys.len() as u64).then_some(place as u32)
    };
    let places = guides.as_primitive_opt::<Int64Type>().and_then(|guides| guides.iter().map(place).collect());
    let places: Vec<u32> = places
        .or(guides.is_empty().then(Vec::new))
        .ok_or_else(|| error!(Format, "the composite table is damaged: an attached row has no parent"))?;
    Ok((take(keys, &places, None)?, *ty))
}

impl Composite {
    pub async fn open(file: Rc<dyn ReadAt>, meter: &Meter) -> Result<Composite> {
        let header = Header::read(file, meter).await?;
        let indexes = try_join_all(header.tables.iter().map(|table| Index::read(&header, table, meter))).await?;
        let changes = try_join_all((0..indexes.len()).map(|table| header.changes(table, meter))).await?;
        let is_guided = |table: &super::Table| match &table.storage {
            Storage::Columns(stored) => stored.len() > table.columns.len(),
            Storage::Rows(_) => true,
        };
        if !header.tables[1..].iter().all(|table| is_guided(table) && table.blocks <= header.tables[0].blocks) {
            bail!(Format, "the composite table is damaged: an attached table does not fit its parent");
        }
        Ok(Composite { header, changes, indexes })
    }

    /// The stored rows before each block, and then all.
    pub fn first_rows(&self, table: usize) -> &[u64] {
        &self.indexes[table].first_rows
    }

    /// The table that stores a column, and its place there.
    fn home(&self, table: usize, column: usize) -> (usize, usize) {
        let inherited = self.header.inherited(table);
        inherited.get(column).map_or_else(|| (table, column - inherited.len()), |&key| (0, key))
    }

    /// The least and greatest value of a block, if they are known. The least is null if any is.
    pub fn bounds(&self, table: usize, column: usize, block: usize) -> Option<[Any<'_>; 2]> {
        let (table, column) = self.home(table, column);
        let [min, max] = self.indexes[table].bounds[column].get(block)?;
        Some([Any::decode(min).ok()?, Any::decode(max).ok()?])
    }

    /// About what reading a column of some blocks takes.
    pub fn bytes(&self, table: usize, column: usize, blocks: &Range<usize>) -> u64 {
        let (table, column) = self.home(table, column);
        let positions = &self.indexes[table].positions;
        let own = &positions[column.min(positions.len() - 1)];
        // The pages of other chains may lie between two positions, but seldom between all.
        blocks.clone().map(|block| own[block + 1].abs_diff(own[block])).min().unwrap_or(0) * blocks.len() as u64
    }

    async fn frames(&self, table: usize, chain: usize, blocks: &Range<usize>, meter: &Meter) -> Result<Frames> {
        let (Header { pages, shapes, is_packed, is_typed, tables }, index) = (&self.header, &self.indexes[table]);
        let positions = &index.positions[chain];
        Ok(Frames {
            bytes: pages.between(positions[blocks.start]..positions[blocks.end], meter).await?,
            rows: index.first_rows[blocks.start..=blocks.end]
                .windows(2)
                .map(|pair| (pair[1] - pair[0]) as usize)
                .collect(),
            is_packed: *is_packed && !tables[table].is_by_row(),
            is_typed: *is_typed,
            shapes: shapes.clone(),
        })
    }

    /// Columns that the table stores itself. The place after its last stands for the parents' numbers.
    async fn read_own(
        &self,
        table: usize,
        columns: Vec<usize>,
        blocks: &Range<usize>,
        meter: &Meter,
    ) -> Result<Decode> {
        let described = &self.header.tables[table];
        let Storage::Columns(stored) = &described.storage else {
            let (frames, guides) = (self.frames(table, 0, blocks, meter).await?, usize::from(table > 0));
            let width = described.columns.len() + guides;
            return Ok(Box::new(move || {
                let blocks = frames.rows(width)?;
                let column =
                    |column: &usize| blocks.iter().map(|block| block[(column + guides) % width].clone()).collect();
                Ok(columns.iter().map(column).collect())
            }));
        };
        let frames = try_join_all(columns.iter().map(|&column| self.frames(table, column, blocks, meter))).await?;
        let shared: Vec<_> = columns.iter().map(|&column| stored[column].dictionary.clone()).collect();
        Ok(Box::new(move || frames.iter().zip(&shared).map(|(frames, shared)| frames.column(shared)).collect()))
    }

    /// `columns` rise, and there is at least one block.
    async fn read_together(
        &self,
        table: usize,
        columns: &[usize],
        blocks: &Range<usize>,
        meter: &Meter,
    ) -> Result<Decode> {
        let homes = columns.iter().map(|&column| self.home(table, column));
        let (own, inherited): (Vec<_>, Vec<_>) = homes.partition(|(home, _)| *home == table);
        let [mut own, inherited]: [Vec<usize>; 2] =
            [own, inherited].map(|homes| homes.iter().map(|home| home.1).collect());
        if inherited.is_empty() {
            return self.read_own(table, own, blocks, meter).await;
        }
        own.push(self.header.tables[table].columns.len());
        let (own, keys) =
            (self.read_own(table, own, blocks, meter).await?, self.read_own(0, inherited, blocks, meter).await?);
        let before = self.first_rows(0)[blocks.clone()].to_vec();
        Ok(Box::new(move || {
            let mut own = own()?;
            let guides = own.pop().unwrap_or_default();
            let spread = |keys: Vec<Column>| {
                keys.iter()
                    .zip(&guides)
                    .zip(&before)
                    .map(|((keys, guides), before)| of_parents(keys, guides, *before))
                    .collect()
            };
            keys()?.into_iter().map(spread).chain(own.into_iter().map(Ok)).collect()
        }))
    }

    /// Reads some columns, which rise, of at least one block. Gives the jobs that decode them, each with its columns.
    pub async fn read(
        &self,
        table: usize,
        columns: &[usize],
        blocks: Range<usize>,
        meter: &Meter,
    ) -> Result<Vec<(Vec<usize>, Decode)>> {
        let (each, blocks) = (if self.header.tables[table].is_by_row() { columns.len().max(1) } else { 1 }, &blocks);
        let read = async |own: &[usize]| Ok((own.to_vec(), self.read_together(table, own, blocks, meter).await?));
        try_join_all(columns.chunks(each).map(read)).await
    }
}
