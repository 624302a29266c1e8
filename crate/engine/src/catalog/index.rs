//! What an index is. Its entries are a table of their own, in order of their first columns and ending in a row id, so
//! that the ordinary scan searches them.

use std::rc::Rc;

use quern_store::{Field, Reader, Result, Type, Writer, bail};

use super::{Table, stored_expr};
use crate::expr::{Expr, Kind};
use crate::runtime::Reservation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexKind {
    /// Entries are the columns `on`, those included, and the row id.
    Sorted,
    /// Entries are a hash of the columns `on`, then these and the included ones if any are, and the row id.
    Hash,
    /// Entries are a hash of three characters in a row, and the row id.
    Text,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IndexDefinition {
    pub name: String,
    pub kind: IndexKind,
    pub on: Vec<usize>,
    pub include: Vec<usize>,
    /// Only rows that pass this have entries.
    pub condition: Option<Expr>,
}

pub struct Index {
    pub definition: IndexDefinition,
    pub entries: Rc<Table>,
    /// The major version of Unicode by which letters were put in lower case.
    pub(crate) unicode: u8,
    /// Held by an index that is kept in memory.
    pub(crate) reservation: Option<Reservation>,
}

const KINDS: [(IndexKind, &str); 3] =
    [(IndexKind::Sorted, "sorted"), (IndexKind::Hash, "hash"), (IndexKind::Text, "text")];

impl IndexKind {
    pub fn name(self) -> &'static str {
        KINDS[self as usize].1
    }

    pub fn from_name(name: &str) -> Result<IndexKind> {
        match KINDS.iter().find(|(_, known)| name.eq_ignore_ascii_case(known)) {
            Some((kind, _)) => Ok(*kind),
            None => bail!(Argument, "there is no index of the kind \"{name}\"; the kinds are sorted, hash and text"),
        }
    }
}

impl IndexDefinition {
    /// The table's columns whose values the entries hold.
    pub fn held_columns(&self) -> Vec<usize> {
        let holds_values = self.kind == IndexKind::Sorted || !self.include.is_empty();
        if holds_values { [&self.on[..], &self.include].concat() } else { Vec::new() }
    }

    /// Where a column of `table`, or its row id, is among the entries' columns.
    pub fn place_of(&self, column: usize, table: &Table) -> Option<usize> {
        let place = self.held_columns().into_iter().chain([table.row_id()]).position(|held| held == column)?;
        Some(place + usize::from(self.kind != IndexKind::Sorted))
    }

    /// The entries' columns. Their names only have to differ.
    pub(crate) fn fields(&self, table: &[Field]) -> Vec<Field> {
        let hash = (self.kind != IndexKind::Sorted).then(|| Field::new("#hash", Type::Integer));
        let held = self.held_columns().into_iter().map(|column| table[column].clone());
        hash.into_iter().chain(held).chain([Field::new("#row", Type::Integer)]).collect()
    }

    pub(crate) fn check(&self, table: &Table) -> Result<()> {
        let (name, columns) = (&self.name, [&self.on[..], &self.include].concat());
        if name.is_empty() || self.on.is_empty() {
            bail!(Argument, "an index needs a name and at least one column");
        }
        if table.index(name).is_ok() {
            bail!(Exists, "table \"{}\" already has an index \"{name}\"; drop it first", table.name());
        }
        if self.kind == IndexKind::Text && !self.include.is_empty() {
            bail!(Argument, "index \"{name}\" is a text index, which cannot include columns");
        }
        if let Some((_, &column)) =
            columns.iter().enumerate().find(|(place, column)| columns[..*place].contains(column))
        {
            bail!(Argument, "index \"{name}\" names column \"{}\" twice", table.field(column).name);
        }
        self.check_types(table.fields())?;
        // A function could come to mean something else in a later version, and the index would then miss rows.
        let is_computed =
            |expr: &Expr| matches!(expr.kind, Kind::Call(..) | Kind::Cast { .. } | Kind::Case(..) | Kind::Coalesce(_));
        if self.condition.as_ref().is_some_and(|condition| condition.any(&is_computed)) {
            bail!(
                Unsupported,
                "an index's condition may only compare columns and constants, with AND, OR, NOT, IN, LIKE and IS NULL"
            );
        }
        Ok(())
    }

    /// A column that has no type yet is checked when it gets one.
    pub(crate) fn check_types(&self, fields: &[Field]) -> Result<()> {
        for (place, &column) in self.on.iter().chain(&self.include).enumerate() {
            let Field { name: field, ty } = fields[column].clone();
            let fits =
                if self.kind == IndexKind::Text { ty == Type::Text } else { ty != Type::Any || place >= self.on.len() };
            if !fits && ty != Type::Null {
                bail!(Type, "a {} index cannot be on column \"{field}\", which is of type {ty}", self.kind.name());
            }
        }
        Ok(())
    }

    pub(crate) fn to_bytes_as(&self, unicode: u8) -> Result<Vec<u8>> {
        let mut out = Writer::default();
        out.bytes(self.name.as_bytes());
        out.count(self.kind as usize);
        out.count(unicode.into());
        [&self.on, &self.include].into_iter().for_each(|columns| out.list(columns, |column, out| out.count(*column)));
        out.count(self.condition.iter().len());
        self.condition.iter().try_for_each(|condition| stored_expr::write(condition, &mut out))?;
        Ok(out.0)
    }
}

impl Index {
    pub(super) fn read(definition: &[u8], fields: &[Field], entries: impl FnOnce(&str) -> Rc<Table>) -> Result<Index> {
        let input = &mut Reader(definition);
        let (name, kind) = (input.text()?, KINDS[input.count(2)?].0);
        let unicode = input.count(255)? as u8;
        let column = |input: &mut Reader| input.count(fields.len() - 1);
        let (on, include) = (input.list(column)?, input.list(column)?);
        let condition = input.list(|input| stored_expr::read(input, fields, 0))?.pop();
        let entries = entries(&name);
        Ok(Index {
            definition: IndexDefinition { name, kind, on, include, condition },
            entries,
            unicode,
            reservation: None,
        })
    }

    /// Whether the index lasts only as long as its table is attached.
    pub fn is_in_memory(&self) -> bool {
        self.reservation.is_some()
    }
}
