//! Long lists of literals, which bypass the parser, mean what they would to it.

use quern_sql::Params;

use crate::session::Session;

#[test]
fn a_long_list_means_the_same_with_a_comment_in_it() {
    let session = Session::new();
    session.create(
        "t (i integer, s text, d date, p decimal(4,1), x double, v any)",
        &[
            "-3 | it's | 2020-01-03 | 4.0 | 5 | a",
            "7 | (empty) | 2020-03-01 | 4.5 | 5.5 | long shared start 2",
            "NULL | NULL | NULL | NULL | NULL | NULL",
            "9223372036854775807 | é), in ( | 2020-01-04 | -3 | -0.0 | 7",
            "12 | long shared start 12 | 2020-01-20 | 99 | nan | 12",
        ],
    );
    let list = |item: &dyn Fn(i32) -> String| (-3..17).map(item).collect::<Vec<_>>().join(" ,\n");
    let lists = [
        list(&|n| n.to_string()),
        list(&|n| format!("({n})")),
        list(&|n| format!("{}", n * 2)) + ", 9223372036854775807",
        list(&|n| n.to_string()) + ", 18446744073709551623",
        list(&|n| n.to_string()) + ", 4.5",
        list(&|n| n.to_string()) + ", null",
        list(&|n| format!("'{n}'")),
        list(&|n| format!("'long shared start {n}'")),
        list(&|n| format!("'{n}'''")) + ", 'it''s', '', 'é), in ('",
        list(&|n| format!("'2020-01-{:02}'", n + 4)),
        list(&|n| format!("({n}, 'long shared start {n}')")) + ", (7, '')",
        list(&|n| format!("({n}, '2020-01-03')")),
        list(&|n| format!("({n}, {})", n + 7)),
    ];
    let mut answered = 0;
    for list in &lists {
        for operand in ["i", "s", "d", "p", "x", "v", "null", "'7'", "(i, s)", "(i, d)", "(i, p)", "(x, v)"] {
            let run = |comment: &str| {
                let sql = format!("select {operand} IN({comment}{list}) a, {operand} not in ({list}{comment}) from t");
                session.run(&sql, &Params::None, Default::default()).map_err(|error| error.code())
            };
            let lifted = run("");
            answered += usize::from(lifted.is_ok());
            assert_eq!(lifted, run("/**/"), "{operand} in ({list})");
        }
    }
    assert!(answered > 50);
}

#[test]
fn a_list_in_a_string_a_name_or_a_comment_is_left_alone() {
    let (session, list) = (Session::new(), format!("in ({})", ["1"; 20].join(",")));
    assert_eq!(session.sql(&format!("select '{list}', 1 {list}")), [format!("{list} | true")]);
    assert_eq!(session.sql(&format!("select $${list}$$ as \"{list}\"")), [&*list]);
    assert_eq!(session.sql(&format!("select 2 -- {list}")), ["2"]);
    assert_eq!(session.sql(&format!("select 2 in (-- {list}\n2) /* {list} */")), ["true"]);
    assert!(session.rows(&format!("select m{list}"), &Params::None).unwrap_err().message().contains("min takes"));
}

#[test]
fn an_error_after_a_list_keeps_its_place() {
    for (between, place) in [(",", (1, 97)), (",\n", (20, 7))] {
        for mistake in ["nothing", "'open", ")"] {
            let sql = format!("select '' in ({}), {mistake}", ["'é'"; 20].join(between));
            let error = Session::new().rows(&sql, &Params::None).unwrap_err();
            let found = (error.place().line.unwrap(), error.place().column.unwrap());
            assert_eq!(found, place, "{sql}");
        }
    }
}
