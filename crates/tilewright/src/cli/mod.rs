//! The command line. The exit status is 0, 1 after a diagnostic, 2 for wrong usage, or 3 after a
//! `check` that could not compare everything.

mod arrays;
mod bench;
mod build;
mod cache;
mod check;
mod explain;
mod flags;
mod layout;
mod opt;
mod profile;
mod progress;
mod run;
mod runner;
mod tune;

pub use opt::Passes;

use clap::Parser;
use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::ExitCode;
use tilewright_runtime::{jobs, print};

/// Compiles MLIR's linalg programs under a transform schedule, and runs them as native code.
#[derive(Parser)]
#[command(name = "tilewright", version)]
enum Command {
    /// Compiles and runs one function.
    Run(run::Run),
    /// Times one function, for about 0.1 s and at least 5 calls.
    Bench(bench::Bench),
    /// Compares the results before and after the schedule, and names the step that changes one.
    Check(check::Check),
    /// Prints the scheduled loops, and what remains slow in them.
    Explain(explain::Explain),
    /// Searches for a faster schedule, and writes it as a transform script.
    Tune(tune::Tune),
    /// Compiles ahead of time: to a library for C, or to the code that `run` would execute.
    Build(build::Build),
    /// Shows or clears the cache of compiled kernels.
    Cache(cache::Command),
    /// Shows, packs and checks Tenstorrent's tiled and sharded layouts.
    Layout(layout::Command),
    /// Reads, transforms and prints IR, with the flags of mlir-opt.
    #[command(disable_help_flag = true)]
    Opt {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
}

/// Runs the command that `arguments` give. The first is the program's own name.
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    let status = jobs::with_deep_stack(|| execute(arguments));
    status.and_then(|status| print::finish().map(|()| status)).unwrap_or_else(|cause| {
        report(&format!("error: {cause}"));
        ExitCode::FAILURE
    })
}

fn execute(mut arguments: Vec<OsString>) -> ExitCode {
    if arguments.get(1).is_some_and(|command| command == "run") {
        arguments = arguments.into_iter().map(runner::respell).collect();
    }
    let command = match Command::try_parse_from(arguments) {
        Ok(command) => command,
        Err(misuse) if misuse.use_stderr() => misuse.exit(),
        Err(help) if std::io::stdout().is_terminal() => help.exit(),
        Err(help) => {
            print::emit(help.to_string());
            return ExitCode::SUCCESS;
        }
    };
    let outcome = match command {
        Command::Run(run) => run.execute(),
        Command::Bench(bench) => bench.execute(),
        Command::Check(check) => match check.execute() {
            Ok(status) => return status,
            Err(error) => Err(error),
        },
        Command::Explain(explain) => explain.execute(),
        Command::Tune(tune) => tune.execute(),
        Command::Build(build) => build.execute(),
        Command::Cache(cache) => cache.execute(),
        Command::Layout(layout) => layout.execute(),
        Command::Opt { arguments } => return opt::main(arguments),
    };
    outcome.map_or_else(
        |error| {
            report(&error.to_string());
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Writes a line to standard error, which may be closed.
fn report(text: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{text}");
}
