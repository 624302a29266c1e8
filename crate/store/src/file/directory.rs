//! The directory of a table or an index: it names the columns and the latest chunks, and sections hold the older ones.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use super::deletions::Deletion;
use super::{CHUNK_ROWS, Extent};
use crate::column::Summary;
use crate::{Field, Reader, Result, Writer, bail};

pub const SECTION_CHUNKS: usize = 32;

#[derive(Clone, Default)]
pub(super) struct Schema {
    pub fields: Vec<Field>,
    /// Chunks name columns by these, which are never reused, so a column can come or go without a rewrite.
    pub(super) ids: Vec<u64>,
    pub(super) next_id: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    #[default]
    Column,
    /// The columns that the table is not ordered by lie together in a record for each row.
    Row,
}

/// The order that a table's rows are known to be in: ascending, with nulls last.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Order {
    /// Empty if there is none.
    pub columns: Vec<usize>,
    /// Whether the columns are a key: never null, and different in any two rows of the table.
    pub is_key: bool,
    /// The rows at which the order starts over, after an append that did not continue it.
    pub restarts: Vec<u64>,
}

/// A run of rows and the bounds of each column in it. A column without a summary is null throughout.
#[derive(Clone)]
pub struct Zone {
    pub first_row: u64,
    pub rows: u64,
    pub summaries: Vec<Option<Summary>>,
}

#[derive(Clone)]
pub struct Chunk {
    pub zone: Zone,
    pub(super) columns: Vec<Option<StoredColumn>>,
}

#[derive(Clone)]
pub(super) struct StoredColumn {
    pub header: Extent,
    pub pages: Range<u64>,
    /// Set if the header and pages are those of records, of which the column is this field.
    pub field: Option<usize>,
}

#[derive(Clone)]
pub(super) struct Section {
    pub zone: Zone,
    pub extent: Extent,
    /// Once read, they serve later commits too.
    pub chunks: Rc<OnceCell<Vec<Rc<Chunk>>>>,
}

/// The directory of a table's rows, or of one of its indexes.
#[derive(Clone, Default)]
pub(super) struct Directory {
    pub schema: Schema,
    pub layout: Layout,
    pub order: Order,
    /// The id of the first row. The zones of a table each have a range of ids to themselves.
    pub first_row: u64,
    pub sections: Vec<Section>,
    /// The chunks after the last section.
    pub chunks: Vec<Rc<Chunk>>,
    /// In the order of their chunks.
    pub deletions: Vec<Rc<Deletion>>,
}

impl Zone {
    pub fn row_range(&self) -> Range<u64> {
        self.first_row..self.first_row + self.rows
    }

    pub fn summary(&self, column: usize) -> Option<&Summary> {
        self.summaries.get(column)?.as_ref()
    }

    pub fn nulls(&self, column: usize) -> u64 {
        self.summary(column).map_or(self.rows, |summary| summary.nulls)
    }

    pub(super) fn covering(chunks: &[Rc<Chunk>], width: usize) -> Zone {
        let zones = || chunks.iter().map(|chunk| &chunk.zone);
        let summarise = |column| {
            Summary::covering(
                zones().filter_map(|zone| zone.summary(column)),
                zones().map(|zone| zone.nulls(column)).sum(),
            )
        };
        let rows = zones().map(|zone| zone.rows).sum();
        Zone { first_row: chunks[0].zone.first_row, rows, summaries: (0..width).map(summarise).collect() }
    }

    /// Writes the rows, and for each stored column its id, its summary and whatever `more` adds.
    fn write(&self, schema: &Schema, out: &mut Writer, more: impl Fn(usize, &mut Writer)) {
        out.number(self.rows);
        let stored: Vec<_> = (0..schema.ids.len()).filter_map(|column| Some((column, self.summary(column)?))).collect();
        out.list(&stored, |(column, summary), out| {
            out.number(schema.ids[*column]);
            summary.write(out);
            more(*column, out);
        });
    }
}

/// Reads zones that follow one another.
pub(super) struct ZoneReader<'a> {
    pub schema: &'a Schema,
    pub file_length: u64,
    pub next_row: u64,
}

impl ZoneReader<'_> {
    fn zone<T: Clone>(
        &mut self,
        input: &mut Reader,
        more: impl Fn(&mut Reader) -> Result<T>,
    ) -> Result<(Zone, Vec<Option<T>>)> {
        let width = self.schema.ids.len();
        let rows = input.count(CHUNK_ROWS * SECTION_CHUNKS)? as u64;
        let (mut zone, mut extras) =
            (Zone { first_row: self.next_row, rows, summaries: vec![None; width] }, vec![None; width]);
        for (id, summary, extra) in input.list(|input| Ok((input.number()?, Summary::read(input)?, more(input)?)))? {
            if let Ok(column) = self.schema.ids.binary_search(&id) {
                (zone.summaries[column], extras[column]) = (Some(summary), Some(extra));
            }
        }
        self.next_row += rows;
        Ok((zone, extras))
    }

    pub fn chunks(&mut self, input: &mut Reader) -> Result<Vec<Rc<Chunk>>> {
        let file_length = self.file_length;
        input.list(|input| {
            let (zone, columns) = self.zone(input, |input| {
                let (header, start) = (Extent::read(input, file_length)?, input.number()?);
                match (start.checked_add(input.number()?), input.count(1 << 24)?.checked_sub(1)) {
                    (Some(end), field) if end <= file_length => Ok(StoredColumn { header, pages: start..end, field }),
                    _ => bail!(Corrupt, "a directory points past the end of the file"),
                }
            })?;
            if zone.rows == 0 || zone.rows > CHUNK_ROWS as u64 {
                bail!(Corrupt, "a chunk claims {} rows", zone.rows);
            }
            Ok(Rc::new(Chunk { zone, columns }))
        })
    }
}

