// Updates apply in their order, also where indices repeat. Rows that cannot meet go to threads.
// RUN: tilewright build %s --entry within_rows --emit mlir | FileCheck %s --check-prefix ROWS
// RUN: tilewright build %s --entry within_open_rows --emit mlir | FileCheck %s --check-prefix ROWS
// RUN: not tilewright run %s --entry at --input 4 2>&1 | FileCheck %s --check-prefix OUTSIDE
// RUN: not tilewright run %s --entry at --input 4 --engine interp 2>&1 | FileCheck %s --check-prefix OUTSIDE
// RUN: not tilewright run %s --entry at --input -1 2>&1 | FileCheck %s --check-prefix OUTSIDE
// RUN: tilewright run %s --entry at --input 2 | FileCheck %s
// EXEC: @elements
// EXEC: @replaced_rows
// EXEC: @combined_rows
// EXEC: @windows
// EXEC: @open_rows
// EXEC: @within_rows
// EXEC: @within_columns
// EXEC: @within_open_rows

func.func @elements(%updates: tensor<40xf32>, %any: tensor<40x2xi32>, %into: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %limit = arith.constant 4 : i32
  %indices = linalg.map ins(%any : tensor<40x2xi32>) outs(%any : tensor<40x2xi32>) (%x: i32, %unused: i32) {
    %within = arith.remui %x, %limit : i32
    linalg.yield %within : i32
  }
  %r = tm_tensor.scatter {dimension_map = array<i64: 1, 0>} unique_indices(false) ins(%updates, %indices : tensor<40xf32>, tensor<40x2xi32>) outs(%into : tensor<4x6xf32>) {
  ^bb0(%new: f32, %old: f32):
    %c = arith.subf %new, %old : f32
    tm_tensor.yield %c : f32
  } -> tensor<4x6xf32>
  return %r : tensor<4x6xf32>
}

func.func @replaced_rows(%updates: tensor<9x1x21xf32>, %any: tensor<9x1xi32>, %into: tensor<5x21xf32>) -> tensor<5x21xf32> {
  %limit = arith.constant 5 : i32
  %indices = linalg.map ins(%any : tensor<9x1xi32>) outs(%any : tensor<9x1xi32>) (%x: i32, %unused: i32) {
    %within = arith.remui %x, %limit : i32
    linalg.yield %within : i32
  }
  %r = tm_tensor.scatter <dimension_map = [0]> unique_indices(false) ins(%updates, %indices : tensor<9x1x21xf32>, tensor<9x1xi32>) outs(%into : tensor<5x21xf32>) {
  ^bb0(%new: f32, %old: f32):
    tm_tensor.yield %new : f32
  } -> tensor<5x21xf32>
  return %r : tensor<5x21xf32>
}

func.func @combined_rows(%updates: tensor<9x21xf32>, %any: tensor<9x1xi32>, %into: tensor<5x21xf32>) -> tensor<5x21xf32> {
  %limit = arith.constant 5 : i32
  %indices = linalg.map ins(%any : tensor<9x1xi32>) outs(%any : tensor<9x1xi32>) (%x: i32, %unused: i32) {
    %within = arith.remui %x, %limit : i32
    linalg.yield %within : i32
  }
  %r = tm_tensor.scatter <dimension_map = [0]> unique_indices(false) ins(%updates, %indices : tensor<9x21xf32>, tensor<9x1xi32>) outs(%into : tensor<5x21xf32>) {
  ^bb0(%new: f32, %old: f32):
    %c = arith.subf %new, %old : f32
    tm_tensor.yield %c : f32
  } -> tensor<5x21xf32>
  return %r : tensor<5x21xf32>
}

func.func @windows(%updates: tensor<6x2x3xf32>, %any: tensor<6x2xi32>, %into: tensor<7x8xf32>) -> tensor<7x8xf32> {
  %limit = arith.constant 6 : i32
  %indices = linalg.map ins(%any : tensor<6x2xi32>) outs(%any : tensor<6x2xi32>) (%x: i32, %unused: i32) {
    %within = arith.remui %x, %limit : i32
    linalg.yield %within : i32
  }
  %r = tm_tensor.scatter <dimension_map = [0, 1]> unique_indices(false) ins(%updates, %indices : tensor<6x2x3xf32>, tensor<6x2xi32>) outs(%into : tensor<7x8xf32>) {
  ^bb0(%new: f32, %old: f32):
    %c = arith.subf %new, %old : f32
    tm_tensor.yield %c : f32
  } -> tensor<7x8xf32>
  return %r : tensor<7x8xf32>
}

