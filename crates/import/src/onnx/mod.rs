//! The ONNX reader. It does no I/O: its caller hands it the bytes of a model and of its data files.
//!
//! | Module | Its job |
//! |---|---|
//! | `file` | The protobuf messages, and tensors as they are stored |
//! | `node` | A node's inputs and attributes, as a translation sees them |
//! | `translate` | One translation for each op, in tables by topic |
//! | `survey` | Before translating: lists the nodes as text, and finds all that are unsupported |
//! | `graph`, `control` | Walks graphs and functions, and translates the ops that hold graphs |
//! | `inputs` | The model's inputs, with their open sizes |
//!
//! To add an op, write its function under `translate`, and put it in the table of that file.

mod control;
mod file;
mod graph;
mod inputs;
mod node;
mod survey;
mod translate;

pub use inputs::FixedSize;

use crate::builder::Builder;
use file::proto::ModelProto;
use prost::Message;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use tilewright_ir::{Bytes, Diagnostic, Ir, Loc, Op};

/// The first byte of every model that the usual tools write: the tag of its `ir_version`.
pub const FIRST_BYTE: u8 = 0x08;

/// A decoded model. Its weights are still parts of the bytes that it was given.
#[derive(Clone)]
pub struct Model {
    /// The file's name as diagnostics show it.
    pub name: String,
    pub bytes: Bytes,
    /// The contents of each of [`Self::data_files`], which the caller provides.
    pub data: BTreeMap<String, Bytes>,
    proto: Arc<ModelProto>,
}

impl std::fmt::Debug for Model {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Model({:?})", self.name)
    }
}

impl Model {
    pub fn decode(name: String, bytes: Bytes) -> Result<Self, Diagnostic> {
        let damaged = |cause: &str| {
            let message = format!("{name} is no ONNX model, or is truncated or corrupt: {cause}");
            Diagnostic::error(Loc::UNKNOWN, message)
        };
        let proto =
            ModelProto::decode(bytes.clone()).map_err(|cause| damaged(&cause.to_string()))?;
        if proto.graph.is_none() {
            return Err(damaged("it has no graph"));
        }
        if proto.opset_import.is_empty() {
            return Err(damaged("it names no opset"));
        }
        Ok(Self { name, bytes, data: BTreeMap::new(), proto: Arc::new(proto) })
    }

    /// The files that hold its external data, as it names them. They are not to be trusted.
    pub fn data_files(&self) -> BTreeSet<String> {
        file::data_files(&self.proto)
    }

    /// Translates it into a verified `builtin.module` with the function `main`.
    pub fn import(&self, ir: &mut Ir, sizes: &[FixedSize]) -> Result<Op, Diagnostic> {
        let mut builder = Builder::new(std::mem::replace(ir, Ir::new()), "main");
        let module = graph::translate_model(&mut builder, self, sizes);
        *ir = builder.into_ir();
        module
    }
}
