//! Operators and functions on values that are already lowered. The engine's own kernel is used wherever it means the same.

use quern_engine::expr::{Comparison, Expr, common_type};
use quern_store::{Type, Value};

use super::{Nulls, Scalar, Sym, kernels};
use crate::scalar::{self, Operator, Options, like_pattern};
use crate::value::{Decimal, Val, same_kind};

fn is_decimal(ty: Type) -> bool {
    matches!(ty, Type::Decimal { .. })
}

fn is_exact(ty: Type) -> bool {
    ty == Type::Integer || is_decimal(ty)
}

fn is_number(ty: Type) -> bool {
    ty == Type::Double || is_exact(ty)
}

fn is_day(ty: Type) -> bool {
    matches!(ty, Type::Date | Type::Timestamp)
}

/// A constant as it is looked for among values of a type.
fn adapted(sym: &Sym, other: &Sym) -> Option<Scalar> {
    let Sym::Constant(value @ Val::Text(_)) = sym else { return sym.scalar() };
    Sym::Constant(kernels::adapted_to(value, other.scalar()?.ty())).scalar()
}

pub fn compare(comparison: Comparison, left: &Sym, right: &Sym) -> Option<Sym> {
    use Comparison::*;
    let (a, b) = (adapted(left, right)?, adapted(right, left)?);
    let is_small = |side: &Scalar| match side.expr.as_literal() {
        Some(Value::Int(whole)) => whole.unsigned_abs() < 1 << 50,
        Some(Value::Float(float)) => float.abs() < (1u64 << 50) as f64,
        _ => false,
    };
    let is_alike = same_kind(a.ty(), b.ty()).is_some()
        || is_exact(a.ty()) && is_exact(b.ty())
        || is_day(a.ty()) && is_day(b.ty())
        || is_number(a.ty()) && is_number(b.ty()) && (is_small(&a) || is_small(&b));
    if !is_alike || [&a, &b].iter().any(|side| side.is_nullable() && side.expr.is_volatile()) {
        return Some(Sym::new(kernels::operate(Operator::Compare(comparison), &a, &b, Type::Boolean), Nulls::Never));
    }
    let both = |first: Expr, second: Expr| Expr::and(vec![first, second]).ok();
    let (only_a, only_b) = (both(a.is_null(), b.is_present())?, both(a.is_present(), b.is_null())?);
    let mut terms = match comparison {
        Eq => vec![both(a.is_null(), b.is_null())?],
        Ne => vec![only_a, only_b],
        Lt => vec![only_a],
        Le => vec![a.is_null()],
        Gt => vec![only_b],
        Ge => vec![b.is_null()],
    };
    if a.ty() != Type::Null && b.ty() != Type::Null {
        terms.insert(0, Expr::compare(comparison, a.expr(), b.expr()).ok()?);
    }
    Some(Sym::new(
        Expr::or(terms).ok()?,
        if a.is_nullable() || b.is_nullable() { Nulls::MeanFalse } else { Nulls::Never },
    ))
}

/// Where `is_loose`, only the value of the result matters, so an integer may be given as an equal double or decimal.
pub fn arithmetic(operator: Operator, a: &Scalar, b: &Scalar, is_loose: bool) -> Option<Sym> {
    use Operator::*;
    let (x, y, either) = (a.ty(), b.ty(), Nulls::possible_if(a.is_nullable() || b.is_nullable()));
    let engine = |name: &str, a: Expr, b: Expr| Expr::call(name, vec![a, b]).ok();
    let own = |ty: Type| Some(Sym::new(kernels::operate(operator, a, b, ty), either));
    let or_zero = |side: &Scalar| {
        if side.is_nullable() { Expr::coalesce(vec![side.expr(), Expr::integer(0)]).ok() } else { Some(side.expr()) }
    };
    let is_joined = |side: &Scalar| side.ty() == Type::Text && !side.is_nullable();
    // A double that meets a decimal takes a scale of its own in each row.
    let are_numbers = is_number(x) && is_number(y) && (is_exact(x) && is_exact(y) || !is_decimal(x) && !is_decimal(y));
    match operator {
        Add | Subtract if are_numbers => {
            let value = engine(operator.symbol(), or_zero(a)?, or_zero(b)?)?;
            // Where one side is null the other keeps its own type.
            let keeps_type = |null: &Scalar, other: Type| !null.is_nullable() || same_kind(other, value.ty).is_some();
            (is_loose || keeps_type(a, y) && keeps_type(b, x)).then_some(())?;
            match a.is_nullable() && b.is_nullable() {
                true if value.is_volatile() => own(value.ty).filter(|_| x == y),
                true => {
                    let neither = Expr::and(vec![a.is_null(), b.is_null()]).ok()?;
                    Some(Sym::new(Expr::case(vec![(neither, Expr::null(value.ty))], value).ok()?, Nulls::Possible))
                }
                false => Some(Sym::new(value, Nulls::Never)),
            }
        }
        Multiply if are_numbers => Some(Sym::new(engine("*", a.expr(), b.expr())?, either)),
        Divide if is_number(x) && is_number(y) && (is_decimal(x) || is_decimal(y)) => own(Decimal::QUOTIENT),
        Divide if are_numbers => Some(Sym::new(engine("/", a.expr(), b.expr())?, either)),
        Quotient if x == Type::Integer && y == Type::Integer => {
            Some(Sym::new(engine("//", a.expr(), b.expr())?, either))
        }
        Quotient if are_numbers && !is_decimal(x) && !is_decimal(y) => own(Type::Integer),
        Remainder if are_numbers => Some(Sym::new(engine("%", a.expr(), b.expr())?, either)),
        Add | Divide
            if (is_joined(a) || is_joined(b))
                && [x, y].iter().all(|&ty| ty == Type::Text || operator == Divide && ty == Type::Integer) =>
        {
            Some(Sym::new(engine("concat", a.expr(), b.expr())?, Nulls::Never))
        }
        Divide if x == Type::Text || y == Type::Text => own(Type::Text),
        Add if x == Type::Text && y == Type::Text => own(Type::Text),
        Add | Subtract if x == Type::Date && y == Type::Integer && !a.is_nullable() => {
            Some(Sym::new(engine(operator.symbol(), a.expr(), or_zero(b)?)?, Nulls::Never))
        }
        Add | Subtract if x == Type::Timestamp && y == Type::Integer && !a.is_nullable() => own(x),
        Subtract if is_day(x) && is_day(y) && either == Nulls::Never => own(Type::Integer),
        _ => None,
    }
}

