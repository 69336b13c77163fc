//! Java's character sets. What one cannot hold is written as `?` and read as U+FFFD.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use crate::kernel::rows::{Answer, Stop};

pub(crate) enum Charset {
    /// One byte for each character up to this one.
    Below(u8),
    Utf16 {
        big_endian: bool,
        marked: bool,
    },
    Other(&'static Encoding),
}

impl Charset {
    pub fn named(name: &str) -> Answer<Charset> {
        let utf16 = |big_endian, marked| Charset::Utf16 { big_endian, marked };
        // The web's labels give the first five other meanings.
        Ok(match name.to_ascii_uppercase().as_str() {
            "US-ASCII" | "ASCII" => Charset::Below(0x7f),
            "ISO-8859-1" | "LATIN1" => Charset::Below(0xff),
            "UTF-16" => utf16(true, true),
            "UTF-16BE" => utf16(true, false),
            "UTF-16LE" => utf16(false, false),
            _ => Charset::Other(Encoding::for_label(name.as_bytes()).ok_or_else(|| {
                Stop::Failed(format!(
                    "unknown character set '{name}'; use one such as 'UTF-8'"
                ))
            })?),
        })
    }

    pub fn encode(&self, text: &str) -> Vec<u8> {
        match *self {
            Charset::Below(last) => {
                let byte = |c| u8::try_from(c).ok().filter(|b| *b <= last).unwrap_or(b'?');
                text.chars().map(byte).collect()
            }
            Charset::Utf16 { big_endian, marked } => {
                let mark = (marked && !text.is_empty()).then_some(0xfeff);
                let bytes = if big_endian {
                    u16::to_be_bytes
                } else {
                    u16::to_le_bytes
                };
                mark.into_iter()
                    .chain(text.encode_utf16())
                    .flat_map(bytes)
                    .collect()
            }
            Charset::Other(encoding) => match encoding.encode(text) {
                (bytes, _, false) => bytes.into_owned(),
                _ => {
                    let fits = |c: char| !encoding.encode(c.encode_utf8(&mut [0; 4])).2;
                    let text: String = text
                        .chars()
                        .map(|c| if fits(c) { c } else { '?' })
                        .collect();
                    encoding.encode(&text).0.into_owned()
                }
            },
        }
    }

    pub fn decode<'a>(&self, bytes: &'a [u8]) -> Cow<'a, str> {
        let encoding = match *self {
            Charset::Below(last) => {
                let read = |&b: &u8| {
                    if b <= last {
                        b.into()
                    } else {
                        char::REPLACEMENT_CHARACTER
                    }
                };
                return bytes.iter().map(read).collect::<String>().into();
            }
            Charset::Utf16 { marked: true, .. } => return UTF_16BE.decode(bytes).0,
            Charset::Utf16 {
                big_endian: true, ..
            } => UTF_16BE,
            Charset::Utf16 { .. } => UTF_16LE,
            Charset::Other(encoding) => encoding,
        };
        encoding.decode_without_bom_handling(bytes).0
    }
}
