//! Pieces of a source that the pool is working on, which are taken in their order.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use quern_store::Result;

use super::target::Target;
use crate::Call;
use crate::runtime::{Memory, Reservation, Task};

/// The most bytes of text that are being parsed at once, but for a single long record.
const IN_FLIGHT_BYTES: usize = 16 << 20;
/// About what a byte of text takes while it is parsed: itself, field positions and arrays.
const MEMORY_PER_BYTE: usize = 4;

pub(super) struct Flight<T> {
    call: Rc<Call>,
    memory: Arc<Memory>,
    pieces: VecDeque<(Task<T>, usize, Reservation)>,
}

impl<T: Send + 'static> Flight<T> {
    pub fn new(target: &Target) -> Flight<T> {
        Flight { call: target.call.clone(), memory: target.database.memory().clone(), pieces: VecDeque::new() }
    }

    pub fn push(&mut self, bytes: usize, parse: impl FnOnce() -> Result<T> + Send + 'static) -> Result<()> {
        let mut reservation = self.memory.reservation("the import");
        reservation.grow(bytes * MEMORY_PER_BYTE)?;
        self.pieces.push_back((self.call.spawn(parse), bytes, reservation));
        Ok(())
    }

    /// The oldest piece and its bytes: if it is done, if there is no room for another, or if no more will come.
    pub async fn next(&mut self, is_last: bool) -> Result<Option<(T, usize)>> {
        let most_bytes = IN_FLIGHT_BYTES.min(self.memory.limit() / (4 * MEMORY_PER_BYTE));
        let bytes: usize = self.pieces.iter().map(|(_, bytes, _)| bytes).sum();
        let must_wait = is_last || self.pieces.len() >= 3 * self.call.threads() - 2 || bytes >= most_bytes;
        match self.pieces.pop_front_if(|(task, ..)| must_wait || task.is_done()) {
            Some((task, bytes, _reservation)) => Ok(Some((self.call.join(task).await?, bytes))),
            None => Ok(None),
        }
    }
}
