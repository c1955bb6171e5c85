// Every encoding of an attribute, a type and a location, and the shapes that regions can have.
module attributes {
  t.numbers = [true, -3 : i4, 200 : ui8, -2 : si8, -1 : i33, 18446744073709551615 : ui64, 7 : index, -5 : i128, 5 : i65, -9 : i200, 9 : i200],
  t.floats = [1.5 : f16, -0.0 : bf16, 0x7FC00001 : f32, 0.1, 2.5 : f80, -0.125 : f128, 1.0 : tf32, 0.5 : f8E4M3FN, 1.5 : f4E2M1FN],
  t.strings = ["", "a\00b", "\FF\FE", "typed" : i32],
  t.symbols = [@a, @a::@b::@"c d"],
  t.dictionary = {unit, "with space" = {}},
  t.arrays = [array<i1: true, false>, array<i8: -1>, array<i16>, array<i64: 1, -2>, array<f32: 1.5>, array<f64: -2.0>],
  t.dense = [dense<true> : tensor<20xi1>, dense<[true, false, false]> : vector<3xi1>, dense<[1, -2]> : tensor<2xi4>, dense<[1, -2]> : tensor<2xi24>, dense<> : tensor<0xf32>, dense<[[1, 2], [3, 4]]> : tensor<2x2xindex>, dense<(1.0, 2.0)> : tensor<2xcomplex<f32>>, dense<[1.0, 0.5]> : tensor<2xf80>, dense<[1.0, 0.5]> : tensor<2xtf32>],
  t.dense_strings = [dense<[["a", "b"], ["c", "d"]]> : tensor<2x2x!t.string>, dense<"all"> : tensor<3x!t.string>],
  t.sparse = [sparse<[[0, 1], [1, 0]], [1, 5]> : tensor<2x2xi32>, sparse<> : tensor<2xi32>],
  t.distinct = [distinct[0]<1 : i32>, distinct[1]<1 : i32>, distinct[0]<1 : i32>, distinct[2]<>],
  t.resources = [dense_resource<weights> : tensor<2xi32>, dense_resource<weights> : tensor<8xi8>, dense_resource<absent> : tensor<4xf32>],
  t.affine = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d1, d0)>, affine_map<(d0, d1, d2) -> (d2)>, affine_map<(d0)[s0] -> (d0 * 2 + s0, d0 mod 3, d0 floordiv 4, d0 ceildiv 5, -1)>, affine_set<(d0)[s0] : (d0 - 4 >= 0, s0 == 0)>, strided<[3, ?], offset: 7>],
  t.types = [none, complex<i8>, tuple<>, tuple<i1, f32>, (i32) -> (f32, index), vector<2x[4]xf16>, vector<f32>, tensor<?x3xf32, "encoded">, tensor<*xf64>, memref<4xf32>, memref<4x?xf32, strided<[?, 1]>, 3>, memref<*xi8>, memref<*xi8, 2>, !t.opaque<"x">, !transform.any_op],
  t.opaque = #t.thing<1, 2>
} {
  func.func private @declared(i32 {t.argument})
  func.func @branches(%x: i32 loc("x"), %flag: i1 loc(unknown)) -> i32 {
    cf.br ^define loc("file.py":1:2)
  ^use:
    %sum = arith.addi %later, %later overflow<nsw> : i32 loc("file.py":3:4 to :9)
    return %sum : i32 loc("file.py":3:4 to 5:6)
  ^define:
    %later = arith.muli %x, %x : i32 loc(callsite("callee"("a.py":1:1) at fused["b.py":2:2, "c"]))
    cf.cond_br %flag, ^use, ^leave(%later : i32) loc(fused<"why">["d", "e"])
  ^leave(%result: i32):
    return %result : i32
  }
  func.func @uses(%n: index, %t: tensor<?xf32>) -> (index, tensor<4xf32>) {
    %one = arith.constant 1 : index
    // A loop is made after its body, so its uses of `%one` are out of order.
    %last = scf.for %i = %one to %n step %one iter_args(%at = %n) -> index {
      %next = affine.linearize_index disjoint [%at, %one] by (8, 8) : index
      scf.yield %next : index
    }
    %slice = tensor.extract_slice %t[%one] [4] [1] : tensor<?xf32> to tensor<4xf32>
    return %last, %slice : index, tensor<4xf32>
  }
  %pair:2 = "t.pair"(%pair#1) <{property = 1 : i8}> ({}, {
    "t.inner"(%pair#0, %pair#1) : (i1, i2) -> ()
  }) {attribute} : (i2) -> (i1, i2)
}
{-#
  dialect_resources: { builtin: { weights: "0x100000000100000002000000" } }
#-}
