//! Tests of the parser as a whole.

mod errors;
mod generated;
mod limits;
mod scripts;

use sqlparser::ast::Query;

use super::*;
use crate::diagnostic::Source;

fn parse(text: &str) -> Result<Vec<Statement>> {
    parse_script(Source::new("test.sql", text))
}

fn query_of(statement: &Statement) -> &Query {
    match &statement.kind {
        StatementKind::Query(query) => query,
        other => panic!("{other:?} is no query"),
    }
}

/// Each statement's text.
fn texts(script: &str) -> Vec<String> {
    parse(script).unwrap().iter().map(|statement| statement.for_history(false)).collect()
}

/// An expression with a pair of parentheses around each operation.
fn grouped(text: &str) -> String {
    let mut expr = parse_expr(text).unwrap();
    edit_exprs(&mut expr, |expr| {
        if !matches!(expr, Expr::Identifier(_) | Expr::Value(_) | Expr::Function(_)) {
            *expr = Expr::Nested(expr.clone().into());
        }
    });
    to_sql(&expr)
}

#[test]
fn operators_bind_as_in_spark() {
    for (text, expected) in [
        ("a OR b AND NOT c = d", "(a OR (b AND (NOT (c = d))))"),
        ("a + b DIV c * d", "(a + ((b DIV c) * d))"),
        ("a || b + c", "((a || b) + c)"),
        ("a | b ^ c & d << e + f", "(a | (b ^ (c & shiftleft(d, (e + f)))))"),
        ("a - b - c", "((a - b) - c)"),
        ("-a::INT", "(-(a::INT))"),
        ("a = b IS NULL", "((a = b) IS NULL)"),
        ("NOT a IN (b) AND c", "((NOT (a IN (b))) AND c)"),
        ("a BETWEEN b AND c AND d", "((a BETWEEN b AND c) AND d)"),
        ("a IS DISTINCT FROM b OR c", "((a IS DISTINCT FROM b) OR c)"),
    ] {
        assert_eq!(grouped(text), expected, "{text}");
    }
}

#[test]
fn strings_are_read_as_in_spark() {
    for (written, meant) in [
        (r#""text""#, "text"),
        (r"'it\'s'", "it's"),
        (r"'a' 'b'", "ab"),
        (r"'\n\t\\\u00e9\101'", "\n\t\\éA"),
        (r"'\%\_\d'", r"\%\_d"),
        (r"r'\d+'", r"\d+"),
        ("'-- /* ;'", "-- /* ;"),
    ] {
        assert_eq!(to_sql(&parse_expr(written).unwrap()), quote_string(meant), "{written}");
    }
}

#[test]
fn quoted_text_and_names_come_back_unchanged() {
    for text in ["", "'", "\\", "\\'", "a''b", "${x}", "\0\u{1b}\u{85}", "\r\n", "\\%", "é😀", "--"]
    {
        let script = format!("SELECT {}", quote_string(text));
        let statement = parse(&script).unwrap().remove(0);
        assert!(!statement.has_variables());
        assert_eq!(to_sql(query_of(&statement)), script);
    }
    for name in ["plain", "select", "Null", "a b", "a.b", "a`b", "1a", "1e3", "é", "current_date"]
    {
        let Expr::Identifier(read) = parse_expr(&quote_name(name)).unwrap() else {
            panic!("{name}")
        };
        assert_eq!(read.value, name);
    }
}

#[test]
fn keywords_serve_as_names() {
    let script = "SELECT table, date, timestamp, key, value, order, end, left, user, comment, year \
                  FROM default.values AS source";
    assert_eq!(to_sql(query_of(&parse(script).unwrap()[0])), script);
}

#[test]
fn history_keeps_no_rows_and_on_request_no_literals() {
    let statement = |text| parse(text).unwrap().remove(0);
    let insert = statement("INSERT INTO t /* why */ VALUES (1, 'a'),\n(2, 'b')");
    assert_eq!(insert.for_history(false), "INSERT INTO t VALUES (...)");
    let delete = statement("DELETE FROM t WHERE id = 7 OR mail = 'a@b.c'");
    assert_eq!(delete.for_history(true), "DELETE FROM t WHERE id = ? OR mail = ?");
    let respaced = statement("INSERT  INTO t VALUES (1,'a'), (2,'b') -- again");
    assert_eq!(insert.fingerprint(), respaced.fingerprint());
    assert_ne!(
        insert.fingerprint(),
        statement("INSERT INTO t VALUES (1, 'a'), (2, 'c')").fingerprint()
    );
}

#[test]
fn the_forms_that_real_scripts_use_parse() {
    let failure = |line| parse(line).err().map(|error| format!("{line}\n  {error}\n"));
    let failures: String = include_str!("databricks.sql").lines().filter_map(failure).collect();
    assert!(failures.is_empty(), "{failures}");
}
