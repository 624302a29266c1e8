//! Large queries work, and those past a limit are refused without exhausting the stack or the memory.

use quern_sql::Params;
use quern_store::{Code, Result};

use crate::session::Session;

/// The parser's frames are many times larger without full optimisation. `tests/differential/nesting.test.mjs` holds the
/// limits to the package's real stack.
fn run(sql: String) -> Result<Vec<String>> {
    let query = move || {
        let session = Session::new();
        session.create("t (x integer, s text)", &["1 | a", "500 | b", "NULL | NULL", "-7 | c"]);
        session.rows(&sql, &Params::None)
    };
    std::thread::Builder::new().stack_size(32 << 20).spawn(query).unwrap().join().unwrap()
}

fn joined(count: usize, between: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(between)
}

fn nested(depth: usize, open: &str, inner: &str, close: &str) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn long_lists_and_chains_work() {
    let count = |condition: String| run(format!("select count(*) from t where {condition}")).unwrap();
    assert_eq!(count(format!("x in ({})", joined(100_000, ",", |n| format!("{}", n as i64 - 5)))), ["2"]);
    assert_eq!(count(format!("s in ({}, 'b')", joined(100_000, ",", |n| format!("'k{n}'")))), ["1"]);
    assert_eq!(count(joined(2000, " or ", |n| format!("x = {n}"))), ["2"]);
    assert_eq!(count(joined(2000, " and ", |n| format!("x <> {}", n + 2))), ["2"]);
    assert_eq!(count(joined(1000, " or ", |n| format!("(x = {n} and s = 'b')"))), ["1"]);
    assert_eq!(
        count(format!("case x {} end = 1000", joined(5000, " ", |n| format!("when {n} then {}", 2 * n)))),
        ["1"]
    );
    assert_eq!(count(format!("{} = 490", joined(490, " + ", |_| "x".to_owned()))), ["1"]);
}

#[test]
fn nesting_within_the_limit_works() {
    let first = |expr: String| run(format!("select {expr} from t limit 1")).unwrap();
    assert_eq!(first(nested(95, "(", "x", " + 1)")), ["96"]);
    assert_eq!(first(nested(95, "abs(", "x", ")")), ["1"]);
    assert_eq!(first(nested(95, "case when x > 0 then ", "x", " end")), ["1"]);
    assert_eq!(first(nested(90, "(", "x > 0", " between true and true)")), ["true"]);
    assert_eq!(run(nested(45, "select x + 1 as x from (", "from t limit 1", ")")).unwrap(), ["46"]);
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let doubling = joined(60, ", ", |n| format!("a{n} + a{n} as a{}", n + 1));
    let queries = [
        format!("select {}", nested(100_000, "(", "1", ")")),
        format!("select {}", nested(5000, "abs(", "1", ")")),
        format!("select {}", nested(5000, "case when true then ", "1", " end")),
        format!("select {}", nested(5000, "not ", "true", "")),
        format!("select {}", nested(5000, "- ", "x", "")),
        format!("select {} from t", nested(4000, "", "x", "::int")),
        format!("select {} from t", nested(4000, "", "x", " is null")),
        format!("select {} from t", nested(9000, "", "x", " + x")),
        format!("select {} from t", nested(300_000, "", "x", " + x")),
        nested(5000, "from (", "from t", ")"),
        nested(100_000, "", "select 1, 2", " union select 1, 2"),
        format!("select x as a0, {doubling} from t"),
        format!("select {} from t", nested(60, "case ", "x", " when 1 then 1 when 2 then 2 end")),
        format!("select {} from t", nested(60, "nullif(", "x", ", 0.5e0 * x)")),
        format!("select {} from t", nested(40, "(", "x > 0", " in (x > 1, x > 2))")),
        nested(30, "select *, * from (", "from t", ")"),
        "select repeat(s, 1000000000000) from t".to_owned(),
        "select lpad(s, 9223372036854775807, 'xy') from t".to_owned(),
    ];
    for sql in queries {
        let start = sql[..sql.len().min(60)].to_owned();
        let error = run(sql).expect_err(&start);
        assert_eq!(error.code(), Code::Limit, "{start}: {error}");
    }
}

#[test]
fn a_mistake_deep_in_a_query_is_found_without_backtracking() {
    for open in ["(", "abs(", "cast(", "not (", "position(", "ceil(", "interval (", "case when ", "(select ", "x in ("]
    {
        assert!(run(format!("select {}", nested(45, open, "1 +", ")"))).is_err(), "{open}");
    }
    assert!(run(nested(45, "select * from ((", "from t where", "))")).is_err());
    assert!(run(format!("from {}", nested(45, "(", "t t t", ")"))).is_err());
}

#[test]
fn a_pattern_of_many_wildcards_does_not_backtrack() {
    let sql = format!("select repeat(s, 5000) like '{}%b' from t limit 1", "%a_".repeat(200));
    assert_eq!(run(sql).unwrap(), ["false"]);
}
