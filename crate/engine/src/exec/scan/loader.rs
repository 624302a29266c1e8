//! The coordinator's side of a scan: which chunks and pages to read, and when.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use futures::stream::{self, StreamExt};
use quern_store::Result;
use quern_store::column::{Column, Verdict};
use quern_store::file::{Chunk, Zone};
use quern_store::selection::STRIPE_ROWS;
use quern_store::storage::Distance;

use super::condition::Condition;
use super::cutoff::{Cutoff, best_first};
use super::morsel::{ChunkCutoff, ChunkScan, Morsel, Stripe};
use super::source::{Bounds, Source};
use crate::exec::pipeline::{Context, Stream, flatten, later};
use crate::plan::Scan;
use crate::plan::rewrite::{columns_of, sorted_set};

/// A morsel ends at this many stripes or stored bytes, which keeps it to some milliseconds.
const MORSEL_STRIPES: usize = 16;
const MORSEL_BYTES: u64 = 1 << 20;
/// Reading this much in vain is cheaper than filtering first and coming back for the rest.
const ONE_ROUND_BYTES: u64 = 512 << 10;
/// The most chunks of a far file that are read at once.
const CHUNKS_AHEAD: u64 = 12;

struct Loader {
    scan: Scan,
    context: Context,
    condition: Condition,
    filter_columns: Vec<usize>,
    output_columns: Vec<usize>,
    all_columns: Arc<[usize]>,
    cutoff: Option<Arc<Cutoff>>,
}

/// The morsels of a scan, in stored order unless there is a cutoff. `columns` are those read for the rows that pass.
pub fn morsels(
    scan: &Scan,
    columns: Vec<usize>,
    cutoff: Option<Arc<Cutoff>>,
    context: &Context,
) -> Stream<Vec<Morsel>> {
    let filter_columns = columns_of(&scan.filter);
    let loader = Rc::new(Loader {
        scan: scan.clone(),
        context: context.clone(),
        condition: Condition::all(&scan.filter),
        all_columns: sorted_set([&filter_columns[..], &columns].concat()).into(),
        filter_columns,
        output_columns: columns,
        cutoff,
    });
    later(async move {
        let parts = loader.parts().await?;
        let ahead = loader.chunks_ahead(parts.len());
        let load = move |(chunk, rows)| loader.clone().load(chunk, rows);
        Ok(stream::iter(parts).map(load).buffered(ahead).boxed_local())
    })
}

