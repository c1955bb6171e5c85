//! Random whole programs with open sizes, several element types, control flow and buffers.
//!
//! Each is valid for the arguments that its `parameters` describe. `shapes` has the ops that move
//! data, `compute` those that work on it, and `irregular` those that `auto` must first restate.

mod compute;
mod irregular;
mod shapes;

use fastrand::Rng;
use std::fmt::{Display, Write};

const SIZES: [usize; 10] = [1, 2, 3, 4, 5, 8, 9, 16, 17, 35];
const MAX_ELEMENTS: usize = 6000;
const MAX_RANK: usize = 4;

#[derive(Clone, Copy)]
pub enum Role {
    Data,
    Indices {
        bound: u64,
    },
    /// A size, an offset or a flag.
    Number(i64),
}

#[derive(Clone)]
pub struct Parameter {
    pub role: Role,
    pub shape: Vec<usize>,
    /// For each dimension, whether the type leaves it open.
    pub is_open: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq)]
struct Dim {
    size: usize,
    is_open: bool,
}

#[derive(Clone)]
struct Tensor {
    name: String,
    dims: Vec<Dim>,
}

/// Adds an op on a tensor, unless it does not suit that one.
type Step = fn(&mut Program, &Tensor) -> Option<Tensor>;

pub struct Program {
    rng: Rng,
    element: &'static str,
    open_share: f32,
    pub parameters: Vec<Parameter>,
    signature: Vec<String>,
    body: String,
    names: usize,
    results: Vec<Tensor>,
}

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn shape_text(dims: &[Dim]) -> String {
    dims.iter()
        .map(|dim| if dim.is_open { "?x".into() } else { format!("{}x", dim.size) })
        .collect()
}

fn count(dims: &[Dim]) -> usize {
    dims.iter().map(|dim| dim.size).product()
}

