//! Loops, choices and branches.
//!
//! A loop that updates a tensor in place no longer carries it, and a choice whose regions all
//! yield one buffer no longer returns it. So a buffer can be traced to where it was allocated.

use tilewright_ir::dialects::{arith, memref, scf};
use tilewright_ir::interfaces::{Loop, trip_count};
use tilewright_ir::{Block, Diagnostic, Ir, Op, Type, Use, Value};

use super::rotation::{self, Moved};
use crate::Layout;
use crate::buffers::{are_same, before_reshapes, buffer_type, common_type};
use crate::convert::{Converted, Converter};
use crate::interface::{Access, Query, Relation, Rule};
use crate::report::Reason;
use tilewright_transforms::emit;

pub(super) const LOOP: Rule = Rule { converts_regions: true, ..Rule::new(carried, convert_loop) };

pub(super) const FORALL: Rule = Rule {
    converts_regions: true,
    ..Rule::new(
        |query, at| Access::update(query.ir.result(at.op, init_number(query.ir, at)), true),
        convert_forall,
    )
};

pub(super) const WHILE: Rule =
    Rule { converts_regions: true, ..Rule::new(carried_by_while, convert_while) };

pub(super) const CHOICE: Rule = Rule::reading(convert_choice);

/// The terminator of a choice. Its parent rewrites it.
pub(super) const CHOSEN: Rule = Rule::new(
    |query, at| {
        let result = query.ir.parent_op(at.op).map(|choice| query.ir.result(choice, at.operand));
        let aliases = result.into_iter().map(|result| (result, Relation::Same)).collect();
        Access { aliases, pinned: true, ..Access::read() }
    },
    |_, _| Ok(()),
);

/// The terminator of a loop or a function. Its parent rewrites it.
pub(super) const HANDED_ON: Rule =
    Rule::new(|_, _| Access { pinned: true, ..Access::read() }, |_, _| Ok(()));

pub(super) const SELECT: Rule = Rule::new(
    |query, at| Access { reads: true, ..Access::view(query.ir.result(at.op, 0), Relation::Same) },
    |cx, op| {
        let (condition, choices) = (cx.rw.operand(op, 0), [cx.operand(op, 1), cx.operand(op, 2)]);
        let ty = common_type_of(cx, &choices)?;
        let [a, b] = choices.map(|buffer| emit::cast(cx.rw, buffer, ty));
        let chosen = arith::Select::build(cx.rw, ty, condition, a, b).result(cx.rw);
        cx.replace(op, &[chosen])
    },
);

pub(super) const BRANCH: Rule = Rule::new(
    |query, at| {
        let aliases =
            receiver(query.ir, at).into_iter().map(|argument| (argument, Relation::Unknown));
        Access { aliases: aliases.collect(), pinned: true, ..Access::read() }
    },
    |cx, op| {
        for operand in 0..cx.rw.operands(op).len() {
            if let Some(argument) = receiver(cx.rw, Use { op, operand }) {
                hand_over(cx, op, operand, cx.rw.ty(argument))?;
            }
        }
        Ok(())
    },
);

/// The block argument that an operand of a branch becomes. They are its last operands, in order.
fn receiver(ir: &Ir, at: Use) -> Option<Value> {
    let mut arguments = ir.successors(at.op).iter().flat_map(|&block| ir.arguments(block));
    arguments.nth_back(ir.operands(at.op).len() - 1 - at.operand).copied()
}

/// Makes an operand of a terminator its buffer, as the type `ty`.
pub(super) fn hand_over(cx: &mut Converter, terminator: Op, operand: usize, ty: Type) -> Converted {
    if ty.is_memref() {
        let buffer = cx.operand(terminator, operand);
        cx.rw.before(terminator);
        let buffer = cx.coerce(buffer, ty)?;
        cx.rw.set_operand(terminator, operand, buffer);
    }
    Ok(())
}

pub(super) fn common_type_of(cx: &Converter, buffers: &[Value]) -> Converted<Type> {
    let types = cx.rw.types(buffers);
    let common = types.iter().copied().reduce(common_type);
    common.filter(|common| types.iter().all(|ty| ty.space() == common.space())).ok_or_else(|| {
        Diagnostic::error(cx.rw.loc, "the buffers that meet here are in different memory spaces")
    })
}

/// The inits of a loop are its last operands.
fn init_number(ir: &Ir, at: Use) -> usize {
    at.operand + ir.results(at.op).len() - ir.operands(at.op).len()
}

