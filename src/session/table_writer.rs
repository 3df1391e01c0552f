//! The writer calls as a Rust API.
//!
//! Each call is the statement that stands for it, so it meets the same rules and leaves the same
//! history. Names are quoted, and an expression is parsed by itself before it joins a statement.

use itertools::Itertools;

use super::{Data, Outcome, Reply, Session};
use crate::diagnostic::{Code, Diagnostic, Result, Source};
use crate::syntax::{parse_expr, parse_generated, parse_name, quote_name, quote_string, to_sql};

/// The name of a call's rows in its statement.
const DATA: &str = "writ_data";

/// Writes one table, under its contract. Columns are matched by name.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// use writ::datafusion::prelude::dataframe;
/// use writ::{Code, Options, Session, TableWriter, Upsert};
///
/// let project = tempfile::tempdir()?;
/// std::fs::create_dir(project.path().join("contracts"))?;
/// std::fs::write(
///     project.path().join("contracts/sales.json"),
///     r#"{"catalog": "silver", "schema": "shop", "name": "sales", "primary_key": ["id"],
///         "columns": [{"name": "id", "type": "LONG"}, {"name": "state", "type": "STRING"}]}"#,
/// )?;
/// let mut options = Options::default();
/// options.project.current_dir = Some(project.path().into());
/// let mut session = Session::open(options)?;
/// let mut sales = TableWriter::new(&mut session, "silver.shop.sales")?;
///
/// sales.append(dataframe!("id" => [1, 2], "state" => ["new", "new"])?).await?;
///
/// let changes = dataframe!("id" => [2, 3], "state" => ["paid", "new"])?;
/// let outcome = sales.upsert(changes, Upsert::default()).await?;
/// assert_eq!((outcome.updated, outcome.inserted, outcome.version), (1, 1, Some(1)));
///
/// assert_eq!(sales.delete("1 = 1").await.unwrap_err().code, Code::DeleteWithoutCondition);
/// assert_eq!(sales.dry_run(true).delete("state = 'new'").await?.deleted, 2);
/// # Ok(()) }
/// ```
pub struct TableWriter<'s> {
    session: &'s mut Session,
    /// As SQL.
    table: String,
    strict_columns: bool,
    fail_on_warning: bool,
    dry_run: bool,
}

/// Which columns an upsert matches on and updates. An empty list leaves the choice to the contract.
#[derive(Debug, Clone, Copy, Default)]
pub struct Upsert<'a> {
    /// By default the primary key.
    pub keys: &'a [&'a str],
    /// By default every column that is neither a key nor insert-only.
    pub update: &'a [&'a str],
    /// Beside those that the contract declares.
    pub insert_only: &'a [&'a str],
}

impl<'s> TableWriter<'s> {
    /// A writer of the table with this SQL name. Its options start as the session's.
    pub fn new(session: &'s mut Session, table: &str) -> Result<Self> {
        Ok(Self {
            table: parse_name(table)?.to_string(),
            strict_columns: session.settings.strict_columns,
            fail_on_warning: session.settings.fail_on_warning,
            dry_run: false,
            session,
        })
    }

    /// Whether an undeclared column is refused. Otherwise it is dropped with a warning.
    pub fn strict_columns(self, strict_columns: bool) -> Self {
        Self { strict_columns, ..self }
    }

    /// Whether a warning fails the call before its commit.
    pub fn fail_on_warning(self, fail_on_warning: bool) -> Self {
        Self { fail_on_warning, ..self }
    }

    /// Whether calls do everything but commit.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Replaces the table, as `CREATE OR REPLACE TABLE .. AS` does.
    pub async fn overwrite(&mut self, data: impl Into<Data>) -> Result<Outcome> {
        self.load(format!("CREATE OR REPLACE TABLE {} AS", self.table), data.into()).await
    }

    /// Adds rows.
    pub async fn append(&mut self, data: impl Into<Data>) -> Result<Outcome> {
        self.load(format!("INSERT INTO {} BY NAME", self.table), data.into()).await
    }

