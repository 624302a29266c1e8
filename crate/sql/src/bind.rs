//! Types a term as an expression over the input's rows, or over their groups.

use quern_engine::expr::Expr;
use quern_engine::plan::Aggregate;
use quern_store::{Field, Result, Type, Value, bail};

use crate::parse::Placed;
use crate::term::{Shape, Term, check_depth};

/// The columns of an aggregation: its keys, then each aggregate that has been met.
pub struct Groups {
    terms: Vec<Term>,
    pub keys: Vec<Expr>,
    pub aggregates: Vec<Aggregate>,
}

pub struct Binder<'a> {
    fields: &'a [Field],
    pub groups: Option<Groups>,
    /// Where the terms stand, for the error that an aggregate gets if there are no groups.
    clause: &'static str,
}

impl<'a> Binder<'a> {
    pub fn over_rows(fields: &'a [Field], clause: &'static str) -> Binder<'a> {
        Binder { fields, groups: None, clause }
    }

    pub fn over_groups(fields: &'a [Field], terms: Vec<Term>) -> Result<Binder<'a>> {
        let mut binder = Binder::over_rows(fields, "GROUP BY");
        let keys = terms.iter().map(|term| binder.bind(term)).collect::<Result<_>>()?;
        binder.groups = Some(Groups { terms, keys, aggregates: Vec::new() });
        Ok(binder)
    }

    pub fn bind(&mut self, term: &Term) -> Result<Expr> {
        let expr = self.descend(term)?;
        check_depth(expr.depth(), term.place)?;
        Ok(expr)
    }

    pub fn condition(&mut self, term: &Term) -> Result<Expr> {
        self.bind(term)?.condition().and_then(Expr::into_filter).placed(term.place)
    }

    // The work is in other functions, which keeps the frames of the recursion small.
    fn descend(&mut self, term: &Term) -> Result<Expr> {
        if let Some(column) = self.as_column(term).placed(term.place)? {
            return Ok(column);
        }
        let mut operands = Vec::with_capacity(term.operands.len());
        for operand in &term.operands {
            operands.push(self.descend(operand)?);
        }
        combine(&term.shape, operands).placed(term.place)
    }

    #[inline(never)]
    fn as_column(&mut self, term: &Term) -> Result<Option<Expr>> {
        let Some(groups) = &mut self.groups else {
            return match &term.shape {
                Shape::Column { index, .. } => Ok(Some(Expr::column(*index, self.fields[*index].ty))),
                Shape::Aggregate { name, .. } => {
                    let hint = if self.clause == "WHERE" { "; use HAVING" } else { "" };
                    bail!(Syntax, "the aggregate {name} cannot be used in {}{hint}", self.clause)
                }
                _ => Ok(None),
            };
        };
        let index = match (&term.shape, groups.terms.iter().position(|known| known == term)) {
            (Shape::Constant(..), _) => return Ok(None),
            (_, Some(index)) => index,
            (Shape::Column { name, .. }, _) => {
                bail!(Syntax, "the column \"{name}\" must be in GROUP BY, or inside an aggregate such as min")
            }
            (Shape::Aggregate { name, distinct, filtered }, _) => {
                let mut inner = Binder::over_rows(self.fields, "another aggregate");
                let (argument, filter) = term.operands.split_at(term.operands.len() - usize::from(*filtered));
                let argument = argument.first().map(|argument| inner.bind(argument)).transpose()?;
                let filter = filter.first().map(|condition| inner.condition(condition)).transpose()?;
                groups.aggregates.push(Aggregate::new(name, argument, *distinct, filter)?);
                groups.terms.push(term.clone());
                groups.terms.len() - 1
            }
            _ => return Ok(None),
        };
        let ty = groups.keys.get(index).map_or_else(|| groups.aggregates[index - groups.keys.len()].ty, |key| key.ty);
        Ok(Some(Expr::column(index, ty)))
    }
}

#[inline(never)]
fn combine(shape: &Shape, operands: Vec<Expr>) -> Result<Expr> {
    let mut rest = operands.into_iter();
    let count = rest.len();
    let mut next = || rest.next().expect("a term has the operands of its shape");
    match shape {
        Shape::Column { .. } | Shape::Aggregate { .. } => unreachable!("bound as a column"),
        Shape::Constant(value, _) => Ok(value.clone()),
        Shape::Function(name) => Expr::call(name, rest.collect()),
        Shape::Operator(symbol) => Expr::call(symbol, rest.collect()),
        Shape::Compare(op) => Expr::compare(*op, next(), next()),
        Shape::And => Expr::and(rest.collect()),
        Shape::Or => Expr::or(rest.collect()),
        Shape::Not => next().negate(),
        Shape::Is(None) => Ok(next().is_null()),
        Shape::Is(Some(true)) => Expr::coalesce(vec![next().condition()?, Expr::boolean(false)]),
        Shape::Is(Some(false)) => Expr::coalesce(vec![next().negate()?, Expr::boolean(false)]),
        Shape::NotDistinct => Expr::same(next(), next()),
        Shape::Between => next().between(next(), next()),
        Shape::In => next().in_list(rest.collect()),
        Shape::CompareRows(op) => Expr::compare_rows(*op, &rest.as_slice()[..count / 2], &rest.as_slice()[count / 2..]),
        Shape::InRows(width) => Expr::in_rows(&rest.as_slice()[..*width], &rest.as_slice()[*width..]),
        Shape::InList(list) => Expr::in_batch(rest.collect(), &list.types, &list.batch),
        Shape::Like { insensitive } => {
            let (operand, pattern) = (next(), next());
            match rest.next().as_ref().map(Expr::as_literal) {
                None => operand.like(pattern, None, *insensitive),
                Some(Some(Value::Null)) => Ok(Expr::null(Type::Boolean)),
                Some(Some(Value::Text(escape))) if escape.chars().nth(1).is_none() => {
                    operand.like(pattern, escape.chars().next(), *insensitive)
                }
                _ => bail!(Argument, "ESCAPE takes one constant character"),
            }
        }
        Shape::Case => Expr::case((0..count / 2).map(|_| (next(), next())).collect(), next()),
        Shape::Cast { ty, lenient: true } => next().try_cast(*ty),
        Shape::Cast { ty, lenient: false } => next().cast(*ty),
        Shape::Interval(unit) => Expr::interval(next(), unit),
    }
}
