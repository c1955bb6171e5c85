//! The stages, in order.

use crate::cache::{Cache, Compiled, Key};
use crate::kernel::Runner;
use crate::native::{Convention, Native};
use crate::profile::SourceOps;
use crate::scripts::{self, Automatic, Origin, ScriptWriter};
use crate::{
    Emit, Engine, Error, Kernel, Options, Part, Schedule, Signature, Text, donation, externals,
    gpu, weights,
};
use tilewright_analysis::sizes;
use tilewright_autoschedule::{self as autoschedule, Choices, Machine};
use tilewright_codegen::{self as codegen, Executable, Global, GlobalMemory, Image};
use tilewright_extensions::{globals, growth, labels, numerics, prepare, tm_tensor, undefined};
use tilewright_import::onnx::FixedSize;
use tilewright_ir::dialects::{builtin, func};
use tilewright_ir::{Diagnostic, Ir, Loc, Op, PrintOptions, Rewriter, Severity};
use tilewright_lower as lower;
use tilewright_machine::Target;
use tilewright_runtime::{jobs, pool};
use tilewright_schedule::{self as schedule, Observer};
use tilewright_transforms::tt;

/// Makes a kernel of a program. `report` is given each warning and remark as text.
pub fn compile(
    program: Text,
    options: &Options,
    report: &mut dyn FnMut(&str),
) -> Result<Kernel, Error> {
    Pipeline::run(options, report, |pipeline| {
        let module = pipeline.load_program(program)?;
        let (entry, signature) = pipeline.open(module, options.entry.as_deref())?;
        pipeline.look_in_cache(module, &signature)?;
        if let Some((compiled, globals)) = pipeline.recall()? {
            return pipeline.linked(compiled, globals, signature, Vec::new());
        }
        pipeline.prepare(module, entry, &signature.rules)?;
        let entry = pipeline.schedule_and_settle(module, &signature)?;
        pipeline.kernel(module, entry, signature)
    })
}

/// The code that [`compile`] would run, as the contents of a file.
pub fn build(
    program: Text,
    options: &Options,
    emit: Emit,
    report: &mut dyn FnMut(&str),
) -> Result<Vec<u8>, Error> {
    Pipeline::run(options, report, |pipeline| {
        let (module, entry, signature) = pipeline.scheduled(program)?;
        pipeline.code(module, entry, &signature, emit)
    })
}

/// What the tuner starts from: the user's script if that has knobs, and else the automatic one.
pub fn script_writer(
    program: Text,
    options: &Options,
    report: &mut dyn FnMut(&str),
) -> Result<ScriptWriter, Error> {
    Pipeline::run(options, report, |pipeline| {
        let (module, _) = pipeline.read(program)?;
        let origin = match &options.schedule {
            Schedule::Script(text) => Origin::Given(pipeline.load(text.clone(), &[])?),
            Schedule::Default if scripts::has_knobs(&pipeline.ir, module) => Origin::Given(module),
            _ => Origin::Automatic(pipeline.automatic(module, options.entry.as_deref())?),
        };
        Ok(ScriptWriter { ir: pipeline.ir.clone(), origin })
    })
}

/// A kernel that runs here, whatever the program's target is. `module` is a part of
/// a program that has been prepared.
fn compile_for_host(ir: Ir, module: Op, outer: &Options) -> Result<Kernel, Diagnostic> {
    let options = Options {
        schedule: Schedule::Auto,
        threads: Some(outer.thread_count().min(pool::available_threads())),
        strict_float: outer.strict_float,
        ..Options::default()
    };
    let mut pipeline = Pipeline { runs_once: true, ..Pipeline::new(ir, &options) };
    let signature = Signature::of(&pipeline.ir, find_entry(&pipeline.ir, module, None)?)?;
    let entry = pipeline.schedule_and_settle(module, &signature)?;
    pipeline.kernel(module, entry, signature)
}

