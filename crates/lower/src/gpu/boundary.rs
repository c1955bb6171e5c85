//! The entry's contract on a GPU: every argument and every result is a dense buffer of a fixed size.

use tilewright_bufferize::ResultPlace;
use tilewright_ir::dialects::{func, memref};
use tilewright_ir::{DYNAMIC, Diagnostic, Ir, Op, Rewriter, Type};
use tilewright_transforms::emit;

fn dense(ty: Type) -> Type {
    Type::memref_in(ty.shape(), ty.element(), None, ty.space())
}

pub fn check(ir: &Ir, function: Op) -> Result<(), Diagnostic> {
    let (inputs, results) = func::Func(function).function_type(ir).signature().unwrap_or_default();
    let error = |message: String| Diagnostic::error(ir.loc(function), message);
    if let Some(ty) = inputs.iter().chain(results).find(|ty| ty.is_shaped() && !ty.is_static()) {
        return Err(error(format!("the dynamic sizes of `{ty}` are not supported on a GPU"))
            .help("give the function static sizes"));
    }
    let can_be_dense = |ty: &&Type| {
        let (Some((strides, offset)), Some((usual, _))) =
            (ty.strides_and_offset(), dense(**ty).strides_and_offset())
        else {
            return false;
        };
        [0, DYNAMIC].contains(&offset)
            && strides
                .iter()
                .zip(usual)
                .all(|(&stride, usual)| stride == usual || stride == DYNAMIC)
    };
    if let Some(ty) = inputs.iter().filter(|ty| ty.is_memref()).find(|ty| !can_be_dense(ty)) {
        return Err(error(format!("the layout of the parameter `{ty}` is not supported on a GPU"))
            .help("take a dense memref"));
    }
    match ir.blocks(ir.regions(function)[0]).len() {
        1 => Ok(()),
        _ => Err(error("a function of several blocks is not supported on a GPU".into())
            .help("use `scf` for its control flow")),
    }
}

/// Turns a scalar into a buffer of rank 0, and what is still returned into one more parameter.
pub fn pass_only_buffers(
    rw: &mut Rewriter,
    function: Op,
    places: &[ResultPlace],
    copied: &[bool],
) -> Result<Vec<usize>, Diagnostic> {
    let body = rw.before(function).body(function);
    for (position, argument) in rw.arguments(body).to_vec().into_iter().enumerate() {
        let (ty, uses) = (rw.ty(argument), rw.uses(argument).collect::<Vec<_>>());
        rw.at_start(body).set_type(argument, dense(ty));
        let mut buffer = argument;
        if copied.get(position) == Some(&true) {
            buffer = memref::Alloc::build(rw, dense(ty), &[], &[]).memref(rw);
            memref::Copy::build(rw, argument, buffer);
        }
        let value =
            if ty.is_memref() { emit::cast(rw, buffer, ty) } else { emit::load(rw, buffer, &[]) };
        uses.into_iter().for_each(|found| rw.set_operand(found.op, found.operand, value));
    }
    let exit = rw.last_op(body).filter(|&last| rw.is::<func::Return>(last));
    let exit =
        exit.ok_or_else(|| Diagnostic::error(rw.loc(function), "this function never returns"))?;
    let first = rw.before(exit).arguments(body).len();
    for position in 0..rw.operands(exit).len() {
        let (value, ty) = (rw.operand(exit, position), rw.ty(rw.operand(exit, position)));
        let out = rw.add_argument(body, dense(ty));
        if !ty.is_memref() {
            memref::Store::build(rw, value, out, &[]);
        } else if let Some(alloc) = rw
            .defined_by::<memref::Alloc>(value)
            .filter(|_| ty == dense(ty) && rw.defining_block(value) == Some(body))
        {
            rw.replace_op(alloc.0, &[out]);
        } else {
            memref::Copy::build(rw, value, out);
        }
    }
    rw.set_operands(exit, &[]);
    let ty = Type::function(&rw.types(rw.arguments(body)), &[]);
    func::Func(function).set_function_type(rw, ty).set_res_attrs(rw, None).set_arg_attrs(rw, None);
    let number = |place: &ResultPlace| match *place {
        ResultPlace::OutParameter(at) => at,
        ResultPlace::Returned(at) => first + at,
    };
    Ok(places.iter().map(number).collect())
}
