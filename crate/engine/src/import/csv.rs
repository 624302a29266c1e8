//! Imports delimited text: blocks are cut on the coordinator, parsed on the pool and taken in their order.

use std::collections::VecDeque;
use std::sync::Arc;

use quern_formats::cells::{Cells, Doubt, Rule, restore};
use quern_formats::csv::{BadLine, Block, Hints, Layout, Parser, SAMPLE_BYTES, sniff};
use quern_formats::detect::{Format, detect};
use quern_store::{Code, Error, Result, bail, error};

use super::BadLines;
use super::blocks::{Blocks, Cut, MAX_RECORD_BYTES, endless};
use super::spellings::Spellings;
use super::target::Target;
use crate::runtime::{Reservation, Task};

/// The most bytes of text that are being parsed at once, but for a single long record.
const IN_FLIGHT_BYTES: usize = 16 << 20;
/// About what a byte of text takes while it is parsed: itself, field positions and arrays.
const MEMORY_PER_BYTE: usize = 4;
/// Wide files get longer blocks, so that each array has some dozens of rows.
const MAX_BLOCK_GROWTH: usize = 4;
const COLUMNS_PER_GROWTH: usize = 500;

pub(super) async fn import(target: &mut Target<'_>, mut blocks: Blocks<'_>, block_bytes: usize) -> Result<()> {
    let (layout, hints) = read_layout(target, &mut blocks).await?;
    blocks.skip(layout.skipped_bytes);
    let dialect = layout.dialect;
    let block_bytes = block_bytes * (1 + layout.names.len() / COLUMNS_PER_GROWTH).min(MAX_BLOCK_GROWTH);
    let mut import = Import::new(target, layout, hints).await?;
    if import.rules.is_empty() {
        return Ok(());
    }

    let (call, memory) = (import.target.call.clone(), import.target.database.memory().clone());
    let most_blocks = 3 * call.threads() - 2;
    let most_bytes = IN_FLIGHT_BYTES.min(memory.limit() / (4 * MEMORY_PER_BYTE));
    let mut in_flight: VecDeque<(Task<Block>, usize, Reservation)> = VecDeque::new();
    loop {
        let last = match blocks.next(dialect, block_bytes, &call).await? {
            Cut::Block(data) => {
                let (parser, rules, bytes) = (import.parser.clone(), import.rules.clone(), data.len());
                let mut reservation = memory.reservation("the import");
                reservation.grow(bytes * MEMORY_PER_BYTE)?;
                in_flight.push_back((call.spawn(move || parser.parse(data, &rules)), bytes, reservation));
                None
            }
            last => Some(last),
        };
        loop {
            let bytes: usize = in_flight.iter().map(|(_, bytes, _)| bytes).sum();
            let must_wait = last.is_some() || in_flight.len() >= most_blocks || bytes >= most_bytes;
            let Some((task, bytes, _reservation)) = in_flight.pop_front_if(|(task, ..)| must_wait || task.is_done())
            else {
                break;
            };
            import.take(call.join(task).await?, bytes).await?;
        }
        match last {
            Some(Cut::Endless) => return Err(endless(import.line)),
            Some(_) => return import.doubts.into_iter().flatten().next().map_or(Ok(()), |(_, error)| Err(error)),
            None => {}
        }
    }
}

async fn read_layout(target: &Target<'_>, blocks: &mut Blocks<'_>) -> Result<(Layout, Hints)> {
    let options = target.options;
    let names = target.writer.fields().iter().chain(&options.types).map(|field| field.name.clone()).collect();
    let hints = Hints { delimiter: options.delimiter()?, header: options.header, names, locale: options.locale()? };
    let mut wanted = SAMPLE_BYTES;
    loop {
        let (sample, whole) = blocks.peek(wanted, &target.call).await?;
        match detect(sample) {
            Some(Format::Json | Format::Markup) if options.format.is_some() => {}
            Some(format) => return Err(refusal(format, options.source.as_deref().unwrap_or("the source"))),
            None => {}
        }
        let last_try = wanted > MAX_RECORD_BYTES;
        match sniff(sample, whole, if last_try { 1 } else { 3 }, &hints)? {
            Some(layout) => return Ok((layout, hints)),
            None if last_try => return Err(endless(1)),
            None => wanted = (8 * wanted).min(MAX_RECORD_BYTES + 2),
        }
    }
}

fn refusal(format: Format, source: &str) -> Error {
    const CONVERT: &str = "which cannot be imported; save it as CSV";
    const UNPACK: &str = "which cannot be imported; decompress it first";
    let (what, way_out) = match format {
        Format::Qtx => ("a Quern table file (qtx)", "which is not imported; attach it"),
        Format::Btx | Format::Ctx => ("one of esProc's files", "not text"),
        Format::Parquet => ("a Parquet file", CONVERT),
        Format::Arrow => ("Arrow IPC", CONVERT),
        Format::Json => {
            ("JSON", "which cannot be imported as a file; parse it and import the objects, or pass format: 'csv'")
        }
        Format::Markup => ("HTML or XML", "not CSV; check where it came from, or pass format: 'csv'"),
        Format::Gzip => {
            ("compressed with gzip", "which cannot be imported; pipe it through new DecompressionStream('gzip')")
        }
        Format::Zstandard => ("compressed with Zstandard", UNPACK),
        Format::Bzip2 => ("compressed with bzip2", UNPACK),
        Format::Xz => ("compressed with xz", UNPACK),
        Format::Zip => ("a zip archive or an xlsx workbook", "which cannot be imported; unpack it, or save it as CSV"),
        Format::Xls => ("an xls workbook", CONVERT),
        Format::Sqlite => ("an SQLite database", CONVERT),
        Format::DuckDb => ("a DuckDB database", CONVERT),
        Format::Pdf => ("a PDF document", CONVERT),
        Format::Utf16 => {
            return error!(Format, "the text is UTF-16; pass encoding: 'utf-16le' or 'utf-16be'").at(1, None);
        }
        Format::Binary => {
            return error!(
                Format,
                "there are zero bytes, so this is not CSV in UTF-8; if it is text, pass its encoding"
            )
            .at(1, None);
        }
    };
    error!(Unsupported, "{source} is {what}, {way_out}")
}

