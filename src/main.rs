//! The `writ` binary. All that it does is in [`cli`], on top of the library's public API.

mod cli;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // The main thread's stack is whatever the system gives, which deep expressions outgrow.
    let thread = std::thread::Builder::new().stack_size(cli::STACK_SIZE).spawn(cli::main);
    match thread {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => cli::main(),
    }
}
