//! `ToLayoutOp`, member by member.

use super::{chain, metal};
use tilewright::layout::{Effect, MetalLayout, Module, ToLayoutOp};

const HOST: &str = "tensor<2x32x64xf32>";

fn device() -> String {
    metal("2x32x64xf32", "d0 * 32 + d1, d2", "2x2", "32x32xf32", "l1")
}

#[test]
fn is_built_read_and_edited() {
    let module =
        Module::parse(&format!("func.func @f(%a: {HOST}, %b: {HOST}) {{ return }}")).unwrap();
    let ([a, b], output) = (
        <[_; 2]>::try_from(module.arguments("f").unwrap()).unwrap(),
        module.empty("f", &device()).unwrap(),
    );
    let op = ToLayoutOp::build(&a, &output).unwrap();
    assert_eq!(
        (op.input(), op.output(), op.dps_inits()),
        (a.clone(), output.clone(), vec![output.clone()])
    );
    assert_eq!(op.results().iter().map(|result| result.ty()).collect::<Vec<_>>(), [device()]);
    let host = "#tt.metal_layout<(d0, d1, d2) -> (d0 * 32 + d1, d2), undef, <1x1>, memref<64x64xf32, #tt.memory_space<system>>>";
    assert_eq!(op.input_layout(), Some(MetalLayout::parse(host).unwrap()));
    let layout = op.output_layout().unwrap();
    assert_eq!((layout.grid(), layout.memory_space()), (Some(&[2, 2][..]), "l1"));

    assert_eq!(op.layout(), None);
    op.set_layout(layout);
    assert!(op.to_string().contains("hostInfo = #tt.metal_layout"));
    assert_eq!((op.remove_layout(), op.layout()), (Some(layout), None));
    assert_eq!(ToLayoutOp::build_with_layout(&a, &output, layout).unwrap().layout(), Some(layout));

    op.set_input(&b).unwrap();
    assert!(op.set_output(&a).unwrap_err().to_string().contains("type mismatch"));
    assert_eq!((op.input(), op.output()), (b, output));
    module.set_results("f", &op.results()).unwrap();
    assert_eq!(Module::parse(&module.to_string()).unwrap().to_layout_ops().len(), 2);
}

#[test]
fn refuses_operands_that_do_not_go_together() {
    let text =
        format!("func.func @f(%a: {HOST}) {{ return }} func.func @g(%a: {HOST}) {{ return }}");
    let [module, other] = [0; 2].map(|_| Module::parse(&text).unwrap());
    let input = &module.arguments("f").unwrap()[0];
    let small = module.empty("f", "tensor<4xf32>").unwrap();
    assert!(
        ToLayoutOp::build(input, &small)
            .unwrap_err()
            .to_string()
            .contains("has 2x32x64 and the output 4")
    );
    for elsewhere in [module.arguments("g"), other.arguments("f")] {
        assert!(ToLayoutOp::build(input, &elsewhere.unwrap()[0]).is_err());
    }
    assert!(module.to_layout_ops().is_empty() && module.verify().is_ok());
}

#[test]
fn folds_and_has_effects_only_on_memrefs() {
    let module = Module::parse(&chain(&[HOST, HOST, &device()])).unwrap();
    let [same, moving] = <[_; 2]>::try_from(module.to_layout_ops()).unwrap();
    assert_eq!((same.fold(), moving.fold(), moving.effects()), (Some(same.input()), None, vec![]));
    let [input, output] = moving.accesses().unwrap();
    assert_eq!(
        (input.reads, input.writes, input.aliases, &*input.buffer_type),
        (true, false, vec![], "memref<2x32x64xf32>")
    );
    assert_eq!((output.reads, output.writes, output.aliases), (false, true, moving.results()));

    let [same, moving] =
        <[_; 2]>::try_from(module.run_pass("ttir-bufferization-pipeline").unwrap().to_layout_ops())
            .unwrap();
    assert_eq!(
        (same.fold(), moving.input_layout(), moving.output().ty()),
        (None, None, output.buffer_type)
    );
    assert_eq!(moving.effects(), [Effect::Read(moving.input()), Effect::Write(moving.output())]);
    let change = moving.compound_components();
    assert!(
        change.is_grid_change
            && change.is_memory_space_change
            && !change.is_layout_change
            && !moving.is_compound()
    );
}
