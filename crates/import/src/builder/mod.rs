//! The function under construction: its inputs, its results, and where new ops go.
//!
//! | File | Its job |
//! |---|---|
//! | `facts` | What each symbol stands for, and what is known about it |
//! | `sizes` | Sizes as values, and assertions about them |
//! | `constants` | Weights, and known tensors as values |
//! | `scalars` | Emits expressions |
//! | `evaluate` | Evaluates expressions on known elements |
//! | `nest` | A formula of one element as a `linalg.generic` |
//! | `control` | Branches and loops |

mod constants;
mod control;
mod evaluate;
mod facts;
mod nest;
mod scalars;
mod sizes;

pub(crate) use control::Outline;
pub use nest::Loop;

use crate::error::Result;
use crate::values::{DType, Data, Size, Tensor};
use facts::Facts;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use tilewright_ir::conventions::NAME;
use tilewright_ir::dialects::{builtin, func, tensor};
use tilewright_ir::{
    Attr, Block, DYNAMIC, InsertPoint, Ir, LineColumn, Loc, Location, Op, Rewriter, Source, Type,
    Value,
};
use tilewright_transforms::{emit, simplify};

/// A tensor with at most this many elements is evaluated while building, if its operands are known.
pub(crate) const MAX_KNOWN_ELEMENTS: i64 = 64;

/// One size of an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dim {
    Fixed(i64),
    /// Open, and equal to all others of this name, which each call checks.
    Named(String),
    Open,
}

/// A text that ops can point into, such as a listing of a model's nodes, or a Python file.
#[derive(Clone, Debug)]
pub struct SourceFile {
    /// The position of the first word of each line.
    lines: Vec<u32>,
}

/// What holds at the place where new ops go. A branch or loop body works on a copy.
#[derive(Clone, Default)]
struct Scope {
    facts: Facts,
    sizes: FxHashMap<Size, Value>,
    /// Pairs of sizes whose first has been asserted to be 1 or the second.
    broadcasts: FxHashSet<(Size, Size)>,
    /// The number of the trip of each enclosing loop that counts them.
    trips: Vec<Size>,
}

/// Builds a module with one function.
pub struct Builder {
    ir: Ir,
    module: Op,
    function: Op,
    block: Block,
    loc: Loc,
    scope: Scope,
    /// These stand at the start of the function, so every scope sees them.
    constants: FxHashMap<Attr, Value>,
    input_names: Vec<String>,
    named_sizes: FxHashMap<String, Size>,
    has_too_complex_size: bool,
    /// Holds the ops that are built only to be evaluated.
    scratch: Ir,
}

impl Builder {
    /// Starts the function `name`, in a new module of `ir`.
    pub fn new(mut ir: Ir, name: &str) -> Self {
        let rw = &mut Rewriter::new(&mut ir);
        let module = builtin::Module::build(rw);
        let function = emit::block(rw, module.body_region(rw), &[], |rw, _| {
            func::Func::build(rw, name, Type::function(&[], &[]))
        });
        let block = rw.add_block(function.body(rw), &[]);
        Self {
            ir,
            module: module.0,
            function: function.0,
            block,
            loc: Loc::UNKNOWN,
            scope: Scope::default(),
            constants: FxHashMap::default(),
            input_names: Vec::new(),
            named_sizes: FxHashMap::default(),
            has_too_complex_size: false,
            scratch: Ir::new(),
        }
    }

    pub fn ir(&self) -> &Ir {
        &self.ir
    }

    pub fn into_ir(self) -> Ir {
        self.ir
    }

