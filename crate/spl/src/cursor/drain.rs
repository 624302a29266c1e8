//! Decides how a cursor is read: how much of it, of its channels and of its sink becomes plans.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures::FutureExt;
use quern_engine::plan::Plan;
use quern_store::Result;

use super::reader::{Planned, Reader};
use super::{Channel, MANY, Progress, Sink, State, Step};
use crate::lower::{Layout, Relation, Shape, Sym};
use crate::rows::gather;
use crate::run::Runtime;
use crate::value::{Name, Val};

type Taps = Vec<(Rc<Channel>, Relation)>;

/// Lowers steps for as long as the rows can still be given as columns, and returns how many. With `taps`, the rows
/// that reach each channel are added to it.
pub async fn lower_steps(relation: &mut Relation, steps: &[Rc<Step>], mut taps: Option<&mut Taps>) -> usize {
    for (done, step) in steps.iter().enumerate() {
        match (step.tap(), &mut taps) {
            (Some(channel), Some(taps)) if channel.is_fresh() => taps.push((channel.clone(), relation.clone())),
            _ => {
                match step.lower(relation).await.filter(|lowered| lowered.row.lay_out(true, &mut Vec::new()).is_some())
                {
                    Some(lowered) => *relation = lowered,
                    None => return done,
                }
            }
        }
    }
    steps.len()
}

/// The rows of an unread cursor, if every step can be lowered.
pub async fn whole(state: &State, is_ordered: bool) -> Result<Option<Relation>> {
    if !matches!(state.progress, Progress::Unread) || state.steps.iter().any(|step| step.tap().is_some()) {
        return Ok(None);
    }
    let Some(mut relation) = state.origin.relation(is_ordered).await? else { return Ok(None) };
    for step in &state.steps {
        let Some(lowered) = step.lower(&relation).await else { return Ok(None) };
        relation = lowered;
    }
    Ok(Some(relation))
}

/// A plan, and what its rows are.
pub struct Route {
    plan: Plan,
    pub layout: Layout,
    /// They are what the sink asked for in place of the cursor's rows.
    pub is_shortcut: bool,
}

impl Route {
    /// `rest` are the steps between the relation and the sink.
    pub async fn new(relation: &Relation, rest: &[Rc<Step>], sink: Option<&mut (dyn Sink + '_)>) -> Route {
        let needed = sink.as_ref().map_or(Some(BTreeSet::new()), |sink| sink.needs());
        if let Some(sink) = sink.filter(|_| rest.is_empty())
            && let Some((plan, layout)) = sink.shortcut(relation).await
        {
            return Route { plan, layout, is_shortcut: true };
        }
        Route::of_rows(relation, rest, needed)
    }

    /// Fields that nothing reads are not read from storage, and are null.
    fn of_rows(relation: &Relation, rest: &[Rc<Step>], needed: Option<BTreeSet<Name>>) -> Route {
        let mut relation = relation.clone();
        if let (Sym::Record(shape), Some(needed)) =
            (&relation.row, rest.iter().rev().fold(needed, |needed, step| step.needs(needed)))
        {
            let field = |(name, field): (&Name, &Sym)| {
                if needed.contains(name) { field.clone() } else { Sym::Constant(Val::Null) }
            };
            relation.row = Sym::Record(Rc::new(Shape {
                fields: shape.names.iter().zip(&shape.fields).map(field).collect(),
                ..Shape::clone(shape)
            }));
        }
        let (plan, layout) = relation.laid_out(Vec::new()).expect("an ordered relation's rows can be laid out");
        Route { plan, layout, is_shortcut: false }
    }

    /// Gives a sink the rows of its shortcut.
    pub async fn deliver(&self, runtime: &Runtime, mut rows: quern_engine::Cursor, sink: &mut dyn Sink) -> Result<()> {
        let mut batches = Vec::new();
        while let Some(batch) = rows.next().await? {
            batches.push(self.layout.read_batch(batch)?);
            runtime.breathe().await?;
        }
        sink.take_shortcut(gather(runtime, batches, true)?).await
    }

    fn open(&self, runtime: &Runtime) -> Result<quern_engine::Cursor> {
        quern_engine::Cursor::open(&runtime.database, self.plan.clone(), runtime.call.clone())
    }

    fn reader(&self, rows: quern_engine::Cursor, rest: &[Rc<Step>]) -> Reader {
        rest.iter().cloned().fold(Reader::new(Box::new(Planned(rows, self.layout.clone())), false), Reader::then)
    }
}

/// Begins to read a cursor row by row, so that its channels get just the rows that are read.
pub async fn start(state: &mut State, runtime: &Rc<Runtime>, needed: Option<BTreeSet<Name>>) -> Result<Reader> {
    let Some(mut relation) = state.origin.relation(true).await? else {
        let first = Reader::new(state.origin.clone().open().await?, state.has_exact_inputs());
        return Ok(state.steps.iter().cloned().fold(first, Reader::then));
    };
    state.spend();
    let rest = &state.steps[lower_steps(&mut relation, &state.steps, None).await..];
    let route = Route::of_rows(&relation, rest, needed);
    Ok(route.reader(route.open(runtime)?, rest))
}

async fn pour(runtime: &Runtime, reader: &mut Reader, sink: &mut dyn Sink) -> Result<()> {
    while let Some(rows) = reader.next(16 * MANY).await? {
        sink.push(rows).await?;
        runtime.breathe().await?;
    }
    Ok(())
}

/// Reads a cursor to its end. Its channels and its sink then each get a plan, and all go through the table together.
pub async fn drain(state: &mut State, runtime: &Rc<Runtime>, sink: &mut dyn Sink) -> Result<()> {
    if !sink.is_ordered()
        && let Some(relation) = whole(state, false).await?
        && let Some((plan, layout)) = sink.shortcut(&relation).await
    {
        let route = Route { plan, layout, is_shortcut: true };
        state.spend();
        return route.deliver(runtime, route.open(runtime)?, sink).await;
    }
    let relation = if let Progress::Unread = state.progress { state.origin.relation(true).await? } else { None };
    let Some(mut relation) = relation else {
        let Some(reader) = state.reader(runtime, sink.needs()).await? else { return Ok(()) };
        return pour(runtime, reader, sink).await;
    };
    state.spend();
    let (mut taps, mut branches) = (Vec::new(), Vec::new());
    let rest = &state.steps[lower_steps(&mut relation, &state.steps, Some(&mut taps)).await..];
    let route = Route::new(&relation, rest, Some(&mut *sink)).await;
    while let Some((channel, relation)) = taps.pop() {
        branches.push((channel.route(relation, &mut taps).await?, channel));
    }
    let own = async |rows: quern_engine::Cursor| match route.is_shortcut {
        true => route.deliver(runtime, rows, sink).await,
        false => pour(runtime, &mut route.reader(rows, rest), sink).await,
    };
    if branches.is_empty() {
        return { own }(route.open(runtime)?).await;
    }
    let plans = branches
        .iter()
        .map(|((route, _), _)| route)
        .chain([&route])
        .map(|route| (route.plan.clone(), runtime.call.clone()));
    let mut cursors = quern_engine::Cursor::open_together(&runtime.database, plans.collect())?;
    let mut own = own;
    let last = own(cursors.pop().expect("it was opened last")).boxed_local();
    let others = branches
        .iter()
        .zip(cursors)
        .map(|(((route, stage), channel), rows)| channel.receive(route, *stage, rows).boxed_local());
    runtime.together(others.chain([last]).collect(), usize::MAX).await.map(drop)
}
