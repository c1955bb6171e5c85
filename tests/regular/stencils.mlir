// Stages that read each other at shifted places share blocks of rows.
// RUN: tilewright tune %s --entry blur --budget 0 --cpu haswell --threads 1 | FileCheck %s
// EXEC: @blur

// CHECK: share blocks of rows, each with a halo

!In = tensor<2x203x301xf32>
!Across = tensor<2x203x299xf32>
!Down = tensor<2x200x299xf32>
!Out = tensor<2x199x298xf32>

func.func @blur(%x: !In) -> !Out {
  %left = tensor.extract_slice %x[0, 0, 0] [2, 203, 299] [1, 1, 1] : !In to !Across
  %right = tensor.extract_slice %x[0, 0, 2] [2, 203, 299] [1, 1, 1] : !In to !Across
  %across = arith.addf %left, %right : !Across
  %upper = tensor.extract_slice %across[0, 1, 0] [2, 200, 299] [1, 1, 1] : !Across to !Down
  %lower = tensor.extract_slice %across[0, 3, 0] [2, 200, 299] [1, 1, 1] : !Across to !Down
  %down = arith.subf %upper, %lower : !Down
  %here = tensor.extract_slice %down[0, 0, 1] [2, 199, 298] [1, 1, 1] : !Down to !Out
  %next = tensor.extract_slice %down[0, 1, 0] [2, 199, 298] [1, 1, 1] : !Down to !Out
  %both = arith.maximumf %here, %next : !Out
  %r = arith.addf %both, %here : !Out
  return %r : !Out
}
