//! Inference, late widening and the options that bear on values.

use super::*;

/// Checks a column given as cells parted by `;`. A second column keeps blank cells from being blank lines.
#[track_caller]
fn column_with(cells: &str, options: &ImportOptions, expected: &str) {
    let csv: String = cells.split(';').map(|cell| format!("{cell}\t0\n")).collect();
    let (contents, _) = read_every_way(format!("a\tb\n{csv}"), options).unwrap();
    let values: Vec<&str> = contents.rows.iter().map(|row| row[0].as_deref().unwrap_or("∅")).collect();
    assert_eq!(format!("{}: {}", contents.fields[0].ty, values.join(";")), expected);
}

#[track_caller]
fn column(cells: &str, expected: &str) {
    column_with(cells, &ImportOptions::default(), expected);
}

#[test]
fn each_type_is_inferred() {
    column("true;False;TRUE", "boolean: true;false;true");
    column(
        "0;-12; 7 ;123456789012345678;-9223372036854775808",
        "integer: 0;-12;7;123456789012345678;-9223372036854775808",
    );
    column("1;2.50;-0.0;1e3;.5;NaN;-inf;−2", "double: 1.0;2.5;-0.0;1000.0;0.5;nan;-inf;-2.0");
    column(
        "0.30000000000000004;10.357019999999999;1.000000000000000056e-01",
        "double: 0.30000000000000004;10.357019999999999;0.1",
    );
    column("2024-02-29;2024/3/1;14 Mar 2024;March 15, 2024", "date: 2024-02-29;2024-03-01;2024-03-14;2024-03-15");
    column("03:04:05.250;3:04;12:00 AM", "time: 03:04:05.25;03:04:00;00:00:00");
    column(
        "2024-01-01;2024-01-01T10:00:00Z;2024-01-01 00:30:00.5+01:00",
        "timestamp: 2024-01-01 00:00:00;2024-01-01 10:00:00;2023-12-31 23:30:00.5",
    );
}

#[test]
fn digits_that_no_double_holds_make_a_decimal() {
    column("9007199254740993;0.5", "decimal(18,1): 9007199254740993.0;0.5");
    column("0.5;1;9007199254740993", "decimal(18,1): 0.5;1.0;9007199254740993.0");
    column("1;18446744073709551616", "decimal(38,0): 1;18446744073709551616");
    column("1e2;0.1234567890123456789", "decimal(38,19): 100.0000000000000000000;0.1234567890123456789");
}

#[test]
fn what_a_type_would_change_stays_text() {
    for cells in [
        "1;01;00417",
        "1.5;00.5",
        "+4915112345678",
        "1;1234567890123456789012345678901234567890",
        "1e300;9007199254740993",
        "1;1e999",
        "1;1e-999",
        "2024-01-01;2023-02-29",
        "2024-01-01 10:00:00;2024-01-01 10:00:00.123456789",
        "13/1/2024;1/13/2024",
        "1.2.10;2024.1.2",
        "true;1",
        "3:4",
    ] {
        column(cells, &format!("text: {cells}"));
    }
}

#[test]
fn a_late_text_gives_earlier_cells_their_spelling_back() {
    for cells in [
        "1;-0;NA; 2;1.50;1E5;-0.0;0.10000000000000001;NULL;9007199254740993;0.125",
        "TRUE;false;N/A;True",
        "10:00:00.500;9:30 PM;23:59:59",
        "2013-01-01;2013/1/2;3/4/2013;2013-01-01T10:00:00Z;2013-01-01 10:00:00.10+00:00;13/4/2013 5:00;2013-01-01T10:00:00-05:00",
    ] {
        column(&format!("{cells};x"), &format!("text: {cells};x"));
    }
    column_with("1,50;2;x", &options(|options| options.decimal = Some(",".into())), "text: 1,50;2;x");
}

#[test]
fn markers_are_null_except_among_text() {
    column("NA;;\"\";1;NULL", "integer: ∅;∅;∅;1;∅");
    column("NA;;\"\";ZA", "text: NA;∅;;ZA");
    column("NA;NA", "text: NA;NA");
    column(";", "text: ∅;∅");
    let nulls = options(|options| options.nulls = Some(vec!["-999".into(), "?".into()]));
    column_with("-999;\"?\";\"\";;1", &nulls, "integer: ∅;∅;∅;∅;1");
    column_with("NA;1;?", &nulls, "text: NA;1;∅");
}

