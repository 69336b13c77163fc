//! The config file, which holds catalogs so that they need not be typed at each start.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use paimon_datafusion::SessionBuilder;
use serde::Deserialize;
use toml::{Table, Value};

use crate::failure::Failure;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    pub default_catalog: Option<String>,
    #[serde(default)]
    catalogs: BTreeMap<String, Value>,
    /// Each catalog's options, with dotted keys joined again.
    #[serde(skip)]
    flat: Vec<(String, Vec<(String, String)>)>,
}

impl Config {
    /// Without a `path`, reads the user's own file if there is one.
    pub fn read(path: Option<&Path>) -> Result<Self, Failure> {
        let Some(file) = path.map(Path::to_owned).or_else(usual_file) else {
            return Ok(Self::default());
        };
        let parsed = match std::fs::read_to_string(&file) {
            Err(cause) if path.is_none() && cause.kind() == ErrorKind::NotFound => {
                Ok(Self::default())
            }
            text => text.and_then(|text| Self::parse(&text).map_err(io::Error::other)),
        };
        let name = file.display().to_string();
        parsed.map_err(|cause| Failure::Input { name, cause })
    }

    pub fn add_catalogs(self, builder: SessionBuilder) -> SessionBuilder {
        let catalogs = self.flat.into_iter();
        catalogs.fold(builder, |builder, (name, options)| {
            builder.catalog(name, options)
        })
    }

    fn parse(text: &str) -> Result<Self, String> {
        // The parser's whole message would quote the line, which may hold a secret.
        let mut config: Self = toml::from_str(text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = 1 + before.filter(|&byte| byte == b'\n').count();
            format!("line {line}: {}", error.message())
        })?;
        for (name, table) in &config.catalogs {
            let mut options = Vec::new();
            let table = table.as_table().ok_or("it is a single value".into());
            table
                .and_then(|table| flatten("", table, &mut options))
                .map_err(|cause| format!("[catalogs.{name}] must hold options, but {cause}"))?;
            config.flat.push((name.clone(), options));
        }
        Ok(config)
    }
}

/// TOML reads `jdbc.user = …` as a table `jdbc`.
fn flatten(prefix: &str, table: &Table, options: &mut Vec<(String, String)>) -> Result<(), String> {
    for (key, value) in table {
        let key = format!("{prefix}{key}");
        match value {
            Value::Table(inner) => flatten(&format!("{key}."), inner, options)?,
            Value::String(text) => options.push((key, text.clone())),
            Value::Integer(number) => options.push((key, number.to_string())),
            Value::Boolean(flag) => options.push((key, flag.to_string())),
            _ => return Err(format!("'{key}' is not text; put its value in quotes")),
        }
    }
    Ok(())
}

fn usual_file() -> Option<PathBuf> {
    let folder = std::env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
    let folder = folder
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".config")));
    Some(folder?.join("paimon-sql/config.toml"))
}
