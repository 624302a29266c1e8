//! `sortx` and `groupx`, whose results need not fit in memory.

use std::rc::Rc;

use async_trait::async_trait;
use quern_engine::exec::Temporary;
use quern_engine::plan::Plan;
use quern_store::{Batch, Result, Type, bail};

use super::origins::Lowered;
use super::reader::Planned;
use super::{Cursor, Members, Merged, Origin, Sink, Source, Windows};
use crate::lower::{self, Layout, Lowering, Relation};
use crate::rows::{Pass, SortKeys, Summary, Totals, gather, sorted_rows};
use crate::run::Scope;
use crate::syntax::Node;
use crate::value::{Column, Name, Names, Seq, Val};

/// Rows in temporary files. A new file starts whenever a column needs a wider type.
#[derive(Default)]
struct Spool {
    done: Vec<Plan>,
    /// The layout's first field is the rows, and the others are their keys.
    open: Option<(Layout, Temporary)>,
}

impl Spool {
    async fn push(&mut self, scope: &Scope, rows: &Column, keys: &[Column]) -> Result<()> {
        let mut arrays = Vec::new();
        let mut fields = vec![Layout::of_values(rows, true, &mut arrays)?];
        for key in keys {
            let (array, ty) = key.clone().into_keys()?.to_array()?;
            arrays.push(array);
            fields.push(Layout::Value(ty));
        }
        let own = Layout::Record { names: Names::default(), key: Vec::new(), fields };
        let Some(layout) = self.open.as_ref().map_or(Some(own.clone()), |(layout, _)| layout.merge(&own)) else {
            bail!(
                Memory,
                "the rows do not fit in memory, and cannot be put in a file since their fields differ; use new() first"
            );
        };
        if let Some((_, file)) = self.open.take_if(|(earlier, _)| earlier.types() != layout.types()) {
            self.done.push(Plan::scan(file.finish().await?));
        }
        let (known, file) = self
            .open
            .get_or_insert_with(|| (layout.clone(), Temporary::new(&layout.types(), &scope.runtime().context())));
        file.push(Batch::new(layout.convert(&own, &arrays)?, rows.len())).await?;
        *known = layout;
        Ok(())
    }

    async fn sorted(mut self, keys: &SortKeys) -> Result<Relation> {
        let Some((layout @ Layout::Record { .. }, file)) = self.open else {
            unreachable!("a spool is begun with rows")
        };
        self.done.push(Plan::scan(file.finish().await?));
        let (plan, first_key) =
            (lower::union(self.done.into_iter(), &layout.types())?, layout.types().len() - keys.nodes.len());
        let ordered = |(place, column): (usize, quern_engine::expr::Expr)| {
            if place >= first_key && column.ty == Type::Any { lower::sortable(column) } else { column }
        };
        let exprs = plan.columns().into_iter().enumerate().map(ordered).collect();
        let Layout::Record { fields, .. } = &layout else { unreachable!("it was matched above") };
        Ok(Relation::of_layout(keys.sort(plan.project(exprs), first_key), &fields[0]))
    }
}

pub struct SortX {
    pass: Pass,
    keys: SortKeys,
    /// Batches, each with its keys.
    held: Vec<(Column, Vec<Column>)>,
    bytes: usize,
    spool: Option<Spool>,
}

impl SortX {
    pub fn new(scope: &Scope, keys: SortKeys) -> SortX {
        SortX { pass: Pass::new(scope), keys, held: Vec::new(), bytes: 0, spool: None }
    }

    async fn lower(&self, input: &Cursor) -> Result<Option<Relation>> {
        let Some(relation) = input.relation(true).await? else { return Ok(None) };
        let sorted = async {
            let (mut lowering, mut keys) = (Lowering::new(&self.pass.scope, &relation.row)?, Vec::new());
            for node in &self.keys.nodes {
                keys.push(lowering.value(node).await?.scalar()?.expr());
            }
            let (plan, layout) = relation.laid_out(keys)?;
            Some(Relation::of_layout(self.keys.sort(plan, layout.types().len()), &layout))
        };
        Ok(sorted.await)
    }

