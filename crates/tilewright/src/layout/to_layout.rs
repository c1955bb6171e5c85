//! `ttir.to_layout`, with the members of its class in Tenstorrent's compiler.

use super::{MetalLayout, Module, Value, error};
use crate::Error;
use std::fmt;
use tilewright_ir::dialects::tt::{self, Components, ToLayout};
use tilewright_ir::{self as ir, Ir, Rewriter};

/// What an op changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CompoundComponents {
    /// The map that collapses the dimensions.
    pub is_layout_change: bool,
    /// The grid, or the shape of a memref.
    pub is_grid_change: bool,
    /// The stored type: tiled or not, the size of a tile, or the data type.
    pub is_format_change: bool,
    /// The memory space.
    pub is_memory_space_change: bool,
}

/// What an op does to the whole of a memref.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// It reads it.
    Read(Value),
    /// It writes it.
    Write(Value),
}

/// What bufferization is told about an operand.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// `bufferizesToMemoryRead`.
    pub reads: bool,
    /// `bufferizesToMemoryWrite`.
    pub writes: bool,
    /// `getAliasingValues`: the results that share its buffer.
    pub aliases: Vec<Value>,
    /// `getBufferType`, as text.
    pub buffer_type: String,
}

/// Stores its input in the data type, tiles, shards and memory space of its output.
///
/// [`Module::run_pass`] canonicalizes, lowers and bufferizes it.
///
/// ```
/// use tilewright::layout::{Module, ToLayoutOp};
///
/// let module = Module::parse("func.func @main(%x: tensor<256x768xf32>) { return }")?;
/// let tiles = module.empty(
///     "main",
///     "tensor<256x768xf32, #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <8x8>,
///        memref<1x3x!tt.tile<32x32, f32>, #l1_>>>",
/// )?;
/// let op = ToLayoutOp::build(&module.arguments("main")?[0], &tiles)?;
/// module.set_results("main", &op.results())?;
/// assert!(op.is_compound());
/// assert!(module.run_pass("ttir-lower-to-layout")?.to_string().contains("tile_tilize_block"));
/// # Ok::<(), tilewright::Error>(())
/// ```
#[derive(Clone)]
pub struct ToLayoutOp {
    pub(super) module: Module,
    pub(super) op: ToLayout,
}

impl ToLayoutOp {
    /// The op's name.
    pub const OPERATION_NAME: &str = "ttir.to_layout";
    /// The names of its properties.
    pub const ATTRIBUTE_NAMES: &[&str] = &["layout"];

    /// Adds an op at the end of the block of its operands, and verifies it. On tensors it has one
    /// result, of the output's type.
    pub fn build(input: &Value, output: &Value) -> Result<Self, Error> {
        Self::create(input, output, None)
    }

    /// As [`Self::build`], with the `layout` property, which the text calls `hostInfo`.
    pub fn build_with_layout(
        input: &Value,
        output: &Value,
        layout: MetalLayout,
    ) -> Result<Self, Error> {
        Self::create(input, output, Some(layout))
    }

    fn create(input: &Value, output: &Value, layout: Option<MetalLayout>) -> Result<Self, Error> {
        let module = input.module.clone();
        let op = {
            let ir = &mut *module.ir();
            let values = [input.value, output.value];
            let ends = module
                .is(&output.module)
                .then(|| values.map(|value| ir.last_op(ir.defining_block(value)?)));
            let sees_both =
                |&end: &ir::Op| values.iter().all(|&value| ir.is_visible_at(value, end));
            let end = ends.into_iter().flatten().flatten().find(sees_both);
            let end = end.ok_or_else(|| {
                error("the input and the output are in different functions or modules")
            })?;
            let result = Some(ir.ty(output.value)).filter(|ty| ty.is_tensor());
            let rw = &mut Rewriter::new(ir);
            ToLayout::build(rw.before(end), result.as_slice(), input.value, output.value)
                .set_layout(rw, layout.map(|layout| layout.0))
        };
        let this = Self { module, op };
        this.verify().inspect_err(|_| Rewriter::new(&mut this.module.ir()).erase(op.0))?;
        Ok(this)
    }

    /// The data.
    pub fn input(&self) -> Value {
        self.module.value(self.op.input(&self.module.ir()))
    }

    /// The destination, whose old contents are not read.
    pub fn output(&self) -> Value {
        self.module.value(self.op.output(&self.module.ir()))
    }

    /// The operands that it updates in destination-passing style: the output.
    pub fn dps_inits(&self) -> Vec<Value> {
        vec![self.output()]
    }

