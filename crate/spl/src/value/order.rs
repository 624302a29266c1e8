//! The one order of values, in which null is the least.

use std::cmp::Ordering;
use std::rc::Rc;

use quern_formats::text::{self, MICROS_PER_DAY};
use quern_store::strings;
use quern_store::{Result, compare_doubles, double_key, error};

use super::{Column, Decimal, MAX_DEPTH, Text, Val, too_deep};

/// Values of different ranks are unrelated, except that null, whose rank is 0, is less than any.
fn rank(value: &Val) -> u8 {
    match value {
        Val::Null => 0,
        Val::Bool(_) => 1,
        Val::Int(_) | Val::Float(_) | Val::Decimal(_) => 2,
        Val::Text(_) => 3,
        Val::Bytes(_) => 4,
        Val::Date(_) | Val::DateTime(_) => 5,
        Val::Time(_) => 6,
        Val::Seq(_) => 7,
        Val::Record(_) => 8,
        Val::Handle(_) => 9,
    }
}

impl Text {
    /// What a parameter spells, if that is of the same kind as `other`.
    fn spelled(&self, other: &Val) -> Option<Val> {
        let bytes = self.is_parameter.then_some(self.as_bytes())?;
        match other {
            Val::Date(_) | Val::DateTime(_) => text::parse_timestamp(bytes).map(Val::DateTime),
            Val::Time(_) => text::parse_time(bytes).map(Val::Time),
            Val::Decimal(_) => Decimal::parse(bytes)?.ok().map(Val::from),
            _ => None,
        }
    }
}

impl Val {
    /// The value to look for among values like `other`.
    pub fn adapted(&self, other: &Val) -> Val {
        if let Val::Text(text) = self { text.spelled(other) } else { None }.unwrap_or_else(|| self.clone())
    }
}

fn int_with_float(int: i64, float: f64) -> Ordering {
    compare_doubles(int as f64, float).then_with(|| i128::from(int).cmp(&(float as i128)))
}

fn decimal_with_float(decimal: Decimal, float: f64) -> Ordering {
    let nearest = compare_doubles(decimal.to_float(), float);
    nearest.then_with(|| Decimal::of_float(float).map_or(nearest, |other| decimal.compare(other)))
}

/// `None` if they are unrelated. Two records are, unless `orders_records`.
fn relate(a: &Val, b: &Val, orders_records: bool, depth: usize) -> Result<Option<Ordering>> {
    Ok(Some(match (a, b) {
        (Val::Int(a), Val::Int(b))
        | (Val::Date(a), Val::Date(b))
        | (Val::Time(a), Val::Time(b))
        | (Val::DateTime(a), Val::DateTime(b)) => a.cmp(b),
        (Val::Text(a), Val::Text(b)) => strings::compare(a.as_bytes(), b.as_bytes()),
        (Val::Float(a), Val::Float(b)) => compare_doubles(*a, *b),
        (Val::Null, _) | (_, Val::Null) => rank(a).cmp(&rank(b)),
        (Val::Bool(a), Val::Bool(b)) => a.cmp(b),
        (Val::Bytes(a), Val::Bytes(b)) => a.cmp(b),
        (Val::Int(a), Val::Float(b)) => int_with_float(*a, *b),
        (Val::Decimal(a), Val::Decimal(b)) => a.compare(**b),
        (Val::Decimal(a), Val::Int(b)) => a.compare(Decimal::of_int(*b)),
        (Val::Decimal(a), Val::Float(b)) => decimal_with_float(**a, *b),
        (Val::Date(a), Val::DateTime(b)) => (i128::from(*a) * i128::from(MICROS_PER_DAY)).cmp(&(*b).into()),
        (Val::Text(text), _) => return text.spelled(b).map_or(Ok(None), |a| relate(&a, b, false, depth)),
        (Val::Int(_) | Val::Float(_), Val::Int(_) | Val::Decimal(_))
        | (Val::DateTime(_), Val::Date(_))
        | (_, Val::Text(_)) => {
            return Ok(relate(b, a, false, depth)?.map(Ordering::reverse));
        }
        _ if depth == MAX_DEPTH => return Err(too_deep()),
        (Val::Seq(a), Val::Seq(b)) => {
            for at in 0..a.len().min(b.len()) {
                match relate(&a.get(at), &b.get(at), orders_records, depth + 1)? {
                    Some(Ordering::Equal) => {}
                    settled => return Ok(settled),
                }
            }
            a.len().cmp(&b.len())
        }
        (Val::Record(a), Val::Record(b)) if a.identity() == b.identity() => Ordering::Equal,
        (Val::Record(a), Val::Record(b)) if orders_records => {
            let order = relate(&a.key_or_values()?, &b.key_or_values()?, true, depth + 1)?;
            return Ok(order.map(|order| order.then(a.identity().cmp(&b.identity()))));
        }
        (Val::Handle(a), Val::Handle(b)) if Rc::ptr_eq(a, b) => Ordering::Equal,
        _ => return Ok(None),
    }))
}