    pub async fn of(mut self, input: &Cursor) -> Result<Val> {
        let Some(sorted) = self.lower(input).await? else { return input.drain(&mut self).await };
        input.spend().await?;
        Ok(Cursor::new(&self.pass.scope.frame.runtime, Rc::new(Lowered(sorted)), 1)?.into())
    }

    async fn cursor(&mut self) -> Result<Rc<Cursor>> {
        let runtime = &self.pass.scope.frame.runtime;
        if let Some(spool) = self.spool.take() {
            return Cursor::new(runtime, Rc::new(Lowered(spool.sorted(&self.keys).await?)), 1);
        }
        let (batches, keys): (Vec<Column>, Vec<Vec<Column>>) = std::mem::take(&mut self.held).into_iter().unzip();
        let keys = (0..self.keys.nodes.len())
            .map(|key| Column::concat(&keys.iter().map(|own| own[key].clone()).collect::<Vec<_>>()));
        let order = sorted_rows(runtime, &keys.collect::<Result<Vec<_>>>()?, &self.keys.directions).await?;
        Cursor::new(runtime, Rc::new(Members(gather(runtime, batches, false)?.take(&order)?)), 1)
    }
}

#[async_trait(?Send)]
impl Sink for SortX {
    async fn push(&mut self, rows: Column) -> Result<()> {
        if self.keys.nodes.iter().any(|node| node.has_offsets) {
            bail!(Unsupported, "a key of sortx cannot have an offset; compute it with derive first");
        }
        let (keys, rows) = (self.pass.columns(&self.pass.next(&rows), &self.keys.nodes).await?, rows.detached()?);
        // Rows that are in memory anyway stay there, and keep their identity.
        if let Some((table, _)) = rows.passing() {
            self.bytes += (0..table.names().len())
                .map(|field| table.column(field).map_or(0, |values| values.bytes()))
                .sum::<usize>();
        } else if !matches!(rows, Column::Records(..)) {
            self.bytes += rows.bytes();
        }
        self.held.push((rows, keys));
        if self.bytes > self.pass.runtime().database.memory().limit() / 6 {
            for (rows, keys) in std::mem::take(&mut self.held) {
                self.spool.get_or_insert_default().push(&self.pass.scope, &rows, &keys).await?;
            }
        }
        Ok(())
    }

    async fn result(&mut self) -> Result<Val> {
        self.cursor().await.map(Val::from)
    }
}

/// The groups that fit are kept in memory. The rows of any others are sorted, and grouped as they are read back.
pub struct GroupX {
    totals: Totals,
    others: Option<SortX>,
}

/// The rows of a plan that has grouped and sorted them.
struct Grouped {
    plan: Plan,
    layout: Layout,
    summary: Summary,
    names: Vec<Name>,
}

struct GroupedRows(Planned, Rc<Grouped>);

/// Groups a cursor that is in the order of the keys.
struct Regrouped([Rc<Cursor>; 1], Summary);

struct RegroupedRows(Windows, Summary);

impl GroupX {
    pub fn new(summary: Summary) -> GroupX {
        GroupX { totals: Totals::new(summary), others: None }
    }

    pub async fn of(mut self, input: &Cursor) -> Result<Val> {
        let summary = self.totals.summary.clone();
        if let Some(relation) = input.relation(summary.is_ordered()).await?
            && let Some((plan, layout @ Layout::Record { .. }, names)) =
                summary.lower(&relation).await.filter(|(.., names)| !names.is_empty())
            && matches!(&layout, Layout::Record { fields, .. } if fields.iter().all(|field| matches!(field, Layout::Value(_))))
        {
            input.spend().await?;
            let (plan, runtime) = (
                SortKeys::ascending(summary.keys.nodes.clone()).sort(summary.key_filter(plan)?, 0),
                summary.scope.frame.runtime.clone(),
            );
            return Ok(Cursor::new(&runtime, Rc::new(Grouped { plan, layout, summary, names }), 1)?.into());
        }
        input.drain(&mut self).await
    }
}

