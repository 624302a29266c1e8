//! The tables of an esProc composite file. The build puts this module with SPL's, so `Call::load_extras` comes first.

use std::rc::Rc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use async_trait::async_trait;
use quern_formats::ctx::{Chain, Changes, Column, Header, Storage, Table as Described};
use quern_store::file::Layout;
use quern_store::storage::ReadAt;
use quern_store::{Batch, Field, Result, Type, bail, error, take};

use super::target::Target;
use super::{BatchSource, ImportOptions, batches};
use crate::plan::Plan;
use crate::write::{Design, Member};
use crate::{Call, Database, WriteMode};

/// Decodes the blocks of one table in turn.
struct Blocks<'a> {
    header: &'a Header,
    table: &'a Described,
    /// The columns to give. The number after the last of an attached table's stands for the parents' numbers.
    columns: Vec<usize>,
    chains: Vec<Chain>,
    counts: std::vec::IntoIter<usize>,
    rows: u64,
}

impl<'a> Blocks<'a> {
    async fn new(header: &'a Header, table: &'a Described, columns: Vec<usize>) -> Result<Blocks<'a>> {
        let links = match &table.storage {
            Storage::Rows(link) => Some(vec![*link]),
            Storage::Columns(all) => columns.iter().map(|&column| Some(all.get(column)?.0)).collect(),
        };
        let links =
            links.ok_or_else(|| error!(Format, "the attached table {} does not name its parents", table.name))?;
        let chains = links.into_iter().map(|link| header.pages.chain(link)).collect();
        Ok(Blocks { header, table, columns, chains, counts: header.blocks(table).await?.into_iter(), rows: 0 })
    }

    /// The next block's columns, and the number of rows before it.
    async fn next(&mut self, call: &Rc<Call>) -> Result<Option<(Vec<Column>, u64)>> {
        let Some(rows) = self.counts.next() else { return Ok(None) };
        let (first, width) = (self.rows, self.table.columns.len());
        self.rows += rows as u64;
        let Storage::Columns(stored) = &self.table.storage else {
            let (frame, guides) =
                (self.header.frame(&mut self.chains[0], true).await?, usize::from(self.columns.contains(&width)));
            let mut all = frame.rows(rows, width + guides)?;
            all.rotate_left(guides);
            return Ok(Some((self.columns.iter().map(|&column| all[column].clone()).collect(), first)));
        };
        let mut jobs = Vec::new();
        for (chain, &column) in self.chains.iter_mut().zip(&self.columns) {
            let (frame, shared) = (self.header.frame(chain, false).await?, stored[column].1.clone());
            jobs.push(move || frame.column(rows, &shared));
        }
        Ok(Some((call.map(jobs).await?, first)))
    }
}

/// A table's stored rows that are left, and then those that were put among them.
struct Rows<'a> {
    call: Rc<Call>,
    names: Vec<String>,
    own: Blocks<'a>,
    /// For an attached table: the keys of the base table, whose blocks go with its own.
    parents: Option<Blocks<'a>>,
    changes: Option<Changes>,
}

impl<'a> Rows<'a> {
    async fn new(header: &'a Header, number: usize, call: &Rc<Call>) -> Result<Rows<'a>> {
        let (base, table, inherited) = (&header.tables[0], &header.tables[number], inherited(header, number));
        let names: Vec<String> =
            inherited.iter().map(|&key| &base.columns[key]).chain(&table.columns).cloned().collect();
        let own = Blocks::new(header, table, (0..table.columns.len() + usize::from(number > 0)).collect()).await?;
        let parents = if number > 0 { Some(Blocks::new(header, base, inherited.to_vec()).await?) } else { None };
        Ok(Rows { call: call.clone(), changes: Some(header.changes(table, names.len()).await?), names, own, parents })
    }

    async fn stored(&mut self) -> Result<Option<Vec<Column>>> {
        let Some((mut columns, first)) = self.own.next(&self.call).await? else { return Ok(None) };
        if let (Some(parents), Some((guides, _))) =
            (&mut self.parents, columns.split_last().map(|(last, _)| last.clone()))
        {
            let (keys, before) = parents.next(&self.call).await?.unwrap_or_default();
            let place = |guide: Option<i64>| {
                let place = (guide? as u64).checked_sub(before + 1).filter(|_| !keys.is_empty())?;
                (place < keys[0].0.len() as u64).then_some(place as u32)
            };
            let places = guides.as_primitive_opt::<Int64Type>().and_then(|guides| guides.iter().map(place).collect());
            let places: Vec<u32> = places
                .or(guides.is_empty().then(Vec::new))
                .ok_or_else(|| error!(Format, "the composite table is damaged: an attached row has no parent"))?;
            let keys = keys.iter().map(|(key, ty)| Ok((take(key, &places, None)?, *ty))).collect::<Result<Vec<_>>>()?;
            columns.pop();
            columns.splice(..0, keys);
        }
        let removed = self.changes.as_ref().map_or(&[][..], |changes| &changes.removed);
        let kept: Vec<u32> = (0..columns[0].0.len() as u32)
            .filter(|&row| removed.binary_search(&(first + u64::from(row))).is_err())
            .collect();
        if kept.len() == columns[0].0.len() {
            return Ok(Some(columns));
        }
        columns.into_iter().map(|(values, ty)| Ok((take(&values, &kept, None)?, ty))).collect::<Result<_>>().map(Some)
    }
}

#[async_trait(?Send)]
impl BatchSource for Rows<'_> {
    async fn next(&mut self) -> Result<Option<(Vec<Field>, Batch)>> {
        let at = self.own.rows + 1;
        let stored = self.stored().await.map_err(|error| error.context(format_args!("at row {at}")))?;
        let Some(columns) = stored.or_else(|| self.changes.take().map(|changes| changes.added)) else {
            return Ok(None);
        };
        let rows = columns[0].0.len();
        let (fields, arrays) =
            self.names.iter().zip(columns).map(|(name, (values, ty))| (Field::new(name, ty), values)).unzip();
        Ok(Some((fields, Batch::new(arrays, rows))))
    }
}

