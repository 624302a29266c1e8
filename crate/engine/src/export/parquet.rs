//! The rows of a query as Parquet. The pool writes row groups side by side.

use std::rc::Rc;

use futures::stream::{self, StreamExt};
use quern_formats::exchange::{Task, write_batch};
use quern_store::{Batch, Field, Result, Value};

use super::printing::{Printing, printable};
use crate::runtime::codecs::Codecs;
use crate::runtime::{Part, Stream};
use crate::{Call, Cursor, Database};

const MAGIC: &[u8] = b"PAR1";
/// A reader skips and fetches whole row groups, so shorter ones suit a remote file.
const GROUP_ROWS: usize = 120 << 10;
const GROUP_BYTES: usize = 32 << 20;

/// A row group's bytes, and its own footer.
type Group = (Vec<u8>, Vec<u8>);

struct Export {
    groups: Printing<Group>,
    codecs: Codecs,
    /// The footer of each group, with its offset.
    footers: Vec<(u64, Vec<u8>)>,
    length: u64,
}

/// Gives the next bytes, and itself unless they were the last.
async fn next(mut export: Export) -> Result<(Vec<u8>, Option<Export>)> {
    let start = if export.length == 0 { MAGIC } else { &[] };
    let Some((bytes, footer)) = export.groups.next().await? else {
        let mut request = Task::ParquetFooter.request();
        request.list(&export.footers, |(offset, footer), out| {
            out.number(*offset);
            out.bytes(footer);
        });
        return Ok((export.codecs.ask(&request, &[], |reply| Ok([start, reply.bytes()?].concat()))?, None));
    };
    export.footers.push((export.length + start.len() as u64, footer));
    export.length += (start.len() + bytes.len()) as u64;
    Ok((if start.is_empty() { bytes } else { [start, &bytes].concat() }, Some(export)))
}

pub async fn parquet_export(
    database: &Database,
    cursor: Cursor,
    fields: &[Field],
    compression: String,
    call: Rc<Call>,
) -> Result<Stream<Vec<u8>>> {
    call.load(Part::Codecs).await?;
    let (printed, codecs) = (printable(fields), Codecs::new(database.memory()));
    let none = Batch::new(printed.iter().map(|field| Value::Null.repeat(field.ty.physical(), 0)).collect(), 0);
    let write = move |batch: Batch| {
        let mut request = Task::ParquetGroup.request();
        request.bytes(compression.as_bytes());
        write_batch(&mut request, &printed, &batch);
        drop(batch);
        codecs.ask(&request, &[], |reply| Ok((reply.bytes()?.to_vec(), reply.bytes()?.to_vec())))
    };
    // A footer with no group gives the schema, even if there are no rows.
    let footers = vec![(0, write(none)?.1)];
    let bytes = GROUP_BYTES.min(database.memory().limit() / (8 * call.threads()));
    let mut groups = Printing::new(cursor, fields, call, write)?;
    groups.group = Some((GROUP_ROWS, bytes));
    let step = async |export: Option<Export>| match export {
        Some(export) => next(export).await.map(Some),
        None => Ok(None),
    };
    Ok(stream::try_unfold(Some(Export { groups, codecs, footers, length: 0 }), step).boxed_local())
}
