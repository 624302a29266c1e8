//! Random sequences of every kind of write, by two holders of one directory, against a map.

use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;
use quern_engine::DatabaseOptions;
use quern_sql::Params;
use quern_store::Code;

use crate::disk::Disk;
use crate::session::Session;

/// By key: a group, which may decide the zone, a value, and how many attached rows there are.
type Model = BTreeMap<i64, (i64, Option<i64>, usize)>;

const KEYS: i64 = 3000;

fn show(value: Option<i64>) -> String {
    value.map_or("NULL".to_owned(), |value| value.to_string())
}

struct Run {
    rng: Rng,
    model: Model,
    has_zones: bool,
}

impl Run {
    /// Rows with different keys, and their `VALUES`.
    fn rows(&mut self) -> (Model, String) {
        let (count, step) = ([1, 1, 2, 5, 40, 400][self.rng.usize(..6)], self.rng.i64(1..4));
        let first =
            if self.rng.bool() { self.model.keys().last().map_or(0, |last| last + 1) } else { self.rng.i64(0..KEYS) };
        let mut rows: Vec<_> = (0..count)
            .map(|at| (first + at * step, (self.rng.i64(0..4), (self.rng.u8(..9) > 0).then(|| self.rng.i64(0..50)), 0)))
            .collect();
        self.rng.shuffle(&mut rows);
        let values: Vec<String> =
            rows.iter().map(|(key, (group, value, _))| format!("({key}, {group}, {})", show(*value))).collect();
        (rows.into_iter().collect(), values.join(", "))
    }

    /// Changes the model, and returns the statement that should do the same and whether it should succeed.
    fn step(&mut self) -> (String, bool) {
        let (low, group) = (self.rng.i64(0..KEYS), self.rng.i64(0..4));
        let range = low..=low + [0, 3, 30, 700][self.rng.usize(..4)];
        let within = format!("k between {low} and {}", range.end());
        let ((rows, values), model) = (self.rows(), &mut self.model);
        let insert = format!("insert into t (k, g, v) values {values}");
        match self.rng.usize(..11) {
            0..3 if rows.keys().any(|key| model.contains_key(key)) => (insert, false),
            0..3 => {
                model.extend(rows);
                (insert, true)
            }
            3 => {
                rows.into_iter().for_each(|(key, row)| _ = model.entry(key).or_insert(row));
                (format!("{insert} on conflict do nothing"), true)
            }
            4 => {
                rows.into_iter().for_each(|(key, row)| {
                    _ = model
                        .entry(key)
                        .and_modify(|old| (old.0, old.1) = (row.0, old.1.map(|value| value + 1)))
                        .or_insert(row)
                });
                (format!("{insert} on conflict (k) do update set g = excluded.g, v = v + 1"), true)
            }
            5 => {
                model.range_mut(range).for_each(|(_, row)| (row.0, row.1) = (group, Some(row.0)));
                (format!("update t set g = {group}, v = g where {within}"), true)
            }
            6 => {
                model.retain(|key, _| !range.contains(key));
                (format!("delete from t where {within}"), true)
            }
            7 => {
                model.retain(|_, row| row.1 != Some(low % 50));
                (format!("delete from t where v = {}", low % 50), true)
            }
            8 if self.has_zones => {
                model.retain(|_, row| row.0 != group);
                (format!("alter table t drop zone if exists {group}"), true)
            }
            8 => {
                model.range_mut(range).for_each(|(_, row)| row.2 += 1);
                (format!("insert into t.lines select k, g from t where {within}"), true)
            }
            9 => {
                let (moved, mut rest): (Model, Model) =
                    model.clone().into_iter().partition(|(key, _)| range.contains(key));
                let is_orphaning = moved.iter().any(|(key, row)| row.2 > 0 && !moved.contains_key(&(key - 1)));
                let fits = !is_orphaning && moved.keys().all(|key| !rest.contains_key(&(key + 1)));
                if fits {
                    rest.extend(
                        moved
                            .iter()
                            .map(|(key, row)| (key + 1, (row.0, row.1, moved.get(&(key + 1)).map_or(0, |row| row.2)))),
                    );
                    *model = rest;
                }
                (format!("update t set k = k + 1 where {within}"), fits)
            }
            _ => {
                let others = [
                    "alter table t add if not exists spare text",
                    "alter table t drop if exists spare",
                    "create index if not exists by_v on t (v)",
                    "drop index if exists by_v",
                    "create index if not exists by_g on t using hash (g) include (v)",
                ];
                (others[low as usize % others.len()].to_owned(), true)
            }
        }
    }

