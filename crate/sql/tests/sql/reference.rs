//! The list of functions in `docs/functions.md` is the engine's own table.

use std::fmt::Write;
use std::fs;

use quern_engine::expr::functions::GROUPS;
use quern_engine::plan::analytic::{MEASURES, WINDOW_FUNCTIONS};

const MARK: &str =
    "<!-- The rest is written from the tables in crate/engine by QUERN_REWRITE=1 cargo test -p quern-sql. -->\n";

#[test]
fn the_manual_lists_every_function() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");
    let manual = fs::read_to_string(path).unwrap();
    let mut wanted = manual.split_once(MARK).unwrap().0.to_owned() + MARK;
    let names = |names: &str| {
        names.split(' ').map(|name| format!("`{}`", name.replace('|', "\\|"))).collect::<Vec<_>>().join(", ")
    };
    for (subject, table) in [("Aggregates", MEASURES), ("Window functions", WINDOW_FUNCTIONS)] {
        write!(wanted, "\n### {subject}\n\n| Name | Takes | Gives |\n|---|---|---|\n").unwrap();
        table
            .iter()
            .for_each(|[own, takes, gives]| writeln!(wanted, "| {} | {takes} | {gives} |", names(own)).unwrap());
    }
    for (subject, definitions) in GROUPS {
        write!(wanted, "\n### {subject}\n\n| Name | Takes and gives | Meaning |\n|---|---|---|\n").unwrap();
        for definition in definitions {
            let own = names(&definition.names().collect::<Vec<_>>().join(" "));
            writeln!(wanted, "| {own} | {} | {} |", definition.signatures(), definition.description).unwrap();
        }
    }
    if std::env::var_os("QUERN_REWRITE").is_some() {
        fs::write(path, wanted).unwrap();
    } else {
        assert!(manual == wanted, "docs/functions.md is out of date; run QUERN_REWRITE=1 cargo test -p quern-sql");
    }
}
