//! Runs a plan: finds, judges and writes the rows, and lays the files over the transaction.

use std::mem::take;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;

use super::changes::Changes;
use super::find::{Branch, Routes};
use super::keys::{Ranges, UniqueKey};
use super::plan::{WritePlan, define};
use super::rules::Rule;
use super::samples::{Collected, Sample, Samples, Showing};
use super::stored::Stored;
use super::{Counts, StageOptions, Staged};
use crate::compile::{Action, Replaced, Reshape};
use crate::diagnostic::{Code, Diagnostic, Result, Severity, counted};
use crate::governance::recorded_mask;
use crate::query::{Engine, Planner, TableSource};
use crate::store::{ChangeWriter, ROW_BITS, Snapshot, TableScan};
use crate::syntax::parse_name;
use crate::types::same_name;

impl WritePlan<'_> {
    /// Dropping the future cancels the work and removes its files.
    pub async fn stage(
        self,
        planner: &mut Planner<'_>,
        engine: &Engine,
        options: &StageOptions,
    ) -> Result<Staged> {
        let is_discreet = planner.touches_masks() || !self.masks.is_empty();
        let staged = self.run(planner, engine, options).await;
        staged.map_err(|error| if is_discreet { error.without_values() } else { error })
    }

    async fn run(
        mut self,
        planner: &mut Planner<'_>,
        engine: &Engine,
        options: &StageOptions,
    ) -> Result<Staged> {
        self.before.check_vacant().await?;
        let table = Stored { snapshot: self.defined.snapshot()?, context: engine.task_context() };
        let showing = Showing { table, hidden: self.hidden.clone(), zone: planner.env().zone };
        self.meet_requirements(&showing).await?;
        if matches!(self.call.action, Action::ApplyMetadata | Action::Nothing) {
            let (counts, samples) = Default::default();
            return Ok(Staged {
                transaction: self.defined,
                counts,
                warnings: self.warnings,
                samples,
            });
        }

        let changes = Arc::new(self.changes(&showing, options)?);
        let routes = self.find(&changes, planner, engine).await?;
        let mut changes =
            Arc::into_inner(changes).ok_or_else(|| Diagnostic::internal("a task lives on"))?;
        self.judge(&mut changes, &routes, &showing).await?;
        self.remove_replaced(&changes).await?;

        let Changes { writer, keys, inserted, updated, deleted, .. } = changes;
        self.defined.stage(writer.finish().await?)?;
        let after = showing.of(self.defined.snapshot()?);
        for key in &keys {
            key.check(&showing.table.snapshot, &after, &self.defined.reads()).await?;
        }
        let rows = [inserted, updated, deleted].map(|rows| rows.lock().clone());
        let counts = self.counts(&rows);
        let mut samples = Samples::default();
        if options.samples > 0 {
            let hidden = if options.shows_masked {
                self.masked_for_user(planner).await?
            } else {
                take(&mut self.hidden)
            };
            samples = self.samples(rows, Showing { hidden, ..showing }).await?;
        }
        Ok(Staged { transaction: self.defined, counts, warnings: self.warnings, samples })
    }

    /// Judges the stored rows by what a new definition asks of them.
    async fn meet_requirements(&mut self, showing: &Showing) -> Result<()> {
        if self.requirements.is_empty() {
            return Ok(());
        }
        let (rules, zone) = (Arc::new(take(&mut self.requirements)), showing.zone);
        let columns = rules.iter().flat_map(Rule::inputs).copied().sorted().dedup().collect_vec();
        let judges = rules.clone();
        let judge = move |(): &mut (), rows| {
            judges.iter().try_for_each(|rule| rule.judge(&rows, zone).map(drop))
        };
        showing.table.fold(&columns, &[], judge).await?;
        let mut failures = Vec::new();
        for (position, rule) in rules.iter().enumerate() {
            let unique = &self.call.requirements[position].unique;
            let failure = match rule.verdict(showing).await? {
                None if !unique.is_empty() => UniqueKey::repeated_in(showing, unique).await?,
                failure => failure,
            };
            failures.extend(failure.map(|failure| (position, failure)));
        }
        if !failures.is_empty() {
            let call = self.call.clone().without_unmet(failures)?;
            self.defined = define(&self.before, &call)?;
            let is_new = |warning: &Diagnostic| {
                !self.call.warnings.iter().any(|old| old.message == warning.message)
            };
            self.warnings.extend(call.warnings.into_iter().filter(is_new));
        }
        Ok(())
    }

    fn changes(&mut self, showing: &Showing, options: &StageOptions) -> Result<Changes> {
        let Stored { snapshot, context } = &showing.table;
        let writer = ChangeWriter::new(snapshot.clone(), context.clone())?;
        let partitions = match self.call.action {
            Action::OverwritePartition { replaced: Replaced::Dynamic, rows: _ } => {
                &snapshot.layout().partitions[..]
            }
            _ => &[],
        };
        let tally = || Mutex::new(Collected::new(options.samples));
        Ok(Changes {
            writer: if options.shares_commit { writer.with_change_files() } else { writer },
            schema: snapshot.schema(),
            zone: showing.zone,
            rules: take(&mut self.rules),
            keys: take(&mut self.keys),
            partitions: Ranges::new(partitions),
            matches: Mutex::default(),
            inserted: tally(),
            updated: tally(),
            deleted: tally(),
            doomed: false.into(),
            progress: options.progress.clone(),
        })
    }

    async fn find(
        &mut self,
        changes: &Arc<Changes>,
        planner: &mut Planner<'_>,
        engine: &Engine,
    ) -> Result<Vec<Arc<Routes>>> {
        let (table, mut all) = (self.defined.snapshot()?, Vec::new());
        for mut search in take(&mut self.searches) {
            if let Some(filters) = search.partition_filters(&TableScan::new(table.clone())) {
                let files = table.files_matching(&filters)?;
                self.defined.reads().record(&table, &filters)?;
                count_files(&table, &files, &changes.deleted).await?;
                changes.writer.delete_files(files);
                continue;
            }
            let routes = Arc::new(take(&mut search.routes));
            while let Some(streams) = search.round(planner, engine).await? {
                futures::try_join!(changes.take(streams, routes.clone()), search.read_ahead())?;
            }
            all.push(routes);
        }
        Ok(all)
    }

    /// Fails with the first rule that rows have broken, and gathers the warnings.
    async fn judge(
        &mut self,
        changes: &mut Changes,
        routes: &[Arc<Routes>],
        showing: &Showing,
    ) -> Result<()> {
        let key = routes.iter().flat_map(|routes| &routes.join_columns).copied().collect_vec();
        let matches = take(&mut *changes.matches.lock());
        matches.check(&key, showing).await?;
        for branch in routes.iter().flat_map(|routes| &routes.branches) {
            if let Branch::Insert(builder) | Branch::Update(builder) = branch {
                self.warnings.extend(builder.warnings());
            }
        }
        for rule in &changes.rules {
            match rule.verdict(showing).await? {
                Some(error) if error.severity == Severity::Error => return Err(error),
                warning => self.warnings.extend(warning),
            }
        }
        Ok(())
    }

    /// Deletes the files that an overwrite replaces, where no condition names them.
    async fn remove_replaced(&self, changes: &Changes) -> Result<()> {
        match self.call.action {
            Action::Overwrite(_) => {
                changes.writer.delete_all();
                let Ok(old) = self.before.snapshot() else { return Ok(()) };
                count_files(&old, &(0..old.files().len()).collect_vec(), &changes.deleted).await
            }
            Action::OverwritePartition { replaced: Replaced::Dynamic, rows: _ } => {
                let table = self.defined.snapshot()?;
                let files = changes.writer.files_beside_inserts()?;
                self.defined
                    .reads()
                    .record(&table, &changes.partitions.filters(&changes.schema))?;
                count_files(&table, &files, &changes.deleted).await?;
                changes.writer.delete_files(files);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn counts(&mut self, rows: &[Collected; 3]) -> Counts {
        let [inserted, updated, deleted] = rows.each_ref().map(|rows| rows.count);
        if !matches!(self.call.action, Action::Overwrite(_) | Action::OverwritePartition { .. }) {
            return Counts { inserted, updated, deleted, lost: deleted };
        }
        let truncates = self.call.action.load().is_none() && self.call.reshape != Reshape::Replace;
        if inserted == 0 && deleted > 0 && !truncates {
            let message = format!("this replaces {} with none", counted(deleted, "row"));
            self.warnings.push(
                Diagnostic::warning(Code::EmptyOverwrite, message)
                    .help("if the source should have had rows, RESTORE brings these back; TRUNCATE or DELETE empties without a warning"),
            );
        }
        Counts { inserted, updated, deleted, lost: deleted.saturating_sub(inserted) }
    }

    async fn samples(
        &self,
        [inserted, updated, deleted]: [Collected; 3],
        showing: Showing,
    ) -> Result<Samples> {
        let before = updated.first.iter().filter_map(Sample::as_stored).collect_vec();
        // CREATE OR REPLACE deletes rows of another shape.
        let mut old = showing.clone();
        if let Ok(table) = self.before.snapshot() {
            let masked =
                table.definition().columns.iter().filter(|column| recorded_mask(column).is_some());
            let is_gone =
                |name: &String| !self.masks.iter().any(|mask| same_name(&mask.column, name));
            old.hidden.extend(masked.map(|column| column.name.clone()).filter(is_gone));
            old = old.of(table);
        }
        Ok(Samples {
            deleted: old.show(&deleted.first).await?,
            inserted: showing.show(&inserted.first).await?,
            before: showing.show(&before).await?,
            after: showing.show(&updated.first).await?,
        })
    }

    /// The columns whose masks hide something from whoever runs.
    async fn masked_for_user(&self, planner: &mut Planner<'_>) -> Result<Vec<String>> {
        let mut hidden = Vec::new();
        for table in
            [&self.before, &self.defined].into_iter().filter_map(|state| state.snapshot().ok())
        {
            let mut source = TableSource::empty(parse_name(&self.call.table)?, table.schema());
            source.masks = self.masks.to_vec();
            let table = planner.scan(source).await?;
            for column in self.masks.iter().filter_map(|mask| table.column(&mask.column)) {
                let read = planner.masked_reads(&table, Some(std::slice::from_ref(&column.value)));
                if !read.is_ok_and(|read| read.is_empty()) {
                    hidden.push(column.name.clone());
                }
            }
        }
        Ok(hidden)
    }
}

/// Counts as deleted every row of the files at these positions.
async fn count_files(table: &Snapshot, files: &[usize], deleted: &Mutex<Collected>) -> Result<()> {
    let all = files.iter().map(|&file| table.files()[file].clone()).collect_vec();
    let count = table.count_rows(&all).await?;
    deleted.lock().count += count;
    for (&position, file) in files.iter().zip(&all) {
        let room = deleted.lock().room();
        if room == 0 {
            break;
        }
        let live = table.count_rows(std::slice::from_ref(file)).await?;
        let gone = table.deleted_rows(file).await?;
        let rows = (0..).filter(|row| !gone.contains(*row)).take(room.min(live as usize));
        let ids = rows.map(|row| ((position as i64) << ROW_BITS) + row as i64);
        deleted.lock().first.extend(ids.map(Sample::stored));
    }
    Ok(())
}
