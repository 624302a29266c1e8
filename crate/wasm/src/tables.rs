//! The methods of a table that are more than one call of the engine: indexes, deletion by key, and its description.

use std::rc::Rc;

use quern_engine::WriteMode;
use quern_engine::catalog::{Index, IndexDefinition, IndexKind, Preload};
use quern_engine::expr::Expr;
use quern_engine::import::Attached;
use quern_engine::plan::Plan;
use quern_engine::{Call, Database, Table};
use quern_store::file::Layout;
use quern_store::{Result, Type, Value};
use serde::{Deserialize, Serialize};

use crate::options::{Column, columns};
use crate::receive::{SentBatch, receive};

#[derive(Deserialize)]
pub struct IndexOptions {
    name: String,
    kind: String,
    on: Vec<String>,
    include: Vec<String>,
    r#where: Option<String>,
}

pub async fn create(database: &Database, table: &str, options: IndexOptions, call: Rc<Call>) -> Result<()> {
    let table = database.table(table, &call).await?;
    let positions = |names: &[String]| names.iter().map(|name| table.column(name)).collect::<Result<_>>();
    let definition = IndexDefinition {
        name: options.name,
        kind: IndexKind::from_name(&options.kind)?,
        on: positions(&options.on)?,
        include: positions(&options.include)?,
        condition: options.r#where.map(|text| quern_sql::parse_condition(&table, &text)).transpose()?,
    };
    database.create_index(table.name(), definition, &call).await
}

pub async fn delete(database: &Database, name: &str, keys: &[SentBatch], call: Rc<Call>) -> Result<u64> {
    let mut writer = database.writer(name, WriteMode::Append, call.clone()).await?;
    let ids =
        Plan::find_ids(database.table(name, &call).await?, &keys.iter().map(receive).collect::<Result<Vec<_>>>()?)?;
    let outcome = writer.push_all(ids, true).await;
    Ok(writer.finish(outcome).await?.removed)
}

pub fn preload_level(name: &str) -> Preload {
    match name {
        "upper" => Preload::Upper,
        "all" => Preload::All,
        _ => Preload::Nothing,
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Description {
    name: String,
    rows: u64,
    columns: Vec<Column>,
    bytes: u64,
    attached: bool,
    key: Vec<String>,
    order_by: Vec<String>,
    layout: &'static str,
    runs: usize,
    deleted_rows: u64,
    indexes: Vec<IndexDescription>,
    children: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    zone_by: Option<String>,
    zones: Vec<ZoneDescription>,
}

#[derive(Serialize)]
struct ZoneDescription {
    /// As text, which the page turns back into a value of its `type`.
    value: Option<String>,
    r#type: String,
    rows: u64,
    bytes: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct IndexDescription {
    name: String,
    kind: &'static str,
    on: Vec<String>,
    include: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#where: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
    in_memory: bool,
}

fn names(table: &Table, columns: impl IntoIterator<Item = usize>) -> Vec<String> {
    columns.into_iter().map(|column| table.field(column).name).collect()
}

fn zones(table: &Table, ty: Type) -> Vec<ZoneDescription> {
    let mut zones: Vec<_> = table.zones().collect();
    zones.sort_by(|(a, _), (b, _)| a.compare(b));
    let describe = |(value, zone): (&Value, &Rc<Table>)| {
        let text = Expr::literal(value.clone(), ty).cast(Type::Text).ok();
        ZoneDescription {
            value: text.as_ref().and_then(Expr::as_text).map(str::to_owned),
            r#type: ty.to_string(),
            rows: zone.rows(),
            bytes: zone.bytes(),
        }
    };
    zones.into_iter().map(describe).collect()
}

impl Description {
    /// All that is known without a read, which leaves out the sizes of indexes.
    pub fn of(table: &Rc<Table>) -> Description {
        let order = table.order();
        let ordered = names(table, order.columns.iter().copied());
        let runs = if ordered.is_empty() { 0 } else { order.restarts.len() + 1 };
        let (key, order_by) = if order.is_key { (ordered, Vec::new()) } else { (Vec::new(), ordered) };
        Description {
            name: table.name().to_owned(),
            rows: table.rows(),
            columns: columns(table.fields()),
            bytes: table.bytes(),
            attached: table.is_attached(),
            key,
            order_by,
            layout: if table.layout() == Layout::Row { "row" } else { "column" },
            runs,
            indexes: table.indexes().iter().map(|index| IndexDescription::of(table, index)).collect(),
            deleted_rows: table.deleted_rows(),
            children: table.children().unwrap_or_default().iter().map(|child| child.name().to_owned()).collect(),
            zone_by: table.zone_by().map(|by| by.display(&names(table, 0..table.row_id())).to_string()),
            zones: table.zone_by().map(|by| zones(table, by.ty)).unwrap_or_default(),
        }
    }

    pub fn of_attached(name: &str, attached: Attached) -> Description {
        match attached {
            Attached::Table(table) => Description::of(&table),
            Attached::Unread { fields, rows, bytes } => {
                let (name, columns) = (name.to_owned(), columns(&fields));
                Description { name, rows, columns, bytes, attached: true, layout: "row", ..Description::default() }
            }
        }
    }

    pub async fn with_sizes(table: &Rc<Table>, call: &Call) -> Result<Description> {
        let mut description = Description::of(table);
        for (described, index) in description.indexes.iter_mut().zip(table.indexes()) {
            described.bytes = Some(index.entries.data_bytes(call).await?);
        }
        Ok(description)
    }
}

impl IndexDescription {
    fn of(table: &Table, index: &Index) -> IndexDescription {
        let IndexDefinition { name, kind, on, include, condition } = &index.definition;
        IndexDescription {
            name: name.clone(),
            kind: kind.name(),
            on: names(table, on.iter().copied()),
            include: names(table, include.iter().copied()),
            r#where: condition
                .as_ref()
                .map(|condition| condition.display(&names(table, 0..table.row_id())).to_string()),
            bytes: None,
            in_memory: index.is_in_memory(),
        }
    }
}
