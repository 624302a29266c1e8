//! The root of a database: which file holds each table. Creating, replacing and dropping a table commit here.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use quern_store::file::{Commit, DATA_START, Failure, Meter, read_extents};
use quern_store::storage::{Directory, File};
use quern_store::{Code, Reader, Result, Writer, bail, same_name};

const FILE_NAME: &str = "quern-root";
const MAGIC: &[u8; 8] = b"QUERNDIR";

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub file: u64,
}

pub struct Listing {
    file: Rc<dyn File>,
    commit: Cell<Commit>,
    /// Set while a slot may hold a commit that was reported as failed.
    in_doubt: Cell<bool>,
    entries: RefCell<Vec<Entry>>,
}

impl Listing {
    /// A root that is missing or unreadable is made anew only if `has_tables` is false, as after a crash while the
    /// database was first opened.
    pub async fn open(directory: &dyn Directory, has_tables: bool, read_only: bool) -> Result<Listing> {
        let file = directory.open(FILE_NAME).await?;
        match &file {
            Some(file) => match Listing::read(file.clone()).await {
                Err(error) if error.code() == Code::Corrupt && !has_tables => {}
                read => return read.map_err(|error| error.context("the list of tables").in_file(FILE_NAME)),
            },
            None if has_tables => bail!(Corrupt, "the database's list of tables, the file {FILE_NAME}, is missing"),
            None => {}
        }
        if read_only {
            bail!(NotFound, "there is no such database; open it without readOnly to create it");
        }
        drop(file);
        let listing = Listing::new(directory.create(FILE_NAME).await?, Commit::blank(MAGIC), Vec::new());
        listing.commit(Vec::new()).await.map_err(|failure| failure.error)?;
        Ok(listing)
    }

    fn new(file: Rc<dyn File>, commit: Commit, entries: Vec<Entry>) -> Listing {
        Listing { file, commit: Cell::new(commit), in_doubt: Cell::new(false), entries: RefCell::new(entries) }
    }

    async fn read(file: Rc<dyn File>) -> Result<Listing> {
        let meter = &Meter::default();
        let commit = Commit::read(&*file, MAGIC, meter).await?;
        let bytes = read_extents(&*file, &[commit.root], meter).await?;
        let entries = Reader(&bytes[0]).list(|input| Ok(Entry { name: input.text()?, file: input.number()? }))?;
        Ok(Listing::new(file, commit, entries))
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.entries.borrow().clone()
    }

    pub fn find(&self, name: &str) -> Option<Entry> {
        self.entries.borrow().iter().find(|entry| same_name(&entry.name, name)).cloned()
    }

    /// Commits `name` as held by `file`, or as gone.
    pub async fn set(&self, name: &str, file: Option<u64>) -> Result<(), Failure> {
        let mut entries = self.entries();
        entries.retain(|entry| !same_name(&entry.name, name));
        entries.extend(file.map(|file| Entry { name: name.to_owned(), file }));
        self.commit(entries).await
    }

    async fn commit(&self, entries: Vec<Entry>) -> Result<(), Failure> {
        let (last, mut out) = (self.commit.get(), Writer::default());
        out.list(&entries, |entry, out| {
            out.bytes(entry.name.as_bytes());
            out.number(entry.file);
        });
        if self.in_doubt.get() {
            last.restore(&*self.file).await.map_err(|error| Failure { error, undone: true })?;
        }
        // The list goes before the current one if it fits, so the file stops growing and a drop needs no new space.
        // It never shares a disk block with the current one.
        let fits_before = DATA_START + out.0.len() as u64 <= last.root.offset;
        let offset = if fits_before { DATA_START } else { last.length.next_multiple_of(4096) };
        let committed = last.advance(&*self.file, offset, &out.0).await;
        self.in_doubt.set(matches!(committed, Err(Failure { undone: false, .. })));
        self.commit.set(committed?);
        self.entries.replace(entries);
        Ok(())
    }
}
