//! The columns of one chunk that a scan uses.

use std::sync::Arc;

use quern_store::Value;
use quern_store::column::{Column, Summary};
use quern_store::encoding::Domain;
use quern_store::file::Zone;

use crate::plan::rewrite::position;

/// An expression may be worked out once for every code of a column that has fewer than this, or has a dictionary.
const TABULATED_CODES: u64 = 1 << 16;

pub struct Source {
    pub rows: usize,
    /// How many of them the scan may put to its filter.
    pub tested_rows: usize,
    /// The table's columns that are here, in order.
    pub numbers: Arc<[usize]>,
    pub columns: Vec<Arc<Column>>,
}

impl Source {
    pub fn column(&self, number: usize) -> &Arc<Column> {
        &self.columns[position(&self.numbers, number)]
    }

    /// A column's domain, if it has few enough codes to list.
    pub fn small_domain(&self, number: usize) -> Option<&Domain> {
        let domain = self.column(number).domain()?;
        (domain.is_dictionary() || domain.top < TABULATED_CODES.min(self.rows as u64)).then_some(domain)
    }
}

/// A zone's summaries, with one more for the hidden column of row ids.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    pub zone: &'a Zone,
    pub row_id: usize,
}

impl Bounds<'_> {
    pub fn with<T>(&self, column: usize, use_summary: impl FnOnce(Option<&Summary>) -> T) -> T {
        if column != self.row_id {
            return use_summary(self.zone.summary(column));
        }
        let rows = self.zone.row_range();
        use_summary(Some(&Summary {
            nulls: 0,
            min: Value::Int(rows.start as i64),
            max: Value::Int(rows.end as i64 - 1),
        }))
    }
}
