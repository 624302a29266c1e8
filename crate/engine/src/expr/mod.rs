//! Typed scalar expressions, evaluated a batch at a time with SQL's null rules.

use std::fmt;
use std::sync::Arc;

use arrow_array::ArrayRef;
use quern_store::{Batch, Result, Type, Value};

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: Kind,
    pub ty: Type,
}

/// The scan recognises the variants from `Column` to `Like` and runs them on encoded pages.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A column of the input, by position.
    Column(usize),
    Literal(Value),
    /// Both sides have the same physical kind and scale. A literal is on the right, and is not null.
    Compare(Comparison, Box<Expr>, Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    /// The values have the operand's type, are sorted and distinct, and none is null.
    In(Box<Expr>, Arc<[Value]>),
    /// A match against a constant pattern.
    Like(Box<Expr>, Arc<Pattern>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Debug, PartialEq)]
pub struct Pattern;

impl Pattern {
    /// The text that every match starts with, byte for byte.
    pub fn prefix(&self) -> &str {
        ""
    }
}

impl Expr {
    pub fn column(index: usize, ty: Type) -> Expr {
        Expr { kind: Kind::Column(index), ty }
    }

    pub fn literal(value: Value, ty: Type) -> Expr {
        Expr { kind: Kind::Literal(value), ty }
    }

    /// A checked conversion, as by `CAST`.
    pub fn cast(self, _ty: Type) -> Result<Expr> {
        todo!()
    }

    /// Resolves a function or an operator such as `/` by name, converting the arguments as needed.
    pub fn call(_name: &str, _arguments: Vec<Expr>) -> Result<Expr> {
        todo!()
    }

    /// An array of `batch.rows` values. Columns that the expression does not name are never looked at.
    pub fn eval(&self, _batch: &Batch) -> Result<ArrayRef> {
        todo!()
    }

    /// Whether some input makes evaluation fail.
    pub fn can_fail(&self) -> bool {
        todo!()
    }

    /// Whether equal inputs can give different values, as with `random()`.
    pub fn is_volatile(&self) -> bool {
        todo!()
    }

    pub fn children(&self) -> Vec<&Expr> {
        todo!()
    }

    pub fn children_mut(&mut self) -> Vec<&mut Expr> {
        todo!()
    }

    /// The expression as SQL, given the names of the input's columns.
    pub fn display<'a>(&'a self, _names: &'a [String]) -> impl fmt::Display + 'a {
        ""
    }
}
