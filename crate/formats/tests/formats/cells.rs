use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use fastrand::Rng;
use quern_formats::cells::{Cells, Column, Evidence, Locale, Rule, restore};
use quern_formats::text::write_double;
use quern_store::Type;

use crate::printed;

fn cells(texts: &[String]) -> Cells {
    let mut cells = Cells::default();
    texts.iter().for_each(|text| cells.push(Some(text)));
    cells
}

/// Infers the cells' type, and checks that they can be had back and that the fast parsers agree with the general path.
fn infer(texts: &[String]) -> Column {
    let locale = Locale::default();
    let column = cells(texts).read(Rule::Inferred(Evidence::default()), &locale).unwrap();
    let mut restored = Cells::default();
    restore(&mut restored, &column.array, column.rule.ty(), &column.spelling, texts.len(), 0).unwrap();
    for (row, text) in texts.iter().enumerate() {
        assert_eq!(str::from_utf8(restored.get(row)).unwrap(), text);
    }
    let general = Rule::Inferred(cells(texts).observe(Evidence::default(), &locale));
    assert_eq!(column.rule.reading(), general.reading(), "{texts:?}");
    // A space in front keeps a cell from the fast parsers.
    if column.rule.ty() != Type::Text {
        let ordered = matches!(column.rule.ty(), Type::Date | Type::Timestamp);
        assert!(ordered || column.rule == general, "{texts:?}");
        // With its evidence known from the start, a column takes more of the fast parsers.
        let again = cells(texts).read(column.rule, &locale).unwrap();
        assert_eq!((&again.array, &again.spelling), (&column.array, &column.spelling), "{texts:?}");
        let spaced: Vec<String> = texts.iter().map(|text| format!(" {text}")).collect();
        assert_eq!(&cells(&spaced).read(column.rule, &locale).unwrap().array, &column.array, "{texts:?}");
    }
    column
}

#[test]
fn doubles_are_rounded_correctly_and_keep_their_digits() {
    let mut random = Rng::with_seed(1);
    for _ in 0..100_000 {
        let value = (random.f64() - 0.5) * 10f64.powi(random.i32(-3..16));
        let texts = [printed(|out| write_double(out, value)), format!("{value:.*}", random.usize(1..20))];
        let column = infer(&texts);
        assert_eq!(column.rule.ty(), Type::Double, "{texts:?}");
        let expected: Vec<f64> = texts.iter().map(|text| text.parse().unwrap()).collect();
        assert_eq!(column.array.as_primitive::<Float64Type>().values()[..], expected, "{texts:?}");
    }
}

#[test]
fn any_digits_get_a_type_that_holds_them() {
    let mut random = Rng::with_seed(2);
    let mut digits = |most: usize| (0..random.usize(1..most)).map(|_| random.digit(10)).collect::<String>();
    for _ in 0..50_000 {
        let integer = digits(22);
        let column = infer(std::slice::from_ref(&integer));
        let expected = integer.parse::<i64>().ok().filter(|value| value.to_string() == integer);
        assert_eq!(
            (column.rule.ty() == Type::Integer).then(|| column.array.as_primitive::<Int64Type>().value(0)),
            expected
        );
        infer(&["0.5".into(), format!("-{}.{}", digits(18), digits(22)), digits(18)]);
        infer(&["0.5".into(), format!("{}.{}e-{}", digits(3), digits(18), digits(4))]);
    }
}

#[test]
fn near_misses_are_judged_alike_by_every_path() {
    const SEEDS: [&str; 12] = [
        "13/4/2024",
        "13.04.2024 23:59",
        "04/13/2024 11:59:26 PM",
        "-1234567890",
        "12.50",
        "1.5e-07",
        "False",
        "2024-02-29",
        "23:59:59.50",
        "2024-12-31T23:59:59.123456Z",
        "2024-12-31 10:00:00+00:00",
        "2024-12-31 10:00:00-05:30",
    ];
    let mut random = Rng::with_seed(3);
    for _ in 0..100_000 {
        let seed = random.choice(SEEDS).unwrap();
        let mut text = seed.to_owned();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..text.len());
            let piece =
                random.choice(["", "0", "1", "3", "6", "9", "-", "+", ".", ":", "/", " ", "e", "E", "T", "Z"]).unwrap();
            text.replace_range(at..at + random.usize(..2), piece);
        }
        let texts = [seed.to_owned(), text, "1".repeat(random.usize(..2))];
        let known = Rule::Inferred(cells(&texts[..1]).observe(Evidence::default(), &Locale::default()));
        assert_eq!(&cells(&texts).read(known, &Locale::default()).unwrap().array, &infer(&texts).array, "{texts:?}");
    }
}
