//! The flags and the output of `mlir-runner`, so that a test's RUN line may call `run` in its place.

use clap::{Args, ValueEnum};
use std::ffi::OsString;
use tilewright_driver::{Error, Signature};
use tilewright_ir::Type;
use tilewright_runtime::Array;

#[derive(Clone, Copy, ValueEnum)]
pub enum EntryResult {
    F32,
    I32,
    I64,
    Void,
}

#[derive(Args)]
#[command(
    next_help_heading = "The flags of mlir-runner, with which only the program and its result print"
)]
pub struct RunnerFlags {
    /// The function to run.
    #[arg(short = 'e', value_name = "NAME", conflicts_with = "entry")]
    pub function: Option<String>,
    /// The type of its result.
    #[arg(long, value_name = "TYPE")]
    entry_point_result: Option<EntryResult>,
    /// No effect: the code is always optimized.
    #[arg(short = 'O', value_name = "LEVEL", value_parser = ["0", "1", "2", "3"], action = clap::ArgAction::Append)]
    level: Vec<String>,
}

/// `mlir-runner` takes each flag with one dash or two.
pub fn respell(argument: OsString) -> OsString {
    let Some(text) = argument.to_str().filter(|text| text.starts_with('-')) else {
        return argument;
    };
    let flag = text.trim_start_matches('-');
    match flag.split('=').next().unwrap_or_default() {
        "entry-point-result" | "shared-libs" => format!("--{flag}").into(),
        "e" | "O0" | "O1" | "O2" | "O3" => format!("-{flag}").into(),
        _ => argument,
    }
}

impl RunnerFlags {
    pub fn are_given(&self) -> bool {
        self.function.is_some() || self.entry_point_result.is_some() || !self.level.is_empty()
    }

    /// Refuses a function that does not give the result that was asked for.
    pub fn check(&self, signature: &Signature) -> Result<(), Error> {
        let wanted = match self.entry_point_result {
            Some(EntryResult::F32) => Type::f32(),
            Some(EntryResult::I32) => Type::int(32),
            Some(EntryResult::I64) => Type::int(64),
            Some(EntryResult::Void) | None => return Ok(()),
        };
        if signature.results == [wanted] {
            return Ok(());
        }
        let found = Type::function(signature.parameters, signature.results);
        Err(Error::new(format!(
            "`@{}` must return one `{wanted}`, but its type is `{found}`",
            signature.name
        )))
    }

    /// What `mlir-runner` prints for these results, unless it would refuse them.
    pub fn text(&self, results: &[&Array]) -> Option<String> {
        match (self.entry_point_result, results) {
            (Some(EntryResult::Void), _) | (_, []) => Some(String::new()),
            (_, [scalar]) if scalar.shape().is_empty() => {
                let (element, bits) = (scalar.element(), scalar.get(0));
                Some(match element.is_float() {
                    true => format!("{}\n", scientific(element.decode(bits))),
                    false => format!("{}\n", element.signed(bits)),
                })
            }
            _ => None,
        }
    }
}

/// As LLVM's streams print a float.
fn scientific(value: f64) -> String {
    let text = format!("{value:.6e}");
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ if value.is_nan() => "nan".to_owned(),
        _ => text.to_uppercase(),
    }
}
