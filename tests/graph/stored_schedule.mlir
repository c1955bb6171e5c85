// A schedule as `tune` wrote it. It names ops by their position after `tw.winograd` and `tw.arrange`,
// so what those steps build is a stored format: change the steps, and not this file.
// EXEC: @main

!op = !transform.any_op

func.func @main(%x: tensor<1x32x23x24xf32>, %w: tensor<32x32x3x3xf32>, %bias: tensor<32xf32>) -> tensor<1x32x21x22xf32> {
  %blank = tensor.empty() : tensor<1x32x21x22xf32>
  %start = linalg.broadcast ins(%bias : tensor<32xf32>) outs(%blank : tensor<1x32x21x22xf32>) dimensions = [0, 2, 3]
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x32x23x24xf32>, tensor<32x32x3x3xf32>)
                                outs(%start : tensor<1x32x21x22xf32>) -> tensor<1x32x21x22xf32>
  %z = linalg.abs ins(%y : tensor<1x32x21x22xf32>) outs(%blank : tensor<1x32x21x22xf32>) -> tensor<1x32x21x22xf32>
  return %z : tensor<1x32x21x22xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    // Fewer multiplications, but right for finite inputs only. `--strict-float` leaves it out.
    transform.tw.winograd %root : !op
    // Copies become views, channels go last, and constant weights are laid out as panels.
    transform.tw.arrange %root panel_bytes 64 : !op
    %ops = transform.structured.match interface{LinalgOp} in %root : (!op) -> !op
    %fill0, %generic1, %fill2, %generic3, %generic4, %fill5, %generic6, %fill7, %generic8, %fill9, %generic10, %fill11, %generic12, %fill13, %generic14, %generic15, %generic16, %generic17 = transform.split_handle %ops : (!op) -> (!op, !op, !op, !op, !op, !op, !op, !op, !op, !op, !op, !op, !op, !op, !op, !op, !op, !op)

    // %generic17 transposes: a strip of squares at a time, each turned in registers.
    %generic17_1, %generic16_1, %generic15_1 = transform.tw.tile %generic17, %generic16, %generic15 sizes [0, 1, 16] forall : (!op, !op, !op) -> (!op, !op, !op)
    %generic17_2, %generic16_2, %generic15_2 = transform.tw.tile %generic17_1, %generic16_1, %generic15_1 sizes [16, 0, 0] : (!op, !op, !op) -> (!op, !op, !op)
    transform.tw.vectorize %generic15_2, %generic16_2, %generic17_2 : !op, !op, !op

    // %generic14 sums into a tile of registers; d4 runs along the lanes.
    %generic14_1, %fill13_1 = transform.tw.tile %generic14, %fill13 sizes [1, 1, 1, 0, 0, 0] forall : (!op, !op) -> (!op, !op)
    %generic14_2, %fill13_2 = transform.tw.tile %generic14_1, %fill13_1 sizes [0, 0, 0, 0, 16, 0] : (!op, !op) -> (!op, !op)
    %generic14_3 = transform.tw.tile %generic14_2 sizes [0, 0, 0, 0, 0, 1] : (!op) -> (!op)
    transform.tw.vectorize %fill13_2, %generic14_3 : !op, !op

    // %generic12 sums into a tile of registers; d4 runs along the lanes.
    %generic12_1, %fill11_1 = transform.tw.tile %generic12, %fill11 sizes [1, 1, 0, 1, 0, 0] forall : (!op, !op) -> (!op, !op)
    %generic12_2, %fill11_2 = transform.tw.tile %generic12_1, %fill11_1 sizes [0, 0, 0, 0, 16, 0] : (!op, !op) -> (!op, !op)
    %generic12_3 = transform.tw.tile %generic12_2 sizes [0, 0, 0, 0, 0, 1] : (!op) -> (!op)
    transform.tw.vectorize %fill11_2, %generic12_3 : !op, !op

    // %generic10 sums into a tile of registers; d3 runs along the lanes.
    %generic10_1, %fill9_1 = transform.tw.tile %generic10, %fill9 sizes [0, 1, 1, 0, 0] forall : (!op, !op) -> (!op, !op)
    %generic10_2, %fill9_2 = transform.tw.tile %generic10_1, %fill9_1 sizes [6, 0, 0, 16, 0] : (!op, !op) -> (!op, !op)
    %generic10_3 = transform.tw.tile %generic10_2 sizes [0, 0, 0, 0, 4] : (!op) -> (!op)
    transform.tw.vectorize %fill9_2, %generic10_3 : !op, !op

    // %generic8 sums into a tile of registers; d4 runs along the lanes.
    %generic8_1, %fill7_1 = transform.tw.tile %generic8, %fill7 sizes [1, 1, 1, 0, 0, 0] forall : (!op, !op) -> (!op, !op)
    %generic8_2, %fill7_2 = transform.tw.tile %generic8_1, %fill7_1 sizes [0, 0, 0, 0, 16, 0] : (!op, !op) -> (!op, !op)
    %generic8_3 = transform.tw.tile %generic8_2 sizes [0, 0, 0, 0, 0, 1] : (!op) -> (!op)
    transform.tw.vectorize %fill7_2, %generic8_3 : !op, !op

    // %generic6 sums into a tile of registers; d3 runs along the lanes.
    %generic6_1, %fill5_1 = transform.tw.tile %generic6, %fill5 sizes [1, 1, 0, 0, 0] forall : (!op, !op) -> (!op, !op)
    %generic6_2, %fill5_2 = transform.tw.tile %generic6_1, %fill5_1 sizes [0, 0, 0, 16, 0] : (!op, !op) -> (!op, !op)
    %generic6_3 = transform.tw.tile %generic6_2 sizes [0, 0, 0, 0, 1] : (!op) -> (!op)
    transform.tw.vectorize %fill5_2, %generic6_3 : !op, !op

    // %generic4 transposes: a strip of squares at a time, each turned in registers.
    %generic4_1 = transform.tw.tile %generic4 sizes [1, 0, 16] : (!op) -> (!op)
    %generic4_2 = transform.tw.tile %generic4_1 sizes [0, 16, 0] : (!op) -> (!op)
    transform.tw.vectorize %generic4_2 : !op

    // %generic3 sums into a tile of registers; d3 runs along the lanes.
    %generic3_1, %fill2_1 = transform.tw.tile %generic3, %fill2 sizes [1, 0, 1, 0, 0] forall : (!op, !op) -> (!op, !op)
    %generic3_2, %fill2_2 = transform.tw.tile %generic3_1, %fill2_1 sizes [0, 0, 0, 16, 0] : (!op, !op) -> (!op, !op)
    %generic3_3 = transform.tw.tile %generic3_2 sizes [0, 0, 0, 0, 1] : (!op) -> (!op)
    transform.tw.vectorize %fill2_2, %generic3_3 : !op, !op

    // %generic1 sums into a tile of registers; d3 runs along the lanes.
    %generic1_1, %fill0_1 = transform.tw.tile %generic1, %fill0 sizes [0, 1, 1, 0, 0] forall : (!op, !op) -> (!op, !op)
    %generic1_2, %pack.generic1_1 = transform.tw.pack %generic1_1[1] order [1, 2, 3, 0] : (!op) -> (!op, !op)

    // %pack.generic1_1 is elementwise: a few vectors at a time.
    %pack.generic1_2 = transform.tw.tile %pack.generic1_1 sizes [0, 1, 0, 0] : (!op) -> (!op)
    transform.tw.vectorize %pack.generic1_2 : !op

    // The tiles of registers.
    %generic1_3, %fill0_2 = transform.tw.tile %generic1_2, %fill0_1 sizes [0, 0, 0, 16, 0] : (!op, !op) -> (!op, !op)
    %generic1_4 = transform.tw.tile %generic1_3 sizes [0, 0, 0, 0, 1] : (!op) -> (!op)
    transform.tw.vectorize %fill0_2, %generic1_4 : !op, !op
    transform.yield
  }
}
