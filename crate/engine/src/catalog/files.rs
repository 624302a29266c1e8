//! The numbered files of a database, and their removal once nothing uses them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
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

pub fn file_number(name: &str) -> Option<u64> {
    let number = name.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?.parse().ok()?;
    (file_name(number) == name).then_some(number)
}

/// An open file, counted apart from any reference that the directory itself keeps.
struct Lease(Rc<dyn File>);

pub struct Files {
    directory: Rc<dyn Directory>,
    next_number: Cell<u64>,
    leases: RefCell<BTreeMap<u64, Weak<Lease>>>,
    /// Files that no commit names. Each goes when its last reader has.
    unwanted: RefCell<Vec<u64>>,
}

impl Files {
    pub fn new(directory: Rc<dyn Directory>, next_number: u64) -> Files {
        Files {
            directory,
            next_number: Cell::new(next_number),
            leases: RefCell::default(),
            unwanted: RefCell::default(),
        }
    }

    fn lease(&self, number: u64, file: Rc<dyn File>) -> Rc<dyn File> {
        let lease = Rc::new(Lease(file));
        self.leases.borrow_mut().insert(number, Rc::downgrade(&lease));
        lease
    }

    fn leased(&self, number: u64) -> Option<Rc<Lease>> {
        self.leases.borrow().get(&number)?.upgrade()
    }

    /// The caller opens one file at a time.
    pub async fn open(&self, number: u64) -> Result<Rc<dyn File>> {
        if let Some(lease) = self.leased(number) {
            return Ok(lease);
        }
        let name = file_name(number);
        let file = self.directory.open(&name).await?;
        Ok(self.lease(number, file.ok_or_else(|| error!(Corrupt, "its file {name} is missing"))?))
    }

    /// Makes a file that is unwanted until [`Files::keep`] is called.
    pub async fn create(&self) -> Result<(u64, Rc<dyn File>)> {
        let number = self.next_number.replace(self.next_number.get() + 1);
        let file = self.directory.create(&file_name(number)).await.map(|file| self.lease(number, file));
        self.discard(number);
        Ok((number, file?))
    }

    pub fn keep(&self, number: u64) {
        self.unwanted.borrow_mut().retain(|&unwanted| unwanted != number);
    }

    pub fn discard(&self, number: u64) {
        self.unwanted.borrow_mut().push(number);
    }

    pub fn has_unwanted(&self) -> bool {
        !self.unwanted.borrow().is_empty()
    }

    /// Removes the unwanted files that are closed. One that will not go is tried again at the next sweep.
    pub async fn sweep(&self) {
        let unwanted = self.unwanted.borrow().clone();
        for number in unwanted {
            // A writer may commit its file, and close it, while an earlier one is being removed.
            let is_idle = self.leased(number).is_none() && self.unwanted.borrow().contains(&number);
            if is_idle && self.directory.remove(&file_name(number)).await.is_ok() {
                self.keep(number);
                self.leases.borrow_mut().remove(&number);
            }
        }
    }
}

#[async_trait(?Send)]
impl ReadAt for Lease {
    async fn read(&self, offset: u64, into: &mut [u8]) -> Result<usize> {
        self.0.read(offset, into).await
    }
}

#[async_trait(?Send)]
impl File for Lease {
    async fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.0.write(offset, bytes).await
    }

    async fn flush(&self) -> Result<()> {
        self.0.flush().await
    }

    async fn truncate(&self, length: u64) -> Result<()> {
        self.0.truncate(length).await
    }

    async fn length(&self) -> Result<u64> {
        self.0.length().await
    }
}
