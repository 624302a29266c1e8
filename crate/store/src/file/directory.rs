//! The directory: the root names the columns and the latest chunks, and sections hold the older ones.

use std::ops::Range;
use std::rc::Rc;

use super::{CHUNK_ROWS, Extent};
use crate::column::Summary;
use crate::{Field, Reader, Result, Writer, bail};

pub const SECTION_CHUNKS: usize = 32;

#[derive(Clone, Default)]
pub struct Schema {
    pub fields: Vec<Field>,
    /// Chunks name columns by these, which are never reused, so a column can come or go without a rewrite.
    pub(super) ids: Vec<u64>,
    pub(super) next_id: u64,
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
}

#[derive(Clone)]
pub(super) struct Section {
    pub zone: Zone,
    pub extent: Extent,
}

#[derive(Clone, Default)]
pub(super) struct Root {
    pub schema: Schema,
    pub sections: Vec<Section>,
    /// The chunks after the last section.
    pub chunks: Vec<Rc<Chunk>>,
}

impl Zone {
    pub fn row_range(&self) -> Range<u64> {
        self.first_row..self.first_row + self.rows
    }

    pub fn summary(&self, column: usize) -> Option<&Summary> {
        self.summaries.get(column)?.as_ref()
    }

    pub(super) fn covering(chunks: &[Rc<Chunk>], width: usize) -> Zone {
        let summarise = |column| {
            let mut summaries = chunks.iter().filter_map(|chunk| chunk.zone.summary(column));
            let mut all = summaries.next()?.clone();
            summaries.for_each(|summary| all.merge(summary));
            let absent = chunks.iter().filter(|chunk| chunk.zone.summary(column).is_none());
            all.nulls += absent.map(|chunk| chunk.zone.rows).sum::<u64>();
            Some(all)
        };
        let rows = chunks.iter().map(|chunk| chunk.zone.rows).sum();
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
                match start.checked_add(input.number()?) {
                    Some(end) if end <= file_length => Ok(StoredColumn { header, pages: start..end }),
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

    pub(super) fn write_all(chunks: &[Rc<Chunk>], schema: &Schema, out: &mut Writer) {
        out.list(chunks, |chunk, out| {
            chunk.zone.write(schema, out, |column, out| {
                let stored = chunk.column(column).expect("a column with a summary is stored");
                stored.header.write(out);
                out.number(stored.pages.start);
                out.number(stored.pages.end - stored.pages.start);
            })
        });
    }
}

impl Root {
    pub fn rows(&self) -> u64 {
        let last = self.chunks.last().map(|chunk| &chunk.zone).or(self.sections.last().map(|section| &section.zone));
        last.map_or(0, |zone| zone.row_range().end)
    }

    pub fn write(&self, out: &mut Writer) {
        let Schema { fields, ids, next_id } = &self.schema;
        out.number(*next_id);
        out.list(&fields.iter().zip(ids).collect::<Vec<_>>(), |(field, id), out| {
            out.number(**id);
            out.bytes(field.name.as_bytes());
            out.ty(field.ty);
        });
        out.list(&self.sections, |section, out| {
            section.zone.write(&self.schema, out, |_, _| {});
            section.extent.write(out);
        });
        Chunk::write_all(&self.chunks, &self.schema, out);
    }

    pub fn read(input: &mut Reader, file_length: u64) -> Result<Root> {
        let next_id = input.number()?;
        let columns = input.list(|input| Ok((input.number()?, Field::new(input.text()?, input.ty()?))))?;
        let (ids, fields) = columns.into_iter().unzip();
        let schema = Schema { fields, ids, next_id };
        let mut zones = ZoneReader { schema: &schema, file_length, next_row: 0 };
        let sections = input.list(|input| {
            Ok(Section { zone: zones.zone(input, |_| Ok(()))?.0, extent: Extent::read(input, file_length)? })
        })?;
        let chunks = zones.chunks(input)?;
        Ok(Root { schema, sections, chunks })
    }
}
