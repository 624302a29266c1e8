//! An esProc composite table as a table whose chunks are runs of its blocks, and then the rows that were put among them.
//!
//! Its columns have no declared types, so they are taken from a sample of blocks. A later block that does not fit fails
//! its query, and marks the table as outgrown.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::{Array, ArrayRef};
use async_trait::async_trait;
use futures::future::try_join_all;
use quern_formats::any::Any;
use quern_formats::ctx::{Column, Composite, Decode};
use quern_store::column::{Summary, Values};
use quern_store::file::{CHUNK_ROWS, ForeignChunk, ForeignTable, Layout, Order};
use quern_store::storage::ReadAt;
use quern_store::strings::Strings;
use quern_store::{Field, Result, Type, Value, bail, error, same_name};

use crate::Call;
use crate::catalog::{Decoder, Decoding, Opened};
use crate::expr::widen;

/// A table of no more blocks is sampled whole.
const SAMPLED_BLOCKS: usize = 4;
/// A chunk is what is skipped or decoded as one. It has one block in a short table, and up to this many in a long one.
const MOST_BLOCKS: usize = 32;
const LEAST_CHUNKS: usize = 128;

struct Chunk {
    first_row: u64,
    file: usize,
    /// `None` for the rows that were inserted or replaced.
    blocks: Option<Range<usize>>,
}

struct Table {
    fields: Arc<[Field]>,
    order: Vec<usize>,
    chunks: Vec<Chunk>,
}

struct Reader {
    files: Vec<Composite>,
    tables: Vec<Table>,
    is_outgrown: Arc<AtomicBool>,
}

/// `files` are a composite table and perhaps its supplement.
pub async fn open_files(files: &[Rc<dyn ReadAt>], call: &Call) -> Result<Vec<Composite>> {
    let files = try_join_all(files.iter().map(|file| Composite::open(file.clone(), &call.meter))).await?;
    let outline =
        |file: &Composite| (0..file.header.tables.len()).map(|table| file.header.names(table)).collect::<Vec<_>>();
    if files.iter().any(|file| outline(file) != outline(&files[0])) {
        bail!(Format, "its supplement has other fields than it has");
    }
    Ok(files)
}

/// The blocks of a table in runs of up to `most`, none without rows.
pub fn runs(first_rows: &[u64], most: usize) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for block in 0..first_rows.len() - 1 {
        match runs.last_mut() {
            Some(run) if run.len() < most && first_rows[block + 1] - first_rows[run.start] <= CHUNK_ROWS as u64 => {
                run.end += 1
            }
            _ => runs.push(block..block + 1),
        }
    }
    runs.retain(|run| first_rows[run.start] < first_rows[run.end]);
    runs
}

/// The type that holds the values of both without a change, if it is plain which.
fn merged(a: Type, b: Type) -> Option<Type> {
    match (a, b) {
        (ty, Type::Null) | (Type::Null, ty) => Some(ty),
        (Type::Any, _) | (_, Type::Any) => Some(Type::Any),
        (Type::Decimal { precision, scale }, Type::Decimal { precision: other, scale: same }) if scale == same => {
            Some(Type::Decimal { precision: precision.max(other), scale })
        }
        _ => (a == b).then_some(a),
    }
}

/// A block's values in their column's type, unless they outgrow it or would break its order.
fn fitted((array, from): &Column, ty: Type, is_ordered: bool) -> Result<Option<ArrayRef>> {
    // Java sorts the characters past U+FFFF before some that come earlier in UTF-8.
    let sorts_otherwise = || *from == Type::Text && Strings::of(array).bytes().iter().any(|&byte| byte >= 0xf0);
    Ok(match *from {
        _ if merged(*from, ty) != Some(ty) || is_ordered && (array.null_count() > 0 || sorts_otherwise()) => None,
        Type::Null => Some(Value::Null.repeat(ty.physical(), array.len())),
        from => Some(widen(array, from, ty)?),
    })
}

/// A bound of a block as a value of its column, if both order values alike.
fn bound(value: &Any, ty: Type) -> Option<Value> {
    match *value {
        _ if value.ty() != ty => None,
        Any::Integer(count) | Any::Date(count) | Any::Time(count) | Any::Timestamp(count) => Some(Value::Int(count)),
        Any::Text(text) if text.chars().all(|character| character < '\u{e000}') => Some(Value::Bytes(text.into())),
        _ => None,
    }
}

