//! Lays out the tensors of a function, in one pass from its first op to its last.
//!
//!     y = conv(pad(x), w); z = relu(y)   =>   y' = conv'(pad(x), panels(w)); z = transpose(relu'(y'))
//!
//! Each old tensor is known as a [`View`] of a new one. An op that only moves data changes the
//! view, and builds nothing. A structured op is built anew on the bases of its operands, with the
//! [`Layout`] that the caller chooses. Any other user gets the tensor that it had before.

use super::hoist::hoist_weights;
use super::layout::{Layout, Site};
use super::restate::{Loops, covers, crosses_window, live_results, moved_view, rebuild};
use super::shapes::Shapes;
use super::size::{Size, typed};
use super::view::{self, Run, View};
use crate::labels::{self, Heirs};
use crate::open_sizes::{Values, has_open_sizes};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::{func, scf, tensor};
use tilewright_ir::interfaces::{Slice, Structured, constant_attr, is_pure};
use tilewright_ir::{AffineExpr, Block, Ir, Mapping, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::emit::{self, Window};
use tilewright_transforms::pads::padding_value;
use tilewright_transforms::simplify;

/// Gives the layout of one op.
pub type Chooser<'a> = dyn FnMut(&Site) -> Layout + 'a;

/// Which tensors are arranged.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Those of fixed sizes, outside loops and branches.
    Fixed,
    Throughout,
}

/// Arranges each function within `root`. Says whether that did more than to drop dimensions of
/// size one.
pub fn arrange(rw: &mut Rewriter, root: Op, reach: Reach, choose: &mut Chooser) -> bool {
    let mut gained = false;
    for op in rw.preorder(root) {
        let Some(function) = rw.view::<func::Func>(op).filter(|_| !rw.is_erased(op)) else {
            continue;
        };
        if let &[block] = rw.blocks(function.body(rw)) {
            simplify::dce(rw, op);
            gained |= arrange_block(rw, block, reach, FxHashSet::default(), choose);
            simplify::dce(rw, op);
            labels::adopt_orphans(rw, op);
        }
    }
    gained
}

/// `constants` are the values from outside `block` that depend on no argument.
fn arrange_block(
    rw: &mut Rewriter,
    block: Block,
    reach: Reach,
    constants: FxHashSet<Value>,
    choose: &mut Chooser,
) -> bool {
    let is_open = reach == Reach::Throughout && has_open_sizes(rw, block);
    let mut arranger =
        Arranger::new(Shapes::new(is_open.then(|| Values::new(rw, block))), constants);
    for op in rw.ops(block).collect::<Vec<_>>() {
        let heirs = Heirs::of(rw, op);
        arranger.visit(rw, op, choose);
        heirs.label(rw, arranger.successor.take(), "copy");

        let is_control = [scf::For::KIND, scf::While::KIND, scf::If::KIND].contains(&rw.kind(op));
        if !is_control || reach == Reach::Fixed {
            continue;
        }
        let captured = rw.captured_values(op).into_iter();
        let constants: FxHashSet<_> =
            captured.filter(|value| arranger.constants.contains(value)).collect();
        let bodies: Vec<_> =
            rw.regions(op).iter().flat_map(|&region| rw.blocks(region)).copied().collect();
        for body in bodies {
            arranger.gained |= arrange_block(rw, body, reach, constants.clone(), choose);
            hoist_weights(rw, body, constants.clone());
        }
    }
    arranger.gained
}

struct Arranger {
    shapes: Shapes,
    views: FxHashMap<Value, View>,
    /// The old tensors that some user needed as they were.
    rebuilt: FxHashMap<Value, Value>,
    /// The old values that depend on constants alone.
    constants: FxHashSet<Value>,
    /// The old tensors whose copy, or whose reshape, became a view.
    uncopied: FxHashSet<Value>,
    /// What the op that was visited last has been rebuilt as.
    successor: Option<Op>,
    gained: bool,
}

