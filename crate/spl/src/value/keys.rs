//! Hashes values by what they equal, whatever their types: 1, 1.0 and 1.00 are one key. Any thread can search.

use std::rc::Rc;
use std::sync::OnceLock;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use quern_formats::any::Any;
use quern_formats::text::MICROS_PER_DAY;
use quern_store::strings::{Strings, StringsBuilder, compare};
use quern_store::{Result, Type, double_key};
use xxhash_rust::xxh3::xxh3_64;

use super::{Column, Decimal, MAX_DEPTH, NONE, Val, too_deep};

/// Keys are hashed this many at a time, so that the table's cache misses overlap.
const STEP: usize = 1024;
const INTEGER: u8 = 2;
const TEXT: u8 = 5;
const SEQUENCE: u8 = 9;

#[inline]
fn put(out: &mut Vec<u8>, tag: u8, number: i64) {
    let [a, b, c, d, e, f, g, h] = number.to_le_bytes();
    out.extend_from_slice(&[tag, a, b, c, d, e, f, g, h]);
}

#[inline]
fn put_bytes(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    let [a, b, c, d] = (bytes.len() as u32).to_le_bytes();
    out.extend_from_slice(&[tag, a, b, c, d]);
    quern_engine::expr::append(out, bytes);
}

fn write(out: &mut Vec<u8>, value: &Val, depth: usize) -> Result<()> {
    match value {
        _ if let Some(whole) = value.whole() => put(out, INTEGER, whole),
        Val::Null | Val::Int(_) => out.push(0),
        Val::Bool(truth) => out.extend([1, (*truth).into()]),
        Val::Float(float) => put(out, 3, double_key(*float)),
        Val::Decimal(decimal) => {
            let (Decimal { digits, scale }, nearest) = (decimal.trimmed(), decimal.to_float());
            if digits.abs() < 10i128.pow(15)
                || Decimal::of_float(nearest).is_ok_and(|near| near.compare(**decimal).is_eq())
            {
                put(out, 3, double_key(nearest));
            } else {
                out.extend([4, scale].into_iter().chain(digits.to_le_bytes()));
            }
        }
        Val::Text(text) => put_bytes(out, TEXT, text.as_bytes()),
        Val::Bytes(bytes) => put_bytes(out, 6, bytes),
        Val::Date(days) => put(out, 7, days.saturating_mul(MICROS_PER_DAY)),
        Val::DateTime(micros) => put(out, 7, *micros),
        Val::Time(micros) => put(out, 8, *micros),
        Val::Seq(_) if depth == MAX_DEPTH => return Err(too_deep()),
        Val::Seq(seq) => {
            put(out, SEQUENCE, seq.len() as i64);
            seq.members().iter().try_for_each(|member| write(out, &member, depth + 1))?;
            super::print::check_size(out)?;
        }
        Val::Record(record) => put_bytes(out, 10, &record.identity().to_le_bytes()),
        Val::Handle(handle) => put(out, 11, Rc::as_ptr(handle).addr() as i64),
    }
    Ok(())
}

