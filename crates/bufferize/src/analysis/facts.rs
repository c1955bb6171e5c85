//! What holds for the tensors of one function, whatever is decided about them.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_analysis::calls::ops_in_scope;
use tilewright_ir::{Diagnostic, Ir, Op, Trait, Use, Value};

use super::places::Places;
use crate::Options;
use crate::interface::{Access, Contents, Query, Relation, Repetition, Summary};
use crate::ops::{repetition, rule_of, touches_tensors};

/// The numbers of an op and of the last op within it, counting in the order of the text.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn contains(self, inner: Self) -> bool {
        self.start <= inner.start && inner.end <= self.end
    }

    pub fn is_before(self, later: Self) -> bool {
        self.end < later.start
    }
}

pub(super) struct Facts<'a> {
    pub ir: &'a Ir,
    pub options: &'a Options,
    /// Every tensor operand, in the order of the text.
    pub uses: Vec<Use>,
    /// Every tensor, after those that it aliases (but for the arguments of later blocks).
    pub values: Vec<Value>,
    pub places: Places,
    spans: FxHashMap<Op, Span>,
    accesses: FxHashMap<Use, Access>,
    /// The operands that each value aliases.
    sources: FxHashMap<Value, Vec<(Use, Relation)>>,
    read: FxHashSet<Value>,
    contents: FxHashMap<Value, Contents>,
    /// For a view, the value whose contents it shows.
    origins: FxHashMap<Value, Value>,
}

impl<'a> Facts<'a> {
    pub fn of(
        ir: &'a Ir,
        scope: Op,
        options: &'a Options,
        callees: &'a dyn Fn(Op) -> Option<&'a Summary>,
    ) -> Result<Self, Diagnostic> {
        let ops = ops_in_scope(ir, scope);
        let mut facts = Self {
            ir,
            options,
            uses: Vec::new(),
            values: Vec::new(),
            places: Places::default(),
            spans: FxHashMap::default(),
            accesses: FxHashMap::default(),
            sources: FxHashMap::default(),
            read: FxHashSet::default(),
            contents: FxHashMap::default(),
            origins: FxHashMap::default(),
        };
        // Backwards, so that whether a value is read is known before its op is asked.
        for (start, &op) in ops.iter().enumerate().rev() {
            let inner = ir.children(op).filter_map(|child| facts.spans.get(&child));
            let end = inner.last().map_or(start, |span| span.end);
            facts.spans.insert(op, Span { start, end });
            facts.ask(op, callees)?;
        }
        facts.uses.reverse();
        facts.list_values(&ops);
        for &value in &facts.values {
            if let [(at, _)] = facts.sources(value)
                && facts.access(*at).is_view()
            {
                facts.origins.insert(value, facts.origin(facts.operand(*at)));
            }
        }
        facts.places = Places::of_values(&facts);
        Ok(facts)
    }

    /// Records what the rule of `op` says. Without a rule, it may do anything to its operands.
    fn ask(
        &mut self,
        op: Op,
        callees: &'a dyn Fn(Op) -> Option<&'a Summary>,
    ) -> Result<(), Diagnostic> {
        let (ir, options) = (self.ir, self.options);
        if !touches_tensors(ir, op) {
            return Ok(());
        }
        let rule = rule_of(ir, op, options);
        if rule.is_none() && !options.allow_unknown_ops && !options.excludes(ir, op) {
            let message = format!("`{}` works on tensors and cannot be bufferized", ir.name(op));
            let fix = "`one_shot_bufferize` leaves it on tensors under `allow_unknown_ops`";
            return Err(Diagnostic::error(ir.loc(op), message).help(fix));
        }
        let is_read = |value| self.read.contains(&value);
        let query = Query { ir, options, callees: &|call| callees(call), is_read: &is_read };
        let is_tensor = |&value: &Value| ir.ty(value).is_tensor();
        let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
        let defined = blocks.flat_map(|&block| ir.arguments(block)).chain(ir.results(op));
        for value in defined.copied().filter(is_tensor) {
            let contents = rule.map_or(Contents::ReadOnly, |rule| (rule.contents)(&query, value));
            self.contents.insert(value, contents);
        }
        let unknown = || {
            let results = ir.results(op).iter().copied().filter(is_tensor);
            let aliases = results.map(|result| (result, Relation::Unknown)).collect();
            Access { aliases, writes: true, ..Access::read() }
        };
        let tensors = (0..ir.operands(op).len()).filter(|&at| is_tensor(&ir.operand(op, at)));
        let accesses: Vec<(Use, Access)> = tensors
            .map(|operand| Use { op, operand })
            .map(|at| (at, rule.map_or_else(unknown, |rule| (rule.access)(&query, at))))
            .collect();
        for (at, access) in accesses.into_iter().rev() {
            for (alias, relation) in &access.aliases {
                self.sources.entry(*alias).or_default().push((at, relation.clone()));
            }
            self.accesses.insert(at, access);
            self.uses.push(at);
            if self.reads(at) {
                self.read.insert(self.operand(at));
            }
        }
        Ok(())
    }

