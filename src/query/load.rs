//! How a synchronous planner gets what only I/O can tell.
//!
//! When planning meets a table, function or file that is not loaded, it notes the need and gives
//! up. The need is then loaded, and planning starts again. So exactly what a statement reaches is
//! loaded, through any depth of views, functions and masks.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;

use super::{Description, Planner, Source};
use crate::catalog::{self, Function};
use crate::diagnostic::{Diagnostic, Result};
use crate::files::Files;
use crate::store::Bound;
use crate::syntax::Name;

#[derive(Clone, PartialEq)]
pub enum Need {
    Description {
        name: Name,
        what: Description,
        within: Option<catalog::Scope>,
    },
    Relation {
        name: Name,
        at: Option<Bound>,
        within: Option<catalog::Scope>,
    },
    Changes {
        name: Name,
        from: Bound,
        to: Option<Bound>,
        within: Option<catalog::Scope>,
    },
    Function {
        name: Name,
        within: Option<catalog::Scope>,
    },
    Files {
        path: String,
        format: Option<String>,
        options: Vec<(String, String)>,
    },
    /// Nothing to load: a note for the next round that the CTEs of this name run only once.
    Sharing(String),
    /// Nothing to load: a note that the statement negates a column made by `IN` with this query.
    Negation(String),
    /// The rows of opened files, with these columns in these types. With `None`, a draft.
    FileTable {
        files: usize,
        wanted: Option<Vec<(String, DataType)>>,
    },
}

#[derive(Clone)]
pub enum Loaded {
    Rows(RecordBatch),
    Noted,
    Source(Source),
    Function(Option<Arc<Function>>),
    /// A position in [`Loads::files`].
    Files(usize),
    Provider(Arc<dyn TableProvider>),
}

#[derive(Default)]
pub struct Loads {
    answers: Vec<(Need, Result<Loaded>)>,
    missing: Option<Need>,
    pub files: Vec<Files>,
    /// The files that stand in for every file source.
    pub given: Option<usize>,
}

impl Loads {
    pub fn has(&self, need: &Need) -> bool {
        self.answers.iter().any(|(known, _)| known == need)
    }

    /// The answer, if it has been loaded. If not, the error ends this round of planning.
    pub fn get(&mut self, need: Need) -> Result<Loaded> {
        if let Some((_, answer)) = self.answers.iter().find(|(known, _)| *known == need) {
            return answer.clone();
        }
        self.missing.get_or_insert(need);
        Err(not_loaded())
    }
}

pub fn not_loaded() -> Diagnostic {
    Diagnostic::internal("a source of the query was not loaded")
}

impl Planner<'_> {
    /// Runs `plan` until it misses nothing.
    pub(super) async fn settle<T>(&mut self, plan: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        loop {
            self.expansions = 0;
            let need = match (plan(self), self.loads.missing.take()) {
                (planned, None) => return planned,
                (_, Some(need)) => need,
            };
            let answer = self.load(&need).await;
            self.loads.answers.push((need, answer));
        }
    }

    async fn load(&mut self, need: &Need) -> Result<Loaded> {
        let sources = self.sources;
        Ok(match need {
            Need::Description { name, what, within } => {
                Loaded::Rows(sources.describe(name, *what, within.as_ref()).await?)
            }
            Need::Sharing(_) | Need::Negation(_) => Loaded::Noted,
            Need::Relation { name, at, within } => {
                Loaded::Source(sources.relation(name, *at, within.as_ref()).await?)
            }
            Need::Changes { name, from, to, within } => {
                let feed = sources.changes(name, *from, *to, within.as_ref()).await?;
                Loaded::Source(Source::Table(feed))
            }
            Need::Function { name, within } => {
                Loaded::Function(sources.function(name, within.as_ref()).await?)
            }
            Need::Files { path, format, options } => Loaded::Files(match self.loads.given {
                Some(given) => given,
                None => {
                    let files = sources.files(path, format.clone(), options.clone()).await?;
                    self.loads.files.push(files);
                    self.loads.files.len() - 1
                }
            }),
            Need::FileTable { files, wanted } => {
                let files = &self.loads.files[*files];
                Loaded::Provider(match wanted {
                    Some(wanted) => files.table(wanted).await?,
                    None => files.draft().await?,
                })
            }
        })
    }
}
