//! `transform.match.structured` and the conditions within it.

use super::navigation::Positions;
use crate::failure::{Failure, Outcome};
use crate::handles::Entity;
use crate::interpreter::Interpreter;
use tilewright_analysis::dependence;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::transform::{Failures, HandleType, matching as ops};
use tilewright_ir::interfaces::{self, Structured};
use tilewright_ir::{Attr, Diagnostic, Ir, Op, Trait, Value};
use tilewright_transforms::structured::ConvolutionDims;

steps! {
    ops::Structured => match_structured,
    ops::StructuredBody => body,
    ops::StructuredDim => dims,
    ops::StructuredRank => |cx, step| count(cx, step.0, Structured::loop_count),
    ops::StructuredNumInputs => |cx, step| count(cx, step.0, |op, ir| op.inputs(ir).len()),
    ops::StructuredNumInits => |cx, step| count(cx, step.0, |op, ir| op.inits(ir).len()),
    ops::StructuredInput => |cx, step| {
        let positions = Positions::new(step.raw_position_list(cx), step.is_inverted(cx), step.is_all(cx));
        operands(cx, step.0, 0, positions, step.permutation(cx), step.projected_permutation(cx))
    },
    ops::StructuredInit => |cx, step| {
        let positions = Positions::new(step.raw_position_list(cx), step.is_inverted(cx), step.is_all(cx));
        operands(cx, step.0, 1, positions, step.permutation(cx), step.projected_permutation(cx))
    },
    ops::StructuredResult => result,
    ops::StructuredElementalBitwidth => bitwidth,
    ops::StructuredClassifyContractionDims => classify_contraction,
    ops::StructuredClassifyConvolutionDims => classify_convolution,
}

fn subject(cx: &Interpreter, step: Op) -> Outcome<Structured> {
    let op = cx.only_op(cx.operand(step, 0), "operand").map_err(Failure::made_definite)?;
    Structured::of(cx, op).ok_or_else(|| mismatch(cx, op, "expected a Linalg op"))
}

fn mismatch(ir: &Ir, op: Op, message: impl Into<String>) -> Failure {
    Diagnostic::error(ir.loc(op), message).into()
}

fn match_structured(cx: &mut Interpreter, step: ops::Structured) -> Outcome {
    let (body, suppresses) =
        (cx.body(step.0), step.failure_propagation_mode(cx) == Some(Failures::Suppress));
    let handles = cx.yielded(body).to_vec();
    for handle in handles
        .iter()
        .copied()
        .filter(|&handle| cx.is_defined_inside(handle, step.0))
        .collect::<Vec<_>>()
    {
        cx.handles.bind(handle, Vec::new());
    }
    let outcome = subject(cx, step.0)
        .and_then(|op| cx.run_block(body, vec![vec![op.0.into()]], Failures::Propagate));
    // After a mismatch the results list what was captured before it.
    cx.bind_all(step.0, handles.iter().map(|&handle| cx.entities(handle).to_vec()).collect());
    match outcome {
        Err(failure) if failure.is_definite || !suppresses => Err(failure),
        _ => Ok(()),
    }
}

/// `value` before the pure ops of one operand that lead to it.
fn before_unary_ops(ir: &Ir, value: Value) -> Value {
    let source = |&value: &Value| match ir
        .defining_op(value)
        .filter(|&op| interfaces::is_pure(ir, op))
        .map(|op| ir.operands(op))
    {
        Some(&[operand]) => Some(operand),
        _ => None,
    };
    std::iter::successors(Some(value), source).last().unwrap_or(value)
}