fn summary(file: &Composite, table: usize, column: usize, ty: Type, blocks: &Range<usize>) -> Summary {
    let (first_rows, open) = (file.first_rows(table), Summary::open(ty.physical(), 1));
    let of_block = |block: usize| match file.bounds(table, column, block) {
        Some([min, max]) => {
            let (nulls, open) = (u64::from(min == Any::Null), open.clone());
            Summary { nulls, min: bound(&min, ty).unwrap_or(open.min), max: bound(&max, ty).unwrap_or(open.max) }
        }
        None => open.clone(),
    };
    let all: Vec<Summary> =
        blocks.clone().filter(|&block| first_rows[block] < first_rows[block + 1]).map(of_block).collect();
    Summary::covering(all.iter(), all.iter().map(|own| own.nulls).sum()).unwrap_or(open)
}

/// Each column's values in some blocks spread over the table, and in its list of changes.
async fn sample(files: &[Composite], table: usize, call: &Call) -> Result<Vec<Vec<Column>>> {
    let all: Vec<usize> = (0..files[0].header.names(table).len()).collect();
    let mut columns = vec![Vec::new(); all.len()];
    for file in files {
        let blocks = runs(file.first_rows(table), 1);
        let count = blocks.len().min(SAMPLED_BLOCKS);
        let chosen = (0..count).map(|step| blocks[step * (blocks.len() - 1) / (count - 1).max(1)].clone());
        let reads = try_join_all(chosen.map(|blocks| file.read(table, &all, blocks, &call.meter))).await?;
        let (places, jobs): (Vec<_>, Vec<Decode>) = reads.into_iter().flatten().unzip();
        let added = file.changes[table].added.iter().map(|column| vec![column.clone()]);
        let decoded = places.into_iter().flatten().zip(call.map(jobs).await?.into_iter().flatten());
        decoded.chain((0..).zip(added)).for_each(|(column, blocks)| columns[column].extend(blocks));
    }
    Ok(columns)
}

/// `None` if the sample does not settle the types, or the rows are not in an order that Quern shares.
async fn fields(files: &[Composite], table: usize, order: &[usize], call: &Call) -> Result<Option<Vec<Field>>> {
    let mut fields: Vec<Field> = Vec::new();
    for (place, (name, blocks)) in
        files[0].header.names(table).into_iter().zip(sample(files, table, call).await?).enumerate()
    {
        let ty = match blocks.iter().try_fold(Type::Null, |ty, (_, own)| merged(ty, *own)) {
            Some(Type::Null) => Type::Text,
            Some(Type::Decimal { precision, scale }) => {
                Type::Decimal { precision: precision.max(Type::NARROW_PRECISION), scale }
            }
            Some(ty) => ty,
            None => return Ok(None),
        };
        let is_ordered = order.contains(&place);
        let fits = blocks.iter().all(|block| matches!(fitted(block, ty, is_ordered), Ok(Some(_))));
        if !fits || (is_ordered && ty == Type::Any) || fields.iter().any(|field| same_name(&field.name, &name)) {
            return Ok(None);
        }
        fields.push(Field::new(name, ty));
    }
    Ok(Some(fields))
}

