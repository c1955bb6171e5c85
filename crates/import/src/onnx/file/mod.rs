//! What a file holds: the messages, and tensors in their several encodings.

pub mod proto;

use crate::builder::Builder;
use crate::error::Result;
use crate::values::{DType, Expr, Size, Tensor};
use proto::{ModelProto, SparseTensorProto, TensorProto, all_nodes};
use std::collections::{BTreeMap, BTreeSet};
use tilewright_ir::Bytes;

/// The contents of each file of external data, by the name that the model has for it.
pub type DataFiles = BTreeMap<String, Bytes>;

/// The type that has this number in `TensorProto.DataType`.
pub fn dtype(code: i64) -> Result<DType> {
    Ok(match code {
        1 => DType::F32,
        2 => DType::U8,
        3 => DType::I8,
        4 => DType::U16,
        5 => DType::I16,
        6 => DType::I32,
        7 => DType::I64,
        9 => DType::Bool,
        10 => DType::F16,
        11 => DType::F64,
        12 => DType::U32,
        13 => DType::U64,
        16 => DType::BF16,
        21 => DType::U4,
        22 => DType::I4,
        8 => bail!("strings are not supported"),
        14 | 15 => bail!("complex numbers are not supported"),
        17..=20 | 23 | 24 | 27 | 28 => bail!("floats of 4, 6 and 8 bits are not supported"),
        25 | 26 => bail!("integers of 2 bits are not supported"),
        _ => bail!("the element type {code} is unknown"),
    })
}

fn external_entry<'a>(tensor: &'a TensorProto, key: &str) -> Option<&'a str> {
    let entry = tensor.external_data.iter().rfind(|entry| entry.key == key);
    entry.filter(|_| tensor.data_location == 1).map(|entry| &*entry.value)
}

pub fn data_files(model: &ModelProto) -> BTreeSet<String> {
    let bodies = model
        .graph
        .iter()
        .map(|graph| &graph.node)
        .chain(model.functions.iter().map(|it| &it.node));
    let nodes: Vec<_> = bodies.flat_map(|body| all_nodes(body)).collect();
    let graphs: Vec<_> =
        model.graph.iter().chain(nodes.iter().flat_map(|node| node.graphs())).collect();
    let defaults = model.functions.iter().flat_map(|function| &function.attribute_proto);
    let attributes: Vec<_> =
        nodes.iter().flat_map(|node| &node.attribute).chain(defaults).collect();

    let sparse = graphs.iter().flat_map(|graph| &graph.sparse_initializer);
    let sparse = sparse.chain(attributes.iter().filter_map(|it| it.sparse_tensor.as_deref()));
    let dense = graphs.iter().flat_map(|graph| &graph.initializer);
    let dense = dense.chain(attributes.iter().filter_map(|it| it.t.as_deref()));
    let all = dense.chain(sparse.flat_map(|it| it.values.iter().chain(&it.indices)));
    all.filter_map(|tensor| external_entry(tensor, "location")).map(str::to_owned).collect()
}

fn external_bytes(tensor: &TensorProto, files: &DataFiles, needed: usize) -> Result<Bytes> {
    let location = external_entry(tensor, "location").unwrap_or_default();
    let shown = location.escape_debug();
    let Some(file) = files.get(location) else {
        bail!(
            "its data is in the file `{shown}`, which only a model that is given by its path can have"
        );
    };
    let number = |key: &str, default: usize| {
        let parsed = external_entry(tensor, key).map_or(Ok(default), str::parse);
        parsed.map_err(|_| error!("the {key} of its external data is no natural number"))
    };
    let (offset, length) = (number("offset", 0)?, number("length", needed)?);
    match offset.checked_add(length).filter(|&end| end <= file.len()) {
        Some(end) => Ok(file.slice(offset..end)),
        None => bail!(
            "`{shown}` is truncated: it has {} bytes, but {length} are needed from {offset} on",
            file.len()
        ),
    }
}

