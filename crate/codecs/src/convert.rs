//! Arrow's many kinds of array as Quern's few, with no value changed.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray, StringArray};
use arrow_schema::{DataType, Field as ArrowField, IntervalUnit, TimeUnit};
use quern_formats::any::MAX_DEPTH;
use quern_formats::text::{MICROS_PER_DAY, POWERS_OF_TEN};
use quern_store::strings::StringsBuilder;
use quern_store::{Field, Physical, Result, Type, Value, bail, error, pack_interval, same_name, take};

use crate::nested;

pub type Column = (ArrayRef, Type);

pub const UUID: &str = "arrow.uuid";
/// Marks twelve bytes that are Parquet's months, days and milliseconds. The library would drop the months.
pub const INTERVAL: &str = "quern.interval";

/// What becomes of times in nanoseconds.
#[derive(Clone, Copy, PartialEq)]
pub enum Nanos {
    /// They must be whole microseconds.
    Exact,
    Cut,
    Counted,
}

#[derive(Clone, Copy)]
pub struct Converter {
    pub nanos: Nanos,
    depth: usize,
}

/// Null rows may hold anything, so `change` is asked only about the others.
fn checked<F: ArrowPrimitiveType, T: ArrowPrimitiveType>(
    array: &dyn Array,
    change: impl Fn(F::Native) -> Result<T::Native>,
) -> Result<ArrayRef> {
    Ok(Arc::new(array.as_primitive::<F>().try_unary::<_, T, _>(change)?))
}

fn widened<F: ArrowPrimitiveType, T: ArrowPrimitiveType<Native: From<F::Native>>>(array: &dyn Array) -> ArrayRef {
    Arc::new(array.as_primitive::<F>().unary::<_, T>(Into::into))
}

/// The counts that an array of dates, times or durations holds.
fn counts(array: &dyn Array) -> PrimitiveArray<Int64Type> {
    let data = array.to_data();
    let values = match array.data_type().primitive_width() {
        Some(4) => data.buffer::<i32>(0)[..data.len()].iter().map(|&count| i64::from(count)).collect(),
        _ => data.buffer::<i64>(0)[..data.len()].to_vec().into(),
    };
    PrimitiveArray::new(values, array.nulls().cloned())
}

fn strings<'a>(values: impl Iterator<Item = Option<&'a [u8]>>, array: &dyn Array, ty: Type) -> Result<Column> {
    let mut strings = StringsBuilder::with_capacity(array.len(), 0);
    for value in values.map(Option::unwrap_or_default) {
        strings.push(value, 0, value.len());
    }
    Ok((strings.finish(ty.physical(), array.nulls().cloned())?, ty))
}

fn decimals<F: DecimalType>(
    array: &dyn Array,
    precision: u8,
    scale: i8,
    exact: fn(F::Native) -> Option<i128>,
) -> Result<Column> {
    let zeros = scale.min(0).unsigned_abs();
    let (digits, places) = (precision.saturating_add(zeros), scale.max(0).unsigned_abs());
    if digits.max(places) > Type::MAX_PRECISION {
        let print = |value: Option<F::Native>| Some(F::format_decimal(value?, precision, scale));
        return Ok((Arc::new(array.as_primitive::<F>().iter().map(print).collect::<StringArray>()), Type::Text));
    }
    let ty = Type::Decimal { precision: digits.max(places).max(1), scale: places };
    let (most, factor) = (POWERS_OF_TEN[usize::from(precision)].unsigned_abs(), POWERS_OF_TEN[usize::from(zeros)]);
    let value = |value| match exact(value) {
        Some(value) if value.unsigned_abs() < most => Ok(value * factor),
        _ => bail!(Format, "a value has more digits than its type, {ty}"),
    };
    let values = match ty.physical() {
        Physical::Int => checked::<F, Int64Type>(array, |own| value(own).map(|value| value as i64)),
        _ => checked::<F, Decimal128Type>(array, value),
    };
    Ok((values?, ty))
}

