use quern_sql::Params;
use quern_store::{Code, Type, Value};

use crate::session::Session;

fn text(value: &str) -> (Value, Type) {
    (Value::Text(value.to_owned()), Type::Text)
}

fn integer(value: i64) -> (Value, Type) {
    (Value::Int(value), Type::Integer)
}

fn double(value: f64) -> (Value, Type) {
    (Value::Float(value), Type::Double)
}

#[test]
fn question_marks_count_in_written_order() {
    let params = Params::Positional(vec![integer(1), text("x"), integer(5), integer(1)]);
    let rows = Session::new().rows("select ?+1, '?', b from (select ? as b) where 4<? limit ?", &params);
    assert_eq!(rows.unwrap(), ["2 | ? | x"]);
}

#[test]
fn numbered_and_named_parameters_repeat() {
    let session = Session::new();
    let numbered = Params::Positional(vec![integer(2), integer(3)]);
    assert_eq!(session.rows("select $2 * $1 + $2", &numbered).unwrap(), ["9"]);
    let named = Params::Named(vec![("city".to_owned(), text("O'Fallon")), ("unused".to_owned(), integer(0))]);
    assert_eq!(session.rows("select $city || $CITY", &named).unwrap(), ["O'FallonO'Fallon"]);
}

#[test]
fn a_missing_or_extra_parameter_is_an_error() {
    let cases = [
        ("select ?", Params::None, "has no value"),
        ("select ?, ?", Params::Positional(vec![integer(1)]), "takes 2 parameters"),
        ("select 1", Params::Positional(vec![integer(1)]), "takes 0 parameters"),
        ("select $0, $1", Params::Positional(vec![integer(1)]), "$0 has no value"),
        ("select $citty", Params::Named(vec![("city".to_owned(), integer(1))]), "did you mean \"city\""),
    ];
    for (sql, params, message) in cases {
        let error = Session::new().rows(sql, &params).unwrap_err();
        assert!(error.code() == Code::Argument && error.message().contains(message), "{sql}: {error}");
    }
}

#[test]
fn a_value_in_the_form_that_results_give_finds_its_row() {
    let session = Session::new();
    session.create(
        "t (id integer, price decimal(9,2), fine decimal(38,20), born date, seen timestamp, clock time, ratio double, mixed any)",
        &[
            "9007199254740993 | 0.10 | 1234567.1 | 2019-01-10 | 2019-01-10 03:04:05.25 | 03:04:05 | nan | 2019-01-10",
            "9007199254740992 | -0.29 | 1.00000000000000000001 | 0044-03-15 | 2019-01-10 03:04:05 | 03:04:05.5 | -0.0 | b",
        ],
    );
    let cases = [
        ("id", integer(9007199254740993)),
        ("price", double(0.1)),
        ("price", double(-0.29)),
        ("fine", double(1234567.1)),
        ("fine", text("1.00000000000000000001")),
        ("born", text("0044-03-15")),
        ("seen", text("2019-01-10T03:04:05.25")),
        ("clock", text("03:04:05.5")),
        ("ratio", double(f64::NAN)),
        ("ratio", integer(0)),
        ("mixed", text("2019-01-10")),
    ];
    for (column, value) in cases {
        for test in ["= $1", "in ($1, $1)", "is not distinct from $1"] {
            let sql = format!("select count(*) from t where {column} {test}");
            assert_eq!(
                session.rows(&sql, &Params::Positional(vec![value.clone()])).unwrap(),
                ["1"],
                "{sql}: {value:?}"
            );
        }
    }
}

#[test]
fn a_statement_sees_one_time_and_fresh_random_numbers() {
    let session = Session::new();
    session.create("t (id integer)", &["1"; 1000]);
    let sql = "select now() = current_timestamp, current_date = now()::date, year(today()) > 2020";
    assert_eq!(session.rows(sql, &Params::None).unwrap(), ["true | true | true"]);
    let sql = "select count(distinct r), min(r) >= 0, max(r) < 1, count(*) filter (where r < 0.5) between 300 and 700
               from (select random() r from t)";
    assert_eq!(session.rows(sql, &Params::None).unwrap(), ["1000 | true | true | true"]);
}
