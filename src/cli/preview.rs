//! What a write would do, in words and sample rows.

use console::Term;
use itertools::Itertools;
use writ::Preview;
use writ::diagnostic::{SampleRows, counted, grouped};

use super::output::table::{self, Row};
use super::text::{printable, terminal_width};

pub fn render(preview: &Preview) -> String {
    if preview.call == "restore" {
        // Its counts are those of whole files, most of whose rows come back as they were.
        let rows = (preview.table_rows + preview.inserted).saturating_sub(preview.deleted);
        let (name, now) = (printable(&preview.table), counted(preview.table_rows, "row"));
        return format!("{name}: would go from {now} to {}", grouped(rows));
    }
    let samples = &preview.samples;
    let (updated, changed) = old_and_new(&samples.before, &samples.after);
    let sections = [
        ("delete", preview.deleted, &samples.deleted, &[][..]),
        ("update", preview.updated, &updated, &changed),
        ("insert", preview.inserted, &samples.inserted, &[]),
    ];
    let (name, room) = (printable(&preview.table), terminal_width(&Term::stderr()));
    // The whole preview should fit on a small screen, with its question.
    let kinds = sections.iter().filter(|section| section.1 > 0).count();
    let mut parts = Vec::new();
    for (verb, count, sample, essential) in sections.into_iter().filter(|section| section.1 > 0) {
        let rows = match verb {
            "insert" => counted(count, "row"),
            _ => share(count, preview.table_rows),
        };
        parts.push(format!("{name}: would {verb} {rows}"));
        let rows = sample.rows.iter().take(if kinds > 1 { 3 } else { 5 }).cloned().collect_vec();
        if !rows.is_empty() {
            let rest = count.saturating_sub(rows.len() as u64);
            let sample = SampleRows { columns: sample.columns.clone(), rows };
            parts.push(table::sample(&sample, essential, room, console::colors_enabled_stderr()));
            parts.extend((rest > 0).then(|| format!("… and {} more", grouped(rest))));
        }
    }
    if parts.is_empty() { format!("{name}: would change no rows") } else { parts.join("\n") }
}

/// The question that asks for exactly this change: `Delete 2 rows and insert 1 row?`.
pub fn question(preview: &Preview) -> String {
    let counts =
        [("delete", preview.deleted), ("update", preview.updated), ("insert", preview.inserted)];
    let changes = counts.iter().filter(|(_, rows)| *rows > 0);
    let changes =
        changes.map(|(verb, rows)| format!("{verb} {}", counted(*rows, "row"))).join(" and ");
    match changes.split_at_checked(1) {
        _ if preview.call == "restore" => "Restore that version?".to_owned(),
        _ if preview.call == "drop" => "Drop the table?".to_owned(),
        Some((first, rest)) => format!("{}{rest}?", first.to_uppercase()),
        None => "Commit?".to_owned(),
    }
}

/// `2,807 of 53,940 rows (5.2%)`. Rounding never makes some rows look like none or all.
fn share(rows: u64, total: u64) -> String {
    if rows > total {
        return counted(rows, "row");
    }
    let percent = match format!("{:.1}", 100.0 * rows as f64 / total as f64).as_str() {
        _ if rows == total => "100".to_owned(),
        "0.0" => "under 0.1".to_owned(),
        "100.0" => "over 99.9".to_owned(),
        rounded => rounded.to_owned(),
    };
    format!("{} of {} ({percent}%)", grouped(rows), counted(total, "row"))
}

/// Updated rows with `old → new` where a value changes, and the columns in which one does.
fn old_and_new(before: &SampleRows, after: &SampleRows) -> (SampleRows, Vec<usize>) {
    let mut changed = Vec::new();
    let mut join = |(old, new): (&Row, &Row)| -> Row {
        let cell = |(position, new): (usize, &Option<String>)| {
            let was =
                before.columns.iter().position(|name| Some(name) == after.columns.get(position));
            let old = was.and_then(|was| old.get(was)).unwrap_or(&None);
            if old == new {
                return new.clone();
            }
            changed.push(position);
            Some(format!("{} → {}", table::shown(old), table::shown(new)))
        };
        new.iter().enumerate().map(cell).collect()
    };
    let rows = before.rows.iter().zip(&after.rows).map(&mut join).collect();
    (SampleRows { columns: after.columns.clone(), rows }, changed)
}