impl Loader {
    fn bounds<'a>(&self, zone: &'a Zone) -> Bounds<'a> {
        Bounds { zone, row_id: self.scan.table.row_id() }
    }

    fn prunes(&self) -> bool {
        self.context.call.switches.pruning
    }

    /// The chunks that may hold wanted rows, each with its rows to scan.
    async fn parts(&self) -> Result<Vec<(Rc<Chunk>, Range<usize>)>> {
        let covered = |zone: &Zone| {
            let (wanted, own) = (&self.scan.rows, zone.row_range());
            let inside = |row: u64| (row.clamp(own.start, own.end) - own.start) as usize;
            inside(wanted.start)..inside(wanted.end)
        };
        let is_wanted =
            |zone: &Zone| !covered(zone).is_empty() && (!self.prunes() || self.condition.may_match(self.bounds(zone)));
        let mut chunks = self.scan.table.chunks(&is_wanted, &self.context.call).await?;
        if let Some(key) = self.cutoff.as_ref().and_then(|cutoff| cutoff.leading) {
            chunks =
                best_first(chunks, key, |chunk| self.bounds(&chunk.zone).with(key.column, |summary| summary.cloned()));
        }
        let mut parts: Vec<_> =
            chunks.into_iter().map(|chunk| (covered(&chunk.zone), chunk)).map(|(rows, chunk)| (chunk, rows)).collect();
        if let (Some(_), Some((chunk, rows))) = (self.scan.limit, parts.first().cloned()) {
            // A scan that may stop early reads little at first.
            let edges = [0, 1, 8, 32, usize::MAX]
                .map(|stripes| stripes.saturating_mul(STRIPE_ROWS).clamp(rows.start, rows.end));
            parts.splice(
                ..1,
                edges.windows(2).filter(|edge| edge[0] < edge[1]).map(|edge| (chunk.clone(), edge[0]..edge[1])),
            );
        }
        Ok(parts)
    }

    fn chunks_ahead(&self, chunks: usize) -> usize {
        let table = &self.scan.table;
        if table.distance() == Distance::Near || self.scan.limit.is_some() {
            return 1;
        }
        let chunk_bytes = (table.bytes() / table.chunk_count().max(1) as u64).max(1);
        let affordable = self.context.database.memory().limit() as u64 / 4 / chunk_bytes;
        // Whatever is read ahead of a cutoff cannot be skipped by it.
        affordable.clamp(1, if self.cutoff.is_some() { 3 } else { CHUNKS_AHEAD }).min(chunks.max(1) as u64) as usize
    }

    async fn load(self: Rc<Loader>, chunk: Rc<Chunk>, rows: Range<usize>) -> Result<Vec<Morsel>> {
        let (call, bounds) = (&self.context.call, self.bounds(&chunk.zone));
        call.breathe().await?;
        let cutoff = self.cutoff.as_ref().filter(|_| self.prunes());
        if cutoff.and_then(|cutoff| cutoff.newer_than(0)).is_some_and(|(_, condition)| !condition.may_match(bounds)) {
            return Ok(Vec::new());
        }
        let columns = self.scan.table.columns(&chunk, &self.all_columns, call).await?;
        let source = Source { rows: chunk.rows(), numbers: self.all_columns.clone(), columns };
        let scan = Arc::new(ChunkScan {
            test: self.condition.compile(&source, bounds),
            source,
            rows,
            limit: self.scan.limit.map_or(usize::MAX, |limit| limit.min(usize::MAX as u64) as usize),
            cutoff: cutoff.map(|shared| ChunkCutoff {
                shared: shared.clone(),
                zone: chunk.zone.clone(),
                row_id: bounds.row_id,
            }),
        });
        let mut stripes = self.candidates(&scan);
        let scanned: usize = stripes.iter().map(|stripe| scan.rows_of(stripe.number()).len()).sum();
        call.rows_scanned.set(call.rows_scanned.get() + scanned as u64);

        if !scan.source.columns.iter().all(|column| column.is_complete()) {
            if self.should_filter_first(&scan.source, &stripes) {
                self.read(&scan.source, &stripes, &[]).await?;
                stripes = self.filter(&scan, stripes).await?;
            }
            self.read(&scan.source, &stripes, &self.output_columns).await?;
        }
        Ok(self.split(&scan, stripes))
    }

    /// The stripes that their bounds do not rule out.
    fn candidates(&self, scan: &ChunkScan) -> Vec<Stripe> {
        let (source, mut cutoff) = (&scan.source, None);
        if let Some(shared) = &scan.cutoff {
            shared.refresh(source, &mut cutoff);
        }
        let judge = |stripe: usize| match &cutoff {
            _ if !self.prunes() => Verdict::SomeRows,
            Some((_, cutoff)) if cutoff.judge(source, stripe) == Verdict::NoRow => Verdict::NoRow,
            _ => scan.test.judge(source, stripe),
        };
        let all =
            (scan.rows.start / STRIPE_ROWS..scan.rows.end.div_ceil(STRIPE_ROWS)).map(|stripe| (stripe, judge(stripe)));
        all.filter(|(_, verdict)| *verdict != Verdict::NoRow)
            .map(|(stripe, verdict)| Stripe::Unfiltered(stripe, verdict))
            .collect()
    }

    /// Whether filtering first may spare enough reading to be worth a second round.
    fn should_filter_first(&self, source: &Source, stripes: &[Stripe]) -> bool {
        let late = self.output_columns.iter().filter(|number| !self.filter_columns.contains(number));
        let at_stake =
            late.map(|&number| source.column(number)).filter(|column| !column.is_complete()).flat_map(|column| {
                let unsure = stripes.iter().filter(|stripe| matches!(stripe, Stripe::Unfiltered(_, Verdict::SomeRows)));
                let missing =
                    unsure.flat_map(|stripe| column.pages_of(stripe.number())).filter(|&page| !column.is_loaded(page));
                missing.map(|page| column.stored_bytes(page..page + 1))
            });
        self.cutoff.is_none() && !self.filter_columns.is_empty() && at_stake.sum::<u64>() > ONE_ROUND_BYTES
    }

    /// Loads what the filter needs of the stripes still to be filtered, and `outputs` for every row that may pass.
    async fn read(&self, source: &Source, stripes: &[Stripe], outputs: &[usize]) -> Result<()> {
        let pages = |(number, column): (&usize, &Arc<Column>)| {
            let (is_tested, is_output) = (self.filter_columns.contains(number), outputs.contains(number));
            let mut pages = Vec::new();
            for stripe in stripes {
                match stripe {
                    Stripe::Filtered(selection) if is_output => pages.extend(column.pages_for(selection)),
                    Stripe::Unfiltered(stripe, verdict)
                        if is_output || (is_tested && *verdict == Verdict::SomeRows) =>
                    {
                        pages.extend(column.pages_of(*stripe))
                    }
                    _ => {}
                }
            }
            pages
        };
        let columns = source.numbers.iter().zip(&source.columns).filter(|(_, column)| !column.is_complete());
        let wanted: Vec<(&Column, Vec<usize>)> = columns.map(|entry| (&**entry.1, pages(entry))).collect();
        self.scan.table.load(&wanted, &self.context.call).await
    }

    async fn filter(&self, scan: &Arc<ChunkScan>, stripes: Vec<Stripe>) -> Result<Vec<Stripe>> {
        let job = |morsel: Morsel| {
            move || {
                let mut all = Vec::new();
                let mut keep = |selections| {
                    all = selections;
                    Ok(())
                };
                morsel.run(usize::MAX, &mut keep).map(|()| all)
            }
        };
        let selections = self.context.call.map(self.split(scan, stripes).into_iter().map(job)).await?;
        Ok(selections.into_iter().flatten().map(Stripe::Filtered).collect())
    }

    fn split(&self, scan: &Arc<ChunkScan>, mut stripes: Vec<Stripe>) -> Vec<Morsel> {
        if let Some(key) = self.cutoff.as_ref().and_then(|cutoff| cutoff.leading) {
            stripes = best_first(stripes, key, |stripe| scan.source.column(key.column).summary(stripe.number()));
        }
        let chunk_bytes: u64 = scan.source.columns.iter().map(|column| column.total_bytes()).sum();
        let by_size = MORSEL_BYTES * scan.source.rows.div_ceil(STRIPE_ROWS) as u64 / chunk_bytes.max(1);
        // A small table is still cut into a few morsels for each thread.
        let by_share = self.scan.table.rows() / (STRIPE_ROWS * 4 * self.context.call.threads()) as u64;
        let most = by_size.min(by_share).clamp(1, MORSEL_STRIPES as u64) as usize;
        let each = stripes.len().div_ceil(stripes.len().div_ceil(most).max(1));
        let mut stripes = stripes.into_iter();
        let next = || Some(stripes.by_ref().take(each).collect::<Vec<_>>()).filter(|stripes| !stripes.is_empty());
        std::iter::from_fn(next).map(|stripes| Morsel { chunk: scan.clone(), stripes }).collect()
    }
}

/// The morsels, each with what `prepare` made for its chunk.
pub fn prepared<T: 'static>(
    chunks: Stream<Vec<Morsel>>,
    prepare: impl Fn(&Source) -> T + 'static,
) -> Stream<(Morsel, Arc<T>)> {
    let pair = move |morsels: Result<Vec<Morsel>>| {
        let morsels = morsels?;
        let Some(first) = morsels.first() else { return Ok(Vec::new()) };
        let prepared = Arc::new(prepare(&first.chunk.source));
        Ok(morsels.into_iter().map(|morsel| (morsel, prepared.clone())).collect())
    };
    flatten(chunks.map(pair).boxed_local())
}
