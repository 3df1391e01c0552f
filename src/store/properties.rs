//! The `delta.*` table properties: which exist, what values they take, and what they switch on.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Definition;
use crate::diagnostic::{Code, Diagnostic, Result, did_you_mean};

pub type Properties = BTreeMap<String, String>;

pub const APPEND_ONLY: &str = "delta.appendOnly";
pub const CHANGE_DATA_FEED: &str = "delta.enableChangeDataFeed";
pub const DELETION_VECTORS: &str = "delta.enableDeletionVectors";
pub const IN_COMMIT_TIMESTAMPS: &str = "delta.enableInCommitTimestamps";
pub const COLUMN_MAPPING: &str = "delta.columnMapping.mode";
pub const CHECKPOINT_INTERVAL: &str = "delta.checkpointInterval";
pub const CHECKPOINT_POLICY: &str = "delta.checkpointPolicy";
pub const FILE_RETENTION: &str = "delta.deletedFileRetentionDuration";
pub const LOG_RETENTION: &str = "delta.logRetentionDuration";
pub const LOG_CLEANUP: &str = "delta.enableExpiredLogCleanup";

/// These ask for a protocol, and are not stored.
pub const FEATURE: &str = "delta.feature.";
pub const READER_VERSION: &str = "delta.minReaderVersion";
pub const WRITER_VERSION: &str = "delta.minWriterVersion";

/// These are Delta's own bookkeeping: stored, but no part of a [`Definition`].
pub const MAX_COLUMN_ID: &str = "delta.columnMapping.maxColumnId";
pub const TIMESTAMPS_SINCE_VERSION: &str = "delta.inCommitTimestampEnablementVersion";
pub const TIMESTAMPS_SINCE_TIME: &str = "delta.inCommitTimestampEnablementTimestamp";
pub const BOOKKEEPING: [&str; 3] = [MAX_COLUMN_ID, TIMESTAMPS_SINCE_VERSION, TIMESTAMPS_SINCE_TIME];

#[derive(Clone, Copy)]
enum Kind {
    Flag,
    /// A flag for a feature that writ does not have, so it can only be off.
    Off,
    Number(i64, i64),
    Interval,
    OneOf(&'static [&'static str]),
    Text,
}

const MANY: i64 = i32::MAX as i64;

const KNOWN: &[(&str, Kind)] = &[
    (APPEND_ONLY, Kind::Flag),
    (CHANGE_DATA_FEED, Kind::Flag),
    (DELETION_VECTORS, Kind::Flag),
    (IN_COMMIT_TIMESTAMPS, Kind::Flag),
    (COLUMN_MAPPING, Kind::OneOf(&["none", "name", "id"])),
    (CHECKPOINT_INTERVAL, Kind::Number(1, MANY)),
    (CHECKPOINT_POLICY, Kind::OneOf(&["classic", "v2"])),
    (FILE_RETENTION, Kind::Interval),
    (LOG_RETENTION, Kind::Interval),
    (LOG_CLEANUP, Kind::Flag),
    (READER_VERSION, Kind::Number(1, 3)),
    (WRITER_VERSION, Kind::Number(1, 7)),
    ("delta.autoOptimize", Kind::Flag),
    ("delta.autoOptimize.autoCompact", Kind::OneOf(&["true", "false", "auto", "legacy"])),
    ("delta.autoOptimize.optimizeWrite", Kind::Flag),
    ("delta.checkpoint.writeStatsAsJson", Kind::Flag),
    ("delta.checkpoint.writeStatsAsStruct", Kind::Flag),
    ("delta.checkpointRetentionDuration", Kind::Interval),
    ("delta.compatibility.symlinkFormatManifest.enabled", Kind::Off),
    ("delta.dataSkippingNumIndexedCols", Kind::Number(-1, MANY)),
    ("delta.dataSkippingStatsColumns", Kind::Text),
    ("delta.dataSkippingStringPrefixLength", Kind::Number(1, MANY)),
    ("delta.enableIcebergCompatV1", Kind::Off),
    ("delta.enableIcebergCompatV2", Kind::Off),
    ("delta.enableIcebergCompatV3", Kind::Off),
    ("delta.enableRowTracking", Kind::Off),
    ("delta.enableTypeWidening", Kind::Flag),
    ("delta.isolationLevel", Kind::OneOf(&["Serializable", "WriteSerializable"])),
    ("delta.parquet.compression.codec", Kind::Text),
    ("delta.randomPrefixLength", Kind::Number(1, MANY)),
    ("delta.randomizeFilePrefixes", Kind::Flag),
    ("delta.setTransactionRetentionDuration", Kind::Interval),
    ("delta.targetFileSize", Kind::Text),
    ("delta.tuneFileSizesForRewrites", Kind::Flag),
    ("delta.writePartitionColumnsToParquet", Kind::Flag),
];

