//! Column types, and the few Arrow arrays that hold them.

use std::fmt;

use arrow_schema::DataType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// The type of a bare `NULL`, and of a column in which no value has been seen.
    Null,
    Boolean,
    Integer,
    Double,
    /// An integer count of 10^-scale.
    Decimal {
        precision: u8,
        scale: u8,
    },
    Text,
    Binary,
    /// Days since 1970-01-01.
    Date,
    /// Microseconds since midnight.
    Time,
    /// Microseconds since 1970-01-01, with no zone.
    Timestamp,
    /// Months, days and microseconds.
    Interval,
    /// A tagged value, for mixed and nested columns.
    Any,
}

/// The array that holds a type. Kernels are written for these six only, which keeps the download small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Physical {
    /// `BooleanArray`
    Bool,
    /// `Int64Array`
    Int,
    /// `Float64Array`
    Float,
    /// `Decimal128Array`, always with Arrow's default precision and scale: the real ones are in the [`Type`].
    Wide,
    /// `StringArray`
    Text,
    /// `BinaryArray`
    Bytes,
}

impl Type {
    pub const MAX_PRECISION: u8 = 38;
    /// Decimals of up to this many digits are held in 64 bits.
    pub const NARROW_PRECISION: u8 = 18;

    pub fn physical(self) -> Physical {
        match self {
            Type::Null | Type::Boolean => Physical::Bool,
            Type::Integer | Type::Date | Type::Time | Type::Timestamp => Physical::Int,
            Type::Decimal { precision, .. } if precision <= Type::NARROW_PRECISION => Physical::Int,
            Type::Decimal { .. } | Type::Interval => Physical::Wide,
            Type::Double => Physical::Float,
            Type::Text => Physical::Text,
            Type::Binary | Type::Any => Physical::Bytes,
        }
    }
}

impl Physical {
    pub fn data_type(self) -> DataType {
        use arrow_array::types::{ArrowPrimitiveType, Decimal128Type};
        match self {
            Physical::Bool => DataType::Boolean,
            Physical::Int => DataType::Int64,
            Physical::Float => DataType::Float64,
            Physical::Wide => Decimal128Type::DATA_TYPE,
            Physical::Text => DataType::Utf8,
            Physical::Bytes => DataType::Binary,
        }
    }

    pub fn of(array: &dyn arrow_array::Array) -> Physical {
        match array.data_type() {
            DataType::Boolean => Physical::Bool,
            DataType::Int64 => Physical::Int,
            DataType::Float64 => Physical::Float,
            DataType::Decimal128(..) => Physical::Wide,
            DataType::Utf8 => Physical::Text,
            DataType::Binary => Physical::Bytes,
            _ => unreachable!("an array of a kind that no type uses"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Type::Null => "null",
            Type::Boolean => "boolean",
            Type::Integer => "integer",
            Type::Double => "double",
            Type::Decimal { precision, scale } => return write!(f, "decimal({precision},{scale})"),
            Type::Text => "text",
            Type::Binary => "binary",
            Type::Date => "date",
            Type::Time => "time",
            Type::Timestamp => "timestamp",
            Type::Interval => "interval",
            Type::Any => "any",
        })
    }
}

/// A named column of a table or a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub ty: Type,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Field {
        Field { name: name.into(), ty }
    }
}

/// Names of tables and columns match whatever the case of their ASCII letters, as in DuckDB.
pub fn same_name(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b)
}
