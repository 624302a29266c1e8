//! The plan that every language lowers to. Expressions name the columns of their node's input by position.

use std::rc::Rc;

use quern_store::{Batch, Result, Type};

use crate::Table;
use crate::expr::Expr;

#[derive(Clone)]
pub enum Plan {
    /// The table's `columns`, in stored order, of the rows that pass `filter`, which names the table's own columns.
    Scan { table: Rc<Table>, columns: Vec<usize>, filter: Vec<Expr> },
    Values { types: Vec<Type>, batch: Batch },
    Filter { input: Box<Plan>, condition: Expr },
    Project { input: Box<Plan>, exprs: Vec<Expr> },
    /// Gives the keys, then the aggregates. With no keys there is exactly one row. DISTINCT has no aggregates.
    Aggregate { input: Box<Plan>, keys: Vec<Expr>, aggregates: Vec<Aggregate> },
    /// Ties keep their input order. The optimiser sets `limit`.
    Sort { input: Box<Plan>, keys: Vec<SortKey>, limit: Option<u64> },
    Limit { input: Box<Plan>, offset: u64, limit: Option<u64> },
    /// The rows of each input in turn. All have the same types.
    Union { inputs: Vec<Plan> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SortKey {
    pub column: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    pub ty: Type,
}

impl Aggregate {
    pub const NAMES: &[&str] = &["count", "sum", "avg", "mean", "min", "max"];

    /// Checks the argument's type. `argument` is `None` for `count(*)`.
    pub fn new(_name: &str, _argument: Option<Expr>, _distinct: bool, _filter: Option<Expr>) -> Result<Aggregate> {
        todo!()
    }
}

impl Plan {
    /// Every row and column of a table.
    pub fn scan(table: Rc<Table>) -> Plan {
        Plan::Scan { columns: (0..table.fields().len()).collect(), filter: Vec::new(), table }
    }

    pub fn types(&self) -> Vec<Type> {
        todo!()
    }

    /// The optimised plan as indented lines.
    pub fn explain(self) -> Result<String> {
        todo!()
    }
}
