//! A table's state at one moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use foldhash::{HashMap, HashSet};
use object_store::ObjectStore;

use super::log::{Actions, Log, Metadata, Stamp};
use super::properties;
use super::protocol::Protocol;
use super::schema::Shape;
use super::{DataFile, Definition, Layout};
use crate::diagnostic::Result;
use crate::storage::Location;

/// A mark cannot be removed from a log, so one that was taken back has this version.
pub(super) const NO_MARK: i64 = -1;

/// A committed version of a table, or one with staged changes laid over it.
#[derive(Clone)]
pub struct Snapshot {
    pub(super) log: Arc<Log>,
    /// The last commit beneath this state. A table that is being created has none.
    pub(super) stamp: Option<Stamp>,
    pub(super) shape: Arc<Shape>,
    pub(super) files: Vec<Arc<DataFile>>,
    pub(super) marks: Arc<BTreeMap<String, i64>>,
}

impl Snapshot {
    pub fn version(&self) -> Option<u64> {
        self.stamp.as_ref().map(|stamp| stamp.version)
    }

    pub fn location(&self) -> &Location {
        &self.log.location
    }

    pub fn store(&self) -> Arc<dyn ObjectStore> {
        self.log.store.clone()
    }

    pub fn definition(&self) -> &Definition {
        &self.shape.definition
    }

    pub fn layout(&self) -> &Arc<Layout> {
        &self.shape.layout
    }

    pub fn schema(&self) -> SchemaRef {
        self.layout().logical.clone()
    }

    /// The files, oldest first. A row id counts positions in this list.
    pub fn files(&self) -> &[Arc<DataFile>] {
        &self.files
    }

    /// The number of rows, if every file has statistics. [`Self::count_rows`] needs none.
    pub fn row_count(&self) -> Option<u64> {
        self.files.iter().map(|file| file.live_rows()).sum()
    }

    /// The version that an application last recorded with a commit.
    pub fn mark(&self, app_id: &str) -> Option<i64> {
        self.marks.get(app_id).copied().filter(|version| *version != NO_MARK)
    }

    pub fn marks(&self) -> impl Iterator<Item = (&str, i64)> {
        self.marks
            .iter()
            .filter(|(_, version)| **version != NO_MARK)
            .map(|(id, version)| (id.as_str(), *version))
    }

    /// The properties as `SHOW TBLPROPERTIES` gives them, with those that stand for the protocol.
    pub fn properties(&self) -> BTreeMap<String, String> {
        let protocol = &self.shape.protocol;
        let mut all = self.shape.metadata.configuration.clone();
        all.insert(properties::READER_VERSION.into(), protocol.min_reader_version.to_string());
        all.insert(properties::WRITER_VERSION.into(), protocol.min_writer_version.to_string());
        let listed = protocol.features().into_iter().filter(|_| protocol.lists_features());
        all.extend(
            listed.map(|feature| (format!("{}{feature}", properties::FEATURE), "supported".into())),
        );
        all
    }

    pub fn append_only(&self) -> bool {
        properties::is(&self.shape.metadata.configuration, properties::APPEND_ONLY, "true")
    }

    pub fn change_data_feed(&self) -> bool {
        self.shape.enables(properties::CHANGE_DATA_FEED, "changeDataFeed")
    }

    pub fn writes_deletion_vectors(&self) -> bool {
        self.shape.enables(properties::DELETION_VECTORS, "deletionVectors")
    }

    pub(super) fn in_commit_timestamps(&self) -> bool {
        self.shape.enables(properties::IN_COMMIT_TIMESTAMPS, "inCommitTimestamp")
    }

    /// Refuses, by its name, a feature that a write by writ would break.
    pub fn check_writable(&self) -> Result<()> {
        self.shape.check_writable()
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Snapshot")
            .field("location", self.location())
            .field("version", &self.version())
            .finish()
    }
}

/// The net effect of a run of commits. Taking in each costs only its own size.
#[derive(Default)]
pub(super) struct Replay {
    protocol: Option<Protocol>,
    metadata: Option<Metadata>,
    marks: BTreeMap<String, i64>,
    /// The files added so far, with a hole for each that has gone again.
    added: Vec<Option<DataFile>>,
    positions: HashMap<String, usize>,
    /// The paths whose earlier state no longer holds.
    touched: HashSet<String>,
}

impl Replay {
    pub fn apply(&mut self, actions: Actions) {
        self.protocol = actions.protocol.or(self.protocol.take());
        self.metadata = actions.metadata.or(self.metadata.take());
        self.marks.extend(actions.marks.into_iter().map(|mark| (mark.app_id, mark.version)));
        // Removals go first: a commit that gives a file a new deletion vector removes and adds its path.
        for tombstone in actions.removed {
            if let Some(&position) = self.positions.get(&tombstone.path) {
                self.added[position].take_if(|file| file.key() == tombstone.key());
            }
            self.touched.insert(tombstone.path);
        }
        for file in actions.added {
            if let Some(earlier) = self.positions.insert(file.path.clone(), self.added.len()) {
                self.added[earlier] = None;
            }
            self.added.push(Some(file));
        }
    }

    /// The state after these commits, which followed `base` or else began the log.
    pub fn finish(self, log: &Arc<Log>, base: Option<&Snapshot>, stamp: Stamp) -> Result<Snapshot> {
        let old = base.map(|base| &base.shape);
        let shape = match (old, self.protocol, self.metadata) {
            (Some(old), None, None) => old.clone(),
            (_, protocol, metadata) => {
                let missing = |what| log.damaged(format_args!("its log has no `{what}` action"));
                let protocol = protocol
                    .or(old.map(|old| old.protocol.clone()))
                    .ok_or_else(|| missing("protocol"))?;
                let metadata = metadata
                    .or(old.map(|old| old.metadata.clone()))
                    .ok_or_else(|| missing("metaData"))?;
                Arc::new(Shape::new(protocol, metadata)?)
            }
        };
        let stays = |file: &&Arc<DataFile>| {
            !self.touched.contains(&file.path) && !self.positions.contains_key(&file.path)
        };
        let kept = base.into_iter().flat_map(|base| &base.files).filter(stays).cloned();
        let files = kept.chain(self.added.into_iter().flatten().map(Arc::new)).collect();
        let mut marks = base.map(|base| base.marks.clone()).unwrap_or_default();
        if !self.marks.is_empty() {
            Arc::make_mut(&mut marks).extend(self.marks);
        }
        Ok(Snapshot { log: log.clone(), stamp: Some(stamp), shape, files, marks })
    }
}
