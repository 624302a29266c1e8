//! The directory's layers, and what becomes of a damaged file.

use std::rc::Rc;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use fastrand::Rng;
use futures::executor::block_on;
use quern_store::file::{Meter, Snapshot, Zone};
use quern_store::selection::{Mask, Selection};
use quern_store::storage::File;
use quern_store::{Code, Result, Type, Value};

use crate::samples;

fn bytes_of(file: Rc<dyn File>) -> Vec<u8> {
    let mut bytes = vec![0; block_on(file.length()).unwrap() as usize];
    block_on(file.read(0, &mut bytes)).unwrap();
    bytes
}

/// The values of a table whose chunks have one stripe each.
fn read_all(bytes: Vec<u8>) -> Result<Vec<Value>> {
    let snapshot = block_on(Snapshot::open(Rc::new(bytes), Rc::default(), &Meter::default()))?;
    let mut values = Vec::new();
    for (rows, column) in block_on(samples::load(&snapshot))? {
        let array = column.read(&[Selection::new(0, Mask::of_range(0..rows))])?;
        values.extend((0..rows).map(|row| Value::at(&array, row)));
    }
    Ok(values)
}

#[test]
fn opening_reads_only_the_root_and_a_search_one_section() {
    let chunk = |number: i64| Arc::new(Int64Array::from_iter_values(10 * number..10 * number + 10)) as ArrayRef;
    let bytes = bytes_of(samples::write(Type::Integer, &(0..1000).map(chunk).collect::<Vec<_>>()));
    assert_eq!(read_all(bytes.clone()).unwrap(), (0..10_000).map(Value::Int).collect::<Vec<_>>());

    let meter = &Meter::default();
    let snapshot = block_on(Snapshot::open(Rc::new(bytes), Rc::default(), meter)).unwrap();
    assert_eq!((snapshot.rows(), meter.requests.get()), (10_000, 2));
    assert!(meter.bytes.get() < 8000);
    let holds = |zone: &Zone| {
        let (summary, wanted) = (zone.summary(0).unwrap(), &Value::Int(4321));
        summary.min.compare(wanted).is_le() && summary.max.compare(wanted).is_ge()
    };
    let found = block_on(snapshot.chunks(&holds, meter)).unwrap();
    assert_eq!((found.len(), found[0].zone.first_row, meter.requests.get()), (1, 4320, 3));
}

#[test]
fn an_altered_or_cut_file_gives_an_error_or_the_right_values() {
    for (seed, ty) in samples::TYPES.into_iter().enumerate() {
        let rng = &mut Rng::with_seed(seed as u64);
        let bytes = bytes_of(samples::write(ty, &(0..35).map(|_| samples::column(rng, ty, 20)).collect::<Vec<_>>()));
        let expected = read_all(bytes.clone()).unwrap();
        let mut refused = 0;
        for at in (0..64).chain(4096..4160).chain((0..200).map(|_| rng.usize(8192..bytes.len()))) {
            let mut altered = bytes.clone();
            altered[at] ^= 1 << (at % 8);
            match read_all(altered) {
                Ok(values) => assert!(values == expected),
                Err(error) => {
                    assert!(error.code() == Code::Corrupt && at >= 8192, "byte {at}: {error}");
                    refused += 1;
                }
            }
            assert_eq!(read_all(bytes[..at].to_vec()).unwrap_err().code(), Code::Corrupt);
        }
        assert!(refused > 190);
    }
}
