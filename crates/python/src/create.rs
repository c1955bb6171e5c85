//! Creates an op from the parts that Python gives. As upstream, it is not verified until asked.

use crate::constants::{Attribute, Type};
use crate::guard::{attempt, error, rendered};
use crate::handles::{Block, Place, Value};
use crate::store::{Contents, Handle, Store};
use pyo3::prelude::*;
use tilewright_ir::define::Arity;
use tilewright_ir::dialects::linalg::{ElementwiseKind, ScalarBuilder, TypeFn};
use tilewright_ir::{self as ir, Diagnostic, InsertPoint, Ir, Loc, NewOp, Rewriter, dialects};

#[derive(FromPyObject)]
pub struct Draft {
    name: String,
    allow_unregistered: bool,
    /// One list for each field of the op's row, or one for all where at most one field varies.
    operands: Vec<Vec<Value>>,
    /// `None` has them inferred.
    results: Option<Vec<Type>>,
    attributes: Vec<(String, Attribute)>,
    regions: usize,
    successors: Vec<Block>,
    place: Option<Place>,
    /// Where in the store's sources it was built.
    position: u32,
    location: Option<Attribute>,
}

/// More regions than any op has use for.
const MAX_REGIONS: usize = 1 << 16;

impl Draft {
    pub fn create(self, store: &Store, contents: &mut Contents) -> PyResult<ir::Op> {
        let loc = Loc { position: self.position, written: self.location.as_ref().map(|l| l.attr) };
        let refuse = |ir: &Ir, why: String| rendered(&Diagnostic::error(loc, why), &ir.sources);
        let mut new = NewOp::new(self.kind().map_err(|why| refuse(&contents.ir, why))?);
        for (name, value) in &self.attributes {
            new.set_attr(name, Some(contents.adopt(value)));
        }
        new.unset_stored_defaults();
        let mut rw = Rewriter::new(&mut contents.ir);
        for group in &self.operands {
            let values = group.iter().map(|value| value.within(store, &rw));
            new.add_group(&values.collect::<PyResult<Vec<_>>>()?);
        }
        if new.kind.has_segments() && self.operands.len() != new.kind.operands.len() {
            return Err(refuse(&rw, format!("'{}' op requires 'operandSegmentSizes'", self.name)));
        }
        for block in &self.successors {
            new.successors.push(block.within(store, &rw)?);
        }
        let given = self.results.as_ref().map(|types| types.iter().map(|ty| ty.0).collect());
        let Some(results) = given.or_else(|| infer_results(&rw, &new)) else {
            let why = format!("cannot infer the result types of '{}'; pass `results=`", self.name);
            return Err(refuse(&rw, why));
        };
        if self.regions > MAX_REGIONS {
            return Err(error(format!("an op has at most {MAX_REGIONS} regions")));
        }
        rw.point = match &self.place {
            Some(place) => place.point(store, &rw, 1)?,
            None => InsertPoint::Detached,
        };
        new.result_types = results.into();
        new.regions = (0..self.regions).map(|_| rw.new_region()).collect();
        rw.loc = loc;
        Ok(rw.create(new))
    }

    fn kind(&self) -> Result<ir::OpKind, String> {
        let name = &self.name;
        let is_foreign = !dialects::is_complete(name.split('.').next().unwrap_or_default());
        match dialects::op_named(name) {
            Some(kind) => Ok(kind),
            None if is_foreign && self.allow_unregistered && !name.is_empty() => {
                Ok(dialects::unregistered(name))
            }
            None => {
                Err(match ir::nearest_name(name, dialects::all_ops().map(|kind| kind.0.name)) {
                    Some(nearest) => format!("there is no op '{name}'; did you mean '{nearest}'?"),
                    None => format!("there is no op '{name}'; see `allow_unregistered_dialects`"),
                })
            }
        }
    }
}

fn infer_results(ir: &Ir, new: &NewOp) -> Option<Vec<ir::Type>> {
    let kind = new.kind;
    if let Some(infer) = kind.hooks.infer {
        return attempt(|| infer(ir, new));
    }
    let type_of = |name: &str| match kind.operands.iter().position(|field| field.name == name) {
        Some(group) if new.segments.len() == kind.operands.len() => {
            let start = new.segments[..group].iter().sum::<u32>() as usize;
            (new.segments[group] > 0).then(|| ir.ty(new.operands[start]))
        }
        Some(_) => new.operands.first().map(|&value| ir.ty(value)),
        None => new.properties[kind.attr_slot(name)?]?.ty(),
    };
    let single = (0..kind.results.len()).filter(|&at| kind.results[at].arity == Arity::One);
    single.map(|at| kind.implied_type(at, type_of)).collect()
}

/// Builds one of `linalg`'s scalar functions, or with `to` one of its casts, at the end of `block`.
#[pyfunction]
pub fn build_scalar(
    block: Block,
    function: &str,
    operands: Vec<Value>,
    to: Option<Type>,
    position: u32,
) -> PyResult<Value> {
    block.edit(|contents, id| {
        let rw = &mut Rewriter::new(&mut contents.ir);
        let operands = operands.iter().map(|value| value.within(&block.0, rw));
        let operands = operands.collect::<PyResult<Vec<_>>>()?;
        rw.at_end(id).loc = Loc::at(position);
        let mut builder = ScalarBuilder { rw, cast: TypeFn::CastSigned };
        let built = match (ElementwiseKind::from_name(function), TypeFn::from_name(function), to) {
            (Some(kind), ..) if kind.arity() as usize == operands.len() => {
                builder.apply(kind, &operands)
            }
            (_, Some(how), Some(to)) if operands.len() == 1 => builder.cast(operands[0], to.0, how),
            _ => Err(format!("there is no function '{function}' of {} values", operands.len())),
        };
        let refuse =
            |why| rendered(&Diagnostic::error(Loc::at(position), why), &contents.ir.sources);
        built.map(|value| Value(block.0.clone(), value)).map_err(refuse)
    })
}
