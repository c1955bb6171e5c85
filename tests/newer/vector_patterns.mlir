// The three sets that `lower_multi_reduction` became, one at a time, and deinterleaving by shuffles.
// RUN: tilewright opt %s --transform-interpreter | FileCheck %s
// EXEC: @reordered
// EXEC: @flattened
// EXEC: @unrolled
// EXEC: @halves
!op = !transform.any_op
!source = vector<2x3x4x5xi32>
!sums = vector<2x4xi32>

// CHECK-LABEL: @reordered
// CHECK: vector.multi_reduction <add>, %{{.*}} [0, 1] : vector<3x5x2x4xi32> to vector<2x4xi32>
func.func @reordered(%x: tensor<2x3x4x5xi32>, %out: tensor<2x4xi32>) -> tensor<2x4xi32> attributes {reorder} {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %v = vector.transfer_read %x[%c0, %c0, %c0, %c0], %zero : tensor<2x3x4x5xi32>, !source
  %start = vector.transfer_read %out[%c0, %c0], %zero : tensor<2x4xi32>, !sums
  %sums = vector.multi_reduction <add>, %v, %start [1, 3] : !source to !sums
  %y = vector.transfer_write %sums, %out[%c0, %c0] : !sums, tensor<2x4xi32>
  return %y : tensor<2x4xi32>
}

// CHECK-LABEL: @flattened
// CHECK: vector.mask %{{.*}} { vector.multi_reduction <add>, %{{.*}} [1] : vector<8x15xi32> to vector<8xi32> }
func.func @flattened(%x: tensor<2x3x4x5xi32>, %out: tensor<2x4xi32>) -> tensor<2x4xi32> attributes {flatten} {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %v = vector.transfer_read %x[%c0, %c0, %c0, %c0], %zero : tensor<2x3x4x5xi32>, !source
  %start = vector.transfer_read %out[%c0, %c0], %zero : tensor<2x4xi32>, !sums
  %mask = vector.constant_mask [2, 2, 4, 3] : vector<2x3x4x5xi1>
  %sums = vector.mask %mask { vector.multi_reduction <add>, %v, %start [1, 3] : !source to !sums } : vector<2x3x4x5xi1> -> !sums
  %y = vector.transfer_write %sums, %out[%c0, %c0] : !sums, tensor<2x4xi32>
  return %y : tensor<2x4xi32>
}

// CHECK-LABEL: @unrolled
// CHECK-NOT: multi_reduction
// CHECK: vector.reduction <add>
func.func @unrolled(%x: tensor<3x5xi32>, %start: i32) -> i32 attributes {unroll} {
  %c0 = arith.constant 0 : index
  %v = vector.transfer_read %x[%c0, %c0], %start : tensor<3x5xi32>, vector<3x5xi32>
  %sum = vector.multi_reduction <add>, %v, %start [0, 1] : vector<3x5xi32> to i32
  return %sum : i32
}

// CHECK-LABEL: @halves
// CHECK: vector.shuffle %{{.*}} [0, 2, 4]
// CHECK: vector.shuffle %{{.*}} [1, 3, 5]
func.func @halves(%x: tensor<6xi32>, %out: tensor<3xi32>, %pad: i32) -> tensor<3xi32> attributes {unroll} {
  %c0 = arith.constant 0 : index
  %v = vector.transfer_read %x[%c0], %pad : tensor<6xi32>, vector<6xi32>
  %even, %odd = vector.deinterleave %v : vector<6xi32> -> vector<3xi32>
  %difference = arith.subi %even, %odd : vector<3xi32>
  %y = vector.transfer_write %difference, %out[%c0] : vector<3xi32>, tensor<3xi32>
  return %y : tensor<3xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %first = transform.structured.match attributes {reorder} in %root : (!op) -> !op
    transform.apply_patterns to %first { transform.apply_patterns.vector.reorder_multi_reduction_dims } : !op
    %second = transform.structured.match attributes {flatten} in %root : (!op) -> !op
    transform.apply_patterns to %second {
      transform.apply_patterns.vector.reorder_multi_reduction_dims lowering_strategy = innerreduction
      transform.apply_patterns.vector.multi_reduction_flattening lowering_strategy = innerreduction
    } : !op
    %others = transform.structured.match attributes {unroll} in %root : (!op) -> !op
    transform.apply_patterns to %others {
      transform.apply_patterns.vector.multi_reduction_flattening
      transform.apply_patterns.vector.multi_reduction_unrolling
      transform.apply_patterns.vector.interleave_and_deinterleave_to_shuffle
    } : !op
    transform.yield
  }
}
