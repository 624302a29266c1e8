//! A Parquet file as a table whose chunks are its row groups, or equal parts of the long ones.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use arrow_buffer::Buffer;
use async_trait::async_trait;
use futures::future::try_join_all;
use futures::lock::Mutex;
use quern_formats::exchange::{Cell, Outline, Task, read_values, write_fields};
use quern_store::column::Summary;
use quern_store::file::{CHUNK_BYTES, CHUNK_ROWS, ForeignChunk, ForeignTable};
use quern_store::storage::{Distance, ReadAt};
use quern_store::{Field, Result, bail, same_name};

use crate::catalog::{Decoder, Decoding, Opened};
use crate::runtime::codecs::Codecs;
use crate::runtime::{Memory, Part, Reservation};
use crate::{Call, Database};

/// Read from the end first, in the hope that the footer is in it.
const TAIL_BYTES: u64 = 256 << 10;
const MAX_FOOTER_BYTES: u64 = 256 << 20;
/// Chunks times columns.
const MAX_CELLS: u64 = 1 << 22;
/// Neighbouring columns are read together up to this size, and across a gap of up to the next.
const READ_BYTES: u64 = 1 << 20;
const GAP_BYTES: u64 = 4 << 10;

pub struct Parquet {
    file: Rc<dyn ReadAt>,
    length: u64,
    outline: Outline,
    /// The types that the user has named.
    types: Vec<Field>,
    pub chunks: Vec<Chunk>,
    memory: Arc<Memory>,
    /// The bytes of columns of one long row group, until its last part has been read.
    held: Mutex<(usize, BTreeMap<usize, Bytes>)>,
}

pub struct Chunk {
    pub first_row: u64,
    group: usize,
    /// Within the group.
    pub rows: Range<u64>,
    /// Its share of the group's bytes.
    pub bytes: u64,
}

type Bytes = (Buffer, Arc<Reservation>);

async fn footer(file: &dyn ReadAt, length: u64, call: &Call) -> Result<Buffer> {
    let read = async |count: u64| call.meter.read_exact(file, length - count, count as usize).await;
    let tail = read(TAIL_BYTES.min(length)).await?;
    let size = match tail.last_chunk::<8>() {
        Some(&[a, b, c, d, b'P', b'A', b'R', b'1']) => u64::from(u32::from_le_bytes([a, b, c, d])) + 8,
        Some([.., b'P', b'A', b'R', b'E']) => bail!(Unsupported, "the Parquet file is encrypted; save it without that"),
        _ => bail!(Format, "the file is cut short or is not Parquet: it has no footer at its end, byte {length}"),
    };
    if size + 4 > length || size > MAX_FOOTER_BYTES {
        bail!(Format, "the file is damaged at byte {}: its footer cannot have {size} bytes", length - 8);
    }
    if size <= tail.len() as u64 { Ok(tail.slice(tail.len() - size as usize)) } else { read(size).await }
}

impl Parquet {
    pub async fn open(database: &Database, file: Rc<dyn ReadAt>, types: &[Field], call: &Call) -> Result<Parquet> {
        let length = file.length().await?;
        let (footer, ()) = futures::future::try_join(footer(&*file, length, call), call.load(Part::Codecs)).await?;
        let (mut request, memory) = (Task::ParquetOutline.request(), database.memory().clone());
        write_fields(&mut request, types);
        let outline = Codecs::new(&memory).ask(&request, &footer, Outline::read)?;
        let (mut chunks, mut first_row) = (Vec::new(), 0);
        for (number, group) in outline.groups.iter().enumerate().filter(|(_, group)| group.rows > 0) {
            if group.cells.iter().any(|cell| cell.place.end > length) {
                bail!(Format, "the file is cut short or damaged: row group {} lies past its end", number + 1);
            }
            let by_size = group.plain_bytes.div_ceil(2 * CHUNK_BYTES.min(memory.limit() / 8) as u64);
            let parts = by_size.min(group.rows.div_ceil(1024)).max(group.rows.div_ceil(CHUNK_ROWS as u64));
            if (chunks.len() as u64 + parts).saturating_mul(group.cells.len().max(1) as u64) > MAX_CELLS {
                bail!(Limit, "the file has over {MAX_CELLS} columns of row groups, counting a long group as several");
            }
            let (step, bytes) = (group.rows.div_ceil(parts), group.cells.iter().map(bytes_of).sum::<u64>() / parts);
            for start in (0..group.rows).step_by(step as usize) {
                chunks.push(Chunk {
                    first_row: first_row + start,
                    group: number,
                    rows: start..group.rows.min(start + step),
                    bytes,
                });
            }
            first_row += group.rows;
        }
        Ok(Parquet { file, length, outline, types: types.to_vec(), chunks, memory, held: Mutex::default() })
    }

    pub fn fields(&self) -> &[Field] {
        &self.outline.fields
    }

