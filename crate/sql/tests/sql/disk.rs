//! A directory that keeps written and flushed bytes apart, and fails when told to.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use async_trait::async_trait;
use fastrand::Rng;
use futures::FutureExt;
use quern_store::storage::{Directory, File, ReadAt};
use quern_store::{Result, bail};

#[derive(Default)]
pub struct Faults {
    pub operations: Cell<usize>,
    /// The operations that fail. A failing write still lands in part.
    pub failing: Cell<(usize, usize)>,
}

#[derive(Default)]
pub struct Disk {
    pub faults: Rc<Faults>,
    files: RefCell<BTreeMap<String, Rc<DiskFile>>>,
    is_shared: bool,
}

#[derive(Clone)]
enum Change {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

struct DiskFile {
    faults: Rc<Faults>,
    visible: RefCell<Vec<u8>>,
    durable: RefCell<Vec<u8>>,
    unflushed: RefCell<Vec<Change>>,
}

impl Faults {
    fn next(&self) -> Result<()> {
        let ((from, to), operation) = (self.failing.get(), self.operations.replace(self.operations.get() + 1));
        if (from..to).contains(&operation) {
            bail!(Quota, "the disk failed");
        }
        Ok(())
    }
}

impl Change {
    fn apply(&self, bytes: &mut Vec<u8>) {
        match self {
            Change::Truncate(length) => bytes.resize(*length, 0),
            Change::Write(offset, written) => {
                bytes.resize(bytes.len().max(offset + written.len()), 0);
                bytes[*offset..][..written.len()].copy_from_slice(written);
            }
        }
    }
}

impl Disk {
    /// One that other holders may write to at any time.
    pub fn shared() -> Disk {
        Disk { is_shared: true, ..Disk::default() }
    }

    pub fn damaged(&self, damaged: &str, mut damage: impl FnMut(&mut Vec<u8>)) -> Rc<Disk> {
        let copy = Rc::new(Disk::default());
        for (name, file) in self.files.borrow().iter() {
            let mut bytes = file.visible.borrow().clone();
            if name == damaged {
                damage(&mut bytes);
            }
            copy.add(name, bytes);
        }
        copy
    }

    fn add(&self, name: &str, bytes: Vec<u8>) -> Rc<DiskFile> {
        let (visible, durable) = (RefCell::new(bytes.clone()), RefCell::new(bytes));
        let file = Rc::new(DiskFile { faults: self.faults.clone(), visible, durable, unflushed: RefCell::default() });
        self.files.borrow_mut().insert(name.to_owned(), file.clone());
        file
    }

    /// The disk after a loss of power: each change since the last flush is whole, torn or gone.
    pub fn crashed(&self, rng: &mut Rng) -> Rc<Disk> {
        let after = Rc::new(Disk::default());
        for (name, file) in self.files.borrow().iter() {
            let mut bytes = file.durable.borrow().clone();
            for change in file.unflushed.borrow().iter() {
                match (rng.usize(..3), change) {
                    (0, _) => {}
                    (1, Change::Write(offset, all)) => {
                        Change::Write(*offset, all[..rng.usize(..=all.len())].to_vec()).apply(&mut bytes)
                    }
                    _ => change.apply(&mut bytes),
                }
            }
            after.add(name, bytes);
        }
        after
    }

    pub fn names(&self) -> Vec<String> {
        self.files.borrow().keys().cloned().collect()
    }
}

impl DiskFile {
    fn change(&self, change: Change) {
        change.apply(&mut self.visible.borrow_mut());
        self.unflushed.borrow_mut().push(change);
    }
}

#[async_trait(?Send)]
impl ReadAt for DiskFile {
    async fn read(&self, offset: u64, into: &mut [u8]) -> Result<usize> {
        self.visible.borrow().read(offset, into).now_or_never().expect("a vector never waits")
    }

    async fn length(&self) -> Result<u64> {
        Ok(self.visible.borrow().len() as u64)
    }
}

#[async_trait(?Send)]
impl File for DiskFile {
    async fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let is_first_fault = self.faults.operations.get() == self.faults.failing.get().0;
        let outcome = self.faults.next();
        match outcome {
            Ok(()) => self.change(Change::Write(offset as usize, bytes.to_vec())),
            Err(_) if is_first_fault => self.change(Change::Write(offset as usize, bytes[..bytes.len() / 2].to_vec())),
            Err(_) => {}
        }
        outcome
    }

    async fn flush(&self) -> Result<()> {
        self.faults.next()?;
        self.unflushed.take().iter().for_each(|change| change.apply(&mut self.durable.borrow_mut()));
        Ok(())
    }

    async fn truncate(&self, length: u64) -> Result<()> {
        self.faults.next().map(|()| self.change(Change::Truncate(length as usize)))
    }
}

#[async_trait(?Send)]
impl Directory for Disk {
    async fn open(&self, name: &str) -> Result<Option<Rc<dyn File>>> {
        Ok(self.files.borrow().get(name).map(|file| file.clone() as Rc<dyn File>))
    }

    async fn create(&self, name: &str) -> Result<Rc<dyn File>> {
        self.faults.next()?;
        Ok(self.add(name, Vec::new()))
    }

    async fn remove(&self, name: &str) -> Result<()> {
        self.faults.next()?;
        self.files.borrow_mut().remove(name);
        Ok(())
    }

    async fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.faults.next()?;
        let file = self.files.borrow_mut().remove(from).unwrap();
        self.files.borrow_mut().insert(to.to_owned(), file);
        Ok(())
    }

    async fn list(&self) -> Result<Vec<String>> {
        Ok(self.names())
    }

    fn epoch(&self) -> Option<u64> {
        (!self.is_shared).then_some(0)
    }
}
