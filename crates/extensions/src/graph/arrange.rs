//! Lays out the tensors of a function, in one pass from its first op to its last.
//!
//!     y = conv(pad(x), w); z = relu(y)   =>   y' = conv'(pad(x), panels(w)); z = transpose(relu'(y'))
//!
//! Each old tensor is known as a [`View`] of a new one. An op that only moves data changes the
//! view, and builds nothing. A structured op is built anew on the bases of its operands, with the
//! [`Layout`] that the caller chooses. Any other user gets the tensor that it had before.

use super::layout::{Layout, Site};
use super::restate::{covers, crosses_window, live_results, moved_view, rebuild};
use super::view::{self, Run, View, constants};
use crate::labels::Heirs;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::{func, tensor};
use tilewright_ir::interfaces::{Slice, Structured, constant_attr, is_pure};
use tilewright_ir::{AffineExpr, Ir, Mapping, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::emit::{self, Window};
use tilewright_transforms::pads::padding_value;
use tilewright_transforms::simplify;

/// Gives the layout of one op.
pub type Chooser<'a> = dyn FnMut(&Site) -> Layout + 'a;

/// Arranges each function within `root`. Says whether that did more than to drop dimensions of
/// size one.
pub fn arrange(rw: &mut Rewriter, root: Op, choose: &mut Chooser) -> bool {
    let mut gained = false;
    for op in rw.preorder(root) {
        let Some(block) = rw.view::<func::Func>(op).and_then(|f| rw.entry_block(f.body(rw))) else {
            continue;
        };
        if rw.is_erased(op) || rw.blocks(rw.regions(op)[0]).len() > 1 {
            continue;
        }
        simplify::dce(rw, op);
        let mut arranger = Arranger::default();
        for inner in rw.ops(block).collect::<Vec<_>>() {
            let heirs = Heirs::of(rw, inner);
            arranger.visit(rw, inner, choose);
            heirs.label(rw, arranger.successor.take(), "copy");
        }
        simplify::dce(rw, op);
        gained |= arranger.gained;
    }
    gained
}

#[derive(Default)]
struct Arranger {
    views: FxHashMap<Value, View>,
    /// The old tensors that some user needed as they were.
    rebuilt: FxHashMap<Value, Value>,
    /// The old values that depend on constants alone.
    constants: FxHashSet<Value>,
    /// The old tensors whose copy became a view.
    uncopied: FxHashSet<Value>,
    /// What the op that was visited last has been rebuilt as.
    successor: Option<Op>,
    gained: bool,
}

fn is_plain(ty: Type) -> bool {
    ty.is_tensor()
        && ty.element_count().is_some_and(|count| count > 0)
        && (ty.element().is_float() || ty.element().is_signless_int() || ty.element().is_index())
        && ty == Type::tensor(ty.shape(), ty.element())
}

impl Arranger {
    fn visit(&mut self, rw: &mut Rewriter, op: Op, choose: &mut Chooser) {
        let used = [rw.operands(op), &rw.captured_values(op)].concat();
        if is_pure(rw, op) && used.iter().all(|value| self.constants.contains(value)) {
            self.constants.extend(rw.results(op));
        }
        rw.before(op);
        for inner in rw.preorder(op).into_iter().skip(1) {
            self.restore_operands(rw, inner);
        }
        let is_static = |&value: &Value| is_plain(rw.ty(value)) || rw.ty(value).is_scalar();
        let is_ours = rw.operands(op).iter().chain(rw.results(op)).all(is_static)
            && rw.results(op).first().is_some_and(|&result| is_plain(rw.ty(result)));
        if !is_ours || self.rewrite(rw, op, choose).is_none() {
            self.restore_operands(rw, op);
        }
    }

    fn rewrite(&mut self, rw: &mut Rewriter, op: Op, choose: &mut Chooser) -> Option<()> {
        let (result, shape) = (rw.result(op, 0), rw.ty(rw.result(op, 0)).shape());
        let view = if let Some(structured) = Structured::of(rw, op) {
            return self.structured(rw, structured, choose);
        } else if let Some(scalar) = constant_attr(rw, result).and_then(|value| value.as_uniform())
        {
            View::uniform(emit::constant(rw, scalar), shape)
        } else if rw.is::<tensor::CollapseShape>(op) || rw.is::<tensor::ExpandShape>(op) {
            let source = rw.operand(op, 0);
            self.uncopied.extend(self.uncopied.contains(&source).then_some(result));
            self.view(rw, source).reshaped(shape)?
        } else if let Some(pad) = rw.view::<tensor::Pad>(op) {
            self.padded(rw, pad)?
        } else {
            self.sliced(rw, rw.view::<tensor::ExtractSlice>(op)?)?
        };
        self.views.insert(result, view);
        Some(())
    }

    fn view(&self, ir: &Ir, value: Value) -> View {
        self.views.get(&value).cloned().unwrap_or_else(|| View::whole(ir, value))
    }

    /// The old tensor itself.
    fn restored(&mut self, rw: &mut Rewriter, value: Value) -> Value {
        let Some(view) = self.views.get(&value).filter(|_| constant_attr(rw, value).is_none())
        else {
            return value;
        };
        let build = |rw: &mut Rewriter| {
            rw.loc = rw.value_loc(value);
            view.build(rw, rw.ty(value).shape())
        };
        *self.rebuilt.entry(value).or_insert_with(|| rw.scoped(build))
    }

    fn restore_operands(&mut self, rw: &mut Rewriter, op: Op) {
        for position in 0..rw.operands(op).len() {
            let restored = self.restored(rw, rw.operand(op, position));
            rw.set_operand(op, position, restored);
        }
    }

    /// `value` as a tensor of its own dimensions but those of size one, and which each of them is.
    fn in_memory_order(&self, rw: &mut Rewriter, value: Value) -> Option<(Value, Vec<usize>)> {
        let (view, shape) = (self.view(rw, value), rw.ty(value).shape());
        let run = |dim: usize| {
            Some((view.split(dim, &[shape[dim]])?[0], dim)).filter(|(run, _)| run.stride > 0)
        };
        let mut runs: Vec<_> =
            (0..shape.len()).filter(|&dim| shape[dim] > 1).map(run).collect::<Option<_>>()?;
        runs.sort_by_key(|(run, _)| Reverse(run.stride));
        let (runs, order): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        (!runs.is_empty()).then(|| (view::gather(rw, view.base, &runs), order))
    }

    fn padded(&mut self, rw: &mut Rewriter, pad: tensor::Pad) -> Option<View> {
        let (source, shape) = (pad.source(rw), rw.ty(pad.result(rw)).shape());
        let (inner, [low, high]) =
            (rw.ty(source).shape(), [pad.static_low(rw), pad.static_high(rw)]);
        let suits =
            |dim: usize| low[dim].min(high[dim]) >= 0 && (inner[dim] > 1 || shape[dim] == 1);
        ((0..shape.len()).all(suits) && !pad.nofold(rw)).then_some(())?;
        let mut padding = padding_value(rw, pad)?;
        if let Some(constant) = constant_attr(rw, padding) {
            padding = emit::constant(rw, constant);
        }
        let (dense, order) = self.in_memory_order(rw, source)?;
        let pick = |numbers: &[i64]| order.iter().map(|&dim| numbers[dim]).collect::<Vec<_>>();
        let [low, high] = [low, high].map(|amounts| constants(&pick(amounts)));
        let padded = emit::pad(rw, dense, &pick(shape), &low, &high, padding).result(rw);
        // Later users read the middle, so the producer need only write there.
        if Structured::defining(rw, self.view(rw, source).base).is_some() {
            let middle = emit::slice(rw, padded, &Window::new(low, constants(&pick(inner))));
            self.views.insert(source, permuted_view(rw, middle, &order, shape.len()));
        }
        Some(permuted_view(rw, padded, &order, shape.len()))
    }

    fn sliced(&mut self, rw: &mut Rewriter, slice: tensor::ExtractSlice) -> Option<View> {
        let (window, shape) = (Slice::of(rw, slice.0)?, rw.ty(slice.result(rw)).shape());
        let (dense, order) = self.in_memory_order(rw, window.whole)?;
        let is_whole_unit =
            |dim: usize| order.contains(&dim) || window.offsets[dim] == Mixed::Const(0);
        (0..window.sizes.len()).all(is_whole_unit).then_some(())?;
        let [offsets, sizes, strides] = [&window.offsets, &window.sizes, &window.strides]
            .map(|list| order.iter().map(|&dim| list[dim]).collect());
        let part = emit::slice(rw, dense, &Window { offsets, sizes, strides });
        permuted_view(rw, part, &order, window.sizes.len()).reshaped(shape)
    }

    fn structured(
        &mut self,
        rw: &mut Rewriter,
        op: Structured,
        choose: &mut Chooser,
    ) -> Option<()> {
        let (maps, extents, operands) =
            (op.maps(rw), op.static_extents(rw), rw.operands(op.0).to_vec());
        let reduces: Vec<_> =
            op.iterators(rw).into_iter().map(|kind| kind == IteratorType::Reduction).collect();
        let inputs = op.inputs(rw).len();
        let is_regular = (0..maps.len()).all(|at| {
            covers(
                maps[at],
                Structured::shape_of(rw.ty(operands[at])),
                &extents,
                (at >= inputs).then_some(&reduces),
            )
        });
        (is_regular && is_pure(rw, op.0)).then_some(())?;
        let mut views: Vec<_> = operands.iter().map(|&operand| self.view(rw, operand)).collect();
        if let Some(moved) = moved_view(rw, op, &maps, &views) {
            self.uncopied.extend(rw.ty(moved.base).is_shaped().then_some(rw.result(op.0, 0)));
            self.views.insert(rw.result(op.0, 0), moved);
            return Some(());
        }
        let results = live_results(rw, op)?;
        let varies = !self.constants.contains(&rw.result(op.0, 0));
        let is_constant: Vec<_> = operands[..inputs]
            .iter()
            .map(|input| varies && self.constants.contains(input))
            .collect();
        let site = Site {
            ir: rw,
            op,
            maps: &maps,
            extents: &extents,
            reduces: &reduces,
            views: &views,
            is_constant: &is_constant,
            output: maps[inputs + results[0]],
        };
        let loops = choose(&site);
        let lanes = loops.lanes(&reduces);

        let mut indices = Vec::new();
        for (at, view) in views.iter_mut().enumerate() {
            let found = loops
                .indices(view, maps[at])
                .filter(|found| !crosses_window(maps[at], found, lanes));
            indices.push(found.or_else(|| {
                let restored = self.restored(rw, operands[at]);
                *view = View::whole(rw, restored);
                loops.indices(view, maps[at])
            })?);
        }
        let kept = |at: usize| at < inputs || results.contains(&(at - inputs));
        let gives_extent = |dim: usize| {
            let names =
                |(run, index): &(Run, AffineExpr)| run.stride > 0 && index.as_dim() == Some(dim);
            !reduces[loops.order[dim].of] || indices[..inputs].iter().flatten().any(names)
        };
        (0..loops.order.len()).all(gives_extent).then_some(())?;

        let (mut new, mut scalars) = (Vec::new(), Mapping::new());
        for (at, indices) in indices.into_iter().enumerate().filter(|entry| kept(entry.0)) {
            let is_read = op.reads_operand(rw, at);
            match views[at].base {
                base if at >= inputs => new.push((at, loops.init(rw, base, indices, is_read))),
                base if loops.weights == Some(at) => {
                    new.push((at, loops.packed(rw, base, indices, lanes)))
                }
                base if rw.ty(base).is_shaped() => {
                    new.push((at, view::indexed(rw, base, loops.order.len(), indices)))
                }
                scalar => scalars.insert(rw.arguments(op.body(rw))[at], scalar),
            }
        }
        let rebuilt = rebuild(rw, op, &loops, &new, &results, scalars);
        self.successor = Some(rebuilt);
        for (position, &result) in results.iter().enumerate() {
            let view = loops.result_view(rw, rw.result(rebuilt, position), maps[inputs + result]);
            self.gained |= !view::is_in_order(&view.runs());
            self.views.insert(rw.result(op.0, result), view);
        }
        self.gained |= loops.weights.is_some()
            || results.len() < rw.results(op.0).len()
            || loops.factors.iter().any(|factors| factors.len() > 1)
            || operands[..inputs].iter().any(|input| self.uncopied.contains(input));
        Some(())
    }
}

/// The view of a tensor of `rank` dimensions whose `order[i]` is dimension `i` of `base`.
fn permuted_view(ir: &Ir, base: Value, order: &[usize], rank: usize) -> View {
    let mut dims = vec![Vec::new(); rank];
    for (&dim, runs) in order.iter().zip(View::whole(ir, base).dims) {
        dims[dim] = runs;
    }
    View { base, dims }
}
