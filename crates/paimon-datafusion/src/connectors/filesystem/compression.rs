//! Compresses the text of a file as it is written.

use std::io::{self, Write};
use std::sync::Arc;

use datafusion::common::parsers::CompressionTypeVariant;
use parking_lot::Mutex;

/// One stream for a whole file: some readers stop after the first of several.
pub(super) struct Compressor {
    /// Dropping it ends the stream.
    encoder: Box<dyn Write + Send>,
    output: Output,
    /// About what the encoder holds.
    pub(super) memory_size: usize,
}

/// What the encoder has given so far.
#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Compressor {
    /// Each codec is at the level that its command uses by default.
    pub(super) fn new(codec: CompressionTypeVariant) -> io::Result<Self> {
        use CompressionTypeVariant::*;
        let output = Output::default();
        let out = output.clone();
        let encoder: Box<dyn Write + Send> = match codec {
            UNCOMPRESSED => Box::new(out),
            GZIP => Box::new(flate2::write::GzEncoder::new(out, Default::default())),
            BZIP2 => Box::new(bzip2::write::BzEncoder::new(
                out,
                bzip2::Compression::best(),
            )),
            XZ => Box::new(liblzma::write::XzEncoder::new(out, 6).auto_finish()),
            ZSTD => Box::new(zstd::Encoder::new(out, 0)?.auto_finish()),
        };
        let mebibytes: usize = match codec {
            UNCOMPRESSED => 0,
            GZIP => 1,
            BZIP2 | ZSTD => 8,
            XZ => 94,
        };
        Ok(Self {
            encoder,
            output,
            memory_size: mebibytes << 20,
        })
    }

    /// Gives the bytes that are ready.
    pub(super) fn compress(&mut self, text: &str) -> io::Result<Vec<u8>> {
        self.encoder.write_all(text.as_bytes())?;
        Ok(std::mem::take(&mut self.output.0.lock()))
    }

    /// Gives the last bytes.
    pub(super) fn finish(self) -> Vec<u8> {
        drop(self.encoder);
        std::mem::take(&mut self.output.0.lock())
    }
}
