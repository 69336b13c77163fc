//! Parquet's hybrid of run lengths and bit packing, which holds dictionary keys and null flags.

/// The bytes that eight values of any width need, and that a load of 64 bits may overshoot by.
const WINDOW: usize = 40;

/// The first `count` values, or `None` if the bytes do not hold that many.
pub(super) fn decode(mut bytes: &[u8], width: usize, count: usize) -> Option<Vec<u32>> {
    if width > 32 {
        return None;
    }
    let mut values = Vec::with_capacity(count + 7);
    while values.len() < count {
        let header = varint(&mut bytes)?;
        let (length, missing) = (header >> 1, count - values.len());
        if header & 1 == 0 {
            let value = bytes.split_off(..width.div_ceil(8))?;
            let value = (value.iter().rev()).fold(0, |sum, &byte| sum << 8 | u32::from(byte));
            values.resize(values.len() + length.min(missing), value);
        } else {
            // A writer may leave out the padding of the last group.
            let groups = length.min(missing.div_ceil(8));
            if bytes.len() * 8 < missing.min(groups * 8) * width {
                return None;
            }
            unpack(bytes, width, groups, &mut values);
            bytes = bytes.get(groups * width..).unwrap_or_default();
        }
    }
    values.truncate(count);
    Some(values)
}

/// Whether the first `count` values of one bit are a single run of ones.
pub(super) fn repeats_one(mut bytes: &[u8], count: usize) -> bool {
    varint(&mut bytes).is_some_and(|header| header & 1 == 0 && header >> 1 >= count)
        && bytes.first() == Some(&1)
}

fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0;
    for shift in (0..32).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// A copy of the loop for each width has constant shifts, and is several times as fast.
fn unpack(bytes: &[u8], width: usize, groups: usize, values: &mut Vec<u32>) {
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => unpack_as(bytes, $width, groups, values),)*
                _ => unpack_as(bytes, width, groups, values),
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20);
}

#[inline(always)]
fn unpack_as(bytes: &[u8], width: usize, groups: usize, values: &mut Vec<u32>) {
    let mask = (1_u64 << width) - 1;
    let mut padded = [0; WINDOW];
    for group in 0..groups {
        let rest = bytes.get(group * width..).unwrap_or_default();
        let window = match rest.first_chunk::<WINDOW>() {
            Some(window) => window,
            None => {
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            }
        };
        let mut eight = [0; 8];
        for (index, value) in eight.iter_mut().enumerate() {
            let bit = index * width;
            let word = window[bit / 8..].first_chunk().copied().unwrap_or_default();
            *value = ((u64::from_le_bytes(word) >> (bit % 8)) & mask) as u32;
        }
        values.extend_from_slice(&eight);
    }
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn both_kinds_of_run_decode_at_every_width() {
        for width in 1..=32_usize {
            let packed = (0..24_u64).map(|n| (n.wrapping_mul(0x9e37_79b9) % (1 << width)) as u32);
            let mut expected = Vec::from_iter(packed);
            let mut bytes = vec![0; 1 + 3 * width];
            bytes[0] = 3 << 1 | 1;
            for bit in 0..24 * width {
                let value = expected[bit / width] >> (bit % width) & 1;
                bytes[1 + bit / 8] |= (value as u8) << (bit % 8);
            }
            let repeated = expected[7];
            bytes.extend([0x90, 0x03]);
            bytes.extend(&repeated.to_le_bytes()[..width.div_ceil(8)]);
            expected.extend([repeated; 200]);

            assert_eq!(decode(&bytes, width, 224).unwrap(), expected);
            assert_eq!(decode(&bytes, width, 13).unwrap(), expected[..13]);
            assert_eq!(decode(&bytes, width, 225), None);
            assert_eq!(decode(&bytes[..3 * width], width, 24), None);
        }
    }
}
