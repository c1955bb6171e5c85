//! `tilewright bench`.

use super::arrays;
use super::flags::{Execution, milliseconds, rate};
use super::profile::Times;
use serde_json::json;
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
    /// Also shows the time and the GFLOP/s of each fused kernel, with the ops that it came from.
    #[arg(long)]
    profile: bool,
}

impl Bench {
    pub fn execute(self) -> Result<(), Error> {
        let (mut runner, compile_time) = self.execution.prepare(self.profile, false)?;
        self.execution.first_call(&mut runner)?;
        let (mut times, mut nests, start) = (Vec::new(), Times::default(), Instant::now());
        while times.len() < LEAST_CALLS || start.elapsed() < LEAST_TIME {
            times.push(runner.call()?);
            runner.results.pop_if(|_| self.profile).inspect(|notes| nests.add(notes));
        }
        arrays::save(&runner.kernel.signature, &runner.outputs(), &self.execution.output)?;

        times.sort();
        let calls = times.len();
        let [compile, min, median] = [compile_time, times[0], times[calls / 2]].map(milliseconds);
        let (kernel, arguments) = (&runner.kernel, &runner.arguments);
        if self.json {
            let mut report =
                json!({"compile_ms": compile, "min_ms": min, "median_ms": median, "calls": calls});
            if self.profile {
                report["kernels"] = nests.json(kernel, arguments);
            }
            emit(format!("{report}\n"));
            return Ok(());
        }
        if self.profile {
            emit(nests.table(kernel, arguments));
        }
        let rate = rate(kernel.signature.flops(arguments), times[0]);
        emit(format!(
            "compiled in {compile:.1} ms; {calls} calls: median {median:.4} ms, fastest {min:.4} ms{rate}\n"
        ));
        Ok(())
    }
}
