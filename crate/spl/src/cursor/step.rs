//! The operations that attach to a cursor or a channel: each as a change to a plan, and as work on batches.

use std::collections::BTreeSet;
use std::rc::Rc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use quern_store::Result;

use super::{Channel, MANY};
use crate::lower::{Lowering, Relation, Shape, Sym};
use crate::rows::{Dimension, Extension, Fields, ForeignKey, Grouping, Groups, Pass, Runs, Switch, gather};
use crate::run::{Loop, Scope};
use crate::syntax::Node;
use crate::value::{Column, Ids, Name, Seq, Val};

/// A table that need not fit in memory, and whose rows can be found by key.
#[async_trait(?Send)]
pub trait Keyed {
    /// The rows in which `fields` have one of the keys.
    async fn rows_with(&self, fields: &[Name], keys: &[Column], needed: Option<BTreeSet<Name>>) -> Result<Column>;
}

pub enum Operation {
    /// With the channel that gets the other rows.
    Select(Rc<Node>, Option<Rc<Channel>>),
    Map(Rc<Node>),
    Flatten(Rc<Node>),
    Build(Fields),
    BuildForEach(Rc<Node>, Fields),
    Run(Rc<Node>),
    Switch(Switch),
    Join(ForeignKey),
    LookUp(Extension, Rc<dyn Keyed>, Vec<Name>),
    Group {
        keys: Fields,
        grouping: Grouping,
        outputs: Option<Fields>,
        gives_first: bool,
    },
    Tap(Rc<Channel>),
    /// Evaluated once for each batch, which is `~`.
    EachBatch(Rc<Node>),
}

pub struct Step {
    scope: Scope,
    /// The function, for errors.
    name: &'static str,
    operation: Operation,
}

impl Step {
    pub fn new(scope: &Scope, name: &'static str, operation: Operation) -> Step {
        let step = Step { scope: scope.kept(), name, operation };
        step.add_feeder();
        step
    }

    fn channel(&self) -> Option<&Rc<Channel>> {
        if let Operation::Tap(channel) | Operation::Select(_, Some(channel)) = &self.operation {
            Some(channel)
        } else {
            None
        }
    }

    pub fn add_feeder(&self) {
        self.channel().inspect(|channel| channel.add_feeder());
    }

    pub fn tap(&self) -> Option<&Rc<Channel>> {
        self.channel().filter(|_| matches!(self.operation, Operation::Tap(_)))
    }

    pub fn nodes(&self) -> Vec<&Rc<Node>> {
        match &self.operation {
            Operation::Select(node, _)
            | Operation::Map(node)
            | Operation::Flatten(node)
            | Operation::Run(node)
            | Operation::EachBatch(node) => vec![node],
            Operation::Build(fields) => fields.nodes.iter().collect(),
            Operation::BuildForEach(inner, fields) => fields.nodes.iter().chain([inner]).collect(),
            Operation::Join(ForeignKey { extension, .. }) | Operation::LookUp(extension, ..) => {
                extension.keys.iter().chain(&extension.fields.nodes).collect()
            }
            Operation::Group { keys, outputs, .. } => {
                keys.nodes.iter().chain(outputs.iter().flat_map(|outputs| &outputs.nodes)).collect()
            }
            Operation::Switch(_) | Operation::Tap(_) => Vec::new(),
        }
    }

    /// The same step, with the names in it read where they are now.
    pub fn within(self, scope: &Scope) -> Step {
        Step { scope: scope.kept(), ..self }
    }

    /// Adds the names of the fields that it may read.
    pub fn mentions(&self, names: &mut BTreeSet<Name>) -> bool {
        if let Operation::Switch(switch) = &self.operation {
            names.insert(switch.field.clone());
        }
        self.nodes().into_iter().fold(true, |is_all, node| node.mentions(names) & is_all)
    }

    pub fn has_effects(&self) -> bool {
        self.channel().is_some() || self.nodes().iter().any(|node| node.has_effects)
    }

    /// The fields that its rows must have for those after it to have the ones `needed`. `None` stands for all.
    pub fn needs(&self, needed: Option<BTreeSet<Name>>) -> Option<BTreeSet<Name>> {
        let mut names = match &self.operation {
            _ if self.channel().is_some() => return None,
            Operation::Build(Fields { extends: false, .. })
            | Operation::BuildForEach(..)
            | Operation::Map(_)
            | Operation::Flatten(_) => BTreeSet::new(),
            _ => needed?,
        };
        self.mentions(&mut names).then_some(names)
    }

