//! Parquet's hybrid of run-length encoding and bit packing, for levels and dictionary codes.

/// The most groups in one bit-packed run. Other writers stop here too, so readers expect no more.
const MAX_PACKED_GROUPS: usize = 63;

/// The bits that it takes to hold every number up to `max`.
pub fn bit_width(max: u16) -> usize {
    (u16::BITS - max.leading_zeros()).max(1) as usize
}

/// Moves `values` into `out`. Runs are looked for in whole groups of eight, which one comparison tests.
pub fn encode(values: &mut Vec<u16>, width: usize, out: &mut Vec<u8>) {
    let count = values.len();
    values.resize(count.next_multiple_of(8), values.last().copied().unwrap_or(0));
    let (groups, _) = values.as_chunks::<8>();
    let (mut written, mut next) = (0, 0);
    while let Some(&[first, ..]) = groups.get(next) {
        let run = groups[next..].iter().take_while(|group| **group == [first; 8]).count();
        if run * width >= 4 {
            write_packed(&groups[written..next], width, out);
            write_varint((run * 8).min(count - next * 8) << 1, out);
            out.extend_from_slice(&first.to_le_bytes()[..width.div_ceil(8)]);
            written = next + run;
        }
        next += run.max(1);
    }
    write_packed(&groups[written..], width, out);
    values.clear();
}

/// Moves `values` into `out` as bare bits, which is the plain encoding of booleans.
pub fn encode_bits(values: &mut Vec<u16>, out: &mut Vec<u8>) {
    values.resize(values.len().next_multiple_of(8), 0);
    pack(values.as_chunks().0, 1, out);
    values.clear();
}

fn write_packed(groups: &[[u16; 8]], width: usize, out: &mut Vec<u8>) {
    for run in groups.chunks(MAX_PACKED_GROUPS) {
        write_varint(run.len() << 1 | 1, out);
        pack(run, width, out);
    }
}

/// A group takes `width` bytes. Each is stored as 16, and the next one overwrites the excess.
fn pack(groups: &[[u16; 8]], width: usize, out: &mut Vec<u8>) {
    let start = out.len();
    let end = start + groups.len() * width;
    out.resize(end + 16, 0);
    let half =
        |four: &[u16]| four.iter().rev().fold(0, |bits, &value| bits << width | u64::from(value));
    for (index, group) in groups.iter().enumerate() {
        let bits = u128::from(half(&group[..4])) | u128::from(half(&group[4..])) << (4 * width);
        out[start + index * width..][..16].copy_from_slice(&bits.to_le_bytes());
    }
    out.truncate(end);
}

fn write_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
