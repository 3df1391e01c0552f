//! Keys that must be unique.
//!
//! While rows are written, only the hashes of their keys are kept. Afterwards the table is looked at
//! as the statement would leave it, so deleted rows and keys that trade places need no thought. A
//! hash that occurs twice there is a suspect, and the keys themselves decide.

mod hashes;
mod range;

use std::mem::take;
use std::sync::Arc;

use arrow::row::{RowConverter, SortField};
use datafusion::logical_expr::Expr;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use parking_lot::Mutex;

use self::hashes::{Hashes, distinct, hash};
pub use self::range::{Ranges, ValueRange};
use super::rows::Rows;
use super::rules::SHOWN;
use super::samples::{Sample, Showing};
use super::stored::Stored;
use crate::diagnostic::{Code, Diagnostic, Result, counted, listed};
use crate::spark;
use crate::store::{ReadLog, Snapshot};

/// How many suspects one scan looks into.
const SUSPECTS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A primary key.
    Primary,
    /// A primary key whose new values are known not to be in the table.
    PrimaryAndNew,
    /// The key of an UPSERT. Rows that repeat a key which the table has are multiple matches.
    Upsert,
}

pub struct UniqueKey {
    pub columns: Vec<usize>,
    pub kind: Kind,
    hashes: Mutex<Hashes>,
    ranges: Ranges,
}

impl UniqueKey {
    pub fn new(columns: Vec<usize>, kind: Kind) -> Self {
        Self { ranges: Ranges::new(&columns), columns, kind, hashes: Mutex::default() }
    }

    pub fn add(&self, rows: &Rows) -> Result<()> {
        self.ranges.include(rows)?;
        let hashes = hash(&rows.project(&self.columns)?, rows.len)?;
        self.hashes.lock().extend(&hashes)
    }

    /// The error, if the rows that a table already has repeat a value of these columns.
    pub async fn repeated_in(showing: &Showing, names: &[String]) -> Result<Option<Diagnostic>> {
        let table = &showing.table;
        let columns = names.iter().filter_map(|name| table.snapshot.definition().position(name));
        let key = Arc::new(Self::new(columns.collect(), Kind::PrimaryAndNew));
        let adder = key.clone();
        table.fold(&key.columns, &[], move |(): &mut (), rows| adder.add(&rows)).await?;
        match key.check(&table.snapshot, showing, &ReadLog::default()).await {
            Err(error) if error.code == Code::Key => {
                Ok(Some(error.help(format!("rewrite the table first, and {ONE_FOR_EACH_KEY}"))))
            }
            other => other.map(|()| None),
        }
    }

    /// Refuses the write if a key that it wrote occurs twice in `after`.
    pub async fn check(&self, before: &Snapshot, after: &Showing, reads: &ReadLog) -> Result<()> {
        let mut hashes = take(&mut *self.hashes.lock());
        if hashes.is_empty() {
            return Ok(());
        }
        let filters = self.ranges.filters(&before.schema());
        let mut may_exist = false;
        if self.kind == Kind::Primary {
            // Another writer who adds rows in this range meanwhile may have added one of these keys.
            reads.record(before, &filters)?;
            may_exist = !before.files_matching(&filters)?.is_empty();
        }
        let (mut count, mut shown) = (0, Vec::new());
        for part in hashes.parts() {
            let (written, mut suspects) = distinct(hashes.part(part)?);
            if may_exist {
                suspects = distinct(self.find(written, &after.table, &filters).await?).1;
            }
            count += suspects.len();
            for some in suspects.into_iter().collect_vec().chunks(SUSPECTS) {
                if shown.is_empty() {
                    shown = self
                        .repeats(some.iter().copied().collect(), &after.table, &filters)
                        .await?;
                    count -= if shown.is_empty() { some.len() } else { 0 };
                }
            }
        }
        if shown.is_empty() {
            return Ok(());
        }
        Err(self.error(count as u64, before).with_rows(after.show(&shown).await?))
    }

    /// The hash of each row whose hash is `wanted`.
    async fn find(
        &self,
        wanted: HashSet<u64>,
        table: &Stored,
        filters: &[Expr],
    ) -> Result<Vec<u64>> {
        let columns = self.columns.clone();
        let step = move |found: &mut Vec<u64>, rows: Rows| {
            let hashes = hash(&rows.project(&columns)?, rows.len)?;
            found.extend(hashes.into_iter().filter(|hash| wanted.contains(hash)));
            Ok(())
        };
        Ok(table.fold(&self.columns, filters, step).await?.concat())
    }

    /// Some rows that have a suspect's hash and really share their key.
    async fn repeats(
        &self,
        suspects: HashSet<u64>,
        table: &Stored,
        filters: &[Expr],
    ) -> Result<Vec<Sample>> {
        let schema = table.snapshot.schema();
        let field = |&column: &usize| SortField::new(schema.field(column).data_type().clone());
        let converter = RowConverter::new(self.columns.iter().map(field).collect())?;
        let ids_by_key = Arc::new(Mutex::new(HashMap::<Vec<u8>, Vec<i64>>::default()));
        let (columns, found) = (self.columns.clone(), ids_by_key.clone());
        let step = move |(): &mut (), rows: Rows| {
            let keys = rows.project(&columns)?;
            let hashes = hash(&keys, rows.len)?;
            let keys = keys.iter().map(spark::normalize).collect::<Result<Vec<_>>>()?;
            let (keys, mut found) = (converter.convert_columns(&keys)?, found.lock());
            let ids = rows.ids.iter().flat_map(|ids| ids.values());
            for (row, &id) in ids.enumerate().filter(|(row, _)| suspects.contains(&hashes[*row])) {
                let ids = found.entry(keys.row(row).data().to_vec()).or_default();
                ids.extend((ids.len() < 2).then_some(id));
            }
            Ok(())
        };
        table.fold(&self.columns, filters, step).await?;
        let pairs = take(&mut *ids_by_key.lock()).into_iter().filter(|(_, ids)| ids.len() > 1);
        let ids =
            pairs.sorted().take(SHOWN.div_ceil(2)).flat_map(|(_, ids)| ids.into_iter().sorted());
        Ok(ids.map(Sample::stored).collect())
    }

    fn error(&self, count: u64, table: &Snapshot) -> Diagnostic {
        let schema = table.schema();
        let names = listed(self.columns.iter().map(|&column| schema.field(column).name()));
        let values = counted(count, "value");
        match self.kind {
            Kind::Upsert => {
                let message = format!("the source repeats {values} of the UPSERT's key ({names})");
                Diagnostic::error(Code::Key, message).help(ONE_FOR_EACH_KEY)
            }
            Kind::Primary | Kind::PrimaryAndNew => {
                let message =
                    format!("{values} of the primary key ({names}) would occur more than once");
                let help = format!(
                    "UPSERT INTO changes the rows that are there; in a source, {ONE_FOR_EACH_KEY}"
                );
                Diagnostic::error(Code::Key, message).help(help)
            }
        }
    }
}

pub const ONE_FOR_EACH_KEY: &str =
    "keep one row for each key: QUALIFY row_number() OVER (PARTITION BY .. ORDER BY ..) = 1";
