//! Which reader a source is for.

use quern_formats::detect::{Format, detect};
use quern_store::{Error, Result, bail, error};

use super::ImportOptions;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reader {
    Csv,
    Json,
    Arrow,
    Parquet,
    Sheet,
    Btx,
    Ctx,
}

/// The values of the option `format`. The first for each reader is what a sniff calls it.
pub(super) const NAMES: [(&str, Reader); 9] = [
    ("csv", Reader::Csv),
    ("tsv", Reader::Csv),
    ("json", Reader::Json),
    ("jsonl", Reader::Json),
    ("arrow", Reader::Arrow),
    ("parquet", Reader::Parquet),
    ("xlsx", Reader::Sheet),
    ("btx", Reader::Btx),
    ("ctx", Reader::Ctx),
];

impl Reader {
    /// `head` is the source's first bytes.
    pub fn choose(head: &[u8], options: &ImportOptions) -> Result<Reader> {
        let named = options.format.as_deref().map(|name| match NAMES.iter().find(|(known, _)| *known == name) {
            Some(&(_, reader)) => Ok(reader),
            None if name == "qtx" => bail!(Unsupported, "a qtx file is not imported; attach it"),
            None => {
                let names = NAMES.map(|(name, _)| name).join(", ");
                bail!(Unsupported, "the format {name:?} cannot be imported; the formats are {names}")
            }
        });
        let (named, source) = (named.transpose()?, options.source.as_deref().unwrap_or("the source"));
        let reader = match (detect(head), named) {
            (None | Some(Format::Json | Format::Markup), Some(named)) => named,
            (None, None) => Reader::Csv,
            (Some(Format::Json), None) => Reader::Json,
            (Some(Format::Arrow), _) => Reader::Arrow,
            (Some(Format::Parquet), _) => Reader::Parquet,
            (Some(Format::Zip), _) => Reader::Sheet,
            (Some(Format::Btx), _) => Reader::Btx,
            (Some(Format::Ctx), _) => Reader::Ctx,
            (Some(Format::Binary), Some(named)) if !matches!(named, Reader::Csv | Reader::Json) => named,
            (Some(other), _) => return Err(refusal(other, source)),
        };
        if let Some(named) = named.filter(|named| *named != reader) {
            bail!(Argument, "format is '{}', but {source} is {}; leave the option out", named.name(), reader.name());
        }
        let takes: &[&str] = match reader {
            Reader::Csv => &["delimiter", "header", "decimal", "nulls", "badLines", "emptyRows"],
            Reader::Sheet => &["sheet", "header", "nulls", "badLines"],
            Reader::Json => &["decimal", "badLines"],
            _ => &["decimal"],
        };
        refuse_others(options, takes, reader.name()).map(|()| reader)
    }

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(_, reader)| *reader == self).map_or("", |(name, _)| name)
    }
}

/// `what` names the kind of source.
pub(super) fn refuse_others(options: &ImportOptions, takes: &[&str], what: &str) -> Result<()> {
    match options.given().find(|option| !takes.contains(option)) {
        Some(option) => {
            bail!(Argument, "{option} is an option for other files, and the source is {what}; leave it out")
        }
        None => Ok(()),
    }
}

fn refusal(format: Format, source: &str) -> Error {
    const CONVERT: &str = "which cannot be imported; save it as CSV";
    const UNPACK: &str = "which cannot be imported; decompress it first";
    let (what, way_out) = match format {
        Format::Qtx => ("a Quern table file (qtx)", "which is not imported; attach it"),
        Format::Markup => ("HTML or XML", "not CSV; check where it came from, or pass format: 'csv'"),
        Format::Gzip => ("still compressed with gzip", UNPACK),
        Format::Zstandard => ("compressed with Zstandard", UNPACK),
        Format::Bzip2 => ("compressed with bzip2", UNPACK),
        Format::Xz => ("compressed with xz", UNPACK),
        Format::Xls => ("an xls workbook, or one with a password", "which cannot be imported; save it as plain xlsx"),
        Format::Sqlite => ("an SQLite database", CONVERT),
        Format::DuckDb => ("a DuckDB database", CONVERT),
        Format::Pdf => ("a PDF document", CONVERT),
        Format::Utf16 => {
            return error!(Format, "the text is UTF-16; import it with encoding: 'utf-16le' or 'utf-16be'").at(1, None);
        }
        _ => {
            let cause = "there are zero bytes, so this is not CSV in UTF-8; if it is text, pass its encoding";
            return error!(Format, "{cause}").at(1, None);
        }
    };
    error!(Unsupported, "{source} is {what}, {way_out}")
}
