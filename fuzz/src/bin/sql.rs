//! Scripts and statements.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let script = String::from_utf8_lossy(data);
    assert_eq!(flink_sql::lexemes(&script).collect::<String>(), script);
    let split = flink_sql::split(&script);
    for piece in split.statements.iter().chain(&split.rest) {
        assert!(script[piece.offset..].starts_with(piece.text));
        drop(flink_sql::parse(piece.text).map_err(|error| error.to_string()));
    }
});
