//! What SQL cannot set up: sliced arrays, and arbitrary values under nulls. The meaning of each function is tested in
//! `tests/golden` and `tests/differential`.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array, StringArray};
use arrow_buffer::NullBuffer;
use fastrand::Rng;
use quern_store::{Batch, Physical, Type, Value};

use super::functions::Definition;
use super::interval::Interval;
use super::{Comparison, Expr, Pattern};

const TYPES: [Type; 11] = [
    Type::Boolean,
    Type::Integer,
    Type::Double,
    Type::Decimal { precision: 6, scale: 2 },
    Type::Decimal { precision: 38, scale: 5 },
    Type::Text,
    Type::Binary,
    Type::Date,
    Type::Time,
    Type::Timestamp,
    Type::Interval,
];
const ROWS: usize = 70;

fn random_text(rng: &mut Rng, alphabet: &[char], longest: usize) -> String {
    (0..rng.usize(..=longest)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
}

/// A slice of a longer array, with the most hostile values under its nulls. `extreme` puts such values elsewhere too.
fn column(rng: &mut Rng, ty: Type, extreme: bool) -> ArrayRef {
    let valid: Vec<bool> = (0..ROWS + 3).map(|_| rng.u8(..4) > 0).collect();
    let nulls = Some(NullBuffer::from(valid.clone()));
    let range = super::coerce::range(ty);
    let mut exact = |valid: &bool, least: i128, most: i128| match (valid, rng.u8(..4)) {
        (false, pick) => [least, most, 0, -1][usize::from(pick)],
        (true, 0) if extreme => *range.start(),
        (true, 1) if extreme => *range.end(),
        (true, _) => rng.i128(1..=12),
    };
    let array: ArrayRef = match ty.physical() {
        Physical::Bool => Arc::new(BooleanArray::new(valid.iter().map(|_| rng.bool()).collect(), nulls)),
        Physical::Int => {
            let values = valid.iter().map(|valid| exact(valid, i64::MIN.into(), i64::MAX.into()) as i64);
            Arc::new(Int64Array::new(values.collect(), nulls))
        }
        Physical::Wide => Arc::new(Decimal128Array::new(
            valid.iter().map(|valid| exact(valid, i128::MIN, i128::MAX)).collect(),
            nulls,
        )),
        Physical::Float => {
            let mut value =
                |&valid: &bool| [1.5, 2.0, f64::NAN, -1e308][rng.usize(..if valid && !extreme { 2 } else { 4 })];
            Arc::new(Float64Array::new(valid.iter().map(&mut value).collect(), nulls))
        }
        Physical::Text | Physical::Bytes => {
            let texts: StringArray = valid.iter().map(|_| Some(random_text(rng, &['1', 'a', 'É', ' '], 4))).collect();
            let (offsets, bytes, _) = texts.into_parts();
            match ty {
                Type::Text => Arc::new(StringArray::new(offsets, bytes, nulls)),
                _ => Arc::new(BinaryArray::new(offsets, bytes, nulls)),
            }
        }
    };
    array.slice(3, ROWS)
}

/// Over a batch, an expression gives what it gives for each row as constants, and fails only if one of those does.
fn check_against_constants(
    rng: &mut Rng,
    types: &[Type],
    make: &dyn Fn(Vec<Expr>) -> quern_store::Result<Expr>,
) -> bool {
    let Ok(expr) = make(types.iter().enumerate().map(|(index, &ty)| Expr::column(index, ty)).collect()) else {
        return false;
    };
    let shown = format!("{} of {types:?}", expr.display(&[]));
    // Extreme counts would make these two fill their whole allowance of text.
    for extreme in [false, !shown.contains("pad") && !shown.contains("repeat")] {
        let batch = Batch::new(types.iter().map(|&ty| column(rng, ty, extreme)).collect(), ROWS);
        let by_row = (0..ROWS).map(|row| {
            let mut constant = expr.clone();
            fill_in(&mut constant, &batch, row);
            constant.value()
        });
        match (expr.eval(&batch), by_row.collect::<Result<Vec<Value>, _>>()) {
            (Ok(array), Ok(expected)) => {
                assert_eq!(Physical::of(&array), expr.ty.physical(), "{shown}");
                assert_eq!((0..array.len()).map(|row| Value::at(&array, row)).collect::<Vec<_>>(), expected, "{shown}");
            }
            (Err(error), Err(_)) => assert!(expr.can_fail(), "{shown} is said not to fail: {error}"),
            (whole, by_row) => panic!("{shown}: {:?}, and by row {:?}", whole.err(), by_row.err()),
        }
    }
    true
}

fn fill_in(expr: &mut Expr, batch: &Batch, row: usize) {
    if let super::Kind::Column(index) = expr.kind {
        *expr = Expr::literal(Value::at(&batch.columns[index], row), expr.ty);
    }
    expr.children_mut().into_iter().for_each(|child| fill_in(child, batch, row));
}

#[test]
fn every_function_agrees_with_itself_row_by_row() {
    let mut rng = Rng::with_seed(1);
    let mut lists: Vec<Vec<Type>> = TYPES.iter().map(|&ty| vec![ty]).collect();
    lists.extend(TYPES.iter().flat_map(|&a| TYPES.map(|b| vec![a, b])));
    let few = [Type::Boolean, Type::Integer, Type::Text];
    lists.extend(few.iter().flat_map(|&a| few.iter().flat_map(move |&b| few.map(|c| vec![a, b, c]))));
    lists.push(vec![Type::Integer; 6]);
    for name in Definition::all().filter_map(|definition| definition.names().next()) {
        let (before, after): (&[&str], Option<Expr>) = match name {
            "pi" | "random" => continue,
            // Their constants must be patterns, paths or zones. tests/differential/analytics.mjs and tests/golden have them.
            "list_contains" | "strptime" | "try_strptime" | "from_utc" | "to_utc" => continue,
            _ if name.starts_with("regexp") || name.contains("extract") => continue,
            "date_part" | "date_trunc" | "date_diff" => (&["century", "quarter", "week", "hour", "us"], None),
            "strftime" => (&[""], Some(Expr::text("%c %a %B %V %y %I"))),
            "round" | "trunc" => (&[""], Some(Expr::integer(-1))),
            "%" | "//" => (&[""], Some(Expr::integer(7))),
            _ => (&[""], None),
        };
        let mut checked = 0;
        for (types, part) in lists.iter().flat_map(|types| before.iter().map(move |part| (types, part))) {
            for after in [None].into_iter().chain(after.as_ref().map(Some)) {
                let call = |columns: Vec<Expr>| {
                    let part = (!part.is_empty()).then(|| Expr::text(*part));
                    Expr::call(name, part.into_iter().chain(columns).chain(after.cloned()).collect())
                };
                checked += usize::from(check_against_constants(&mut rng, types, &call));
            }
        }
        assert!(checked > 0, "{name} took none of the arguments");
    }
}

#[test]
fn casts_and_comparisons_agree_with_themselves_row_by_row() {
    let mut rng = Rng::with_seed(2);
    let mut checked = 0;
    for (from, to) in TYPES.into_iter().flat_map(|from| TYPES.into_iter().chain([Type::Any]).map(move |to| (from, to)))
    {
        checked += usize::from(check_against_constants(&mut rng, &[from], &|mut only| only.remove(0).cast(to)));
        checked += usize::from(check_against_constants(&mut rng, &[from], &|mut only| only.remove(0).try_cast(to)));
        for op in [Comparison::Eq, Comparison::Le].into_iter().filter(|_| to != Type::Any) {
            let compare = |mut sides: Vec<Expr>| Expr::compare(op, sides.remove(0), sides.remove(0));
            checked += usize::from(check_against_constants(&mut rng, &[from, to], &compare));
        }
    }
    assert!(checked > 200, "{checked}");
}

#[test]
fn only_what_can_fail_is_said_to() {
    let call = |name, arguments: &[&Expr]| Expr::call(name, arguments.iter().copied().cloned().collect()).unwrap();
    let [integer, double, price, date] = [1, 2, 3, 7].map(|index| Expr::column(0, TYPES[index]));
    let safe = [
        call("%", &[&integer, &Expr::integer(10)]),
        call("*", &[&price, &integer]),
        call("/", &[&integer, &double]),
        call("year", &[&date]),
        price.clone().cast(Type::Integer).unwrap(),
        double.clone().try_cast(Type::Integer).unwrap(),
    ];
    assert!(safe.iter().all(|expr| !expr.can_fail()));
    assert!([call("+", &[&integer, &integer]), call("%", &[&price, &price])].iter().all(Expr::can_fail));
}

#[test]
fn patterns_match_as_a_plain_recursive_matcher_does() {
    fn matches(pattern: &[char], text: &[char]) -> bool {
        match (pattern, text) {
            ([], _) => text.is_empty(),
            (['%', rest @ ..], _) => (0..=text.len()).any(|skipped| matches(rest, &text[skipped..])),
            ([wanted, rest @ ..], [found, others @ ..]) => (*wanted == '_' || wanted == found) && matches(rest, others),
            _ => false,
        }
    }
    let mut rng = Rng::with_seed(3);
    for _ in 0..3000 {
        let alphabet = &['a', 'b', 'A', 'é', 'É', '😀'][..rng.usize(2..=6)];
        let (source, insensitive) = (random_text(&mut rng, &[alphabet, &['%', '%', '_']].concat(), 6), rng.bool());
        let texts = StringArray::from_iter_values((0..30).map(|_| random_text(&mut rng, alphabet, 7))).slice(2, 25);
        let characters =
            |text: &str| if insensitive { text.to_lowercase() } else { text.to_owned() }.chars().collect::<Vec<_>>();
        let pattern = Pattern::new(&source, None, insensitive).unwrap();
        for (text, found) in texts.iter().flatten().zip(&pattern.select(&texts)) {
            assert_eq!(found, matches(&characters(&source), &characters(text)), "{text} like {source}");
            assert!(!found || text.starts_with(pattern.prefix()));
        }
    }
}

#[test]
fn intervals_survive_packing_and_printing() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..1000 {
        let interval = Interval {
            months: rng.i32(..) >> rng.u8(..32),
            days: rng.i32(..) >> rng.u8(..32),
            micros: rng.i64(..) >> rng.u8(..64),
        };
        assert_eq!(Interval::unpack(interval.pack()), interval);
        let mut text = Vec::new();
        interval.write(&mut text);
        assert_eq!(Interval::parse(str::from_utf8(&text).unwrap()), Some(interval));
    }
}
