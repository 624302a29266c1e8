//! Evaluates expressions for every member: by the engine's kernels where there are many, and otherwise one by one.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use quern_engine::Cursor;
use quern_engine::plan::Plan;
use quern_store::{Batch, Result};

use crate::lower::{Layout, Vectorized};
use crate::run::{Loop, Runtime, Scope};
use crate::syntax::{Kind, Node};
use crate::value::{Column, Ids, Seq, Table, Val};

/// One function's way through a sequence, or through all the batches of a cursor.
pub struct Pass {
    pub scope: Scope,
    /// The members of earlier batches.
    before: Cell<usize>,
    sums: Rc<RefCell<Vec<(usize, Val)>>>,
    /// By the address of the node.
    lowered: RefCell<Vec<(usize, Rc<Vectorized>)>>,
}

impl Pass {
    pub fn new(scope: &Scope) -> Pass {
        Pass { scope: scope.clone(), before: Cell::new(0), sums: Rc::default(), lowered: RefCell::default() }
    }

    pub fn runtime(&self) -> &Runtime {
        self.scope.runtime()
    }

    /// The loop over the next members.
    pub fn over(&self, seq: &Seq) -> Loop {
        Loop {
            before: self.before.replace(self.before.get() + seq.len()),
            sums: self.sums.clone(),
            ..Loop::over(seq.clone())
        }
    }

    pub fn next(&self, members: &Column) -> Loop {
        self.over(&Seq::new(members.clone()))
    }

    pub fn is_large(&self, members: &Loop) -> bool {
        members.seq.len() >= self.runtime().least_lowered.max(1)
    }

    async fn vectorized(&self, members: &Loop, node: &Node, is_condition: bool) -> Option<(Rc<Vectorized>, Batch)> {
        let address = self.is_large(members).then(|| std::ptr::from_ref(node).addr())?;
        let known = self.lowered.borrow().iter().find(|(own, _)| *own == address).map(|(_, known)| known.clone());
        if let Some(bound) = known.and_then(|known| Some((known.clone(), known.bind(members)?))) {
            return Some(bound);
        }
        let (fresh, batch) = Vectorized::new(&self.scope, members, node, is_condition).await?;
        let mut lowered = self.lowered.borrow_mut();
        lowered.retain(|(own, _)| *own != address);
        Some((lowered.push_mut((address, Rc::new(fresh))).1.clone(), batch))
    }

    /// Gives `visit` the value for each of some members, until it answers false.
    pub async fn each(
        &self,
        members: &Loop,
        places: impl Iterator<Item = usize>,
        node: &Node,
        mut visit: impl FnMut(usize, Val) -> bool,
    ) -> Result<()> {
        let inner = self.scope.inside(members.clone());
        let at = &inner.innermost.as_ref().expect("it was just entered").at;
        for place in places {
            at.set(place);
            if !visit(place, inner.eval(node).await?) {
                break;
            }
            self.runtime().tick().await?;
        }
        Ok(())
    }

    pub async fn values(&self, members: &Loop, node: &Node) -> Result<Column> {
        if let Kind::Member(None) = node.kind {
            return Ok(members.seq.members());
        } else if self.is_large(members) {
            self.runtime().make_room(members.seq.len())?;
        }
        if let Some((vectorized, batch)) = self.vectorized(members, node, false).await {
            return vectorized.values(self.runtime(), members, &batch).await;
        }
        let mut values = Vec::with_capacity(members.seq.len());
        let keep = |_, value| {
            values.push(value);
            true
        };
        self.each(members, 0..members.seq.len(), node, keep).await?;
        Ok(if self.is_large(members) { Column::from(values).compact() } else { values.into() })
    }

    /// The values of several expressions. If any has effects, each member sees them all before the next sees any.
    pub async fn columns(&self, members: &Loop, nodes: &[Rc<Node>]) -> Result<Vec<Column>> {
        let mut columns = Vec::with_capacity(nodes.len());
        if nodes.len() > 1 && nodes.iter().any(|node| node.has_effects) {
            let rows = self.values(members, &Node::new(Kind::List(nodes.to_vec()))).await?;
            return Ok((0..nodes.len()).map(|at| rows.iter().map(|row| row.members().get(at)).collect()).collect());
        }
        for node in nodes {
            columns.push(self.values(members, node).await?);
        }
        Ok(columns)
    }

    /// The members for which a condition is true.
    pub async fn select(&self, members: &Loop, condition: &Node) -> Result<Ids> {
        if let Some((vectorized, batch)) = self.vectorized(members, condition, true).await {
            return vectorized.select(self.runtime(), &batch).await;
        }
        let mut passing = Vec::new();
        let keep = |at, value: Val| {
            passing.extend(value.is_true().then_some(at as u32));
            true
        };
        self.each(members, 0..members.seq.len(), condition, keep).await?;
        Ok(passing.into())
    }

    /// Evaluates expressions for their effects.
    pub async fn run(&self, members: &Loop, steps: &Rc<Node>) -> Result<()> {
        let all = members.seq.members();
        let assignments = self.plain_assignments(members, &all, steps);
        let Some(assignments) = assignments else { return self.each(members, 0..all.len(), steps, |_, _| true).await };
        for (field, value) in assignments {
            all.set_field(field, self.values(members, value).await?)?;
        }
        all.table().inspect(|table| self.runtime().watch_table(table));
        Ok(())
    }

