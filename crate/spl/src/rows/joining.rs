//! Joins and merges of sequences that are in memory, by the values of their keys.

use quern_store::Result;

use super::{Grouping, Groups, sorted_rows};
use crate::run::Runtime;
use crate::scalar::sets::paired_rows;
use crate::value::{Column, Direction, Ids, NONE, check_length};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinMode {
    Inner,
    Left,
    Full,
    /// The rows of the first input that have a match in all the others.
    Matched,
    /// Those that have one in none.
    Unmatched,
}

/// Each key, with the rows of one input after another.
fn stacked(inputs: &[Vec<Column>]) -> Result<Vec<Column>> {
    (0..inputs[0].len())
        .map(|key| Column::concat(&inputs.iter().map(|keys| keys[key].clone()).collect::<Vec<_>>()))
        .collect()
}

/// For each input, given by its keys, its row in each combination, or [`NONE`]. They come in the order of the keys.
pub async fn join(runtime: &Runtime, inputs: &[Vec<Column>], mode: JoinMode) -> Result<Vec<Ids>> {
    let (numbers, count) = Groups::numbers(runtime, &stacked(inputs)?, Grouping::Equal { is_sorted: true }).await?;
    let mut rest = &numbers[..];
    let sides: Vec<Groups> =
        inputs.iter().map(|keys| Groups::of(rest.split_off(..keys[0].len()).unwrap_or_default(), count)).collect();
    let sizes = |group: usize| sides.iter().map(move |side| u64::from(side.starts[group + 1] - side.starts[group]));
    let combinations = |group: usize| match (mode, sizes(group).next().unwrap_or(0)) {
        (JoinMode::Inner, _) => sizes(group).fold(1, u64::saturating_mul),
        (JoinMode::Left, 0) => 0,
        (JoinMode::Left | JoinMode::Full, _) => sizes(group).map(|size| size.max(1)).fold(1, u64::saturating_mul),
        (JoinMode::Matched, first) => first * u64::from(sizes(group).all(|size| size > 0)),
        (JoinMode::Unmatched, first) => first * u64::from(sizes(group).skip(1).all(|size| size == 0)),
    };
    let total = check_length((0..count).map(combinations).fold(0, u64::saturating_add))?;
    runtime.make_room(total / 4 * inputs.len())?;
    let given = if matches!(mode, JoinMode::Matched | JoinMode::Unmatched) { 1 } else { inputs.len() };
    let mut rows = vec![Vec::with_capacity(total); given];
    for group in 0..count {
        // The first input's row changes least often.
        let (all, mut repeats) = (combinations(group) as usize, combinations(group) as usize);
        for ((side, rows), size) in sides.iter().zip(&mut rows).zip(sizes(group)).filter(|_| all > 0) {
            repeats /= size.max(1) as usize;
            let row = |at: usize| {
                if size == 0 { NONE } else { side.rows.get(side.starts[group] as usize + at / repeats % size as usize) }
            };
            rows.extend((0..all).map(row));
        }
    }
    Ok(rows.into_iter().map(Ids::from).collect())
}

/// The rows of all the inputs, numbered one input after another, in the order of their keys. `mode` is `u`, `i` or `d`
/// for their union, their intersection, or the first without the others.
pub async fn merge(
    runtime: &Runtime,
    inputs: &[Vec<Column>],
    directions: &[Direction],
    mode: Option<char>,
) -> Result<Ids> {
    let (keys, mut end) = (stacked(inputs)?, inputs[0][0].len());
    let keys_at = |rows: &Ids| keys.iter().map(|key| key.take(rows)).collect::<Result<Vec<_>>>();
    let mut rows = Ids::first(if mode.is_some() { end } else { keys[0].len() });
    for other in inputs[1..].iter().filter(|_| mode.is_some()) {
        if mode == Some('u') {
            let fresh = paired_rows(other, &keys_at(&rows)?, false)?;
            rows.to_mut().extend(fresh.iter().map(|row| end as u32 + row));
        } else {
            rows = rows.take(&paired_rows(&keys_at(&rows)?, other, mode == Some('i'))?);
        }
        end += other[0].len();
    }
    Ok(rows.take(&sorted_rows(runtime, &keys_at(&rows)?, directions).await?))
}
