//! A filter compiled for one chunk. It narrows a stripe's mask, cheapest and most selective part first.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrow_array::cast::AsArray;
use quern_store::column::{Column, Verdict};
use quern_store::encoding::{CodeSet, bit_width};
use quern_store::selection::{Mask, Selection};
use quern_store::{Result, true_bits};

use super::condition::Leaf;
use super::evaluator::Evaluator;
use super::source::Source;
use super::strings;
use crate::plan::ranges::Ranges;

/// A guess at a part's selectivity counts as much as this many rows seen.
const GUESS_ROWS: f32 = 256.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Junction {
    All,
    Any,
}

impl Junction {
    pub fn opposite(self) -> Junction {
        if self == Junction::All { Junction::Any } else { Junction::All }
    }
}

pub struct Test {
    kind: Kind,
    /// Roughly tenths of a nanosecond for each row.
    cost: f32,
    /// The share of rows guessed to pass, and the rows that have been tried and have passed.
    guess: f32,
    tried: AtomicU32,
    passed: AtomicU32,
    is_order_bound: bool,
}

enum Kind {
    Codes {
        column: Arc<Column>,
        codes: CodeSet,
        nulls_pass: bool,
    },
    Values {
        leaf: Arc<Leaf>,
        evaluator: Evaluator,
    },
    /// With no parts, `All` passes every row and `Any` none.
    Join(Junction, Vec<Test>),
}

impl Test {
    fn new(kind: Kind, cost: f32, guess: f32, is_order_bound: bool) -> Test {
        Test { kind, cost, guess, tried: AtomicU32::new(0), passed: AtomicU32::new(0), is_order_bound }
    }

    pub fn constant(passes: bool) -> Test {
        Test::join(if passes { Junction::All } else { Junction::Any }, std::iter::empty())
    }

    pub fn on_codes(column: &Arc<Column>, codes: CodeSet, nulls_pass: bool) -> Test {
        let top = column.domain().map_or(0, |domain| domain.top);
        let covered: f32 = codes.ranges().iter().map(|(low, high)| (high - low) as f32 + 1.0).sum();
        let cost = (1.0 + bit_width(top) as f32 / 8.0) * codes.ranges().len().clamp(1, 6) as f32 / 2.0;
        Test::new(Kind::Codes { column: column.clone(), codes, nulls_pass }, cost, covered / (top as f32 + 1.0), false)
    }

    pub fn on_values(leaf: Arc<Leaf>, evaluator: Evaluator, source: &Source) -> Test {
        let columns = evaluator.formulas.columns().map(|number| source.column(number));
        let reading: f32 =
            columns.map(|column| 5.0 + 8.0 * column.pages().total_bytes() as f32 / source.rows as f32).sum();
        let (cost, is_order_bound) = (reading + 5.0 * evaluator.formulas.exprs()[0].size() as f32, leaf.is_order_bound);
        Test::new(Kind::Values { leaf, evaluator }, cost, 0.4, is_order_bound)
    }

    /// Joins tests, making one of all those on the codes of the same column.
    pub fn join(junction: Junction, tests: impl Iterator<Item = Test>) -> Test {
        // Each column's codes that pass `Any`, or that fail `All`, and whether its nulls do.
        let mut deciding: Vec<(Arc<Column>, Vec<_>, bool)> = Vec::new();
        let flip = |column: &Column, codes: CodeSet| match junction {
            Junction::All => codes.complement(column.domain().map_or(0, |domain| domain.top)),
            Junction::Any => codes,
        };
        let (mut others, is_all) = (Vec::new(), junction == Junction::All);
        let flattened = tests.flat_map(|test| match test.kind {
            Kind::Join(inner, parts) if inner == junction => parts,
            _ => vec![test],
        });
        for test in flattened {
            let Kind::Codes { column, codes, nulls_pass } = test.kind else {
                others.push(test);
                continue;
            };
            let index = deciding.iter().position(|(known, ..)| Arc::ptr_eq(known, &column)).unwrap_or_else(|| {
                deciding.push((column.clone(), Vec::new(), false));
                deciding.len() - 1
            });
            deciding[index].1.extend_from_slice(flip(&column, codes).ranges());
            deciding[index].2 |= nulls_pass != is_all;
        }
        let merged = deciding.into_iter().map(|(column, ranges, nulls)| {
            Test::on_codes(&column, flip(&column, CodeSet::new(ranges)), nulls != is_all)
        });
        // Tests on codes cannot fail, so they may all go ahead of the others.
        let mut parts: Vec<Test> = merged.chain(others).collect();
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let undecided: f32 = parts.iter().map(|part| if is_all { part.guess } else { 1.0 - part.guess }).product();
        let (cost, is_order_bound) =
            (parts.iter().map(|part| part.cost).sum(), parts.iter().any(|part| part.is_order_bound));
        Test::new(Kind::Join(junction, parts), cost, if is_all { undecided } else { 1.0 - undecided }, is_order_bound)
    }

