// Sorts, their first elements, and top-k. Narrow keys have many ties, which must keep their order.
// RUN: tilewright build %s --entry largest --emit mlir | FileCheck %s --check-prefix FILTER
// RUN: tilewright run %s --entry known | FileCheck %s
// RUN: tilewright run %s --entry known --engine interp | FileCheck %s
// EXEC: @rising
// EXEC: @falling
// EXEC: @unsigned
// EXEC: @open
// EXEC: @by_magnitude
// EXEC: @nothing
// EXEC: @largest
// EXEC: @least_of_columns
// EXEC: @first_of_open
// EXEC: @first_by_magnitude
// EXEC: @top
// EXEC: @top_with_indices
// EXEC: @top_open

func.func @rising(%x: tensor<3x45xf32>, %i: tensor<3x45xi64>) -> (tensor<3x45xf32>, tensor<3x45xi64>) {
  %counted = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} outs(%i : tensor<3x45xi64>) {
  ^bb0(%unused: i64):
    %at = linalg.index 1 : index
    %number = arith.index_cast %at : index to i64
    linalg.yield %number : i64
  } -> tensor<3x45xi64>
  %r:2 = tm_tensor.sort dimension(1) outs(%x, %counted : tensor<3x45xf32>, tensor<3x45xi64>) {
  ^bb0(%a: f32, %b: f32, %m: i64, %n: i64):
    %c = arith.cmpf ole, %a, %b : f32
    tm_tensor.yield %c : i1
  } -> tensor<3x45xf32>, tensor<3x45xi64>
  return %r#0, %r#1 : tensor<3x45xf32>, tensor<3x45xi64>
}

func.func @falling(%x: tensor<37x2xi8>, %i: tensor<37x2xi64>) -> (tensor<37x2xi8>, tensor<37x2xi64>) {
  %counted = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} outs(%i : tensor<37x2xi64>) {
  ^bb0(%unused: i64):
    %at = linalg.index 0 : index
    %number = arith.index_cast %at : index to i64
    linalg.yield %number : i64
  } -> tensor<37x2xi64>
  %r:2 = tm_tensor.sort dimension(0) outs(%x, %counted : tensor<37x2xi8>, tensor<37x2xi64>) {
  ^bb0(%a: i8, %b: i8, %m: i64, %n: i64):
    %c = arith.cmpi sge, %a, %b : i8
    tm_tensor.yield %c : i1
  } -> tensor<37x2xi8>, tensor<37x2xi64>
  return %r#0, %r#1 : tensor<37x2xi8>, tensor<37x2xi64>
}

func.func @unsigned(%x: tensor<50xi64>, %i: tensor<50xi64>) -> (tensor<50xi64>, tensor<50xi64>) {
  %counted = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%i : tensor<50xi64>) {
  ^bb0(%unused: i64):
    %at = linalg.index 0 : index
    %number = arith.index_cast %at : index to i64
    linalg.yield %number : i64
  } -> tensor<50xi64>
  %r:2 = tm_tensor.sort dimension(0) outs(%x, %counted : tensor<50xi64>, tensor<50xi64>) {
  ^bb0(%a: i64, %b: i64, %m: i64, %n: i64):
    %c = arith.cmpi ult, %b, %a : i64
    tm_tensor.yield %c : i1
  } -> tensor<50xi64>, tensor<50xi64>
  return %r#0, %r#1 : tensor<50xi64>, tensor<50xi64>
}

func.func @open(%x: tensor<?x?xf64>, %i: tensor<?x?xi64>) -> (tensor<?x?xf64>, tensor<?x?xi64>) {
  %counted = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} outs(%i : tensor<?x?xi64>) {
  ^bb0(%unused: i64):
    %at = linalg.index 1 : index
    %number = arith.index_cast %at : index to i64
    linalg.yield %number : i64
  } -> tensor<?x?xi64>
  %r:2 = tm_tensor.sort dimension(1) outs(%x, %counted : tensor<?x?xf64>, tensor<?x?xi64>) {
  ^bb0(%a: f64, %b: f64, %m: i64, %n: i64):
    %c = arith.cmpf ogt, %a, %b : f64
    tm_tensor.yield %c : i1
  } -> tensor<?x?xf64>, tensor<?x?xi64>
  return %r#0, %r#1 : tensor<?x?xf64>, tensor<?x?xi64>
}