fn init_buffers(cx: &mut Converter, op: Op) -> Vec<Value> {
    let mut operands = cx.operands(op);
    operands.split_off(operands.len() - cx.rw.results(op).len())
}

fn carried(query: &Query, at: Use) -> Access {
    let (ir, looped, number) = (query.ir, Loop(at.op), init_number(query.ir, at));
    let (argument, yielded) = (looped.carried(ir)[number], ir.yielded(looped.body(ir))[number]);
    let surely_runs = looped.ranges(ir).is_some_and(|ranges| trip_count(ranges[0]) > Some(0));
    let aliases = vec![(ir.result(at.op, number), Relation::Carried(vec![(argument, yielded)]))];
    Access {
        reads: !surely_runs || (query.is_read)(argument),
        writes: true,
        aliases,
        ..Access::default()
    }
}

/// What becomes of one value that a loop carries.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Carry {
    /// It is no tensor.
    AsBefore,
    /// It stays in its first buffer, and is copied back there if need be.
    InPlace { is_equivalent: bool },
    /// Each iteration hands a buffer to the next.
    Buffer,
}

/// The type in which a loop carries buffers, of which the first is `init` and the others dense.
fn carried_type(init: Type) -> Type {
    common_type(init, buffer_type(init, Layout::Identity, init.space()))
}

/// Makes an operand of a loop's terminator a buffer that nothing outside the next iteration sees.
fn yield_own_buffer(
    cx: &mut Converter,
    terminator: Op,
    operand: usize,
    is_equivalent: bool,
) -> Converted {
    let (buffer, body) = (cx.operand(terminator, operand), cx.rw.parent_block(terminator));
    let source = before_reshapes(cx.rw, buffer);
    let is_fresh = cx.rw.defined_by::<memref::Alloc>(source).is_some()
        && cx.rw.defining_block(source) == body
        && cx.rw.operands(terminator)[..operand]
            .iter()
            .all(|&other| before_reshapes(cx.rw, other) != source);
    cx.rw.before(terminator);
    let own = match is_equivalent || is_fresh {
        true => buffer,
        false => cx.duplicate(buffer, "the next iteration may write the yielded tensor")?,
    };
    cx.rw.set_operand(terminator, operand, own);
    Ok(())
}

fn terminator_of(cx: &Converter, block: Block) -> Converted<Op> {
    cx.rw.last_op(block).ok_or_else(|| Diagnostic::error(cx.rw.loc, "a block has no terminator"))
}

fn convert_loop(cx: &mut Converter, op: Op) -> Converted {
    let (looped, body) = (Loop(op), Loop(op).body(cx.rw));
    let (arguments, terminator) = (looped.carried(cx.rw).to_vec(), terminator_of(cx, body)?);
    let carry = |(&argument, &yielded): (&Value, &Value)| {
        let (ty, is_equivalent) =
            (cx.rw.ty(argument), cx.decisions.are_equivalent(argument, yielded));
        let keeps_shape = ty.is_static() || cx.decisions.have_same_shape(argument, yielded);
        match ty.is_tensor() {
            false => Carry::AsBefore,
            true if is_equivalent || (cx.options.copies_yields_back && keeps_shape) => {
                Carry::InPlace { is_equivalent }
            }
            true => Carry::Buffer,
        }
    };
    let carries: Vec<Carry> = arguments.iter().zip(cx.rw.yielded(body)).map(carry).collect();
    let mut inits = init_buffers(cx, op);
    for (number, &argument) in arguments.iter().enumerate() {
        match carries[number] {
            Carry::AsBefore => {}
            Carry::InPlace { .. } => cx.stand_in(argument, inits[number]),
            Carry::Buffer => {
                let ty = carried_type(cx.rw.ty(inits[number]));
                inits[number] = emit::cast(cx.rw.before(op), inits[number], ty);
                cx.retype(argument, ty);
            }
        }
    }
    cx.convert_region(cx.rw.regions(op)[0])?;

    let mut moved = Vec::new();
    for (number, &carry) in carries.iter().enumerate() {
        match carry {
            Carry::AsBefore => {}
            Carry::Buffer => {
                yield_own_buffer(cx, terminator, number, false)?;
                hand_over(cx, terminator, number, cx.rw.ty(inits[number]))?;
            }
            Carry::InPlace { is_equivalent } => {
                let (init, yielded) = (inits[number], cx.operand(terminator, number));
                let is_needed = cx.rw.is_used(cx.rw.result(op, number));
                if !are_same(cx.rw, yielded, init) {
                    moved.push((Moved { init, yielded, is_needed }, is_equivalent));
                }
            }
        }
    }
    let rotated: Vec<_> = moved.iter().map(|entry| entry.0).collect();
    let rotates = cx.options.copies_yields_back
        && cx.rw.is::<scf::For>(op)
        && !carries.contains(&Carry::Buffer)
        && rotation::can_rotate(cx.rw, op, &rotated);
    if !rotates {
        copy_yields_back(cx, terminator, &moved, &inits)?;
    }

    let dropped: Vec<bool> =
        carries.iter().map(|carry| matches!(carry, Carry::InPlace { .. })).collect();
    let yielded = kept(cx.rw.operands(terminator), &dropped);
    cx.rw.set_operands(terminator, &yielded);
    drop_carried(cx, op, &inits, &dropped)?;
    match cx.rw.block_owner(body).filter(|_| rotates) {
        Some(twin) => rotation::rotate(cx, twin, &rotated),
        None => Ok(()),
    }
}

