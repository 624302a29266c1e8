//! Imports Arrow IPC, which the codecs decode as it arrives.

use quern_formats::exchange::{Task, read_batch, write_fields};
use quern_store::Result;

use super::batches::Columns;
use super::blocks::Blocks;
use super::target::Target;
use crate::runtime::codecs::Codecs;

const PIECE_BYTES: usize = 1 << 20;

pub(super) async fn import(target: &mut Target<'_>, mut blocks: Blocks<'_>) -> Result<()> {
    let (call, mut columns) = (target.call.clone(), Columns::new(target)?);
    let (mut session, mut bytes) = (Codecs::new(target.database.memory()).session()?, 0);
    loop {
        let (piece, is_last) = blocks.peek(PIECE_BYTES, &call).await?;
        let (mut request, length, mut unsent) = (Task::ArrowStream.request(), piece.len(), piece);
        write_fields(&mut request, &target.options.types);
        request.count(is_last.into());
        bytes += length;
        while let Some((fields, batch)) =
            session.ask(&request, std::mem::take(&mut unsent), |reply| reply.list(read_batch))?.pop()
        {
            columns.push(target, &fields, batch, std::mem::take(&mut bytes)).await?;
            if target.has_sample() {
                return target.check_types();
            }
        }
        if is_last {
            return target.check_types();
        }
        blocks.skip(length);
    }
}
