//! Random programs: one main op, often with producers, a filled init and a consumer, over odd,
//! unit, zero and dynamic sizes.

use crate::{Random, list};
use tilewright_runtime::{Array, Element};

pub struct Program {
    pub text: String,
    pub arguments: Vec<Array>,
}

#[derive(Clone, Copy)]
struct Extent {
    size: usize,
    is_dynamic: bool,
}

fn fixed(size: usize) -> Extent {
    Extent { size, is_dynamic: false }
}

#[derive(Clone)]
struct Tensor {
    name: String,
    ty: String,
}

struct Builder<'a> {
    random: &'a mut Random,
    is_float: bool,
    /// How many more extents may be larger than any vector.
    large_extents: usize,
    parameters: Vec<String>,
    arguments: Vec<Array>,
    body: String,
    values: usize,
}

fn typed(tensors: &[Tensor]) -> String {
    format!("{} : {}", list(tensors.iter().map(|t| &t.name)), list(tensors.iter().map(|t| &t.ty)))
}

fn dims(loops: impl IntoIterator<Item = usize>) -> Vec<String> {
    loops.into_iter().map(|dim| format!("d{dim}")).collect()
}

impl Builder<'_> {
    fn element(&self) -> &'static str {
        if self.is_float { "f32" } else { "i32" }
    }

    fn either(&self, float: &'static str, int: &'static str) -> &'static str {
        if self.is_float { float } else { int }
    }

    fn extent(&mut self) -> Extent {
        if self.large_extents > 0 && self.random.one_in(2) {
            self.large_extents -= 1;
            return Extent {
                size: self.random.pick(&[16, 17, 32, 47, 70]),
                is_dynamic: self.random.one_in(8),
            };
        }
        let size =
            if self.random.one_in(25) { 0 } else { self.random.pick(&[1, 2, 3, 4, 5, 6, 7, 8, 9]) };
        Extent { size, is_dynamic: self.random.one_in(5) }
    }

    fn ty(&self, shape: &[Extent]) -> String {
        let extent = |extent: &Extent| {
            if extent.is_dynamic { "?x".into() } else { format!("{}x", extent.size) }
        };
        format!("tensor<{}{}>", shape.iter().map(extent).collect::<String>(), self.element())
    }

    fn define(&mut self, ty: &str, op: &str) -> Tensor {
        self.values += 1;
        self.body += &format!("  %v{} = {op}\n", self.values);
        Tensor { name: format!("%v{}", self.values), ty: ty.into() }
    }

    fn constant(&mut self) -> Tensor {
        let (value, ty) = (self.random.pick(&[0, 1, 2]), self.element());
        self.define(ty, &format!("arith.constant {value}{} : {ty}", self.either(".0", "")))
    }

    fn argument(&mut self, shape: &[Extent]) -> Tensor {
        let tensor = Tensor { name: format!("%a{}", self.arguments.len()), ty: self.ty(shape) };
        let (element, sizes) = (
            if self.is_float { Element::F32 } else { Element::Int(32) },
            shape.iter().map(|e| e.size),
        );
        self.arguments.push(
            Array::random(element, &sizes.collect::<Vec<_>>(), self.arguments.len() as u64)
                .unwrap(),
        );
        self.parameters.push(format!("{}: {}", tensor.name, tensor.ty));
        tensor
    }

    fn named(&mut self, name: &str, inputs: &[Tensor], init: &Tensor) -> Tensor {
        self.define(
            &init.ty,
            &format!(
                "linalg.{name} ins({}) outs({} : {}) -> {}",
                typed(inputs),
                init.name,
                init.ty,
                init.ty
            ),
        )
    }

    /// An argument, or something that could be fused.
    fn input(&mut self, shape: &[Extent]) -> Tensor {
        match self.random.below(9) {
            0 | 1 => {
                let (a, b) = (self.input(shape), self.argument(shape));
                let name = self.random.pick(&["add", "max"]);
                self.named(name, &[a, b.clone()], &b)
            }
            2 if !shape.is_empty() => self.pad(shape),
            3 if !shape.is_empty() && shape.iter().all(|extent| !extent.is_dynamic) => {
                let (packed, layout) = self.packing(shape);
                let (source, into) = (self.argument(&packed), self.argument(shape));
                self.define(
                    &into.ty,
                    &format!(
                        "linalg.unpack {} {layout} into {} : {} -> {}",
                        source.name, into.name, source.ty, into.ty
                    ),
                )
            }
            _ => self.argument(shape),
        }
    }

    fn init(&mut self, shape: &[Extent]) -> Tensor {
        let plain = self.argument(shape);
        match self.random.below(5) {
            0 | 1 => {
                let value = self.constant();
                self.named("fill", &[value], &plain)
            }
            2 => self.named("add", &[plain.clone(), plain.clone()], &plain),
            _ => plain,
        }
    }

    fn pad(&mut self, shape: &[Extent]) -> Tensor {
        let (mut low, mut high, mut inner) = (Vec::new(), Vec::new(), shape.to_vec());
        for extent in &mut inner {
            for amounts in [&mut low, &mut high] {
                amounts.push(self.random.below(3).min(extent.size));
                extent.size -= amounts[amounts.len() - 1];
            }
        }
        let (source, value, ty) = (self.argument(&inner), self.constant(), self.ty(shape));
        let indices = list((0..shape.len()).map(|dim| format!("%i{dim}: index")));
        let region = format!("{{\n  ^bb0({indices}):\n    tensor.yield {}\n  }}", typed(&[value]));
        self.define(
            &ty,
            &format!(
                "tensor.pad {} low{low:?} high{high:?} {region} : {} to {ty}",
                source.name, source.ty
            ),
        )
    }

    /// A packed shape for `shape`, and the attributes that describe it.
    fn packing(&mut self, shape: &[Extent]) -> (Vec<Extent>, String) {
        let mut tiled = self.random.permutation(shape.len());
        tiled.truncate(1 + self.random.below(shape.len().min(2)));
        let (tiles, order): (Vec<usize>, _) = (
            tiled.iter().map(|_| self.random.pick(&[1, 2, 3, 4])).collect(),
            self.random.permutation(shape.len()),
        );
        let mut outer = shape.to_vec();
        tiled
            .iter()
            .zip(&tiles)
            .for_each(|(&dim, &tile)| outer[dim].size = outer[dim].size.div_ceil(tile));
        let packed = order
            .iter()
            .map(|&dim| outer[dim])
            .chain(tiles.iter().map(|&tile| fixed(tile)))
            .collect();
        (
            packed,
            format!(
                "outer_dims_perm = {order:?} inner_dims_pos = {tiled:?} inner_tiles = {tiles:?}"
            ),
        )
    }

    /// An index that is no plain loop, and the extent that it needs.
    fn odd_index(&mut self, loops: &[Extent]) -> Option<(String, Extent)> {
        let [a, b] = [0; 2].map(|_| self.random.below(loops.len()));
        let ([x, y], by) = ([a, b].map(|dim| loops[dim].size), self.random.pick(&[2, 3]));
        (x > 0 && y > 0).then_some(())?;
        let (index, size) = match self.random.below(6) {
            0 if !loops[a].is_dynamic => (format!("{} - d{a}", x - 1), x),
            1 => (format!("d{a} mod {by}"), by),
            2 => (format!("d{a} floordiv {by}"), x.div_ceil(by)),
            3 => (format!("d{a} * {by} + 1"), (x - 1) * by + 2),
            4 => ("1".into(), 2),
            _ => (format!("d{a} * {by} + d{b}"), (x - 1) * by + y),
        };
        Some((index, Extent { size, is_dynamic: loops[a].is_dynamic }))
    }

    fn generic(&mut self) -> (Tensor, Vec<Extent>) {
        let loops: Vec<_> =
            (0..self.random.pick(&[0, 1, 2, 2, 3, 3, 3, 4])).map(|_| self.extent()).collect();
        let reduces: Vec<_> = loops.iter().map(|_| self.random.one_in(3)).collect();
        let (mut inputs, mut maps) = (Vec::new(), Vec::new());
        for number in 0..1 + self.random.below(3) {
            let mut picked = self.random.permutation(loops.len());
            picked.retain(|&dim| (number == 0 && reduces[dim]) || !self.random.one_in(3));
            let (mut indices, mut shape) =
                (dims(picked.clone()), picked.iter().map(|&dim| loops[dim]).collect::<Vec<_>>());
            if let Some((index, extent)) = (!loops.is_empty() && self.random.one_in(4))
                .then(|| self.odd_index(&loops))
                .flatten()
            {
                indices.push(index);
                shape.push(extent);
            }
            inputs.push(self.input(&shape));
            maps.push(indices);
        }
        let mut kept = self.random.permutation(loops.len());
        kept.retain(|&dim| !reduces[dim]);
        let shape: Vec<_> = kept.iter().map(|&dim| loops[dim]).collect();
        let init = self.init(&shape);
        maps.push(dims(kept));
        let maps =
            list(maps.iter().map(|map| {
                format!("affine_map<({}) -> ({})>", list(dims(0..loops.len())), list(map))
            }));
        let iterators = list(
            reduces.iter().map(|&reduces| if reduces { "\"reduction\"" } else { "\"parallel\"" }),
        );
        let body = self.scalar_body(inputs.len(), loops.len());
        let op = format!(
            "linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}}\n    ins({}) outs({} : {}) {{\n{body}  }} -> {}",
            typed(&inputs),
            init.name,
            init.ty,
            init.ty
        );
        (self.define(&init.ty, &op), shape)
    }

    fn scalar_body(&mut self, inputs: usize, loops: usize) -> String {
        let ty = self.element();
        let mut text = format!(
            "  ^bb0({}, %out: {ty}):\n",
            list((0..inputs).map(|at| format!("%x{at}: {ty}")))
        );
        let mut line = |name: &str, op: String| text += &format!("    %{name} = {op}\n");
        let mut term = "x0".to_owned();
        for at in 1..inputs {
            let op = if self.is_float {
                self.random.pick(&["mulf", "mulf", "addf", "maximumf"])
            } else {
                self.random.pick(&["muli", "muli", "addi", "xori"])
            };
            line(&format!("t{at}"), format!("arith.{op} %{term}, %x{at} : {ty}"));
            term = format!("t{at}");
        }
        match self.random.below(8) {
            0 | 1 if loops > 0 => {
                line("index", format!("linalg.index {} : index", self.random.below(loops)));
                line("wide", "arith.index_cast %index : index to i32".into());
                line(
                    "number",
                    if self.is_float {
                        "arith.sitofp %wide : i32 to f32"
                    } else {
                        "arith.addi %wide, %wide : i32"
                    }
                    .into(),
                );
                line(
                    "term",
                    format!("arith.{} %{term}, %number : {ty}", self.either("addf", "addi")),
                );
            }
            2 if self.is_float => line("term", format!("math.cos %{term} : f32")),
            2 => {
                // Zero only for a value that no genuine iteration has.
                line("big", "arith.constant -2147483648 : i32".into());
                line("divisor", format!("arith.xori %{term}, %big : i32"));
                line("term", "arith.divui %big, %divisor : i32".into());
            }
            _ => line(
                "term",
                format!("arith.{} %{term}, %{term} : {ty}", self.either("addf", "addi")),
            ),
        }
        let combiner = match self.is_float {
            true => self.random.pick(&[
                "addf %out, %term",
                "addf %term, %out",
                "maximumf %out, %term",
                "minnumf %out, %term",
                "subf %term, %out",
                "addf %term, %term",
            ]),
            false => self.random.pick(&[
                "addi %out, %term",
                "muli %out, %term",
                "maxsi %out, %term",
                "minui %out, %term",
                "andi %out, %term",
                "subi %term, %out",
            ]),
        };
        line("new", format!("arith.{combiner} : {ty}"));
        text + &format!("    linalg.yield %new : {ty}\n")
    }

    fn matmul(&mut self) -> (Tensor, Vec<Extent>) {
        let [batch, m, n, k] = [0; 4].map(|_| self.extent());
        let (name, skip) = if self.random.one_in(4) { ("batch_matmul", 0) } else { ("matmul", 1) };
        let inputs = [self.input(&[batch, m, k][skip..]), self.input(&[batch, k, n][skip..])];
        let (shape, init) = ([batch, m, n][skip..].to_vec(), self.init(&[batch, m, n][skip..]));
        (self.named(name, &inputs, &init), shape)
    }

    fn convolution(&mut self) -> (Tensor, Vec<Extent>) {
        let is_dynamic = self.random.one_in(6);
        let [n, c, f] = [0; 3].map(|_| fixed(1 + self.random.below(3)));
        let [oh, ow] = [0; 2].map(|_| Extent { size: 1 + self.random.below(5), is_dynamic });
        let [kh, kw] = [0; 2].map(|_| fixed(self.random.pick(&[1, 2, 3, 3, 3])));
        let is_plain = self.random.one_in(2);
        let [sh, sw, dh, dw] = [0; 4].map(|_| if is_plain { 1 } else { 1 + self.random.below(3) });
        let reach = |out: Extent, stride, taps: Extent, dilation| Extent {
            size: (out.size - 1) * stride + (taps.size - 1) * dilation + 1,
            is_dynamic,
        };
        let (h, w) = (reach(oh, sh, kh, dh), reach(ow, sw, kw, dw));
        let (name, input, filter, shape) = match self.random.below(6) {
            0 => ("conv_2d_nhwc_hwcf", [n, h, w, c], vec![kh, kw, c, f], vec![n, oh, ow, f]),
            1 => ("conv_2d_nchw_fchw", [n, c, h, w], vec![f, c, kh, kw], vec![n, f, oh, ow]),
            2 => ("depthwise_conv_2d_nhwc_hwc", [n, h, w, c], vec![kh, kw, c], vec![n, oh, ow, c]),
            3 => (
                self.random.pick(&["pooling_nhwc_max", "pooling_nhwc_sum"]),
                [n, h, w, c],
                vec![kh, kw],
                vec![n, oh, ow, c],
            ),
            _ => ("conv_2d_nhwc_fhwc", [n, h, w, c], vec![f, kh, kw, c], vec![n, oh, ow, f]),
        };
        let (inputs, init) = ([self.input(&input), self.argument(&filter)], self.init(&shape));
        let name = format!(
            "{name} {{strides = dense<[{sh}, {sw}]> : tensor<2xi64>, dilations = dense<[{dh}, {dw}]> : tensor<2xi64>}}"
        );
        (self.named(&name, &inputs, &init), shape)
    }

    fn other(&mut self) -> (Tensor, Vec<Extent>) {
        let shape: Vec<_> = (0..1 + self.random.below(3)).map(|_| self.extent()).collect();
        let source = self.input(&shape);
        if self.is_float && self.random.one_in(2) {
            let (name, init) = (
                format!("softmax dimension({})", self.random.below(shape.len())),
                self.argument(&shape),
            );
            return (self.named(&name, &[source], &init), shape);
        }
        let ((packed, layout), value) = (self.packing(&shape), self.constant());
        let into = self.argument(&packed);
        let op = format!(
            "linalg.pack {} padding_value({}) {layout} into {} : {} -> {}",
            source.name,
            typed(&[value]),
            into.name,
            source.ty,
            into.ty
        );
        (self.define(&into.ty, &op), packed)
    }
}

pub fn random_program(random: &mut Random) -> Program {
    let (is_float, large_extents) = (random.one_in(2), if random.one_in(8) { 2 } else { 0 });
    let mut b = Builder {
        random,
        is_float,
        large_extents,
        parameters: Vec::new(),
        arguments: Vec::new(),
        body: String::new(),
        values: 0,
    };
    let (main, shape) = match b.random.below(10) {
        0..5 => b.generic(),
        5 | 6 => b.matmul(),
        7 | 8 => b.convolution(),
        _ => b.other(),
    };
    let mut results = vec![main.clone()];
    if b.random.one_in(3) {
        let other = b.argument(&shape);
        results.insert(0, b.named("add", &[main, other.clone()], &other));
        results.truncate(1 + b.random.below(2));
    }
    let (parameters, types) = (list(&b.parameters), list(results.iter().map(|result| &result.ty)));
    let text = format!(
        "func.func @main({parameters}) -> ({types}) {{\n{}  return {}\n}}\n",
        b.body,
        typed(&results)
    );
    Program { text, arguments: b.arguments }
}
