//! Between the caller's arrays and the entry function's values.

use tilewright_ir::dialects::func;
use tilewright_ir::{Diagnostic, Op, Type};
use tilewright_runtime::Array;

use crate::Outcome;
use crate::data::{Data, check_shape, element, is_unsigned};
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::ops::new_buffer;
use crate::view::{Owner, View};

pub(crate) fn call(machine: &mut Machine, function: Op, arrays: &mut [Array]) -> Result<Outcome> {
    let ir = machine.ir;
    let signature = ir.view::<func::Func>(function).and_then(|f| f.function_type(ir).signature());
    let (inputs, outputs) = signature.ok_or_else(|| fault!("this is not a function"))?;
    if inputs.len() != arrays.len() {
        return Err(fault!("the function takes {} arguments, not {}", inputs.len(), arrays.len()));
    }
    let arguments = inputs.iter().zip(&*arrays).map(|(&ty, array)| argument(ty, array));
    let arguments = arguments.collect::<Result<Vec<Data>>>()?;
    let is_memref = |&position: &usize| inputs[position].is_memref();
    let memrefs: Vec<(usize, Data)> =
        (0..inputs.len()).filter(is_memref).map(|at| (at, arguments[at].clone())).collect();

    let returned = machine.call(function, arguments)?;
    let (mut results, mut handed_over) = (Vec::new(), Vec::<View>::new());
    for (data, &ty) in returned.into_iter().zip(outputs) {
        let view = data.into_view(ty)?;
        results.push(to_array(&view, ty)?);
        if !handed_over.iter().any(|other| other.shares_storage(&view)) {
            machine.forget_allocation(&view);
            handed_over.push(view);
        }
    }
    for (position, data) in memrefs {
        arrays[position] = to_array(&data.into_view(inputs[position])?, inputs[position])?;
    }
    let leaks = machine.unfreed.iter().filter(|entry| *entry.1 > 0).map(|(&op, count)| {
        Diagnostic::error(
            ir.loc(op),
            format!("leak: {count} of the buffers allocated here were never freed"),
        )
    });
    Ok(Outcome { results, leaks: leaks.collect() })
}

fn argument(ty: Type, array: &Array) -> Result<Data> {
    let mismatch =
        || fault!("the argument is {}, but the function takes `{ty}`", array.type_name());
    check_shape(ty, array.shape()).map_err(|_| mismatch())?;
    let view = View::new(array.clone().convert(element(ty)?).map_err(|_| mismatch())?, Owner::Host);
    if ty.layout().is_none() {
        return Data::from_view(view, ty);
    }
    let strided = new_buffer(ty, &view.sizes, Owner::Host)?;
    strided.assign(&view)?;
    Ok(strided.into())
}

fn to_array(view: &View, ty: Type) -> Result<Array> {
    let mut array = view.to_array()?;
    array.set_unsigned(is_unsigned(ty));
    Ok(array)
}
