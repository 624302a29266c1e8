//! Arrow IPC, a stream or a file, read as its bytes arrive.

use std::io::Cursor;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::{FileReader, StreamDecoder};
use arrow_schema::SchemaRef;
use quern_formats::exchange::{read_fields, write_batch};
use quern_store::{Batch, Field, Reader, Result, Writer, bail};

use crate::boundary::Lent;
use crate::convert::Converter;
use crate::{column_names, damaged};

const FILE_MAGIC: &[u8] = b"ARROW1";
const CONTINUATION: [u8; 4] = [0xff; 4];
const STEP_ROWS: usize = 64 << 10;
/// Columns of nulls alone take no bytes, so nothing else bounds the count that a batch claims.
const MOST_ROWS: usize = 1 << 30;

#[derive(Default)]
pub struct Stream {
    decoder: StreamDecoder,
    /// Bytes that have arrived, of which those from `start` on are not yet decoded.
    held: Vec<u8>,
    start: usize,
    /// The place of `start` in the whole.
    offset: u64,
    is_file: bool,
    has_ended: bool,
    names: Option<Vec<String>>,
    /// The rows that are decoded and not yet given.
    rest: Option<RecordBatch>,
    /// Arrow's own JavaScript library puts a file's schema only in its footer, so such a file is held until it is whole.
    awaits_footer: bool,
    whole: Option<FileReader<Cursor<Vec<u8>>>>,
}

impl Stream {
    fn advance(&mut self, bytes: usize) {
        self.start += bytes;
        self.offset += bytes as u64;
    }

    /// The next message, if all of it has arrived.
    fn message(&mut self) -> Result<Option<Buffer>> {
        if self.offset == 0 && self.held.starts_with(FILE_MAGIC) {
            let Some(padding) = self.held[FILE_MAGIC.len()..].iter().position(|&byte| byte != 0) else {
                return Ok(None);
            };
            self.is_file = true;
            self.advance(FILE_MAGIC.len() + padding);
        }
        let rest = &self.held[self.start..];
        let Some((&[marker, length], after)) =
            rest.split_first_chunk::<8>().map(|(head, after)| (head.as_chunks::<4>().0, after))
        else {
            return Ok(None);
        };
        let length = u32::from_le_bytes(length) as usize;
        if marker != CONTINUATION {
            return Err(damaged("no message begins here"));
        } else if length == 0 {
            self.has_ended = true;
            self.advance(8);
            return Ok(None);
        }
        let Some(metadata) = after.get(..length) else { return Ok(None) };
        let message = arrow_ipc::root_as_message(metadata).map_err(|_| damaged("a message is malformed"))?;
        if self.is_file && self.names.is_none() && message.header_as_schema().is_none() {
            self.awaits_footer = true;
            return Ok(None);
        }
        let body = message.bodyLength();
        let Ok(total) = u32::try_from(body.saturating_add(8 + length as i64)).map(|total| total as usize) else {
            return Err(damaged("a message has an impossible length"));
        };
        if rest.len() < total {
            return Ok(None);
        }
        // A long message is not copied.
        let message = if total > self.held.len() / 2 {
            let after = self.held.split_off(self.start + total);
            Buffer::from_vec(std::mem::replace(&mut self.held, after)).slice(std::mem::take(&mut self.start))
        } else {
            self.start += total;
            Buffer::from(&rest[..total])
        };
        Ok(Some(message))
    }

    /// A batch without rows, which is there for its types.
    fn begin(&mut self, schema: SchemaRef) -> Result<Option<RecordBatch>> {
        self.names = Some(column_names(schema.fields().iter().map(|field| field.name().as_str()))?);
        Ok(Some(RecordBatch::new_empty(schema)))
    }

    fn batch(&mut self, is_last: bool) -> Result<Option<RecordBatch>> {
        if let Some(whole) = &mut self.whole {
            return whole.next().transpose().map_err(damaged);
        }
        while !self.has_ended
            && let Some(mut message) = self.message()?
        {
            let length = message.len();
            let batch = self.decoder.decode(&mut message).map_err(damaged)?;
            self.offset += length as u64;
            match (&self.names, self.decoder.schema()) {
                (None, Some(schema)) => return self.begin(schema),
                _ if batch.is_some() => return Ok(batch),
                _ => {}
            }
        }
        let awaits_footer = self.awaits_footer || self.is_file && self.has_ended && self.names.is_none();
        if !(awaits_footer && is_last && self.held.ends_with(FILE_MAGIC)) {
            return Ok(None);
        }
        let mut bytes = std::mem::take(&mut self.held);
        // The footer counts its places from the file's start.
        bytes.splice(..std::mem::take(&mut self.start), std::iter::repeat_n(0, self.offset as usize));
        let schema = self.whole.insert(FileReader::try_new(Cursor::new(bytes), None).map_err(damaged)?).schema();
        self.begin(schema)
    }

    fn check_end(&self) -> Result<()> {
        let rest = &self.held[self.start..];
        let is_whole = if self.is_file { self.has_ended && rest.ends_with(FILE_MAGIC) } else { rest.is_empty() };
        if self.whole.is_some() {
            return Ok(());
        } else if self.has_ended && !self.is_file && !is_whole {
            bail!(Format, "more bytes follow the end of the stream; import each stream by itself");
        } else if !is_whole || self.names.is_none() {
            bail!(Format, "the file is cut short or damaged");
        }
        Ok(())
    }

    pub fn next(&mut self, request: &mut Reader, more: Lent, out: &mut Writer) -> Result<()> {
        let (types, is_last) = (read_fields(request)?, request.count(1)? == 1);
        if more.length > 0 {
            self.held.drain(..std::mem::take(&mut self.start));
            more.append_to(&mut self.held, 0, more.length);
        }
        let batch = self.rest.take().map_or_else(|| self.batch(is_last), |rest| Ok(Some(rest)));
        let batch = batch
            .and_then(|batch| if batch.is_none() && is_last { self.check_end().map(|()| None) } else { Ok(batch) });
        let Some(batch) = batch.map_err(|error| error.context(format_args!("at byte {}", self.offset)))? else {
            out.count(0);
            return Ok(());
        };
        if batch.num_rows() > MOST_ROWS {
            bail!(Limit, "a batch has over {MOST_ROWS} rows");
        }
        let rows = batch.num_rows().min(STEP_ROWS);
        self.rest = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
        let columns = batch.columns().iter().zip(batch.schema_ref().fields()).zip(self.names.iter().flatten());
        let converted = columns.map(|((array, field), name)| {
            let converted = Converter::new(name, &types).convert(&array.slice(0, rows), field);
            let (array, ty) = converted.map_err(|error| error.context(format_args!("column \"{name}\"")))?;
            Ok((Field::new(name, ty), array))
        });
        let (fields, arrays): (Vec<_>, Vec<_>) = converted.collect::<Result<_>>()?;
        out.count(1);
        write_batch(out, &fields, &Batch::new(arrays, rows));
        Ok(())
    }
}
