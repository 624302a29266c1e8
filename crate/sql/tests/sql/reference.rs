//! The list of functions in `docs/sql.md` is the engine's own table.

use std::fmt::Write;
use std::fs;

use quern_engine::expr::functions::GROUPS;

const MARK: &str = "<!-- The rest is written from the table in crate/engine/src/expr/functions by QUERN_REWRITE=1 cargo test -p quern-sql. -->\n";

#[test]
fn the_manual_lists_every_function() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/sql.md");
    let manual = fs::read_to_string(path).unwrap();
    let mut wanted = manual.split_once(MARK).unwrap().0.to_owned() + MARK;
    for (subject, definitions) in GROUPS {
        write!(wanted, "\n### {subject}\n\n| Name | Takes and gives | Meaning |\n|---|---|---|\n").unwrap();
        for definition in definitions {
            let names: Vec<String> = definition.names().map(|name| format!("`{}`", name.replace('|', "\\|"))).collect();
            writeln!(wanted, "| {} | {} | {} |", names.join(", "), definition.signatures(), definition.description)
                .unwrap();
        }
    }
    if std::env::var_os("QUERN_REWRITE").is_some() {
        fs::write(path, wanted).unwrap();
    } else {
        assert!(manual == wanted, "docs/sql.md is out of date; run QUERN_REWRITE=1 cargo test -p quern-sql");
    }
}
