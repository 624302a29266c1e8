//! What a scan and a search of an index cost, in rough nanoseconds of the coordinator's time.

use quern_store::selection::STRIPE_ROWS;
use quern_store::{Physical, Result};

use crate::catalog::Index;
use crate::exec::pipeline::Context;
use crate::exec::scan::{Survey, chunks_in_question, survey};
use crate::plan::Scan;
use crate::plan::rewrite::columns_of;

/// For a scan: a row, and a stored byte of codes or of strings.
const ROW: f64 = 0.08;
const CODE_BYTE: f64 = 0.08;
const STRING_BYTE: f64 = 1.0;
/// The share of rows guessed to reach each further column of a filter.
const SURVIVING: f64 = 0.25;
/// For an index: starting a search, passing over an entry, and turning one into a candidate.
const SEARCH: f64 = 20e3;
const PASSED_ENTRY: f64 = 0.4;
const ENTRY: f64 = 8.0;
/// Putting one candidate to the filter.
const CANDIDATE: f64 = 400.0;
/// For a far file: the two round trips of a search, a byte, and the bytes of an entry.
const FAR_SEARCH: f64 = 40e6;
const FAR_BYTE: f64 = 40.0;
const ENTRY_BYTES: f64 = 3.0;
/// The share of a scan's cost that may go into searches which then spare nothing.
const RISK: f64 = 0.3;

#[derive(Clone, Copy)]
pub struct Cost {
    /// Of filtering the rows that are still in question.
    pub remaining: f64,
    /// Of filtering one candidate.
    candidate: f64,
    rows: u64,
}

impl Cost {
    pub async fn of(scan: &Scan, context: &Context) -> Result<Cost> {
        let table = &scan.table;
        if context.call.switches.indexes == Some(true) {
            return Ok(Cost { remaining: f64::INFINITY, candidate: f64::INFINITY, rows: u64::MAX });
        }
        let (chunks, columns) = (chunks_in_question(scan, context).await?, columns_of(&scan.filter));
        let chunk_rows = chunks.iter().map(|chunk| chunk.zone.rows).sum::<u64>().max(1);
        // On an ordered column, page bounds rule out far more than those of chunks do.
        let is_ordered = table.order().columns.first().is_some_and(|leading| columns.contains(leading));
        let rows = if is_ordered { survey(scan, context).await?.possible } else { chunk_rows };
        let (mut decoding, mut fetching) = (Vec::new(), 0.0);
        for column in columns {
            let bytes_each = |missing_only: bool| {
                let counted = chunks.iter().filter(|chunk| !missing_only || !table.is_cached(chunk, column));
                counted.map(|chunk| chunk.bytes_of([column])).sum::<u64>() as f64 / chunk_rows as f64
            };
            let bytes = bytes_each(false);
            let is_strings = bytes > 8.5
                || (bytes > 3.0 && matches!(table.field(column).ty.physical(), Physical::Text | Physical::Bytes));
            decoding.push(ROW + bytes * if is_strings { STRING_BYTE } else { CODE_BYTE });
            fetching += if table.is_far() { FAR_BYTE * bytes_each(true) } else { 0.0 };
        }
        decoding.sort_by(f64::total_cmp);
        let decoding =
            decoding.iter().rev().fold(0.0, |later, own| own + SURVIVING * later) / context.call.threads() as f64;
        Ok(Cost {
            remaining: rows as f64 * (decoding + fetching),
            candidate: CANDIDATE + fetching * STRIPE_ROWS as f64,
            rows,
        })
    }

    /// The cost that is left once only this many rows are in question.
    pub fn with_candidates(self, candidates: usize) -> Cost {
        Cost { remaining: self.remaining.min(candidates as f64 * self.candidate), ..self }
    }

    pub fn divided(self, shares: usize) -> Cost {
        Cost { remaining: self.remaining / shares as f64, ..self }
    }

    fn for_entries(&self, index: &Index) -> f64 {
        RISK * self.remaining - if index.entries.is_far() { RISK * FAR_SEARCH } else { RISK * SEARCH }
    }

    /// How many entries a search may give before it costs too much.
    pub fn most_entries(&self, index: &Index) -> u64 {
        (self.for_entries(index) / (ENTRY + if index.entries.is_far() { FAR_BYTE * ENTRY_BYTES } else { 0.0 })) as u64
    }

    pub fn affords(&self, index: &Index, entries: u64) -> bool {
        self.most_entries(index) > entries
    }

    pub fn affords_search(&self, index: &Index, survey: &Survey) -> bool {
        let passing = PASSED_ENTRY + if index.entries.is_far() { FAR_BYTE * ENTRY_BYTES } else { 0.0 };
        // No search can read less than a stripe.
        let spare = survey.possible.saturating_sub(STRIPE_ROWS as u64) as f64;
        self.affords(index, survey.certain) && RISK * spare * passing <= self.for_entries(index)
    }

    /// Whether reading the entries beats reading the table. Unless they are to be grouped, they must also be sorted.
    pub fn affords_cover(&self, index: &Index, survey: &Survey, is_grouped: bool) -> bool {
        let spare = survey.possible.saturating_sub(2 * STRIPE_ROWS as u64);
        self.affords(index, spare) || (is_grouped && survey.possible <= self.rows / 2)
    }
}
