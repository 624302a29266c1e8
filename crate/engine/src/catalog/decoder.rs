//! Tables that are read in place from a file of another format.

use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use quern_store::column::{Column, Values};
use quern_store::file::{Chunk, ForeignTable, Snapshot};
use quern_store::storage::ReadAt;
use quern_store::{Result, bail};

use super::{Database, Table};
use crate::Call;

/// Gives some columns of a chunk, each with its place in the table. Any thread can run it.
pub type Decoding = Box<dyn FnOnce() -> Result<Vec<(usize, Values)>> + Send>;

#[async_trait(?Send)]
pub trait Decoder {
    /// Reads what some columns of a chunk need. They rise. `table` is the place of the table in its file.
    async fn read(&self, table: usize, first_row: u64, columns: &[usize], call: &Call) -> Result<Vec<Decoding>>;

    /// Whether it has met values that do not fit what it said of the table. The file must then be read in another way.
    fn is_outgrown(&self) -> bool {
        false
    }
}

/// A file that is open to be read in place.
pub struct Opened {
    /// The first is its own, and the others are attached to that.
    pub tables: Vec<ForeignTable>,
    pub decoder: Rc<dyn Decoder>,
    pub file: Rc<dyn ReadAt>,
    pub length: u64,
}

impl Database {
    pub(crate) fn foreign_table(&self, name: &str, origin: &str, opened: Opened) -> Result<Rc<Table>> {
        let snapshot = Snapshot::of_foreign(opened.tables, opened.file, opened.length, self.0.cache.clone());
        let mut table = Table::new(name, origin, snapshot, None)?;
        Rc::make_mut(&mut table).decoder = Some(opened.decoder);
        Ok(table)
    }
}

/// Decodes those of a chunk's columns that are not in the cache, and gives all of them.
pub(super) async fn columns(
    snapshot: &Snapshot,
    decoder: &dyn Decoder,
    chunk: &Chunk,
    columns: &[usize],
    call: &Call,
) -> Result<Vec<Arc<Column>>> {
    // Those that are there are held, so that they stay while the others are decoded.
    let cached: Vec<_> = columns.iter().map(|&column| snapshot.cached(chunk, column)).collect();
    let is_missing = |(&column, cached): (&usize, &Option<_>)| matches!(cached, Some(None)).then_some(column);
    let mut missing: Vec<usize> = columns.iter().zip(&cached).filter_map(is_missing).collect();
    missing.sort_unstable();
    missing.dedup();
    if !missing.is_empty() {
        let (kinds, rows): (Arc<[_]>, _) =
            (snapshot.fields().iter().map(|field| field.ty.physical()).collect(), chunk.rows());
        let spawn = |decode: Decoding| {
            let kinds = kinds.clone();
            call.spawn(move || {
                let encode = |(column, values): (usize, Values)| match values.rows() {
                    found if found == rows => Ok((column, Column::of_values(values, kinds[column])?)),
                    found => bail!(Format, "the file is damaged: a column has {found} rows where {rows} are expected"),
                };
                decode()?.into_iter().map(encode).collect::<Result<Vec<_>>>()
            })
        };
        let reads = decoder.read(snapshot.place(), chunk.zone.first_row, &missing, call).await?;
        let (tasks, mut decoded): (Vec<_>, _) = (reads.into_iter().map(spawn).collect(), Vec::new());
        // The chunks after this one get their turn to queue work, and their requests go out.
        call.pause().await?;
        for task in tasks {
            decoded.append(&mut call.join(task).await?);
        }
        decoded.into_iter().for_each(|(column, decoded)| snapshot.keep(chunk, column, decoded));
    }
    snapshot.columns(chunk, columns, &call.meter).await
}