fn unordered(a: &Val, b: &Val) -> quern_store::Error {
    error!(Type, "{} and {} cannot be put in order", a.shown(), b.shown())
}

#[inline]
pub fn compare(a: &Val, b: &Val) -> Result<Ordering> {
    if let (Val::Int(a), Val::Int(b)) = (a, b) {
        return Ok(a.cmp(b));
    }
    relate(a, b, true, 0)?.ok_or_else(|| unordered(a, b))
}

pub fn equal(a: &Val, b: &Val) -> Result<bool> {
    Ok(relate(a, b, false, 0)? == Some(Ordering::Equal))
}

/// Which way one key sorts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Direction {
    pub descending: bool,
    pub nulls_last: bool,
}

impl Direction {
    pub fn reversed(self) -> Direction {
        Direction { descending: !self.descending, nulls_last: !self.nulls_last }
    }

    pub fn compare(self, a: &Val, b: &Val) -> Result<Ordering> {
        let is_reversed = if a.is_null() || b.is_null() { self.nulls_last } else { self.descending };
        compare(a, b).map(|order| if is_reversed { order.reverse() } else { order })
    }

    pub fn for_engine(self, column: usize) -> quern_engine::plan::SortKey {
        quern_engine::plan::SortKey { column, descending: self.descending, nulls_first: !self.nulls_last }
    }
}

/// Appends bytes that sort as the value does.
fn write_sortable(out: &mut Vec<u8>, value: &Val, depth: usize) -> Result<()> {
    let number = |out: &mut Vec<u8>, number: i64| out.extend((number ^ i64::MIN).to_be_bytes());
    let escaped = |out: &mut Vec<u8>, bytes: &[u8]| {
        bytes.iter().for_each(|&byte| if byte == 0 { out.extend([0, 255]) } else { out.push(byte) });
        out.extend([0, 0]);
    };
    out.push(1 + rank(value));
    match value {
        Val::Null => {}
        Val::Bool(truth) => out.push((*truth).into()),
        Val::Int(_) | Val::Float(_) | Val::Decimal(_) => {
            // The nearest double, and then what that leaves out.
            let nearest = value.float()?;
            let rest = match (value, value.whole()) {
                (_, Some(whole)) => (i128::from(whole) - nearest as i128) as f64,
                (Val::Decimal(exact), _) => Decimal::of_float(nearest)
                    .and_then(|near| exact.aligned(near, i128::checked_sub))
                    .map_or(0.0, Decimal::to_float),
                _ => 0.0,
            };
            [nearest, rest].into_iter().for_each(|part| number(out, double_key(part + 0.0)));
        }
        Val::Text(text) => escaped(out, text.as_bytes()),
        Val::Bytes(bytes) => escaped(out, bytes),
        Val::Date(days) => number(out, days.saturating_mul(MICROS_PER_DAY)),
        Val::Time(micros) | Val::DateTime(micros) => number(out, *micros),
        _ if depth == MAX_DEPTH => return Err(too_deep()),
        Val::Seq(seq) => {
            seq.members().iter().try_for_each(|member| write_sortable(out, &member, depth + 1))?;
            out.push(0);
        }
        Val::Record(record) => {
            write_sortable(out, &record.key_or_values()?, depth + 1)?;
            out.extend(record.identity().to_be_bytes());
        }
        Val::Handle(_) => return Err(unordered(value, value)),
    }
    Ok(())
}

impl Column {
    /// Strings of bytes that sort as the values do, and are null where they are. Fails if some are unrelated.
    pub fn sortable(&self) -> Result<arrow_array::ArrayRef> {
        let (mut sortable, mut bytes, mut last) = (arrow_array::builder::BinaryBuilder::new(), Vec::new(), Val::Null);
        for value in self.iter() {
            if value.is_null() {
                sortable.append_null();
                continue;
            } else if !value.is_scalar() || rank(&value) != rank(&last) {
                compare(&last, &value)?;
            }
            bytes.clear();
            write_sortable(&mut bytes, &value, 0)?;
            sortable.append_value(&bytes);
            last = value;
        }
        Ok(std::sync::Arc::new(sortable.finish()))
    }
}
