//! Functions of any type.

use std::mem::take;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::ArrayRef;
use quern_store::{Result, Type, bail};

use super::{Definition, Function, ruled};
use crate::expr::kernels::{Args, choose};
use crate::expr::{Comparison, Expr, coerce};

pub const DEFINITIONS: &[Definition] = &[
    ruled("coalesce", "The first value that is not null.", "(T, ...) → T", |_, arguments| {
        (!arguments.is_empty()).then(|| Expr::coalesce(take(arguments))).transpose()
    }),
    ruled("ifnull", "The first value, or the second if that is null.", "(T, T) → T", |_, arguments| {
        (arguments.len() == 2).then(|| Expr::coalesce(take(arguments))).transpose()
    }),
    ruled("nullif", "Null if the values are equal, else the first.", "(T, T) → T", null_if),
    ruled("if", "The second value if the first is true, else the third.", "(boolean, T, T) → T", |_, arguments| {
        let Ok([condition, yes, no]) = <[Expr; 3]>::try_from(take(arguments)) else { return Ok(None) };
        Expr::case(vec![(condition, yes)], no).map(Some)
    }),
    ruled("greatest", "The largest value that is not null.", "(T, ...) → T", extreme),
    ruled("least", "The smallest value that is not null.", "(T, ...) → T", extreme),
    ruled("typeof", "The name of the value's type.", "(T) → text", |_, arguments| {
        Ok(if let [only] = &arguments[..] { Some(Expr::text(only.ty.to_string())) } else { None })
    }),
    ruled(
        "random",
        "A number from 0 up to 1, new for each row. Not for secrets.",
        "() → double",
        |name, arguments| {
            let function = Function { volatile: true, ..Function::new(name, random) };
            Ok(arguments.is_empty().then(|| function.on(Vec::new(), Type::Double)))
        },
    ),
];

fn null_if(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    let Ok([value, other]) = <[Expr; 2]>::try_from(take(arguments)) else { return Ok(None) };
    let ty = value.ty;
    let plain = !matches!(ty, Type::Any | Type::Interval);
    if plain && coerce::common_type(&[&value, &other], name).is_ok_and(|common| common == ty) {
        let function = Function::new(name, choose::null_if_equal).taking_nulls();
        return Ok(Some(function.on(vec![value, other.adapt(ty)?], ty)));
    }
    let equal = Expr::compare(Comparison::Eq, value.copy_for(2)?, other)?;
    Expr::case(vec![(equal, Expr::null(ty))], value).map(Some)
}

fn extreme(name: &'static str, arguments: &mut Vec<Expr>) -> Result<Option<Expr>> {
    let (mut operands, ty) = coerce::unify(take(arguments), name)?;
    if matches!(ty, Type::Any | Type::Interval) {
        bail!(Type, "{name} does not take {ty} values; cast them first");
    }
    Ok(match operands.len() {
        ..2 => operands.pop(),
        _ => Some(Function::new(name, choose::extreme).taking_nulls().on(operands, ty)),
    })
}

/// The position in one SplitMix64 sequence, of which each batch takes a stretch.
static RANDOM: AtomicU64 = AtomicU64::new(0);

/// Stirs something that differs between runs, such as the time, into `random()`.
pub fn seed_random(entropy: u64) {
    RANDOM.fetch_add(mix(entropy), Relaxed);
}

fn mix(position: u64) -> u64 {
    let bits = position.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// 64 random bits.
pub fn random_bits() -> u64 {
    mix(RANDOM.fetch_add(1, Relaxed).wrapping_add(1))
}

fn random(args: &Args) -> Result<ArrayRef> {
    let start = RANDOM.fetch_add(args.rows as u64, Relaxed);
    let draw = |row| (mix(start.wrapping_add(row).wrapping_add(1)) >> 11) as f64 / (1u64 << 53) as f64;
    args.numbers((0..args.rows as u64).map(draw).collect::<Vec<_>>())
}
