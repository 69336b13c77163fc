//! The keys of `SET`.
//!
//! As in Flink, any key may be set. It is one of the session's own, a `datafusion.*` option, or a
//! table option: for every table, or as `paimon.<catalog>.<database>.<table>.<key>` for some. Keys
//! that only tune Flink's runtime are kept and have no effect.

use std::collections::BTreeMap;

use flink_casts::Zone;
use itertools::Itertools;
use paimon_core::TableName;
use paimon_format::Options;

use super::error::SessionError;
use crate::Result;
use paimon_core::near::nearest;

const TIME_ZONE: &str = "table.local-time-zone";
pub(super) const DATAFUSION: &str = "datafusion.";
const DATAFUSION_PARSER: &str = "datafusion.sql_parser.";
const SOME_TABLES: &str = "paimon.";

/// Flink's keys that change results, and the values that are implemented.
const CHOICES: &[(&str, &[&str])] = &[
    (
        "execution.runtime-mode",
        &["batch", "streaming", "automatic"],
    ),
    ("table.sql-dialect", &["default"]),
    ("table.exec.legacy-cast-behaviour", &["disabled"]),
    ("table.exec.sink.not-null-enforcer", &["error", "drop"]),
    (
        "table.exec.sink.type-length-enforcer",
        &["ignore", "trim_pad"],
    ),
    ("table.dynamic-table-options.enabled", &["true"]),
    ("table.column-expansion-strategy", &[""]),
    ("table.legacy-nested-row-nullability", &["false"]),
];

/// The keys under these are never table options.
const ENGINE_PREFIXES: &[&str] = &[
    DATAFUSION,
    SOME_TABLES,
    "execution.",
    "odps.",
    "pipeline.",
    "sql-client.",
    "table.",
];

#[derive(Clone, Debug)]
pub(super) struct Settings {
    values: BTreeMap<String, String>,
    zone: Zone,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            values: BTreeMap::new(),
            zone: system_zone(),
        }
    }
}

impl Settings {
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(k, v)| (k.as_str(), v.as_str()))
    }

    pub(super) fn zone(&self) -> Zone {
        self.zone
    }

    pub(super) fn set(&mut self, key: String, value: String) -> Result<()> {
        check_choice(&key, &value)?;
        if key.starts_with(DATAFUSION_PARSER) {
            return Err(SessionError::FixedSetting { key }.into());
        }
        if key == TIME_ZONE {
            self.zone = match value.as_str() {
                "default" => system_zone(),
                name => Zone::parse(name)?,
            };
        }
        let option = table_scope(&key).map_or(key.as_str(), |(_, option)| option);
        Options::from_iter([(option, &value)]).validate()?;
        self.values.insert(key, value);
        Ok(())
    }

    pub(super) fn reset(&mut self, key: &str) {
        self.values.remove(key);
        if key == TIME_ZONE {
            self.zone = system_zone();
        }
    }

    pub(super) fn datafusion_options(&self) -> impl Iterator<Item = (&str, &str)> {
        self.iter().filter(|(key, _)| key.starts_with(DATAFUSION))
    }

    /// The options for every table, overridden by those for this one.
    pub(super) fn table_options(&self, catalog: &str, name: &TableName) -> Options {
        let for_all = self
            .iter()
            .filter(|(key, _)| !ENGINE_PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
        let for_this = self.iter().filter_map(|(key, value)| {
            let (scope, option) = table_scope(key)?;
            let mut parts = scope
                .into_iter()
                .zip([catalog, &name.database, &name.table]);
            parts
                .all(|(pattern, part)| pattern == "*" || pattern == part)
                .then_some((option, value))
        });
        for_all.chain(for_this).collect()
    }
}

/// The key with an effect that `key`, which has none, looks like a misspelling of.
pub(super) fn misspelled(key: &str) -> Option<&'static str> {
    let key = table_scope(key).map_or(key, |(_, option)| option);
    let known = || {
        let table_options = paimon_format::options::declared().map(|option| option.key);
        let choices = CHOICES.iter().map(|(key, _)| *key);
        choices.chain([TIME_ZONE]).chain(table_options)
    };
    nearest(key, known()).filter(|_| known().all(|known| known != key))
}

/// The catalog, database and table that a key is limited to, and the table option that it sets.
fn table_scope(key: &str) -> Option<([&str; 3], &str)> {
    let parts = key.strip_prefix(SOME_TABLES)?.splitn(4, '.');
    let (catalog, database, table, option) = parts.collect_tuple()?;
    Some(([catalog, database, table], option))
}

fn check_choice(key: &str, value: &str) -> Result<(), SessionError> {
    match CHOICES.iter().find(|(known, _)| *known == key) {
        Some((_, choices)) if !choices.contains(&value.to_lowercase().as_str()) => {
            Err(SessionError::UnsupportedSetting {
                key: key.into(),
                value: value.into(),
                supported: choices.iter().map(|c| format!("'{c}'")).join(" or "),
            })
        }
        _ => Ok(()),
    }
}

fn system_zone() -> Zone {
    let parsed = |name: String| Zone::parse(name.trim_start_matches(':')).ok();
    let from_environment = std::env::var("TZ").ok().and_then(parsed);
    from_environment
        .or_else(|| parsed(iana_time_zone::get_timezone().ok()?))
        .unwrap_or(Zone::UTC)
}
