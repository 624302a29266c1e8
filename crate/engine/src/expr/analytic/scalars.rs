//! Functions of numbers and text that few queries use.

use arrow_array::ArrayRef;
use quern_store::{Code, Result};

use crate::expr::kernels::{Args, Fault, OVERFLOW, append};

fn common_divisor(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

pub fn real(args: &Args) -> Result<ArrayRef> {
    let function: fn(f64) -> f64 = match args.name() {
        "sinh" => f64::sinh,
        "cosh" => f64::cosh,
        "tanh" => f64::tanh,
        "cot" => |angle| 1.0 / angle.tan(),
        _ => |value| 2.0 * (value.abs() / 2.0).ceil().copysign(value),
    };
    args.map(function)
}

pub fn divisors(args: &Args) -> Result<ArrayRef> {
    let (sides, is_multiple) = ([0, 1].map(|side| args.values[side].numbers::<i64>()), args.name() == "lcm");
    args.each_exact(&mut |row| {
        let [a, b] = sides.map(|side| side.at(row).unsigned_abs());
        let common = common_divisor(a, b);
        Ok(if is_multiple && common > 0 { i128::from(a / common) * i128::from(b) } else { common.into() })
    })
}

pub fn factorial(args: &Args) -> Result<ArrayRef> {
    let values = args.values[0].numbers::<i64>();
    args.each_exact(&mut |row| match values.at(row) {
        ..0 => Err(Fault(Code::Argument, "a negative number has no factorial")),
        last => (1..=i128::from(last)).try_fold(1, i128::checked_mul).ok_or(OVERFLOW),
    })
}

pub fn bit_count(args: &Args) -> Result<ArrayRef> {
    args.map(|value: i64| i64::from(value.count_ones()))
}

pub fn hex(args: &Args) -> Result<ArrayRef> {
    args.each_text(&mut |row, out| {
        match args.ty(0) {
            quern_store::Type::Integer => {
                append(out, format!("{:X}", args.values[0].numbers::<i64>().at(row)).as_bytes())
            }
            _ => out.extend(
                args.values[0]
                    .slices()
                    .at(row)
                    .iter()
                    .flat_map(|byte| [byte >> 4, byte & 15])
                    .map(|digit| b"0123456789ABCDEF"[digit as usize]),
            ),
        }
        Ok(())
    })
}

pub fn translate(args: &Args) -> Result<ArrayRef> {
    let [texts, from, to] = [0, 1, 2].map(|operand| args.values[operand].texts());
    args.each_text(&mut |row, out| {
        let translated =
            |sign| from.at(row).chars().position(|own| own == sign).map_or(Some(sign), |at| to.at(row).chars().nth(at));
        texts
            .at(row)
            .chars()
            .filter_map(translated)
            .for_each(|sign| append(out, sign.encode_utf8(&mut [0; 4]).as_bytes()));
        Ok(())
    })
}

pub fn levenshtein(args: &Args) -> Result<ArrayRef> {
    let sides = [0, 1].map(|side| args.values[side].slices());
    args.each(|row| match sides.map(|side| side.at(row).to_vec()) {
        [a, b] if a.len() as u64 * b.len() as u64 > 1 << 26 => {
            Err(Fault(Code::Limit, "the texts are too long to compare"))
        }
        [a, b] => Ok(strsim::generic_levenshtein(&a, &b) as i64),
    })
}
