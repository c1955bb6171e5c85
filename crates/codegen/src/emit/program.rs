//! A whole LLVM module: the entry function, what it calls, and the globals that they use.

use super::Emitted;
use super::builder::{Name, PTR, Reg};
use super::conversions::HalfInstructions;
use super::entries::{self, Binding};
use super::function::Function;
use super::interface::Interface;
use super::stack::Frames;
use super::types::element_of;
use super::weights::Weights;
use crate::host::{self, Sites};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;
use tilewright_ir::dialects::memref;
use tilewright_ir::interfaces::SymbolTables;
use tilewright_ir::{Attr, Bytes, Diagnostic, Ir, Loc, Op};
use tilewright_machine::{CACHE_LINE_BYTES, Target};
use tilewright_runtime::{Array, Element};

/// Functions are numbered as they are met, so the entry is the first.
pub const ENTRY: &str = "tw_function0";

#[derive(Default)]
pub struct Program {
    pub(crate) sites: Sites,
    pub(crate) globals: Vec<Global>,
    pub(crate) frames: Frames,
    /// Whether the code ever looks for an interrupt.
    pub(crate) is_interruptible: bool,
    /// The text of each function of the program, by number, with the bodies of its parallel loops.
    pub(super) functions: Vec<String>,
    pub(crate) declarations: BTreeSet<String>,
    /// How many bodies of parallel loops and parts of long functions there are.
    helpers: usize,
    /// In a library, the constants, which are not among the globals.
    pub(crate) weights: Option<Weights>,
    /// The number of each global that may be written, which all variants and functions share.
    variables: FxHashMap<(&'static str, Loc), usize>,
}

/// Where the data of a `memref.global` lies.
#[derive(Clone, Copy)]
pub enum Place {
    Global(Reg),
    /// This many bytes into the weights.
    Weights(usize),
}

pub type GlobalMemory = Box<dyn AsMut<[u8]> + Send + Sync>;

/// The first contents of a global. It shares a constant's bytes, since those may be large.
pub struct Global {
    element: Element,
    shape: Vec<usize>,
    /// All elements, the one that all equal, or none for zeros.
    bytes: Arc<Bytes>,
    loc: Loc,
}

impl Global {
    /// `bytes` are as [`Self::stored`] gave them.
    pub fn from_stored(bytes: Bytes, byte_count: usize) -> Self {
        let size = if bytes.len() == byte_count { 1 } else { bytes.len().max(1) };
        let (element, shape) = (Element::Int(8 * size as u8), vec![byte_count / size]);
        Self { element, shape, bytes: Arc::new(bytes), loc: Loc::UNKNOWN }
    }

    pub fn stored(&self) -> &[u8] {
        &self.bytes
    }

    pub fn byte_count(&self) -> usize {
        self.shape.iter().fold(self.element.size(), |bytes, &size| bytes.saturating_mul(size))
    }

    /// Memory of its own for the code to use. That is the constant's, if nothing else holds it.
    pub fn into_memory(mut self) -> Result<GlobalMemory, Diagnostic> {
        let is_aligned = self.bytes.as_ptr().addr().is_multiple_of(CACHE_LINE_BYTES as usize);
        let is_whole = self.bytes.len() == self.byte_count();
        if is_aligned && is_whole {
            match Arc::unwrap_or_clone(self.bytes).try_into_mut() {
                Ok(own) => return Ok(Box::new(own)),
                Err(shared) => self.bytes = Arc::new(shared),
            }
        }
        Ok(Box::new(self.to_array()?))
    }

    pub fn to_array(&self) -> Result<Array, Diagnostic> {
        let (element, shape) = (self.element, &self.shape);
        let array = match self.bytes.len() {
            0 => Array::zeros(element, shape),
            one if one == element.size() => {
                Array::from_fn(element, shape, |_| element.load(&self.bytes, 0))
            }
            _ => Array::from_bytes(element, shape, &self.bytes),
        };
        array.map_err(|cause| Diagnostic::error(self.loc, cause.to_string()))
    }
}

/// A program while it is being written.
pub struct Unit<'ir> {
    pub ir: &'ir Ir,
    pub program: Program,
    pub half_instructions: HalfInstructions,
    /// `None` for a GPU.
    cpu: Option<Target>,
    /// Whether the code is for the runtime in `host`.
    pub is_hosted: bool,
    /// The calls in each function that has been searched for them, with their callees.
    pub calls: FxHashMap<Op, Vec<(Op, Op)>>,
    /// The functions that are called, by number.
    called: Vec<Op>,
    /// Those of other variants and functions come before them.
    first_number: usize,
    numbers: FxHashMap<Op, usize>,
    places: FxHashMap<Op, Place>,
    /// Which of the library's CPUs the code is for.
    pub level: usize,
    symbols: SymbolTables,
}

