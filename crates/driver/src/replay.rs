//! A schedule, one step at a time: what `check` and `explain` study.
//!
//! Nothing is kept between runs of the script. Running it again is cheap and always gives the same
//! steps, so a caller that wants the program after step N takes a [`Stage`] when it gets there.

use crate::pipeline::{Pipeline, find_entry};
use crate::{Emit, Error, Kernel, Machine, Options, Signature, Text};
use tilewright_ir::{Diagnostic, Ir, Op};
use tilewright_schedule::{Observer, Step, erase_scripts};

/// A program at some point of its schedule, without any script.
#[derive(Clone)]
pub struct Stage {
    pub ir: Ir,
    pub module: Op,
}

impl Stage {
    /// The program as `step` has left it. Ops keep their ids, so the step's handles apply.
    pub fn after(step: &Step) -> Self {
        Self::without_scripts(step.ir.clone(), step.root)
    }

    fn without_scripts(mut ir: Ir, module: Op) -> Self {
        ir.step = None;
        erase_scripts(&mut ir, module);
        Self { ir, module }
    }
}

/// A program that has been read, and the options that choose its schedule.
pub struct Replay {
    pub signature: Signature,
    options: Options,
    /// With the scripts that the file holds.
    ir: Ir,
    module: Op,
}

impl Replay {
    pub fn new(program: Text, options: &Options) -> Result<Self, Error> {
        Pipeline::run(options, &mut |_| (), |pipeline| {
            let (module, signature) = pipeline.read(program)?;
            Ok(Self { signature, options: options.clone(), ir: pipeline.ir.clone(), module })
        })
    }

    /// The same program, for another schedule.
    pub fn with_options(&self, options: &Options) -> Self {
        let (signature, ir) = (self.signature.clone(), self.ir.clone());
        Self { signature, options: options.clone(), ir, module: self.module }
    }

    /// The program before its schedule.
    pub fn start(&self) -> Stage {
        Stage::without_scripts(self.ir.clone(), self.module)
    }

    /// Applies the schedule and gives the program after it. `report` is given each warning.
    pub fn run(&self, observer: Observer, report: &mut dyn FnMut(&str)) -> Result<Stage, Error> {
        Pipeline::run(&self.options, report, |pipeline| {
            pipeline.ir = self.ir.clone();
            pipeline.schedule(self.module, self.signature.name, Some(observer))?;
            Ok(Stage::without_scripts(pipeline.ir.clone(), self.module))
        })
    }

    /// The function of `stage` that is called, if it is valid and still has its signature.
    pub fn entry(&self, stage: &Stage) -> Result<Op, Diagnostic> {
        tilewright_ir::verify(&stage.ir, stage.module)?;
        let entry = find_entry(&stage.ir, stage.module, Some(self.signature.name))?;
        self.signature.check_kept(&stage.ir, entry).map(|()| entry)
    }

    /// As [`crate::compile`], for a program whose schedule ends at `stage`.
    pub fn compile(&self, stage: &Stage, options: &Options) -> Result<Kernel, Error> {
        self.resume(stage, options, |pipeline, entry| {
            pipeline.kernel(stage.module, entry, self.signature.clone())
        })
    }

    /// As [`crate::build`], for a program whose schedule ends at `stage`.
    pub fn build(&self, stage: &Stage, options: &Options, emit: Emit) -> Result<Vec<u8>, Error> {
        self.resume(stage, options, |pipeline, entry| {
            pipeline.code(stage.module, entry, &self.signature, emit)
        })
    }

    /// What the code generator is given for `stage`.
    pub fn lower(&self, stage: &Stage, options: &Options) -> Result<Stage, Error> {
        self.resume(stage, options, |pipeline, entry| {
            pipeline.lower(stage.module, entry, &self.signature, &pipeline.target()?)?;
            Ok(Stage { ir: std::mem::take(&mut pipeline.ir), module: stage.module })
        })
    }

    /// The registers, caches and threads that the program is compiled for.
    pub fn machine(&self) -> Result<Machine, Error> {
        Pipeline::run(&self.options, &mut |_| (), |pipeline| pipeline.machine())
    }

    fn resume<T: Send>(
        &self,
        stage: &Stage,
        options: &Options,
        rest: impl FnOnce(&mut Pipeline, Op) -> Result<T, Diagnostic> + Send,
    ) -> Result<T, Error> {
        Pipeline::run(options, &mut |_| (), |pipeline| {
            pipeline.ir = stage.ir.clone();
            self.entry(stage)?;
            let entry = pipeline.settle(stage.module, &self.signature)?;
            rest(pipeline, entry)
        })
    }
}