    pub async fn lower(&self, relation: &Relation) -> Option<Relation> {
        let (scope, mut relation) = (&self.scope, relation.clone());
        let mut lowering = Lowering::new(scope, &relation.row)?;
        match &self.operation {
            Operation::Select(condition, None) => relation.filter(lowering.condition(condition).await?),
            Operation::Map(node) => relation.row = lowering.value(node).await?,
            Operation::Build(fields) => relation.row = fields.lower(scope, &relation.row).await?,
            Operation::Switch(switch) => switch.lower(scope.runtime(), &mut relation).await?,
            Operation::Join(key) => key.lower(scope, &mut relation).await?,
            Operation::Run(steps) => {
                for (field, value) in steps.assignments(scope)? {
                    let Sym::Record(shape) = &relation.row else { return None };
                    let mut shape = Shape::clone(shape);
                    let field =
                        shape.names.iter().position(|name| *name == field.name).filter(|_| shape.present.is_none())?;
                    shape.fields[field] = Lowering::new(scope, &relation.row)?.value(value).await?;
                    relation.row = Sym::Record(Rc::new(shape));
                }
            }
            _ => return None,
        }
        Some(relation)
    }
}

/// A step at work.
pub struct Stage {
    step: Rc<Step>,
    pass: Pass,
    /// Rows that wait for later ones.
    waiting: Vec<Column>,
    runs: Option<Runs>,
    /// The keys of the group that is still open, and the way through the groups.
    open_keys: Vec<Column>,
    groups: Pass,
    /// The rows that have been looked up.
    looked_up: usize,
}

impl Stage {
    pub fn new(step: Rc<Step>) -> Stage {
        let (pass, groups) = (Pass::new(&step.scope), Pass::new(&step.scope));
        Stage { step, pass, groups, waiting: Vec::new(), runs: None, open_keys: Vec::new(), looked_up: 0 }
    }

    /// An offset can reach any row, so a step that has one waits for them all.
    fn needs_all(&self) -> bool {
        !matches!(self.step.operation, Operation::EachBatch(_)) && self.step.nodes().iter().any(|node| node.has_offsets)
    }

    fn waiting_rows(&self) -> usize {
        self.waiting.iter().map(Column::len).sum()
    }

    fn take_waiting(&mut self, stays: bool) -> Result<Column> {
        gather(self.pass.runtime(), std::mem::take(&mut self.waiting), stays)
    }

