//! Turns Ctrl-C and SIGTERM into a cancelled statement, so that its files are cleaned up.

use std::time::Duration;

use futures::stream::{self, BoxStream, StreamExt};
use writ::Control;

use super::Exit;

/// How long a script may take to stop, before the process ends as if it had been killed.
const GRACE: Duration = Duration::from_secs(20);

/// For a script: a signal stops it, and a second one ends the process at once.
pub fn stop_script(control: Control) {
    let mut signals = listen(true);
    tokio::spawn(async move {
        if signals.next().await.is_some() {
            control.cancel();
            // `timeout` signals its child and then the whole group, which is still one request.
            tokio::time::sleep(Duration::from_millis(200)).await;
            while futures::FutureExt::now_or_never(signals.next()).flatten().is_some() {}
            _ = tokio::time::timeout(GRACE, signals.next()).await;
            std::process::exit(Exit::Interrupted as i32);
        }
    });
}

/// For the shell: Ctrl-C stops the running statement, as often as it is pressed.
pub fn cancel_statements(control: Control) {
    tokio::spawn(listen(false).for_each(move |()| {
        control.cancel();
        std::future::ready(())
    }));
}

#[cfg(unix)]
fn listen(to_terminate: bool) -> BoxStream<'static, ()> {
    use tokio::signal::unix::{SignalKind, signal};

    let kinds = [Some(SignalKind::interrupt()), to_terminate.then(SignalKind::terminate)];
    let signals = kinds.into_iter().flatten().filter_map(|kind| signal(kind).ok());
    stream::select_all(signals.map(|mut signal| stream::poll_fn(move |cx| signal.poll_recv(cx))))
        .boxed()
}

#[cfg(not(unix))]
fn listen(_to_terminate: bool) -> BoxStream<'static, ()> {
    stream::unfold((), |()| async { Some((tokio::signal::ctrl_c().await.ok()?, ())) }).boxed()
}
