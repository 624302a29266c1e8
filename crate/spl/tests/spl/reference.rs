//! The list of functions in `docs/spl.md` is the library's own tables.

use std::fs;

const MARK: &str =
    "<!-- The rest is written from the tables in crate/spl by QUERN_REWRITE=1 cargo test -p quern-spl. -->\n";

#[test]
fn the_manual_lists_every_function() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/spl.md");
    let manual = fs::read_to_string(path).unwrap();
    let wanted = [manual.split_once(MARK).unwrap().0, MARK, &quern_spl::reference()].concat();
    if std::env::var_os("QUERN_REWRITE").is_some() {
        fs::write(path, wanted).unwrap();
    } else {
        assert!(manual == wanted, "docs/spl.md is out of date; run QUERN_REWRITE=1 cargo test -p quern-spl");
    }
}
