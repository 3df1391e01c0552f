//! A line on the terminal that shows that a long statement is getting on.

use std::io::{IsTerminal, stderr, stdout};
use std::sync::Arc;
use std::time::{Duration, Instant};

use console::Term;
use parking_lot::Mutex;
use writ::Control;
use writ::diagnostic::counted;

use super::text::{cut_end, terminal_width};

/// A statement shows its progress once nothing has been printed for this long.
const PATIENCE: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);
const BAR_WIDTH: usize = 20;

/// All printing goes through this, so that the line is never in its way.
#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    running: Option<Running>,
    is_drawn: bool,
}

struct Running {
    started: Instant,
    quiet_since: Instant,
}

impl Progress {
    /// Draws the session's progress from now on, if standard error is a terminal.
    pub fn watch(&self, control: Control) {
        let progress = self.clone();
        if stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb") {
            std::thread::spawn(move || {
                loop {
                    std::thread::sleep(TICK);
                    progress.0.lock().draw(control.progress().rows);
                }
            });
        }
    }

    pub fn start(&self) {
        let now = Instant::now();
        self.0.lock().running = Some(Running { started: now, quiet_since: now });
    }

    pub fn stop(&self) {
        self.make_way(|| ());
        self.0.lock().running = None;
    }

    /// Takes the line away while something else uses the terminal.
    pub fn make_way<T>(&self, print: impl FnOnce() -> T) -> T {
        let mut state = self.0.lock();
        if std::mem::take(&mut state.is_drawn) {
            _ = Term::stderr().clear_line();
        }
        let result = print();
        if let Some(running) = &mut state.running {
            running.quiet_since = Instant::now();
        }
        result
    }

    /// Rows that go to a file or a pipe leave the line where it is.
    pub fn make_way_for_rows<T>(&self, print: impl FnOnce() -> T) -> T {
        if stdout().is_terminal() { self.make_way(print) } else { print() }
    }
}

impl State {
    fn draw(&mut self, rows: u64) {
        let running = self.running.as_ref();
        let Some(running) = running.filter(|running| running.quiet_since.elapsed() > PATIENCE)
        else {
            return;
        };
        // A statement's total is not known ahead, so the bar sweeps and does not fill.
        let elapsed = running.started.elapsed();
        let step = (elapsed.as_millis() / TICK.as_millis()) as usize % BAR_WIDTH;
        let is_lit = |at| (at + BAR_WIDTH - step) % BAR_WIDTH < BAR_WIDTH / 4;
        let bar: String = (0..BAR_WIDTH).map(|at| if is_lit(at) { '━' } else { '┈' }).collect();
        let rows = if rows > 0 { format!(", {}", counted(rows, "row")) } else { String::new() };
        let line = format!("{bar} {:.1} s{rows} (Ctrl-C cancels)", elapsed.as_secs_f64());
        // A line that the terminal's echo of `^C` made wrap could not be taken away again.
        let terminal = Term::stderr();
        let room = terminal_width(&terminal).unwrap_or_default().saturating_sub(4);
        _ = terminal.clear_line().and_then(|()| terminal.write_str(&cut_end(&line, room)));
        self.is_drawn = true;
    }
}
