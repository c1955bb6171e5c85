// Types and attributes, as the printer writes them: it gives this file back unchanged.
// RUN: tilewright opt %s

#map = affine_map<(d0) -> (d0 + 1)>
#map1 = affine_map<(d0, d1)[s0] -> (-d0, d0 - d1 * 2, (d0 + 1) * 3, d0 - (d1 + s0), d0 * s0, (d0 mod 4) floordiv 2, d1 ceildiv s0)>
module {
  func.func private @types(complex<f32>, tuple<i1, none, tuple<>>, si8, ui64, vector<[4]x2xf8E4M3FN>, tensor<0x?xbf16, "encoded">, memref<*xf32, 1>, memref<4xf32, #map>, (i1) -> (() -> ()))
  func.func private @numbers() attributes {a = 1.000000e+10 : f32, b = 1.23456788 : f32, c = 0x4CEB79A3 : f32, d = 1.2345678899999999E-7 : f64, e = 3.332520e-01 : f16, f = 1.500000e+00 : f8E4M3FN, g = -1 : i8, h = 255 : ui8, i = [1, 1.000000e+00, 1 : i32], j = -170141183460469231731687303715884105728 : i128}
  func.func private @elements() attributes {a = dense<[[true, false]]> : tensor<1x2xi1>, b = dense<(1.000000e+00,2.000000e+00)> : tensor<2xcomplex<f32>>, c = dense<> : tensor<0xf32>, d = dense<[513, 1027]> : tensor<2xi12>, e = dense<5.000000e-01> : tensor<1000000000000xf32>, f = array<f32: 1.000000e+00, 2.500000e+00>, g = array<i8>, h = dense<"0x0123456789ABCDEF0123456789"> : tensor<104xi1>, i = dense_resource<weights> : tensor<2xi32>}
  func.func private @"other names"() attributes {a = @x::@"y z", b = "a\0A\22\\\E9", c = strided<[?, 1], offset: ?>, "d e", f = #map1}
}

{-#
  dialect_resources: {
    builtin: {
      weights: "0x040000000100000002000000"
    }
  }
#-}
