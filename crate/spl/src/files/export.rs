//! Writes the rows of a cursor to a text file or a bin file.

use std::collections::VecDeque;
use std::rc::Rc;

use quern_engine::catalog::{FileDraft, Path};
use quern_engine::export::{BinWriter, pieces};
use quern_formats::any::Any;
use quern_formats::btx::{Header, Kind, Rows};
use quern_formats::cells::quoted;
use quern_store::{Batch, Result, Type, bail};

use super::bin::read_header;
use super::{Dialect, File, Opened};
use crate::cursor::{Cursor, MANY};
use crate::rows::{Grouping, Pass, Runs};
use crate::run::{Runtime, Scope};
use crate::syntax::Node;
use crate::value::{Column, Name, Names, Val, print};

/// The rows to write.
pub struct Outgoing {
    pub cursor: Rc<Cursor>,
    /// Those of the first batch, or else those that are known without one.
    pub names: Names,
    first: Option<Column>,
}

impl Outgoing {
    pub async fn new(cursor: Rc<Cursor>, known: Option<Names>) -> Result<Outgoing> {
        let first = cursor.next(MANY).await?;
        let names = match &first {
            Some(rows) => rows
                .table()
                .filter(|_| !matches!(rows.get(0), Val::Seq(_)))
                .map_or_else(|| [Name::from("_1")].into(), |table| table.names()),
            None => known.unwrap_or_default(),
        };
        Ok(Outgoing { cursor, names, first })
    }

    /// The next rows, and the values of each field in them.
    async fn next(&mut self) -> Result<Option<(Column, Vec<Column>)>> {
        let Some(rows) = (if self.first.is_some() { self.first.take() } else { self.cursor.next(MANY).await? }) else {
            return Ok(None);
        };
        let fields = match rows.names() {
            Some(names) if names.len() == self.names.len() => {
                self.names.iter().map(|name| rows.field(name)).collect::<Result<_>>()?
            }
            None if matches!(&self.names[..], [only] if &**only == "_1") => vec![rows.clone()],
            _ => bail!(
                Argument,
                "the rows do not all have the fields {}; list the fields to write",
                self.names.join(", ")
            ),
        };
        Ok(Some((rows, fields)))
    }
}

fn batch_of(fields: impl Iterator<Item = Result<Column>>, rows: usize) -> Result<(Batch, Vec<Type>)> {
    let (arrays, types) = fields.map(|field| field?.to_array()).collect::<Result<(Vec<_>, Vec<_>)>>()?;
    Ok((Batch::new(arrays, rows), types))
}

impl Dialect {
    fn write_value(&self, out: &mut Vec<u8>, value: &Any, name: &str) -> Result<()> {
        let start = out.len();
        match (value, self.quotes) {
            (Any::Text(text), Some(doubles)) => {
                out.push(b'"');
                for &byte in text.as_bytes() {
                    match (byte, doubles) {
                        (b'"', true) => out.extend(b"\"\""),
                        (b'"' | b'\\', false) => out.extend([b'\\', byte]),
                        (b'\n' | b'\r' | b'\t', false) => out.extend([
                            b'\\',
                            if byte == b'\n' {
                                b'n'
                            } else if byte == b'\r' {
                                b'r'
                            } else {
                                b't'
                            },
                        ]),
                        _ => out.push(byte),
                    }
                }
                out.push(b'"');
                return Ok(());
            }
            (Any::Text(text), None) => quern_engine::expr::append(out, text.as_bytes()),
            _ => print::write_scalar(out, value),
        }
        let (written, first) = (&out[start..], self.separator[0]);
        let breaks = |at: usize| {
            matches!(written[at], b'\n' | b'\r') || written[at] == first && written[at..].starts_with(&self.separator)
        };
        if (0..written.len()).any(breaks) {
            if self.quotes.is_none() {
                bail!(
                    Format,
                    "the value {} of field {name} holds the separator or a line break; write it with @q",
                    quoted(written)
                );
            }
            out.insert(start, b'"');
            out.push(b'"');
        }
        Ok(())
    }

    /// Each line has a line break before it.
    fn write_lines(&self, batch: &Batch, types: &[Type], names: &[String]) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(2 * batch.bytes());
        for row in 0..batch.rows {
            for (field, (column, &ty)) in batch.columns.iter().zip(types).enumerate() {
                quern_engine::expr::append(&mut out, if field == 0 { b"\n" } else { &self.separator });
                self.write_value(&mut out, &Any::at(column, row, ty)?, &names[field])?;
            }
        }
        Ok(out)
    }
}

/// Records as their keys, and sequences as text.
fn printable(values: Column) -> Result<Column> {
    match values.into_keys()? {
        Column::Vals(values) => values
            .iter()
            .map(|value| if value.is_scalar() { Ok(value.clone()) } else { print::to_string(value).map(Val::text) })
            .collect(),
        typed => Ok(typed),
    }
}

pub async fn text(
    runtime: &Runtime,
    path: &Path,
    mut rows: Outgoing,
    dialect: Dialect,
    has_header: bool,
    appends: bool,
) -> Result<()> {
    let mut draft = runtime.database.draft_file(path, appends).await?;
    let outcome = write_text(runtime, &mut draft, &mut rows, dialect, has_header).await;
    draft.finish(outcome).await
}

