use quern_formats::text::*;

use crate::printed;

#[test]
fn the_calendar_agrees_with_counting_days() {
    let mut days = days_from_civil(-801, 1, 1);
    for year in -801..2402 {
        let february = if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) { 29 } else { 28 };
        for (month, length) in (1..).zip([31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]) {
            assert_eq!(checked_days(year, month, length + 1), None);
            for day in 1..=length {
                assert_eq!(checked_days(year, month, day), Some(days));
                assert_eq!(civil_from_days(days), (year, month, day));
                days += 1;
            }
        }
    }
    assert_eq!((days_from_civil(1970, 1, 1), iso_weekday(0)), (0, 4));
    assert_eq!(civil_from_days(i64::from(i32::MAX) - 1), (5_881_580, 7, 10));
    assert_eq!(civil_from_days(2 - (1 << 31)), (-5_877_641, 6, 25));
}

#[test]
fn timestamps_parse_and_print() {
    for (text, expected) in [
        ("2019-01-10", "2019-01-10 00:00:00"),
        ("2019/1/2 3:04", "2019-01-02 03:04:00"),
        ("2019-01-10T03:04:05.250Z", "2019-01-10 03:04:05.25"),
        ("2019-01-01 00:30:00+01:00", "2018-12-31 23:30:00"),
        ("1969-12-31 23:59:59.9999999-0230", "1970-01-01 02:29:59.999999"),
        ("-000043-03-15T00:00:00", "0044-03-15 (BC) 00:00:00"),
    ] {
        let micros = parse_timestamp(text.as_bytes()).unwrap();
        assert_eq!(printed(|out| write_timestamp(out, micros, Spelling::Sql)), expected);
    }
    for text in ["", "2019-02-29", "2019-01-10T", "2019-01-10 25:00", "2019-01-10 10:00x", "400000-01-01", "2019-01/10"]
    {
        assert_eq!(parse_timestamp(text.as_bytes()), None, "{text}");
    }
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let micros = random.i64(-1 << 62..1 << 62) >> random.u32(..20);
        for spelling in [Spelling::Sql, Spelling::Iso] {
            assert_eq!(parse_timestamp(printed(|out| write_timestamp(out, micros, spelling)).as_bytes()), Some(micros));
        }
    }
}

#[test]
fn doubles_print_shortest_and_read_back() {
    for text in ["1.0", "-0.0", "0.0001", "1e-05", "1.5e+16", "9999999999999998.0", "5e-324", "1e+100", "-inf", "nan"] {
        assert_eq!(printed(|out| write_double(out, parse_double(text.as_bytes()).unwrap())), text);
    }
    let mut random = fastrand::Rng::with_seed(2);
    for value in (0..20_000).map(|_| f64::from_bits(random.u64(..))).filter(|value| !value.is_nan()) {
        assert_eq!(parse_double(printed(|out| write_double(out, value)).as_bytes()), Some(value));
    }
}

#[test]
fn integers_and_decimals_keep_to_their_range() {
    assert_eq!(parse_integer(b"-9223372036854775808"), Some(i64::MIN));
    assert_eq!(parse_integer(b"+0009223372036854775807"), Some(i64::MAX));
    for text in ["9223372036854775808", "18446744073709551617", "", "-", "1.0"] {
        assert_eq!(parse_integer(text.as_bytes()), None);
    }
    for (text, expected) in
        [("1.005", "1.01"), ("-.005", "-0.01"), ("0.0004", "0.00"), ("12e1", "120.00"), ("0e99", "0.00")]
    {
        assert_eq!(printed(|out| write_decimal(out, parse_decimal(text.as_bytes(), 5, 2).unwrap(), 2)), expected);
    }
    for text in ["999.995", "1e40", ".", "1e", "nan"] {
        assert_eq!(parse_decimal(text.as_bytes(), 5, 2), None);
    }
}