pub(crate) struct Pipeline<'a> {
    pub ir: Ir,
    options: &'a Options,
    pub notices: Vec<Diagnostic>,
    /// The notices of the compilation that the cache has kept.
    recalled: Vec<String>,
    /// Where the code belongs, if it is to be kept.
    slot: Option<Slot>,
    /// The script of the options, once it has been read.
    script: Option<Op>,
    /// In a library for several CPUs, the one that is under way.
    pub level: Option<Target>,
    /// Empty unless a profile is wanted.
    source_ops: SourceOps,
    /// Whether the code is for one call, so that the time to compile it counts most.
    runs_once: bool,
}

struct Slot {
    cache: Cache,
    key: Key,
    /// How many notices come before the cache is asked, and so need not be kept.
    earlier_notices: usize,
}

impl<'a> Pipeline<'a> {
    fn new(ir: Ir, options: &'a Options) -> Self {
        Self {
            ir,
            options,
            notices: Vec::new(),
            recalled: Vec::new(),
            slot: None,
            script: None,
            level: None,
            source_ops: SourceOps::default(),
            runs_once: false,
        }
    }

    pub fn run<T: Send>(
        options: &'a Options,
        report: &mut dyn FnMut(&str),
        stages: impl FnOnce(&mut Self) -> Result<T, Diagnostic> + Send,
    ) -> Result<T, Error> {
        let mut pipeline = Self::new(Ir::new(), options);
        let outcome = jobs::with_deep_stack(|| stages(&mut pipeline))?;
        let sources = &pipeline.ir.sources;
        pipeline.notices.iter().for_each(|notice| report(notice.render(sources).trim_end()));
        pipeline.recalled.iter().for_each(|notice| report(notice));
        outcome.map_err(|failure| Error::render(&failure, sources))
    }

    pub fn load_program(&mut self, program: Text) -> Result<Op, Diagnostic> {
        self.options.stage.set("reading");
        self.load(program, &self.options.sizes)
    }

    fn load(&mut self, text: Text, sizes: &[FixedSize]) -> Result<Op, Diagnostic> {
        let module = text.load(&mut self.ir, sizes)?;
        self.notices.extend(tilewright_ir::misspelt_attributes(&self.ir, module));
        Ok(module)
    }

    pub fn script(&mut self) -> Result<Option<Op>, Diagnostic> {
        if let (None, Schedule::Script(text)) = (self.script, &self.options.schedule) {
            self.script = Some(self.load(text.clone(), &[])?);
        }
        Ok(self.script)
    }

    /// Finds the entry of a module, and restates the module in plain types.
    pub fn open(&mut self, module: Op, entry: Option<&str>) -> Result<(Op, Signature), Diagnostic> {
        let entry = find_entry(&self.ir, module, entry)?;
        let rw = &mut Rewriter::new(&mut self.ir);
        tt::materialize(rw, module, entry)?;
        globals::restate(rw, module)?;
        tm_tensor::expand_attention(rw, module);
        numerics::refuse_byte_arithmetic(rw, module, entry)?;
        numerics::mark_private_products(rw, module);
        if let Some(places) = self.options.reserved
            && !growth::reserve(rw, entry, places.get().into())?
        {
            let problem = "this function has no cache to reserve places in";
            let help = "a cache is a parameter of open size that starts a returned concatenation";
            self.notices.push(Diagnostic::warning(rw.loc(entry), problem).help(help));
        }
        let is_native = self.options.engine == Engine::Jit && !self.options.is_for_gpu();
        let donated = donation::mark(rw, entry, self.options.donated.as_deref())?;
        if self.options.profile {
            self.source_ops = SourceOps::of(&self.ir, entry);
        }
        let signature = Signature::of(&self.ir, entry)?;
        Ok((entry, if is_native { signature.with_donated(donated) } else { signature }))
    }

