//! Frees every buffer at the end of the block that owns it, for `--buffer-deallocation-pipeline`.
//!
//! A block owns what it allocates, what its calls return, and what is handed to it. Each yielded
//! buffer travels with an `i1` that says whether its ownership does too. A function returns only
//! buffers that it owns, and never owns its arguments. What is known here needs no code; for the
//! rest, addresses are compared at run time. `run` does not use this: see `lower`.

use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::{affine, bufferization, func, memref, scf};
use tilewright_ir::{Attr, Block, Diagnostic, Ir, Mixed, NewOp, Op, OpKind, Rewriter, Type, Value};

use super::Layout;
use super::buffers::{aliases_of, buffer_type};
use tilewright_analysis::memory;
use tilewright_transforms::emit;

/// The ops that hand buffers to their regions, and take them back, by position.
const HANDING: [OpKind; 8] = [
    scf::For::KIND,
    scf::While::KIND,
    scf::If::KIND,
    scf::IndexSwitch::KIND,
    scf::ExecuteRegion::KIND,
    affine::For::KIND,
    affine::If::KIND,
    memref::AllocaScope::KIND,
];

/// A truth that is known now, or only at run time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flag {
    Known(bool),
    Computed(Value),
}

impl Flag {
    fn value(self, rw: &mut Rewriter) -> Value {
        match self {
            Self::Known(truth) => emit::constant(rw, Attr::bool(truth)),
            Self::Computed(value) => value,
        }
    }

    fn or(self, rw: &mut Rewriter, other: Self) -> Self {
        self.combine(rw, other, true, arith::OrI::KIND)
    }

    fn and(self, rw: &mut Rewriter, other: Self) -> Self {
        self.combine(rw, other, false, arith::AndI::KIND)
    }

    /// `decisive` is the operand that settles the result by itself.
    fn combine(self, rw: &mut Rewriter, other: Self, decisive: bool, kind: OpKind) -> Self {
        match (self, other) {
            (Self::Known(truth), rest) | (rest, Self::Known(truth)) => {
                if truth == decisive {
                    Self::Known(truth)
                } else {
                    rest
                }
            }
            (Self::Computed(a), Self::Computed(b)) => {
                Self::Computed(emit::arithmetic(rw, kind, &[a, b]))
            }
        }
    }

