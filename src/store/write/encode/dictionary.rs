//! The distinct values of a column chunk, each under a 16-bit code.

use std::hash::BuildHasher;

use arrow::array::BinaryViewArray;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::hybrid::bit_width;
use super::pages::PAGE_BYTES;
use super::values::{Values, write_plain_bytes};

#[derive(Default)]
pub struct Dictionary {
    entries: Entries,
    hasher: RandomState,
    /// Each entry's code, under a number's bits or the hash of a string.
    codes: HashTable<(u64, u16)>,
}

/// The dictionary page as it grows.
#[derive(Default)]
struct Entries {
    plain: Vec<u8>,
    ends: Vec<usize>,
}

impl Entries {
    fn get(&self, code: u16) -> &[u8] {
        let code = usize::from(code);
        &self.plain[code.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[code]]
    }
}

impl Dictionary {
    /// Appends the code of each value, or nothing if the dictionary cannot take them all.
    pub fn encode(&mut self, values: &Values, codes: &mut Vec<u16>) -> bool {
        let before = codes.len();
        let done = match values {
            Values::Int32(values) => {
                self.encode_numbers(values.iter().map(|&n| n as u64), 4, codes)
            }
            Values::Int64(values) => {
                self.encode_numbers(values.iter().map(|&n| n as u64), 8, codes)
            }
            Values::Float(values) => {
                self.encode_numbers(values.iter().map(|n| n.to_bits().into()), 4, codes)
            }
            Values::Double(values) => {
                self.encode_numbers(values.iter().map(|n| n.to_bits()), 8, codes)
            }
            Values::Bytes(values) => self.encode_bytes(values, codes),
            Values::Boolean(_) | Values::Wide(..) => None,
        };
        if done.is_none() {
            codes.truncate(before);
        }
        done.is_some()
    }

    fn encode_numbers(
        &mut self,
        values: impl ExactSizeIterator<Item = u64>,
        size: usize,
        codes: &mut Vec<u16>,
    ) -> Option<()> {
        for (slot, bits) in grown(codes, values.len()).iter_mut().zip(values) {
            *slot = match self.codes.find(self.hasher.hash_one(bits), |entry| entry.0 == bits) {
                Some(entry) => entry.1,
                None => {
                    self.add(bits, |plain| plain.extend_from_slice(&bits.to_le_bytes()[..size]))?
                }
            };
        }
        Some(())
    }

    /// Equal views are equal values, and a column read from a dictionary has only a few different views.
    /// So recent views are remembered, and most values are never looked at.
    fn encode_bytes(&mut self, values: &BinaryViewArray, codes: &mut Vec<u16>) -> Option<()> {
        let mut recent = [(u128::MAX, 0); 256];
        for (index, (slot, &view)) in
            grown(codes, values.views().len()).iter_mut().zip(values.views()).enumerate()
        {
            let seen = &mut recent[self.hasher.hash_one(view) as usize % 256];
            if seen.0 != view {
                *seen = (view, self.code_of_bytes(values.value(index))?);
            }
            *slot = seen.1;
        }
        Some(())
    }

    fn code_of_bytes(&mut self, value: &[u8]) -> Option<u16> {
        let key = self.hasher.hash_one(value);
        let is_value =
            |entry: &(u64, u16)| entry.0 == key && self.entries.get(entry.1)[4..] == *value;
        match self.codes.find(self.hasher.hash_one(key), is_value) {
            Some(entry) => Some(entry.1),
            None => self.add(key, |plain| write_plain_bytes(value, plain)),
        }
    }

    fn add(&mut self, key: u64, write: impl FnOnce(&mut Vec<u8>)) -> Option<u16> {
        let code =
            u16::try_from(self.len()).ok().filter(|_| self.entries.plain.len() < PAGE_BYTES)?;
        write(&mut self.entries.plain);
        self.entries.ends.push(self.entries.plain.len());
        self.codes.insert_unique(self.hasher.hash_one(key), (key, code), |entry| {
            self.hasher.hash_one(entry.0)
        });
        Some(code)
    }

    pub fn len(&self) -> usize {
        self.entries.ends.len()
    }

    pub fn code_width(&self) -> usize {
        bit_width(self.len().saturating_sub(1) as u16)
    }

    pub fn page(&self) -> &[u8] {
        &self.entries.plain
    }

    /// Whether these codes and the dictionary are smaller than the values would be.
    pub fn saves_space(&self, codes: &[u16]) -> bool {
        let plain: usize = codes.iter().map(|&code| self.entries.get(code).len()).sum();
        self.page().len() + codes.len() * self.code_width() / 8 < plain
    }

    pub fn write_plain(&self, codes: &[u16], out: &mut Vec<u8>) {
        codes.iter().for_each(|&code| out.extend_from_slice(self.entries.get(code)));
    }
}

fn grown(codes: &mut Vec<u16>, by: usize) -> &mut [u16] {
    let start = codes.len();
    codes.resize(start + by, 0);
    &mut codes[start..]
}
