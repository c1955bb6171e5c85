//! The meaning of each op: one table for each family, and the lookup that decodes an op once.

/// Lists what ops mean. Each function takes the machine and the op's typed view, and returns
/// something that can be its [`Results`].
macro_rules! meanings {
    ($($($view:ident)::+ => $meaning:expr),* $(,)?) => {
        pub(super) static MEANINGS: &[(tilewright_ir::OpKind, super::Meaning)] = &[$((
            $($view)::+::KIND,
            |machine, op| super::run(machine, op, $($view)::+(op), $meaning),
        )),*];
    };
}

mod affine;
mod buffers;
mod control;
mod elementwise;
mod gpu;
mod layouts;
mod linalg;
mod shaped;
mod structured;
mod tensor;
mod tm_tensor;
mod vector_memory;
mod vector_reduce;
mod vector_shuffle;
mod winograd;
mod x86vector;

use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Ir, Op};

pub(crate) use self::buffers::new_buffer;
pub(crate) use self::control::{Steps, branch, call_routine};
use crate::data::Data;
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::view::View;

type Meaning = fn(&mut Machine, Op) -> Result<()>;

/// An op, decoded.
pub(crate) enum Action {
    Constant(Data),
    /// One function for each result.
    Elementwise(Vec<elementwise::Lanewise>),
    Structured(Box<structured::Plan>),
    Other(Meaning),
}

impl Action {
    pub fn of(ir: &Ir, op: Op) -> Result<Self> {
        if let Some(constant) = elementwise::constant(ir, op) {
            return constant.map(Self::Constant);
        }
        if let Some(functions) = elementwise::functions(ir, op)? {
            return Ok(Self::Elementwise(functions));
        }
        if let Some(structured) = Structured::of(ir, op) {
            return Ok(Self::Structured(Box::new(structured::Plan::of(ir, structured)?)));
        }
        let tables = [
            affine::MEANINGS,
            buffers::MEANINGS,
            control::MEANINGS,
            gpu::MEANINGS,
            layouts::MEANINGS,
            linalg::MEANINGS,
            shaped::MEANINGS,
            tensor::MEANINGS,
            tm_tensor::MEANINGS,
            vector_memory::MEANINGS,
            vector_reduce::MEANINGS,
            vector_shuffle::MEANINGS,
            x86vector::MEANINGS,
        ];
        let row = tables.into_iter().flatten().find(|row| row.0 == ir.kind(op));
        row.map(|row| Self::Other(row.1))
            .ok_or_else(|| fault!("`{}` is not supported when running a program", ir.name(op)))
    }

    pub fn run(&self, machine: &mut Machine, op: Op) -> Result<()> {
        match self {
            Self::Constant(data) => data.clone().bind(machine, op),
            Self::Elementwise(functions) => elementwise::run(machine, op, functions),
            Self::Structured(plan) => plan.run(machine, op)?.bind(machine, op),
            Self::Other(meaning) => meaning(machine, op),
        }
    }
}

fn run<V, R: Results>(
    machine: &mut Machine,
    op: Op,
    view: V,
    meaning: impl FnOnce(&mut Machine, V) -> Result<R>,
) -> Result<()> {
    meaning(machine, view)?.bind(machine, op)
}

/// What a meaning may return. Anything beyond the op's results is dropped, so that an op on
/// memrefs can return its destination as its twin on tensors does.
trait Results {
    fn bind(self, machine: &mut Machine, op: Op) -> Result<()>;
}

impl Results for () {
    fn bind(self, _: &mut Machine, _: Op) -> Result<()> {
        Ok(())
    }
}

impl Results for Data {
    fn bind(self, machine: &mut Machine, op: Op) -> Result<()> {
        if let Some(&result) = machine.ir.results(op).first() {
            machine.set(result, self);
        }
        Ok(())
    }
}

impl Results for Vec<Data> {
    fn bind(self, machine: &mut Machine, op: Op) -> Result<()> {
        machine
            .ir
            .results(op)
            .iter()
            .zip(self)
            .for_each(|(&result, data)| machine.set(result, data));
        Ok(())
    }
}

impl Results for i64 {
    fn bind(self, machine: &mut Machine, op: Op) -> Result<()> {
        Data::index(self).bind(machine, op)
    }
}

/// A view of rank 0 becomes a scalar where the result is one.
impl Results for View {
    fn bind(self, machine: &mut Machine, op: Op) -> Result<()> {
        match machine.ir.results(op).first() {
            Some(&result) => Data::from_view(self, machine.ir.ty(result))?.bind(machine, op),
            None => Ok(()),
        }
    }
}

/// The type of the first result.
fn result_type(machine: &Machine, op: Op) -> tilewright_ir::Type {
    machine.ir.ty(machine.ir.result(op, 0))
}
