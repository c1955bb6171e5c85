"""Small ONNX models for the tests: the standard's own, and some that are written as text."""

import functools
import re
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
import tilewright

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

rng = np.random.default_rng(0)


def floats(*shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


def codes(*shape, dtype=np.uint8):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def model(text, opset=21, **constants):
    """A graph in ONNX's text format, perhaps followed by functions of the domain `local`."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "local": 1]>'
    made = onnx.parser.parse_model(header + text)
    made.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items())
    return made


def one_node(op, inputs, outputs=1, constant=(), opset=21, **attributes):
    """A model of one node, and its arguments. `None` leaves out an input, and `constant` lists those that are weights."""
    names = ["" if x is None else f"x{at}" for at, x in enumerate(inputs)]
    results = [f"y{at}" for at in range(outputs)]
    domain, _, op = op.rpartition(".")
    made = model("main () => () {}", opset, **{names[at]: inputs[at] for at in constant})
    made.graph.node.append(onnx.helper.make_node(op, names, results, domain=domain, **attributes))
    made.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, results))
    arguments = {name: np.asarray(inputs[at]) for at, name in enumerate(names) if name and at not in constant}
    for name, x in arguments.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        made.graph.input.append(onnx.helper.make_tensor_value_info(name, element, x.shape))
    return made, list(arguments.values())


def results_of(kernel, arguments):
    results = kernel(*arguments)
    return results if isinstance(results, tuple) else (results,)


def assert_like_onnx_runtime(made, *calls, tolerance=(1e-4, 1e-4)):
    """Each of `calls` lists the arguments of one call of the same kernel."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    peer = onnxruntime.InferenceSession(made.SerializeToString(), options)
    for engine in ["interp", "jit"]:
        kernel = tilewright.compile(made.SerializeToString(), engine=engine)
        for arguments in calls:
            arguments = list(map(np.asarray, arguments))
            expected = peer.run(None, dict(zip(kernel.input_names, arguments, strict=True)))
            for found, wanted in zip(results_of(kernel, arguments), expected, strict=True):
                np.testing.assert_allclose(found, wanted, *tolerance, strict=True)


@dataclass
class Case:
    name: str
    model: object
    arguments: list
    expected: list
    tolerances: tuple

    def check(self, made, engine="jit"):
        kernel = tilewright.compile(made.SerializeToString(), engine=engine, threads=1)
        for found, wanted in zip(results_of(kernel, self.arguments), self.expected, strict=True):
            slack = 4e-3 if wanted.dtype == np.float16 else 1e-6
            np.testing.assert_allclose(found, wanted, *(max(own, slack) for own in self.tolerances), strict=True)


def _is_plain(array):
    return isinstance(array, np.ndarray | np.generic) and array.dtype.kind in "biuf" and array.dtype.isbuiltin == 1


@functools.cache
def standard_cases():
    """The standard's tests on NumPy's numbers, without the random ones. Shapes and axes become constants."""
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = load_model_tests(kind="node")
    cases = []
    for test in tests:
        inputs, expected = test.data_sets[0]
        if re.search("bernoulli|random|training_dropout", test.name) or not all(map(_is_plain, [*inputs, *expected])):
            continue
        made, arguments = onnx.ModelProto.FromString(test.model.SerializeToString()), []
        for port, value in zip(list(made.graph.input), map(np.asarray, inputs), strict=False):
            if value.dtype == np.int64 and value.ndim <= 1 and value.size <= 8:
                made.graph.input.remove(port)
                made.graph.initializer.append(onnx.numpy_helper.from_array(value, port.name))
            else:
                arguments.append(value)
        cases.append(Case(test.name, made, arguments, expected, (test.rtol, test.atol)))
    return cases
