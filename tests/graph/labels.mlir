// A script names ops by label, runs one body on kernels that are alike, and refuses other ops.
// RUN: tilewright opt --transform-interpreter %s | FileCheck %s
// RUN: not tilewright opt --transform-interpreter=entry-point=other_program %s 2>&1 | FileCheck %s --check-prefix PROGRAM
// RUN: not tilewright opt --transform-interpreter=entry-point=other_kernel %s 2>&1 | FileCheck %s --check-prefix KERNEL
// RUN: not tilewright opt --transform-interpreter=entry-point=no_such_label %s 2>&1 | FileCheck %s --check-prefix LABEL
// RUN: not tilewright opt --transform-interpreter=entry-point=wrong_split %s 2>&1 | FileCheck %s --check-prefix SPLIT
// RUN: not tilewright opt --transform-interpreter=entry-point=from_the_future %s 2>&1 | FileCheck %s --check-prefix FORMAT
// EXEC: @layers

// CHECK: scf.for
// CHECK: outs({{.*}} : tensor<3x6x2xf32>) {{.*}}tw.label = "matmul0"
// CHECK: scf.for
// CHECK: linalg.matmul {tw.label = "matmul1"}
// PROGRAM: this script was made for another program
// KERNEL: these steps were made for another kernel
// LABEL: no op has the label `matmul2`
// SPLIT: does not split its loops, whose extents are [6, 6, 6]
// FORMAT: this script has the format 3

!op = !transform.any_op
!t = tensor<6x6xf32>

func.func @layers(%x: !t, %w: !t, %bias: !t) -> !t {
  %a = linalg.matmul ins(%x, %w : !t, !t) outs(%bias : !t) -> !t
  %b = linalg.matmul ins(%a, %w : !t, !t) outs(%bias : !t) -> !t
  return %b : !t
}

module attributes {transform.with_named_sequence, tw.format = 2} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    transform.tw.label %root : !op
    %first = transform.tw.find %root ["matmul0"] : (!op) -> !op
    transform.tw.layout %first split [[6], [3, 2], [6]] order [1, 0, 2, 3] : !op
    transform.tw.arrange %root : !op
    transform.tw.kernel %root [["matmul0"], ["matmul1"]] : !op {
    ^bb0(%matmul: !op):
      %tile = transform.tw.tile %matmul sizes [3] : (!op) -> !op
      transform.yield
    }
    transform.yield
  }
  transform.named_sequence @other_program(%root: !op {transform.readonly}) {
    transform.tw.label %root made_for "0123456789abcdef" : !op
    transform.yield
  }
  transform.named_sequence @other_kernel(%root: !op {transform.readonly}) {
    transform.tw.label %root : !op
    transform.tw.kernel %root [["matmul1"]] made_for "0123456789abcdef" : !op {
    ^bb0(%matmul: !op):
      transform.yield
    }
    transform.yield
  }
  transform.named_sequence @no_such_label(%root: !op {transform.readonly}) {
    transform.tw.label %root : !op
    %none = transform.tw.find %root ["matmul2"] : (!op) -> !op
    transform.yield
  }
  transform.named_sequence @wrong_split(%root: !op {transform.readonly}) {
    transform.tw.label %root : !op
    %first = transform.tw.find %root ["matmul0"] : (!op) -> !op
    transform.tw.layout %first split [[6], [4, 2], [6]] order [1, 0, 2, 3] : !op
    transform.yield
  }
}

module attributes {transform.with_named_sequence, tw.format = 3} {
  transform.named_sequence @from_the_future(%root: !op {transform.readonly}) {
    transform.yield
  }
}