/// A column, ready to have its keys written without making a value of each.
enum Reader<'a> {
    Integers(&'a [i64]),
    Texts(Strings<'a>),
    Values(&'a Column),
}

/// Calls `visit` with the hash and the bytes of each row's key.
fn each_key(columns: &[Column], mut visit: impl FnMut(u32, &[u8])) -> Result<()> {
    fn reader(column: &Column) -> Reader<'_> {
        match column {
            Column::Typed(array, Type::Integer) if array.null_count() == 0 => {
                Reader::Integers(array.as_primitive::<Int64Type>().values())
            }
            Column::Typed(array, Type::Text) if array.null_count() == 0 => Reader::Texts(Strings::of(array)),
            _ => Reader::Values(column),
        }
    }
    let (readers, rows): (Vec<Reader>, _) =
        (columns.iter().map(reader).collect(), columns.first().map_or(0, Column::len));
    let (mut bytes, mut keys) = (Vec::new(), Vec::with_capacity(rows.min(STEP)));
    for first in (0..rows).step_by(STEP) {
        for row in first..rows.min(first + STEP) {
            let start = bytes.len();
            for reader in &readers {
                match reader {
                    Reader::Integers(values) => put(&mut bytes, INTEGER, values[row]),
                    Reader::Texts(texts) => put_bytes(&mut bytes, TEXT, texts.get(row)),
                    Reader::Values(column) => write(&mut bytes, &column.get(row), 0)?,
                }
            }
            keys.push((xxh3_64(&bytes[start..]) as u32, start..bytes.len()));
        }
        keys.drain(..).for_each(|(hash, span)| visit(hash, &bytes[span]));
        bytes.clear();
    }
    Ok(())
}

/// Numbers distinct keys in the order in which they first come.
#[derive(Clone)]
pub struct KeyMap {
    /// A hash and a key's number, or [`NONE`].
    slots: Vec<(u32, u32)>,
    keys: StringsBuilder,
}

impl Default for KeyMap {
    fn default() -> KeyMap {
        KeyMap::with_capacity(0)
    }
}

impl KeyMap {
    fn with_capacity(keys: usize) -> KeyMap {
        let slots = vec![(0, NONE); (keys + keys / 2).max(16).next_power_of_two()];
        KeyMap { slots, keys: StringsBuilder::with_capacity(keys, 9 * keys) }
    }

    pub fn len(&self) -> usize {
        self.keys.strings().count()
    }

    /// The slot that has the key, or else the free one where it belongs.
    #[inline]
    fn slot(&self, hash: u32, key: &[u8]) -> usize {
        let mut slot = hash as usize;
        loop {
            slot &= self.slots.len() - 1;
            let (own, number) = self.slots[slot];
            if number == NONE || own == hash && compare(self.keys.strings().get(number as usize), key).is_eq() {
                return slot;
            }
            slot += 1;
        }
    }

    fn grow(&mut self) {
        let mut slots = vec![(0, NONE); 2 * self.slots.len()];
        for &(hash, number) in self.slots.iter().filter(|(_, number)| *number != NONE) {
            let mask = slots.len() - 1;
            let free = (0..).map(|step| (hash as usize).wrapping_add(step) & mask).find(|&slot| slots[slot].1 == NONE);
            slots[free.expect("the table is never full")] = (hash, number);
        }
        self.slots = slots;
    }

    /// The number of each row's key, and the rows at which new keys first came.
    pub fn add(&mut self, columns: &[Column]) -> Result<(Vec<u32>, Vec<u32>)> {
        let (mut numbers, mut firsts) = (Vec::with_capacity(columns.first().map_or(0, Column::len)), Vec::new());
        each_key(columns, |hash, key| {
            let slot = self.slot(hash, key);
            if self.slots[slot].1 != NONE {
                return numbers.push(self.slots[slot].1);
            }
            self.slots[slot] = (hash, self.len() as u32);
            firsts.push(numbers.len() as u32);
            numbers.push(self.len() as u32);
            self.keys.push(key, 0, key.len());
            if 3 * self.len() > 2 * self.slots.len() {
                self.grow();
            }
        })?;
        Ok((numbers, firsts))
    }

    /// The number of each row's key, or [`NONE`].
    pub fn find(&self, columns: &[Column]) -> Result<Vec<u32>> {
        let mut numbers = Vec::with_capacity(columns.first().map_or(0, Column::len));
        each_key(columns, |hash, key| numbers.push(self.slots[self.slot(hash, key)].1))?;
        Ok(numbers)
    }
}

/// Where each integer first occurs, from the least key on, if all keys are integers that lie close together.
#[derive(Clone)]
struct Dense {
    least: i64,
    firsts: Vec<u32>,
}

impl Dense {
    fn of(keys: Strings, firsts: &[u32]) -> Option<Dense> {
        let integer = |number| Some(i64::from_le_bytes(keys.get(number).strip_prefix(&[INTEGER])?.try_into().ok()?));
        let keys = (0..keys.count()).map(integer).collect::<Option<Vec<_>>>()?;
        let (least, most) = (*keys.iter().min()?, *keys.iter().max()?);
        let span = Some(most.abs_diff(least)).filter(|&span| span < 4 * keys.len() as u64 + STEP as u64)?;
        let mut dense = Dense { least, firsts: vec![NONE; span as usize + 1] };
        keys.iter().zip(firsts).for_each(|(key, &first)| dense.firsts[key.abs_diff(least) as usize] = first);
        Some(dense)
    }

    fn positions(&self, keys: &dyn Array) -> Vec<u32> {
        let place = |key: &i64| (key.wrapping_sub(self.least) as u64).min(self.firsts.len() as u64) as usize;
        let values = keys.as_primitive::<Int64Type>().values().iter();
        let mut positions: Vec<u32> = values.map(|key| self.firsts.get(place(key)).copied().unwrap_or(NONE)).collect();
        keys.nulls().iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| positions[row] = NONE));
        positions
    }
}

