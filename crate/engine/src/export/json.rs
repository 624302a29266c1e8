//! The rows of a query as a JSON array, or as JSON Lines.

use std::rc::Rc;

use futures::stream::{self, StreamExt};
use quern_formats::json::Writer;
use quern_store::{Field, Result};

use super::printing::{Printing, printable};
use crate::runtime::Stream;
use crate::{Call, Cursor};

#[inline(never)]
pub fn json_export(cursor: Cursor, fields: &[Field], is_array: bool, call: Rc<Call>) -> Result<Stream<Vec<u8>>> {
    let writer = Writer::new(&printable(fields), is_array);
    let pieces = Printing::new(cursor, fields, call, move |batch| writer.rows(&batch))?.into_stream();
    if !is_array {
        return Ok(pieces);
    }
    // The first piece begins with a comma, unless it is the last too.
    let all = pieces.chain(stream::iter([Ok(b"\n]\n".to_vec())])).enumerate();
    let open = |(place, piece): (usize, Result<Vec<u8>>)| {
        let mut piece = piece?;
        piece[0] = if place == 0 { b'[' } else { piece[0] };
        Ok(piece)
    };
    Ok(all.map(open).boxed_local())
}
