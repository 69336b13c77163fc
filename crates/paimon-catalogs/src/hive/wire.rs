//! Thrift's values, without a schema.
//!
//! The metastore alters an object by replacing it. Keeping every field that it sent, those of later
//! versions too, means that we change only what we mean to.

use std::collections::BTreeMap;

use itertools::Itertools;
use paimon_format::Options;
use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TOutputProtocol,
    TSetIdentifier, TStructIdentifier, TType,
};
use thrift::{ProtocolErrorKind, new_protocol_error};

const MAX_DEPTH: u32 = 32;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    Bytes(Vec<u8>),
    List(TType, Vec<Value>),
    Set(TType, Vec<Value>),
    Map(TType, TType, Vec<(Value, Value)>),
    Struct(Struct),
}

/// Fields by their ids. One that is missing reads as empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Struct(pub BTreeMap<i16, Value>);

impl Struct {
    pub(super) fn with(mut self, id: i16, value: impl Into<Value>) -> Self {
        self.0.insert(id, value.into());
        self
    }

    /// Sets the field, or leaves it out.
    pub(super) fn with_optional(mut self, id: i16, text: Option<&str>) -> Self {
        self.0.remove(&id);
        self.0.extend(text.map(|text| (id, text.into())));
        self
    }

    pub(super) fn text(&self, id: i16) -> Option<&str> {
        self.0.get(&id)?.text()
    }

    pub(super) fn integer(&self, id: i16) -> Option<i64> {
        match *self.0.get(&id)? {
            Value::I32(number) => Some(number.into()),
            Value::I64(number) => Some(number),
            _ => None,
        }
    }

    pub(super) fn child(&self, id: i16) -> &Self {
        static EMPTY: Struct = Struct(BTreeMap::new());
        self.0.get(&id).and_then(Value::as_struct).unwrap_or(&EMPTY)
    }

    pub(super) fn children(&self, id: i16) -> impl Iterator<Item = &Self> {
        self.items(id).iter().filter_map(Value::as_struct)
    }

    pub(super) fn texts(&self, id: i16) -> Vec<String> {
        self.items(id)
            .iter()
            .filter_map(Value::text)
            .map_into()
            .collect()
    }

    /// A map of texts, in the order of its keys.
    pub(super) fn options(&self, id: i16) -> Options {
        let Some(Value::Map(_, _, pairs)) = self.0.get(&id) else {
            return Options::default();
        };
        let pairs = pairs
            .iter()
            .filter_map(|(key, value)| key.text().zip(value.text()));
        pairs.sorted().collect()
    }

    fn items(&self, id: i16) -> &[Value] {
        match self.0.get(&id) {
            Some(Value::List(_, items)) => items,
            _ => &[],
        }
    }

    pub(super) fn read(input: &mut dyn TInputProtocol, depth: u32) -> thrift::Result<Self> {
        let mut fields = BTreeMap::new();
        input.read_struct_begin()?;
        loop {
            let field = input.read_field_begin()?;
            let Some(id) = field.id.filter(|_| field.field_type != TType::Stop) else {
                return input.read_struct_end().map(|()| Self(fields));
            };
            fields.insert(id, Value::read(input, field.field_type, depth + 1)?);
            input.read_field_end()?;
        }
    }

    pub(super) fn write(&self, output: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        output.write_struct_begin(&TStructIdentifier::new(""))?;
        for (&id, value) in &self.0 {
            let (name, field_type) = (None, value.wire_type());
            output.write_field_begin(&TFieldIdentifier {
                name,
                field_type,
                id: Some(id),
            })?;
            value.write(output)?;
            output.write_field_end()?;
        }
        output.write_field_stop()?;
        output.write_struct_end()
    }
}

