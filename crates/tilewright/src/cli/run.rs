//! `tilewright run`.

use super::arrays;
use super::flags::{Execution, milliseconds, rate};
use tilewright_driver::Error;
use tilewright_runtime::print::emit;

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    execution: Execution,
}

impl Run {
    pub fn execute(self) -> Result<(), Error> {
        let output = &self.execution.output;
        let (mut runner, compile_time) = self.execution.prepare(false)?;
        let run_time = self.execution.first_call(&mut runner)?;

        let (kernel, outputs) = (&runner.kernel, runner.outputs());
        arrays::save(&outputs, output)?;
        if output.is_empty() {
            outputs.iter().for_each(|array| emit(format!("{}\n{array}\n", array.type_name())));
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
