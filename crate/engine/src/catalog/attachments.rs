//! Files that are read in place as tables, until the database closes.

use std::rc::Rc;

use quern_store::file::Snapshot;
use quern_store::storage::ReadAt;
use quern_store::{Result, bail, same_name};

use super::table::blame;
use super::{Database, Table};
use crate::Call;

impl Database {
    pub(super) fn attachment(&self, name: &str) -> Option<Rc<Table>> {
        self.0.attached.borrow().iter().find(|table| same_name(&table.name, name)).cloned()
    }

    /// `origin` names the file in errors.
    pub async fn attach(&self, name: &str, origin: &str, source: Rc<dyn ReadAt>, call: &Call) -> Result<Rc<Table>> {
        self.refresh().await?;
        self.check_new_name(name, "choose another name, or drop or detach it first")?;
        let snapshot = Snapshot::open(source, self.0.cache.clone(), &call.meter).await;
        let snapshot = snapshot.map_err(|error| blame(error, name, origin))?;
        Ok(self.reattach(Table::new(name, origin, snapshot, None)?))
    }

    pub fn detach(&self, name: &str) -> Result<()> {
        if self.attachment(name).is_none() {
            self.0.listing.find(name).ok_or_else(|| self.not_found(name))?;
            bail!(Argument, "table \"{name}\" is stored, not attached; drop it instead");
        }
        self.0.attached.borrow_mut().retain(|table| !same_name(table.file_name(), name));
        self.unpin(name, |_| true);
        Ok(())
    }

    /// Puts an attachment in place of any of its name.
    pub(crate) fn reattach(&self, table: Rc<Table>) -> Rc<Table> {
        let mut attached = self.0.attached.borrow_mut();
        attached.retain(|old| !same_name(&old.name, &table.name));
        attached.push(table.clone());
        table
    }
}