    pub fn apply(&mut self, rows: Column) -> LocalBoxFuture<'_, Result<Column>> {
        async move {
            // Each look-up may read all of its table, so they take ever more rows at once.
            let is_look_up = matches!(self.step.operation, Operation::LookUp(..));
            let outcome =
                if self.needs_all() || is_look_up && self.waiting_rows() + rows.len() < self.looked_up.min(16 * MANY) {
                    rows.detached().map(|rows| self.waiting.push(rows)).map(|()| Column::default())
                } else if is_look_up {
                    self.waiting.push(rows);
                    self.flush().await
                } else {
                    self.work(rows).await
                };
            self.pass.runtime().breathe().await?;
            outcome.map_err(|error| self.step.scope.blame(error, self.step.name))
        }
        .boxed_local()
    }

    async fn flush(&mut self) -> Result<Column> {
        let rows = self.take_waiting(false)?;
        if rows.len() == 0 { Ok(rows) } else { self.work(rows).await }
    }

    /// The rows that were held back.
    pub fn finish(&mut self) -> LocalBoxFuture<'_, Result<Column>> {
        async move {
            let outcome = async {
                let is_grouping = matches!(self.step.operation, Operation::Group { .. });
                let rows = if is_grouping && !self.needs_all() { Column::default() } else { self.flush().await? };
                if let Some(channel) = self.step.channel() {
                    channel.end_feed().await?;
                }
                if !is_grouping || self.waiting_rows() == 0 {
                    return Ok(rows);
                }
                let (last, keys) = (self.take_waiting(true)?, std::mem::take(&mut self.open_keys));
                self.runs = None;
                gather(
                    &self.step.scope.frame.runtime.clone(),
                    vec![rows, self.groups_of(&last, vec![0], keys).await?],
                    false,
                )
            };
            outcome.await.map_err(|error| self.step.scope.blame(error, self.step.name))
        }
        .boxed_local()
    }

    async fn work(&mut self, rows: Column) -> Result<Column> {
        let (step, members) = (self.step.clone(), self.pass.next(&rows));
        let (pass, runtime) = (&self.pass, step.scope.runtime());
        match &step.operation {
            Operation::Select(condition, others) => {
                let passing = pass.select(&members, condition).await?;
                if let Some(channel) = others {
                    channel.feed(rows.narrow(&passing.complement(rows.len()))?).await?;
                }
                rows.narrow(&passing)
            }
            Operation::Map(node) => pass.values(&members, node).await,
            Operation::Flatten(node) => pass.values(&members, node).await?.flattened(runtime),
            Operation::Build(fields) => fields.build(pass, members, true).await,
            Operation::BuildForEach(inner, fields) => fields.build_for_each(pass, members, inner).await,
            Operation::Run(steps) => pass.run(&members, steps).await.map(|()| members.seq.members()),
            Operation::Switch(switch) => switch.apply(runtime, &rows).await,
            Operation::Join(key) => key.apply(pass, &rows, true).await,
            Operation::LookUp(extension, table, fields) => {
                let (keys, mut needed) =
                    (pass.columns(&members, &extension.keys).await?, fields.iter().cloned().collect());
                let is_all = extension.fields.mentions(&mut needed);
                let found = table.rows_with(fields, &keys, is_all.then_some(needed)).await?;
                self.looked_up += rows.len();
                extension
                    .apply(
                        &step.scope,
                        &rows,
                        &keys,
                        &Dimension { seq: Seq::new(found), fields: Some(fields.clone()) },
                        true,
                    )
                    .await
            }
            Operation::Group { keys, grouping, .. } => {
                let keys = pass.columns(&members, &keys.nodes).await?;
                self.group(rows, &keys, *grouping).await
            }
            Operation::Tap(channel) => channel.feed(rows.copied()).await.map(|()| rows),
            Operation::EachBatch(node) => {
                let batch = Val::Seq(Seq::table(gather(runtime, vec![rows.clone()], true)?));
                step.scope.inside(Loop::over(Seq::new(vec![batch].into()))).eval(node).await.map(|_| rows)
            }
        }
    }

    /// The groups that these rows close.
    async fn group(&mut self, rows: Column, keys: &[Column], grouping: Grouping) -> Result<Column> {
        let (_, mut firsts) =
            self.runs.get_or_insert_with(|| Runs::new(grouping)).add(self.pass.runtime(), keys, rows.len()).await?;
        let Some(last) = firsts.pop().map(|last| last as usize) else {
            self.waiting.push(rows.detached()?);
            return Ok(Column::default());
        };
        let waited = self.waiting_rows() as u32;
        let starts = (waited > 0).then_some(0).into_iter().chain(firsts.iter().map(|first| waited + first)).collect();
        let (earlier, firsts) = (
            std::mem::replace(&mut self.open_keys, keys.iter().map(|key| key.slice(last, last + 1)).collect()),
            Ids::from(firsts),
        );
        let closed = |(number, key): (usize, &Column)| {
            Column::concat(&[earlier.get(number).cloned().unwrap_or_default(), key.take(&firsts)?])
        };
        let keys = keys.iter().enumerate().map(closed).collect::<Result<_>>()?;
        self.waiting.push(rows.slice(0, last));
        let whole = self.take_waiting(true)?;
        self.waiting.push(rows.slice(last, rows.len()).detached()?);
        if whole.len() == 0 { Ok(whole) } else { self.groups_of(&whole, starts, keys).await }
    }

    async fn groups_of(&self, rows: &Column, mut starts: Vec<u32>, values: Vec<Column>) -> Result<Column> {
        let Operation::Group { keys, outputs, gives_first, .. } = &self.step.operation else {
            unreachable!("only a grouping has groups")
        };
        starts.push(rows.len() as u32);
        let groups = Groups { rows: Ids::first(rows.len()), starts };
        match outputs {
            Some(outputs) => groups.records(&self.groups, rows, (keys, values), outputs, true).await,
            None if *gives_first => rows.take(&groups.firsts()),
            None => groups.sequences(rows),
        }
    }
}