func.func @by_magnitude(%x: tensor<2x43xi8>, %i: tensor<2x43xi64>) -> (tensor<2x43xi8>, tensor<2x43xi64>) {
  %counted = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} outs(%i : tensor<2x43xi64>) {
  ^bb0(%unused: i64):
    %at = linalg.index 1 : index
    %number = arith.index_cast %at : index to i64
    linalg.yield %number : i64
  } -> tensor<2x43xi64>
  %r:2 = tm_tensor.sort dimension(1) outs(%x, %counted : tensor<2x43xi8>, tensor<2x43xi64>) {
  ^bb0(%a: i8, %b: i8, %m: i64, %n: i64):
    %p = math.absi %a : i8
    %q = math.absi %b : i8
    %c = arith.cmpi ule, %p, %q : i8
    tm_tensor.yield %c : i1
  } -> tensor<2x43xi8>, tensor<2x43xi64>
  return %r#0, %r#1 : tensor<2x43xi8>, tensor<2x43xi64>
}

func.func @nothing(%x: tensor<2x0xf32>, %i: tensor<2x0xi64>) -> (tensor<2x0xf32>, tensor<2x0xi64>) {
  %counted = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} outs(%i : tensor<2x0xi64>) {
  ^bb0(%unused: i64):
    %at = linalg.index 1 : index
    %number = arith.index_cast %at : index to i64
    linalg.yield %number : i64
  } -> tensor<2x0xi64>
  %r:2 = tm_tensor.sort dimension(1) outs(%x, %counted : tensor<2x0xf32>, tensor<2x0xi64>) {
  ^bb0(%a: f32, %b: f32, %m: i64, %n: i64):
    %c = arith.cmpf ole, %a, %b : f32
    tm_tensor.yield %c : i1
  } -> tensor<2x0xf32>, tensor<2x0xi64>
  return %r#0, %r#1 : tensor<2x0xf32>, tensor<2x0xi64>
}

func.func @largest(%x: tensor<3x523xf32>, %i: tensor<3x523xi64>) -> (tensor<3x7xf32>, tensor<3x7xi64>) {
  %counted = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} outs(%i : tensor<3x523xi64>) {
  ^bb0(%unused: i64):
    %at = linalg.index 1 : index
    %number = arith.index_cast %at : index to i64
    linalg.yield %number : i64
  } -> tensor<3x523xi64>
  %r:2 = tm_tensor.sort dimension(1) outs(%x, %counted : tensor<3x523xf32>, tensor<3x523xi64>) {
  ^bb0(%a: f32, %b: f32, %m: i64, %n: i64):
    %c = arith.cmpf oge, %a, %b : f32
    tm_tensor.yield %c : i1
  } -> tensor<3x523xf32>, tensor<3x523xi64>
  %values = tensor.extract_slice %r#0[0, 0] [3, 7] [1, 1] : tensor<3x523xf32> to tensor<3x7xf32>
  %places = tensor.extract_slice %r#1[0, 0] [3, 7] [1, 1] : tensor<3x523xi64> to tensor<3x7xi64>
  return %values, %places : tensor<3x7xf32>, tensor<3x7xi64>
}

func.func @least_of_columns(%x: tensor<301x2xi8>, %i: tensor<301x2xi64>) -> (tensor<9x2xi8>, tensor<9x2xi64>) {
  %counted = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]} outs(%i : tensor<301x2xi64>) {
  ^bb0(%unused: i64):
    %at = linalg.index 0 : index
    %number = arith.index_cast %at : index to i64
    linalg.yield %number : i64
  } -> tensor<301x2xi64>
  %r:2 = tm_tensor.sort dimension(0) outs(%x, %counted : tensor<301x2xi8>, tensor<301x2xi64>) {
  ^bb0(%a: i8, %b: i8, %m: i64, %n: i64):
    %c = arith.cmpi sle, %a, %b : i8
    tm_tensor.yield %c : i1
  } -> tensor<301x2xi8>, tensor<301x2xi64>
  %values = tensor.extract_slice %r#0[0, 0] [9, 2] [1, 1] : tensor<301x2xi8> to tensor<9x2xi8>
  %places = tensor.extract_slice %r#1[0, 0] [9, 2] [1, 1] : tensor<301x2xi64> to tensor<9x2xi64>
  return %values, %places : tensor<9x2xi8>, tensor<9x2xi64>
}

func.func @first_of_open(%x: tensor<?xf16>, %i: tensor<?xi64>) -> (tensor<3xf16>, tensor<3xi64>) {
  %counted = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%i : tensor<?xi64>) {
  ^bb0(%unused: i64):
    %at = linalg.index 0 : index
    %number = arith.index_cast %at : index to i64
    linalg.yield %number : i64
  } -> tensor<?xi64>
  %r:2 = tm_tensor.sort dimension(0) outs(%x, %counted : tensor<?xf16>, tensor<?xi64>) {
  ^bb0(%a: f16, %b: f16, %m: i64, %n: i64):
    %c = arith.cmpf ole, %a, %b : f16
    tm_tensor.yield %c : i1
  } -> tensor<?xf16>, tensor<?xi64>
  %values = tensor.extract_slice %r#0[0] [3] [1] : tensor<?xf16> to tensor<3xf16>
  %places = tensor.extract_slice %r#1[0] [3] [1] : tensor<?xi64> to tensor<3xi64>
  return %values, %places : tensor<3xf16>, tensor<3xi64>
}

