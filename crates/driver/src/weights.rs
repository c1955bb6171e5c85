//! Computes what depends on a program's constants alone, once, by compiling and running it.

use crate::{Kernel, Options, Schedule, Text, compile};
use rustc_hash::FxHashMap;
use tilewright_codegen::element_of;
use tilewright_ir::interfaces::constant_attr;
use tilewright_ir::{Ir, Op, PrintOptions, Rewriter, Value};
use tilewright_runtime::{Array, jobs};
use tilewright_transforms::graph::{Ahead, Recipe};
use tilewright_transforms::{emit, simplify};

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
    let kernels = jobs::map(&distinct, |text| {
        compile(Text::Given { name: "<weights>".into(), text: text.clone() }, &here, &mut |_| {})
            .ok()
    });

    let mut folded = FxHashMap::<Value, Value>::default();
    for ((&value, recipe), text) in ahead.values.iter().zip(&recipes).zip(&texts) {
        let kernel = distinct.binary_search(text).ok().and_then(|at| kernels[at].as_ref());
        let arguments = recipe.arguments.iter().map(|value| *folded.get(value).unwrap_or(value));
        let Some(bytes) = kernel.and_then(|kernel| evaluate(rw, kernel, arguments)) else {
            continue;
        };
        let ty = rw.ty(value);
        let data = rw.ir_mut().dense(ty, bytes, None);
        let constant = emit::constant(rw.after_value(value), data);
        rw.replace_uses(value, constant);
        folded.insert(value, constant);
    }
    simplify::dce(rw, entry);
    ir.release_unused_constants(module);
}

fn evaluate(ir: &Ir, kernel: &Kernel, arguments: impl Iterator<Item = Value>) -> Option<Vec<u8>> {
    let array = |value: Value| {
        let (data, ty) = (constant_attr(ir, value)?.as_dense()?, ir.ty(value));
        let shape: Vec<_> = ty.shape().iter().map(|&size| size as usize).collect();
        Array::from_bytes(element_of(ty.element())?, &shape, &data.bytes()).ok()
    };
    let (mut arguments, mut results) =
        (arguments.map(array).collect::<Option<Vec<_>>>()?, Vec::new());
    kernel.call(&mut arguments, &mut results).ok()?;
    Some(results[0].bytes().to_vec())
}
