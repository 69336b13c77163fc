//! Session options: `catalog`, `schema`, and the keys of `SET`.
//!
//! `arrow-flight` lacks their messages, which are declared here as in Arrow's `Flight.proto`.

use std::collections::BTreeMap;

use flink_sql::{quote_identifier, quote_literal};
use prost::{Message, Oneof};

use super::Call;

const CATALOG: &str = "catalog";
const SCHEMA: &str = "schema";
const INVALID_VALUE: Code = Code { value: 2 };
pub(super) const CLOSED: Code = Code { value: 1 };

/// `SetSessionOptionsRequest`, and `GetSessionOptionsResult` too. Its keys are in order, so
/// `catalog` is set before `schema`.
#[derive(Clone, PartialEq, Message)]
pub(super) struct SetOptions {
    #[prost(btree_map = "string, message", tag = "1")]
    options: BTreeMap<String, OptionValue>,
}

/// Without a value, the option is reset.
#[derive(Clone, PartialEq, Message)]
struct OptionValue {
    #[prost(oneof = "Value", tags = "1, 2, 3, 4, 5")]
    value: Option<Value>,
}

#[derive(Clone, PartialEq, Oneof)]
enum Value {
    #[prost(string, tag = "1")]
    Text(String),
    #[prost(bool, tag = "2")]
    Flag(bool),
    #[prost(sfixed64, tag = "3")]
    Integer(i64),
    #[prost(double, tag = "4")]
    Real(f64),
    /// A list of strings, which no option takes.
    #[prost(bytes, tag = "5")]
    List(Vec<u8>),
}

/// `SetSessionOptionsResult`.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Refused {
    #[prost(btree_map = "string, message", tag = "1")]
    errors: BTreeMap<String, Code>,
}

/// `SetSessionOptionsResult.Error` and `CloseSessionResult`, which each hold one enum.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Code {
    #[prost(int32, tag = "1")]
    value: i32,
}

impl Call {
    pub(super) async fn set_options(&self, request: SetOptions) -> Refused {
        let mut errors = BTreeMap::new();
        for (key, option) in request.options {
            let is_set = match statement(&key, option.value) {
                Some(sql) => self.client.session.execute(&sql, None).await.is_ok(),
                None => false,
            };
            if !is_set {
                errors.insert(key, INVALID_VALUE);
            }
        }
        Refused { errors }
    }

    pub(super) fn options(&self) -> SetOptions {
        let (catalog, database) = self.client.session.current();
        let mut settings = self.client.session.settings();
        settings.set(CATALOG, catalog);
        settings.set(SCHEMA, database);
        let options = settings.iter().map(|(key, text)| {
            let value = Some(Value::Text(text.clone()));
            (key.clone(), OptionValue { value })
        });
        let options = options.collect();
        SetOptions { options }
    }
}

fn statement(key: &str, value: Option<Value>) -> Option<String> {
    let text = match value {
        None if key == CATALOG || key == SCHEMA => return None,
        None => return Some(format!("RESET {}", quote_literal(key))),
        Some(Value::Text(text)) => text,
        Some(Value::Flag(flag)) => flag.to_string(),
        Some(Value::Integer(number)) => number.to_string(),
        Some(Value::Real(number)) => number.to_string(),
        Some(Value::List(_)) => return None,
    };
    Some(match key {
        CATALOG => format!("USE CATALOG {}", quote_identifier(&text)),
        SCHEMA => format!("USE {}", quote_identifier(&text)),
        _ => format!("SET {} = {}", quote_literal(key), quote_literal(&text)),
    })
}
