//! Changes of type that lose nothing, for columns whose type is learnt from their values.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use quern_formats::any::Any;
use quern_store::{Batch, Result, Type};

use super::Expr;

/// To the same type, from integer to double or a decimal, or to `any`.
pub(crate) fn widen(array: &ArrayRef, from: Type, to: Type) -> Result<ArrayRef> {
    if from == to {
        return Ok(array.clone());
    }
    if to == Type::Double {
        return Ok(Arc::new(array.as_primitive::<Int64Type>().unary::<_, Float64Type>(|value| value as f64)));
    }
    if let Type::Decimal { .. } = to {
        return Expr::column(0, from).cast(to)?.eval(&Batch::new(vec![array.clone()], array.len()));
    }
    let (mut tagged, mut bytes) = (BinaryBuilder::new(), Vec::new());
    for row in 0..array.len() {
        let value = match Any::at(array, row, from)? {
            // JavaScript has one kind of number, so whether 2 came among integers or among doubles must not show.
            Any::Double(double)
                if double.abs() < 2f64.powi(53) && (double as i64 as f64).to_bits() == double.to_bits() =>
            {
                Any::Integer(double as i64)
            }
            Any::Decimal { value, scale: 0 } if i64::try_from(value).is_ok() => Any::Integer(value as i64),
            value => value,
        };
        bytes.clear();
        value.encode(&mut bytes);
        tagged.append_option((value != Any::Null).then_some(&bytes));
    }
    Ok(Arc::new(tagged.finish()))
}