/// The bytes of a tensor that lists its elements in the field for their type.
fn listed_bytes(tensor: &TensorProto, dtype: DType) -> Bytes {
    let low = |bits: u64| bits.to_le_bytes().into_iter().take(dtype.bytes());
    match dtype {
        DType::F32 => tensor.float_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
        DType::F64 => tensor.double_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
        DType::I64 => tensor.int64_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
        DType::U32 | DType::U64 => tensor.uint64_data.iter().copied().flat_map(low).collect(),
        _ => tensor.int32_data.iter().flat_map(|&value| low(value as u64)).collect(),
    }
}

/// The codes of 2, 4 or 8 `bits` that some bytes hold, from the low bits on, with `flip` xored in.
pub fn unpack(bytes: &[u8], bits: usize, flip: u8) -> Vec<u8> {
    // With the count as a constant, the loop takes vectors.
    fn split<const PER_BYTE: usize>(bytes: &[u8], flip: u8) -> Vec<u8> {
        let bits = 8 / PER_BYTE;
        let code = |byte: u8, at: usize| ((byte >> (at * bits)) & (u8::MAX >> (8 - bits))) ^ flip;
        let codes = |&byte| std::array::from_fn::<_, PER_BYTE, _>(|at| code(byte, at));
        Vec::from_iter(bytes.iter().map(codes)).into_flattened()
    }
    match bits {
        2 => split::<4>(bytes, flip),
        4 => split::<2>(bytes, flip),
        _ => split::<1>(bytes, flip),
    }
}

pub fn tensor(b: &mut Builder, tensor: &TensorProto, files: &DataFiles) -> Result<Tensor> {
    let dtype = dtype(tensor.data_type.into())?;
    b.check_shape(&Size::list(&tensor.dims))?;
    let count = tensor.dims.iter().product::<i64>() as usize;
    let is_packed = dtype.bits() == 4;
    let needed = if is_packed { count.div_ceil(2) } else { count * dtype.bytes() };
    let mut bytes = match tensor.data_location {
        1 => external_bytes(tensor, files, needed)?,
        _ if tensor.raw_data.is_empty() => listed_bytes(tensor, dtype),
        _ => tensor.raw_data.clone(),
    };
    let (dims, found) = (&tensor.dims, bytes.len());
    ensure!(found == needed, "{dtype}{dims:?} needs {needed} bytes of data, but has {found}");
    if is_packed {
        bytes = Bytes::from(unpack(&bytes, 4, 0)).slice(..count);
    } else if dtype == DType::Bool && bytes.iter().any(|&byte| byte > 1) {
        bytes = bytes.iter().map(|&byte| byte.min(1)).collect();
    }
    b.constant(dtype, dims, bytes)
}

/// Zeros, but for the listed elements. Their indices are flat, or have one row each.
pub fn sparse_tensor(
    b: &mut Builder,
    sparse: &SparseTensorProto,
    files: &DataFiles,
) -> Result<Tensor> {
    let (Some(values), Some(indices)) = (&sparse.values, &sparse.indices) else {
        bail!("a sparse tensor needs values and indices");
    };
    let (values, indices) = (tensor(b, values, files)?, tensor(b, indices, files)?);
    let zeros = b.full(&Size::list(&sparse.dims), 0, values.dtype())?;
    let flat = b.merge_axes(&zeros, 0..zeros.rank())?;
    let target = if indices.rank() == 1 { &flat } else { &zeros };
    let filled = b.scatter(target, values.sizes::<1>()?, |index, _| {
        let place = match indices.rank() {
            1 => vec![indices.at(index)],
            _ => (0..zeros.rank() as i64)
                .map(|axis| indices.at([index[0].clone(), Expr::index(axis)]))
                .collect(),
        };
        (place, values.at(index))
    })?;
    b.reshape(&filled, zeros.shape())
}
