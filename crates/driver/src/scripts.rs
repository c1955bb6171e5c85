//! Scripts with open decisions: the automatic one, or a user's with `transform.tune` ops.

use crate::{Error, LikelyShape};
use tilewright_autoschedule::{self as autoschedule, Choices, Script, Target};
use tilewright_ir::dialects::transform::targets::{TuneAlternatives, TuneKnob};
use tilewright_ir::dialects::{builtin, transform};
use tilewright_ir::{Attr, DYNAMIC, Diagnostic, Ir, Op, PrintOptions, Rewriter, Value};

/// Writes the script for any choices.
pub struct ScriptWriter {
    pub(crate) ir: Ir,
    pub(crate) origin: Origin,
}

pub(crate) enum Origin {
    Automatic(Automatic),
    /// A module that holds a script, and perhaps the program too.
    Given(Op),
}

/// What the automatic scheduler works on.
pub(crate) struct Automatic {
    pub module: Op,
    pub entry: Op,
    pub target: Target,
    pub likely: Vec<LikelyShape>,
}

impl Automatic {
    pub fn schedule(&self, ir: &mut Ir, choices: &mut Choices) -> Result<Script, Diagnostic> {
        let (likely, rw) = (self.likely_shapes(ir), &mut Rewriter::new(ir));
        autoschedule::schedule(rw, self.module, self.entry, &self.target, &likely, choices)
    }

    pub fn arrange_program(&self, ir: &mut Ir) {
        autoschedule::arrange_program(&mut Rewriter::new(ir), self.module, &self.target);
    }

    pub fn schedule_kernels(&self, ir: &mut Ir) -> Result<(), Diagnostic> {
        let (likely, rw) = (self.likely_shapes(ir), &mut Rewriter::new(ir));
        autoschedule::schedule_kernels(rw, self.module, self.entry, &self.target, &likely)
    }

    /// One for each parameter, unless none is given.
    fn likely_shapes(&self, ir: &Ir) -> Vec<Vec<i64>> {
        let parameters = ir.arguments(ir.body(self.entry));
        let is_for = |shape: &LikelyShape, parameter: Value| {
            shape.name.is_some() && shape.name.as_deref() == ir.parameter_name(parameter)
        };
        let mut in_order = self
            .likely
            .iter()
            .filter(|shape| !parameters.iter().any(|&parameter| is_for(shape, parameter)));
        let shape_of = |&parameter: &Value| {
            let given = self
                .likely
                .iter()
                .find(|shape| is_for(shape, parameter))
                .or_else(|| in_order.next());
            let sizes = given
                .map(|shape| &shape.sizes)
                .filter(|sizes| sizes.len() == ir.ty(parameter).rank());
            sizes
                .into_iter()
                .flatten()
                .map(|size| size.and_then(|size| size.try_into().ok()).unwrap_or(DYNAMIC))
                .collect()
        };
        parameters.iter().filter(|_| !self.likely.is_empty()).map(shape_of).collect()
    }
}

impl ScriptWriter {
    pub fn write(&self, choices: &mut Choices) -> Result<String, Error> {
        let mut ir = self.ir.clone();
        match self.origin {
            Origin::Automatic(ref automatic) => match automatic.schedule(&mut ir, choices) {
                Ok(script) => Ok(script.to_string()),
                Err(failure) => Err(Error::render(&failure, &ir.sources)),
            },
            Origin::Given(module) => {
                let rw = &mut Rewriter::new(&mut ir);
                keep_only_scripts(rw, module);
                for op in rw.preorder(module) {
                    decide(rw, op, choices);
                }
                Ok(tilewright_ir::print(&ir, module, &PrintOptions::default()))
            }
        }
    }
}

/// Whether a script in `module` leaves something to the tuner.
pub(crate) fn has_knobs(ir: &Ir, module: Op) -> bool {
    ir.preorder(module).into_iter().any(|op| ir.is::<TuneKnob>(op) || ir.is::<TuneAlternatives>(op))
}

fn keep_only_scripts(rw: &mut Rewriter, module: Op) {
    for op in rw.children(module).collect::<Vec<_>>() {
        if rw.is::<builtin::Module>(op) {
            keep_only_scripts(rw, op);
        }
        let is_script = rw.kind(op).dialect() == transform::Yield::KIND.dialect();
        let holds_scripts = rw.is::<builtin::Module>(op) && rw.children(op).next().is_some();
        if !is_script && !holds_scripts {
            rw.erase(op);
        }
    }
}

/// Selects a case of a knob, or a region of alternatives. The present one is the start.
fn decide(rw: &mut Rewriter, op: Op, choices: &mut Choices) -> Option<()> {
    if let Some(knob) = rw.view::<TuneKnob>(op) {
        let cases = knob.options(rw).as_array().filter(|cases| !cases.is_empty())?;
        let present = cases.iter().position(|&case| Some(case) == knob.selected(rw)).unwrap_or(0);
        let picked = choices.pick(knob.name(rw).to_owned(), present as i64, 0..cases.len() as i64);
        knob.set_selected(rw, Some(cases[picked as usize]));
    } else {
        let choice = rw
            .view::<TuneAlternatives>(op)
            .filter(|choice| choice.selected_region_param(rw).is_none())?;
        let present = choice.selected_region_attr(rw).and_then(Attr::as_int).unwrap_or(0);
        let picked =
            choices.pick(choice.name(rw).to_owned(), present, 0..rw.regions(op).len() as i64);
        choice.set_selected_region_attr(rw, Some(Attr::i64(picked)));
    }
    Some(())
}
