//! Runs the scripts in `tests/golden`, whose README gives their form.

use std::fs;
use std::path::Path;

use quern_engine::Switches;
use quern_sql::Params;

use crate::session::Session;

/// The record as it should read, given what the query really does.
fn rerun(session: &Session, record: &str) -> String {
    let lines: Vec<&str> = record.lines().collect();
    let Some(head) = lines.iter().position(|line| !line.starts_with('#') && *line != "onlyif quern") else {
        return record.to_owned();
    };
    if let Some(definition) = lines[head].strip_prefix("table ") {
        session.create(definition, &lines[head + 1..]);
        return record.to_owned();
    }
    if let Some((name, rows)) = lines[head].strip_prefix("range ").and_then(|rest| rest.split_once(' ')) {
        session.create_range(name, rows.parse().unwrap());
        return record.to_owned();
    }
    let sql = lines[head + 1..].split(|line| *line == "----").next().unwrap().join("\n");
    let indexes = lines[head].ends_with(" forced").then_some(true);
    let (header, outcome) = match session.run(&sql, &Params::None, Switches { indexes, ..Switches::default() }) {
        Ok(answer) if quern_sql::is_write(&sql) => ("statement ok".to_owned(), answer.rows.join("\n")),
        Ok(mut answer) => {
            let plain = Switches { pruning: false, threads: false, indexes: Some(false) };
            let others = [false, true].map(|indexes| Switches { indexes: Some(indexes), ..Switches::default() });
            for switches in others.into_iter().chain([plain]).filter(|_| !sql.starts_with("explain")) {
                assert_eq!(session.run(&sql, &Params::None, switches).unwrap(), answer, "with {switches:?}: {sql}");
            }
            let mut header = vec!["query".to_owned()];
            header.extend(answer.fields.iter().map(|field| field.ty.to_string()));
            header.extend(indexes.map(|_| "forced".to_owned()));
            if lines[head].ends_with(" names") {
                header.push("names".to_owned());
                answer.rows.insert(0, answer.fields.iter().map(|field| &*field.name).collect::<Vec<_>>().join(" | "));
            }
            (header.join(" "), answer.rows.join("\n"))
        }
        Err(error) => {
            let place = error.place().line.zip(error.place().column);
            let place = place.map_or(String::new(), |(line, column)| format!(" {line}:{column}"));
            (format!("statement error {}{place}", error.code().name()), error.to_string())
        }
    };
    [&lines[..head], &[&header, &sql, "----", &outcome]].concat().join("\n").trim_end().to_owned()
}

#[test]
fn scripts_give_their_recorded_answers() {
    let mut differences = Vec::new();
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/golden")).unwrap();
    let scripts: Vec<_> =
        folder.map(|entry| entry.unwrap().path()).filter(|path| path.extension().unwrap() == "slt").collect();
    assert!(!scripts.is_empty());
    for path in scripts {
        let (script, session) = (fs::read_to_string(&path).unwrap(), Session::new());
        let recorded: Vec<&str> = script.trim_end().split("\n\n").collect();
        let actual: Vec<String> = recorded.iter().map(|record| rerun(&session, record)).collect();
        if std::env::var_os("QUERN_REWRITE").is_some() {
            fs::write(&path, actual.join("\n\n") + "\n").unwrap();
            continue;
        }
        for (recorded, actual) in recorded.iter().zip(&actual).filter(|(recorded, actual)| *recorded != actual) {
            differences.push(format!("{} has\n{recorded}\nbut the answer is\n{actual}", path.display()));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}
