//! The commands that start with a backslash.

use std::path::Path;
use std::{env, fs, io, process};

use clap::ValueEnum;
use itertools::Itertools;
use writ::Reply;
use writ::diagnostic::{Code, Diagnostic, Result, did_you_mean};
use writ::text::{statement_help, statement_names};

use super::Shell;
use crate::cli::Exit;
use crate::cli::output::{Format, MaxRows};
use crate::cli::scripts::Script;

pub struct Command {
    pub name: &'static str,
    /// In brackets if it is optional, and empty if there is none.
    argument: &'static str,
    summary: &'static str,
    run: fn(&mut Shell, &str) -> Result<Exit>,
}

macro_rules! commands {
    ($($name:literal $argument:literal $summary:literal => $run:ident,)*) => {
        &[$(Command { name: $name, argument: $argument, summary: $summary, run: $run }),*]
    };
}

pub const COMMANDS: &[Command] = commands! {
    "\\delete" "" "turn the last SELECT .. WHERE into its DELETE, ready to edit" => delete,
    "\\undo" "" "restore the version before this shell's last write" => undo,
    "\\dt" "[TEXT]" "list the tables and views, or those with TEXT in their name" => tables,
    "\\d" "[TABLE]" "describe a table or view" => describe,
    "\\h" "[STATEMENT]" "show a statement's grammar, as in \\h MERGE" => grammar,
    "\\x" "[on|off|auto]" "show each row as a list of its columns" => expanded,
    "\\rows" "N|all|auto" "set how many rows of a result are shown" => rows,
    "\\format" "NAME" "print rows as table, csv, json, jsonl or markdown" => format,
    "\\timing" "[on|off]" "show how long each statement takes" => timing,
    "\\o" "[FILE]" "send rows to a file, or back to the terminal" => output,
    "\\i" "FILE" "run a script; as a script, it never asks" => include,
    "\\e" "" "edit the last statement in $VISUAL or $EDITOR" => edit,
    "\\?" "" "show this list" => help,
    "\\q" "" "quit" => quit,
};

const KEYS: &str = "Tab completes, Ctrl-R searches the history, Ctrl-C cancels, Ctrl-D quits.
DRY RUN or EXPLAIN before a statement shows what it would do.";

impl Shell<'_> {
    pub(super) fn command(&mut self, line: &str) -> Result<Exit> {
        let line = line.trim_end_matches([';', ' ']);
        let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let Some(command) = COMMANDS.iter().find(|command| command.name == name) else {
            let near = did_you_mean(name, COMMANDS.iter().map(|command| command.name));
            let help = near.filter(|_| name.len() > 2).unwrap_or("\\? lists the commands".into());
            return Err(usage(format!("there is no command `{name}`")).help(help));
        };
        let argument = argument.trim();
        if !command.argument.starts_with('[') && command.argument.is_empty() != argument.is_empty()
        {
            let form = format!("{name} {}", command.argument);
            return Err(usage(format!("write `{}` to {}", form.trim_end(), command.summary)));
        }
        (command.run)(self, argument)
    }

    fn say(&self, text: &str) -> Result<Exit> {
        self.note(text);
        Ok(Exit::Done)
    }

    fn show(&self, reply: Reply) -> Result<Exit> {
        self.runtime.block_on(self.runner.borrow_mut().show(reply)).map(|()| Exit::Done)
    }
}

fn usage(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::Usage, message)
}

fn delete(shell: &mut Shell, _: &str) -> Result<Exit> {
    let query = shell.last_query.as_ref().ok_or_else(|| {
        usage("there is no SELECT to turn into a DELETE")
            .help("first look at the rows: SELECT * FROM table WHERE condition;")
    })?;
    let runner = shell.runner.borrow();
    shell.draft =
        runner.session.delete_for(query, &mut |warning| runner.messages.diagnostic(&warning))?;
    Ok(Exit::Done)
}

fn undo(shell: &mut Shell, _: &str) -> Result<Exit> {
    let write = shell.runner.borrow().last_commit.clone().ok_or_else(|| {
        usage("this shell has no write to undo")
            .help("DESCRIBE HISTORY t lists a table's versions, and RESTORE t TO VERSION AS OF n goes back")
    })?;
    let mut warnings = Vec::new();
    let reply =
        shell.runtime.block_on(shell.runner.borrow_mut().session.undo(&write, &mut warnings));
    warnings.iter().for_each(|warning| shell.runner.borrow().messages.diagnostic(warning));
    shell.show(reply?)?;
    shell.runner.borrow_mut().last_commit = None;
    Ok(Exit::Done)
}

fn tables(shell: &mut Shell, text: &str) -> Result<Exit> {
    shell.reload()?;
    let rows = shell.runtime.block_on(shell.runner.borrow_mut().session.overview(text))?;
    shell.show(Reply::Rows(rows))
}

fn describe(shell: &mut Shell, name: &str) -> Result<Exit> {
    if name.is_empty() {
        return tables(shell, "");
    }
    shell.reload()?;
    let rows = shell.runtime.block_on(shell.runner.borrow_mut().session.outline(name))?;
    shell.show(Reply::Rows(rows))
}

