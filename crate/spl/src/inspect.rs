//! The values that a script's cells were left with, cut to a size that an editor can show.

use quern_formats::any::Any;
use quern_store::Result;

use crate::run::Frame;
use crate::value::Val;

const CELLS: usize = 2000;
/// The members kept of a cell's own sequence, and of one inside that.
const MEMBERS: [usize; 2] = [100, 5];
const FIELDS: usize = 100;
const CHARACTERS: usize = 1000;
/// Enough for the fields of a table's records, and those of the records that they refer to.
const DEPTH: usize = 3;
/// Past this, sequences and records are only named.
const BYTES: usize = 4 << 20;

/// A list of the type `any`, with an object for each cell that is not null.
pub fn cells(frame: &Frame) -> Result<Vec<u8>> {
    let values = (0..frame.grid.cells.len()).map(|cell| (cell, frame.cell(cell)));
    let values: Vec<_> = values.filter(|(_, value)| !value.is_null()).take(CELLS).collect();
    let mut out = Vec::new();
    Any::begin_list(&mut out, values.len());
    for (cell, value) in values {
        let (name, length) = (frame.grid.name(cell), value.seq().map(|seq| Any::Integer(seq.len() as i64)));
        let known =
            [("cell", Any::Text(&name)), ("kind", Any::Text(value.kind())), ("length", length.unwrap_or(Any::Null))];
        Any::begin_object(&mut out, known.len() + 1);
        for (member, value) in known {
            Any::begin_member(&mut out, member);
            value.encode(&mut out);
        }
        Any::begin_member(&mut out, "value");
        write_start(&value, 0, &mut out)?;
    }
    Ok(out)
}

fn write_start(value: &Val, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    let has_room = depth < DEPTH && out.len() < BYTES;
    match value {
        Val::Text(text) => {
            Any::Text(text.char_indices().nth(CHARACTERS).map_or(text, |(end, _)| &text[..end])).encode(out)
        }
        Val::Seq(seq) if has_room => {
            let count = seq.len().min(MEMBERS[depth.min(1)]);
            Any::begin_list(out, count);
            (0..count).try_for_each(|at| write_start(&seq.get(at), depth + 1, out))?;
        }
        Val::Record(record) if has_room => {
            let names = record.table.names();
            Any::begin_object(out, names.len().min(FIELDS));
            for (field, name) in names.iter().enumerate().take(FIELDS) {
                Any::begin_member(out, name);
                write_start(&record.get(field)?, depth + 1, out)?;
            }
        }
        Val::Handle(handle) => Any::Text(handle.path().as_deref().unwrap_or(value.kind())).encode(out),
        other => other.as_any().unwrap_or(Any::Text(other.kind())).encode(out),
    }
    Ok(())
}
