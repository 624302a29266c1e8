//! The numbered files of a database, and their removal once nothing uses them.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::{Rc, Weak};

use async_trait::async_trait;
use quern_store::storage::{Directory, File, ReadAt};
use quern_store::{Result, error};

/// A database may share a folder with the user's own files, which this prefix keeps from being swept.
const PREFIX: &str = "quern-data-";
const SUFFIX: &str = ".qtx";

pub fn file_name(number: u64) -> String {
    format!("{PREFIX}{number}{SUFFIX}")
}

fn file_number(name: &str) -> Option<u64> {
    let number = name.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?.parse().ok()?;
    (file_name(number) == name).then_some(number)
}

/// The numbers of the data files that are in a directory.
pub async fn present(directory: &dyn Directory) -> Result<Vec<u64>> {
    Ok(directory.list().await?.iter().filter_map(|name| file_number(name)).collect())
}

/// A file in use. A new one is made only when it is first written to, since many never are.
pub struct DataFile {
    pub number: u64,
    files: Rc<Files>,
    file: OnceCell<Rc<dyn File>>,
}

pub struct Files {
    pub directory: Rc<dyn Directory>,
    next_number: Cell<u64>,
    in_use: RefCell<BTreeMap<u64, Weak<DataFile>>>,
    /// Files that no commit names. Each goes when its last reader has.
    unwanted: RefCell<BTreeSet<u64>>,
}

impl Files {
    pub fn new(directory: Rc<dyn Directory>, next_number: u64) -> Rc<Files> {
        let (next_number, in_use, unwanted) = (Cell::new(next_number), RefCell::default(), RefCell::default());
        Rc::new(Files { directory, next_number, in_use, unwanted })
    }

    fn lease(self: &Rc<Files>, number: u64, file: OnceCell<Rc<dyn File>>) -> Rc<DataFile> {
        let lease = Rc::new(DataFile { number, files: self.clone(), file });
        self.in_use.borrow_mut().insert(number, Rc::downgrade(&lease));
        lease
    }

    fn leased(&self, number: u64) -> Option<Rc<DataFile>> {
        self.in_use.borrow().get(&number)?.upgrade()
    }

    /// The caller never opens the same file twice at once.
    pub async fn open(self: &Rc<Files>, number: u64) -> Result<Rc<DataFile>> {
        if let Some(lease) = self.leased(number) {
            return Ok(lease);
        }
        let name = file_name(number);
        let file = self.directory.open(&name).await?;
        Ok(self.lease(number, file.ok_or_else(|| error!(Corrupt, "its file {name} is missing"))?.into()))
    }

    /// A file that is unwanted until [`Files::keep`] is called.
    pub fn create(self: &Rc<Files>) -> Rc<DataFile> {
        self.lease(self.next_number.replace(self.next_number.get() + 1), OnceCell::new())
    }

    pub fn keep(&self, number: u64) {
        self.unwanted.borrow_mut().remove(&number);
    }

    pub fn discard(&self, number: u64) {
        self.unwanted.borrow_mut().insert(number);
    }

    pub fn has_idle_unwanted(&self) -> bool {
        self.unwanted.borrow().iter().any(|&number| self.leased(number).is_none())
    }

    /// Removes the unwanted files that are closed. One that will not go is tried again at the next sweep.
    pub async fn sweep(&self) {
        let unwanted = self.unwanted.borrow().clone();
        for number in unwanted {
            // A writer may commit its file, and close it, while an earlier one is being removed.
            let is_idle = self.leased(number).is_none() && self.unwanted.borrow().contains(&number);
            if is_idle && self.directory.remove(&file_name(number)).await.is_ok() {
                self.keep(number);
            }
        }
    }
}

impl DataFile {
    async fn made(&self) -> Result<&Rc<dyn File>> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        self.files.discard(self.number);
        let file = self.files.directory.create(&file_name(self.number)).await?;
        Ok(self.file.get_or_init(|| file))
    }
}

impl Drop for DataFile {
    fn drop(&mut self) {
        self.files.in_use.borrow_mut().remove(&self.number);
    }
}

#[async_trait(?Send)]
impl ReadAt for DataFile {
    async fn read(&self, offset: u64, into: &mut [u8]) -> Result<usize> {
        self.made().await?.read(offset, into).await
    }

    async fn length(&self) -> Result<u64> {
        self.made().await?.length().await
    }
}

#[async_trait(?Send)]
impl File for DataFile {
    async fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.made().await?.write(offset, bytes).await
    }

    async fn flush(&self) -> Result<()> {
        self.made().await?.flush().await
    }

    async fn truncate(&self, length: u64) -> Result<()> {
        if length == 0 && self.file.get().is_none() { Ok(()) } else { self.made().await?.truncate(length).await }
    }
}
