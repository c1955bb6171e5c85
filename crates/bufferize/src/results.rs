//! Rewrites that take results away from functions on buffers, and mend their calls.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::dialects::{func, memref};
use tilewright_ir::interfaces::SymbolTables;
use tilewright_ir::{Attr, DYNAMIC, Diagnostic, Ir, NewOp, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;
use tilewright_transforms::functions::{is_private, referenced_symbols};

/// A function with a body, whose every use is one of `calls`.
struct Called {
    function: func::Func,
    returns: Vec<Op>,
    calls: Vec<Op>,
}

fn called_functions(ir: &Ir, root: Op, includes_public: bool) -> Vec<Called> {
    let (ops, mut tables) = (ir.preorder(root), SymbolTables::default());
    let (mut calls, mut named_otherwise) =
        (FxHashMap::<Op, Vec<Op>>::default(), FxHashSet::default());
    for &op in &ops {
        for symbol in referenced_symbols(ir, op, &mut tables) {
            match ir.is::<func::Call>(op) {
                true => calls.entry(symbol).or_default().push(op),
                false => drop(named_otherwise.insert(symbol)),
            }
        }
    }
    // The calls of `root` itself lie outside it.
    let is_free = |&op: &Op| {
        op != root && !named_otherwise.contains(&op) && (includes_public || is_private(ir, op))
    };
    let called = |op: Op| {
        let returns: Vec<_> = ir.children(op).filter(|&exit| ir.is::<func::Return>(exit)).collect();
        let function = ir.view(op).filter(|_| !returns.is_empty())?;
        Some(Called { function, returns, calls: calls.remove(&op).unwrap_or_default() })
    };
    ops.iter().copied().filter(is_free).filter_map(called).collect()
}

/// The items at the positions for which `gone` has nothing.
fn kept<T: Copy, G>(items: &[T], gone: &[Option<G>]) -> Vec<T> {
    items.iter().zip(gone).filter(|pair| pair.1.is_none()).map(|pair| *pair.0).collect()
}

impl Called {
    /// Removes the results for which `gone` has something, and takes the parameters from the body.
    fn restate<G>(&self, rw: &mut Rewriter, gone: &[Option<G>]) {
        let function = self.function;
        for &exit in &self.returns {
            rw.set_operands(exit, &kept(rw.operands(exit), gone));
        }
        let inputs = rw.types(rw.arguments(rw.body(function.0)));
        let results = kept(func::signature(rw, function.0).1, gone);
        function.set_function_type(rw, Type::function(&inputs, &results));
        keep_result_attributes(rw, function.0, gone);
    }
}

fn keep_result_attributes<G>(rw: &mut Rewriter, op: Op, gone: &[Option<G>]) {
    let left = rw.attr(op, "res_attrs").and_then(Attr::as_array).map(|all| kept(all, gone));
    rw.set_attr(op, "res_attrs", left.filter(|left| !left.is_empty()).map(Attr::array));
}

/// Calls again with the `added` arguments. Where `given` has a value, that stands for the result.
fn call_again(rw: &mut Rewriter, call: Op, added: &[Value], given: &[Option<Value>]) {
    let mut new = NewOp::like(rw, call);
    new.operands.extend(added.iter().copied());
    new.result_types = kept(&new.result_types, given).into();
    if !added.is_empty() {
        new.set_attr("arg_attrs", None);
    }
    let new = rw.before(call).create(new);
    keep_result_attributes(rw, new, given);
    let mut own = rw.results(new).to_vec().into_iter();
    let values = given.iter().filter_map(|value| value.or_else(|| own.next()));
    let typed = values.zip(rw.types(rw.results(call))).collect::<Vec<_>>();
    let results: Vec<_> = typed.into_iter().map(|(value, ty)| emit::cast(rw, value, ty)).collect();
    rw.replace_op(call, &results);
}

/// Drops each result of a private function that is always one of its arguments, but for casts.
pub fn drop_equivalent_results(rw: &mut Rewriter, root: Op) {
    for called in called_functions(rw, root, false) {
        let parameters = rw.arguments(rw.body(called.function.0)).to_vec();
        let parameter_at = |position| {
            let returned = |&exit: &Op| {
                let casts = |&value: &Value| Some(rw.defined_by::<memref::Cast>(value)?.source(rw));
                let origin = std::iter::successors(Some(rw.operand(exit, position)), casts).last();
                parameters.iter().position(|&parameter| Some(parameter) == origin)
            };
            called.returns.iter().map(returned).reduce(|a, b| a.filter(|_| a == b)).flatten()
        };
        let equal: Vec<_> = (0..rw.operands(called.returns[0]).len()).map(parameter_at).collect();
        if equal.iter().all(Option::is_none) {
            continue;
        }
        called.restate(rw, &equal);
        for &call in &called.calls {
            let given: Vec<_> = equal.iter().map(|at| Some(rw.operand(call, (*at)?))).collect();
            call_again(rw, call, &[], &given);
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct OutParameters {
    /// Gives each new parameter the attribute `bufferize.result`.
    pub are_marked: bool,
    /// A result that the function allocates is computed in the parameter, and not copied there.
    pub hoists_static: bool,
    /// So is one whose sizes are arguments.
    pub hoists_dynamic: bool,
    pub includes_public: bool,
}

/// A result that becomes a parameter.
struct Out {
    ty: Type,
    /// The allocation that the parameter replaces.
    hoisted: Option<Op>,
    /// The arguments that are its dynamic sizes, if that is known.
    sizes: Option<Vec<usize>>,
}

fn plan_out(
    ir: &Ir,
    called: &Called,
    position: usize,
    options: OutParameters,
) -> Result<Option<Out>, Diagnostic> {
    let returned = ir.operand(called.returns[0], position);
    let (ty, parameters) = (ir.ty(returned), ir.arguments(ir.body(called.function.0)));
    if !ty.is_memref() || ty.is_unranked() {
        return Ok(None);
    }
    let is_dynamic =
        |(strides, offset): (Vec<i64>, i64)| strides.iter().chain([&offset]).all(|&n| n == DYNAMIC);
    if ty.layout().is_some() && !ty.strides_and_offset().is_some_and(is_dynamic) {
        let message = format!("cannot create out param for result with unsupported layout: `{ty}`");
        return Err(Diagnostic::error(ir.loc(called.function.0), message));
    }
    let hoists = called.returns.len() == 1
        && if ty.is_static() { options.hoists_static } else { options.hoists_dynamic };
    let alloc = ir.defined_by::<memref::Alloc>(returned).filter(|_| hoists);
    let position_of = |size| parameters.iter().position(|parameter| parameter == size);
    let sizes = alloc.and_then(|alloc| {
        alloc.dynamic_sizes(ir).iter().map(position_of).collect::<Option<Vec<_>>>()
    });
    let hoisted = alloc.map(|alloc| alloc.0).filter(|_| sizes.is_some());
    let sizes = sizes.or(ty.is_static().then(Vec::new));
    if let (None, Some(&call)) = (&sizes, called.calls.first()) {
        let error = Diagnostic::error(
            ir.loc(call),
            "cannot create out param for dynamically shaped result",
        );
        return Err(
            error.help("`hoist-dynamic-allocs` can, if the sizes of its allocation are arguments")
        );
    }
    Ok(Some(Out { ty, hoisted, sizes }))
}

/// Turns the ranked memref results of functions into parameters, which the callers allocate.
pub fn results_to_out_parameters(
    rw: &mut Rewriter,
    root: Op,
    options: OutParameters,
) -> Result<(), Diagnostic> {
    let mut plans = Vec::new();
    for called in called_functions(rw, root, options.includes_public) {
        let positions = 0..rw.operands(called.returns[0]).len();
        let outs = positions
            .map(|at| plan_out(rw, &called, at, options))
            .collect::<Result<Vec<_>, _>>()?;
        plans.extend(outs.iter().any(Option::is_some).then_some((called, outs)));
    }
    for (called, outs) in plans {
        add_parameters(rw, &called, &outs, options.are_marked);
        for &call in &called.calls {
            let given: Vec<_> = outs
                .iter()
                .map(|out| Some(allocate(rw.before(call), call, out.as_ref()?)))
                .collect();
            call_again(rw, call, &given.iter().flatten().copied().collect::<Vec<_>>(), &given);
        }
    }
    Ok(())
}

fn add_parameters(rw: &mut Rewriter, called: &Called, outs: &[Option<Out>], are_marked: bool) {
    let (function, empty) = (called.function.0, Attr::dict(Vec::new()));
    let listed =
        |ir: &Ir, name| ir.attr(function, name).and_then(Attr::as_array).unwrap_or_default();
    let (mut attributes, body) = (listed(rw, "arg_attrs").to_vec(), rw.body(function));
    attributes.resize(rw.arguments(body).len(), empty);
    for (position, out) in outs.iter().enumerate() {
        let Some(out) = out else { continue };
        let parameter = rw.add_argument(body, out.ty);
        let mut own = listed(rw, "res_attrs")
            .get(position)
            .and_then(|attr| attr.as_dict())
            .unwrap_or_default()
            .to_vec();
        own.extend(are_marked.then(|| ("bufferize.result", Attr::unit())));
        attributes.push(Attr::dict(own));
        // An allocation that is returned twice can be only one of the parameters.
        if let Some(alloc) = out.hoisted.filter(|&alloc| !rw.is_erased(alloc)) {
            rw.replace_op(alloc, &[parameter]);
            continue;
        }
        for &exit in &called.returns {
            let returned = rw.operand(exit, position);
            memref::Copy::build(rw.before(exit), returned, parameter);
        }
    }
    let has_attributes = attributes.iter().any(|&each| each != empty);
    rw.set_attr(function, "arg_attrs", has_attributes.then(|| Attr::array(attributes)));
    called.restate(rw, outs);
}

fn allocate(rw: &mut Rewriter, call: Op, out: &Out) -> Value {
    let sizes: Vec<_> = out.sizes.iter().flatten().map(|&at| rw.operand(call, at)).collect();
    let dense = Type::memref_in(out.ty.shape(), out.ty.element(), None, out.ty.space());
    let buffer = memref::Alloc::build(rw, dense, &sizes, &[]).memref(rw);
    emit::cast(rw, buffer, out.ty)
}
