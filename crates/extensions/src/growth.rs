//! A cache that grows by concatenation becomes one of full size, which is updated in place.
//!
//!     f(past) { present = concat(past, new); use(present); return present }
//!
//!     f(cache, filled) { cache[filled..] = new; use(cache[..filled + n]); return cache }

use tilewright_analysis::calls;
use tilewright_ir::conventions::{NAME, SHOWS_OPERANDS, WRITABLE};
use tilewright_ir::dialects::arith::CmpIPredicate;
use tilewright_ir::dialects::{cf, func, tensor};
use tilewright_ir::{Attr, DYNAMIC, Diagnostic, Ir, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::emit::{self, Window};

/// The name of the parameter that says how many places of each cache are in use.
const FILLED: &str = "filled";

/// A parameter that is the start of a concatenation, which the function returns.
struct Cache {
    parameter: usize,
    result: usize,
    concat: tensor::Concat,
    axis: usize,
}

/// Gives each cache of `entry` this many `places`, and marks it as writable. Says whether there was one.
pub fn reserve(rw: &mut Rewriter, entry: Op, places: i64) -> Result<bool, Diagnostic> {
    let (function, body) = (func::Func(entry), rw.body(entry));
    let Some(exit) = rw.last_op(body).filter(|&op| rw.is::<func::Return>(op)) else {
        return Ok(false);
    };
    let caches = find_caches(rw, entry, exit);
    if caches.is_empty() {
        return Ok(false);
    }
    let name = function.sym_name(rw);
    if let Some(user) = calls::first_user(rw, entry) {
        let message = format!("cannot reserve places in `@{name}`, since the program uses it too");
        return Err(Diagnostic::error(rw.loc(user), message));
    }

    let filled = rw.add_argument(body, Type::index());
    rw.at_start(body).loc = rw.loc(entry);
    require(rw, filled, CmpIPredicate::Sge, 0, "`filled` is {0}, which is negative");
    require(rw, filled, CmpIPredicate::Sle, places, "`filled` is {0}, but a cache has {1} places");
    // With its sign known, it counts as a size.
    let [zero, itself] = [0.into(), emit::variables::<1>()[0]];
    let filled = emit::max(rw, &[zero, itself], &[filled.into()]);
    for cache in &caches {
        cache.widen(rw, entry, filled, places);
    }
    for cache in &caches {
        cache.insert(rw, entry, exit, filled);
    }
    let (parameters, results) = (rw.types(rw.arguments(body)), rw.types(rw.operands(exit)));
    function.set_function_type(rw, Type::function(&parameters, &results));
    mark_parameters(rw, entry, &caches);
    Ok(true)
}

fn find_caches(ir: &Ir, entry: Op, exit: Op) -> Vec<Cache> {
    let (body, mut caches) = (ir.body(entry), Vec::<Cache>::new());
    let cache_at = |result: usize| {
        let concat = ir.defined_by::<tensor::Concat>(uncast(ir, ir.operand(exit, result)))?;
        let (past, axis) = (uncast(ir, ir.operand(concat.0, 0)), concat.dim(ir) as usize);
        let parameter = ir.arguments(body).iter().position(|&argument| argument == past)?;
        let is_open = ir.ty(past).shape().get(axis) == Some(&DYNAMIC);
        is_open.then_some(Cache { parameter, result, concat, axis })
    };
    for cache in (0..ir.operands(exit).len()).filter_map(cache_at) {
        if caches.iter().all(|earlier| earlier.parameter != cache.parameter) {
            caches.push(cache);
        }
    }
    caches
}

fn uncast(ir: &Ir, value: Value) -> Value {
    ir.defined_by::<tensor::Cast>(value).map_or(value, |cast| uncast(ir, ir.operand(cast.0, 0)))
}

fn require(
    rw: &mut Rewriter,
    size: impl Into<Mixed>,
    is: CmpIPredicate,
    bound: i64,
    message: &str,
) {
    let holds = emit::compare(rw, size.into(), is, bound);
    let assertion = cf::Assert::build(rw, holds, message);
    rw.set_attr(assertion.0, SHOWS_OPERANDS, Some(Attr::unit()));
}

impl Cache {
    fn room(&self, ir: &Ir, entry: Op) -> Value {
        ir.arguments(ir.body(entry))[self.parameter]
    }

    /// `length` places of `room`, from `start` on.
    fn window(&self, rw: &mut Rewriter, room: Value, start: Mixed, length: Mixed) -> Window {
        let mut window = Window::leading(emit::dims(rw, room));
        (window.offsets[self.axis], window.sizes[self.axis]) = (start, length);
        window
    }

    /// The first `length` places of `room`, as a tensor of type `ty`.
    fn leading(&self, rw: &mut Rewriter, room: Value, length: Mixed, ty: Type) -> Value {
        let window = self.window(rw, room, 0.into(), length);
        let part = emit::slice(rw, room, &window);
        emit::cast(rw, part, ty)
    }

    /// Gives the parameter its full size, and its users the part that is filled.
    fn widen(&self, rw: &mut Rewriter, entry: Op, filled: Mixed, places: i64) {
        let room = self.room(rw, entry);
        let (ty, uses) = (rw.ty(room), rw.uses(room).collect::<Vec<_>>());
        let mut shape = ty.shape().to_vec();
        shape[self.axis] = places;
        rw.set_type(room, ty.with_shape(&shape));
        let past = self.leading(rw, room, filled, ty);
        uses.into_iter().for_each(|found| rw.set_operand(found.op, found.operand, past));
    }

    /// Replaces the concatenation. If the cache is full, the insertion is out of bounds.
    fn insert(&self, rw: &mut Rewriter, entry: Op, exit: Op, filled: Mixed) {
        let (concat, mut room, mut end) = (self.concat.0, self.room(rw, entry), filled);
        rw.before(concat);
        for new in rw.operands(concat).to_vec().into_iter().skip(1) {
            let (start, length) = (end, emit::dim(rw, new, self.axis));
            end = emit::add(rw, start, length);
            let window = self.window(rw, room, start, length);
            room = emit::insert_slice(rw, new, room, &window);
        }
        let present = self.leading(rw, room, end, rw.ty(rw.result(concat, 0)));
        rw.replace_op(concat, &[present]);
        rw.set_operand(exit, self.result, room);
    }
}

fn mark_parameters(rw: &mut Rewriter, entry: Op, caches: &[Cache]) {
    let count = rw.arguments(rw.body(entry)).len();
    let given = rw.attr(entry, "arg_attrs").and_then(Attr::as_array).unwrap_or_default();
    let marked = |position: usize| {
        let mut entries =
            given.get(position).and_then(|attrs| attrs.as_dict()).unwrap_or_default().to_vec();
        if caches.iter().any(|cache| cache.parameter == position) {
            entries.retain(|entry| entry.0 != WRITABLE);
            entries.push((WRITABLE, Attr::bool(true)));
        }
        entries.extend((position == count - 1).then(|| (NAME, Attr::string(FILLED))));
        Attr::dict(entries)
    };
    rw.set_attr(entry, "arg_attrs", Some(Attr::array((0..count).map(marked))));
}
