//! `iselect`: a binary search of a file that is in the order of one field.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, try_join};
use quern_store::{Result, bail};

use super::scan::{Entries, Opened, Scan};
use crate::cursor::{Cursor, Keyed, Origin, Source};
use crate::rows::{Grouping, first_distinct};
use crate::value::{Column, Ids, NONE, Name, Seq, Table, Val, compare, no_field};

/// A stretch of text this short is read rather than searched.
const LINES_GRAIN: u64 = 16 << 10;

pub enum Wanted {
    Keys(Column),
    /// Both ends are included.
    Between(Option<Val>, Option<Val>),
}

pub struct Searched {
    pub file: Rc<Opened>,
    pub fields: Vec<usize>,
    pub key: usize,
    pub wanted: Wanted,
}

struct Found {
    search: Rc<Searched>,
    keys: Option<Seq>,
    scan: Scan,
}

/// The least and the greatest value of a stretch of keys. `None` is beyond all values.
type Stretch = (Option<Val>, Option<Val>);

impl Searched {
    /// The key of the first row at or after a mark, if there is one.
    async fn key_at(&self, mark: u64) -> Result<Option<Val>> {
        let rest = self.file.boundary(mark).await?..self.file.rows.end;
        let block = self.file.format.clone().split(self.file.piece(&rest, 1024).await?, rest.start)?;
        let first = (block.rows() > 0).then(|| block.column(self.key, Some(&[0]))).transpose()?;
        first.map(|(array, ty)| Ok(Column::from_array(array, ty)?.get(0))).transpose()
    }

    /// The marks between which the keys can be. Both halves are searched at once, which saves round trips.
    fn narrow<'a>(&'a self, marks: Range<u64>, wanted: &'a [Stretch]) -> LocalBoxFuture<'a, Result<Vec<Range<u64>>>> {
        async move {
            let grain = if let Entries::Lines = self.file.entries { LINES_GRAIN } else { 1 };
            // With many keys for each grain, all of it would be read anyway.
            if wanted.is_empty()
                || marks.end - marks.start <= grain.max(wanted.len() as u64 / 8 * grain)
                || matches!(wanted, [(None, None)])
            {
                return Ok(wanted.first().map(|_| marks).into_iter().collect());
            }
            let middle = marks.start.midpoint(marks.end);
            let Some(key) = self.key_at(middle).await? else { return self.narrow(marks.start..middle, wanted).await };
            let (mut before, mut after) = (Vec::new(), Vec::new());
            for (least, most) in wanted {
                let is_low =
                    least.as_ref().map_or(Ok(true), |least| compare(least, &key).map(|order| order.is_le()))?;
                let is_high = most.as_ref().map_or(Ok(true), |most| compare(most, &key).map(|order| order.is_ge()))?;
                before.extend(is_low.then(|| (least.clone(), most.clone().filter(|_| !is_high))));
                after.extend(is_high.then(|| (least.clone().filter(|_| !is_low), most.clone())));
            }
            self.file.runtime.call.breathe().await?;
            let (mut found, more) =
                try_join(self.narrow(marks.start..middle, &before), self.narrow(middle..marks.end, &after)).await?;
            for marks in more {
                match found.last_mut().filter(|last| last.end == marks.start) {
                    Some(last) => last.end = marks.end,
                    None => found.push(marks),
                }
            }
            Ok(found)
        }
        .boxed_local()
    }
}

#[async_trait(?Send)]
impl Origin for Searched {
    async fn open(self: Rc<Self>) -> Result<Box<dyn Source>> {
        let (keys, wanted) = match &self.wanted {
            Wanted::Between(least, most) => (None, vec![(least.clone(), most.clone())]),
            Wanted::Keys(keys) => {
                let keys = keys.take(
                    &first_distinct(
                        &self.file.runtime,
                        std::slice::from_ref(keys),
                        Grouping::Equal { is_sorted: false },
                    )
                    .await?,
                )?;
                (Some(Seq::new(keys.clone())), keys.iter().map(|key| (Some(key.clone()), Some(key))).collect())
            }
        };
        let ranges = async {
            let mut ranges = Vec::new();
            for marks in self.narrow(0..self.file.marks(), &wanted).await? {
                ranges.push(self.file.boundary(marks.start).await?..self.file.boundary(marks.end).await?);
            }
            Ok(ranges)
        };
        let ranges = match ranges.await {
            Ok(ranges) => ranges,
            Err(error) => return Err(self.file.blame(error).await),
        };
        let mut fields = self.fields.clone();
        fields.extend((!fields.contains(&self.key)).then_some(self.key));
        Ok(Box::new(Found { scan: self.file.scan(ranges, fields)?, keys, search: self }))
    }
}

#[async_trait(?Send)]
impl Source for Found {
    async fn next(&mut self, wanted: usize) -> Result<Option<Column>> {
        let (Some(rows), Searched { file, fields, key, wanted }) = (self.scan.next(wanted).await?, &*self.search)
        else {
            return Ok(None);
        };
        let values = rows.field(&file.names[*key])?;
        let mut found = Vec::new();
        if let Some(keys) = &mut self.keys {
            // A parameter may be the spelling of a date.
            if let (Some(like), Column::Vals(given)) = (values.iter().find(|value| !value.is_null()), keys.members())
                && !matches!(like, Val::Text(_))
                && given.iter().any(|key| matches!(key, Val::Text(_)))
            {
                *keys = Seq::new(given.iter().map(|key| key.adapted(&like)).collect());
            }
            found.extend(
                keys.index(&[])?
                    .positions(&[values])?
                    .into_iter()
                    .zip(0..)
                    .filter(|(place, _)| *place != NONE)
                    .map(|(_, row)| row),
            );
        } else if let Wanted::Between(least, most) = wanted {
            for (value, row) in values.iter().zip(0..) {
                let is_beyond = |end: &Option<Val>, side: i8| {
                    end.as_ref().map_or(Ok(false), |end| compare(&value, end).map(|order| order as i8 == side))
                };
                found.extend((!is_beyond(least, -1)? && !is_beyond(most, 1)?).then_some(row));
            }
        }
        let (found, names) = (
            rows.take(&Ids::from(found))?,
            fields.iter().map(|&field| file.names[field].clone()).collect::<Vec<Name>>(),
        );
        let columns = names.iter().map(|name| found.field(name)).collect::<Result<_>>()?;
        Ok(Some(Table::new(names.into(), columns, found.len()).passing(true).into_records()))
    }
}

#[async_trait(?Send)]
impl Keyed for Rc<Opened> {
    async fn rows_with(&self, fields: &[Name], keys: &[Column], needed: Option<BTreeSet<Name>>) -> Result<Column> {
        let Some(first) = fields.first() else {
            bail!(Argument, "a bin file has no key of its own; name the fields, as in f:K")
        };
        let key = self.names.iter().position(|name| name == first).ok_or_else(|| no_field(first, &self.names))?;
        let fields = (0..self.names.len())
            .filter(|&field| needed.as_ref().is_none_or(|needed| needed.contains(&self.names[field])))
            .collect();
        let search = Searched { file: self.clone(), fields, key, wanted: Wanted::Keys(keys[0].clone()) };
        Ok(Cursor::new(&self.runtime, Rc::new(search), 1)?.fetch_all().await?.members())
    }
}
