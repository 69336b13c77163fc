//! Finds the secrets in SQL text, to keep them out of the history and out of errors.

use std::ops::Range;

use flink_sql::lexemes;
use paimon_format::options::{MASK, is_secret, secrets_in_url};

/// The text with each secret replaced by one mask.
pub fn masked(sql: &str) -> String {
    replaced(sql, |_| MASK.into())
}

/// The text with a star for each character of a secret, so that lines and columns stay.
pub fn blotted(sql: &str) -> String {
    let blot = |c| if c == '\n' { c } else { '*' };
    replaced(sql, |secret| secret.chars().map(blot).collect())
}

/// A message about `sql`, less the secrets that it quotes.
pub fn unquoted(message: String, sql: &str) -> String {
    secrets(sql).into_iter().fold(message, |message, secret| {
        message.replace(&format!("'{}'", &sql[secret]), &format!("'{MASK}'"))
    })
}

fn replaced(sql: &str, replacement: impl Fn(&str) -> String) -> String {
    let mut text = sql.to_owned();
    for secret in secrets(sql).into_iter().rev() {
        text.replace_range(secret.clone(), &replacement(&sql[secret]));
    }
    text
}

/// The string after each key that names a secret, even if the `=` is missing, and URLs' passwords.
fn secrets(sql: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    let (mut end, mut expects_secret, mut in_secret) = (0, false, false);
    for lexeme in lexemes(sql) {
        end += lexeme.len();
        let Some(rest) = lexeme.strip_prefix('\'') else {
            expects_secret &= lexeme == "=" || lexeme.trim().is_empty();
            in_secret = false;
            continue;
        };
        let (start, text) = (end - rest.len(), rest.strip_suffix('\'').unwrap_or(rest));
        match found.last_mut() {
            // A value with a quote in it is several lexemes.
            Some(last) if in_secret => last.end = start + text.len(),
            _ if expects_secret => {
                found.push(start..start + text.len());
                (expects_secret, in_secret) = (false, true);
            }
            _ => {
                let parts = secrets_in_url(text).into_iter();
                found.extend(parts.map(|part| start + part.start..start + part.end));
                expects_secret = is_secret(text);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_secrets_are_masked() {
        for (sql, expected) in [
            (
                "('s3.secret-key' = 'a''b', 'x'='password', 'y'='z')",
                "('s3.secret-key' = '******', 'x'='password', 'y'='z')",
            ),
            ("'token' 'unclosed", "'token' '******"),
            (
                "'uri'='jdbc:mysql://me:pw@h/d?a=1&password=pw'",
                "'uri'='jdbc:mysql://me:******@h/d?a=1&password=******'",
            ),
            (
                "'abfs://box@me/a', 'hdfs://h:8020/a@b'",
                "'abfs://box@me/a', 'hdfs://h:8020/a@b'",
            ),
        ] {
            assert_eq!(masked(sql), expected);
        }
    }
}
