//! Checkpoints, which the Delta kernel reads and writes in all their layouts.

use arrow::array::RecordBatch;
use arrow::json::writer::{LineDelimited, WriterBuilder};
use delta_kernel::actions::get_commit_schema;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::log_segment::LogSegment;
use delta_kernel::log_segment_files::LogSegmentFiles;
use delta_kernel::path::ParsedLogPath;
use delta_kernel::{DeltaResult, FileMeta};
use object_store::{ObjectMeta, ObjectStoreExt};

use super::{Actions, Log, found};
use crate::diagnostic::{Code, Diagnostic, Result};

impl Log {
    /// The state that a checkpoint holds, from its parts and their sidecars.
    pub async fn read_checkpoint(&self, parts: &[ObjectMeta]) -> Result<Actions> {
        let folder = self.location.join("_delta_log");
        let name = |part: &ObjectMeta| part.location.filename().unwrap_or_default().to_string();
        let files: Vec<_> = parts
            .iter()
            .map(|part| {
                FileMeta::new(
                    folder.join(&name(part)).url().clone(),
                    part.last_modified.timestamp_millis(),
                    part.size,
                )
            })
            .collect();
        let read = self.kernel(move |engine| {
            let checkpoint_parts =
                files.into_iter().filter_map(|file| ParsedLogPath::try_from(file).transpose());
            let files = LogSegmentFiles {
                checkpoint_parts: checkpoint_parts.collect::<DeltaResult<_>>()?,
                ..Default::default()
            };
            let schema =
                get_commit_schema().project(&["protocol", "metaData", "txn", "add", "remove"])?;
            let mut actions = Actions::default();
            for batch in LogSegment::try_new(files, folder.folder_url(), None, None)?
                .read_actions(engine, schema)?
            {
                actions.parse(&to_lines(
                    ArrowEngineData::try_from_engine_data(batch?.actions)?.record_batch(),
                )?)?;
            }
            Ok(actions)
        });
        read.await?.map_err(|error| {
            self.damaged(format_args!(
                "_delta_log/{} cannot be read: {error}",
                parts.first().map(name).unwrap_or_default()
            ))
        })
    }

    pub async fn write_checkpoint(&self, version: u64) -> Result<()> {
        let url = self.location.folder_url();
        let written = self.kernel(move |engine| {
            delta_kernel::Snapshot::builder_for(url)
                .at_version(version)
                .build(engine)?
                .checkpoint(engine, None)
                .map(drop)
        });
        written.await?.map_err(|error| Diagnostic::error(Code::Upkeep, error.to_string()))
    }

    /// Deletes the files that only versions replaced before `cutoff` need.
    pub async fn clean_up(&self, cutoff: i64) -> Result<()> {
        // Most logs are young, and listing a long one at each checkpoint would add up.
        let first = found(self.store.head(&self.commit_path(0)).await)?;
        if first.is_some_and(|first| first.last_modified.timestamp_millis() >= cutoff) {
            return Ok(());
        }
        let listing = self.list(0).await?;
        let expired = listing
            .commits
            .iter()
            .take_while(|(_, file)| file.last_modified.timestamp_millis() < cutoff);
        let Some((&last_expired, _)) = expired.last() else { return Ok(()) };
        let Some((&first_kept, _)) = listing.checkpoints.range(..=last_expired).next_back() else {
            return Ok(());
        };
        // Oldest first, so that the commits that remain never have a gap.
        let mut doomed: Vec<_> =
            listing.files.into_iter().filter(|(version, _)| *version < first_kept).collect();
        doomed.sort_by_key(|(version, _)| *version);
        self.delete(doomed.into_iter().map(|(_, file)| file).collect()).await
    }
}

/// A checkpoint's rows as the lines of a commit, so that one parser serves both.
fn to_lines(batch: &RecordBatch) -> DeltaResult<Vec<u8>> {
    // Nulls are kept, because a NULL partition value is a null in a map.
    let mut writer =
        WriterBuilder::new().with_explicit_nulls(true).build::<_, LineDelimited>(Vec::new());
    writer.write(batch)?;
    Ok(writer.into_inner())
}
