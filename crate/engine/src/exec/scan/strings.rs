//! Ranges against a column of strings: pages are skipped by their bounds, and those in order are searched by halving.

use quern_store::Result;
use quern_store::column::Column;
use quern_store::selection::Mask;

use crate::plan::ranges::Ranges;

/// Halving costs about as much for each range as decoding this many strings.
const ROWS_PER_RANGE: usize = 64;

/// Whether any page of a stripe may hold a row in the ranges.
pub fn may_match(ranges: &Ranges, column: &Column, stripe: usize) -> bool {
    match column.page_bounds() {
        Some(bounds) => bounds[column.pages().of_stripe(stripe)].iter().any(|bounds| ranges.may_match(bounds.as_ref())),
        None => ranges.may_match(column.summary(stripe).as_ref()),
    }
}

/// Clears the rows of the pages that their bounds rule out.
pub fn narrow(ranges: &Ranges, column: &Column, stripe: usize, mask: &mut Mask) {
    let Some(bounds) = column.page_bounds() else { return };
    for page in column.pages().of_stripe(stripe).filter(|&page| !ranges.may_match(bounds[page].as_ref())) {
        mask.fill(column.pages().rows_of(page), false);
    }
}

/// Clears the rows outside the ranges wherever a page is in order, and returns the rows of those pages.
pub fn search(ranges: &Ranges, column: &Column, stripe: usize, mask: &mut Mask) -> Result<Mask> {
    let (mut searched, mut inside) = (Mask::EMPTY, Mask::EMPTY);
    for page in column.pages().of_stripe(stripe).filter(|&page| column.is_in_order(page)) {
        let rows = column.pages().rows_of(page);
        let spans = column
            .page_bounds()
            .and_then(|bounds| bounds[page].as_ref())
            .map_or(&[][..], |bounds| ranges.reaching(bounds));
        if mask.count_in(rows.clone()) < ROWS_PER_RANGE * spans.len().max(1) {
            continue;
        }
        // A missing end, or one past every string, needs no search.
        let ends = spans.iter().flat_map(|[from, to]| [(from, false), (to, true)]).map(|(end, is_upper)| {
            let bytes = end.as_ref().and_then(|(value, included)| Some((value.as_bytes()?, *included == is_upper)));
            bytes.ok_or(if is_upper { rows.len() } else { 0 })
        });
        let mut ranks = column.ranks(page, &ends.clone().flatten().collect::<Vec<_>>())?.into_iter();
        let edges: Vec<usize> =
            ends.map(|end| rows.start + end.map_or_else(|edge| edge, |_| ranks.next().unwrap_or(0))).collect();
        edges.chunks(2).filter(|edge| edge[0] < edge[1]).for_each(|edge| inside.fill(edge[0]..edge[1], true));
        searched.fill(rows, true);
    }
    inside.combine(&searched, |inside, searched| inside | !searched);
    mask.combine(&inside, |a, b| a & b);
    Ok(searched)
}
