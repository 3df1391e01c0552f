//! What Databricks runs and writ does not, and hints for common slips.

use super::{Parser, syntax_error, words};
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::token::{Kind, Token};

/// The phrases that start a feature, the feature's name, and what to do instead.
pub(super) struct Refusal(pub &'static [&'static str], pub &'static str, pub &'static str);

const RUN_ON_DATABRICKS: &str = "remove this statement, or run it on Databricks";

pub(super) const STATEMENTS: &[Refusal] = &[
    Refusal(
        &["APPLY CHANGES", "AUTO CDC"],
        "APPLY CHANGES INTO",
        "use `MERGE INTO` or `UPSERT INTO`",
    ),
    Refusal(
        &["CACHE", "UNCACHE", "CLEAR CACHE"],
        "caching tables",
        "remove this statement: it changes no result",
    ),
    Refusal(
        &["CALL"],
        "stored procedures",
        "put the statements in a file, and include it with `%run`",
    ),
    Refusal(
        &["CONVERT TO"],
        "CONVERT TO DELTA",
        "use ``CREATE TABLE t AS SELECT * FROM parquet.`path` ``",
    ),
    Refusal(&["DENY"], "DENY", "use `REVOKE`"),
    Refusal(
        &["EXECUTE IMMEDIATE"],
        "EXECUTE IMMEDIATE",
        "write the statement out, with `:name` and `IDENTIFIER(:name)`",
    ),
    Refusal(&["FROM"], "queries that start with FROM", "start with `SELECT`"),
    Refusal(&["GENERATE"], "GENERATE", RUN_ON_DATABRICKS),
    Refusal(
        &["IF", "WHILE", "LOOP", "REPEAT", "FOR", "CASE", "END", "SIGNAL"],
        "SQL scripting",
        "run plain statements, and branch outside the script",
    ),
    Refusal(&["LIST", "PUT", "GET"], "file commands", RUN_ON_DATABRICKS),
    Refusal(&["LOAD DATA"], "LOAD DATA", "use `COPY INTO`"),
    Refusal(&["MSCK", "FSCK", "REPAIR", "SYNC"], "repairing or syncing tables", RUN_ON_DATABRICKS),
    Refusal(&["SAVEPOINT", "RELEASE"], "savepoints", "use one `BEGIN` .. `COMMIT` for each step"),
    Refusal(&["ADD JAR", "ADD FILE", "ADD ARCHIVE"], "cluster resources", RUN_ON_DATABRICKS),
];

/// What follows `CREATE`, `ALTER`, `DROP`, `REFRESH`, `SHOW` or `DESCRIBE`.
pub(super) const OBJECTS: &[Refusal] = &[
    Refusal(
        &["STREAMING", "INCREMENTAL", "FLOW"],
        "streaming tables",
        "use `COPY INTO`, which loads each file once",
    ),
    Refusal(
        &["MATERIALIZED", "LIVE"],
        "materialized views and live tables",
        "use `CREATE OR REPLACE TABLE .. AS`, or a view",
    ),
    Refusal(
        &["OR REFRESH"],
        "streaming tables and materialized views",
        "use `CREATE OR REPLACE TABLE .. AS`, or `COPY INTO`",
    ),
    Refusal(
        &["VOLUME", "VOLUMES", "EXTERNAL VOLUME"],
        "volumes",
        "map the volume's path to a folder under `[mounts]` in writ.toml",
    ),
    Refusal(
        &["EXTERNAL LOCATION", "EXTERNAL LOCATIONS", "STORAGE", "CREDENTIAL"],
        "external locations and credentials",
        "writ takes credentials from the environment",
    ),
    Refusal(&["SHARE", "SHARES", "RECIPIENT", "PROVIDER"], "Delta Sharing", RUN_ON_DATABRICKS),
    Refusal(
        &["CONNECTION", "SERVER", "FOREIGN"],
        "connections to other databases",
        RUN_ON_DATABRICKS,
    ),
    Refusal(
        &["PROCEDURE"],
        "stored procedures",
        "put the statements in a file, and include it with `%run`",
    ),
    Refusal(&["INDEX", "UNIQUE INDEX", "BLOOMFILTER"], "indexes", "use `OPTIMIZE .. ZORDER BY`"),
    Refusal(
        &["GROUP", "GROUPS", "USER", "USERS", "ROLE"],
        "managing users and groups",
        "list them under `[groups]` in writ.toml",
    ),
    Refusal(&["POLICY"], "policies", RUN_ON_DATABRICKS),
];

/// What may follow a table's name in `CREATE TABLE`.
pub(super) const TABLE_CLAUSES: &[Refusal] = &[
    Refusal(&["SHALLOW CLONE"], "shallow clones", "use `DEEP CLONE`"),
    Refusal(&["STORED AS", "STORED BY", "ROW FORMAT"], "Hive tables", "use `USING DELTA`"),
    Refusal(&["CLUSTERED BY"], "bucketing", "use `PARTITIONED BY` or `CLUSTER BY`"),
    Refusal(&["CLUSTER BY AUTO"], "automatic clustering", "name the columns: `CLUSTER BY (a, b)`"),
    Refusal(&["WITH ROW FILTER"], "row filters", "filter the rows in a view"),
    Refusal(&["DEFAULT COLLATION"], "collations", "compare `lower(..)` of the strings"),
];

