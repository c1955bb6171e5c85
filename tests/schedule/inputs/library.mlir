!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @make_generic(%op: !op {transform.consumed}) {
    %generic = transform.structured.generalize %op : (!op) -> !op
    transform.yield
  }
}
