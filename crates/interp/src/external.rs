//! A call to a function of a C library, on the interpreter's own memory.

#![allow(unsafe_code)]

use tilewright_ir::Op;
use tilewright_ir::dialects::func;
use tilewright_runtime::external::{Buffer, Passed, Returned};

use crate::data::{Data, check_shape};
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::view::{Owner, View};

pub(crate) fn call(
    machine: &mut Machine,
    function: Op,
    mut arguments: Vec<Data>,
) -> Result<Vec<Data>> {
    let ir = machine.ir;
    let external = machine.externals.get(func::Func(function).sym_name(ir))?;
    let (inputs, outputs) = func::signature(ir, function);
    let mut passed = Vec::new();
    for (argument, ty) in arguments.iter_mut().zip(inputs) {
        // A tensor is a value, whatever the function does to it.
        if let (Data::Shaped(view), true) = (&*argument, ty.is_tensor()) {
            *argument = view.copy(Owner::Host)?.into();
        }
        passed.push(match argument {
            Data::Scalar(bits) => Passed::Scalar(*bits),
            Data::Shaped(view) => Passed::Buffer(lend(view)?),
            _ => return Err(fault!("the type `{ty}` cannot be passed to a C function")),
        });
    }
    // SAFETY: `arguments` keeps the buffers alive, and the user answers for the declaration.
    let returned = unsafe { external.call(&passed) }?;
    let mut results = Vec::new();
    for (result, &ty) in returned.into_iter().zip(outputs) {
        let (memory, layout) = match result {
            Returned::Scalar(bits) => {
                results.push(bits.into());
                continue;
            }
            Returned::View(at, layout) => (arguments[at].clone().into_view(inputs[at])?, layout),
            Returned::Copied(copy, layout) => (View::new(copy, Owner::Program(function)), layout),
        };
        let sizes: Vec<_> = layout.sizes.iter().map(|&size| size as usize).collect();
        check_shape(ty, &sizes)?;
        results.push(memory.with_layout(layout.offset, sizes, layout.strides).into());
    }
    Ok(results)
}

fn lend(view: &View) -> Result<Buffer> {
    view.check_readable()?;
    Ok(Buffer {
        address: view.writable_address(),
        bytes: view.capacity() * view.element.size(),
        offset: view.offset,
        sizes: view.sizes.iter().map(|&size| size as i64).collect(),
        strides: view.strides.clone(),
    })
}
