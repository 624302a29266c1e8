//! Scripts with their values: esProc's own answers, and Quern's where it departs from esProc.

use std::fs;
use std::panic::catch_unwind;

use serde_json::Value;

use crate::session::{MODES, Session, is_same};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/spl");

/// A script, and its value or a part of its error.
type Case = (String, Result<Value, String>);

fn check(cases: Vec<Case>) {
    let failure = |(script, wanted): &Case| {
        MODES.into_iter().find_map(|mode| {
            let Ok(found) = catch_unwind(|| Session::new(mode).run(script).map_err(|error| error.to_string())) else {
                return Some(format!("{script}\n  {mode:?} panics"));
            };
            match (&found, wanted) {
                (Ok(found), Ok(wanted)) if is_same(found, wanted) => None,
                (Err(found), Err(wanted)) if found.contains(wanted) => None,
                _ => {
                    let [found, wanted] =
                        [&found, wanted].map(|it| it.as_ref().map_or_else(String::clone, Value::to_string));
                    Some(format!("{script}\n  {mode:?} gives {found}\n  and not {wanted}"))
                }
            }
        })
    };
    let failures: Vec<String> = cases.iter().filter_map(failure).collect();
    assert!(cases.len() > 50 && failures.is_empty(), "{}\n\n{} failed", failures.join("\n\n"), failures.len());
}

#[test]
fn scripts_give_what_esproc_gives() {
    let case = |line: &str| {
        let case: Value = serde_json::from_str(line).unwrap();
        let wanted = if case["expect"]["error"] == true { Err(String::new()) } else { Ok(case["expect"].clone()) };
        (case["spl"].as_str().unwrap().to_owned(), wanted)
    };
    check(fs::read_to_string(format!("{FOLDER}/cases.jsonl")).unwrap().lines().map(case).collect());
}

#[test]
fn scripts_give_what_quern_promises() {
    let case = |block: &str| {
        let lines: Vec<&str> = block.lines().filter(|line| !line.starts_with("-- ")).collect();
        let (last, script) = lines.split_last()?;
        let wanted = if last.starts_with("!!") { Err(last[3..].to_owned()) } else { Ok(last[3..].parse().unwrap()) };
        Some((script.join("\n"), wanted))
    };
    check(fs::read_to_string(format!("{FOLDER}/own.txt")).unwrap().split("\n\n").filter_map(case).collect());
}
