//! The worker's sources of bytes and rows, behind the engine's traits.

use std::rc::Rc;

use async_trait::async_trait;
use futures::future::LocalBoxFuture;
use js_sys::{Promise, Uint8Array};
use quern_engine::import::BatchSource;
use quern_store::storage::{ByteStream, Distance, ReadAt};
use quern_store::{Batch, Field, Result, bail};
use wasm_bindgen::prelude::*;
use web_sys::{AbortController, AbortSignal};

use crate::js::settle;
use crate::receive::{SentBatch, receive};

const WORD: usize = 8;

#[wasm_bindgen]
extern "C" {
    /// `RangeReader` of `web/worker/ranges.ts`.
    #[wasm_bindgen(typescript_type = "unknown")]
    pub type RangeReader;
    #[wasm_bindgen(method, js_name = read)]
    fn request(this: &RangeReader, offset: f64, length: usize, signal: &AbortSignal) -> Promise;
    #[wasm_bindgen(method, getter, js_name = distance)]
    fn distance_name(this: &RangeReader) -> String;
    #[wasm_bindgen(method)]
    fn size(this: &RangeReader, signal: &AbortSignal) -> Promise;
    #[wasm_bindgen(method)]
    fn close(this: &RangeReader);

    /// Gives pieces of bytes or batches of rows, then `undefined`. The worker closes it when the import ends.
    #[wasm_bindgen(typescript_type = "{ next(): Promise<unknown> }")]
    pub type Pieces;
    #[wasm_bindgen(method, js_name = next)]
    fn pull(this: &Pieces) -> Promise;
    /// Gives a reader of the same bytes, or `undefined`.
    #[wasm_bindgen(method)]
    fn ranges(this: &Pieces) -> Promise;

    /// `Inflater` of `web/worker/gzip.ts`.
    pub type Inflater;
    #[wasm_bindgen(method)]
    fn take(this: &Inflater) -> Promise;
    #[wasm_bindgen(method)]
    fn give(this: &Inflater, bytes: Uint8Array);
}

/// An attached file.
pub struct Attached {
    reader: RangeReader,
    distance: Distance,
}

impl Attached {
    pub fn new(reader: RangeReader) -> Attached {
        let distance = match reader.distance_name().as_str() {
            "near" => Distance::Near,
            "blob" => Distance::Blob,
            _ => Distance::Remote,
        };
        Attached { reader, distance }
    }
}

/// Cancels a request whose future is dropped before the reply.
struct InFlight(Option<AbortController>);

impl InFlight {
    fn new() -> (InFlight, AbortSignal) {
        let controller = AbortController::new().expect("every host has AbortController");
        let signal = controller.signal();
        (InFlight(Some(controller)), signal)
    }

    fn finish(&mut self) {
        self.0 = None;
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        if let Some(controller) = &self.0 {
            controller.abort();
        }
    }
}

impl ReadAt for Attached {
    // Not an `async fn`, so that the request goes out now and not at the first poll.
    fn read<'this, 'into, 'future>(
        &'this self,
        offset: u64,
        into: &'into mut [u8],
    ) -> LocalBoxFuture<'future, Result<usize>>
    where
        'this: 'future,
        'into: 'future,
    {
        let (mut in_flight, signal) = InFlight::new();
        let reply = settle(self.reader.request(offset as f64, into.len(), &signal));
        Box::pin(async move {
            let bytes: Uint8Array = reply.await?.unchecked_into();
            in_flight.finish();
            let count = bytes.length() as usize;
            bytes.copy_to(&mut into[..count]);
            Ok(count)
        })
    }

    fn length<'this: 'future, 'future>(&'this self) -> LocalBoxFuture<'future, Result<u64>> {
        Box::pin(async move {
            let (mut in_flight, signal) = InFlight::new();
            let size = settle(self.reader.size(&signal)).await?.unchecked_into_f64();
            in_flight.finish();
            Ok(size as u64)
        })
    }

    fn distance(&self) -> Distance {
        self.distance
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.reader.close();
    }
}

/// The bytes of a file to import.
pub struct Incoming {
    pieces: Pieces,
    /// What the engine has not yet taken of the last piece. The source may reuse its buffer at the next pull.
    rest: Uint8Array,
}

impl Incoming {
    pub fn new(pieces: Pieces) -> Incoming {
        Incoming { pieces, rest: Uint8Array::new_with_length(0) }
    }
}

#[async_trait(?Send)]
impl ByteStream for Incoming {
    async fn read(&mut self, into: &mut Vec<u8>, wanted: usize) -> Result<usize> {
        while self.rest.length() == 0 {
            let piece = settle(self.pieces.pull()).await?;
            if piece.is_undefined() {
                return Ok(0);
            }
            self.rest = piece.unchecked_into();
        }
        let length = self.rest.length();
        let count = wanted.clamp(1, length as usize);
        if into.try_reserve(count + WORD).is_err() {
            bail!(Memory, "there is no memory left to read the source into");
        }
        // V8 copies into shared memory a byte at a time, nine times slower, unless both ends are aligned alike.
        let spare = into.spare_capacity_mut();
        let misalignment = (self.rest.byte_offset() as usize).wrapping_sub(spare.as_ptr().addr()) % WORD;
        let shift = if cfg!(feature = "threads") { misalignment } else { 0 };
        self.rest.subarray(0, count as u32).copy_to_uninit(&mut spare[shift..shift + count]);
        if shift > 0 {
            spare.copy_within(shift..shift + count, 0);
        }
        // SAFETY: the `count` bytes after the vector's length have just been filled. Zeroing them first would be one
        // more pass over every byte imported.
        unsafe { into.set_len(into.len() + count) };
        self.rest = self.rest.subarray(count as u32, length);
        Ok(count)
    }

    async fn seekable(&mut self) -> Result<Option<Rc<dyn ReadAt>>> {
        let reader = settle(self.pieces.ranges()).await?;
        Ok((!reader.is_undefined()).then(|| Rc::new(Attached::new(reader.unchecked_into())) as Rc<dyn ReadAt>))
    }
}

/// A gzipped file that the engine reads itself.
pub struct Inflated {
    pub source: Box<dyn ByteStream>,
    pub inflater: Inflater,
}

#[async_trait(?Send)]
impl ByteStream for Inflated {
    async fn read(&mut self, into: &mut Vec<u8>, _: usize) -> Result<usize> {
        loop {
            let (piece, mut more) = (settle(self.inflater.take()).await?, Vec::new());
            if let Some(piece) = piece.dyn_ref::<Uint8Array>() {
                into.extend_from_slice(&piece.to_vec());
                return Ok(piece.length() as usize);
            }
            self.source.read(&mut more, crate::files::PIECE_BYTES).await?;
            self.inflater.give(Uint8Array::from(&more[..]));
        }
    }
}

#[async_trait(?Send)]
impl BatchSource for Pieces {
    async fn next(&mut self) -> Result<Option<(Vec<Field>, Batch)>> {
        let batch = settle(self.pull()).await?;
        if batch.is_undefined() { Ok(None) } else { receive(batch.unchecked_ref::<SentBatch>()).map(Some) }
    }
}