#[async_trait(?Send)]
impl Sink for GroupX {
    async fn push(&mut self, rows: Column) -> Result<()> {
        let summary = &self.totals.summary;
        if summary.has_offsets() {
            bail!(Unsupported, "groupx cannot have an offset; compute it with derive first");
        } else if self.totals.groups() > summary.most_groups() {
            self.others
                .get_or_insert_with(|| SortX::new(&summary.scope, SortKeys::ascending(summary.keys.nodes.clone())));
        }
        let left_out = self.totals.add(&rows, self.others.is_some()).await?;
        match self.others.as_mut().filter(|_| left_out.len() > 0) {
            Some(others) => others.push(rows.narrow(&left_out)?).await,
            None => Ok(()),
        }
    }

    async fn result(&mut self) -> Result<Val> {
        let (table, summary) = (self.totals.finish().await?, &self.totals.summary);
        let (runtime, in_memory) = (&summary.scope.frame.runtime, Cursor::of(&summary.scope, &passing(&table).into())?);
        let Some(others) = &mut self.others else { return Ok(in_memory.into()) };
        let rest = Cursor::new(runtime, Rc::new(Regrouped([others.cursor().await?], summary.clone())), 1)?;
        let keys = SortKeys::ascending(
            table
                .members()
                .table()
                .map(|table| table.key_names())
                .unwrap_or_default()
                .iter()
                .map(Node::field)
                .collect(),
        );
        Ok(Cursor::new(
            runtime,
            Rc::new(Merged { scope: summary.scope.clone(), inputs: vec![in_memory, rest], keys, mode: None }),
            1,
        )?
        .into())
    }

    fn needs(&self) -> Option<std::collections::BTreeSet<Name>> {
        self.totals.summary.needs()
    }
}

/// The records of a table that nothing else knows.
fn passing(table: &Val) -> Column {
    if let Column::Records(table, ids) = table.members() {
        table.copy_of(ids).passing(true).into_records()
    } else {
        Column::default()
    }
}

#[async_trait(?Send)]
impl Origin for Grouped {
    async fn open(self: Rc<Self>) -> Result<Box<dyn Source>> {
        let runtime = self.summary.scope.runtime();
        let rows = quern_engine::Cursor::open(&runtime.database, self.plan.clone(), runtime.call.clone())?;
        Ok(Box::new(GroupedRows(Planned(rows, self.layout.clone()), self)))
    }
}

#[async_trait(?Send)]
impl Source for GroupedRows {
    async fn next(&mut self, wanted: usize) -> Result<Option<Column>> {
        let (Some(rows), Grouped { summary, names, .. }) = (self.0.next(wanted).await?, &*self.1) else {
            return Ok(None);
        };
        let (keys, values) = summary.split(&rows)?;
        Ok(Some(passing(&summary.records(names, keys, values, rows.len()).await?.into())))
    }
}

#[async_trait(?Send)]
impl Origin for Regrouped {
    async fn open(self: Rc<Self>) -> Result<Box<dyn Source>> {
        let keys = SortKeys::ascending(self.1.keys.nodes.clone());
        Ok(Box::new(RegroupedRows(Windows::new(&self.1.scope, [(self.0[0].clone(), keys)]), self.1.clone())))
    }
}

#[async_trait(?Send)]
impl Source for RegroupedRows {
    async fn next(&mut self, _: usize) -> Result<Option<Column>> {
        let (Some(window), mut totals) = (self.0.next().await?, Totals::new(self.1.clone())) else { return Ok(None) };
        totals.add_all(&Seq::new(window[0].0.clone())).await?;
        Ok(Some(passing(&totals.finish().await?)))
    }
}
