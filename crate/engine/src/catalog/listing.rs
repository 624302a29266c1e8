//! The root of a database: which files hold each table. Whatever spans files commits here.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use quern_store::file::{Commit, DATA_START, Failure, Meter, read_extents};
use quern_store::storage::{Directory, File};
use quern_store::{Code, Reader, Result, Value, Writer, bail, same_name};

const FILE_NAME: &str = "quern-root";
const MAGIC: &[u8; 8] = b"QUERNDIR";

pub struct Entry {
    pub name: String,
    /// For a table with zones, the file that has its columns and no rows.
    pub file: u64,
    pub zoning: Option<Zoning>,
}

/// The commits are recorded here so that several files can change at once. Their own slots do not count.
pub struct Zoning {
    /// The stored form of the expression that gives a row's zone.
    pub by: Vec<u8>,
    pub commit: Commit,
    pub zones: Vec<(Value, u64, Commit)>,
}

pub struct Listing {
    file: Rc<dyn File>,
    commit: Cell<Commit>,
    /// Set while a slot may hold a commit that was reported as failed.
    in_doubt: Cell<bool>,
    entries: RefCell<Vec<Rc<Entry>>>,
    /// The name and the query of each.
    pub views: RefCell<Vec<(String, String)>>,
}

impl Entry {
    pub fn files(&self) -> impl Iterator<Item = u64> {
        let zones = self.zoning.iter().flat_map(|zoning| &zoning.zones);
        zones.map(|(_, file, _)| *file).chain([self.file])
    }

    fn write(&self, out: &mut Writer) {
        out.bytes(self.name.as_bytes());
        out.number(self.file);
        out.list(self.zoning.as_slice(), |zoning, out| {
            out.bytes(&zoning.by);
            zoning.commit.write_record(out);
            out.list(&zoning.zones, |(value, file, commit), out| {
                out.value(value);
                out.number(*file);
                commit.write_record(out);
            });
        });
    }

    fn read(input: &mut Reader) -> Result<Rc<Entry>> {
        let zone = |input: &mut Reader| Ok((input.value()?, input.number()?, Commit::read_record(input)?));
        let zoning = |input: &mut Reader| {
            Ok(Zoning { by: input.bytes()?.to_vec(), commit: Commit::read_record(input)?, zones: input.list(zone)? })
        };
        Ok(Rc::new(Entry { name: input.text()?, file: input.number()?, zoning: input.list(zoning)?.pop() }))
    }
}

impl Listing {
    /// A root that is missing or unreadable is made anew only if `has_tables` is false, as after a crash while the
    /// database was first opened.
    pub async fn open(directory: &dyn Directory, has_tables: bool, may_create: bool) -> Result<Listing> {
        match directory.open(FILE_NAME).await? {
            Some(file) => {
                let listing = Listing::blank(file);
                match listing.reread().await {
                    Err(error) if error.code() == Code::Corrupt && !has_tables => {}
                    read => return read.map(|()| listing),
                }
            }
            None if has_tables => bail!(Corrupt, "the database's list of tables, the file {FILE_NAME}, is missing"),
            None => {}
        }
        if !may_create {
            bail!(NotFound, "there is no such database; open it without readOnly to create it");
        }
        let listing = Listing::blank(directory.create(FILE_NAME).await?);
        listing.commit(Vec::new(), Vec::new()).await.map_err(|failure| failure.error)?;
        Ok(listing)
    }

    fn blank(file: Rc<dyn File>) -> Listing {
        Listing {
            file,
            commit: Cell::new(Commit::blank(MAGIC)),
            in_doubt: Cell::new(false),
            entries: RefCell::default(),
            views: RefCell::default(),
        }
    }

    /// Takes in what other holders have committed.
    pub async fn reread(&self) -> Result<()> {
        let (meter, mut failed) = (&Meter::default(), None::<Commit>);
        let read = async {
            loop {
                let commit = Commit::read(&*self.file, MAGIC, meter).await?;
                if commit.is_same(&self.commit.get()) {
                    return Ok(());
                }
                // Two commits since the slots were read would have put another list in the place of this one.
                match read_extents(&*self.file, &[commit.root], meter).await {
                    Ok(bytes) => self.read(Reader(&bytes[0]))?,
                    Err(error) if failed.replace(commit).is_some_and(|failed| failed.is_same(&commit)) => {
                        return Err(error);
                    }
                    Err(_) => continue,
                }
                self.commit.set(commit);
                self.in_doubt.set(false);
                return Ok(());
            }
        };
        read.await.map_err(|error: quern_store::Error| error.context("the list of tables").in_file(FILE_NAME))
    }

    fn read(&self, mut input: Reader) -> Result<()> {
        let (entries, view) = (input.list(Entry::read)?, |input: &mut Reader| Ok((input.text()?, input.text()?)));
        self.views.replace(if input.0.is_empty() { Vec::new() } else { input.list(view)? });
        self.entries.replace(entries);
        Ok(())
    }

    pub fn entries(&self) -> Vec<Rc<Entry>> {
        self.entries.borrow().clone()
    }

    pub fn find(&self, name: &str) -> Option<Rc<Entry>> {
        self.entries.borrow().iter().find(|entry| same_name(&entry.name, name)).cloned()
    }

    pub fn is_in_doubt(&self) -> bool {
        self.in_doubt.get()
    }

    /// Makes sure that no commit which was reported as failed can come back.
    pub async fn settle(&self) -> Result<()> {
        if self.in_doubt.get() {
            self.commit.get().restore(&*self.file).await?;
            self.in_doubt.set(false);
        }
        Ok(())
    }

    /// Commits `entry`, or nothing, in place of the one of that name and of any that has its own.
    pub async fn set(&self, name: &str, entry: Option<Rc<Entry>>) -> Result<(), Failure> {
        let mut entries = self.entries();
        entries.retain(|old| {
            !same_name(&old.name, name) && entry.as_ref().is_none_or(|new| !same_name(&old.name, &new.name))
        });
        entries.extend(entry);
        let views = self.views.borrow().clone();
        self.commit(entries, views).await
    }

    pub async fn set_view(&self, name: &str, text: Option<&str>) -> Result<(), Failure> {
        let mut views = self.views.borrow().clone();
        views.retain(|(old, _)| !same_name(old, name));
        views.extend(text.map(|text| (name.to_owned(), text.to_owned())));
        self.commit(self.entries(), views).await
    }

    async fn commit(&self, entries: Vec<Rc<Entry>>, views: Vec<(String, String)>) -> Result<(), Failure> {
        let (last, mut out) = (self.commit.get(), Writer::default());
        out.list(&entries, |entry, out| entry.write(out));
        if !views.is_empty() {
            out.list(&views, |(name, text), out| [name, text].iter().for_each(|text| out.bytes(text.as_bytes())));
        }
        self.settle().await.map_err(|error| Failure { error, undone: true })?;
        // The list goes before the current one if it fits, so the file stops growing and a drop needs no new space.
        // It never shares a disk block with the current one.
        let fits_before = DATA_START + out.0.len() as u64 <= last.root.offset;
        let offset = if fits_before { DATA_START } else { last.length.next_multiple_of(4096) };
        let committed = last.advance(&*self.file, offset, &out.0).await;
        self.in_doubt.set(matches!(committed, Err(Failure { undone: false, .. })));
        self.commit.set(committed?);
        self.views.replace(views);
        self.entries.replace(entries);
        Ok(())
    }
}
