//! Seeded tables written and read back, and damaged files.

use fastrand::Rng;
use quern_formats::text::{write_date, write_double, write_time, write_timestamp};

use super::*;
use crate::export::{CsvExportOptions, csv_export};

const KINDS: [&str; 8] = ["text", "integer", "double", "boolean", "date", "time", "timestamp", "decimal(38,4)"];

/// A cell as its type prints it.
fn cell(random: &mut Rng, kind: &str) -> String {
    const PIECES: [&str; 14] = ["a", "é", "東京", "\"", "\"\"", ",", ";", "\t", "\n", "\r", "\r\n", " ", "NA", "=1"];
    let mut out = Vec::new();
    match kind {
        "text" => return (0..random.usize(..4).pow(3)).map(|_| PIECES[random.usize(..PIECES.len())]).collect(),
        "integer" => return (random.i64(..) >> random.u32(..64)).to_string(),
        "boolean" => return random.bool().to_string(),
        "double" if random.bool() => write_double(&mut out, (random.f64() - 0.5) * 10f64.powi(random.i32(-5..17))),
        "double" => write_double(&mut out, f64::from_bits(random.u64(..))),
        "date" => write_date(&mut out, random.i64(-700_000..2_900_000), Spelling::Sql),
        "time" => write_time(&mut out, random.i64(0..86_400_000) * 1000),
        "timestamp" => write_timestamp(&mut out, random.i64(-1 << 55..1 << 57), Spelling::Sql),
        _ => return format!("{}1.{:04}", random.u64(1 << 63..), random.u32(..10_000)),
    }
    String::from_utf8(out).unwrap()
}

/// A table with a column of each kind in some order, and its text.
fn table(random: &mut Rng, rows: usize) -> (Contents, String) {
    let mut kinds = KINDS.repeat(2);
    random.shuffle(&mut kinds);
    kinds.truncate(random.usize(1..10));
    let fields =
        kinds.iter().enumerate().map(|(index, kind)| Field::new(format!("c{index}"), parse_type(kind).unwrap()));
    let mut contents = Contents { fields: fields.collect(), rows: Vec::new() };
    // The last row settles every type.
    for row in 1..=rows {
        let cells = kinds.iter().map(|&kind| match kind {
            "text" if row == rows => Some("x".into()),
            _ => (row == rows || random.u8(..5) > 0).then(|| cell(random, kind)),
        });
        contents.rows.push(cells.collect());
    }
    let (delimiter, newline) = ([",", "\t", ";", "|"][random.usize(..4)], ["\n", "\r\n", "\r"][random.usize(..3)]);
    let names: Vec<Option<String>> = contents.fields.iter().map(|field| Some(field.name.clone())).collect();
    let mut csv = String::new();
    for row in std::iter::once(&names).chain(&contents.rows) {
        let fields = row.iter().map(|cell| match cell {
            None => String::new(),
            Some(text)
                if text.starts_with(['"', ' '])
                    || text.contains([',', '\t', ';', '\r', '\n'])
                    || text.is_empty()
                    || random.u8(..9) == 0 =>
            {
                format!("\"{}\"", text.replace('"', "\"\""))
            }
            Some(text) => text.clone(),
        });
        csv += &(fields.collect::<Vec<_>>().join(delimiter) + newline);
    }
    (contents, csv)
}

fn export(fixture: &Fixture, options: &CsvExportOptions) -> String {
    let (fields, cursor) = fixture.scan();
    let mut export = csv_export(cursor, &fields, options, call(2)).unwrap();
    let pieces = std::iter::from_fn(|| block_on(futures::TryStreamExt::try_next(&mut export)).unwrap());
    String::from_utf8(pieces.inspect(|piece| assert!(!piece.is_empty())).flatten().collect()).unwrap()
}

#[test]
fn tables_survive_import_and_export() {
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let rows = if seed == 0 { 30_000 } else { random.usize(1..200) };
        let (expected, csv) = table(&mut random, rows);
        let fixture = Fixture::new();
        let keeping = |mode| ImportOptions { mode, keeps_empty_rows: true, ..ImportOptions::default() };
        fixture.import_in_blocks(csv.as_bytes(), &keeping(WriteMode::Create), random.usize(..20 * rows)).unwrap();
        assert_eq!(fixture.contents(), expected, "seed {seed}");

        let exported = export(&fixture, &CsvExportOptions { raw: true, ..CsvExportOptions::default() });
        fixture.import(&exported, &keeping(WriteMode::Replace)).unwrap();
        assert_eq!(fixture.contents(), expected, "seed {seed}");
        fixture.import(&exported, &keeping(WriteMode::Append)).unwrap();
        assert_eq!(fixture.contents().rows[rows..], expected.rows, "seed {seed}");
    }
}

#[test]
fn damaged_files_give_one_outcome_however_they_are_cut() {
    const DAMAGE: &[u8] = b"\"\"\",;\t\r\n 0.-e:/TZx";
    for seed in 0..600 {
        let mut random = Rng::with_seed(seed);
        let mut bytes = table(&mut random, 12).1.into_bytes();
        for _ in 0..random.usize(1..6) {
            let at = random.usize(..bytes.len());
            if bytes[at].is_ascii() {
                bytes.splice(at..at + random.usize(..2), random.choice(DAMAGE).copied());
            }
        }
        let options =
            options(|options| options.bad_lines = if random.bool() { BadLines::Skip } else { BadLines::Error });
        let whole = read_in_blocks(&bytes, &options, 1 << 20);
        assert!(whole.as_ref().err().is_none_or(|error| error.code() == Code::Format), "seed {seed}: {whole:?}");
        let cut = read_in_blocks(&bytes, &options, random.usize(..100));
        assert_eq!(format!("{cut:?}"), format!("{whole:?}"), "seed {seed}");
    }
}

#[test]
fn exported_text_is_not_run_as_a_formula() {
    let fixture = Fixture::new();
    fixture.import("=a,b\n=1+1,-1\n\" @x\",\n\"\",2\n\"-\"\"\",3\n", &ImportOptions::default()).unwrap();
    let guarded = "\"'=a\",b\n\"'=1+1\",-1\n\"' @x\",\n\"\",2\n\"'-\"\"\",3\n";
    assert_eq!(export(&fixture, &CsvExportOptions::default()), guarded);
    let raw = CsvExportOptions { raw: true, header: false, delimiter: "\t".into() };
    assert_eq!(export(&fixture, &raw), "=1+1\t-1\n\" @x\"\t\n\"\"\t2\n\"-\"\"\"\t3\n");
}
