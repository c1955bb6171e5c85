//! Moves whole regions: a loop into a function of its own, and a branch out of its `scf.if`.

use crate::emit::{self, Window};
use crate::pads::padding_value;
use crate::refusal::{Refusable, Safety, refuse};
use rustc_hash::FxHashSet;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::{cf, func, scf, tensor};
use tilewright_ir::interfaces::{self, Slice};
use tilewright_ir::{Attr, Ir, Mapping, Op, Rewriter, Trait, Type, Value};

/// Moves `op` into a new function, named `name` or `name_N`. Returns the function and its call.
pub fn outline(rw: &mut Rewriter, op: Op, name: &str) -> Refusable<(Op, Op)> {
    let caller = rw.ancestors(op).skip(1).find(|&around| rw.is::<func::Func>(around));
    let movable = !rw.has_trait(op, Trait::Terminator) && emit::standing_place(rw, op) == op;
    let Some((caller, module)) =
        caller.filter(|_| movable).and_then(|caller| Some((caller, rw.parent_op(caller)?)))
    else {
        return refuse(
            rw,
            "outline",
            op,
            "it cannot stand alone in a function",
            "target a loop in a `func.func`",
        );
    };
    let taken: FxHashSet<_> =
        rw.children(module).filter_map(|symbol| interfaces::symbol_name(rw, symbol)).collect();
    let mut names =
        [name.to_owned()].into_iter().chain((0..).map(|number| format!("{name}_{number}")));
    let name = names.find(|name| !taken.contains(name.as_str())).expect("an unused name");
    let mut seen = FxHashSet::default();
    let mut needs = [rw.operands(op), &rw.captured_values(op)].concat();
    needs.retain(|&value| seen.insert(value));
    let (inputs, outputs) = (rw.types(&needs), rw.types(rw.results(op)));

    let function = func::Func::build(rw.before(caller), &name, Type::function(&inputs, &outputs));
    emit::block(rw, function.body(rw), &inputs, |rw, arguments| {
        let mut mapping = Mapping::of(&needs, arguments);
        // Constants stay constants, so that the loops keep their known bounds.
        for constant in needs
            .iter()
            .filter_map(|&value| rw.defined_by::<arith::Constant>(value))
            .collect::<Vec<_>>()
        {
            if rw.ty(constant.result(rw)).is_scalar() {
                rw.clone_op(constant.0, &mut mapping);
            }
        }
        let copy = rw.clone_op(op, &mut mapping);
        let results = rw.results(copy).to_vec();
        func::Return::build(rw, &results);
    });
    let call = func::Call::build(rw.before(op), &outputs, &needs, &name).0;
    rw.replace_op_with(op, call);
    Ok((function.0, call))
}

/// Whether `condition` holds only if one of the sizes of `window` is zero.
fn implies_empty(ir: &Ir, condition: Value, window: &Window) -> bool {
    let mut pending = vec![condition];
    for _ in 0..2 * window.sizes.len() {
        let Some(next) = pending.pop() else { break };
        let is_zero_test = |test: arith::CmpI| {
            test.predicate(ir) == CmpIPredicate::Eq
                && emit::same(ir, test.rhs(ir), 0)
                && window.sizes.iter().any(|&size| emit::same(ir, size, test.lhs(ir)))
        };
        match ir.defined_by::<arith::OrI>(next) {
            Some(either) => pending.extend(ir.operands(either.0)),
            None if ir.defined_by(next).is_some_and(is_zero_test) => {}
            None => return false,
        }
    }
    pending.is_empty()
}

/// Whether `choice` is the guard that tiling puts around a pad, whose else branch is always right.
fn only_guards_empty_pad(ir: &Ir, choice: scf::If) -> Option<()> {
    let [&[shortcut], &[padded]] = [choice.then_region(ir), choice.else_region(ir)]
        .map(|region| ir.entry_block(region).map_or(&[][..], |block| ir.yielded(block)))
    else {
        return None;
    };
    let uncast =
        |value: Value| ir.defined_by::<tensor::Cast>(value).map_or(value, |cast| cast.source(ir));
    let (generate, pad) = (
        ir.defined_by::<tensor::Generate>(uncast(shortcut))?,
        ir.defined_by::<tensor::Pad>(uncast(padded))?,
    );
    let (filled, padding) = (ir.yielded(ir.body(generate.0))[0], padding_value(ir, pad)?);
    let same_constant = interfaces::constant_attr(ir, filled)
        .is_some_and(|attr| Some(attr) == interfaces::constant_attr(ir, padding));
    let window =
        Window::of(ir, &Slice::of(ir, ir.defined_by::<tensor::ExtractSlice>(pad.source(ir))?.0)?);
    ((filled == padding || same_constant)
        && interfaces::is_pure(ir, choice.0)
        && implies_empty(ir, choice.condition(ir), &window))
    .then_some(())
}

/// Replaces an `scf.if` with one branch, and checks at run time that the condition picks it.
pub fn take_branch(rw: &mut Rewriter, op: Op, takes_else: bool, safety: Safety) -> Refusable {
    let branch = rw.view::<scf::If>(op).and_then(|choice| {
        Some((choice, rw.entry_block(rw.regions(op)[usize::from(takes_else)])?))
    });
    let Some((choice, block)) = branch else {
        return refuse(
            rw,
            "take a branch of",
            op,
            "it is no `scf.if` with such a branch",
            "match `scf.if`",
        );
    };
    rw.before(op);
    if safety == Safety::Checked && !(takes_else && only_guards_empty_pad(rw, choice).is_some()) {
        let operands = [choice.condition(rw), emit::constant(rw, Attr::bool(takes_else))];
        let holds = emit::arithmetic(rw, arith::XOrI::KIND, &operands);
        cf::Assert::build(
            rw,
            holds,
            "the branch that `take_assumed_branch` assumed is not the one taken",
        );
    }
    let results = rw.inline_block(block, &[]);
    rw.replace_op(op, &results);
    Ok(())
}