/// The coordinator's side of an import. Its lists follow the file's columns.
struct Import<'a, 'b> {
    target: &'a mut Target<'b>,
    parser: Arc<Parser>,
    places: Vec<usize>,
    /// With the evidence of all the blocks taken so far.
    rules: Vec<Rule>,
    /// The error to give if nothing later in the column settles it.
    doubts: Vec<Option<(Doubt, Error)>>,
    spellings: Spellings,
    /// The first line of the next block.
    line: u64,
}

impl<'a, 'b> Import<'a, 'b> {
    async fn new(target: &'a mut Target<'b>, layout: Layout, hints: Hints) -> Result<Import<'a, 'b>> {
        let Layout { dialect, mut names, .. } = layout;
        if !layout.header && target.existing > 0 && !names.is_empty() {
            if names.len() != target.existing {
                let (found, expected) = (names.len(), target.existing);
                bail!(
                    Format,
                    "the file has no header and {found} columns, and the table has {expected}; add a header to match them by name"
                );
            }
            names = target.writer.fields().iter().map(|field| field.name.clone()).collect();
        }
        let (places, rules): (Vec<_>, Vec<_>) = names.iter().map(|name| target.place(name)).collect::<Result<_>>()?;
        target.check_types()?;
        for (&place, rule) in places.iter().zip(&rules) {
            target.settle(place, rule.ty()).await?;
        }
        for (line, title) in layout.titles {
            target.imported.skipped_count += 1;
            target.report_skipped(line, format!("{title} is a title above the header"));
        }
        target.push(Vec::new(), 0, layout.skipped_bytes).await?;

        let mut locale = hints.locale;
        if layout.decimal_comma && target.options.decimal.is_none() {
            locale.mark = b',';
        }
        let (doubts, spellings) = (vec![None; names.len()], Spellings::new(names.len()));
        let parser =
            Arc::new(Parser { dialect, names, locale, nulls: target.options.nulls.clone().unwrap_or_default() });
        Ok(Import { target, parser, places, rules, doubts, spellings, line: layout.skipped_lines + 1 })
    }

    fn placed(&self, bad: BadLine) -> Error {
        bad.error.at(self.line + bad.line, bad.column)
    }

    async fn take(&mut self, mut block: Block, bytes: usize) -> Result<()> {
        self.check_lines(&mut block)?;
        let mut arrays = Vec::with_capacity(self.places.len());
        for (index, mut column) in block.columns.into_iter().enumerate() {
            let (place, locale) = (self.places[index], &self.parser.locale);
            if let (Rule::Inferred(mut evidence), Rule::Inferred(found)) = (self.rules[index], column.rule) {
                let before = evidence.reading();
                evidence.merge(found);
                let rule = Rule::Inferred(evidence);
                self.rules[index] = rule;
                self.doubts[index].take_if(|(doubt, _)| evidence.doubt() != Some(*doubt));
                if evidence.reading() != before {
                    self.spellings.reread(self.target, index, place, rule, locale).await?;
                }
                // The block was parsed without the evidence of those just before it.
                if evidence.reading() != found.reading() {
                    let mut cells = Cells::default();
                    restore(&mut cells, &column.array, found.reading().ty, &column.spelling, block.rows, 0)?;
                    column = cells.read(rule, locale)?;
                    self.target.call.breathe().await?;
                }
                self.spellings.add(index, block.rows, &column.spelling);
            }
            arrays.push((place, column.array));
        }
        for (index, doubt, bad) in block.doubts {
            if matches!(self.rules[index], Rule::Inferred(evidence) if evidence.doubt() == Some(doubt)) {
                let error = self.placed(bad);
                self.doubts[index].get_or_insert((doubt, error));
            }
        }
        self.line += block.lines;
        self.spellings.spill_if_full(self.target.database).await?;
        self.target.push(arrays, block.rows, bytes).await
    }

    fn check_lines(&mut self, block: &mut Block) -> Result<()> {
        for mut bad in std::mem::take(&mut block.bad) {
            if self.target.options.bad_lines == BadLines::Error {
                let way_out = match bad.error.code() {
                    Code::Format => "; correct the line, or pass delimiter or badLines: 'skip'",
                    _ => "",
                };
                bad.error = Error::new(bad.error.code(), format!("{}{way_out}", bad.error));
                return Err(self.placed(bad));
            }
            self.target.report_skipped(self.line + bad.line, bad.error.to_string());
        }
        self.target.imported.skipped_count += block.bad_count;
        block.fatal.take().map_or(Ok(()), |fatal| Err(self.placed(fatal)))
    }
}
