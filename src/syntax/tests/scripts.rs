//! Statements in scripts and notebooks, and variables in statements.

use super::*;
use crate::diagnostic::Code;

fn bound(text: &str, value: &str) -> Result<String> {
    let mut variables = Variables::default();
    variables.set("X", value);
    Ok(to_sql(query_of(&parse(text)?[0].bind(&variables)?)))
}

#[test]
fn only_a_semicolon_outside_text_ends_a_statement() {
    let script = "\u{feff}SELECT ';' ;; -- a; b\r\nSELECT `;` /* ; /* ; */ ; */ FROM t";
    assert_eq!(texts(script), ["SELECT ';'", "SELECT `;` FROM t"]);
    assert!(
        is_complete("SELECT 1; -- done")
            && !is_complete("SELECT ';")
            && !is_complete("SELECT 1 -- ;")
    );
}

#[test]
fn a_value_is_one_string_one_literal_or_one_name() {
    for (text, value, expected) in [
        ("SELECT :x", "1 OR 1", "SELECT '1 OR 1'"),
        ("SELECT 'a${x}b'", r"'; DROP \", r"SELECT 'a\'; DROP \\b'"),
        ("SELECT '${x}'", "${x}", r"SELECT '$\{x}'"),
        ("SELECT `${x}`", "a` FROM t", "SELECT `a`` FROM t`"),
        ("SELECT ${x}", "'text'", "SELECT 'text'"),
        ("SELECT 1 -${x}", "-2", "SELECT 1 - -2"),
        ("SELECT ${x}", "DISTINCT", "SELECT `DISTINCT`"),
        ("SELECT * FROM ${x}.t", "c.s", "SELECT * FROM `c`.`s`.t"),
        ("SELECT * FROM sales_${x}", "2024", "SELECT * FROM `sales_2024`"),
        ("SELECT * FROM IDENTIFIER(:x || '.t')", "s", "SELECT * FROM `s`.`t`"),
        ("SELECT 1 -- ${unset} :unset", "", "SELECT 1"),
        ("SELECT ':x', a::INT", "", "SELECT ':x', a::INT"),
    ] {
        assert_eq!(bound(text, value).unwrap(), expected);
    }
}

#[test]
fn a_value_that_would_be_sql_is_refused() {
    for value in [
        "1 OR 1 = 1",
        "t; DROP TABLE t",
        "t --",
        "t /**/",
        "(1)",
        "*",
        "",
        "2024-01-01",
        "${x}",
        "'a' 'b'",
    ] {
        for text in ["SELECT ${x}", "SELECT * FROM IDENTIFIER(:x)"] {
            assert_eq!(bound(text, value).unwrap_err().code, Code::Variable, "{text} with {value}");
        }
    }
    for text in ["SELECT :y", "SELECT '${y}'", "SELECT * FROM IDENTIFIER(y)"] {
        assert_eq!(bound(text, "").unwrap_err().message, "the variable `y` is not set");
    }
}

#[test]
fn a_notebook_gives_the_sql_of_its_cells() {
    let notebook = "-- Databricks notebook source
-- MAGIC %md
-- MAGIC # Don't run `DELETE FROM t;`

-- COMMAND ----------

-- DBTITLE 1,No semicolon
SELECT 1

-- COMMAND ----------

-- MAGIC %sql
-- MAGIC SELECT 'a
-- MAGIC b'; -- a comment
-- MAGIC
-- MAGIC SELECT 3

-- COMMAND ----------

-- MAGIC %run \"./my setup\" $env=\"dev\"
";
    for notebook in [
        notebook.to_string(),
        format!("\u{feff}{}", notebook.replace('\n', "\r\n")),
        notebook.replace('\n', "\r"),
    ] {
        assert_eq!(texts(&notebook)[..3], ["SELECT 1", "SELECT 'a\\nb'", "SELECT 3"]);
        let run = StatementKind::Run {
            path: "./my setup".into(),
            variables: vec![("env".into(), "dev".into())],
        };
        assert_eq!(
            parse(&notebook)
                .unwrap()
                .into_iter()
                .skip(3)
                .map(|statement| statement.kind)
                .collect::<Vec<_>>(),
            [run]
        );
    }
}
