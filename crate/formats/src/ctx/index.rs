//! Where a table's blocks lie, and their bounds.

use futures::future::try_join_all;
use quern_store::Result;
use quern_store::file::Meter;

use super::header::{Storage, Stored};
use super::{Header, MAX_BLOCK_ROWS, Table, damaged};
use crate::tagged::{Input, Stop};
use crate::zone::Zone;

/// A block's least and greatest value, in the bytes of the type `any`. The least is null if any is.
pub(super) type Bounds = [Box<[u8]>; 2];

pub(super) struct Index {
    /// The rows before each block, and then all.
    pub first_rows: Vec<u64>,
    /// For each chain of frames, the position of each block and then that of the end.
    pub positions: Vec<Vec<u64>>,
    /// For each column. Empty where the file has none that can be trusted.
    pub bounds: Vec<Vec<Bounds>>,
}

fn read_bounds(input: &mut Input) -> Result<Bounds, Stop> {
    let mut value = || {
        let mut bytes = Vec::new();
        input.transcode(&mut bytes, &Zone::default()).map(|()| bytes.into_boxed_slice())
    };
    Ok([value()?, value()?])
}

impl Index {
    fn read_directory(&mut self, table: &Table, input: &mut Input) -> Result<(), Stop> {
        let mut total = 0;
        for _ in 0..table.blocks {
            total += Some(input.number(4)?)
                .filter(|&rows| rows <= MAX_BLOCK_ROWS as u64)
                .ok_or(Stop::Bad("a block has over 4,194,304 rows"))?;
            self.first_rows.push(total);
            if table.is_by_row() {
                self.positions[0].push(input.number(5)?);
                table
                    .order
                    .iter()
                    .try_for_each(|&column| read_bounds(input).map(|own| self.bounds[column].push(own)))?;
            }
        }
        (total == table.rows).then_some(()).ok_or(Stop::Bad("its blocks do not add up to its rows"))
    }

    fn read_column(&mut self, column: usize, stored: &Stored, input: &mut Input) -> Result<(), Stop> {
        for _ in 1..self.first_rows.len() {
            self.positions[column].push(input.number(5)?);
            if stored.has_bounds {
                let bounds = read_bounds(input).and_then(|bounds| input.skip(0).map(|()| bounds))?;
                self.bounds[column].extend(stored.is_uniform.then_some(bounds));
            }
        }
        Ok(())
    }

    pub async fn read(header: &Header, table: &Table, meter: &Meter) -> Result<Index> {
        let (columns, chains) = match &table.storage {
            Storage::Rows(frames) => (&[][..], vec![*frames]),
            Storage::Columns(columns) => (&columns[..], columns.iter().map(|column| column.frames).collect()),
        };
        let links = [table.directory].into_iter().chain(columns.iter().map(|column| column.index));
        let lists = try_join_all(links.map(|link| header.pages.whole(link, meter))).await?;
        let (positions, bounds) = (vec![Vec::new(); chains.len()], vec![Vec::new(); table.columns.len()]);
        let mut index = Index { first_rows: vec![0], positions, bounds };
        let mut read = || {
            index.read_directory(table, &mut Input::new(&lists[0]))?;
            let mut columns = columns.iter().zip(&lists[1..]).enumerate();
            columns.try_for_each(|(column, (stored, list))| index.read_column(column, stored, &mut Input::new(list)))
        };
        read().map_err(|stop| damaged("its list of blocks", stop))?;
        index
            .positions
            .iter_mut()
            .zip(chains)
            .for_each(|(positions, chain)| positions.push(header.pages.end_of(chain)));
        Ok(index)
    }
}
