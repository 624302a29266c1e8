//! Evaluates a lowered expression on members that are in memory, a column at a time and on the pool.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use quern_engine::expr::{Expr, Kind};
use quern_store::{Batch, Result, Type, Value};

use super::{Lowering, Nulls, Sym};
use crate::run::{Loop, Runtime, Scope};
use crate::syntax::Node;
use crate::value::{Column, Ids, Name, Names};

/// The most and the least rows of one job.
const STEP: usize = 16 << 10;
const SHORT_STEP: usize = 2 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Root {
    Members,
    Position,
    Made(usize),
    /// By the address of the aggregate's call.
    Computed(usize),
}

/// Where a loop has a value for each member.
#[derive(Clone, PartialEq)]
pub struct Path {
    root: Root,
    fields: Vec<Name>,
}

impl Path {
    pub fn of(root: Root) -> Path {
        Path { root, fields: Vec::new() }
    }

    pub fn then(&self, field: &Name) -> Path {
        Path { root: self.root, fields: self.fields.iter().chain([field]).cloned().collect() }
    }

    fn read(&self, members: &Loop) -> Option<Column> {
        let root = match self.root {
            Root::Members => members.seq.members(),
            Root::Position => Column::count(members.before as i64 + 1, members.seq.len()),
            Root::Made(field) => members.made.as_ref()?.column(field).ok()?,
            Root::Computed(call) => members.computed.iter().find(|(known, _)| *known == call)?.1.clone(),
        };
        self.fields.iter().try_fold(root, |column, name| column.field(name).ok())
    }
}

/// The columns that an expression has been lowered for, in the order of their numbers.
pub struct Inputs<'a> {
    pub members: &'a Loop,
    columns: Vec<(Path, Type, ArrayRef)>,
}

impl<'a> Inputs<'a> {
    pub fn new(members: &'a Loop) -> Inputs<'a> {
        Inputs { members, columns: Vec::new() }
    }

    pub fn made_names(&self) -> Vec<Name> {
        self.members.made.iter().flat_map(|made| made.names().to_vec()).take(self.members.defined.get()).collect()
    }

    pub fn bind(&mut self, path: Path) -> Option<Sym> {
        if !self.columns.iter().any(|(known, ..)| *known == path) {
            let column = path.read(self.members)?;
            let Some((array, ty)) = column.typed() else { return Some(Sym::Aligned(path, column.names())) };
            self.columns.push((path.clone(), ty, array));
        }
        let (number, (_, ty, array)) = self.columns.iter().enumerate().find(|(_, (known, ..))| *known == path)?;
        Some(Sym::new(Expr::column(number, *ty), Nulls::possible_if(array.null_count() > 0)))
    }
}

/// An expression that serves for any members whose columns are like those that it was lowered for.
pub struct Vectorized {
    names: Option<Names>,
    /// With whether the column may have nulls.
    inputs: Vec<(Path, Type, bool)>,
    sym: Sym,
}

/// Roughly the work that a condition is for each row.
fn cost(condition: &Expr) -> usize {
    let own = match condition.kind {
        Kind::Like(..) | Kind::Map(..) => 20,
        Kind::Call(..) | Kind::In(..) => 4,
        Kind::Column(_) if condition.ty == Type::Text => 5,
        _ => 1,
    };
    own + condition.children().into_iter().map(cost).sum::<usize>()
}

/// The rows that pass all the terms. Once few are left, later terms see only those.
fn passing(terms: &[Expr], batch: &Batch, first: u32) -> Result<Vec<u32>> {
    let mut rows: Option<Vec<u32>> = None;
    for term in terms {
        rows = Some(match rows {
            None => term.select(batch)?.set_indices_u32().collect(),
            Some(rows) if 4 * rows.len() > batch.rows && !term.can_fail() => {
                let passes = term.select(batch)?;
                rows.into_iter().filter(|&row| passes.value(row as usize)).collect()
            }
            Some(rows) if rows.is_empty() => return Ok(rows),
            Some(rows) => {
                let is_read =
                    |number: usize| term.any(&|part| matches!(part.kind, Kind::Column(column) if column == number));
                let few = |(number, column): (usize, &ArrayRef)| match is_read(number) {
                    true => quern_store::take(column, &rows, None),
                    false => Ok(Value::Null.repeat(Type::Null.physical(), rows.len())),
                };
                let few = Batch::new(batch.columns.iter().enumerate().map(few).collect::<Result<_>>()?, rows.len());
                term.select(&few)?.set_indices().map(|at| rows[at]).collect()
            }
        });
    }
    Ok(rows.unwrap_or_default().into_iter().map(|row| first + row).collect())
}

impl Vectorized {
    /// Also gives the columns of these members. `scope` is where the loop over them stands.
    pub async fn new(scope: &Scope, members: &Loop, node: &Node, is_condition: bool) -> Option<(Vectorized, Batch)> {
        let mut lowering = Lowering::in_memory(scope, members)?;
        let sym = if is_condition {
            Sym::new(lowering.condition(node).await?, Nulls::MeanFalse)
        } else {
            lowering.value(node).await?
        };
        let columns = lowering.inputs?.columns;
        let inputs = columns.iter().map(|(path, ty, array)| (path.clone(), *ty, array.null_count() > 0)).collect();
        let batch = Batch::new(columns.into_iter().map(|(.., array)| array).collect(), members.seq.len());
        Some((Vectorized { names: members.seq.view().names(), inputs, sym }, batch))
    }

