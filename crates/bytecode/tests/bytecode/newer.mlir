// `newer.mlirbc` is `iree-opt --emit-bytecode < newer.mlir`, from IREE 3.14.
module attributes {
  t.affine = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d1, d0)>, affine_map<(d0, d1, d2) -> (d2)>, affine_map<(d0)[s0] -> (d0 * 2 + s0, d0 mod 3, d0 floordiv 4, d0 ceildiv 5, -1)>, affine_set<(d0)[s0] : (d0 - 4 >= 0, s0 == 0)>, strided<[3, ?], offset: 7>],
  t.types = [tf32, f8E5M2, f8E4M3, f8E4M3FN, f8E5M2FNUZ, f8E4M3FNUZ, f8E4M3B11FNUZ, f8E3M4, f4E2M1FN, f6E2M3FN, f6E3M2FN, f8E8M0FNU],
  t.flags = dense<[true, false, false]> : tensor<3xi1>,
  transform.with_named_sequence
} {
  func.func private @f(%m: memref<8xf32>, %i: index, %n: i8) -> f32 {
    %x = memref.load %m[%i] alignment(4) invariant(true) : memref<8xf32>
    %y = arith.addf %x, %x fastmath<nnan> : f32
    %wide = arith.extui %n nneg : i8 to i32
    return %y : f32
  }
  transform.named_sequence @s(%op: !transform.any_op {transform.consumed}) {
    %tile, %loops:2 = transform.structured.tile_using_for %op tile_sizes [2, 3] interchange = [1, 0] : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %fused, %loop = transform.structured.fuse %tile tile_sizes [1] apply_cleanup : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