    fn into_opened(self) -> Opened {
        let chunk = |Chunk { group, rows, .. }: &Chunk| {
            let (group, rows) = (&self.outline.groups[*group], rows.end - rows.start);
            let parts = group.rows.div_ceil(rows);
            let column = |cell: &Cell| {
                let share = |own: Summary| Summary { nulls: own.nulls.div_ceil(parts), ..own };
                (cell.summary.clone().map(share), bytes_of(cell) / parts)
            };
            ForeignChunk { rows: rows as usize, columns: group.cells.iter().map(column).collect(), deleted: Vec::new() }
        };
        let (fields, chunks) = (self.fields().to_vec(), self.chunks.iter().map(chunk).collect());
        let tables = vec![ForeignTable { fields, chunks, ..ForeignTable::default() }];
        Opened { tables, file: self.file.clone(), length: self.length, decoder: Rc::new(self) }
    }

    async fn read_cells(&self, cells: &[Cell], columns: &[usize], call: &Call) -> Result<BTreeMap<usize, Bytes>> {
        let gap = if self.file.distance() == Distance::Near { 0 } else { GAP_BYTES };
        let mut runs: Vec<(Range<u64>, Vec<usize>)> = Vec::new();
        for (&column, place) in columns.iter().map(|column| (column, &cells[*column].place)) {
            match runs.last_mut() {
                Some((run, own))
                    if (run.end..=run.end + gap).contains(&place.start) && run.end - run.start < READ_BYTES =>
                {
                    run.end = place.end;
                    own.push(column);
                }
                _ => runs.push((place.clone(), vec![column])),
            }
        }
        let read = async |(run, own): (Range<u64>, Vec<usize>)| {
            let mut reservation = self.memory.reservation("a row group of the Parquet file");
            reservation.grow((run.end - run.start).try_into().unwrap_or(usize::MAX))?;
            let bytes = call.meter.read_exact(&*self.file, run.start, reservation.bytes()).await?;
            let reservation = Arc::new(reservation);
            let cut =
                |cell: &Cell| bytes.slice_with_length((cell.place.start - run.start) as usize, bytes_of(cell) as usize);
            Result::<Vec<_>>::Ok(
                own.into_iter().map(|column| (column, (cut(&cells[column]), reservation.clone()))).collect(),
            )
        };
        Ok(try_join_all(runs.into_iter().map(read)).await?.into_iter().flatten().collect())
    }

    /// Pages are found only by walking a column from its start, so each part of a long group needs all its bytes.
    async fn read_shared(&self, chunk: &Chunk, columns: &[usize], call: &Call) -> Result<BTreeMap<usize, Bytes>> {
        let (group, mut held) = (&self.outline.groups[chunk.group], self.held.lock().await);
        if held.0 != chunk.group {
            *held = (chunk.group, BTreeMap::new());
        }
        let missing: Vec<usize> = columns.iter().copied().filter(|column| !held.1.contains_key(column)).collect();
        held.1.append(&mut self.read_cells(&group.cells, &missing, call).await?);
        let cells = held.1.clone();
        held.1.retain(|column, _| chunk.rows.end < group.rows || !columns.contains(column));
        Ok(cells)
    }
}

/// `None` if the user has named types that it does not have, so that it must be converted.
pub async fn in_place(
    database: &Database,
    file: Rc<dyn ReadAt>,
    types: &[Field],
    call: &Call,
) -> Result<Option<Opened>> {
    let file = Parquet::open(database, file, types, call).await?;
    let has =
        |named: &Field| file.fields().iter().any(|field| same_name(&field.name, &named.name) && field.ty == named.ty);
    Ok(types.iter().all(has).then(|| file.into_opened()))
}

fn bytes_of(cell: &Cell) -> u64 {
    cell.place.end - cell.place.start
}

#[async_trait(?Send)]
impl Decoder for Parquet {
    async fn read(&self, _: usize, first_row: u64, columns: &[usize], call: &Call) -> Result<Vec<Decoding>> {
        let chunk = &self.chunks[self.chunks.partition_point(|chunk| chunk.first_row < first_row)];
        let (group, codecs) = (&self.outline.groups[chunk.group], Codecs::new(&self.memory));
        let cells = match chunk.rows == (0..group.rows) {
            true => self.read_cells(&group.cells, columns, call).await?,
            false => self.read_shared(chunk, columns, call).await?,
        };
        let job = |&column: &usize| -> Decoding {
            let (Field { name, ty }, bytes) = (self.fields()[column].clone(), cells[&column].clone());
            let (mut request, number) = (Task::ParquetColumn.request(), chunk.group + 1);
            request.bytes(name.as_bytes());
            write_fields(&mut request, &self.types);
            request.bytes(&self.outline.schemas[column]);
            request.bytes(&group.cells[column].layout);
            request.number(chunk.rows.start);
            request.number(chunk.rows.end - chunk.rows.start);
            Box::new(move || {
                let (bytes, _reservation) = bytes;
                let values = codecs.ask(&request, &bytes, |reply| read_values(reply, ty));
                Ok(vec![(
                    column,
                    values.map_err(|error| error.context(format_args!("column \"{name}\" of row group {number}")))?,
                )])
            })
        };
        // The largest go first, so that the threads finish together.
        let mut columns = columns.to_vec();
        columns.sort_by_key(|&column| u64::MAX - bytes_of(&group.cells[column]));
        Ok(columns.iter().map(job).collect())
    }
}
