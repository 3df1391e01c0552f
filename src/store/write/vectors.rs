//! Deletion vectors: all of one statement's go in one file.

use delta_kernel::actions::deletion_vector_writer::{
    KernelDeletionVector, StreamingDeletionVectorWriter,
};
use roaring::RoaringTreemap;
use uuid::Uuid;

use super::sink::Sink;
use super::statistics::loosened;
use super::target::Target;
use crate::diagnostic::{Diagnostic, Result};
use crate::store::{DataFile, DeletionVector};

/// A file, and every row of it that is gone, by this statement or an earlier one.
pub struct Marked {
    pub file: DataFile,
    pub rows: RoaringTreemap,
    pub stored_rows: u64,
}

/// Returns the files as they are to be added again.
pub async fn write(target: &Target, marked: Vec<Marked>) -> Result<Vec<DataFile>> {
    if marked.is_empty() {
        return Ok(Vec::new());
    }
    let (id, mut bytes, mut files) = (Uuid::new_v4(), Vec::new(), Vec::new());
    let mut writer = StreamingDeletionVectorWriter::new(&mut bytes);
    for Marked { mut file, rows, stored_rows } in marked {
        let mut vector = KernelDeletionVector::new();
        vector.add_deleted_row_indexes(rows);
        let written = writer.write_deletion_vector(vector).map_err(Diagnostic::internal)?;
        file.stats = Some(loosened(file.stats.as_deref(), stored_rows)?);
        file.deletion_vector = Some(DeletionVector {
            storage_type: "u".into(),
            path_or_inline_dv: z85::encode(id.as_bytes()),
            offset: Some(written.offset),
            size_in_bytes: written.size_in_bytes,
            cardinality: written.cardinality,
        });
        files.push(file);
    }
    writer.finalize().map_err(Diagnostic::internal)?;
    let name = format!("deletion_vector_{id}.bin");
    Sink::new(target, target.snapshot.location().join(&name).path(), &name)
        .finish(bytes.into())
        .await?;
    Ok(files)
}
