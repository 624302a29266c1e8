//! `WITH RECURSIVE`: runs a step on the rows of the round before, until it gives none.

use std::collections::HashSet;
use std::rc::Rc;

use futures::stream::{self, StreamExt, TryStreamExt};
use quern_store::{Batch, Result};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use crate::exec::Cursor;
use crate::exec::keys::Keys;
use crate::exec::pipeline::ready;
use crate::plan::Plan;
use crate::runtime::Reservation;
use crate::{Call, Database};

/// What a set takes for an entry beside its words.
const ENTRY_BYTES: usize = 40;

fn with_rows(plan: Plan, own: usize, rows: &[Batch]) -> Result<Plan> {
    match plan {
        Plan::LastRound { types, depth } if depth == own => Ok(Plan::of_batches(types, rows.iter().cloned())),
        plan => plan.map_inputs(|input| with_rows(input, own, rows)),
    }
}

type Seen = HashSet<Box<[u64]>, Xxh3DefaultBuilder>;

struct Rounds {
    cursor: Cursor,
    found: Vec<Batch>,
    /// For the rows of this round, and of the one before.
    held: [Reservation; 2],
    seen: Option<(Seen, Reservation)>,
}

impl Rounds {
    fn keep(&mut self, mut batch: Batch) -> Result<Batch> {
        if let Some((seen, reservation)) = &mut self.seen {
            let keys = Keys::of(&batch.columns, batch.rows);
            let new: Vec<u32> =
                (0..batch.rows as u32).filter(|&row| seen.insert(keys.get(row as usize).into())).collect();
            reservation.grow(new.iter().map(|&row| ENTRY_BYTES + 8 * keys.get(row as usize).len()).sum())?;
            batch = batch.pick(&new)?;
        }
        self.held[0].grow(batch.bytes())?;
        self.found.extend((batch.rows > 0).then(|| batch.clone()));
        Ok(batch)
    }
}

/// The rows of `first` and of each round. Both plans are ready to run but for [`Plan::LastRound`], and have the same types.
#[inline(never)]
pub fn recursive(
    [first, step]: [Plan; 2],
    depth: usize,
    is_distinct: bool,
    database: &Database,
    call: &Rc<Call>,
) -> Plan {
    let (types, rows) = (first.types(), 10.0 * first.estimated_rows());
    let shared = Rc::new((first, step, database.clone(), call.clone()));
    let produce = move || {
        let shared = shared.clone();
        let reserve = || shared.2.memory().reservation("the recursive query");
        let start = Cursor::open(&shared.2, shared.0.clone(), shared.3.clone()).map(|cursor| Rounds {
            cursor,
            found: Vec::new(),
            held: [reserve(), reserve()],
            seen: is_distinct.then(|| (HashSet::default(), reserve())),
        });
        let next = move |rounds: Result<Rounds>| {
            let shared = shared.clone();
            async move {
                let (mut rounds, (_, step, database, call)) = (rounds?, &*shared);
                loop {
                    call.breathe().await?;
                    if let Some(batch) = rounds.cursor.next().await? {
                        return Ok(Some((rounds.keep(batch)?, Ok(rounds))));
                    } else if rounds.found.is_empty() {
                        return Ok(None);
                    }
                    let plan = with_rows(step.clone(), depth, &std::mem::take(&mut rounds.found))?;
                    rounds.cursor = Cursor::open(database, plan, call.clone())?;
                    rounds.held.swap(0, 1);
                    rounds.held[0].insist(0);
                }
            }
        };
        stream::try_unfold(start, next).map_ok(ready).boxed_local()
    };
    Plan::Produced { types, rows, produce: Rc::new(produce) }
}
