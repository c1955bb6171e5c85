//! Computes what depends on a program's constants alone, once, by compiling and running it.

use crate::{Kernel, Options, Schedule, Text, compile};
use rustc_hash::FxHashMap;
use tilewright_codegen::element_of;
use tilewright_extensions::graph::{Ahead, Recipe};
use tilewright_ir::interfaces::constant_attr;
use tilewright_ir::{Ir, Op, PrintOptions, Rewriter, Value};
use tilewright_runtime::{Array, jobs};
use tilewright_transforms::{emit, simplify};

/// The originals are freed each time that this much has been computed from them.
const RELEASE_BYTES: usize = 8 << 20;

/// Replaces those tensors of `entry` with constants. What fails here is left to fail in a call.
pub fn fold(ir: &mut Ir, module: Op, entry: Op, options: &Options) {
    let (ahead, rw) = (Ahead::of(ir, entry), &mut Rewriter::new(ir));
    if ahead.values.is_empty() {
        return;
    }
    let recipes = ahead.recipes(rw);
    let text =
        |recipe: &Recipe| tilewright_ir::print(rw, recipe.function, &PrintOptions::default());
    let texts: Vec<_> = recipes.iter().map(text).collect();
    recipes.iter().for_each(|recipe| rw.erase(recipe.function));
    let mut distinct = texts.clone();
    distinct.sort();
    distinct.dedup();
    // The code runs here, whatever the program's target is.
    let here = Options {
        schedule: Schedule::Auto,
        threads: Some(1),
        strict_float: options.strict_float,
        ..Options::default()
    };
    let mut kernels = jobs::map(&distinct, |text| {
        compile(Text::Given { name: "<weights>".into(), text: text.clone() }, &here, &mut |_| {})
            .ok()
    });

    let kinds: Vec<_> = texts.iter().filter_map(|text| distinct.binary_search(text).ok()).collect();
    let last_uses: FxHashMap<_, _> = kinds.iter().copied().zip(0..).collect();
    let (mut folded, mut unreleased) = (FxHashMap::<Value, Value>::default(), 0);
    for (number, (&value, recipe)) in ahead.values.iter().zip(&recipes).enumerate() {
        let kernel = &mut kernels[kinds[number]];
        let arguments = recipe.arguments.iter().map(|value| *folded.get(value).unwrap_or(value));
        let result = kernel.as_ref().and_then(|kernel| evaluate(rw, kernel, arguments));
        // A kernel keeps its scratch memory, which is as large as its weights.
        kernel.take_if(|_| last_uses[&kinds[number]] == number);
        let Some(result) = result else { continue };
        let (ty, bytes) = (rw.ty(value), result.bytes().to_vec());
        unreleased += bytes.len();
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
}

fn release_originals(rw: &mut Rewriter, module: Op, entry: Op) {
    simplify::dce(rw, entry);
    rw.ir_mut().release_unused_constants(module);
}

fn evaluate(ir: &Ir, kernel: &Kernel, arguments: impl Iterator<Item = Value>) -> Option<Array> {
    let array = |value: Value| {
        let (data, ty) = (constant_attr(ir, value)?.as_dense()?, ir.ty(value));
        let shape: Vec<_> = ty.shape().iter().map(|&size| size as usize).collect();
        Array::from_bytes(element_of(ty.element())?, &shape, &data.bytes()).ok()
    };
    let (mut arguments, mut results) =
        (arguments.map(array).collect::<Option<Vec<_>>>()?, Vec::new());
    kernel.call(&mut arguments, &mut results).ok()?;
    results.pop()
}
