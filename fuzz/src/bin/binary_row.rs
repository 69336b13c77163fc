//! A binary row's fields, each read as every type and turned into an Arrow array.
#![no_main]

use std::sync::LazyLock;

use paimon_format::{BinaryRow, DataType, Datum, TypeKind};

static SAMPLES: LazyLock<Vec<(TypeKind, Datum)>> = LazyLock::new(paimon_fuzz::samples);

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(row) = BinaryRow::from_serialized(data.to_vec().into()) else {
        return;
    };
    for (kind, _) in SAMPLES.iter() {
        let values = (0..=row.arity()).filter_map(|index| row.get(index, kind).ok());
        let (kind, nullable) = (kind.clone(), true);
        drop(Datum::to_array(
            &Vec::from_iter(values),
            &DataType { kind, nullable },
        ));
    }
});
