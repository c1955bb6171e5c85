//! Times calls, on a machine whose speed changes from one second to the next.

use std::time::{Duration, Instant};
use tilewright_driver::{Error, Kernel};
use tilewright_runtime::Array;

/// A turn is at least this long, so that a short kernel gets warm.
const TURN: Duration = Duration::from_micros(500);

/// A kernel with its arguments, which every call gets afresh.
pub struct Runner {
    pub kernel: Kernel,
    pub arguments: Vec<Array>,
    pub results: Vec<Array>,
    /// The first contents of the arguments that a call may update.
    initial: Vec<(usize, Array)>,
}

impl Runner {
    pub fn new(kernel: Kernel, arguments: Vec<Array>) -> Self {
        let signature = &kernel.signature;
        let may_change = |at: usize| signature.parameters[at].is_memref() || signature.donated[at];
        let buffers = arguments
            .iter()
            .zip(signature.parameters)
            .enumerate()
            .filter(|entry| may_change(entry.0));
        let initial = buffers.map(|(position, (array, _))| (position, array.clone())).collect();
        Self { kernel, arguments, results: Vec::new(), initial }
    }

    /// Times the whole of one call. It writes to the result arrays of the last, where they fit.
    pub fn call(&mut self) -> Result<Duration, Error> {
        for (position, array) in &self.initial {
            self.arguments[*position].bytes_mut().copy_from_slice(array.bytes());
        }
        let start = Instant::now();
        self.kernel.call(&mut self.arguments, &mut self.results)?;
        let time = start.elapsed();
        // A donated argument may have become a result.
        for (position, array) in
            self.initial.iter().filter(|entry| self.kernel.signature.donated[entry.0])
        {
            self.arguments[*position] = array.clone();
        }
        Ok(time)
    }

    /// What the last call gave: its results, then the final contents of its memref arguments.
    pub fn outputs(&self) -> Vec<&Array> {
        let buffers = self.initial.iter().filter(|entry| !self.kernel.signature.donated[entry.0]);
        self.results.iter().chain(buffers.map(|entry| &self.arguments[entry.0])).collect()
    }

    /// The fastest call of one turn.
    pub(crate) fn turn(&mut self) -> Result<Duration, Error> {
        let (start, mut fastest) = (Instant::now(), self.call()?);
        while start.elapsed() < TURN {
            fastest = fastest.min(self.call()?);
        }
        Ok(fastest)
    }

    /// The median of this one's time over the rival's, taken in turns so that both see the same
    /// machine. It stops early once the ratio is clearly above `hopeless`.
    pub(crate) fn ratio_to(
        &mut self,
        rival: &mut Self,
        rounds: usize,
        hopeless: f64,
    ) -> Result<f64, Error> {
        let mut ratios = Vec::new();
        while ratios.len() < rounds
            && !(ratios.len() >= 2 && ratios.iter().all(|&ratio| ratio > hopeless))
        {
            let (own, other) = match ratios.len() % 2 {
                0 => (self.turn()?, rival.turn()?),
                _ => rival.turn().and_then(|other| Ok((self.turn()?, other)))?,
            };
            ratios.push(own.as_secs_f64() / other.as_secs_f64());
        }
        ratios.sort_by(f64::total_cmp);
        Ok(ratios[ratios.len() / 2])
    }
}
