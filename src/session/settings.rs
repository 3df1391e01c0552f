//! What `SET` and its kin change: options, the time zone and variables.

use std::borrow::Cow;
use std::collections::BTreeMap;

use datafusion::common::ScalarValue;
use foldhash::HashMap;
use sqlparser::ast::{Expr, Ident};

use super::Options;
use crate::compile::PartitionOverwrite;
use crate::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use crate::spark::Zone;
use crate::syntax::{Properties, Setting, Statement, Variables};

const STRICT_COLUMNS: &str = "writ.strict_columns";
const FAIL_ON_WARNING: &str = "writ.fail_on_warning";
const TIME_ZONE: &str = "spark.sql.session.timezone";
const OVERWRITE_MODE: &str = "spark.sql.sources.partitionoverwritemode";
const AUTO_MERGE: &str = "spark.databricks.delta.schema.automerge.enabled";
const USER_METADATA: &str = "spark.databricks.delta.commitinfo.usermetadata";
const RETENTION_CHECK: &str = "spark.databricks.delta.retentiondurationcheck.enabled";

/// Settings that writ has at one value, and cannot have at another.
const FIXED: &[(&str, &str)] = &[
    ("ansi_mode", "true"),
    ("spark.sql.ansi.enabled", "true"),
    ("spark.sql.casesensitive", "false"),
    ("spark.sql.storeassignmentpolicy", "ansi"),
    ("spark.sql.legacy.timeparserpolicy", "corrected"),
    ("legacy_time_parser_policy", "corrected"),
    ("spark.sql.sources.default", "delta"),
    ("spark.sql.variable.substitute", "true"),
];

/// What the keys start with that tune a cluster, and change no result.
const TUNING: &[&str] = &[
    "spark.sql.shuffle.",
    "spark.sql.adaptive.",
    "spark.sql.cbo.",
    "spark.sql.codegen.",
    "spark.sql.execution.arrow.",
    "spark.sql.autobroadcastjointhreshold",
    "spark.sql.broadcasttimeout",
    "spark.sql.files.maxpartitionbytes",
    "spark.sql.files.maxrecordsperfile",
    "spark.databricks.adaptive.",
    "spark.databricks.io.",
    "spark.databricks.optimizer.",
    "spark.databricks.photon.",
    "spark.databricks.delta.autocompact.",
    "spark.databricks.delta.optimize",
    "spark.databricks.delta.merge.",
    "spark.databricks.delta.vacuum.",
    "use_cached_result",
    "max_file_partition_bytes",
];

#[derive(Clone)]
pub(super) struct Settings {
    pub strict_columns: bool,
    pub fail_on_warning: bool,
    pub zone: Zone,
    pub partition_overwrite: Option<PartitionOverwrite>,
    /// Every `MERGE` and `INSERT` is `WITH SCHEMA EVOLUTION`.
    pub auto_merge: bool,
    /// The values of `:name` and `${name}`.
    pub variables: Variables,
    /// By their names in lower case.
    pub declared: HashMap<String, Declared>,
    /// Each key that was `SET`, in lower case, with its spelling and its value.
    set: BTreeMap<String, (String, String)>,
    options: Options,
}

/// A variable made by `DECLARE`. It keeps the type of its first value.
#[derive(Clone)]
pub(super) struct Declared {
    pub value: ScalarValue,
    pub default: Option<Expr>,
}

impl Settings {
    pub fn new(options: &Options) -> Self {
        let mut variables = Variables::default();
        options.variables.iter().for_each(|(name, value)| variables.set(name, value));
        Self {
            strict_columns: options.strict_columns,
            fail_on_warning: options.fail_on_warning,
            zone: Zone::UTC,
            partition_overwrite: None,
            auto_merge: false,
            variables,
            declared: HashMap::default(),
            set: BTreeMap::new(),
            options: options.clone(),
        }
    }

