//! The order in which a `HashMap` gives its keys, which shows when Flink prints a map.

/// Sorts entries, given in the order of insertion, as a table that began with `capacity` holds them.
pub(crate) fn sort_as_table<T>(entries: &mut [T], capacity: usize, hash: impl Fn(&T) -> u32) {
    let buckets = capacity
        .max(capacity_for(entries.len()))
        .next_power_of_two();
    entries.sort_by_cached_key(|entry| {
        let hash = hash(entry);
        (hash ^ (hash >> 16)) as usize % buckets
    });
}

/// A table grows when it is more than three quarters full.
pub(crate) fn capacity_for(entries: usize) -> usize {
    (entries * 4).div_ceil(3)
}

/// `String.hashCode`.
pub(crate) fn of_string(text: &str) -> u32 {
    let units = text.encode_utf16().map(u32::from);
    units.fold(0, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit))
}

/// `Long.hashCode`.
pub(crate) fn of_long(value: i64) -> u32 {
    (value ^ (value >> 32)) as u32
}

/// The hash of Flink's own strings: Murmur3, but each byte after the last word counts as a word.
pub(crate) fn of_string_data(text: &str) -> u32 {
    let (words, tail) = text.as_bytes().as_chunks::<4>();
    let words = words.iter().map(|word| u32::from_le_bytes(*word));
    let words = words.chain(tail.iter().map(|byte| *byte as i8 as u32));
    let hash = words.fold(42_u32, |hash, word| {
        let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15);
        let hash = (hash ^ word.wrapping_mul(0x1b87_3593)).rotate_left(13);
        hash.wrapping_mul(5).wrapping_add(0xe654_6b64)
    }) ^ text.len() as u32;
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    hash ^ (hash >> 16)
}
