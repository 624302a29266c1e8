//! Sends new rows to the files of their zones. The files are committed one by one, and count from when the listing does.

use std::rc::Rc;

use quern_store::{Result, Type, Value, bail};

use super::design::{Design, ZoneBy};
use super::file;
use super::order::{Watch, new_rows};
use super::removed::Removed;
use crate::catalog::{ChunkWriter, is_storable};
use crate::exec::adjacent;
use crate::expr::Expr;
use crate::{Call, Cursor, Database, Table};

const MOST_ZONES: usize = 4096;
/// Each zone has this many row ids to itself.
const ZONE_IDS: u64 = 1 << 36;

pub fn compile(zone_by: &ZoneBy, design: &Design) -> Result<Expr> {
    let by = zone_by.0(&design.fields).map_err(|error| error.context("zoneBy"))?;
    if matches!(by.ty, Type::Any | Type::Null | Type::Interval) || !is_storable(&by, &design.fields) {
        bail!(
            Unsupported,
            "zoneBy takes a column, or a plain function of columns such as year(day), whose values are of one type"
        );
    }
    Ok(by)
}

/// The value of `given` as a zone of the table.
pub fn value_of(table: &Table, given: Expr) -> Result<Value> {
    let Some(by) = table.zone_by() else {
        bail!(Argument, "table \"{}\" has no zones; import it with zoneBy", table.name())
    };
    let value = given.clone().cast(by.ty)?;
    if Expr::same(value.clone(), given.clone())?.value()? != Value::Bool(true) {
        bail!(Conversion, "the zones of table \"{}\" are {}, which {} is not", table.name(), by.ty, given.display(&[]));
    }
    value.value()
}

pub struct Router<'a> {
    pub name: &'a str,
    pub design: &'a Design,
    pub by: Expr,
    pub base: Option<&'a Rc<Table>>,
    pub removed: &'a Removed,
    /// The zone that is replaced by the new rows.
    pub replaced: Option<&'a Value>,
}

impl Router<'_> {
    /// `staged` holds the new rows, in the table's order. Returns the table to be published.
    pub async fn write(&self, staged: &ChunkWriter) -> Result<Rc<Table>> {
        let (database, call, width) = (&staged.database, &staged.call, self.design.fields.len());
        let old = self.base.iter().flat_map(|base| base.zones()).map(|(value, zone)| (value.clone(), zone.clone()));
        let mut waiting: Vec<_> =
            old.filter(|(value, _)| self.replaced.is_none_or(|replaced| replaced.compare(value).is_ne())).collect();
        let mut next_id = self.base.map_or(0, |base| base.ids().end.next_multiple_of(ZONE_IDS));

        let rows = new_rows(staged, self.name);
        let columns = [rows.columns(), vec![self.by.clone()]].concat();
        let mut rows = rows.project(columns);
        if !Watch::of_order().is_in_order(Cursor::open(database, rows.clone().pick([width]), call.clone())?).await? {
            rows = rows.sorted([width]);
        }
        let (mut cursor, mut written) = (Cursor::open(database, rows, call.clone())?, Vec::new());
        let mut next = cursor.next().await?;
        while let Some(first) = &next {
            let value = Value::at(&first.columns[width], 0);
            self.check_room(&value, waiting.len() + written.len(), &waiting)?;
            let old =
                waiting.iter().position(|(known, _)| known.compare(&value).is_eq()).map(|at| waiting.swap_remove(at).1);
            let first_row = if self.replaced.is_some() && !self.removed.zone.is_empty() {
                self.removed.zone.start
            } else {
                next_id
            };
            next_id += if old.is_none() { ZONE_IDS } else { 0 };
            let mut chunks = self.open(database, call, old.as_ref(), first_row).await?;
            let filled = async {
                while let Some(mut batch) =
                    next.take_if(|batch| Value::at(&batch.columns[width], 0).compare(&value).is_eq())
                {
                    let steps =
                        adjacent::compare(&quern_store::Batch::new(vec![batch.columns[width].clone()], batch.rows));
                    let own = steps.iter().position(|step| step.is_ne()).map_or(batch.rows, |last| last + 1);
                    next =
                        if own < batch.rows { Some(batch.slice(own, batch.rows - own)) } else { cursor.next().await? };
                    batch.columns.truncate(width);
                    chunks.push(batch.slice(0, own)).await?;
                }
                file::finish(&mut chunks, self.name, self.design, old.as_ref(), self.removed).await
            };
            let outcome = filled.await;
            written.push((value, chunks.commit(self.name, outcome).await?));
        }
        for (value, zone) in waiting.into_iter().filter(|(_, zone)| self.removed.left(zone) > 0) {
            written.push((value, self.revise(database, call, Some(zone)).await?));
        }
        Ok(self.revise(database, call, self.base.map(Table::head)).await?.with_zones(self.by.clone(), written))
    }

    fn check_room(&self, value: &Value, zones: usize, waiting: &[(Value, Rc<Table>)]) -> Result<()> {
        let show = |value: &Value| Expr::literal(value.clone(), self.by.ty).display(&[]).to_string();
        if let Some(replaced) = self.replaced.filter(|replaced| replaced.compare(value).is_ne()) {
            bail!(
                Argument,
                "zone {} of table \"{}\" is being replaced, and a row belongs to zone {}",
                show(replaced),
                self.name,
                show(value)
            );
        }
        if zones >= MOST_ZONES && waiting.iter().all(|(known, _)| known.compare(value).is_ne()) {
            bail!(
                Limit,
                "table \"{}\" would have over {MOST_ZONES} zones; zone it by something with fewer values",
                self.name
            );
        }
        Ok(())
    }

    async fn open(
        &self,
        database: &Database,
        call: &Rc<Call>,
        old: Option<&Rc<Table>>,
        first_row: u64,
    ) -> Result<ChunkWriter> {
        let Some(old) = old else {
            let mut chunks = ChunkWriter::create(database, call, first_row);
            return self.design.start(&mut chunks).map(|()| chunks);
        };
        let mut chunks = ChunkWriter::append(database, call, old).await?;
        self.design.resume(&mut chunks);
        Ok(chunks)
    }

    /// A file that gets no rows, brought up to date.
    async fn revise(&self, database: &Database, call: &Rc<Call>, old: Option<Rc<Table>>) -> Result<Rc<Table>> {
        if let Some(old) =
            old.as_ref().filter(|old| old.fields() == self.design.fields && !self.removed.touches(old.ids()))
        {
            return Ok(old.clone());
        }
        let mut chunks = self.open(database, call, old.as_ref(), 0).await?;
        let outcome = file::finish(&mut chunks, self.name, self.design, old.as_ref(), self.removed).await;
        chunks.commit(self.name, outcome).await
    }
}
