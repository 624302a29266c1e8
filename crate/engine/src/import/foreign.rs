//! Files that are not table files, as tables. Neither text nor esProc's files say what types their columns have until
//! all is read, so the first query reads such a file into a temporary table, which later ones use.

use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use quern_formats::btx::Header;
use quern_formats::detect::{Format, detect};
use quern_store::storage::{Onward, ReadAt};
use quern_store::{Code, Field, Result};

use super::target::Target;
use super::{ImportOptions, ctx, read_file};
use crate::catalog::{Attachment, Path};
use crate::write::write_members;
use crate::{Call, Database, Table, WriteMode};

/// Enough of a bin file for its header and some rows.
const SAMPLE_BYTES: usize = 64 << 10;

pub enum Attached {
    Table(Rc<Table>),
    /// A bin file that has not been read. The types are those of its first rows.
    Unread {
        fields: Vec<Field>,
        rows: u64,
        bytes: u64,
    },
}

fn convert(database: Database, attachment: Attachment, call: Rc<Call>) -> LocalBoxFuture<'static, Result<Rc<Table>>> {
    async move {
        let options =
            ImportOptions { mode: WriteMode::Temporary, source: Some(attachment.origin), ..ImportOptions::default() };
        let mut target = Target::open(&database, &attachment.name, &options, call, &|_| {}).await?;
        let outcome = read_file(&mut target, &mut Onward::new(attachment.source)).await.map(drop);
        Ok(target.finish(outcome).await?.1)
    }
    .boxed_local()
}

/// `files` are a composite table and perhaps its supplement.
async fn convert_composite(
    database: &Database,
    Attachment { name, origin, .. }: &Attachment,
    files: Vec<Rc<dyn ReadAt>>,
    call: Rc<Call>,
) -> Result<Rc<Table>> {
    call.load_extras().await?;
    let members = Box::pin(ctx::members(database, files, Some(origin), &call)).await?;
    write_members(database, name, members, 0, &call).await
}

impl Database {
    /// Makes a file readable by name until it is detached. `origin` names it in errors.
    pub async fn attach(&self, name: &str, origin: &str, source: Rc<dyn ReadAt>, call: &Call) -> Result<Attached> {
        self.refresh().await?;
        self.check_new_name(name, "choose another name, or drop or detach it first")?;
        let attachment = Attachment { name: name.to_owned(), origin: origin.to_owned(), source, convert };
        // A table file is tried first, so that opening one takes no read more.
        let refusal = match self.open_in_place(&attachment, call).await {
            Ok(table) => {
                return Ok(Attached::Table(self.add_attachment(attachment, Some(table.clone())).map(|()| table)?));
            }
            Err(error) if matches!(error.code(), Code::Format | Code::Corrupt) => error,
            Err(error) => return Err(error),
        };
        let head = attachment.source.read_up_to(0, SAMPLE_BYTES).await?;
        let source = attachment.source.clone();
        let unread = async {
            let Some(header) = Header::parse(&head)?.filter(|header| header.rows > 0) else { return Ok(None) };
            let rows = quern_formats::btx::Rows::prefix(
                head[header.start as usize..].to_vec(),
                header.start,
                header.names.len(),
            )?;
            let field = |(field, name)| Ok(Field::new(name, rows.column(field, None, &Default::default())?.1));
            let fields = header.names.iter().enumerate().map(field).collect::<Result<_>>()?;
            let bytes = if let Some(&end) = header.ends.last() { end } else { source.length().await? };
            Ok(Some(Attached::Unread { fields, rows: header.rows, bytes }))
        };
        let unread: Result<Option<Attached>> = match detect(&head) {
            Some(Format::Ctx) => {
                let table =
                    convert_composite(self, &attachment, vec![attachment.source.clone()], call.sibling()).await?;
                return self.add_attachment(attachment, Some(table.clone())).map(|()| Attached::Table(table));
            }
            Some(Format::Btx) => unread.await,
            None if !head.is_empty() => Ok(None),
            _ => return Err(refusal),
        };
        if let Some(unread) = unread.map_err(|error| error.context(origin).in_file(origin))? {
            return self.add_attachment(attachment, None).map(|()| unread);
        }
        let table = convert(self.clone(), attachment.clone(), call.sibling()).await?;
        self.add_attachment(attachment, Some(table.clone())).map(|()| Attached::Table(table))
    }

    /// The table of that name, or else the file at that path as one.
    pub async fn table_or_file(&self, name: &str, call: &Call) -> Result<Rc<Table>> {
        match self.table(name, call).await {
            Err(missing) if missing.code() == Code::NotFound => {
                Box::pin(self.file_as_table(name, call)).await?.ok_or(missing)
            }
            found => found,
        }
    }

    async fn file_as_table(&self, name: &str, call: &Call) -> Result<Option<Rc<Table>>> {
        let path = Path::new(name)?;
        if path.as_str() != name && self.is_listed(path.as_str()) {
            return self.table(path.as_str(), call).await.map(Some);
        } else if let Some(table) = self.converted(&path) {
            return Ok(Some(table));
        }
        let Some(file) = self.user_file(&path).await? else { return Ok(None) };
        let format = detect(&file.read_up_to(0, 16).await?);
        let attachment = Attachment { name: path.to_string(), origin: path.to_string(), source: file, convert };
        if format == Some(Format::Qtx) {
            return self.open_in_place(&attachment, call).await.map(Some);
        }
        let stamp = self.conversion_stamp();
        let table = if format == Some(Format::Ctx) {
            let supplement = self.source(&Path::new(&format!("{path}.ext"))?).await?;
            let files = [attachment.source.clone()].into_iter().chain(supplement).collect();
            convert_composite(self, &attachment, files, call.sibling()).await?
        } else {
            convert(self.clone(), attachment, call.sibling()).await?
        };
        self.keep_converted(path, stamp, table.clone());
        Ok(Some(table))
    }
}
