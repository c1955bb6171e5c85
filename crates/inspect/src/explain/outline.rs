//! The loop nest as short pseudo-code: one line for each loop, and for each op that the user wrote.

use super::nest::{self, Level, Nest};
use super::shape_text;
use super::sources::{Origins, buffer_name, line, name_of, sort_of, written_name};
use std::collections::HashMap;
use tilewright_driver::{Machine, Stage};
use tilewright_ir::dialects::{func, memref, scf, tensor, tt, vector};
use tilewright_ir::interfaces::{Loop, Structured};
use tilewright_ir::{Ir, Mixed, Op, Type, Value};

/// The remarks start in this column, unless a line is longer.
const REMARK_COLUMN: usize = 44;

pub fn write(stage: &Stage, origins: &Origins, machine: &Machine) -> String {
    let mut outline = Outline {
        nest: Nest::of(stage, machine),
        origins,
        threads: machine.threads,
        text: String::new(),
    };
    let ir = &stage.ir;
    for function in ir.preorder(stage.module).into_iter().filter_map(|op| ir.view::<func::Func>(op))
    {
        if ir.entry_block(function.body(ir)).is_some() {
            outline.line(0, &format!("@{}:", function.sym_name(ir).escape_debug()), "");
            outline.body(function.0, 1, false);
        }
    }
    outline.text
}

/// The variable of a loop, by its depth.
pub fn variable(nest: &mut Nest, level: Level) -> String {
    if Structured::of(nest.ir, level.0).is_some() {
        return format!("d{}", level.1);
    }
    let depth = nest.levels(level.0).iter().position(|&other| other == level).unwrap_or(0);
    "ijklmnpqrstu".chars().nth(depth).map_or(format!("i{depth}"), String::from)
}

struct Outline<'a> {
    nest: Nest<'a>,
    origins: &'a Origins,
    threads: usize,
    text: String,
}

