//! Values to and from the engine's arrays, and the bytes of its type `any`.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use quern_engine::expr::{Expr, common_type};
use quern_formats::any::Any;
use quern_formats::untyped::ColumnBuilder;
use quern_store::{Batch, Result, Type, Value};

use super::{Column, Decimal, MAX_DEPTH, Names, Record, Seq, Table, Text, Val, print, too_deep};

/// The type that holds values of both without changing any.
pub fn same_kind(a: Type, b: Type) -> Option<Type> {
    match (a, b) {
        (Type::Null, other) | (other, Type::Null) => Some(other),
        (Type::Decimal { precision, scale }, Type::Decimal { precision: other, scale: same }) if scale == same => {
            Some(Type::Decimal { precision: precision.max(other), scale })
        }
        _ => (a == b).then_some(a),
    }
}

pub fn cast(array: &ArrayRef, from: Type, to: Type) -> Result<ArrayRef> {
    if from == to {
        return Ok(array.clone());
    }
    Expr::column(0, from).cast(to)?.eval(&Batch::new(vec![array.clone()], array.len()))
}

impl Val {
    /// A list of objects with the same members becomes a table sequence.
    pub fn from_any(any: &Any, is_parameter: bool) -> Val {
        let names = |members: &[(&str, Any)]| -> Names { members.iter().map(|(name, _)| (*name).into()).collect() };
        match *any {
            Any::Null => Val::Null,
            Any::Boolean(truth) => Val::Bool(truth),
            Any::Integer(number) => Val::Int(number),
            Any::Double(number) => Val::Float(number),
            Any::Decimal { value, scale } => Decimal { digits: value, scale }.into(),
            Any::Text(text) => Val::Text(Text { text: text.into(), is_parameter }),
            Any::Binary(bytes) => Val::Bytes(bytes.into()),
            Any::Date(days) => Val::Date(days),
            Any::Time(micros) => Val::Time(micros),
            Any::Timestamp(micros) => Val::DateTime(micros),
            Any::Object(ref members) => Val::Record(Record::alone(
                names(members),
                members.iter().map(|(_, value)| Val::from_any(value, is_parameter)),
                Vec::new(),
            )),
            Any::List(ref items) => {
                let rows = items.iter().map(|item| if let Any::Object(members) = item { Some(members) } else { None });
                let rows: Vec<_> = rows.collect::<Option<_>>().unwrap_or_default();
                let is_alike =
                    |row: &&Vec<(&str, Any)>| row.iter().map(|(name, _)| name).eq(rows[0].iter().map(|(name, _)| name));
                if rows.is_empty() || !rows.iter().all(is_alike) {
                    return Val::list(items.iter().map(|item| Val::from_any(item, is_parameter)).collect());
                }
                let column = |field: usize| rows.iter().map(|row| Val::from_any(&row[field].1, is_parameter)).collect();
                Val::Seq(Seq::table(
                    Table::new(names(rows[0]), (0..rows[0].len()).map(column).collect(), rows.len()).into_records(),
                ))
            }
        }
    }

