//! Imports JSON: blocks are cut on the coordinator, parsed on the pool and taken in their order.

use quern_formats::csv::{BYTE_ORDER_MARK, count_lines};
use quern_formats::json::{Block, Style, parse};
use quern_store::{Error, Result, error};

use super::BadLines;
use super::batches::Columns;
use super::blocks::{BLOCK_BYTES, Blocks, Cut, MAX_RECORD_BYTES};
use super::flight::Flight;
use super::target::Target;

/// Takes what comes before the first record. Gives the style, and that record's line.
async fn begin(target: &Target<'_>, blocks: &mut Blocks<'_>) -> Result<(Style, u64)> {
    let start = blocks.peek(BLOCK_BYTES, &target.call).await?.0;
    let records = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start).trim_ascii_start();
    let style = if target.options.format.as_deref() == Some("jsonl") { Style::Lines } else { Style::of(records) };
    let before = &start[..start.len() - records.len() + usize::from(style == Style::Array)];
    let (line, bytes) = (1 + count_lines(before), before.len());
    blocks.skip(bytes);
    Ok((style, line))
}

pub(super) async fn import(target: &mut Target<'_>, mut blocks: Blocks<'_>) -> Result<()> {
    let (style, mut line) = begin(target, &mut blocks).await?;
    let (skips, call) = (target.options.bad_lines == BadLines::Skip, target.call.clone());
    let (mut columns, mut flight) = (Columns::new(target)?, Flight::<Block>::new(target));
    let (mut is_closed, mut begins_line) = (false, style != Style::Array);
    target.imported.found.format = if style == Style::Lines { "jsonl" } else { "json" };
    loop {
        let last =
            match blocks.next(&move |bytes, at_least| style.block_end(bytes, at_least), BLOCK_BYTES, &call).await? {
                Cut::Block(data) => flight.push(data.len(), move || parse(&data, style, skips)).map(|()| None)?,
                last => Some(last),
            };
        while let Some((block, bytes)) = flight.next(last.is_some()).await? {
            if let Some(bad) = block.fatal {
                let way_out =
                    if style == Style::Lines && !skips { "; correct the line, or pass badLines: 'skip'" } else { "" };
                let error = Error::new(bad.error.code(), format!("{}{way_out}", bad.error));
                return Err(error.at(line + bad.line, bad.column.filter(|_| begins_line || bad.line > 0)));
            }
            block.bad.into_iter().for_each(|bad| target.report_skipped(line + bad.line, bad.error.to_string()));
            target.imported.skipped_count += block.bad_count;
            columns.push(target, &block.fields, block.batch, bytes).await?;
            (line, is_closed, begins_line) = (line + block.lines, block.is_closed, style == Style::Lines);
            if target.has_sample() {
                return target.check_types();
            }
        }
        match last {
            Some(Cut::Endless) => {
                let megabytes = MAX_RECORD_BYTES >> 20;
                let way_out = "the rows must be the items of the outermost array, or each on a line";
                return Err(
                    error!(Limit, "a record is longer than the limit of {megabytes} MiB; {way_out}").at(line, None)
                );
            }
            Some(_) if style == Style::Array && !is_closed => {
                return Err(error!(Format, "the JSON is cut short: its array has no closing bracket").at(line, None));
            }
            Some(_) => return target.check_types(),
            None => {}
        }
    }
}
