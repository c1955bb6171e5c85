"""The ONNX standard's own tests of its ops, as they are, with open sizes, and damaged at random."""

import os
import random
import re

import tilewright
from onnx_models import onnx, standard_cases
from tilewright import ir

# Ops that docs/models.md lists as unsupported, opset 1, axes that are data, and one disputed result.
REFUSED = re.compile(
    "adagrad|adam|momentum|ai_onnx_ml|dequantizepacked|flexattention$|flexattention(?!.*expanded)|image_decoder"
    "|test_(un)?pack(?!.*expanded)|tfidf|test_not_|negative_pad_axes|large_count_include_pad_is_1_ceil_mode_is_True"
)
# More rounds, or another seed, make this a longer search.
ROUNDS, SEED = int(os.environ.get("FUZZ_ROUNDS", "4000")), int(os.environ.get("FUZZ_SEED", "0"))


def outcomes(cases, variant, engine):
    """The names of the cases that were refused, and of those that went wrong, each with why."""
    refused, wrong = {}, {}
    for case in cases:
        try:
            case.check(variant(case.model), engine)
        except tilewright.Error as refusal:
            refused[case.name] = str(refusal)
        except AssertionError as difference:
            wrong[case.name] = str(difference)
    return refused, wrong


def test_each_case_passes_or_is_known_to_be_refused():
    refused, wrong = outcomes(standard_cases(), lambda made: made, "jit")
    assert not wrong
    assert {name: why for name, why in refused.items() if not REFUSED.search(name)} == {}
    assert len(standard_cases()) - len(refused) > 1800


def with_open_sizes(made):
    """Every size of every input is open, but those of lists, which may be shapes."""
    made = onnx.ModelProto.FromString(made.SerializeToString())
    for port in made.graph.input:
        sizes = port.type.tensor_type.shape.dim
        for size in sizes if len(sizes) > 1 else []:
            size.Clear()
    return made


def test_open_sizes_give_the_same_results():
    cases = [case for case in standard_cases() if not REFUSED.search(case.name)]
    for engine, some in [("interp", cases), ("jit", random.Random(SEED).sample(cases, 150))]:
        refused, wrong = outcomes(some, with_open_sizes, engine)
        assert not wrong
        # The rank of a result, or the length of a list, may depend on a size.
        needs_size = re.compile("must be fixed|must be known|fixed length|one path gives|fix that size|1 or 2")
        assert {name: why for name, why in refused.items() if not needs_size.search(why)} == {}
        assert len(refused) < len(some) // 10


def damage(made, rng, ops):
    """Changes one thing about a model, which stays a valid protobuf."""
    graph, odd = made.graph, rng.choice([0, 1, -1, 2, -2, 3, 5, 64, 2**31, -(2**31), 2**62, 2**63 - 1, -(2**63)])
    node, names = rng.choice(graph.node), ["", *(value.name for value in [*graph.input, *graph.initializer])]
    sizes = rng.choice(graph.input).type.tensor_type.shape.dim if graph.input else []
    match rng.randrange(9):
        case 0:
            node.op_type = rng.choice(ops)
        case 1 if node.input:
            node.input[rng.randrange(len(node.input))] = rng.choice(names)
        case 2:
            node.input.append(rng.choice(names))
        case 3 if node.attribute:
            attribute = rng.choice(node.attribute)
            attribute.i, attribute.f = odd, odd
            attribute.ints[:] = [rng.choice([own, odd]) for own in [*attribute.ints, odd][: rng.randrange(9)]]
        case 4 if sizes:
            rng.choice(sizes).dim_value = odd
        case 5 if sizes:
            del sizes[rng.randrange(len(sizes)) :]
        case 6 if sizes:
            sizes.add(dim_param="open")
        case 7 if graph.input:
            rng.choice(graph.input).type.tensor_type.elem_type = rng.randrange(24)
        case 8 if lists := [tensor for tensor in graph.initializer if tensor.data_type == onnx.TensorProto.INT64]:
            tensor = rng.choice(lists)
            values = onnx.numpy_helper.to_array(tensor).copy()
            values.flat[rng.randrange(values.size + 1) :] = odd
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))


def test_a_damaged_model_is_read_or_refused():
    """Anything else, such as a panic, fails the test."""
    rng, cases = random.Random(SEED), [case for case in standard_cases() if len(case.model.graph.node) < 20]
    ops = sorted({node.op_type for case in cases for node in case.model.graph.node})
    read = 0
    for _ in range(ROUNDS):
        made = onnx.ModelProto.FromString(rng.choice(cases).model.SerializeToString())
        for _ in range(rng.randint(1, 3)):
            damage(made, rng, ops)
        data = bytearray(made.SerializeToString())
        if rng.random() < 0.2:
            data[rng.randrange(1, len(data))] = rng.randrange(256)
            del data[rng.randrange(1, 4 * len(data)) :]
        try:
            ir.Module.parse(bytes(data))
            read += 1
        except tilewright.Error as refusal:
            assert "' op " not in str(refusal), "the reader built an invalid op"
    assert ROUNDS // 5 < read < ROUNDS * 4 // 5
