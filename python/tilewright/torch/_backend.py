"""What `torch.compile(backend="tilewright")` calls."""

import dataclasses
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo import disable
from torch._functorch.aot_autograd import aot_module_simplified, make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import TracingContext
from torch.fx import GraphModule, Node

from .._errors import misuse
from ._ops import decompositions
from ._partition import Partition, partition
from ._segment import Settings
from ._values import Unsupported, describe

log = logging.getLogger("tilewright.torch")


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
    name: str | None = None,
) -> Callable[..., Any]:
    """Compiles a graph that Dynamo has captured. `mode` and `name` change nothing."""
    settings = _settings(options or {})
    devices = {value.device for value in example_inputs if isinstance(value, torch.Tensor)}
    if devices and all(device.type != "cpu" for device in devices):
        _hand_back([f"the whole graph: its tensors are on {', '.join(sorted(map(str, devices)))}"], settings)
        return module.forward

    shortcut: list[Callable[..., Any]] = []

    def compile_for_inference(graph: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        facts = TracingContext.get().fw_metadata if TracingContext.try_get() else None
        parts = _compile(graph, _weights(graph, facts) if facts and settings.pack_weights else (), settings)
        if facts and not parts.handed_back and _needs_no_wrapper(facts, example_inputs, inputs):
            shortcut.append(parts.module.forward)
        return make_boxed_func(parts.module.forward)

    def compile_for_training(graph: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        return make_boxed_func(disable(_compile(graph, (), settings).module.forward))

    wrapped = aot_module_simplified(
        module,
        example_inputs,
        fw_compiler=compile_for_training,
        # It is called later, from `backward`, where Dynamo may be tracing.
        bw_compiler=disable(compile_for_training),
        inference_compiler=compile_for_inference,
        partition_fn=min_cut_rematerialization_partition,
        decompositions=decompositions(),
    )
    return shortcut[0] if shortcut else wrapped


def _settings(options: Mapping[str, Any]) -> Settings:
    known = [field.name for field in dataclasses.fields(Settings)]
    for name, value in options.items():
        if name not in known:
            raise misuse(f"there is no option '{name}'\nhelp: the options are {', '.join(known)}")
        if not isinstance(value, bool):
            raise misuse(f"the option '{name}' must be True or False, not {value!r}")
    return Settings(**options)


def _compile(graph: GraphModule, weights: Collection[Node], settings: Settings) -> Partition:
    parts = partition(graph, weights, settings)
    _hand_back([f"{describe(node)}: {reason}" for node, reason in parts.handed_back.items()], settings)
    return parts


def _hand_back(lines: Sequence[str], settings: Settings) -> None:
    lines = list(dict.fromkeys(lines))
    if lines and not settings.fallback:
        errors = "".join(f"error: cannot compile {line}\n" for line in lines)
        raise Unsupported(f"{errors}help: without the option `fallback: False`, PyTorch runs what cannot be compiled")
    for line in lines:
        log.warning("Tilewright hands back to PyTorch %s", line)


def _weights(graph: GraphModule, facts: Any) -> set[Node]:
    """The parameters and buffers that the graph only reads."""
    placeholders = graph.graph.find_nodes(op="placeholder")
    if len(placeholders) != len(facts.input_info):
        return set()
    return {placeholders[at] for at in facts.static_input_indices if not facts.input_info[at].mutates_data}


def _needs_no_wrapper(facts: Any, given: Sequence[Any], taken: Sequence[Any]) -> bool:
    """Whether AOTAutograd would only pass the arguments and results on, which takes as long as a small kernel."""
    tensors = [value for value in given if isinstance(value, torch.Tensor)]
    return (
        len(given) == len(taken)
        and all(type(tensor) in (torch.Tensor, torch.nn.Parameter) for tensor in tensors)
        and facts.num_forward == facts.num_outputs == facts.num_outputs_non_aliased
        and not any(info.mutates_data or info.mutates_metadata for info in facts.input_info)
        and not facts.tokens
        and not facts.dynamic_outputs
        and facts.grad_enabled_mutation is None
    )