/// Where each key first occurs in a sequence.
#[derive(Clone)]
pub struct Index {
    map: KeyMap,
    firsts: Vec<u32>,
    /// Made when many integers are first looked up at once.
    dense: OnceLock<Option<Dense>>,
    rows: usize,
    /// A value of the kind that each part of the key has, if a string could spell one.
    kinds: Vec<Option<Any<'static>>>,
    has_sequences: bool,
    /// The first row whose key an earlier one has.
    pub repeat: Option<usize>,
}

impl Index {
    pub fn with_capacity(keys: usize) -> Index {
        Index {
            map: KeyMap::with_capacity(keys),
            firsts: Vec::new(),
            dense: OnceLock::new(),
            rows: 0,
            kinds: Vec::new(),
            has_sequences: false,
            repeat: None,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn has_sequences(&self) -> bool {
        self.has_sequences
    }

    pub fn extend(&mut self, columns: &[Column]) -> Result<()> {
        self.dense.take();
        self.kinds.resize(columns.len(), None);
        for (kind, column) in self.kinds.iter_mut().zip(columns) {
            self.has_sequences |=
                matches!(column, Column::Vals(values) if values.iter().any(|value| matches!(value, Val::Seq(_))));
            match column.iter().find(|value| !value.is_null()) {
                Some(Val::Date(_) | Val::DateTime(_)) => *kind = Some(Any::Timestamp(0)),
                Some(Val::Time(_)) => *kind = Some(Any::Time(0)),
                Some(Val::Decimal(_)) => *kind = Some(Any::Decimal { value: 0, scale: 0 }),
                _ => {}
            }
        }
        let (numbers, firsts) = self.map.add(columns)?;
        let repeat = (0..numbers.len()).find(|&row| firsts.get(row) != Some(&(row as u32)));
        self.repeat = self.repeat.or(repeat.map(|row| self.rows + row));
        self.firsts.extend(firsts.iter().map(|&row| self.rows as u32 + row));
        self.rows += numbers.len();
        Ok(())
    }

    fn adapted(&self, part: usize, value: &Val) -> Val {
        match self.kinds.get(part) {
            Some(Some(kind)) => value.adapted(&Val::from_any(kind, false)),
            _ => value.clone(),
        }
    }

    fn first(&self, number: u32) -> u32 {
        self.firsts.get(number as usize).copied().unwrap_or(NONE)
    }

    pub fn position_of(&self, key: &[Val]) -> Result<u32> {
        let mut bytes = Vec::with_capacity(64);
        key.iter().enumerate().try_for_each(|(part, value)| write(&mut bytes, &self.adapted(part, value), 0))?;
        Ok(self.first(self.map.slots[self.map.slot(xxh3_64(&bytes) as u32, &bytes)].1))
    }

    /// For each row of the columns, or [`NONE`].
    pub fn positions(&self, columns: &[Column]) -> Result<Vec<u32>> {
        if let [Column::Typed(keys, Type::Integer)] = columns
            && keys.len() >= STEP
            && let Some(dense) = self.dense.get_or_init(|| Dense::of(self.map.keys.strings(), &self.firsts))
        {
            return Ok(dense.positions(keys));
        }
        let adapt = |(part, column): (usize, &Column)| match column {
            Column::Vals(values) if matches!(self.kinds.get(part), Some(Some(_))) => {
                values.iter().map(|value| self.adapted(part, value)).collect()
            }
            _ => column.clone(),
        };
        let numbers = self.map.find(&columns.iter().enumerate().map(adapt).collect::<Vec<_>>())?;
        Ok(numbers.into_iter().map(|number| self.first(number)).collect())
    }
}
