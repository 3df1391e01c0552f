//! Drives the shell on a pseudo-terminal.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use rexpect::session::{PtySession, spawn_command};

use crate::support::Project;

const PROMPT: &str = "writ> ";
/// The line editor turns bracketed paste on whenever it starts to read, and off when it stops.
const READING: &str = "\x1b[?2004h";
const NOT_READING: &str = "\x1b[?2004l";

struct Terminal(PtySession);

impl Terminal {
    fn open(project: &Project) -> Self {
        Self::with(project, &[], &[("NO_COLOR", "1")]).0
    }

    /// The terminal, and what it shows up to the first prompt.
    fn with(project: &Project, arguments: &[&str], variables: &[(&str, &str)]) -> (Self, String) {
        let mut command = project.command();
        command.args(arguments).env("TERM", "xterm").envs(variables.iter().copied());
        let mut terminal = Self(spawn_command(command, Some(60_000)).unwrap());
        let shown = terminal.until(READING) + &terminal.until("> ");
        (terminal, shown)
    }

    fn press(&mut self, keys: &str) {
        self.0.send(keys).unwrap();
        self.0.flush().unwrap();
    }

    /// What is printed before this text.
    #[track_caller]
    fn until(&mut self, text: &str) -> String {
        // rexpect reads each byte as a character.
        let bytes = self.0.exp_string(text).unwrap().chars().map(|c| c as u8).collect::<Vec<_>>();
        String::from_utf8_lossy(&bytes).replace('\r', "")
    }

    /// Sends keys that end the input, and gives what is printed until the next prompt or question.
    #[track_caller]
    fn finish(&mut self, keys: &str) -> String {
        self.press(keys);
        self.until(NOT_READING);
        self.until(READING).trim().to_owned()
    }

    #[track_caller]
    fn enter(&mut self, line: &str) -> String {
        self.finish(&format!("{line}\r"))
    }

    /// Enters a statement, and answers the question that it raises.
    #[track_caller]
    fn answer(&mut self, statement: &str, keys: &str) -> String {
        self.enter(statement);
        self.until("[y/N] ");
        self.finish(keys)
    }
}

fn stones() -> Project {
    let project = Project::new();
    let contract = r#"{"catalog": "c", "schema": "s", "name": "stones", "columns": [
        {"name": "id", "type": "LONG"}, {"name": "colour", "type": "STRING"},
        {"name": "price", "type": "LONG"}]}"#;
    project.file("contracts/stones.json", contract);
    project.sql("INSERT INTO stones SELECT id, if(id < 2, 'J', 'D'), id * 100 FROM range(8)");
    project
}

fn count(project: &Project) -> String {
    project.rows("SELECT count(*) FROM stones").remove(0)
}

fn warehouse_files(project: &Project) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(project.path().join("warehouse")).sort_by_file_name();
    let files = entries.into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.map(|entry| entry.into_path()).collect()
}

#[track_caller]
fn assert_holds(shown: &str, texts: &[&str]) {
    for text in texts {
        assert!(shown.contains(text), "no {text:?} in:\n{shown}");
    }
}

#[test]
fn a_change_is_shown_and_only_yes_commits_it() {
    let project = stones();
    let mut terminal = Terminal::open(&project);
    let before = warehouse_files(&project);
    let update = "UPDATE stones SET price = price + 5 WHERE colour = 'J';";
    for refusal in ["n\r", "\r", "yep\r", "\x03", "\x04"] {
        assert_holds(&terminal.answer(update, refusal), &["nothing was written"]);
        assert_eq!(warehouse_files(&project), before, "after {refusal:?}");
    }

    assert_holds(&terminal.enter(update), &["would update 2 of 8 rows (25.0%)", "100 → 105"]);
    terminal.until("Update 2 rows? [y/N] ");
    assert_holds(&terminal.enter("y"), &["updated 2 rows, version 1"]);
    assert_holds(&terminal.enter("INSERT INTO stones VALUES (8, 'E', 1);"), &["version 2"]);
}

#[test]
fn yes_commits_the_very_values_that_were_shown() {
    let project = stones();
    let mut terminal = Terminal::open(&project);
    let shown = terminal.enter("UPDATE stones SET colour = left(uuid(), 8) WHERE id = 3;");
    terminal.enter("y");
    let stored = project.rows("SELECT colour FROM stones WHERE id = 3").remove(0);
    assert_holds(&shown, &[&format!("D → {stored}")]);
}