fn uuid(bytes: &[u8]) -> String {
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

fn parquet_interval(bytes: Option<&[u8]>) -> Option<i128> {
    let [months, days, millis] = [0, 1, 2].map(|part| Some(u32::from_le_bytes(bytes?.as_chunks().0[part])));
    Some(pack_interval(months? as i32, days? as i32, 1000 * i64::from(millis?)))
}

impl Converter {
    /// For the column of that name. `types` are those that the user has named.
    pub fn new(name: &str, types: &[Field]) -> Converter {
        let nanos = match types.iter().find(|field| same_name(&field.name, name)) {
            None => Nanos::Exact,
            Some(Field { ty: Type::Integer, .. }) => Nanos::Counted,
            Some(_) => Nanos::Cut,
        };
        Converter { nanos, depth: 0 }
    }

    pub fn ty(self, field: &ArrowField) -> Result<Type> {
        Ok(self.convert(&arrow_array::new_empty_array(field.data_type()), field)?.1)
    }

    /// For what is inside a list or a record.
    pub fn inner(self) -> Result<Converter> {
        if self.depth == MAX_DEPTH {
            bail!(Limit, "it nests more than {MAX_DEPTH} levels deep");
        }
        Ok(Converter { depth: self.depth + 1, ..self })
    }

    fn micros(self, count: i64, unit: TimeUnit) -> Result<i64> {
        let factor = match unit {
            TimeUnit::Second => 1_000_000,
            TimeUnit::Millisecond => 1000,
            TimeUnit::Microsecond => 1,
            TimeUnit::Nanosecond if count % 1000 == 0 || self.nanos != Nanos::Exact => {
                return Ok(count.div_euclid(1000));
            }
            TimeUnit::Nanosecond => bail!(
                Conversion,
                "it has times finer than a microsecond; in types, make it 'integer' to keep the nanoseconds, or name its type to cut them"
            ),
        };
        count.checked_mul(factor).ok_or_else(|| error!(Conversion, "the time {count} is out of range"))
    }

    fn times(self, array: &dyn Array, unit: TimeUnit, ty: Type) -> Result<Column> {
        let counts = counts(array);
        let micros = |count| match self.micros(count, unit)? {
            micros if ty == Type::Time && !(0..=MICROS_PER_DAY).contains(&micros) => {
                bail!(Format, "the time {count} is not within a day")
            }
            micros => Ok(micros),
        };
        Ok(match (unit, ty) {
            (TimeUnit::Nanosecond, _) if self.nanos == Nanos::Counted => (Arc::new(counts), Type::Integer),
            (TimeUnit::Microsecond, Type::Timestamp) => (Arc::new(counts), ty),
            (_, Type::Interval) => {
                (checked::<Int64Type, Decimal128Type>(&counts, |count| Ok(pack_interval(0, 0, micros(count)?)))?, ty)
            }
            _ => (checked::<Int64Type, Int64Type>(&counts, micros)?, ty),
        })
    }

    fn intervals(self, array: &dyn Array, unit: IntervalUnit) -> Result<ArrayRef> {
        match unit {
            IntervalUnit::YearMonth => {
                checked::<IntervalYearMonthType, Decimal128Type>(array, |months| Ok(pack_interval(months, 0, 0)))
            }
            IntervalUnit::DayTime => checked::<IntervalDayTimeType, Decimal128Type>(array, |own| {
                Ok(pack_interval(0, own.days, 1000 * i64::from(own.milliseconds)))
            }),
            IntervalUnit::MonthDayNano => checked::<IntervalMonthDayNanoType, Decimal128Type>(array, |own| {
                Ok(pack_interval(own.months, own.days, self.micros(own.nanoseconds, TimeUnit::Nanosecond)?))
            }),
        }
    }

    fn runs<R: RunEndIndexType>(self, array: &dyn Array, field: &ArrowField) -> Result<Column> {
        let runs = array.as_run::<R>();
        let (first, last) = (runs.get_start_physical_index(), runs.get_end_physical_index());
        let used =
            if array.is_empty() { runs.values().slice(0, 0) } else { runs.values().slice(first, last + 1 - first) };
        let rows: Vec<u32> = (0..array.len()).map(|row| (runs.get_physical_index(row) - first) as u32).collect();
        self.convert(&used, field).and_then(|(values, ty)| Ok((take(&values, &rows, None)?, ty)))
    }

    /// The field is asked only for its extension type.
    pub fn convert(self, array: &ArrayRef, field: &ArrowField) -> Result<Column> {
        use DataType::*;
        let nulls = |ty: Type| (Value::Null.repeat(ty.physical(), array.len()), ty);
        Ok(match *array.data_type() {
            Null => nulls(Type::Integer),
            Boolean => (array.clone(), Type::Boolean),
            Int8 => (widened::<Int8Type, Int64Type>(array), Type::Integer),
            Int16 => (widened::<Int16Type, Int64Type>(array), Type::Integer),
            Int32 => (widened::<Int32Type, Int64Type>(array), Type::Integer),
            Int64 => (array.clone(), Type::Integer),
            UInt8 => (widened::<UInt8Type, Int64Type>(array), Type::Integer),
            UInt16 => (widened::<UInt16Type, Int64Type>(array), Type::Integer),
            UInt32 => (widened::<UInt32Type, Int64Type>(array), Type::Integer),
            UInt64 => (widened::<UInt64Type, Decimal128Type>(array), Type::Decimal { precision: 20, scale: 0 }),
            Float16 => (widened::<Float16Type, Float64Type>(array), Type::Double),
            Float32 => (widened::<Float32Type, Float64Type>(array), Type::Double),
            Float64 => (array.clone(), Type::Double),
            Decimal32(digits, scale) => decimals::<Decimal32Type>(array, digits, scale, |value| Some(value.into()))?,
            Decimal64(digits, scale) => decimals::<Decimal64Type>(array, digits, scale, |value| Some(value.into()))?,
            Decimal128(digits, scale) => decimals::<Decimal128Type>(array, digits, scale, Some)?,
            Decimal256(digits, scale) => decimals::<Decimal256Type>(array, digits, scale, |value| value.to_i128())?,
            Date32 => (Arc::new(counts(array)), Type::Date),
            // Arrow asks for whole days here, but JavaScript's writers have put a `Date` in it as it is.
            Date64 => self.times(array, TimeUnit::Millisecond, Type::Timestamp)?,
            Time32(unit) | Time64(unit) => self.times(array, unit, Type::Time)?,
            Timestamp(unit, _) => self.times(array, unit, Type::Timestamp)?,
            Duration(unit) => self.times(array, unit, Type::Interval)?,
            Interval(unit) => (self.intervals(array, unit)?, Type::Interval),
            Utf8 => (array.clone(), Type::Text),
            Binary => (array.clone(), Type::Binary),
            LargeUtf8 => {
                strings(array.as_string::<i64>().iter().map(|text| text.map(str::as_bytes)), array, Type::Text)?
            }
            Utf8View => strings(array.as_string_view().iter().map(|text| text.map(str::as_bytes)), array, Type::Text)?,
            LargeBinary => strings(array.as_binary::<i64>().iter(), array, Type::Binary)?,
            BinaryView => strings(array.as_binary_view().iter(), array, Type::Binary)?,
            FixedSizeBinary(width) => {
                let values = array.as_fixed_size_binary().iter();
                match (width, field.extension_type_name()) {
                    (16, Some(UUID)) => (Arc::new(values.map(|id| id.map(uuid)).collect::<StringArray>()), Type::Text),
                    (12, Some(INTERVAL)) => (
                        Arc::new(values.map(parquet_interval).collect::<PrimitiveArray<Decimal128Type>>()),
                        Type::Interval,
                    ),
                    _ => strings(values, array, Type::Binary)?,
                }
            }
            Dictionary(..) => match self.convert(array.as_any_dictionary().values(), field)? {
                (values, ty) if values.is_empty() => nulls(ty),
                (values, ty) => (take(&values, &codes(array), array.nulls().cloned())?, ty),
            },
            RunEndEncoded(ref ends, ref values) => match ends.data_type() {
                Int16 => self.runs::<Int16Type>(array, values)?,
                Int32 => self.runs::<Int32Type>(array, values)?,
                _ => self.runs::<Int64Type>(array, values)?,
            },
            List(_) | LargeList(_) | ListView(_) | LargeListView(_) | FixedSizeList(..) | Struct(_) | Map(..)
            | Union(..) => (nested::tagged(array, self.inner()?)?, Type::Any),
        })
    }
}

/// The keys of a dictionary that is not empty. Those of nulls are in it too.
pub fn codes(array: &ArrayRef) -> Vec<u32> {
    if let Some(coded) = array.as_dictionary_opt::<Int32Type>() {
        let last = coded.values().len() as u32 - 1;
        return coded.keys().values().iter().map(|&key| last.min(key as u32)).collect();
    }
    array.as_any_dictionary().normalized_keys().into_iter().map(|key| key as u32).collect()
}
