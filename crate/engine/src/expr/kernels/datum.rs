//! An operand of a kernel, and typed views of it.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, PrimitiveArray, StringArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, ScalarBuffer};
use quern_store::strings::Strings;
use quern_store::{Physical, Type, Value};

/// A value for each row, or one for all of them, held as an array of one.
#[derive(Clone)]
pub struct Datum {
    pub array: ArrayRef,
    pub constant: bool,
}

/// The element of a fixed-width array.
pub trait Native: ArrowNativeType {
    fn values(array: &dyn Array) -> &ScalarBuffer<Self>;
    fn array(values: ScalarBuffer<Self>, nulls: Option<NullBuffer>) -> ArrayRef;
}

macro_rules! natives {
    ($($native:ty: $arrow:ty),*) => {$(
        impl Native for $native {
            fn values(array: &dyn Array) -> &ScalarBuffer<Self> {
                array.as_primitive::<$arrow>().values()
            }

            fn array(values: ScalarBuffer<Self>, nulls: Option<NullBuffer>) -> ArrayRef {
                Arc::new(PrimitiveArray::<$arrow>::new(values, nulls))
            }
        }
    )*};
}
natives!(i64: Int64Type, f64: Float64Type, i128: Decimal128Type);

/// Reads a datum by row. The mask is zero for a constant, so that every row reads its one value without a branch.
#[derive(Clone, Copy)]
pub struct View<Source> {
    pub source: Source,
    mask: usize,
}

pub type Slices<'a> = View<Strings<'a>>;

#[derive(Clone, Copy)]
pub enum Exact<'a> {
    Narrow(&'a [i64]),
    Wide(&'a [i128]),
}

impl<T: Copy> View<&[T]> {
    #[inline]
    pub fn at(self, row: usize) -> T {
        self.source[row & self.mask]
    }
}

impl View<Exact<'_>> {
    #[inline]
    pub fn at(self, row: usize) -> i128 {
        match self.source {
            Exact::Narrow(values) => values[row & self.mask].into(),
            Exact::Wide(values) => values[row & self.mask],
        }
    }
}

impl<'a> View<&'a StringArray> {
    #[inline]
    pub fn at(self, row: usize) -> &'a str {
        self.source.value(row & self.mask)
    }
}

impl<'a> Slices<'a> {
    #[inline]
    pub fn at(self, row: usize) -> &'a [u8] {
        self.source.get(row & self.mask)
    }
}

fn filled(bit: bool, rows: usize) -> BooleanBuffer {
    if bit { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) }
}

impl Datum {
    pub fn varying(array: ArrayRef) -> Datum {
        Datum { array, constant: false }
    }

    pub fn constant(value: &Value, ty: Type) -> Datum {
        Datum { array: value.repeat(ty.physical(), 1), constant: true }
    }

    pub fn physical(&self) -> Physical {
        Physical::of(&self.array)
    }

    /// Whether this is the constant null.
    pub fn is_null(&self) -> bool {
        self.constant && self.array.is_null(0)
    }

    pub fn expand(self, rows: usize) -> ArrayRef {
        if self.constant && rows != 1 { Value::at(&self.array, 0).repeat(self.physical(), rows) } else { self.array }
    }

    /// The rows that are not null.
    pub fn valid(&self, rows: usize) -> BooleanBuffer {
        match self.array.nulls() {
            Some(nulls) if !self.constant => nulls.inner().clone(),
            _ => filled(!self.is_null(), rows),
        }
    }

    /// The bits of a boolean, null or not.
    pub fn bits(&self, rows: usize) -> BooleanBuffer {
        let bits = self.array.as_boolean().values();
        if self.constant { filled(bits.value(0), rows) } else { bits.clone() }
    }

    /// The rows in which a boolean has this value.
    pub fn is(&self, value: bool, rows: usize) -> BooleanBuffer {
        let bits = if value { self.bits(rows) } else { !&self.bits(rows) };
        if self.array.null_count() == 0 { bits } else { &bits & &self.valid(rows) }
    }

    fn view<Source>(&self, source: Source) -> View<Source> {
        View { source, mask: if self.constant { 0 } else { usize::MAX } }
    }

    pub fn numbers<T: Native>(&self) -> View<&[T]> {
        self.view(T::values(&self.array))
    }

    /// Integers of either width.
    pub fn exact(&self) -> View<Exact<'_>> {
        self.view(match self.physical() {
            Physical::Wide => Exact::Wide(i128::values(&self.array)),
            _ => Exact::Narrow(i64::values(&self.array)),
        })
    }

    pub fn texts(&self) -> View<&StringArray> {
        self.view(self.array.as_string())
    }

    /// The bytes of text or binary.
    pub fn slices(&self) -> Slices<'_> {
        self.view(Strings::of(&self.array))
    }
}

/// Three-valued logic as two sets of rows. A row in neither is null.
pub struct Truth {
    pub yes: BooleanBuffer,
    pub no: BooleanBuffer,
}

impl Truth {
    pub fn into_array(self) -> ArrayRef {
        let nulls = nulls_of(&self.yes | &self.no);
        Arc::new(BooleanArray::new(self.yes, nulls))
    }
}

/// No buffer at all if every row is valid, which is what the fast paths of the operators look for.
pub fn nulls_of(valid: BooleanBuffer) -> Option<NullBuffer> {
    Some(NullBuffer::new(valid)).filter(|nulls| nulls.null_count() > 0)
}
