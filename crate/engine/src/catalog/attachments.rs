//! Files that are read as tables without being stored as ones: attachments, which last until the database closes, and
//! the user's files that queries have named.

use std::rc::Rc;

use futures::future::LocalBoxFuture;
use quern_store::file::{DATA_START, Snapshot};
use quern_store::storage::{Distance, ReadAt};
use quern_store::{Code, Result, bail, same_name};

use super::table::blame;
use super::{Database, Path, Table};
use crate::Call;

/// The temporary tables that are kept for the user's files.
const CONVERTED: usize = 8;

pub(crate) type Convert = Rc<dyn Fn(Database, Rc<Call>) -> LocalBoxFuture<'static, Result<Rc<Table>>>>;

#[derive(Clone)]
pub(crate) struct Attachment {
    pub name: String,
    /// Names the file in errors.
    pub origin: String,
    pub source: Rc<dyn ReadAt>,
    /// Makes the table, if the file was attached without one or has outgrown it.
    pub convert: Convert,
}

/// The same for as long as no file can have changed: the directory's epoch, and a count of this holder's changes.
pub(crate) type Stamp = Option<(u64, u64)>;

impl Database {
    pub(super) fn attachment(&self, name: &str) -> Option<Attachment> {
        self.0.attached.borrow().iter().find(|(known, _)| same_name(&known.name, name)).map(|(known, _)| known.clone())
    }

    pub(super) fn attached_source(&self, name: &str) -> Option<Rc<dyn ReadAt>> {
        self.attachment(name).map(|attachment| attachment.source)
    }

    pub(super) async fn attached_table(&self, name: &str, call: &Call) -> Result<Option<Rc<Table>>> {
        let found = self.0.attached.borrow().iter().find(|(known, _)| same_name(&known.name, name)).cloned();
        let Some((attachment, table)) = found else { return Ok(None) };
        if table.as_ref().is_some_and(|table| !table.is_outgrown()) {
            return Ok(table);
        }
        let table = (attachment.convert)(self.clone(), call.sibling()).await?;
        let mut attached = self.0.attached.borrow_mut();
        let own = attached.iter_mut().find(|(known, _)| Rc::ptr_eq(&known.source, &attachment.source));
        let Some((_, known)) = own else { return Ok(Some(table)) };
        known.take_if(|known| known.is_outgrown());
        Ok(Some(known.get_or_insert(table).clone()))
    }

    /// `front` is the first bytes of `source`, with zeros for any that it lacks.
    pub(crate) async fn open_table_file(
        &self,
        attachment: &Attachment,
        front: &[u8],
        call: &Call,
    ) -> Result<Rc<Table>> {
        let Attachment { name, origin, source, .. } = attachment;
        // The root at the end of a file that is near costs little to read, and shows whether the file is whole.
        let front =
            if source.distance() == Distance::Remote { front } else { &front[..front.len().min(DATA_START as usize)] };
        let snapshot = Snapshot::open_front(front, source.clone(), self.0.cache.clone(), &call.meter).await;
        Table::new(name, origin, snapshot.map_err(|error| blame(error, name, origin))?, None)
    }

    /// Repeats `read` if it fails because a file has outgrown the types that it was taken to have.
    pub async fn until_settled<T>(&self, call: &Call, read: impl AsyncFn() -> Result<T>) -> Result<T> {
        loop {
            match read().await {
                Err(error) if error.code() == Code::Outgrown => call.converts.set(true),
                outcome => return outcome,
            }
        }
    }

    pub(crate) fn add_attachment(&self, attachment: Attachment, table: Option<Rc<Table>>) -> Result<()> {
        self.check_new_name(&attachment.name, "choose another name, or drop or detach it first")?;
        self.0.attached.borrow_mut().push((attachment, table));
        Ok(())
    }

    pub fn detach(&self, name: &str) -> Result<()> {
        if self.attachment(name).is_none() {
            self.0.listing.find(name).ok_or_else(|| self.not_found(name))?;
            bail!(Argument, "table \"{name}\" is stored, not attached; drop it instead");
        }
        self.0.attached.borrow_mut().retain(|(known, _)| !same_name(&known.name, name));
        self.0.attached_children.borrow_mut().retain(|table| !same_name(table.file_name(), name));
        self.unpin(name, |_| true);
        Ok(())
    }

    /// Puts a table that has other indexes in place of the attached one of its name.
    pub(crate) fn reattach(&self, table: Rc<Table>) {
        let mut children = self.0.attached_children.borrow_mut();
        children.retain(|old| !same_name(&old.name, &table.name));
        match self.0.attached.borrow_mut().iter_mut().find(|(known, _)| same_name(&known.name, &table.name)) {
            Some((_, known)) => *known = Some(table),
            None => children.push(table),
        }
    }

    pub(crate) fn conversion_stamp(&self) -> Stamp {
        Some((self.0.files.directory.epoch()?, self.0.file_changes.get()))
    }

    /// The table of a user's file, which may be outgrown.
    pub(crate) fn converted(&self, path: &Path) -> Option<Rc<Table>> {
        let (mut converted, epoch) = (self.0.converted.borrow_mut(), self.0.files.directory.epoch());
        converted.retain(|(_, made_at, _)| Some(*made_at) == epoch);
        converted.iter().find(|(known, ..)| known == path).map(|(.., table)| table.clone())
    }

    /// `stamp` is from before the file was read.
    pub(crate) fn keep_converted(&self, path: Path, stamp: Stamp, table: Rc<Table>) {
        if let Some((epoch, _)) = stamp.filter(|_| stamp == self.conversion_stamp()) {
            let mut converted = self.0.converted.borrow_mut();
            converted.retain(|(known, ..)| *known != path);
            converted.insert(0, (path, epoch, table));
            converted.truncate(CONVERTED);
        }
    }

    pub(super) fn forget_converted(&self, path: &Path) {
        self.0.file_changes.set(self.0.file_changes.get() + 1);
        // A composite table is read along with its supplement.
        let main = path.as_str().strip_suffix(".ext");
        self.0.converted.borrow_mut().retain(|(known, ..)| known != path && Some(known.as_str()) != main);
    }
}
