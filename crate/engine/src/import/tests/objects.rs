//! Batches that describe themselves.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use quern_store::{Physical, Type, Value};

use super::*;

type Described = (Field, ArrayRef);

struct Batches(std::vec::IntoIter<Vec<Described>>);

#[async_trait(?Send)]
impl BatchSource for Batches {
    async fn next(&mut self) -> Result<Option<(Vec<Field>, Batch)>> {
        Ok(self.0.next().map(|columns| {
            let (fields, arrays): (Vec<_>, Vec<ArrayRef>) = columns.into_iter().unzip();
            let rows = arrays[0].len();
            (fields, Batch::new(arrays, rows))
        }))
    }
}

fn integer(name: &str, value: i64) -> Described {
    (Field::new(name, Type::Integer), Arc::new(Int64Array::from(vec![value])))
}

fn double(name: &str, value: f64) -> Described {
    (Field::new(name, Type::Double), Arc::new(Float64Array::from(vec![value])))
}

fn text(name: &str, value: &str) -> Described {
    (Field::new(name, Type::Text), Arc::new(StringArray::from(vec![value])))
}

fn null(name: &str) -> Described {
    (Field::new(name, Type::Null), Arc::new(BooleanArray::new_null(1)))
}

fn import(fixture: &Fixture, options: &ImportOptions, batches: Vec<Vec<Described>>) -> Result<String> {
    block_on(import_batches(&fixture.database, "t", &mut Batches(batches.into_iter()), options, call(2), &|_| {}))?;
    Ok(fixture.contents().summary())
}

fn column(values: Vec<Described>) -> String {
    import(&Fixture::new(), &ImportOptions::default(), values.into_iter().map(|value| vec![value]).collect()).unwrap()
}

#[test]
fn columns_come_late_and_start_null() {
    let batches = vec![vec![null("a"), null("never")], vec![text("b", "12"), integer("a", 1)], vec![integer("a", 2)]];
    assert_eq!(
        import(&Fixture::new(), &ImportOptions::default(), batches).unwrap(),
        "a integer|never text|b text / ∅|∅|∅ / 1|∅|12 / 2|∅|∅"
    );
}

#[test]
fn types_widen_without_changing_a_value() {
    let odd = (1 << 53) + 1;
    let long = (Field::new("a", parse_type("decimal(38)").unwrap()), Value::Wide(1 << 64).repeat(Physical::Wide, 1));
    assert_eq!(column(vec![integer("a", 1), long, integer("a", 2)]), "a decimal(38,0) / 1 / 18446744073709551616 / 2");
    assert_eq!(column(vec![integer("a", 1), double("a", 0.5), integer("a", 2)]), "a double / 1.0 / 0.5 / 2.0");
    assert_eq!(column(vec![integer("a", odd), double("a", 0.5)]), "a any / 9007199254740993 / 0.5");
    assert_eq!(column(vec![double("a", 0.5), integer("a", odd)]), "a any / 0.5 / 9007199254740993");
    assert_eq!(column(vec![integer("a", 1), double("a", -0.0), null("a"), text("a", "x")]), "a any / 1 / -0.0 / ∅ / x");
}

#[test]
fn strings_become_what_the_types_or_the_table_say() {
    let fixture = Fixture::new();
    let types = typed(&[("day", "date"), ("price", "decimal(6,2)"), ("id", "text")]);
    import(
        &fixture,
        &types,
        vec![vec![text("day", "2024-01-02"), double("price", 0.1), integer("id", 7), integer("n", 1)]],
    )
    .unwrap();
    let more = vec![vec![text("DAY", "2024-01-03"), text("price", "12"), double("n", 2.0)]];
    let expected = "day date|price decimal(6,2)|id text|n integer / 2024-01-02|0.10|7|1 / 2024-01-03|12.00|∅|2";
    assert_eq!(import(&fixture, &appending(), more).unwrap(), expected);

    for (value, code, words) in [
        (double("n", 2.5), Code::Conversion, "row 2"),
        (text("n", ""), Code::Conversion, "integer"),
        (double("price", 0.125), Code::Conversion, "0.125"),
        (integer("id", 8), Code::Conversion, "text"),
        (integer("prize", 1), Code::NotFound, "\"price\"?"),
        (integer("N", 1), Code::Argument, "only in case"),
    ] {
        let error = import(&fixture, &appending(), vec![vec![integer("n", 3)], vec![value]]).unwrap_err();
        check_error(error, code, None, words);
        assert_eq!(fixture.contents().summary(), expected);
    }
}
