// Navigation, and the remarks that show where it leads.
// RUN: tilewright opt --transform-interpreter --split-input-file --verify-diagnostics %s

!op = !transform.any_op
// expected-remark @below {{the function}}
func.func @walk(%x: tensor<4x6xi16>, %y: tensor<4xi16>) -> tensor<4xi16> {
  // expected-remark @below {{produces an input}}
  // expected-remark @below {{collected}}
  %p = linalg.add ins(%x, %x : tensor<4x6xi16>, tensor<4x6xi16>) outs(%x : tensor<4x6xi16>) -> tensor<4x6xi16>
  // expected-remark @below {{consumer}}
  %r = linalg.reduce { arith.addi } ins(%p : tensor<4x6xi16>) outs(%y : tensor<4xi16>) dimensions = [1]
  return %r : tensor<4xi16>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @elementwise(%candidate: !op {transform.readonly}) -> !op {
    transform.match.structured %candidate : !op {
    ^bb0(%it: !op):
      transform.match.structured.body %it {elementwise} : !op
      transform.match.structured.yield
    }
    transform.yield %candidate : !op
  }
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %all = transform.structured.match interface{LinalgOp} in %root : (!op) -> !op
    %reduce = transform.select "linalg.reduce" in %all : (!op) -> !op
    %input = transform.get_operand %reduce[except(-1)] : (!op) -> !transform.any_value
    %producer = transform.get_defining_op %input : (!transform.any_value) -> !op
    transform.debug.emit_remark_at %producer, "produces an input" : !op
    %consumer = transform.get_consumers_of_result %producer[0] : (!op) -> !op
    transform.debug.emit_remark_at %consumer, "consumer" : !op
    %function = transform.get_parent_op %all {deduplicate} : (!op) -> !op
    transform.debug.emit_remark_at %function, "the function" : !op
    %found = transform.collect_matching @elementwise in %function : (!op) -> !op
    transform.debug.emit_remark_at %found, "collected" : !op
    %element = transform.get_type elemental %input : (!transform.any_value) -> !transform.type
    // expected-remark @below {{holds i16}}
    transform.debug.emit_param_as_remark %element, "holds" : !transform.type
    %doubled = transform.replicate num(%all) %all : !op, !op
    %first, %rest = transform.split_handle %doubled {overflow_result = 1} : (!op) -> (!op, !op)
    %counts = transform.foreach %rest, %all with_zip_shortest : !op, !op -> !transform.param<i64> {
    ^bb0(%a: !op, %b: !op):
      %both = transform.merge_handles deduplicate %a, %b : !op
      %count = transform.num_associations %both : (!op) -> !transform.param<i64>
      transform.yield %count : !transform.param<i64>
    }
    // expected-remark @below {{2 : i64, 2 : i64}}
    transform.debug.emit_param_as_remark %counts : !transform.param<i64>
    transform.yield
  }
}