    /// Updates the rows whose keys the table has, and inserts the others.
    pub async fn upsert(&mut self, data: impl Into<Data>, columns: Upsert<'_>) -> Result<Outcome> {
        let Upsert { keys, update, insert_only } = columns;
        let lists = [("KEY", keys), ("UPDATE", update), ("INSERT ONLY", insert_only)];
        let lists = lists.iter().filter(|(_, names)| !names.is_empty()).map(|(keyword, names)| {
            format!(" {keyword} ({})", names.iter().map(|name| quote_name(name)).join(", "))
        });
        self.load(format!("UPSERT INTO {}{}", self.table, lists.collect::<String>()), data.into())
            .await
    }

    /// Replaces the rows whose columns have these values, given as text. Each new row must have them.
    pub async fn overwrite_partition(
        &mut self,
        data: impl Into<Data>,
        partition: &[(&str, &str)],
    ) -> Result<Outcome> {
        if partition.is_empty() {
            return Err(Diagnostic::error(Code::Usage, "no partition is named")
                .help("give a column and its value; `overwrite` replaces the whole table"));
        }
        let mut values = partition
            .iter()
            .map(|(column, value)| format!("{} = {}", quote_name(column), quote_string(value)));
        let head =
            format!("INSERT INTO {} BY NAME REPLACE WHERE {}", self.table, values.join(" AND "));
        self.load(head, data.into()).await
    }

    /// Sets columns or nested fields to SQL expressions, in the rows that meet a SQL condition.
    pub async fn update(
        &mut self,
        assignments: &[(&str, &str)],
        condition: &str,
    ) -> Result<Outcome> {
        let assignments: Vec<_> = assignments
            .iter()
            .map(|(column, value)| Ok(format!("{} = {}", parse_name(column)?, expression(value)?)))
            .collect::<Result<_>>()?;
        self.call(format!(
            "UPDATE {} SET {}{}",
            self.table,
            assignments.join(", "),
            filter(condition)?
        ))
        .await
    }

    /// Deletes the rows that meet a SQL condition, which must be a real one.
    pub async fn delete(&mut self, condition: &str) -> Result<Outcome> {
        self.call(format!("DELETE FROM {}{}", self.table, filter(condition)?)).await
    }

    /// Brings the table's comments, masks, grants, properties and columns in line with its contract.
    pub async fn apply_metadata(&mut self) -> Result<Outcome> {
        self.call(format!("APPLY CONTRACT {}", self.table)).await
    }

    async fn load(&mut self, head: String, data: Data) -> Result<Outcome> {
        self.session.register(DATA, data)?;
        let outcome = self.call(format!("{head} SELECT * FROM {DATA}")).await;
        self.session.frames.remove(DATA);
        outcome
    }

    async fn call(&mut self, sql: String) -> Result<Outcome> {
        let sql = if self.dry_run { format!("DRY RUN {sql}") } else { sql };
        let statement = parse_generated(Source::new("<TableWriter>", sql))?;
        let lent = Lent::new(self.session, self.strict_columns, self.fail_on_warning);
        match lent.session.execute(&statement, &mut Vec::new()).await? {
            Reply::Written(outcome) => Ok(outcome),
            _ => Err(Diagnostic::internal("a writer call gave no outcome")),
        }
    }
}

/// A session under a writer's options. It gets its own back even if the call is dropped midway.
struct Lent<'a> {
    session: &'a mut Session,
    own: (bool, bool),
}

impl<'a> Lent<'a> {
    fn new(session: &'a mut Session, strict_columns: bool, fail_on_warning: bool) -> Self {
        let settings = &mut session.settings;
        let own = (settings.strict_columns, settings.fail_on_warning);
        (settings.strict_columns, settings.fail_on_warning) = (strict_columns, fail_on_warning);
        Self { session, own }
    }
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        (self.session.settings.strict_columns, self.session.settings.fail_on_warning) = self.own;
    }
}

fn expression(text: &str) -> Result<String> {
    Ok(to_sql(&parse_expr(text)?))
}

/// An empty condition is left for the rules to refuse.
fn filter(condition: &str) -> Result<String> {
    Ok(if condition.trim().is_empty() {
        String::new()
    } else {
        format!(" WHERE {}", expression(condition)?)
    })
}