/// Translates `entry` and all that it calls.
pub fn emit(ir: &Ir, entry: Op, target: &Target) -> Result<Program, Diagnostic> {
    Ok(translate(Unit { is_hosted: true, ..Unit::for_cpu(ir, target) }, entry)?.program)
}

impl Program {
    pub(crate) fn for_library() -> Self {
        Self { weights: Some(Weights::default()), ..Self::default() }
    }

    /// Adds `entry` and all that it calls, for the CPU of this `level`. Gives the entry's number.
    pub(crate) fn add_variant(
        &mut self,
        ir: &Ir,
        entry: Op,
        target: &Target,
        level: usize,
    ) -> Emitted<usize> {
        let first_number = self.functions.len();
        let unit = Unit {
            program: std::mem::take(self),
            first_number,
            level,
            ..Unit::for_cpu(ir, target)
        };
        *self = translate(unit, entry)?.program;
        Ok(first_number)
    }

    /// Adds the functions through which C calls a variant of `entry`. They are for the CPU of `level`.
    pub(crate) fn add_entries(
        &mut self,
        (ir, entry): (&Ir, Op),
        interface: &Interface,
        binding: &Binding,
        (target, level): (&Target, usize),
    ) -> Emitted {
        let mut unit = Unit { program: std::mem::take(self), level, ..Unit::for_cpu(ir, target) };
        entries::define(&mut unit, entry, interface, binding)?;
        *self = unit.program;
        Ok(())
    }
}

fn translate(mut unit: Unit, entry: Op) -> Emitted<Unit> {
    unit.function(entry);
    let mut next = 0;
    while let Some(&function) = unit.called.get(next) {
        unit.program.functions.push(String::new());
        let number = unit.first_number + next;
        Function::define(&mut unit, function, number)?;
        next += 1;
    }
    Ok(unit)
}

impl<'ir> Unit<'ir> {
    fn for_cpu(ir: &'ir Ir, target: &Target) -> Self {
        let halves = HalfInstructions { f16: target.instructions().converts_f16, bf16: false };
        Self { cpu: Some(target.clone()), ..Self::new(ir, halves) }
    }

    /// Whether the code may use an extension of a CPU, by LLVM's name.
    pub fn has(&self, extension: &str) -> bool {
        self.cpu.as_ref().is_some_and(|cpu| cpu.has(extension))
    }

    pub fn new(ir: &'ir Ir, half_instructions: HalfInstructions) -> Self {
        let (calls, numbers, places, symbols) = Default::default();
        Self {
            ir,
            program: Program::default(),
            half_instructions,
            cpu: None,
            is_hosted: false,
            calls,
            called: Vec::new(),
            first_number: 0,
            numbers,
            places,
            level: 0,
            symbols,
        }
    }

    /// What `name` means at `user`.
    pub fn lookup(&mut self, user: Op, name: &str) -> Emitted<Op> {
        let ir = self.ir;
        let undefined = || Diagnostic::error(ir.loc(user), format!("`@{name}` is not defined"));
        self.symbols.resolve(ir, user, Attr::symbol(name)).ok_or_else(undefined)
    }

    /// The number of `function`, which will be translated in its turn.
    pub fn function(&mut self, function: Op) -> usize {
        *self.numbers.entry(function).or_insert_with(|| {
            self.called.push(function);
            self.first_number + self.called.len() - 1
        })
    }

    pub fn global(&mut self, global: memref::Global) -> Emitted<Place> {
        if let Some(&place) = self.places.get(&global.0) {
            return Ok(place);
        }
        let (ir, program) = (self.ir, &mut self.program);
        let data =
            initial_data(ir, global.0).map_err(|why| Diagnostic::error(ir.loc(global.0), why))?;
        let is_weight = global.constant(ir) && data.bytes.len() == data.byte_count();
        let place = match program.weights.as_mut().filter(|_| is_weight) {
            Some(weights) => Place::Weights(weights.offset_of(&data.bytes)),
            None => {
                let mut number = program.globals.len();
                if !global.constant(ir) {
                    number =
                        *program.variables.entry((global.sym_name(ir), data.loc)).or_insert(number);
                }
                program.globals.extend((number == program.globals.len()).then_some(data));
                Place::Global(Reg { ty: PTR, name: Name::Symbol("tw_global", number) })
            }
        };
        self.places.insert(global.0, place);
        Ok(place)
    }
}

