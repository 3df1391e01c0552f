//! A line on the terminal that shows that a long statement is getting on.

use std::io::{IsTerminal, stderr, stdout};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use writ::Control;
use writ::diagnostic::counted;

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
    line: Option<ProgressBar>,
}

struct Running {
    started: Instant,
    quiet_since: Instant,
}

impl Progress {
    /// Draws the session's progress from now on, if standard error is a terminal.
    pub fn watch(&self, control: Control) {
        let progress = self.clone();
        if stderr().is_terminal() {
            std::thread::spawn(move || {
                loop {
                    std::thread::sleep(TICK);
                    progress.state().draw(control.progress().rows);
                }
            });
        }
    }

    pub fn start(&self) {
        let now = Instant::now();
        self.state().running = Some(Running { started: now, quiet_since: now });
    }

    pub fn stop(&self) {
        self.make_way(|| ());
        self.state().running = None;
    }

    /// Takes the line away while something else uses the terminal.
    pub fn make_way<T>(&self, print: impl FnOnce() -> T) -> T {
        let mut state = self.state();
        if let Some(line) = state.line.take() {
            line.finish_and_clear();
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

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn draw(&mut self, rows: u64) {
        let running = self.running.as_ref();
        let Some(running) = running.filter(|running| running.quiet_since.elapsed() > PATIENCE)
        else {
            return;
        };
        let rows = if rows > 0 { format!(", {}", counted(rows, "row")) } else { String::new() };
        let seconds = running.started.elapsed().as_secs_f64();
        let line = self.line.get_or_insert_with(sweeping_bar);
        line.set_message(format!("{seconds:.1} s{rows} (Ctrl-C cancels)"));
    }
}

/// A statement's total is not known ahead, so the bar sweeps and does not fill.
fn sweeping_bar() -> ProgressBar {
    let frame = |step| -> String {
        (0..BAR_WIDTH)
            .map(|at| if (at + BAR_WIDTH - step) % BAR_WIDTH < 5 { '━' } else { '┈' })
            .collect()
    };
    let frames: Vec<String> = (0..=BAR_WIDTH).map(frame).collect();
    let frames: Vec<&str> = frames.iter().map(String::as_str).collect();
    ProgressBar::new_spinner().with_style(ProgressStyle::default_spinner().tick_strings(&frames))
}
