//! What `bench --profile` prints.

use std::fmt::Write;
use tilewright_driver::{Kernel, Part};
use tilewright_runtime::Array;

/// The shortest time of each loop nest over several calls, in milliseconds.
#[derive(Default)]
pub struct Times(Vec<f64>);

impl Times {
    /// `notes` is the last result of a profiled kernel.
    pub fn add(&mut self, notes: &Array) {
        let at = |position| f64::from_bits(notes.get(position));
        self.0.resize(notes.len() - 1, f64::INFINITY);
        for (nest, least) in self.0.iter_mut().enumerate() {
            *least = least.min((at(nest + 1) - at(nest)) * 1e3);
        }
    }

    fn of(&self, part: &Part) -> impl Iterator<Item = f64> {
        part.nests.iter().map(|&nest| self.0[nest])
    }

    /// For each part, its milliseconds and, where the work is known, its GFLOP/s.
    fn rows<'a>(
        &'a self,
        kernel: &'a Kernel,
        arguments: &'a [Array],
    ) -> impl Iterator<Item = (&'a Part, f64, Option<f64>)> {
        kernel.parts.iter().map(|part| {
            let ms: f64 = self.of(part).sum();
            let flops = kernel
                .signature
                .flops_of(arguments, &|loc| part.ops.iter().any(|op| op.loc == loc));
            (part, ms, flops.filter(|_| ms > 0.0).map(|flops| flops / ms / 1e6))
        })
    }

    pub fn table(&self, kernel: &Kernel, arguments: &[Array]) -> String {
        let total = self.0.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let mut text = "       ms   share  GFLOP/s  ops (line)\n".to_owned();
        for (part, ms, rate) in self.rows(kernel, arguments) {
            let mut names = Vec::new();
            for same in part.ops.chunk_by(|a, b| a.name == b.name) {
                let lines: Vec<_> = same.iter().map(|op| op.line.to_string()).collect();
                names.push(format!(
                    "{} ({})",
                    same[0].name.trim_start_matches("linalg."),
                    lines.join(", ")
                ));
            }
            let (share, rate) = (100.0 * ms / total, rate.map(|rate| format!("{rate:.1}")));
            let _ = writeln!(
                text,
                "{ms:9.4} {share:6.1}% {:>8}  {}",
                rate.unwrap_or_default(),
                names.join(", ")
            );
        }
        text
    }

    pub fn json(&self, kernel: &Kernel, arguments: &[Array]) -> serde_json::Value {
        let row = |(part, ms, rate): (&Part, f64, Option<f64>)| {
            let op = |op: &tilewright_driver::SourceOp| serde_json::json!({"name": op.name, "line": op.line});
            let ops: Vec<_> = part.ops.iter().map(op).collect();
            serde_json::json!({"ms": ms, "gflops": rate, "ops": ops, "nest_ms": Vec::from_iter(self.of(part))})
        };
        self.rows(kernel, arguments).map(row).collect()
    }
}
