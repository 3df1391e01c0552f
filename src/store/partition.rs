//! Partition values, which the log holds as text.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, StringArray};
use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::{DataType, Decimal128Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};

use super::layout::cast;
use super::{DataFile, Layout};
use crate::diagnostic::{Code, Diagnostic, Result};

/// The text of one value. Delta reads an empty text as NULL, so that is `None` too.
pub fn text(values: &dyn Array, row: usize) -> Result<Option<String>> {
    const FORMAT: FormatOptions = FormatOptions::new()
        .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.6f"))
        .with_timestamp_tz_format(Some("%Y-%m-%dT%H:%M:%S%.6fZ"));
    if values.is_null(row) {
        return Ok(None);
    }
    let text = match values.data_type() {
        DataType::Binary => String::from_utf8(values.as_binary::<i32>().value(row).to_vec())
            .map_err(|_| {
                Diagnostic::error(Code::Partition, "a BINARY partition value must be valid UTF-8")
                    .help("partition by a column that holds hex(..) of it")
            })?,
        ty => {
            let text = ArrayFormatter::try_new(values, &FORMAT)?.value(row).try_to_string()?;
            if ty.is_floating() { text.replace("inf", "Infinity") } else { text }
        }
    };
    Ok(Some(text).filter(|text| !text.is_empty()))
}

/// The values of one partition column, a row for each file.
pub(super) fn values<'a>(
    layout: &Layout,
    column: usize,
    files: impl Iterator<Item = &'a DataFile>,
) -> Result<ArrayRef> {
    let (name, field) = (layout.physical.field(column).name(), layout.logical.field(column));
    let text = |file: &'a DataFile| {
        let in_any_case =
            || file.partition_values.iter().find(|(key, _)| crate::types::same_name(key, name));
        file.partition_values
            .get_key_value(name)
            .or_else(in_any_case)?
            .1
            .as_deref()
            .filter(|text| !text.is_empty())
    };
    parse(&files.map(text).collect(), field.data_type()).map_err(|_| {
        let ty = crate::types::type_name(field.data_type());
        Diagnostic::error(
            Code::DeltaLog,
            format!(
                "the table's log has a value for the partition column `{}` that is not {ty}",
                field.name()
            ),
        )
    })
}

fn parse(texts: &StringArray, ty: &DataType) -> Result<ArrayRef> {
    let &DataType::Decimal128(precision, scale) = ty else { return cast(texts, ty) };
    // Unlike a cast, this reads the exponent that Java gives a small decimal.
    let parsed = texts.iter().map(|text| {
        text.map(|text| parse_decimal::<Decimal128Type>(text, precision, scale)).transpose()
    });
    Ok(Arc::new(parsed.collect::<Result<Decimal128Array, _>>()?.with_data_type(ty.clone())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::SqlType;

    #[test]
    fn text_from_any_writer_is_read_and_written_in_one_form() {
        for (ty, read, written) in [
            (SqlType::Timestamp, "1969-12-31 23:59:59.5", "1969-12-31T23:59:59.500000Z"),
            (SqlType::TimestampNtz, "2024-02-29 08:00:00", "2024-02-29 08:00:00.000000"),
            (SqlType::Date, "0001-01-01", "0001-01-01"),
            (SqlType::Decimal(20, 10), "-1E-10", "-0.0000000001"),
            (SqlType::Decimal(20, 10), "0E-10", "0.0000000000"),
            (SqlType::Double, "-Infinity", "-Infinity"),
            (SqlType::Double, "NaN", "NaN"),
            (SqlType::Float, "1.0E10", "10000000000.0"),
            (SqlType::Boolean, "true", "true"),
            (SqlType::String, " inf/ñ ", " inf/ñ "),
            (SqlType::Binary, "bytes", "bytes"),
        ] {
            let parsed = |text| parse(&StringArray::from(vec![text]), &ty.to_arrow()).unwrap();
            assert_eq!(text(&parsed(read), 0).unwrap().as_deref(), Some(written));
            assert_eq!(&parsed(written), &parsed(read));
        }
    }
}
