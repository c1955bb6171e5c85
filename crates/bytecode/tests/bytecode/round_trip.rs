//! What is written is read as it was.

use crate::{EVERYTHING, OPTIONS, Program, samples};
use tilewright_bytecode::{Bytecode, NEWEST_VERSION};
use tilewright_ir::{Ir, Rewriter, dialects};

#[test]
fn programs_keep_their_ops_locations_and_use_lists() {
    for (name, text) in samples() {
        let before = Program::parse(&text).unwrap();
        let after = Program::read(&before.write(NEWEST_VERSION))
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(after.use_lists(), before.use_lists(), "{name}");
        // The properties of Tenstorrent's unknown ops become attributes.
        if !text.contains("\"tt") && !text.contains("\"d2m") {
            assert_eq!(after.generic(true), before.generic(true), "{name}");
        }
    }
}

#[test]
fn every_version_is_written_and_read() {
    // Before version 5, an unknown op's properties cannot be told from its attributes.
    let before = Program::parse(&EVERYTHING.replace("<{property = 1 : i8}>", "")).unwrap();
    for version in 0..=NEWEST_VERSION {
        assert_eq!(
            Program::read(&before.write(version)).unwrap().generic(true),
            before.generic(true),
            "{version}"
        );
    }
}

#[test]
fn to_layout_keeps_its_property() {
    let before = Program::parse(
        "#layout = #tt.metal_layout<(d0, d1) -> (d0, d1), undef, <1x1>, memref<4x4xf32, #tt.memory_space<l1>>>
         func.func @f(%x: tensor<4x4xf32>, %y: tensor<4x4xf32, #layout>) {
           %0 = ttir.to_layout %x, %y : tensor<4x4xf32> into tensor<4x4xf32, #layout> hostInfo = #layout -> tensor<4x4xf32, #layout>
           return
         }",
    )
    .unwrap();
    let bytes = before.write(NEWEST_VERSION);
    assert_eq!(Program::read(&bytes).unwrap().generic(true), before.generic(true));
    // As in tt-mlir's own files, its place names it.
    assert!(!bytes.windows(8).any(|word| word == b"\0layout\0"));
}

#[test]
fn an_op_that_uses_outer_values_is_not_written() {
    let Program { ir, module } = Program::parse(EVERYTHING).unwrap();
    let inner =
        ir.preorder(module).into_iter().find(|&op| ir.is::<dialects::scf::For>(op)).unwrap();
    let error = tilewright_bytecode::write(&ir, inner, &Default::default()).err().unwrap();
    assert!(error.message.contains("uses a value from outside"), "{}", error.message);
}

#[test]
fn resources_of_one_name_keep_their_own_data() {
    let text = |hex: &str| {
        format!(
            "module attributes {{t.w = dense_resource<w> : tensor<1xi8>}} {{}} {{-# dialect_resources: {{ builtin: {{ w: \"0x01000000{hex}\" }} }} #-}}"
        )
    };
    let (mut both, other) =
        (Program::parse(&text("AA")).unwrap(), Program::parse(&text("BB")).unwrap());
    Rewriter::new(&mut both.ir).set_attr(both.module, "t.x", other.ir.attr(other.module, "t.w"));
    let printed = Program::read(&both.write(NEWEST_VERSION)).unwrap().generic(false);
    assert!(
        printed.contains("w: \"0x01000000AA\"") && printed.contains("w_1: \"0x01000000BB\""),
        "{printed}"
    );
}

#[test]
fn large_constants_stay_in_the_file_and_resources_are_aligned() {
    let hex: String = (0..1 << 20).map(|at| format!("{:02X}", at % 251)).collect();
    let text = format!(
        "module attributes {{t.dense = dense<\"0x{hex}\"> : tensor<262144xf32>, t.resource = dense_resource<w> : tensor<262144xf32>}} {{}}
         {{-# dialect_resources: {{ builtin: {{ w: \"0x00010000{hex}\" }} }} #-}}"
    );
    let mapped = Bytecode::copied("file", &Program::parse(&text).unwrap().write(NEWEST_VERSION));
    let mut ir = Ir::new();
    let module = mapped.parse(&mut ir, &OPTIONS).unwrap();
    let [dense, resource] = ["t.dense", "t.resource"]
        .map(|name| ir.attr(module, name).unwrap().as_dense().unwrap().bytes());
    for bytes in [&dense, &resource] {
        assert!(mapped.bytes.as_ptr_range().contains(&bytes.as_ptr()));
        assert_eq!((bytes.len(), bytes[252]), (1 << 20, 1));
    }
    assert_eq!((resource.as_ptr().addr() - mapped.bytes.as_ptr().addr()) % 256, 0);
}

#[test]
fn a_fault_in_an_op_points_at_the_ops_location() {
    let mut ir = Ir::new();
    let text = "\"func.return\"() : () -> () loc(\"layer\"(\"model.py\":12:3))";
    let module =
        tilewright_ir::parse(&mut ir, tilewright_ir::Source::new("text", text), &OPTIONS).unwrap();
    let error = Program::read(&Program { ir, module }.write(NEWEST_VERSION)).err().unwrap();
    assert!(error.starts_with("model.py:12:3: error: 'func.return' op"), "{error}");
}
