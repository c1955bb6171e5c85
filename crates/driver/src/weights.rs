//! Computes what depends on a program's constants alone, once, by compiling and running it.

use crate::borrowed::{AlignedBytes, Borrowed};
use crate::{Kernel, mapped};
use rustc_hash::FxHashMap;
use tilewright_codegen::element_of;
use tilewright_extensions::graph::{Ahead, Recipe};
use tilewright_extensions::labels;
use tilewright_ir::dialects::builtin;
use tilewright_ir::interfaces::constant_attr;
use tilewright_ir::{Bytes, Diagnostic, Fingerprint, Ir, Op, Rewriter, Value};
use tilewright_runtime::interrupt::Interrupt;
use tilewright_runtime::{Element, jobs};
use tilewright_transforms::{emit, simplify};

/// The originals are freed each time that this much has been computed from them.
const RELEASE_BYTES: usize = 8 << 20;

/// Makes a kernel for the host of a module with one function.
pub type Compile<'a> = &'a (dyn Fn(Ir, Op) -> Result<Kernel, Diagnostic> + Sync);

/// Replaces those tensors of `entry` with constants. Gives a warning for each that could not be
/// computed, which stays in the program.
pub fn fold(ir: &mut Ir, module: Op, entry: Op, compile: Compile) -> Vec<Diagnostic> {
    let (ahead, rw) = (Ahead::of(ir, entry), &mut Rewriter::new(ir));
    if ahead.values.is_empty() {
        return Vec::new();
    }
    let recipes = ahead.recipes(rw);
    recipes.iter().for_each(|recipe| labels::erase(rw, recipe.function));
    let Kinds { functions, of_recipe } = Kinds::of(rw, &recipes);
    let source: &Ir = rw;
    let mut kernels = jobs::map(&functions, |&function| {
        let (ir, module) = in_own_module(source, function);
        Some(compile(ir, module))
    });
    recipes.iter().for_each(|recipe| rw.erase(recipe.function));

    let last_uses: FxHashMap<_, _> = of_recipe.iter().copied().zip(0..).collect();
    let mut folded = FxHashMap::<Value, Value>::default();
    let (mut warnings, mut unreleased) = (Vec::new(), 0);
    for (number, (&value, recipe)) in ahead.values.iter().zip(&recipes).enumerate() {
        let kernel = &mut kernels[of_recipe[number]];
        let arguments = recipe.arguments.iter().map(|value| *folded.get(value).unwrap_or(value));
        let outcome = match kernel.as_ref().expect("a kernel lives until its last use") {
            Ok(kernel) => evaluate(rw, kernel, arguments),
            Err(failure) => Err(failure.message.clone()),
        };
        // A kernel keeps its scratch memory, which is as large as its weights.
        kernel.take_if(|_| last_uses[&of_recipe[number]] == number);
        let bytes = match outcome {
            Ok(bytes) => bytes,
            Err(reason) => {
                let message = format!("this cannot be computed ahead of the calls: {reason}");
                warnings.push(Diagnostic::warning(rw.value_loc(value), message));
                continue;
            }
        };
        unreleased += bytes.len();
        let ty = rw.ty(value);
        let data = rw.ir_mut().dense(ty, bytes, None);
        let constant = emit::constant(rw.after_value(value), data);
        rw.replace_uses(value, constant);
        folded.insert(value, constant);
        if unreleased >= RELEASE_BYTES {
            release_originals(rw, module, entry);
            unreleased = 0;
        }
    }
    release_originals(rw, module, entry);
    warnings
}

/// The distinct functions among some recipes.
struct Kinds {
    functions: Vec<Op>,
    /// For each recipe, the position of its function.
    of_recipe: Vec<usize>,
}

impl Kinds {
    fn of(ir: &Ir, recipes: &[Recipe]) -> Self {
        let (mut functions, mut known) = (Vec::new(), FxHashMap::default());
        let kind = |recipe: &Recipe| {
            *known.entry(Fingerprint::of(ir, &[], &[recipe.function])).or_insert_with(|| {
                functions.push(recipe.function);
                functions.len() - 1
            })
        };
        let of_recipe = recipes.iter().map(kind).collect();
        Self { functions, of_recipe }
    }
}

fn in_own_module(source: &Ir, function: Op) -> (Ir, Op) {
    let mut ir = Ir::new();
    ir.sources = source.sources.clone();
    let rw = &mut Rewriter::new(&mut ir);
    let module = builtin::Module::build(rw);
    emit::block(rw, module.body_region(rw), &[], |rw, _| rw.import(source, function));
    (ir, module.0)
}

fn release_originals(rw: &mut Rewriter, module: Op, entry: Op) {
    simplify::dce(rw, entry);
    rw.ir_mut().release_unused_constants(module);
    mapped::release_input_pages();
}

/// The bytes of the kernel's result.
fn evaluate(
    ir: &Ir,
    kernel: &Kernel,
    arguments: impl Iterator<Item = Value>,
) -> Result<Bytes, String> {
    let constants =
        arguments.map(|value| Constant::of(ir, value)).collect::<Result<Vec<_>, _>>()?;
    let lend = |constant| Constant::lend(constant).ok_or("the data of a constant is missing");
    let arguments = constants.iter().map(lend).collect::<Result<Vec<_>, _>>()?;
    let mut result = AlignedBytes::default();
    // The first line of a failure has its place and its cause.
    let headline = |failure: crate::Error| failure.to_string().lines().take(1).collect::<String>();
    kernel.call_borrowed(&arguments, &mut result, &Interrupt::never()).map_err(headline)?;
    Ok(result.into_bytes())
}

struct Constant {
    element: Element,
    shape: Vec<usize>,
    bytes: Bytes,
}

impl Constant {
    fn of(ir: &Ir, value: Value) -> Result<Self, String> {
        let (data, ty) = (constant_attr(ir, value).and_then(|data| data.as_dense()), ir.ty(value));
        let data = data.ok_or("neither can one of its operands")?;
        let element = element_of(ty.element()).ok_or_else(|| format!("`{ty}` is not supported"))?;
        let shape: Vec<_> = ty.shape().iter().map(|&size| size as usize).collect();
        let mut bytes = Bytes::clone(&data.bytes());
        if data.is_splat() {
            bytes = bytes.repeat(shape.iter().product()).into();
        } else if !bytes.as_ptr().addr().is_multiple_of(element.size()) {
            bytes = Bytes::copy_from_slice(&bytes);
        }
        Ok(Self { element, shape, bytes })
    }

    fn lend(&self) -> Option<Borrowed<'_>> {
        Borrowed::for_tensor(self.element, &self.shape, &self.bytes)
    }
}