    /// Block arguments when their op starts, and results when it ends.
    fn list_values(&mut self, ops: &[Op]) {
        let ir = self.ir;
        let mut timed = Vec::new();
        for &op in ops {
            let Span { start, end } = self.span(op);
            let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
            let arguments = blocks.flat_map(|&block| ir.arguments(block));
            timed.extend(arguments.map(|&value| ((start, 0), value)));
            timed.extend(ir.results(op).iter().map(|&value| ((end, 1 + end - start), value)));
        }
        timed.retain(|entry| ir.ty(entry.1).is_tensor());
        timed.sort_by_key(|entry| entry.0);
        self.values = timed.into_iter().map(|entry| entry.1).collect();
    }

    pub fn span(&self, op: Op) -> Span {
        self.spans[&op]
    }

    /// `op` and the ops around it, as far as they are in the scope.
    pub fn ancestors(&self, op: Op) -> impl Iterator<Item = Op> + '_ {
        self.ir.ancestors(op).take_while(|op| self.spans.contains_key(op))
    }

    pub fn operand(&self, at: Use) -> Value {
        self.ir.operand(at.op, at.operand)
    }

    pub fn access(&self, at: Use) -> &Access {
        &self.accesses[&at]
    }

    pub fn sources(&self, value: Value) -> &[(Use, Relation)] {
        self.sources.get(&value).map_or(&[], Vec::as_slice)
    }

    pub fn contents(&self, value: Value) -> Contents {
        self.contents.get(&value).copied().unwrap_or(Contents::ReadOnly)
    }

    /// The value whose op, or block, gave `value` its contents.
    pub fn origin(&self, value: Value) -> Value {
        self.origins.get(&value).copied().unwrap_or(value)
    }

    pub fn is_read(&self, value: Value) -> bool {
        self.read.contains(&value)
    }

    /// Whether the op reads the operand, or hands it on unchanged to one that does.
    fn reads(&self, at: Use) -> bool {
        let access = self.access(at);
        access.reads || (!access.writes && access.aliases.iter().any(|alias| self.is_read(alias.0)))
    }

    pub fn needs_contents(&self, at: Use) -> bool {
        self.reads(at) && self.contents(self.origin(self.operand(at))) != Contents::Undefined
    }

    /// Whether `op` is part of a terminator, where all such ops take effect together.
    pub fn is_deferred(&self, op: Op) -> bool {
        self.ir.parent_op(op).is_some_and(|parent| self.ir.has_trait(parent, Trait::Terminator))
    }

    /// The innermost parallel loop that `op` is, or is in.
    pub fn parallel_loop(&self, op: Option<Op>) -> Option<Op> {
        self.ancestors(op?).find(|&outer| repetition(self.ir, outer) == Repetition::Parallel)
    }

    /// The last op that uses a memref that comes from `op`, or else `op`.
    pub fn last_buffer_user(&self, op: Op) -> Op {
        let ir = self.ir;
        let (mut last, mut pending, mut seen) = (op, vec![op], FxHashSet::default());
        while let Some(op) = pending.pop() {
            last = std::cmp::max_by_key(last, op, |&op| self.span(op).end);
            let buffers = ir.results(op).iter().filter(|&&result| ir.ty(result).is_memref());
            let users = buffers.flat_map(|&buffer| ir.users(buffer));
            pending.extend(users.filter(|&user| seen.insert(user)));
        }
        last
    }
}
