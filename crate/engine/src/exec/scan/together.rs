//! Lets the queries of a batch go through a table side by side. Each waits for those that are behind it, so a chunk is
//! read once however small the cache, and conditions that several have are tested once.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::{Poll, Waker};

use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared, poll_fn};
use quern_store::Result;
use quern_store::selection::Selection;

use super::morsel::Morsel;
use crate::Table;
use crate::expr::Expr;
use crate::plan::rewrite::is_order_bound;
use crate::plan::{Plan, Scan};

/// A table, by its address, and the first row of one of its chunks.
type Spot = (usize, u64);

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// The query has yet to begin a scan.
    Coming,
    At(Spot),
    Away,
}

/// Some conditions, and the rows that pass them.
type Passing = (Vec<Expr>, Rc<[Selection]>);

/// What is kept of a chunk until every query has passed it.
#[derive(Default)]
pub struct Visit {
    /// The rows that pass each list of conditions that has been tested.
    pub passing: RefCell<Vec<Passing>>,
    /// Holding the columns keeps their pages in the cache.
    pub held: RefCell<Vec<std::sync::Arc<quern_store::column::Column>>>,
}

/// The load that was asked for last. It runs after those before it, driven by whichever query waits.
type LastLoad = Shared<LocalBoxFuture<'static, ()>>;

struct Company {
    scans: Vec<Scan>,
    places: Vec<Cell<Place>>,
    waiting: RefCell<Vec<Waker>>,
    visits: RefCell<Vec<(Spot, Rc<Visit>, LastLoad)>>,
}

/// One query's part in the company. Only one of its scans takes part at a time, so no two queries wait for each other.
pub struct Seat {
    company: Rc<Company>,
    number: usize,
    is_taken: Cell<bool>,
}

/// A scan that has its query's seat.
pub struct Turns {
    seat: Rc<Seat>,
    table: usize,
}

fn address(table: &Rc<Table>) -> usize {
    Rc::as_ptr(table).addr()
}

fn can_share(scan: &Scan) -> bool {
    scan.rows == scan.table.ids() && scan.limit.is_none() && scan.candidates.is_none() && !scan.reversed
}

fn collect_scans(plan: &Plan, scans: &mut Vec<Scan>) {
    if let Plan::Scan(scan) = plan {
        scans.extend(can_share(scan).then(|| scan.clone()));
    }
    plan.inputs().iter().for_each(|input| collect_scans(input, scans));
}

/// A seat for each plan. All must be run at once.
pub fn seats(plans: &[Plan]) -> Vec<Rc<Seat>> {
    let mut scans = Vec::new();
    plans.iter().for_each(|plan| collect_scans(plan, &mut scans));
    let places = plans.iter().map(|_| Cell::new(Place::Coming)).collect();
    let company = Rc::new(Company { scans, places, waiting: RefCell::default(), visits: RefCell::default() });
    (0..plans.len())
        .map(|number| Rc::new(Seat { company: company.clone(), number, is_taken: Cell::new(false) }))
        .collect()
}

impl Company {
    fn is_anyone_before(&self, (table, row): Spot) -> bool {
        self.places.iter().any(|place| match place.get() {
            Place::Coming => true,
            Place::At(other) => other.0 == table && other.1 < row,
            Place::Away => false,
        })
    }
}

impl Seat {
    fn go(&self, place: Place) {
        let company = &self.company;
        if company.places[self.number].replace(place) != place {
            company
                .visits
                .borrow_mut()
                .retain(|((table, row), _, last)| last.peek().is_none() || company.is_anyone_before((*table, row + 1)));
            company.waiting.take().into_iter().for_each(Waker::wake);
        }
    }

    /// Also gives the most of the scan's conditions that another scan has too, in an order that they agree on.
    pub fn take(self: &Rc<Seat>, scan: &Scan) -> Option<(Turns, Vec<Expr>)> {
        if !can_share(scan) || self.is_taken.replace(true) {
            return None;
        }
        let others = || self.company.scans.iter().filter(|other| Rc::ptr_eq(&other.table, &scan.table));
        let shared_with = |other: &Scan| -> Vec<Expr> {
            other
                .filter
                .iter()
                .filter(|condition| !is_order_bound(condition) && scan.filter.contains(condition))
                .cloned()
                .collect()
        };
        let havers = |common: &Vec<Expr>| {
            others().filter(|other| common.iter().all(|condition| other.filter.contains(condition))).count()
        };
        let common = others()
            .map(shared_with)
            .filter(|common| havers(common) > 1)
            .reduce(|a, b| if b.len() > a.len() { b } else { a });
        Some((Turns { seat: self.clone(), table: address(&scan.table) }, common.unwrap_or_default()))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.go(Place::Away);
    }
}

impl Drop for Turns {
    fn drop(&mut self) {
        self.seat.is_taken.set(false);
        self.seat.go(Place::Away);
    }
}

impl Turns {
    /// Waits until no query is before the chunk, and then queues `load` behind the others' loads of it. `load` must not
    /// hold the seat.
    pub async fn queue(
        &self,
        first_row: u64,
        load: impl FnOnce(Rc<Visit>) -> LocalBoxFuture<'static, Result<Vec<Morsel>>> + 'static,
    ) -> LocalBoxFuture<'static, Result<Vec<Morsel>>> {
        let (company, spot) = (&self.seat.company, (self.table, first_row));
        self.seat.go(Place::At(spot));
        poll_fn(|context| {
            if !company.is_anyone_before(spot) {
                return Poll::Ready(());
            }
            company.waiting.borrow_mut().push(context.waker().clone());
            Poll::Pending
        })
        .await;
        let mut visits = company.visits.borrow_mut();
        let earlier = visits.iter().position(|(known, ..)| *known == spot).map(|at| visits.swap_remove(at));
        let (visit, before) = earlier.map_or((Rc::default(), None), |(_, visit, last)| (visit, Some(last)));
        let outcome = Rc::new(Cell::new(None));
        let (own_visit, own_outcome) = (visit.clone(), outcome.clone());
        let own = async move {
            if let Some(before) = before {
                before.await;
            }
            own_outcome.set(Some(load(own_visit).await));
        };
        let own = own.boxed_local().shared();
        visits.push((spot, visit, own.clone()));
        own.map(move |()| outcome.take().expect("the load has run")).boxed_local()
    }
}