impl Outline<'_> {
    fn line(&mut self, depth: usize, code: &str, remark: &str) {
        let code = format!("{}{code}", "  ".repeat(depth));
        self.text += &if remark.is_empty() {
            code + "\n"
        } else {
            format!("{code:REMARK_COLUMN$}  # {remark}\n")
        };
    }

    fn body(&mut self, owner: Op, depth: usize, is_threaded: bool) {
        let ir = self.nest.ir;
        let mut pending: Vec<Op> = Vec::new();
        for op in ir.children(owner) {
            let is_control =
                ["scf", "affine"].contains(&ir.kind(op).dialect()) && !ir.regions(op).is_empty();
            if is_control && !ir.is::<scf::InParallel>(op) {
                self.statements(&std::mem::take(&mut pending), depth);
                let before = self.text.len();
                self.control(op, depth, is_threaded);
                // A loop with nothing to show is left out.
                if self.text[before..].lines().count() == 1 {
                    self.text.truncate(before);
                }
            } else {
                let masked = ir.is::<vector::Mask>(op).then(|| ir.children(op).next()).flatten();
                pending.push(masked.unwrap_or(op));
            }
        }
        self.statements(&pending, depth);
    }

    fn control(&mut self, op: Op, depth: usize, is_threaded: bool) {
        let ir = self.nest.ir;
        if let Some(name) = sort_of(ir, op) {
            self.line(depth, &format!("{name}:"), &format!("line {}", line(ir, ir.loc(op))));
            return self.line(depth + 1, "merge sort", "of each row, not counted in the findings");
        }
        let Some(ranges) = Loop::of(ir, op).and_then(|looped| looped.ranges(ir)) else {
            self.line(depth, &format!("{}:", ir.name(op)), "");
            return self.body(op, depth + 1, is_threaded);
        };
        let bound =
            |bound: Mixed| bound.as_const().map_or("?".to_owned(), |bound| bound.to_string());
        let levels = self.nest.own_levels(op);
        let each = levels.iter().zip(ranges).map(|(&level, [lower, upper, step])| {
            let step = if step == Mixed::Const(1) {
                String::new()
            } else {
                format!(" step {}", bound(step))
            };
            format!(
                "{} in {}..{}{step}",
                variable(&mut self.nest, level),
                bound(lower),
                bound(upper)
            )
        });
        let header = each.collect::<Vec<_>>().join(", ");
        let trips: Vec<_> = self.nest.counts(op).iter().map(ToString::to_string).collect();
        let total: f64 = levels.iter().map(|&level| self.nest.estimate(level)).product();
        let forks = nest::is_parallel(ir, op) && !is_threaded && total > 1.0;
        let mut remark =
            format!("{} trip{}", trips.join(" x "), if trips == ["1"] { "" } else { "s" });
        if forks {
            remark +=
                &format!(", on {} of {} thread(s)", total.min(self.threads as f64), self.threads);
        }
        self.line(
            depth,
            &format!("{} {header}:", if forks { "parallel for" } else { "for" }),
            &remark,
        );
        self.body(op, depth + 1, is_threaded || forks);
    }

    /// Ops between loops. Those that one op of the program became share a line.
    fn statements(&mut self, ops: &[Op], depth: usize) {
        let ir = self.nest.ir;
        let (mut groups, mut numbers) = (Vec::<Vec<Op>>::new(), HashMap::new());
        for &op in ops {
            let stands_alone = Structured::of(ir, op).is_some() || word_for(ir, op).is_some();
            if stands_alone || self.nest.cycles(op) > 0.0 {
                let origin = self
                    .origins
                    .op(ir.loc(op))
                    .filter(|&op| Structured::of(&self.origins.start.ir, op).is_some());
                let key = if stands_alone { Err(op) } else { Ok(origin) };
                let number = *numbers.entry(key).or_insert(groups.len());
                groups.resize(groups.len().max(number + 1), Vec::new());
                groups[number].push(op);
            }
        }
        for group in groups {
            let (code, remark) = self.statement(&group);
            let origin = self.origins.op(ir.loc(group[0]));
            let loc = origin.map_or(ir.loc(group[0]), |op| self.origins.start.ir.loc(op));
            self.line(depth, &code, &format!("{remark}, line {}", line(ir, loc)));
        }
    }

    fn opaque_statement(&mut self, op: Op, word: &str) -> (String, String) {
        let ir = self.nest.ir;
        let shaped =
            |value: Option<&Value>| value.copied().filter(|&value| ir.ty(value).is_shaped());
        let (source, target) = (
            shaped(ir.operands(op).first()),
            shaped(ir.results(op).first().or(ir.operands(op).get(1))),
        );
        let name = |value| Some(buffer_name(ir, self.origins, value));
        let code =
            call_text(target.and_then(name).as_slice(), word, source.and_then(name).as_slice());
        let moved = if nest::copies_slice(ir, op) { source } else { target };
        (
            code,
            moved.map_or(ir.name(op).to_owned(), |value| super::bytes_text(self.nest.bytes(value))),
        )
    }

    fn code(&mut self, group: &[Op]) -> String {
        let (ir, start, first) = (self.nest.ir, &self.origins.start.ir, group[0]);
        let accesses: Vec<_> = group.iter().flat_map(|&op| self.nest.accesses(op)).collect();
        let is_structured = Structured::of(ir, first).is_some();
        let computes = is_structured || group.iter().any(|&op| nest::computes(ir, op));
        let origin = self.origins.op(ir.loc(first)).and_then(|op| Structured::of(start, op));
        // A sum's own old value goes without saying.
        let is_sum = origin.is_some_and(|op| !op.is_all_parallel(start));
        let is_summed =
            |root| is_sum && accesses.iter().any(|access| access.is_write && access.root == root);
        let (mut read, mut written) = (Vec::new(), Vec::new());
        for access in accesses.iter().filter(|access| access.is_write || !is_summed(access.root)) {
            let (list, name) = match access.is_write {
                true => (&mut written, name_of(ir, self.origins, access.root, Some(first))),
                false => (&mut read, buffer_name(ir, self.origins, access.operand)),
            };
            list.extend((!list.contains(&name)).then_some(name));
        }
        // Vectors that pass from op to op touch no tensor, so they are named as they were written.
        if let Some(origin) = origin.filter(|_| computes && !is_structured) {
            for (list, values) in
                [(&mut read, origin.inputs(start)), (&mut written, start.results(origin.0))]
            {
                let names: Vec<_> =
                    values.iter().filter_map(|&value| written_name(start, value)).collect();
                if list.len() < names.len() {
                    *list = names;
                }
            }
        }
        let name = match self.origins.name(ir, first) {
            _ if is_structured && ir.name(first) != "linalg.generic" => ir.name(first),
            _ if !computes && group.iter().any(|&op| ir.is::<vector::Gather>(op)) => "gather",
            _ if !computes && read.is_empty() => "fill",
            _ if !computes => "copy",
            name if name.starts_with("linalg.") => name,
            _ => "compute",
        };
        call_text(&written, name.trim_start_matches("linalg."), &read)
    }

    fn statement(&mut self, group: &[Op]) -> (String, String) {
        let (ir, first) = (self.nest.ir, group[0]);
        if let Some(word) = word_for(ir, first) {
            return self.opaque_statement(first, &word);
        }
        let code = self.code(group);
        let types = group
            .iter()
            .flat_map(|&op| ir.operands(op).iter().chain(ir.results(op)))
            .map(|&value| ir.ty(value));
        let widest = types
            .filter(|ty| ty.is_vector() && !ty.element().is_bool())
            .max_by_key(|ty: &Type| (ty.element_count(), ty.rank()));
        let is_masked = group
            .iter()
            .any(|&op| ir.parent_op(op).is_some_and(|outer| ir.is::<vector::Mask>(outer)));
        let extents: Vec<_> = self.nest.counts(first).iter().map(ToString::to_string).collect();
        let remark = match widest {
            Some(ty) => format!(
                "vector {}x{}{}",
                shape_text(ty.shape()),
                ty.element(),
                if is_masked { ", masked" } else { "" }
            ),
            None if nest::is_move(ir, first) => format!("{} in whole vectors", extents.join("x")),
            None if extents.is_empty() => "scalar".to_owned(),
            None => format!("scalar loops {}", extents.join("x")),
        };
        (code, remark)
    }
}

fn call_text(written: &[String], name: &str, read: &[String]) -> String {
    format!(
        "{}{}{name}({})",
        written.join(", "),
        if written.is_empty() { "" } else { " = " },
        read.join(", ")
    )
}

/// What to call an op that moves data, or hides what it does.
fn word_for(ir: &Ir, op: Op) -> Option<String> {
    let known = [
        tensor::Pad::KIND,
        tensor::Concat::KIND,
        memref::Copy::KIND,
        memref::Alloc::KIND,
        tt::ToLayout::KIND,
    ];
    match ir.view::<func::Call>(op) {
        Some(call) => Some(format!("@{}", call.callee(ir).escape_debug())),
        None if nest::copies_slice(ir, op) => Some("copy".to_owned()),
        None => known
            .contains(&ir.kind(op))
            .then(|| ir.name(op).rsplit('.').next().unwrap_or_default().to_owned()),
    }
}
