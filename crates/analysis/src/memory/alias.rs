//! Whether two memrefs may lie in one allocation.
//!
//! Each is followed back through views, selects, branches, loops and calls to the places where it
//! may have come from. Two parameters of a function are compared at each of its calls.

use super::{is_view, root};
use rustc_hash::FxHashSet;
use tilewright_ir::dialects::{affine, arith, bufferization, func, gpu, memref, scf};
use tilewright_ir::interfaces::{Loop, resolve_symbol};
use tilewright_ir::{Attr, Block, Ir, Op, Rewriter, Trait, Value, ValueDef, match_op};

/// On a function: whether its memref parameters share no memory with each other or with a global.
/// Without it, that is worked out from the function's calls.
const DISTINCT_ARGUMENTS: &str = "tw.distinct_arguments";

/// How many calls deep a buffer is followed, which also ends recursion.
const CALL_DEPTH: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// Memory that no other origin has. The value is its first name.
    Own(Value),
    Global(&'static str),
    Parameter {
        function: Op,
        position: usize,
    },
    Unknown,
}

pub fn may_alias(ir: &Ir, a: Value, b: Value) -> bool {
    let (a, b) = (root(ir, a), root(ir, b));
    if a == b {
        return true;
    }
    let promise = |buffer| ir.defined_by::<memref::DistinctObjects>(buffer).map(|op| op.0);
    if promise(a).is_some() && promise(a) == promise(b) {
        return false;
    }
    any_meet(ir, &origins(ir, a, CALL_DEPTH), &origins(ir, b, CALL_DEPTH), CALL_DEPTH)
}

/// Whether `buffer` can only be memory that an op within `scope` has made.
pub fn is_made_within(ir: &Ir, buffer: Value, scope: Op) -> bool {
    let is_inside = |origin: &Origin| match *origin {
        Origin::Own(made) => ir.is_defined_inside(made, scope),
        _ => false,
    };
    origins(ir, buffer, CALL_DEPTH).iter().all(is_inside)
}

/// Records that all callers of `function` pass distinct buffers.
pub fn mark_distinct_arguments(rw: &mut Rewriter, function: Op) {
    rw.set_attr(function, DISTINCT_ARGUMENTS, Some(Attr::bool(true)));
}

/// Records for each function of `module` what its calls pass, so that later questions need not
/// look for them. No call may be added afterwards.
pub fn settle_arguments(rw: &mut Rewriter, module: Op) {
    for function in rw.preorder(module) {
        if rw.is::<func::Func>(function) {
            let distinct = calls_of(rw, function)
                .is_some_and(|calls| calls.iter().all(|&call| passes_distinct_buffers(rw, call)));
            rw.set_attr(function, DISTINCT_ARGUMENTS, Some(Attr::bool(distinct)));
        }
    }
}

fn passes_distinct_buffers(ir: &Ir, call: Op) -> bool {
    let buffers = memrefs(ir, ir.operands(call));
    buffers.iter().enumerate().all(|(at, &buffer)| {
        let is_own = |origin: &Origin| match *origin {
            Origin::Own(_) => true,
            Origin::Parameter { function, .. } => {
                calls_of(ir, function).is_some_and(|calls| calls.is_empty())
            }
            Origin::Global(_) | Origin::Unknown => false,
        };
        origins(ir, buffer, CALL_DEPTH).iter().all(is_own)
            && buffers[..at].iter().all(|&other| !may_alias(ir, buffer, other))
    })
}

fn any_meet(ir: &Ir, first: &[Origin], second: &[Origin], depth: usize) -> bool {
    first.iter().any(|&a| second.iter().any(|&b| may_meet(ir, a, b, depth)))
}

fn may_meet(ir: &Ir, a: Origin, b: Origin, depth: usize) -> bool {
    match (a, b) {
        _ if a == b => true,
        (Origin::Unknown, _) | (_, Origin::Unknown) => true,
        (Origin::Own(_), _) | (_, Origin::Own(_)) | (Origin::Global(_), Origin::Global(_)) => false,
        (Origin::Parameter { function, .. }, _) | (_, Origin::Parameter { function, .. }) => {
            meet_in_a_call(ir, function, a, b, depth)
        }
    }
}

/// For parameters of `function`, or one of them and a global.
fn meet_in_a_call(ir: &Ir, function: Op, a: Origin, b: Origin, depth: usize) -> bool {
    if let Some(distinct) = ir.attr(function, DISTINCT_ARGUMENTS).and_then(|mark| mark.as_bool()) {
        return !distinct;
    }
    let Some(calls) = calls_of(ir, function) else { return true };
    calls.into_iter().any(|call| {
        let passed = |origin| match origin {
            Origin::Parameter { function: owner, position } if owner == function => {
                origins(ir, ir.operand(call, position), depth)
            }
            Origin::Parameter { .. } => vec![Origin::Unknown],
            other => vec![other],
        };
        depth == 0 || any_meet(ir, &passed(a), &passed(b), depth - 1)
    })
}

