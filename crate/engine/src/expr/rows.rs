//! Comparisons of row values such as `(a, b)`, and `IN` over whole arrays of constants.
//!
//! As in DuckDB, a comparison of rows is never null: inside a row, null equals null and is the greatest value. Each is
//! lowered to conditions on single columns, by which the scan skips pages and searches indexes.

use quern_formats::any::Any;
use quern_store::{Batch, Result, Type, Value, bail};

use super::coerce::decimal;
use super::functions::Function;
use super::kernels::compare::pack;
use super::lists::{Fit, array_of, list_node};
use super::{Comparison, Expr, Kind};

/// The name of the function that packs a row into bytes.
pub(super) const ROW: &str = "row";
/// Each value of a row adds to the depth of its comparison.
const MAX_WIDTH: usize = 64;

fn check_row(row: &[Expr]) -> Result<()> {
    if row.len() > MAX_WIDTH {
        bail!(Limit, "a row value has over {MAX_WIDTH} columns");
    }
    if row.iter().any(Expr::is_volatile) {
        bail!(Unsupported, "random() in a row value is not supported; compute it in a subquery");
    }
    Ok(())
}

/// Compares one value of each row. `op` is not `Ne`.
fn compare_members(op: Comparison, left: &Expr, right: &Expr) -> Result<Expr> {
    if left.as_literal().is_some() && right.as_literal().is_none() {
        return compare_members(op.swapped(), right, left);
    }
    let (left, right) = (left.copy_for(4)?, right.copy_for(4)?);
    let plain = Expr::compare(op, left.clone(), right.clone())?;
    match (right.as_literal(), op) {
        (None | Some(Value::Null), _) => {
            Expr::coalesce(vec![plain, Expr::compare(op, left.is_null(), right.is_null())?])
        }
        (_, Comparison::Gt | Comparison::Ge) => Expr::or(vec![plain, left.is_null()]),
        _ => Expr::and(vec![plain, left.is_null().negate()?]),
    }
}

fn packed(row: Vec<Expr>) -> Expr {
    Function::new(ROW, pack).taking_nulls().on(row, Type::Binary)
}

fn values_of(batch: &Batch, column: usize) -> Vec<Value> {
    (0..batch.rows).map(|row| Value::at(&batch.columns[column], row)).collect()
}

fn list_length(test: &Expr) -> usize {
    if let Kind::In(_, values) = &test.kind { values.len() } else { 1 }
}

/// Whether the operands are one of the rows, which have their types. There is at least one row.
fn among(operands: &[Expr], rows: &Batch) -> Result<Expr> {
    let (mut terms, mut not_null, mut combinations) = (Vec::new(), Vec::new(), 1usize);
    for (column, operand) in operands.iter().enumerate() {
        let (operand, mut values) = (operand.copy_for(3)?, values_of(rows, column));
        values.retain(|value| !value.is_null());
        let mut tests = Vec::from_iter((values.len() < rows.rows).then(|| operand.clone().is_null()));
        if tests.is_empty() {
            not_null.push(operand.clone().is_null().negate()?);
        }
        tests.extend((!values.is_empty()).then(|| list_node(operand, values)));
        combinations = combinations.saturating_mul(tests.iter().map(list_length).sum());
        terms.push(Expr::or(tests)?);
    }
    let columns = operands.iter().enumerate().map(|(column, operand)| Expr::column(column, operand.ty));
    let constants = Batch::new(vec![packed(columns.collect()).eval(rows)?], rows.rows);
    let exact = list_node(packed(operands.to_vec()), values_of(&constants, 0));
    // The lists decide alone if every combination of their values is a row. A constant's list has lost its length.
    let is_product = list_length(&exact) == combinations && operands.iter().all(|one| one.as_literal().is_none());
    terms.extend(if is_product { not_null } else { vec![exact] });
    Expr::and(terms)
}

/// A constant of an array. One of type `any` takes the type of what it holds, unless `wanted` is `any` too.
fn literal_at(rows: &Batch, column: usize, row: usize, ty: Type, wanted: Type) -> Result<Expr> {
    if ty != Type::Any || wanted == Type::Any {
        return Ok(Expr::literal(Value::at(&rows.columns[column], row), ty));
    }
    Ok(match Any::at(&rows.columns[column], row, ty)? {
        Any::Null => Expr::null(Type::Null),
        Any::Boolean(value) => Expr::boolean(value),
        Any::Integer(value) => Expr::integer(value),
        Any::Double(value) => Expr::literal(Value::Float(value), Type::Double),
        Any::Decimal { value, scale } => Expr::exact(value, decimal(Type::MAX_PRECISION, scale)),
        Any::Text(text) => Expr::text(text),
        Any::Binary(bytes) => Expr::literal(Value::Bytes(bytes.to_vec()), Type::Binary),
        Any::Date(days) => Expr::literal(Value::Int(days), Type::Date),
        Any::Time(micros) => Expr::literal(Value::Int(micros), Type::Time),
        Any::Timestamp(micros) => Expr::literal(Value::Int(micros), Type::Timestamp),
        Any::List(_) | Any::Object(_) => bail!(Type, "a list or an object cannot be compared with {wanted}"),
    })
}

/// Whether values of a type are equal just when their bits are, apart from the zeros and NaNs of doubles.
fn is_plain(ty: Type) -> bool {
    !matches!(ty, Type::Null | Type::Any | Type::Interval)
}

