//! The hashes of a statement's keys: eight bytes a row, in a temporary file once they are many.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};

use arrow::array::ArrayRef;
use datafusion::common::hash_utils::{QualityRandomState, create_hashes};
use foldhash::HashSet;
use itertools::Itertools;

use crate::diagnostic::Result;
use crate::spark;

/// The most that are in memory at once.
const HELD: usize = if cfg!(test) { 1000 } else { 7 << 20 };

#[derive(Default)]
pub struct Hashes {
    held: Vec<u64>,
    file: Option<File>,
    spilled: usize,
}

/// One of the parts into which hashes are split, so that each part fits in memory.
#[derive(Clone, Copy)]
pub struct Part {
    index: u64,
    of: u64,
}

impl Hashes {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.spilled == 0
    }

    pub fn extend(&mut self, hashes: &[u64]) -> Result<()> {
        if self.held.len() + hashes.len() > HELD {
            let file = match &mut self.file {
                Some(file) => file,
                None => self.file.insert(tempfile::tempfile()?),
            };
            self.spilled += self.held.len();
            let mut out = BufWriter::new(file);
            self.held.drain(..).try_for_each(|hash| out.write_all(&hash.to_ne_bytes()))?;
            out.flush()?;
        }
        self.held.extend(hashes);
        Ok(())
    }

    pub fn parts(&self) -> impl Iterator<Item = Part> + use<> {
        let of = (self.spilled + self.held.len()).div_ceil(HELD) as u64;
        (0..of).map(move |index| Part { index, of })
    }

    pub fn part(&mut self, Part { index, of }: Part) -> Result<Vec<u64>> {
        if of == 1 && self.spilled == 0 {
            return Ok(std::mem::take(&mut self.held));
        }
        let belongs = |hash: &u64| ((hash >> 32) * of) >> 32 == index;
        let mut part = self.held.iter().copied().filter(belongs).collect_vec();
        if let Some(file) = &mut self.file {
            file.rewind()?;
            let (mut input, mut bytes) = (BufReader::with_capacity(1 << 20, file), [0; 8]);
            for _ in 0..self.spilled {
                input.read_exact(&mut bytes)?;
                part.extend(Some(u64::from_ne_bytes(bytes)).filter(belongs));
            }
        }
        Ok(part)
    }
}

/// A hash for each row. Keys that are equal to Spark have equal hashes.
pub fn hash(keys: &[ArrayRef], rows: usize) -> Result<Vec<u64>> {
    let mut hashes = vec![0; rows];
    let keys = keys.iter().map(spark::normalize).collect::<Result<Vec<_>>>()?;
    create_hashes(&keys, &QualityRandomState::with_seed(0), &mut hashes)?;
    Ok(hashes)
}

/// The hashes as a set, and those that occur more than once.
pub fn distinct(hashes: Vec<u64>) -> (HashSet<u64>, HashSet<u64>) {
    let mut seen = HashSet::with_capacity_and_hasher(hashes.len(), Default::default());
    let repeated = hashes.into_iter().filter(|hash| !seen.insert(*hash)).collect();
    (seen, repeated)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_that_went_to_disk_come_back_once_each_in_parts_that_fit() {
        let all =
            (0..10 * HELD as u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect_vec();
        let mut hashes = Hashes::default();
        all.chunks(300).for_each(|some| hashes.extend(some).unwrap());
        let parts = hashes.parts().map(|part| hashes.part(part).unwrap()).collect_vec();
        assert!(parts.iter().all(|part| part.len() < HELD * 11 / 10));
        assert!(parts.concat().into_iter().sorted().eq(all.into_iter().sorted()));
    }
}