    fn look_in_cache(&mut self, module: Op, signature: &Signature) -> Result<(), Diagnostic> {
        let Options { cached, engine, profile, .. } = *self.options;
        if !cached || profile || engine != Engine::Jit || self.options.is_for_gpu() {
            return Ok(());
        }
        let cache = Cache::of_user().map_err(|fault| fault.to_string());
        let cache = match cache.and_then(|cache| cache.fault().map_or(Ok(cache), Err)) {
            Ok(cache) if cache.limit_bytes == 0 => return Ok(()),
            Ok(cache) => cache,
            Err(fault) => {
                self.notices
                    .push(Diagnostic::warning(Loc::UNKNOWN, fault.trim_start_matches("error: ")));
                return Ok(());
            }
        };
        let (modules, target) =
            (Vec::from_iter([module].into_iter().chain(self.script()?)), self.target()?);
        let key = Key::of(
            &self.ir,
            &modules,
            signature,
            self.options,
            &target,
            &self.machine_of(&target),
        );
        self.slot = key.map(|key| Slot { cache, key, earlier_notices: self.notices.len() });
        Ok(())
    }

    /// What the cache has. Only the sources are then left of the program.
    fn recall(&mut self) -> Result<Option<(Compiled, Vec<GlobalMemory>)>, Diagnostic> {
        let Some(Slot { cache, key, .. }) = &self.slot else { return Ok(None) };
        let Some(entry) = cache.find(key) else { return Ok(None) };
        self.forget_program();
        let Slot { cache, key, .. } = self.slot.as_ref().expect("it was there");
        let (mut compiled, globals) = entry.read(key).map_err(|cause| {
            let message = format!("cannot read the cache in {}: {cause}", cache.folder.display());
            Diagnostic::error(Loc::UNKNOWN, message).help("run `tilewright cache clear`")
        })?;
        self.recalled = std::mem::take(&mut compiled.messages);
        Ok(Some((compiled, globals)))
    }

    /// Frees all but the sources, which messages need.
    pub fn forget_program(&mut self) {
        let sources = std::mem::take(&mut self.ir.sources);
        self.ir = Ir::new();
        self.ir.sources = sources;
    }

    fn keep(&self, compiled: &mut Compiled) {
        let Some(slot) = self.slot.as_ref().filter(|_| compiled.can_be_kept()) else { return };
        let render = |notice: &Diagnostic| notice.render(&self.ir.sources).trim_end().to_owned();
        compiled.messages = self.notices[slot.earlier_notices..].iter().map(render).collect();
        // A full or read-only disk only costs the next start its time.
        let _ = slot.cache.keep(&slot.key, compiled);
    }

    /// The module after its schedule, the entry in it, and the signature that the entry had before.
    pub fn scheduled(&mut self, program: Text) -> Result<(Op, Op, Signature), Diagnostic> {
        let (module, signature) = self.read(program)?;
        Ok((module, self.schedule_and_settle(module, &signature)?, signature))
    }

    fn schedule_and_settle(&mut self, module: Op, signature: &Signature) -> Result<Op, Diagnostic> {
        self.schedule(module, signature.name, None)?;
        self.settle(module, signature)
    }

    pub fn read(&mut self, program: Text) -> Result<(Op, Signature), Diagnostic> {
        let module = self.load_program(program)?;
        let (entry, signature) = self.open(module, self.options.entry.as_deref())?;
        self.prepare(module, entry, &signature.rules)?;
        Ok((module, signature))
    }

    pub fn prepare(
        &mut self,
        module: Op,
        entry: Op,
        rules: &[sizes::SizeRule],
    ) -> Result<(), Diagnostic> {
        let is_scheduled = match self.options.schedule {
            Schedule::Default => {
                schedule::has_script(&self.ir, module) || self.options.is_for_gpu()
            }
            Schedule::None => false,
            Schedule::Auto | Schedule::Script(_) => true,
        };
        let is_rewritten = is_scheduled || self.options.engine != Engine::Interp;
        let options = prepare::Options {
            checks: is_rewritten && !self.options.unchecked,
            crops: is_rewritten,
            loops: is_rewritten,
            overlap_tests: is_rewritten && !self.options.is_for_gpu(),
        };
        prepare::prepare(&mut Rewriter::new(&mut self.ir), module, entry, rules, options)
    }

