//! The `tilewright` command.

mod cli;

use std::process::ExitCode;

/// Parsing, printing and walks recurse over nested regions, up to the documented limit.
const STACK_BYTES: usize = 256 << 20;

fn main() -> ExitCode {
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(cli::main);
    match worker.map(|worker| worker.join()) {
        Ok(Ok(status)) => status,
        Ok(Err(panic)) => std::panic::resume_unwind(panic),
        Err(cause) => {
            eprintln!("error: cannot start a thread: {cause}");
            ExitCode::FAILURE
        }
    }
}
