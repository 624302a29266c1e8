//! Moves conditions into the scan, keeping the order in which they were written.

use quern_store::{Result, Type};

use crate::expr::{Expr, Kind};
use crate::plan::Plan;
use crate::plan::rewrite::{can_inline, inline, renumber};

/// `conditions` apply to the plan's output, after any of its own.
pub fn push_down(plan: Plan, mut conditions: Vec<Expr>) -> Result<Plan> {
    match plan {
        Plan::Filter { input, condition } => push_down(*input, [conjuncts(condition), conditions].concat()),
        Plan::Scan(mut scan) if scan.limit.is_none() => {
            conditions.iter_mut().for_each(|condition| renumber(condition, &|column| scan.columns[column]));
            scan.filter.extend(conditions);
            Ok(Plan::Scan(scan))
        }
        Plan::Project { input, exprs } if can_inline(&conditions, &exprs) => {
            conditions.iter_mut().for_each(|condition| inline(condition, &exprs));
            Ok(push_down(*input, conditions)?.project(exprs))
        }
        Plan::Sort { input, keys, limit: None } => {
            Ok(Plan::Sort { input: Box::new(push_down(*input, conditions)?), keys, limit: None })
        }
        plan => {
            let input = Box::new(plan.map_inputs(|input| push_down(input, Vec::new()))?);
            Ok(match conditions.len() {
                0 => *input,
                1 => Plan::Filter { input, condition: conditions.remove(0) },
                _ => Plan::Filter { input, condition: Expr { kind: Kind::And(conditions), ty: Type::Boolean } },
            })
        }
    }
}

fn conjuncts(condition: Expr) -> Vec<Expr> {
    match &condition.kind {
        Kind::And(parts) => parts.iter().cloned().flat_map(conjuncts).collect(),
        _ => vec![condition],
    }
}