    pub fn is_order_bound(&self) -> bool {
        self.is_order_bound
    }

    /// Judges a stripe by its pages' bounds, with no page loaded.
    pub fn judge(&self, source: &Source, stripe: usize) -> Verdict {
        match &self.kind {
            Kind::Codes { column, codes, nulls_pass } => column.judge(stripe, codes, *nulls_pass),
            Kind::Values { leaf, .. } => match &leaf.ranges {
                Some(ranges) if !strings::may_match(ranges, source.column(ranges.column), stripe) => Verdict::NoRow,
                _ => Verdict::SomeRows,
            },
            Kind::Join(Junction::All, parts) => {
                parts.iter().map(|p| p.judge(source, stripe)).min().unwrap_or(Verdict::EveryRow)
            }
            Kind::Join(Junction::Any, parts) => {
                parts.iter().map(|p| p.judge(source, stripe)).max().unwrap_or(Verdict::NoRow)
            }
        }
    }

    /// The ranges on columns of strings that every passing row lies in.
    fn string_ranges<'a>(&'a self, source: &'a Source) -> impl Iterator<Item = &'a Ranges> {
        let parts = if let Kind::Join(Junction::All, parts) = &self.kind { parts } else { std::slice::from_ref(self) };
        let ranges = parts
            .iter()
            .filter_map(|part| if let Kind::Values { leaf, .. } = &part.kind { leaf.ranges.as_ref() } else { None });
        ranges.filter(|ranges| source.column(ranges.column).page_bounds().is_some())
    }

    /// The rows of a stripe that are left after the bounds of pages smaller than it, unless that is all of `rows`.
    pub fn narrowed(&self, source: &Source, stripe: usize, rows: Range<usize>) -> Option<Mask> {
        self.string_ranges(source).next()?;
        let mut mask = Mask::of_range(rows.clone());
        self.string_ranges(source)
            .for_each(|ranges| strings::narrow(ranges, source.column(ranges.column), stripe, &mut mask));
        (mask.count() < rows.len()).then_some(mask)
    }

    /// The parts in the order to try them: by cost for each row that they settle. One that can fail stays behind all
    /// that were written before it.
    fn order<'a>(junction: Junction, parts: &'a [Test]) -> Vec<(f32, &'a Test)> {
        let mut highest = 0f32;
        let rank = |part: &'a Test| {
            let Test { cost, guess, tried, passed, is_order_bound, .. } = part;
            let passing =
                (passed.load(Relaxed) as f32 + guess * GUESS_ROWS) / (tried.load(Relaxed) as f32 + GUESS_ROWS);
            let rank = cost / (0.01 + (if junction == Junction::All { 1.0 - passing } else { passing }).max(0.0));
            highest = highest.max(rank);
            (if *is_order_bound { highest } else { rank }, part)
        };
        let mut ranked: Vec<(f32, &Test)> = parts.iter().map(rank).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked
    }

    /// Clears the rows of `mask` that do not pass.
    pub fn retain(&self, source: &Source, stripe: usize, mask: &mut Mask) -> Result<()> {
        match &self.kind {
            Kind::Codes { column, codes, nulls_pass } => column.retain(stripe, codes, *nulls_pass, mask),
            Kind::Values { evaluator, .. } => {
                let mut decided = Mask::EMPTY;
                if let Some((ranges, column)) =
                    self.string_ranges(source).next().map(|ranges| (ranges, source.column(ranges.column)))
                {
                    strings::narrow(ranges, column, stripe, mask);
                    let searched = strings::search(ranges, column, stripe, mask)?;
                    decided = if ranges.is_exact { searched } else { decided };
                }
                decided.combine(mask, |decided, passing| decided & passing);
                mask.combine(&decided, |open, decided| open & !decided);
                if !mask.is_empty() {
                    let selection = [Selection::new(stripe, mask.clone())];
                    let outcome = evaluator.evaluate(source, &selection)?;
                    *mask = selection[0].narrowed(&true_bits(outcome.columns[0].as_boolean()));
                }
                mask.combine(&decided, |a, b| a | b);
            }
            Kind::Join(junction, parts) => {
                let (mut open, mut count) = (mask.clone(), mask.count());
                for (_, part) in Test::order(*junction, parts) {
                    let mut passing = open.clone();
                    part.retain(source, stripe, &mut passing)?;
                    let passed = passing.count();
                    part.tried.fetch_add(count as u32, Relaxed);
                    part.passed.fetch_add(passed as u32, Relaxed);
                    match junction {
                        Junction::All => (open, count) = (passing, passed),
                        Junction::Any => {
                            open.combine(&passing, |open, passing| open & !passing);
                            count -= passed;
                        }
                    }
                    if count == 0 {
                        break;
                    }
                }
                // The rows still open have passed every part of `All`, or no part of `Any`.
                mask.combine(&open, |mask, open| if *junction == Junction::All { open } else { mask & !open });
            }
        }
        Ok(())
    }
}
