//! Seeded columns in the shapes that lead to each encoding.

use std::rc::Rc;
use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::NullBuffer;
use fastrand::Rng;
use futures::executor::block_on;
use quern_store::column::{Column, ColumnEncoder, EncodedColumn, Purpose};
use quern_store::file::{FileWriter, Meter, Part, Snapshot};
use quern_store::storage::{Directory, File, MemoryDirectory};
use quern_store::{Field, Result, Type, take};

pub const TYPES: [Type; 6] =
    [Type::Boolean, Type::Integer, Type::Double, Type::Decimal { precision: 38, scale: 0 }, Type::Text, Type::Binary];

fn integers(rng: &mut Rng, rows: usize) -> Vec<i64> {
    let base = [0, -5, 1 << 40, i64::MIN, i64::MAX - (1 << 20), rng.i64(..)][rng.usize(..6)];
    let (step, width, run) = ([1, 1, 7, 1_000_000][rng.usize(..4)], rng.u32(0..64), 1 << rng.usize(1..13));
    let few: Vec<i64> = (0..1 << rng.usize(..9)).map(|_| rng.i64(..)).collect();
    let (shape, mut walk) = (rng.usize(..10), 0i64);
    let next = |row: usize| {
        let noise = (rng.u64(..) >> 1 >> (63 - width)) as i64;
        let value = match shape {
            0 => noise,
            1 => row as i64,
            2 => -3 * row as i64,
            3 => walk.wrapping_add(noise >> (width / 2)),
            4 if rng.usize(..run) == 0 => noise,
            4 => walk,
            5 if rng.usize(..3000) == 0 => rng.i64(..),
            5 => noise % 10,
            6 => few[rng.usize(..few.len())],
            7 => (row as i64 / 1024) << 20 | (noise % 50),
            9 => (walk + (noise & 0xfff) + i64::from(width % 2)) % 1_000_003,
            _ => [i64::MIN, i64::MAX, 0, -1, rng.i64(..)][rng.usize(..5)],
        };
        walk = value;
        if shape == 8 { value } else { base.wrapping_add(value.wrapping_mul(step)) }
    };
    (0..rows).map(next).collect()
}

fn doubles(rng: &mut Rng, rows: usize) -> Vec<f64> {
    let odd = [f64::NAN, -0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY, f64::MIN_POSITIVE / 4.0, 1e300, 1.0 / 3.0];
    let (shape, scale, odds) = (rng.usize(..4), 10f64.powi(rng.i32(0..8)), [1, 20, 5000, usize::MAX][rng.usize(..4)]);
    let value = |integer: i64| match shape {
        _ if rng.usize(..odds) == 0 => odd[rng.usize(..odd.len())],
        0 => f64::from_bits(integer as u64),
        1 => rng.f64() - 0.5,
        _ => (integer % 100_000_000_000) as f64 / scale,
    };
    let integers = integers(&mut Rng::with_seed(rows as u64 ^ scale.to_bits() ^ odds as u64), rows);
    integers.into_iter().map(value).collect()
}

fn strings(rng: &mut Rng, rows: usize) -> Vec<String> {
    let words = ["", "a", "the ", "quick", "Ünï", "日本語", "🙂", "https://example.org/", "\u{10ffff}", " Co. Ltd"];
    let (shape, prefix) = (rng.usize(..7), ["", "", "id-", &"long prefix ".repeat(6)][rng.usize(..4)].to_owned());
    let text = |integer: i64| {
        let mut own = Rng::with_seed(integer as u64);
        let rest = match shape {
            0 => format!("{:020}", integer as u64),
            1 => (0..own.usize(..6)).map(|_| words[own.usize(..words.len())]).collect(),
            2 => (0..own.usize(..30)).map(|_| own.char(..)).collect(),
            3 => (0..own.usize(..12)).map(|_| ['\0', 'a', 'b'][own.usize(..3)]).collect(),
            4 => format!("{integer} is a number that comes up now and then ").repeat(1 + own.usize(..8)),
            5 if own.usize(..2000) == 0 => own.alphabetic().to_string().repeat(70_000),
            _ => (0..own.usize(3..14)).map(|_| own.lowercase()).collect(),
        };
        format!("{prefix}{rest}")
    };
    integers(rng, rows).into_iter().map(text).collect()
}

pub fn column(rng: &mut Rng, ty: Type, rows: usize) -> ArrayRef {
    let values: ArrayRef = match ty {
        Type::Boolean => {
            Arc::new(BooleanArray::from_iter(integers(rng, rows).iter().map(|value| Some(value % 2 == 0))))
        }
        Type::Integer => Arc::new(Int64Array::from(integers(rng, rows))),
        Type::Double => Arc::new(Float64Array::from(doubles(rng, rows))),
        Type::Text => Arc::new(StringArray::from(strings(rng, rows))),
        Type::Binary => {
            let flip = |text: String| text.bytes().map(|byte| !byte).collect::<Vec<_>>();
            Arc::new(BinaryArray::from_iter_values(strings(rng, rows).into_iter().map(flip)))
        }
        _ => {
            let factor = [1, 1 << 60][rng.usize(..2)];
            Arc::new(Decimal128Array::from_iter_values(
                integers(rng, rows).iter().map(|&value| i128::from(value) * factor),
            ))
        }
    };
    let (shape, edge) = (rng.usize(..8), rng.usize(..=rows));
    let is_valid = |row: usize| match shape {
        0 => rng.bool(),
        1 => rng.usize(..500) > 0,
        2 => row >= edge,
        3 => rng.usize(..9000) == 0,
        _ => true,
    };
    let nulls: NullBuffer = (0..rows).map(is_valid).collect();
    take(&values, &(0..rows as u32).collect::<Vec<_>>(), Some(nulls)).unwrap()
}

pub fn encode(array: &ArrayRef) -> Option<EncodedColumn> {
    let pieces = (0..array.len()).step_by(3001).map(|start| array.slice(start, 3001.min(array.len() - start)));
    let mut encoder = ColumnEncoder::new(pieces.collect(), [Purpose::Scans, Purpose::Lookups][array.len() % 2])?;
    std::iter::repeat_with(|| encoder.step().unwrap()).flatten().next()
}

/// A table of one column, with a chunk for each array.
pub fn write(ty: Type, chunks: &[ArrayRef]) -> Rc<dyn File> {
    block_on(async {
        let file = MemoryDirectory::default().create("t").await.unwrap();
        let mut writer = FileWriter::create(file.clone(), Rc::default(), 0);
        writer.add_column(Field::new("c", ty));
        for array in chunks {
            writer
                .add_chunk(array.len(), encode(array).map(|column| Part::Column(0, column)).into_iter().collect())
                .await
                .unwrap();
        }
        writer.commit().await.unwrap();
        file
    })
}

/// The first column of each chunk, fully loaded.
pub async fn load(snapshot: &Snapshot) -> Result<Vec<(usize, Arc<Column>)>> {
    let (meter, mut columns) = (&Meter::default(), Vec::new());
    for chunk in snapshot.chunks(&|_| true, meter).await? {
        let column = snapshot.columns(&chunk, &[0], meter).await?.remove(0);
        snapshot.load(vec![(column.pages(), (0..column.pages().count()).collect())], meter).await?;
        columns.push((chunk.rows(), column));
    }
    Ok(columns)
}
