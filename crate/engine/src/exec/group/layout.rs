//! How a chunk's rows are grouped: which keys can wait, and be worked out once for each group from codes.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use quern_store::column::Column;
use quern_store::selection::{Selection, total_rows};
use quern_store::{Batch, Physical, Result};

use crate::exec::scan::Source;
use crate::expr::Expr;
use crate::plan::rewrite::{columns_of, position, renumber};

/// The most combinations of codes that index arrays directly.
const DIRECT_SLOTS: u64 = 1 << 18;
/// So few slots cost nothing to set up, however small the chunk.
const FREE_SLOTS: u64 = 1 << 10;

/// The codes of some columns, as the digits of one number: a row's slot.
#[derive(Clone, Default)]
pub struct Layout {
    /// The table's columns that are grouped by code, in order.
    numbers: Vec<usize>,
    digits: Vec<Digit>,
    /// For each key, whether it follows from those columns.
    pub late: Vec<bool>,
    /// The count of slots, if every key is late and they are few enough to index arrays.
    pub direct_slots: Option<usize>,
}

#[derive(Clone)]
struct Digit {
    column: Arc<Column>,
    /// The column's codes, and one more if it has nulls.
    radix: u64,
}

fn digits(numbers: &[usize], source: &Source) -> Option<(Vec<Digit>, u64)> {
    let digit = |&number: &usize| {
        let column = source.column(number).clone();
        let top = Some(column.domain()?.top).filter(|&top| top < 1 << 31)?;
        Some(Digit { radix: top + 1 + u64::from(column.has_nulls()), column })
    };
    let digits: Vec<Digit> = numbers.iter().map(digit).collect::<Option<_>>()?;
    let slots = digits.iter().try_fold(1u64, |slots, digit| slots.checked_mul(digit.radix))?;
    Some((digits, slots))
}

impl Layout {
    /// Every key is worked out for every row.
    pub fn plain(keys: usize) -> Layout {
        Layout { late: vec![false; keys], direct_slots: (keys == 0).then_some(1), ..Layout::default() }
    }

    pub fn choose(keys: &[Expr], source: &Source) -> Layout {
        let numbers = columns_of(keys);
        if let Some((digits, slots)) = digits(&numbers, source)
            && slots <= DIRECT_SLOTS.min(source.rows as u64 / 2).max(FREE_SLOTS)
            && !keys.iter().any(Expr::is_volatile)
        {
            return Layout { numbers, digits, late: vec![true; keys.len()], direct_slots: Some(slots as usize) };
        }
        // Hashing one word beats hashing text, and beats hashing several small keys.
        let is_late = |key: &Expr| match columns_of([key])[..] {
            [number] if !key.is_volatile() => source.column(number).domain().is_some_and(|domain| {
                matches!(source.column(number).physical(), Physical::Text | Physical::Bytes) || domain.top < FREE_SLOTS
            }),
            _ => false,
        };
        let late: Vec<bool> = keys.iter().map(is_late).collect();
        let numbers = columns_of(keys.iter().zip(&late).filter(|(_, late)| **late).map(|(key, _)| key));
        match digits(&numbers, source) {
            Some((digits, _)) => Layout { numbers, digits, late, direct_slots: None },
            None => Layout::plain(keys.len()),
        }
    }

    pub fn has_codes(&self) -> bool {
        !self.digits.is_empty()
    }

    /// Whether a slot means the same in both, so that groups can carry over from one chunk to the next.
    pub fn matches(&self, other: &Layout) -> bool {
        let meaning = |digit: &Digit| (digit.radix, digit.column.domain().map(|domain| (domain.identity, domain.top)));
        (&self.numbers, &self.late, self.direct_slots) == (&other.numbers, &other.late, other.direct_slots)
            && self.digits.iter().map(meaning).eq(other.digits.iter().map(meaning))
    }

    /// Each row's slot, for a direct layout.
    pub fn slots(&self, selections: &[Selection]) -> Vec<u32> {
        let Some((first, rest)) = self.digits.split_first() else { return vec![0; total_rows(selections)] };
        let mut slots = first.column.read_codes(selections);
        for Digit { column, radix } in rest {
            let radix = *radix as u32;
            slots.iter_mut().zip(column.read_codes(selections)).for_each(|(slot, code)| *slot = *slot * radix + code);
        }
        slots
    }

    /// Each row's slot as a key to hash.
    pub fn wide_slots(&self, selections: &[Selection]) -> ArrayRef {
        let mut slots = vec![0u64; total_rows(selections)];
        for Digit { column, radix } in &self.digits {
            slots
                .iter_mut()
                .zip(column.read_codes(selections))
                .for_each(|(slot, code)| *slot = *slot * radix + u64::from(code));
        }
        Arc::new(Int64Array::from_iter_values(slots.into_iter().map(|slot| slot as i64)))
    }

    /// All the keys of some groups, from what was hashed: their slots, if there are codes, and the other keys.
    pub fn keys_of_hashed(&self, keys: &[Expr], mut hashed: Vec<ArrayRef>, rows: usize) -> Result<Vec<ArrayRef>> {
        let slots = self.has_codes().then(|| hashed.remove(0));
        let slots = slots.iter().flat_map(|slots| slots.as_primitive::<Int64Type>().values());
        self.keys(keys, slots.map(|&slot| slot as u64).collect(), hashed, rows)
    }

    /// All the keys of some groups, from their slots and their keys that were not late.
    pub fn keys(&self, keys: &[Expr], mut slots: Vec<u64>, early: Vec<ArrayRef>, rows: usize) -> Result<Vec<ArrayRef>> {
        let mut columns = Vec::new();
        for Digit { column, radix } in self.digits.iter().rev() {
            let domain = column.domain().expect("a digit is a column of codes");
            let mut codes = Vec::with_capacity(slots.len());
            slots.iter_mut().for_each(|slot| codes.push(std::mem::replace(slot, *slot / radix) - *slot * radix));
            let valid = || NullBuffer::new(BooleanBuffer::collect_bool(codes.len(), |row| codes[row] <= domain.top));
            let nulls = (*radix > domain.top + 1).then(valid);
            codes.iter_mut().for_each(|code| *code = domain.top.min(*code));
            columns.insert(0, domain.values(&codes, nulls)?);
        }
        let (values, mut early) = (Batch::new(columns, rows), early.into_iter());
        let key = |(key, late): (&Expr, &bool)| {
            if !late {
                return Ok(early.next().expect("a key that is not late was hashed"));
            }
            let mut key = key.clone();
            renumber(&mut key, &|number| position(&self.numbers, number));
            key.eval(&values)
        };
        keys.iter().zip(&self.late).map(key).collect()
    }
}
