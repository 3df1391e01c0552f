//! The functions of Spark and Databricks that writ does not have, and what to use instead.

use super::function_names;
use crate::diagnostic::{Code, Diagnostic, did_you_mean};

/// Names, in which a last `*` stands for any ending, and the help for them.
pub(super) const REFUSED: &[(&str, &str)] = &[
    (
        "parse_json try_parse_json variant_* try_variant_get is_variant_null is_valid_variant schema_of_variant* to_variant_object",
        "there is no VARIANT type: keep JSON as a STRING, and read it with `column:field` or from_json",
    ),
    ("try_make_interval", "use make_interval, make_ym_interval or make_dt_interval"),
    (
        "current_time make_time to_time try_to_time time time_diff time_from_* time_to_* time_trunc",
        "there is no TIME type: use a TIMESTAMP, or date_format(t, 'HH:mm:ss')",
    ),
    (
        "window_time session_window time_bucket",
        "group by window(timestamp, length), or by date_trunc",
    ),
    ("getargument", "write the widget's name as `:name`"),
    ("input_file_name input_file_block_*", "select _metadata.file_path from the files"),
    ("schema_of_csv", "write the schema out, or use read_files for a whole file"),
    (
        "from_xml to_xml schema_of_xml xpath* from_avro to_avro schema_of_avro from_protobuf to_protobuf",
        "convert the data to JSON or Parquet first",
    ),
    (
        "hll_* kll_* theta_* tuple_* bitmap_* approx_top_k* count_min_sketch histogram_numeric",
        "sketches are not stored: use count(DISTINCT ..), approx_count_distinct or percentile",
    ),
    ("collate collation", "strings compare by their bytes: compare lower(a) with lower(b)"),
    (
        "is_valid_utf8 make_valid_utf8 validate_utf8 try_validate_utf8",
        "a STRING is always valid UTF-8: keep other bytes as BINARY, or decode them",
    ),
    ("uniform randstr", "use rand() or uuid()"),
    ("sentences", "use split"),
    ("vector_*", "use zip_with and aggregate"),
    (
        "ai_* h3_* st_* aes_* try_aes_decrypt secret try_secret http_request java_method reflect try_reflect \
         spark_partition_id version current_version current_metastore",
        "run this statement on Databricks",
    ),
];

/// The error for a name that is no function here.
pub fn unknown_function(name: &str) -> Diagnostic {
    let lower = name.to_lowercase();
    let matches = |known: &str| {
        known.strip_suffix('*').map_or(known == lower, |start| lower.starts_with(start))
    };
    match REFUSED.iter().find(|(names, _)| names.split(' ').any(matches)) {
        Some((_, help)) => {
            Diagnostic::error(Code::UnknownFunction, format!("writ has no function `{name}`"))
                .help(*help)
        }
        None => Diagnostic::error(Code::UnknownFunction, format!("there is no function `{name}`"))
            .maybe_help(did_you_mean(name, function_names())),
    }
}
