//! Every encoding gives back what went in, and every kernel agrees with looking at the values.

use arrow_array::ArrayRef;
use fastrand::Rng;
use futures::executor::block_on;
use quern_store::Value;
use quern_store::column::{Column, Summary, Verdict};
use quern_store::file::{Meter, Snapshot};
use quern_store::selection::{Mask, STRIPE_ROWS, Selection};

use crate::samples;

fn random_mask(rng: &mut Rng, rows: usize) -> Mask {
    let (mut mask, odds) = (Mask::EMPTY, [1, 1, 2, 10, 300][rng.usize(..5)]);
    (0..rows).filter(|_| rng.usize(..odds) == 0).for_each(|row| mask.set(row));
    mask.set(rng.usize(..rows));
    mask
}

fn check_summary(summary: Option<&Summary>, values: &[Value]) {
    let nulls = values.iter().filter(|value| value.is_null()).count();
    assert_eq!(summary.map_or(values.len(), |summary| summary.nulls as usize), nulls);
    for value in values.iter().filter(|value| !value.is_null()) {
        let Summary { min, max, .. } = summary.unwrap();
        assert!(min.compare(value).is_le() && value.compare(max).is_le(), "{value:?} outside {min:?} to {max:?}");
    }
}

fn check_filter(rng: &mut Rng, column: &Column, selection: &Selection, all: &[Value], stripe: &[Value]) {
    let Some(domain) = column.domain() else { return };
    let mut ends: Vec<&Value> = (0..[2, 4, 60][rng.usize(..3)]).map(|_| &all[rng.usize(..all.len())]).collect();
    ends.retain(|value| !value.is_null());
    ends.sort_by(|a, b| a.compare(b));
    let (is_point, included, nulls_pass) = (rng.bool(), rng.bool(), rng.bool());
    let spans: Vec<_> = ends.chunks_exact(2).map(|pair| (pair[0], if is_point { pair[0] } else { pair[1] })).collect();
    let codes = domain.codes_in(spans.iter().map(|&(from, to)| [Some((from, included)), Some((to, true))]));
    let passes = |value: &Value| {
        let is_in = |(from, to): &(&Value, &Value)| {
            (value.compare(from).is_gt() || included && value.compare(from).is_eq()) && value.compare(to).is_le()
        };
        if value.is_null() { nulls_pass } else { spans.iter().any(is_in) }
    };
    let mut mask = selection.mask().clone();
    column.retain(selection.stripe, &codes, nulls_pass, &mut mask);
    let expected: Vec<u16> =
        selection.positions().iter().copied().filter(|&row| passes(&stripe[row as usize])).collect();
    assert_eq!(Selection::new(0, mask).positions(), expected);
    match column.judge(selection.stripe, &codes, nulls_pass) {
        Verdict::NoRow => assert!(!stripe.iter().any(passes)),
        Verdict::EveryRow => assert!(stripe.iter().all(passes)),
        Verdict::SomeRows => {}
    }
}

fn check_sum(column: &Column, selection: &Selection, stripe: &[Value]) {
    let Some((base, step)) = column.domain().and_then(|domain| domain.line()) else { return };
    let (count, codes) = column.sum_codes(selection);
    let integer = |&row: &u16| if let Value::Int(value) = stripe[row as usize] { i128::from(value) } else { 0 };
    let expected: i128 = selection.positions().iter().map(integer).sum();
    assert_eq!(count as i128 * i128::from(base) + (codes * u128::from(step)) as i128, expected);
}

fn values(array: &ArrayRef) -> Vec<Value> {
    (0..array.len()).map(|row| Value::at(array, row)).collect()
}

#[test]
fn random_columns_read_back_and_filter_rightly() {
    for seed in 0..std::env::var("QUERN_SEEDS").map_or(500, |seeds| seeds.parse().unwrap()) {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        let ty = samples::TYPES[[0, 1, 1, 1, 2, 2, 3, 4, 4, 5][rng.usize(..10)]];
        let rows = [1, 2, rng.usize(3..200), 1024, 8192, 8193, rng.usize(9000..30_000)][rng.usize(..9).min(6)];
        let array = samples::column(rng, ty, rows);
        let (all, meter) = (values(&array), &Meter::default());
        let snapshot = block_on(Snapshot::open(samples::write(ty, &[array]), Default::default(), meter)).unwrap();
        check_summary(block_on(snapshot.chunks(&|_| true, meter)).unwrap()[0].zone.summary(0), &all);
        let (_, column) = block_on(samples::load(&snapshot)).unwrap().remove(0);

        let (mut selections, mut expected) = (Vec::new(), Vec::new());
        for (number, stripe) in all.chunks(STRIPE_ROWS).enumerate() {
            let selection = Selection::new(number, random_mask(rng, stripe.len()));
            check_summary(column.summary(number).as_ref(), stripe);
            check_filter(rng, &column, &selection, &all, stripe);
            check_sum(&column, &selection, stripe);
            expected.extend(selection.positions().iter().map(|&row| stripe[row as usize].clone()));
            selections.push(selection);
        }
        assert!(values(&column.read(&selections).unwrap()) == expected);
    }
}

#[test]
fn regular_columns_are_stored_small() {
    use std::sync::Arc;

    use arrow_array::{Float64Array, Int64Array, StringArray};
    let (rows, rng) = (100_000, &mut Rng::with_seed(1));
    let bits_each = |array: ArrayRef| {
        let encoded = samples::encode(&array).unwrap();
        8.0 * (encoded.header.len() + encoded.pages.len()) as f64 / rows as f64
    };
    assert!(bits_each(Arc::new(Int64Array::from_iter_values(0..rows))) < 0.05);
    assert!(bits_each(Arc::new(Int64Array::from_iter_values((0..rows).map(|row| row / 1000 * 77)))) < 0.2);
    let seconds = (0..rows).map(|_| 1_700_000_000_000_000 + rng.i64(0..65_536) * 1_000_000);
    assert!(bits_each(Arc::new(Int64Array::from_iter_values(seconds))) < 16.2);
    let prices = (0..rows).map(|row| if row % 5000 == 0 { f64::NAN } else { rng.i32(0..100_000) as f64 / 100.0 });
    assert!(bits_each(Arc::new(Float64Array::from_iter_values(prices))) < 17.2);
    assert!(
        bits_each(Arc::new(StringArray::from_iter_values((0..rows).map(|_| format!("city {}", rng.u8(..)))))) < 8.2
    );
}
