//! The rows of a bin file as batches.

use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use quern_formats::btx::{Header, Rows};
use quern_formats::zone::Zone;
use quern_store::{Batch, Field, Result, bail};

use super::blocks::{Blocks, MAX_RECORD_BYTES};
use super::target::Target;
use super::{BatchSource, batches};
use crate::Call;

const PIECE_BYTES: usize = 2 << 20;

pub(super) async fn import(target: &mut Target<'_>, mut blocks: Blocks<'_>) -> Result<()> {
    let mut file = BinFile::open(&mut blocks, target.call.clone()).await?;
    batches::import(target, &mut file).await
}

pub(super) struct Outline {
    /// With the types of the first rows.
    pub fields: Vec<Field>,
    pub rows: u64,
    /// The file's length, if its header tells.
    pub end: Option<u64>,
}

/// `None` for a file without rows.
#[inline(never)]
pub(super) fn outline(head: &[u8]) -> Result<Option<Outline>> {
    let Some(header) = Header::parse(head)?.filter(|header| header.rows > 0) else { return Ok(None) };
    let rows = Rows::prefix(head[header.start as usize..].to_vec(), header.start, header.names.len())?;
    let field = |(field, name)| Ok(Field::new(name, rows.column(field, None, &Zone::default())?.1));
    let fields = header.names.iter().enumerate().map(field).collect::<Result<_>>()?;
    Ok(Some(Outline { fields, rows: header.rows, end: header.ends.last().copied() }))
}

struct BinFile<'a, 'source> {
    blocks: &'a mut Blocks<'source>,
    call: Rc<Call>,
    header: Header,
    offset: u64,
    rows: u64,
    has_begun: bool,
}

impl<'a, 'source> BinFile<'a, 'source> {
    async fn open(blocks: &'a mut Blocks<'source>, call: Rc<Call>) -> Result<BinFile<'a, 'source>> {
        let Some(header) = Header::parse(blocks.peek(PIECE_BYTES, &call).await?.0)? else {
            bail!(Format, "the bin file is cut short or damaged in its header");
        };
        blocks.skip(header.start as usize);
        Ok(BinFile { blocks, call, offset: header.start, header, rows: 0, has_begun: false })
    }

    async fn next_rows(&mut self) -> Result<Rows> {
        // What follows the last block is an append that never finished.
        let left = self.header.ends.last().map_or(u64::MAX, |end| end - self.offset);
        let mut wanted = PIECE_BYTES;
        loop {
            let (bytes, is_last) = self.blocks.peek(left.min(wanted as u64) as usize, &self.call).await?;
            let read = if is_last || bytes.len() as u64 == left { Rows::whole } else { Rows::prefix };
            let rows = read(bytes.to_vec(), self.offset, self.header.names.len())?;
            if rows.count() > 0 || bytes.is_empty() {
                return Ok(rows);
            } else if wanted >= MAX_RECORD_BYTES {
                bail!(Limit, "the row at byte {} is longer than the limit of {} MiB", self.offset, wanted >> 20);
            }
            wanted *= 2;
        }
    }
}

#[async_trait(?Send)]
impl BatchSource for BinFile<'_, '_> {
    async fn next(&mut self) -> Result<Option<(Vec<Field>, Batch)>> {
        let rows = Arc::new(self.next_rows().await?);
        self.blocks.skip(rows.bytes().len());
        self.offset += rows.bytes().len() as u64;
        self.rows += rows.count() as u64;
        if rows.count() == 0 && self.rows < self.header.rows {
            bail!(
                Format,
                "the bin file is cut short at byte {}: it has {} of {} rows",
                self.offset,
                self.rows,
                self.header.rows
            );
        } else if std::mem::replace(&mut self.has_begun, true) && rows.count() == 0 {
            return Ok(None);
        }
        let decode = |field: usize| {
            let rows = rows.clone();
            move || rows.column(field, None, &Zone::default())
        };
        let columns = self.call.map((0..self.header.names.len()).map(decode)).await?;
        let (fields, arrays) = columns
            .into_iter()
            .zip(&self.header.names)
            .map(|((array, ty), name)| (Field::new(name, ty), array))
            .unzip();
        Ok(Some((fields, Batch::new(arrays, rows.count()))))
    }
}
