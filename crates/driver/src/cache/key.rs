//! What a kernel's code depends on, as one number.

use crate::{Options, Schedule, Signature, mapped};
use rustc_hash::FxHashSet;
use std::io::{self, Write};
use tilewright_bytecode::WriteOptions;
use tilewright_ir::{Attr, Ir, Op};
use tilewright_machine::{Machine, Target};
use twox_hash::XxHash3_128;

pub struct Key {
    pub hash: u128,
    /// The `loc(...)`s of the program, which an entry names by their position here.
    pub locations: Vec<Attr>,
}

/// Mapped weights are handed back each time that this much has been hashed.
const RELEASE_BYTES: usize = 16 << 20;

/// Hashes what is written to it.
#[derive(Default)]
pub struct Hashing {
    hasher: XxHash3_128,
    unreleased: usize,
}

impl Hashing {
    pub fn finish(&self) -> u128 {
        self.hasher.finish_128()
    }
}

impl Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(RELEASE_BYTES - self.unreleased);
        self.hasher.write(&bytes[..taken]);
        self.unreleased = (self.unreleased + taken) % RELEASE_BYTES;
        if taken > 0 && self.unreleased == 0 {
            mapped::release_input_pages();
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Key {
    /// `modules` are the program and its script. `None` if compiling them does more than give code.
    pub fn of(
        ir: &Ir,
        modules: &[Op],
        signature: &Signature,
        options: &Options,
        target: &Target,
        machine: &Machine,
    ) -> Option<Self> {
        let ops: Vec<_> = modules.iter().flat_map(|&module| ir.preorder(module)).collect();
        if ops.iter().any(|&op| ir.name(op) == "transform.print") {
            return None;
        }
        let mut hash = Hashing::default();
        let Target { triple, cpu, features, .. } = target;
        let build = (env!("TILEWRIGHT_BUILD"), cfg!(debug_assertions));
        let llvm = tilewright_codegen::llvm_version().ok()?;
        writeln!(hash, "{:?}", (build, llvm, triple, cpu, features, machine)).ok()?;
        let Signature { name, parameter_names, updated, .. } = signature;
        writeln!(hash, "{:?} {}", (name, parameter_names, updated), describe(options)).ok()?;
        for &module in modules {
            let written = tilewright_bytecode::write(ir, module, &WriteOptions::default());
            written.ok()?.write_to(&mut hash).ok()?;
        }
        // Messages quote the sources, and name places in them.
        for source in ir.sources.all() {
            writeln!(hash, "{:?} {} {}", source.name, source.text.len(), source.text).ok()?;
        }
        ops.iter().try_for_each(|&op| hash.write_all(&ir.loc(op).position.to_le_bytes())).ok()?;

        let mut seen = FxHashSet::default();
        let written = ops.iter().filter_map(|&op| ir.loc(op).written);
        let locations = written.filter(|&location| seen.insert(location)).collect();
        Some(Self { hash: hash.finish(), locations })
    }
}

/// Each option is named here, so that a new one cannot be forgotten.
fn describe(options: &Options) -> String {
    let Options {
        schedule,
        unchecked,
        strict_float,
        likely,
        memory_remarks,
        scalar_remarks,
        // These are in the program, the signature, the target and the machine.
        entry: _,
        sizes: _,
        donated: _,
        reserved: _,
        threads: _,
        target: _,
        cpu: _,
        // Code that these bear on is never kept.
        engine: _,
        profile: _,
        libraries: _,
        stage: _,
        cached: _,
    } = options;
    let schedule = match schedule {
        Schedule::Default => "default",
        Schedule::Auto => "auto",
        Schedule::None => "none",
        Schedule::Script(_) => "script",
    };
    format!("{:?}", (schedule, unchecked, strict_float, likely, memory_remarks, scalar_remarks))
}
