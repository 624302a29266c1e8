//! Turns tables and the rows of queries into the bytes of files.

mod btx;
mod csv;
mod table_file;

pub use btx::{BinWriter, bin_export};
pub use csv::pieces;
pub use csv::{CsvExport, CsvExportOptions};
pub use table_file::TableExport;
