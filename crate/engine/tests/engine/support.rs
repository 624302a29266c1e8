use std::rc::Rc;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use futures::executor::block_on;
use quern_engine::plan::Plan;
use quern_engine::runtime::NativeHost;
use quern_engine::{Call, Cursor, Database, DatabaseOptions, Switches, WriteMode};
use quern_store::storage::{Directory, MemoryDirectory};
use quern_store::{Batch, Field, Result, Type, Value};

pub fn call() -> Rc<Call> {
    Call::new(NativeHost::new(3), Switches::default())
}

pub fn open(directory: Rc<dyn Directory>) -> Result<Database> {
    block_on(Database::open(directory, DatabaseOptions::default()))
}

pub fn memory_database() -> Database {
    open(Rc::new(MemoryDirectory::default())).unwrap()
}

pub fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

pub fn write(database: &Database, name: &str, mode: WriteMode, columns: Vec<(Type, ArrayRef)>) -> Result<()> {
    block_on(async {
        let mut writer = database.writer(name, mode, call()).await?;
        for (index, (ty, _)) in columns.iter().enumerate().skip(writer.fields().len()) {
            writer.add_column(Field::new(format!("c{index}"), *ty))?;
        }
        let rows = columns[0].1.len();
        let outcome = writer.push(Batch::new(columns.into_iter().map(|(_, array)| array).collect(), rows)).await;
        writer.finish(outcome).await.map(drop)
    })
}

pub fn scan(database: &Database, name: &str) -> Result<Plan> {
    block_on(database.table(name, &call())).map(Plan::scan)
}

pub fn rows_of(batch: &Batch) -> impl Iterator<Item = Vec<Value>> {
    (0..batch.rows).map(|row| batch.columns.iter().map(|column| Value::at(column, row)).collect())
}

pub fn drain(mut cursor: Cursor) -> Result<Vec<Vec<Value>>> {
    let mut rows = Vec::new();
    while let Some(batch) = block_on(cursor.next())? {
        rows.extend(rows_of(&batch));
    }
    Ok(rows)
}

pub fn run(database: &Database, plan: Plan) -> Result<Vec<Vec<Value>>> {
    drain(Cursor::open(database, plan, call())?)
}