pub fn negate(operand: &Scalar) -> Option<Sym> {
    Some(Sym::new(Expr::call("-", vec![is_number(operand.ty()).then(|| operand.expr())?]).ok()?, operand.nulls))
}

/// The values in one type, if that changes none of them, or where `is_loose` only their types.
pub fn unified(values: &[Scalar], is_loose: bool) -> Option<Vec<Expr>> {
    let (exprs, types): (Vec<Expr>, Vec<Type>) = values.iter().map(|value| (value.expr(), value.ty())).unzip();
    let are_all = |test: &dyn Fn(Type) -> bool| types.iter().all(|&ty| ty == Type::Null || test(ty));
    let ty = types.iter().try_fold(Type::Null, |common, &ty| same_kind(common, ty)).or_else(|| {
        let meet = are_all(&is_exact) || are_all(&|ty| matches!(ty, Type::Integer | Type::Double));
        common_type(&exprs.iter().collect::<Vec<_>>(), "").ok().filter(|_| is_loose && meet)
    })?;
    exprs.into_iter().map(|expr| expr.cast(ty).ok()).collect()
}

pub fn call(function: &'static scalar::Scalar, options: Options, arguments: &[Sym]) -> Option<Sym> {
    let operands: Vec<Scalar> = arguments.iter().map(Sym::scalar).collect::<Option<_>>()?;
    let (name, types): (_, Vec<Type>) = (function.signature.name, operands.iter().map(Scalar::ty).collect());
    let is_bare = options == Options::default();
    let same = |name| {
        let nulls = Nulls::possible_if(operands.iter().any(Scalar::is_nullable));
        Some(Sym::new(Expr::call(name, operands.iter().map(Scalar::expr).collect()).ok()?, nulls))
    };
    match (name, &types[..]) {
        ("like", [Type::Text, Type::Text]) if let Sym::Constant(Val::Text(pattern)) = &arguments[1] => {
            let test =
                operands[0].expr().like(Expr::text(like_pattern(pattern, options)), Some('\\'), options.has('c'));
            Some(Sym::new(test.ok()?, if operands[0].is_nullable() { Nulls::MeanFalse } else { Nulls::Never }))
        }
        ("between", [_, _, _])
            if !options.has('b')
                && !operands[0].expr.is_volatile()
                && !operands[1..].iter().any(Scalar::is_nullable) =>
        {
            let ends = [(1, 'l', Comparison::Gt, Comparison::Ge), (2, 'r', Comparison::Lt, Comparison::Le)];
            let test = |(end, letter, open, closed)| {
                compare(if options.has(letter) { open } else { closed }, &arguments[0], &arguments[end])?.truth()
            };
            Some(Sym::new(Expr::and(ends.map(test).into_iter().collect::<Option<_>>()?).ok()?, Nulls::MeanFalse))
        }
        ("year" | "month" | "day", [Type::Date | Type::Timestamp])
        | ("hour" | "minute" | "second", [Type::Time | Type::Timestamp])
            if is_bare =>
        {
            same(name)
        }
        ("len" | "upper" | "lower", [Type::Text]) | ("abs", [Type::Integer | Type::Double]) => same(name),
        ("left" | "right", [Type::Text, Type::Integer]) if !operands[1].is_nullable() => same(name),
        ("long", [Type::Integer]) | ("float", [Type::Double]) | ("date", [Type::Date]) => Some(arguments[0].clone()),
        _ => {
            let ty = (function.gives)(options, &types)?;
            let is_total = matches!(name, "rand" | "rands" | "days")
                || matches!((name, &types[..]), ("date" | "datetime", [Type::Integer]));
            let nulls = Nulls::possible_if(!is_total || operands.iter().any(Scalar::is_nullable));
            (ty != Type::Null).then(|| Sym::new(kernels::call(function, options, &operands, ty), nulls))
        }
    }
}
