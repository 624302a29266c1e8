//! The piece of a scan that one thread takes: some stripes of one chunk, with their pages loaded.

use std::ops::Range;
use std::sync::Arc;

use quern_store::Result;
use quern_store::column::{Pages, Verdict};
use quern_store::file::{Deleted, Zone};
use quern_store::selection::{Mask, STRIPE_ROWS, Selection};

use super::Cutoff;
use super::source::{Bounds, Source};
use super::test::Test;

pub struct ChunkScan {
    pub source: Source,
    pub(super) test: Test,
    /// The chunk's rows that the scan covers.
    pub(super) rows: Range<usize>,
    pub(super) deleted: Option<Deleted>,
    pub(super) limit: usize,
    /// Then the stripes come last first, and a limit keeps the last rows of each.
    pub(super) reversed: bool,
    pub(super) cutoff: Option<ChunkCutoff>,
}

pub(super) struct ChunkCutoff {
    pub shared: Arc<Cutoff>,
    pub zone: Zone,
    pub row_id: usize,
}

pub(super) struct Stripe {
    pub number: usize,
    /// The only rows that may pass, if that is fewer than the scan covers. None of them is deleted.
    pub rows: Option<Selection>,
    /// Whether they are known to pass the filter.
    pub is_sure: bool,
}

pub struct Morsel {
    pub chunk: Arc<ChunkScan>,
    pub(super) stripes: Vec<Stripe>,
}

impl Stripe {
    pub(super) fn is_tested(&self) -> bool {
        !self.is_sure
    }

    pub(super) fn rows(&self, scan: &ChunkScan) -> usize {
        self.rows.as_ref().map_or_else(|| scan.rows_of(self.number).len(), |rows| rows.count)
    }

    /// The pages of a column that hold the stripe's rows.
    pub(super) fn pages<'a>(&'a self, pages: &'a Pages) -> impl Iterator<Item = usize> + 'a {
        let all = if self.rows.is_none() { pages.of_stripe(self.number) } else { 0..0 };
        all.chain(self.rows.iter().flat_map(|rows| pages.holding(rows)))
    }
}

impl ChunkCutoff {
    /// Brings `compiled` up to date with the cutoff, which other threads tighten.
    pub fn refresh(&self, source: &Source, compiled: &mut Option<(usize, Test)>) {
        if let Some((version, condition)) = self.shared.newer_than(compiled.as_ref().map_or(0, |(version, _)| *version))
        {
            *compiled = Some((version, condition.compile(source, Bounds { zone: &self.zone, row_id: self.row_id })));
        }
    }
}

impl ChunkScan {
    /// The rows of a stripe that the scan covers, counted from the stripe's start.
    pub(super) fn rows_of(&self, stripe: usize) -> Range<usize> {
        let first = stripe * STRIPE_ROWS;
        self.rows.start.saturating_sub(first)..STRIPE_ROWS.min(self.rows.end - first)
    }

    pub(super) fn drop_deleted(&self, stripe: usize, mask: &mut Mask) {
        if let Some(deleted) = &self.deleted {
            mask.combine(&deleted[stripe], |rows, deleted| rows & !deleted);
        }
    }

    fn select(
        &self,
        Stripe { number: stripe, rows, is_sure }: Stripe,
        cutoff: Option<&Test>,
    ) -> Result<Option<Selection>> {
        if is_sure && cutoff.is_none() && rows.is_some() {
            return Ok(rows);
        }
        if cutoff.is_some_and(|cutoff| cutoff.judge(&self.source, stripe) == Verdict::NoRow) {
            return Ok(None);
        }
        let mut tests = [cutoff, (!is_sure).then_some(&self.test)];
        if cutoff.is_some_and(Test::is_order_bound) {
            tests.reverse();
        }
        let mut mask = rows.map_or_else(|| Mask::of_range(self.rows_of(stripe)), |rows| rows.mask().clone());
        self.drop_deleted(stripe, &mut mask);
        for test in tests.into_iter().flatten() {
            if !mask.is_empty() {
                test.retain(&self.source, stripe, &mut mask)?;
            }
        }
        Ok(Some(Selection::new(stripe, mask)).filter(|rows| rows.count > 0))
    }
}

impl Morsel {
    /// Filters the stripes, and passes on their rows whenever at least `batch_rows` have gathered.
    pub fn run(self, batch_rows: usize, emit: &mut dyn FnMut(Vec<Selection>) -> Result<()>) -> Result<()> {
        let (chunk, mut cutoff) = (&*self.chunk, None);
        let (mut gathered, mut rows, mut left) = (Vec::new(), 0, chunk.limit);
        for stripe in self.stripes {
            if let Some(shared) = &chunk.cutoff {
                shared.refresh(&chunk.source, &mut cutoff);
            }
            let Some(mut selection) = chunk.select(stripe, cutoff.as_ref().map(|(_, test)| test))? else { continue };
            selection.truncate(left, chunk.reversed);
            (rows, left) = (rows + selection.count, left - selection.count);
            gathered.push(selection);
            if left == 0 {
                break;
            }
            if rows >= batch_rows {
                emit(std::mem::take(&mut gathered))?;
                rows = 0;
            }
        }
        if gathered.is_empty() { Ok(()) } else { emit(gathered) }
    }
}
