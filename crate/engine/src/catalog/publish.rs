//! The first and last steps of every write: leave to make it, and making its files the table's.

use std::rc::Rc;

use quern_store::file::{Failure, FileWriter};
use quern_store::{Result, bail};

use super::listing::{Entry, Zoning};
use super::{Database, Table, stored_expr};
use crate::Call;

const NAME_BYTES: usize = 1024;

impl Database {
    /// Comes before any change to the table of that name.
    pub(crate) async fn begin(&self, name: &str) -> Result<()> {
        if self.0.read_only {
            bail!(ReadOnly, "the database was opened with readOnly, so table \"{name}\" cannot be changed");
        }
        self.clear_leftovers().await?;
        self.refuse_view(name)?;
        let name = self.split_name(name).map_or(name, |(parent, _)| parent);
        if self.attachment(name).is_some() {
            bail!(ReadOnly, "table \"{name}\" is an attached file, which cannot be changed; detach it first");
        }
        Ok(())
    }

    pub fn is_stored(&self, name: &str) -> bool {
        self.0.listing.find(name).is_some()
    }

    pub(crate) fn check_new_name(&self, name: &str, way_out: &str) -> Result<()> {
        if name.is_empty() || name.len() > NAME_BYTES {
            bail!(Argument, "a table's name must have 1 to {NAME_BYTES} bytes");
        }
        if self.is_listed(name) {
            bail!(Exists, "there is already a table \"{name}\"; {way_out}");
        }
        self.refuse_view(name)
    }

    /// Makes `table`, whose files are committed, the one that is listed in place of `name`.
    pub(crate) async fn publish(&self, name: &str, table: Rc<Table>) -> Result<Rc<Table>> {
        let number = |part: &Table| part.file.as_ref().expect("only stored tables are published").number;
        let zoning = table.zone_by().map(|by| Zoning {
            by: stored_expr::to_bytes(by).expect("it was checked when it was given"),
            commit: table.snapshot.commit(),
            zones: table.zones().map(|(value, zone)| (value.clone(), number(zone), zone.snapshot.commit())).collect(),
        });
        let entry = Rc::new(Entry { name: table.name.clone(), file: number(&table), zoning });
        let _turn = self.0.turn.lock().await;
        let is_same = |old: &Rc<Entry>| old.file == entry.file && old.name == entry.name && entry.zoning.is_none();
        if let Some(listed) = self.0.listing.find(name).filter(is_same) {
            return Ok(self.remember_own(table, listed));
        }
        self.relist(name, Some(entry.clone())).await?;
        Ok(self.remember_own(table, entry))
    }

    /// Takes a table out of the listing.
    pub(crate) async fn unpublish(&self, name: &str) -> Result<()> {
        let _turn = self.0.turn.lock().await;
        let entry = self.0.listing.find(name).ok_or_else(|| self.not_found(name))?;
        self.relist(name, None).await?;
        self.announce(&entry.name);
        Ok(())
    }

    async fn relist(&self, name: &str, entry: Option<Rc<Entry>>) -> Result<()> {
        let before = self.0.listing.entries();
        let outcome = self.0.listing.set(name, entry.clone()).await;
        if let (Some(entry), Ok(()) | Err(Failure { undone: false, .. })) = (entry, &outcome) {
            entry.files().for_each(|file| self.0.files.keep(file));
        }
        self.retire(&before);
        outcome.map_err(|failure| failure.error)
    }

    /// Publishes a table if it could be written. If it is not published, the zones of `base` give back the space of
    /// commits that the listing never took up.
    pub(crate) async fn publish_written(
        &self,
        name: &str,
        base: Option<&Rc<Table>>,
        written: Result<Rc<Table>>,
        call: &Call,
    ) -> Result<Rc<Table>> {
        let published = async {
            let table = written?;
            if table.zone_by().is_some() {
                call.check_abort()?;
            }
            self.publish(name, table).await
        };
        let published = published.await;
        let is_undone = published.is_err() && !self.0.listing.is_in_doubt();
        for part in base.filter(|base| is_undone && base.zone_by().is_some()).into_iter().flat_map(Table::files) {
            if let Some(file) = part.file.clone()
                && let Ok(writer) = FileWriter::append(file, &part.snapshot).await
            {
                writer.abandon().await;
            }
        }
        published
    }

    pub(crate) fn mark_untidy(&self, table: &str) {
        self.0.untidy.borrow_mut().push(table.to_owned());
    }

    /// The names of the tables that writes since it was last asked have left in need of compaction.
    pub fn take_untidy(&self) -> Vec<String> {
        self.0.untidy.take()
    }

    pub(crate) fn announce(&self, table: &str) {
        self.0.changed.borrow_mut().push(table.to_owned());
    }

    /// The names of the tables that this holder has changed since it was last asked.
    pub fn take_changes(&self) -> Vec<String> {
        self.0.changed.take()
    }
}
