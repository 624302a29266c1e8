//! `IN` lists, subqueries, and row values such as `(a, b)`.

use quern_engine::expr::Comparison;
use quern_store::{Error, Result, error};
use sqlparser::ast::{self, ValueWithSpan};

use super::operators::infix;
use super::{Reader, bare};
use crate::term::{Asked, Shape, Term};

/// The values of a row, or the one value of anything else.
fn members(expr: &ast::Expr) -> &[ast::Expr] {
    if let ast::Expr::Tuple(row) = bare(expr) { row } else { std::slice::from_ref(expr) }
}

fn mismatch(left: usize, right: usize) -> Error {
    error!(Type, "rows of {left} and {right} values cannot be compared")
}

impl<'t> Reader<'_, 't> {
    /// A term whose operands are the values of `row`, then those of each of the others.
    #[inline(never)]
    pub(super) fn rows(&mut self, shape: Shape, row: &'t [ast::Expr], others: &'t [ast::Expr]) -> Result<Term> {
        let mut operands = self.read_all(&mut row.iter())?;
        for other in others.iter().map(members) {
            for value in other {
                operands.push(self.read(value)?);
            }
            if other.len() != row.len() {
                return Err(mismatch(row.len(), other.len()));
            }
        }
        Term::infix(shape, operands)
    }

    #[inline(never)]
    pub(super) fn subquery(
        &mut self,
        query: &'t ast::Query,
        asked: Asked,
        row: Option<&'t ast::Expr>,
        negated: bool,
    ) -> Result<Term> {
        let Some(found) = self.found else { return Err(self.unsupported("SELECT inside an expression in this place")) };
        self.source.need_analytics()?;
        let operands = self.read_all(&mut row.into_iter().flat_map(members))?;
        if let ast::SetExpr::Select(select) = &*query.body {
            self.place = self.place.max(select.select_token.0.span.start);
        }
        found.borrow_mut().push(query);
        Term::new(Shape::Subquery { number: found.borrow().len() - 1, asked }, operands, self.place)?
            .negated_if(negated)
    }

    /// `x > ALL (...)` is `NOT x <= ANY (...)`.
    #[inline(never)]
    pub(super) fn quantified(
        &mut self,
        row: &'t ast::Expr,
        op: &ast::BinaryOperator,
        set: &'t ast::Expr,
        is_all: bool,
    ) -> Result<Term> {
        match (infix(op)?.0, bare(set)) {
            (Shape::Compare(op), ast::Expr::Subquery(query)) => {
                self.subquery(query, Asked::Any(if is_all { op.negated() } else { op }), Some(row), is_all)
            }
            (Shape::Compare(op), _) if op == if is_all { Comparison::Ne } else { Comparison::Eq } => {
                Term::infix(Shape::InMembers, vec![self.read(row)?, self.read(set)?])?.negated_if(is_all)
            }
            _ => Err(self.unsupported(if is_all {
                "ALL of an array, other than with <>,"
            } else {
                "ANY of an array, other than with =,"
            })),
        }
    }

    #[inline(never)]
    pub(super) fn list(&mut self, operand: &'t ast::Expr, items: &'t [ast::Expr], negated: bool) -> Result<Term> {
        if let [only] = items
            && let ast::Expr::Subquery(query) = bare(only)
        {
            return self.subquery(query, Asked::Any(Comparison::Eq), Some(operand), negated);
        }
        let row = members(operand);
        let lifted = match items {
            [ast::Expr::Value(ValueWithSpan { value: ast::Value::Placeholder(name), .. })] => self.source.list(name),
            _ => None,
        };
        let term = match lifted {
            Some(list) => {
                let term = self.rows(Shape::InList(list.clone()), row, &[])?;
                if list.types.len() == row.len() { term } else { return Err(mismatch(row.len(), list.types.len())) }
            }
            None => self.rows(if row.len() == 1 { Shape::In } else { Shape::InRows(row.len()) }, row, items)?,
        };
        term.negated_if(negated)
    }
}