    fn not(self, rw: &mut Rewriter) -> Self {
        match self {
            Self::Known(truth) => Self::Known(!truth),
            Self::Computed(value) => {
                let yes = Self::Known(true).value(rw);
                Self::Computed(emit::arithmetic(rw, arith::XOrI::KIND, &[value, yes]))
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Owned {
    buffer: Value,
    when: Flag,
    /// Buffers with different numbers are never owned together. Those of one op may be the same.
    group: Option<Op>,
}

/// Frees the buffers of every function in `root` that the program does not free itself.
pub fn deallocate(rw: &mut Rewriter, root: Op) -> Result<(), Diagnostic> {
    let functions: Vec<Op> =
        rw.preorder(root).into_iter().filter(|&op| rw.is::<func::Func>(op)).collect();
    functions.iter().try_for_each(|&function| check(rw, function))?;
    functions.into_iter().for_each(|function| free_in_regions(rw, function));
    Ok(())
}

/// Only the entry of a region dominates all its exits, so other blocks must keep buffers to themselves.
fn check(ir: &Ir, function: Op) -> Result<(), Diagnostic> {
    for op in ir.preorder(function).into_iter().skip(1) {
        let Some(block) = ir.parent_block(op) else { continue };
        let yields_buffer = |&region: &_| {
            ir.blocks(region).iter().any(|&block| memrefs(ir, ir.yielded(block)).next().is_some())
        };
        let is_entry =
            ir.parent_region(block).and_then(|region| ir.entry_block(region)) == Some(block);
        let leaves_block = |buffer: Value| {
            let mut users = aliases_of(ir, buffer).into_iter().flat_map(|alias| ir.users(alias));
            users.any(|user| {
                ir.ancestor_in(user, block).is_none_or(|user| !ir.successors(user).is_empty())
            })
        };
        let reason = if ir.regions(op).iter().any(yields_buffer) && !HANDING.contains(&ir.kind(op))
        {
            format!(
                "it is not known what `{}` does with the buffers that its regions yield",
                ir.name(op)
            )
        } else if !is_entry
            && (allocates(ir, op) || HANDING.contains(&ir.kind(op)))
            && memrefs(ir, ir.results(op)).any(leaves_block)
        {
            "a buffer that is made after a `cf` branch is used beyond its block".to_owned()
        } else {
            continue;
        };
        return Err(Diagnostic::error(ir.loc(op), format!("cannot free buffers: {reason}"))
            .help("use `scf` ops for this control flow"));
    }
    Ok(())
}

fn memrefs<'a>(ir: &'a Ir, values: &'a [Value]) -> impl Iterator<Item = Value> + 'a {
    values.iter().copied().filter(|&value| ir.ty(value).is_memref())
}

fn allocates(ir: &Ir, op: Op) -> bool {
    [memref::Alloc::KIND, memref::Realloc::KIND, bufferization::Clone::KIND, func::Call::KIND]
        .contains(&ir.kind(op))
}

fn is_freed_by_program(ir: &Ir, buffer: Value) -> bool {
    let frees = |user: Op| {
        [memref::Dealloc::KIND, memref::Realloc::KIND, bufferization::Dealloc::KIND]
            .contains(&ir.kind(user))
    };
    aliases_of(ir, buffer).into_iter().any(|alias| ir.users(alias).any(frees))
}

fn free_in_regions(rw: &mut Rewriter, op: Op) {
    let hands_over = HANDING.contains(&rw.kind(op));
    for region in rw.regions(op).to_vec() {
        let mut from_entry = Vec::new();
        for (number, block) in rw.blocks(region).to_vec().into_iter().enumerate() {
            let handed: Vec<Value> =
                memrefs(rw, rw.arguments(block)).filter(|_| hands_over && number == 0).collect();
            let receive = |buffer| Owned {
                buffer,
                when: Flag::Computed(rw.add_argument(block, Type::bool())),
                group: None,
            };
            let mut owned: Vec<Owned> = handed.into_iter().map(receive).collect();
            owned.extend(collect_owned(rw, block));
            let Some(terminator) = rw.last_op(block) else { continue };
            if number == 0 {
                from_entry = std::mem::take(&mut owned);
            }
            if rw.successors(terminator).is_empty() {
                owned.extend(&from_entry);
            }
            leave(rw.before(terminator), terminator, &owned, hands_over);
        }
    }
}

/// Frees what the regions of the ops in `block` own, and says what the block itself comes to own.
fn collect_owned(rw: &mut Rewriter, block: Block) -> Vec<Owned> {
    let mut owned = Vec::new();
    for op in rw.ops(block).filter(|&op| !rw.is::<func::Func>(op)).collect::<Vec<_>>() {
        free_in_regions(rw, op);
        if allocates(rw, op) {
            let buffers =
                memrefs(rw, rw.results(op)).filter(|&buffer| !is_freed_by_program(rw, buffer));
            owned.extend(buffers.map(|buffer| Owned {
                buffer,
                when: Flag::Known(true),
                group: Some(op),
            }));
        } else if HANDING.contains(&rw.kind(op)) {
            let count = rw.results(op).len();
            let twin = with_flags(rw, op);
            let (buffers, flags) = rw.results(twin).split_at(count);
            let received = memrefs(rw, buffers).zip(flags);
            owned.extend(received.map(|(buffer, &flag)| Owned {
                buffer,
                when: Flag::Computed(flag),
                group: Some(twin),
            }));
        }
    }
    owned
}

/// `op` with a flag for each buffer that it takes, all false, and one for each that it gives.
fn with_flags(rw: &mut Rewriter, op: Op) -> Op {
    let (taken, given) =
        (memrefs(rw, rw.operands(op)).count(), memrefs(rw, rw.results(op)).count());
    if taken + given == 0 {
        return op;
    }
    let (mut new, no) = (NewOp::like(rw, op), Flag::Known(false).value(rw.before(op)));
    new.operands.extend(std::iter::repeat_n(no, taken));
    new.segments.last_mut().into_iter().for_each(|inits| *inits += taken as u32);
    new.result_types.extend(std::iter::repeat_n(Type::bool(), given));
    let twin = super::convert::take_over_regions(rw, op, new);
    rw.replace_op_with(op, twin);
    twin
}

/// Whether `other` lies in the allocation of `owned`.
fn shares_memory(rw: &mut Rewriter, owned: Value, other: Value) -> Flag {
    let source = memory::root(rw, other);
    let is_new = |value| {
        rw.defining_op(value).is_some_and(|op| {
            allocates(rw, op) || rw.is::<memref::Alloca>(op) || rw.is::<memref::GetGlobal>(op)
        })
    };
    let is_older = rw.defining_op(owned).is_some_and(|op| rw.is_visible_at(source, op))
        || rw
            .defining_block(owned)
            .and_then(|block| rw.block_owner(block))
            .is_some_and(|op| rw.is_visible_at(source, op));
    if source == owned {
        return Flag::Known(true);
    }
    if is_older || (is_new(source) && rw.defining_op(source) != rw.defining_op(owned)) {
        return Flag::Known(false);
    }
    let [a, b] = [owned, other].map(|buffer| {
        memref::ExtractAlignedPointerAsIndex::build(rw, Type::index(), buffer).aligned_pointer(rw)
    });
    Flag::Computed(emit::compare(rw, a, CmpIPredicate::Eq, b))
}

/// Frees what is owned and not yielded, and hands on the ownership of what is.
fn leave(rw: &mut Rewriter, terminator: Op, owned: &[Owned], hands_over: bool) {
    let exits = rw.successors(terminator).is_empty();
    let yielded: Vec<usize> = (0..rw.operands(terminator).len())
        .filter(|&at| exits && rw.ty(rw.operand(terminator, at)).is_memref())
        .collect();
    let (mut flags, mut doomed) = (vec![Flag::Known(false); yielded.len()], Vec::new());
    for (number, entry) in owned.iter().enumerate() {
        let mut is_spared = Flag::Known(false);
        for (&at, flag) in yielded.iter().zip(&mut flags) {
            let is_yielded = shares_memory(rw, entry.buffer, rw.operand(terminator, at));
            let hands_on = entry.when.and(rw, is_yielded);
            (*flag, is_spared) = (flag.or(rw, hands_on), is_spared.or(rw, is_yielded));
        }
        for earlier in
            owned[..number].iter().rev().take_while(|earlier| earlier.group == entry.group)
        {
            let is_same = shares_memory(rw, earlier.buffer, entry.buffer).and(rw, earlier.when);
            is_spared = is_spared.or(rw, is_same);
        }
        doomed.push((entry.buffer, is_spared.not(rw).and(rw, entry.when)));
    }
    let mut operands = rw.operands(terminator).to_vec();
    for (at, flag) in yielded.into_iter().zip(flags) {
        if hands_over {
            operands.push(flag.value(rw));
        } else {
            operands[at] = owned_or_copied(rw, operands[at], flag);
        }
    }
    if operands != rw.operands(terminator) {
        rw.set_operands(terminator, &operands);
    }
    for (buffer, when) in doomed {
        let free = |rw: &mut Rewriter| {
            memref::Dealloc::build(rw, buffer);
            Vec::new()
        };
        match when {
            Flag::Known(false) => {}
            Flag::Known(true) => _ = free(rw),
            Flag::Computed(condition) => {
                _ = emit::if_else(rw, condition, &[], free, |_| Vec::new())
            }
        }
    }
}

fn owned_or_copied(rw: &mut Rewriter, buffer: Value, is_owned: Flag) -> Value {
    let ty = rw.ty(buffer);
    let copy = |rw: &mut Rewriter| {
        let dense = buffer_type(ty, Layout::Identity, ty.space());
        if ty.is_unranked() || !super::buffers::always_fits(dense, ty) {
            return vec![bufferization::Clone::build(rw, ty, buffer).output(rw)];
        }
        let sizes = emit::dims_as_typed(rw, buffer);
        let copy = memref::Alloc::build(rw, dense, &Mixed::split(&sizes).1, &[]).memref(rw);
        memref::Copy::build(rw, buffer, copy);
        vec![emit::cast(rw, copy, ty)]
    };
    match is_owned {
        Flag::Known(true) => buffer,
        Flag::Known(false) => copy(rw)[0],
        Flag::Computed(condition) => {
            emit::if_else(rw, condition, &[ty], |_| vec![buffer], copy).results(rw)[0]
        }
    }
}
