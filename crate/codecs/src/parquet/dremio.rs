//! Dremio put a list of its own in field 15 of a column's metadata, before Parquet gave that number to an integer. The
//! library does not look at a field's type, and would lose its place there.

use quern_store::Reader;

/// The fields that lead to it: row groups, columns, metadata.
const PATH: [i64; 4] = [4, 1, 3, 15];
const LIST: u8 = 9;
const STRUCT: u8 = 12;
const MAX_DEPTH: usize = 32;

/// Walks Thrift's compact protocol.
struct Walk<'a> {
    input: Reader<'a>,
    /// For each such field, the count of bytes from its head to the end.
    found: Vec<usize>,
}

impl Walk<'_> {
    fn byte(&mut self) -> Option<u8> {
        Some(self.input.take(1).ok()?[0])
    }

    /// `path` is what is left of [`PATH`], if the value lies on it.
    fn value(&mut self, kind: u8, path: &[i64], depth: usize) -> Option<()> {
        match kind {
            _ if depth == MAX_DEPTH => None,
            1..=3 => self.byte().map(drop),
            4..=6 => self.input.number().ok().map(drop),
            7 => self.input.take(8).ok().map(drop),
            8 => self.input.bytes().ok().map(drop),
            LIST => {
                let head = self.byte()?;
                let count = if head >> 4 == 15 { self.input.number().ok()? } else { (head >> 4).into() };
                (0..count).try_for_each(|_| self.value(head & 15, path, depth + 1))
            }
            STRUCT => self.fields(path, depth),
            _ => None,
        }
    }

    fn fields(&mut self, path: &[i64], depth: usize) -> Option<()> {
        let mut id = 0i64;
        while let head @ 1.. = self.byte()? {
            id = if head >> 4 == 0 { self.input.signed().ok()? } else { id.saturating_add((head >> 4).into()) };
            if path == [id] && head & 15 == LIST && head >> 4 != 0 {
                self.found.push(self.input.0.len() + 1);
            }
            // A boolean's value is in its head.
            if head & 15 > 2 {
                self.value(head & 15, path.strip_prefix(&[id]).unwrap_or_default(), depth + 1)?;
            }
        }
        Some(())
    }
}

/// Gives each such field a number that means nothing, so that the library skips it.
pub fn hide_lists(footer: &mut [u8]) {
    let mut walk = Walk { input: Reader(footer), found: Vec::new() };
    walk.fields(&PATH, 0);
    for from_end in walk.found {
        footer[footer.len() - from_end] |= 0xf0;
    }
}
