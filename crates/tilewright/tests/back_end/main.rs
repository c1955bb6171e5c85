//! What LLVM makes of our IR: conversions and dot products against known values, and a sweep over CPUs.

mod cases;
mod conversions;
mod dots;
mod libraries;
mod long_functions;
mod packaging;
mod sweep;

use tilewright_driver::{Error, Options, Text, compile};
use tilewright_runtime::Array;

fn program(text: &str) -> Text {
    Text::Given { name: "test.mlir".into(), text: text.into() }
}

fn run(text: &str, options: &Options, arguments: &[Array]) -> Result<Vec<Array>, Error> {
    let mut results = Vec::new();
    compile(program(text), options, &mut |_| ())?.call(&mut arguments.to_vec(), &mut results)?;
    Ok(results)
}

/// Options for this machine, and for the oldest x86-64, which has no instructions for `f16`.
fn jit_options() -> Vec<Options> {
    let oldest = Options { cpu: Some("x86-64".into()), ..Options::default() };
    [Options::default()].into_iter().chain(cfg!(target_arch = "x86_64").then_some(oldest)).collect()
}
