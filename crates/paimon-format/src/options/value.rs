//! The types of option values, parsed as Java's `OptionsUtils` parses them.

use std::time::Duration;

pub trait OptionValue: Sized {
    fn parse(text: &str) -> Option<Self>;

    /// What a valid value looks like, to follow "set it to".
    fn expected() -> String;

    /// The value of an option that is unset and has no default.
    fn absent() -> Option<Self> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ByteSize(pub u64);

macro_rules! option_values {
    ($($type:ty, $expected:literal, $parse:expr;)*) => {$(
        impl OptionValue for $type {
            fn parse(text: &str) -> Option<Self> {
                $parse(text)
            }

            fn expected() -> String {
                $expected.into()
            }
        }
    )*};
}

option_values! {
    String, "any text", |text: &str| Some(text.to_owned());
    bool, "true or false", |text: &str| text.trim().to_ascii_lowercase().parse().ok();
    i32, "an integer", number;
    i64, "an integer", number;
    u32, "an integer of 0 or more", number;
    u64, "an integer of 0 or more", number;
    usize, "an integer of 0 or more", number;
    f64, "a number", number;
    ByteSize, "a size such as '128 mb'", byte_size;
    Duration, "a duration such as '30 s', '10 min', '1 h' or '7 d'", duration;
}

fn number<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.trim().parse().ok()
}

fn amount_and_unit(text: &str) -> Option<(u64, String)> {
    let text = text.trim();
    let (amount, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((amount.parse().ok()?, unit.trim().to_ascii_lowercase()))
}

fn byte_size(text: &str) -> Option<ByteSize> {
    let (amount, unit) = amount_and_unit(text)?;
    let shift = match unit.as_str() {
        "" | "b" | "bytes" => 0,
        "k" | "kb" | "kibibytes" => 10,
        "m" | "mb" | "mebibytes" => 20,
        "g" | "gb" | "gibibytes" => 30,
        "t" | "tb" | "tebibytes" => 40,
        _ => return None,
    };
    amount.checked_mul(1 << shift).map(ByteSize)
}

fn duration(text: &str) -> Option<Duration> {
    let (amount, unit) = amount_and_unit(text)?;
    let seconds = match unit.as_str() {
        "ns" | "nano" | "nanos" | "nanosecond" | "nanoseconds" => {
            return Some(Duration::from_nanos(amount));
        }
        "µs" | "micro" | "micros" | "microsecond" | "microseconds" => {
            return Some(Duration::from_micros(amount));
        }
        "" | "ms" | "milli" | "millis" | "millisecond" | "milliseconds" => {
            return Some(Duration::from_millis(amount));
        }
        "s" | "sec" | "secs" | "second" | "seconds" => 1,
        "m" | "min" | "minute" | "minutes" => 60,
        "h" | "hour" | "hours" => 3_600,
        "d" | "day" | "days" => 86_400,
        _ => return None,
    };
    amount.checked_mul(seconds).map(Duration::from_secs)
}

impl<T: OptionValue> OptionValue for Option<T> {
    fn parse(text: &str) -> Option<Self> {
        T::parse(text).map(Some)
    }

    fn expected() -> String {
        T::expected()
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

impl OptionValue for Vec<String> {
    fn parse(text: &str) -> Option<Self> {
        Some(
            text.split(',')
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(Into::into)
                .collect(),
        )
    }

    fn expected() -> String {
        "names separated by commas".into()
    }

    fn absent() -> Option<Self> {
        Some(Vec::new())
    }
}

/// Declares an enum whose variants are an option's values, matched in any case.
macro_rules! option_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal $(| $alias:literal)*),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$variant_doc])* $variant),+
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $text),+ })
            }
        }

        impl super::OptionValue for $name {
            fn parse(text: &str) -> Option<Self> {
                match text.trim().to_ascii_lowercase().as_str() {
                    $($text $(| $alias)* => Some(Self::$variant),)+
                    _ => None,
                }
            }

            fn expected() -> String {
                format!("one of {}", [$($text),+].join(", "))
            }
        }
    };
}
pub(super) use option_enum;
