//! Merges inputs that are each in order. The coordinator only cuts them at a common key; the pool sorts each cut.

use futures::stream::{self, StreamExt, TryStreamExt};
use quern_store::{Batch, Result, Value};

use super::order::first_rows;
use crate::exec::pipeline::{Stream, Work, ready};
use crate::plan::SortKey;

struct Input {
    rest: Stream<Batch>,
    /// Has rows, unless the input has ended.
    held: Batch,
}

/// Ties keep the order of the inputs.
pub fn merge(inputs: Vec<Stream<Batch>>, keys: &[SortKey]) -> Stream<Work> {
    let inputs: Vec<Input> = inputs.into_iter().map(|rest| Input { rest, held: Batch::default() }).collect();
    let step = |(mut inputs, keys): (Vec<Input>, Vec<SortKey>)| async move {
        for input in inputs.iter_mut().filter(|input| input.held.rows == 0) {
            input.held = input.rest.try_next().await?.unwrap_or_default();
        }
        inputs.retain(|input| input.held.rows > 0);
        Ok(cut(&mut inputs, &keys).map(|work| (work, (inputs, keys))))
    };
    stream::try_unfold((inputs, keys.to_vec()), step).boxed_local()
}

/// Takes every held row that no row still to come can precede.
fn cut(inputs: &mut [Input], keys: &[SortKey]) -> Option<Work> {
    let key_at = |batch: &Batch, row: usize| {
        keys.iter().map(|key| Value::at(&batch.columns[key.column], row)).collect::<Vec<_>>()
    };
    let lasts = inputs.iter().map(|input| key_at(&input.held, input.held.rows - 1)).enumerate();
    let (bounding, bound) = lasts.min_by(|(_, a), (_, b)| SortKey::compare_all(keys, a, b))?;
    let mut parts = Vec::new();
    for (number, Input { held, .. }) in inputs.iter_mut().enumerate() {
        let (mut low, mut high) = (0, held.rows);
        while low < high {
            let middle = (low + high) / 2;
            let order = SortKey::compare_all(keys, &key_at(held, middle), &bound);
            if order.then(number.cmp(&bounding)).is_le() { low = middle + 1 } else { high = middle }
        }
        parts.extend((low > 0).then(|| held.slice(0, low)));
        *held = held.slice(low, held.rows - low);
    }
    if parts.len() == 1 {
        return parts.pop().map(ready);
    }
    let keys = keys.to_vec();
    Some(Box::new(move |emit: &mut dyn FnMut(Batch) -> Result<()>| {
        emit(first_rows(&Batch::concat(&parts)?, &keys, usize::MAX)?)
    }))
}
