//! What a name in FROM stands for: a CTE, files, a table, a view or a data frame.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::common::ScalarValue;
use itertools::Itertools;
use sqlparser::ast::{Expr, Spanned, TableVersion};

use super::query::renamed;
use crate::catalog::View;
use crate::diagnostic::{Diagnostic, Result};
use crate::files;
use crate::query::engine::{Frame, relabelled};
use crate::query::expr::is_unbound;
use crate::query::load::{Loaded, Need, not_loaded};
use crate::query::relation::{Origin, Visibility};
use crate::query::scope::Scope;
use crate::query::{Attribute, Planner, Relation, Source, TableSource, invalid, node};
use crate::spark::{self, CastMode};
use crate::store::{Bound, ROW_ID};
use crate::syntax::Name;
use crate::types::{SqlType, timestamp};

impl Planner<'_> {
    pub(super) fn named(
        &mut self,
        name: &Name,
        version: Option<&TableVersion>,
        outer: Option<&Scope>,
    ) -> Result<Relation> {
        let at = match version {
            None => None,
            Some(TableVersion::VersionAsOf(at) | TableVersion::TimestampAsOf(at))
                if is_unbound(at) =>
            {
                None
            }
            Some(TableVersion::VersionAsOf(number)) => {
                Some(Bound::Version(self.row_count(number, "VERSION AS OF")? as u64))
            }
            Some(TableVersion::TimestampAsOf(time)) => Some(self.time(time)?),
            Some(_) => return Err(Diagnostic::unsupported("this kind of time travel")),
        };
        let has_no_versions = |what| match at {
            Some(_) => Err(invalid(format!("`{name}` is {what}, which has no versions"))
                .help("read a Delta table AS OF instead")),
            None => Ok(()),
        };
        if let Some(cte) = self.context.find(name) {
            has_no_versions("a CTE")?;
            return self.plan_cte(&cte, outer);
        }
        if let [format, path] = name.parts.as_slice()
            && files::is_format(format)
        {
            has_no_versions("a file source")?;
            return Ok(self
                .plan_files(path.clone(), Some(format.clone()), Vec::new())?
                .qualified(&name.parts));
        }
        match self.source(Need::Relation {
            name: name.clone(),
            at,
            within: self.context.within.clone(),
        })? {
            // The table may be known by another name too, such as the one that its environment maps to it.
            Source::Table(table) => {
                Ok(self.plan_table(&table)?.qualified(&as_written(&table.name, name)))
            }
            Source::View(view) => {
                has_no_versions("a view")?;
                Ok(self.plan_view(&view)?.qualified(&as_written(&view.name, name)))
            }
            Source::Frame(plan) => {
                has_no_versions("a data frame")?;
                Ok(self.in_own_types(name.last(), Arc::new(Frame::new(plan)))?.alias(name.last()))
            }
        }
    }

    pub(super) fn source(&mut self, need: Need) -> Result<Source> {
        let Loaded::Source(source) = self.loads.get(need)? else { return Err(not_loaded()) };
        Ok(source)
    }

    pub(super) fn time(&mut self, time: &Expr) -> Result<Bound> {
        let value = self.plan_constant(time, "the time of a table's version")?;
        let is_time = matches!(
            value.data_type(),
            DataType::Utf8View | DataType::Date32 | DataType::Timestamp(..)
        );
        match is_time
            .then(|| self.coerced(value, &timestamp()))
            .transpose()
            .map_err(|error| error.near(time.span()))?
        {
            Some(ScalarValue::TimestampMicrosecond(Some(micros), _)) => Ok(Bound::Time(micros)),
            _ => Err(invalid("the time of a table's version must be a timestamp")
                .near(time.span())
                .help("write it like '2024-01-31 12:00:00'")),
        }
    }

    pub(in crate::query) fn plan_table(&mut self, table: &TableSource) -> Result<Relation> {
        let mut relation = self.plan_scan(&table.name.to_string(), table.provider.clone())?;
        if let Some(row_id) = relation.columns.last_mut().filter(|column| column.name == ROW_ID) {
            row_id.visibility = Visibility::Hidden;
        }
        Ok(self.masked(relation, table)?.qualified(&table.name.parts))
    }

    pub(super) fn plan_scan(
        &mut self,
        name: &str,
        provider: Arc<dyn TableProvider>,
    ) -> Result<Relation> {
        let schema = provider.schema();
        let made = schema
            .fields()
            .iter()
            .map(|field| self.fresh(field.name(), field.data_type()))
            .collect_vec();
        let plan = node::scan(name, provider, made.iter().map(|(name, _)| name.clone()))?;
        let columns = schema
            .fields()
            .iter()
            .zip(made)
            .map(|(field, (_, value))| Attribute::new(field.name(), value));
        Ok(Relation { plan, columns: columns.collect() })
    }

    /// A scan of columns that may have any Arrow type.
    fn in_own_types(&mut self, name: &str, provider: Arc<dyn TableProvider>) -> Result<Relation> {
        let (relation, zone) = (self.plan_scan(name, provider)?, self.env.zone);
        let converted = relation.columns.iter().map(|Attribute { name, value, .. }| {
            let ty = SqlType::from_arrow(&value.ty)
                .map_err(|error| error.context(format_args!("column `{name}`")))?
                .to_arrow();
            if ty == value.ty {
                return Ok((name.clone(), value.clone()));
            }
            let convert =
                spark::kernel("from_arrow", vec![value.clone()], ty.clone(), move |arrays| {
                    spark::cast_array(&arrays[0], &ty, CastMode::Ansi, zone)
                });
            Ok((name.clone(), convert))
        });
        let converted = converted.collect::<Result<_>>()?;
        self.select(relation, converted)
    }

    pub(in crate::query) fn plan_batches(
        &mut self,
        schema: SchemaRef,
        batches: Vec<RecordBatch>,
    ) -> Result<Relation> {
        // Names may repeat, and a plan's may not.
        let fields = schema.fields().iter().enumerate().map(|(at, field)| {
            Field::new(format!("{}@{at}", field.name()), field.data_type().clone(), true)
        });
        let unique = Arc::new(Schema::new(fields.collect_vec()));
        let batches = batches
            .into_iter()
            .map(|batch| relabelled(&batch, unique.clone()))
            .collect::<Result<_>>()?;
        let mut relation =
            self.in_own_types("rows", Arc::new(MemTable::try_new(unique, vec![batches])?))?;
        relation
            .columns
            .iter_mut()
            .zip(schema.fields())
            .for_each(|(column, field)| column.name = field.name().clone());
        Ok(relation)
    }

    fn plan_view(&mut self, view: &View) -> Result<Relation> {
        let View { name, query, columns, scope, .. } = view;
        self.inside(self.context.entering("view", name, Some(scope))?, |planner| {
            let relation =
                planner.plan_query(query, None).map_err(|error| planner.context.blame(error))?;
            renamed(relation, columns.iter().map(|(name, _)| name), name.last())
        })
    }

    pub(super) fn plan_files(
        &mut self,
        path: String,
        format: Option<String>,
        options: Vec<(String, String)>,
    ) -> Result<Relation> {
        let Loaded::Files(source) =
            self.loads.get(Need::Files { path: path.clone(), format, options })?
        else {
            return Err(not_loaded());
        };
        let wanted = match self.loads.files[source].takes_wanted() {
            true if self.drafting => None,
            true => Some(self.wanted.get(&source).cloned().unwrap_or_default()),
            false => Some(Vec::new()),
        };
        let Loaded::Provider(provider) =
            self.loads.get(Need::FileTable { files: source, wanted })?
        else {
            return Err(not_loaded());
        };
        let Relation { plan, mut columns } = self.plan_scan(&path, provider.clone())?;
        for (column, field) in columns.iter_mut().zip(provider.schema().fields()) {
            match files::is_hidden(field) {
                true => column.visibility = Visibility::Named,
                false => self.set_origins(column, vec![Origin::File(source, field.name().clone())]),
            }
        }
        Ok(Relation { plan, columns })
    }

    pub(super) fn set_origins(&mut self, column: &mut Attribute, origins: Vec<Origin>) {
        column.origins = origins;
        if let Some(name) = node::column_name(&column.value.expr) {
            self.origins.insert(name.to_string(), column.origins.clone());
        }
    }
}

/// A full name, ending as the query wrote it.
fn as_written(full: &Name, written: &Name) -> Vec<String> {
    [&full.parts[..full.parts.len().saturating_sub(written.parts.len())], &written.parts[..]]
        .concat()
}
