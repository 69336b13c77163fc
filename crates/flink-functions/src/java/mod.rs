//! The parts of Java's library that Flink's functions expose.

pub(crate) mod charset;
pub(crate) mod hash;
pub(crate) mod random;
pub(crate) mod regex;
pub(crate) mod url;
