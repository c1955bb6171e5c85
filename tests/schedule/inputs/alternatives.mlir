!op = !transform.any_op
transform.alternatives {
^bb0(%root: !op):
  %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
  transform.annotate %op "first" : !op
  transform.match.operation_empty %op : !op
}, {
^bb0(%root: !op):
  %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
  transform.annotate %op "second" : !op
}
