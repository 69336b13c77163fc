//! Types, as SQL and schema files spell them. What parses must print as text that parses again.
#![no_main]

use paimon_format::{DataType, TableSchema};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    if let Ok(parsed) = flink_sql::parse_type(&text) {
        flink_sql::parse_type(&parsed.to_string()).unwrap();
    }
    if let Some(parsed) = DataType::parse_atomic(&text) {
        drop(parsed.to_arrow());
        assert_eq!(DataType::parse_atomic(&parsed.to_string()), Some(parsed));
    }
    if let Ok(schema) = TableSchema::from_json(data) {
        drop(paimon_format::arrow_schema(&schema.fields));
        let again = TableSchema::from_json(&schema.to_json().unwrap()).unwrap();
        assert_eq!(again.fields, schema.fields);
    }
});
