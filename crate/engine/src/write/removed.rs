//! The rows that a write deletes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use quern_store::Result;
use quern_store::file::Chunk;
use quern_store::selection::{Mask, STRIPE_ROWS};

use crate::catalog::ChunkWriter;
use crate::{Call, Table};

#[derive(Default)]
pub struct Removed {
    /// By first row: a chunk, and all its rows that will be deleted ones after this write.
    chunks: BTreeMap<u64, (Rc<Chunk>, Vec<Mask>)>,
    /// The ids of a zone that goes as a whole.
    pub zone: Range<u64>,
    pub count: u64,
}

fn place(chunk: &Chunk, id: u64) -> (usize, usize) {
    let row = (id - chunk.zone.first_row) as usize;
    (row / STRIPE_ROWS, row % STRIPE_ROWS)
}

impl Removed {
    fn chunk_with(&self, id: u64) -> Option<&(Rc<Chunk>, Vec<Mask>)> {
        self.chunks
            .range(..=id)
            .next_back()
            .map(|(_, found)| found)
            .filter(|(chunk, _)| chunk.zone.row_range().contains(&id))
    }

    pub fn has(&self, id: u64) -> bool {
        let is_marked = |(chunk, masks): &(Rc<Chunk>, Vec<Mask>)| masks[place(chunk, id).0].has(place(chunk, id).1);
        self.zone.contains(&id) || self.chunk_with(id).is_some_and(is_marked)
    }

    /// Adds a row of `table`, and says whether it was not here yet.
    pub async fn add(&mut self, table: &Table, id: u64, call: &Call) -> Result<bool> {
        if self.has(id) {
            return Ok(false);
        }
        if self.chunk_with(id).is_none() {
            let chunk = table.chunks(&|zone| zone.row_range().contains(&id), call).await?.remove(0);
            let deleted = table.deleted(&chunk, call).await?;
            let masks =
                deleted.map_or_else(|| vec![Mask::EMPTY; chunk.rows().div_ceil(STRIPE_ROWS)], |masks| masks.to_vec());
            self.chunks.insert(chunk.zone.first_row, (chunk, masks));
        }
        let (_, (chunk, masks)) = self.chunks.range_mut(..=id).next_back().expect("it was just added");
        let (stripe, row) = place(chunk, id);
        masks[stripe].set(row);
        self.count += 1;
        Ok(true)
    }

    pub fn touches(&self, ids: Range<u64>) -> bool {
        self.chunks.range(ids).next().is_some()
    }

    /// The rows of a chunk of `table` that are left after this write.
    pub fn left_in(&self, table: &Table, chunk: &Chunk) -> u64 {
        match self.chunks.get(&chunk.zone.first_row) {
            Some((_, masks)) => chunk.zone.rows - masks.iter().map(Mask::count).sum::<usize>() as u64,
            None => table.rows_in(chunk),
        }
    }

    /// How many rows of a table in one file are left after this write.
    pub fn left(&self, table: &Table) -> u64 {
        let gone =
            self.chunks.range(table.ids()).map(|(_, (chunk, _))| table.rows_in(chunk) - self.left_in(table, chunk));
        table.rows() - gone.sum::<u64>()
    }

    /// In rising order. Rows that were deleted before may be among them.
    pub fn ids(&self) -> impl Iterator<Item = u64> {
        self.chunks.values().flat_map(|(chunk, masks)| {
            let stripes =
                masks.iter().zip((chunk.zone.first_row..).step_by(STRIPE_ROWS)).filter(|(mask, _)| !mask.is_empty());
            stripes.flat_map(|(mask, first)| {
                (0..STRIPE_ROWS).filter(|&row| mask.has(row)).map(move |row| first + row as u64)
            })
        })
    }

    /// Records the deletions among `ids` in the selected table.
    pub async fn write(&self, chunks: &mut ChunkWriter, ids: Range<u64>) -> Result<()> {
        for (chunk, masks) in self.chunks.range(ids).map(|(_, found)| found) {
            chunks.file.delete(chunk, masks[..].into()).await?;
            chunks.call.breathe().await?;
        }
        Ok(())
    }
}
