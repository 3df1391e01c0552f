//! Stored rows that a MERGE takes more than once. Deleting one twice is the only way that is clear.

use arrow::array::{BooleanArray, Int64Array};
use foldhash::HashMap;
use itertools::Itertools;
use roaring::RoaringTreemap;

use super::keys::ONE_FOR_EACH_KEY;
use super::rules::SHOWN;
use super::samples::{Sample, Showing};
use crate::diagnostic::{Code, Diagnostic, Result, counted};

#[derive(Default)]
pub struct Matches {
    /// For each run of 64 ids, a bit for those updated and one for those deleted.
    taken: HashMap<i64, (u64, u64)>,
    contested: RoaringTreemap,
}

impl Matches {
    /// Whether no row has been contested so far.
    pub fn update(&mut self, ids: &Int64Array) -> bool {
        for run in ids.values().chunk_by(|a, b| a >> 6 == b >> 6) {
            let (updated, deleted) = self.taken.entry(run[0] >> 6).or_default();
            for &id in run {
                if (*updated | *deleted) & bit(id) != 0 {
                    self.contested.insert(id as u64);
                }
                *updated |= bit(id);
            }
        }
        self.contested.is_empty()
    }

    /// Which of the rows were not deleted before.
    pub fn delete(&mut self, ids: &Int64Array) -> BooleanArray {
        BooleanArray::from_unary(ids, |id| {
            let (updated, deleted) = self.taken.entry(id >> 6).or_default();
            if *updated & bit(id) != 0 {
                self.contested.insert(id as u64);
            }
            let is_first = *deleted & bit(id) == 0;
            *deleted |= bit(id);
            is_first
        })
    }

    /// Refuses the write if any row is contested, and shows the `key` columns of the first few.
    pub async fn check(self, key: &[usize], showing: &Showing) -> Result<()> {
        if self.contested.is_empty() {
            return Ok(());
        }
        let first =
            self.contested.iter().take(SHOWN).map(|id| Sample::stored(id as i64)).collect_vec();
        let rows = match key {
            [] => showing.show(&first).await?,
            key => showing.show_columns(&first, key).await?,
        };
        let message = format!(
            "{} of the table would be changed by more than one row of the source",
            counted(self.contested.len(), "row")
        );
        Err(Diagnostic::error(Code::MultipleMatches, message)
            .with_rows(rows)
            .help(format!("in the source, {ONE_FOR_EACH_KEY}")))
    }
}

fn bit(id: i64) -> u64 {
    1 << (id & 63)
}
