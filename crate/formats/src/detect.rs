//! Tells a file's format from its first bytes.

/// A format that is not delimited text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Qtx,
    Btx,
    Ctx,
    Parquet,
    Arrow,
    Json,
    Markup,
    Gzip,
    Zstandard,
    Bzip2,
    Xz,
    Zip,
    Xls,
    Sqlite,
    DuckDb,
    Pdf,
    Utf16,
    Binary,
}

/// `None` means text that may be CSV.
pub fn detect(head: &[u8]) -> Option<Format> {
    const SIGNATURES: [(usize, &[u8], Format); 22] = [
        (0, b"QUERNQTX", Format::Qtx),
        (0, b"rqtbx\x50\0", Format::Btx),
        (0, b"rqtbx\x10\0", Format::Btx),
        (0, b"rqtbx\x70\0", Format::Btx),
        (0, b"rqdwgtr", Format::Ctx),
        (0, b"rqdwgtc", Format::Ctx),
        (0, b"rqdwgtC", Format::Ctx),
        // The byte after the name opens a Thrift structure, and tells the file from a column called PAR1.
        (0, b"PAR1\x15", Format::Parquet),
        (0, b"ARROW1\0", Format::Arrow),
        (0, b"\xff\xff\xff\xff", Format::Arrow),
        (0, b"\x1f\x8b", Format::Gzip),
        (0, b"\x28\xb5\x2f\xfd", Format::Zstandard),
        (4, b"1AY&SY", Format::Bzip2),
        (0, b"\xfd7zXZ", Format::Xz),
        (0, b"PK\x03\x04", Format::Zip),
        (0, b"PK\x05\x06", Format::Zip),
        (0, b"\xd0\xcf\x11\xe0", Format::Xls),
        (0, b"SQLite format 3\0", Format::Sqlite),
        (8, b"DUCK\x40\0", Format::DuckDb),
        (0, b"%PDF-", Format::Pdf),
        (0, b"\xff\xfe", Format::Utf16),
        (0, b"\xfe\xff", Format::Utf16),
    ];
    let signed = SIGNATURES.iter().find(|(at, bytes, _)| head.get(*at..).is_some_and(|rest| rest.starts_with(bytes)));
    if let Some(&(_, _, format)) = signed {
        return Some(format);
    }
    let text = head.strip_prefix(crate::csv::BYTE_ORDER_MARK).unwrap_or(head).trim_ascii_start();
    let opens = |tag: &str| text.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag.as_bytes()));
    let first_line = &head[..memchr::memchr2(b'\n', b'\r', head).unwrap_or(head.len())];
    if first_line.contains(&0) {
        Some(Format::Binary)
    } else if ["<!doctype", "<html", "<?xml"].into_iter().any(opens) {
        Some(Format::Markup)
    } else {
        // A comment or a fence above it is then refused as JSON, and the file is not taken for CSV.
        let is_remark = |line: &&[u8]| [&b"//"[..], b"#", b"```"].iter().any(|mark| line.starts_with(mark));
        let remarks: usize = text.split_inclusive(|&byte| byte == b'\n').take_while(is_remark).map(<[u8]>::len).sum();
        is_json(&text[remarks..]).then_some(Format::Json)
    }
}

/// Names in brackets, as in `[id],[name]`, are not JSON.
fn is_json(text: &[u8]) -> bool {
    let Some((first, rest)) = text.split_first() else { return false };
    let second = rest.trim_ascii_start().first();
    matches!((first, second), (b'{', Some(b'"' | b'}')) | (b'[', Some(b'{' | b'[' | b']' | b'"' | b'-' | b'0'..=b'9')))
}
