//! Random programs in the manner of exported models: static shapes, constant weights, and layers
//! between reshapes, transposes, pads and slices.

use fastrand::Rng;
use std::fmt::Write;

const EXTENTS: [usize; 9] = [1, 2, 3, 4, 6, 8, 12, 16, 32];
const MAX_ELEMENTS: usize = 40_000;

#[derive(Clone)]
struct Tensor {
    name: String,
    shape: Vec<usize>,
}

struct Network {
    rng: Rng,
    parameters: Vec<Tensor>,
    made: Vec<Tensor>,
    body: String,
    names: usize,
}

fn ty(shape: &[usize]) -> String {
    format!("tensor<{}f32>", shape.iter().map(|size| format!("{size}x")).collect::<String>())
}

fn typed(tensors: &[&Tensor]) -> String {
    let names: Vec<_> = tensors.iter().map(|tensor| tensor.name.as_str()).collect();
    let types: Vec<_> = tensors.iter().map(|tensor| ty(&tensor.shape)).collect();
    format!("{} : {}", names.join(", "), types.join(", "))
}

fn map(loops: usize, indices: impl IntoIterator<Item = String>) -> String {
    let indices: Vec<_> = indices.into_iter().collect();
    format!("affine_map<({}) -> ({})>", super::dims(0..loops).join(", "), indices.join(", "))
}

impl Network {
    fn op(&mut self, shape: &[usize], text: &str) -> Tensor {
        self.names += 1;
        let _ = writeln!(self.body, "%t{} = {text}", self.names);
        Tensor { name: format!("%t{}", self.names), shape: shape.to_vec() }
    }

    fn empty(&mut self, shape: &[usize]) -> Tensor {
        self.op(shape, &format!("tensor.empty() : {}", ty(shape)))
    }

    fn fill(&mut self, scalar: &str, shape: &[usize]) -> Tensor {
        let blank = self.empty(shape);
        self.op(
            shape,
            &format!("linalg.fill ins({scalar} : f32) outs({}) -> {}", typed(&[&blank]), ty(shape)),
        )
    }

    /// Mostly a constant, whose entries keep a sum of `terms` near one.
    fn weights(&mut self, shape: &[usize], terms: usize) -> Tensor {
        if self.rng.f32() < 0.2 {
            let name = format!("%p{}", self.parameters.len());
            self.parameters.push(Tensor { name, shape: shape.to_vec() });
            return self.parameters[self.parameters.len() - 1].clone();
        }
        let entry =
            |_| ((2.0 * self.rng.f32() - 1.0) / (terms as f32).sqrt()).to_bits().swap_bytes();
        let digits: String =
            (0..shape.iter().product()).map(entry).map(|bits| format!("{bits:08X}")).collect();
        self.op(shape, &format!("arith.constant dense<\"0x{digits}\"> : {}", ty(shape)))
    }

    fn transpose(&mut self, x: &Tensor) -> Tensor {
        let mut order: Vec<_> = (0..x.shape.len()).collect();
        self.rng.shuffle(&mut order);
        let shape: Vec<_> = order.iter().map(|&dim| x.shape[dim]).collect();
        let blank = self.empty(&shape);
        self.op(
            &shape,
            &format!(
                "linalg.transpose ins({}) outs({}) permutation = {order:?}",
                typed(&[x]),
                typed(&[&blank])
            ),
        )
    }

    fn broadcast(&mut self, x: &Tensor, shape: &[usize], added: &[usize]) -> Tensor {
        let blank = self.empty(shape);
        self.op(
            shape,
            &format!(
                "linalg.broadcast ins({}) outs({}) dimensions = {added:?}",
                typed(&[x]),
                typed(&[&blank])
            ),
        )
    }

    fn reshape(&mut self, x: &Tensor, merges: bool) -> Option<Tensor> {
        let (mut shape, dim) =
            (x.shape.clone(), self.rng.choice(0..x.shape.len() - usize::from(merges))?);
        if merges {
            shape[dim] *= shape.remove(dim + 1);
        } else {
            let inner = self
                .rng
                .choice(Vec::from_iter((1..=shape[dim]).filter(|size| shape[dim] % size == 0)))?;
            shape.splice(dim..=dim, [shape[dim] / inner, inner]);
        }
        let group =
            |at: usize| Vec::from_iter(at + usize::from(at > dim)..=at + usize::from(at >= dim));
        let groups: Vec<_> = (0..shape.len().min(x.shape.len())).map(group).collect();
        let (name, from, to) = (&x.name, ty(&x.shape), ty(&shape));
        let text = match merges {
            true => format!("tensor.collapse_shape {name} {groups:?} : {from} into {to}"),
            false => format!(
                "tensor.expand_shape {name} {groups:?} output_shape {shape:?} : {from} into {to}"
            ),
        };
        Some(self.op(&shape, &text))
    }

