//! Delimiters, headers, quotes and bad lines.

use super::*;

const PEOPLE: &str = "id integer|name text / 1|é / 2|b";

#[test]
fn one_table_in_many_dresses() {
    for csv in [
        "id,name\n1,é\n2,b\n",
        "id,name\r\n1,é\r\n2,b",
        "id,name\r1,é\r2,b\r",
        "\u{feff}id;name\n1;é\r\n2;b\n",
        "id\tname\n1\té\n2\tb\n",
        "id|name\n1|é\n2|b\n",
        "\"id\",\"name\"\r\n\"1\",\"é\"\r\n\"2\",\"b\"\r\n",
        "id, name\n1, é\n2, \"b\"\n",
        "id, name\n1, é\n2,\"b\"\n",
        "\n\n id ,name\n\n1,é\n  \r\n2,b\n\n\n",
        "sep=;\r\nid;name\r\n1;é\r\n2;b\r\n",
        "Staff\nid,name\n1,é\n2,b\n",
        "Staff,\n,\nid,name\n1,é\n2,b\n",
        "# made, by, a, tool\nid,name\n1,é\n2,b\n",
    ] {
        check(csv, PEOPLE);
    }
}

#[test]
fn a_title_is_reported_and_a_short_header_is_not_a_title() {
    let (_, skipped) = read_every_way("\nStaff list\n\nid,name\n1,a\n", &ImportOptions::default()).unwrap();
    assert_eq!(skipped, [SkippedLine { line: 2, cause: "\"Staff list\" is a title above the header".into() }]);
    refused("a,b\n1,2,3\n4,5,6\n", Code::Format, Some(2), "3 fields where 2");
    refused("full name\nSmith, John\nDoe, Jane\n", Code::Format, Some(2), "delimiter");
    refused("first name,city\nAnn,Paris,FR\nBo,Rome,IT\n", Code::Format, Some(2), "3 fields");
}

#[test]
fn headers_are_told_from_rows() {
    check("\u{feff}1,a\n2,b\n", "column0 integer|column1 text / 1|a / 2|b");
    check("a,b\nc,d\n", "a text|b text / c|d");
    check("land,2019,2020\nx,1,2\n", "land text|2019 integer|2020 integer / x|1|2");
    check(
        "a,A,,a_1,column2\n1,2,3,4,5\n",
        "a integer|A_2 integer|column2_1 integer|a_1 integer|column2 integer / 1|2|3|4|5",
    );
    check("Who,,What,\na,b,c,d\nx,y,1,2\n", "a text|b text|c integer|d integer / x|y|1|2");
    check("tags\na|b\nc|d\n", "tags text / a|b / c|d");
    check("[id],[name]\n1,a\n", "[id] integer|[name] text / 1|a");
    check_with("1,2\n3,4\n", &options(|options| options.header = Some(true)), "1 integer|2 integer / 3|4");
    check_with("a\nb\n", &options(|options| options.header = Some(false)), "column0 text / a / b");
    check_with("a:b\nx,y:3\n", &options(|options| options.delimiter = Some(":".into())), "a text|b integer / x,y|3");
}

#[test]
fn no_rows_is_no_error() {
    check("a,b\n", "a text|b text");
    check_with("", &typed(&[("a", "date")]), "a date");
    let fixture = Fixture::new();
    check_error(fixture.import("\n", &ImportOptions::default()).unwrap_err(), Code::Argument, None, "no columns");
    fixture.import("a\n1\n", &ImportOptions::default()).unwrap();
    assert_eq!(fixture.import("", &appending()).unwrap().rows, 0);
    assert_eq!(fixture.contents().summary(), "a integer / 1");
}

#[test]
fn quotes_matter_only_at_the_start_of_a_field() {
    check(
        "a,b\n\"x,\r\ny\",\"say \"\"é\"\"\"\n5\" nail,\"\n\"\n\"1\"st,\"\"\"\"\n\"p\" ,\"\"\nq\"\"r,\n",
        "a text|b text / x,\r\ny|say \"é\" / 5\" nail|\n / \"1\"st|\" / p| / q\"\"r|∅",
    );
    refused("a,b\n1,2\n3,\"x\n4,y\n", Code::Format, Some(3), "never closed");
    refused("a,b\n1,\"x\n2,\"y\"\n3,z\n", Code::Format, Some(2), "middle of a field");
}

