//! Turns tables and the rows of queries into the bytes of files.

mod btx;
mod csv;
mod json;
mod parquet;
mod printing;
mod table_file;

pub use btx::{BinWriter, bin_export};
pub use csv::{CsvExportOptions, csv_export};
pub use json::json_export;
pub use parquet::parquet_export;
pub use printing::pieces;
pub use table_file::TableExport;