impl Arranger {
    fn new(shapes: Shapes, constants: FxHashSet<Value>) -> Self {
        let (views, rebuilt, uncopied) = Default::default();
        Self { shapes, views, rebuilt, constants, uncopied, successor: None, gained: false }
    }

    fn is_plain(&mut self, ir: &Ir, value: Value) -> bool {
        let (ty, element) = (ir.ty(value), ir.ty(value).element());
        ty.is_tensor()
            && (element.is_float() || element.is_signless_int() || element.is_index())
            && ty == Type::tensor(ty.shape(), element)
            && (!ty.is_static() || ty.element_count().is_some())
            && self.shapes.find(ir, value).is_some()
    }

    fn visit(&mut self, rw: &mut Rewriter, op: Op, choose: &mut Chooser) {
        let used = [rw.operands(op), &rw.captured_values(op)].concat();
        if is_pure(rw, op) && used.iter().all(|value| self.constants.contains(value)) {
            self.constants.extend(rw.results(op));
        }
        rw.before(op);
        for inner in rw.preorder(op).into_iter().skip(1) {
            self.restore_operands(rw, inner);
        }
        let mut values = rw.operands(op).iter().chain(rw.results(op));
        let is_ours = values.all(|&value| rw.ty(value).is_scalar() || self.is_plain(rw, value))
            && rw.results(op).first().is_some_and(|&result| rw.ty(result).is_tensor());
        if !is_ours || self.rewrite(rw, op, choose).is_none() {
            self.restore_operands(rw, op);
        }
    }

    fn rewrite(&mut self, rw: &mut Rewriter, op: Op, choose: &mut Chooser) -> Option<()> {
        let result = rw.result(op, 0);
        let shape = &self.shapes.of(rw, result);
        let retypes = rw.is::<tensor::Cast>(op) && self.shapes.knows_open_sizes();
        let view = if let Some(structured) = Structured::of(rw, op) {
            return self.structured(rw, structured, choose);
        } else if let Some(scalar) = constant_attr(rw, result).and_then(|value| value.as_uniform())
        {
            View::uniform(emit::constant(rw, scalar), shape)
        } else if rw.is::<tensor::CollapseShape>(op) || rw.is::<tensor::ExpandShape>(op) || retypes
        {
            let source = rw.operand(op, 0);
            // A reshape between two ops would keep them from sharing loops.
            let is_barrier = self.uncopied.contains(&source) || self.views.contains_key(&source);
            self.uncopied.extend(is_barrier.then_some(result));
            self.view(rw, source).reshaped(shape)?
        } else if let Some(pad) = rw.view::<tensor::Pad>(op) {
            self.padded(rw, pad)?
        } else {
            self.sliced(rw, rw.view::<tensor::ExtractSlice>(op)?)?
        };
        self.views.insert(result, view);
        Some(())
    }

    fn view(&mut self, ir: &Ir, value: Value) -> View {
        match self.views.get(&value) {
            Some(view) => view.clone(),
            None => View::whole(value, &self.shapes.of(ir, value)),
        }
    }

    /// The old tensor itself.
    fn restored(&mut self, rw: &mut Rewriter, value: Value) -> Value {
        let Some(view) = self.views.get(&value).filter(|_| constant_attr(rw, value).is_none())
        else {
            return value;
        };
        let build = |rw: &mut Rewriter| {
            rw.loc = rw.value_loc(value);
            let built = view.build(rw, &mut self.shapes);
            self.shapes.built(emit::cast(rw, built, rw.ty(value)), &view.shape())
        };
        let restored = *self.rebuilt.entry(value).or_insert_with(|| rw.scoped(build));
        if self.constants.contains(&value) {
            self.constants.insert(restored);
        }
        restored
    }

    fn restore_operands(&mut self, rw: &mut Rewriter, op: Op) {
        for position in 0..rw.operands(op).len() {
            let restored = self.restored(rw, rw.operand(op, position));
            rw.set_operand(op, position, restored);
        }
    }

