//! A file's statistics for the log, folded from its footer.
//!
//! Readers skip files by these, so a bound that some reader could misjudge is widened or left out.

use std::collections::BTreeMap;

use arrow::datatypes::{DataType, Decimal128Type, DecimalType, Field};
use chrono::{DateTime, Datelike};
use parquet::file::metadata::ParquetMetaData;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::encode::{Bound, Bounds};
use crate::diagnostic::{Diagnostic, Result};
use crate::store::{Column, Snapshot, properties};

/// JSON that is kept as text, so that a decimal loses no digit.
type Json = Box<RawValue>;

/// The columns and struct fields that have statistics, under their names in the files.
#[derive(Default)]
pub struct Indexed(Vec<(String, Entry)>);

enum Entry {
    Leaf(usize, DataType),
    Struct(Indexed),
}

/// Picks columns by `delta.dataSkippingStatsColumns`, or else the first `delta.dataSkippingNumIndexedCols`.
struct Choice {
    named: Option<Vec<String>>,
    /// These never have any: a bound is a value, and the log outlives a DELETE and a VACUUM.
    masked: Vec<String>,
    room: usize,
    next_leaf: usize,
}

impl Choice {
    fn among<'a>(
        &mut self,
        fields: impl Iterator<Item = (&'a Field, &'a Field)>,
        parent: &str,
    ) -> Indexed {
        let entries = fields.filter_map(|(logical, physical)| {
            let path = format!("{parent}{}.", logical.name().to_lowercase());
            Some((
                physical.name().clone(),
                self.entry(logical.data_type(), physical.data_type(), &path)?,
            ))
        });
        Indexed(entries.collect())
    }

    fn entry(&mut self, logical: &DataType, physical: &DataType, path: &str) -> Option<Entry> {
        if let (DataType::Struct(logical), DataType::Struct(physical)) = (logical, physical) {
            let fields = logical.iter().map(AsRef::as_ref).zip(physical.iter().map(AsRef::as_ref));
            return Some(Entry::Struct(self.among(fields, path)));
        }
        let chosen = self
            .named
            .as_ref()
            .map_or(self.room > 0, |named| named.iter().any(|name| path.starts_with(name)));
        let chosen = chosen && !self.masked.iter().any(|name| path.starts_with(name));
        let leaf = self.next_leaf;
        self.next_leaf += leaf_count(logical);
        self.room = self.room.saturating_sub(1);
        (chosen && !logical.is_nested()).then(|| Entry::Leaf(leaf, logical.clone()))
    }
}

fn leaf_count(ty: &DataType) -> usize {
    match ty {
        DataType::Struct(fields) => fields.iter().map(|field| leaf_count(field.data_type())).sum(),
        DataType::List(inner) | DataType::Map(inner, _) => leaf_count(inner.data_type()),
        _ => 1,
    }
}

impl Indexed {
    pub fn new(table: &Snapshot, stored: &[usize]) -> Self {
        let (settings, layout) = (&table.definition().properties, table.layout());
        let path = |name: &str| format!("{}.", name.trim().replace('`', "").to_lowercase());
        let named = settings
            .get("delta.dataSkippingStatsColumns")
            .map(|names| names.split(',').map(path).collect());
        let count =
            properties::number::<i64>(settings, "delta.dataSkippingNumIndexedCols").unwrap_or(32);
        let masked = table
            .definition()
            .columns
            .iter()
            .filter(|column| column.metadata.contains_key(Column::MASK));
        let masked = masked.map(|column| format!("{}.", column.name.to_lowercase())).collect();
        let mut choice =
            Choice { named, masked, room: count.try_into().unwrap_or(usize::MAX), next_leaf: 0 };
        choice.among(
            stored
                .iter()
                .map(|&column| (layout.logical.field(column), layout.physical.field(column))),
            "",
        )
    }

    /// The `stats` of a file whose columns are the table's stored ones.
    pub fn statistics(&self, footer: &ParquetMetaData) -> Result<String> {
        let chunks = |leaf| footer.row_groups().iter().map(move |group| group.column(leaf));
        let bounds = |leaf| {
            let mut bounds = Bounds::Empty;
            chunks(leaf).for_each(|chunk| bounds.widen(Bounds::of_chunk(chunk)));
            if let Bounds::Between(min, max) = bounds.shortened() { Some((min, max)) } else { None }
        };
        let nulls = |leaf| {
            chunks(leaf).map(|chunk| chunk.statistics()?.null_count_opt()).sum::<Option<u64>>()
        };
        let statistics = Statistics {
            num_records: footer.file_metadata().num_rows(),
            min_values: self.object(&|leaf, ty| bound_json(bounds(leaf)?.0, ty, false)),
            max_values: self.object(&|leaf, ty| bound_json(bounds(leaf)?.1, ty, true)),
            null_count: self.object(&|leaf, _| json(nulls(leaf)?)),
        };
        serde_json::to_string(&statistics).map_err(Diagnostic::internal)
    }

    fn object(&self, value: &dyn Fn(usize, &DataType) -> Option<Json>) -> BTreeMap<&str, Json> {
        let members = self.0.iter().filter_map(|(name, entry)| {
            let member = match entry {
                Entry::Leaf(leaf, ty) => value(*leaf, ty),
                Entry::Struct(fields) => {
                    json(Some(fields.object(value)).filter(|object| !object.is_empty())?)
                }
            };
            Some((name.as_str(), member?))
        });
        members.collect()
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Statistics<'a> {
    num_records: i64,
    min_values: BTreeMap<&'a str, Json>,
    max_values: BTreeMap<&'a str, Json>,
    null_count: BTreeMap<&'a str, Json>,
}

fn json(value: impl Serialize) -> Option<Json> {
    to_raw_value(&value).ok()
}

fn bound_json(bound: Bound, ty: &DataType, is_max: bool) -> Option<Json> {
    // Readers agree only on how to write the years 1 to 9999.
    let moment = |millis: i128, format| {
        let moment = DateTime::from_timestamp_millis(millis.try_into().ok()?)?;
        json((1..=9999).contains(&moment.year()).then(|| moment.format(format).to_string())?)
    };
    match (bound, ty) {
        (Bound::Integer(days), DataType::Date32) => moment(days * 86_400_000, "%Y-%m-%d"),
        (Bound::Integer(micros), DataType::Timestamp(_, zone)) => moment(
            (micros + if is_max { 999 } else { 0 }).div_euclid(1000),
            if zone.is_some() { "%Y-%m-%dT%H:%M:%S%.3fZ" } else { "%Y-%m-%dT%H:%M:%S%.3f" },
        ),
        (Bound::Integer(digits), DataType::Decimal128(precision, scale)) => {
            RawValue::from_string(Decimal128Type::format_decimal(digits, *precision, *scale)).ok()
        }
        (Bound::Integer(integer), ty) if ty.is_integer() => json(integer),
        (Bound::Float(float), _) if float.is_finite() => json(float),
        (Bound::Bytes(text), DataType::Utf8View) => json(String::from_utf8(text).ok()?),
        _ => None,
    }
}

/// The statistics of a file that gets a deletion vector: its bounds still hold, but may not be reached.
pub fn loosened(statistics: Option<&str>, stored_rows: u64) -> Result<String> {
    let mut members: BTreeMap<String, Option<Json>> =
        statistics.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    members.insert("numRecords".into(), json(stored_rows));
    members.insert("tightBounds".into(), json(false));
    serde_json::to_string(&members).map_err(Diagnostic::internal)
}