func.func @first_by_magnitude(%x: tensor<211xi8>, %i: tensor<211xi64>) -> (tensor<5xi8>, tensor<5xi64>) {
  %counted = linalg.generic {indexing_maps = [affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]} outs(%i : tensor<211xi64>) {
  ^bb0(%unused: i64):
    %at = linalg.index 0 : index
    %number = arith.index_cast %at : index to i64
    linalg.yield %number : i64
  } -> tensor<211xi64>
  %r:2 = tm_tensor.sort dimension(0) outs(%x, %counted : tensor<211xi8>, tensor<211xi64>) {
  ^bb0(%a: i8, %b: i8, %m: i64, %n: i64):
    %p = math.absi %a : i8
    %q = math.absi %b : i8
    %c = arith.cmpi ugt, %p, %q : i8
    tm_tensor.yield %c : i1
  } -> tensor<211xi8>, tensor<211xi64>
  %values = tensor.extract_slice %r#0[0] [5] [1] : tensor<211xi8> to tensor<5xi8>
  %places = tensor.extract_slice %r#1[0] [5] [1] : tensor<211xi64> to tensor<5xi64>
  return %values, %places : tensor<5xi8>, tensor<5xi64>
}

func.func @top(%x: tensor<2x200xf32>, %best: tensor<2x6xf32>, %places: tensor<2x6xi32>) -> (tensor<2x6xf32>, tensor<2x6xi32>) {
  %r:2 = tm_tensor.topk dimension(1) ins(%x : tensor<2x200xf32>) outs(%best, %places : tensor<2x6xf32>, tensor<2x6xi32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.cmpf ogt, %a, %b : f32
    tm_tensor.yield %c : i1
  } -> tensor<2x6xf32>, tensor<2x6xi32>
  return %r#0, %r#1 : tensor<2x6xf32>, tensor<2x6xi32>
}

func.func @top_with_indices(%x: tensor<150x2xi8>, %i: tensor<150x2xi32>, %best: tensor<5x2xi8>, %places: tensor<5x2xi32>) -> (tensor<5x2xi8>, tensor<5x2xi32>) {
  %r:2 = tm_tensor.topk dimension(0) ins(%x, %i : tensor<150x2xi8>, tensor<150x2xi32>) outs(%best, %places : tensor<5x2xi8>, tensor<5x2xi32>) {
  ^bb0(%a: i8, %b: i8):
    %c = arith.cmpi slt, %a, %b : i8
    tm_tensor.yield %c : i1
  } -> tensor<5x2xi8>, tensor<5x2xi32>
  return %r#0, %r#1 : tensor<5x2xi8>, tensor<5x2xi32>
}

func.func @top_open(%x: tensor<?xi8>, %best: tensor<?xi8>, %places: tensor<?xi32>) -> (tensor<?xi8>, tensor<?xi32>) {
  %r:2 = tm_tensor.topk dimension(0) ins(%x : tensor<?xi8>) outs(%best, %places : tensor<?xi8>, tensor<?xi32>) {
  ^bb0(%a: i8, %b: i8):
    %p = math.absi %a : i8
    %q = math.absi %b : i8
    %c = arith.cmpi ugt, %p, %q : i8
    tm_tensor.yield %c : i1
  } -> tensor<?xi8>, tensor<?xi32>
  return %r#0, %r#1 : tensor<?xi8>, tensor<?xi32>
}

// FILTER: scf.parallel
// FILTER: vector.reduction <or>

// NaN is greatest, and the two zeros are equal.
// CHECK: [6, 3, 2, 4, 0, 5, 1, 7]
func.func @known() -> tensor<8xi32> {
  %x = arith.constant dense<[2.0, 0xFFC00000, 0.0, -1.0, -0.0, 0x7F800000, 0xFF800000, 0x7FC00000]> : tensor<8xf32>
  %i = arith.constant dense<[0, 1, 2, 3, 4, 5, 6, 7]> : tensor<8xi32>
  %r:2 = tm_tensor.sort dimension(0) outs(%x, %i : tensor<8xf32>, tensor<8xi32>) {
  ^bb0(%a: f32, %b: f32, %m: i32, %n: i32):
    %c = arith.cmpf ole, %a, %b : f32
    tm_tensor.yield %c : i1
  } -> tensor<8xf32>, tensor<8xi32>
  return %r#1 : tensor<8xi32>
}