    /// `value` as a tensor of its own dimensions but those of size one, and which each of them is.
    fn in_memory_order(&mut self, rw: &mut Rewriter, value: Value) -> Option<(Value, Vec<usize>)> {
        let view = self.view(rw, value);
        let shape = view.shape();
        let run = |dim: usize| {
            Some((view.split(dim, &[shape[dim]])?[0], dim)).filter(|(run, _)| run.moves())
        };
        let long = (0..shape.len()).filter(|&dim| shape[dim] != Size::ONE);
        let mut runs: Vec<_> = long.map(run).collect::<Option<_>>()?;
        runs.sort_by_key(|(run, _)| Reverse(run.stride));
        let (runs, order): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        (!runs.is_empty()).then(|| (view::gather(rw, &mut self.shapes, view.base, &runs), order))
    }

    fn padded(&mut self, rw: &mut Rewriter, pad: tensor::Pad) -> Option<View> {
        let source = pad.source(rw);
        let [inner, shape] = [source, pad.result(rw)].map(|value| self.shapes.of(rw, value));
        let [low, high] = [pad.static_low(rw), pad.static_high(rw)];
        let suits = |dim: usize| {
            low[dim].min(high[dim]) >= 0 && (inner[dim] != Size::ONE || shape[dim] == Size::ONE)
        };
        if !(0..shape.len()).all(suits) || pad.nofold(rw) {
            return None;
        }
        let mut padding = padding_value(rw, pad)?;
        if let Some(constant) = constant_attr(rw, padding) {
            padding = emit::constant(rw, constant);
        }
        let (dense, order) = self.in_memory_order(rw, source)?;
        let [low, high] = [low, high]
            .map(|amounts| order.iter().map(|&dim| Mixed::Const(amounts[dim])).collect::<Vec<_>>());
        let padded =
            emit::pad(rw, dense, &typed(&picked(&shape, &order)), &low, &high, padding).result(rw);
        // Later users read the middle, so the producer need only write there.
        if Structured::defining(rw, self.view(rw, source).base).is_some() {
            let sizes = self.shapes.values(rw, &picked(&inner, &order));
            let middle = emit::slice(rw, padded, &Window::new(low, sizes));
            let view = self.permuted_view(middle, &inner, &order);
            self.views.insert(source, view);
        }
        Some(self.permuted_view(padded, &shape, &order))
    }

    fn sliced(&mut self, rw: &mut Rewriter, slice: tensor::ExtractSlice) -> Option<View> {
        let (window, shape) = (Slice::of(rw, slice.0)?, self.shapes.of(rw, slice.result(rw)));
        let mut kept = shape.iter().copied();
        let size = |is_dropped: bool| if is_dropped { Some(Size::ONE) } else { kept.next() };
        let full: Vec<_> = window.dropped_dims(rw).into_iter().map(size).collect::<Option<_>>()?;
        let (dense, order) = self.in_memory_order(rw, window.whole)?;
        let is_whole_unit =
            |dim: usize| window.offsets[dim] == Mixed::Const(0) && full[dim] == Size::ONE;
        if !(0..full.len()).all(|dim| order.contains(&dim) || is_whole_unit(dim)) {
            return None;
        }
        let [offsets, strides] =
            [&window.offsets, &window.strides].map(|list| picked(list, &order));
        let sizes = self.shapes.values(rw, &picked(&full, &order));
        let part = emit::slice(rw, dense, &Window { offsets, sizes, strides });
        self.permuted_view(part, &full, &order).reshaped(&shape)
    }

    /// The view of a tensor of `shape` whose dimension `order[i]` is dimension `i` of the new `base`.
    fn permuted_view(&mut self, base: Value, shape: &[Size], order: &[usize]) -> View {
        let (own, mut dims) = (picked(shape, order), vec![Vec::new(); shape.len()]);
        for (&dim, runs) in order.iter().zip(View::whole(self.shapes.built(base, &own), &own).dims)
        {
            dims[dim] = runs;
        }
        View { base, dims }
    }

