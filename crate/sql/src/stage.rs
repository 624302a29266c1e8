//! Rows over which terms are about to be bound, with the subqueries that were found in those terms.

use std::cell::RefCell;

use quern_engine::plan::Plan;
use quern_store::Result;
use sqlparser::ast;

use crate::analytic::subquery;
use crate::bind::Binder;
use crate::query::Planner;
use crate::relation::Relation;
use crate::term::Term;

pub type Found<'t> = RefCell<Vec<&'t ast::Query>>;

pub struct Stage<'a, 't> {
    pub planner: &'a Planner<'a>,
    pub relation: &'a Relation,
    pub found: &'a Found<'t>,
}

impl Stage<'_, '_> {
    /// Adds columns from which the binder can give the terms' subqueries.
    pub async fn join(&self, plan: Plan, binder: &mut Binder<'_>, terms: &[&Term]) -> Result<Plan> {
        if self.found.borrow().is_empty() { Ok(plan) } else { subquery::join(self, plan, binder, terms).await }
    }

    /// It may add columns too.
    pub async fn filter(&self, plan: Plan, binder: &mut Binder<'_>, condition: Option<&Term>) -> Result<Plan> {
        match condition {
            None => Ok(plan),
            Some(condition) if self.found.borrow().is_empty() => {
                Ok(plan.filter_all(vec![binder.condition(condition)?]))
            }
            Some(condition) => subquery::filter(self, plan, binder, condition).await,
        }
    }
}