func.func @open_rows(%updates: tensor<?x?xf32>, %any: tensor<?x1xi32>, %into: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %limit = arith.constant 5 : i32
  %indices = linalg.map ins(%any : tensor<?x1xi32>) outs(%any : tensor<?x1xi32>) (%x: i32, %unused: i32) {
    %within = arith.remui %x, %limit : i32
    linalg.yield %within : i32
  }
  %r = tm_tensor.scatter <dimension_map = [0]> unique_indices(false) ins(%updates, %indices : tensor<?x?xf32>, tensor<?x1xi32>) outs(%into : tensor<?x?xf32>) {
  ^bb0(%new: f32, %old: f32):
    %c = arith.subf %new, %old : f32
    tm_tensor.yield %c : f32
  } -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

func.func @within_rows(%any: tensor<5x7xi64>, %values: tensor<5x7xf32>, %into: tensor<5x7xf32>) -> tensor<5x7xf32> {
  %rows = arith.constant 5 : index
  %columns = arith.constant 7 : index
  %five = arith.constant 5 : i64
  %column = tensor.empty() : tensor<35x1xi64>
  %list = tensor.empty() : tensor<35xf32>
  %flat:3 = linalg.generic {indexing_maps = [affine_map<(n) -> (n, 0)>, affine_map<(n) -> (n, 0)>, affine_map<(n) -> (n)>],
                            iterator_types = ["parallel"]} outs(%column, %column, %list : tensor<35x1xi64>, tensor<35x1xi64>, tensor<35xf32>) {
  ^bb0(%a: i64, %b: i64, %c: f32):
    %n = linalg.index 0 : index
    %j = arith.remsi %n, %columns : index
    %rest = arith.divsi %n, %columns : index
    %i = arith.remsi %rest, %rows : index
    %wild = tensor.extract %any[%i, %j] : tensor<5x7xi64>
    %chosen = arith.remui %wild, %five : i64
    %value = tensor.extract %values[%i, %j] : tensor<5x7xf32>
    %own = arith.index_cast %i : index to i64
    linalg.yield %own, %chosen, %value : i64, i64, f32
  } -> (tensor<35x1xi64>, tensor<35x1xi64>, tensor<35xf32>)
  %blank = tensor.empty() : tensor<35x2xi64>
  %half = tensor.insert_slice %flat#0 into %blank[0, 0] [35, 1] [1, 1] : tensor<35x1xi64> into tensor<35x2xi64>
  %indices = tensor.insert_slice %flat#1 into %half[0, 1] [35, 1] [1, 1] : tensor<35x1xi64> into tensor<35x2xi64>
  %r = tm_tensor.scatter <dimension_map = [0, 1]> unique_indices(false) ins(%flat#2, %indices : tensor<35xf32>, tensor<35x2xi64>) outs(%into : tensor<5x7xf32>) {
  ^bb0(%new: f32, %old: f32):
    %c = arith.subf %new, %old : f32
    tm_tensor.yield %c : f32
  } -> tensor<5x7xf32>
  return %r : tensor<5x7xf32>
}

func.func @within_columns(%any: tensor<5x7xi64>, %values: tensor<5x7xf32>, %into: tensor<5x7xf32>) -> tensor<5x7xf32> {
  %rows = arith.constant 5 : index
  %columns = arith.constant 7 : index
  %five = arith.constant 5 : i64
  %column = tensor.empty() : tensor<35x1xi64>
  %list = tensor.empty() : tensor<35xf32>
  %flat:3 = linalg.generic {indexing_maps = [affine_map<(n) -> (n, 0)>, affine_map<(n) -> (n, 0)>, affine_map<(n) -> (n)>],
                            iterator_types = ["parallel"]} outs(%column, %column, %list : tensor<35x1xi64>, tensor<35x1xi64>, tensor<35xf32>) {
  ^bb0(%a: i64, %b: i64, %c: f32):
    %n = linalg.index 0 : index
    %j = arith.remsi %n, %columns : index
    %rest = arith.divsi %n, %columns : index
    %i = arith.remsi %rest, %rows : index
    %wild = tensor.extract %any[%i, %j] : tensor<5x7xi64>
    %chosen = arith.remui %wild, %five : i64
    %value = tensor.extract %values[%i, %j] : tensor<5x7xf32>
    %own = arith.index_cast %j : index to i64
    linalg.yield %chosen, %own, %value : i64, i64, f32
  } -> (tensor<35x1xi64>, tensor<35x1xi64>, tensor<35xf32>)
  %blank = tensor.empty() : tensor<35x2xi64>
  %half = tensor.insert_slice %flat#0 into %blank[0, 0] [35, 1] [1, 1] : tensor<35x1xi64> into tensor<35x2xi64>
  %indices = tensor.insert_slice %flat#1 into %half[0, 1] [35, 1] [1, 1] : tensor<35x1xi64> into tensor<35x2xi64>
  %r = tm_tensor.scatter <dimension_map = [0, 1]> unique_indices(false) ins(%flat#2, %indices : tensor<35xf32>, tensor<35x2xi64>) outs(%into : tensor<5x7xf32>) {
  ^bb0(%new: f32, %old: f32):
    %c = arith.subf %new, %old : f32
    tm_tensor.yield %c : f32
  } -> tensor<5x7xf32>
  return %r : tensor<5x7xf32>
}

func.func @within_open_rows(%any: tensor<?x?xi64>, %values: tensor<?x?xf32>, %into: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %rows = tensor.dim %any, %zero : tensor<?x?xi64>
  %columns = tensor.dim %any, %one : tensor<?x?xi64>
  %count = arith.muli %rows, %columns : index
  %five = arith.constant 5 : i64
  %column = tensor.empty(%count) : tensor<?x1xi64>
  %list = tensor.empty(%count) : tensor<?xf32>
  %flat:3 = linalg.generic {indexing_maps = [affine_map<(n) -> (n, 0)>, affine_map<(n) -> (n, 0)>, affine_map<(n) -> (n)>],
                            iterator_types = ["parallel"]} outs(%column, %column, %list : tensor<?x1xi64>, tensor<?x1xi64>, tensor<?xf32>) {
  ^bb0(%a: i64, %b: i64, %c: f32):
    %n = linalg.index 0 : index
    %j = arith.remsi %n, %columns : index
    %rest = arith.divsi %n, %columns : index
    %i = arith.remsi %rest, %rows : index
    %wild = tensor.extract %any[%i, %j] : tensor<?x?xi64>
    %chosen = arith.remui %wild, %five : i64
    %value = tensor.extract %values[%i, %j] : tensor<?x?xf32>
    %own = arith.index_cast %i : index to i64
    linalg.yield %own, %chosen, %value : i64, i64, f32
  } -> (tensor<?x1xi64>, tensor<?x1xi64>, tensor<?xf32>)
  %blank = tensor.empty(%count) : tensor<?x2xi64>
  %half = tensor.insert_slice %flat#0 into %blank[0, 0] [%count, 1] [1, 1] : tensor<?x1xi64> into tensor<?x2xi64>
  %indices = tensor.insert_slice %flat#1 into %half[0, 1] [%count, 1] [1, 1] : tensor<?x1xi64> into tensor<?x2xi64>
  %r = tm_tensor.scatter <dimension_map = [0, 1]> unique_indices(false) ins(%flat#2, %indices : tensor<?xf32>, tensor<?x2xi64>) outs(%into : tensor<?x?xf32>) {
  ^bb0(%new: f32, %old: f32):
    %c = arith.subf %new, %old : f32
    tm_tensor.yield %c : f32
  } -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

// ROWS: scf.parallel
// ROWS-NOT: arith.divsi

// OUTSIDE: out of bounds
// CHECK: [1, 2, 13, 4]
func.func @at(%index: i64) -> tensor<4xi32> {
  %into = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  %updates = arith.constant dense<10> : tensor<1xi32>
  %indices = tensor.from_elements %index : tensor<1x1xi64>
  %r = tm_tensor.scatter <dimension_map = [0]> unique_indices(true) ins(%updates, %indices : tensor<1xi32>, tensor<1x1xi64>) outs(%into : tensor<4xi32>) {
  ^bb0(%new: i32, %old: i32):
    %c = arith.addi %new, %old : i32
    tm_tensor.yield %c : i32
  } -> tensor<4xi32>
  return %r : tensor<4xi32>
}
