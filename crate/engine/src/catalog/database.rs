//! Finds tables by name, and commits changes to which tables there are.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use futures::lock::Mutex;
use quern_store::file::{Cache, Failure, FileWriter, Snapshot};
use quern_store::storage::{Directory, File, ReadAt};
use quern_store::{Error, Result, bail, error, same_name};

use super::Table;
use super::files::{Files, file_name, file_number};
use super::listing::{Entry, Listing};
use super::preload::Pinned;
use super::table::blame;
use crate::runtime::Memory;
use crate::{Call, suggest};

/// Past this many open tables the idle ones are closed: Safari has about 250 handles for the whole origin.
const OPEN_TABLES: usize = 64;
const NAME_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub struct DatabaseOptions {
    pub read_only: bool,
    pub memory_limit: usize,
}

impl Default for DatabaseOptions {
    fn default() -> DatabaseOptions {
        DatabaseOptions { read_only: false, memory_limit: 1 << 30 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteMode {
    /// Fails if the table exists.
    Create,
    /// Creates the table, or takes its place.
    Replace,
    Append,
}

/// A cheap handle. The caller runs one write at a time, in the order they were called; reads may overlap anything.
#[derive(Clone)]
pub struct Database(Rc<State>);

struct State {
    read_only: bool,
    memory: Arc<Memory>,
    cache: Rc<Cache>,
    files: Files,
    listing: Listing,
    /// The latest commit of stored tables, by file number.
    open: RefCell<BTreeMap<u64, Rc<Table>>>,
    /// Held while a file is opened or removed.
    opening: Mutex<()>,
    attached: RefCell<Vec<Rc<Table>>>,
    pinned: RefCell<Vec<Pinned>>,
}

impl Database {
    pub async fn open(directory: Rc<dyn Directory>, options: DatabaseOptions) -> Result<Database> {
        let present: Vec<u64> = directory.list().await?.iter().filter_map(|name| file_number(name)).collect();
        let listing = Listing::open(&*directory, !present.is_empty(), options.read_only).await?;
        let listed: Vec<u64> = listing.entries().iter().map(|entry| entry.file).collect();
        let files = Files::new(directory, present.iter().chain(&listed).max().map_or(1, |last| last + 1));
        if !options.read_only {
            present.into_iter().filter(|number| !listed.contains(number)).for_each(|number| files.discard(number));
            files.sweep().await;
        }
        Ok(Database(Rc::new(State {
            read_only: options.read_only,
            memory: Memory::new(options.memory_limit),
            cache: Rc::default(),
            files,
            listing,
            open: RefCell::default(),
            opening: Mutex::new(()),
            attached: RefCell::default(),
            pinned: RefCell::default(),
        })))
    }

    pub fn memory(&self) -> &Arc<Memory> {
        &self.0.memory
    }

    /// Makes the cache fit in what work has left of the memory limit.
    pub(crate) fn trim_cache(&self) {
        self.0.cache.trim(self.memory().available().min(self.memory().limit() / 2));
    }

    pub(super) fn pin(&self, pinned: Pinned) {
        self.0.pinned.borrow_mut().push(pinned);
    }

    /// Ends those of a table's preloads for whose index `which` holds.
    pub(crate) fn unpin(&self, table: &str, which: impl Fn(Option<&str>) -> bool) {
        self.0
            .pinned
            .borrow_mut()
            .retain(|pinned| !(same_name(&pinned.table, table) && which(pinned.index.as_deref())));
    }

    /// Stored and attached tables.
    pub fn table_names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.0.listing.entries().into_iter().map(|entry| entry.name).collect();
        names.extend(self.0.attached.borrow().iter().map(|table| table.name.clone()));
        names.sort();
        names
    }

    fn attachment(&self, name: &str) -> Option<Rc<Table>> {
        self.0.attached.borrow().iter().find(|table| same_name(&table.name, name)).cloned()
    }

    fn not_found(&self, name: &str) -> Error {
        let hint = suggest::nearest(name, self.table_names().iter().map(String::as_str));
        error!(NotFound, "there is no table \"{name}\"{hint}")
    }

    fn entry(&self, name: &str) -> Result<Entry> {
        self.0.listing.find(name).ok_or_else(|| self.not_found(name))
    }

    pub async fn table(&self, name: &str, call: &Call) -> Result<Rc<Table>> {
        if let Some(table) = self.attachment(name) {
            return Ok(table);
        }
        let _opening = self.0.opening.lock().await;
        let Entry { name, file: number } = self.entry(name)?;
        if let Some(table) = self.0.open.borrow().get(&number) {
            return Ok(table.clone());
        }
        if self.0.open.borrow().len() >= OPEN_TABLES {
            self.0.open.borrow_mut().retain(|_, table| Rc::strong_count(table) > 1 || table.snapshot.is_in_doubt());
        }
        let opened = async {
            let file = self.0.files.open(number).await?;
            Ok((Snapshot::open(file.clone(), self.0.cache.clone(), &call.meter).await?, file))
        };
        let (snapshot, file) = opened.await.map_err(|error| blame(error, &name, &file_name(number)))?;
        self.remember(&name, number, file, snapshot)
    }

    fn remember(&self, name: &str, number: u64, file: Rc<dyn File>, snapshot: Snapshot) -> Result<Rc<Table>> {
        let table = Table::new(name, &file_name(number), snapshot, Some(file))?;
        // The table may have been dropped or replaced while its file was being opened.
        if self.0.listing.find(&table.name).is_some_and(|entry| entry.file == number) {
            self.0.open.borrow_mut().insert(number, table.clone());
        }
        Ok(table)
    }

    fn check_writable(&self, name: &str) -> Result<()> {
        if self.0.read_only {
            bail!(ReadOnly, "the database was opened with readOnly, so table \"{name}\" cannot be changed");
        }
        if self.attachment(name).is_some() {
            bail!(ReadOnly, "table \"{name}\" is an attached file, which cannot be changed; detach it first");
        }
        Ok(())
    }

    fn check_new_name(&self, name: &str, way_out: &str) -> Result<()> {
        if name.is_empty() || name.len() > NAME_BYTES {
            bail!(Argument, "a table's name must have 1 to {NAME_BYTES} bytes");
        }
        if self.attachment(name).is_some() || self.0.listing.find(name).is_some() {
            bail!(Exists, "there is already a table \"{name}\"; {way_out}");
        }
        Ok(())
    }

    /// Commits `name` as held by a new file, or as gone. Its old file stays until its readers end.
    async fn relist(&self, name: &str, file: Option<u64>) -> Result<()> {
        let old = self.0.listing.find(name);
        let outcome = self.0.listing.set(name, file).await;
        if let (Some(file), Ok(()) | Err(Failure { undone: false, .. })) = (file, &outcome) {
            self.0.files.keep(file);
        }
        outcome.map_err(|failure| failure.error)?;
        if let Some(old) = old {
            self.0.open.borrow_mut().remove(&old.file);
            self.0.files.discard(old.file);
            self.unpin(name, |_| true);
        }
        Ok(())
    }

    /// Removes the files that nothing uses any more.
    pub async fn sweep(&self) {
        if !self.0.files.has_unwanted() {
            return;
        }
        let _opening = self.0.opening.lock().await;
        self.0.files.sweep().await;
    }

    pub async fn drop_table(&self, name: &str) -> Result<()> {
        self.check_writable(name)?;
        self.entry(name)?;
        self.relist(name, None).await?;
        self.sweep().await;
        Ok(())
    }

    /// `origin` names the file in errors.
    pub async fn attach(&self, name: &str, origin: &str, source: Rc<dyn ReadAt>, call: &Call) -> Result<Rc<Table>> {
        self.check_new_name(name, "choose another name, or drop or detach it first")?;
        let snapshot = Snapshot::open(source, self.0.cache.clone(), &call.meter).await;
        let snapshot = snapshot.map_err(|error| blame(error, name, origin))?;
        let table = Table::new(name, origin, snapshot, None)?;
        self.0.attached.borrow_mut().push(table.clone());
        Ok(table)
    }

    pub fn detach(&self, name: &str) -> Result<()> {
        if self.attachment(name).is_none() {
            self.entry(name)?;
            bail!(Argument, "table \"{name}\" is stored, not attached; drop it instead");
        }
        self.0.attached.borrow_mut().retain(|table| !same_name(&table.name, name));
        self.unpin(name, |_| true);
        Ok(())
    }

    /// Puts an attachment with other indexes in place of the one of its name.
    pub(crate) fn reattach(&self, table: Table) -> Rc<Table> {
        let (table, mut attached) = (Rc::new(table), self.0.attached.borrow_mut());
        attached
            .iter_mut()
            .filter(|old| Rc::ptr_eq(&old.snapshot, &table.snapshot))
            .for_each(|old| *old = table.clone());
        table
    }

    /// Starts a table in an empty file.
    pub(crate) fn file_writer(&self, file: Rc<dyn File>) -> FileWriter {
        FileWriter::create(file, self.0.cache.clone())
    }

    /// A temporary file, removed at the first sweep after it is dropped.
    pub async fn scratch_file(&self) -> Result<Rc<dyn File>> {
        Ok(self.0.files.create().await?.1)
    }

    /// Opens the file that a change to a table is written to.
    pub(crate) async fn begin(&self, name: &str, mode: WriteMode, call: &Call) -> Result<(Target, FileWriter)> {
        self.check_writable(name)?;
        self.sweep().await;
        if mode == WriteMode::Append {
            let table = self.table(name, call).await?;
            let file = table.file.clone().expect("attachments were refused above");
            let writer = FileWriter::append(file.clone(), &table.snapshot).await?;
            let target = Target { name: table.name.clone(), number: self.entry(name)?.file, file, base: Some(table) };
            return Ok((target, writer));
        }
        if mode == WriteMode::Create || self.0.listing.find(name).is_none() {
            self.check_new_name(name, "pass { replace: true } to replace it, or append to it")?;
        }
        let (number, file) = self.0.files.create().await?;
        Ok((Target { name: name.to_owned(), number, file: file.clone(), base: None }, self.file_writer(file)))
    }

    /// Makes a committed file the table's latest state.
    pub(crate) async fn publish(&self, target: Target, snapshot: Snapshot) -> Result<Rc<Table>> {
        if target.base.is_none() {
            self.relist(&target.name, Some(target.number)).await?;
        }
        self.remember(&target.name, target.number, target.file, snapshot)
    }
}

/// Where a writer's rows go.
pub struct Target {
    pub name: String,
    number: u64,
    file: Rc<dyn File>,
    /// The table being appended to. Holding it keeps it open.
    pub base: Option<Rc<Table>>,
}
