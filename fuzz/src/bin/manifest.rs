//! Manifests, manifest lists and index manifests. The last two must survive being written again.
#![no_main]

use paimon_format::*;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let file = data.to_vec().into();
    drop(decode_manifest(&file));
    if let Ok(list) = decode_manifest_list(&file) {
        let again = encode_manifest_list(&list.records, AvroCompression::None).unwrap();
        assert_eq!(decode_manifest_list(&again).unwrap().records, list.records);
    }
    if let Ok(index) = decode_index_manifest(&file) {
        let again = encode_index_manifest(&index.records, AvroCompression::None).unwrap();
        assert_eq!(
            decode_index_manifest(&again).unwrap().records,
            index.records
        );
    }
});