/// Whether the body is `reduce(combine(input 0, input 1), init)`.
fn is_contraction(ir: &Ir, op: Structured, combine: &str, reduce: &str) -> Option<()> {
    let (&[lhs, rhs, init], &[yielded]) = (ir.arguments(op.body(ir)), ir.yielded(op.body(ir)))
    else {
        return None;
    };
    let operands = |value: Value, name: &str| match ir
        .operands(ir.defining_op(before_unary_ops(ir, value)).filter(|&op| ir.name(op) == name)?)
    {
        &[a, b] => Some([a, b].map(|operand| before_unary_ops(ir, operand))),
        _ => None,
    };
    let sum = operands(yielded, reduce)?;
    let factors = operands(sum[1 - sum.iter().position(|&term| term == init)?], combine)?;
    (factors == [lhs, rhs] || factors == [rhs, lhs]).then_some(())
}

fn body(cx: &mut Interpreter, step: ops::StructuredBody) -> Outcome {
    let op = subject(cx, step.0)?;
    let (block, inputs) = (op.body(cx), op.inputs(cx).len());
    let (holds, what) = if let Some(position) = step.reduction_position(cx) {
        let init = usize::try_from(position).ok().filter(|&init| init < op.inits(cx).len());
        (
            init.is_some_and(|init| dependence::combiner(cx, op, init).is_some()),
            "a reduction with one combiner",
        )
    } else if step.passthrough(cx) {
        (cx.yielded(block) == &cx.arguments(block)[..inputs], "a passthrough")
    } else if let Some([combine, reduce]) = step.contraction(cx).as_deref() {
        (is_contraction(cx, op, combine, reduce).is_some(), "that contraction")
    } else {
        let is_scalar_work = |inner: Op| {
            cx.has_trait(inner, Trait::Elementwise)
                || (interfaces::is_pure(cx, inner) && cx.regions(inner).is_empty())
                || cx.next_op(inner).is_none()
        };
        let maps = op.maps(cx);
        let is_pointwise = maps.iter().all(|map| map.is_projected_permutation())
            && maps[inputs..].iter().all(|map| map.is_permutation());
        (op.is_all_parallel(cx) && is_pointwise && cx.ops(block).all(is_scalar_work), "elementwise")
    };
    if holds { Ok(()) } else { Err(mismatch(cx, op.0, format!("the body is not {what}"))) }
}

fn dims(cx: &mut Interpreter, step: ops::StructuredDim) -> Outcome {
    let op = subject(cx, step.0)?;
    let (iterators, extents) = (op.iterators(cx), op.first_extents(cx));
    let chosen = Positions::new(step.raw_dim_list(cx), step.is_inverted(cx), step.is_all(cx))
        .among(iterators.len())?;
    for (wanted, kind) in
        [(step.parallel(cx), IteratorType::Parallel), (step.reduction(cx), IteratorType::Reduction)]
    {
        if let Some(dim) = chosen.iter().find(|&&dim| wanted && iterators[dim] != kind) {
            return Err(mismatch(
                cx,
                op.0,
                format!("expects dimension #{dim} to be {}", kind.name()),
            ));
        }
    }
    if let Some(result) = step.result(cx) {
        cx.bind_ints(result, chosen.into_iter().map(|dim| extents[dim]));
    }
    Ok(())
}

fn count(cx: &mut Interpreter, step: Op, of: fn(Structured, &Ir) -> usize) -> Outcome {
    let number = of(subject(cx, step)?, cx);
    cx.bind_ints(cx.result(step, 0), [number as i64]);
    Ok(())
}

/// Checks and captures some of the inputs (`group` 0) or of the inits (1).
fn operands(
    cx: &mut Interpreter,
    step: Op,
    group: usize,
    positions: Positions,
    permutation: bool,
    projected: bool,
) -> Outcome {
    let op = subject(cx, step)?;
    let (range, maps) = (cx.operand_group_range(op.0, group), op.maps(cx));
    let (result, mut found) = (cx.results(step).first().copied(), Vec::new());
    for at in positions.among(range.len())? {
        let (value, map) = (cx.operand(op.0, range.start + at), maps[range.start + at]);
        if (permutation && !map.is_permutation()) || (projected && !map.is_projected_permutation())
        {
            let wanted = if permutation { "a permutation" } else { "a projected permutation" };
            return Err(mismatch(
                cx,
                op.0,
                format!("the indexing map for operand #{at} is not {wanted}"),
            ));
        }
        found.push(match result.and_then(|result| HandleType::of(cx.ty(result))) {
            Some(HandleType::Maps) => Entity::Param(Attr::map(map)),
            Some(HandleType::Ops(_)) => cx
                .defining_op(value)
                .ok_or_else(|| {
                    mismatch(cx, op.0, format!("operand #{at} is not produced by an operation"))
                })?
                .into(),
            _ => value.into(),
        });
    }
    cx.bind_all(step, vec![found]);
    Ok(())
}

