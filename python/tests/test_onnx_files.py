"""An ONNX file wherever a program goes: its names, its open sizes, its data files, and its refusals."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import tilewright
from conftest import tool, upstream_reads
from onnx_models import floats, model, onnx

# More than a mebibyte, so that its file is mapped.
WEIGHTS = floats(64, 4200)


@pytest.fixture
def layer():
    text = """main (float[batch, 64] x, float[batch, 1] gain) => (float[batch, 4200] y, float[batch, 4200] z) {
        y = MatMul(x, w)
        z = Mul(y, gain)
    }"""
    made = model(text, w=WEIGHTS)
    made.graph.node[0].name = "/dense/MatMul"
    return made


@pytest.fixture
def file(layer, tmp_path):
    (tmp_path / "model").mkdir()
    onnx.save(layer, path := tmp_path / "model/m.onnx", save_as_external_data=True, location="weights.bin")
    return path


def command(*arguments, fails=False):
    done = subprocess.run(
        [sys.executable, "-m", "tilewright", *map(str, arguments)], capture_output=True, text=True, check=False
    )
    assert done.returncode == int(fails), done.stderr
    return done.stderr if fails else done.stdout


def assert_computes(kernel):
    x, gain = floats(3, 64), floats(3, 1)
    np.testing.assert_allclose(kernel(gain=gain, x=x)[1], x @ WEIGHTS * gain, atol=1e-4)


def test_inputs_go_by_name(file):
    kernel = tilewright.compile(str(file))
    assert (kernel.input_names, kernel.output_names) == (["x", "gain"], ["y", "z"])
    assert_computes(kernel)
    x = floats(3, 64)
    for named, message in [({"x": x}, "`x` is given twice"), ({"bias": x}, "no input is called `bias`")]:
        with pytest.raises(TypeError, match=message):
            kernel(x, **named)
    with pytest.raises(TypeError, match="no input is given for `gain`"):
        kernel(x=x)
    with pytest.raises(tilewright.Error, match="dimension 0 of input 2 is 2, .* which is 3"):
        kernel(x, floats(2, 1))


def test_a_size_is_fixed_by_its_name_or_its_place(file):
    for sizes in [{"batch": 3}, {"x:0": 3, "gain:0": 3}]:
        kernel = tilewright.compile(file, sizes=sizes)
        assert str(kernel.results[1]) == "tensor<3x4200xf32>"
    with pytest.raises(tilewright.Error, match="no open size `length`; it has batch"):
        tilewright.compile(file, sizes={"length": 3})
    with pytest.raises(tilewright.Error, match="only an ONNX model"):
        tilewright.compile("func.func @main() { return }", sizes={"length": 3})


def test_each_command_takes_a_model(file, tmp_path):
    np.save(x := tmp_path / "x.npy", floats(3, 64))
    np.save(gain := tmp_path / "gain.npy", floats(3, 1))
    command("run", file, "--input", f"gain={gain}", "--input", x, "--output", f"z={tmp_path}/z.npy")
    np.testing.assert_allclose(np.load(tmp_path / "z.npy"), np.load(x) @ WEIGHTS * np.load(gain), atol=1e-4)
    assert "no input is called `bias`" in command("run", file, "--input", f"bias={x}", fails=True)
    assert "no output is called `w`" in command("run", file, "--output", "w=w.npy", fails=True)
    assert command("run", file, "--size", "batch=1").startswith("y: ")
    assert "/dense/MatMul (2)" in command("bench", file, "--profile")
    assert "/dense/MatMul" in command("explain", file, "--size", "batch=16")
    command("check", file, "--size", "batch=2")
    command("tune", file, "--budget", 0, "-o", script := tmp_path / "schedule.mlir")
    assert_computes(tilewright.compile(file, script))

    printed = command("opt", file)
    assert "linalg.matmul" in upstream_reads(printed)
    assert_computes(tilewright.compile(printed))


def test_the_header_has_the_names_that_c_allows(tmp_path):
    names = ["input_ids", "past.0.key", "past/0/key", "int", "NULL", "7", "input_ids_size0", "*/ \n#error"]
    made = model("main () => (uint8[N] logits) { logits = Identity(input_ids) }")
    made.graph.input.extend(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.UINT8, ["N"]) for name in names)
    onnx.save(made, tmp_path / "m.onnx")
    command("build", tmp_path / "m.onnx", "--emit", "obj", "-o", tmp_path / "m.o")
    header = (tmp_path / "m.h").read_text()
    for part in ["const uint8_t *input_ids, int64_t input_ids_size0", "*past_0_key,", "*arg3_int,", "uint8_t **logits"]:
        assert part in header
    subprocess.run([tool("cc"), "-fsyntax-only", "-include", "stdio.h", tmp_path / "m.h"], check=True)


def test_a_kernel_outlives_its_files(file):
    kernels = [tilewright.compile(file, engine=engine) for engine in ["jit", "interp"]]
    stored = pickle.dumps(kernels[0])
    for each in file.parent.iterdir():
        each.write_bytes(b"")
    for kernel in [*kernels, pickle.loads(stored)]:
        assert_computes(kernel)
    with pytest.raises(tilewright.Error, match="has changed"):
        pickle.dumps(kernels[0])


def relocate(file, **entries):
    made = onnx.load(file, load_external_data=False)
    for entry in made.graph.initializer[0].external_data:
        entry.value = str(entries.get(entry.key, entry.value))
    file.write_bytes(made.SerializeToString())


def test_data_must_lie_within_the_folder(file, tmp_path):
    folder, outside = file.parent, tmp_path / "weights.bin"
    (folder / "weights.bin").rename(outside)
    (folder / "link.bin").symlink_to(outside)
    (folder / "up").symlink_to(tmp_path)
    for location in ["../weights.bin", outside, "link.bin", "up/weights.bin", "../missing.bin"]:
        relocate(file, location=location)
        with pytest.raises(tilewright.Error, match="must lie within the model's folder"):
            tilewright.compile(file)
    os.mkfifo(folder / "pipe")
    relocate(file, location="pipe")
    with pytest.raises(tilewright.Error, match="no regular file"):
        tilewright.compile(file)
    with pytest.raises(tilewright.Error, match="given by its path"):
        tilewright.compile(file.read_bytes())


def test_a_model_and_its_data_may_be_links_into_one_store(file, tmp_path):
    (tmp_path / "snapshot").mkdir()
    for name in ["m.onnx", "weights.bin"]:
        (tmp_path / "snapshot" / name).symlink_to(f"../model/{name}")
    assert_computes(tilewright.compile(tmp_path / "snapshot/m.onnx"))


def test_a_damaged_file_is_named(file):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"
    data = file.with_name("weights.bin")
    for path, contents, message in [
        (data, data.read_bytes()[:-1], "`weights.bin` is truncated"),
        (data, pointer, "weights.bin.*Git LFS pointer"),
        (file, file.read_bytes()[:60], "m.onnx is no ONNX model, or is truncated or corrupt"),
        (file, b"", "it has no graph"),
        (file, b"<!DOCTYPE html>", "no ONNX model"),
        (file, pointer, "m.onnx is a Git LFS pointer"),
    ]:
        path.write_bytes(contents)
        with pytest.raises(tilewright.Error, match=message):
            tilewright.compile(file)


def test_all_unsupported_ops_are_listed_at_once():
    text = """main (float[2] x, bool c) => (float[2] y) {
        a = vendor.Blur(x)
        b = vendor.Blur(a)
        d = local.f(b)
        y = If(c) <then_branch = t () => (float[2] e) { e = StringSplit(d) }, else_branch = f () => (float[2] g) { g = Neg(d) }>
    }
    <domain: "local", opset_import: ["": 21]> f (a) => (b) { b = Sharpen(a) }"""
    with pytest.raises(tilewright.Error) as refusal:
        tilewright.compile(model(text).SerializeToString())
    for part in ["3 unsupported", "vendor.Blur, in the node `a` and 1 more", "StringSplit, in the node `e`", "Sharpen"]:
        assert part in str(refusal.value)


def test_a_failure_names_its_node():
    made = model("main (float[2, 3] x) => (float[2, 3] y) { y = MatMul(x, x) }")
    made.graph.node[0].name = "square"
    with pytest.raises(tilewright.Error, match="MatMul `square`: the number of rows"):
        tilewright.compile(made.SerializeToString())
    made = model("main (int64[N] ids) => (float[N, 4200] y) { y = Gather(table, ids) }", table=WEIGHTS)
    made.graph.node[0].name = "embed"
    with pytest.raises(tilewright.Error, match=r"embed: Gather\(table, ids\)"):
        tilewright.compile(made.SerializeToString())(np.array([3, 64]))


def test_functions_that_never_end_are_refused():
    def function(name, callee):
        return f'<domain: "local", opset_import: ["local": 1]> {name} (a) => (c) {{ b = {callee}(a) c = {callee}(b) }}'

    main = "main (float[2] x) => (float[2] y) { y = local.f0(x) }"
    with pytest.raises(tilewright.Error, match="nest at most 64 deep"):
        tilewright.compile(model(main + function("f0", "local.f0")).SerializeToString())
    chain = "".join(function(f"f{n}", f"local.f{n + 1}") for n in range(40)) + function("f40", "Identity")
    with pytest.raises(tilewright.Error, match="expand to at most"):
        tilewright.compile(model(main + chain).SerializeToString())