/// Checks the properties that differ from `stored`, and spells them as Delta does.
pub fn normalise(wanted: &Properties, stored: &Properties) -> Result<Properties> {
    let (kept, changed): (Vec<_>, Vec<_>) =
        wanted.iter().partition(|(key, value)| stored.get(*key) == Some(value));
    let kept = kept.into_iter().map(|(key, value)| Ok((key.clone(), value.clone())));
    // Changes come last, so that one spelled in another case replaces what is stored.
    kept.chain(changed.into_iter().map(|(key, value)| normalise_one(key, value))).collect()
}

/// A property as a table would store it. `None` if it asks for a protocol, and is not stored.
pub fn stored_property(key: &str, value: &str) -> Result<Option<(String, String)>> {
    let (key, value) = normalise_one(key, value)?;
    let is_request = key.starts_with(FEATURE) || key == READER_VERSION || key == WRITER_VERSION;
    Ok((!is_request).then_some((key, value)))
}

fn normalise_one(key: &str, value: &str) -> Result<(String, String)> {
    let lower = key.to_lowercase();
    if !lower.starts_with("delta.") || BOOKKEEPING.contains(&key) {
        return Ok((key.to_string(), value.to_string()));
    }
    if lower.starts_with(Definition::CONSTRAINT) {
        return Ok((lower, value.to_string()));
    }
    let (key, kind) = match KNOWN.iter().find(|(known, _)| known.eq_ignore_ascii_case(key)) {
        Some((known, kind)) => (known.to_string(), *kind),
        None if lower.starts_with(FEATURE) => (lower, Kind::OneOf(&["supported", "enabled"])),
        None => {
            return Err(Diagnostic::error(
                Code::DeltaFeature,
                format!("writ does not know the Delta property `{key}`"),
            )
            .help("a property of your own needs a name that does not start with `delta.`")
            .maybe_help(did_you_mean(key, KNOWN.iter().map(|(known, _)| known))));
        }
    };
    let one_of = |options: &[&str]| {
        let found = options.iter().find(|option| option.eq_ignore_ascii_case(value.trim()));
        found
            .map(|option| option.to_string())
            .ok_or_else(|| format!("one of {}", options.join(", ")))
    };
    let checked = match kind {
        Kind::Off if value.trim().eq_ignore_ascii_case("true") => {
            return Err(Diagnostic::unsupported(format_args!(
                "the Delta feature that `{key}` turns on"
            ))
            .help("leave the property out"));
        }
        Kind::Flag | Kind::Off => one_of(&["true", "false"]),
        Kind::OneOf(options) => one_of(options),
        Kind::Number(low, high) => match value.trim().parse::<i64>() {
            Ok(number) if (low..=high).contains(&number) => Ok(number.to_string()),
            _ => Err(format!("a whole number from {low} to {high}")),
        },
        // Some readers know only the form `interval <number> <unit>`, and would fall back on a default.
        Kind::Interval => {
            match (parse_interval(value), &value.split_whitespace().collect::<Vec<_>>()[..]) {
                (Some(_), [_, number, unit] | [number, unit]) => {
                    Ok(format!("interval {number} {}", unit.to_lowercase()))
                }
                (Some(length), _) => Ok(format!("interval {} seconds", length.as_secs())),
                (None, _) => {
                    Err("a length of time in weeks or less, such as 'interval 7 days'".to_string())
                }
            }
        }
        Kind::Text => Ok(value.to_string()),
    };
    match checked {
        Ok(value) => Ok((key, value)),
        Err(expected) => Err(Diagnostic::error(
            Code::DeltaFeature,
            format!("the property `{key}` cannot be '{value}'"),
        )
        .help(format!("give it {expected}"))),
    }
}

