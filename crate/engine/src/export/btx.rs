//! Writes bin files.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use quern_formats::btx::{Encoded, Header, Kind, encode};
use quern_formats::zone::Zone;
use quern_store::storage::{File, Onward};
use quern_store::{Batch, Field, Result, Type};

use super::pieces;
use crate::runtime::Task;
use crate::{Call, Cursor, Database};

/// Adds rows after those that its header knows of. The header is written last, and only then do they count.
pub struct BinWriter {
    file: Rc<dyn File>,
    header: Header,
    zone: Arc<Zone>,
    call: Rc<Call>,
    /// With the rows that begin a group, if there are groups.
    encoding: VecDeque<(Task<Encoded>, Option<Vec<bool>>)>,
}

impl BinWriter {
    pub fn new(file: Rc<dyn File>, header: Header, zone: Arc<Zone>, call: Rc<Call>) -> BinWriter {
        BinWriter { file, header, zone, call, encoding: VecDeque::new() }
    }

    /// In a grouped file, a block can start only at a row for which `begins_group` is true.
    pub async fn push(&mut self, batch: &Batch, types: &[Type], mut begins_group: Option<&[bool]>) -> Result<()> {
        for piece in pieces(batch) {
            let begins = begins_group.as_mut().and_then(|rest| rest.split_off(..piece.rows)).map(<[bool]>::to_vec);
            let (types, zone) = (types.to_vec(), self.zone.clone());
            self.encoding.push_back((self.call.spawn(move || encode(&piece, &types, &zone)), begins));
            self.write_encoded(2 * self.call.threads()).await?;
        }
        Ok(())
    }

    async fn write_encoded(&mut self, keep: usize) -> Result<()> {
        while self.encoding.len() > keep
            && let Some((task, begins)) = self.encoding.pop_front()
        {
            let Encoded { bytes, ends } = self.call.join(task).await?;
            self.push_encoded(&bytes, ends.into_iter().map(|end| end as usize), begins.as_deref()).await?;
        }
        Ok(())
    }

    /// Adds rows that are already in the file's own bytes, before any batch.
    pub async fn push_encoded(
        &mut self,
        bytes: &[u8],
        ends: impl Iterator<Item = usize>,
        begins: Option<&[bool]>,
    ) -> Result<()> {
        let (start, is_grouped) = (self.end(), self.header.kind == Kind::Grouped);
        for (row, end) in ends.enumerate() {
            self.header.add_row(start + end as u64, begins.map_or(!is_grouped, |begins| begins[row]));
        }
        self.file.write(start, bytes).await
    }

    fn end(&self) -> u64 {
        self.header.ends.last().copied().unwrap_or(self.header.start)
    }

    /// `is_append` makes the rows durable before the header that names them is written.
    pub async fn finish(mut self, is_append: bool) -> Result<()> {
        self.write_encoded(0).await?;
        if is_append {
            self.file.truncate(self.end()).await?;
            self.file.flush().await?;
        }
        self.file.write(0, &self.header.to_bytes()).await
    }
}

/// The rows of a query as a segmented bin file. Its header says where its blocks lie, so it is written in full first.
pub async fn bin_export(database: &Database, mut cursor: Cursor, fields: Vec<Field>, call: Rc<Call>) -> Result<Onward> {
    let (names, types): (Vec<String>, Vec<Type>) = fields.into_iter().map(|field| (field.name, field.ty)).unzip();
    let file = database.scratch_file();
    let mut writer = BinWriter::new(file.clone(), Header::new(Kind::Segmented, names), Arc::default(), call);
    while let Some(batch) = cursor.next().await? {
        writer.push(&batch, &types, None).await?;
    }
    writer.finish(false).await?;
    Ok(Onward::new(file))
}
