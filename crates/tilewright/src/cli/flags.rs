//! The flags that several commands share.

use super::{arrays, progress};
use clap::{Args, ValueEnum};
use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use tilewright_driver::{
    self as driver, Error, FixedSize, Libraries, LikelyShape, Options, Schedule, Text,
};
use tilewright_inspect::Runner;

#[derive(Clone, Copy, ValueEnum)]
enum Engine {
    /// Native code, compiled through LLVM.
    Jit,
    /// The reference interpreter, which is slow and needs no LLVM.
    Interp,
    /// An NVIDIA GPU, through its driver.
    Cuda,
}

impl From<Engine> for driver::Engine {
    fn from(engine: Engine) -> Self {
        match engine {
            Engine::Jit => Self::Jit,
            Engine::Interp => Self::Interp,
            Engine::Cuda => Self::Cuda,
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Remarks {
    /// Each allocation and copy that remains, and what forces it.
    Memory,
}

#[derive(Args)]
pub struct Compilation {
    /// The program, as MLIR text, bytecode or an ONNX model, or `-` for standard input.
    pub file: PathBuf,
    /// A transform script, `auto`, or `none` for plain loops [default: the script in FILE, or auto]
    #[arg(long, value_name = "FILE|auto|none")]
    pub schedule: Option<PathBuf>,
    /// The function to run [default: main, or the only public one]
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// What runs the code.
    #[arg(long, default_value = "jit")]
    engine: Engine,
    /// How many threads to use [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    threads: Option<u16>,
    /// Applies steps that are known to change results, and drops the checks on indices.
    #[arg(long)]
    unchecked: bool,
    /// Fixes an open size of an ONNX model, by its name or as INPUT:AXIS. Repeat it for others.
    #[arg(long, value_name = "NAME=SIZE")]
    size: Vec<FixedSize>,
    /// The shape that an argument with open sizes is likely to have, such as 5x768, with `?` for a
    /// size and `_` for a shape that is not known. Repeat it in the order of the parameters. It
    /// bears on speed only [default: those of --input]
    #[arg(long, value_name = "SHAPE", value_parser = likely_shape)]
    likely: Vec<LikelyShape>,
    /// Tensor parameters that a call may overwrite, by name or by position from 0.
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    donate: Vec<String>,
    /// Gives each cache that grows by concatenation this many places, and updates it in place. A
    /// new last parameter, `filled`, says how many are in use.
    #[arg(long, value_name = "PLACES")]
    reserve: Option<NonZeroU32>,
    /// Keeps the automatic scheduler from Winograd convolutions.
    #[arg(long)]
    strict_float: bool,
    /// Reports on the compiled program.
    #[arg(long, value_name = "KIND")]
    remarks: Option<Remarks>,
    /// The target triple; `nvptx64` schedules for a GPU [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// The CPU or GPU, by LLVM's name for it, such as znver3 or sm_90 [default: this machine's]
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,
}

fn likely_shape(text: &str) -> Result<LikelyShape, String> {
    let size = |size: &str| match size {
        "?" => Ok(None),
        _ => size
            .parse()
            .map(Some)
            .map_err(|_| format!("`{size}` is no size; write a shape such as 5x768")),
    };
    let sizes = if text == "_" {
        Vec::new()
    } else {
        text.split('x').map(size).collect::<Result<_, _>>()?
    };
    Ok(LikelyShape { name: None, sizes })
}

impl Compilation {
    pub fn program(&self) -> Text {
        Text::File(self.file.clone())
    }

    /// For code that the user will call. The tools that call it for them keep their arguments.
    pub fn options_with_donations(&self) -> Options {
        Options { donated: Some(self.donate.clone()), ..self.options() }
    }

    pub fn options(&self) -> Options {
        let schedule = match &self.schedule {
            None => Schedule::Default,
            Some(word) if word.as_os_str() == "auto" => Schedule::Auto,
            Some(word) if word.as_os_str() == "none" => Schedule::None,
            Some(path) => Schedule::Script(Text::File(path.clone())),
        };
        Options {
            schedule,
            entry: self.entry.as_ref().map(|name| name.trim_start_matches('@').to_owned()),
            engine: self.engine.into(),
            threads: self.threads.map(usize::from),
            unchecked: self.unchecked,
            strict_float: self.strict_float,
            sizes: self.size.clone(),
            likely: self.likely.clone(),
            reserved: self.reserve,
            memory_remarks: self.remarks == Some(Remarks::Memory),
            target: self.target.clone(),
            cpu: self.cpu.clone(),
            ..Options::default()
        }
    }
}

#[derive(Args)]
pub struct Execution {
    #[command(flatten)]
    pub compilation: Compilation,
    /// Libraries that define the functions which the program only declares, besides the C library.
    #[arg(long, value_name = "A.so,B.so", value_delimiter = ',')]
    shared_libs: Vec<OsString>,
    /// An argument: a .npy, .npz or .safetensors file, or a number. Repeat it in the order of the
    /// parameters, or write NAME=X.npy. An archive's arrays go to the parameters of their names [default: seeded random data]
    #[arg(long, value_name = "X.npy", allow_hyphen_values = true)]
    pub input: Vec<PathBuf>,
    /// Where to save a result. Repeat it for the results, then for the memref arguments, or write
    /// NAME=Y.npy for an output of a model.
    #[arg(long, value_name = "Y.npy")]
    pub output: Vec<PathBuf>,
}

impl Execution {
    /// The kernel with its arguments, and the time from reading the file to callable code.
    pub fn prepare(&self, profile: bool, cached: bool) -> Result<(Runner, Duration), Error> {
        if profile && self.compilation.options().engine != driver::Engine::Jit {
            return Err(Error::new("only native code can be profiled"));
        }
        let paths = self.shared_libs.iter().filter(|path| !path.is_empty()).map(PathBuf::from);
        let libraries = Some(Libraries { paths: paths.collect(), symbols: Vec::new() });
        let inputs = arrays::Inputs::read(&self.input)?;
        let options = Options {
            profile,
            libraries,
            cached,
            scalar_remarks: true,
            ..self.compilation.options_with_donations()
        };
        let options = inputs.guide(options);
        let start = Instant::now();
        let program = self.compilation.program();
        let kernel =
            progress::during(&options, |report| driver::compile(program, &options, report))?;
        let time = start.elapsed();
        arrays::destinations(&kernel.signature, &self.output)?;
        let arguments = inputs.or_random(&kernel.signature)?;
        Ok((Runner::new(kernel, arguments), time))
    }

    /// Random integers need not suit a program that uses them as indices, which a failure points out.
    pub fn first_call(&self, runner: &mut Runner) -> Result<Duration, Error> {
        let is_random = self.input.is_empty() && !runner.arguments.is_empty();
        runner.call().map_err(|failure| match is_random {
            true => failure.help("the arguments were random; give real ones with --input"),
            false => failure,
        })
    }
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// Such as `, 93.5 GFLOP/s`, where the work is known.
pub fn rate(flops: Option<f64>, time: Duration) -> String {
    flops
        .map(|flops| format!(", {:.1} GFLOP/s", flops / time.as_secs_f64() / 1e9))
        .unwrap_or_default()
}
