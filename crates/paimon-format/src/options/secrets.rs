//! Keeps passwords, tokens and keys out of whatever lists options.

use super::Options;

pub const MASK: &str = "******";
/// Parts of a key, without its punctuation, that mark its value as a secret.
const SECRET_WORDS: [&str; 8] = [
    "password",
    "secret",
    "token",
    "accesskey",
    "accountkey",
    "apikey",
    "privatekey",
    "jaasconfig",
];

pub fn is_secret(key: &str) -> bool {
    let letters = key.replace(['.', '-', '_'], "").to_ascii_lowercase();
    // These hold a column's name, and a column may well be called `token`.
    let is_about_a_column = key.starts_with("fields.") || key.starts_with("file-index.");
    !is_about_a_column && SECRET_WORDS.iter().any(|word| letters.contains(word))
}

/// The text without the password, and the secret parameters, that it may hold if it is a URL.
pub fn mask_url(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else {
        return text.into();
    };
    let mut parts = rest.split_inclusive(['?', '&', ';']);
    let address = parts.next().unwrap_or_default();
    let login = address.rsplit_once('@');
    let login = login.and_then(|(login, host)| Some((login.split_once(':')?.0, host)));
    let mut masked = match login {
        Some((user, host)) => format!("{scheme}://{user}:{MASK}@{host}"),
        None => format!("{scheme}://{address}"),
    };
    for part in parts {
        match part.split_once('=') {
            Some((key, value)) if is_secret(key) => {
                let end = &value[value.trim_end_matches(['?', '&', ';']).len()..];
                masked.extend([key, "=", MASK, end]);
            }
            _ => masked.push_str(part),
        }
    }
    masked
}

impl Options {
    /// The options as they may be shown.
    pub fn masked(&self) -> Self {
        self.iter()
            .map(|(key, value)| {
                (
                    key,
                    if is_secret(key) {
                        MASK.into()
                    } else {
                        mask_url(value)
                    },
                )
            })
            .collect()
    }
}
