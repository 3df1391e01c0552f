//! The loaders, on texts. `tests/scripts/contracts` shows the same through the binary.

mod fuzz;
mod odcs;

use itertools::Itertools;
use serde_json::{Value, json};

use super::column::ColumnType;
use super::*;
use crate::diagnostic::Source;
use crate::types::SqlType;

const FULL: &str = r#"{
  "_doc": "{not.a.placeholder}", "$schema": "contract.schema.json",
  "catalog": "{catalog.silver}", "schema": "Shop", "name": "sales_{env_short}",
  "type": "external", "format": "delta", "location": "{ path.lake }/sales",
  "comment": "Sales in {env}, as {json}", "owner": "engineers",
  "columns": [
    {"name": "Id", "type": "long", "comment": ""},
    {"name": "day", "type": "DATE", "nullable": false, "default": "current_date"},
    {"name": "code", "type": "VARCHAR(8)", "mask": "security.hide", "default": null},
    {"name": "total", "type": "DECIMAL", "default": 0},
    {"name": "lines", "type": "ARRAY<STRUCT<sku: STRING, n: INT>>", "_doc": "x"},
    {"name": "_silver_created_at", "type": "TIMESTAMP", "default": "current_timestamp()"},
    {"name": "touched", "type": "TIMESTAMP", "on_update": "timestampadd(DAY, 0, now())"}
  ],
  "partitions": ["DAY"], "clustering": {"columns": ["code"]}, "primary_key": ["id"],
  "checks": [
    {"name": "code_form", "expr": "code RLIKE '^[A-Z]{3}$'", "severity": "WARNING"},
    {"name": "counted", "expr": "forall(lines, l -> l.n > 0) AND lines[0].sku <> ''"}
  ],
  "limits": {"max_deleted_rows": 1e3, "max_updated_fraction": 0.5}, "allow": ["append", "Upsert"],
  "properties": {"merge_schema": true, "change_data_feed": "true", "layer": "silver", "n": 3},
  "permissions": [{"action": "all  privileges", "principal": "etl", "operation": "revoke"}]
}"#;

fn dev() -> Environment {
    Environment {
        name: Some("dev".into()),
        short: None,
        catalogs: [("silver".into(), "silver_dev".into())].into(),
        paths: [("lake".into(), "s3://lake".into()), ("odd".into(), "it's".into())].into(),
    }
}

fn load(text: &str, environment: &Environment) -> Result<Contract, Vec<Diagnostic>> {
    let draft = Draft::from_json(&Source::new("t.json", text), environment).map_err(|e| vec![e])?;
    draft.ok_or_else(Vec::new)?.load(environment)
}

/// Each problem as `the text it points at: message; help`.
fn shown(problems: &[Diagnostic]) -> Vec<String> {
    let show = |problem: &Diagnostic| {
        let help = problem.help.as_deref().unwrap_or_default();
        format!("{}: {}; {help}", problem.labels[0].span.text(), problem.message)
    };
    problems.iter().map(show).collect()
}

#[test]
fn every_field_loads() {
    let contract = load(FULL, &dev()).unwrap();
    let expected = json!({
        "catalog": "silver_dev", "schema": "shop", "name": "sales_d",
        "type": "EXTERNAL", "location": "s3://lake/sales",
        "comment": "Sales in dev, as {json}", "owner": "engineers",
        "columns": [
            {"name": "Id", "type": "BIGINT", "nullable": false},
            {"name": "day", "type": "DATE", "nullable": false, "default": "current_date"},
            {"name": "code", "type": "VARCHAR(8)", "mask": "security.hide"},
            {"name": "total", "type": "DECIMAL", "default": "0"},
            {"name": "lines", "type": "ARRAY<STRUCT<sku: STRING, n: INT>>"},
            {"name": "_silver_created_at", "type": "TIMESTAMP", "default": "current_timestamp()", "insert_only": true},
            {"name": "touched", "type": "TIMESTAMP", "on_update": "timestampadd(DAY, 0, now())"}
        ],
        "partitions": ["day"], "clustering": {"columns": ["code"]}, "primary_key": ["Id"],
        "checks": [
            {"name": "code_form", "expr": "code RLIKE '^[A-Z]{3}$'", "severity": "warning"},
            {"name": "counted", "expr": "forall(lines, l -> l.n > 0) AND lines[0].sku <> ''"}
        ],
        "limits": {"max_deleted_rows": 1000, "max_updated_fraction": 0.5}, "allow": ["append", "upsert"],
        "properties": {"layer": "silver", "n": "3"}, "merge_schema": true, "change_data_feed": true,
        "permissions": [{"action": "ALL PRIVILEGES", "principal": "etl", "operation": "REVOKE"}]
    });
    assert_eq!(serde_json::from_str::<Value>(&contract.to_json()).unwrap(), expected);
    assert_eq!(contract.properties["delta.enableChangeDataFeed"], "true");
    assert_eq!(contract.span_of("limits/max_deleted_rows").text(), "1e3");
    assert!(contract.allows(Call::ApplyMetadata) && !contract.allows(Call::Delete));
}

