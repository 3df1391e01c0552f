//! What a user reads when a script is malformed, or asks for what writ does not do.

use std::fmt::Write;

use super::*;

/// Each script, with `^` under the place that its error points at.
fn report(scripts: &[&str]) -> String {
    let mut report = String::new();
    for script in scripts {
        let error = parse(script).expect_err(script);
        let range = error.labels[0].span.range.clone();
        let (before, after) = script.split_at(range.start);
        let indent = before.rsplit('\n').next().unwrap().chars().count();
        let line_end = after.lines().next().unwrap_or_default();
        let marks = "^".repeat(script[range].chars().count().min(line_end.chars().count()));
        let help = error.help.as_deref().unwrap_or("-");
        writeln!(
            report,
            "{before}{line_end}\n{:indent$}{marks} {}: {error}\nhelp: {help}\n",
            "",
            error.code.name()
        )
        .unwrap();
    }
    report
}

#[test]
fn malformed() {
    let report = report(&[
        "SELEC 1",
        "SELECT a, FROM t",
        "SELECT a FORM t",
        "SELECT * FROM t WHRE a = 1",
        "SELECT * FROM t GROUP a",
        "SELECT (1 + 2",
        "SELECT (a b)",
        "SELECT 'é' || 'it's'",
        "SELECT 1 /* a /* b */",
        "SELECT ‘a’",
        "SELECT TOP 5 * FROM t",
        "SELECT a AS 'b'",
        "SELECT * FROM my-table",
        "SELECT * FROM t WHERE a = $x",
        "SELECT CAST(a AS STRNG)",
        "SELECT CAST(a AS DECIMAL(40,2))",
        "DELETE FROM t\nDELETE FROM u WHERE a",
        "DELETE t WHERE a",
        "DELETE FROM t WHERE a = 1 LIMIT 1",
        "UPDATE t VERSION AS OF 1 SET a = 1",
        "INSERT t VALUES (1)",
        "MERGE INTO t USING s ON a WHEN MATCHED THEN INSERT *",
        "MERGE INTO t USING s ON a WHEN MATCHED THEN DELETE WHEN MATCHED THEN DELETE",
        "CREATE TABLE t (a INT,)",
        "CREATE OR REPLACE TABLE IF NOT EXISTS t (a INT)",
        "COPY INTO t FROM 'p' FILEFORMAT = CSV COPY_OPTIONS ('forse' = 'true')",
        "SET a = b\nDELETE FROM t WHERE a",
        "-- MAGIC %run",
    ]);
    insta::assert_snapshot!(report);
}

#[test]
fn refused() {
    let report = report(&[
        "CREATE OR REFRESH STREAMING TABLE t AS SELECT 1",
        "CREATE MATERIALIZED VIEW v AS SELECT 1",
        "CREATE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY)",
        "CREATE TABLE t (a VARIANT)",
        "CREATE TABLE t USING PARQUET AS SELECT 1",
        "CREATE TABLE t SHALLOW CLONE u",
        "CREATE FUNCTION f(a INT) RETURNS INT LANGUAGE PYTHON AS $$ return 'a $$",
        "CREATE FUNCTION f() RETURNS TABLE RETURN SELECT 1",
        "CREATE VOLUME v",
        "APPLY CHANGES INTO t FROM s KEYS (a)",
        "SELECT * FROM STREAM read_files('p')",
        "GRANT USE SCHEMA ON SCHEMA s TO g",
        "COPY INTO t FROM 'p' FILEFORMAT = AVRO",
        "BEGIN DECLARE x INT; END",
        "UPDATE t SET a = 1 FROM u",
        "SELECT 1\n-- COMMAND ----------\n-- MAGIC %python\n-- MAGIC print(1)",
        "# Databricks notebook source\nprint(1)",
    ]);
    insta::assert_snapshot!(report);
}
