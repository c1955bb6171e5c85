//! The command line. The exit status is 0, 1 after a diagnostic, or 2 for wrong usage.

mod arrays;
mod bench;
mod build;
mod check;
mod explain;
mod flags;
mod layout;
mod opt;
mod profile;
mod progress;
mod run;
mod tune;

pub use opt::run_pipeline;

use clap::Parser;
use std::ffi::OsString;
use std::process::ExitCode;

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
    tilewright_runtime::jobs::with_deep_stack(|| execute(arguments)).unwrap_or_else(|cause| {
        report(&format!("error: {cause}"));
        ExitCode::FAILURE
    })
}

fn execute(arguments: Vec<OsString>) -> ExitCode {
    let outcome = match Command::parse_from(arguments) {
        Command::Run(run) => run.execute(),
        Command::Bench(bench) => bench.execute(),
        Command::Check(check) => match check.execute() {
            Ok(status) => return status,
            Err(error) => Err(error),
        },
        Command::Explain(explain) => explain.execute(),
        Command::Tune(tune) => tune.execute(),
        Command::Build(build) => build.execute(),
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
