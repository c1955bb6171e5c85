//! Ties what a schedule built to the ops and values that the user wrote.
//!
//! A rewrite gives its new ops the location of the op that it started from, and values keep their ids.

use super::nest;
use std::collections::HashMap;
use tilewright_driver::Stage;
use tilewright_ir::conventions::IMPLICIT;
use tilewright_ir::dialects::{func, op_named, tensor, tm_tensor, vector};
use tilewright_ir::interfaces::{Loop, Structured, inits};
use tilewright_ir::{Ir, Loc, Op, Value, ValueDef};

/// The most lines of a step's text.
const MAX_STATEMENT_LINES: usize = 8;

pub struct Origins {
    /// The program before its schedule.
    pub start: Stage,
    by_position: HashMap<u32, Op>,
}

impl Origins {
    pub fn of(start: Stage) -> Self {
        // What the compiler has added before the schedule shares the place of the op that needed it.
        let (ir, mut ops) = (&start.ir, start.ir.preorder(start.module));
        ops.reverse();
        // So do the ops of a model's node, for which its sum stands.
        let reduces = |op| Structured::of(ir, op).map(|op| !op.is_all_parallel(ir));
        ops.sort_by_key(|&op| (ir.attr(op, IMPLICIT).is_none(), reduces(op)));
        Self { by_position: ops.into_iter().map(|op| (ir.loc(op).position, op)).collect(), start }
    }

    /// The op that was written at `loc`, or the structured op whose body holds it.
    pub fn op(&self, loc: Loc) -> Option<Op> {
        let (ir, op) = (&self.start.ir, *self.by_position.get(&loc.position)?);
        Some(ir.parent_op(op).filter(|&outer| Structured::of(ir, outer).is_some()).unwrap_or(op))
    }

    pub fn name(&self, ir: &Ir, op: Op) -> &'static str {
        if let Some(node) = ir.loc(op).node() {
            return node;
        }
        let Some(origin) = self.op(ir.loc(op)) else { return ir.name(op) };
        let start = &self.start.ir;
        written_op(start, origin).unwrap_or(start.name(origin))
    }

    /// Whether the op that was written at `loc` reduces.
    pub fn is_sum(&self, loc: Loc) -> bool {
        let origin = self.op(loc).and_then(|op| Structured::of(&self.start.ir, op));
        origin.is_some_and(|op| !op.is_all_parallel(&self.start.ir))
    }
}

/// The name that the text has in the place of `op`, which may since have become other ops.
fn written_op(ir: &Ir, op: Op) -> Option<&'static str> {
    let text = around(ir, ir.loc(op))?.1.trim_start_matches('"');
    let name = text.split(|c: char| !c.is_alphanumeric() && !"._".contains(c)).next()?;
    Some(op_named(name)?.0.name)
}

/// The sort that `op` is a part of. Its loops follow the data, so the model cannot count them.
pub fn sort_of(ir: &Ir, op: Op) -> Option<&'static str> {
    let is_sort =
        |name: &&str| [tm_tensor::Sort::KIND.0.name, tm_tensor::Topk::KIND.0.name].contains(name);
    ir.ancestors(op)
        .filter(|&outer| ir.kind(outer).dialect() == "scf")
        .find_map(|outer| written_op(ir, outer).filter(is_sort))
}

/// Whether `op` is in the loops of a scan or scatter, which no step can change.
pub fn is_restated(ir: &Ir, op: Op) -> bool {
    let is_tm_tensor =
        |outer: Op| written_op(ir, outer).is_some_and(|name| name.starts_with("tm_tensor."));
    Structured::of(ir, op).is_none() && ir.ancestors(op).any(is_tm_tensor)
}

pub fn line(ir: &Ir, loc: Loc) -> usize {
    ir.sources.line_and_column(loc).map_or(0, |place| place.1)
}

/// `file:line:column`.
pub fn place(ir: &Ir, loc: Loc) -> String {
    let found = ir.sources.line_and_column(loc);
    found.map_or("an unknown place".to_owned(), |(file, line, column)| {
        format!("{file}:{line}:{column}")
    })
}

