//! A program that holds `ttir.to_layout` ops, with its values and layouts.

use super::{ToLayoutOp, error, rendered};
use crate::Error;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tilewright_bytecode::{Bytecode, WriteOptions};
use tilewright_ir::dialects::{func, tt};
use tilewright_ir::{
    self as ir, Attr, Diagnostic, Ir, Op, ParseOptions, PrintOptions, Rewriter, Source,
};
use tilewright_passes as passes;
use tilewright_runtime::jobs::with_deep_stack;

/// A parsed program, which is displayed as its text. Its clones, values and ops all share it.
///
/// Ops can be added and edited in place. A pass gives a new module, so no handle ever goes stale.
#[derive(Clone)]
pub struct Module {
    ir: Arc<Mutex<Ir>>,
    root: Op,
}

impl Module {
    /// Reads and verifies MLIR text. Ops of unknown dialects are kept, if they are in generic form.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::made(Ir::new(), |ir| {
            ir::parse(
                ir,
                Source::new("<program>", text),
                &ParseOptions { allow_unregistered: true },
            )
        })
    }

    /// As [`Module::parse`], for MLIR bytecode.
    pub fn from_bytecode(bytes: &[u8]) -> Result<Self, Error> {
        let bytecode = Bytecode::copied("<program>", bytes);
        Self::made(Ir::new(), |ir| bytecode.parse(ir, &ParseOptions { allow_unregistered: true }))
    }

    /// The program as MLIR bytecode.
    pub fn to_bytecode(&self) -> Result<Vec<u8>, Error> {
        let ir = &*self.ir();
        let written =
            with_deep_stack(|| tilewright_bytecode::write(ir, self.root, &WriteOptions::default()));
        Ok(written.map_err(Error::of)?.map_err(|failure| rendered(&failure, &ir.sources))?.to_vec())
    }

    fn made(
        mut ir: Ir,
        make: impl FnOnce(&mut Ir) -> Result<Op, Diagnostic> + Send,
    ) -> Result<Self, Error> {
        let made =
            with_deep_stack(|| make(&mut ir).and_then(|root| ir::verify(&ir, root).map(|()| root)));
        let root = made.map_err(Error::of)?.map_err(|failure| rendered(&failure, &ir.sources))?;
        Ok(Self { ir: Arc::new(Mutex::new(ir)), root })
    }

    pub(super) fn ir(&self) -> MutexGuard<'_, Ir> {
        self.ir.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn value(&self, value: ir::Value) -> Value {
        Value { module: self.clone(), value }
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.ir, &other.ir)
    }

    /// Checks the whole program, as after an edit.
    pub fn verify(&self) -> Result<(), Error> {
        self.verify_op(self.root)
    }

    pub(super) fn verify_op(&self, op: Op) -> Result<(), Error> {
        let ir = &*self.ir();
        with_deep_stack(|| ir::verify(ir, op))
            .map_err(Error::of)?
            .map_err(|failure| rendered(&failure, &ir.sources))
    }

    /// The program after one pass of `opt`, such as `canonicalize`, `ttir-lower-to-layout` or
    /// `ttir-bufferization-pipeline`.
    pub fn run_pass(&self, name: &str) -> Result<Self, Error> {
        self.verify()?;
        let (copy, root) = (self.ir().clone(), self.root);
        Self::made(copy, |ir| passes::run(&mut Rewriter::new(ir), root, name, "").map(|()| root))
    }

    /// Every `ttir.to_layout`, in the order of the text.
    pub fn to_layout_ops(&self) -> Vec<ToLayoutOp> {
        let ir = self.ir();
        let ops = ir.preorder(self.root).into_iter().filter_map(|op| ir.view(op));
        ops.map(|op| ToLayoutOp { module: self.clone(), op }).collect()
    }

    /// The arguments of the function with this name.
    pub fn arguments(&self, function: &str) -> Result<Vec<Value>, Error> {
        let body = self.body(function)?;
        Ok(self.ir().arguments(body).iter().map(|&value| self.value(value)).collect())
    }

    /// Adds a `ttir.empty` of the tensor type `ty` at the start of a function.
    pub fn empty(&self, function: &str, ty: &str) -> Result<Value, Error> {
        let (body, ir) = (self.body(function)?, &mut *self.ir());
        let parsed = with_deep_stack(|| ir::parse_aliased_type(ir, Source::new("<type>", ty)))
            .map_err(Error::of)?;
        let ty = parsed.map_err(|failure| rendered(&failure, &ir.sources))?;
        if !(ty.is_tensor() && ty.is_static()) {
            return Err(error(format!("`ttir.empty` gives a tensor of static shape, not `{ty}`")));
        }
        let rw = &mut Rewriter::new(ir);
        Ok(self.value(tt::Empty::build(rw.at_start(body), ty).result(rw)))
    }

    /// Makes a function of one block return `values`, and gives it their types.
    pub fn set_results(&self, function: &str, values: &[Value]) -> Result<(), Error> {
        let (body, ir) = (self.body(function)?, &mut *self.ir());
        let (Some(owner), Some(exit)) =
            (ir.block_owner(body), ir.last_op(body).filter(|&op| ir.is::<func::Return>(op)))
        else {
            return Err(error(format!("`@{function}` has more than one block")));
        };
        if !values
            .iter()
            .all(|value| value.module.is(self) && ir.defining_block(value.value) == Some(body))
        {
            return Err(error(format!("a value is not defined directly in `@{function}`")));
        }
        let values: Vec<_> = values.iter().map(|value| value.value).collect();
        let ty = ir::Type::function(&ir.types(ir.arguments(body)), &ir.types(&values));
        let rw = &mut Rewriter::new(ir);
        rw.set_operands(exit, &values);
        func::Func(owner).set_function_type(rw, ty).set_res_attrs(rw, None);
        Ok(())
    }

    fn body(&self, name: &str) -> Result<ir::Block, Error> {
        let ir = self.ir();
        let functions =
            ir.preorder(self.root).into_iter().filter_map(|op| ir.view::<func::Func>(op));
        let body = functions
            .filter(|function| function.sym_name(&ir) == name)
            .find_map(|f| ir.entry_block(f.body(&ir)));
        body.ok_or_else(|| error(format!("there is no function `@{name}` with a body")))
    }

    pub(super) fn write(&self, op: Op, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ir = &*self.ir();
        let text = with_deep_stack(|| ir::print(ir, op, &PrintOptions::default()))
            .map_err(|_| fmt::Error)?;
        f.write_str(text.trim_end())
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(self.root, f)
    }
}

