//! Tenstorrent's layouts, through the public API, both engines and the command line.

mod api;
mod commands;
mod examples;
mod lowering;
mod todays_lowering;
mod ttnn_ops;
mod vectors;

/// A tensor type with a `#tt.metal_layout`. `map` gives the results over `d0`, `d1` and so on.
fn metal(tensor: &str, map: &str, grid: &str, memref: &str, space: &str) -> String {
    let dims: Vec<_> = (0..tensor.matches('x').count()).map(|dim| format!("d{dim}")).collect();
    let (dims, space) = (dims.join(", "), format!("#tt.memory_space<{space}>"));
    format!(
        "tensor<{tensor}, #tt.metal_layout<({dims}) -> ({map}), undef, <{grid}>, memref<{memref}, {space}>>>"
    )
}

/// A tensor type with a sharded `#ttnn.ttnn_layout` in L1. Each range is x and y, then x and y.
fn ttnn(tensor: &str, grid: &str, memref: &str, kind: &str, ranges: &[[usize; 4]]) -> String {
    let range = |[a, b, c, d]: &[usize; 4]| format!("#ttnn.core_range<({a}, {b}), ({c}, {d})>");
    let ranges = ranges.iter().map(range).collect::<Vec<_>>().join(", ");
    format!(
        "tensor<{tensor}, #ttnn.ttnn_layout<(d0, d1) -> (d0, d1), <{grid}>, \
         memref<{memref}, #ttnn.buffer_type<l1>>, <{kind}>, core_ranges = <[{ranges}]>>>"
    )
}

/// A function that converts its argument through `types`, and returns each step.
fn chain(types: &[&str]) -> String {
    let mut text =
        format!("func.func @main(%v0: {}) -> ({}) {{\n", types[0], types[1..].join(", "));
    for (step, pair) in (1..).zip(types.windows(2)) {
        let (from, to, last) = (pair[0], pair[1], step - 1);
        text += &format!("%e{step} = ttir.empty() : {to}\n");
        text +=
            &format!("%v{step} = ttir.to_layout %v{last}, %e{step} : {from} into {to} -> {to}\n");
    }
    let values: Vec<_> = (1..types.len()).map(|step| format!("%v{step}")).collect();
    text + &format!("return {} : {}\n}}\n", values.join(", "), types[1..].join(", "))
}
