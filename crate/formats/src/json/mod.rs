//! JSON, as pure functions over blocks of whole records.
//!
//! It is parsed here, straight into columns, because a library would make a value of each record and hash every key.

mod rows;
mod tokens;
mod write;

pub use rows::{Block, parse};
pub use write::Writer;

/// Appends the one value that a text holds, in the bytes of the type `any`.
#[inline(never)]
pub fn parse_value(text: &[u8], out: &mut Vec<u8>) -> quern_store::Result<()> {
    let mut tokens = tokens::Tokens::new(text.trim_ascii(), false);
    tokens.tagged(out, 0)?;
    if tokens.at < tokens.data.len() { Err(tokens.expected("the end")) } else { Ok(()) }
}

/// How a file's records follow one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// One on each line.
    Lines,
    /// With only white space between them.
    Values,
    /// As the items of one array. The first block begins after its bracket.
    Array,
}

impl Style {
    /// `start` is the first record or more, with no white space in front.
    pub fn of(start: &[u8]) -> Style {
        let line = &start[..memchr::memchr2(b'\n', b'\r', start).unwrap_or(start.len())];
        match line.trim_ascii_end() {
            [b'[', ..] => Style::Array,
            _ if Style::Values.block_end(line, 0).is_some() => Style::Lines,
            _ => Style::Values,
        }
    }

    /// Where the first record that reaches `at_least` ends, in bytes that begin with a record. In an array that is after
    /// its comma. `None` if more bytes are needed to tell.
    pub fn block_end(self, data: &[u8], at_least: usize) -> Option<usize> {
        if self == Style::Lines {
            let end = at_least + memchr::memchr2(b'\n', b'\r', data.get(at_least..)?)? + 1;
            return if data[end - 1] == b'\n' { Some(end) } else { Some(end + usize::from(*data.get(end)? == b'\n')) };
        }
        let (mut at, mut depth) = (0, 0isize);
        loop {
            let byte = *data.get(at)?;
            at += 1;
            match byte {
                b'"' => loop {
                    at = tokens::plain_end(data, at) + 1;
                    match data.get(at - 1)? {
                        b'"' => break,
                        b'\\' => at += 1,
                        _ => {}
                    }
                },
                b'{' | b'[' => depth += 1,
                b'}' | b']' => {
                    depth -= 1;
                    if depth == 0 && self == Style::Values && at > at_least {
                        return Some(at);
                    }
                }
                b',' if depth == 0 && self == Style::Array && at > at_least => return Some(at),
                _ => {}
            }
        }
    }
}
