//! Runs plans.

use std::rc::Rc;

use quern_store::{Batch, Result};

use crate::plan::Plan;
use crate::{Call, Database};

/// A running query. Dropping it stops the work.
pub struct Cursor;

impl Cursor {
    /// Optimises the plan. Work begins at the first [`Cursor::next`].
    pub fn open(_database: &Database, _plan: Plan, _call: Rc<Call>) -> Result<Cursor> {
        todo!()
    }

    /// The next rows, never an empty batch.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        todo!()
    }
}
