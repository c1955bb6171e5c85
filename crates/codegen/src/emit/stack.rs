//! How much stack the code needs, so that it never overflows its caller's.
//!
//! A call that may lead back to its caller goes through the runtime's `tw_recurse`. The other calls
//! form chains of bounded length, and the runtime sees to it that the deepest chain has room: the
//! JIT's by switching stacks, and a library's by failing.

use super::Emitted;
use super::program::Unit;
use rustc_hash::FxHashSet;
use tilewright_ir::Op;
use tilewright_ir::dialects::func;

#[derive(Default)]
struct Frame {
    /// An upper bound, which includes the bodies of the function's parallel loops.
    bytes: usize,
    /// The functions that it calls without the runtime.
    callees: Vec<usize>,
}

/// The frame of each function, by number.
#[derive(Default)]
pub struct Frames(Vec<Frame>);

impl Frames {
    fn of(&mut self, function: usize) -> &mut Frame {
        self.0.resize_with(self.0.len().max(function + 1), Frame::default);
        &mut self.0[function]
    }

    pub fn grow(&mut self, function: usize, bytes: usize) {
        self.of(function).bytes += bytes;
    }

    pub fn add_call(&mut self, caller: usize, callee: usize) {
        self.of(caller).callees.push(callee);
    }

    /// The bytes of the largest frames that can be on the stack without a recursive call between.
    pub fn deepest_chain(&self) -> usize {
        let mut known = vec![None; self.0.len()];
        (0..self.0.len()).rev().map(|first| self.chain(first, &mut known)).max().unwrap_or(0)
    }

    fn chain(&self, first: usize, known: &mut [Option<usize>]) -> usize {
        if let Some(bytes) = known[first] {
            return bytes;
        }
        let frame = &self.0[first];
        let rest = frame.callees.iter().map(|&callee| self.chain(callee, known)).max();
        *known[first].insert(frame.bytes + rest.unwrap_or(0))
    }
}

impl Unit<'_> {
    /// Whether `function` may come to run `call`.
    pub fn leads_to(&mut self, function: Op, call: Op) -> Emitted<bool> {
        let (mut pending, mut seen) = (vec![function], FxHashSet::from_iter([function]));
        while let Some(function) = pending.pop() {
            for (site, callee) in self.calls_in(function)? {
                if site == call {
                    return Ok(true);
                }
                pending.extend(seen.insert(callee).then_some(callee));
            }
        }
        Ok(false)
    }

    /// Each call in `function`, with its callee.
    fn calls_in(&mut self, function: Op) -> Emitted<Vec<(Op, Op)>> {
        if !self.calls.contains_key(&function) {
            let ir = self.ir;
            let sites =
                ir.preorder(function).into_iter().filter_map(|op| ir.view::<func::Call>(op));
            let resolve = |site: func::Call| Ok((site.0, self.lookup(site.0, site.callee(ir))?));
            let calls = sites.map(resolve).collect::<Emitted<_>>()?;
            self.calls.insert(function, calls);
        }
        Ok(self.calls[&function].clone())
    }
}
