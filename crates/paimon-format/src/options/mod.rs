//! Table options, each declared once with its key, type, default and description.
//!
//! Options are stored as text, and keys that we don't know are kept for other engines. A bad value
//! of a key that we do know is an error, never the default.

mod declaration;
mod secrets;
mod value;

pub use declaration::{OptionInfo, Options, TableOption};
pub use secrets::{MASK, is_secret, secrets_in_url};
pub use value::{ByteSize, OptionValue};

/// Makes each area's options public, and lists them all.
macro_rules! areas {
    ($($area:ident),* $(,)?) => {
        $(pub use $area::*;)*

        /// Every declared option.
        pub fn declared() -> impl Iterator<Item = &'static OptionInfo> {
            [$($area::DECLARED),*].into_iter().flatten()
        }
    };
}

mod compaction;
mod file;
mod maintenance;
mod merge;
mod scan;
mod schema;
mod streaming;
mod table;
mod write;

areas! {
    compaction,

    file,

    maintenance,

    merge,

    scan,

    schema,

    streaming,

    table,

    write,
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn keys_are_declared_once_with_valid_defaults() {
        assert_eq!(
            declared()
                .map(|option| option.key)
                .duplicates()
                .collect_vec(),
            [""; 0]
        );
        Options::default().validate().unwrap();
    }

    #[test]
    fn a_bad_value_is_named() {
        let error = Options::from_iter([("bucket", "four")])
            .validate()
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            "option 'bucket' has the value 'four'; set it to an integer"
        );
    }
}
