//! One file that is being written, in a text or a binary format.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use flink_formats::TextFormat;
use paimon_core::data_file::PlainWriter;
use paimon_core::storage::Upload;

use super::compression::Compressor;
use crate::Result;
use crate::connectors::error::ConnectorError;

pub(super) enum FileWriter {
    Text(Arc<TextFormat>, Compressor, Upload),
    Binary(PlainWriter),
}

impl FileWriter {
    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::Text(format, compressor, upload) => {
                let bytes = compressor.compress(&format.write(batch)?);
                Ok(upload
                    .put(bytes.map_err(ConnectorError::Compress)?.into())
                    .await?)
            }
            Self::Binary(writer) => Ok(writer.write(batch).await?),
        }
    }

    pub fn memory_size(&self) -> usize {
        match self {
            Self::Text(_, compressor, upload) => compressor.memory_size + upload.memory_size(),
            Self::Binary(writer) => writer.memory_size(),
        }
    }

    pub async fn finish(self) -> Result<()> {
        match self {
            Self::Text(_, compressor, mut upload) => {
                upload.put(compressor.finish().into()).await?;
                Ok(upload.finish().await.map(drop)?)
            }
            Self::Binary(writer) => Ok(writer.finish().await?),
        }
    }
}
