//! Evaluates expressions for the selected rows of a chunk.
//!
//! A part that depends on one column with few codes, such as `lower(city)` or `year(birthday)`, is worked out once for
//! each code and then looked up. That starts only when enough rows have come by to pay for it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arrow_array::ArrayRef;
use quern_store::column::Decoded;
use quern_store::selection::{Selection, total_rows};
use quern_store::{Batch, Result, take};

use super::source::Source;
use crate::expr::Expr;
use crate::plan::rewrite::{as_column, columns_of, intern, position, renumber, replace};

/// Expressions in terms of a table's columns, prepared once for a query.
pub struct Formulas {
    exprs: Vec<Expr>,
    plain: Program,
    /// The column of each part that could be looked up.
    tabular: Vec<usize>,
}

/// Expressions over a list of inputs.
struct Program {
    inputs: Vec<Input>,
    exprs: Vec<Expr>,
}

struct Input {
    column: usize,
    /// What to give for each code, in place of the column's value.
    table: Option<ArrayRef>,
}

/// The one column that an expression is a function of.
pub fn sole_column(expr: &Expr) -> Option<usize> {
    match columns_of([expr])[..] {
        [column] if !expr.is_volatile() => Some(column),
        _ => None,
    }
}

/// The value of `expr` for each code of its sole column and, if the column has nulls, for null. There is none if the
/// column has too many codes or some code fails: it may be one that no row in question has.
pub fn tabulate(expr: &Expr, column: usize, source: &Source) -> Option<ArrayRef> {
    let values = source.small_domain(column)?.every_value().ok()?;
    let rows = values.len() - usize::from(!source.column(column).has_nulls());
    let mut expr = expr.clone();
    renumber(&mut expr, &|_| 0);
    expr.eval(&Batch::new(vec![values.slice(0, rows)], rows)).ok()
}

impl Program {
    /// `table_for` may give a table for a part that is a function of one column.
    fn new(exprs: &[Expr], table_for: &mut dyn FnMut(&Expr, usize) -> Option<ArrayRef>) -> Program {
        let (mut exprs, mut parts, mut tables) = (exprs.to_vec(), Vec::new(), Vec::new());
        // Until the inputs are known, the tables are numbered down from the top.
        let mut look_up = |part: &Expr| {
            let column = sole_column(part).filter(|_| as_column(part).is_none())?;
            let index = intern(&mut parts, part.clone());
            if index == tables.len() {
                tables.push(Input { column, table: table_for(part, column) });
            }
            Some(if tables[index].table.is_some() { Expr::column(usize::MAX - index, part.ty) } else { part.clone() })
        };
        exprs.iter_mut().for_each(|expr| replace(expr, &mut look_up));
        let used = columns_of(&exprs);
        exprs.iter_mut().for_each(|expr| renumber(expr, &|column| position(&used, column)));
        let input = |&column: &usize| match tables.get(usize::MAX - column) {
            Some(Input { column, table }) => Input { column: *column, table: table.clone() },
            None => Input { column, table: None },
        };
        Program { inputs: used.iter().map(input).collect(), exprs }
    }

    fn run(&self, source: &Source, selections: &[Selection]) -> Result<Batch> {
        let mut decoded = Decoded::default();
        let read = |Input { column, table }: &Input| match table {
            Some(table) => take(table, &source.column(*column).read_codes(selections), None),
            None => source.column(*column).read_along(selections, &mut decoded),
        };
        let inputs = self.inputs.iter().map(read).collect::<Result<_>>()?;
        Expr::eval_all(&self.exprs, &Batch::new(inputs, total_rows(selections)))
    }
}

impl Formulas {
    pub fn new(exprs: Vec<Expr>) -> Arc<Formulas> {
        let mut tabular = Vec::new();
        let plain = Program::new(&exprs, &mut |_, column| {
            tabular.push(column);
            None
        });
        Arc::new(Formulas { exprs, plain, tabular })
    }

    pub fn exprs(&self) -> &[Expr] {
        &self.exprs
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.plain.inputs.iter().map(|input| input.column)
    }
}

/// [`Formulas`] at work on one chunk.
pub struct Evaluator {
    pub formulas: Arc<Formulas>,
    /// The codes that the tables would have, and the rows evaluated without them.
    codes: u64,
    rows: AtomicU64,
    with_tables: OnceLock<Program>,
}

impl Evaluator {
    pub fn new(formulas: &Arc<Formulas>, source: &Source) -> Evaluator {
        let domains = formulas.tabular.iter().filter_map(|&column| source.small_domain(column));
        let codes = domains.map(|domain| domain.top + 1).sum();
        Evaluator { formulas: formulas.clone(), codes, rows: AtomicU64::new(0), with_tables: OnceLock::new() }
    }

    pub fn evaluate(&self, source: &Source, selections: &[Selection]) -> Result<Batch> {
        let rows = total_rows(selections) as u64;
        let program = match self.with_tables.get() {
            Some(program) => program,
            None if self.codes == 0 || self.rows.fetch_add(rows, Relaxed) + rows < self.codes => &self.formulas.plain,
            None => {
                let build = || Program::new(&self.formulas.exprs, &mut |part, column| tabulate(part, column, source));
                self.with_tables.get_or_init(build)
            }
        };
        program.run(source, selections)
    }
}
