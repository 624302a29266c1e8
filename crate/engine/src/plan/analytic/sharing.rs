//! Plans that are read more than once, and plans that depend on a row of another.

use std::rc::Rc;
use std::sync::Arc;

use arrow_array::ArrayRef;
use quern_store::{Result, Type, bail};

use super::{has_expr, has_node};
use crate::expr::{Expr, Kind, Mapping};
use crate::plan::{Plan, Shared};

const OUTER: &str = "outer";

struct Outer;

impl Mapping for Outer {
    fn name(&self) -> &'static str {
        OUTER
    }

    fn apply(&self, _: &[ArrayRef], _: usize) -> Result<ArrayRef> {
        bail!(Unsupported, "a column of an enclosing query cannot be used here, where a constant is needed")
    }
}

/// Stands for a value of an enclosing query's row until [`super::Enclosing`] has joined the two. Each is unlike all others.
#[inline(never)]
pub fn outer_reference(ty: Type) -> Expr {
    Expr::map(Arc::new(Outer), Vec::new(), ty)
}

/// Whether the plan has references to an enclosing row, or reads the last round of a recursion.
pub fn is_dependent(plan: &Plan) -> bool {
    has_node(plan, &|node| matches!(node, Plan::LastRound { .. })) || is_correlated(plan)
}

pub fn is_correlated(plan: &Plan) -> bool {
    has_expr(plan, &|expr| matches!(&expr.kind, Kind::Map(mapped, _) if mapped.0.name() == OUTER))
}

/// Whether every run gives the same rows. Sums of doubles, and the rows that a limit or a window's ties choose, may differ.
pub fn is_repeatable(plan: &Plan) -> bool {
    let may_differ = |node: &Plan| match node {
        Plan::Aggregate { aggregates, .. } => {
            aggregates.iter().any(|aggregate| matches!(aggregate.ty, Type::Double | Type::Binary))
        }
        node => matches!(node, Plan::Limit { .. } | Plan::Window(_) | Plan::Outside(_)),
    };
    !has_node(plan, &may_differ) && !has_expr(plan, &|expr| expr.is_volatile())
}

/// Whether running the plan again gives the same rows, and costs no more than keeping them.
pub fn is_cheap(plan: &Plan) -> bool {
    let is_costly =
        |node: &Plan| !matches!(node, Plan::Scan(_) | Plan::Values { .. } | Plan::Filter { .. } | Plan::Project { .. });
    !has_node(plan, &is_costly) && is_repeatable(plan)
}

/// A plan whose copies are run once between them, if that can be. It must go through [`settle`] before it is run.
pub fn share(plan: Plan) -> Plan {
    if matches!(plan, Plan::Shared(_)) || is_dependent(&plan) {
        return plan;
    }
    Shared::of(plan)
}

/// Puts in its place each shared plan that has one reader, or that is cheap. The readers'
/// conditions can then reach its scans. `known` has the others, each as it was made and as it is to be run.
#[inline(never)]
pub fn settle(plan: Plan, known: &mut Vec<(Rc<Shared>, Plan)>) -> Result<Plan> {
    let Plan::Shared(shared) = plan else { return plan.map_inputs(|input| settle(input, known)) };
    if let Some((_, settled)) = known.iter().find(|(own, _)| Rc::ptr_eq(own, &shared)) {
        return Ok(settled.clone());
    }
    let shared = match Rc::try_unwrap(shared) {
        Ok(only) => return settle(only.plan, known),
        Err(shared) => shared,
    };
    let mut plan = settle(shared.plan.clone(), known)?;
    if !is_cheap(&plan) {
        plan = Shared::of(plan.optimize()?);
    }
    known.push((shared, plan.clone()));
    Ok(plan)
}
