//! `mergex` and `joinx`: cursors that are in the order of their keys are read side by side, a stretch of keys at a time.

use std::rc::Rc;

use async_trait::async_trait;
use quern_engine::expr::{Comparison, Expr};
use quern_engine::plan::{Join, JoinKind};
use quern_store::{Result, bail};

use super::{Cursor, MANY, Origin, Source};
use crate::lower::{Lowering, Relation, Scalar, Sym};
use crate::rows::{self, JoinMode, Pass, SortKeys, gather};
use crate::run::Scope;
use crate::value::{Column, Names, Table, same_kind};

struct Side {
    cursor: Rc<Cursor>,
    order: SortKeys,
    pass: Pass,
    rows: Column,
    keys: Vec<Column>,
    read: usize,
    is_over: bool,
}

impl Side {
    /// Reads at least as many rows as it holds, and checks their order.
    async fn refill(&mut self, number: usize) -> Result<()> {
        let (held, mut batches, mut keys) =
            (self.rows.len(), vec![std::mem::take(&mut self.rows)], vec![std::mem::take(&mut self.keys)]);
        let before = self.read - held;
        while self.read - before < (2 * held).max(MANY / 4) {
            let Some(rows) = self.cursor.next(MANY).await? else {
                self.is_over = true;
                break;
            };
            keys.push(self.pass.columns(&self.pass.next(&rows), &self.order.nodes).await?);
            self.read += batches.push_mut(rows).len();
        }
        self.rows = gather(self.pass.runtime(), batches, false)?;
        let joined =
            |key: usize| Column::concat(&keys.iter().filter_map(|own| own.get(key).cloned()).collect::<Vec<_>>());
        self.keys = (0..self.order.nodes.len()).map(joined).collect::<Result<_>>()?;
        for row in held.max(1)..self.rows.len() {
            if self.order.compare(|key| self.keys[key].get(row - 1), |key| self.keys[key].get(row))?.is_gt() {
                bail!(Key, "row {} of input {number} is out of order; sort it first with sortx", before + row + 1);
            }
        }
        Ok(())
    }
}

/// Cuts ordered cursors at the same keys, so that all the rows with a key are in one window.
pub struct Windows(Vec<Side>);

impl Windows {
    pub fn new(scope: &Scope, inputs: impl IntoIterator<Item = (Rc<Cursor>, SortKeys)>) -> Windows {
        let side = |(cursor, order)| Side {
            cursor,
            order,
            pass: Pass::new(scope),
            rows: Column::default(),
            keys: Vec::new(),
            read: 0,
            is_over: false,
        };
        Windows(inputs.into_iter().map(side).collect())
    }

    /// For each input, its rows and their keys.
    pub async fn next(&mut self) -> Result<Option<Vec<(Column, Vec<Column>)>>> {
        loop {
            for (number, side) in self.0.iter_mut().enumerate().filter(|(_, side)| side.read == 0 && !side.is_over) {
                side.refill(number + 1).await?;
            }
            // More rows may come with the least of the last keys, but with none before it.
            let mut least: Option<(usize, Vec<crate::value::Val>)> = None;
            for (number, side) in self.0.iter().enumerate().filter(|(_, side)| !side.is_over) {
                let last: Vec<_> = side.keys.iter().map(|key| key.get(side.rows.len() - 1)).collect();
                if least.as_ref().map_or(Ok(true), |(_, least)| {
                    side.order.compare(|key| last[key].clone(), |key| least[key].clone()).map(|order| order.is_lt())
                })? {
                    least = Some((number, last));
                }
            }
            let cuts = self.0.iter().map(|side| match &least {
                Some((_, least)) => first_where(side.rows.len(), |row| {
                    Ok(side.order.compare(|key| side.keys[key].get(row), |key| least[key].clone())?.is_ge())
                }),
                None => Ok(side.rows.len()),
            });
            let cuts = cuts.collect::<Result<Vec<usize>>>()?;
            if cuts.iter().any(|&cut| cut > 0) {
                let split =
                    |all: &mut Column, cut: usize| std::mem::replace(all, all.slice(cut, all.len())).slice(0, cut);
                let window = |(side, cut): (&mut Side, usize)| {
                    (split(&mut side.rows, cut), side.keys.iter_mut().map(|key| split(key, cut)).collect())
                };
                return Ok(Some(self.0.iter_mut().zip(cuts).map(window).collect()));
            }
            let Some((number, _)) = least else { return Ok(None) };
            self.0[number].refill(number + 1).await?;
        }
    }
}

/// The first row that passes a test which all later rows pass too.
pub fn first_where(rows: usize, test: impl Fn(usize) -> Result<bool>) -> Result<usize> {
    let (mut low, mut high) = (0, rows);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if test(middle)? { (low, middle) } else { (middle + 1, high) };
    }
    Ok(low)
}

pub struct Merged {
    pub scope: Scope,
    pub inputs: Vec<Rc<Cursor>>,
    pub keys: SortKeys,
    pub mode: Option<char>,
}

struct MergedRows(Rc<Merged>, Windows);

#[async_trait(?Send)]
impl Origin for Merged {
    async fn open(self: Rc<Self>) -> Result<Box<dyn Source>> {
        let windows = Windows::new(&self.scope, self.inputs.iter().map(|input| (input.clone(), self.keys.clone())));
        Ok(Box::new(MergedRows(self, windows)))
    }