impl Value {
    fn text(&self) -> Option<&str> {
        match self {
            Self::Bytes(bytes) => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    fn as_struct(&self) -> Option<&Struct> {
        match self {
            Self::Struct(fields) => Some(fields),
            _ => None,
        }
    }

    fn wire_type(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::I8(_) => TType::I08,
            Self::I16(_) => TType::I16,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Bytes(_) => TType::String,
            Self::List(..) => TType::List,
            Self::Set(..) => TType::Set,
            Self::Map(..) => TType::Map,
            Self::Struct(_) => TType::Struct,
        }
    }

    fn read(input: &mut dyn TInputProtocol, kind: TType, depth: u32) -> thrift::Result<Self> {
        let invalid = |text: &str| new_protocol_error(ProtocolErrorKind::InvalidData, text);
        if depth > MAX_DEPTH {
            return Err(invalid("the answer is nested too deeply"));
        }
        let item = |input: &mut dyn TInputProtocol, kind| Self::read(input, kind, depth + 1);
        Ok(match kind {
            TType::Bool => Self::Bool(input.read_bool()?),
            TType::I08 => Self::I8(input.read_i8()?),
            TType::I16 => Self::I16(input.read_i16()?),
            TType::I32 => Self::I32(input.read_i32()?),
            TType::I64 => Self::I64(input.read_i64()?),
            TType::Double => Self::Double(input.read_double()?),
            TType::String => Self::Bytes(input.read_bytes()?),
            TType::Struct => Self::Struct(Struct::read(input, depth)?),
            TType::List => {
                let TListIdentifier { element_type, size } = input.read_list_begin()?;
                let items = (0..size).map(|_| item(input, element_type)).try_collect()?;
                input.read_list_end()?;
                Self::List(element_type, items)
            }
            TType::Set => {
                let TSetIdentifier { element_type, size } = input.read_set_begin()?;
                let items = (0..size).map(|_| item(input, element_type)).try_collect()?;
                input.read_set_end()?;
                Self::Set(element_type, items)
            }
            TType::Map => {
                let map = input.read_map_begin()?;
                let [key, value] =
                    [map.key_type, map.value_type].map(|it| it.unwrap_or(TType::String));
                let pairs = (0..map.size).map(|_| Ok((item(input, key)?, item(input, value)?)));
                let pairs = pairs.collect::<thrift::Result<_>>()?;
                input.read_map_end()?;
                Self::Map(key, value, pairs)
            }
            _ => return Err(invalid("the answer has a value of an unknown type")),
        })
    }

    fn write(&self, output: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        match self {
            Self::Bool(value) => output.write_bool(*value),
            Self::I8(value) => output.write_i8(*value),
            Self::I16(value) => output.write_i16(*value),
            Self::I32(value) => output.write_i32(*value),
            Self::I64(value) => output.write_i64(*value),
            Self::Double(value) => output.write_double(*value),
            Self::Bytes(value) => output.write_bytes(value),
            Self::Struct(fields) => fields.write(output),
            Self::List(kind, items) => {
                output.write_list_begin(&TListIdentifier::new(*kind, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(output))?;
                output.write_list_end()
            }
            Self::Set(kind, items) => {
                output.write_set_begin(&TSetIdentifier::new(*kind, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(output))?;
                output.write_set_end()
            }
            Self::Map(key, value, pairs) => {
                output.write_map_begin(&TMapIdentifier::new(*key, *value, pairs.len() as i32))?;
                for (key, value) in pairs {
                    key.write(output)?;
                    value.write(output)?;
                }
                output.write_map_end()
            }
        }
    }
}

macro_rules! into_value {
    ($($type:ty: $convert:expr;)*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )*};
}

into_value! {
    bool: Value::Bool;
    i16: Value::I16;
    i32: Value::I32;
    i64: Value::I64;
    Struct: Value::Struct;
    &str: |text: &str| Value::Bytes(text.into());
    &String: |text: &String| Value::from(text.as_str());
    &[String]: |texts: &[String]| Value::List(TType::String, texts.iter().map_into().collect());
    Vec<Struct>: |items: Vec<Struct>| Value::List(TType::Struct, items.into_iter().map_into().collect());
    &Options: |options: &Options| {
        let pairs = options.iter().map(|(key, value)| (key.into(), value.into()));
        Value::Map(TType::String, TType::String, pairs.collect())
    };
}