/// What may follow a table's name in `ALTER TABLE`.
pub(super) const ALTERATIONS: &[Refusal] = &[
    Refusal(&["SET TAGS", "UNSET TAGS"], "tags", "use `SET TBLPROPERTIES` or a comment"),
    Refusal(&["SET ROW FILTER", "DROP ROW FILTER"], "row filters", "filter the rows in a view"),
    Refusal(
        &["SET LOCATION"],
        "moving a table",
        "use `CREATE TABLE new DEEP CLONE old LOCATION '..'`",
    ),
    Refusal(
        &["DROP FEATURE"],
        "dropping table features",
        "copy the rows with `CREATE TABLE new AS SELECT * FROM old`",
    ),
    Refusal(&["REPLACE COLUMNS"], "REPLACE COLUMNS", "use `CREATE OR REPLACE TABLE`"),
    Refusal(
        &["DROP PRIMARY", "DROP FOREIGN"],
        "dropping a key without its name",
        "use `DROP CONSTRAINT name`",
    ),
    Refusal(
        &["PARTITION", "ADD PARTITION", "DROP PARTITION", "ADD IF", "DROP IF", "RECOVER"],
        "altering partitions",
        "a Delta table's partitions follow its rows: use `INSERT` or `DELETE`",
    ),
];

/// What may follow a query.
pub(super) const QUERY_CLAUSES: &[Refusal] = &[
    Refusal(&["|>"], "pipe syntax", "use subqueries, or `WITH`"),
    Refusal(&["FETCH"], "FETCH", "use `LIMIT`"),
    Refusal(&["INTO"], "SELECT INTO", "use `CREATE TABLE .. AS SELECT`"),
];

impl Parser<'_> {
    /// Fails if one of these features starts here.
    pub(super) fn refuse(&self, refusals: &[Refusal]) -> Result<()> {
        match refusals
            .iter()
            .find(|Refusal(phrases, ..)| phrases.iter().any(|phrase| self.sees(phrase)))
        {
            Some(Refusal(_, what, help)) => Err(self.unsupported(what).help(*help)),
            None => Ok(()),
        }
    }

    /// Fails if `phrase` comes next.
    pub(super) fn refuse_phrase(&self, phrase: &str, what: &str, help: &str) -> Result<()> {
        if self.sees(phrase) { Err(self.unsupported(what).help(help)) } else { Ok(()) }
    }

    pub(super) fn refuse_table_options(&self) -> Result<()> {
        let help = "remove them; to read files with options, use `read_files`";
        self.refuse_phrase("WITH (", "options after a table's name", help)
    }

    pub(super) fn refuse_collation(&self) -> Result<()> {
        self.refuse_phrase("COLLATE", "collations", "compare `lower(..)` of the strings")
    }
}

pub(super) fn unclosed(token: &Token) -> Diagnostic {
    let (what, help) = match token.text.as_bytes() {
        [b'/', ..] => {
            ("comment", "end it with `*/`; comments nest, so each `/*` inside needs its own")
        }
        [b'`', ..] => ("name", "end it with a backtick"),
        _ => (
            "string",
            "end it with its quote; inside a string, write a quote as `\\'` and a backslash as `\\\\`",
        ),
    };
    let start = token.span.start;
    let first_character =
        start.span_to(sqlparser::tokenizer::Location::new(start.line, start.column + 1));
    syntax_error(format!("this {what} is never closed"), first_character).help(help)
}

/// A help for a `token` that does not fit, from its neighbours.
pub(super) fn hint(previous: &Token, token: &Token, next: &Token) -> Option<String> {
    let starts_line = token.span.start.line > previous.span.end.line;
    Some(match &*token.key {
        "$" if next.kind == Kind::Word => {
            format!("write a variable as `:{0}` or `${{{0}}}`", next.text)
        }
        "{" => "write a variable as `:name` or `${name}`".into(),
        "?" => "write a variable as `:name`, and set it with `-v name=VALUE`".into(),
        "‘" | "’" | "“" | "”" => "this is a typographic quote: use `'`".into(),
        "[" => "quote a name with backticks, and make an array with `array(..)`".into(),
        "#" => "a comment starts with `--`".into(),
        "%" if starts_line => "a `%command` must be the first line of its notebook cell".into(),
        ")" | "FROM" | "WHERE" if previous.key == "," => "remove the comma before it".into(),
        word if words::starts_statement(word) && starts_line => {
            "is a `;` missing before it?".into()
        }
        word if words::is_clause(word) && next.key == "," => {
            format!("as a name it needs backticks: `{}`", token.text)
        }
        _ if token.kind == Kind::String && previous.key == "AS" => {
            "quote a name with backticks".into()
        }
        _ if previous.key == "TOP" => "use `LIMIT`".into(),
        _ => return None,
    })
}
