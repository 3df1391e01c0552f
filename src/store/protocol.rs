//! Delta's table features: which ones writ honours, and the lowest protocol that has a given set.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Code, Diagnostic, Result};

/// The versions at which a protocol lists its features by name.
const LISTING_READER: u32 = 3;
const LISTING_WRITER: u32 = 7;

struct Feature {
    name: &'static str,
    /// The lowest reader and writer versions that can have it.
    reader: u32,
    writer: u32,
}

const fn feature(name: &'static str, reader: u32, writer: u32) -> Feature {
    Feature { name, reader, writer }
}

/// The features that do not by themselves stop writ. The last few only matter when a column or a
/// property uses them, which `Snapshot::check_writable` looks for.
const HONOURED: &[Feature] = &[
    feature("appendOnly", 1, 2),
    feature("invariants", 1, 2),
    feature("checkConstraints", 1, 3),
    feature("changeDataFeed", 1, 4),
    feature("generatedColumns", 1, 4),
    feature("columnMapping", 2, 5),
    feature("allowColumnDefaults", 1, 7),
    feature("checkpointProtection", 1, 7),
    feature("deletionVectors", 3, 7),
    feature("domainMetadata", 1, 7),
    feature("inCommitTimestamp", 1, 7),
    feature("timestampNtz", 3, 7),
    feature("v2Checkpoint", 3, 7),
    feature("vacuumProtocolCheck", 3, 7),
    feature("identityColumns", 1, 6),
    feature("typeWidening", 3, 7),
    feature("typeWidening-preview", 3, 7),
    feature("variantType", 3, 7),
    feature("variantType-preview", 3, 7),
    feature("variantShredding", 3, 7),
    feature("variantShredding-preview", 3, 7),
];

fn honoured(name: &str) -> Option<&'static Feature> {
    HONOURED.iter().find(|feature| feature.name.eq_ignore_ascii_case(name))
}

/// What a client must understand to read or write a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    pub min_reader_version: u32,
    pub min_writer_version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    reader_features: Option<BTreeSet<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writer_features: Option<BTreeSet<String>>,
}

impl Default for Protocol {
    fn default() -> Self {
        Self {
            min_reader_version: 1,
            min_writer_version: 2,
            reader_features: None,
            writer_features: None,
        }
    }
}

impl Protocol {
    /// The features that are listed, or that the versions imply.
    pub fn features(&self) -> BTreeSet<&str> {
        if self.lists_features() {
            return self
                .writer_features
                .iter()
                .chain(&self.reader_features)
                .flatten()
                .map(String::as_str)
                .collect();
        }
        let implied = |f: &&Feature| {
            f.reader <= self.min_reader_version && f.writer <= self.min_writer_version
        };
        HONOURED.iter().filter(implied).map(|feature| feature.name).collect()
    }

    pub fn lists_features(&self) -> bool {
        self.min_writer_version >= LISTING_WRITER
    }

    pub fn has(&self, feature: &str) -> bool {
        self.features().contains(feature)
    }

    /// The lowest protocol that has this one's features and `names`, at these versions or higher.
    pub fn with(&self, names: &[&str], reader: u32, writer: u32) -> Result<Self> {
        let unknown =
            |name: &str| Diagnostic::unsupported(format_args!("the Delta feature `{name}`"));
        let wanted = names
            .iter()
            .map(|name| honoured(name).ok_or_else(|| unknown(name)))
            .collect::<Result<Vec<_>>>()?;
        let reader =
            wanted.iter().map(|f| f.reader).fold(reader.max(self.min_reader_version), u32::max);
        let writer =
            wanted.iter().map(|f| f.writer).fold(writer.max(self.min_writer_version), u32::max);
        if reader < LISTING_READER && writer < LISTING_WRITER {
            return Ok(Self {
                min_reader_version: reader,
                min_writer_version: writer,
                ..Self::default()
            });
        }
        let all: BTreeSet<_> = self
            .features()
            .into_iter()
            .chain(wanted.iter().map(|f| f.name))
            .map(String::from)
            .collect();
        let for_readers =
            all.iter().filter(|name| honoured(name).is_some_and(|feature| feature.reader > 1));
        Ok(Self {
            min_reader_version: reader,
            min_writer_version: LISTING_WRITER,
            reader_features: (reader >= LISTING_READER).then(|| for_readers.cloned().collect()),
            writer_features: Some(all),
        })
    }

    pub fn check_readable(&self) -> Result<()> {
        check("read", "reader", self.min_reader_version, LISTING_READER, &self.reader_features)
    }

    pub fn check_writable(&self) -> Result<()> {
        check("write to", "writer", self.min_writer_version, LISTING_WRITER, &self.writer_features)
    }
}

fn check(
    verb: &str,
    role: &str,
    version: u32,
    highest: u32,
    features: &Option<BTreeSet<String>>,
) -> Result<()> {
    if version > highest {
        return Err(refusal(verb, format_args!("Delta {role} version {version}")));
    }
    let unknown = features.iter().flatten().filter(|name| honoured(name).is_none()).map(|name| {
        match name.as_str() {
            "clustering" | "liquid" => format!("liquid clustering (`{name}`)"),
            "rowTracking" => format!("row tracking (`{name}`)"),
            "catalogManaged" | "catalogOwned-preview" => {
                format!("catalog-managed commits (`{name}`)")
            }
            _ => format!("the Delta feature `{name}`"),
        }
    });
    match itertools::join(unknown, " and ") {
        unknown if unknown.is_empty() => Ok(()),
        unknown => Err(refusal(verb, unknown)),
    }
}

/// Refuses a table by the name of the feature that writ would break.
pub fn refusal(verb: &str, feature: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(Code::DeltaFeature, format!("writ cannot {verb} a table that uses {feature}"))
        .help(
            "use the engine that made the table, or copy its rows into a table without the feature",
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lowest(names: &[&str]) -> Protocol {
        Protocol::default().with(names, 1, 1).unwrap()
    }

    #[test]
    fn older_features_need_no_list() {
        for (name, versions) in [
            ("appendOnly", (1, 2)),
            ("checkConstraints", (1, 3)),
            ("changeDataFeed", (1, 4)),
            ("columnMapping", (2, 5)),
        ] {
            let protocol = lowest(&[name]);
            assert_eq!((protocol.min_reader_version, protocol.min_writer_version), versions);
            assert!(protocol.has(name) && protocol.writer_features.is_none());
        }
    }

    #[test]
    fn an_upgrade_lists_what_the_old_versions_implied() {
        let protocol = lowest(&["columnMapping"]).with(&["deletionVectors"], 1, 1).unwrap();
        assert!(protocol.has("changeDataFeed"));
        assert_eq!(
            Vec::from_iter(protocol.reader_features.unwrap()),
            ["columnMapping", "deletionVectors"]
        );
    }

    #[test]
    fn a_writer_feature_leaves_readers_alone() {
        let protocol = lowest(&["inCommitTimestamp"]);
        assert_eq!((protocol.min_reader_version, protocol.reader_features), (1, None));
    }

    #[test]
    fn an_unknown_writer_feature_stops_only_writes() {
        let protocol = Protocol {
            min_writer_version: 7,
            writer_features: Some(["rowTracking".into()].into()),
            ..Protocol::default()
        };
        assert!(protocol.check_readable().is_ok());
        assert!(protocol.check_writable().unwrap_err().message.contains("row tracking"));
    }
}
