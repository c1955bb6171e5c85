//! The op table, from which Python makes a builder for each op.

use crate::constants::{self, Attribute};
use pyo3::prelude::*;
use tilewright_ir::define::{Arity, Field, Presence, Spelling, ValueField};
use tilewright_ir::dialects::transform::HandleType;
use tilewright_ir::{Ir, OpKind, Trait, Type, dialects, parse_type};

#[pyclass(frozen, module = "tilewright._core")]
pub struct Row(OpKind);

/// Fields by name, each with `1`, `?` or `*` for how many it holds.
type Fields = Vec<(&'static str, char)>;

fn sign(arity: Arity) -> char {
    match arity {
        Arity::One => '1',
        Arity::Optional => '?',
        Arity::Many => '*',
    }
}

fn values(fields: &[ValueField]) -> Fields {
    fields.iter().map(|field| (field.name, sign(field.arity))).collect()
}

fn others(fields: &[Field]) -> Fields {
    fields.iter().map(|field| (field.name, sign(field.arity))).collect()
}

#[pyfunction]
pub fn rows() -> Vec<Row> {
    dialects::all_ops().map(Row).collect()
}

#[pymethods]
impl Row {
    #[getter]
    fn name(&self) -> &'static str {
        self.0.0.name
    }

    #[getter]
    fn doc(&self) -> &'static str {
        self.0.0.doc.trim()
    }

    #[getter]
    fn operands(&self) -> Fields {
        values(self.0.operands)
    }

    #[getter]
    fn results(&self) -> Fields {
        values(tilewright_ir::newer::old_results(self.0))
    }

    #[getter]
    fn regions(&self) -> Fields {
        others(self.0.regions)
    }

    #[getter]
    fn successors(&self) -> Fields {
        others(self.0.successors)
    }

    /// A flag's sign is `!`.
    #[getter]
    fn attributes(&self) -> Fields {
        let fields = self.0.0.attrs.iter();
        let signed = fields.map(|field| match (&field.presence, field.constraint.spelling) {
            (Presence::Required, _) => (field.name, '1'),
            (_, Spelling::Flag) => (field.name, '!'),
            _ => (field.name, '?'),
        });
        signed.collect()
    }

    #[getter]
    fn is_structured(&self) -> bool {
        self.0.hooks.structured.is_some()
    }

    /// Whether the operands and attributes give the results' types.
    #[getter]
    fn infers_results(&self) -> bool {
        let (kind, results) = (self.0, self.0.results);
        let is_result = |name: &str| results.iter().any(|field| field.name == name);
        let is_implied = |at: usize| {
            let implied = kind.implied_type(at, |name| (!is_result(name)).then(Type::index));
            results[at].arity == Arity::One && implied.is_some()
        };
        !results.is_empty() && (kind.hooks.infer.is_some() || (0..results.len()).all(is_implied))
    }

    /// For a step, the most general type of each result, if each has one.
    #[getter]
    fn general_results(&self) -> Option<Vec<constants::Type>> {
        let general = [HandleType::Ops(None), HandleType::Values].map(HandleType::ty);
        let of = |field: &ValueField| {
            let spelled = || parse_type(&mut Ir::new(), field.constraint.description).ok();
            let ty = general.into_iter().find(|&ty| (field.constraint.accepts)(ty));
            ty.or_else(spelled).filter(|_| field.arity == Arity::One).map(constants::Type)
        };
        self.0.traits.contains(&Trait::Step).then(|| self.0.results.iter().map(of).collect())?
    }

    fn accepts(&self, name: &str, value: Attribute) -> bool {
        self.0
            .attr_slot(name)
            .is_none_or(|slot| (self.0.attrs[slot].constraint.accepts)(value.attr))
    }

    /// Where the attribute `name` is an enum, its case of this number or spelling.
    fn case(&self, name: &str, case: Case) -> Option<Attribute> {
        let Spelling::Case(def) = self.0.attrs[self.0.attr_slot(name)?].constraint.spelling else {
            return None;
        };
        let known = def.cases.iter().fold(0, |all, case| all | case.1);
        let number = match case {
            Case::Spelling(text) => def.case(&text)?,
            Case::Number(number) if def.separator.is_some() && number & !known == 0 => number,
            Case::Number(number) => def.cases.iter().find(|case| case.1 == number)?.1,
        };
        Some(Attribute::of(def.attr(number)))
    }
}

#[derive(FromPyObject)]
enum Case {
    Number(u64),
    Spelling(String),
}
