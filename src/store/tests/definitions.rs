//! What a definition becomes in the log.

use super::*;
use crate::syntax::parse_type;

fn defined(definition: Definition) -> Result<Transaction> {
    let mut transaction = Transaction::begin(&open(Arc::new(InMemory::new())), None);
    transaction.define(definition)?;
    Ok(transaction)
}

fn with_column(ty: &str, properties: &[(&str, &str)]) -> Definition {
    let mut definition = definition(properties);
    definition.columns.push(Column::new("x", parse_type(ty).unwrap()));
    definition
}

#[test]
fn a_definition_reads_back_as_it_was_given() {
    let ty = "MAP<VARCHAR(3), ARRAY<STRUCT<`a.b`: CHAR(2) NOT NULL COMMENT 'c', d: DECIMAL(9,2), e: TIMESTAMP_NTZ>>>";
    for mode in ["none", "name", "id"] {
        let definition = with_column(ty, &[("delta.columnMapping.mode", mode)]);
        let mut transaction = defined(definition.clone()).unwrap();
        let first = transaction.snapshot().unwrap();
        assert_eq!(first.definition(), &definition);
        transaction.define(definition).unwrap();
        assert!(Arc::ptr_eq(&first, &transaction.snapshot().unwrap()));
    }
}

#[test]
fn the_protocol_is_the_lowest_that_serves() {
    for (ty, property, versions) in [
        ("INT", ("team", "data"), (1, 2)),
        ("INT", ("delta.enableDeletionVectors", "false"), (1, 2)),
        ("INT", ("delta.constraints.c", "x > 0"), (1, 3)),
        ("INT", ("delta.enableChangeDataFeed", "true"), (1, 4)),
        ("INT", ("delta.columnMapping.mode", "name"), (2, 5)),
        ("INT", ("delta.enableInCommitTimestamps", "true"), (1, 7)),
        ("INT", ("delta.feature.deletionVectors", "supported"), (3, 7)),
        ("ARRAY<TIMESTAMP_NTZ>", ("team", "data"), (3, 7)),
    ] {
        let detail = defined(with_column(ty, &[property])).unwrap().snapshot().unwrap().detail();
        assert_eq!(
            (detail.reader_version, detail.writer_version),
            versions,
            "{ty} with {property:?}"
        );
    }
}

#[test]
fn a_column_that_is_dropped_and_added_again_is_a_new_one() {
    let mapped = [("delta.columnMapping.mode", "name")];
    let mut transaction = defined(with_column("INT", &mapped)).unwrap();
    let physical = |transaction: &Transaction| {
        transaction.snapshot().unwrap().layout().physical.field(2).clone()
    };
    let old = physical(&transaction);
    transaction.define(definition(&mapped)).unwrap();
    transaction.define(with_column("INT", &mapped)).unwrap();
    let new = physical(&transaction);
    assert!(old.name() != new.name() && old.metadata() != new.metadata());
}

#[test]
fn what_the_files_cannot_follow_takes_a_replace() {
    let unpartitioned = Definition { partitions: Vec::new(), ..with_column("INT", &[]) };
    let by_id = with_column("INT", &[("delta.columnMapping.mode", "id")]);
    for changed in [with_column("STRING", &[]), definition(&[]), unpartitioned, by_id] {
        let mut transaction = defined(with_column("INT", &[])).unwrap();
        assert!(transaction.define(changed.clone()).is_err());
        transaction.replace(changed.clone()).unwrap();
        assert_eq!(transaction.snapshot().unwrap().definition(), &changed);
    }
}
