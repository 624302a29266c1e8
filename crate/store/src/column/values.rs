//! A column of a chunk as the reader of another format decodes it.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;

use crate::{Batch, Result, array_bytes, take};

pub enum Values {
    /// At least one array.
    Plain(Vec<ArrayRef>),
    /// Text or bytes. The dictionary is not empty and has no nulls, and every code is in it, even that of a null.
    Coded { dictionary: ArrayRef, codes: Vec<u32>, nulls: Option<NullBuffer> },
}

impl Values {
    pub fn rows(&self) -> usize {
        match self {
            Values::Plain(arrays) => arrays.iter().map(|array| array.len()).sum(),
            Values::Coded { codes, .. } => codes.len(),
        }
    }

    /// About what all of them take as one array.
    pub fn bytes(&self) -> u64 {
        match self {
            Values::Plain(arrays) => arrays.iter().map(|array| array_bytes(array) as u64).sum(),
            Values::Coded { dictionary, codes, .. } => {
                (array_bytes(dictionary) / dictionary.len()) as u64 * codes.len() as u64
            }
        }
    }

    /// Some of them, as an array.
    pub fn slice(&self, rows: Range<usize>) -> Result<ArrayRef> {
        match self {
            Values::Plain(arrays) => {
                let whole = arrays.iter().map(|array| Batch::new(vec![array.clone()], array.len()));
                Ok(Batch::concat(&whole.collect::<Vec<_>>())?.columns[0].slice(rows.start, rows.len()))
            }
            Values::Coded { dictionary, codes, nulls } => {
                let nulls = nulls.as_ref().map(|nulls| nulls.slice(rows.start, rows.len()));
                take(dictionary, &codes[rows], nulls)
            }
        }
    }
}