    /// The columns of other members, if they are like those.
    pub fn bind(&self, members: &Loop) -> Option<Batch> {
        (self.names == members.seq.view().names()).then_some(())?;
        let read = |(path, ty, is_nullable): &(Path, Type, bool)| {
            path.read(members)?
                .typed()
                .filter(|(array, own)| own == ty && (*is_nullable || array.null_count() == 0))
                .map(|(array, _)| array)
        };
        Some(Batch::new(self.inputs.iter().map(read).collect::<Option<_>>()?, members.seq.len()))
    }

    async fn in_steps<T: Send + 'static>(
        runtime: &Runtime,
        batch: &Batch,
        step: usize,
        work: impl Fn(&Batch, u32) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        let (work, mut done) = (Arc::new(work), Vec::new());
        // The memory that the results take is looked at between waves.
        for wave in (0..batch.rows).step_by(64 * step) {
            let job = |first: usize| {
                let (work, part) = (work.clone(), batch.slice(first, step.min(batch.rows - first)));
                move || work(&part, first as u32)
            };
            done.extend(runtime.call.map((wave..batch.rows.min(wave + 64 * step)).step_by(step).map(job)).await?);
            runtime.breathe().await?;
        }
        Ok(done)
    }

    pub async fn values(&self, runtime: &Runtime, members: &Loop, batch: &Batch) -> Result<Column> {
        let expr = match &self.sym {
            Sym::Aligned(path, _) => return Ok(path.read(members).expect("it was read when it was bound")),
            Sym::Constant(value) if value.is_null() => return Ok(Column::nulls(batch.rows)),
            Sym::Constant(value) => {
                return Column::from(vec![value.clone()]).compact().take(&vec![0; batch.rows].into());
            }
            Sym::Scalar(scalar) => scalar.expr(),
            Sym::Row(_, row) => row.clone(),
            Sym::Record(_) => unreachable!("only the rows of a plan are made of expressions"),
        };
        let ty = expr.ty;
        let array = match expr.kind {
            Kind::Column(column) => batch.columns[column].clone(),
            _ => {
                // A cursor's batch is not shared out, since the pool is busy reading the next ones.
                let jobs = if members.seq.view().passing().is_some() { 1 } else { 2 * runtime.call.threads() };
                let step = batch.rows.div_ceil(jobs).clamp(SHORT_STEP, STEP);
                let parts = Vectorized::in_steps(runtime, batch, step, move |part, _| {
                    Ok(Batch::new(vec![expr.eval(part)?], part.rows))
                })
                .await?;
                runtime.database.make_room(parts.iter().map(Batch::bytes).sum())?;
                Batch::concat(&parts)?.columns.remove(0)
            }
        };
        Ok(if let Sym::Row(table, _) = &self.sym {
            Column::Records(table.clone(), Ids::from_array(&array))
        } else {
            Column::Typed(array, ty)
        })
    }

    /// The members for which a condition holds.
    pub async fn select(&self, runtime: &Runtime, batch: &Batch) -> Result<Ids> {
        let mut terms = match self.sym.truth().expect("it was lowered as a condition") {
            Expr { kind: Kind::And(terms), .. } => terms,
            only => vec![only],
        };
        // The cheapest go first, but none passes one that can fail.
        terms.split_mut(|term| term.can_fail() || term.is_volatile()).for_each(|free| free.sort_by_cached_key(cost));
        Ok(Vectorized::in_steps(runtime, batch, STEP, move |part, first| passing(&terms, part, first))
            .await?
            .concat()
            .into())
    }
}
