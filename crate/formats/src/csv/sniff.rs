//! Tells a file's delimiter, titles and header from its start.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use quern_store::{Result, bail, same_name};

use super::parse::invalid_text;
use super::records::Records;
use super::{BYTE_ORDER_MARK, DELIMITERS, Dialect, count_lines};
use crate::cells::{Cells, Evidence, Locale, number_mark, quoted};
use crate::text::parse_integer;

/// The start of a file that [`sniff`] is shown first. Its verdict depends on how much it sees, so this is fixed.
pub const SAMPLE_BYTES: usize = 64 << 10;
const SAMPLE_RECORDS: usize = 200;
const MAX_TITLES: usize = 30;
pub const MAX_COLUMNS: usize = 20_000;

/// What is known without looking.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    pub delimiter: Option<u8>,
    pub header: Option<bool>,
    /// Names that a header may be expected to have.
    pub names: Vec<String>,
    pub locale: Locale,
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub dialect: Dialect,
    /// Distinct and never blank. There are none if the file has no records.
    pub names: Vec<String>,
    pub header: bool,
    /// The bytes and the lines in front of the first row.
    pub skipped_bytes: usize,
    pub skipped_lines: u64,
    /// Lines above the header that are not blank, by number, each with its start in quotes.
    pub titles: Vec<(u64, String)>,
    /// The columns up to the last that has a name or a value. The rest most likely come of
    /// delimiters at the ends of lines.
    pub named: usize,
    /// The decimal mark, if the numbers show it, and for each column whether its digits are in groups.
    pub mark: Option<u8>,
    pub grouped: Vec<bool>,
}

/// `None` asks for a longer sample: this one has fewer than `least_rows` records, and is not the `whole` file.
pub fn sniff(sample: &[u8], whole: bool, least_rows: usize, hints: &Hints) -> Result<Option<Layout>> {
    let mut body = sample.strip_prefix(BYTE_ORDER_MARK).unwrap_or(sample);
    let mut delimiter = hints.delimiter;
    // Excel's way to name the delimiter.
    if let [b's', b'e', b'p', b'=', named @ (b'\t' | b' '..=b'!' | b'#'..=b'~'), end @ (b'\r' | b'\n'), rest @ ..] =
        body
    {
        delimiter = delimiter.or(Some(*named));
        body = rest.strip_prefix(b"\n").filter(|_| *end == b'\r').unwrap_or(rest);
    }
    let offset = sample.len() - body.len();
    if !whole {
        // The last byte is left out because it may be half of a CRLF.
        let Some(last) = memchr::memrchr2(b'\n', b'\r', &body[..body.len().saturating_sub(1)]) else { return Ok(None) };
        body = &body[..=last + usize::from(body[last..].starts_with(b"\r\n"))];
    }

    let candidates = delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
    let mut best = Sample::new(body, candidates[0], hints);
    for &candidate in candidates[1..].iter().filter(|&&candidate| memchr::memchr(candidate, body).is_some()) {
        let other = Sample::new(body, candidate, hints);
        if other.score > best.score {
            best = other;
        }
    }
    if !whole && best.rows.len() < best.titles + least_rows {
        return Ok(None);
    }
    let layout = best.layout(sample, offset)?;
    if let Some(bad) = invalid_text(&sample[..layout.skipped_bytes]) {
        return Err(bad.error.at(bad.line + 1, None));
    }
    Ok(Some(layout))
}

/// The start of a file, as one delimiter splits it.
struct Sample<'a> {
    hints: &'a Hints,
    dialect: Dialect,
    records: Records,
    /// The first records that are not blank.
    rows: Vec<Range<usize>>,
    /// How many of them are above the header.
    titles: usize,
    /// Thousandths of the rows that are as wide as the first, then of the columns that are not text, then the width.
    score: (usize, usize, usize),
}

/// What a row and the rows below it show about one column.
struct Profile {
    name: Vec<u8>,
    top: Evidence,
    below: Evidence,
}