    /// For ops that this library lacks. See also [`Self::value`] and [`Self::adopt`].
    pub fn rewriter(&mut self) -> Rewriter<'_> {
        let mut rw = Rewriter::new(&mut self.ir);
        (rw.point, rw.loc) = (InsertPoint::End(self.block), self.loc);
        rw
    }

    pub fn add_source(&mut self, name: &str, text: &str) -> Result<SourceFile> {
        let Some(mut start) = self.ir.sources.add(Arc::new(Source::new(name, text))) else {
            bail!("the input files together exceed 4 GiB");
        };
        let first_word = |line: &str| {
            let position = start + (line.len() - line.trim_start_matches([' ', '\t']).len()) as u32;
            start += line.len() as u32;
            position
        };
        Ok(SourceFile { lines: text.split_inclusive('\n').map(first_word).collect() })
    }

    /// New ops come from the node `name`, on this line of `file`, counted from 1. Messages then
    /// show that line, and the profile and `explain` name the node. The first place is the function's.
    pub fn set_place(&mut self, file: &SourceFile, line: usize, name: &str) {
        let position = file.lines.get(line.wrapping_sub(1)).copied().unwrap_or_default();
        let named = Location::Named { name: Attr::string(name), inner: Location::Unknown.attr() };
        self.loc = Loc { position, written: (!name.is_empty()).then(|| named.attr()) };
        if self.ir.loc(self.function) == Loc::UNKNOWN {
            let mut rw = Rewriter::new(&mut self.ir);
            [self.module, self.function]
                .into_iter()
                .for_each(|op| rw.set_loc(op, Loc::at(position)));
        }
    }

    /// As [`Self::set_place`], for a line of a user's file that reads `text`. Bytecode keeps that
    /// place. Each node gets a position of its own, so that those of one line can be told apart.
    pub fn set_line(&mut self, path: &str, line: usize, text: &str, name: &str) -> Result {
        let file = self.add_source(path, &format!("{}{text}\n", "\n".repeat(line.max(1) - 1)))?;
        self.set_place(&file, line, name);
        let column = (text.len() - text.trim_start().len() + 1) as u64;
        let start = LineColumn { line: line as u64, column };
        let inner = Location::File { name: Attr::string(path), start, end: start }.attr();
        self.loc.written = Some(Location::Named { name: Attr::string(name), inner }.attr());
        Ok(())
    }

    /// The location that new ops get.
    pub fn loc(&self) -> Loc {
        self.loc
    }

    /// Adds a parameter to the function. An empty `name` is none.
    pub fn input(&mut self, name: &str, dtype: DType, dims: &[Dim]) -> Result<Tensor> {
        let fixed = |dim: &Dim| if let &Dim::Fixed(size) = dim { Some(size) } else { None };
        self.check_shape(&Vec::from_iter(dims.iter().map(|dim| fixed(dim).unwrap_or(1).into())))?;
        let typed: Vec<_> = dims.iter().map(|dim| fixed(dim).unwrap_or(DYNAMIC)).collect();
        let entry = self.ir.body(self.function);
        let ty = Type::tensor(&typed, dtype.boundary_type());
        let argument = self.rewriter().add_argument(entry, ty);
        self.input_names.push(name.to_owned());

        let mut shape = self.sizes_of_value(argument);
        for (axis, (size, dim)) in shape.iter_mut().zip(dims).enumerate() {
            let Dim::Named(label) = dim else { continue };
            let first = self.named_sizes.entry(label.clone()).or_insert(size.clone()).clone();
            let subject =
                format!("dimension {axis} of `{name}`, named `{label}` in an earlier place,");
            self.require_equal(size, &first, &subject)?;
            *size = first;
        }
        let value = self.with_element(argument, dtype.ir_type());
        Ok(Tensor::new(dtype, &shape, Data::Value(value)))
    }

    /// The same bits as a tensor of another integer type.
    fn with_element(&mut self, value: Value, element: Type) -> Value {
        let ty = self.ir.ty(value).with_element(element);
        if ty == self.ir.ty(value) {
            return value;
        }
        let bitcast = tensor::Bitcast::build(&mut self.rewriter(), ty, value);
        bitcast.dest(&self.ir)
    }

    /// Ends the function with these named results, and gives its verified `builtin.module`.
    pub fn finish(&mut self, results: &[(&str, Tensor)]) -> Result<Op> {
        let mut values = Vec::new();
        for (_, tensor) in results {
            let value = self.value(tensor);
            values.push(self.with_element(value, tensor.dtype().boundary_type()));
        }
        ensure!(!self.has_too_complex_size, "a size is too complex a formula of the open sizes");
        let input_names = name_attrs(self.input_names.iter().map(String::as_str));
        let (module, function, rw) = (self.module, self.function, &mut self.rewriter());
        func::Return::build(rw, &values);
        let ty = Type::function(&rw.types(rw.arguments(rw.body(function))), &rw.types(&values));
        rw.set_attr(function, "function_type", Some(Attr::of_type(ty)));
        rw.set_attr(function, "arg_attrs", input_names);
        rw.set_attr(function, "res_attrs", name_attrs(results.iter().map(|result| result.0)));
        simplify::dce(rw, function);
        if let Err(fault) = tilewright_ir::verify(rw, module) {
            self.loc = fault.loc;
            bail!("{}", fault.message);
        }
        Ok(module)
    }
}

fn name_attrs<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Option<Attr> {
    let entry = |name: &str| (!name.is_empty()).then(|| (NAME, Attr::string(name)));
    let attrs = names.clone().map(|name| Attr::dict(entry(name).into_iter().collect()));
    names.into_iter().any(|name| !name.is_empty()).then(|| Attr::array(attrs))
}
