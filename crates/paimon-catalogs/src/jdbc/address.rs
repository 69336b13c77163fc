//! Turns a `jdbc:` URI and the `jdbc.*` options into the URL that sqlx connects to.

use paimon_core::Result;
use paimon_core::catalog::CatalogError;
use paimon_format::Options;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Sqlite,
    Postgres,
    MySql,
}

pub(super) struct Address {
    pub dialect: Dialect,
    /// Holds the password.
    pub url: String,
    /// Holds no secret.
    pub shown: String,
}

impl Address {
    pub(super) fn of(options: &Options) -> Result<Self> {
        let address = options.get("uri").and_then(|uri| {
            let (protocol, rest) = uri.trim().strip_prefix("jdbc:")?.split_once(':')?;
            match protocol {
                "sqlite" => Self::of_file(rest),
                "postgresql" => Self::of_server(Dialect::Postgres, protocol, rest, options),
                "mysql" => Self::of_server(Dialect::MySql, protocol, rest, options),
                _ => None,
            }
        });
        // A URI that we can't take apart may hold a password anywhere, so it is not repeated.
        let invalid = CatalogError::InvalidAddress {
            expected: "jdbc:sqlite:FILE, jdbc:postgresql://HOST:PORT/DATABASE \
                       or jdbc:mysql://HOST:PORT/DATABASE",
        };
        Ok(address.ok_or(invalid)?)
    }

    fn of_file(text: &str) -> Option<Self> {
        let path = text.split('?').next()?;
        let path = path.strip_prefix("file:").unwrap_or(path);
        let escaped = utf8_percent_encode(path, NON_ALPHANUMERIC);
        // Each connection would have a database of its own.
        let is_in_memory = matches!(path, "" | ":memory:") || text.contains("mode=memory");
        (!is_in_memory).then(|| Self {
            dialect: Dialect::Sqlite,
            url: format!("sqlite:{escaped}?mode=rwc"),
            shown: format!("jdbc:sqlite:{path}"),
        })
    }

    fn of_server(dialect: Dialect, protocol: &str, rest: &str, options: &Options) -> Option<Self> {
        let mut url = Url::parse(&format!("{protocol}:{rest}")).ok()?;
        // Then a `/` in the password has ended the host early.
        if url.path().contains('@') {
            return None;
        }
        let port = url
            .port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        let shown = format!("jdbc:{protocol}://{}{port}{}", url.host_str()?, url.path());
        let mut given = Options::from_iter(
            options
                .iter()
                .filter_map(|(key, value)| Some((key.strip_prefix("jdbc.")?, value))),
        );
        given.extend(url.query_pairs().into_owned());
        let escaped =
            |key: &str| Some(utf8_percent_encode(given.get(key)?, NON_ALPHANUMERIC).to_string());
        if let Some(user) = escaped("user") {
            url.set_username(&user).ok()?;
        }
        if let Some(password) = escaped("password") {
            url.set_password(Some(&password)).ok()?;
        }
        let parameters = match dialect {
            Dialect::MySql => vec![("ssl-mode", mysql_tls(&given))],
            _ => postgres_parameters(&given),
        };
        url.query_pairs_mut().clear().extend_pairs(parameters);
        Some(Self {
            dialect,
            url: url.into(),
            shown,
        })
    }
}

/// The driver's other properties only tune it.
fn postgres_parameters(given: &Options) -> Vec<(&'static str, &str)> {
    let names = [
        ("sslmode", "sslmode"),
        ("sslrootcert", "sslrootcert"),
        ("sslcert", "sslcert"),
        ("sslkey", "sslkey"),
        ("options", "options"),
        ("currentSchema", "options[search_path]"),
        ("ApplicationName", "application_name"),
    ];
    let wants_tls = given
        .get("ssl")
        .is_some_and(|on| !on.eq_ignore_ascii_case("false"));
    let named = names.into_iter();
    let named = named.filter_map(|(theirs, ours)| Some((ours, given.get(theirs)?.as_str())));
    // A later parameter wins.
    let tls = wants_tls.then_some(("sslmode", "verify-full"));
    tls.into_iter().chain(named).collect()
}

fn mysql_tls(given: &Options) -> &str {
    let is = |key: &str, value| {
        given
            .get(key)
            .is_some_and(|it| it.eq_ignore_ascii_case(value))
    };
    match given.get("sslMode") {
        Some(mode) => mode,
        // MySQL 8 takes a password only under TLS or under its public key, which we don't use.
        None if is("useSSL", "false") && !is("allowPublicKeyRetrieval", "true") => "DISABLED",
        None if is("verifyServerCertificate", "true") => "VERIFY_CA",
        None if is("requireSSL", "true") => "REQUIRED",
        None => "PREFERRED",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(uri: &str) -> Result<Address> {
        let options = [
            ("uri", uri),
            ("jdbc.user", "u"),
            ("jdbc.password", "p@/%41"),
        ];
        Address::of(&Options::from_iter(options))
    }

    #[test]
    fn the_drivers_properties_are_translated() {
        for (uri, url, shown) in [
            (
                "jdbc:postgresql://h:1/d?currentSchema=s&ssl=true&tcpKeepAlive=true",
                "postgresql://u:p%40%2F%2541@h:1/d?sslmode=verify-full&options%5Bsearch_path%5D=s",
                "jdbc:postgresql://h:1/d",
            ),
            (
                "jdbc:mysql://h/d?password=other&useSSL=false",
                "mysql://u:other@h/d?ssl-mode=DISABLED",
                "jdbc:mysql://h/d",
            ),
            (
                "jdbc:sqlite:/a b%.db",
                "sqlite:%2Fa%20b%25%2Edb?mode=rwc",
                "jdbc:sqlite:/a b%.db",
            ),
        ] {
            let address = address(uri).unwrap();
            assert_eq!((address.url.as_str(), address.shown.as_str()), (url, shown));
        }
    }

    #[test]
    fn a_uri_that_cannot_be_used_is_not_repeated() {
        for uri in [
            "jdbc:oracle:hush@h",
            "jdbc:mysql://u:1/hush@h/d",
            "jdbc:sqlite::memory:",
        ] {
            let error = address(uri).err().unwrap().to_string();
            assert!(
                error.contains("jdbc:sqlite:FILE") && !error.contains("hush"),
                "{error}"
            );
        }
    }
}
