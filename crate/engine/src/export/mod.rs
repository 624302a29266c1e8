//! Turns tables and the rows of queries into the bytes of files.

mod csv;
mod table_file;

pub use csv::{CsvExport, CsvExportOptions};
pub use table_file::TableExport;
