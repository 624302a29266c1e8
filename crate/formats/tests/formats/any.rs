use quern_formats::any::{Any, MAX_DEPTH};
use quern_store::Code;

use crate::printed;

fn encoded(value: &Any) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.encode(&mut bytes);
    bytes
}

#[test]
fn every_kind_reads_back_and_prints() {
    let scalars = vec![
        Any::Null,
        Any::Boolean(true),
        Any::Integer(-7),
        Any::Double(f64::INFINITY),
        Any::Decimal { value: 150, scale: 2 },
        Any::Binary(&[0, b'a']),
        Any::Date(1),
        Any::Time(1),
        Any::Timestamp(0),
    ];
    let value = Any::Object(vec![("é\"", Any::Text("a\n")), ("list", Any::List(scalars))]);
    let bytes = encoded(&value);
    assert_eq!(Any::decode(&bytes).unwrap(), value);
    assert_eq!(
        printed(|out| value.write_text(out)),
        r#"{"é\"":"a\n","list":[null,true,-7,"inf",1.50,"\\x00a","1970-01-02","00:00:00.000001","1970-01-01T00:00:00"]}"#
    );
    for length in 0..bytes.len() {
        assert_eq!(Any::decode(&bytes[..length]).unwrap_err().code(), Code::Corrupt);
    }
}

#[test]
fn nesting_has_a_limit() {
    let nested = |depth| encoded(&(0..depth).fold(Any::Null, |inner, _| Any::List(vec![inner])));
    assert!(Any::decode(&nested(MAX_DEPTH)).is_ok());
    assert_eq!(Any::decode(&nested(MAX_DEPTH + 1)).unwrap_err().code(), Code::Limit);
}