fn initial_data(ir: &Ir, global: Op) -> Result<Global, String> {
    let ty =
        ir.attr(global, "type").and_then(|ty| ty.as_type()).ok_or("this global has no type")?;
    let element = element_of(ty.element()).ok_or(format!("the type `{ty}` is not supported"))?;
    let shape: Vec<_> = ty.shape().iter().map(|&extent| extent as usize).collect();
    let initial = ir.attr(global, "initial_value").ok_or("this global is defined elsewhere")?;
    let bytes = initial.as_dense().map(|dense| dense.bytes()).unwrap_or_default();
    match initial.as_dense().and_then(|dense| dense.resource()) {
        Some(key) if bytes.is_empty() && ty.element_count() != Some(0) => {
            Err(format!("the file does not hold the data of the resource `{key}`"))
        }
        _ => Ok(Global { element, shape, bytes, loc: ir.loc(global) }),
    }
}

impl Program {
    pub(super) fn next_helper(&mut self) -> usize {
        self.helpers += 1;
        self.helpers
    }

    pub(super) fn function_under_way(&self) -> usize {
        self.functions.len() - 1
    }

    /// Adds to the text of the function that is under way.
    pub(super) fn add_text(&mut self, text: &str) {
        *self.functions.last_mut().expect("a function under way") += text;
    }

    /// The module with `runtime` in place of the JIT's. It exports only the entries for C.
    pub(crate) fn library_text(&self, levels: &[Target], runtime: &str) -> String {
        let text = self.text(levels, |_| true, &[], runtime);
        text.replace("define zeroext i1 @tw_function", "define internal zeroext i1 @tw_function")
    }

    /// The module with its globals inside, for a file.
    pub fn standalone_text(&self, target: &Target) -> Result<String, Diagnostic> {
        let definition = |global: &Global| {
            let (data, digit) =
                (global.to_array()?, |at: u8| char::from(b"0123456789ABCDEF"[usize::from(at)]));
            let bytes: String = data
                .bytes()
                .iter()
                .flat_map(|byte| ['\\', digit(byte >> 4), digit(byte & 15)])
                .collect();
            Ok(format!("internal global [{} x i8] c\"{bytes}\"", data.bytes().len()))
        };
        let globals: Vec<_> = self.globals.iter().map(definition).collect::<Result<_, _>>()?;
        Ok(self.text(std::slice::from_ref(target), |_| true, &globals, host::DECLARATIONS))
    }

    /// At most `count` modules of about equal length that hold each function once. Their globals
    /// are left to the linker, so that weights never pass through LLVM.
    pub(crate) fn linked_texts(&self, target: &Target, count: usize) -> Vec<String> {
        let mut lengths = vec![0; count.clamp(1, self.functions.len())];
        let mut longest_first: Vec<_> = (0..self.functions.len()).collect();
        longest_first.sort_by_key(|&number| std::cmp::Reverse(self.functions[number].len()));
        let mut modules = vec![0; self.functions.len()];
        for number in longest_first {
            modules[number] = (0..lengths.len()).min_by_key(|&at| lengths[at]).unwrap_or(0);
            lengths[modules[number]] += self.functions[number].len();
        }
        let globals = vec!["external global [0 x i8]".to_owned(); self.globals.len()];
        let text = |module| {
            self.text(
                std::slice::from_ref(target),
                |number| modules[number] == module,
                &globals,
                host::DECLARATIONS,
            )
        };
        (0..lengths.len()).map(text).collect()
    }

    fn text(
        &self,
        levels: &[Target],
        defines: impl Fn(usize) -> bool,
        globals: &[String],
        runtime: &str,
    ) -> String {
        let mut text = format!("target triple = \"{}\"\n\n{runtime}\n", levels[0].triple);
        for (number, global) in globals.iter().enumerate() {
            let _ = writeln!(text, "@tw_global{number} = {global}, align 64");
        }
        for (number, function) in self.functions.iter().enumerate() {
            let _ = match defines(number) {
                true => write!(text, "{function}"),
                false => {
                    writeln!(text, "declare zeroext i1 @tw_function{number}(ptr, ptr, i64) #0")
                }
            };
        }
        for declaration in &self.declarations {
            let _ = writeln!(text, "{declaration}");
        }
        for (level, target) in levels.iter().enumerate() {
            let _ = writeln!(text, "attributes #{level} = {{ {} }}", attributes(target));
        }
        text
    }
}

fn attributes(target: &Target) -> String {
    let (cpu, width) = (&target.cpu, 8 * target.vector_bytes());
    let features = match target.features.as_str() {
        "" => String::new(),
        listed => format!(" \"target-features\"=\"{listed}\""),
    };
    format!(
        "nounwind \"target-cpu\"=\"{cpu}\" \"prefer-vector-width\"=\"{width}\" \
         \"min-legal-vector-width\"=\"{width}\"{features}"
    )
}
