//! Columns from JavaScript: rows to import, and parameters. `web/values/wire.ts` describes the buffers.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array, StringArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use js_sys::{ArrayBuffer, Uint8Array};
use quern_sql::Params;
use quern_store::{Batch, Field, Physical, Result, Type, Value, bail};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "{ rows: number; columns: unknown[] }")]
    pub type SentBatch;
    #[wasm_bindgen(method, getter)]
    fn rows(this: &SentBatch) -> usize;
    #[wasm_bindgen(method, getter)]
    fn columns(this: &SentBatch) -> Vec<SentColumn>;
    /// Set on parameters that go by name.
    #[wasm_bindgen(method, getter)]
    fn named(this: &SentBatch) -> bool;

    type SentColumn;
    #[wasm_bindgen(method, getter)]
    fn name(this: &SentColumn) -> String;
    #[wasm_bindgen(method, getter, js_name = type)]
    fn type_name(this: &SentColumn) -> String;
    #[wasm_bindgen(method, getter)]
    fn values(this: &SentColumn) -> ArrayBuffer;
    #[wasm_bindgen(method, getter)]
    fn offsets(this: &SentColumn) -> ArrayBuffer;
    #[wasm_bindgen(method, getter)]
    fn validity(this: &SentColumn) -> Option<ArrayBuffer>;
}

pub fn receive(batch: &SentBatch) -> Result<(Vec<Field>, Batch)> {
    let rows = batch.rows();
    let columns = batch.columns().into_iter().map(|column| receive_column(&column, rows));
    let (fields, arrays) = columns.collect::<Result<(Vec<Field>, Vec<ArrayRef>)>>()?;
    Ok((fields, Batch::new(arrays, rows)))
}

/// Parameters come as one row.
pub fn receive_params(sent: Option<&SentBatch>) -> Result<Params> {
    let Some(sent) = sent else { return Ok(Params::None) };
    let (fields, batch) = receive(sent)?;
    let pairs = fields.into_iter().zip(&batch.columns);
    let params = pairs.map(|(field, array)| (field.name, (Value::at(array, 0), field.ty)));
    Ok(if sent.named() {
        Params::Named(params.collect())
    } else {
        Params::Positional(params.map(|(_, param)| param).collect())
    })
}

fn receive_column(column: &SentColumn, rows: usize) -> Result<(Field, ArrayRef)> {
    let ty = match column.type_name().as_str() {
        "null" => Type::Null,
        "boolean" => Type::Boolean,
        "integer" => Type::Integer,
        "double" => Type::Double,
        "decimal(38,0)" => Type::Decimal { precision: Type::MAX_PRECISION, scale: 0 },
        "text" => Type::Text,
        "binary" => Type::Binary,
        "timestamp" => Type::Timestamp,
        "any" => Type::Any,
        other => bail!(Internal, "a column of type {other} came from the page"),
    };
    let bytes = |buffer: ArrayBuffer| Buffer::from_vec(Uint8Array::new(&buffer).to_vec());
    let bits = |buffer| BooleanBuffer::new(bytes(buffer), 0, rows);
    let nulls = column.validity().map(|buffer| NullBuffer::new(bits(buffer)));
    let values = column.values();
    let offsets = || OffsetBuffer::new(numbers(&column.offsets(), rows + 1));
    let array: ArrayRef = match ty.physical() {
        Physical::Bool => Arc::new(BooleanArray::new(bits(values), nulls)),
        Physical::Int => Arc::new(Int64Array::new(numbers(&values, rows), nulls)),
        Physical::Float => Arc::new(Float64Array::new(numbers(&values, rows), nulls)),
        Physical::Wide => Arc::new(Decimal128Array::new(numbers(&values, rows), nulls)),
        Physical::Text => Arc::new(StringArray::try_new(offsets(), bytes(values), nulls)?),
        Physical::Bytes => Arc::new(BinaryArray::try_new(offsets(), bytes(values), nulls)?),
    };
    Ok((Field::new(column.name(), ty), array))
}

fn numbers<T: ArrowNativeType + bytemuck::Pod>(buffer: &ArrayBuffer, count: usize) -> ScalarBuffer<T> {
    let mut numbers = vec![T::default(); count];
    Uint8Array::new(buffer).copy_to(bytemuck::cast_slice_mut(&mut numbers));
    numbers.into()
}
