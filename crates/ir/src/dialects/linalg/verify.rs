//! What structured ops must satisfy beyond their rows.

use super::{Broadcast, Index, Map, Reduce, Transpose};
use crate::define::fields::{AttrType, IntElements, MapList};
use crate::interfaces::{Structured, is_permutation, permuted};
use crate::verify::checks::{are_distinct_dims, same_types};
use crate::verify::{Verdict, blame};
use crate::{DYNAMIC, Ir, Op, Type};

/// What all of them have in common.
pub(super) fn structured(ir: &Ir, op: Op) -> Verdict {
    let (this, types) = (Structured(op), ir.types(ir.operands(op)));
    let inits = ir.types(this.inits(ir));
    ensure!(!types.iter().any(|ty| ty.is_unranked()), "expects ranked operands");
    ensure!(
        !inits.iter().any(|ty| ty.is_vector()),
        "expected that each output is a tensor or a memref"
    );
    ensure!(
        !types.iter().any(|ty| ty.is_tensor()) || !types.iter().any(|ty| ty.is_memref()),
        "expected to have pure tensor or buffer semantics"
    );
    let tensors: Vec<_> = inits.iter().copied().filter(|ty| ty.is_tensor()).collect();
    ensure!(
        ir.results(op).len() == tensors.len(),
        "expected the number of tensor results ({}) to be equal to the number of output tensors ({})",
        ir.results(op).len(),
        tensors.len()
    );
    same_types(ir, "the results and the output tensors", ir.results(op), &tensors)?;
    if let Some(inputs) = this.def(ir).body.input_count(ir, op) {
        ensure!(
            (this.inputs(ir).len(), inits.len()) == (inputs, 1),
            "expected {inputs} inputs and 1 output, but got {} and {}",
            this.inputs(ir).len(),
            inits.len()
        );
    }
    windows(ir, op)?;
    maps(ir, this, &types)?;
    let elements =
        |types: &[Type]| types.iter().map(|&ty| Structured::element_of(ty)).collect::<Vec<_>>();
    same_types(
        ir,
        "the arguments of the body and the operands' elements",
        ir.arguments(this.body(ir)),
        &elements(&types),
    )?;
    let yields = same_types(
        ir,
        "the yielded values and the outputs' elements",
        ir.yielded(this.body(ir)),
        &elements(&inits),
    );
    yields.map_err(|fault| blame(ir, ir.last_op(this.body(ir)).unwrap_or(op), fault))
}

fn windows(ir: &Ir, op: Op) -> Verdict {
    let count = Structured(op).def(ir).window_count();
    for name in ["strides", "dilations"] {
        let Some(attr) = ir.kind(op).attr_slot(name).and_then(|slot| ir.properties(op)[slot])
        else {
            continue;
        };
        let fits = attr
            .ty()
            .is_some_and(|ty| ty.element() == Type::int(64) && ty.shape() == [count as i64])
            && IntElements::decode(attr).is_some();
        ensure!(
            fits,
            "attribute '{name}' failed to satisfy constraint: 64-bit signless int elements attribute of shape [{count}]"
        );
        ensure!(
            IntElements::decode(attr).is_some_and(|values| !values.contains(&0)),
            "unexpected input index map for convolutions: '{name}' holds a 0"
        );
    }
    Ok(())
}

fn maps(ir: &Ir, this: Structured, types: &[Type]) -> Verdict {
    let (maps, loops) = (this.maps(ir), this.loop_count(ir));
    ensure!(
        maps.len() == types.len(),
        "expected the number of indexing_map ({}) to be equal to the number of input/output operands ({})",
        maps.len(),
        types.len()
    );
    for (number, (map, &ty)) in maps.iter().zip(types).enumerate() {
        let rank = Structured::shape_of(ty).len();
        ensure!(map.symbols() == 0, "unexpected symbols in indexing_map #{number}");
        ensure!(
            map.dims() == loops,
            "expected indexing_map #{number} to have {loops} dim(s) to match the number of loops"
        );
        ensure!(
            map.results().len() == rank,
            "expected operand #{number} rank ({rank}) to match the result rank of indexing_map ({})",
            map.results().len()
        );
    }
    let lacking = (0..loops).find(|&dim| maps.iter().all(|map| map.position_of_dim(dim).is_none()));
    ensure!(
        lacking.is_none(),
        "invalid indexing maps are non-invertible: no operand gives the extent of d{}",
        lacking.unwrap_or(0)
    );
    // As in MLIR, sizes are compared here only if all loops are static. The rest is for run time.
    let is_static = || {
        (0..loops).all(|dim| {
            maps.iter().zip(types).find_map(|(map, ty)| Some(ty.shape()[map.position_of_dim(dim)?]))
                != Some(DYNAMIC)
        })
    };
    this.size_conflict(ir, types)
        .filter(|_| is_static())
        .map_or(Ok(()), |conflict| Err(fault!("{conflict}")))
}

pub(super) fn fill(ir: &Ir, op: Op) -> Verdict {
    if let &[value, output] = ir.operands(op) {
        let (found, expected) = (ir.ty(value), ir.ty(output).element());
        ensure!(
            found == expected,
            "expected fill value type ('{found}') to match output element type ('{expected}')"
        );
    }
    structured(ir, op)
}

