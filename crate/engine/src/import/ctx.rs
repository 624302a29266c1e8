//! Converts the tables of an esProc composite file.

use std::rc::Rc;

use quern_formats::ctx::{Column, Composite};
use quern_store::file::Layout;
use quern_store::storage::ReadAt;
use quern_store::{Batch, Field, Result, Type, bail};

use super::ImportOptions;
use super::batches::Columns;
use super::target::Target;
use crate::foreign::ctx::{open_files, runs};
use crate::plan::Plan;
use crate::write::{Design, Member};
use crate::{Call, Database, WriteMode};

const BLOCKS_AT_ONCE: usize = 8;

/// A table's stored rows that are left, and then those that were put among them.
async fn push_table(target: &mut Target<'_>, file: &Composite, table: usize) -> Result<()> {
    let (names, first_rows, changes) = (file.header.names(table), file.first_rows(table), &file.changes[table]);
    let (all, call, mut columns) = (Vec::from_iter(0..names.len()), target.call.clone(), Columns::new(target)?);
    let batch = |block: Vec<Column>| {
        let rows = block[0].0.len();
        let (fields, arrays): (Vec<_>, _) =
            names.iter().zip(block).map(|(name, (array, ty))| (Field::new(name, ty), array)).unzip();
        (fields, Batch::new(arrays, rows))
    };
    for blocks in runs(first_rows, BLOCKS_AT_ONCE) {
        let read = async {
            call.map(file.read(table, &all, blocks.clone(), &call.meter).await?.into_iter().map(|(_, job)| job)).await
        };
        let read =
            read.await.map_err(|error| error.context(format_args!("from row {}", first_rows[blocks.start] + 1)))?;
        let decoded: Vec<Vec<Column>> = read.into_iter().flatten().collect();
        for (place, &first) in first_rows[blocks].iter().enumerate() {
            let (fields, rows) = batch(decoded.iter().map(|blocks| blocks[place].clone()).collect());
            let is_kept = |row: &u32| changes.removed.binary_search(&(first + u64::from(*row))).is_err();
            let kept: Vec<u32> = (0..rows.rows as u32).filter(is_kept).collect();
            let (bytes, rows) = (rows.bytes(), if kept.len() < rows.rows { rows.pick(&kept)? } else { rows });
            columns.push(target, &fields, rows, bytes).await?;
        }
        if target.has_sample() {
            return target.check_types();
        }
    }
    let (fields, added) = batch(changes.added.clone());
    columns.push(target, &fields, added, 0).await?;
    target.check_types()
}

/// Adds the rows of a file that has no attached tables.
pub(super) async fn import(target: &mut Target<'_>, file: Rc<dyn ReadAt>) -> Result<()> {
    let file = Composite::open(file, &target.call.meter).await?;
    if file.header.tables.len() > 1 && !target.options.is_sample {
        bail!(
            Argument,
            "the composite table has attached tables, so it is imported whole: as a new table, with no options"
        );
    }
    push_table(target, &file, 0).await
}

/// Reads each table into a temporary one, to learn its types. `files` are a file and perhaps its supplement.
pub(super) async fn members(
    database: &Database,
    files: &[Rc<dyn ReadAt>],
    options: &ImportOptions,
    call: &Rc<Call>,
) -> Result<Vec<Member>> {
    let files = open_files(files, call).await.map_err(|error| options.blame(error))?;
    let (header, mut members) = (&files[0].header, Vec::<Member>::new());
    for (number, described) in header.tables.iter().enumerate() {
        let types = header.inherited(number).iter().map(|&key| members[0].design.fields[key].clone()).collect();
        let options = ImportOptions { mode: WriteMode::Temporary, types, ..options.clone() };
        let mut target = Target::open(database, &described.name, &options, call.clone(), &|_| {}).await?;
        let mut outcome = Ok(());
        for file in &files {
            outcome = if outcome.is_ok() { push_table(&mut target, file, number).await } else { outcome };
        }
        let table = target.finish(outcome).await?.1;
        let design = Design {
            layout: if described.is_by_row() { Layout::Row } else { Layout::Column },
            order: (header.order(number).into_iter())
                .take_while(|&column| table.fields().get(column).is_some_and(|field| field.ty != Type::Any))
                .collect(),
            is_key: number == 0 && header.tables.len() > 1,
            ..Design::of(&table)
        };
        if design.is_key && (design.order.is_empty() || design.order != described.order) {
            bail!(
                Key,
                "the composite table has attached tables, so each of its dimensions must hold values of one type"
            );
        }
        members.push(Member { name: described.name.clone(), design, rows: Plan::scan(table) });
    }
    Ok(members)
}
