//! Watching and cancelling a running statement from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::watch;

use crate::diagnostic::{Code, Diagnostic, Result};

/// A handle on a session's running statement.
#[derive(Debug, Clone, Default)]
pub struct Control {
    state: watch::Sender<State>,
    pub(super) rows: Arc<AtomicU64>,
}

#[derive(Debug, Default)]
struct State {
    cancelled: bool,
    committing: bool,
}

/// How far a statement has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// The rows written or returned so far.
    pub rows: u64,
}

impl Control {
    /// Stops the running statement, or else the next one. A commit that has begun is not stopped.
    pub fn cancel(&self) {
        self.state.send_modify(|state| state.cancelled = true);
    }

    /// Takes back a [`Self::cancel`] that has not stopped anything yet.
    pub fn reset(&self) {
        self.state.send_modify(|state| state.cancelled = false);
    }

    /// How far the running statement has got.
    pub fn progress(&self) -> Progress {
        Progress { rows: self.rows.load(Ordering::Relaxed) }
    }

    /// Runs one try of a statement, and drops it if it is cancelled before its commit.
    pub(super) async fn watch<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.rows.store(0, Ordering::Relaxed);
        let result = tokio::select! {
            biased;
            error = self.interruption() => Err(error),
            result = work => result,
        };
        self.state.send_modify(|state| state.committing = false);
        result
    }

    /// The last moment to cancel. After it, only the commit's own result says what happened.
    pub(super) fn begin_commit(&self) -> Result<()> {
        if self.state.borrow().cancelled {
            return Err(self.interrupted());
        }
        self.state.send_modify(|state| state.committing = true);
        Ok(())
    }

    pub(super) async fn interruption(&self) -> Diagnostic {
        // The channel cannot close, as `self` holds its sender.
        _ = self.state.subscribe().wait_for(|state| state.cancelled && !state.committing).await;
        self.interrupted()
    }

    /// Like [`Self::interruption`], but also during a commit, which a server can be asked to stop.
    pub(super) async fn cancellation(&self) -> Diagnostic {
        _ = self.state.subscribe().wait_for(|state| state.cancelled).await;
        self.interrupted()
    }

    fn interrupted(&self) -> Diagnostic {
        self.reset();
        Diagnostic::error(Code::Interrupted, Code::Interrupted.summary())
    }
}