#[test]
fn a_commit_after_the_preview_is_a_conflict() {
    let project = stones();
    let mut terminal = Terminal::open(&project);
    terminal.enter("DELETE FROM stones WHERE colour = 'J';");
    project.sql("INSERT INTO stones VALUES (99, 'E', 1)");
    assert_holds(&terminal.enter("y"), &["writ::conflict"]);
    assert_eq!(count(&project), "9");
}

#[test]
fn a_select_becomes_its_delete_and_the_delete_is_undone() {
    let project = stones();
    let mut terminal = Terminal::open(&project);
    terminal.enter("SELECT s.id FROM stones s WHERE s.colour = 'J' LIMIT 1;");
    assert_holds(&terminal.enter("\\delete"), &["LIMIT"]);
    terminal.until("DELETE FROM stones AS s WHERE s.colour = 'J';");
    assert_holds(&terminal.answer("", "y\r"), &["deleted 2 rows, version 1"]);

    assert_holds(&terminal.enter("\\undo"), &["version 2"]);
    assert_eq!(count(&project), "8");
    assert_holds(&terminal.enter("\\undo"), &["no write to undo"]);

    terminal.enter("SET n = 1; SELECT * FROM stones WHERE id = :n; SET n = 2;");
    assert_holds(&terminal.enter("\\delete"), &["there is no SELECT"]);

    terminal.answer("DELETE FROM stones WHERE id = 7;", "y\r");
    project.sql("INSERT INTO stones VALUES (98, 'E', 1), (99, 'E', 1)");
    assert_holds(&terminal.enter("\\undo"), &["someone has committed"]);
    assert_eq!(count(&project), "9");
}

#[test]
fn a_table_without_a_contract_is_asked_about_but_not_by_a_script() {
    let project = stones();
    project.file("fix.sql", "DELETE FROM stones WHERE id = 0;");
    project.file("loose.sql", "CREATE TABLE other AS SELECT 1 AS a;");
    let mut terminal = Terminal::open(&project);
    let create = "CREATE TABLE loose AS SELECT 1 AS a;";
    assert_holds(&terminal.answer(create, "n\r"), &["nothing was written"]);
    assert_holds(&terminal.answer(create, "y\r"), &["inserted 1 row, version 0"]);
    assert_holds(&terminal.enter("\\i fix.sql"), &["deleted 1 row, version 1"]);
    assert_holds(&terminal.enter("\\i loose.sql"), &["writ::no_contract"]);
}

#[test]
fn tab_completes_keywords_tables_and_columns() {
    let project = stones();
    let mut terminal = Terminal::open(&project);
    let shown = terminal.enter("sele\t max(id) FROM sto\t s WHERE s.col\t = 'J';");
    assert_holds(&shown, &["max(id)", "1\n(1 row)"]);
    assert_holds(&terminal.enter("\\tim\t"), &["timing is on"]);
}

#[test]
fn ctrl_c_cancels_a_statement_and_keeps_the_shell() {
    let project = stones();
    let mut terminal = Terminal::open(&project);
    let before = warehouse_files(&project);
    for statement in [
        "INSERT INTO stones SELECT id, 'K', 1 FROM range(1000000000000);",
        "SELECT max(hash(id)) FROM range(1000000000000);",
    ] {
        terminal.press(&format!("{statement}\r"));
        terminal.until("Ctrl-C cancels");
        terminal.press("\x03");
        assert_holds(&terminal.until(READING), &["writ::interrupted"]);
    }
    assert_eq!(warehouse_files(&project), before);
    assert_eq!(terminal.finish("SELECT half typed\x03"), "");
    assert_holds(&terminal.enter("SELECT nonsense;"), &["writ::unknown_column"]);
    assert_holds(&terminal.enter("SELECT count(*) FROM stones;"), &["8\n(1 row)"]);
}

#[test]
fn a_pasted_script_is_parsed_whole_and_a_statement_may_span_lines() {
    let project = stones();
    let mut terminal = Terminal::open(&project);
    let paste = |script: &str| format!("\x1b[200~{script}\x1b[201~");
    let insert = "INSERT INTO stones\n\tVALUES (9, 'a;\nb', 1);\n";
    assert_holds(&terminal.enter(&paste(&format!("{insert}SELEC 1;"))), &["writ::syntax"]);
    assert_eq!(count(&project), "8");
    let shown =
        terminal.enter(&paste(&format!("\\x on\n{insert}SELECT max(colour) AS m FROM stones;")));
    assert_holds(&shown, &["version 1", "m │ a;\\nb"]);
    assert_holds(&terminal.enter("SELECT\r41 + 1\rAS n;"), &["n │ 42"]);
}