    pub fn bind<'s>(&self, statement: &'s Statement) -> Result<Cow<'s, Statement>> {
        Ok(match statement.has_variables() {
            true => Cow::Owned(statement.bind(&self.variables)?),
            false => Cow::Borrowed(statement),
        })
    }

    /// Makes a change that takes no query and no catalog, and gives its warning if it has one.
    pub fn apply(&mut self, setting: &Setting) -> Result<Option<Diagnostic>> {
        match setting {
            Setting::Set { key, value, quoted } => return self.set(key, value, *quoted),
            Setting::TimeZone(Some(zone)) => return self.set(TIME_ZONE, zone, true),
            Setting::TimeZone(None) => self.reset(TIME_ZONE),
            Setting::Reset { key: Some(key) } => self.reset(&key.to_lowercase()),
            Setting::Reset { key: None } => {
                self.set.clone().keys().for_each(|key| self.reset(key));
            }
            Setting::Widget { name, default } if self.variables.get(&name.value).is_none() => {
                self.variables.set(&name.value, default);
            }
            Setting::RemoveWidget(name) => self.restore_variable(&name.value),
            _ => {}
        }
        Ok(None)
    }

    pub fn declared_variable(&self, name: &Ident) -> Result<&Declared> {
        let declared = &self.declared;
        declared.get(&name.value.to_lowercase()).ok_or_else(|| {
            Diagnostic::error(
                Code::Variable,
                format!("the variable `{}` is not declared", name.value),
            )
            .help(format!("declare it first: DECLARE {} STRING", name.value))
            .maybe_help(did_you_mean(&name.value, declared.keys()))
            .near(name.span)
        })
    }

    /// The arguments of a `%run`.
    pub fn pass_to_notebook(&mut self, arguments: &Properties) {
        arguments.iter().for_each(|(name, value)| self.variables.set(name, value));
    }

    pub fn user_metadata(&self) -> Option<String> {
        self.set.get(USER_METADATA).map(|(_, value)| value.clone())
    }

    /// What has been set that only a cluster can act on.
    pub fn for_cluster(&self) -> BTreeMap<String, String> {
        let is_theirs =
            |key: &str| key == USER_METADATA || is_tuning(key) && key.starts_with("spark.");
        self.set.iter().filter(|(key, _)| is_theirs(key)).map(|(_, pair)| pair.clone()).collect()
    }

    /// Keys and values, for `SET` to show.
    pub fn list(&self) -> Vec<(String, String)> {
        let mut all = self.set.clone();
        let always = [
            (STRICT_COLUMNS, self.strict_columns.to_string()),
            (FAIL_ON_WARNING, self.fail_on_warning.to_string()),
            ("spark.sql.session.timeZone", self.zone.to_string()),
            ("spark.sql.ansi.enabled", "true".into()),
        ];
        all.extend(always.map(|(key, value)| (key.to_lowercase(), (key.into(), value))));
        all.into_values().collect()
    }

    /// Gives a variable the value that the session was opened with, if any.
    fn restore_variable(&mut self, name: &str) {
        self.variables.remove(name);
        let given =
            self.options.variables.iter().filter(|(given, _)| given.eq_ignore_ascii_case(name));
        given.for_each(|(_, value)| self.variables.set(name, value));
    }

    fn set(&mut self, spelling: &str, value: &str, quoted: bool) -> Result<Option<Diagnostic>> {
        let key = match spelling.to_lowercase() {
            key if key == "timezone" => TIME_ZONE.into(),
            key => key,
        };
        let mut warning = None;
        match key.as_str() {
            STRICT_COLUMNS => self.strict_columns = switch(spelling, value)?,
            FAIL_ON_WARNING => self.fail_on_warning = switch(spelling, value)?,
            AUTO_MERGE => self.auto_merge = switch(spelling, value)?,
            TIME_ZONE => self.zone = Zone::parse(value)?,
            OVERWRITE_MODE => self.partition_overwrite = Some(overwrite_mode(spelling, value)?),
            USER_METADATA => {}
            RETENTION_CHECK => warning = (!switch(spelling, value)?).then(retention_stays),
            key if is_tuning(key) => {}
            key if is_engine_key(key) => check_fixed(spelling, key, value)?,
            key if self.declared.contains_key(key) => {
                let message =
                    format!("`{spelling}` is a declared variable, and SET is for settings");
                return Err(Diagnostic::error(Code::Variable, message)
                    .help(format!("write SET VAR {spelling} = ..")));
            }
            _ if quoted => self.variables.set_string(spelling, value),
            _ => self.variables.set(spelling, value),
        }
        self.set.insert(key, (spelling.into(), value.into()));
        Ok(warning)
    }

    fn reset(&mut self, key: &str) {
        let initial = Self::new(&self.options);
        let key = if key == "timezone" { TIME_ZONE } else { key };
        match key {
            STRICT_COLUMNS => self.strict_columns = initial.strict_columns,
            FAIL_ON_WARNING => self.fail_on_warning = initial.fail_on_warning,
            AUTO_MERGE => self.auto_merge = initial.auto_merge,
            TIME_ZONE => self.zone = initial.zone,
            OVERWRITE_MODE => self.partition_overwrite = initial.partition_overwrite,
            _ => self.restore_variable(key),
        }
        self.set.remove(key);
    }
}

fn is_tuning(key: &str) -> bool {
    TUNING.iter().any(|start| key.starts_with(start))
}

/// Any other key is a variable of the user's own.
fn is_engine_key(key: &str) -> bool {
    ["writ.", "spark.", "delta.", "hive.", "fs."].iter().any(|start| key.starts_with(start))
        || FIXED.iter().any(|(fixed, _)| *fixed == key)
}

fn check_fixed(spelling: &str, key: &str, value: &str) -> Result<()> {
    match FIXED.iter().find(|(fixed, _)| *fixed == key) {
        Some((_, only)) if value.eq_ignore_ascii_case(only) => Ok(()),
        Some((_, only)) => Err(Diagnostic::unsupported(format_args!("`{spelling}` = {value}"))
            .help(format!(
                "it is always {only} here: take this SET out, and check what relied on it"
            ))),
        None => {
            let known = [STRICT_COLUMNS, FAIL_ON_WARNING, TIME_ZONE, OVERWRITE_MODE, AUTO_MERGE];
            Err(Diagnostic::unsupported(format_args!("the setting `{spelling}`"))
                .help("take this SET out, if the script's results do not depend on it")
                .maybe_help(did_you_mean(key, known)))
        }
    }
}

fn switch(key: &str, value: &str) -> Result<bool> {
    value.to_lowercase().parse().map_err(|_| bad_value(key, value, "true or false"))
}

fn overwrite_mode(key: &str, value: &str) -> Result<PartitionOverwrite> {
    match value.to_lowercase().as_str() {
        "static" => Ok(PartitionOverwrite::Static),
        "dynamic" => Ok(PartitionOverwrite::Dynamic),
        _ => Err(bad_value(key, value, "static or dynamic")),
    }
}

fn bad_value(key: &str, value: &str, choices: &str) -> Diagnostic {
    Diagnostic::error(Code::InvalidValue, format!("`{key}` cannot be `{value}`"))
        .help(format!("set it to {choices}"))
}

fn retention_stays() -> Diagnostic {
    Diagnostic::warning(Code::Upkeep, "VACUUM still refuses a retention below the table's own").help(
        "shorten that instead: ALTER TABLE .. SET TBLPROPERTIES ('delta.deletedFileRetentionDuration' = 'interval 0 hours')",
    )
}
