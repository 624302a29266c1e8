//! `IN` lists, and row values such as `(a, b)`.

use quern_store::{Error, Result, error};
use sqlparser::ast::{self, ValueWithSpan};

use super::{Reader, bare};
use crate::term::{Shape, Term};

/// The values of a row, or the one value of anything else.
fn members(expr: &ast::Expr) -> &[ast::Expr] {
    if let ast::Expr::Tuple(row) = bare(expr) { row } else { std::slice::from_ref(expr) }
}

fn mismatch(left: usize, right: usize) -> Error {
    error!(Type, "rows of {left} and {right} values cannot be compared")
}

impl Reader<'_> {
    /// A term whose operands are the values of `row`, then those of each of the others.
    #[inline(never)]
    pub(super) fn rows(&mut self, shape: Shape, row: &[ast::Expr], others: &[ast::Expr]) -> Result<Term> {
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
    pub(super) fn list(&mut self, operand: &ast::Expr, items: &[ast::Expr], negated: bool) -> Result<Term> {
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