fn grammar(shell: &mut Shell, words: &str) -> Result<Exit> {
    if words.is_empty() {
        let lines = statement_names().chunks(7);
        let line = |names: itertools::Chunk<_>| names.map(|name| format!("{name:11}")).join("");
        let names = lines.into_iter().map(line).map(|line| line.trim_end().to_owned()).join("\n");
        return shell.say(&format!("\\h and one of these shows its grammar:\n{names}"));
    }
    shell.say(&statement_help(words).ok_or_else(|| {
        let near = did_you_mean(words, statement_names());
        usage(format!("no statement starts with `{words}`"))
            .help(near.unwrap_or("\\h lists them".into()))
    })?)
}

fn switch(word: &str, is_on: bool) -> Result<bool> {
    match word.to_lowercase().as_str() {
        "" => Ok(!is_on),
        "on" => Ok(true),
        "off" => Ok(false),
        _ => Err(usage(format!("`{word}` is neither `on` nor `off`"))),
    }
}

fn expanded(shell: &mut Shell, word: &str) -> Result<Exit> {
    let is_on = shell.runner.borrow().output.expanded == Some(true);
    let (expanded, state) = match word {
        "auto" => (None, "for a few rows that do not fit"),
        _ if switch(word, is_on)? => (Some(true), "on"),
        _ => (Some(false), "off"),
    };
    shell.runner.borrow_mut().output.expanded = expanded;
    shell.say(&format!("expanded display is {state}"))
}

fn rows(shell: &mut Shell, count: &str) -> Result<Exit> {
    let rows = match (count, count.parse()) {
        ("auto", _) => MaxRows::Auto,
        ("all", _) => MaxRows::Exactly(usize::MAX),
        (_, Ok(rows @ 1..)) => MaxRows::Exactly(rows),
        _ => return Err(usage("write `\\rows 500`, `\\rows all` or `\\rows auto`")),
    };
    shell.runner.borrow_mut().output.max_rows = Some(rows);
    shell.say(&format!("rows shown: {count}"))
}

fn format(shell: &mut Shell, name: &str) -> Result<Exit> {
    shell.runner.borrow_mut().output.format = Format::from_str(name, true).map_err(|_| {
        usage(format!("there is no format `{name}`"))
            .help("choose table, csv, json, jsonl or markdown")
    })?;
    shell.say(&format!("the format is {name}"))
}

fn timing(shell: &mut Shell, word: &str) -> Result<Exit> {
    let is_on = switch(word, shell.runner.borrow().shows_time)?;
    shell.runner.borrow_mut().shows_time = is_on;
    shell.say(if is_on { "timing is on" } else { "timing is off" })
}

/// A path as typed or completed: bare, in quotes, or with its spaces escaped.
fn path(argument: &str) -> std::path::PathBuf {
    let words = shlex::split(argument).filter(|_| cfg!(unix) || argument.starts_with(['"', '\'']));
    let path =
        words.and_then(|words| words.into_iter().exactly_one().ok()).unwrap_or(argument.into());
    match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

fn output(shell: &mut Shell, file: &str) -> Result<Exit> {
    let file = (!file.is_empty()).then(|| path(file));
    shell.runner.borrow_mut().output.redirect(file.as_deref())?;
    shell.say(&format!(
        "rows go to {}",
        file.as_deref().unwrap_or(Path::new("the terminal")).display()
    ))
}

fn include(shell: &mut Shell, file: &str) -> Result<Exit> {
    shell.reload()?;
    let mut runner = shell.runner.borrow_mut();
    let statements = runner.parse(vec![Script::File(path(file)).read()?])?;
    let ask = runner.messages.ask.take();
    let exit = shell.runtime.block_on(runner.run(&statements, false));
    runner.messages.ask = ask;
    Ok(exit)
}

/// The edited text comes back to the prompt, so that nothing runs unseen.
fn edit(shell: &mut Shell, _: &str) -> Result<Exit> {
    let chosen =
        ["VISUAL", "EDITOR"].iter().find_map(|name| env::var(name).ok().filter(|v| !v.is_empty()));
    let editor = chosen.unwrap_or(if cfg!(windows) { "notepad" } else { "vi" }.into());
    let edit = || {
        let file = tempfile::Builder::new().suffix(".sql").tempfile()?.into_temp_path();
        fs::write(&file, format!("{}\n", shell.last_sql))?;
        let words = shlex::split(&editor).unwrap_or_default();
        let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        match process::Command::new(program).args(arguments).arg(&file).status()? {
            status if status.success() => Ok(file),
            status => Err(io::Error::other(status.to_string())),
        }
    };
    let file = edit().map_err(|error| {
        usage(format!("the editor `{editor}` failed: {error}"))
            .help("set EDITOR to the one you use")
    })?;
    shell.draft = Script::File(file.to_path_buf()).read()?.text.trim().replace("\r\n", "\n");
    Ok(Exit::Done)
}

fn help(shell: &mut Shell, _: &str) -> Result<Exit> {
    let line = |Command { name, argument, summary, run: _ }: &Command| {
        format!("{:17} {summary}", format!("{name} {argument}"))
    };
    shell.say(&format!("{}\n\n{KEYS}", COMMANDS.iter().map(line).join("\n")))
}

fn quit(shell: &mut Shell, _: &str) -> Result<Exit> {
    shell.is_quitting = true;
    Ok(Exit::Done)
}
