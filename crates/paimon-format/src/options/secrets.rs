//! Keeps passwords, tokens and keys out of whatever lists options.

use std::ops::Range;

use super::Options;

pub const MASK: &str = "******";
/// Parts of a key, without its punctuation, that mark its value as a secret.
const SECRET_WORDS: [&str; 10] = [
    "password",
    "secret",
    "token",
    "accesskey",
    "accountkey",
    "apikey",
    "azuresas",
    "encryptionkey",
    "privatekey",
    "jaasconfig",
];

pub fn is_secret(key: &str) -> bool {
    let letters = key.replace(['.', '-', '_'], "").to_ascii_lowercase();
    // These hold a column's name, and a column may well be called `token`.
    let is_about_a_column = key.starts_with("fields.") || key.starts_with("file-index.");
    !is_about_a_column && SECRET_WORDS.iter().any(|word| letters.contains(word))
}

/// Where a URL holds a password after its user, or a secret parameter. In order.
pub fn secrets_in_url(url: &str) -> Vec<Range<usize>> {
    let Some(start) = url.find("://").map(|scheme| scheme + 3) else {
        return Vec::new();
    };
    let mut parts = url[start..].split(['?', '&', ';']);
    let place = parts.next().unwrap_or_default();
    // A password may hold slashes, which a user's name and a port do not.
    let password = place.rsplit_once('@').and_then(|(account, _)| {
        let (user, password) = account.split_once(':')?;
        let is_port = password
            .split_once('/')
            .is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        (!user.contains('/') && !is_port).then_some(start + user.len() + 1..start + account.len())
    });
    let (mut found, mut end) = (Vec::from_iter(password), start + place.len());
    for parameter in parts {
        end += 1 + parameter.len();
        let secret = parameter.split_once('=').filter(|(key, _)| is_secret(key));
        found.extend(secret.map(|(_, value)| end - value.len()..end));
    }
    found
}

impl Options {
    /// The options as they may be shown.
    pub fn masked(&self) -> Self {
        let shown = |(key, value): (&String, &String)| {
            let mut value = if is_secret(key) { MASK } else { value }.to_owned();
            for secret in secrets_in_url(&value).into_iter().rev() {
                value.replace_range(secret, MASK);
            }
            (key.clone(), value)
        };
        self.iter().map(shown).collect()
    }
}
