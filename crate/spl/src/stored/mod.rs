//! Composite tables. Each is a table of the database, called by its path, and its dimensions are its order.

mod append;
mod change;
mod read;
mod related;
mod structure;

use std::cell::Cell;
use std::rc::Rc;

use quern_engine::Table as Stored;
use quern_engine::catalog::Path;
use quern_formats::detect::{Format, detect};
use quern_store::{Result, bail};
pub use read::Reading;
pub use related::Related;
pub use structure::Design;

use crate::files::File;
use crate::run::Runtime;
use crate::value::{Handle, Name, Receiver};

pub struct Composite {
    runtime: Rc<Runtime>,
    /// Of each zone, or of the one file.
    paths: Vec<Path>,
    /// For a file group: its own path, and the numbers of the zones.
    group: Option<(Path, Vec<i64>)>,
    /// The attached table that this is.
    child: Option<Name>,
    is_closed: Rc<Cell<bool>>,
}

impl Handle for Composite {
    fn receiver(&self) -> Receiver {
        Receiver::Composite
    }

    fn path(&self) -> Option<String> {
        Some(self.name_in(self.group.as_ref().map_or(&self.paths[0], |(path, _)| path)))
    }
}

fn names_of(table: &Stored, columns: impl IntoIterator<Item = usize>) -> Vec<Name> {
    columns.into_iter().map(|column| table.field(column).name.into()).collect()
}

pub fn dimensions(table: &Stored) -> Vec<Name> {
    names_of(table, table.order().columns.iter().copied())
}

pub fn fields(table: &Stored) -> Vec<Name> {
    names_of(table, 0..table.fields().len())
}

/// Unlike SQL, SPL tells letter case apart.
pub fn column(table: &Stored, name: &str) -> Result<usize> {
    table
        .fields()
        .iter()
        .position(|field| field.name == name)
        .ok_or_else(|| crate::value::no_field(name, &fields(table)))
}

impl Composite {
    fn of(runtime: &Rc<Runtime>, file: &File) -> Result<Composite> {
        let group = file.zones.clone().map(|zones| (file.path.clone(), zones));
        Ok(Composite { runtime: runtime.clone(), paths: file.paths()?, group, child: None, is_closed: Rc::default() })
    }

    pub async fn open(runtime: &Rc<Runtime>, file: &File) -> Result<Rc<Composite>> {
        let table = Composite::of(runtime, file)?;
        runtime.database.refresh().await?;
        for path in table.paths.iter().filter(|path| !runtime.database.is_listed(path.as_str())) {
            let source = File { path: path.clone(), charset: None, zones: None }.bytes(runtime).await?;
            if !matches!(detect(&source.read_up_to(0, 16).await?), Some(Format::Qtx | Format::Ctx | Format::Parquet)) {
                bail!(Format, "{path} is no composite table; read a text file or a bin file with import() or cursor()");
            }
        }
        table.tables().await?;
        Ok(Rc::new(table))
    }

    pub fn close(&self) {
        self.is_closed.set(true);
    }

    fn name_in(&self, path: &Path) -> String {
        self.child.as_ref().map_or_else(|| path.to_string(), |child| format!("{path}.{child}"))
    }

    async fn table_at(&self, path: &Path) -> Result<Rc<Stored>> {
        let Runtime { database, call, .. } = &*self.runtime;
        if self.is_closed.get() {
            bail!(Closed, "the composite table {path} has been closed; open it again");
        }
        let table = database.table_or_file(path.as_str(), call).await?;
        match &self.child {
            Some(_) if database.is_listed(path.as_str()) => database.table(&self.name_in(path), call).await,
            Some(child) => table.child(child),
            None => Ok(table),
        }
    }

    /// Each zone as it is now.
    pub async fn tables(&self) -> Result<Vec<Rc<Stored>>> {
        let mut tables: Vec<Rc<Stored>> = Vec::new();
        for path in &self.paths {
            let table = self.table_at(path).await?;
            if tables.first().is_some_and(|first| fields(first) != fields(&table)) {
                bail!(Format, "the zones {} and {path} have different fields", self.paths[0]);
            }
            tables.push(table);
        }
        Ok(tables)
    }

    /// The turn to write each zone.
    async fn turns(&self) -> Result<Vec<crate::run::Taken>> {
        let (mut paths, mut turns) = (self.paths.clone(), Vec::new());
        paths.sort();
        for path in paths {
            turns.push(self.runtime.writing(path.as_str()).await?);
            self.table_at(&path).await?;
            if !self.runtime.database.is_listed(path.as_str()) {
                bail!(ReadOnly, "{path} is a file that can only be read; copy it first with reset(f2)");
            }
        }
        Ok(turns)
    }
}