    fn check(&mut self, session: &Session, context: &str) {
        let (value, model) = (self.rng.i64(0..50), &self.model);
        let row = |(key, row): (&i64, &(i64, Option<i64>, usize))| format!("{key} | {} | {}", row.0, show(row.1));
        assert_eq!(
            session.sql("select k, g, v from t order by k"),
            model.iter().map(row).collect::<Vec<_>>(),
            "{context}"
        );
        assert_eq!(session.sql("select count(*) from t"), [model.len().to_string()], "{context}");
        let with_value: Vec<_> = model.iter().filter(|(_, row)| row.1 == Some(value)).map(row).collect();
        assert_eq!(
            session.forced(&format!("select k, g, v from t where v = {value} order by k")).unwrap(),
            with_value,
            "{context}"
        );
        let last: Vec<_> = model.iter().rev().filter(|(_, row)| row.0 == value % 4).skip(1).take(3).map(row).collect();
        assert_eq!(
            session
                .forced(&format!("select k, g, v from t where g = {} order by k desc limit 3 offset 1", value % 4))
                .unwrap(),
            last,
            "{context}"
        );
        let segments: Vec<_> = (1..=3)
            .flat_map(|part| session.sql(&format!("select k, g, v from segment(t, {part}, 3) order by k")))
            .collect();
        assert_eq!(segments, model.iter().map(row).collect::<Vec<_>>(), "{context}");
        if !self.has_zones {
            let lines: Vec<_> = model
                .iter()
                .filter(|(_, row)| row.2 > 0)
                .map(|(key, row)| format!("{key} | {} | {}", row.0, row.2))
                .collect();
            assert_eq!(session.sql("select k, g, count(*) from t.lines group by all order by k"), lines, "{context}");
        }
    }
}

#[test]
fn random_writes_agree_with_a_map() {
    for seed in 0..std::env::var("QUERN_SEEDS").map_or(8, |seeds| seeds.parse().unwrap()) {
        let (disk, mut run) =
            (Rc::new(Disk::shared()), Run { rng: Rng::with_seed(seed), model: Model::new(), has_zones: seed % 2 == 1 });
        let mut first_files = (1..).map(|holder: u64| holder << 32);
        let mut open = || {
            Session::on(disk.clone(), DatabaseOptions { first_file: first_files.next(), ..Default::default() }).unwrap()
        };
        let mut holders = [open(), open()];
        let options = format!(
            "layout = '{}'{}",
            ["column", "row"][seed as usize / 2 % 2],
            if run.has_zones { ", zone_by = 'g'" } else { "" }
        );
        holders[0].sql(&format!("create table t (spare text, k int primary key, g int, v int) with ({options})"));
        if !run.has_zones {
            holders[1].sql("create table t.lines (k int, n int)");
        }
        for step in 0..150 {
            let ((sql, should_work), writer) = (run.step(), run.rng.usize(..2));
            let context = format!("seed {seed}, step {step}: {sql:.200}");
            match holders[writer].rows(&sql, &Params::None) {
                Ok(_) => assert!(should_work, "{context}"),
                Err(error) => assert!(!should_work && error.code() == Code::Key, "{context}: {error}"),
            }
            match run.rng.usize(..25) {
                0 => holders[writer].compact("t").unwrap(),
                1 => holders[writer] = open(),
                _ => {}
            }
            let reader = run.rng.usize(..2);
            run.check(&holders[reader], &context);
        }
        assert_eq!(open().file_count() + 1, disk.names().len());
    }
}

#[test]
fn single_rows_leave_few_chunks_and_runs() {
    let session = Session::new();
    session.sql("create table t (k int primary key, v text)");
    session.sql("create index by_v on t (v)");
    for row in 0..600 {
        session.sql(&format!("insert into t values ({}, 'v{row}')", row * 7919 % 601));
    }
    assert!(session.table("t").order().restarts.len() < 10);
    assert_eq!(session.forced("select k from t where v = 'v1'").unwrap(), [(7919 % 601).to_string()]);
    let before = session.table("t").bytes();
    session.compact("t").unwrap();
    assert!(session.table("t").order().restarts.is_empty() && session.table("t").bytes() < before / 20);
}