    pub fn schedule(
        &mut self,
        module: Op,
        entry: &str,
        observer: Option<Observer>,
    ) -> Result<(), Diagnostic> {
        self.begin_scheduling(module);
        let has_script = schedule::has_script(&self.ir, module);
        match &self.options.schedule {
            Schedule::Default if has_script => self.apply(module, &[], observer)?,
            // A schedule would only slow the interpreter down.
            Schedule::Default
                if self.options.engine == Engine::Interp && !self.options.is_for_gpu() => {}
            Schedule::Default | Schedule::Auto => {
                self.schedule_automatically(module, entry, observer)?
            }
            Schedule::None => {}
            Schedule::Script(_) => {
                schedule::erase_scripts(&mut self.ir, module);
                let script = self.script()?;
                self.apply(module, script.as_slice(), observer)?;
            }
        }
        schedule::erase_scripts(&mut self.ir, module);
        Ok(())
    }

    pub fn begin_scheduling(&mut self, module: Op) {
        self.options.stage.set("scheduling");
        for start in undefined::undefined_starts(&self.ir, module) {
            let message = format!(
                "`{}` adds to a `tensor.empty`, whose contents are undefined",
                self.ir.name(start.op)
            );
            let warning = Diagnostic::warning(self.ir.loc(start.op), message);
            self.notices.push(warning.help("give it the result of a `linalg.fill`"));
        }
    }

    /// Readies a scheduled module for either engine, and gives its entry.
    pub fn settle(&mut self, module: Op, signature: &Signature) -> Result<Op, Diagnostic> {
        let entry = find_entry(&self.ir, module, Some(signature.name))?;
        let rw = &mut Rewriter::new(&mut self.ir);
        labels::erase(rw, module);
        prepare::fill_allocations(rw, module);
        numerics::mark_terms_of_sums(rw, module);
        numerics::widen_narrow_sums(rw, module);
        numerics::widen_long_sums(rw, module);
        signature.check_kept(&self.ir, entry)?;
        Ok(entry)
    }

    fn apply(
        &mut self,
        module: Op,
        libraries: &[Op],
        observer: Option<Observer>,
    ) -> Result<(), Diagnostic> {
        let options = schedule::Options {
            unchecked: self.options.unchecked,
            keeps_sums_wide: true,
            ..Default::default()
        };
        let mut unobserved = |_: &schedule::Step| ();
        schedule::apply_observed(
            &mut self.ir,
            module,
            libraries,
            &options,
            &mut self.notices,
            match observer {
                Some(observer) => observer,
                None => &mut unobserved,
            },
        )
    }

    /// Erases the program's own scripts, and gathers what the automatic scheduler needs.
    pub fn automatic(&mut self, module: Op, entry: Option<&str>) -> Result<Automatic, Diagnostic> {
        schedule::erase_scripts(&mut self.ir, module);
        let target = match self.options.is_for_gpu() {
            true => autoschedule::Target::Gpu,
            false => autoschedule::Target::Cpu(self.machine()?),
        };
        Ok(Automatic {
            module,
            entry: find_entry(&self.ir, module, entry)?,
            target,
            likely: self.options.likely.clone(),
        })
    }

    pub fn machine(&self) -> Result<Machine, Diagnostic> {
        Ok(self.machine_of(&self.target()?))
    }

    fn machine_of(&self, target: &Target) -> Machine {
        let machine = target.machine(self.options.thread_count());
        let machine = if self.runs_once { machine.for_short_code() } else { machine };
        Machine { strict_float: self.options.strict_float, ..machine }
    }

    fn schedule_automatically(
        &mut self,
        module: Op,
        entry: &str,
        observer: Option<Observer>,
    ) -> Result<(), Diagnostic> {
        let automatic = self.automatic(module, Some(entry))?;
        self.or_plain_loops(module, |pipeline, plain| {
            let script = automatic.schedule(&mut pipeline.ir, &mut Choices::default())?;
            let Some(observer) = observer else { return Ok(()) };
            // An observer is shown the steps of the script, so they are taken again from its text.
            pipeline.ir = plain.clone();
            let text =
                Text::Given { name: "<automatic schedule>".into(), text: script.to_string() };
            let script = pipeline.load(text, &[])?;
            pipeline.apply(module, &[script], Some(observer))
        })
    }

