//! Pulls batches through the steps that were not lowered.

use std::rc::Rc;

use async_trait::async_trait;
use quern_store::Result;

use super::step::{Stage, Step};
use crate::lower::Layout;
use crate::value::{Column, Ids};

/// As many rows as are asked for when any number will do.
pub const MANY: usize = 64 << 10;

#[async_trait(?Send)]
pub trait Source {
    /// The next rows: perhaps more than are wanted, and perhaps none. `None` at the end.
    async fn next(&mut self, wanted: usize) -> Result<Option<Column>>;

    /// The only places, in rising order, at which the rows that it gave last may be cut. With none, any.
    fn cuts(&mut self) -> Vec<u32> {
        Vec::new()
    }
}

pub struct Reader {
    source: Option<Box<dyn Source>>,
    held: Column,
    taken: usize,
    cuts: Vec<u32>,
    /// Whether reading a row has effects, so that no more may be read than are asked for.
    is_exact: bool,
}

impl Reader {
    pub fn new(source: Box<dyn Source>, is_exact: bool) -> Reader {
        Reader { source: Some(source), held: Column::default(), taken: 0, cuts: Vec::new(), is_exact }
    }

    pub fn empty() -> Reader {
        Reader { source: None, held: Column::default(), taken: 0, cuts: Vec::new(), is_exact: false }
    }

    pub fn holding(self, held: Column) -> Reader {
        Reader { held, taken: 0, cuts: Vec::new(), ..self }
    }

    pub fn then(self, step: Rc<Step>) -> Reader {
        let is_exact = self.is_exact || step.has_effects();
        Reader::new(Box::new(Staged { input: self, stage: Some(Stage::new(step)), is_exact }), is_exact)
    }

    /// How many rows are at hand, which is none only at the end.
    pub async fn fill(&mut self, wanted: usize) -> Result<usize> {
        while self.taken == self.held.len()
            && let Some(source) = &mut self.source
        {
            let next = source.next(wanted).await?;
            self.cuts = source.cuts();
            self.source.take_if(|_| next.is_none());
            (self.held, self.taken) = (next.unwrap_or_default(), 0);
        }
        Ok(self.held.len() - self.taken)
    }

    /// The batch at hand, and the first of its rows that is unread.
    pub fn at_hand(&self) -> (Column, usize) {
        (self.held.clone(), self.taken)
    }

    /// Takes up to so many of the rows at hand, and then those before the next cut.
    pub fn advance(&mut self, rows: usize) -> Result<Column> {
        let start = self.taken;
        let end = self.held.len().min(start.saturating_add(rows));
        self.taken =
            self.cuts.get(self.cuts.partition_point(|&cut| (cut as usize) < end)).map_or(end, |&cut| cut as usize);
        self.held.narrow(&Ids::between(start, self.taken))
    }

    pub async fn next(&mut self, wanted: usize) -> Result<Option<Column>> {
        (self.fill(wanted).await? > 0).then(|| self.advance(wanted)).transpose()
    }
}

struct Staged {
    input: Reader,
    /// `None` once it has finished.
    stage: Option<Stage>,
    is_exact: bool,
}

#[async_trait(?Send)]
impl Source for Staged {
    async fn next(&mut self, wanted: usize) -> Result<Option<Column>> {
        let Some(stage) = &mut self.stage else { return Ok(None) };
        if let Some(rows) = self.input.next(if self.is_exact { wanted } else { usize::MAX }).await? {
            return stage.apply(rows).await.map(Some);
        }
        let last = stage.finish().await?;
        self.stage = None;
        Ok(Some(last))
    }
}

/// The rows of a running plan.
pub struct Planned(pub quern_engine::Cursor, pub Layout);

#[async_trait(?Send)]
impl Source for Planned {
    async fn next(&mut self, _: usize) -> Result<Option<Column>> {
        self.0.next().await?.map(|batch| self.1.read_batch(batch)).transpose()
    }
}