    fn pad(&mut self, x: &Tensor, low: &[usize], high: &[usize], scalar: &str) -> Tensor {
        let shape: Vec<_> = (0..low.len()).map(|dim| low[dim] + x.shape[dim] + high[dim]).collect();
        let indices: Vec<_> = (0..low.len()).map(|dim| format!("%i{dim}: index")).collect();
        let (name, indices, from, to) = (&x.name, indices.join(", "), ty(&x.shape), ty(&shape));
        let text = format!(
            "tensor.pad {name} low{low:?} high{high:?} {{ ^bb0({indices}): tensor.yield {scalar} : f32 }} : {from} to {to}"
        );
        self.op(&shape, &text)
    }

    fn slice(&mut self, x: &Tensor) -> Tensor {
        let offsets: Vec<_> = x.shape.iter().map(|&size| self.rng.usize(..size.min(2))).collect();
        let strides: Vec<_> =
            x.shape.iter().map(|_| 1 + usize::from(self.rng.f32() < 0.2)).collect();
        let shape: Vec<_> = (0..offsets.len())
            .map(|dim| (x.shape[dim] - offsets[dim]).div_ceil(strides[dim]))
            .collect();
        let text = format!(
            "tensor.extract_slice {}{offsets:?} {shape:?} {strides:?} : {} to {}",
            x.name,
            ty(&x.shape),
            ty(&shape)
        );
        self.op(&shape, &text)
    }

    /// `x` against an earlier tensor or a vector. Some bodies depend on the position.
    fn elementwise(&mut self, x: &Tensor) -> Tensor {
        let (rank, dim) = (x.shape.len(), self.rng.usize(..x.shape.len()));
        let earlier = self.made.iter().find(|other| other.shape == x.shape).cloned();
        let (other, indices) = match earlier.filter(|_| self.rng.bool()) {
            Some(other) => (other, super::dims(0..rank)),
            None => (self.weights(&[x.shape[dim]], 1), super::dims([dim])),
        };
        let body = match self.rng.usize(..3) {
            0 => "%new = arith.maximumf %a, %b : f32".to_owned(),
            1 => "%new = arith.addf %a, %b : f32".to_owned(),
            _ => format!(
                "%i = linalg.index {dim} : index\n%n = arith.index_cast %i : index to i32\n%f = arith.sitofp %n : i32 to f32
                 %s = math.sin %f : f32\n%new = math.fma %s, %b, %a : f32"
            ),
        };
        let (blank, all) = (self.empty(&x.shape), map(rank, super::dims(0..rank)));
        let text = format!(
            "linalg.generic {{indexing_maps = [{all}, {}, {all}], iterator_types = {:?}}} ins({}) outs({}) {{
             ^bb0(%a: f32, %b: f32, %old: f32): {body}\nlinalg.yield %new : f32 }} -> {}",
            map(rank, indices), vec!["parallel"; rank], typed(&[x, &other]), typed(&[&blank]), ty(&x.shape),
        );
        self.op(&x.shape, &text)
    }

    /// A maximum that keeps its dimension, beside a sum that may or may not be what is used.
    fn reduce(&mut self, x: &Tensor) -> Tensor {
        let (rank, dim, mut shape) =
            (x.shape.len(), self.rng.usize(..x.shape.len()), x.shape.clone());
        let (mut kept, mut kinds) = (super::dims(0..rank), vec!["parallel"; rank]);
        (shape[dim], kept[dim], kinds[dim]) = (1, "0".into(), "reduction");
        let (start, all, kept) =
            (self.fill("%half", &shape), map(rank, super::dims(0..rank)), map(rank, kept));
        let text = format!(
            "linalg.generic {{indexing_maps = [{all}, {kept}, {kept}], iterator_types = {kinds:?}}} ins({}) outs({}) {{
             ^bb0(%a: f32, %most: f32, %sum: f32): %x = arith.maximumf %most, %a : f32\n%y = arith.addf %sum, %a : f32
             linalg.yield %x, %y : f32, f32 }} -> ({2}, {2})",
            typed(&[x]), typed(&[&start, &start]), ty(&shape),
        );
        self.names += 1;
        let _ = writeln!(self.body, "%t{}:2 = {text}", self.names);
        Tensor { name: format!("%t{}#{}", self.names, self.rng.usize(..2)), shape }
    }

    fn dense(&mut self, x: &Tensor) -> Tensor {
        let (rank, mut shape) = (x.shape.len(), x.shape.clone());
        let (depth, columns) = (shape[rank - 1], [5, 16, 24, 64, 128, 256][self.rng.usize(..6)]);
        shape[rank - 1] = columns;
        let order = if self.rng.bool() { [rank, rank - 1] } else { [rank - 1, rank] };
        let weights =
            self.weights(&order.map(|dim| if dim == rank { depth } else { columns }), depth);
        let maps =
            [super::dims((0..rank - 1).chain([rank])), super::dims(order), super::dims(0..rank)];
        let (maps, start) =
            (maps.map(|indices| map(rank + 1, indices)).join(", "), self.fill("%zero", &shape));
        self.op(
            &shape,
            &format!(
                "linalg.contract indexing_maps = [{maps}] ins({}) outs({}) -> {}",
                typed(&[x, &weights]),
                typed(&[&start]),
                ty(&shape)
            ),
        )
    }

    /// A convolution or a pooling of `x`, which is read as NCHW or as NHWC.
    fn window(&mut self, x: &Tensor) -> Tensor {
        let channel = if x.shape[1] >= x.shape[3] { 1 } else { 3 };
        let (taps, stride) =
            ([1, 3, 3, 3][self.rng.usize(..4)], 1 + usize::from(self.rng.f32() < 0.3));
        let border = [0, 1, 2, 3].map(|dim| if dim == 0 || dim == channel { 0 } else { taps / 2 });
        let padded = self.pad(x, &border, &border, "%zero");
        let (inputs, mut shape) = (x.shape[channel], x.shape.clone());
        (1..4)
            .filter(|&dim| dim != channel)
            .for_each(|dim| shape[dim] = shape[dim].div_ceil(stride));
        let (name, filter, start) = if self.rng.f32() < 0.2 {
            (
                ["pooling_nchw_max", "pooling_nhwc_max"],
                self.empty(&[taps, taps]),
                self.fill("%half", &shape),
            )
        } else {
            let outputs = [3, 16, 32, 32, 48][self.rng.usize(..5)];
            shape[channel] = outputs;
            let sizes = if channel == 1 {
                [outputs, inputs, taps, taps]
            } else {
                [taps, taps, inputs, outputs]
            };
            let (bias, others) =
                (self.weights(&[outputs], 1), Vec::from_iter((0..4).filter(|&dim| dim != channel)));
            (
                ["conv_2d_nchw_fchw", "conv_2d_nhwc_hwcf"],
                self.weights(&sizes, inputs * taps * taps),
                self.broadcast(&bias, &shape, &others),
            )
        };
        let text = format!(
            "linalg.{} {{strides = dense<{stride}> : vector<2xi64>, dilations = dense<1> : vector<2xi64>}} ins({}) outs({}) -> {}",
            name[channel / 2],
            typed(&[&padded, &filter]),
            typed(&[&start]),
            ty(&shape),
        );
        self.op(&shape, &text)
    }

    fn layer(&mut self, x: &Tensor) -> Option<Tensor> {
        let (rank, count) = (x.shape.len(), x.shape.iter().product::<usize>());
        let is_small = |factor: usize| count * factor <= MAX_ELEMENTS;
        Some(match self.rng.usize(..14) {
            0 | 1 => self.transpose(x),
            2 => self.reshape(x, true)?,
            3 if rank < 5 => self.reshape(x, false)?,
            4 if rank < 5 && is_small(3) => {
                let (mut shape, dim) = (x.shape.clone(), self.rng.usize(..=rank));
                shape.insert(dim, self.rng.usize(1..4));
                self.broadcast(x, &shape, &[dim])
            }
            5 if is_small(4) => {
                let [low, high] =
                    [0; 2].map(|_| Vec::from_iter((0..rank).map(|_| self.rng.usize(..4) / 3)));
                self.pad(x, &low, &high, "%half")
            }
            6 => self.slice(x),
            7 => self.reduce(x),
            8 if count / x.shape[rank - 1] * 256 <= 4 * MAX_ELEMENTS
                && x.shape[rank - 1] <= 256 =>
            {
                self.dense(x)
            }
            9..=11 if rank == 4 && is_small(1) && x.shape[1].max(x.shape[3]) <= 64 => {
                self.window(x)
            }
            _ => self.elementwise(x),
        })
    }
}

pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let [height, width] = [0; 2].map(|_| rng.usize(6..18));
    let shape = match rng.usize(..4) {
        0 => vec![rng.usize(1..3), 32, height, width],
        1 => vec![1, height, width, 32],
        _ => (0..rng.usize(1..4)).map(|_| EXTENTS[rng.usize(..EXTENTS.len())]).collect(),
    };
    let first = Tensor { name: "%p0".into(), shape };
    let mut network = Network {
        rng,
        parameters: vec![first.clone()],
        made: vec![first],
        body: String::new(),
        names: 0,
    };
    if network.made[0].shape.len() == 4 {
        let convolved = network.window(&network.made[0].clone());
        network.made.push(convolved);
    }
    for _ in 0..network.rng.usize(2..24) {
        let count = network.made.len();
        let back = if network.rng.f32() < 0.85 { 1 } else { 1 + network.rng.usize(..count) };
        let made = network.layer(&network.made[count - back].clone());
        network.made.extend(made);
    }
    let last = network.elementwise(&network.made[network.made.len() - 1].clone());
    let mut results = vec![&last];
    results.extend(network.made.iter().skip(1 + seed as usize % 7).step_by(7));
    let parameters: Vec<_> =
        network.parameters.iter().map(|p| format!("{}: {}", p.name, ty(&p.shape))).collect();
    let types: Vec<_> = results.iter().map(|result| ty(&result.shape)).collect();
    format!(
        "func.func @main({}) -> ({}) {{\n%zero = arith.constant 0.0 : f32\n%half = arith.constant 0.5 : f32\n{}return {}\n}}",
        parameters.join(", "),
        types.join(", "),
        network.body,
        typed(&results),
    )
}
