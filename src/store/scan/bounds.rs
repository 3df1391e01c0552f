//! Statistics as bounds that can be trusted, whoever wrote them.
//!
//! Writers leave NaN out of a float's bounds, cut strings and timestamps short, and pass decimals
//! through floats. So floats have no bounds here, and the others are widened to be safe.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Decimal128Array, StringArray, UInt64Array};
use arrow::datatypes::{DataType, TimestampMicrosecondType};
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, ScalarValue};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::Type as PhysicalType;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::store::{DataFile, Layout, partition};

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Min,
    Max,
}

/// What can be said of each of some files or row groups. A NULL says nothing.
trait Bounds {
    fn layout(&self) -> &Layout;
    fn bound(&self, column: usize, side: Side) -> Option<ArrayRef>;
    fn nulls(&self, column: usize) -> Option<UInt64Array>;
    fn rows(&self) -> UInt64Array;

    fn column(&self, column: &Column) -> Option<usize> {
        self.layout()
            .logical
            .fields()
            .iter()
            .position(|field| *field.name() == column.name && !field.data_type().is_nested())
    }

    fn ordered(&self, column: &Column, side: Side) -> Option<ArrayRef> {
        let column = self
            .column(column)
            .filter(|&column| !self.layout().logical.field(column).data_type().is_floating())?;
        self.bound(column, side)
    }
}

macro_rules! prune_by_bounds {
    ($($bounds:ty),*) => {$(
        impl PruningStatistics for $bounds {
            fn min_values(&self, column: &Column) -> Option<ArrayRef> {
                self.ordered(column, Side::Min)
            }

            fn max_values(&self, column: &Column) -> Option<ArrayRef> {
                self.ordered(column, Side::Max)
            }

            fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
                Some(Arc::new(self.nulls(self.column(column)?)?))
            }

            fn row_counts(&self) -> Option<ArrayRef> {
                Some(Arc::new(self.rows()))
            }

            fn num_containers(&self) -> usize {
                self.rows().len()
            }

            fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
                None
            }
        }
    )*};
}

prune_by_bounds!(FileBounds<'_>, RowGroupBounds<'_>);

/// From the statistics in the log.
pub struct FileBounds<'a> {
    layout: &'a Layout,
    files: Vec<&'a DataFile>,
    stats: Vec<Stats<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stats<'a> {
    num_records: Option<u64>,
    #[serde(borrow)]
    min_values: HashMap<Name<'a>, &'a RawValue>,
    #[serde(borrow)]
    max_values: HashMap<Name<'a>, &'a RawValue>,
    #[serde(borrow)]
    null_count: HashMap<Name<'a>, &'a RawValue>,
}

/// A key that is copied only if it has escapes.
#[derive(PartialEq, Eq, Hash, Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> FileBounds<'a> {
    pub fn new(layout: &'a Layout, files: Vec<&'a DataFile>) -> Self {
        let stats = files.iter().map(|file| serde_json::from_str(file.stats.as_deref()?).ok());
        Self { layout, stats: stats.map(Option::unwrap_or_default).collect(), files }
    }

    fn name(&self, column: usize) -> Name<'a> {
        Name(Cow::Borrowed(self.layout.physical.field(column).name()))
    }
}

impl Bounds for FileBounds<'_> {
    fn layout(&self) -> &Layout {
        self.layout
    }

    fn bound(&self, column: usize, side: Side) -> Option<ArrayRef> {
        if self.layout.partitions.contains(&column) {
            return partition::values(self.layout, column, self.files.iter().copied()).ok();
        }
        let name = self.name(column);
        let texts = self.stats.iter().map(|stats| {
            let json = if side == Side::Min { &stats.min_values } else { &stats.max_values }
                .get(&name)?
                .get();
            if json.starts_with('"') {
                serde_json::from_str(json).ok()
            } else {
                (json != "null").then(|| json.to_string())
            }
        });
        widen(texts.collect(), self.layout.logical.field(column).data_type(), side)
    }

    fn nulls(&self, column: usize) -> Option<UInt64Array> {
        let name = Some(self.name(column)).filter(|_| !self.layout.partitions.contains(&column))?;
        Some(
            self.stats
                .iter()
                .map(|stats| stats.null_count.get(&name)?.get().parse().ok())
                .collect(),
        )
    }

    fn rows(&self) -> UInt64Array {
        self.stats.iter().map(|stats| stats.num_records).collect()
    }
}

