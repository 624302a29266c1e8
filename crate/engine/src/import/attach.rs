//! Files as tables, without storing them. Table files, Parquet and most composite tables are read in place. Any other
//! says what types its columns have only when all is read, so it is converted to a temporary table.

use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use quern_formats::detect::{Format, detect};
use quern_store::storage::{ByteStream, Onward, ReadAt};
use quern_store::{Code, Field, Result};

use super::format::Reader;
use super::{ImportOptions, btx, ctx, read_temporary};
use crate::catalog::{Attachment, Convert, Path};
use crate::foreign;
use crate::runtime::Part;
use crate::write::write_members;
use crate::{Call, Database, Table};

/// Enough for a table file's slots and most likely its root, or for a bin file's header and some rows.
const FRONT_BYTES: usize = 64 << 10;

pub enum Attached {
    Table(Rc<Table>),
    /// A bin file that has not been read. The types are those of its first rows.
    Unread {
        fields: Vec<Field>,
        rows: u64,
        bytes: u64,
    },
}

/// A file, or a composite table and its supplement, with what the user has said of it.
struct Source {
    name: String,
    files: Vec<Rc<dyn ReadAt>>,
    options: ImportOptions,
}

impl Source {
    fn origin(&self) -> &str {
        self.options.source.as_deref().unwrap_or_default()
    }

    /// Whether no option changes how values are read.
    fn is_plain(&self) -> bool {
        self.options.given().next().is_none() && self.options.types.is_empty()
    }

    // Each crate that awaits an `async fn` has a copy of all that it awaits in turn, which a box prevents.
    #[inline(never)]
    fn convert<'a>(&'a self, database: &'a Database, call: Rc<Call>) -> LocalBoxFuture<'a, Result<Rc<Table>>> {
        Box::pin(async move {
            let mut bytes: Box<dyn ByteStream> = Box::new(Onward::new(self.files[0].clone()));
            match detect(&self.files[0].read_up_to(0, 16).await?) {
                Some(Format::Ctx) if self.is_plain() || self.files.len() > 1 => {
                    call.load(Part::Files).await?;
                    let members = Box::pin(ctx::members(database, &self.files, &self.options, &call)).await?;
                    return write_members(database, &self.name, members, 0, &call).await;
                }
                Some(Format::Gzip) => bytes = call.host().inflate(bytes),
                _ => {}
            }
            Ok(read_temporary(database, &self.name, &mut *bytes, &self.options, call).await?.1)
        })
    }

    fn attachment(self: &Rc<Source>) -> Attachment {
        let source = self.clone();
        let convert: Convert = Rc::new(move |database, call| {
            let source = source.clone();
            async move { source.convert(&database, call).await }.boxed_local()
        });
        Attachment { name: self.name.clone(), origin: self.origin().to_owned(), source: self.files[0].clone(), convert }
    }

    /// `None` if the file has to be converted.
    async fn open_foreign(&self, database: &Database, head: &[u8], call: &Call) -> Result<Option<Attached>> {
        let (file, types) = (self.files[0].clone(), &self.options.types);
        let reader = Reader::choose(head, &self.options)?;
        if matches!(reader, Reader::Parquet | Reader::Ctx | Reader::Btx) {
            call.load(Part::Files).await?;
        }
        let opened = match reader {
            Reader::Parquet => Box::pin(foreign::parquet::in_place(database, file, types, call)).await?,
            Reader::Ctx if self.is_plain() => Box::pin(foreign::ctx::in_place(&self.files, call)).await?,
            Reader::Btx
                if self.is_plain()
                    && let Some(btx::Outline { fields, rows, end }) = btx::outline(head)? =>
            {
                let bytes = if let Some(end) = end { end } else { file.length().await? };
                return Ok(Some(Attached::Unread { fields, rows, bytes }));
            }
            _ => None,
        };
        opened.map(|opened| database.foreign_table(&self.name, self.origin(), opened).map(Attached::Table)).transpose()
    }

    async fn open(self: &Rc<Source>, database: &Database, call: &Call) -> Result<Attached> {
        let mut front = vec![0; FRONT_BYTES];
        let length = call.meter.read(&*self.files[0], 0, &mut front).await?;
        let (head, format) = (&front[..length], detect(&front[..length]));
        // A table file may have lost the mark of its first slot, and still be whole.
        match database.open_table_file(&self.attachment(), &front, call).await {
            Err(error)
                if error.code() == Code::Corrupt
                    && !matches!(format, Some(Format::Qtx | Format::Binary))
                    && (format != Some(Format::Markup) || self.options.format.is_some())
                    && length > 0 => {}
            opened => return opened.map(Attached::Table),
        }
        if format != Some(Format::Gzip)
            && let Some(opened) =
                self.open_foreign(database, head, call).await.map_err(|error| self.options.blame(error))?
        {
            return Ok(opened);
        }
        self.convert(database, call.sibling()).await.map(Attached::Table)
    }
}

impl Database {
    /// Makes a file readable by name until it is detached. The option `source` names it in errors.
    pub async fn attach(
        &self,
        name: &str,
        file: Rc<dyn ReadAt>,
        options: ImportOptions,
        call: &Call,
    ) -> Result<Attached> {
        self.refresh().await?;
        self.check_new_name(name, "choose another name, or drop or detach it first")?;
        let source = Rc::new(Source { name: name.to_owned(), files: vec![file], options });
        let attached = source.open(self, call).await?;
        let table = if let Attached::Table(table) = &attached { Some(table.clone()) } else { None };
        self.add_attachment(source.attachment(), table).map(|()| attached)
    }

    /// The table of that name, or else the file at that path as one.
    #[inline(never)]
    pub fn table_or_file<'a>(&'a self, name: &'a str, call: &'a Call) -> LocalBoxFuture<'a, Result<Rc<Table>>> {
        Box::pin(async move {
            match self.table(name, call).await {
                Err(missing) if missing.code() == Code::NotFound => {
                    Box::pin(self.file_as_table(name, call)).await?.ok_or(missing)
                }
                found => found,
            }
        })
    }

    async fn file_as_table(&self, name: &str, call: &Call) -> Result<Option<Rc<Table>>> {
        let path = Path::new(name)?;
        if path.as_str() != name && self.is_listed(path.as_str()) {
            return self.table(path.as_str(), call).await.map(Some);
        }
        let known = self.converted(&path);
        if known.as_ref().is_some_and(|table| !table.is_outgrown()) {
            return Ok(known);
        }
        let Some(file) = self.user_file(&path).await? else { return Ok(None) };
        let (stamp, format) = (self.conversion_stamp(), detect(&file.read_up_to(0, 16).await?));
        let mut files: Vec<Rc<dyn ReadAt>> = vec![file];
        if format == Some(Format::Ctx) {
            files.extend(self.source(&Path::new(&format!("{path}.ext"))?).await?);
        }
        let options = ImportOptions { source: Some(path.to_string()), ..ImportOptions::default() };
        let source = Rc::new(Source { name: path.to_string(), files, options });
        let table = match if known.is_none() && !(call.converts.get() && format == Some(Format::Ctx)) {
            Some(source.open(self, call).await?)
        } else {
            None
        } {
            Some(Attached::Table(table)) => table,
            _ => source.convert(self, call.sibling()).await?,
        };
        self.keep_converted(path, stamp, table.clone());
        Ok(Some(table))
    }
}
