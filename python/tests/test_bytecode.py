import io
import pickle

import numpy as np
import pytest
import tilewright as tw
from tilewright.ir import Context, MLIRError, Module, Operation

SQUARE = """
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = linalg.square ins(%x : tensor<3xf32>) outs(%x : tensor<3xf32>) -> tensor<3xf32> loc("model.py":7:1)
  return %y : tensor<3xf32>
}"""


def written(op, **options):
    file = io.BytesIO()
    op.write_bytecode(file, **options)
    return file.getvalue()


@pytest.mark.parametrize("version", [None, 0, 6])
def test_a_module_is_read_as_it_was_written(version):
    with Context():
        module = Module.parse(SQUARE)
        again = Module.parse(written(module.operation, desired_version=version))
        assert str(again) == str(module)
        assert str(again.body.operations[0].regions[0].blocks[0].operations[0].location) == 'loc("model.py":7:1)'


def test_a_function_is_written_alone():
    with Context():
        function = Module.parse(SQUARE).body.operations[0]
        assert str(Operation.parse(written(function))).strip() == str(function).strip()
        with pytest.raises(MLIRError, match="uses a value from outside"):
            written(function.regions[0].blocks[0].operations[0])
        with pytest.raises(ValueError, match="version 7"):
            written(function, desired_version=7)


def test_bytes_and_files_compile_and_their_kernels_pickle(tmp_path):
    path = tmp_path / "square.mlirbc"
    with Context():
        data = written(Module.parse(SQUARE).operation)
        path.write_bytes(data)
        module = Module.parseFile(path)
    for program in (data, path, str(path), module):
        kernel = pickle.loads(pickle.dumps(tw.compile(program)))
        np.testing.assert_array_equal(kernel(np.float32([1, 2, 3])), [1, 4, 9])
    with pytest.raises(MLIRError, match=r"at byte \d+: the data ends early"):
        tw.compile(data[:40])