async fn write_text(
    runtime: &Runtime,
    draft: &mut FileDraft,
    rows: &mut Outgoing,
    dialect: Dialect,
    has_header: bool,
) -> Result<()> {
    let (names, mut needs_break): (Vec<String>, _) = (rows.names.iter().map(ToString::to_string).collect(), false);
    if draft.end > 0 && rows.first.is_some() {
        let head = [draft.file()?.read_up_to(0, 1 << 20).await?, vec![b'\n']].concat();
        if let Some((fields, _)) = dialect.first_line(&head).filter(|(fields, _)| fields.len() != names.len()) {
            bail!(Format, "the file has {} fields, and the rows to append have {}", fields.len(), names.len());
        }
        needs_break = draft.file()?.read_up_to(draft.end - 1, 1).await? != b"\n";
    } else if has_header && draft.end == 0 && !names.is_empty() {
        let header = batch_of(names.iter().map(|name| Ok(vec![Val::text(&**name)].into())), 1)?;
        draft.write(&dialect.write_lines(&header.0, &header.1, &names)?[1..]).await?;
        needs_break = true;
    }
    let (mut printing, mut ends_blank) = (VecDeque::new(), false);
    loop {
        let next = rows.next().await?;
        if let Some((own, fields)) = &next {
            let (batch, types) = batch_of(fields.iter().cloned().map(printable), own.len())?;
            for piece in pieces(&batch) {
                let (dialect, types, names) = (dialect.clone(), types.clone(), names.clone());
                printing.push_back(runtime.call.spawn(move || dialect.write_lines(&piece, &types, &names)));
            }
        }
        while printing.len() > next.as_ref().map_or(0, |_| 2 * runtime.call.threads())
            && let Some(task) = printing.pop_front()
        {
            let lines = runtime.call.join(task).await?;
            draft.write(&lines[usize::from(!std::mem::replace(&mut needs_break, true))..]).await?;
            ends_blank = lines.ends_with(b"\n");
        }
        if next.is_none() {
            // A last row that is one null would otherwise be no line at all.
            return if ends_blank { draft.write(b"\n").await } else { Ok(()) };
        }
    }
}

/// `groups` keeps the rows with equal values of it in one segment.
pub async fn bin(
    scope: &Scope,
    file: &File,
    mut rows: Outgoing,
    mut kind: Kind,
    groups: Option<Rc<Node>>,
    appends: bool,
) -> Result<()> {
    let (runtime, path) = (&scope.frame.runtime, file.single()?);
    let mut old = None;
    if let Some(existing) = runtime.database.user_file(path).await?.filter(|_| appends)
        && quern_store::storage::ReadAt::length(&*existing).await? > 0
    {
        old = Some(read_header(&*existing).await.map_err(|error| error.context(path))?)
            .filter(|header| !header.names.is_empty());
    }
    if let Some(header) = &old {
        if rows.first.is_none() {
            return Ok(());
        } else if header.names.len() != rows.names.len()
            || !header.names.iter().all(|name| rows.names.iter().any(|own| **own == **name))
        {
            bail!(
                Format,
                "{path} has the fields {}, and the rows to append have {}",
                header.names.join(", "),
                rows.names.join(", ")
            );
        }
        rows.names = header.names.iter().map(|name| Name::from(&**name)).collect();
        kind = if header.kind == Kind::Plain { Kind::Segmented } else { header.kind };
    }
    // A file whose header has no room for its blocks is written again.
    let rewritten = if old.as_ref().is_some_and(|header| header.kind == Kind::Plain || header.is_early) {
        Some(Opened::bin(runtime, file).await?)
    } else {
        None
    };
    let kept = old.filter(|_| rewritten.is_none());
    let (draft, is_in_place) = (runtime.database.draft_file(path, kept.is_some()).await?, kept.is_some());
    let header = kept.unwrap_or_else(|| Header::new(kind, rows.names.iter().map(ToString::to_string).collect()));
    let written = async {
        let mut writer = BinWriter::new(draft.file()?, header, runtime.zone.clone(), runtime.call.clone());
        if let Some(old) = rewritten {
            let mut rest = old.rows.clone();
            while !rest.is_empty() {
                let piece = Rows::whole(old.piece(&rest, 1 << 20).await?, rest.start, old.names.len())?;
                writer.push_encoded(piece.bytes(), (1..=piece.count()).map(|row| piece.end_of(row)), None).await?;
                rest.start += piece.bytes().len() as u64;
                runtime.breathe().await?;
            }
        }
        let (pass, mut runs) = (Pass::new(scope), Runs::new(Grouping::Adjacent));
        while let Some((own, fields)) = rows.next().await? {
            let mut begins = None;
            if let Some(key) = &groups {
                let is_first = runs.count == 0;
                let (_, firsts) = runs.add(runtime, &[pass.values(&pass.next(&own), key).await?], own.len()).await?;
                let begins = begins.insert(vec![false; own.len()]);
                // The first rows may go on with the last group of the file.
                firsts.into_iter().skip(is_first.into()).for_each(|row| begins[row as usize] = true);
            }
            let (batch, types) = batch_of(fields.into_iter().map(Ok), own.len())?;
            writer.push(&batch, &types, begins.as_deref()).await?;
        }
        writer.finish(is_in_place).await
    };
    let outcome = written.await;
    draft.finish(outcome).await
}
