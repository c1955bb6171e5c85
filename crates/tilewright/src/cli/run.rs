//! `tilewright run`.

use super::arrays;
use super::flags::{Execution, milliseconds, rate};
use super::runner::RunnerFlags;
use std::io::IsTerminal;
use tilewright_driver::Error;
use tilewright_runtime::print::emit;

#[derive(clap::Args)]
#[command(mut_arg("file", |file| file.required(false).default_value("-")))]
pub struct Run {
    #[command(flatten)]
    execution: Execution,
    #[command(flatten)]
    as_runner: RunnerFlags,
    /// Compiles even if the cache has the code, and does not keep it there.
    #[arg(long)]
    no_cache: bool,
}

impl Run {
    pub fn execute(mut self) -> Result<(), Error> {
        let (compilation, is_runner) =
            (&mut self.execution.compilation, self.as_runner.are_given());
        if compilation.file.as_os_str() == "-" && std::io::stdin().is_terminal() {
            return Err(Error::new("there is no program: name a file, or pipe one in"));
        }
        if is_runner {
            compilation.entry = compilation.entry.take().or(self.as_runner.function.take());
            // A script that is left in the file has been applied by `opt`.
            compilation.schedule.get_or_insert("auto".into());
        }
        let output = &self.execution.output;
        let (mut runner, compile_time) = self.execution.prepare(false, !self.no_cache)?;
        self.as_runner.check(&runner.kernel.signature)?;
        let run_time = self.execution.first_call(&mut runner)?;

        let (kernel, outputs) = (&runner.kernel, runner.outputs());
        arrays::save(&kernel.signature, &outputs, output)?;
        if is_runner && let Some(text) = self.as_runner.text(&outputs) {
            emit(text);
            return Ok(());
        }
        if output.is_empty() {
            for (at, array) in outputs.iter().enumerate() {
                let name = kernel.signature.output_names.get(at).copied().flatten();
                let label =
                    name.map(|name| format!("{}: ", name.escape_debug())).unwrap_or_default();
                emit(format!("{label}{}\n{array}\n", array.type_name()));
            }
        }
        let place = match kernel.threads() {
            _ if kernel.is_on_gpu() => "the GPU, with the copies".to_owned(),
            1 => "1 thread".to_owned(),
            threads => format!("{threads} threads"),
        };
        super::report(&format!(
            "compiled in {:.1} ms, ran in {:.3} ms on {place}{}",
            milliseconds(compile_time),
            milliseconds(run_time),
            rate(kernel.signature.flops(&runner.arguments), run_time),
        ));
        Ok(())
    }
}