#[test]
fn the_order_of_day_and_month_is_never_guessed() {
    column("3/4/2024;13/4/2024", "date: 2024-04-03;2024-04-13");
    column("3/4/2024;4/13/2024 1:00 PM", "timestamp: 2024-03-04 00:00:00;2024-04-13 13:00:00");
    refused("a,b\n1,1/1/2024\n2,3/4/2024\n3,5/4/2024\n", Code::Format, Some(3), "dateFormat");
    refused("a\n3/14/24\n", Code::Format, Some(2), "century");
    for (format, cells, expected) in [
        ("%d/%m/%Y", "3/4/2024;2024-05-06", "date: 2024-04-03;2024-05-06"),
        ("MM/DD/YY", "03/04/24 10:00;03/04/70", "timestamp: 2024-03-04 10:00:00;1970-03-04 00:00:00"),
        ("dd.MM.yyyy HH.mm", "03.04.2024 05.06", "timestamp: 2024-04-03 05:06:00"),
        ("%Y%m%d", "20240403;20240404", "date: 2024-04-03;2024-04-04"),
        ("%Y%m%d", "20240403;7", "integer: 20240403;7"),
    ] {
        column_with(cells, &options(|options| options.date_format = Some(format.into())), expected);
    }
    let wrong = options(|options| options.date_format = Some("day first".into()));
    check_error(Fixture::new().import("a\n1\n", &wrong).unwrap_err(), Code::Argument, None, "dateFormat");
}

#[test]
fn the_decimal_mark_is_never_guessed() {
    check("a;b\n3,50;1\n1,234;2\n", "a double|b integer / 3.5|1 / 1.234|2");
    refused("a;b\n1;1\n1,234;2\n", Code::Format, Some(3), "decimal: ','");
    check("a;b\n3,50;1.000\n1.234,5;2\n", "a double|b integer / 3.5|1000 / 1234.5|2");
    check(
        "a;tel\n1 234,5;612 345 678\n12 000;699 000 111\n",
        "a double|tel text / 1234.5|612 345 678 / 12000.0|699 000 111",
    );
    check("a,b\n\"1,234.50\",\"2,000\"\n3.5,7\n", "a double|b integer / 1234.5|2000 / 3.5|7");
    refused("a;b\n3,50;1.234\n", Code::Format, Some(2), "decimal: ','");
    refused("a;b\n1.234,5;2.5\n", Code::Format, Some(2), "decimal: ','");
    refused("a,b\n\"3,50\",1\n", Code::Format, Some(2), "decimal: ','");
    column("1,2;a,b", "text: 1,2;a,b");
    column_with(
        "1.234,5;1 000;3,50",
        &options(|options| options.decimal = Some(",".into())),
        "double: 1234.5;1000.0;3.5",
    );
    column_with("1,234;-1,000,000", &options(|options| options.decimal = Some(".".into())), "integer: 1234;-1000000");
}

#[test]
fn named_types_convert_but_do_not_round_exact_types() {
    column_with("007;2.0;NA", &typed(&[("A", "int")]), "integer: 7;2;∅");
    column_with("1.50;NA", &typed(&[("a", "text")]), "text: 1.50;NA");
    column_with("1.5;-12;1e-2", &typed(&[("a", "decimal(4, 2)")]), "decimal(4,2): 1.50;-12.00;0.01");
    column_with("yes;0", &typed(&[("a", "boolean")]), "boolean: true;false");
    for (ty, cell) in [
        ("integer", "2.5"),
        ("decimal(4,2)", "1.005"),
        ("decimal(4,2)", "100"),
        ("date", "2024-01-01 10:00"),
        ("date", "3/4/2024"),
    ] {
        let error = read_every_way(format!("a\n\n{cell}\n"), &typed(&[("a", ty)])).unwrap_err();
        check_error(error, Code::Conversion, Some(3), cell);
    }
    let error = Fixture::new().import("price\n1\n", &typed(&[("prize", "text")])).unwrap_err();
    check_error(error, Code::NotFound, None, "did you mean \"price\"");
    assert!(
        parse_type("decimal(39,1)").is_err() && parse_type("intger").unwrap_err().message().contains("\"integer\"?")
    );
}

#[test]
fn spellings_outlast_a_long_stream_and_leave_no_file() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut cells: Vec<String> =
        (0..150_000).map(|_| if random.u8(..9) == 0 { "NA".into() } else { random.i32(..).to_string() }).collect();
    cells.extend((0..20_000).map(|_| format!("{:.*}", random.usize(..5), random.f64() * 100.0)));
    cells.extend(["1e-3", "9007199254740993", "late"].map(String::from));
    // So little memory makes small chunks, which are written and must be read back.
    let fixture = Fixture::with(DatabaseOptions { memory_limit: 4 << 20, ..DatabaseOptions::default() });
    let plain = Fixture::new();
    fixture
        .import_in_blocks(format!("a\n{}\n", cells.join("\n")).as_bytes(), &ImportOptions::default(), 50_000)
        .unwrap();
    assert!(fixture.contents().rows.into_iter().flatten().eq(cells.into_iter().map(Some)));
    plain.import("a\n1\n", &ImportOptions::default()).unwrap();
    assert_eq!(block_on(fixture.directory.list()).unwrap().len(), block_on(plain.directory.list()).unwrap().len());
}
