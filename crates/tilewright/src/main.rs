//! The `tilewright` command.

fn main() -> std::process::ExitCode {
    tilewright::cli::main(std::env::args_os().collect())
}