/// What the engine is told of a table, and what the reader keeps. `None` as for [`fields`].
async fn describe(files: &[Composite], number: usize, call: &Call) -> Result<Option<(ForeignTable, Table)>> {
    let (header, order) = (&files[0].header, files[0].header.order(number));
    let Some(fields) = fields(files, number, &order, call).await? else { return Ok(None) };
    let is_key = number == 0 && header.tables.len() > 1;
    let mut table = Table { fields: fields.clone().into(), order: order.clone(), chunks: Vec::new() };
    let (mut chunks, mut restarts, mut first_row) = (Vec::new(), Vec::new(), 0);
    for (place, file) in files.iter().enumerate() {
        let (first_rows, changes) = (file.first_rows(number), &file.changes[number]);
        let runs = runs(first_rows, (first_rows.len() / LEAST_CHUNKS).clamp(1, MOST_BLOCKS));
        let added = changes.added.first().map(|(array, _)| array.len()).filter(|&rows| rows > 0);
        for (step, blocks) in runs.into_iter().map(Some).chain(added.map(|_| None)).enumerate() {
            let rows =
                blocks.as_ref().map_or(0..added.unwrap_or(0) as u64, |run| first_rows[run.start]..first_rows[run.end]);
            let column = |(column, field): (usize, &Field)| match &blocks {
                Some(run) => (Some(summary(file, number, column, field.ty, run)), file.bytes(number, column, run)),
                None => (Some(Summary::open(field.ty.physical(), changes.added[column].0.null_count() as u64)), 0),
            };
            let [from, to] = [rows.start, rows.end].map(|row| changes.removed.partition_point(|&own| own < row));
            let removed = if blocks.is_some() { &changes.removed[from..to] } else { &[] };
            let chunk = ForeignChunk {
                rows: (rows.end - rows.start) as usize,
                columns: fields.iter().enumerate().map(column).collect(),
                deleted: removed.iter().map(|row| (row - rows.start) as usize).collect(),
            };
            // esProc puts nulls first.
            let has_nulls = |&column: &usize| chunk.columns[column].0.as_ref().is_some_and(|summary| summary.nulls > 0);
            let is_in_order = file.header.tables[number].is_in_order && !order.iter().any(has_nulls);
            if chunk.rows > CHUNK_ROWS || (!order.is_empty() && !is_in_order) {
                return Ok(None);
            }
            restarts
                .extend((first_row > 0 && !order.is_empty() && (step == 0 || blocks.is_none())).then_some(first_row));
            table.chunks.push(Chunk { first_row, file: place, blocks });
            first_row += chunk.rows as u64;
            chunks.push(chunk);
        }
    }
    let (name, layout) = (
        header.tables[number].name.clone(),
        if header.tables[number].is_by_row() { Layout::Row } else { Layout::Column },
    );
    // A supplement could repeat a key, which only converting would find.
    let is_sound = !is_key || (!order.is_empty() && files.len() == 1);
    Ok(is_sound.then_some((
        ForeignTable { name, fields, layout, order: Order { columns: order, is_key, restarts }, chunks },
        table,
    )))
}

/// `None` if the file has to be converted.
pub async fn in_place(files: &[Rc<dyn ReadAt>], call: &Call) -> Result<Option<Opened>> {
    let (files, mut described) = (open_files(files, call).await?, Vec::new());
    for number in 0..files[0].header.tables.len() {
        described.push(describe(&files, number, call).await?);
    }
    let Some((tables, own)) = described.into_iter().collect::<Option<(Vec<ForeignTable>, Vec<Table>)>>() else {
        return Ok(None);
    };
    let keys = || tables[0].order.columns.iter().map(|&key| &tables[0].fields[key]);
    if !tables[1..].iter().all(|child| child.fields.iter().zip(keys()).all(|(own, key)| own == key)) {
        return Ok(None);
    }
    let (file, length) = (files[0].header.pages.file.clone(), files.iter().map(|file| file.header.pages.length).sum());
    Ok(Some(Opened {
        tables,
        file,
        length,
        decoder: Rc::new(Reader { files, tables: own, is_outgrown: Arc::default() }),
    }))
}

#[async_trait(?Send)]
impl Decoder for Reader {
    async fn read(&self, number: usize, first_row: u64, columns: &[usize], call: &Call) -> Result<Vec<Decoding>> {
        let table = &self.tables[number];
        let chunk = &table.chunks[table.chunks.partition_point(|chunk| chunk.first_row < first_row)];
        let file = &self.files[chunk.file];
        let reads = match chunk.blocks.clone() {
            Some(blocks) => file.read(number, columns, blocks, &call.meter).await?,
            None => {
                let added = columns.iter().map(|&column| vec![file.changes[number].added[column].clone()]).collect();
                vec![(columns.to_vec(), Box::new(move || Ok(added)) as Decode)]
            }
        };
        let job = |(columns, decode): (Vec<usize>, Decode)| -> Decoding {
            let (fields, order, is_outgrown) = (table.fields.clone(), table.order.clone(), self.is_outgrown.clone());
            let fit = move |(column, blocks): (usize, Vec<Column>)| {
                let Field { name, ty } = &fields[column];
                let arrays = blocks.iter().map(|block| fitted(block, *ty, order.contains(&column)));
                let arrays = arrays.collect::<Result<Option<_>>>()?.ok_or_else(|| {
                    is_outgrown.store(true, Relaxed);
                    error!(Outgrown, "column \"{name}\" was taken to be {ty}, and has values that do not fit; the call will work if it is repeated")
                });
                Ok((column, Values::Plain(arrays?)))
            };
            Box::new(move || {
                let decoded = decode().map_err(|error| error.context(format_args!("from row {}", first_row + 1)))?;
                columns.into_iter().zip(decoded).map(fit).collect()
            })
        };
        Ok(reads.into_iter().map(job).collect())
    }

    fn is_outgrown(&self) -> bool {
        self.is_outgrown.load(Relaxed)
    }
}
