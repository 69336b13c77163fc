//! Values as they pass between processes: MessagePack, compressed, since its field names repeat.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ClusterError;
use crate::Result;

const COMPRESSION_LEVEL: i32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Packed(#[serde(with = "serde_bytes")] pub Vec<u8>);

impl Packed {
    pub fn new(value: &impl Serialize) -> Result<Self> {
        let plain = rmp_serde::to_vec_named(value).map_err(failed)?;
        let bytes = zstd::bulk::compress(&plain, COMPRESSION_LEVEL);
        Ok(Self(bytes.map_err(failed)?))
    }

    pub fn unpack<T: DeserializeOwned>(&self) -> Result<T> {
        let plain = zstd::decode_all(self.0.as_slice()).map_err(failed)?;
        rmp_serde::from_slice(&plain).map_err(failed)
    }
}

fn failed(cause: impl fmt::Display) -> crate::Error {
    ClusterError::Message(cause.to_string()).into()
}

/// Leaves out the bytes, which may hold secrets.
impl fmt::Debug for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}
