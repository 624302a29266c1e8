//! Options and small replies, as `web/protocol.ts` spells them.

use quern_engine::export::CsvExportOptions;
use quern_engine::expr::Expr;
use quern_engine::import::{self, BadLines, Imported};
use quern_engine::write::Repeats;
use quern_engine::{Arrangement, WriteMode};
use quern_store::file::Layout;
use quern_store::{Field, Result};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ImportOptions {
    /// `import`, `attach`, `append` or `upsert`.
    mode: String,
    replace: Option<bool>,
    key: Vec<String>,
    order_by: Vec<String>,
    layout: Option<String>,
    zone_by: Option<String>,
    source_name: Option<String>,
    format: Option<String>,
    types: Vec<(String, String)>,
    delimiter: Option<String>,
    header: Option<bool>,
    decimal: Option<String>,
    date_format: Option<String>,
    nulls: Option<Vec<String>>,
    bad_lines: Option<String>,
    empty_rows: Option<String>,
    sheet: Option<String>,
}

impl ImportOptions {
    pub fn resolve(self, zone: Option<Expr>) -> Result<import::ImportOptions> {
        let field = |(name, ty): (String, String)| match import::parse_type(&ty) {
            Ok(ty) => Ok(Field::new(name, ty)),
            Err(error) => Err(error.context(format_args!("the type given for column \"{name}\""))),
        };
        Ok(import::ImportOptions {
            mode: match (self.mode.as_str(), self.replace.unwrap_or(false)) {
                ("import", true) => WriteMode::Replace,
                ("import", false) => WriteMode::Create,
                ("attach", replace) => WriteMode::Attach { replace },
                _ => WriteMode::Append,
            },
            repeats: if self.mode == "upsert" { Repeats::Replace } else { Repeats::Refuse },
            zone,
            arrangement: Arrangement {
                key: self.key,
                order_by: self.order_by,
                layout: self.layout.map(|layout| if layout == "row" { Layout::Row } else { Layout::Column }),
                zone_by: self.zone_by.as_deref().map(quern_sql::parse_zone_by),
            },
            source: self.source_name,
            format: self.format,
            types: self.types.into_iter().map(field).collect::<Result<_>>()?,
            delimiter: self.delimiter,
            header: self.header,
            decimal: self.decimal,
            date_format: self.date_format,
            nulls: self.nulls,
            keeps_empty_rows: self.empty_rows.as_deref() == Some("keep"),
            sheet: self.sheet,
            is_sample: false,
            bad_lines: if self.bad_lines.as_deref() == Some("skip") { BadLines::Skip } else { BadLines::Error },
        })
    }
}

#[derive(Deserialize)]
pub struct ExportOptions {
    pub format: String,
    pub compression: Option<String>,
    delimiter: Option<String>,
    header: Option<bool>,
    raw: Option<bool>,
}

impl ExportOptions {
    pub fn csv(self) -> CsvExportOptions {
        let default = CsvExportOptions::default();
        CsvExportOptions {
            delimiter: self.delimiter.unwrap_or(default.delimiter),
            header: self.header.unwrap_or(default.header),
            raw: self.raw.unwrap_or(default.raw),
        }
    }
}

#[derive(Serialize)]
pub struct Column {
    name: String,
    r#type: String,
}

pub fn columns(fields: &[Field]) -> Vec<Column> {
    fields.iter().map(|field| Column { name: field.name.clone(), r#type: field.ty.to_string() }).collect()
}

#[derive(Serialize)]
struct SkippedLine {
    line: u64,
    cause: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ImportReport {
    rows: u64,
    columns: Vec<Column>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<Skipped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    found: Option<Found>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Found {
    format: &'static str,
    delimiter: Option<String>,
    header: Option<bool>,
    decimal: Option<String>,
    sheet: Option<String>,
    sheets: Vec<String>,
    is_partial: bool,
}

#[derive(Serialize)]
struct Skipped {
    count: u64,
    lines: Vec<SkippedLine>,
}

impl ImportReport {
    pub fn of(imported: Imported) -> ImportReport {
        let lines = imported.skipped.into_iter().map(|skip| SkippedLine { line: skip.line, cause: skip.cause });
        let count = imported.skipped_count;
        ImportReport {
            rows: imported.rows,
            columns: columns(&imported.fields),
            skipped: (count > 0).then(|| Skipped { count, lines: lines.collect() }),
            found: None,
        }
    }

    pub fn with_found(imported: Imported) -> ImportReport {
        let import::Found { format, delimiter, header, decimal, sheet, sheets, is_partial } = imported.found.clone();
        let [delimiter, decimal] = [delimiter, decimal].map(|mark| mark.map(String::from));
        let found = Found { format, delimiter, header, decimal, sheet, sheets, is_partial };
        ImportReport { found: Some(found), ..ImportReport::of(imported) }
    }
}
