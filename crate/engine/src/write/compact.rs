//! Writes a table afresh: in one run, without deleted rows, and without the bytes that earlier commits left.

use std::rc::Rc;

use quern_store::Result;

use super::design::Design;
use super::file;
use super::removed::Removed;
use crate::catalog::ChunkWriter;
use crate::plan::{Plan, Scan};
use crate::{Call, Database, Table};

/// A smaller file is left as it is.
const LEAST_BYTES: u64 = 1 << 20;
const MOST_RUNS: usize = 40;

/// Whether a file has gathered so much that writing it again is paid for by the writes that did so.
fn is_untidy(file: &Rc<Table>) -> bool {
    let is_worn = |table: &Rc<Table>| {
        let runs = Scan::all(table.clone()).runs();
        let first_run = runs[0].end - runs[0].start;
        3 * table.deleted_rows() > table.rows()
            || runs.len() > MOST_RUNS
            || 3 * first_run < 2 * (table.ids().end - table.ids().start)
    };
    let is_any_worn = || is_worn(file) || file.children().is_ok_and(|children| children.iter().any(is_worn));
    file.bytes() >= LEAST_BYTES && (3 * file.snapshot.garbage() > file.bytes() || is_any_worn())
}

/// Writes a table, and those attached to it, to a new file whose row ids start at `first_row`.
pub async fn copy_table(database: &Database, table: &Rc<Table>, first_row: u64, call: &Rc<Call>) -> Result<Rc<Table>> {
    let members = changed_members(table, &|member, _| Ok(Plan::scan(member.clone())))?;
    write_members(database, table.name(), members, first_row, call).await
}

/// Gives the rows for the copy of a table or of one attached to it, and may change the copy's design to suit them.
pub type Change<'a> = &'a dyn Fn(&Rc<Table>, &mut Design) -> Result<Plan>;

/// One of the tables of a new file. The first is the file's own, and the others are attached to it.
pub struct Member {
    pub name: String,
    pub design: Design,
    pub rows: Plan,
}

fn changed_members(table: &Rc<Table>, change: Change<'_>) -> Result<Vec<Member>> {
    let member = |table: Rc<Table>| {
        let mut design = Design::of(&table);
        Ok(Member { name: table.own_name().to_owned(), rows: change(&table, &mut design)?, design })
    };
    [table.clone()].into_iter().chain(table.children()?).map(member).collect()
}

/// Gives a table that is not listed.
pub async fn write_members(
    database: &Database,
    name: &str,
    members: Vec<Member>,
    first_row: u64,
    call: &Rc<Call>,
) -> Result<Rc<Table>> {
    let mut chunks = ChunkWriter::create(database, call, first_row);
    let written = async {
        for (place, Member { name: own, design, rows }) in members.into_iter().enumerate() {
            if place > 0 {
                chunks.file.add_table(&own);
            }
            let full_name = if place > 0 { format!("{name}.{own}") } else { name.to_owned() };
            design.start(&mut chunks)?;
            file::push_all(&mut chunks, rows.sorted(design.order.clone())).await?;
            file::finish(&mut chunks, &full_name, &design, None, &Removed::default()).await?;
        }
        Ok(())
    };
    let outcome = written.await;
    chunks.commit(name, outcome).await
}

impl Database {
    pub(super) fn watch_tidiness(&self, table: &Rc<Table>) {
        if table.files().any(|file| is_untidy(&file)) {
            self.mark_untidy(table.name());
        }
    }

    /// Stores a copy of `table`, with its indexes and attached tables, in place of any table called `name`.
    pub async fn store_copy(&self, table: &Rc<Table>, name: &str, change: Change<'_>, call: &Rc<Call>) -> Result<()> {
        self.store_members(name, changed_members(table, change)?, call).await
    }

    pub(crate) async fn store_members(&self, name: &str, members: Vec<Member>, call: &Rc<Call>) -> Result<()> {
        self.begin(name).await?;
        if !self.is_stored(name) {
            self.check_new_name(name, "choose another name")?;
        }
        let copy = write_members(self, name, members, 0, call).await;
        let outcome = self.publish_written(name, None, copy, call).await.map(|_| self.announce(name));
        self.sweep().await;
        outcome
    }

    /// Compacts the files of a table that have anything to gain, or only those that have much.
    pub async fn compact(&self, name: &str, only_untidy: bool, call: &Rc<Call>) -> Result<()> {
        self.begin(name).await?;
        let table = self.table(name, call).await?;
        let table = table.parent().cloned().unwrap_or(table);
        let is_due = |file: &Rc<Table>| if only_untidy { is_untidy(file) } else { file.snapshot.garbage() > 0 };
        if !table.files().any(|file| is_due(&file)) {
            return Ok(());
        }
        let preloads = self.preloads(table.name());
        let compacted = async {
            let mut files = Vec::new();
            for file in table.files() {
                files.push(if is_due(&file) { copy_table(self, &file, file.ids().start, call).await? } else { file });
            }
            let head = files.remove(0);
            let Some(by) = table.zone_by().cloned() else { return Ok(head) };
            Ok(head.with_zones(by, table.zones().map(|(value, _)| value.clone()).zip(files).collect()))
        };
        let outcome = self.publish_written(table.name(), None, compacted.await, call).await;
        drop(table);
        self.sweep().await;
        outcome?;
        for (table, index, level) in preloads {
            // The compaction stands even if what was preloaded no longer fits.
            let _ = self.preload(&table, index.as_deref(), level, call).await;
        }
        Ok(())
    }
}
