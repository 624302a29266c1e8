//! Functions that a running query makes from rows it has read. They let a join become expressions over a scan.

use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use quern_store::{Physical, Result, Type, Value, take};

use super::{Expr, Kind};

/// It gives equal operands the same value. No value makes it fail, and it may be asked about some that no row has.
pub trait Mapping: Send + Sync {
    fn name(&self) -> &'static str;

    fn apply(&self, operands: &[ArrayRef], rows: usize) -> Result<ArrayRef>;

    /// The values, if this only picks among them by position.
    fn listed(&self) -> Option<&ArrayRef> {
        None
    }
}

#[derive(Clone)]
pub struct Mapped(pub Arc<dyn Mapping>);

impl PartialEq for Mapped {
    fn eq(&self, other: &Mapped) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Mapped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

struct Pick(ArrayRef);

impl Mapping for Pick {
    fn name(&self) -> &'static str {
        "pick"
    }

    fn apply(&self, operands: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        fn numbers<T: ArrowPrimitiveType>(array: &dyn Array, positions: &PrimitiveArray<Int64Type>) -> ArrayRef {
            let values = &array.as_primitive::<T>().values()[..];
            let picked = positions.values().iter().map(|&at| values[(at as usize).min(values.len() - 1)]);
            Arc::new(PrimitiveArray::<T>::new(picked.collect(), positions.nulls().cloned()))
        }
        let (values, positions) = (&self.0, operands[0].as_primitive::<Int64Type>());
        // What lies under a null is arbitrary, so every position is held within the values.
        match (Physical::of(values), values.len(), values.null_count()) {
            (physical, 0, _) => Ok(Value::Null.repeat(physical, rows)),
            (Physical::Int, _, 0) => Ok(numbers::<Int64Type>(values, positions)),
            (Physical::Float, _, 0) => Ok(numbers::<Float64Type>(values, positions)),
            (_, count, _) => {
                let rows: Vec<u32> = positions.values().iter().map(|&at| (at as u32).min(count as u32 - 1)).collect();
                take(values, &rows, positions.nulls().cloned())
            }
        }
    }

    fn listed(&self) -> Option<&ArrayRef> {
        Some(&self.0)
    }
}

impl Expr {
    pub fn map(mapping: Arc<dyn Mapping>, operands: Vec<Expr>, ty: Type) -> Expr {
        Expr { kind: Kind::Map(Mapped(mapping), operands), ty }
    }

    /// The value at a position among `values`, or null if the position is.
    pub fn pick(values: ArrayRef, position: Expr, ty: Type) -> Expr {
        Expr::map(Arc::new(Pick(values)), vec![position], ty)
    }

    /// The values and the position of a [`Expr::pick`].
    pub fn as_pick(&self) -> Option<(&ArrayRef, &Expr)> {
        let Kind::Map(mapped, operands) = &self.kind else { return None };
        mapped.0.listed().zip(operands.first())
    }
}
