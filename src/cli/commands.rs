//! `writ check`, `plan`, `apply` and `compile`.

use std::path::PathBuf;

use console::Style;
use itertools::Itertools;
use writ::diagnostic::{Result, Severity, Source, counted};
use writ::{Change, Session};

use super::args::Cli;
use super::messages::Messages;
use super::runner::Runner;
use super::scripts::{self, Script};
use super::text::printable;
use super::{Exit, signals};

pub async fn check(cli: &Cli, files: &[PathBuf]) -> Result<Exit> {
    let (sources, mut problems): (Vec<_>, Vec<_>) =
        files.iter().map(|file| Script::at(file).read()).partition_result();
    let options = cli.options();
    let fails_on_warning = options.fail_on_warning;
    problems.extend(Session::check(options, &sources).await);

    let messages = Messages::new(cli.output.error_format, false);
    problems.iter().for_each(|problem| messages.diagnostic(problem));
    let (errors, warnings): (Vec<_>, Vec<_>) =
        problems.iter().partition(|problem| problem.severity == Severity::Error);
    messages.summary(&format!(
        "checked the contracts and {}: {}, {}",
        counted(files.len() as u64, "script"),
        counted(errors.len() as u64, "error"),
        counted(warnings.len() as u64, "warning")
    ));
    let least = if fails_on_warning && !warnings.is_empty() { Exit::Failed } else { Exit::Done };
    Ok(errors.into_iter().map(Exit::of).fold(least, Ord::max))
}

pub async fn plan(cli: &Cli, fails_on_change: bool) -> Result<Exit> {
    let mut runner = Runner::open(cli)?;
    let (tables, exit) = show_plan(&mut runner).await?;
    if tables.is_empty() {
        return Ok(exit);
    }
    let differ =
        if tables.len() == 1 { "differs from its contract" } else { "differ from their contracts" };
    let count = counted(tables.len() as u64, "table");
    runner
        .messages
        .summary(&format!("{count} {differ}; `writ apply` makes the changes that lose nothing"));
    Ok(if fails_on_change { exit.max(Exit::Failed) } else { exit })
}

/// One table's failure does not hold back the others.
pub async fn apply(cli: &Cli) -> Result<Exit> {
    let mut runner = Runner::open(cli)?;
    let (tables, mut exit) = show_plan(&mut runner).await?;
    signals::stop_script(runner.session.control());
    for table in tables {
        let statement =
            runner.parse(vec![Source::new("<apply>", format!("APPLY CONTRACT {table}"))])?;
        exit = exit.max(runner.run(&statement, true).await);
        if exit == Exit::Interrupted {
            break;
        }
    }
    Ok(exit)
}

/// Prints each table's changes, and gives the tables that have any.
async fn show_plan(runner: &mut Runner) -> Result<(Vec<String>, Exit)> {
    let plans = runner.session.plan().await;
    let (count, mut tables, mut exit) = (plans.len() as u64, Vec::new(), Exit::Done);
    for plan in plans {
        match plan.changes {
            Ok(changes) if changes.is_empty() => {}
            Ok(changes) => {
                let name = Style::new().bold().apply_to(printable(&plan.table));
                let lines =
                    changes.iter().map(|change| format!("  {}\n", change_line(change))).join("");
                runner.output.write(&format!("{name}\n{lines}"))?;
                tables.push(plan.table);
            }
            Err(error) => exit = exit.max(runner.fail(&error)),
        }
    }
    if tables.is_empty() && exit == Exit::Done {
        runner.messages.summary(&format!("{}, and no table differs", counted(count, "contract")));
    }
    Ok((tables, exit))
}

fn change_line(change: &Change) -> String {
    let mark =
        if change.lossy { "  (would lose data or need a rewrite: never applied)" } else { "" };
    let line = printable(&change.to_string()).into_owned() + mark;
    let style = match line.chars().next() {
        _ if change.lossy => Style::new().red().bold(),
        Some('+') => Style::new().green(),
        _ => Style::new().yellow(),
    };
    style.apply_to(line).to_string()
}

pub async fn compile(cli: &Cli, files: &[PathBuf]) -> Result<Exit> {
    let sources = scripts::read(&files.iter().map(|file| Script::at(file)).collect_vec())?;
    let mut runner = Runner::open(cli)?;
    let statements = runner.parse(sources)?;
    let sql = runner.session.compile(&statements, &mut runner.messages).await?;
    runner.output.text(&sql).map(|()| Exit::Done)
}