    /// One on tensors, and none on memrefs.
    pub fn results(&self) -> Vec<Value> {
        self.op.results(&self.module.ir()).iter().map(|&value| self.module.value(value)).collect()
    }

    /// Replaces the input. If the op would not verify, it stays as it was.
    pub fn set_input(&self, value: &Value) -> Result<(), Error> {
        self.set_operand(0, value)
    }

    /// Replaces the output by another of the result's type. If the op would not verify, it stays as it was.
    pub fn set_output(&self, value: &Value) -> Result<(), Error> {
        self.set_operand(1, value)
    }

    fn set_operand(&self, position: usize, value: &Value) -> Result<(), Error> {
        if !self.module.is(&value.module) || !self.module.ir().is_visible_at(value.value, self.op.0)
        {
            return Err(error("the value is not defined before the op"));
        }
        let set = |new| Rewriter::new(&mut self.module.ir()).set_operand(self.op.0, position, new);
        let old = self.module.ir().operand(self.op.0, position);
        set(value.value);
        self.verify().inspect_err(|_| set(old))
    }

    /// The `layout` property: the device's side of a transfer to or from the host.
    pub fn layout(&self) -> Option<MetalLayout> {
        self.op.layout(&self.module.ir()).map(MetalLayout)
    }

    /// Sets the `layout` property.
    pub fn set_layout(&self, layout: MetalLayout) {
        self.op.set_layout(&mut Rewriter::new(&mut self.module.ir()), Some(layout.0));
    }

    /// Removes the `layout` property, and returns it.
    pub fn remove_layout(&self) -> Option<MetalLayout> {
        let old = self.layout();
        self.op.set_layout(&mut Rewriter::new(&mut self.module.ir()), None);
        old
    }

    /// The input's encoding, or for a plain tensor the host's layout. A memref has none, and
    /// neither has a tensor with a `#ttnn.ttnn_layout`.
    pub fn input_layout(&self) -> Option<MetalLayout> {
        self.layout_at(0)
    }

    /// As [`Self::input_layout`], for the output.
    pub fn output_layout(&self) -> Option<MetalLayout> {
        self.layout_at(1)
    }

    fn layout_at(&self, position: usize) -> Option<MetalLayout> {
        tt::metal_layout_of(self.types()[position]).map(MetalLayout)
    }

    fn types(&self) -> [ir::Type; 2] {
        let ir = self.module.ir();
        [self.op.input(&ir), self.op.output(&ir)].map(|value| ir.ty(value))
    }

    fn components(&self) -> Components {
        let [from, to] = self.types();
        Components::of(from, to)
    }

    /// What differs between the input and the output.
    pub fn compound_components(&self) -> CompoundComponents {
        let Components { layout, grid, format, space } = self.components();
        CompoundComponents {
            is_layout_change: layout,
            is_grid_change: grid,
            is_format_change: format,
            is_memory_space_change: space,
        }
    }

    /// Whether it takes more than one step. A change of grid and memory space is one.
    pub fn is_compound(&self) -> bool {
        self.components().is_compound()
    }

    /// Checks this op alone.
    pub fn verify(&self) -> Result<(), Error> {
        self.module.verify_op(self.op.0)
    }

    /// The value that can stand for its result: the input, if both have one type.
    pub fn fold(&self) -> Option<Value> {
        tilewright_transforms::tt::folded(&self.module.ir(), self.op.0)
            .map(|value| self.module.value(value))
    }

    /// None on tensors.
    pub fn effects(&self) -> Vec<Effect> {
        let is_pure = ir::interfaces::is_pure(&self.module.ir(), self.op.0);
        if is_pure {
            Vec::new()
        } else {
            vec![Effect::Read(self.input()), Effect::Write(self.output())]
        }
    }

    /// How the input and the output bufferize.
    pub fn accesses(&self) -> Result<[Access; 2], Error> {
        let (types, ir): (_, &Ir) = (self.types(), &self.module.ir());
        let [input, output] = [0, 1].map(|position| {
            let buffer_type = tt::operand_buffer_type(types[position]).map_err(error)?.to_string();
            let writes = ir::interfaces::inits(ir, self.op.0).contains(&position);
            let tied = ir::interfaces::tied_result(ir, self.op.0, position);
            Ok(Access {
                reads: !writes,
                writes,
                aliases: tied.into_iter().map(|value| self.module.value(value)).collect(),
                buffer_type,
            })
        });
        Ok([input?, output?])
    }
}

impl fmt::Display for ToLayoutOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.write(self.op.0, f)
    }
}

impl fmt::Debug for ToLayoutOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
