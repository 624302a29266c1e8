//! Imports delimited text: blocks are cut on the coordinator, parsed on the pool and taken in their order.

use std::sync::Arc;

use quern_formats::cells::{Cells, Doubt, Locale, Rule, restore};
use quern_formats::csv::{BadLine, Block, Hints, Layout, Parser, SAMPLE_BYTES, block_end, sniff};
use quern_store::{Code, Error, Result, Type, bail};

use super::BadLines;
use super::blocks::{Blocks, Cut, MAX_RECORD_BYTES, endless};
use super::flight::Flight;
use super::spellings::Spellings;
use super::target::Target;

/// Wide files get longer blocks, so that each array has some dozens of rows.
const MAX_BLOCK_GROWTH: usize = 4;
const COLUMNS_PER_GROWTH: usize = 500;

/// For the CSV that was made of a sheet, `sheet` says which columns had only text.
pub(super) async fn import(
    target: &mut Target<'_>,
    mut blocks: Blocks<'_>,
    block_bytes: usize,
    sheet: Option<&[bool]>,
) -> Result<()> {
    let (layout, hints) = read_layout(target, &mut blocks, sheet.is_some()).await?;
    blocks.skip(layout.skipped_bytes);
    let (dialect, call) = (layout.dialect, target.call.clone());
    let block_bytes = block_bytes * (1 + layout.names.len() / COLUMNS_PER_GROWTH).min(MAX_BLOCK_GROWTH);
    let mut flight = Flight::<Block>::new(target);
    let mut import = Import::new(target, layout, hints, sheet).await?;
    if import.rules.is_empty() {
        return Ok(());
    }
    loop {
        let last =
            match blocks.next(&move |bytes, at_least| block_end(bytes, dialect, at_least), block_bytes, &call).await? {
                Cut::Block(data) => {
                    let (parser, rules) = (import.parser.clone(), import.rules.clone());
                    flight.push(data.len(), move || parser.parse(data, &rules)).map(|()| None)?
                }
                last => Some(last),
            };
        while let Some((block, bytes)) = flight.next(last.is_some()).await? {
            import.take(block, bytes).await?;
            if import.doubts.iter().all(Option::is_none) && import.target.has_sample() {
                return Ok(());
            }
        }
        match last {
            Some(Cut::Endless) => return Err(endless(import.line)),
            Some(_) => return import.doubts.into_iter().flatten().next().map_or(Ok(()), |(_, error)| Err(error)),
            None => {}
        }
    }
}

async fn read_layout(target: &Target<'_>, blocks: &mut Blocks<'_>, is_sheet: bool) -> Result<(Layout, Hints)> {
    let options = target.options;
    let names = target.writer.fields().iter().chain(&options.types).map(|field| field.name.clone()).collect();
    let delimiter = if is_sheet { Some(b',') } else { options.delimiter()? };
    let hints = Hints { delimiter, header: options.header, names, locale: options.locale()? };
    let mut wanted = SAMPLE_BYTES;
    loop {
        let (sample, whole) = blocks.peek(wanted, &target.call).await?;
        let last_try = wanted > MAX_RECORD_BYTES;
        match sniff(sample, whole, if last_try { 1 } else { 3 }, &hints)? {
            Some(layout) => return Ok((layout, hints)),
            None if last_try => return Err(endless(1)),
            None => wanted = (8 * wanted).min(MAX_RECORD_BYTES + 2),
        }
    }
}