/// A tensor or memref of a [`Module`].
#[derive(Clone)]
pub struct Value {
    pub(super) module: Module,
    pub(super) value: ir::Value,
}

impl Value {
    /// Its type, as text.
    pub fn ty(&self) -> String {
        self.module.ir().ty(self.value).to_string()
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.module.is(&other.module) && self.value == other.value
    }
}

impl Eq for Value {}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} : {}", self.value, self.ty())
    }
}

/// A `#tt.metal_layout` or `#ttcore.metal_layout`, which is displayed as its text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MetalLayout(pub(super) Attr);

impl MetalLayout {
    /// Reads the attribute. Memory spaces are written out, as in `#tt.memory_space<l1>`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut ir = Ir::new();
        let parsed = with_deep_stack(|| ir::parse_attr(&mut ir, text, None)).map_err(Error::of)?;
        let attr = parsed.map_err(|failure| rendered(&failure, &ir.sources))?;
        Self::of(attr).ok_or_else(|| error(format!("`{attr}` is not a metal layout")))
    }

    pub(super) fn of(attr: Attr) -> Option<Self> {
        <tt::LayoutAttr as ir::define::fields::AttrType>::decode(attr).map(Self)
    }

    /// The shape of the grid. Today's spelling leaves that to the tensor's type.
    pub fn grid(&self) -> Option<&[usize]> {
        if let tt::Fields::Metal(layout) = tt::Fields::of(self.0)? {
            Some(&layout.grid.shape)
        } else {
            None
        }
    }

    /// `system`, `mmio`, `dram`, `l1` or `dst`.
    pub fn memory_space(&self) -> &'static str {
        match tt::Fields::of(self.0) {
            Some(tt::Fields::Metal(layout)) => layout.space().name(),
            Some(tt::Fields::Aligned(layout)) => layout.space.name(),
            _ => tt::Space::System.name(),
        }
    }
}

impl fmt::Display for MetalLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for MetalLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
