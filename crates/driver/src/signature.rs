//! What a kernel takes and gives, and whether given arrays fit.

use crate::work::Work;
use crate::{Borrowed, Error};
use tilewright_analysis::sizes::{ArgumentDim, Extent, SizeRule, Sizes};
use tilewright_codegen::element_of;
use tilewright_ir::dialects::{func, memref};
use tilewright_ir::interfaces::{self, Structured};
use tilewright_ir::{
    DYNAMIC, Diagnostic, Ir, Loc, Op, Signedness, Trait, Type, TypeKind, Use, Value,
};
use tilewright_runtime::{Array, Element};

#[derive(Clone)]
pub struct Signature {
    pub name: &'static str,
    pub parameters: &'static [Type],
    /// What the text called each parameter, without the `%`.
    pub parameter_names: Vec<Option<String>>,
    pub results: &'static [Type],
    /// The names that a model gave its inputs, and its outputs.
    pub input_names: Vec<Option<&'static str>>,
    pub output_names: Vec<Option<&'static str>>,
    /// For each parameter, whether a call may write to it.
    pub updated: Vec<bool>,
    /// Of those, the tensors.
    pub donated: Vec<bool>,
    pub rules: Vec<SizeRule>,
    work: Option<Work>,
    pub(crate) loc: Loc,
}

/// The element of a type that [`Signature::of`] has accepted.
pub(crate) fn element(ty: Type) -> Element {
    element_of(ty.element()).expect("a type of a checked signature")
}

pub(crate) fn is_unsigned(ty: Type) -> bool {
    matches!(ty.element().kind(), TypeKind::Int { signedness: Signedness::Unsigned, .. })
}

pub(crate) fn dim_name(of: ArgumentDim) -> String {
    format!("dimension {} of input {}", of.dim, of.argument + 1)
}

fn types(ir: &Ir, function: Op) -> (&'static [Type], &'static [Type]) {
    func::Func(function).function_type(ir).signature().unwrap_or_default()
}

/// Whether nothing writes through `buffer` or a view of it, as far as its uses tell.
fn is_only_read(ir: &Ir, buffer: Value) -> bool {
    let mut pending = vec![buffer];
    while let Some(view) = pending.pop() {
        for Use { op, operand } in ir.uses(view) {
            let reads = match Structured::of(ir, op) {
                Some(_) => !interfaces::inits(ir, op).contains(&operand),
                None if ir.is::<memref::Copy>(op) => operand == 0,
                None => interfaces::only_reads(ir, op) && ir.regions(op).is_empty(),
            };
            let gives = |kind: fn(Type) -> bool| ir.results(op).iter().any(|&v| kind(ir.ty(v)));
            // Only a view of an op's first operand is followed.
            let escapes = ir.has_trait(op, Trait::Terminator)
                || gives(Type::is_tensor)
                || (operand > 0 && gives(Type::is_memref));
            if !reads || escapes {
                return false;
            }
            pending.extend(ir.results(op).iter().filter(|&&result| ir.ty(result).is_memref()));
        }
    }
    true
}

impl Signature {
    pub(crate) fn of(ir: &Ir, function: Op) -> Result<Self, Diagnostic> {
        let (name, loc) = (func::Func(function).sym_name(ir), ir.loc(function));
        let (parameters, results) = types(ir, function);
        let runs = |ty: Type| element_of(ty.element()).is_some() && !ty.scalable().contains(&true);
        if let Some(ty) = parameters.iter().chain(results).find(|&&ty| !runs(ty)) {
            return Err(Diagnostic::error(
                loc,
                format!("cannot run `@{name}`: the type `{ty}` is not supported"),
            )
            .help("elements can be 8-bit floats, f16, bf16, f32, f64, index and integers of 1 to 64 bits"));
        }
        let mut sizes = Sizes::new(ir, function);
        let (rules, work) = (sizes.rules(), Work::of(ir, function, &mut sizes));
        let is_updated =
            |&argument: &Value| ir.ty(argument).is_memref() && !is_only_read(ir, argument);
        let arguments = ir.arguments(ir.body(function));
        let updated = arguments.iter().map(is_updated).collect();
        let name_of = |&argument: &Value| ir.parameter_name(argument).map(str::to_owned);
        let parameter_names = arguments.iter().map(name_of).collect();
        let given = |list: &str, count: usize| {
            (0..count).map(|at| ir.given_name(function, list, at)).collect()
        };
        let (input_names, output_names) =
            (given("arg_attrs", parameters.len()), given("res_attrs", results.len()));
        Ok(Self {
            name,
            parameters,
            parameter_names,
            results,
            input_names,
            output_names,
            updated,
            donated: vec![false; parameters.len()],
            rules,
            work,
            loc,
        })
    }

    /// What the user calls the inputs that `rule` is about, as the end of a sentence.
    pub(crate) fn names_in(&self, rule: &SizeRule) -> String {
        let name = |of: ArgumentDim| {
            let name =
                self.input_names[of.argument].or(self.parameter_names[of.argument].as_deref())?;
            let is_made_up =
                name.trim_start_matches("arg").bytes().all(|byte| byte.is_ascii_digit());
            (!is_made_up).then(|| format!("input {} is `{name}`", of.argument + 1))
        };
        let other = if let Extent::Of(other) = rule.equals { Some(other) } else { None };
        let mut names: Vec<_> =
            [Some(rule.size), other].into_iter().flatten().filter_map(name).collect();
        names.dedup();
        if names.is_empty() { String::new() } else { format!(" ({})", names.join(", and ")) }
    }