/// The columns of the base table that the table with that number begins with.
fn inherited(header: &Header, number: usize) -> &[usize] {
    if number > 0 { &header.tables[0].order } else { &[] }
}

async fn push_table(target: &mut Target<'_>, headers: &[Header], number: usize) -> Result<()> {
    for header in headers {
        let mut rows = Rows::new(header, number, &target.call).await?;
        batches::import(target, &mut rows, "a composite table").await?;
    }
    Ok(())
}

/// Adds the rows of a file that has no attached tables.
pub(super) async fn push(target: &mut Target<'_>, file: Rc<dyn ReadAt>) -> Result<()> {
    let header = Header::read(file).await?;
    if header.tables.len() > 1 {
        bail!(
            Argument,
            "the composite table has attached tables, so it is imported whole: as a new table, with no options"
        );
    }
    push_table(target, &[header], 0).await
}

/// Reads each table into a temporary one, to learn its types. `files` are a file and perhaps its supplement.
pub(super) async fn members(
    database: &Database,
    files: Vec<Rc<dyn ReadAt>>,
    origin: Option<&str>,
    call: &Rc<Call>,
) -> Result<Vec<Member>> {
    let (mut headers, mut members): (Vec<Header>, Vec<Member>) = Default::default();
    for file in files {
        let header = Header::read(file)
            .await
            .map_err(|error| origin.iter().fold(error, |error, name| error.context(name).in_file(name)))?;
        let outline = |header: &Header| header.tables.iter().map(|table| table.columns.clone()).collect::<Vec<_>>();
        if headers.first().is_some_and(|first| outline(first) != outline(&header)) {
            bail!(Format, "the supplement of {} has other fields than it has", origin.unwrap_or_default());
        }
        headers.push(header);
    }
    for (number, described) in headers[0].tables.iter().enumerate() {
        let inherited = inherited(&headers[0], number);
        let types = inherited.iter().map(|&key| members[0].design.fields[key].clone()).collect();
        let options = ImportOptions {
            mode: WriteMode::Temporary,
            source: origin.map(str::to_owned),
            types,
            ..ImportOptions::default()
        };
        let mut target = Target::open(database, &described.name, &options, call.clone(), &|_| {}).await?;
        let outcome = push_table(&mut target, &headers, number).await;
        let table = target.finish(outcome).await?.1;
        let order = (0..inherited.len()).chain(described.order.iter().map(|own| inherited.len() + own));
        let design = Design {
            layout: if let Storage::Rows(_) = described.storage { Layout::Row } else { Layout::Column },
            order: order
                .take_while(|&column| table.fields().get(column).is_some_and(|field| field.ty != Type::Any))
                .collect(),
            is_key: number == 0 && headers[0].tables.len() > 1,
            ..Design::of(&table)
        };
        if design.is_key && (design.order.is_empty() || design.order != described.order) {
            bail!(
                Key,
                "the composite table has attached tables, so each of its dimensions must hold values of one type"
            );
        }
        members.push(Member { name: described.name.clone(), design, rows: Plan::scan(table) });
    }
    Ok(members)
}