/// `None` if the function is taken as a value, and so may be called from anywhere.
fn calls_of(ir: &Ir, function: Op) -> Option<Vec<Op>> {
    let names_it = |op: Op, field: &str| {
        ir.attr(op, field).and_then(|name| resolve_symbol(ir, op, name)) == Some(function)
    };
    let mut calls = Vec::new();
    for op in ir.preorder(ir.ancestors(function).last()?) {
        if ir.is::<func::Call>(op) && names_it(op, "callee") {
            calls.push(op);
        } else if ir.is::<func::Constant>(op) && names_it(op, "value") {
            return None;
        }
    }
    Some(calls)
}

fn origins(ir: &Ir, buffer: Value, depth: usize) -> Vec<Origin> {
    let mut search = Search { ir, depth, pending: Vec::new(), found: Vec::new() };
    search.step(root(ir, buffer));
    let mut seen = FxHashSet::default();
    while let Some(next) = search.pending.pop() {
        if seen.insert(next) {
            search.step(next);
        }
    }
    search.found
}

struct Search<'ir> {
    ir: &'ir Ir,
    depth: usize,
    pending: Vec<Value>,
    found: Vec<Origin>,
}

impl Search<'_> {
    fn step(&mut self, buffer: Value) {
        match self.ir.def(buffer) {
            ValueDef::Result(op, position) => self.result(buffer, op, position as usize),
            ValueDef::Argument(block, position) => self.argument(buffer, block, position as usize),
        }
    }

    fn result(&mut self, buffer: Value, op: Op, position: usize) {
        let ir = self.ir;
        match_op!(ir, op, {
            memref::GetGlobal(global) => self.found.push(Origin::Global(global.name(ir))),
            memref::DistinctObjects(_) => self.pending.push(ir.operand(op, position)),
            arith::Select(select) => self.pending.extend([select.true_value(ir), select.false_value(ir)]),
            bufferization::ToBuffer(wrapper) => match ir.defined_by::<bufferization::ToTensor>(wrapper.tensor(ir)) {
                Some(inverse) => self.pending.push(inverse.buffer(ir)),
                None => self.found.push(Origin::Own(wrapper.tensor(ir))),
            },
            func::Call(_) => self.returned(op, position),
            scf::For(_) => self.carried(Loop(op), position),
            affine::For(_) => self.carried(Loop(op), position),
            scf::If(_) => self.pending.extend(exits(ir, op).map(|exit| ir.operand(exit, position))),
            _ => if is_view(ir, op) {
                self.pending.push(ir.operand(op, 0));
            } else if ir.has_trait(op, Trait::Allocates) {
                self.found.push(Origin::Own(buffer));
            } else {
                self.handed_on(op);
            }
        });
    }

    fn argument(&mut self, buffer: Value, block: Block, position: usize) {
        let ir = self.ir;
        let Some(owner) = ir.block_owner(block) else { return self.found.push(Origin::Unknown) };
        let is_entry = ir.parent_region(block).and_then(|r| ir.entry_block(r)) == Some(block);
        if !is_entry {
            let jumps = exits(ir, owner).filter(|&exit| ir.successors(exit).contains(&block));
            self.pending.extend(jumps.flat_map(|jump| memrefs(ir, ir.operands(jump))));
        } else if ir.is::<func::Func>(owner) {
            self.found.push(Origin::Parameter { function: owner, position });
        } else if ir.is::<gpu::Launch>(owner) {
            self.found.push(Origin::Own(buffer));
        } else if ir.is::<scf::For>(owner) || ir.is::<affine::For>(owner) {
            self.carried(Loop(owner), position - 1);
        } else {
            self.handed_on(owner);
        }
    }

    fn carried(&mut self, looped: Loop, position: usize) {
        let ir = self.ir;
        self.pending.extend([looped.inits(ir)[position], ir.yielded(looped.body(ir))[position]]);
    }

    /// Other control flow may give any buffer that it takes, or that one of its blocks ends with.
    fn handed_on(&mut self, op: Op) {
        let ir = self.ir;
        if !ir.has_trait(op, Trait::RecursiveEffects) {
            return self.found.push(Origin::Unknown);
        }
        let givers = exits(ir, op).chain([op]);
        self.pending.extend(givers.flat_map(|giver| memrefs(ir, ir.operands(giver))));
    }

    fn returned(&mut self, call: Op, position: usize) {
        let ir = self.ir;
        let callee = ir.attr(call, "callee").and_then(|name| resolve_symbol(ir, call, name));
        let is_open = |&callee: &Op| self.depth > 0 && ir.children(callee).next().is_some();
        let Some(callee) = callee.filter(is_open) else { return self.found.push(Origin::Unknown) };
        for exit in exits(ir, callee).filter(|&exit| ir.is::<func::Return>(exit)) {
            for origin in origins(ir, ir.operand(exit, position), self.depth - 1) {
                match origin {
                    // Each call makes its own, which several of its results may show.
                    Origin::Own(_) => self.found.push(Origin::Own(ir.result(call, 0))),
                    Origin::Parameter { position, .. } => {
                        self.pending.push(ir.operand(call, position));
                    }
                    other => self.found.push(other),
                }
            }
        }
    }
}

/// The last op of each block of `op`.
fn exits(ir: &Ir, op: Op) -> impl Iterator<Item = Op> + '_ {
    let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
    blocks.filter_map(|&block| ir.last_op(block))
}

fn memrefs(ir: &Ir, values: &[Value]) -> Vec<Value> {
    values.iter().copied().filter(|&value| ir.ty(value).is_memref()).collect()
}
