//! The running value of one aggregate for each group.
//!
//! A partial result is an ordinary array, and merging it is the same aggregate over that array; only counts differ,
//! being added up.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, Decimal128Array, Float64Array, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use quern_store::strings::{Strings, StringsBuilder, compare};
use quern_store::{Physical, Result, Type, bail, double_from_key, double_key};

use crate::plan::{Aggregate, Function};

/// What is added to the groups: rows or partial results.
#[derive(Clone, Default)]
pub struct Input {
    /// Absent when rows are counted.
    pub values: Option<ArrayRef>,
    /// The rows that count: not null, and passed by the aggregate's filter.
    pub valid: Option<NullBuffer>,
}

/// The group of each row, from `offset` on.
#[derive(Clone, Copy)]
pub enum Groups<'a> {
    Listed {
        groups: &'a [u32],
        offset: usize,
    },
    /// This many rows, all in one group.
    Single {
        group: usize,
        rows: usize,
    },
}

impl<'a> Groups<'a> {
    pub fn single(rows: usize) -> Groups<'a> {
        Groups::Single { group: 0, rows }
    }

    pub fn for_all(self, inputs: Vec<Input>) -> Vec<(Groups<'a>, Input)> {
        inputs.into_iter().map(|input| (self, input)).collect()
    }
}

#[derive(Clone, Copy, Default)]
pub struct IntegerSum {
    low: i64,
    /// How many times 2^64 the sum is above `low`.
    carries: i64,
}

/// `None` until a value is seen.
pub enum Accumulator {
    Count(Vec<i64>),
    IntegerSum(Vec<Option<IntegerSum>>),
    DoubleSum(Vec<Option<f64>>),
    /// The least of integers that sort as the values do, with every bit flipped for a maximum.
    Least {
        flip: i64,
        keys: Vec<Option<i64>>,
    },
    WideLeast {
        flip: i128,
        keys: Vec<Option<i128>>,
    },
    TextExtreme {
        is_max: bool,
        values: Vec<Option<Vec<u8>>>,
        bytes: usize,
    },
}

impl Input {
    pub fn of(values: ArrayRef) -> Input {
        Input { valid: values.nulls().filter(|nulls| nulls.null_count() > 0).cloned(), values: Some(values) }
    }

    pub fn pick(&self, rows: &[u32]) -> Result<Input> {
        let bits =
            |valid: &NullBuffer| BooleanBuffer::collect_bool(rows.len(), |i| valid.is_valid(rows[i] as usize)).into();
        let values = self.values.as_ref().map(|values| quern_store::take(values, rows, None)).transpose()?;
        Ok(Input { values, valid: self.valid.as_ref().map(bits) })
    }
}

/// Calls `update` with the state and the index of each valid row.
#[inline(always)]
fn each<State: Default>(
    states: &mut [State],
    groups: Groups,
    valid: Option<&NullBuffer>,
    mut update: impl FnMut(&mut State, usize),
) {
    match (groups, valid) {
        (Groups::Listed { groups, offset }, None) => {
            groups.iter().zip(offset..).for_each(|(&group, row)| update(&mut states[group as usize], row))
        }
        (Groups::Listed { groups, offset }, Some(valid)) => {
            let rows = valid.inner().slice(offset, groups.len());
            for (index, mut word) in rows.bit_chunks().iter_padded().enumerate() {
                while word != 0 {
                    let row = 64 * index + word.trailing_zeros() as usize;
                    update(&mut states[groups[row] as usize], offset + row);
                    word &= word - 1;
                }
            }
        }
        (Groups::Single { group, rows }, valid) => {
            // Held in a local, the state stays in registers.
            let mut state = std::mem::take(&mut states[group]);
            match valid {
                None => (0..rows).for_each(|row| update(&mut state, row)),
                Some(valid) => valid.valid_indices().for_each(|row| update(&mut state, row)),
            }
            states[group] = state;
        }
    }
}

#[inline(always)]
fn keep_least<T: Ord + Copy>(least: &mut Option<T>, key: T) {
    *least = Some(least.map_or(key, |least| least.min(key)));
}

impl IntegerSum {
    #[inline(always)]
    fn add(&mut self, value: i64) {
        let low = self.low.wrapping_add(value);
        if (self.low ^ low) & (value ^ low) < 0 {
            self.carries += if value < 0 { -1 } else { 1 };
        }
        self.low = low;
    }

