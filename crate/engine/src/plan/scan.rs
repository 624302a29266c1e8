//! The plan's leaf, and what is known of the order of its rows.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use quern_store::{Batch, Type, Value};

use super::rewrite::{as_column, columns_of, renumber, replace};
use super::{Plan, SortKey};
use crate::Table;
use crate::expr::{Comparison, Expr, Kind, array_of};

/// A table's `columns`, in stored order, for the rows that pass every condition.
#[derive(Clone)]
pub struct Scan {
    pub table: Rc<Table>,
    pub columns: Vec<usize>,
    /// These name the table's own columns.
    pub filter: Vec<Expr>,
    /// The ids of the rows to consider.
    pub rows: Range<u64>,
    /// No more rows than this will be read from the scan.
    pub limit: Option<u64>,
    /// Gives the last row first.
    pub reversed: bool,
    /// If indexes were searched: the rising ids of the only rows that may pass. They are still put to the filter.
    pub candidates: Option<Arc<[u64]>>,
    /// What the planner did with each index, for `explain`.
    pub notes: Vec<String>,
}

impl Scan {
    /// Every row and column of a table.
    pub fn all(table: Rc<Table>) -> Scan {
        let (columns, rows) = ((0..table.fields().len()).collect(), table.ids());
        Scan {
            table,
            columns,
            filter: Vec::new(),
            rows,
            limit: None,
            reversed: false,
            candidates: None,
            notes: Vec::new(),
        }
    }

    /// Whether the scan gives a row for each id in `rows`.
    pub fn is_dense(&self) -> bool {
        self.is_unfiltered() && self.table.zone_by().is_none() && self.table.deleted_rows() == 0
    }

    fn is_unfiltered(&self) -> bool {
        self.filter.is_empty() && self.candidates.is_none()
    }

    /// How many rows the scan gives, if that is known without reading any.
    pub fn known_rows(&self) -> Option<u64> {
        match self.limit {
            None if self.is_unfiltered() && self.rows == self.table.ids() => Some(self.table.rows()),
            None if self.is_dense() => Some(self.rows.end - self.rows.start),
            _ => None,
        }
    }

    /// The ids of the zones that the filter rules out by their values alone.
    pub fn skipped_zones(&self) -> Vec<Range<u64>> {
        let Some(by) = self.table.zone_by() else { return Vec::new() };
        let values: Vec<Value> = self.table.zones().map(|(value, _)| value.clone()).collect();
        let on_zones = |condition: &Expr| {
            let (mut condition, unused) = (condition.clone(), self.table.row_id() + 1);
            replace(&mut condition, &mut |part| (part == by).then(|| Expr::column(unused, by.ty)));
            // The two zeros of a double share a zone, and some functions tell them apart.
            (columns_of([&condition]) == [unused] && !condition.is_volatile() && by.ty != Type::Double).then_some(())?;
            renumber(&mut condition, &|_| 0);
            condition.select(&Batch::new(vec![array_of(&values, by.ty).ok()?], values.len())).ok()
        };
        let passing: Vec<_> = self.filter.iter().filter_map(on_zones).collect();
        let skipped =
            self.table.zones().enumerate().filter(|(zone, _)| passing.iter().any(|passing| !passing.value(*zone)));
        skipped.map(|(_, (_, zone))| zone.ids()).collect()
    }

    /// The stretches of the scan's rows that are each in the table's order.
    pub fn runs(&self) -> Vec<Range<u64>> {
        let inside =
            self.table.order().restarts.iter().copied().filter(|&row| self.rows.start < row && row < self.rows.end);
        let edges: Vec<u64> = [self.rows.start].into_iter().chain(inside).chain([self.rows.end]).collect();
        edges.windows(2).map(|edge| edge[0]..edge[1]).collect()
    }

    /// Whether the filter lets a column have only one value.
    fn fixes(&self, column: usize) -> bool {
        self.filter.iter().any(|condition| {
            matches!(&condition.kind, Kind::Compare(Comparison::Eq, left, right) if as_column(left) == Some(column) && right.as_literal().is_some())
        })
    }

    /// The table's order, less the columns that the filter fixes.
    fn order(&self) -> Vec<usize> {
        self.table.order().columns.iter().copied().filter(|&column| !self.fixes(column)).collect()
    }

    /// If each run is in the order of `keys`, which name the table's columns: whether that is when read backwards.
    pub fn direction_for(&self, keys: &[SortKey]) -> Option<bool> {
        let order = self.order();
        let mut keys: Vec<&SortKey> = keys.iter().filter(|key| !self.fixes(key.column)).collect();
        if self.table.order().is_key {
            keys.truncate(order.len());
        }
        let backwards = keys.first().is_some_and(|key| key.descending);
        let fits = |(key, &column): (&&SortKey, &usize)| {
            key.column == column
                && key.descending == backwards
                && (key.nulls_first == backwards || !self.table.has_nulls(column))
        };
        (keys.len() <= order.len() && keys.iter().zip(&order).all(fits)).then_some(backwards)
    }
}

impl Plan {
    /// Whether this is a scan in which the rows with equal `keys` lie together.
    pub fn is_grouped_by(&self, keys: &[Expr]) -> bool {
        let Plan::Scan(scan) = self else { return false };
        if scan.table.order().columns.is_empty() || scan.reversed || scan.runs().len() > 1 {
            return false;
        }
        let Some(mut columns) = keys.iter().map(|key| Some(scan.columns[as_column(key)?])).collect::<Option<Vec<_>>>()
        else {
            return false;
        };
        columns.retain(|&column| !scan.fixes(column));
        let order = scan.order();
        let leading = &order[..order.iter().take_while(|column| columns.contains(column)).count()];
        let is_whole_key = scan.table.order().is_key && leading.len() == order.len();
        !leading.is_empty() && (is_whole_key || columns.iter().all(|column| leading.contains(column)))
    }
}
