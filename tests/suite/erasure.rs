//! After an erasure, a masked value is in no file of its table.

use crate::support::Project;

#[test]
fn an_erased_address_is_in_neither_the_data_nor_the_log() {
    let project = Project::new();
    project.run(&["init"], "").ok();
    let files_with_address = || {
        let entries = walkdir::WalkDir::new(project.path().join("warehouse")).into_iter();
        let contents = entries.flatten().filter_map(|entry| std::fs::read(entry.path()).ok());
        contents.filter(|bytes| String::from_utf8_lossy(bytes).contains("zz@last.example")).count()
    };
    project.sql(
        "INSERT INTO customers VALUES (1, 'A', 'aa@first.example'), (2, 'Z', 'zz@last.example')",
    );
    assert_eq!(files_with_address(), 1, "only the data file holds it");
    project.sql(
        "DELETE FROM customers WHERE customer_id = 2;
         ALTER TABLE customers SET TBLPROPERTIES ('delta.deletedFileRetentionDuration' = 'interval 0 hours');
         VACUUM customers",
    );
    assert_eq!(files_with_address(), 0);
    assert_eq!(project.rows("SELECT name FROM customers"), ["A"]);
}
