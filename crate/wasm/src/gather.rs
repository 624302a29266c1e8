//! Gathers batches into a result, whose columns are as `web/values/packed.ts` describes them.

use std::fmt::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBufferBuilder, NullBufferBuilder, ScalarBuffer};
use quern_engine::Call;
use quern_engine::expr::Expr;
use quern_engine::runtime::Reservation;
use quern_store::{Batch, Field, Physical, Result, Type, array_bytes};
use wasm_bindgen::prelude::*;

use crate::pack::Pack;

const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// How a column's values are laid out. Integers take the first that holds them all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Int32,
    Float64,
    Int64,
    Int128,
    Bits,
    Bytes,
}

/// One batch's part of a column. Integers are narrowed while they are in the cache, and are zero where null.
enum Piece {
    Int32(Vec<i32>),
    Int64(ScalarBuffer<i64>),
    Int128(Vec<i128>),
    Other(ArrayRef),
}

struct Column {
    field: Field,
    form: Form,
    pieces: Vec<Piece>,
    validity: NullBufferBuilder,
}

pub struct Gather {
    columns: Vec<Column>,
    rows: usize,
    reservation: Reservation,
}

impl Gather {
    pub fn new(fields: &[Field], reservation: Reservation) -> Gather {
        let column = |field: &Field| Column {
            field: field.clone(),
            form: Form::Int32,
            pieces: Vec::new(),
            validity: NullBufferBuilder::new(0),
        };
        Gather { columns: fields.iter().map(column).collect(), rows: 0, reservation }
    }

    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        for (index, (column, array)) in self.columns.iter_mut().zip(&batch.columns).enumerate() {
            let held = match column.field.ty {
                Type::Interval => column.push(Expr::column(index, Type::Interval).cast(Type::Text)?.eval(batch)?),
                _ => column.push(array.clone()),
            };
            // One batch is always held, however much the query that made it has taken.
            if self.rows == 0 {
                self.reservation.insist(self.reservation.bytes() + held)
            } else {
                self.reservation.grow(held)?
            }
        }
        self.rows += batch.rows;
        Ok(())
    }

    pub async fn finish(self, call: &Call) -> Result<JsValue> {
        let (mut pack, mut heading, stats) = (Pack::default(), String::new(), call.stats());
        for number in [self.rows as u64, stats.rows_scanned, stats.bytes_read, stats.requests, stats.bytes_spilled] {
            pack.number(number as f64);
        }
        for column in self.columns {
            let Field { name, ty } = &column.field;
            write!(heading, "{ty}:{}:{name}", name.encode_utf16().count()).expect("a string takes any text");
            column.finish(self.rows, &mut pack, call).await?;
        }
        pack.finish(&heading)
    }
}

impl Column {
    /// Returns the bytes now held for the array.
    fn push(&mut self, array: ArrayRef) -> usize {
        match array.nulls() {
            Some(nulls) => self.validity.append_buffer(nulls),
            None => self.validity.append_n_non_nulls(array.len()),
        }
        let (form, piece) = match Physical::of(&array) {
            Physical::Int => narrow(zero_nulls(array.as_primitive::<Int64Type>().values(), &array)),
            Physical::Wide => narrow_wide(&zero_nulls(array.as_primitive::<Decimal128Type>().values(), &array)),
            _ => (Form::Int32, Piece::Other(array.clone())),
        };
        let held = if matches!(piece, Piece::Int32(_)) { 4 * array.len() } else { array_bytes(&array) };
        self.form = self.form.max(form);
        self.pieces.push(piece);
        held
    }

    fn arrays(&self) -> impl Iterator<Item = &ArrayRef> {
        self.pieces.iter().filter_map(|piece| if let Piece::Other(array) = piece { Some(array) } else { None })
    }

    async fn finish(mut self, rows: usize, pack: &mut Pack, call: &Call) -> Result<()> {
        let physical = if self.field.ty == Type::Interval { Physical::Text } else { self.field.ty.physical() };
        let form = match physical {
            Physical::Bool => Form::Bits,
            Physical::Float => Form::Float64,
            Physical::Int | Physical::Wide => self.form,
            Physical::Text | Physical::Bytes => Form::Bytes,
        };
        pack.number(f64::from(form as u8));
        let validity = self.validity.finish().filter(|nulls| nulls.null_count() > 0);
        pack.part(validity.as_ref().map_or(&[], |nulls| nulls.validity()))?;
        match form {
            Form::Bytes => return self.strings(rows, pack, call).await,
            Form::Bits => self.booleans(rows, pack)?,
            Form::Int32 => self.numbers(rows, 4, pack, call).await?,
            Form::Float64 | Form::Int64 => self.numbers(rows, 8, pack, call).await?,
            Form::Int128 => self.numbers(rows, 16, pack, call).await?,
        }
        pack.part(&[])
    }

