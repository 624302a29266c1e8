//! The user's own files in a database's folder. One is replaced whole or not at all: it is written under another name
//! and then moved.

use std::cell::RefCell;
use std::rc::Rc;

use async_trait::async_trait;
use quern_store::storage::{File, ReadAt};
use quern_store::{Result, bail, error};

use super::Database;
use super::files::{DataFile, file_name};

/// The names of the database's own files begin with this.
const RESERVED: &str = "quern-";
const PATH_BYTES: usize = 1024;

/// A path inside the database, with `/` between its parts. The empty path is the folder itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(String);

impl Path {
    /// A backslash separates too, and a drive letter or a leading slash is dropped.
    pub fn new(given: &str) -> Result<Path> {
        let is_drive = matches!(given.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
        let mut parts = Vec::new();
        for part in given[if is_drive { 2 } else { 0 }..].split(['/', '\\']) {
            match part {
                "" | "." => {}
                ".." if parts.pop().is_some() => {}
                ".." => bail!(Argument, "the path \"{given}\" leads out of the database"),
                _ => parts.push(part),
            }
        }
        let path = parts.join("/");
        if path.len() > PATH_BYTES || path.contains(char::is_control) {
            bail!(Argument, "a path has at most {PATH_BYTES} bytes, and no control characters: got {given:?}");
        }
        if is_reserved(&path) {
            bail!(
                Argument,
                "the path \"{given}\" is refused: names that begin with \"{RESERVED}\" are the database's own"
            );
        }
        Ok(Path(path))
    }

    /// A file that goes with this one, and that users neither see nor can name.
    pub fn companion(&self, kind: &str) -> Path {
        Path(format!("{RESERVED}{kind}-{:016x}", xxhash_rust::xxh3::xxh3_64(self.0.to_ascii_lowercase().as_bytes())))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The folder, with its last slash, and the name in it.
    pub fn split(&self) -> (&str, &str) {
        self.0.split_at(self.0.rfind('/').map_or(0, |slash| slash + 1))
    }
}

impl std::fmt::Display for Path {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

fn is_reserved(path: &str) -> bool {
    path.get(..RESERVED.len()).is_some_and(|start| start.eq_ignore_ascii_case(RESERVED))
}

/// An open file, shared by all its readers here.
pub struct UserFile {
    path: Path,
    /// `None` once the file has been replaced, moved or removed.
    file: RefCell<Option<Rc<dyn File>>>,
}

impl UserFile {
    pub fn file(&self) -> Result<Rc<dyn File>> {
        let gone = || error!(Changed, "{} was replaced or removed while it was being read", self.path);
        self.file.borrow().clone().ok_or_else(|| gone().in_file(self.path.as_str()))
    }
}

#[async_trait(?Send)]
impl ReadAt for UserFile {
    async fn read(&self, offset: u64, into: &mut [u8]) -> Result<usize> {
        self.file()?.read(offset, into).await
    }

    async fn length(&self) -> Result<u64> {
        self.file()?.length().await
    }
}

/// Bytes on their way into a file. Nothing that was there is lost unless [`FileDraft::finish`] succeeds.
pub struct FileDraft {
    database: Database,
    path: Path,
    target: Target,
    /// Where the next bytes go.
    pub end: u64,
}

enum Target {
    New(Rc<DataFile>),
    /// With the length that it had.
    Existing(Rc<UserFile>, u64),
}

impl FileDraft {
    pub fn file(&self) -> Result<Rc<dyn File>> {
        match &self.target {
            Target::New(file) => Ok(file.clone()),
            Target::Existing(file, _) => file.file(),
        }
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file()?.write(self.end, bytes).await?;
        self.end += bytes.len() as u64;
        Ok(())
    }

    /// Keeps what was written if `outcome` is good, and otherwise takes it back.
    pub async fn finish(self, outcome: Result<()>) -> Result<()> {
        let outcome = async { outcome.and(self.file())?.flush().await }.await;
        let FileDraft { database, path, target, .. } = self;
        database.forget_converted(&path);
        match target {
            Target::Existing(file, length) if outcome.is_err() => {
                _ = file.file()?.truncate(length).await;
                outcome
            }
            Target::Existing(..) => outcome,
            Target::New(file) => {
                let (number, turn) = (file.number, database.0.turn.lock().await);
                drop(file);
                let outcome = async {
                    outcome?;
                    database.rename(&file_name(number), &path).await
                }
                .await;
                drop(turn);
                database.sweep().await;
                outcome
            }
        }
    }
}

impl Database {
    /// The file in the database's folder.
    pub async fn user_file(&self, path: &Path) -> Result<Option<Rc<UserFile>>> {
        let _turn = self.0.turn.lock().await;
        let known = self.0.user_files.borrow().get(path).and_then(std::rc::Weak::upgrade);
        if known.is_some() || path.0.is_empty() {
            return Ok(known);
        }
        let Some(file) = self.0.files.directory.open(&path.0).await? else { return Ok(None) };
        let file = Rc::new(UserFile { path: path.clone(), file: RefCell::new(Some(file)) });
        let mut open = self.0.user_files.borrow_mut();
        open.retain(|_, file| file.strong_count() > 0);
        open.insert(path.clone(), Rc::downgrade(&file));
        Ok(Some(file))
    }

    /// The attached source of that name, or else the file.
    pub async fn source(&self, path: &Path) -> Result<Option<Rc<dyn ReadAt>>> {
        match self.attached_source(path.as_str()) {
            Some(source) => Ok(Some(source)),
            None => Ok(self.user_file(path).await?.map(|file| file as Rc<dyn ReadAt>)),
        }
    }

    fn check_writable(&self, path: &Path) -> Result<()> {
        if self.0.read_only {
            bail!(ReadOnly, "the database was opened with readOnly, so {path} cannot be changed");
        } else if self.attached_source(path.as_str()).is_some() {
            bail!(ReadOnly, "{path} is an attached file, which cannot be changed; detach it first");
        } else if path.0.is_empty() {
            bail!(Argument, "a file needs a name");
        }
        Ok(())
    }

    /// Starts a file that will take the place of any at `path`, or with `append` adds to the one there.
    pub async fn draft_file(&self, path: &Path, append: bool) -> Result<FileDraft> {
        self.check_writable(path)?;
        self.clear_leftovers().await?;
        if self.is_stored(path.as_str()) {
            bail!(Exists, "{path} is a table; remove it first, or choose another name");
        }
        let (target, end) = match if append { self.user_file(path).await? } else { None } {
            Some(file) => file.length().await.map(|length| (Target::Existing(file, length), length))?,
            None => (Target::New(self.0.files.create()), 0),
        };
        Ok(FileDraft { database: self.clone(), path: path.clone(), target, end })
    }

    /// Makes the file's readers fail, rather than go on in other bytes.
    fn close_user_file(&self, path: &Path) {
        if let Some(file) = self.0.user_files.borrow_mut().remove(path).and_then(|file| file.upgrade()) {
            file.file.take();
        }
        self.forget_converted(path);
    }

    async fn rename(&self, from: &str, to: &Path) -> Result<()> {
        self.close_user_file(to);
        self.0.files.directory.rename(from, &to.0).await
    }

    pub(crate) async fn move_file(&self, from: &Path, to: &Path) -> Result<()> {
        self.check_writable(from).and(self.check_writable(to))?;
        let _turn = self.0.turn.lock().await;
        self.close_user_file(from);
        self.rename(&from.0, to).await
    }

    /// Removes the file or the table at `path`, and says whether there was one.
    pub async fn remove_file(&self, path: &Path) -> Result<bool> {
        self.check_writable(path)?;
        self.clear_leftovers().await?;
        if self.is_stored(path.as_str()) {
            self.unpublish(path.as_str()).await?;
            self.sweep().await;
            return Ok(true);
        }
        self.remove_user_file(path).await
    }

    pub(crate) async fn remove_user_file(&self, path: &Path) -> Result<bool> {
        if self.user_file(path).await?.is_none() {
            return Ok(false);
        }
        let _turn = self.0.turn.lock().await;
        self.close_user_file(path);
        self.0.files.directory.remove(&path.0).await.map(|()| true)
    }

    /// The sorted paths of the files in a folder, which is empty or ends in a slash, and if `is_deep` of those further
    /// down. A table whose name has an extension counts as a file.
    pub async fn list_files(&self, folder: &str, is_deep: bool) -> Result<Vec<String>> {
        self.refresh().await?;
        let mut paths = self.0.files.directory.list_under(folder, is_deep).await?;
        paths.extend(self.table_names().into_iter().filter(|name| name.contains('.')));
        paths.retain(|path| {
            !is_reserved(path) && path.strip_prefix(folder).is_some_and(|rest| is_deep || !rest.contains('/'))
        });
        paths.sort();
        paths.dedup();
        Ok(paths)
    }
}