    fn add_wide(&mut self, value: i128) -> Option<()> {
        let total = self.total().checked_add(value)?;
        let carries = total.checked_sub((total as i64).into())? >> 64;
        *self = IntegerSum { low: total as i64, carries: carries as i64 };
        Some(())
    }

    fn total(self) -> i128 {
        (i128::from(self.carries) << 64).saturating_add(self.low.into())
    }
}

impl Accumulator {
    pub fn new(aggregate: &Aggregate) -> Accumulator {
        let is_max = aggregate.function == Function::Max;
        match (aggregate.function, aggregate.ty.physical()) {
            (Function::Count, _) => Accumulator::Count(Vec::new()),
            (Function::Sum, Physical::Float) => Accumulator::DoubleSum(Vec::new()),
            (Function::Sum, _) => Accumulator::IntegerSum(Vec::new()),
            (Function::Avg, _) => unreachable!("the optimiser lowers avg"),
            (_, Physical::Wide) => Accumulator::WideLeast { flip: -i128::from(is_max), keys: Vec::new() },
            (_, Physical::Text | Physical::Bytes) => Accumulator::TextExtreme { is_max, values: Vec::new(), bytes: 0 },
            _ => Accumulator::Least { flip: -i64::from(is_max), keys: Vec::new() },
        }
    }

