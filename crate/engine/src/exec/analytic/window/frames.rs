//! Where the partitions, the ties and each row's frame lie in a piece of sorted rows.

use std::cell::OnceCell;
use std::cmp::Ordering;
use std::ops::Range;

use arrow_array::{Array, ArrayRef};
use quern_store::{Batch, Physical, Result, Value};

use crate::exec::join::sort_keys;
use crate::expr::Expr;
use crate::plan::{Edge, Frame, SortKey};

pub struct Rows<'a> {
    pub batch: &'a Batch,
    /// The first row of each partition, and then the end.
    starts: Vec<u32>,
    /// The same for the groups of rows that tie, and how to find them.
    peers: OnceCell<Vec<u32>>,
    find_peers: &'a dyn Fn() -> Vec<u32>,
    /// The first key of the order within a partition.
    order: Option<SortKey>,
}

/// Each row's first, and the one after its last. A frame may end before it starts.
pub struct Frames {
    pub starts: Vec<u32>,
    pub ends: Vec<u32>,
}

impl Frames {
    #[inline(always)]
    pub fn of(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.ends[row].max(self.starts[row]) as usize
    }
}

impl<'a> Rows<'a> {
    pub fn new(
        batch: &'a Batch,
        starts: Vec<u32>,
        find_peers: &'a dyn Fn() -> Vec<u32>,
        order: Option<SortKey>,
    ) -> Rows<'a> {
        Rows { batch, starts, peers: OnceCell::new(), find_peers, order }
    }

    pub fn partitions(&self) -> impl Iterator<Item = Range<usize>> {
        self.starts.windows(2).map(|edges| edges[0] as usize..edges[1] as usize)
    }

    /// For each partition, the first row of each of its groups of ties, and then its end.
    pub fn peers(&self) -> impl Iterator<Item = &[u32]> {
        let mut rest = &self.peers.get_or_init(self.find_peers)[..];
        self.starts[1..].iter().map(move |end| {
            let count = rest.iter().position(|edge| edge == end).expect("ties end with their partition");
            let own = &rest[..=count];
            rest = &rest[count..];
            own
        })
    }

    pub fn frames(&self, frame: &Frame) -> Result<Frames> {
        Ok(Frames { starts: self.edge(frame, false)?, ends: self.edge(frame, true)? })
    }

    fn edge(&self, frame: &Frame, is_end: bool) -> Result<Vec<u32>> {
        let mut all = Vec::with_capacity(self.batch.rows);
        let moved = |at: usize, by: i64, within: &Range<usize>| {
            (at as i64 + i64::from(is_end)).saturating_add(by).clamp(within.start as i64, within.end as i64) as usize
        };
        match frame.edges[usize::from(is_end)] {
            Edge::Unbounded => self
                .partitions()
                .for_each(|rows| all.resize(rows.end, if is_end { rows.end } else { rows.start } as u32)),
            Edge::Offset(by) if !frame.counts_peers => {
                self.partitions().for_each(|rows| all.extend(rows.clone().map(|row| moved(row, by, &rows) as u32)));
            }
            Edge::Offset(by) => {
                for edges in self.peers() {
                    let groups = 0..edges.len() - 1;
                    groups
                        .clone()
                        .for_each(|group| all.resize(edges[group + 1] as usize, edges[moved(group, by, &groups)]));
                }
            }
            Edge::Value(ref pair) => {
                let [keys, bounds] =
                    <[ArrayRef; 2]>::try_from(Expr::eval_all(pair, self.batch)?.columns).expect("there are two");
                let order = self.order.expect("a frame of values has an order");
                if matches!(Physical::of(&keys), Physical::Int | Physical::Float) {
                    let flip = -i64::from(order.descending);
                    let (own, wanted) = (sort_keys(&keys, flip), sort_keys(&bounds, flip));
                    self.search(&keys, is_end, &mut all, |other, row| own[other].cmp(&wanted[row]));
                } else {
                    self.search(&keys, is_end, &mut all, |other, row| {
                        order.compare(&Value::at(&keys, other), &Value::at(&bounds, row))
                    });
                }
            }
        }
        Ok(all)
    }

    /// `compare` says whether one row's key comes before another's bound. The frame of a null is all the nulls.
    fn search(&self, keys: &dyn Array, is_end: bool, all: &mut Vec<u32>, compare: impl Fn(usize, usize) -> Ordering) {
        for rows in self.partitions() {
            let first = rows.clone().find(|&row| keys.is_valid(row)).unwrap_or(rows.end);
            let end = (first..rows.end).rfind(|&row| keys.is_valid(row)).map_or(first, |last| last + 1);
            all.resize(first, if is_end { first } else { rows.start } as u32);
            let mut at = first;
            for row in first..end {
                let is_before =
                    |other: usize| compare(other, row) < if is_end { Ordering::Greater } else { Ordering::Equal };
                // A month on from a later time can be earlier.
                while at > first && !is_before(at - 1) {
                    at -= 1;
                }
                while at < end && is_before(at) {
                    at += 1;
                }
                all.push(at as u32);
            }
            all.resize(rows.end, if is_end { rows.end } else { end } as u32);
        }
    }
}