#[test]
fn a_blank_line_is_a_row_only_with_one_column() {
    check("a\n1\n\n2\n", "a integer / 1 / ∅ / 2");
    let (contents, skipped) = read_every_way("a,b\n1,2\n\n,\n , \n,,,\n3,4", &ImportOptions::default()).unwrap();
    assert_eq!(contents.summary(), "a integer|b integer / 1|2 / 3|4");
    assert_eq!(skipped.iter().map(|skipped| skipped.line).collect::<Vec<_>>(), [4, 5, 6]);
    check_with(
        "a,b\n1,2\n\n,\n",
        &options(|options| options.keeps_empty_rows = true),
        "a integer|b integer / 1|2 / ∅|∅",
    );
}

#[test]
fn delimiters_at_the_ends_of_lines_make_no_column() {
    for csv in ["a;b;\r\n1;x;\r\n2;;\r\n", "a,b,,\n1,x,,\n2,,,\n", "a,b\n1,x,\n2,,\n"] {
        check(csv, "a integer|b text / 1|x / 2|∅");
    }
    let late = format!("a,b,,\n{}2,y,,7\n", "1,x,,\n".repeat(300));
    let fixture = Fixture::new();
    let names: Vec<_> =
        fixture.import(&late, &ImportOptions::default()).unwrap().fields.into_iter().map(|field| field.name).collect();
    assert_eq!(names, ["a", "b", "column2", "column3"]);
    assert_eq!(fixture.contents().rows[300][3].as_deref(), Some("7"));
}

#[test]
fn a_ragged_line_is_placed_or_skipped() {
    let csv = "a,b\n1,\"x\ny\"\n2\n3,z\nq,r,s\n4,w";
    let error = read_every_way(csv, &options(|options| options.source = Some("in.csv".into()))).unwrap_err();
    assert_eq!((error.place().file.as_deref(), error.place().column), (Some("in.csv"), Some(2)));
    check_error(error, Code::Format, Some(4), "in.csv, line 4: the line has 1 field where 2");

    let skipping = options(|options| options.bad_lines = BadLines::Skip);
    let (contents, skipped) = read_every_way(csv, &skipping).unwrap();
    assert_eq!(contents.summary(), "a integer|b text / 1|x\ny / 3|z / 4|w");
    assert_eq!(skipped.iter().map(|skipped| skipped.line).collect::<Vec<_>>(), [4, 6]);

    let imported = Fixture::new().import(format!("a,b\n{}", "1,2\n3,4\n5\n".repeat(500)), &skipping).unwrap();
    assert_eq!((imported.rows, imported.skipped_count, imported.skipped.len()), (1000, 500, 100));

    // The `y` of the skipped line does not make its column text.
    let skipping = ImportOptions { bad_lines: BadLines::Skip, ..typed(&[("a", "integer")]) };
    check_with("a,b\n1,2\nx,y\n3,4\n", &skipping, "a integer|b integer / 1|2 / 3|4");
}

#[test]
fn other_encodings_and_formats_are_named() {
    refused(b"a,b\n1,2\n3,caf\xe9\n", Code::Format, Some(3), "encoding");
    refused(b"caf\xe9\n1\n", Code::Format, Some(1), "encoding");
    let refused = |bytes: &[u8], code, line, words| {
        check_error(Fixture::new().import(bytes, &ImportOptions::default()).unwrap_err(), code, line, words)
    };
    refused(b"\xff\xfea\0\n\0", Code::Format, Some(1), "utf-16le");
    for (bytes, words) in [
        (&b"QUERNQTX\0\0"[..], "attach"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"\xd0\xcf\x11\xe0", "xls"),
        (b"<!DOCTYPE html>", "HTML"),
    ] {
        refused(bytes, Code::Unsupported, None, words);
    }
}

#[test]
fn an_endless_record_meets_the_limit() {
    struct Endless(&'static [u8]);

    #[async_trait(?Send)]
    impl ByteStream for Endless {
        async fn read(&mut self, into: &mut Vec<u8>, wanted: usize) -> Result<usize> {
            let before = into.len();
            into.extend_from_slice(std::mem::take(&mut self.0));
            into.resize(into.len() + wanted, b'x');
            Ok(into.len() - before)
        }
    }

    for (start, line) in [(&b""[..], 1), (b"a,b\n1,2\n3,4\n5,\"\n", 4), (b"a,b\n", 2)] {
        let (database, options) = (Fixture::new().database, ImportOptions::default());
        let error =
            block_on(import_bytes(&database, "t", &mut Endless(start), &options, call(2), &|_| {})).unwrap_err();
        check_error(error, Code::Limit, Some(line), "32 MiB");
    }
}