    fn booleans(&self, rows: usize, pack: &mut Pack) -> Result<()> {
        let mut bits = BooleanBufferBuilder::new(rows);
        self.arrays().for_each(|array| bits.append_buffer(array.as_boolean().values()));
        pack.part(bits.as_slice())
    }

    async fn numbers(&self, rows: usize, width: usize, pack: &mut Pack, call: &Call) -> Result<()> {
        pack.begin(rows, width)?;
        for piece in &self.pieces {
            match piece {
                Piece::Int32(values) if self.form == Form::Int32 => pack.append(values),
                Piece::Int32(values) => self.widen(&values.iter().map(|&value| value.into()).collect::<Vec<_>>(), pack),
                Piece::Int64(values) => self.widen(values, pack),
                Piece::Int128(values) => pack.append(values),
                Piece::Other(array) => pack.append(array.as_primitive::<Float64Type>().values()),
            }
            breathe(rows, call).await?;
        }
        Ok(())
    }

    fn widen(&self, values: &[i64], pack: &mut Pack) {
        match self.form {
            Form::Float64 => pack.append(&values.iter().map(|&value| value as f64).collect::<Vec<_>>()),
            Form::Int128 => pack.append(&values.iter().map(|&value| i128::from(value)).collect::<Vec<_>>()),
            _ => pack.append(values),
        }
    }

    async fn strings(&self, rows: usize, pack: &mut Pack, call: &Call) -> Result<()> {
        pack.begin(self.arrays().map(|array| string_parts(array).0.len()).sum(), 1)?;
        for array in self.arrays() {
            pack.append(string_parts(array).0);
            call.breathe().await?;
        }
        pack.begin(rows + 1, 4)?;
        pack.append(&[0u32]);
        let mut filled = 0u32;
        for array in self.arrays() {
            let (data, bounds) = string_parts(array);
            let shift = filled.wrapping_sub(bounds[0] as u32);
            pack.append(&bounds[1..].iter().map(|&end| shift.wrapping_add(end as u32)).collect::<Vec<_>>());
            filled += data.len() as u32;
            breathe(rows, call).await?;
        }
        Ok(())
    }
}

/// Reading the clock is a call into JavaScript, which costs more than copying a few numbers.
async fn breathe(rows: usize, call: &Call) -> Result<()> {
    if rows > 1024 { call.breathe().await } else { Ok(()) }
}

/// The bytes that the rows use, and their offsets, which need not start at zero.
fn string_parts(array: &ArrayRef) -> (&[u8], &[i32]) {
    let (data, bounds) = match array.as_string_opt::<i32>() {
        Some(text) => (text.value_data(), text.value_offsets()),
        None => (array.as_binary::<i32>().value_data(), array.as_binary::<i32>().value_offsets()),
    };
    (&data[bounds[0] as usize..bounds[array.len()] as usize], bounds)
}

/// What lies under a null is arbitrary, and must not decide the column's form.
fn zero_nulls<T: arrow_buffer::ArrowNativeType>(values: &ScalarBuffer<T>, array: &ArrayRef) -> ScalarBuffer<T> {
    let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else { return values.clone() };
    let mut values = values.to_vec();
    (!nulls.inner()).set_indices().for_each(|row| values[row] = T::default());
    values.into()
}

fn narrow(values: ScalarBuffer<i64>) -> (Form, Piece) {
    if values.iter().fold(0, |high, &value| high | value.wrapping_add(1 << 31) as u64) >> 32 == 0 {
        return (Form::Int32, Piece::Int32(values.iter().map(|&value| value as i32).collect()));
    }
    let safe = values.iter().fold(0, |bits, value| bits | value.unsigned_abs()) <= MAX_SAFE_INTEGER;
    (if safe { Form::Float64 } else { Form::Int64 }, Piece::Int64(values))
}

fn narrow_wide(values: &[i128]) -> (Form, Piece) {
    if values.iter().all(|&value| i64::try_from(value).is_ok()) {
        narrow(values.iter().map(|&value| value as i64).collect())
    } else {
        (Form::Int128, Piece::Int128(values.to_vec()))
    }
}