pub fn is(properties: &Properties, key: &str, value: &str) -> bool {
    properties.get(key).is_some_and(|stored| stored.eq_ignore_ascii_case(value))
}

pub fn number<T: std::str::FromStr>(properties: &Properties, key: &str) -> Option<T> {
    properties.get(key)?.parse().ok()
}

/// A retention period. One that cannot be read is an error, since a guess could delete too much.
pub fn retention(properties: &Properties, key: &str, default_days: u64) -> Result<Duration> {
    let Some(text) = properties.get(key) else {
        return Ok(Duration::from_secs(default_days * 24 * 3600));
    };
    parse_interval(text).ok_or_else(|| {
        Diagnostic::error(
            Code::DeltaFeature,
            format!("the property `{key}` is '{text}', which is no length of time"),
        )
        .help(format!(
            "ALTER TABLE .. SET TBLPROPERTIES ('{key}' = 'interval {default_days} days')"
        ))
    })
}

fn parse_interval(text: &str) -> Option<Duration> {
    let text = text.to_lowercase();
    let words: Vec<_> = text.split_whitespace().collect();
    let terms = words.strip_prefix(&["interval"]).unwrap_or(&words);
    terms.first()?;
    terms.chunks(2).try_fold(Duration::ZERO, |total, term| {
        let unit = match term.get(1)?.trim_end_matches('s') {
            "microsecond" => Duration::from_micros(1),
            "millisecond" => Duration::from_millis(1),
            "second" => Duration::from_secs(1),
            "minute" => Duration::from_secs(60),
            "hour" => Duration::from_secs(3600),
            "day" => Duration::from_secs(24 * 3600),
            "week" => Duration::from_secs(7 * 24 * 3600),
            _ => return None,
        };
        total.checked_add(unit.checked_mul(term[0].parse().ok()?)?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_values_get_their_usual_spelling() {
        assert_eq!(
            normalise_one("DELTA.appendonly", "TRUE").unwrap(),
            (APPEND_ONLY.into(), "true".into())
        );
        assert_eq!(normalise_one(LOG_RETENTION, "30 DAYS").unwrap().1, "interval 30 days");
        assert_eq!(
            normalise_one(LOG_RETENTION, "interval 1 hour 1 minute").unwrap().1,
            "interval 3660 seconds"
        );
        assert_eq!(normalise_one("Team", "Data").unwrap(), ("Team".into(), "Data".into()));
    }

    #[test]
    fn a_typo_or_a_bad_value_is_refused() {
        assert!(
            normalise_one("delta.apendOnly", "true")
                .unwrap_err()
                .help
                .as_ref()
                .unwrap()
                .contains(APPEND_ONLY)
        );
        for (key, value) in [
            (APPEND_ONLY, "yes"),
            (CHECKPOINT_INTERVAL, "0"),
            (FILE_RETENTION, "1 month"),
            ("delta.enableRowTracking", "true"),
        ] {
            assert!(normalise_one(key, value).unwrap_err().message.contains(key));
        }
    }

    #[test]
    fn another_engines_property_is_kept_as_it_is() {
        let stored = Properties::from([("delta.somethingNew".into(), "X".into())]);
        assert_eq!(normalise(&stored, &stored).unwrap(), stored);
    }
}
