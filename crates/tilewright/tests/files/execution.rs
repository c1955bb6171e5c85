//! The comparison behind `EXEC` lines.

use tilewright_driver::{Engine, Error, Options, Schedule, Text, compile};
use tilewright_runtime::{Array, Tolerance};

/// A prime, so that no tile divides it.
const DYNAMIC_EXTENT: usize = 13;

/// The results, then the final contents of the arguments.
fn outcome(text: &str, options: &Options) -> Result<Vec<Array>, Error> {
    let program = Text::Given { name: "test.mlir".into(), text: text.into() };
    // Only a release build gets this far after such a failure.
    let report =
        &mut |warning: &str| assert!(!warning.contains("automatic schedule failed"), "{warning}");
    let kernel = compile(program, options, report)?;
    let (mut arguments, mut results) =
        (kernel.signature.random_arguments(DYNAMIC_EXTENT)?, Vec::new());
    kernel.call(&mut arguments, &mut results)?;
    results.append(&mut arguments);
    Ok(results)
}

/// This machine, and the narrower vector units that it can stand in for.
fn cpus() -> Vec<Option<&'static str>> {
    #[cfg(target_arch = "x86_64")]
    let others = [Some("x86-64"), is_x86_feature_detected!("avx2").then_some("x86-64-v3")];
    #[cfg(not(target_arch = "x86_64"))]
    let others: [Option<&str>; 0] = [];
    [None].into_iter().chain(others.into_iter().flatten().map(Some)).collect()
}

pub fn compare(text: &str, function: &str) -> Result<(), String> {
    let scheduled =
        Options { entry: Some(function.to_owned()), threads: Some(3), ..Options::default() };
    let interpreted = Options { engine: Engine::Interp, ..scheduled.clone() };
    let reference = Options { schedule: Schedule::None, ..interpreted.clone() };
    let expected = outcome(text, &reference)
        .map_err(|error| format!("@{function} before its schedule: {error}"))?;
    let compiled =
        cpus().into_iter().map(|cpu| Options { cpu: cpu.map(str::to_owned), ..scheduled.clone() });
    for options in [interpreted].into_iter().chain(compiled) {
        let way = format!(
            "@{function} with {:?} on {}",
            options.engine,
            options.cpu.as_deref().unwrap_or("the host")
        );
        let found = outcome(text, &options).map_err(|error| format!("{way}: {error}"))?;
        assert_eq!(found.len(), expected.len());
        for (position, (found, expected)) in found.iter().zip(&expected).enumerate() {
            if let Some(difference) = found.difference(expected, Tolerance::of(expected.element()))
            {
                return Err(format!("{way}: output {position}: {difference}"));
            }
        }
    }
    Ok(())
}
