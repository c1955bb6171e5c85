"""Walks MLIR's own bindings beside ours, and finds each public name and parameter that ours lack.

Run it to list them.
"""

import enum
import importlib
import inspect
import re

from tilewright.ir import Context

MODULES = [
    *["ir", "passmanager", "rewrite", "execution_engine", "runtime", "extras.types", "extras.meta"],
    *(
        f"dialects.{name}"
        for name in (
            *["affine", "arith", "bufferization", "builtin", "cf", "complex", "func", "gpu", "index", "linalg"],
            *["linalg.opdsl.lang", "math", "memref", "scf", "tensor", "transform", "ub", "vector", "_ods_common"],
        )
    ),
    *(
        f"dialects.transform.{name}"
        for name in (
            *["bufferization", "debug", "extras", "gpu", "interpreter", "loop", "memref", "pdl", "structured"],
            *["tensor", "tune", "vector"],
        )
    ),
]
BY_POSITION = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def is_mlirs(thing):
    """Whether it is more than something that a module happens to import from elsewhere."""
    if inspect.ismodule(thing):
        return False
    owner = thing if inspect.isclass(thing) or inspect.isfunction(thing) else type(thing)
    return owner.__module__.startswith(("mlir", "nanobind")) or isinstance(thing, str)


def signatures(function):
    """The forms of a function. A native one has several, as text."""
    if inspect.isclass(function):
        native = getattr(function.__init__, "__nb_signature__", None)
        return signatures(function.__init__) if native else signatures_of_python(function)
    if not hasattr(function, "__nb_signature__"):
        return signatures_of_python(function)
    found = []
    for text, *_ in function.__nb_signature__:
        text = text.partition(" -> ")[0].partition("(")[2].removesuffix(")")
        while "[" in text:
            text = re.sub(r"\[[^][]*\]", "", text)
        parameters = [re.sub(r":[^=]*", "", re.sub(r"=.*", "=0", each)) for each in text.split(", ")]
        found += signatures_of_python(eval(f"lambda {', '.join(parameters)}: 0"))
    return found


def signatures_of_python(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [[each for each in parameters if each.name not in ("self", "cls")]]


def refusals(theirs, ours, is_only_form):
    """The parameters of one form of theirs that our signature would not take alike. Several forms share positions."""
    names = [each.name for each in ours]
    kinds = {each.kind for each in ours}
    for at, parameter in enumerate(theirs):
        if parameter.kind in VARIADIC:
            continue
        own = ours[names.index(parameter.name)] if parameter.name in names else None
        has_place = inspect.Parameter.VAR_POSITIONAL in kinds or (at < len(ours) and ours[at].kind in BY_POSITION)
        if parameter.kind == inspect.Parameter.POSITIONAL_ONLY or re.fullmatch(r"arg\d*", parameter.name):
            fits = has_place
        elif own is None:
            fits = not is_only_form and inspect.Parameter.VAR_KEYWORD in kinds
        elif not is_only_form:
            fits = True
        else:
            fits = parameter.kind not in BY_POSITION or (names.index(own.name) == at and own.kind in BY_POSITION)
            fits &= parameter.default is parameter.empty or own.default is not own.empty
        if not fits:
            yield parameter.name


def compare_calls(path, theirs, ours):
    for own in signatures_of_python(ours):
        for form in (forms := signatures(theirs)):
            yield from (f"{path}({name})" for name in refusals(form, own, is_only_form=len(forms) == 1))


def members(cls):
    owners = [base for base in cls.__mro__ if base.__module__.startswith("mlir")]
    return sorted({name for owner in owners for name in vars(owner) if not name.startswith("_")})


def compare(path, theirs, ours):
    if inspect.isclass(theirs) and issubclass(theirs, enum.Enum):
        for name, case in theirs.__members__.items():
            own = getattr(ours, name, None)
            if own is None or own.value != case.value or (isinstance(case, int) and str(own) != str(case)):
                yield f"{path}.{name}"
        return
    if callable(theirs):
        yield from compare_calls(path, theirs, ours)
    for name in members(theirs) if inspect.isclass(theirs) else ():
        member = inspect.getattr_static(theirs, name)
        if inspect.getattr_static(ours, name, members) is members and not declares(ours, name):
            yield f"{path}.{name}"
        elif not inspect.isdatadescriptor(member) and callable(getattr(theirs, name)):
            yield from compare(f"{path}.{name}", getattr(theirs, name), getattr(ours, name))


def declares(cls, field):
    return any(field in vars(base).get("__annotations__", ()) for base in getattr(cls, "__mro__", ()))


def is_of_unknown_op(thing):
    """Whether it is the class or the function of an op that docs/ops.md does not list."""
    if inspect.isfunction(thing):
        thing = next((thing.__globals__.get(name) for name in thing.__code__.co_names if name.endswith("Op")), None)
    name = getattr(thing, "OPERATION_NAME", None)
    return name is not None and not Context().is_registered_operation(name)


def missing():
    """Such as `ir.Context.dialects`, or `dialects.scf.ForOp(step)` for a parameter. Each is named where it is first met."""
    seen, found = set(), []
    for name in MODULES:
        theirs = importlib.import_module(f"mlir.{name}")
        try:
            ours = importlib.import_module(f"tilewright.{name}")
        except ModuleNotFoundError:
            found.append(name)
            continue
        for public, thing in vars(theirs).items():
            if public.startswith("_") or not is_mlirs(thing) or (public, id(thing)) in seen:
                continue
            seen.add((public, id(thing)))
            if is_of_unknown_op(thing):
                continue
            if hasattr(ours, public):
                found += compare(f"{name}.{public}", thing, getattr(ours, public))
            else:
                found.append(f"{name}.{public}")
    return list(dict.fromkeys(found))


if __name__ == "__main__":
    print(*missing(), sep="\n")