fn result(cx: &mut Interpreter, step: ops::StructuredResult) -> Outcome {
    let (op, position) = (subject(cx, step.0)?.0, step.position(cx));
    let (results, at) = (
        cx.results(op),
        if position < 0 { position.saturating_add(cx.results(op).len() as i64) } else { position },
    );
    let value = usize::try_from(at).ok().and_then(|at| results.get(at).copied());
    let value = value.ok_or_else(|| {
        mismatch(cx, op, format!("position {position} overflows the number of results"))
    })?;
    let mut users = cx.users(value);
    let found: Entity = match (step.any(cx) || step.single(cx)).then(|| users.next()) {
        None => value.into(),
        Some(None) => return Err(mismatch(cx, op, format!("no users of the result #{position}"))),
        Some(Some(_)) if step.single(cx) && users.next().is_some() => {
            return Err(mismatch(cx, op, "more than one result user with single user requested"));
        }
        Some(Some(user)) => user.into(),
    };
    drop(users);
    cx.bind(step.result(cx), [found]);
    Ok(())
}

fn bitwidth(cx: &mut Interpreter, step: ops::StructuredElementalBitwidth) -> Outcome {
    let [value] = cx.payload_values(step.operand_handle(cx))[..] else {
        return Err(Failure::definite("requires the operand handle to list exactly one value"));
    };
    let ty = cx.ty(value);
    let bits = ty.element().bits().filter(|_| !ty.element().is_index());
    let bits = bits.ok_or_else(|| {
        Failure::silenceable(format!("unsupported type for bitwidth extraction: {ty}"))
    })?;
    cx.bind_ints(step.result(cx), [bits.into()]);
    Ok(())
}

fn bind_lists(cx: &mut Interpreter, step: Op, lists: impl IntoIterator<Item = Vec<usize>>) {
    for (result, list) in cx.results(step).to_vec().into_iter().zip(lists) {
        cx.bind_ints(result, list.into_iter().map(|number| number as i64));
    }
}

fn classify_contraction(
    cx: &mut Interpreter,
    step: ops::StructuredClassifyContractionDims,
) -> Outcome {
    let op = subject(cx, step.0)?;
    let dims = op
        .contraction_dims(cx)
        .ok_or_else(|| mismatch(cx, op.0, "could not infer contraction dimensions"))?;
    bind_lists(cx, step.0, [dims.batch, dims.m, dims.n, dims.k]);
    Ok(())
}

fn classify_convolution(
    cx: &mut Interpreter,
    step: ops::StructuredClassifyConvolutionDims,
) -> Outcome {
    let op = subject(cx, step.0)?;
    let mut dims = ConvolutionDims::of(cx, op)
        .ok_or_else(|| mismatch(cx, op.0, "could not infer convolution dimensions"))?;
    dims.windows.sort_by_key(|window| window.image);
    let (images, strides) =
        dims.windows.iter().map(|window| (window.image, window.stride as usize)).unzip();
    dims.windows.sort_by_key(|window| window.filter);
    let (filters, dilations) =
        dims.windows.iter().map(|window| (window.filter, window.dilation as usize)).unzip();
    bind_lists(
        cx,
        step.0,
        [
            dims.batch,
            images,
            dims.output_channel,
            filters,
            dims.input_channel,
            dims.depth,
            strides,
            dilations,
        ],
    );
    Ok(())
}
