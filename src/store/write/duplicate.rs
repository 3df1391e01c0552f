//! Files of a table, written again under new names.

use std::sync::Arc;

use datafusion::execution::TaskContext;
use object_store::ObjectStoreExt;

use super::file::{Kind, new_file};
use super::target::{MIB, Target, file_by_file};
use super::vectors::{self, Marked};
use crate::diagnostic::Result;
use crate::store::{DataFile, Snapshot, StagedFiles};

/// The same rows as in `files`, in new files but for those that `stays` names. All get new deletion vectors.
pub async fn duplicate(
    table: Arc<Snapshot>,
    files: &[Arc<DataFile>],
    stays: impl Fn(&DataFile) -> bool,
) -> Result<(Vec<DataFile>, StagedFiles)> {
    let target = Arc::new(Target::new(table.clone(), &TaskContext::default())?);
    let copies = files.iter().map(|file| {
        let (target, file, stays) = (target.clone(), DataFile::clone(file), stays(file));
        async move { if stays { Ok(file) } else { copy(&target, file).await } }
    });
    let (mut whole, mut marked) = (Vec::new(), Vec::new());
    for (old, file) in files.iter().zip(file_by_file(copies.collect()).await?) {
        if old.deletion_vector.is_none() {
            whole.push(file);
            continue;
        }
        let rows = table.deleted_rows(old).await?;
        let stored_rows = table.count_rows(std::slice::from_ref(old)).await? + rows.len();
        marked.push(Marked { file, rows, stored_rows });
    }
    whole.extend(vectors::write(&target, marked).await?);
    Ok((whole, target.staged.clone()))
}

async fn copy(target: &Target, old: DataFile) -> Result<DataFile> {
    let (new, mut sink) = new_file(target, Kind::Data, old.partition_values.clone())?;
    let (store, path) = (target.snapshot.store(), target.snapshot.path_of(&old)?);
    for start in (0..old.size).step_by(8 * MIB) {
        sink.write(store.get_range(&path, start..old.size.min(start + 8 * MIB as u64)).await?)
            .await?;
    }
    sink.finish(Default::default()).await?;
    Ok(DataFile { path: new.path, modification_time: new.modification_time, ..old })
}
