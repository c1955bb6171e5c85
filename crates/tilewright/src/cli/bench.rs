//! `tilewright bench`.

use super::arrays;
use super::flags::{Execution, milliseconds, rate};
use std::time::{Duration, Instant};
use tilewright_driver::Error;
use tilewright_runtime::print::emit;

const LEAST_TIME: Duration = Duration::from_millis(100);
const LEAST_CALLS: usize = 5;

#[derive(clap::Args)]
pub struct Bench {
    #[command(flatten)]
    execution: Execution,
    /// Prints `compile_ms`, `min_ms`, `median_ms` and `calls` as JSON.
    #[arg(long)]
    json: bool,
}

impl Bench {
    pub fn execute(self) -> Result<(), Error> {
        let Execution { input, output, .. } = &self.execution;
        let (kernel, compile_time) = self.execution.compile()?;
        let signature = &kernel.signature;
        arrays::check_output_count(signature, output)?;
        let (mut arguments, mut results) = (arrays::arguments(signature, input)?, Vec::new());
        // Every call starts from the same contents of the memrefs that it may update.
        let buffers = arguments
            .iter()
            .enumerate()
            .filter(|(at, _)| signature.parameters.get(*at).is_some_and(|ty| ty.is_memref()));
        let initial: Vec<_> = buffers.map(|(at, array)| (at, array.clone())).collect();

        kernel.call(&mut arguments, &mut results)?;
        let (mut times, first) = (Vec::new(), Instant::now());
        while times.len() < LEAST_CALLS || first.elapsed() < LEAST_TIME {
            initial
                .iter()
                .for_each(|(at, array)| arguments[*at].bytes_mut().copy_from_slice(array.bytes()));
            let start = Instant::now();
            kernel.call(&mut arguments, &mut results)?;
            times.push(start.elapsed());
        }
        arrays::save(&arrays::outputs(signature, &arguments, &results), output)?;

        times.sort();
        let calls = times.len();
        let [compile, min, median] = [compile_time, times[0], times[calls / 2]].map(milliseconds);
        emit(if self.json {
            format!(
                "{{\"compile_ms\": {compile:.3}, \"min_ms\": {min:.6}, \"median_ms\": {median:.6}, \"calls\": {calls}}}\n"
            )
        } else {
            let rate = rate(signature.flops(&arguments), times[0]);
            format!(
                "compiled in {compile:.1} ms; {calls} calls: median {median:.4} ms, fastest {min:.4} ms{rate}\n"
            )
        });
        Ok(())
    }
}
