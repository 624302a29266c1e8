//! Sequences as sets, in which duplicates pair off one to one.

use quern_store::Result;

use crate::value::{Column, Ids, KeyMap};

/// The rows of `a` that can be paired with a row of `b` that has the same key, or else those that cannot.
pub fn paired_rows(a: &[Column], b: &[Column], keeps_paired: bool) -> Result<Ids> {
    let mut keys = KeyMap::default();
    let (numbers, firsts) = keys.add(b)?;
    let mut unpaired = vec![0u32; firsts.len()];
    numbers.into_iter().for_each(|number| unpaired[number as usize] += 1);
    let mut pair =
        |number: u32| unpaired.get_mut(number as usize).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
    Ok(keys
        .find(a)?
        .into_iter()
        .zip(0..)
        .filter(|&(number, _)| pair(number) == keeps_paired)
        .map(|(_, row)| row)
        .collect())
}

pub fn paired(a: &Column, b: &Column, keeps_paired: bool) -> Result<Column> {
    a.take(&paired_rows(std::slice::from_ref(a), std::slice::from_ref(b), keeps_paired)?)
}

pub fn union(a: &Column, b: &Column) -> Result<Column> {
    Column::concat(&[a.clone(), paired(b, a, false)?])
}
