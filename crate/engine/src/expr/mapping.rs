//! Functions that a running query makes from rows it has read. They let a join become expressions over a scan.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, Int64Array, PrimitiveArray};
use quern_store::encoding::Interner;
use quern_store::strings::{Strings, StringsBuilder};
use quern_store::{Physical, Result, Type, Value, take};

use super::{Expr, Kind};
use crate::runtime::lock;

/// It gives equal operands the same value. No value makes it fail, and it may be asked about some that no row has.
pub trait Mapping: Send + Sync {
    fn name(&self) -> &'static str;

    fn apply(&self, operands: &[ArrayRef], rows: usize) -> Result<ArrayRef>;

    fn as_pick(&self) -> Option<&Pick> {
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

/// Picks among some values by position.
pub struct Pick {
    pub values: ArrayRef,
    bounds: OnceLock<Option<(i64, i64)>>,
}

/// The least and the greatest value, if there are any and they are integers.
pub fn integer_bounds(array: &ArrayRef) -> Option<(i64, i64)> {
    let widen = |(least, most): (i64, i64), value: i64| (least.min(value), most.max(value));
    let bounds = match array.as_primitive_opt::<Int64Type>()? {
        values if values.null_count() == 0 => values.values().iter().copied().fold((i64::MAX, i64::MIN), widen),
        values => values.iter().flatten().fold((i64::MAX, i64::MIN), widen),
    };
    (bounds.0 <= bounds.1).then_some(bounds)
}

impl Pick {
    pub fn integer_bounds(&self) -> Option<(i64, i64)> {
        *self.bounds.get_or_init(|| integer_bounds(&self.values))
    }
}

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
        let (values, positions) = (&self.values, operands[0].as_primitive::<Int64Type>());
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

    fn as_pick(&self) -> Option<&Pick> {
        Some(self)
    }
}

/// Numbers texts in the order in which it meets them.
#[derive(Default)]
pub struct Dictionary(Mutex<Interner>);

impl Dictionary {
    /// The text of each number that has been given so far.
    pub fn values(&self) -> Result<ArrayRef> {
        let mut values = StringsBuilder::with_capacity(0, 0);
        values.extend(lock(&self.0).strings());
        values.finish(Physical::Text, None)
    }
}

impl Mapping for Dictionary {
    fn name(&self) -> &'static str {
        "code"
    }

    fn apply(&self, operands: &[ArrayRef], _: usize) -> Result<ArrayRef> {
        let (strings, mut interner) = (Strings::of(&operands[0]), lock(&self.0));
        let codes = strings.spans().map(|(start, length)| i64::from(interner.id(strings.data, start, length)));
        Ok(Arc::new(Int64Array::new(codes.collect(), operands[0].nulls().cloned())))
    }
}

impl Expr {
    pub fn map(mapping: Arc<dyn Mapping>, operands: Vec<Expr>, ty: Type) -> Expr {
        Expr { kind: Kind::Map(Mapped(mapping), operands), ty }
    }

    pub(super) fn mapped_or_folded(mapping: Arc<dyn Mapping>, operand: Expr, ty: Type) -> Expr {
        Expr::folded(Kind::Map(Mapped(mapping), vec![operand]), ty)
    }

    pub fn is_mapped(&self) -> bool {
        matches!(self.kind, Kind::Map(..))
    }

    /// The value at a position among `values`, or null if the position is.
    pub fn pick(values: ArrayRef, position: Expr, ty: Type) -> Expr {
        Expr::map(Arc::new(Pick { values, bounds: OnceLock::new() }), vec![position], ty)
    }

    /// The values and the position of a [`Expr::pick`].
    pub fn as_pick(&self) -> Option<(&Pick, &Expr)> {
        let Kind::Map(mapped, operands) = &self.kind else { return None };
        mapped.0.as_pick().zip(operands.first())
    }
}
