//! The plan that every language lowers to. Expressions name the columns of their node's input by position.

mod aggregate;
mod explain;
mod find;
mod optimize;
pub(crate) mod ranges;
pub(crate) mod rewrite;
mod scan;

use std::cell::OnceCell;
use std::cmp::Ordering;
use std::rc::Rc;

use quern_store::{Batch, Type, Value};

pub use aggregate::{Aggregate, Function};
pub use scan::Scan;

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
    /// The rows of inputs that are each in the order of `keys`, in that order. Ties keep the order of the inputs.
    Merge {
        inputs: Vec<Plan>,
        keys: Vec<SortKey>,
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
    pub fn ascending(column: usize) -> SortKey {
        SortKey { column, descending: false, nulls_first: false }
    }

    /// Which of two rows comes first, given their values for each key.
    pub fn compare_all(keys: &[SortKey], a: &[Value], b: &[Value]) -> Ordering {
        let mut orders = keys.iter().zip(a.iter().zip(b)).map(|(key, (a, b))| key.compare(a, b));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// Which of two values this key puts first.
    pub fn compare(&self, a: &Value, b: &Value) -> Ordering {
        let is_reversed = if a.is_null() || b.is_null() { self.nulls_first } else { self.descending };
        if is_reversed { b.compare(a) } else { a.compare(b) }
    }
}

impl Plan {
    /// Every row and column of a table.
    pub fn scan(table: Rc<Table>) -> Plan {
        Plan::Scan(Scan::all(table))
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
            Plan::Union { inputs } | Plan::Merge { inputs, .. } => inputs[0].types(),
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

    /// A shared plan has none: it was optimised when it was made.
    pub(crate) fn inputs_mut(&mut self) -> &mut [Plan] {
        match self {
            Plan::Scan(_) | Plan::Values { .. } | Plan::Shared(_) => &mut [],
            Plan::Filter { input, .. }
            | Plan::Project { input, .. }
            | Plan::Aggregate { input, .. }
            | Plan::Sort { input, .. }
            | Plan::Limit { input, .. }
            | Plan::Fetch { input, .. } => std::slice::from_mut(input),
            Plan::Union { inputs } | Plan::Merge { inputs, .. } => inputs,
        }
    }

    fn map_inputs(mut self, mut change: impl FnMut(Plan) -> quern_store::Result<Plan>) -> quern_store::Result<Plan> {
        for input in self.inputs_mut() {
            *input = change(std::mem::replace(input, Plan::Union { inputs: Vec::new() }))?;
        }
        Ok(self)
    }
}
