//! The optimiser: a fixed list of passes, each of which keeps the plan's rows and columns.

mod aggregates;
mod columns;
mod filters;
mod joins;
mod limits;
mod orders;
mod projections;

use quern_store::Result;

pub(super) use self::columns::prune;
pub(super) use self::filters::{as_equality, as_key, conjuncts, on_opposite_sides, push_down};
use super::Plan;

impl Plan {
    pub fn optimize(self) -> Result<Plan> {
        let plan = joins::reorder(filters::push_down(self, Vec::new())?)?;
        let plan = projections::merge(columns::prune_all(plan))?;
        let plan = aggregates::lower(plan)?;
        let plan = orders::use_stored(projections::merge(plan)?, false)?;
        let plan = limits::push_down(plan)?;
        projections::merge(columns::prune_all(plan))
    }

    /// Folds the filters and projections that a running query has put on top of an optimised plan into it.
    pub(crate) fn simplify(self) -> Result<Plan> {
        projections::merge(columns::prune_all(filters::push_down(self, Vec::new())?))
    }
}
