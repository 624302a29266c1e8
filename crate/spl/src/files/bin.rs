//! Opens a bin file.

use std::rc::Rc;
use std::sync::Arc;

use arrow_array::ArrayRef;
use quern_formats::btx::{Header, Rows};
use quern_formats::zone::Zone;
use quern_store::storage::ReadAt;
use quern_store::{Result, Type, bail};

use super::File;
use super::scan::{Block, Entries, Format, Opened};
use crate::run::Runtime;

struct Bin {
    width: usize,
    zone: Arc<Zone>,
}

struct BinBlock(Rows, Arc<Bin>);

impl Format for Bin {
    fn whole_rows(&self, bytes: &[u8], offset: u64) -> Result<usize> {
        Ok(Rows::prefix(bytes.to_vec(), offset, self.width)?.bytes().len())
    }

    fn split(self: Arc<Self>, bytes: Vec<u8>, offset: u64) -> Result<Box<dyn Block>> {
        Ok(Box::new(BinBlock(Rows::whole(bytes, offset, self.width)?, self)))
    }
}

impl Block for BinBlock {
    fn rows(&self) -> usize {
        self.0.count()
    }

    fn column(&self, field: usize, rows: Option<&[u32]>) -> Result<(ArrayRef, Type)> {
        self.0.column(field, rows, &self.1.zone)
    }
}

pub async fn read_header(source: &dyn ReadAt) -> Result<Header> {
    for size in [12 << 10, 2 << 20] {
        if let Some(header) = Header::parse(&source.read_up_to(0, size).await?)? {
            return Ok(header);
        }
    }
    bail!(Format, "the bin file is cut short or damaged in its header")
}

impl Opened {
    pub async fn bin(runtime: &Rc<Runtime>, file: &File) -> Result<Rc<Opened>> {
        let (source, path) = (file.bytes(runtime).await?, file.path.to_string());
        let header = read_header(&*source).await.map_err(|error| error.context(&path).in_file(&path))?;
        let ends = if header.ends.is_empty() { vec![source.length().await?.max(header.start)] } else { header.ends };
        let opened = Rc::new(Opened {
            runtime: runtime.clone(),
            path,
            source,
            format: Arc::new(Bin { width: header.names.len(), zone: runtime.zone.clone() }),
            rows: header.start..ends[ends.len() - 1],
            entries: Entries::Blocks([header.start].into_iter().chain(ends).collect()),
            wanted: header.names.iter().map(|_| false.into()).collect(),
            names: header.names.into_iter().map(Into::into).collect(),
        });
        // Only its count shows that a plain file was cut between two rows.
        if header.kind == quern_formats::btx::Kind::Plain && header.rows > 0 {
            let (mut scan, mut rows) = (opened.scan(vec![opened.rows.clone()], Vec::new())?, 0);
            while let Some(batch) = crate::cursor::Source::next(&mut scan, 0).await? {
                rows += batch.len() as u64;
            }
            if rows < header.rows {
                return Err(opened
                    .blame(quern_store::error!(
                        Format,
                        "the bin file is cut short: it has {rows} of {} rows",
                        header.rows
                    ))
                    .await);
            }
        }
        Ok(opened)
    }
}
