//! The peers and servers that `scripts/install-tools` installs.

use std::env;
use std::fs::File;
use std::io::{self, Seek};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// Python with the packages of `tests/requirements.txt`.
pub fn python() -> Command {
    program("python")
}

/// One of the scripts in `tests/python`.
pub fn script(name: &str) -> Command {
    let mut python = python();
    python.arg(format!("{}/tests/python/{name}", super::REPO));
    python
}

/// A program of one of those packages, or of Azurite.
pub fn program(name: &str) -> Command {
    let tools = env::var_os("WRIT_TEST_TOOLS")
        .map_or_else(|| env::home_dir().unwrap().join(".cache/writ-tools"), PathBuf::from);
    let places = ["venv/bin", "node_modules/.bin"].map(|folder| tools.join(folder).join(name));
    let found = places.iter().find(|path| path.exists());
    Command::new(found.unwrap_or_else(|| panic!("`{name}` is missing: run scripts/install-tools")))
}

/// A loopback port that nothing listens on now.
pub fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port()
}

/// A server process, stopped on drop.
pub struct Server(Child);

impl Server {
    /// Starts the command, and waits until it listens on this loopback port.
    pub fn start(mut command: Command, port: u16) -> Self {
        let log = tempfile::tempfile().unwrap();
        let [stdout, stderr] = [(); 2].map(|()| log.try_clone().unwrap());
        let mut server =
            Self(command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn().unwrap());
        let deadline = Instant::now() + Duration::from_secs(180);
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
            let is_starting = server.0.try_wait().unwrap().is_none() && Instant::now() < deadline;
            assert!(is_starting, "{command:?} did not start:\n{}", read_log(log));
            std::thread::sleep(Duration::from_millis(50));
        }
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn read_log(mut log: File) -> String {
    log.rewind().unwrap();
    io::read_to_string(log).unwrap()
}