    fn inputs(&self) -> &[Rc<Cursor>] {
        &self.inputs
    }
}

#[async_trait(?Send)]
impl Source for MergedRows {
    async fn next(&mut self, _: usize) -> Result<Option<Column>> {
        let Merged { scope, keys: order, mode, .. } = &*self.0;
        let Some(window) = self.1.next().await.map_err(|error| scope.blame(error, "mergex"))? else { return Ok(None) };
        let (batches, keys): (Vec<Column>, Vec<Vec<Column>>) = window.into_iter().unzip();
        let merged = rows::merge(scope.runtime(), &keys, &order.directions, *mode).await?;
        gather(scope.runtime(), batches, false)?.narrow(&merged).map(Some)
    }
}

pub struct Joined {
    pub scope: Scope,
    pub inputs: Vec<Rc<Cursor>>,
    pub names: Names,
    /// For each input. With none, rows are paired by position.
    pub keys: Vec<SortKeys>,
    pub mode: JoinMode,
}

struct JoinedRows(Rc<Joined>, Windows);

impl Joined {
    async fn keys_of(&self, input: usize, row: &Sym) -> Option<Vec<Scalar>> {
        let (mut lowering, mut keys) = (Lowering::new(&self.scope, row)?, Vec::new());
        for node in &self.keys.get(input)?.nodes {
            keys.push(lowering.value(node).await?.scalar()?);
        }
        Some(keys)
    }

    async fn join(&self, relations: Vec<Relation>) -> Option<Relation> {
        let kind = match self.mode {
            JoinMode::Inner => JoinKind::Inner,
            JoinMode::Left => JoinKind::Left,
            JoinMode::Matched => JoinKind::Semi,
            JoinMode::Unmatched => JoinKind::Anti,
            JoinMode::Full => return None,
        };
        let mut relations = relations.into_iter();
        let Relation { mut plan, row } = relations.next()?;
        let (first_keys, mut sides) = (self.keys_of(0, &row).await?, vec![row]);
        for (input, mut other) in (1..).zip(relations) {
            let (width, mut present) = (plan.width(), None);
            let keys = self.keys_of(input, &other.row.moved(width, None)?).await?;
            if kind == JoinKind::Left {
                present = Some(Expr::column(width + other.plan.width(), quern_store::Type::Boolean));
                other.plan = other.plan.clone().project([other.plan.columns(), vec![Expr::boolean(true)]].concat());
            }
            let equal = |(a, b): (&Scalar, &Scalar)| match same_kind(a.ty(), b.ty())? {
                _ if a.is_nullable() && b.is_nullable() => Expr::same(a.expr(), b.expr()).ok(),
                _ => Expr::compare(Comparison::Eq, a.expr(), b.expr()).ok(),
            };
            plan = Join::new(kind, plan, other.plan, first_keys.iter().zip(&keys).map(equal).collect::<Option<_>>()?)
                .into();
            sides.push(other.row.moved(width, present.as_ref())?);
        }
        Some(Relation {
            plan,
            row: if kind.gives_pairs() {
                Sym::record(self.names.clone(), sides, Vec::new())
            } else {
                sides.swap_remove(0)
            },
        })
    }
}

#[async_trait(?Send)]
impl Origin for Joined {
    /// The engine's joins promise no order.
    async fn relation(&self, is_ordered: bool) -> Result<Option<Relation>> {
        let mut relations = Vec::new();
        for input in self.inputs.iter().filter(|_| !is_ordered) {
            let Some(relation) = input.relation(false).await? else { return Ok(None) };
            relations.push(relation);
        }
        Ok(self.join(relations).await)
    }

    async fn open(self: Rc<Self>) -> Result<Box<dyn Source>> {
        let position = || SortKeys::ascending(vec![crate::syntax::Node::new(crate::syntax::Kind::Position(None))]);
        let inputs = self
            .inputs
            .iter()
            .enumerate()
            .map(|(input, cursor)| (cursor.clone(), self.keys.get(input).cloned().unwrap_or_else(position)));
        let windows = Windows::new(&self.scope, inputs);
        Ok(Box::new(JoinedRows(self, windows)))
    }

    fn inputs(&self) -> &[Rc<Cursor>] {
        &self.inputs
    }
}

#[async_trait(?Send)]
impl Source for JoinedRows {
    async fn next(&mut self, _: usize) -> Result<Option<Column>> {
        let Joined { scope, names, mode, .. } = &*self.0;
        let Some(window) = self.1.next().await.map_err(|error| scope.blame(error, "joinx"))? else { return Ok(None) };
        let (batches, keys): (Vec<Column>, Vec<Vec<Column>>) = window.into_iter().unzip();
        let combinations = rows::join(scope.runtime(), &keys, *mode).await?;
        if matches!(mode, JoinMode::Matched | JoinMode::Unmatched) {
            return batches[0].narrow(&combinations[0]).map(Some);
        }
        let sides = batches
            .into_iter()
            .zip(&combinations)
            .map(|(rows, ids)| gather(scope.runtime(), vec![rows], true)?.take(ids));
        Ok(Some(
            Table::new(names.clone(), sides.collect::<Result<_>>()?, combinations[0].len())
                .passing(true)
                .into_records(),
        ))
    }
}
