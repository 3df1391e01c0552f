//! Asks a server what a write would do, and whether its rows meet the rules, before it is sent.

use itertools::Itertools;

use super::Server;
use super::server::as_text;
use crate::compile::{Action, WriterCall};
use crate::diagnostic::{Code, Diagnostic, Result, SampleRows, Severity, counted};
use crate::remote::effect::{Effect, Loss, union};
use crate::remote::guard::{self, Guard, RowGuard};
use crate::spark::Zone;
use crate::syntax::quote_name;
use crate::types::{SqlType, same_name};
use crate::writer::{Counts, Samples};

const OFFENDERS: usize = 5;
const SAMPLES: usize = 10;

pub struct Measure<'a> {
    pub server: &'a Server,
    pub call: &'a WriterCall,
    pub effect: &'a Effect,
    pub zone: Zone,
    /// The columns whose values are never shown.
    pub masked: Vec<String>,
}

impl Measure<'_> {
    /// Counts the rows and applies the rules. What only warns is given back.
    pub async fn judge(&self) -> Result<(Counts, Vec<Diagnostic>)> {
        let Effect { stored: _, inserted: _, deleted, taken, updated, losses: _ } = self.effect;
        if let Some(Guard { offenders, complaint }) = guard::source_keys(self.call) {
            self.require_none(&offenders, complaint).await?;
        }
        let (written, mut warnings) = self.judge_rows().await?;
        let (deleted, taken, updates) =
            (self.count(deleted).await?, self.count(taken).await?, self.count(updated).await?);
        if updates > taken {
            return Err(Diagnostic::error(
                Code::MultipleMatches,
                "two source rows would update one row of the table",
            )
            .help("keep one source row for each, as with QUALIFY row_number() OVER (..) = 1"));
        }
        if let Some(Guard { offenders, complaint }) = guard::primary_key(self.call, self.effect) {
            self.require_none(&offenders, complaint).await?;
        }
        warnings.extend(self.judge_casts().await?);
        let inserted = written.saturating_sub(updates);
        let replaces = self.call.action.load().is_some();
        if replaces && inserted == 0 && deleted > 0 {
            let message = format!("this replaces {} with none", counted(deleted, "row"));
            warnings.push(
                Diagnostic::warning(Code::EmptyOverwrite, message)
                    .help("if that is meant, TRUNCATE or DELETE says so"),
            );
        }
        let is_merge = matches!(self.call.action, Action::Upsert(_));
        let lost = if is_merge { deleted } else { deleted.saturating_sub(inserted) };
        Ok((Counts { inserted, updated: taken, deleted, lost }, warnings))
    }

    /// One pass over the written rows, which gives their number.
    async fn judge_rows(&self) -> Result<(u64, Vec<Diagnostic>)> {
        let Some(written) = self.effect.written(self.call) else { return Ok((0, Vec::new())) };
        let guards = guard::row_guards(self.call);
        let broken = guards.iter().map(|guard| format!("count_if({})", guard.broken));
        // Counting a column makes the server compute it, so a value that does not fit fails now.
        let computed = self
            .call
            .definition
            .columns
            .iter()
            .map(|column| format!("count({})", quote_name(&column.name)));
        let items = ["count(*)".to_string()].into_iter().chain(broken).chain(computed);
        let items = items.enumerate().map(|(at, item)| format!("{item} AS n{at}")).join(", ");
        let counts = self.numbers(&format!("SELECT {items} FROM ({written}) AS written")).await?;
        let mut warnings = Vec::new();
        for (RowGuard { broken, mut complaint, is_stored: _ }, &rows) in
            guards.into_iter().zip(&counts[1..])
        {
            if rows > 0 {
                complaint.message = format!("{} {}", counted(rows, "row"), complaint.message);
                let offenders = format!("SELECT * FROM ({written}) AS written WHERE {broken}");
                let complaint = complaint.with_rows(self.first(&offenders, OFFENDERS).await?);
                match complaint.severity {
                    Severity::Error => return Err(complaint),
                    Severity::Warning => warnings.push(complaint),
                }
            }
        }
        Ok((counts[0], warnings))
    }

    async fn judge_casts(&self) -> Result<Vec<Diagnostic>> {
        let mut warnings = Vec::new();
        let by_column = self.effect.losses.iter().into_group_map_by(|loss| &loss.column);
        for (column, losses) in by_column.into_iter().sorted_by_key(|(column, _)| *column) {
            let Loss { from, to, .. } = losses[0];
            let rows = union(losses.iter().map(|loss| loss.rows.clone()));
            let rows = self.count(&rows).await?;
            let lost = if *to == SqlType::Date { "a time of day" } else { "a fraction" };
            let message = format!(
                "`{column}` lost {lost} in {}, going from {from} to {to}",
                counted(rows, "row")
            );
            let help = format!("if that is meant, say so with CAST(.. AS {to})");
            warnings.extend(
                (rows > 0).then(|| Diagnostic::warning(Code::LossyCast, message).help(help)),
            );
        }
        Ok(warnings)
    }

    pub async fn count(&self, rows: &Option<String>) -> Result<u64> {
        let Some(rows) = rows else { return Ok(0) };
        Ok(self.numbers(&format!("SELECT count(*) FROM ({rows}) AS counted")).await?[0])
    }

    pub async fn samples(&self) -> Result<Samples> {
        let mut samples = Samples::default();
        for (rows, sample) in [
            (&self.effect.deleted, &mut samples.deleted),
            (&self.effect.inserted, &mut samples.inserted),
        ] {
            if let Some(rows) = rows {
                *sample = self.first(rows, SAMPLES).await?;
            }
        }
        if let Some(updated) = &self.effect.updated {
            let SampleRows { mut columns, rows } = self.fetch(updated, SAMPLES).await?;
            let columns = columns.split_off(columns.len() / 2);
            let (before, after) = rows
                .iter()
                .map(|row| row.split_at(row.len() / 2))
                .map(|(old, new)| (old.to_vec(), new.to_vec()))
                .unzip();
            samples.before = self.hide(SampleRows { columns: columns.clone(), rows: before });
            samples.after = self.hide(SampleRows { columns, rows: after });
        }
        Ok(samples)
    }

    async fn require_none(&self, offenders: &str, complaint: Diagnostic) -> Result<()> {
        let offenders = self.first(offenders, OFFENDERS).await?;
        if offenders.rows.is_empty() { Ok(()) } else { Err(complaint.with_rows(offenders)) }
    }

    async fn first(&self, rows: &str, limit: usize) -> Result<SampleRows> {
        self.fetch(rows, limit).await.map(|rows| self.hide(rows))
    }

    async fn fetch(&self, rows: &str, limit: usize) -> Result<SampleRows> {
        as_text(
            &self
                .server
                .batches(&format!("SELECT * FROM ({rows}) AS sampled LIMIT {limit}"))
                .await?,
            self.zone,
        )
    }

    fn hide(&self, mut sample: SampleRows) -> SampleRows {
        for at in sample
            .columns
            .iter()
            .positions(|name| self.masked.iter().any(|masked| same_name(masked, name)))
        {
            sample.rows.iter_mut().for_each(|row| row[at] = Some("<masked>".into()));
        }
        sample
    }

    /// The one row of an aggregate query. It is never empty.
    async fn numbers(&self, query: &str) -> Result<Vec<u64>> {
        let row =
            self.server.text(query).await?.rows.into_iter().next().filter(|row| !row.is_empty());
        // Some servers count no rows as NULL.
        let numbers = row.and_then(|row| {
            row.iter().map(|text| text.as_ref().map_or(Some(0), |text| text.parse().ok())).collect()
        });
        numbers.ok_or_else(|| {
            Diagnostic::error(Code::Engine, "the server answered a count with something else")
        })
    }
}
