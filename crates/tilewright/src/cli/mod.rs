//! The command line.

mod opt;

use clap::Parser;
use std::ffi::OsString;
use std::process::ExitCode;

/// Compiles MLIR's linalg programs under a transform schedule, and runs them as native code.
#[derive(Parser)]
#[command(name = "tilewright", version)]
enum Command {
    /// Reads, transforms and prints IR, with the flags of mlir-opt.
    #[command(disable_help_flag = true)]
    Opt {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
}

pub fn main() -> ExitCode {
    match Command::parse() {
        Command::Opt { arguments } => opt::main(arguments),
    }
}