    pub fn resize(&mut self, groups: usize) {
        match self {
            Accumulator::Count(counts) => counts.resize(groups, 0),
            Accumulator::IntegerSum(sums) => sums.resize(groups, None),
            Accumulator::DoubleSum(sums) => sums.resize(groups, None),
            Accumulator::Least { keys, .. } => keys.resize(groups, None),
            Accumulator::WideLeast { keys, .. } => keys.resize(groups, None),
            Accumulator::TextExtreme { values, .. } => values.resize(groups, None),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        fn held<T>(states: &Vec<T>) -> usize {
            states.capacity() * size_of::<T>()
        }
        match self {
            Accumulator::Count(counts) => held(counts),
            Accumulator::IntegerSum(sums) => held(sums),
            Accumulator::DoubleSum(sums) => held(sums),
            Accumulator::Least { keys, .. } => held(keys),
            Accumulator::WideLeast { keys, .. } => held(keys),
            Accumulator::TextExtreme { values, bytes, .. } => held(values) + bytes,
        }
    }

    pub fn update(&mut self, groups: Groups, input: &Input) -> Result<()> {
        let valid = input.valid.as_ref();
        let Some(values) = &input.values else {
            let Accumulator::Count(counts) = self else { unreachable!("only a count takes no values") };
            match groups {
                Groups::Single { group, rows } => {
                    counts[group] += (rows - valid.map_or(0, NullBuffer::null_count)) as i64
                }
                _ => each(counts, groups, valid, |count, _| *count += 1),
            }
            return Ok(());
        };
        let integers = || &values.as_primitive::<Int64Type>().values()[..];
        let doubles = || &values.as_primitive::<Float64Type>().values()[..];
        let wides = || &values.as_primitive::<Decimal128Type>().values()[..];
        match (self, Physical::of(values)) {
            (Accumulator::Count(counts), _) => {
                let values = integers();
                each(counts, groups, valid, |count, row| *count += values[row]);
            }
            (Accumulator::IntegerSum(sums), Physical::Int) => {
                let values = integers();
                each(sums, groups, valid, |sum, row| sum.get_or_insert_default().add(values[row]));
            }
            (Accumulator::IntegerSum(sums), _) => {
                let (values, mut fits) = (wides(), true);
                each(sums, groups, valid, |sum, row| {
                    fits &= sum.get_or_insert_default().add_wide(values[row]).is_some()
                });
                if !fits {
                    bail!(Overflow, "a sum has more than 38 digits; cast its argument to double");
                }
            }
            (Accumulator::DoubleSum(sums), _) => {
                let values = doubles();
                each(sums, groups, valid, |sum, row| *sum.get_or_insert(0.0) += values[row]);
            }
            (Accumulator::Least { flip, keys }, physical) => {
                let converted: Vec<i64>;
                let (values, flip) = match physical {
                    Physical::Int => (integers(), *flip),
                    _ => {
                        converted = match values.as_boolean_opt() {
                            Some(bits) => bits.values().iter().map(i64::from).collect(),
                            None => doubles().iter().map(|&value| double_key(value)).collect(),
                        };
                        (&converted[..], *flip)
                    }
                };
                each(keys, groups, valid, |least, row| keep_least(least, values[row] ^ flip));
            }
            (Accumulator::WideLeast { flip, keys }, _) => {
                let values = wides();
                each(keys, groups, valid, |least, row| keep_least(least, values[row] ^ *flip));
            }
            (Accumulator::TextExtreme { is_max, values: extremes, bytes }, _) => {
                let strings = Strings::of(values);
                each(extremes, groups, valid, |extreme, row| {
                    let value = strings.get(row);
                    let beats =
                        |old: &Vec<u8>| compare(value, old) == if *is_max { Ordering::Greater } else { Ordering::Less };
                    if extreme.as_ref().is_none_or(beats) {
                        let kept = extreme.get_or_insert_default();
                        *bytes -= kept.capacity();
                        value.clone_into(kept);
                        *bytes += kept.capacity();
                    }
                });
            }
        }
        Ok(())
    }

    /// The results for some groups, in the given type.
    pub fn finish(&self, groups: &[u32], ty: Type) -> Result<ArrayRef> {
        let groups = groups.iter().map(|&group| group as usize);
        fn pick<T: Copy + Default>(
            states: &[Option<T>],
            groups: impl Iterator<Item = usize> + Clone,
        ) -> (Vec<T>, Option<NullBuffer>) {
            (groups.clone().map(|group| states[group].unwrap_or_default()).collect(), present(states, groups))
        }
        fn present<T>(states: &[Option<T>], groups: impl Iterator<Item = usize> + Clone) -> Option<NullBuffer> {
            groups
                .clone()
                .any(|group| states[group].is_none())
                .then(|| groups.map(|group| states[group].is_some()).collect())
        }
        Ok(match self {
            Accumulator::Count(counts) => Arc::new(Int64Array::from_iter_values(groups.map(|group| counts[group]))),
            Accumulator::IntegerSum(sums) => {
                let (sums, nulls) = pick(sums, groups);
                if ty.physical() == Physical::Int {
                    if sums.iter().any(|sum| sum.carries != 0) {
                        bail!(
                            Overflow,
                            "a sum does not fit in a 64-bit integer; cast its argument to decimal(38,0) or double"
                        );
                    }
                    return Ok(Arc::new(Int64Array::new(sums.iter().map(|sum| sum.low).collect(), nulls)));
                }
                if sums.iter().any(|sum| sum.total().unsigned_abs() >= 10u128.pow(Type::MAX_PRECISION.into())) {
                    bail!(Overflow, "a sum has more than 38 digits; cast its argument to double");
                }
                Arc::new(Decimal128Array::new(sums.iter().map(|sum| sum.total()).collect(), nulls))
            }
            Accumulator::DoubleSum(sums) => {
                let (sums, nulls) = pick(sums, groups);
                Arc::new(Float64Array::new(sums.into(), nulls))
            }
            Accumulator::Least { flip, keys } => {
                let (keys, nulls) = pick(keys, groups);
                let keys = keys.into_iter().map(|key| key ^ flip);
                match ty.physical() {
                    Physical::Bool => Arc::new(BooleanArray::new(keys.map(|key| key == 1).collect(), nulls)),
                    Physical::Float => Arc::new(Float64Array::new(keys.map(double_from_key).collect(), nulls)),
                    _ => Arc::new(Int64Array::new(keys.collect(), nulls)),
                }
            }
            Accumulator::WideLeast { flip, keys } => {
                let (keys, nulls) = pick(keys, groups);
                Arc::new(Decimal128Array::new(keys.into_iter().map(|key| key ^ flip).collect(), nulls))
            }
            Accumulator::TextExtreme { values, .. } => {
                let mut strings = StringsBuilder::with_capacity(0, 0);
                let texts = groups.clone().map(|group| values[group].as_deref().unwrap_or_default());
                texts.for_each(|text| strings.push(text, 0, text.len()));
                strings.finish(ty.physical(), present(values, groups))?
            }
        })
    }
}
