//! Lets the engine call back: for a scalar function that it does not have, and to search a sequence in memory.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use quern_engine::expr::{Args, Expr, Mapping};
use quern_formats::untyped::ColumnBuilder;
use quern_formats::zone::Zone;
use quern_store::{Batch, Result, Type};

use super::Scalar;
use crate::scalar::{self, Operator, Options, Setting};
use crate::value::{Column, Decimal, Ids, Index, Seq, Val, cast, equal};

/// A longer list is searched by its hash index, and no longer helps to skip pages.
const MOST_LISTED: usize = 200_000;

fn reader(args: &Args, operand: usize) -> Result<Box<dyn Fn(usize) -> Val>> {
    let values = Column::from_array(args.values[operand].array.clone(), args.ty(operand))?;
    Ok(match args.values[operand].constant.then(|| values.get(0)) {
        Some(only) => Box::new(move |_| only.clone()),
        None => Box::new(move |row| values.get(row)),
    })
}

/// Calls `function` for each row that needs a value, with the operands from `first` on.
fn each_row(args: &Args, first: usize, function: impl Fn(&[Val]) -> Result<Val>) -> Result<ArrayRef> {
    let readers = (first..args.values.len()).map(|operand| reader(args, operand)).collect::<Result<Vec<_>>>()?;
    let (mut column, mut operands) = (ColumnBuilder::new(args.rows), vec![Val::Null; readers.len()]);
    for row in 0..args.rows {
        if args.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            Val::Null.add_to(&mut column)?;
            continue;
        }
        operands.iter_mut().zip(&readers).for_each(|(operand, read)| *operand = read(row));
        function(&operands)?.add_to(&mut column)?;
    }
    let (array, ty) = column.finish()?;
    cast(&array, ty, args.result_type())
}

fn constant(args: &Args, operand: usize) -> Result<i64> {
    reader(args, operand)?(0).int()
}

pub fn call(function: &'static scalar::Scalar, options: Options, operands: &[Scalar], ty: Type) -> Expr {
    fn kernel(args: &Args) -> Result<ArrayRef> {
        let function = scalar::Scalar::all().nth(constant(args, 0)? as usize).expect("it was numbered from the table");
        let setting = Setting { options: Options(constant(args, 1)? as u64), zone: &Zone::default() };
        each_row(args, 2, |operands| function.call(setting, operands))
            .map_err(|error| error.context(function.signature.name))
    }
    let number = scalar::Scalar::all()
        .position(|known| std::ptr::eq(known, function) || known.signature.name == function.signature.name);
    let head = [number.unwrap_or(0) as i64, options.0 as i64].map(Expr::integer);
    let operands = head.into_iter().chain(operands.iter().map(Scalar::expr)).collect();
    Expr::foreign("spl_function", kernel, [true, function.is_volatile], operands, ty)
}

pub fn operate(operator: Operator, a: &Scalar, b: &Scalar, ty: Type) -> Expr {
    fn kernel(args: &Args) -> Result<ArrayRef> {
        let operator = Operator::ALL[constant(args, 0)? as usize].1;
        each_row(args, 1, |operands| operator.apply(&operands[0], &operands[1]))
    }
    Expr::foreign(
        "spl_operator",
        kernel,
        [true, false],
        vec![Expr::integer(operator.number() as i64), a.expr(), b.expr()],
        ty,
    )
}

/// A position counted from one as one from zero. It fails unless a sequence of that length has it.
pub fn place(position: &Scalar, length: usize) -> Expr {
    fn kernel(args: &Args) -> Result<ArrayRef> {
        let length = constant(args, 0)? as usize;
        each_row(args, 1, |operands| Seq::place_among(&operands[0], length).map(Val::count))
    }
    Expr::foreign(
        "spl_member",
        kernel,
        [true, false],
        vec![Expr::integer(length as i64), position.expr()],
        Type::Integer,
    )
}

/// Bytes that sort as values of the type `any` do in SPL.
pub fn sortable(value: Expr) -> Expr {
    fn kernel(args: &Args) -> Result<ArrayRef> {
        Column::from_array(args.values[0].array.clone(), args.ty(0))?.sortable()
    }
    Expr::foreign("spl_order", kernel, [true, false], vec![value], Type::Binary)
}

struct LookUp {
    index: Arc<Index>,
    types: Vec<Type>,
}

impl Mapping for LookUp {
    fn name(&self) -> &'static str {
        "find"
    }

    fn apply(&self, operands: &[ArrayRef], _: usize) -> Result<ArrayRef> {
        let keys: Vec<Column> =
            operands.iter().zip(&self.types).map(|(array, &ty)| Column::Typed(array.clone(), ty)).collect();
        Ok(Ids::from(self.index.positions(&keys)?).to_array())
    }
}

/// Where the index has the key, from zero, or null.
pub fn look_up(index: Arc<Index>, key: &[Scalar]) -> Expr {
    let types = key.iter().map(Scalar::ty).collect();
    Expr::map(Arc::new(LookUp { index, types }), key.iter().map(Scalar::expr).collect(), Type::Integer)
}

/// A value as it is looked for among those of a type.
pub fn adapted_to(value: &Val, ty: Type) -> Val {
    value.adapted(&match ty {
        Type::Date | Type::Timestamp => Val::Date(0),
        Type::Time => Val::Time(0),
        Type::Decimal { .. } => Decimal::of_int(0).into(),
        _ => Val::Null,
    })
}

/// The same for each of several.
pub fn adapted(values: &Column, ty: Type) -> Column {
    if let Column::Vals(values) = values {
        values.iter().map(|value| adapted_to(value, ty)).collect()
    } else {
        values.clone()
    }
}

/// The value of a type that equals `value`, if there is one.
fn as_type(value: &Val, ty: Type) -> Option<Val> {
    let value = adapted_to(value, ty);
    let literal = value
        .literal()
        .filter(|literal| !value.is_null() && (literal.ty == ty || ![literal.ty, ty].contains(&Type::Text)))?;
    let array = literal.try_cast(ty).ok()?.value().ok()?.repeat(ty.physical(), 1);
    Some(Column::Typed(array, ty).get(0)).filter(|converted| equal(converted, &value).unwrap_or(false))
}

/// The condition that a value is a member, in a form by which a scan can skip pages. `None` for a very long list.
pub fn among(operand: &Scalar, members: &Column) -> Option<Expr> {
    (members.len() <= MOST_LISTED).then_some(())?;
    let ty = operand.ty();
    let (listed, own, has_null) = match members.typed() {
        _ if ty == Type::Null => return Some(Expr::boolean(members.iter().any(|member| member.is_null()))),
        Some((array, own)) if own == ty && array.null_count() == 0 => (array, own, false),
        _ => {
            let (array, own) =
                members.iter().filter_map(|member| as_type(&member, ty)).collect::<Column>().to_array().ok()?;
            (array, own, members.iter().any(|member| member.is_null()))
        }
    };
    let rows = listed.len();
    let is_listed = match rows {
        0 => Expr::boolean(false),
        _ => Expr::in_batch(vec![operand.expr()], &[ty], &Batch::new(vec![cast(&listed, own, ty).ok()?], rows)).ok()?,
    };
    if has_null && operand.expr.is_volatile() {
        return None;
    }
    Expr::or(vec![is_listed, if has_null { operand.is_null() } else { Expr::boolean(false) }]).ok()
}