/// A matrix product with maps of its own may transpose its operands, and broadcast its inputs along all but the last loop.
pub(super) fn matmul(ir: &Ir, op: Op) -> Verdict {
    structured(ir, op)?;
    let (given, usual) = (Structured(op).maps(ir), Structured(op).def(ir).maps_with(&[], &[]));
    let last = usual[0].dims() - 1;
    for (number, (map, usual)) in given.into_iter().zip(usual).enumerate() {
        let dims = map
            .as_projected_permutation()
            .filter(|dims| dims.iter().all(|&dim| usual.uses_dim(dim)));
        let Some(dims) = dims else {
            return Err(fault!(
                "Unexpected dim expression in map result: operand #{number} may only be indexed as in {usual}"
            ));
        };
        ensure!(
            number == 2 || dims.contains(&last),
            "Invalid broadcast requested, should be (d{last})."
        );
        // With a batch loop, an input that keeps it has it first, and a broadcast one is not transposed.
        let is_in_order = match *dims {
            _ if last == 2 || number == 2 => true,
            [first, _, _] => first == 0,
            [first, second] if number == 0 => first < second,
            [first, second] => first == 0 || second == 2,
            _ => true,
        };
        ensure!(
            is_in_order,
            "Invalid batch dimension or broadcast in the map of operand #{number}"
        );
        ensure!(
            number < 2 || dims.len() == usual.results().len(),
            "expects {} dims in the output's map, but got {}",
            usual.results().len(),
            dims.len()
        );
        ensure!(
            number < 2 || last == 2 || map == usual,
            "Invalid output map result dimension: expected {usual}"
        );
    }
    Ok(())
}

pub(super) fn contract(ir: &Ir, op: Op) -> Verdict {
    let maps = ir.attr(op, "indexing_maps").and_then(MapList::decode).unwrap_or_default();
    ensure!(
        maps.iter().all(|map| map.is_projected_permutation()),
        "provided affine_map is not a projected permutation"
    );
    structured(ir, op)?;
    let occurrences =
        |dim| (maps[..2].iter().filter(|map| map.uses_dim(dim)).count(), maps[2].uses_dim(dim));
    for dim in 0..maps[0].dims() {
        ensure!(
            matches!(occurrences(dim), (2, _) | (1, true)),
            "iteration space dim at index {dim} is neither a contracting dim nor of parallel iteration type"
        );
    }
    ensure!(
        (0..maps[0].dims()).any(|dim| occurrences(dim) == (2, false)),
        "'indexing_maps' do not specify a contracting dimension"
    );
    Ok(())
}

pub(super) fn map(ir: &Ir, op: Op) -> Verdict {
    let output = ir.ty(Map(op).init(ir));
    for input in ir.types(Map(op).inputs(ir)) {
        ensure!(
            input.shape() == output.shape(),
            "expected shape of input '{input}' to match shape of output '{output}'"
        );
    }
    structured(ir, op)
}

/// `small` must be `large` without `dims`.
fn lacks_dims(large: Type, small: Type, dims: &[i64]) -> Verdict {
    ensure!(
        are_distinct_dims(dims, large.rank()),
        "dimensions {dims:?} should be distinct and in the range [0, {}]",
        large.rank() as i64 - 1
    );
    let kept =
        large.shape().iter().zip(0..).filter(|entry| !dims.contains(&entry.1)).map(|entry| entry.0);
    ensure!(
        kept.eq(small.shape()),
        "expected '{small}' to have the shape of '{large}' without the dimensions {dims:?}"
    );
    Ok(())
}

pub(super) fn reduce(ir: &Ir, op: Op) -> Verdict {
    let (inputs, inits, dims) = (
        ir.types(Reduce(op).inputs(ir)),
        ir.types(Reduce(op).inits(ir)),
        Reduce(op).dimensions(ir),
    );
    ensure!(!inputs.is_empty(), "expected at least one input");
    ensure!(
        dims.is_sorted(),
        "attribute 'dimensions' failed to satisfy constraint: i64 dense array attribute should be in increasing order"
    );
    ensure!(
        inputs.iter().all(|input| input.shape() == inputs[0].shape()),
        "expects all inputs to have the same shapes"
    );
    inits.into_iter().try_for_each(|init| lacks_dims(inputs[0], init, dims))?;
    structured(ir, op)
}

pub(super) fn broadcast(ir: &Ir, op: Op) -> Verdict {
    lacks_dims(
        ir.ty(Broadcast(op).init(ir)),
        ir.ty(Broadcast(op).input(ir)),
        Broadcast(op).dimensions(ir),
    )?;
    structured(ir, op)
}

pub(super) fn transpose(ir: &Ir, op: Op) -> Verdict {
    let (input, init, order) = (
        ir.ty(Transpose(op).input(ir)),
        ir.ty(Transpose(op).init(ir)),
        Transpose(op).permutation(ir),
    );
    ensure!(is_permutation(order), "permutation is not valid");
    ensure!(
        order.len() == input.rank(),
        "size of permutation {} does not match the argument rank {}",
        order.len(),
        input.rank()
    );
    ensure!(
        permuted(input.shape(), order) == init.shape(),
        "expected '{init}' to have the shape of '{input}' in the order {order:?}"
    );
    structured(ir, op)
}

fn enclosing(ir: &Ir, op: Op) -> Result<Structured, crate::Diagnostic> {
    ir.parent_op(op)
        .and_then(|parent| Structured::of(ir, parent))
        .ok_or_else(|| fault!("expected parent op with LinalgOp interface"))
}

pub(super) fn index(ir: &Ir, op: Op) -> Verdict {
    let (dim, loops) = (Index(op).dim(ir), enclosing(ir, op)?.loop_count(ir));
    ensure!(
        dim < loops as i64,
        "expected dim ({dim}) to be lower than the number of loops ({loops}) of the enclosing LinalgOp"
    );
    Ok(())
}

pub(super) fn yielded(ir: &Ir, op: Op) -> Verdict {
    enclosing(ir, op).map(drop)
}
