//! Makes a column of values that each have their own type. It is of type `any` only if they really mix.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Decimal128Array, Float64Array, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBufferBuilder};
use quern_store::strings::StringsBuilder;
use quern_store::{Physical, Result, Type, Value, error};

use crate::any::Any;
use crate::text::POWERS_OF_TEN;

pub struct ColumnBuilder {
    /// A decimal's precision is settled at the end.
    ty: Type,
    capacity: usize,
    nulls: NullBufferBuilder,
    /// Booleans, and the bits of doubles, are here too.
    words: Vec<i64>,
    decimals: Vec<i128>,
    strings: StringsBuilder,
    scratch: Vec<u8>,
}

impl ColumnBuilder {
    pub fn new(capacity: usize) -> ColumnBuilder {
        ColumnBuilder {
            ty: Type::Null,
            capacity,
            nulls: NullBufferBuilder::new(capacity),
            words: Vec::new(),
            decimals: Vec::new(),
            strings: StringsBuilder::with_capacity(0, 0),
            scratch: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, value: &Any) -> Result<()> {
        match (self.ty, value) {
            (Type::Integer, &Any::Integer(word))
            | (Type::Date, &Any::Date(word))
            | (Type::Time, &Any::Time(word))
            | (Type::Timestamp, &Any::Timestamp(word)) => self.words.push(word),
            (Type::Double, Any::Double(double)) => self.words.push(double.to_bits() as i64),
            _ => return self.push_other(value),
        }
        self.nulls.append_non_null();
        Ok(())
    }

    /// Like [`ColumnBuilder::push`], but integers and doubles meet as doubles if those hold them.
    #[inline(always)]
    pub fn push_number(&mut self, value: &Any) -> Result<()> {
        let is_safe = |integer: &i64| integer.unsigned_abs() <= 1 << 53;
        match (self.ty, value) {
            (Type::Double, Any::Integer(integer)) if is_safe(integer) => {
                return self.push(&Any::Double(*integer as f64));
            }
            (Type::Integer, Any::Double(_)) if self.words.iter().all(is_safe) => {
                self.words.iter_mut().for_each(|word| *word = (*word as f64).to_bits() as i64);
                self.ty = Type::Double;
            }
            _ => {}
        }
        self.push(value)
    }

    /// Adds nulls until it has that many rows.
    pub fn fill_to(&mut self, rows: usize) {
        self.nulls.append_n_nulls(rows - self.nulls.len());
        self.pad();
    }

    /// Adds the text at a place in `data`. If it is not UTF-8, this or a later call fails.
    #[inline(always)]
    pub fn push_text(&mut self, data: &[u8], start: usize, length: usize) -> Result<()> {
        if self.ty != Type::Text {
            let text = str::from_utf8(&data[start..][..length]).map_err(|_| error!(Format, "the text is not UTF-8"))?;
            return self.push_other(&Any::Text(text));
        }
        self.strings.push(data, start, length);
        self.nulls.append_non_null();
        Ok(())
    }

    /// Adds a list or an object, given in the bytes of the type `any`.
    pub fn push_tagged(&mut self, bytes: &[u8]) -> Result<()> {
        if self.ty != Type::Any {
            return self.push_other(&Any::decode(bytes)?);
        }
        self.strings.push(bytes, 0, bytes.len());
        self.nulls.append_non_null();
        Ok(())
    }

    #[inline(never)]
    fn push_other(&mut self, value: &Any) -> Result<()> {
        match (self.ty, value) {
            (_, Any::Null) => {
                self.nulls.append_null();
                self.pad();
                return Ok(());
            }
            (Type::Text, Any::Text(text)) => self.strings.push(text.as_bytes(), 0, text.len()),
            (Type::Binary, Any::Binary(bytes)) => self.strings.push(bytes, 0, bytes.len()),
            (Type::Boolean, &Any::Boolean(value)) => self.words.push(value.into()),
            (Type::Decimal { scale: own, .. }, &Any::Decimal { value, scale }) if own == scale => {
                self.decimals.push(value)
            }
            (Type::Any, _) => {
                self.scratch.clear();
                value.encode(&mut self.scratch);
                self.strings.push(&self.scratch, 0, self.scratch.len());
            }
            (Type::Null, _) => {
                self.start(value.ty());
                return self.push(value);
            }
            _ => {
                let (earlier, ty) = std::mem::replace(self, ColumnBuilder::new(self.capacity)).finish()?;
                self.start(Type::Any);
                (0..earlier.len()).try_for_each(|row| self.push_other(&Any::at(&earlier, row, ty)?))?;
                return self.push_other(value);
            }
        }
        self.nulls.append_non_null();
        Ok(())
    }

    fn start(&mut self, ty: Type) {
        self.ty = ty;
        match ty.physical() {
            Physical::Text | Physical::Bytes => {
                self.strings = StringsBuilder::with_capacity(self.capacity, 8 * self.capacity)
            }
            Physical::Wide => self.decimals.reserve(self.capacity),
            _ => self.words.reserve(self.capacity),
        }
        self.pad();
    }

    /// Gives the latest nulls their places among the values.
    fn pad(&mut self) {
        let rows = self.nulls.len();
        match self.ty.physical() {
            _ if self.ty == Type::Null => {}
            Physical::Text | Physical::Bytes => {
                (self.strings.strings().count()..rows).for_each(|_| self.strings.push(&[], 0, 0))
            }
            Physical::Wide => self.decimals.resize(rows, 0),
            _ => self.words.resize(rows, 0),
        }
    }

    pub fn finish(mut self) -> Result<(ArrayRef, Type)> {
        let (rows, nulls) = (self.nulls.len(), self.nulls.finish());
        if let Type::Decimal { scale, .. } = self.ty {
            // The first leaves room for more places, so that a column which gains some still fits 64 bits.
            let most = self.decimals.iter().map(|value| value.abs()).max().unwrap_or(0);
            let fits = |&precision: &u8| {
                (scale..=Type::NARROW_PRECISION).contains(&precision) && most < POWERS_OF_TEN[usize::from(precision)]
            };
            if let Some(precision) = [12 + scale, Type::NARROW_PRECISION].into_iter().find(fits) {
                self.words = self.decimals.iter().map(|&value| value as i64).collect();
                self.ty = Type::Decimal { precision, scale };
            }
        }
        let array: ArrayRef = match self.ty.physical() {
            _ if self.ty == Type::Null => Value::Null.repeat(Physical::Bool, rows),
            Physical::Bool => {
                Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(rows, |row| self.words[row] != 0), nulls))
            }
            Physical::Int => Arc::new(Int64Array::new(self.words.into(), nulls)),
            Physical::Float => Arc::new(Float64Array::new(
                self.words.into_iter().map(|bits| f64::from_bits(bits as u64)).collect(),
                nulls,
            )),
            Physical::Wide => Arc::new(Decimal128Array::new(self.decimals.into(), nulls)),
            physical => self.strings.finish(physical, nulls)?,
        };
        Ok((array, self.ty))
    }
}
