//! The simplest origins: a sequence, a plan, and other cursors.

use std::rc::Rc;

use async_trait::async_trait;
use quern_store::Result;

use super::{Cursor, MANY, Origin, Source};
use crate::lower::Relation;
use crate::value::{Column, Ids};

/// The members themselves, so that a change to a record shows in its table.
pub struct Members(pub Column);

struct MemberRows(Column, usize);

impl Members {
    pub fn segment(&self, part: u64, parts: u64) -> Members {
        let edge = |part: u64| (self.0.len() as u64 * part / parts) as usize;
        Members(self.0.slice(edge(part - 1), edge(part)))
    }
}

#[async_trait(?Send)]
impl Origin for Members {
    async fn open(self: Rc<Self>) -> Result<Box<dyn Source>> {
        Ok(Box::new(MemberRows(self.0.clone(), 0)))
    }

    fn part(&self, part: u64, parts: u64) -> Option<Rc<dyn Origin>> {
        Some(Rc::new(self.segment(part, parts)))
    }
}

#[async_trait(?Send)]
impl Source for MemberRows {
    async fn next(&mut self, wanted: usize) -> Result<Option<Column>> {
        // A few are read ahead at most, since a script may yet change the rest.
        let (start, end) = (self.1, self.0.len().min(self.1 + wanted.clamp(MANY / 64, 2 * MANY)));
        self.1 = end;
        (start < end).then(|| self.0.narrow(&Ids::between(start, end))).transpose()
    }
}

pub struct Lowered(pub Relation);

#[async_trait(?Send)]
impl Origin for Lowered {
    async fn relation(&self, _: bool) -> Result<Option<Relation>> {
        Ok(Some(self.0.clone()))
    }
}

/// Cursors one after another. As a multicursor, each is a part.
pub struct Parts(pub Vec<Rc<Cursor>>);

struct PartRows(Rc<Parts>, usize);

#[async_trait(?Send)]
impl Origin for Parts {
    async fn relation(&self, is_ordered: bool) -> Result<Option<Relation>> {
        let mut relations = Vec::new();
        for (number, input) in self.0.iter().enumerate() {
            // A cursor that is listed twice gives its rows once.
            let is_repeat = self.0[..number].iter().any(|earlier| Rc::ptr_eq(earlier, input));
            let Some(relation) = input.relation(is_ordered).await?.filter(|_| !is_repeat) else { return Ok(None) };
            relations.push(relation);
        }
        Ok(Relation::union(relations).filter(|all| !is_ordered || all.laid_out(Vec::new()).is_some()))
    }

    async fn open(self: Rc<Self>) -> Result<Box<dyn Source>> {
        Ok(Box::new(PartRows(self, 0)))
    }

    fn part(&self, part: u64, parts: u64) -> Option<Rc<dyn Origin>> {
        (parts as usize == self.0.len()).then(|| Rc::new(Parts(vec![self.0[part as usize - 1].clone()])) as _)
    }

    fn inputs(&self) -> &[Rc<Cursor>] {
        &self.0
    }
}

#[async_trait(?Send)]
impl Source for PartRows {
    async fn next(&mut self, wanted: usize) -> Result<Option<Column>> {
        let Some(input) = self.0.0.get(self.1) else { return Ok(None) };
        let rows = input.next(wanted).await?;
        self.1 += usize::from(rows.is_none());
        Ok(Some(rows.unwrap_or_default()))
    }
}

/// One cursor as a multicursor, whose parts each take the next rows as they need them.
pub struct Shared(pub Rc<Parts>);

#[async_trait(?Send)]
impl Origin for Shared {
    async fn relation(&self, is_ordered: bool) -> Result<Option<Relation>> {
        self.0.relation(is_ordered).await
    }

    async fn open(self: Rc<Self>) -> Result<Box<dyn Source>> {
        self.0.clone().open().await
    }

    fn part(&self, _: u64, _: u64) -> Option<Rc<dyn Origin>> {
        Some(self.0.clone())
    }

    fn inputs(&self) -> &[Rc<Cursor>] {
        &self.0.0
    }
}
