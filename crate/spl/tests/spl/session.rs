//! A database that runs scripts and gives their values as JSON.

use std::rc::Rc;

use futures::executor::block_on;
use quern_engine::runtime::NativeHost;
use quern_engine::{Call, Database, DatabaseOptions, Switches};
use quern_formats::any::Any;
use quern_formats::zone::Zone;
use quern_spl::{Lowered, Outcome, Settings};
use quern_store::storage::MemoryDirectory;
use quern_store::{Result, error};
use serde_json::Value;

pub const MODES: [Lowered; 3] = [Lowered::WhereItPays, Lowered::Always, Lowered::Never];

pub struct Session {
    pub database: Database,
    pub lowered: Lowered,
    pub zone: Zone,
}

pub fn call() -> Rc<Call> {
    Call::new(NativeHost::new(2), Switches::default())
}

fn json(value: &Any) -> Value {
    let mut text = Vec::new();
    value.write_json(&mut text);
    serde_json::from_slice(&text).unwrap_or_else(|_| panic!("no JSON: {}", String::from_utf8_lossy(&text)))
}

impl Session {
    pub fn new(lowered: Lowered) -> Session {
        Session::limited(lowered, DatabaseOptions::default().memory_limit)
    }

    pub fn limited(lowered: Lowered, memory_limit: usize) -> Session {
        let options = DatabaseOptions { memory_limit, ..DatabaseOptions::default() };
        let database = block_on(Database::open(Rc::new(MemoryDirectory::default()), options)).unwrap();
        Session { database, lowered, zone: Zone::default() }
    }

    pub fn run(&self, script: &str) -> Result<Value> {
        self.run_in(script, &call())
    }

    pub fn run_in(&self, script: &str, call: &Rc<Call>) -> Result<Value> {
        let decoder = |name: &str, _: &[u8]| Err(error!(Unsupported, "no decoder for {name}"));
        let settings =
            Settings { parameters: Vec::new(), zone: self.zone.clone(), decoder, lowered: self.lowered, cells: None };
        Ok(match block_on(quern_spl::run(&self.database, script, settings, call))? {
            Outcome::Value(bytes) => json(&Any::decode(&bytes)?),
            Outcome::Table(fields, batch) => {
                let cell = |row, column: usize| Any::at(&batch.columns[column], row, fields[column].ty).unwrap();
                let record =
                    |row| Any::Object((0..fields.len()).map(|at| (&*fields[at].name, cell(row, at))).collect());
                json(&Any::List((0..batch.rows).map(record).collect()))
            }
        })
    }
}

/// Numbers may differ in their last digits, and a datetime may have a space for its `T`.
pub fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(x), Value::Number(y)) if x.is_f64() || y.is_f64() => {
            let (x, y) = (x.as_f64().unwrap(), y.as_f64().unwrap());
            (x - y).abs() <= 1e-9 * x.abs().max(y.abs())
        }
        (Value::String(x), Value::String(y)) => x == y || x.replacen(' ', "T", 1) == *y,
        (Value::Array(x), Value::Array(y)) => x.len() == y.len() && x.iter().zip(y).all(|(x, y)| is_same(x, y)),
        (Value::Object(x), Value::Object(y)) => {
            x.len() == y.len() && x.iter().all(|(name, x)| y.get(name).is_some_and(|y| is_same(x, y)))
        }
        _ => a == b,
    }
}
