//! Imports a sheet of a workbook, which the codecs give as CSV.

use async_trait::async_trait;
use quern_formats::exchange::Task;
use quern_store::storage::ByteStream;
use quern_store::{Reader, Result};

use super::blocks::{BLOCK_BYTES, Blocks};
use super::csv;
use super::target::Target;
use crate::runtime::codecs::{Codecs, Session};

struct Printed(Session);

#[async_trait(?Send)]
impl ByteStream for Printed {
    async fn read(&mut self, into: &mut Vec<u8>, _: usize) -> Result<usize> {
        self.0.ask(&Task::PrintSheet.request(), &[], |reply| {
            into.extend_from_slice(reply.0);
            Ok(reply.0.len())
        })
    }
}

pub(super) async fn import(target: &mut Target<'_>, mut blocks: Blocks<'_>) -> Result<()> {
    let (call, memory) = (target.call.clone(), target.database.memory());
    let (mut file, mut reservation) = (Vec::new(), memory.reservation("the workbook"));
    while let piece @ [_, ..] = blocks.peek(BLOCK_BYTES, &call).await?.0 {
        let length = piece.len();
        reservation.grow(2 * length).map(|()| file.extend_from_slice(piece))?;
        blocks.skip(length);
    }
    let (mut session, mut request) = (Codecs::new(memory).session()?, Task::OpenSheet.request());
    request.list(target.options.sheet.as_slice(), |name, out| out.bytes(name.as_bytes()));
    let (sheets, chosen) =
        session.ask(&request, &file, |reply| Ok((reply.list(Reader::text)?, reply.count(usize::MAX)?)))?;
    target.imported.found.sheet = sheets.get(chosen).cloned();
    target.imported.found.sheets = sheets;
    drop(file);
    let is_text = loop {
        call.breathe().await?;
        let flags = |reply: &mut Reader| reply.list(|reply| reply.list(|reply| Ok(reply.count(1)? == 1)));
        if let Some(is_text) = session.ask(&Task::ReadSheet.request(), &[], flags)?.pop() {
            break is_text;
        }
    };
    Box::pin(csv::import(target, Blocks::new(&mut Printed(session)), BLOCK_BYTES, Some(&is_text))).await
}