fn widen(texts: StringArray, ty: &DataType, side: Side) -> Option<ArrayRef> {
    let parse = |texts: &StringArray| arrow::compute::cast(texts, ty).ok();
    match (ty, side) {
        (DataType::Binary, _) => None,
        (DataType::Utf8View, Side::Max) => {
            // A writer may have put one of these after the prefix, and a row can sort above them.
            let above = |max: &str| {
                format!("{}{}", max.trim_end_matches(['\u{7f}', '\u{fffd}']), char::MAX)
            };
            parse(&texts.iter().map(|max| max.map(above)).collect())
        }
        (DataType::Timestamp(..), _) => {
            let margin = if side == Side::Max { 1000 } else { -1000 };
            let parsed = parse(&texts)?;
            let widened = parsed
                .as_primitive::<TimestampMicrosecondType>()
                .unary(|micros| micros.saturating_add(margin));
            Some(Arc::new(arrow::array::TimestampMicrosecondArray::with_data_type(
                widened,
                ty.clone(),
            )))
        }
        (&DataType::Decimal128(precision, scale), _) => {
            let (largest, outward) =
                (10_i128.pow(precision.into()) - 1, if side == Side::Max { 1.0 } else { -1.0 });
            let widened = texts.iter().map(|text| {
                let unscaled = text?.parse::<f64>().ok().filter(|number| number.is_finite())?
                    * 10_f64.powi(scale.into());
                Some(
                    ((unscaled + outward * unscaled.abs() * 1e-14).round() as i128)
                        .clamp(-largest, largest),
                )
            });
            Some(Arc::new(widened.collect::<Decimal128Array>().with_data_type(ty.clone())))
        }
        _ => parse(&texts),
    }
}

/// From a Parquet footer.
pub struct RowGroupBounds<'a> {
    pub layout: &'a Layout,
    pub file: &'a ArrowReaderMetadata,
}

impl RowGroupBounds<'_> {
    fn converter(&self, column: usize) -> Option<StatisticsConverter<'_>> {
        let schema = self.file.schema();
        let found = self
            .layout
            .find(column, schema.fields())
            .filter(|_| !self.layout.partitions.contains(&column))?;
        let converter = StatisticsConverter::try_new(
            schema.field(found).name(),
            schema,
            self.file.parquet_schema(),
        );
        Some(converter.ok()?.with_missing_null_counts_as_zero(false))
    }
}

impl Bounds for RowGroupBounds<'_> {
    fn layout(&self) -> &Layout {
        self.layout
    }

    fn bound(&self, column: usize, side: Side) -> Option<ArrayRef> {
        let (converter, groups) = (self.converter(column)?, self.file.metadata().row_groups());
        let leaf = converter.parquet_column_index()?;
        // INT96 has no order, and the first Parquet writers compared bytes as signed.
        let is_ordered =
            groups.iter().filter_map(|group| group.column(leaf).statistics()).all(|stats| {
                match stats.physical_type() {
                    PhysicalType::INT96 => false,
                    PhysicalType::BYTE_ARRAY | PhysicalType::FIXED_LEN_BYTE_ARRAY => {
                        !stats.is_min_max_deprecated()
                    }
                    _ => true,
                }
            });
        let bounds = if side == Side::Min {
            converter.row_group_mins(groups)
        } else {
            converter.row_group_maxes(groups)
        };
        self.layout.conform(column, &bounds.ok().filter(|_| is_ordered)?).ok()
    }

    fn nulls(&self, column: usize) -> Option<UInt64Array> {
        self.converter(column)?.row_group_null_counts(self.file.metadata().row_groups()).ok()
    }

    fn rows(&self) -> UInt64Array {
        self.file
            .metadata()
            .row_groups()
            .iter()
            .map(|group| group.num_rows() as u64)
            .collect::<Vec<_>>()
            .into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::SqlType;

    #[test]
    fn a_maximum_that_was_cut_short_still_covers_its_row() {
        for (ty, stored, row) in [
            (SqlType::String, "abc", "abcdef"),
            (SqlType::String, "abc\u{fffd}", "abc\u{1f600}"),
            (SqlType::Timestamp, "2024-01-01T00:00:00.123Z", "2024-01-01T00:00:00.123999Z"),
            (SqlType::Decimal(18, 0), "1.2345678901234568e17", "123456789012345687"),
            (SqlType::Decimal(9, 2), "0.29999999999999993", "0.30"),
            (SqlType::Decimal(38, 10), "1e28", "9999999999999999999999999999.9999999999"),
        ] {
            let max = widen(vec![stored].into(), &ty.to_arrow(), Side::Max).unwrap();
            let row = arrow::compute::cast(&StringArray::from(vec![row]), &ty.to_arrow()).unwrap();
            assert!(arrow::compute::kernels::cmp::gt_eq(&max, &row).unwrap().value(0), "{stored}");
        }
    }
}
