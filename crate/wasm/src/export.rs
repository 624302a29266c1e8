//! Gives the page the bytes of a file, or of a table or a query in some format.

use std::rc::Rc;

use futures::TryStreamExt;
use js_sys::Uint8Array;
use quern_engine::catalog::Path;
use quern_engine::export::{TableExport, bin_export, csv_export, json_export, parquet_export};
use quern_engine::plan::Plan;
use quern_engine::runtime::Part;
use quern_engine::{Call, Cursor, Database, Table};
use quern_sql::Query;
use quern_store::storage::{ByteStream, Onward};
use quern_store::{Result, error};
use wasm_bindgen::prelude::*;

use crate::files::PIECE_BYTES;
use crate::gather::Gather;
use crate::options::ExportOptions;
use crate::query::{Request, Sink, plan, rename_repeats};

/// A batch of an Arrow stream ends at this many rows or bytes.
const BATCH_ROWS: usize = 64 << 10;
const BATCH_BYTES: usize = 8 << 20;

async fn send(sink: &Sink, bytes: &[u8]) -> Result<()> {
    sink.send(&Uint8Array::from(bytes)).await
}

async fn send_file(sink: &Sink, mut file: Onward) -> Result<()> {
    let mut piece = Vec::new();
    while file.read(&mut piece, PIECE_BYTES).await? > 0 {
        send(sink, &std::mem::take(&mut piece)).await?;
    }
    Ok(())
}

async fn send_table(sink: &Sink, mut pieces: TableExport) -> Result<()> {
    while let Some(bytes) = pieces.next().await? {
        send(sink, &bytes).await?;
    }
    Ok(())
}

/// At least one result, of which the page makes Arrow.
async fn send_results(database: &Database, Query { plan, fields }: Query, sink: &Sink, call: Rc<Call>) -> Result<()> {
    let (mut cursor, mut is_first) = (Cursor::open(database, plan, call.clone())?, true);
    loop {
        let (mut gather, mut rows, mut bytes) =
            (Gather::new(&fields, database.memory().reservation("the export")), 0, 0);
        while rows < BATCH_ROWS
            && bytes < BATCH_BYTES.min(database.memory().limit() / 16)
            && let Some(batch) = cursor.next().await?
        {
            gather.push(&batch)?;
            (rows, bytes) = (rows + batch.rows, bytes + batch.bytes());
        }
        if !std::mem::take(&mut is_first) && rows == 0 {
            return Ok(());
        }
        sink.send(&gather.finish(&call).await?).await?;
    }
}

/// A file of the database. A stored table comes as its `.qtx`.
pub async fn read_file(database: Database, path: String, sink: Sink, call: Rc<Call>) -> Result<JsValue> {
    let path = Path::new(&path)?;
    database.refresh().await?;
    if database.is_stored(path.as_str()) {
        let table = database.table(path.as_str(), &call).await?;
        send_table(&sink, TableExport::of_table(&database, table, call).await?).await?;
    } else {
        let missing = || error!(NotFound, "there is no file \"{path}\"").in_file(path.as_str());
        send_file(&sink, Onward::new(database.user_file(&path).await?.ok_or_else(missing)?)).await?;
    }
    Ok(JsValue::UNDEFINED)
}

pub async fn export(
    database: Database,
    request: Request,
    options: ExportOptions,
    sink: Sink,
    call: Rc<Call>,
) -> Result<()> {
    let table: Option<Rc<Table>> =
        if request.is_table() { Some(database.table_or_file(&request.text(), &call).await?) } else { None };
    let mut query = match table {
        Some(table) if options.format == "qtx" => {
            return send_table(&sink, TableExport::of_table(&database, table, call).await?).await;
        }
        Some(table) => Query { fields: table.fields().to_vec(), plan: Plan::scan(table) },
        None => plan(&database, &request, &call).await?,
    };
    if options.format == "arrow" {
        return send_results(&database, query, &sink, call).await;
    } else if options.format == "qtx" || options.format == "parquet" {
        rename_repeats(&mut query.fields, str::to_ascii_lowercase);
    }
    let Query { plan, fields } = query;
    if options.format == "qtx" {
        return send_table(&sink, TableExport::of_rows(&database, plan, fields, call).await?).await;
    } else if options.format != "csv" {
        call.load(Part::Files).await?;
    }
    let cursor = Cursor::open(&database, plan, call.clone())?;
    let mut pieces = match options.format.as_str() {
        "csv" => csv_export(cursor, &fields, &options.csv(), call)?,
        "btx" => return send_file(&sink, Box::pin(bin_export(&database, cursor, fields, call)).await?).await,
        "parquet" => {
            let compression = options.compression.unwrap_or_else(|| "snappy".to_owned());
            Box::pin(parquet_export(&database, cursor, &fields, compression, call)).await?
        }
        format => json_export(cursor, &fields, format == "json", call)?,
    };
    while let Some(bytes) = pieces.try_next().await? {
        send(&sink, &bytes).await?;
    }
    Ok(())
}
