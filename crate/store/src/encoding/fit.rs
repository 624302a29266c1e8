//! Chooses the domain for a column of numbers, and turns its values into codes in place.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array};

use super::dictionary::Numbers;
use super::domain::{Domain, Line, Mapping, POWERS_OF_TEN};
use super::{bit_width, sample_rows};
use crate::{Physical, double_from_key, double_key};

/// `words` holds integers, or the bits of doubles, and is not empty. `may_list` allows a dictionary.
pub fn numbers(physical: Physical, words: &mut [u64], may_list: bool) -> Domain {
    let domain = (physical == Physical::Float).then(|| decimals(words)).flatten().unwrap_or_else(|| {
        if physical == Physical::Float {
            words.iter_mut().for_each(|word| *word = double_key(f64::from_bits(*word)) as u64);
        }
        let (line, top) = along_line(words);
        Domain::new(physical, top, Mapping::Linear(line))
    });
    if may_list { dictionary(domain, words) } else { domain }
}

/// Replaces integers by their steps from the least, and returns the line and the greatest code.
fn along_line(words: &mut [u64]) -> (Line, u64) {
    let (min, max) =
        words.iter().fold((i64::MAX, i64::MIN), |(min, max), &word| (min.min(word as i64), max.max(word as i64)));
    let span = max.abs_diff(min);
    words.iter_mut().for_each(|word| *word = word.wrapping_sub(min as u64));
    let mut step = Divisor::new(span.max(1));
    for &word in words.iter() {
        if !step.divides(word) {
            step = Divisor::new(greatest_common_divisor(step.value, word));
        }
        if step.value == 1 {
            return (Line { base: min, step: 1 }, span);
        }
    }
    words.iter_mut().for_each(|word| *word = step.quotient(*word));
    (Line { base: min, step: step.value }, span / step.value)
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// Exact division as a multiplication by the inverse modulo 2^64.
struct Divisor {
    value: u64,
    inverse: u64,
    greatest_quotient: u64,
}

impl Divisor {
    fn new(value: u64) -> Divisor {
        let odd = value >> value.trailing_zeros();
        // Each round of Newton's method doubles the right bits, from three.
        let inverse = (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))));
        Divisor { value, inverse, greatest_quotient: u64::MAX / value }
    }

    #[inline]
    fn quotient(&self, multiple: u64) -> u64 {
        multiple.wrapping_mul(self.inverse).rotate_right(self.value.trailing_zeros())
    }

    #[inline]
    fn divides(&self, number: u64) -> bool {
        self.quotient(number) <= self.greatest_quotient
    }
}

/// The integer that gives back exactly these bits when divided by `scale`.
#[inline]
fn scaled(bits: u64, scale: f64) -> Option<i64> {
    // Adding zero turns -0.0 into 0.0, as going through an integer does.
    let integer = (f64::from_bits(bits) * scale).round_ties_even() + 0.0;
    (integer.abs() < (1u64 << 50) as f64 && (integer / scale).to_bits() == bits).then_some(integer as i64)
}

/// Codes for doubles that were decimals, unless too many were not. `words` changes only on success.
fn decimals(words: &mut [u64]) -> Option<Domain> {
    let sample: Vec<u64> = sample_rows(words.len(), 512).map(|row| words[row]).collect();
    // A digit costs every value 3.3 bits; an exception costs about 70.
    let cost = |digits: usize| {
        let mut misses: Vec<_> = sample.iter().filter(|&&bits| scaled(bits, POWERS_OF_TEN[digits]).is_none()).collect();
        misses.sort_unstable();
        misses.dedup();
        (10 * digits * sample.len() + 210 * misses.len(), misses.len(), digits)
    };
    let (_, _, digits) = (0..POWERS_OF_TEN.len()).map(cost).filter(|cost| cost.1 <= sample.len() / 4).min()?;

    let mut integers = Vec::with_capacity(words.len());
    let mut misses = Vec::new();
    let mut last = words.iter().find_map(|&bits| scaled(bits, POWERS_OF_TEN[digits]))?;
    for (row, &bits) in words.iter().enumerate() {
        match scaled(bits, POWERS_OF_TEN[digits]) {
            Some(integer) => last = integer,
            None => misses.push((double_key(f64::from_bits(bits)), row)),
        }
        integers.push(last as u64);
    }
    let (line, mut top) = along_line(&mut integers);
    misses.sort_unstable();
    let mut exceptions = Vec::new();
    for same in misses.chunk_by(|a, b| a.0 == b.0) {
        top += 1;
        exceptions.push(double_from_key(same[0].0));
        same.iter().for_each(|&(_, row)| integers[row] = top);
    }
    // The exceptions' codes lie on the line too, and must not run off its end.
    top.checked_mul(line.step).filter(|&span| span < 1 << 62)?;
    words.copy_from_slice(&integers);
    Some(Domain::new(Physical::Float, top, Mapping::Decimals { line, digits, exceptions }))
}

/// Swaps a domain for a dictionary if few of its codes are used.
fn dictionary(domain: Domain, codes: &mut [u64]) -> Domain {
    let width = bit_width(domain.top);
    if width < 6 || !matches!(domain.physical, Physical::Int | Physical::Float) {
        return domain;
    }
    let limit = (1 << (width - 2).min(16)).min(codes.len() / 8);
    let mut seen = Numbers::new(limit);
    let Some(ids) = codes.iter().map(|&code| seen.id(code)).collect::<Option<Vec<u16>>>() else { return domain };
    let key = |code| match domain.value(code) {
        crate::Value::Float(value) => double_key(value),
        crate::Value::Int(value) => value,
        _ => unreachable!("only integers and doubles reach here"),
    };
    let mut order: Vec<(i64, usize)> = seen.values().iter().enumerate().map(|(id, &code)| (key(code), id)).collect();
    order.sort_unstable();
    let mut ranks = vec![0; order.len()];
    order.iter().enumerate().for_each(|(rank, &(_, id))| ranks[id] = rank as u64);
    codes.iter_mut().zip(ids).for_each(|(code, id)| *code = ranks[usize::from(id)]);
    let keys = order.iter().map(|&(key, _)| key);
    let values: ArrayRef = match domain.physical {
        Physical::Float => Arc::new(Float64Array::from_iter_values(keys.map(double_from_key))),
        _ => Arc::new(Int64Array::from_iter_values(keys)),
    };
    Domain::of_dictionary(values)
}
