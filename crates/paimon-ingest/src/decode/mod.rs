//! Turns a message into an [`Event`]. A decoder knows nothing of sources, nor of tables.

mod canal;
mod connect;
mod debezium;
mod maxwell;
mod mongodb;
mod mysql;
mod schemas;

use std::str::FromStr;

use self::schemas::Schemas;
use crate::error::{BadEvent, Failure};
use crate::{Change, Error, Event, json};

/// The format of change events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// `debezium-json`, with or without schemas, from MySQL, PostgreSQL or MongoDB.
    Debezium,
    /// `canal-json`.
    Canal,
    /// `maxwell-json`.
    Maxwell,
    /// `json`: each object is a row to insert.
    Json,
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "debezium-json" => Ok(Self::Debezium),
            "canal-json" => Ok(Self::Canal),
            "maxwell-json" => Ok(Self::Maxwell),
            "json" => Ok(Self::Json),
            _ => Err(Failure::UnknownFormat(name.into()).into()),
        }
    }
}

/// `None` for a message that changes no row, such as a heartbeat.
type Decoded<'a> = Result<Option<Event<'a>>, BadEvent>;

pub struct Decoder {
    format: Format,
    schemas: Schemas,
    /// The key of the message before, if that was a delete.
    deleted_key: Option<String>,
}

impl Decoder {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            schemas: Schemas::default(),
            deleted_key: None,
        }
    }

    pub fn decode<'a>(&mut self, key: Option<&'a str>, value: &'a str) -> Decoded<'a> {
        let key = key.filter(|key| key.trim() != "null");
        let deleted_key = self.deleted_key.take();
        let is_tombstone = value.trim() == "null";
        let event = match (self.format, key) {
            // Such a tombstone is only there to let Kafka forget the key.
            _ if is_tombstone && key == deleted_key.as_deref() => None,
            (Format::Debezium, _) => debezium::decode(key, value, &mut self.schemas)?,
            (Format::Json, Some(key)) if is_tombstone => {
                Some(Event::new([Change::Delete(json::object(key)?)]))
            }
            _ if is_tombstone => None,
            (Format::Canal, _) => canal::decode(value, &mut self.schemas)?,
            (Format::Maxwell, _) => maxwell::decode(value)?,
            (Format::Json, _) => {
                let key = key.map(json::object).transpose()?.unwrap_or_default();
                let event = Event::new([Change::Insert(json::object(value)?)]);
                Some(event.with_key(key.0.into_iter().map(|(name, _)| name)))
            }
        };
        if let Some([Change::Delete(_)]) = event.as_ref().map(|event| &event.changes[..]) {
            self.deleted_key = key.map(str::to_owned);
        }
        Ok(event)
    }
}
