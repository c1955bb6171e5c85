//! `tilewright opt`.

use std::ffi::OsString;
use std::process::ExitCode;

pub fn main(_arguments: Vec<OsString>) -> ExitCode {
    eprintln!("error: `opt` is not supported");
    ExitCode::FAILURE
}
