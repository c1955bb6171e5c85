//! The reader and the writer against each other, against MLIR, and against damaged files.

mod damage;
mod newer;
mod round_trip;
mod upstream;

use std::path::{Path, PathBuf};
use tilewright_bytecode::{Bytecode, WriteOptions};
use tilewright_ir::{self as ir, Diagnostic, Ir, Op, ParseOptions, PrintOptions, Source};

const OPTIONS: ParseOptions = ParseOptions { allow_unregistered: true };
const EVERYTHING: &str = include_str!("everything.mlir");

struct Program {
    ir: Ir,
    module: Op,
}

impl Program {
    fn made(make: impl FnOnce(&mut Ir) -> Result<Op, Diagnostic>) -> Result<Self, String> {
        let mut ir = Ir::new();
        match make(&mut ir).and_then(|module| ir::verify(&ir, module).map(|()| module)) {
            Ok(module) => Ok(Self { ir, module }),
            Err(error) => Err(error.render(&ir.sources)),
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        Self::made(|ir| ir::parse(ir, Source::new("<stdin>", text), &OPTIONS))
    }

    fn read(bytes: &[u8]) -> Result<Self, String> {
        Self::made(|ir| Bytecode::copied("file", bytes).parse(ir, &OPTIONS))
    }

    fn write(&self, version: u64) -> Vec<u8> {
        tilewright_bytecode::write(
            &self.ir,
            self.module,
            &WriteOptions { version, ..Default::default() },
        )
        .unwrap()
        .to_vec()
    }

    fn generic(&self, locations: bool) -> String {
        ir::print(
            &self.ir,
            self.module,
            &PrintOptions { generic: true, locations, ..Default::default() },
        )
    }

    /// For each value, the places of its users in the order of its use list.
    fn use_lists(&self) -> Vec<Vec<(usize, usize)>> {
        let (ir, ops) = (&self.ir, self.ir.preorder(self.module));
        let place = |user: Op| ops.iter().position(|&op| op == user).unwrap();
        let blocks =
            ops.iter().flat_map(|&op| ir.regions(op)).flat_map(|&region| ir.blocks(region));
        let values = blocks
            .flat_map(|&block| ir.arguments(block))
            .chain(ops.iter().flat_map(|&op| ir.results(op)));
        values
            .map(|&value| ir.uses(value).map(|found| (place(found.op), found.operand)).collect())
            .collect()
    }
}

/// The valid programs among the project's tests of syntax, each with its name.
fn samples() -> Vec<(String, String)> {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests");
    let folders =
        ["syntax", "gpu", "layouts", "meaning", "newer", "transforms"].map(|name| tests.join(name));
    let mut files: Vec<PathBuf> = folders
        .iter()
        .flat_map(|folder| folder.read_dir().unwrap())
        .map(|entry| entry.unwrap().path())
        .collect();
    files.sort();
    let mut samples = vec![("everything".to_owned(), EVERYTHING.to_owned())];
    for file in files.iter().filter(|file| file.is_file()) {
        for (number, part) in std::fs::read_to_string(file).unwrap().split("// -----\n").enumerate()
        {
            if Program::parse(part).is_ok() {
                samples.push((format!("{}, part {number}", file.display()), part.to_owned()));
            }
        }
    }
    assert!(samples.len() > 50);
    samples
}

/// As the command runs the reader: the deepest input needs more than a test's stack.
fn on_deep_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(64 << 20).spawn(test).unwrap().join().unwrap();
}