/// The coordinator's side of an import. Its lists follow the file's columns.
struct Import<'a, 'b> {
    target: &'a mut Target<'b>,
    parser: Arc<Parser>,
    /// The last columns have none while they have neither a name nor a value.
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
    async fn new(
        target: &'a mut Target<'b>,
        layout: Layout,
        hints: Hints,
        sheet: Option<&[bool]>,
    ) -> Result<Import<'a, 'b>> {
        let Layout { dialect, mut names, mut named, .. } = layout;
        if !layout.header && target.existing > 0 && !names.is_empty() {
            if !(named..=names.len()).contains(&target.existing) {
                let (found, expected) = (names.len(), target.existing);
                bail!(
                    Format,
                    "the file has no header and {found} columns, and the table has {expected}; add a header to match them by name"
                );
            }
            named = target.existing;
            names.splice(..named, target.writer.fields().iter().map(|field| field.name.clone()));
        }
        let is_typed =
            |name: &String| target.options.types.iter().any(|field| quern_store::same_name(&field.name, name));
        named = named.max(names.iter().rposition(is_typed).map_or(0, |last| last + 1));
        let (places, mut rules): (Vec<_>, Vec<_>) =
            names[..named].iter().map(|name| target.place(name)).collect::<Result<_>>()?;
        for (rule, _) in rules.iter_mut().zip(sheet.unwrap_or_default()).filter(|(_, is_text)| **is_text) {
            *rule = if let Rule::Inferred(_) = rule { Rule::Named(Type::Text) } else { *rule };
        }
        rules.resize(names.len(), Rule::Inferred(Default::default()));
        target.check_types()?;
        for (&place, rule) in places.iter().zip(&rules) {
            target.settle(place, rule.ty()).await?;
        }
        for (line, title) in layout.titles {
            target.imported.skipped_count += 1;
            target.report_skipped(line, format!("{title} is a title above the header"));
        }
        target.push(Vec::new(), 0, layout.skipped_bytes).await?;

        let (mut plain, mut grouped) = (hints.locale, Vec::new());
        if let Some(mark) = layout.mark.filter(|_| target.options.decimal.is_none() && sheet.is_none()) {
            (plain.mark, grouped) = (mark, layout.grouped);
        }
        let found = &mut target.imported.found;
        found.header = Some(layout.header);
        if sheet.is_none() {
            (found.delimiter, found.decimal) = (Some(dialect.delimiter.into()), Some(plain.mark.into()));
        }
        let both = [Arc::new(plain.clone()), Arc::new(Locale { grouping: true, ..plain })];
        let locales =
            (0..names.len()).map(|column| both[usize::from(grouped.get(column) == Some(&true))].clone()).collect();
        let (doubts, spellings) = (vec![None; names.len()], Spellings::new(names.len()));
        let (nulls, keeps_empty) = (target.options.nulls.clone().unwrap_or_default(), target.options.keeps_empty_rows);
        let parser = Arc::new(Parser { dialect, names, locales, keeps_empty, nulls });
        Ok(Import { target, parser, places, rules, doubts, spellings, line: layout.skipped_lines + 1 })
    }

    fn placed(&self, bad: BadLine) -> Error {
        bad.error.at(self.line + bad.line, bad.column)
    }

    async fn take(&mut self, mut block: Block, bytes: usize) -> Result<()> {
        self.check_lines(&mut block)?;
        let used = block.columns.iter().rposition(|column| column.rule.ty() != Type::Null).map_or(0, |last| last + 1);
        for name in self.parser.names.iter().take(used).skip(self.places.len()) {
            self.places.push(self.target.place(name)?.0);
        }
        let mut arrays = Vec::with_capacity(self.places.len());
        for (index, mut column) in block.columns.into_iter().enumerate() {
            let (place, locale) = (self.places.get(index).copied(), &*self.parser.locales[index]);
            if let (Rule::Inferred(mut evidence), Rule::Inferred(found)) = (self.rules[index], column.rule) {
                let before = evidence.reading();
                evidence.merge(found);
                let rule = Rule::Inferred(evidence);
                self.rules[index] = rule;
                self.doubts[index].take_if(|(doubt, _)| evidence.doubt() != Some(*doubt));
                if let Some(place) = place.filter(|_| evidence.reading() != before) {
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
            arrays.extend(place.map(|place| (place, column.array)));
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
        for line in &block.empty {
            self.target.report_skipped(
                self.line + line,
                "the line has only delimiters; emptyRows: 'keep' makes it a row".into(),
            );
        }
        self.target.imported.skipped_count += block.bad_count + block.empty_count;
        block.fatal.take().map_or(Ok(()), |fatal| Err(self.placed(fatal)))
    }
}
