// The automatic schedule beyond the benchmark: long rows, other sums, lookups, scalars and constants.
// RUN: tilewright check %s --target nvptx64 --entry long_rows
// RUN: tilewright check %s --target nvptx64 --entry total
// RUN: tilewright check %s --target nvptx64 --entry columns
// RUN: tilewright check %s --target nvptx64 --entry first_largest
// RUN: tilewright check %s --target nvptx64 --entry lookup
// RUN: tilewright check %s --target nvptx64 --entry channels_first
// RUN: partly tilewright check %s --target nvptx64 --entry large | FileCheck %s --check-prefix LARGE
// RUN: tilewright check %s --target nvptx64 --entry three_left
// RUN: tilewright tune %s --target nvptx64 --entry long_rows --budget 0 | FileCheck %s --check-prefix ROWS
// RUN: not tilewright build %s --emit ptx --entry dynamic 2>&1 | FileCheck %s --check-prefix DYNAMIC
// RUN: not tilewright build %s --emit ptx --entry sine 2>&1 | FileCheck %s --check-prefix SINE
// RUN: not tilewright build %s --emit ptx --entry total --cpu sm_1 2>&1 | FileCheck %s --check-prefix UNKNOWN
// UNKNOWN: `sm_1` is not a known GPU

// ROWS: transform.tw.gpu.rows
// ROWS-NOT: transform.tw.gpu
func.func @long_rows(%x: tensor<2x1501xf32>) -> tensor<2x1501xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<2x1501xf32>) outs(%x : tensor<2x1501xf32>) -> tensor<2x1501xf32>
  return %y : tensor<2x1501xf32>
}

func.func @total(%x: tensor<7x9401xi64>, %start: i64) -> i64 {
  %init = tensor.from_elements %start : tensor<i64>
  %sum = linalg.reduce { arith.addi } ins(%x : tensor<7x9401xi64>) outs(%init : tensor<i64>) dimensions = [0, 1]
  %r = tensor.extract %sum[] : tensor<i64>
  return %r : i64
}

func.func @columns(%x: memref<41x6xf64>, %sums: memref<6xf64>) {
  linalg.reduce { arith.addf } ins(%x : memref<41x6xf64>) outs(%sums : memref<6xf64>) dimensions = [0]
  return
}

func.func @first_largest(%x: tensor<3x37xf32>) -> tensor<3xi32> {
  %least = arith.constant dense<-9.0> : tensor<3xf32>
  %none = arith.constant dense<-1> : tensor<3xi32>
  %r:2 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
                         iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<3x37xf32>) outs(%least, %none : tensor<3xf32>, tensor<3xi32>) {
  ^bb0(%v: f32, %best: f32, %at: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %wins = arith.cmpf ogt, %v, %best : f32
    %value = arith.select %wins, %v, %best : f32
    %place = arith.select %wins, %here, %at : i32
    linalg.yield %value, %place : f32, i32
  } -> (tensor<3xf32>, tensor<3xi32>)
  return %r#1 : tensor<3xi32>
}

func.func @lookup(%ids: tensor<10xindex>, %scale: f32) -> tensor<12xf32> {
  %table = arith.constant dense<[1.5, 2.5, 3.5, 4.5]> : tensor<4xf32>
  %empty = tensor.empty() : tensor<10xf32>
  %found = linalg.map ins(%ids : tensor<10xindex>) outs(%empty : tensor<10xf32>) (%id: index, %out: f32) {
    %v = tensor.extract %table[%id] : tensor<4xf32>
    %scaled = arith.mulf %v, %scale : f32
    linalg.yield %scaled : f32
  }
  %padded = tensor.pad %found low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %scale : f32
  } : tensor<10xf32> to tensor<12xf32>
  return %padded : tensor<12xf32>
}

func.func @channels_first(%x: tensor<2x3x9x9xf32>, %w: tensor<5x3x3x3xf32>, %y: tensor<2x5x4x4xf32>) -> tensor<2x5x4x4xf32> {
  %r = linalg.conv_2d_nchw_fchw {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
         ins(%x, %w : tensor<2x3x9x9xf32>, tensor<5x3x3x3xf32>) outs(%y : tensor<2x5x4x4xf32>) -> tensor<2x5x4x4xf32>
  return %r : tensor<2x5x4x4xf32>
}

// LLVM reads the last three elements as four, so buffers on the device end on 16 bytes.
func.func @three_left(%x: tensor<7xf32>, %init: tensor<f32>) -> tensor<f32> {
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<7xf32>) outs(%init : tensor<f32>) dimensions = [0]
  return %sum : tensor<f32>
}

// LARGE: partly checked
// LARGE: (3 of 293 parallel iterations reached)
func.func @large(%x: tensor<300000xf32>) -> tensor<300000xf32> {
  %y = linalg.square ins(%x : tensor<300000xf32>) outs(%x : tensor<300000xf32>) -> tensor<300000xf32>
  return %y : tensor<300000xf32>
}

// DYNAMIC: the dynamic sizes of `tensor<?xf32>` are not supported on a GPU
func.func @dynamic(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

// SINE: this needs the C library's `sin`
func.func @sine(%x: f64) -> f64 {
  %y = math.sin %x : f64
  return %y : f64
}
