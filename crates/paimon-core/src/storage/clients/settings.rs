//! Finds one store's options among a catalog's.
//!
//! Paimon, Hadoop and pypaimon spell one option in several ways: `s3.access-key`,
//! `fs.s3a.access.key`, `hadoop.fs.s3a.access.key`. So case and punctuation don't count.

use std::time::Duration;

use paimon_format::Options;
use paimon_format::options::OptionValue;
use url::Url;

use super::{Result, SetupError};

/// Reads an environment variable.
pub(super) type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Parts of the names of options that change who writes, or how data is kept or travels. Such an
/// option is refused unless it is obeyed. The others only tune Hadoop's clients.
const WEIGHTY: [&str; 5] = ["encryption", "assumedrole", "proxy", "acl", "storageclass"];

/// An option or an environment variable that is set.
#[derive(Clone)]
pub(super) struct Setting {
    key: String,
    pub value: String,
}

pub(super) struct Settings<'a> {
    prefix: &'static str,
    /// By their bare names. Later ones win.
    options: Vec<(String, Setting)>,
    variables: Variables<'a>,
}

impl<'a> Settings<'a> {
    /// `narrow` cuts the name of an option that is for this bucket or account alone.
    pub(super) fn new(
        prefixes: &[&'static str],
        options: &Options,
        variables: Variables<'a>,
        narrow: impl Fn(&str) -> Option<&str>,
    ) -> Self {
        let (mut general, mut specific) = (Vec::new(), Vec::new());
        for (key, value) in options.iter().filter(|(_, value)| !value.trim().is_empty()) {
            let name = key.strip_prefix("hadoop.").unwrap_or(key);
            let name = name.strip_prefix("fs.").unwrap_or(name);
            let Some(name) = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)) else {
                continue;
            };
            let (key, value) = (key.clone(), value.trim().into());
            match narrow(name) {
                Some(name) => specific.push((bare(name), Setting { key, value })),
                None if name.starts_with("bucket.") => {}
                None => general.push((bare(name), Setting { key, value })),
            }
        }
        Self {
            prefix: prefixes.first().copied().unwrap_or_default(),
            options: [general, specific].concat(),
            variables,
        }
    }

    /// How errors spell the prefix, if not as the first one.
    pub(super) fn shown_as(self, prefix: &'static str) -> Self {
        Self { prefix, ..self }
    }

    pub(super) fn option(&self, names: &[&str]) -> Option<Setting> {
        let mut options = self.options.iter().rev();
        let found = options.find(|(name, _)| names.iter().any(|wanted| bare(wanted) == *name));
        found.map(|(_, setting)| setting.clone())
    }

    pub(super) fn variable(&self, names: &[&str]) -> Option<Setting> {
        names.iter().find_map(|&name| {
            let (key, value) = (name.into(), (self.variables)(name)?.trim().to_owned());
            (!value.is_empty()).then_some(Setting { key, value })
        })
    }

    pub(super) fn either(&self, options: &[&str], variables: &[&str]) -> Option<Setting> {
        self.option(options).or_else(|| self.variable(variables))
    }

    pub(super) fn flag(&self, name: &str) -> Result<Option<bool>> {
        let parse = |it: Setting| bool::parse(&it.value).ok_or_else(|| it.invalid("true or false"));
        self.option(&[name]).map(parse).transpose()
    }

    pub(super) fn duration(&self, name: &str) -> Result<Option<Duration>> {
        let parse = |it: Setting| {
            let duration = Duration::parse(&it.value).filter(|time| !time.is_zero());
            duration.ok_or_else(|| it.invalid("a duration, such as '30 s'"))
        };
        self.option(&[name]).map(parse).transpose()
    }

    pub(super) fn missing(&self, name: &str) -> SetupError {
        SetupError::Missing(format!("{}{name}", self.prefix))
    }

    pub(super) fn refuse_all_but(&self, obeyed: &[&str]) -> Result<()> {
        let refused = self.options.iter().find(|(name, _)| {
            WEIGHTY.iter().any(|word| name.contains(word))
                && !obeyed.iter().any(|other| bare(other) == *name)
        });
        refused.map_or(Ok(()), |(_, it)| {
            Err(SetupError::Unsupported(it.key.clone()))
        })
    }
}

impl Setting {
    pub(super) fn invalid(&self, expected: &'static str) -> SetupError {
        let key = self.key.clone();
        SetupError::Invalid { key, expected }
    }

    /// The value, if it can go into a header. `object_store` panics at one that cannot.
    pub(super) fn printable(self) -> Result<String> {
        match self.value.bytes().all(|byte| byte.is_ascii_graphic()) {
            true => Ok(self.value),
            false => Err(self.invalid("ASCII text without spaces or control characters")),
        }
    }

    /// Whether the value names a class or a choice with this lower-case word in it.
    pub(super) fn mentions(&self, word: &str) -> bool {
        bare(&self.value).contains(word)
    }

    pub(super) fn endpoint(&self, secure: bool) -> Result<Url> {
        endpoint(&self.value, secure).ok_or_else(|| self.invalid("a host, or an http(s) URL"))
    }
}

pub(super) fn endpoint(text: &str, secure: bool) -> Option<Url> {
    let scheme = match (text.contains("://"), secure) {
        (true, _) => "",
        (false, true) => "https://",
        (false, false) => "http://",
    };
    let url = Url::parse(&format!("{scheme}{text}")).ok()?;
    let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none();
    let is_usable = is_plain && url.as_str().parse::<http::Uri>().is_ok();
    (is_usable && matches!(url.scheme(), "http" | "https")).then_some(url)
}

/// For `narrow`: Hadoop's `bucket.<name>.<option>`.
pub(super) fn of_bucket<'a>(name: &'a str, bucket: &str) -> Option<&'a str> {
    name.strip_prefix("bucket.")?
        .strip_prefix(bucket)?
        .strip_prefix('.')
}

fn bare(name: &str) -> String {
    name.replace(['.', '-', '_'], "").to_ascii_lowercase()
}
