//! Prefix and infix operators.

use quern_engine::expr::Comparison;
use quern_store::{Result, bail};
use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use super::{Reader, bare, number};
use crate::term::{Shape, Term};

/// The operator's shape, and whether it is the negation of that.
pub fn infix(op: &BinaryOperator) -> Result<(Shape, bool)> {
    use BinaryOperator as B;
    let shape = match op {
        B::And => Shape::And,
        B::Or => Shape::Or,
        B::Eq => Shape::Compare(Comparison::Eq),
        B::NotEq => Shape::Compare(Comparison::Ne),
        B::Lt => Shape::Compare(Comparison::Lt),
        B::LtEq => Shape::Compare(Comparison::Le),
        B::Gt => Shape::Compare(Comparison::Gt),
        B::GtEq => Shape::Compare(Comparison::Ge),
        B::Plus => Shape::Operator("+"),
        B::Minus => Shape::Operator("-"),
        B::Multiply => Shape::Operator("*"),
        B::Divide => Shape::Operator("/"),
        B::DuckIntegerDivide => Shape::Operator("//"),
        B::Modulo => Shape::Operator("%"),
        B::BitwiseXor | B::PGExp => Shape::Operator("^"),
        B::BitwiseAnd => Shape::Operator("&"),
        B::BitwiseOr => Shape::Operator("|"),
        B::PGBitwiseShiftLeft => Shape::Operator("<<"),
        B::PGBitwiseShiftRight => Shape::Operator(">>"),
        B::StringConcat => Shape::Operator("||"),
        B::PGLikeMatch | B::PGNotLikeMatch => Shape::Like { insensitive: false },
        B::PGILikeMatch | B::PGNotILikeMatch => Shape::Like { insensitive: true },
        B::PGRegexMatch | B::PGRegexNotMatch | B::PGRegexIMatch | B::PGRegexNotIMatch => {
            Shape::Function("regexp_matches".to_owned())
        }
        B::Arrow => Shape::Function("json_extract".to_owned()),
        B::LongArrow => Shape::Function("json_extract_string".to_owned()),
        other => bail!(Unsupported, "the operator {other} is not supported"),
    };
    Ok((shape, matches!(op, B::PGNotLikeMatch | B::PGNotILikeMatch | B::PGRegexNotMatch | B::PGRegexNotIMatch)))
}

impl<'t> Reader<'_, 't> {
    /// Reads `a + b + c ...`, which leans to the left, without recursing down that side.
    #[inline(never)]
    pub(super) fn chain(&mut self, mut first: &'t ast::Expr) -> Result<Term> {
        let mut links = Vec::new();
        while let ast::Expr::BinaryOp { left, op, right } = first {
            links.push((op, &**right));
            first = left;
        }
        let mut term = match (bare(first), links.last().map(|(op, right)| (infix(op), *right))) {
            (ast::Expr::Tuple(row), Some((Ok((Shape::Compare(op), _)), right))) => {
                links.pop();
                self.rows(Shape::CompareRows(op), row, std::slice::from_ref(right))?
            }
            _ => self.read(first)?,
        };
        while let Some((op, right)) = links.pop() {
            let (shape, negated) = infix(op)?;
            if matches!(shape, Shape::Function(_)) {
                self.source.need_analytics()?;
            }
            let mut operands = vec![term, self.read(right)?];
            if matches!(op, BinaryOperator::PGRegexIMatch | BinaryOperator::PGRegexNotIMatch) {
                operands.push(self.constant(quern_engine::expr::Expr::text("i")));
            }
            while let Some((_, next)) = links.pop_if(|link| matches!(shape, Shape::And | Shape::Or) && link.0 == op) {
                operands.push(self.read(next)?);
            }
            term = Term::infix(shape, operands)?.negated_if(negated)?;
        }
        Ok(term)
    }

    #[inline(never)]
    pub(super) fn prefix(&mut self, op: &UnaryOperator, operand: &'t ast::Expr) -> Result<Term> {
        let shape = match (op, operand) {
            // The sign is part of the number, as the least integer has no positive twin.
            (
                UnaryOperator::Minus,
                ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, false), span }),
            ) => {
                self.place = span.start;
                return Ok(self.constant(number(&format!("-{digits}"))?));
            }
            (UnaryOperator::Minus, _) => Shape::Operator("-"),
            (UnaryOperator::Plus, _) => Shape::Operator("+"),
            (UnaryOperator::BitwiseNot, _) => Shape::Operator("~"),
            (UnaryOperator::Not, _) => Shape::Not,
            (other, _) => bail!(Unsupported, "the operator {other} is not supported"),
        };
        self.node(shape, &[Some(operand)], false)
    }
}