    /// Takes automatic `steps`, which are shown the IR as it was, and goes back to that if they fail.
    pub fn or_plain_loops(
        &mut self,
        module: Op,
        steps: impl FnOnce(&mut Self, &Ir) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let (plain, earlier) = (self.ir.clone(), self.notices.len());
        let applied = steps(self, &plain).and_then(|()| tilewright_ir::verify(&self.ir, module));
        // The user wrote none of these steps, so what they could not improve is no news.
        self.notices.truncate(earlier);
        if let Err(failure) = applied {
            // This is our bug. Users still get their result, but no test may pass over it.
            if cfg!(debug_assertions) {
                let note = "the automatic schedule failed; a release build would run plain loops";
                return Err(failure.note(Loc::UNKNOWN, note));
            }
            self.ir = plain;
            let message = format!(
                "running as plain loops, since the automatic schedule failed: {}",
                failure.message
            );
            self.notices.push(Diagnostic {
                severity: Severity::Warning,
                message,
                help: None,
                ..failure
            });
        }
        Ok(())
    }

    pub fn kernel(
        &mut self,
        module: Op,
        entry: Op,
        signature: Signature,
    ) -> Result<Kernel, Diagnostic> {
        let externals = externals::resolve(&self.ir, module, self.options.libraries.as_ref())?;
        let runner = match self.options.engine {
            Engine::Interp => Runner::Interpreter(Box::new(self.ir.clone()), entry, externals),
            Engine::Cuda => Runner::Cuda(Box::new(self.for_gpu(module, entry, &signature).load()?)),
            Engine::Jit => {
                let target = self.target()?;
                let copied = signature.unprotected_tensors(&self.ir, entry);
                let lowered = self.lower(module, entry, &signature, &target)?;
                lower::place_with_caller(&mut Rewriter::new(&mut self.ir), entry);
                let mut program = codegen::emit(&self.ir, entry, &target)?;
                program.link(&externals)?;
                // Each weight is then freed as soon as it has its final place.
                self.ir.release_unused_constants(entry);
                let mut compiled = Compiled {
                    image: Image::compile(program, &target)?,
                    convention: Convention::of(&self.ir, entry, lowered.results, copied),
                    messages: Vec::new(),
                };
                self.keep(&mut compiled);
                let globals = compiled.image.globals.drain(..).map(Global::into_memory);
                let globals = globals.collect::<Result<_, _>>()?;
                let parts = self.source_ops.parts(&lowered.stretches);
                return self.linked(compiled, globals, signature, parts);
            }
        };
        Ok(self.with_runner(runner, signature, Vec::new()))
    }

    fn linked(
        &self,
        compiled: Compiled,
        globals: Vec<GlobalMemory>,
        signature: Signature,
        parts: Vec<Part>,
    ) -> Result<Kernel, Diagnostic> {
        let native = Native::new(
            Executable::link(compiled.image, globals)?,
            compiled.convention,
            signature.loc,
        );
        Ok(self.with_runner(Runner::Native(Box::new(native)), signature, parts))
    }

    fn with_runner(&self, runner: Runner, signature: Signature, parts: Vec<Part>) -> Kernel {
        let (sources, threads) = (self.ir.sources.clone(), self.options.thread_count());
        Kernel { signature, parts, runner, sources, threads }
    }

    pub fn code(
        &mut self,
        module: Op,
        entry: Op,
        signature: &Signature,
        emit: Emit,
    ) -> Result<Vec<u8>, Diagnostic> {
        if self.options.is_for_gpu() {
            return self.for_gpu(module, entry, signature).code(emit);
        }
        let target = self.target()?;
        self.lower(module, entry, signature, &target)?;
        let ir = &self.ir;
        Ok(match emit {
            Emit::Lowered => {
                tilewright_ir::print(ir, module, &PrintOptions::default()).into_bytes()
            }
            Emit::Llvm => codegen::emit(ir, entry, &target)?.standalone_text(&target)?.into_bytes(),
            Emit::Asm => {
                let text = codegen::emit(ir, entry, &target)?.standalone_text(&target)?;
                codegen::assembly(&text, &target)?
            }
        })
    }

