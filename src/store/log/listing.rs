//! Which commits and checkpoints a log holds.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use object_store::{ObjectMeta, ObjectStoreExt};

use super::{Log, found};
use crate::diagnostic::Result;

#[derive(Debug, Default)]
pub struct Listing {
    pub commits: BTreeMap<u64, ObjectMeta>,
    /// The parts of one whole checkpoint for each version that has one.
    pub checkpoints: BTreeMap<u64, Vec<ObjectMeta>>,
    /// Every file that belongs to a version, checksums and unfinished checkpoints included.
    pub files: Vec<(u64, ObjectMeta)>,
}

impl Listing {
    fn new(files: Vec<(u64, ObjectMeta)>) -> Self {
        let mut listing = Self::default();
        let mut parts = BTreeMap::<(u64, usize), Vec<ObjectMeta>>::new();
        for (version, file) in &files {
            match file.location.filename().unwrap_or_default().split('.').collect::<Vec<_>>()[1..] {
                ["json"] => _ = listing.commits.insert(*version, file.clone()),
                // A checkpoint that was cut short at its creation is no checkpoint.
                ["checkpoint", ..] if file.size == 0 => {}
                ["checkpoint", "parquet"] | ["checkpoint", _, "json" | "parquet"] => {
                    listing.checkpoints.insert(*version, vec![file.clone()]);
                }
                ["checkpoint", _, count, "parquet"] => {
                    parts
                        .entry((*version, count.parse().unwrap_or(0)))
                        .or_default()
                        .push(file.clone());
                }
                _ => {}
            }
        }
        for ((version, _), mut parts) in
            parts.into_iter().filter(|((_, count), parts)| parts.len() == *count)
        {
            parts.sort_by(|a, b| a.location.cmp(&b.location));
            listing.checkpoints.entry(version).or_insert(parts);
        }
        Self { files, ..listing }
    }

    pub fn latest(&self) -> Option<u64> {
        self.commits.keys().next_back().max(self.checkpoints.keys().next_back()).copied()
    }

    /// The first version that can still be rebuilt.
    pub fn earliest(&self) -> Option<u64> {
        self.commits.contains_key(&0).then_some(0).or(self.checkpoints.keys().next().copied())
    }
}

impl Log {
    /// The log's files from version `from` on.
    pub async fn list(&self, from: u64) -> Result<Listing> {
        let folder = self.folder();
        let depth = folder.parts().count() + 1;
        let files =
            self.store.list_with_offset(Some(&folder), &folder.clone().join(format!("{from:020}")));
        let versioned = files.try_filter_map(|file| async move {
            let digits = file
                .location
                .filename()
                .and_then(|name| name.split_once('.'))
                .map(|(digits, _)| digits);
            let version =
                digits.filter(|digits| digits.len() == 20).and_then(|digits| digits.parse().ok());
            Ok(version
                .filter(|_| file.location.parts().count() == depth)
                .map(|version| (version, file)))
        });
        Ok(Listing::new(versioned.try_collect().await?))
    }

    /// Enough of the log's files to rebuild the latest version.
    pub async fn list_recent(&self) -> Result<Listing> {
        if let Some(hint) = found(self.store.get(&self.folder().join("_last_checkpoint")).await)? {
            // Only a hint: it may be half written, or name a checkpoint that is gone.
            let hint: serde_json::Value =
                serde_json::from_slice(&hint.bytes().await?).unwrap_or_default();
            let listing = self.list(hint["version"].as_u64().unwrap_or(0)).await?;
            if listing.earliest().is_some() {
                return Ok(listing);
            }
        }
        self.list(0).await
    }
}
