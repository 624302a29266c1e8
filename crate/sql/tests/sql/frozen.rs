//! The files in `tests/frozen` were written by an earlier Quern, and must always read as they did then.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use futures::executor::block_on;
use quern_engine::DatabaseOptions;
use quern_store::storage::{Directory, MemoryDirectory};

use crate::session::Session;

fn lines(path: PathBuf) -> Vec<String> {
    fs::read_to_string(path)
        .unwrap()
        .split(";\n")
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(str::to_owned)
        .collect()
}

fn answers(session: &Session, folder: &Path) -> String {
    let answer = |query: &String| format!("{query}\n----\n{}\n\n", session.forced(query).unwrap().join("\n"));
    lines(folder.join("queries.sql")).iter().map(answer).collect()
}

/// Makes the files of a folder that has only its two scripts.
fn freeze(folder: &Path) {
    let directory = Rc::new(MemoryDirectory::default());
    let session = Session::on(directory.clone(), DatabaseOptions::default()).unwrap();
    session.create_range("n", 9000);
    lines(folder.join("make.sql")).iter().for_each(|statement| _ = session.sql(statement));
    fs::create_dir(folder.join("database")).unwrap();
    for name in block_on(directory.list()).unwrap() {
        let file = block_on(directory.open(&name)).unwrap().unwrap();
        let mut bytes = vec![0; block_on(file.length()).unwrap() as usize];
        block_on(file.read(0, &mut bytes)).unwrap();
        fs::write(folder.join("database").join(name), bytes).unwrap();
    }
    fs::write(folder.join("exported.qtx"), session.export("orders")).unwrap();
    session.attach("exported", fs::read(folder.join("exported.qtx")).unwrap());
    fs::write(folder.join("answers.txt"), answers(&session, folder)).unwrap();
}

#[test]
fn every_frozen_database_reads_as_it_did_and_takes_more_rows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/frozen");
    let folders: Vec<_> =
        fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        if std::env::var_os("QUERN_FREEZE").is_some() && !folder.join("database").exists() {
            freeze(&folder);
        }
        let directory = Rc::new(MemoryDirectory::default());
        for entry in fs::read_dir(folder.join("database")).unwrap().map(Result::unwrap) {
            let file = block_on(directory.create(entry.file_name().to_str().unwrap())).unwrap();
            block_on(file.write(0, &fs::read(entry.path()).unwrap())).unwrap();
        }
        let (session, expected) = (
            Session::on(directory, DatabaseOptions::default()).unwrap(),
            fs::read_to_string(folder.join("answers.txt")).unwrap(),
        );
        session.attach("exported", fs::read(folder.join("exported.qtx")).unwrap());
        assert_eq!(answers(&session, &folder), expected);
        for table in ["kinds", "orders", "days", "records"] {
            session.sql(&format!("insert into {table} (id) values (-1)"));
            session.sql(&format!("delete from {table} where id = -1"));
            session.compact(table).unwrap();
        }
        assert_eq!(answers(&session, &folder), expected);
    }
}