    pub fn for_gpu<'j>(
        &'j mut self,
        module: Op,
        entry: Op,
        signature: &'j Signature,
    ) -> gpu::Job<'j> {
        gpu::Job {
            ir: &mut self.ir,
            module,
            entry,
            signature,
            options: self.options,
            notices: &mut self.notices,
        }
    }

    pub fn target(&self) -> Result<Target, Diagnostic> {
        if self.options.is_for_gpu() {
            let error = Diagnostic::error(Loc::UNKNOWN, "code for a GPU cannot run on the CPU");
            return Err(error.help("use `--engine cuda`, or `--engine interp`"));
        }
        if let Some(level) = &self.level {
            return Ok(level.clone());
        }
        let Options { target, cpu, .. } = self.options;
        Target::new(codegen::host_cpu()?, target.as_deref(), cpu.as_deref())
    }

    pub fn fold_weights(&mut self, module: Op, entry: Op) {
        if !matches!(self.options.schedule, Schedule::None) {
            self.options.stage.set("preparing weights");
            let compile = |ir, module| compile_for_host(ir, module, self.options);
            self.notices.extend(weights::fold(&mut self.ir, module, entry, &compile));
        }
    }

    pub fn lower(
        &mut self,
        module: Op,
        entry: Op,
        signature: &Signature,
        target: &Target,
    ) -> Result<lower::Lowered, Diagnostic> {
        self.fold_weights(module, entry);
        self.options.stage.set("lowering");
        let options = lower::Options {
            profiled: self.options.profile,
            machine: self.machine_of(target),
            checked: !self.options.unchecked,
        };
        let remarks = self.options.memory_remarks.then_some(&mut self.notices);
        let lowered = lower::lower(
            &mut Rewriter::new(&mut self.ir),
            module,
            entry,
            &signature.rules,
            options,
            remarks,
        )?;
        if self.options.scalar_remarks && !matches!(self.options.schedule, Schedule::None) {
            self.notices.extend(lowered.largest_scalar_op.clone());
        }
        if cfg!(debug_assertions) {
            tilewright_ir::verify(&self.ir, module)?;
        }
        self.options.stage.set("generating machine code");
        Ok(lowered)
    }
}

/// The functions with a body, in `module` and in the modules within it.
fn functions(ir: &Ir, module: Op) -> Vec<func::Func> {
    let own = ir.children(module).filter_map(|op| ir.view::<func::Func>(op));
    let nested = ir.children(module).filter(|&op| ir.is::<builtin::Module>(op));
    let defined = own.filter(|function| ir.entry_block(function.body(ir)).is_some());
    defined.chain(nested.flat_map(|inner| functions(ir, inner))).collect()
}

pub(crate) fn find_entry(ir: &Ir, module: Op, name: Option<&str>) -> Result<Op, Diagnostic> {
    let all = functions(ir, module);
    let public: Vec<_> =
        all.iter().filter(|f| f.sym_visibility(ir).is_none_or(|v| v == "public")).collect();
    let named = all.iter().find(|function| function.sym_name(ir) == name.unwrap_or("main"));
    let problem = match (named, name, &public[..]) {
        (Some(function), ..) | (None, None, &[function]) => return Ok(function.0),
        _ if all.is_empty() => {
            return Err(Diagnostic::error(ir.loc(module), "there is no function to run"));
        }
        (None, Some(name), _) => format!("there is no function `@{name}`"),
        (None, None, _) => "there is no `@main`, and no single public function to run".to_owned(),
    };
    let names: Vec<_> = all.iter().take(20).map(|function| function.sym_name(ir)).collect();
    let loc = all.first().map_or(Loc::UNKNOWN, |function| ir.loc(function.0));
    Err(Diagnostic::error(loc, problem).help(format!("choose with --entry: {}", names.join(", "))))
}
