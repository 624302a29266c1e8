//! Look-ups by key.

use quern_engine::expr::array_of;
use quern_store::{Batch, Code, Field, Type, Value};

use crate::session::Session;

fn keys(columns: &[(Type, Vec<Value>)]) -> (Vec<Field>, Batch) {
    let arrays = columns.iter().map(|(ty, values)| array_of(values, *ty).unwrap()).collect();
    (columns.iter().map(|(ty, _)| Field::new("", *ty)).collect(), Batch::new(arrays, columns[0].1.len()))
}

fn integers(values: &[i64]) -> (Type, Vec<Value>) {
    (Type::Integer, values.iter().copied().map(Value::Int).collect())
}

fn texts(values: &[&str]) -> (Type, Vec<Value>) {
    (Type::Text, values.iter().map(|text| Value::Text(text.to_string())).collect())
}

#[test]
fn rows_come_in_key_order_and_once() {
    let session = Session::new();
    session.sql("create table t (id int primary key, s text)");
    session.sql("insert into t values (5, 'e'), (1, 'a'), (9, 'i')");
    session.sql("insert into t values (3, 'c')");
    let find = |column| session.find("t", &[keys(&[column])]).unwrap();
    assert_eq!(find(integers(&[9, 3, 4, 9, 1])), ["1 | a", "3 | c", "9 | i"]);
    assert_eq!(find(texts(&["5"])), ["5 | e"]);
    assert_eq!(find((Type::Double, vec![Value::Float(3.0), Value::Float(4.9), Value::Null])), ["3 | c"]);
    assert!(find((Type::Null, vec![Value::Null])).is_empty());
    assert!(find(integers(&[])).is_empty());
    assert!(session.find("t", &[]).unwrap().is_empty());
}

#[test]
fn keys_may_be_prefixes_and_a_null_finds_nothing() {
    let session = Session::new();
    session.sql("create table t (s text, day date) with (order_by = 's, day')");
    session.sql("insert into t values ('b', '2020-01-02'), ('a', null), ('a', '2020-01-02'), ('b', '2020-01-01'), (null, null), ('c', null)");
    let mut pairs = [texts(&["b", "a", "a", ""]), texts(&["2020-01-02", "2020-01-01", "", ""])];
    (pairs[0].1[3], pairs[1].1[2], pairs[1].1[3]) = (Value::Null, Value::Null, Value::Null);
    assert_eq!(session.find("t", &[keys(&pairs)]).unwrap(), ["b | 2020-01-02"]);
    assert_eq!(session.find("t", &[keys(&[texts(&["c"])]), keys(&pairs)]).unwrap(), ["b | 2020-01-02", "c | NULL"]);
    assert!(session.find("t", &[keys(&[(Type::Text, vec![Value::Null])])]).unwrap().is_empty());
}

#[test]
fn many_composite_keys_find_just_their_rows() {
    let (session, mut random) = (Session::new(), fastrand::Rng::with_seed(1));
    session.create_range("n", 40_000);
    session.sql("create table t (primary key (a, s)) as select i % 200 as a, 'k' || i // 200 as s from n");
    let mut wanted: Vec<(i64, String)> =
        (0..10_000).map(|_| (random.i64(0..200), format!("k{}", random.u8(..200)))).collect();
    let (numbers, names): (Vec<i64>, Vec<&str>) = wanted.iter().map(|(a, s)| (*a, s.as_str())).unzip();
    let found = session.find("t", &[keys(&[integers(&numbers), texts(&names)])]).unwrap();
    let list: Vec<String> = wanted.iter().map(|(a, s)| format!("({a}, '{s}')")).collect();
    assert_eq!(session.sql(&format!("from t where (a, s) in ({}) order by a, s", list.join(", "))), found);
    wanted.sort();
    wanted.dedup();
    assert_eq!(found, wanted.iter().map(|(a, s)| format!("{a} | {s}")).collect::<Vec<_>>());
}

#[test]
fn a_key_that_does_not_fit_the_table_is_an_error() {
    let session = Session::new();
    session.sql("create table plain (id int)");
    session.sql("create table t (id int primary key)");
    let code = |table, columns: &[_]| session.find(table, &[keys(columns)]).unwrap_err().code();
    assert_eq!(code("plain", &[integers(&[1])]), Code::Argument);
    assert_eq!(code("t", &[integers(&[1]), integers(&[2])]), Code::Argument);
    assert_eq!(code("t", &[texts(&["one"])]), Code::Conversion);
}
