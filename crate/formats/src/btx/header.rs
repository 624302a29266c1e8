//! What comes before the rows, including the table of blocks by which a file is cut and searched.

use quern_store::{Result, bail};

use super::{MAGIC, write};
use crate::tagged::{Input, Stop};

const SLOTS: usize = 1024;
const MOST_FIELDS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One block, which runs to the end of the file.
    Plain = 0x50,
    Segmented = 0x10,
    /// No block ends inside a group of rows.
    Grouped = 0x70,
}

#[derive(Clone, Debug)]
pub struct Header {
    pub kind: Kind,
    pub names: Vec<String>,
    /// A plain file may say 0 and have rows.
    pub rows: u64,
    /// Where the first row starts.
    pub start: u64,
    /// Where each block ends. A file that is read as plain has none.
    pub ends: Vec<u64>,
    /// A unit is a row, or a group.
    units_per_block: u64,
    units_in_last: u64,
    /// An early grouped file has a shorter header, which cannot be written again in its place.
    pub is_early: bool,
}

impl Header {
    pub fn new(kind: Kind, names: Vec<String>) -> Header {
        let units_per_block = if kind == Kind::Grouped { 1 } else { 1024 };
        let mut header = Header {
            kind,
            names,
            rows: 0,
            start: 0,
            ends: Vec::new(),
            units_per_block,
            units_in_last: 0,
            is_early: false,
        };
        header.start = header.to_bytes().len() as u64;
        header.ends.push(header.start);
        header
    }

    /// `None` if the bytes end before the header does.
    pub fn parse(bytes: &[u8]) -> Result<Option<Header>> {
        match Header::read(&mut Input::new(bytes)) {
            Ok(header) => Ok(Some(header)),
            Err(Stop::Short) => Ok(None),
            Err(Stop::Bad(cause)) => bail!(Format, "the header of the bin file is not valid: {cause}"),
        }
    }

    fn read(input: &mut Input) -> Result<Header, Stop> {
        if input.take(MAGIC.len())? != MAGIC {
            return Err(Stop::Bad("it does not begin as a bin file does"));
        }
        let (kind, version) = match (input.number(1)?, input.number(4)?) {
            (0x50, 0) => (Kind::Plain, 0),
            (0x10, 0) => (Kind::Segmented, 0),
            (0x70, version @ ..=1) => (Kind::Grouped, version),
            _ => return Err(Stop::Bad("its kind or version is unknown")),
        };
        let is_early = kind == Kind::Grouped && version == 0;
        let mut header = Header { rows: input.number(8)?, is_early, ends: Vec::new(), ..Header::new(kind, Vec::new()) };
        if kind != Kind::Plain {
            if !is_early {
                (header.units_per_block, header.units_in_last) = (input.number(8)?, input.number(8)?);
            }
            let (last, slots) = (input.number(4)?, input.number(4)?);
            if last >= slots || slots != SLOTS as u64 || !(1..1 << 48).contains(&header.units_per_block) {
                return Err(Stop::Bad("its table of blocks is damaged"));
            }
            header.ends = (0..slots).map(|_| input.number(8)).collect::<Result<_, _>>()?;
            header.ends.truncate(last as usize + 1);
        }
        let count = input.count()?;
        if count > MOST_FIELDS {
            return Err(Stop::Bad("it has over 10,000 fields"));
        }
        header.names = (0..count).map(|_| input.name()).collect::<Result<_, _>>()?;
        header.start = input.position() as u64;
        if header.rows == 0 && header.ends == [0] {
            header.ends[0] = header.start;
        }
        if !header.ends.is_sorted() || header.ends.first().is_some_and(|&end| end < header.start) {
            return Err(Stop::Bad("its table of blocks is damaged"));
        }
        Ok(header)
    }

    /// Records a row that ends at `end`. Unless it begins a unit, it stays in the block of the row before.
    #[inline]
    pub fn add_row(&mut self, end: u64, begins_unit: bool) {
        if begins_unit || self.rows == 0 {
            if self.units_in_last >= self.units_per_block && self.kind != Kind::Plain {
                self.add_block();
            }
            self.units_in_last += 1;
        }
        self.rows = self.rows.saturating_add(1);
        *self.ends.last_mut().expect("a file that is written has a block") = end;
    }

    fn add_block(&mut self) {
        if self.ends.len() == SLOTS {
            self.ends = self.ends.iter().copied().skip(1).step_by(2).collect();
            self.units_per_block *= 2;
        }
        self.ends.push(0);
        self.units_in_last = 0;
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = [MAGIC, &[self.kind as u8, 0, 0, 0, u8::from(self.kind == Kind::Grouped)]].concat();
        out.extend(self.rows.to_be_bytes());
        if self.kind != Kind::Plain {
            out.extend([self.units_per_block, self.units_in_last].map(u64::to_be_bytes).as_flattened());
            out.extend([self.ends.len().saturating_sub(1) as u32, SLOTS as u32].map(u32::to_be_bytes).as_flattened());
            out.extend((0..SLOTS).flat_map(|slot| self.ends.get(slot).copied().unwrap_or(0).to_be_bytes()));
        }
        write::names(&mut out, self.names.iter().map(String::as_str));
        out
    }
}
