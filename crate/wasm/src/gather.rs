//! Gathers batches into a result: a few JavaScript buffers for each column, which the page takes without a copy.
//! `web/values/wire.ts` describes them.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBufferBuilder, NullBufferBuilder, ScalarBuffer};
use bytemuck::{Pod, cast_slice};
use js_sys::{ArrayBuffer, Uint8Array};
use quern_engine::Call;
use quern_engine::expr::Expr;
use quern_engine::runtime::Reservation;
use quern_store::{Batch, Field, Physical, Result, Type, array_bytes, error};
use wasm_bindgen::prelude::*;

use crate::js::object;

const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(extends = Uint8Array, js_name = Uint8Array)]
    type Bytes;
    #[wasm_bindgen(constructor, catch, js_class = Uint8Array)]
    fn allocate(length: f64) -> Result<Bytes, JsValue>;
    #[wasm_bindgen(method, js_class = Uint8Array, js_name = set)]
    fn copy_in(this: &Bytes, bytes: &[u8], offset: f64);
}

/// A JavaScript buffer, filled from front to back.
struct Output {
    bytes: Bytes,
    filled: f64,
}

impl Output {
    fn new(count: usize, width: usize) -> Result<Output> {
        let bytes = Bytes::allocate(count as f64 * width as f64)
            .map_err(|_| error!(Memory, "the result is too large to hold at once; read it with db.stream"))?;
        Ok(Output { bytes, filled: 0.0 })
    }

    fn of(bytes: &[u8]) -> Result<ArrayBuffer> {
        let mut output = Output::new(bytes.len(), 1)?;
        output.append(bytes);
        Ok(output.finish())
    }

    fn append<T: Pod>(&mut self, values: &[T]) {
        self.bytes.copy_in(cast_slice(values), self.filled);
        self.filled += size_of_val(values) as f64;
    }

    fn finish(self) -> ArrayBuffer {
        self.bytes.buffer()
    }
}

/// The narrowest array that holds every integer of a column.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Int32,
    Float64,
    Int64,
    Int128,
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
            self.reservation.grow(held)?;
        }
        self.rows += batch.rows;
        Ok(())
    }

    pub async fn finish(self, call: &Call) -> Result<JsValue> {
        let columns = js_sys::Array::new();
        for column in self.columns {
            columns.push(&column.finish(self.rows, call).await?);
        }
        let stats = call.stats();
        Ok(object(&[
            ("rows", &self.rows.into()),
            ("columns", &columns),
            ("rowsScanned", &(stats.rows_scanned as f64).into()),
            ("bytesRead", &(stats.bytes_read as f64).into()),
            ("requests", &(stats.requests as f64).into()),
        ]))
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

    async fn finish(mut self, rows: usize, call: &Call) -> Result<JsValue> {
        let validity = self.validity.finish().filter(|nulls| nulls.null_count() > 0);
        let validity = validity.map(|nulls| Output::of(nulls.validity())).transpose()?;
        let physical = if self.field.ty == Type::Interval { Physical::Text } else { self.field.ty.physical() };
        let mut offsets = None;
        let (form, values) = match physical {
            Physical::Bool => ("bits", self.booleans(rows)?),
            Physical::Float => ("float64", self.doubles(rows, call).await?),
            Physical::Int | Physical::Wide => self.integers(rows, call).await?,
            Physical::Text | Physical::Bytes => {
                let (bytes, ends) = self.strings(rows, call).await?;
                offsets = Some(ends);
                ("bytes", bytes)
            }
        };
        Ok(object(&[
            ("name", &self.field.name.into()),
            ("type", &self.field.ty.to_string().into()),
            ("form", &form.into()),
            ("values", &values),
            ("offsets", &offsets.into()),
            ("validity", &validity.into()),
        ]))
    }

    fn booleans(&self, rows: usize) -> Result<ArrayBuffer> {
        let mut bits = BooleanBufferBuilder::new(rows);
        self.arrays().for_each(|array| bits.append_buffer(array.as_boolean().values()));
        Output::of(bits.as_slice())
    }

    async fn doubles(&self, rows: usize, call: &Call) -> Result<ArrayBuffer> {
        let mut output = Output::new(rows, 8)?;
        for array in self.arrays() {
            output.append(array.as_primitive::<Float64Type>().values());
            call.breathe().await?;
        }
        Ok(output.finish())
    }

    async fn integers(&self, rows: usize, call: &Call) -> Result<(&'static str, ArrayBuffer)> {
        let (name, width) = match self.form {
            Form::Int32 => ("int32", 4),
            Form::Float64 => ("float64", 8),
            Form::Int64 => ("int64", 8),
            Form::Int128 => ("int128", 16),
        };
        let mut output = Output::new(rows, width)?;
        for piece in &self.pieces {
            match piece {
                Piece::Int32(values) if self.form == Form::Int32 => output.append(values),
                Piece::Int32(values) => {
                    self.widen(&values.iter().map(|&value| value.into()).collect::<Vec<_>>(), &mut output)
                }
                Piece::Int64(values) => self.widen(values, &mut output),
                Piece::Int128(values) => output.append(values),
                Piece::Other(_) => unreachable!("integers are always narrowed"),
            }
            call.breathe().await?;
        }
        Ok((name, output.finish()))
    }

    fn widen(&self, values: &[i64], output: &mut Output) {
        match self.form {
            Form::Float64 => output.append(&values.iter().map(|&value| value as f64).collect::<Vec<_>>()),
            Form::Int128 => output.append(&values.iter().map(|&value| i128::from(value)).collect::<Vec<_>>()),
            Form::Int32 | Form::Int64 => output.append(values),
        }
    }

    async fn strings(&self, rows: usize, call: &Call) -> Result<(ArrayBuffer, ArrayBuffer)> {
        let mut bytes = Output::new(self.arrays().map(|array| string_parts(array).0.len()).sum(), 1)?;
        let mut offsets = Output::new(rows + 1, 4)?;
        offsets.append(&[0u32]);
        for array in self.arrays() {
            let (data, bounds) = string_parts(array);
            let shift = (bytes.filled as u32).wrapping_sub(bounds[0] as u32);
            offsets.append(&bounds[1..].iter().map(|&end| shift.wrapping_add(end as u32)).collect::<Vec<_>>());
            bytes.append(data);
            call.breathe().await?;
        }
        Ok((bytes.finish(), offsets.finish()))
    }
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