    fn structured(
        &mut self,
        rw: &mut Rewriter,
        op: Structured,
        choose: &mut Chooser,
    ) -> Option<()> {
        let (maps, operands) = (op.maps(rw), rw.operands(op.0).to_vec());
        let mut views: Vec<_> = operands.iter().map(|&operand| self.view(rw, operand)).collect();
        let extent = |dim: usize| {
            maps.iter()
                .zip(&views)
                .find_map(|(map, view)| Some(view.shape()[map.position_of_dim(dim)?]))
        };
        let extents: Vec<_> = (0..op.loop_count(rw)).map(extent).collect::<Option<_>>()?;
        let reduces: Vec<_> =
            op.iterators(rw).into_iter().map(|kind| kind == IteratorType::Reduction).collect();
        let inputs = op.inputs(rw).len();
        let is_regular = (0..maps.len()).all(|at| {
            covers(maps[at], &views[at].shape(), &extents, (at >= inputs).then_some(&reduces))
        });
        (is_regular && is_pure(rw, op.0)).then_some(())?;
        if let Some(moved) = moved_view(rw, op, &maps, &views) {
            // Weights are still weights when they are repeated for an open batch.
            if self.shapes.knows_open_sizes()
                && inputs == 1
                && self.constants.contains(&operands[0])
            {
                self.constants.insert(rw.result(op.0, 0));
            }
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
            extents: &typed(&extents),
            reduces: &reduces,
            views: &views,
            is_constant: &is_constant,
            output: maps[inputs + results[0]],
        };
        let loops = Loops::new(rw, op, choose(&site), &extents, &views)?;
        let lanes = loops.lanes(&reduces);

        let mut indices = Vec::new();
        for (at, view) in views.iter_mut().enumerate() {
            let found = loops
                .indices(view, maps[at])
                .filter(|found| !crosses_window(maps[at], found, lanes));
            indices.push(found.or_else(|| {
                let restored = self.restored(rw, operands[at]);
                *view = View::whole(restored, &view.shape());
                loops.indices(view, maps[at])
            })?);
        }
        let kept = |at: usize| at < inputs || results.contains(&(at - inputs));
        let gives_extent = |dim: usize| {
            let names =
                |(run, index): &(Run, AffineExpr)| run.moves() && index.as_dim() == Some(dim);
            !reduces[loops.order[dim].of] || indices[..inputs].iter().flatten().any(names)
        };
        (0..loops.order.len()).all(gives_extent).then_some(())?;

        let (mut new, mut scalars) = (Vec::new(), Mapping::new());
        for (at, indices) in indices.into_iter().enumerate().filter(|entry| kept(entry.0)) {
            let is_read = op.reads_operand(rw, at);
            match views[at].base {
                base if at >= inputs => {
                    new.push((at, loops.init(rw, &mut self.shapes, base, indices, is_read)))
                }
                base if loops.weights.contains(&at) => {
                    new.push((at, loops.packed(rw, &mut self.shapes, base, indices, lanes)))
                }
                base if rw.ty(base).is_shaped() => new.push((
                    at,
                    view::indexed(rw, &mut self.shapes, base, loops.order.len(), indices),
                )),
                scalar => scalars.insert(rw.arguments(op.body(rw))[at], scalar),
            }
        }
        let rebuilt = rebuild(rw, op, &loops, &new, &results, scalars);
        self.successor = Some(rebuilt);
        for (position, &result) in results.iter().enumerate() {
            let base = rw.result(rebuilt, position);
            let view = loops.result_view(base, &self.shapes.of(rw, base), maps[inputs + result]);
            self.gained |= !view::is_in_order(&view.runs());
            self.views.insert(rw.result(op.0, result), view);
        }
        self.gained |= !loops.weights.is_empty()
            || !maps[inputs + results[0]].is_projected_permutation()
            || results.len() < rw.results(op.0).len()
            || loops.factors.iter().any(|factors| factors.len() > 1)
            || operands[..inputs].iter().any(|input| self.uncopied.contains(input));
        Some(())
    }
}

fn picked<T: Copy>(items: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&dim| items[dim]).collect()
}
