//! Writes, and texts that are run again.

use quern_sql::{Params, is_write, parse_condition};
use quern_store::{Code, Type, Value};

use crate::session::Session;

#[test]
fn a_write_is_told_by_its_first_word() {
    let session = Session::new();
    for start in ["", " ;\n;", "-- select\n", "/* a /* select */ * / é */", "/**/--\r\n\u{a0}"] {
        let sql = format!("{start}CREATE or replace table t (a int)");
        assert!(is_write(&sql), "{sql}");
        assert_eq!(session.sql(&sql), ["0"]);
        assert!(!is_write(&format!("{start}select 'drop'")));
    }
    assert!(["insert/**/into", "Drop"].into_iter().all(is_write));
    assert!(!["", "/* drop", "-- drop", "explain drop table t", "drop_it", "\"drop\""].into_iter().any(is_write));
}

#[test]
fn planning_never_writes() {
    let session = Session::new();
    session.sql("create table t as select 1 as a");
    for sql in ["drop table t", "insert into t values (2)", "explain insert into t values (2)"] {
        assert_eq!(session.plan(sql).err().unwrap().code(), Code::Unsupported);
    }
    assert_eq!(session.sql("from t"), ["1"]);
}

#[test]
fn a_repeated_text_sees_new_tables_parameters_and_times() {
    let session = Session::new();
    let one = |value, ty| Params::Positional(vec![(value, ty)]);
    let query = |params: &Params| session.rows("from t where a >= ?", params);
    let (two, text) = (one(Value::Int(2), Type::Integer), one(Value::Text("10".to_owned()), Type::Text));
    session.sql("create table t (a int)");
    for params in [&two, &text] {
        assert_eq!(session.rows("insert into t values (?)", params).unwrap(), ["1"]);
    }
    assert_eq!(query(&two).unwrap(), ["2", "10"]);
    assert_eq!(query(&text).unwrap(), ["10"]);
    assert_eq!(query(&Params::None).unwrap_err().code(), Code::Argument);
    session.sql("create or replace table t as select 'x' as b, a::text as a from t");
    assert_eq!(query(&text).unwrap(), ["x | 2", "x | 10"]);
    session.sql("drop table t");
    assert_eq!(query(&text).unwrap_err().code(), Code::NotFound);

    let before = session.sql("select now()");
    std::thread::sleep(std::time::Duration::from_millis(2));
    assert_ne!(session.sql("select now()"), before);
}

#[test]
fn a_column_of_nulls_takes_the_type_of_what_is_inserted() {
    let session = Session::new();
    session.create("t (a null, b null, c null)", &["NULL | NULL | NULL"]);
    session.sql("insert into t (a, c) values (1, null), (2.5, null)");
    session.sql("insert into t (b) select 'x'");
    assert_eq!(session.sql("select a, b from t"), ["NULL | NULL", "1.0 | NULL", "2.5 | NULL", "NULL | x"]);
    session.sql("insert into t (a) values (1234.5)");
}

#[test]
fn a_condition_names_the_columns_of_its_table() {
    let session = Session::new();
    session.sql("create table t (a int, day date)");
    let shown = |text| parse_condition(&session.table("t"), text).map(|condition| condition.display(&[]).to_string());
    assert_eq!(
        shown("t.DAY > '2020-01-01' and a is distinct from null").unwrap(),
        "#1 > date '2020-01-01' AND NOT (#0 IS NULL)"
    );
    for (text, code) in
        [("b", Code::NotFound), ("a > 1 order by a", Code::Syntax), ("", Code::Syntax), ("day", Code::Type)]
    {
        assert_eq!(shown(text).unwrap_err().code(), code, "{text}");
    }
}
