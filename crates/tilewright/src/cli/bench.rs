//! `tilewright bench`.

use super::arrays;
use super::flags::{Execution, milliseconds, rate};
use std::time::{Duration, Instant};
use tilewright_driver::Error;
use tilewright_inspect::Runner;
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
        arrays::check_output_count(&kernel.signature, output)?;
        let arguments = arrays::arguments(&kernel.signature, input)?;
        let mut runner = Runner::new(kernel, arguments);
        runner.call()?;
        let (mut times, start) = (Vec::new(), Instant::now());
        while times.len() < LEAST_CALLS || start.elapsed() < LEAST_TIME {
            times.push(runner.call()?);
        }
        arrays::save(&runner.outputs(), output)?;

        times.sort();
        let calls = times.len();
        let [compile, min, median] = [compile_time, times[0], times[calls / 2]].map(milliseconds);
        emit(if self.json {
            format!(
                "{{\"compile_ms\": {compile:.3}, \"min_ms\": {min:.6}, \"median_ms\": {median:.6}, \"calls\": {calls}}}\n"
            )
        } else {
            let rate = rate(runner.kernel.signature.flops(&runner.arguments), times[0]);
            format!(
                "compiled in {compile:.1} ms; {calls} calls: median {median:.4} ms, fastest {min:.4} ms{rate}\n"
            )
        });
        Ok(())
    }
}