impl<'a> Sample<'a> {
    fn new(body: &[u8], delimiter: u8, hints: &'a Hints) -> Sample<'a> {
        let mut sample = Sample::split(body, Dialect { delimiter, padded: delimiter != b' ' }, hints);
        let Sample { records, rows, titles, .. } = &sample;
        let fields = || rows[*titles..].iter().flat_map(|row| row.start + 1..row.end);
        let spaced = |field: usize| records.cells.data[records.start(field)] == b' ';
        if !(fields().any(spaced)
            && fields().all(|field| spaced(field) || matches!(records.raw(field), [] | [b'"', ..])))
        {
            drop(sample);
            sample = Sample::split(body, Dialect { delimiter, padded: false }, hints);
        }
        let width = sample.width();
        if width > 1 {
            let alike = sample.rows[sample.titles..].iter().filter(|row| row.len() == width).count();
            let typed = sample.profiles(sample.titles).iter().filter(|profile| profile.below.is_typed()).count();
            sample.score = (1000 * alike / (sample.rows.len() - sample.titles), 1000 * typed / width, width);
        }
        sample
    }

    fn split(body: &[u8], dialect: Dialect, hints: &'a Hints) -> Sample<'a> {
        let records = Records::new(body.to_vec(), dialect);
        let rows = records.iter().filter(|record| !records.is_blank(record)).take(SAMPLE_RECORDS).collect();
        let mut sample = Sample { hints, dialect, records, rows, titles: 0, score: (0, 0, 0) };
        sample.titles = sample.count_titles();
        sample
    }

    fn width(&self) -> usize {
        self.rows.get(self.titles).map_or(0, Range::len)
    }

    fn filled(&self, row: usize) -> usize {
        self.rows[row].clone().filter(|&field| !matches!(self.records.raw(field), b"" | b"\"\"")).count()
    }

    /// Titles are sparse lines at the top. They are passed over only for a line that has the marks of a header.
    fn count_titles(&mut self) -> usize {
        let mut widths = HashMap::new();
        self.rows.iter().for_each(|row| *widths.entry(row.len()).or_insert(0) += 1);
        let Some((width, _)) = widths.into_iter().max_by_key(|&(width, count)| (count, width)) else { return 0 };
        if width == 1 || self.hints.header == Some(false) {
            return 0;
        }
        let is_comment = |row: usize| self.records.raw(self.rows[row].start).starts_with(b"#");
        let is_sparse = |row: usize| match (self.rows[row].len() == width, self.filled(row)) {
            (true, filled) => filled == 0 || (filled <= width / 2 && self.hints.header.is_none()),
            (false, filled) => filled <= (width / 2).max(2).min(width - 1) || is_comment(row),
        };
        let titles = (0..self.rows.len().min(MAX_TITLES)).take_while(|&row| is_sparse(row)).count();
        if titles == 0 || self.rows.get(titles).is_none_or(|header| header.len() != width) {
            return 0;
        }
        let set_apart = self.rows[titles - 1].end < self.rows[titles].start || self.filled(titles - 1) == 0;
        let opening = self.rows[0].start;
        let one_phrase = self.filled(0) == 1 || self.records.cells.data[self.records.start(opening + 1)] == b' ';
        let is_prose = width > 2 && one_phrase && self.records.raw(opening).contains(&b' ');
        let may_be_header = self.rows[0].len() == width && self.filled(0) > 1;
        let marked = !may_be_header && (set_apart || is_prose || is_comment(0));
        let profiles = self.profiles(titles);
        let names_values = profiles.iter().any(|profile| profile.top.is_text() && profile.below.is_typed());
        let all_names = !profiles.iter().any(|profile| profile.top.is_typed());
        if names_values && all_names || marked && self.is_header(&profiles) { titles } else { 0 }
    }

    fn profiles(&mut self, top: usize) -> Vec<Profile> {
        let width = self.rows[top].len();
        let alike = self.rows[top..].iter().filter(|row| row.len() == width);
        let rows: Vec<u32> = alike.map(|row| row.start as u32).collect();
        let observe = |cells: &Cells| cells.observe(Evidence::default(), &self.hints.locale);
        let columns = (0..width.min(MAX_COLUMNS)).map(|column| {
            self.records.gather(&rows[..1], column, column + 1 == width);
            let (name, top) = (self.records.cells.get(0).to_vec(), observe(&self.records.cells));
            self.records.gather(&rows[1..], column, column + 1 == width);
            Profile { name, top, below: observe(&self.records.cells) }
        });
        columns.collect()
    }

    fn is_header(&self, profiles: &[Profile]) -> bool {
        let is_expected = |profile: &Profile| {
            self.hints.names.iter().any(|name| same_name(name, &String::from_utf8_lossy(profile.name.trim_ascii())))
        };
        let typed = profiles.iter().filter(|profile| profile.top.is_typed());
        let years: Vec<i64> = typed.map(|profile| parse_integer(profile.name.trim_ascii()).unwrap_or(0)).collect();
        let in_turn = years.windows(2).all(|pair| (1900..2100).contains(&pair[0]) && pair[1] == pair[0] + 1);
        self.hints.header.unwrap_or_else(|| {
            (years.len() != 1 && in_turn)
                || profiles
                    .iter()
                    .any(|profile| is_expected(profile) || profile.top.is_text() && profile.below.is_typed())
        })
    }

    /// The records began at `offset` in `sample`.
    fn layout(mut self, sample: &[u8], offset: usize) -> Result<Layout> {
        let mut layout = Layout {
            dialect: self.dialect,
            names: Vec::new(),
            header: false,
            skipped_bytes: offset,
            skipped_lines: count_lines(&sample[..offset]),
            titles: Vec::new(),
            named: 0,
            mark: None,
            grouped: Vec::new(),
        };
        let Some(top) = self.rows.get(self.titles).cloned() else { return Ok(layout) };
        if top.len() > MAX_COLUMNS {
            bail!(
                Limit,
                "the first line has {} fields, and the limit is {MAX_COLUMNS}; check the delimiter",
                top.len()
            );
        }
        let profiles = self.profiles(self.titles);
        layout.header = self.is_header(&profiles);
        let names = profiles.iter().map(|profile| if layout.header { profile.name.trim_ascii() } else { b"" });
        layout.names = distinct_names(names);
        let is_named =
            |profile: &Profile| !profile.name.trim_ascii().is_empty() || profile.below != Evidence::default();
        layout.named = profiles.iter().rposition(is_named).map_or(profiles.len(), |last| last + 1);
        (layout.mark, layout.grouped) = self.number_style(&profiles, layout.header);

        let position = |field: usize| (offset + self.records.start(field)).min(sample.len());
        for title in (0..self.titles).filter(|&row| self.filled(row) > 0).map(|row| &self.rows[row]) {
            let text = sample[position(title.start)..position(title.end)].trim_ascii();
            layout.titles.push((count_lines(&sample[..position(title.start)]) + 1, quoted(text)));
        }
        layout.skipped_bytes = if layout.header { position(top.end) } else { offset };
        layout.skipped_lines = count_lines(&sample[..layout.skipped_bytes]);
        Ok(layout)
    }

    /// The mark is known from numbers like `1.234,5`, or where commas do not part fields from ones like `3,50`, whose comma
    /// cannot part thousands. Numbers that show the other mark leave it in doubt.
    fn number_style(&mut self, profiles: &[Profile], has_header: bool) -> (Option<u8>, Vec<bool>) {
        let rows = self.rows[self.titles + usize::from(has_header)..].iter().filter(|row| row.len() == profiles.len());
        let rows: Vec<u32> = rows.map(|row| row.start as u32).collect();
        let (mut commas, mut points, mut has_groups) = (false, false, false);
        let mut numeric = vec![false; profiles.len()];
        for (column, is_numeric) in numeric.iter_mut().enumerate() {
            self.records.gather(&rows, column, column + 1 == profiles.len());
            let cells = &self.records.cells;
            let observe = |mark, grouping| {
                cells.observe(Evidence::default(), &Locale { mark, grouping, ..self.hints.locale.clone() })
            };
            if ![b'.', b','].into_iter().any(|mark| observe(mark, true).is_number()) {
                continue;
            }
            *is_numeric = true;
            for cell in (0..rows.len()).map(|row| cells.get(row).trim_ascii()) {
                let places = |mark: u8| {
                    let mut parts = cell.split(|&byte| byte == mark).skip(1);
                    let fraction = parts.next().filter(|_| parts.next().is_none());
                    fraction.map(|fraction| fraction.iter().take_while(|byte| byte.is_ascii_digit()).count())
                };
                match number_mark(cell) {
                    Some(b',') => (commas, has_groups) = (true, true),
                    Some(_) => (points, has_groups) = (true, true),
                    None => {
                        commas |= self.dialect.delimiter != b',' && places(b',').is_some_and(|places| places != 3);
                        points |= places(b'.').is_some_and(|places| places != 3);
                    }
                }
            }
        }
        let mark = match (commas, points) {
            (true, false) => b',',
            (false, true) if has_groups => b'.',
            _ => return (None, Vec::new()),
        };
        // Digits that are only ever apart, such as those of a phone number, stay text.
        let plain = Locale { mark, ..self.hints.locale.clone() };
        let is_grouped = |(column, is_numeric): (usize, bool)| {
            self.records.gather(&rows, column, column + 1 == profiles.len());
            let cells = &self.records.cells;
            let has_mark = |row: usize| cells.get(row).iter().any(|byte| b",.".contains(byte));
            let reads =
                |grouping| cells.observe(Evidence::default(), &Locale { grouping, ..plain.clone() }).is_number();
            // A `1.234` among numbers like `3,50` could still be a fraction, unless the file has groups elsewhere.
            is_numeric && has_groups && reads(true) && !reads(false) && (0..rows.len()).any(has_mark)
        };
        (Some(mark), numeric.into_iter().enumerate().map(is_grouped).collect())
    }
}

/// A blank name becomes `column3`, by its position from 0, and a repeated one `name_1`.
pub fn distinct_names<'a>(names: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
    let written: Vec<String> = names.map(|name| String::from_utf8_lossy(name).into_owned()).collect();
    let reserved: HashSet<String> = written.iter().map(|name| name.to_ascii_lowercase()).collect();
    let mut uses: HashMap<String, usize> = HashMap::new();
    let mut names = Vec::with_capacity(written.len());
    for (column, name) in written.iter().enumerate() {
        let stem = if name.is_empty() { format!("column{column}") } else { name.clone() };
        let mut candidate = stem.clone();
        // A made-up name gives way to one that the file has, wherever that stands.
        while uses.contains_key(&candidate.to_ascii_lowercase())
            || candidate != *name && reserved.contains(&candidate.to_ascii_lowercase())
        {
            let count = uses.entry(format!("\0{}", stem.to_ascii_lowercase())).or_insert(0);
            *count += 1;
            candidate = format!("{stem}_{count}");
        }
        uses.insert(candidate.to_ascii_lowercase(), 0);
        names.push(candidate);
    }
    names
}
