//! Appending, and what a failure or an abort leaves.

use std::cell::RefCell;

use quern_store::{Type, Value};

use super::*;

const BEFORE: &str = "id integer|price double|day date|note text / 1|1.5|2024-01-01|a";

fn stocked() -> Fixture {
    let fixture = Fixture::new();
    fixture.import("id,price,day,note\n1,1.5,2024-01-01,a\n", &ImportOptions::default()).unwrap();
    fixture
}

#[test]
fn columns_match_by_name_or_without_a_header_by_position() {
    let fixture = stocked();
    assert_eq!(fixture.import("NOTE,id\n007,2.0\n", &appending()).unwrap().rows, 1);
    fixture.import("3,4,2024-01-02 00:00:00,NA\n", &appending()).unwrap();
    assert_eq!(fixture.import("id\n", &appending()).unwrap().rows, 0);
    assert_eq!(fixture.contents().summary(), format!("{BEFORE} / 2|∅|∅|007 / 3|4.0|2024-01-02|NA"));
}

#[test]
fn a_column_without_a_type_takes_any() {
    let fixture = Fixture::new();
    let mut writer = block_on(fixture.database.writer("t", WriteMode::Create, call(1))).unwrap();
    writer.add_column(Field::new("a", Type::Null)).unwrap();
    block_on(writer.push(Batch::new(vec![Value::Null.repeat(Type::Null.physical(), 1)], 1))).unwrap();
    block_on(writer.finish(Ok(()))).unwrap();
    fixture.import_in_blocks(b"a\n1\n2.50\nx\n", &appending(), 0).unwrap();
    assert_eq!(fixture.contents().summary(), "a text / ∅ / 1 / 2.50 / x");
}

#[test]
fn what_does_not_fit_is_refused_and_nothing_is_added() {
    let fixture = stocked();
    for (csv, code, line, words) in [
        ("id\n2\n2.5\n", Code::Conversion, Some(3), "\"2.5\""),
        ("id\n007\n", Code::Conversion, Some(2), "\"007\""),
        ("price\n9007199254740993\n", Code::Conversion, Some(2), "exactly"),
        ("day\n2024-01-01 10:00:00\n", Code::Conversion, Some(2), "date"),
        ("id,prize\n2,3\n", Code::NotFound, None, "did you mean \"price\""),
        ("2,3\n", Code::Format, None, "no header"),
    ] {
        check_error(fixture.import_in_blocks(csv.as_bytes(), &appending(), 1).unwrap_err(), code, line, words);
        assert_eq!(fixture.contents().summary(), BEFORE);
    }
}

#[test]
fn a_failure_or_an_abort_leaves_what_was_there() {
    let fixture = stocked();
    let files = block_on(fixture.directory.list()).unwrap();
    let good = format!("id,note\n{}", "1234567,some words\n".repeat(150_000));
    for mode in [WriteMode::Append, WriteMode::Replace] {
        let options = options(|options| options.mode = mode);
        check_error(
            fixture.import(format!("{good}1\n"), &options).unwrap_err(),
            Code::Format,
            Some(150_002),
            "1 field",
        );

        let call = call(2);
        let abort = |progress: Progress| {
            if progress.rows > 0 {
                call.abort();
            }
        };
        let outcome =
            block_on(import_bytes(&fixture.database, "t", &mut good.as_bytes(), &options, call.clone(), &abort));
        assert_eq!(outcome.unwrap_err().code(), Code::Aborted);
        assert_eq!(fixture.contents().summary(), BEFORE);
        assert_eq!(block_on(fixture.directory.list()).unwrap(), files);
    }

    let seen = RefCell::new(Vec::new());
    let record = |progress| seen.borrow_mut().push(progress);
    block_on(import_bytes(&fixture.database, "t", &mut good.as_bytes(), &appending(), call(2), &record)).unwrap();
    let seen = seen.into_inner();
    assert!(seen.len() > 3 && seen.is_sorted_by_key(|progress| progress.bytes));
    assert_eq!(seen.last(), Some(&Progress { bytes: good.len() as u64, rows: 150_000 }));
}