impl Chunk {
    pub fn rows(&self) -> usize {
        self.zone.rows as usize
    }

    pub(super) fn column(&self, column: usize) -> Option<&StoredColumn> {
        self.columns.get(column)?.as_ref()
    }

    /// The bytes to read for all the values of some columns.
    pub fn bytes_of(&self, columns: impl IntoIterator<Item = usize>) -> u64 {
        let (fields, apart): (Vec<_>, Vec<_>) =
            columns.into_iter().filter_map(|c| self.column(c)).partition(|stored| stored.field.is_some());
        apart
            .iter()
            .chain(fields.first())
            .map(|stored| u64::from(stored.header.bytes) + stored.pages.end - stored.pages.start)
            .sum()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes_of(0..self.columns.len())
    }

    pub(super) fn write_all(chunks: &[Rc<Chunk>], schema: &Schema, out: &mut Writer) {
        out.list(chunks, |chunk, out| {
            chunk.zone.write(schema, out, |column, out| {
                let stored = chunk.column(column).expect("a column with a summary is stored");
                stored.header.write(out);
                out.number(stored.pages.start);
                out.number(stored.pages.end - stored.pages.start);
                out.count(stored.field.map_or(0, |field| field + 1));
            })
        });
    }
}

impl Directory {
    pub fn zones(&self) -> impl DoubleEndedIterator<Item = &Zone> {
        self.sections.iter().map(|section| &section.zone).chain(self.chunks.iter().map(|chunk| &chunk.zone))
    }

    /// The ids of the rows, deleted ones included.
    pub fn ids(&self) -> Range<u64> {
        self.first_row..self.zones().next_back().map_or(self.first_row, |zone| zone.row_range().end)
    }

    /// Where a chunk's deletion is in the list, or would be.
    pub fn find_deletion(&self, chunk: &Chunk) -> Result<usize, usize> {
        self.deletions.binary_search_by_key(&chunk.zone.first_row, |deletion| deletion.first_row)
    }

    /// Later columns move up.
    pub fn remove_column(&mut self, column: usize) {
        fn remove<T>(items: &mut Vec<T>, column: usize) {
            if column < items.len() {
                items.remove(column);
            }
        }
        remove(&mut self.schema.fields, column);
        remove(&mut self.schema.ids, column);
        self.order.columns.iter_mut().for_each(|other| *other -= usize::from(*other > column));
        for section in &mut self.sections {
            remove(&mut section.zone.summaries, column);
            section.chunks = Rc::default();
        }
        for chunk in self.chunks.iter_mut().map(Rc::make_mut) {
            remove(&mut chunk.zone.summaries, column);
            remove(&mut chunk.columns, column);
        }
    }

    pub fn write(&self, out: &mut Writer) {
        let Schema { fields, ids, next_id } = &self.schema;
        out.number(*next_id);
        out.list(&fields.iter().zip(ids).collect::<Vec<_>>(), |(field, id), out| {
            out.number(**id);
            out.bytes(field.name.as_bytes());
            out.ty(field.ty);
        });
        out.count(self.layout as usize);
        out.list(&self.order.columns, |column, out| out.count(*column));
        out.count(self.order.is_key.into());
        out.list(&self.order.restarts, |row, out| out.number(*row));
        out.number(self.first_row);
        out.list(&self.sections, |section, out| {
            section.zone.write(&self.schema, out, |_, _| {});
            section.extent.write(out);
        });
        Chunk::write_all(&self.chunks, &self.schema, out);
        out.list(&self.deletions, |deletion, out| {
            out.number(deletion.first_row);
            out.number(deletion.count);
            deletion.extent.write(out);
        });
    }

    pub fn read(input: &mut Reader, file_length: u64) -> Result<Directory> {
        let next_id = input.number()?;
        let columns = input.list(|input| Ok((input.number()?, Field::new(input.text()?, input.ty()?))))?;
        let Some(last_column) = columns.len().checked_sub(1) else { bail!(Corrupt, "a table has no columns") };
        let (ids, fields) = columns.into_iter().unzip();
        let (schema, layout) = (Schema { fields, ids, next_id }, [Layout::Column, Layout::Row][input.count(1)?]);
        let columns = input.list(|input| input.count(last_column))?;
        let order = Order { columns, is_key: input.count(1)? == 1, restarts: input.list(Reader::number)? };
        let first_row = input.number()?.min(1 << 62);
        let mut zones = ZoneReader { schema: &schema, file_length, next_row: first_row };
        let sections = input.list(|input| {
            let zone = zones.zone(input, |_| Ok(()))?.0;
            Ok(Section { zone, extent: Extent::read(input, file_length)?, chunks: Rc::default() })
        })?;
        let chunks = zones.chunks(input)?;
        let deletions = input.list(|input| {
            let (first_row, count) = (input.number()?, input.count(CHUNK_ROWS)? as u64);
            Ok(Rc::new(Deletion {
                first_row,
                count,
                extent: Extent::read(input, file_length)?,
                masks: OnceCell::new(),
            }))
        })?;
        Ok(Directory { schema, layout, order, first_row, sections, chunks, deletions })
    }
}
