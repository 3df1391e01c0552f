//! Input that is too deep is refused, and input that is only long is read.

use super::*;
use crate::diagnostic::Code;

/// Ways to nest or chain, as the text before, at and after the innermost place.
const SHAPES: &[[&str; 4]] = &[
    ["SELECT ", "(", "1", ")"],
    ["SELECT ", "f(", "1", ")"],
    ["SELECT ", "NOT ", "a", ""],
    ["SELECT ", "- ", "a", ""],
    ["SELECT ", "CASE WHEN a THEN ", "1", " END"],
    ["SELECT ", "(SELECT ", "1", ")"],
    ["SELECT ", "f(x -> ", "1", ")"],
    ["SELECT ", "a[", "1", "]"],
    ["SELECT ", "", "a", " + 1"],
    ["SELECT ", "", "a", "::INT"],
    ["SELECT ", "", "a", " < 1"],
    ["SELECT * FROM ", "(SELECT * FROM ", "t", ")"],
    ["SELECT * FROM ", "(", "t", ")"],
    ["SELECT * FROM ", "", "t", " JOIN t"],
    ["SELECT * FROM ", "", "t", " LATERAL VIEW f(a) AS b"],
    ["SELECT * FROM ", "", "t", " PIVOT (f(a) FOR b IN (1))"],
    ["", "(", "SELECT 1", ")"],
    ["", "WITH a AS (", "SELECT 1", ") SELECT 1"],
    ["", "", "SELECT 1", " EXCEPT SELECT 1"],
    ["DECLARE x ", "ARRAY<", "INT", ">"],
    ["DECLARE x ", "STRUCT<a: ", "INT", ">"],
];

fn repeat([start, before, inner, after]: [&str; 4], count: usize) -> String {
    format!("{start}{}{inner}{}", before.repeat(count), after.repeat(count))
}

#[test]
fn deep_nesting_is_refused_even_on_a_small_stack() {
    let run = || {
        for shape in SHAPES {
            assert!(parse(&repeat(*shape, 20)).is_ok(), "{shape:?}");
            assert_eq!(
                parse(&repeat(*shape, 3000)).map(drop).map_err(|error| error.code),
                Err(Code::TooLarge),
                "{shape:?}"
            );
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(run).unwrap().join().unwrap();
}

#[test]
fn long_lists_and_chains_are_read_and_printed() {
    for shape in [
        ["SELECT ", "", "a = 0", " OR a = 1"],
        ["SELECT ", "", "a", " AND a"],
        ["SELECT ", "", "a", " || a"],
        ["SELECT a IN (", "1, ", "1)", ""],
        ["VALUES ", "(1, 'a'), ", "(1, 'a')", ""],
        ["", "", "SELECT 1", " UNION ALL SELECT 1"],
    ] {
        let text = repeat(shape, 5000);
        assert_eq!(to_sql(query_of(&parse(&text).unwrap()[0])), text, "{shape:?}");
    }
    assert_eq!(parse(&"SELECT 1;".repeat(5000)).unwrap().len(), 5000);
    assert_eq!(texts(&repeat(["SELECT 1 ", "/*", "", "*/"], 100_000)), ["SELECT 1"]);
}