/// `moved` says of each whether it is equivalent to its iteration argument. All are read before any
/// is overwritten, since one may be yielded in the place of another.
fn copy_yields_back(
    cx: &mut Converter,
    terminator: Op,
    moved: &[(Moved, bool)],
    inits: &[Value],
) -> Converted {
    let (looped, mut copies) = (cx.rw.parent_op(terminator).expect("a loop"), Vec::new());
    cx.rw.before(terminator);
    for &(Moved { init, mut yielded, .. }, is_equivalent) in moved {
        if !is_equivalent && !is_apart(cx.rw, yielded, looped, inits) {
            yielded =
                cx.duplicate(yielded, "the yielded tensor may overlap the one that it replaces")?;
        }
        copies.push((yielded, init));
    }
    let reason =
        Reason::Stated("the yielded tensor is not in the buffer of its iteration argument");
    copies.into_iter().for_each(|(yielded, init)| cx.copy(yielded, init, reason));
    Ok(())
}

/// Whether `buffer` is evidently a view of memory that the loop `op` does not carry.
fn is_apart(ir: &Ir, mut buffer: Value, op: Op, inits: &[Value]) -> bool {
    while let Some(view) = ir.defined_by::<memref::Subview>(before_reshapes(ir, buffer)) {
        buffer = view.source(ir);
    }
    let source = before_reshapes(ir, buffer);
    let is_new =
        ir.defined_by::<memref::Alloc>(source).is_some() && ir.is_defined_inside(source, op);
    (is_new || ir.defined_by::<memref::GetGlobal>(source).is_some()) && !inits.contains(&source)
}

fn kept<T: Copy>(items: &[T], dropped: &[bool]) -> Vec<T> {
    items.iter().zip(dropped).filter(|entry| !entry.1).map(|entry| *entry.0).collect()
}

/// Replaces a loop by one that starts from `inits` and no longer carries the `dropped` ones.
fn drop_carried(cx: &mut Converter, op: Op, inits: &[Value], dropped: &[bool]) -> Converted {
    let body = cx.rw.body(op);
    let first = cx.rw.arguments(body).len() - inits.len();
    cx.rw.erase_arguments(body, |at| at >= first && dropped[at - first]);
    let remaining = kept(inits, dropped);
    let types = cx.rw.types(&remaining);
    let twin = cx.rebuild(op, |new| {
        new.operands.truncate(new.operands.len() - inits.len());
        new.operands.extend_from_slice(&remaining);
        new.result_types = types.into();
        if let Some(last) = new.segments.last_mut() {
            *last = remaining.len() as u32;
        }
    });
    let forwarded = inits.iter().zip(dropped).map(|(&init, &dropped)| dropped.then_some(init));
    replace_forwarding(cx, op, twin, forwarded.collect())
}

/// Each result of `op` is its forwarded buffer, or else the next result of `twin`.
fn replace_forwarding(
    cx: &mut Converter,
    op: Op,
    twin: Op,
    forwarded: Vec<Option<Value>>,
) -> Converted {
    let mut results = cx.rw.results(twin).iter().copied();
    let buffers: Vec<Value> =
        forwarded.into_iter().filter_map(|buffer| buffer.or_else(|| results.next())).collect();
    cx.replace(op, &buffers)
}

fn convert_forall(cx: &mut Converter, op: Op) -> Converted {
    let inits = init_buffers(cx, op);
    for (argument, &init) in Loop(op).carried(cx.rw).to_vec().into_iter().zip(&inits) {
        cx.stand_in(argument, init);
    }
    cx.convert_region(cx.rw.regions(op)[0])?;
    drop_carried(cx, op, &inits, &vec![true; inits.len()])
}

