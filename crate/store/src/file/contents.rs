//! The root of a file: its table, the tables attached to that, and the indexes of each.

use super::directory::Directory;
use crate::{Reader, Result, Writer, bail};

#[derive(Clone, Default)]
pub(super) struct Contents {
    /// The file's own table comes first, and has no name here.
    pub tables: Vec<StoredTable>,
    /// The bytes that this commit no longer points at.
    pub garbage: u64,
    /// Whether the file holds values that were deleted, and so must not be handed out as it is.
    pub has_remnants: bool,
}

#[derive(Clone, Default)]
pub(super) struct StoredTable {
    pub name: String,
    pub rows: Directory,
    pub indexes: Vec<StoredIndex>,
}

/// An index is a table of its own, whose last column holds row ids. What it is an index of is the engine's to say.
#[derive(Clone)]
pub(super) struct StoredIndex {
    pub definition: Vec<u8>,
    pub entries: Directory,
}

/// Names one directory of a file.
#[derive(Clone, Copy, Default)]
pub(super) struct Member {
    pub table: usize,
    pub index: Option<usize>,
}

impl Contents {
    pub fn directory(&self, Member { table, index }: Member) -> &Directory {
        let table = &self.tables[table];
        index.map_or(&table.rows, |index| &table.indexes[index].entries)
    }

    pub fn directory_mut(&mut self, Member { table, index }: Member) -> &mut Directory {
        let table = &mut self.tables[table];
        index.map_or(&mut table.rows, |index| &mut table.indexes[index].entries)
    }

    pub fn members(&self) -> Vec<Member> {
        let of_table = |(table, stored): (usize, &StoredTable)| {
            (0..stored.indexes.len()).map(Some).chain([None]).map(move |index| Member { table, index })
        };
        self.tables.iter().enumerate().flat_map(of_table).collect()
    }

    pub fn write(&self, out: &mut Writer) {
        out.number(self.garbage);
        out.count(self.has_remnants.into());
        out.list(&self.tables, |table, out| {
            out.bytes(table.name.as_bytes());
            table.rows.write(out);
            out.list(&table.indexes, |index, out| {
                out.bytes(&index.definition);
                index.entries.write(out);
            });
        });
    }

    pub fn read(input: &mut Reader, file_length: u64) -> Result<Contents> {
        let index = |input: &mut Reader| {
            Ok(StoredIndex { definition: input.bytes()?.to_vec(), entries: Directory::read(input, file_length)? })
        };
        let table = |input: &mut Reader| {
            Ok(StoredTable {
                name: input.text()?,
                rows: Directory::read(input, file_length)?,
                indexes: input.list(index)?,
            })
        };
        let (garbage, has_remnants, tables) = (input.number()?, input.count(1)? == 1, input.list(table)?);
        if tables.is_empty() {
            bail!(Corrupt, "the file holds no table");
        }
        Ok(Contents { tables, garbage, has_remnants })
    }
}
