"""The `transform.debug` steps."""

from .. import _builders

__getattr__ = _builders.add_builders(globals(), EmitRemarkAtOp="at message")
emit_param_as_remark, emit_remark_at = globals()["EmitParamAsRemarkOp"], globals()["EmitRemarkAtOp"]