/// For one position of a `while`: the two block arguments, each with what is yielded for it.
fn while_pairs(ir: &Ir, op: Op, number: usize) -> [Option<(Value, Value)>; 2] {
    [(0, 1), (1, 0)].map(|(region, skipped)| {
        let block = ir.entry_block(ir.regions(op)[region])?;
        Some((*ir.arguments(block).get(number)?, *ir.yielded(block).get(number + skipped)?))
    })
}

fn carried_by_while(query: &Query, at: Use) -> Access {
    let result =
        query.ir.results(at.op).get(at.operand).filter(|&&result| query.ir.ty(result).is_tensor());
    let pairs: Vec<_> = while_pairs(query.ir, at.op, at.operand).into_iter().flatten().collect();
    let aliases = result.map(|&result| (result, Relation::Carried(pairs))).into_iter().collect();
    Access { aliases, writes: true, ..Access::read() }
}

fn convert_while(cx: &mut Converter, op: Op) -> Converted {
    let looped = scf::While(op);
    let regions = [looped.before(cx.rw), looped.after(cx.rw)];
    let blocks = regions.map(|region| cx.rw.blocks(region)[0]);
    let count = cx.rw.operands(op).len().max(cx.rw.results(op).len());
    let in_place =
        |pair: Option<(Value, Value)>| pair.is_some_and(|(a, b)| cx.decisions.are_equivalent(a, b));
    let in_place: Vec<[bool; 2]> =
        (0..count).map(|number| while_pairs(cx.rw, op, number).map(in_place)).collect();
    for (number, argument) in cx.rw.arguments(blocks[0]).to_vec().into_iter().enumerate() {
        if cx.rw.ty(argument).is_tensor() {
            let init = cx.operand(op, number);
            let ty = carried_type(cx.rw.ty(init));
            hand_over(cx, op, number, ty)?;
            cx.retype(argument, ty);
        }
    }
    for (side, skipped) in [(0, 1), (1, 0)] {
        cx.convert_region(regions[side])?;
        let terminator = terminator_of(cx, blocks[side])?;
        for (number, receiver) in cx.rw.arguments(blocks[1 - side]).to_vec().into_iter().enumerate()
        {
            let operand = number + skipped;
            if cx.rw.ty(cx.rw.operand(terminator, operand)).is_tensor() {
                yield_own_buffer(cx, terminator, operand, in_place[number][side])?;
                if side == 0 {
                    cx.retype(receiver, cx.rw.ty(cx.rw.operand(terminator, operand)));
                    cx.retype(cx.rw.result(op, number), cx.rw.ty(receiver));
                }
                hand_over(cx, terminator, operand, cx.rw.ty(receiver))?;
            }
        }
    }
    Ok(())
}

fn convert_choice(cx: &mut Converter, op: Op) -> Converted {
    let blocks = cx.rw.regions(op).iter().flat_map(|&region| cx.rw.blocks(region));
    let exits: Vec<Op> = blocks
        .filter_map(|&block| cx.rw.last_op(block))
        .filter(|&last| cx.rw.successors(last).is_empty())
        .collect();
    let (mut forwarded, mut types) = (Vec::new(), cx.rw.types(cx.rw.results(op)));
    for (number, ty) in types.iter_mut().enumerate() {
        let buffers: Vec<Value> = exits.iter().map(|&exit| cx.operand(exit, number)).collect();
        let is_everywhere = |&first: &Value| {
            !cx.rw.is_defined_inside(first, op)
                && buffers.iter().all(|&buffer| are_same(cx.rw, buffer, first))
        };
        forwarded.push(buffers.iter().copied().find(is_everywhere).filter(|_| ty.is_tensor()));
        if ty.is_tensor() && forwarded[number].is_none() {
            *ty = common_type_of(cx, &buffers)?;
            exits.iter().try_for_each(|&exit| hand_over(cx, exit, number, *ty))?;
        }
    }
    let dropped: Vec<bool> = forwarded.iter().map(Option::is_some).collect();
    for exit in exits {
        let yielded = kept(cx.rw.operands(exit), &dropped);
        cx.rw.set_operands(exit, &yielded);
    }
    let twin = cx.rebuild(op, |new| new.result_types = kept(&types, &dropped).into());
    replace_forwarding(cx, op, twin, forwarded)
}
