//! Prints rows as JSON objects.

use quern_store::{Batch, Field, Result, Type};

use crate::any::{Any, write_json_string};

pub struct Writer {
    /// Each column's type, and what goes in front of its value.
    columns: Vec<(Type, Vec<u8>)>,
    /// What goes before and after each record.
    around: [&'static [u8]; 2],
}

impl Writer {
    /// In an array, each record comes after a comma, so the first one's is to be dropped.
    pub fn new(fields: &[Field], is_array: bool) -> Writer {
        let column = |(place, field): (usize, &Field)| {
            let mut name = if place == 0 { Vec::new() } else { vec![b','] };
            write_json_string(&mut name, field.name.as_bytes());
            name.push(b':');
            (field.ty, name)
        };
        let columns = fields.iter().enumerate().map(column).collect();
        Writer { columns, around: if is_array { [b",\n{", b"}"] } else { [b"{", b"}\n"] } }
    }

    pub fn rows(&self, batch: &Batch) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(2 * batch.bytes());
        for row in 0..batch.rows {
            out.extend_from_slice(self.around[0]);
            for ((ty, name), array) in self.columns.iter().zip(&batch.columns) {
                out.extend_from_slice(name);
                Any::at(array, row, *ty)?.write_json(&mut out);
            }
            out.extend_from_slice(self.around[1]);
        }
        Ok(out)
    }
}