    /// If the steps only set fields of the members, and no member's can depend on another's: those fields and values.
    fn plain_assignments<'a>(
        &self,
        members: &Loop,
        all: &Column,
        steps: &'a Rc<Node>,
    ) -> Option<Vec<(&'a str, &'a Node)>> {
        let Column::Records(table, Ids::Range { .. }) = all else { return None };
        fn reads_others(node: &Node) -> bool {
            !node.is_plain
                || matches!(node.kind, Kind::Field(..) | Kind::FieldAt(Some(_), _))
                || node.children().into_iter().any(|child| reads_others(child))
        }
        self.is_large(members).then_some(())?;
        steps
            .assignments(&self.scope)?
            .into_iter()
            .map(|(word, value)| {
                (table.find(&word.name).is_some() && (table.is_passing || !reads_others(value)))
                    .then_some((&*word.name, &**value))
            })
            .collect()
    }
}

impl Node {
    /// If this is nothing but `F=x,…`, where no `F` is a variable and no `x` has effects: each `F` and `x`.
    pub fn assignments(self: &Rc<Node>, scope: &Scope) -> Option<Vec<(&crate::syntax::Word, &Rc<Node>)>> {
        let steps = if let Kind::Steps(steps) = &self.kind { steps } else { std::slice::from_ref(self) };
        steps
            .iter()
            .map(|step| match &step.kind {
                Kind::Assign(target, None, value) if let Kind::Word(word) = &target.kind => {
                    (scope.frame.variable(word.slot).is_none() && !value.has_effects && !value.has_offsets)
                        .then_some((word, value))
                }
                _ => None,
            })
            .collect()
    }
}

impl Column {
    /// The members of each value in turn, as `|` sees them.
    pub fn flattened(&self, runtime: &Runtime) -> Result<Column> {
        let parts: Vec<Column> = self.iter().map(|value| value.members()).collect();
        runtime.make_room(crate::value::check_length(parts.iter().map(|part| part.len() as u64).sum())?)?;
        Column::concat(&parts)
    }

    /// The same rows for a channel, which may change them unseen if they are passing through.
    pub fn copied(&self) -> Column {
        self.passing().map_or(self.clone(), |(table, ids)| table.copy_of(ids.clone()).passing(true).into_records())
    }

    /// The table, if these are records that are passing through a cursor.
    pub fn passing(&self) -> Option<(&Rc<Table>, &Ids)> {
        if let Column::Records(table, ids) = self {
            (table.is_passing && !ids.has_none()).then_some((table, ids))
        } else {
            None
        }
    }

    /// Some of a cursor's rows. If they are passing through, they become a table of their own, whose fields can be set
    /// a column at a time.
    pub fn narrow(&self, places: &Ids) -> Result<Column> {
        match self.passing() {
            Some((table, ids)) if !places.is_whole(table.rows()) => {
                Ok(table.copy_of(ids.take(places)).passing(true).into_records())
            }
            _ => self.take(places),
        }
    }

    /// Copies rows that are passing through, so that keeping them keeps nothing else alive.
    pub fn detached(&self) -> Result<Column> {
        let Some((table, ids)) = self.passing() else { return Ok(self.clone()) };
        let columns = (0..table.names().len()).map(|field| table.column_at(field, ids)).collect::<Result<_>>()?;
        Ok(Table::new(table.names(), columns, ids.len()).keyed(table.key()).passing(true).into_records())
    }
}

/// Batches of a cursor as one. Rows that were passing through become the records of one table, which `stays` in memory.
pub fn gather(runtime: &Runtime, mut batches: Vec<Column>, stays: bool) -> Result<Column> {
    batches.retain(|batch| batch.len() > 0);
    let Some((first, _)) = batches.first().and_then(Column::passing) else { return Column::concat(&batches) };
    let (names, key) = (first.names(), first.key());
    if let [only] = &batches[..] {
        return Ok(only
            .passing()
            .map_or(only.clone(), |(table, ids)| table.copy_of(ids.clone()).passing(!stays).into_records()));
    } else if !batches.iter().all(|batch| batch.passing().is_some_and(|(table, _)| table.names() == names)) {
        let settled = batches.into_iter().map(|batch| gather(runtime, vec![batch], true));
        return Column::concat(&settled.collect::<Result<Vec<_>>>()?);
    }
    let rows = crate::value::check_length(batches.iter().map(|batch| batch.len() as u64).sum())?;
    let mut fields = vec![Vec::new(); names.len()];
    for batch in batches {
        let (table, ids) = batch.passing().expect("all were seen to be");
        fields
            .iter_mut()
            .enumerate()
            .try_for_each(|(field, parts)| table.column_at(field, ids).map(|part| parts.push(part)))?;
    }
    // Each field's parts go as it is joined, so the rows are never all held twice.
    let join = |parts: Vec<Column>| {
        runtime.make_room(parts.iter().map(Column::bytes).sum::<usize>() / size_of::<Val>())?;
        Column::concat(&parts)
    };
    Ok(Table::new(names, fields.into_iter().map(join).collect::<Result<_>>()?, rows)
        .keyed(key)
        .passing(!stays)
        .into_records())
}

/// All the rows of a plan.
pub async fn fetch_plan(runtime: &Runtime, plan: Plan, layout: &Layout) -> Result<Column> {
    let types = plan.types();
    let (mut cursor, mut batches) = (Cursor::open(&runtime.database, plan, runtime.call.clone())?, Vec::new());
    while let Some(batch) = cursor.next().await? {
        batches.push(layout.read_batch(batch)?);
        runtime.breathe().await?;
    }
    if batches.is_empty() {
        return layout.read(&mut types.into_iter().map(|ty| quern_store::Value::Null.repeat(ty.physical(), 0)), 0);
    }
    gather(runtime, batches, true)
}
