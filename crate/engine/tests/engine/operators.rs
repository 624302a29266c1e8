//! Sorting and grouping, at sizes that reach their parallel paths, against doing it the plain way.

use std::sync::Arc;

use arrow_array::{ArrayRef, Decimal128Array, Float64Array, Int64Array, StringArray};
use fastrand::Rng;
use quern_engine::plan::{Aggregate, Plan, SortKey};
use quern_engine::{Database, WriteMode};
use quern_store::{Type, Value};

use crate::support::{integers, memory_database, run, scan, write};

const ROWS: usize = 150_000;

/// Few or many distinct values, perhaps with one of them in most rows, perhaps with nulls.
fn random_column(rng: &mut Rng, rows: usize, seed: u64) -> (Type, ArrayRef) {
    let shape = &mut Rng::with_seed(seed);
    let (distinct, is_skewed, has_nulls) =
        ([2, 40, 3000, 60_000, 1 << 40][shape.usize(..5)], shape.bool(), shape.bool());
    let draw = |_| {
        (!has_nulls || rng.usize(..9) > 0)
            .then(|| if is_skewed && rng.usize(..4) > 0 { 1 } else { rng.i64(..distinct) % distinct })
    };
    let values = (0..rows).map(draw);
    let prefix = ["", "a shared beginning, "][shape.usize(..2)];
    let text = |value: i64| format!("{prefix}{value:x}{}", "\0é".repeat(value.rem_euclid(3) as usize));
    match shape.usize(..6) {
        0 => (Type::Integer, Arc::new(Int64Array::from_iter(values))),
        1 => (
            Type::Integer,
            Arc::new(Int64Array::from_iter(values.map(|v| Some(v?.wrapping_mul(0x1234_5678_9abc_def1))))),
        ),
        2 => (Type::Double, Arc::new(Float64Array::from_iter(values.map(|v| Some((v? as f64 + 1.5).ln()))))),
        3 => {
            let wide = values.map(|value| Some(i128::from(value?) * (3 << 62)));
            (Type::Decimal { precision: 38, scale: 0 }, Arc::new(Decimal128Array::from_iter(wide)))
        }
        _ => (Type::Text, Arc::new(StringArray::from_iter(values.map(|value| value.map(text))))),
    }
}

/// Three random columns and the row's number, in two chunks.
fn random_table(seed: u64) -> (Database, Plan, Vec<Vec<Value>>) {
    let (database, rng) = (memory_database(), &mut Rng::with_seed(seed));
    for (mode, rows) in [(WriteMode::Create, 0..ROWS / 3), (WriteMode::Append, ROWS / 3..ROWS)] {
        let mut columns: Vec<_> =
            (0..3).map(|column| random_column(rng, rows.len(), 1000 * seed + 77 * column)).collect();
        columns.push((Type::Integer, integers(rows.map(|row| row as i64))));
        write(&database, "t", mode, columns).unwrap();
    }
    let plan = scan(&database, "t").unwrap();
    let rows = run(&database, plan.clone()).unwrap();
    (database, plan, rows)
}

fn sort_rows(rows: &mut [Vec<Value>], keys: &[SortKey]) {
    rows.sort_by(|a, b| {
        keys.iter().fold(std::cmp::Ordering::Equal, |o, k| o.then_with(|| k.compare(&a[k.column], &b[k.column])))
    });
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("QUERN_SEEDS").map_or(12, |seeds| seeds.parse().unwrap())
}

#[test]
fn sorts_are_stable_and_a_top_is_their_beginning() {
    for seed in seeds() {
        let ((database, plan, mut rows), rng) = (random_table(seed), &mut Rng::with_seed(!seed));
        let keys: Vec<_> = (0..rng.usize(1..4))
            .map(|column| SortKey { column, descending: rng.bool(), nulls_first: rng.bool() })
            .collect();
        sort_rows(&mut rows, &keys);
        let sort = |input: Plan| Plan::Sort { input: Box::new(input), keys: keys.clone(), limit: None };
        assert!(run(&database, sort(plan.clone())).unwrap() == rows, "seed {seed}");
        for input in [plan.clone(), Plan::Union { inputs: vec![plan] }] {
            let (offset, limit) = ([0, 5][rng.usize(..2)], [1, 100, 20_000][rng.usize(..3)]);
            let top = Plan::Limit { input: Box::new(sort(input)), offset, limit: Some(limit) };
            assert!(run(&database, top).unwrap() == rows[offset as usize..][..limit as usize], "seed {seed}");
        }
    }
}

#[test]
fn groups_hold_each_row_once() {
    for seed in seeds() {
        let ((database, plan, mut rows), width) = (random_table(seed), 1 + seed as usize % 3);
        let order: Vec<_> =
            (0..width).map(|column| SortKey { column, descending: false, nulls_first: false }).collect();
        sort_rows(&mut rows, &order);
        let summarise = |group: &[Vec<Value>]| {
            let sum = group.iter().map(|row| if let Value::Int(number) = row[3] { number } else { 0 }).sum();
            let max = group.iter().map(|row| &row[2]).filter(|value| !value.is_null()).max_by(|a, b| a.compare(b));
            [
                &group[0][..width],
                &[Value::Int(group.len() as i64), Value::Int(sum), max.cloned().unwrap_or(Value::Null)],
            ]
            .concat()
        };
        let expected: Vec<_> = rows.chunk_by(|a, b| a[..width] == b[..width]).map(summarise).collect();
        let columns = plan.columns();
        let of = |name, column: usize| Aggregate::new(name, Some(columns[column].clone()), false, None).unwrap();
        for input in [plan.clone(), Plan::Union { inputs: vec![plan] }] {
            let aggregates = vec![Aggregate::count_rows(), of("sum", 3), of("max", 2)];
            let mut groups =
                run(&database, Plan::Aggregate { input: Box::new(input), keys: columns[..width].to_vec(), aggregates })
                    .unwrap();
            sort_rows(&mut groups, &order);
            assert!(groups == expected, "seed {seed}");
        }
    }
}