/// The text of the line of `loc`, before and from it.
fn around(ir: &Ir, loc: Loc) -> Option<(&str, &str)> {
    let (source, offset) = ir.sources.find(loc)?;
    let (before, after) = source.text.split_at_checked(offset)?;
    Some((before.rsplit('\n').next()?, after))
}

/// The op at `loc` as it was written: up to the line that closes its brackets.
pub fn statement(ir: &Ir, op: Op) -> String {
    let Some((before, after)) = around(ir, ir.loc(op)) else { return ir.name(op).to_owned() };
    let indent = before.len() - before.trim_start().len();
    let (mut text, mut depth) = (before.trim_start().to_owned(), 0);
    for (number, line) in after.lines().take(MAX_STATEMENT_LINES).enumerate() {
        let blanks = line.len() - line.trim_start().len();
        if number > 0 && depth <= 0 && (blanks <= indent || line.trim().is_empty()) {
            break;
        }
        text.extend((number > 0).then_some('\n'));
        text += if number > 0 { line.get(blanks.min(indent)..).unwrap_or(line) } else { line };
        depth += line.matches(['{', '[', '(']).count() as isize
            - line.matches(['}', ']', ')']).count() as isize;
    }
    text
}

/// The name that the text gives a result or a function's argument.
pub fn written_name(ir: &Ir, value: Value) -> Option<String> {
    let name = |text: &str| {
        text.split(|c: char| !(c.is_alphanumeric() || "_.$-".contains(c)))
            .next()
            .map(|name| format!("%{name}"))
    };
    match ir.def(value) {
        ValueDef::Result(op, _) if let Some(node) = ir.loc(op).node() => Some(format!("%{node}")),
        ValueDef::Result(op, position) => {
            let names = around(ir, ir.loc(op))?.0.trim_end().strip_suffix('=')?;
            let mut all = names.rsplit(['{', '}']).next()?.split('%').skip(1).flat_map(|entry| {
                let count = entry
                    .split_once(':')
                    .and_then(|parts| parts.1.trim_matches([',', ' ']).parse().ok());
                (0..count.unwrap_or(1)).map(move |at: usize| match count {
                    Some(_) => Some(format!("{}#{at}", name(entry)?)),
                    None => name(entry),
                })
            });
            all.nth(position as usize)?
        }
        ValueDef::Argument(block, position) => {
            let owner =
                ir.block_owner(block).filter(|&op| ir.attr(op, "function_type").is_some())?;
            if let Some(given) = ir.given_name(owner, "arg_attrs", position as usize) {
                return Some(format!("%{}", given.escape_debug()));
            }
            let text = around(ir, ir.loc(owner))?.1;
            // In the generic form the arguments come later, among other names.
            (!text.starts_with('"')).then(|| name(text.split('%').nth(position as usize + 1)?))?
        }
    }
}

/// What to call the data in `value`: as the user called the argument, or the result that it becomes.
pub fn buffer_name(ir: &Ir, origins: &Origins, value: Value) -> String {
    let writes = |&op: &Op| {
        !inits(ir, op).is_empty() || Loop::of(ir, op).is_some() || ir.is::<vector::Mask>(op)
    };
    let writer = nest::lineage(ir, value).find_map(|value| ir.defining_op(value).filter(writes));
    name_of(ir, origins, nest::root(ir, value), writer)
}

/// The name of `root`, once `writer` has updated it.
pub fn name_of(ir: &Ir, origins: &Origins, root: Value, writer: Option<Op>) -> String {
    let start = &origins.start.ir;
    let result = writer.and_then(|op| start.results(origins.op(ir.loc(op))?).first().copied());
    let result = result.filter(|&result| {
        start.ty(result).shape() == ir.ty(root).shape() && ir.ty(root).is_tensor()
    });
    let original = Some(root).filter(|root| root.index() < start.value_count());
    let named =
        result.or(original.filter(|&root| start.defined_by::<tensor::Empty>(root).is_none()));
    named.and_then(|value| written_name(start, value)).unwrap_or_else(|| match ir.def(root) {
        ValueDef::Argument(block, at)
            if ir.block_owner(block).is_some_and(|op| ir.is::<func::Func>(op)) =>
        {
            format!("%arg{at}")
        }
        _ => format!("tmp<{}>", super::shape_text(ir.ty(root).shape())),
    })
}