impl Program {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut program = Self {
            element: ["f32", "f32", "f32", "f64", "i32", "i64", "i8"][rng.usize(..7)],
            open_share: [0.0, 0.4, 0.7, 1.0][rng.usize(..4)],
            rng,
            parameters: Vec::new(),
            signature: Vec::new(),
            body: String::new(),
            names: 0,
            results: Vec::new(),
        };
        let dims: Vec<_> = (0..program.rng.usize(1..4)).map(|_| program.new_dim()).collect();
        let mut latest = program.input(&dims);
        let steps = [shapes::STEPS, compute::STEPS, irregular::STEPS].concat();
        let mut left = program.rng.usize(1..7);
        while left > 0 && count(&latest.dims) <= MAX_ELEMENTS {
            let step = steps[program.rng.usize(..steps.len())];
            if let Some(next) = step(&mut program, &latest) {
                if program.chance(0.1) {
                    program.results.push(latest);
                }
                (latest, left) = (next, left - 1);
            }
        }
        program.results.push(latest);
        program
    }

    pub fn text(&self) -> String {
        let names = list(self.results.iter().map(|result| &result.name));
        let types = list(self.results.iter().map(|result| self.ty(&result.dims)));
        let (signature, body) = (list(&self.signature), &self.body);
        format!(
            "func.func @main({signature}) -> ({types}) {{\n{body}  return {names} : {types}\n}}\n"
        )
    }

    fn chance(&mut self, share: f32) -> bool {
        self.rng.f32() < share
    }

    fn is_float(&self) -> bool {
        self.element.starts_with('f')
    }

    fn dim(&mut self, size: usize) -> Dim {
        Dim { size, is_open: self.chance(self.open_share) }
    }

    fn new_dim(&mut self) -> Dim {
        let size = SIZES[self.rng.usize(..SIZES.len())];
        self.dim(size)
    }

    fn ty(&self, dims: &[Dim]) -> String {
        format!("tensor<{}{}>", shape_text(dims), self.element)
    }

    fn typed(&self, tensors: &[&Tensor]) -> String {
        let names = list(tensors.iter().map(|tensor| &tensor.name));
        format!("{names} : {}", list(tensors.iter().map(|tensor| self.ty(&tensor.dims))))
    }

    fn line(&mut self, text: impl Display) {
        let _ = writeln!(self.body, "  {text}");
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn value(&mut self, text: impl Display) -> String {
        let name = self.name();
        self.line(format_args!("{name} = {text}"));
        name
    }

    fn tensor(&mut self, dims: &[Dim], text: impl Display) -> Tensor {
        Tensor { name: self.value(text), dims: dims.to_vec() }
    }

    fn index(&mut self, number: impl Display) -> String {
        self.value(format_args!("arith.constant {number} : index"))
    }

    fn scalar(&mut self, number: i32) -> String {
        let (element, point) = (self.element, if self.is_float() { ".0" } else { "" });
        self.value(format_args!("arith.constant {number}{point} : {element}"))
    }

    fn parameter(&mut self, role: Role, dims: &[Dim], ty: &str) -> String {
        let name = self.name();
        self.signature.push(format!("{name}: {ty}"));
        let (shape, is_open) = dims.iter().map(|dim| (dim.size, dim.is_open)).unzip();
        self.parameters.push(Parameter { role, shape, is_open });
        name
    }

    fn input(&mut self, dims: &[Dim]) -> Tensor {
        Tensor { name: self.parameter(Role::Data, dims, &self.ty(dims)), dims: dims.to_vec() }
    }

    /// An input of the same sizes, whose type may leave others open.
    fn input_like(&mut self, dims: &[Dim]) -> Tensor {
        let dims: Vec<_> = dims.iter().map(|dim| self.dim(dim.size)).collect();
        self.input(&dims)
    }

    /// A number as it stands in a list of offsets or sizes: itself, or a parameter that holds it.
    fn number(&mut self, number: i64, is_open: bool) -> String {
        if is_open {
            self.parameter(Role::Number(number), &[], "index")
        } else {
            number.to_string()
        }
    }

    /// The size of `dim` for such a list, mostly taken from `from` if that has it.
    fn size(&mut self, dim: Dim, from: &Tensor) -> String {
        let position = from.dims.iter().position(|own| own.size == dim.size);
        match position.filter(|_| dim.is_open && self.chance(0.8)) {
            Some(position) => self.extent(from, position),
            None => self.number(dim.size as i64, dim.is_open),
        }
    }

    fn extent(&mut self, of: &Tensor, position: usize) -> String {
        let position = self.index(position);
        self.value(format!("tensor.dim {}, {position} : {}", of.name, self.ty(&of.dims)))
    }

    fn empty(&mut self, dims: &[Dim], from: &Tensor) -> Tensor {
        let sizes = list(dims.iter().filter(|dim| dim.is_open).map(|&dim| self.size(dim, from)));
        self.tensor(dims, format!("tensor.empty({sizes}) : {}", self.ty(dims)))
    }

    /// What an op adds to or writes a part of: an input, a fill, or memory that was never written.
    fn start(&mut self, dims: &[Dim], from: &Tensor) -> Tensor {
        match self.rng.usize(..4) {
            0 => self.input(dims),
            1 => self.empty(dims, from),
            _ => {
                let (empty, one) = (self.empty(dims, from), self.scalar(1));
                let (element, outs, ty) = (self.element, self.typed(&[&empty]), self.ty(dims));
                self.tensor(
                    dims,
                    format!("linalg.fill ins({one} : {element}) outs({outs}) -> {ty}"),
                )
            }
        }
    }

    fn linalg(&mut self, name: &str, inputs: &[&Tensor], output: &Tensor, rest: &str) -> Tensor {
        let (ins, outs) = (self.typed(inputs), self.typed(&[output]));
        self.tensor(&output.dims, format!("linalg.{name} ins({ins}) outs({outs}) {rest}"))
    }

    fn named(&mut self, name: &str, inputs: &[&Tensor], output: &Tensor) -> Tensor {
        self.linalg(name, inputs, output, &format!("-> {}", self.ty(&output.dims)))
    }
}