#[test]
fn results_fit_the_terminal_and_a_huge_one_shows_its_first_rows() {
    let project = Project::new();
    let mut terminal = Terminal::open(&project);
    let shown = terminal.enter(
        "SELECT id, repeat('漢字', 90) AS a, repeat('x', 90) AS b FROM range(1000000000000);",
    );
    assert_holds(&shown, &["first 19 rows", "values are cut"]);
    let widest = shown.lines().map(unicode_width::UnicodeWidthStr::width).max().unwrap();
    assert!((70..=80).contains(&widest), "{shown}");

    let shown = terminal.enter("SELECT concat(chr(27), '[2J') AS a;");
    assert!(shown.contains("\\u001b[2J") && !shown.contains('\x1b'), "{shown:?}");
}

#[test]
fn commands_describe_redirect_and_edit() {
    let project = stones();
    let variables = [("NO_COLOR", "1"), ("VISUAL", "sed -i.old s/11/22/")];
    let (mut terminal, _) = Terminal::with(&project, &[], &variables);
    assert_holds(
        &terminal.enter("\\dt"),
        &["c.s.stones │ table │       0 │ contracts/stones.json"],
    );
    assert_holds(&terminal.enter("\\d stones"), &["colour │ STRING"]);
    assert_holds(&terminal.enter("\\h merge"), &["WHEN NOT MATCHED BY SOURCE"]);
    assert_holds(&terminal.enter("\\?"), &["\\undo"]);
    assert_holds(&terminal.enter("\\delte"), &["did you mean `\\delete`?"]);
    for line in ["\\format csv", "\\o out.csv", "SELECT 11 AS n;", "\\e", "", "\\o"] {
        terminal.enter(line);
    }
    assert_eq!(project.read("out.csv"), "n\n11\nn\n22\n");
}

#[test]
fn history_is_private_and_searchable_in_the_next_shell() {
    let project = Project::new();
    Terminal::open(&project).enter("SELECT 6 * 7 AS answer;");
    let mut files = fs::read_dir(project.path().join(".writ")).unwrap().flatten();
    let file =
        files.find(|file| file.file_name().to_string_lossy().starts_with("history")).unwrap();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_holds(&Terminal::open(&project).enter("\x12answ"), &["42"]);
}

#[test]
fn the_prompt_shows_the_state_and_colour_can_be_turned_off() {
    let project = stones();
    project.file("writ.toml", "[environments.prod]");
    let (mut plain, shown) =
        Terminal::with(&project, &["--env", "prod", "--dry-run"], &[("NO_COLOR", "1")]);
    assert_holds(&shown, &["writ (prod, dry run)"]);
    let shown = plain.enter("DELETE FROM stones WHERE id = 1; SELECT NULL; SELECT oops;");
    assert_holds(&shown, &["would delete 1 of 8 rows", "dry run: nothing committed", "error"]);
    assert!(!shown.contains("\x1b[0m"), "{shown:?}");

    let (mut coloured, _) = Terminal::with(&stones(), &[], &[]);
    coloured.press("SELECT ");
    coloured.until("SELECT\x1b[0m");
}

#[test]
fn quitting_inside_a_transaction_warns_first() {
    let project = stones();
    let mut terminal = Terminal::open(&project);
    terminal.enter("BEGIN; INSERT INTO stones VALUES (9, 'E', 1);");
    terminal.until("writ (in transaction)> ");
    assert_holds(&terminal.finish("\x04"), &["a transaction is open"]);
    terminal.press("\x04");
    assert!(!terminal.0.exp_eof().unwrap().contains(PROMPT));
    assert_eq!(count(&project), "8");
}

#[test]
fn a_contract_that_is_edited_holds_from_the_next_statement() {
    let project = stones();
    let mut terminal = Terminal::open(&project);
    let contract = project.read("contracts/stones.json");
    project.file("contracts/stones.json", contract.replacen('{', r#"{"allow": ["append"],"#, 1));
    assert_holds(&terminal.enter("DELETE FROM stones WHERE id = 1;"), &["writ::not_allowed"]);
}

#[test]
fn a_terminal_that_cannot_edit_is_still_offered_the_delete() {
    let project = stones();
    let mut command = project.command();
    command.env("TERM", "dumb");
    let mut terminal = Terminal(spawn_command(command, Some(60_000)).unwrap());
    terminal.press("SELECT id FROM stones\nWHERE id = 3;\n\\delete\n\ny\n");
    assert_holds(&terminal.until("deleted 1 row"), &["DELETE FROM stones WHERE id = 3;"]);
}