    pub(crate) fn with_donated(mut self, donated: Vec<bool>) -> Self {
        self.updated.iter_mut().zip(&donated).for_each(|(updated, donated)| *updated |= donated);
        Self { donated, ..self }
    }

    /// A schedule may turn tensors into memrefs, but must keep the rest.
    pub(crate) fn check_kept(&self, ir: &Ir, scheduled: Op) -> Result<(), Diagnostic> {
        let (parameters, results) = types(ir, scheduled);
        let kept = |(old, new): (&Type, &Type)| {
            (old.shape(), element_of(old.element())) == (new.shape(), element_of(new.element()))
        };
        let all_kept =
            |old: &[Type], new: &[Type]| old.len() == new.len() && old.iter().zip(new).all(kept);
        if all_kept(self.parameters, parameters) && all_kept(self.results, results) {
            return Ok(());
        }
        let new = Type::function(parameters, results);
        Err(Diagnostic::error(
            self.loc,
            format!("the schedule changes the type of `@{}` to `{new}`", self.name),
        )
        .help("leave the function's boundary to `run`, or run what `opt` prints"))
    }

    /// For each parameter, whether it was a tensor and is now a memref that may be written.
    pub(crate) fn unprotected_tensors(&self, ir: &Ir, scheduled: Op) -> Vec<bool> {
        let is_unprotected = |(position, &new): (usize, &Value)| {
            let is_kept = self.parameters[position].is_tensor() && !self.donated[position];
            is_kept && ir.ty(new).is_memref() && !is_only_read(ir, new)
        };
        ir.arguments(ir.body(scheduled)).iter().enumerate().map(is_unprotected).collect()
    }

    /// Seeded data for each parameter. A dynamic size that is free is `extent`.
    pub fn random_arguments(&self, extent: usize) -> Result<Vec<Array>, Error> {
        let array = |(argument, &ty): (usize, &Type)| {
            let size = |dim: usize| match (
                ty.shape()[dim],
                SizeRule::resolve(&self.rules, ArgumentDim { argument, dim }),
            ) {
                (DYNAMIC, Extent::Of(_)) => extent,
                (DYNAMIC, Extent::Fixed(size)) | (size, _) => size as usize,
            };
            let shape: Vec<_> =
                if ty.is_unranked() { vec![extent] } else { (0..ty.rank()).map(size).collect() };
            Ok(Array::random(element(ty), &shape, argument as u64)?)
        };
        self.parameters.iter().enumerate().map(array).collect()
    }

    /// The element that the parameter at `position` holds, if there is one.
    pub fn element(&self, position: usize) -> Option<Element> {
        self.parameters.get(position).copied().map(element)
    }

    /// The other integer type of the same size that `array` must take to be passed at `position`,
    /// as an array of `i64` takes `index`.
    pub fn reads_as(&self, position: usize, array: &Array) -> Option<Element> {
        let (wanted, found) = (self.element(position)?, array.element());
        let is_alike = !wanted.is_float() && !found.is_float() && wanted.size() == found.size();
        (is_alike && wanted != found).then_some(wanted)
    }

    /// The floating-point operations of a call, where the program's structure tells.
    pub fn flops(&self, arguments: &[Array]) -> Option<f64> {
        self.flops_of(arguments, &|_| true)
    }

    /// Those of the ops at the places that `counts` picks.
    pub fn flops_of(&self, arguments: &[Array], counts: &dyn Fn(Loc) -> bool) -> Option<f64> {
        self.work.as_ref()?.flops(arguments, counts)
    }

    /// What messages call an input.
    pub fn input_label(&self, position: usize) -> String {
        match self.input_names[position] {
            Some(name) => format!("input {} (`{}`)", position + 1, name.escape_debug()),
            None => format!("input {} of `@{}`", position + 1, self.name),
        }
    }

    pub fn check(&self, arguments: &[Borrowed]) -> Result<(), Diagnostic> {
        let (name, wanted, given) = (self.name, self.parameters.len(), arguments.len());
        if wanted != given {
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(Diagnostic::error(
                self.loc,
                format!("`@{name}` takes {wanted} input{plural}, but was given {given}"),
            ));
        }
        for (position, (&ty, array)) in self.parameters.iter().zip(arguments).enumerate() {
            let fits =
                |(&wanted, &found): (&i64, &usize)| wanted == DYNAMIC || wanted as usize == found;
            let has_shape =
                ty.rank() == array.shape.len() && ty.shape().iter().zip(array.shape).all(fits);
            if array.element != element(ty) || !(has_shape || ty.is_unranked()) {
                let sizes: String = array.shape.iter().map(|size| format!("{size}x")).collect();
                let message = format!(
                    "{} must be `{ty}`, but the array is {sizes}{}",
                    self.input_label(position),
                    array.element
                );
                return Err(Diagnostic::error(self.loc, message));
            }
        }
        let size = |of: ArgumentDim| arguments[of.argument].shape[of.dim];
        for rule in &self.rules {
            let wanted = match rule.equals {
                Extent::Fixed(fixed) if fixed as usize != size(rule.size) => fixed.to_string(),
                Extent::Of(other) if size(other) != size(rule.size) => {
                    format!("{}, which is {}", dim_name(other), size(other))
                }
                _ => continue,
            };
            let message = format!(
                "{} is {}, but this op needs it to equal {wanted}{}",
                dim_name(rule.size),
                size(rule.size),
                self.names_in(rule)
            );
            return Err(Diagnostic::error(rule.loc, message));
        }
        Ok(())
    }
}
