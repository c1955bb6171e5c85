//! Goes through the ops that use an allocation, in the order in which they run.

use super::gaps::{Gaps, is_covered, window_of, written_window};
use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_analysis::bounds::Bounds;
use tilewright_analysis::dependence::reaches_all;
use tilewright_analysis::memory::{self, Effects, Touch};
use tilewright_ir::dialects::memref;
use tilewright_ir::interfaces::{Loop, Structured};
use tilewright_ir::{Block, Ir, Op, Trait, Value};
use tilewright_transforms::emit::Window;

/// Whether an op may read an element of `allocation` that nothing has written.
pub fn sees_unwritten(ir: &Ir, bounds: &mut Bounds, allocation: Op) -> bool {
    let Some(block) = ir.parent_block(allocation) else { return true };
    let buffer = ir.result(allocation, 0);
    let mut gaps = Gaps::all_of(ir, bounds, buffer);
    let mut search =
        Search { ir, bounds, buffer, users: FxHashSet::default(), steps: FxHashMap::default() };
    let is_used_elsewhere = search.find_users(block);
    search.is_seen_in(block, &mut gaps) || is_used_elsewhere && !gaps.is_empty()
}

struct Search<'a, 'ir> {
    ir: &'a Ir,
    bounds: &'a mut Bounds<'ir>,
    buffer: Value,
    /// The ops that take the buffer or a view of it, but for those that make the views.
    users: FxHashSet<Op>,
    /// For each block, its ops that are users or hold one, in order.
    steps: FxHashMap<Block, Vec<Op>>,
}

/// The elements of the buffer that a write is sure to reach.
enum Written {
    All,
    Part(Window),
}

impl Search<'_, '_> {
    /// Says whether one of them lies in a block beside `home`.
    fn find_users(&mut self, home: Block) -> bool {
        let ir = self.ir;
        let mut views = vec![self.buffer];
        while let Some(view) = views.pop() {
            for at in ir.uses(view) {
                if memory::is_view(ir, at.op) && at.operand == 0 {
                    views.push(ir.result(at.op, 0));
                } else {
                    self.users.insert(at.op);
                }
            }
        }
        let is_within = |op: &Op| ir.ancestor_in(*op, home).is_some();
        for op in self.users.iter().flat_map(|&user| ir.ancestors(user).take_while(is_within)) {
            self.steps.entry(ir.parent_block(op).unwrap_or(home)).or_default().push(op);
        }
        for ops in self.steps.values_mut() {
            ops.sort_by(|&a, &b| ir.is_before(b, a).cmp(&ir.is_before(a, b)));
            ops.dedup();
        }
        !self.users.iter().all(is_within)
    }

    /// Leaves in `gaps` what is unwritten at the end of `block`.
    fn is_seen_in(&mut self, block: Block, gaps: &mut Gaps) -> bool {
        let steps = self.steps.get(&block).cloned().unwrap_or_default();
        steps.into_iter().any(|op| {
            !gaps.is_empty()
                && (self.is_seen_within(op, gaps)
                    || self.users.contains(&op) && self.is_seen_by(op, gaps))
        })
    }

    /// A region may not run, so what it writes counts afterwards only if a loop is known to cover all.
    fn is_seen_within(&mut self, op: Op, gaps: &mut Gaps) -> bool {
        let ir = self.ir;
        let mut blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
        if blocks.any(|&block| self.is_seen_in(block, &mut gaps.clone())) {
            return true;
        }
        if Loop::of(ir, op).is_some() && self.is_filled_by(op) {
            *gaps = Gaps::default();
        }
        false
    }

    fn is_filled_by(&mut self, looped: Op) -> bool {
        let ir = self.ir;
        let inside: Vec<_> = self
            .users
            .iter()
            .copied()
            .filter(|&user| user != looped && ir.contains(looped, user))
            .collect();
        inside.into_iter().flat_map(|user| Effects::own(ir, user).touches).any(|touch| {
            match self.written(&touch) {
                Some(Written::Part(window)) => {
                    is_covered(ir, self.bounds, self.buffer, &window, touch.op, looped)
                }
                _ => false,
            }
        })
    }

    fn is_seen_by(&mut self, op: Op, gaps: &mut Gaps) -> bool {
        let ir = self.ir;
        let hands_on = ir.has_trait(op, Trait::Terminator)
            || Loop::of(ir, op).is_some()
            || ir.results(op).iter().any(|&result| ir.ty(result).is_memref());
        let effects = Effects::own(ir, op);
        if hands_on || effects.unknown.is_some() {
            return true;
        }
        let mut touches = effects.touches;
        touches.retain(|touch| memory::root(ir, touch.view) == self.buffer);
        for touch in touches.iter().filter(|touch| touch.reads) {
            let window = if touch.view == self.buffer {
                window_of(ir, op)
            } else {
                self.window_shown(touch.view)
            };
            if window.is_none_or(|window| gaps.meets(self.bounds, &window)) {
                return true;
            }
        }
        for touch in &touches {
            match self.written(touch) {
                Some(Written::All) => *gaps = Gaps::default(),
                Some(Written::Part(window)) => *gaps = gaps.without(self.bounds, &window),
                None => {}
            }
        }
        false
    }

    fn written(&self, touch: &Touch) -> Option<Written> {
        let (ir, op) = (self.ir, touch.op);
        if !touch.writes || memory::root(ir, touch.view) != self.buffer {
            return None;
        }
        let fills_view = match Structured::of(ir, op) {
            Some(structured) => (structured.inputs(ir).len()..ir.operands(op).len())
                .any(|at| ir.operand(op, at) == touch.view && reaches_all(ir, structured, at)),
            None => ir.is::<memref::Copy>(op),
        };
        if !fills_view {
            return written_window(ir, op).filter(|_| touch.view == self.buffer).map(Written::Part);
        }
        if self.shows_all(touch.view) {
            return Some(Written::All);
        }
        self.window_shown(touch.view).map(Written::Part)
    }

    /// The window of `view`, if that is a subview of the buffer itself.
    fn window_shown(&self, view: Value) -> Option<Window> {
        let subview = self.ir.defined_by::<memref::Subview>(view)?;
        window_of(self.ir, subview.0).filter(|_| subview.source(self.ir) == self.buffer)
    }

    fn shows_all(&self, view: Value) -> bool {
        let reshapes = [
            memref::Cast::KIND,
            memref::ExpandShape::KIND,
            memref::CollapseShape::KIND,
            memref::Transpose::KIND,
        ];
        let reshape = self.ir.defining_op(view).filter(|&op| reshapes.contains(&self.ir.kind(op)));
        view == self.buffer || reshape.is_some_and(|op| self.shows_all(self.ir.operand(op, 0)))
    }
}