#[test]
fn the_hash_follows_the_meaning_and_not_the_layout() {
    let contract = load(FULL, &dev()).unwrap();
    assert_eq!(load(&contract.to_json(), &Environment::default()).unwrap().hash, contract.hash);
    assert_ne!(load(&FULL.replace("0.5", "0.6"), &dev()).unwrap().hash, contract.hash);
}

#[test]
fn a_fault_points_at_its_text_and_says_what_to_do() {
    let cases = [
        (
            r#""primary_key""#,
            r#""primary_keys""#,
            r#""primary_keys": unknown field `primary_keys`; did you mean `primary_key`?"#,
        ),
        (
            r#""nullable""#,
            r#""nulable""#,
            r#""nulable": unknown field `nulable`; did you mean `nullable`?"#,
        ),
        (r#""long""#, r#""INTGER""#, r#""INTGER": unknown type `INTGER`; did you mean `INTEGER`?"#),
        (r#""long""#, r#""DATETIME""#, "did you mean `TIMESTAMP`?"),
        (r#""long""#, r#""INTERVAL DAY""#, "cannot hold INTERVAL DAY"),
        (r#"["DAY"]"#, r#"["dai"]"#, r#""dai": unknown column `dai`; did you mean `day`?"#),
        (r#"["DAY"]"#, r#""day""#, r#""day": expected a list, found a string"#),
        (r#"["DAY"]"#, r#"["lines"]"#, "so it cannot be in `partitions`"),
        (r#"["id"]"#, r#"["id", "ID"]"#, r#""ID": `ID` is listed twice"#),
        ("code RLIKE", "cod RLIKE", "unknown column `cod`; did you mean `code`?"),
        ("code RLIKE", "code IN (SELECT 1) OR code RLIKE", "cannot hold a subquery"),
        ("code RLIKE", "code > > ", "not a SQL expression"),
        ("code RLIKE", "'{path.odd}' RLIKE", "cannot stand in SQL"),
        (r#""current_date""#, r#""pending""#, r#"needs its own quotes: "'pending'""#),
        (r#""counted""#, r#""CODE_FORM""#, "two checks are named `CODE_FORM`"),
        (r#""touched""#, r#""TOTAL""#, "the column `TOTAL` is declared twice"),
        (r#""on_update""#, r#""insert_only": true, "on_update""#, "cannot have `on_update`"),
        ("0.5", "20", "20: expected a fraction from 0 to 1; write 20% as 0.2"),
        ("1e3", "-1", "-1: expected a whole number of rows"),
        (r#""Upsert""#, r#""merge""#, r#""merge": unknown call `merge`; use one of `overwrite`"#),
        (r#""delta""#, r#""parquet""#, "unknown format `parquet`; use one of `DELTA`"),
        ("{ path.lake }/sales", "", "an EXTERNAL table needs `location`"),
        ("path.lake", "path.lakes", "no value for `{path.lakes}`; did you mean `lake`?"),
        ("path.lake", "paths.lake", "unknown placeholder `{paths.lake}`"),
        (
            r#""owner""#,
            r#""merge_schema": false, "owner""#,
            "`merge_schema` is both true and false",
        ),
        (r#""owner""#, r#""comment": "", "owner""#, "`comment` is given twice"),
        (r#""layer""#, r#""writ.grants""#, "is writ's own"),
        ("all  privileges", "SELCT", "did you mean `SELECT`?"),
        (r#""Shop""#, r#""../up""#, "has a dot, a slash or a colon"),
        (
            r#""catalog":"#,
            r#""catalgo":"#,
            r#""catalgo": unknown field `catalgo`; did you mean `catalog`?"#,
        ),
        (r#""revoke"}"#, r#""revoke",}"#, "JSON allows no trailing comma"),
        (r#""owner""#, "// the owner\n\"owner\"", "JSON has no comments"),
    ];
    for (old, new, expected) in cases {
        assert!(FULL.contains(old), "{old}");
        let problems = shown(&load(&FULL.replacen(old, new, 1), &dev()).unwrap_err());
        assert!(matches!(&*problems, [only] if only.contains(expected)), "{new}: {problems:#?}");
    }
}

#[test]
fn all_faults_come_at_once_in_the_order_of_the_file() {
    let text = FULL
        .replace("\"long\"", "\"lng\"")
        .replace("\"allow\"", "\"alow\"")
        .replace("\"DAY\"", "\"x\"");
    let problems = load(&text, &dev()).unwrap_err();
    let places = problems.iter().map(|problem| problem.labels[0].span.text()).collect_vec();
    assert_eq!(places, ["\"lng\"", "\"x\"", "\"alow\""]);
}

#[test]
fn with_no_environment_a_catalog_placeholder_is_its_own_name() {
    let text = r#"{"catalog": "{catalog.gold}", "schema": "s", "name": "t", "columns": [{"name": "a", "type": "INT"}]}"#;
    assert_eq!(load(text, &Environment::default()).unwrap().name.to_string(), "gold.s.t");
    let problems =
        load(&text.replace("\"t\"", "\"t_{env}\""), &Environment::default()).unwrap_err();
    assert!(problems[0].message.contains("needs an environment"));
}

#[test]
fn a_bare_type_takes_the_table_s_own() {
    let ints = SqlType::Array(Box::new(SqlType::Int));
    assert!(ColumnType::Array.accepts(&ints) && !ColumnType::Map.accepts(&ints));
    assert_eq!(ColumnType::Array.settle(Some(&ints)), Some(ints));
    assert_eq!(ColumnType::Array.settle(Some(&SqlType::Array(Box::new(SqlType::Void)))), None);
    assert_eq!(
        ColumnType::Decimal.settle(Some(&SqlType::Decimal(9, 2))),
        Some(SqlType::Decimal(9, 2))
    );
    assert_eq!(ColumnType::Decimal.settle(Some(&SqlType::Int)), Some(SqlType::Decimal(38, 18)));
}

#[test]
fn deep_nesting_is_refused() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let problems = load(&FULL.replace("\"x\"", &deep), &dev()).unwrap_err();
    assert!(problems[0].message.contains("more than 64 levels"));
}

/// `BLESS=1` writes the file.
#[test]
fn the_shipped_json_schema_is_the_generated_one() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/contracts/contract.schema.json");
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(path, json_schema()).unwrap();
    }
    assert_eq!(std::fs::read_to_string(path).unwrap().replace("\r\n", "\n"), json_schema());
    let source = Source::new("contract.schema.json", json_schema());
    assert!(Draft::from_json(&source, &dev()).unwrap().is_none());
}

#[test]
fn the_json_schema_and_the_loader_know_the_same_fields() {
    let schema: Value = serde_json::from_str(&json_schema()).unwrap();
    for (object, known) in [
        (&schema, read::FIELDS),
        (&schema["definitions"]["Column"], column::FIELDS),
        (&schema["definitions"]["Check"], read::CHECK_FIELDS),
        (&schema["definitions"]["Limits"], read::LIMIT_FIELDS),
        (&schema["definitions"]["Permission"], read::PERMISSION_FIELDS),
    ] {
        let described = object["properties"].as_object().unwrap().keys().map(String::as_str);
        assert_eq!(
            described.sorted().collect_vec(),
            known.iter().copied().chain(["_doc"]).sorted().collect_vec()
        );
    }
}
