//! The plan that every language lowers to. Expressions name the columns of their node's input by position.

mod aggregate;
mod explain;
mod optimize;
pub(crate) mod rewrite;

use std::cell::OnceCell;
use std::cmp::Ordering;
use std::ops::Range;
use std::rc::Rc;

use quern_store::{Batch, Type, Value};

pub use aggregate::{Aggregate, Function};

use crate::Table;
use crate::expr::Expr;
use crate::runtime::Reservation;

#[derive(Clone)]
pub enum Plan {
    Scan(Scan),
    Values {
        types: Vec<Type>,
        batch: Batch,
    },
    Filter {
        input: Box<Plan>,
        condition: Expr,
    },
    Project {
        input: Box<Plan>,
        exprs: Vec<Expr>,
    },
    /// Gives the keys, then the aggregates. With no keys there is exactly one row. DISTINCT has no aggregates.
    Aggregate {
        input: Box<Plan>,
        keys: Vec<Expr>,
        aggregates: Vec<Aggregate>,
    },
    /// Ties keep their input order. The optimiser sets `limit`.
    Sort {
        input: Box<Plan>,
        keys: Vec<SortKey>,
        limit: Option<u64>,
    },
    Limit {
        input: Box<Plan>,
        offset: u64,
        limit: Option<u64>,
    },
    /// The rows of each input in turn. All have the same types.
    Union {
        inputs: Vec<Plan>,
    },
    /// The input's columns, then `columns` of the table's rows whose ids are in the input's last column.
    Fetch {
        input: Box<Plan>,
        table: Rc<Table>,
        columns: Vec<usize>,
    },
    /// A plan that is run once, however many nodes read it.
    Shared(Rc<Shared>),
}

/// A table's `columns`, in stored order, for the rows that pass every condition.
#[derive(Clone)]
pub struct Scan {
    pub table: Rc<Table>,
    pub columns: Vec<usize>,
    /// These name the table's own columns.
    pub filter: Vec<Expr>,
    /// The ids of the rows to consider.
    pub rows: Range<u64>,
    /// No more rows than this will be read from the scan.
    pub limit: Option<u64>,
}

pub struct Shared {
    pub plan: Plan,
    pub(crate) result: OnceCell<(Vec<Batch>, Reservation)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SortKey {
    pub column: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    /// Which of two values this key puts first.
    pub fn compare(&self, a: &Value, b: &Value) -> Ordering {
        let is_reversed = if a.is_null() || b.is_null() { self.nulls_first } else { self.descending };
        if is_reversed { b.compare(a) } else { a.compare(b) }
    }
}

impl Plan {
    /// Every row and column of a table.
    pub fn scan(table: Rc<Table>) -> Plan {
        let (columns, rows) = ((0..table.fields().len()).collect(), 0..table.rows());
        Plan::Scan(Scan { table, columns, filter: Vec::new(), rows, limit: None })
    }

    pub fn project(self, exprs: Vec<Expr>) -> Plan {
        Plan::Project { input: Box::new(self), exprs }
    }

    pub fn types(&self) -> Vec<Type> {
        let of_columns = |table: &Table, columns: &[usize]| columns.iter().map(|&c| table.field(c).ty).collect();
        match self {
            Plan::Scan(scan) => of_columns(&scan.table, &scan.columns),
            Plan::Values { types, .. } => types.clone(),
            Plan::Filter { input, .. } | Plan::Sort { input, .. } | Plan::Limit { input, .. } => input.types(),
            Plan::Project { exprs, .. } => exprs.iter().map(|expr| expr.ty).collect(),
            Plan::Aggregate { keys, aggregates, .. } => {
                keys.iter().map(|key| key.ty).chain(aggregates.iter().map(|aggregate| aggregate.ty)).collect()
            }
            Plan::Union { inputs } => inputs[0].types(),
            Plan::Fetch { input, table, columns } => [input.types(), of_columns(table, columns)].concat(),
            Plan::Shared(shared) => shared.plan.types(),
        }
    }

    /// A reference to each of the plan's columns.
    pub fn columns(&self) -> Vec<Expr> {
        self.types().into_iter().enumerate().map(|(index, ty)| Expr::column(index, ty)).collect()
    }

    /// If the plan is a scan or a projection of one: the scan, and the outputs in terms of the table's own columns.
    pub(crate) fn as_projected_scan(&self) -> Option<(&Scan, Vec<Expr>)> {
        let (input, mut exprs) = match self {
            Plan::Project { input, exprs } => (&**input, exprs.clone()),
            Plan::Scan(_) => (self, self.columns()),
            _ => return None,
        };
        let Plan::Scan(scan) = input else { return None };
        exprs.iter_mut().for_each(|expr| rewrite::renumber(expr, &|column| scan.columns[column]));
        Some((scan, exprs))
    }

    /// Changes each input. A shared plan has none: it was optimised when it was made.
    fn map_inputs(mut self, mut change: impl FnMut(Plan) -> quern_store::Result<Plan>) -> quern_store::Result<Plan> {
        let inputs = match &mut self {
            Plan::Scan(_) | Plan::Values { .. } | Plan::Shared(_) => &mut [],
            Plan::Filter { input, .. }
            | Plan::Project { input, .. }
            | Plan::Aggregate { input, .. }
            | Plan::Sort { input, .. }
            | Plan::Limit { input, .. }
            | Plan::Fetch { input, .. } => std::slice::from_mut(&mut **input),
            Plan::Union { inputs } => &mut inputs[..],
        };
        for input in inputs {
            *input = change(std::mem::replace(input, Plan::Union { inputs: Vec::new() }))?;
        }
        Ok(self)
    }
}
