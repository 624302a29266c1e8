//! Whether some conditions guarantee another, which is when a partial index may be used. In doubt, they do not.

use crate::expr::{Expr, Kind};
use crate::plan::ranges::Ranges;

/// Whether `wanted` is true of every row of which all of `known` are.
pub fn implies(known: &[Expr], wanted: &Expr) -> bool {
    let by_parts = match &wanted.kind {
        Kind::And(parts) => return parts.iter().all(|part| implies(known, part)),
        Kind::Or(parts) => parts.iter().any(|part| implies(known, part)),
        _ => false,
    };
    by_parts || known.iter().any(|fact| one_implies(fact, wanted))
}

fn one_implies(fact: &Expr, wanted: &Expr) -> bool {
    match &fact.kind {
        _ if fact == wanted => !fact.is_volatile(),
        Kind::And(parts) => implies(parts, wanted),
        Kind::Or(parts) => parts.iter().all(|part| implies(std::slice::from_ref(part), wanted)),
        _ => {
            Ranges::of(fact, false).zip(Ranges::of(wanted, false)).is_some_and(|(fact, wanted)| fact.is_within(&wanted))
        }
    }
}
