//! The container of file indexes, each kind of index, deletion vectors and hash indexes.
#![no_main]

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::LazyLock;

use paimon_format::*;

static SAMPLES: LazyLock<Vec<(TypeKind, Datum)>> = LazyLock::new(paimon_fuzz::samples);

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    drop(FileIndex::decode(data));
    drop(decode_hash_index(data, data.len() as u64 / 4).map(Iterator::count));
    for (kind, value) in SAMPLES.iter() {
        let equal = (Included(value.clone()), Included(value.clone()));
        let above = (Excluded(value.clone()), Unbounded);
        for (null, range) in [(false, equal), (true, above)] {
            let ranges = vec![range];
            let values = ValueSet { null, ranges };
            for index in IndexKind::ALL {
                drop(index.lookup(data, kind, &values));
            }
        }
    }
    let vector = DeletionVectorMeta {
        data_file_name: String::new(),
        offset: 0,
        length: data.len() as u32,
        cardinality: None,
    };
    drop(vector.decode(data));
    // With a right checksum, which no mutation would hit upon.
    let (size, checksum) = (vector.length.to_be_bytes(), crc32(data).to_be_bytes());
    drop(vector.decode(&[&size, data, &checksum].concat()));
});

fn crc32(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
    let add = |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift);
    !bytes.iter().fold(!0, add)
}
