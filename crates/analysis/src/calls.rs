//! Which function calls which.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::dialects::func;
use tilewright_ir::interfaces::SymbolTables;
use tilewright_ir::{Ir, Op};

/// `entry`, and the functions that it may call.
pub fn reachable_functions(ir: &Ir, module: Op, entry: Op) -> FxHashSet<Op> {
    Calls::within(ir, module).reached_from(ir, [entry].into_iter()).into_iter().collect()
}

/// Which function each call, or reference to a function, means.
pub struct Calls {
    pub callees: FxHashMap<Op, Op>,
}

impl Calls {
    pub fn within(ir: &Ir, root: Op) -> Self {
        let mut symbols = SymbolTables::default();
        let mut resolve = |op: Op| {
            let name = if ir.is::<func::Call>(op) { "callee" } else { "value" };
            let refers = ir.is::<func::Call>(op) || ir.is::<func::Constant>(op);
            Some((op, symbols.resolve(ir, op, refers.then(|| ir.attr(op, name))??)?))
        };
        Self { callees: ir.preorder(root).into_iter().filter_map(&mut resolve).collect() }
    }

    /// The functions that `starts` reach, each after those that it calls, except within a cycle.
    fn reached_from(&self, ir: &Ir, starts: impl DoubleEndedIterator<Item = Op>) -> Vec<Op> {
        let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending: Vec<(Op, bool)> = starts.rev().map(|function| (function, false)).collect();
        while let Some((function, callees_done)) = pending.pop() {
            if callees_done {
                order.push(function);
            } else if seen.insert(function) {
                pending.push((function, true));
                let callees =
                    ops_in_scope(ir, function).into_iter().filter_map(|op| self.callees.get(&op));
                pending.extend(callees.map(|&callee| (callee, false)));
            }
        }
        order
    }

    /// The functions within `root`, in that order.
    pub fn callees_first(&self, ir: &Ir, root: Op) -> Vec<Op> {
        let functions = ir.preorder(root).into_iter().filter(|&op| ir.is::<func::Func>(op));
        let mut order = self.reached_from(ir, functions);
        order.retain(|&function| ir.contains(root, function));
        order
    }
}

/// `scope` and the ops in it, each before its children, without the functions that it holds.
pub fn ops_in_scope(ir: &Ir, scope: Op) -> Vec<Op> {
    let (mut ops, mut pending) = (Vec::new(), vec![scope]);
    while let Some(op) = pending.pop() {
        ops.push(op);
        let first_child = pending.len();
        pending.extend(ir.children(op).filter(|&child| !ir.is::<func::Func>(child)));
        pending[first_child..].reverse();
    }
    ops
}

/// An op of the program that calls `function`, or takes its address.
pub fn first_user(ir: &Ir, function: Op) -> Option<Op> {
    let name = func::Func(function).sym_name(ir);
    let is_user = |&op: &Op| {
        ir.view::<func::Call>(op).is_some_and(|call| call.callee(ir) == name)
            || ir.view::<func::Constant>(op).is_some_and(|constant| constant.value(ir) == name)
    };
    ir.preorder(ir.ancestors(function).last()?).into_iter().find(is_user)
}
