//! Stable sorts. The engine sorts all but the shortest sequences.

use std::cmp::Ordering;
use std::rc::Rc;

use quern_engine::plan::Plan;
use quern_store::{Batch, Result, Type, bail};

use super::{Pass, fetch_plan};
use crate::lower::Layout;
use crate::run::{Loop, Runtime};
use crate::syntax::{Item, Kind, Node};
use crate::value::{Column, Direction, Ids, Val};

#[derive(Clone, Default)]
pub struct SortKeys {
    pub nodes: Vec<Rc<Node>>,
    pub directions: Vec<Direction>,
}

impl SortKeys {
    /// From `x`, `-x` and `x:-1`. With no items the members themselves are the key.
    pub fn of(items: &[Item]) -> Result<SortKeys> {
        let mut keys = SortKeys::default();
        for item in items {
            let Some(key) = &item[0] else { bail!(Argument, "a sort key is left out") };
            let (node, direction) = match &key.node.kind {
                Kind::Negate(inner) => (inner, Direction { descending: true, nulls_last: false }),
                _ => (&key.node, Direction::default()),
            };
            keys.nodes.push(node.clone());
            keys.directions.push(match item.get(1).and_then(Option::as_ref).map(|way| &way.node.kind) {
                None | Some(Kind::Constant(Val::Int(0..))) => direction,
                Some(Kind::Constant(Val::Int(_))) => direction.reversed(),
                Some(_) => bail!(Argument, "after a sort key, write :1 or :-1"),
            });
        }
        Ok(if items.is_empty() { SortKeys::ascending(vec![Node::member()]) } else { keys })
    }

    pub fn ascending(nodes: Vec<Rc<Node>>) -> SortKeys {
        SortKeys { directions: vec![Direction::default(); nodes.len()], nodes }
    }

    pub fn with(mut self, is_reversed: bool, nulls_last: bool) -> SortKeys {
        for direction in &mut self.directions {
            *direction = if is_reversed { direction.reversed() } else { *direction };
            direction.nulls_last |= nulls_last;
        }
        self
    }

    pub async fn order(&self, pass: &Pass, members: &Loop) -> Result<Ids> {
        sorted_rows(pass.runtime(), &pass.columns(members, &self.nodes).await?, &self.directions).await
    }

    /// Sorts a plan whose columns from `first` on are the keys.
    pub fn sort(&self, plan: Plan, first: usize) -> Plan {
        let keys =
            self.directions.iter().zip(first..).map(|(direction, column)| direction.for_engine(column)).collect();
        Plan::Sort { input: Box::new(plan), keys, limit: None }
    }

    /// Compares two rows of keys.
    pub fn compare(&self, a: impl Fn(usize) -> Val, b: impl Fn(usize) -> Val) -> Result<Ordering> {
        for (key, direction) in self.directions.iter().enumerate() {
            match direction.compare(&a(key), &b(key))? {
                Ordering::Equal => {}
                settled => return Ok(settled),
            }
        }
        Ok(Ordering::Equal)
    }
}

/// The rows in the order of their keys. Keys past the end of `directions` are ascending.
pub async fn sorted_rows(runtime: &Runtime, keys: &[Column], directions: &[Direction]) -> Result<Ids> {
    let (rows, direction) =
        (keys.first().map_or(0, Column::len), |key: usize| directions.get(key).copied().unwrap_or_default());
    runtime.make_room(rows)?;
    if rows < runtime.least_lowered.saturating_mul(4).max(2) {
        // Bytes can always be compared, so a sort never meets an error halfway.
        let keys = keys
            .iter()
            .map(|key| Ok(Column::Typed(key.sortable()?, Type::Binary).to_vec()))
            .collect::<Result<Vec<_>>>()?;
        let mut order: Vec<u32> = (0..rows as u32).collect();
        order.sort_by(|&a, &b| {
            let mut each = keys
                .iter()
                .enumerate()
                .map(|(key, values)| direction(key).compare(&values[a as usize], &values[b as usize]));
            each.find_map(|order| order.ok().filter(|order| order.is_ne())).unwrap_or(Ordering::Equal)
        });
        return Ok(order.into());
    }
    let array = |key: &Column| key.typed().map_or_else(|| Ok((key.sortable()?, Type::Binary)), Ok);
    let columns = keys.iter().chain([&Column::count(0, rows)]).map(array).collect::<Result<Vec<_>>>()?;
    let (arrays, types): (Vec<_>, Vec<Type>) = columns.into_iter().unzip();
    let sort_keys = (0..keys.len()).map(|key| direction(key).for_engine(key)).collect();
    let sorted = Plan::Sort { input: Box::new(plan_of(Batch::new(arrays, rows), types)), keys: sort_keys, limit: None };
    let order = fetch_plan(runtime, sorted.pick([keys.len()]), &Layout::Value(Type::Integer)).await?;
    Ok(Ids::from_array(&order.to_array()?.0))
}

/// Rows in memory as the input of the engine's operators.
pub fn plan_of(batch: Batch, types: Vec<Type>) -> Plan {
    const STEP: usize = 64 << 10;
    let rows = batch.rows as f64;
    let produce = move || {
        let batch = batch.clone();
        let work = move |first: usize| {
            let part = batch.slice(first, STEP.min(batch.rows - first));
            Ok(Box::new(move |emit: &mut dyn FnMut(Batch) -> Result<()>| emit(part)) as quern_engine::runtime::Work)
        };
        futures::StreamExt::boxed_local(futures::stream::iter((0..rows as usize).step_by(STEP).map(work)))
    };
    Plan::Produced { types, rows, produce: Rc::new(produce) }
}