    /// `None` unless it is a scalar.
    #[inline]
    pub fn as_any(&self) -> Option<Any<'_>> {
        Some(match self {
            Val::Null => Any::Null,
            Val::Bool(truth) => Any::Boolean(*truth),
            Val::Int(number) => Any::Integer(*number),
            Val::Float(number) => Any::Double(*number),
            Val::Decimal(decimal) => Any::Decimal { value: decimal.digits, scale: decimal.scale },
            Val::Text(text) => Any::Text(text),
            Val::Bytes(bytes) => Any::Binary(bytes),
            Val::Date(days) => Any::Date(*days),
            Val::Time(micros) => Any::Time(*micros),
            Val::DateTime(micros) => Any::Timestamp(*micros),
            Val::Seq(_) | Val::Record(_) | Val::Handle(_) => return None,
        })
    }

    /// Appends a copy as a value of the type `any`. A record that is met again inside itself is written as its key, and
    /// a handle as its path or null.
    pub fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        self.encode_within(out, &mut Vec::new())
    }

    fn encode_within(&self, out: &mut Vec<u8>, open: &mut Vec<u128>) -> Result<()> {
        if open.len() == MAX_DEPTH {
            return Err(too_deep());
        }
        match self {
            Val::Seq(seq) => {
                open.push(0);
                Any::begin_list(out, seq.len());
                seq.members().iter().try_for_each(|member| member.encode_within(out, open))?;
                open.pop();
            }
            Val::Record(record) if open.contains(&record.identity()) => {
                open.push(0);
                record.key()?.unwrap_or_default().encode_within(out, open)?;
                open.pop();
            }
            Val::Record(record) => {
                open.push(record.identity());
                Any::begin_object(out, record.table.names().len());
                for (name, value) in record.table.names().iter().zip(record.values()?) {
                    Any::begin_member(out, name);
                    value.encode_within(out, open)?;
                }
                open.pop();
            }
            Val::Handle(handle) => handle.path().as_deref().map_or(Any::Null, Any::Text).encode(out),
            scalar => scalar.as_any().unwrap_or(Any::Null).encode(out),
        }
        print::check_size(out)
    }

    pub fn add_to(&self, column: &mut ColumnBuilder) -> Result<()> {
        if let Some(scalar) = self.as_any() {
            return column.push(&scalar);
        }
        let mut bytes = Vec::new();
        self.encode(&mut bytes)?;
        column.push(&Any::decode(&bytes)?)
    }

    /// `None` unless it is a scalar.
    pub fn literal(&self) -> Option<Expr> {
        Some(match *self {
            Val::Null => Expr::null(Type::Null),
            Val::Bool(truth) => Expr::boolean(truth),
            Val::Int(number) => Expr::integer(number),
            Val::Float(number) => Expr::literal(Value::Float(number), Type::Double),
            Val::Decimal(ref decimal) => {
                let Decimal { digits, scale } = **decimal;
                let ty = Type::Decimal { precision: scale.max(digits.unsigned_abs().max(1).ilog10() as u8 + 1), scale };
                let is_wide = ty.physical() == quern_store::Physical::Wide;
                Expr::literal(if is_wide { Value::Wide(digits) } else { Value::Int(digits as i64) }, ty)
            }
            Val::Text(ref text) => Expr::text(&**text),
            Val::Bytes(ref bytes) => Expr::literal(Value::Bytes(bytes.to_vec()), Type::Binary),
            Val::Date(days) => Expr::literal(Value::Int(days), Type::Date),
            Val::Time(micros) => Expr::literal(Value::Int(micros), Type::Time),
            Val::DateTime(micros) => Expr::literal(Value::Int(micros), Type::Timestamp),
            Val::Seq(_) | Val::Record(_) | Val::Handle(_) => return None,
        })
    }
}

impl Column {
    pub fn from_array(array: ArrayRef, ty: Type) -> Result<Column> {
        if ty != Type::Any {
            return Ok(Column::Typed(array, ty));
        }
        (0..array.len()).map(|row| Ok(Val::from_any(&Any::at(&array, row, ty)?, false))).collect()
    }

    /// Every value exactly, if need be as a copy of the type `any`.
    pub fn to_array(&self) -> Result<(ArrayRef, Type)> {
        match *self {
            Column::Typed(ref array, ty) => Ok((array.clone(), ty)),
            Column::Count { start, step, len } => {
                Ok((Arc::new(Int64Array::from_iter_values((0..len as i64).map(|at| start + step * at))), Type::Integer))
            }
            _ => {
                let mut column = ColumnBuilder::new(self.len());
                self.iter().try_for_each(|value| value.add_to(&mut column))?;
                column.finish()
            }
        }
    }

    /// Like [`Column::to_array`], for a table that SQL reads too: decimals of several scales all get the finest.
    pub fn to_sql_array(&self) -> Result<(ArrayRef, Type)> {
        let finest = |finest: u8, value: &Val| match value {
            Val::Decimal(decimal) => Some(finest.max(decimal.scale)),
            other => other.is_null().then_some(finest),
        };
        if let Column::Vals(values) = self
            && let Some(scale) = values.iter().try_fold(0, finest)
            && let Ok(alike) = (values.iter())
                .map(|value| {
                    if let Val::Decimal(decimal) = value {
                        decimal.with_scale(scale).map(Val::from)
                    } else {
                        Ok(Val::Null)
                    }
                })
                .collect::<Result<Column>>()
        {
            return alike.to_array();
        }
        self.to_array()
    }

    /// The type of a stored column that is to hold values of both types.
    pub fn sql_type(a: Type, b: Type) -> Type {
        match (a, b) {
            (Type::Decimal { .. }, Type::Decimal { .. }) => {
                common_type(&[&Expr::column(0, a), &Expr::column(0, b)], "").ok()
            }
            _ => same_kind(a, b),
        }
        .unwrap_or(Type::Any)
    }

    /// The array, if the values are scalars of one type.
    pub fn typed(&self) -> Option<(ArrayRef, Type)> {
        if let Column::Vals(values) = self {
            let mut kinds = values.iter().filter(|value| !value.is_null()).map(|value| Some(value.as_any()?.ty()));
            let first = kinds.next().unwrap_or(Some(Type::Null))?;
            kinds.all(|kind| kind == Some(first)).then_some(())?;
        }
        if let Column::Records(..) = self { None } else { self.to_array().ok() }
    }
}