impl Expr {
    /// The rows have the same length.
    pub fn compare_rows(op: Comparison, left: &[Expr], right: &[Expr]) -> Result<Expr> {
        check_row(left).and(check_row(right))?;
        let mut pairs = left.iter().zip(right);
        let (loose, strict) = match op {
            Comparison::Ne => return Expr::compare_rows(Comparison::Eq, left, right)?.negate(),
            Comparison::Eq => return Expr::and(pairs.map(|(a, b)| compare_members(op, a, b)).collect::<Result<_>>()?),
            Comparison::Lt | Comparison::Le => (Comparison::Le, Comparison::Lt),
            Comparison::Gt | Comparison::Ge => (Comparison::Ge, Comparison::Gt),
        };
        let last = pairs.next_back().map_or(Ok(Expr::boolean(op == loose)), |(a, b)| compare_members(op, a, b))?;
        pairs.try_rfold(last, |rest, (a, b)| {
            Expr::and(vec![compare_members(loose, a, b)?, Expr::or(vec![compare_members(strict, a, b)?, rest])?])
        })
    }

    /// `(operands) IN (...)`, where `items` are the values of each row in turn. The rows of constants become one sorted
    /// set, and each other row a comparison.
    pub fn in_rows(operands: &[Expr], items: &[Expr]) -> Result<Expr> {
        check_row(operands)?;
        let (mut columns, mut others) = (vec![Vec::new(); operands.len()], Vec::new());
        for row in items.chunks(operands.len()) {
            let fit = |(item, operand): (&Expr, &Expr)| match item.as_literal() {
                Some(Value::Null) if is_plain(operand.ty) => Ok(Fit::Is(Value::Null)),
                Some(Value::Text(_)) if is_plain(operand.ty) => Fit::of(item.clone().adapt(operand.ty)?, operand),
                Some(_) if is_plain(operand.ty) && operand.ty != Type::Text => Fit::of(item.clone(), operand),
                _ => Ok(Fit::Other(item.clone())),
            };
            let fits = row.iter().zip(operands).map(fit).collect::<Result<Vec<_>>>()?;
            if fits.iter().any(|fit| matches!(fit, Fit::Other(_))) {
                others.push(row);
            } else if fits.iter().all(|fit| matches!(fit, Fit::Is(_))) {
                for (column, fit) in columns.iter_mut().zip(fits) {
                    column.extend(if let Fit::Is(value) = fit { Some(value) } else { None });
                }
            }
        }
        let arrays = columns.iter().zip(operands).map(|(values, operand)| array_of(values, operand.ty));
        let constants = Batch::new(arrays.collect::<Result<_>>()?, columns[0].len());
        let mut terms = Vec::from_iter((constants.rows > 0).then(|| among(operands, &constants)).transpose()?);
        for row in &others {
            let copies = operands.iter().map(|operand| operand.copy_for(others.len())).collect::<Result<Vec<_>>>()?;
            terms.push(Expr::compare_rows(Comparison::Eq, &copies, row)?);
        }
        Expr::or(terms)
    }

    /// [`Expr::in_list`] for one operand and [`Expr::in_rows`] for more, given a column of constants for each.
    pub fn in_batch(mut operands: Vec<Expr>, types: &[Type], rows: &Batch) -> Result<Expr> {
        let (mut types, mut rows) = (types.to_vec(), rows.clone());
        for (column, operand) in operands.iter().enumerate() {
            if types[column] == Type::Text && is_plain(operand.ty) {
                rows.columns[column] = Expr::column(column, Type::Text).cast(operand.ty)?.eval(&rows)?;
                types[column] = operand.ty;
            }
        }
        let is_typed = operands.iter().zip(&types).all(|(operand, &ty)| operand.ty == ty && is_plain(ty));
        if is_typed && rows.rows > 0 && rows.columns.iter().all(|column| column.null_count() == 0) {
            return match operands.len() {
                1 => Ok(list_node(operands.remove(0), values_of(&rows, 0))),
                _ => check_row(&operands).and_then(|()| among(&operands, &rows)),
            };
        }
        let mut items = Vec::with_capacity(rows.rows * operands.len());
        for row in 0..rows.rows {
            for (column, operand) in operands.iter().enumerate() {
                items.push(literal_at(&rows, column, row, types[column], operand.ty)?);
            }
        }
        if operands.len() == 1 { operands.remove(0).in_list(items) } else { Expr::in_rows(&operands, &items) }
    }

    /// The condition as a filter, to which null is as good as false: without the `IS NOT NULL` of a column that an
    /// earlier term has compared.
    pub fn into_filter(self) -> Result<Expr> {
        let Kind::And(mut terms) = self.kind else { return Ok(self) };
        let mut compared = std::collections::BTreeSet::new();
        let column = |operand: &Expr| if let Kind::Column(column) = operand.kind { Some(column) } else { None };
        terms.retain(|term| match &term.kind {
            Kind::Compare(_, operand, _) | Kind::In(operand, _) => {
                compared.extend(column(operand));
                true
            }
            Kind::Not(inner) => {
                !matches!(&inner.kind, Kind::IsNull(operand) if column(operand).is_some_and(|c| compared.contains(&c)))
            }
            _ => true,
        });
        Expr::and(terms)
    }
}
