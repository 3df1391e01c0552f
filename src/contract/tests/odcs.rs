use super::*;

pub const ORDERS: &str = r#"
apiVersion: v3.1.0
kind: DataContract
id: orders
status: active
servers:
  - {server: live, environment: prod, type: databricks, catalog: gold, schema: shop}
  - {server: test, environment: dev, type: databricks, catalog: gold_dev, schema: shop}
schema:
  - name: Orders
    physicalName: orders
    description: |
      One row for each order.
    quality:
      - {metric: rowCount, mustBeGreaterThan: 0}
      - {metric: duplicateValues, mustBe: 0, arguments: {properties: [shop, id]}}
      - type: sql
        name: paid in time
        query: SELECT COUNT(*) AS n FROM ${object} WHERE paid < day;
        mustBe: 0
        severity: warning
      - {type: sql, query: "SELECT count(*) FROM ${object} WHERE id > 0 GROUP BY id", mustBe: 0}
    properties:
      - {name: id, logicalType: integer, primaryKey: true, primaryKeyPosition: 2}
      - {name: shop, logicalType: string, physicalType: varchar(8), primaryKey: true, primaryKeyPosition: 1}
      - &date {name: day, logicalType: date, required: true, partitioned: true}
      - {name: paid, logicalType: date, logicalTypeOptions: {format: yyyy-MM-dd HH:mm}}
      - name: total
        logicalType: number
        physicalType: NUMBER(9,2)
        logicalTypeOptions: {minimum: 0, exclusiveMinimum: true, maximum: 99.50}
      - name: country
        logicalType: string
        physicalType: text
        unique: true
        quality:
          - {metric: invalidValues, mustBe: 0, arguments: {validValues: [NO, 007, "d'I"]}}
          - {metric: nullValues, mustBeLessThan: 5, unit: percent}
          - {metric: missingValues, mustBe: 0, arguments: {missingValues: [null, N/A]}}
      - name: lines
        logicalType: array
        items:
          logicalType: object
          properties:
            - {name: n, logicalType: integer, logicalTypeOptions: {format: i32}, required: true}
  - name: other.place.days
    properties: [*date, {name: note, physicalType: STRING}]
"#;

pub fn load_odcs(text: &str) -> Result<Vec<Contract>, Vec<Diagnostic>> {
    let drafts =
        Draft::from_odcs(&Source::new("t.odcs.yaml", text), &dev()).map_err(|e| vec![e])?;
    drafts.iter().map(|draft| draft.load(&dev())).collect()
}

#[test]
fn schema_keys_partitions_and_row_rules_load() {
    let [orders, days] = load_odcs(ORDERS).unwrap().try_into().unwrap();
    let expected = json!({
        "catalog": "gold_dev", "schema": "shop", "name": "orders", "comment": "One row for each order.",
        "columns": [
            {"name": "id", "type": "BIGINT", "nullable": false},
            {"name": "shop", "type": "VARCHAR(8)", "nullable": false},
            {"name": "day", "type": "DATE", "nullable": false},
            {"name": "paid", "type": "TIMESTAMP"},
            {"name": "total", "type": "DECIMAL(9,2)"},
            {"name": "country", "type": "STRING"},
            {"name": "lines", "type": "ARRAY<STRUCT<n: INT>>"}
        ],
        "partitions": ["day"], "primary_key": ["shop", "id"],
        "checks": [
            {"name": "paid_in_time", "expr": "(paid < day) IS NOT TRUE", "severity": "warning"},
            {"name": "total_minimum", "expr": "total IS NULL OR total > 0"},
            {"name": "total_maximum", "expr": "total IS NULL OR total <= 99.50"},
            {"name": "country_invalidValues", "expr": "country IS NULL OR country IN ('NO', '007', 'd\\'I')"},
            {"name": "country_missingValues", "expr": "CAST(country AS STRING) NOT IN ('N/A')"},
            {"name": "lines_items_n_required", "expr": "lines IS NULL OR forall(lines, _e1 -> _e1 IS NULL OR _e1.n IS NOT NULL)"}
        ]
    });
    assert_eq!(serde_json::from_str::<Value>(&orders.to_json()).unwrap(), expected);
    assert_eq!(
        (days.name.to_string(), days.partitions),
        ("other.place.days".into(), vec!["day".into()])
    );
}

#[test]
fn a_rule_that_is_not_enforced_is_reported_at_its_line() {
    let orders = load_odcs(ORDERS).unwrap().remove(0);
    let notes =
        orders.notes.iter().map(|note| (note.labels[0].span.line_and_column().0, &*note.message));
    assert_eq!(
        notes.collect_vec(),
        [
            (
                15,
                "the rule `rowCount` of `orders` is not enforced: it lets some rows fail, or counts them all"
            ),
            (22, "the rule `sql` of `orders` is not enforced: it is not a condition on one row"),
            (
                35,
                "the rule `unique` of `country` is not enforced: only the primary key is kept unique"
            ),
            (
                38,
                "the rule `nullValues` of `country` is not enforced: it lets some rows fail, or counts them all"
            ),
        ]
    );
}

#[test]
fn faults_point_into_the_yaml() {
    for (old, new, expected) in [
        ("v3.1.0", "v2.2.0", "v2.2.0: writ reads version 3 of ODCS"),
        ("unique:", "uniqe:", "uniqe: unknown field `uniqe`; did you mean `unique`?"),
        (
            "physicalType: STRING",
            "physicalType: STRNG",
            "STRNG: unknown type `STRNG`; did you mean `STRING`?",
        ),
        ("logicalType: array", "logicalType: arry", "did you mean `array`?"),
        ("paid < day", "payd < day", "did you mean `paid`?"),
        ("status: active", "status: [active", "cannot be read as YAML"),
    ] {
        let problems = shown(&load_odcs(&ORDERS.replacen(old, new, 1)).unwrap_err());
        assert!(problems.iter().any(|problem| problem.contains(expected)), "{new}: {problems:#?}");
    }
}

#[test]
fn aliases_cannot_blow_a_file_up() {
    let levels =
        (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", ")));
    let problems =
        load_odcs(&format!("a0: &a0 [x]\n{}{ORDERS}", levels.collect::<String>())).unwrap_err();
    assert!(problems[0].help.as_ref().unwrap().contains("fewer aliases"), "{problems:?}");
}
