"""Translates the PTX that we emit to C, so that the mock driver can run it on a CPU.

Usage: ptx_to_c.py FILE, which replaces the PTX in FILE by a shared library.

A kernel becomes a function that runs one thread until it ends, or meets others at a barrier or a
shuffle. Every access is checked for its alignment and its bounds. An unknown instruction is an error.
"""

import re
import subprocess
import sys
from pathlib import Path

BINARY = {"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%", "and": "&", "or": "|", "xor": "^"}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
SPECIAL = {"%tid": "t->thread", "%ctaid": "t->block"}


def bits(kind: str) -> int:
    return 8 if kind == "pred" else int(kind[1:])


def c_type(kind: str) -> str:
    floats = {"f32": "float", "f64": "double"}
    return floats[kind] if kind[0] == "f" else f"{'' if kind[0] == 's' else 'u'}int{bits(kind)}_t"


class Kernel:
    def __init__(self, name: str) -> None:
        self.name = name
        self.registers: dict[str, int] = {}
        self.lines: list[str] = []
        self.meetings = 0
        self.parameters = 0

    def register(self, name: str) -> str:
        return f"r[{self.registers.setdefault(name, len(self.registers))}]"

    def raw(self, operand: str) -> str:
        stem, _, axis = operand.partition(".")
        if stem in SPECIAL:
            return f"{SPECIAL[stem]}[{'xyz'.index(axis)}]"
        if operand == "%laneid":
            return "t->lane"
        if operand.startswith("%"):
            return self.register(operand)
        if operand[:2] in ("0f", "0d"):
            return f"0x{operand[2:]}ull"
        if operand.startswith("__local_depot"):
            return "(uint64_t)t->local"
        return f"(uint64_t){operand}" + ("ll" if re.fullmatch(r"-?\d+", operand) else "")

    def get(self, operand: str, kind: str) -> str:
        return f"as_{kind}({self.raw(operand)})" if kind[0] == "f" else f"({c_type(kind)}){self.raw(operand)}"

    def put(self, target: str, value: str, kind: str) -> str:
        stored = f"of_{kind}({value})" if kind[0] == "f" else f"(uint{bits(kind)}_t)({value})"
        return f"{self.register(target)} = {stored}{' & 1' if kind == 'pred' else ''};"

    def meet(self, how: str) -> str:
        self.meetings += 1
        return f"t->resume = {self.meetings}; return {how}; case {self.meetings}:;"

    def access(self, op: str, parts: list[str], operands: list[str]) -> str:
        address, values = (operands[-1], operands[:-1]) if op == "ld" else (operands[0], operands[1:])
        base, _, offset = address.strip("[]").partition("+")
        if "param" in parts:
            return self.put(values[0], f"parameters[{base.rpartition('_')[2]}]", "u64")
        kind = parts[-1].replace("f", "b")
        size = len(values) * bits(kind) // 8
        text = f"{{ {c_type(kind)} *at = checked(t, {self.raw(base)} + {offset or 0}, {size});"
        for lane, value in enumerate(values):
            text += f" {self.raw(value)} = at[{lane}];" if op == "ld" else f" at[{lane}] = {self.raw(value)};"
        return text + " }"

    def compare(self, parts: list[str], a: str, b: str) -> str:
        name = parts[0]
        if name in ("nan", "num"):
            return f"{'!' if name == 'num' else ''}isunordered({a}, {b})"
        ordered = f"{a} {COMPARISONS[name[:2]]} {b}"
        if parts[-1][0] != "f":
            return ordered
        return f"isunordered({a}, {b}) || {ordered}" if name.endswith("u") else f"!isunordered({a}, {b}) && {ordered}"

    def arithmetic(self, op: str, parts: list[str], sources: list[str]) -> tuple[str, str]:
        kind = parts[-1]
        x = [self.get(source, kind) for source in sources]
        suffix = "f" if kind == "f32" else ""
        if op == "setp":
            return self.compare(parts, *x), "pred"
        if op == "cvt":
            rounding = {"rmi": "floor", "rpi": "ceil", "rzi": "trunc", "rni": "rint"}.get(parts[0], "")
            return f"({c_type(parts[-2])}){rounding}({x[0]})", parts[-2]
        if op in ("mul", "mad") and kind[0] != "f":
            product = f"(__int128){x[0]} * {x[1]}"
            if parts[0] == "hi":
                product = f"((unsigned __int128){x[0]} * {x[1]} >> {bits(kind)})"
            kind = f"{kind[0]}{2 * bits(kind)}" if parts[0] == "wide" else kind
            return product + "".join(f" + {self.get(addend, kind)}" for addend in sources[2:]), kind
        if op in ("shl", "shr"):
            wide = "__int128" if kind[0] == "s" else "unsigned __int128"
            return f"({wide}){x[0]} {'<<' if op == 'shl' else '>>'} at_most({self.get(sources[1], 'u32')}, 64)", kind
        if op == "prmt" and len(parts) == 1:
            return f"permute({', '.join(x)})", kind
        if op == "bfe":
            return f"({c_type(kind[0] + '64')})((uint64_t){x[0]} << 64 - {x[1]} - {x[2]}) >> 64 - {x[2]}", kind
        if op in ("min", "max") and kind[0] == "f":
            plain = f"f{op}{suffix}({x[0]}, {x[1]})"
            return (f"isunordered({x[0]}, {x[1]}) ? NAN : {plain}" if "NaN" in parts else plain), kind
        forms = {name: f"{{0}} {symbol} {{1}}" for name, symbol in BINARY.items()} | {
            "mov": "{0}",
            "cvta": "{0}",
            "neg": "-{0}",
            "not": "~{0}",
            "abs": f"fabs{suffix}({{0}})" if kind[0] == "f" else "{0} < 0 ? -{0} : {0}",
            "min": "{0} < {1} ? {0} : {1}",
            "max": "{0} > {1} ? {0} : {1}",
            "fma": f"fma{suffix}({{0}}, {{1}}, {{2}})",
            "rcp": "1 / {0}",
            "copysign": f"copysign{suffix}({{1}}, {{0}})",
            "popc": "__builtin_popcountll({0})",
            "sqrt": f"sqrt{suffix}({{0}})",
            "selp": f"{self.raw(sources[-1])} ? {{0}} : {{1}}",
        }
        return forms[op].format(*x), kind

    def instruction(self, text: str) -> str:
        if guard := re.match(r"@(!?)(%\w+)\s+(.*)", text):
            return f"if ({guard[1]}{self.register(guard[2])}) {{ {self.instruction(guard[3])} }}"
        name, *operands = re.split(r"[\s,{}]+", text.strip("} "))
        op, *parts = name.split(".")
        if op == "bra":
            return f"goto {operands[0].lstrip('$')};"
        if op == "ret":
            return "return ENDED;"
        if op in ("bar", "barrier"):
            return self.meet("AT_BARRIER")
        if op == "shfl":
            source = f"{'t->lane ^ ' if parts[1] == 'bfly' else ''}{self.raw(operands[2])}"
            offer = f"t->offered = {self.raw(operands[1])}; t->source = ({source}) & 31;"
            return f"{offer} {self.meet('AT_SHUFFLE')} {self.put(operands[0], 't->taken', 'b32')}"
        if op == "atom" and "cas" in parts:
            old, wanted, new = (self.raw(operands[at]) for at in (0, 2, 3))
            at = f"checked(t, {self.raw(operands[1].strip('[]'))}, 8)"
            return f"{{ uint64_t *at = {at}, was = *at; if (was == {wanted}) *at = {new}; {old} = was; }}"
        if op in ("ld", "st"):
            return self.access(op, parts, operands)
        if op == "mov" and len(operands) == 3:
            half = bits(parts[0]) // 2
            if text.endswith("}"):
                return self.put(operands[0], f"{self.raw(operands[1])} | {self.raw(operands[2])} << {half}", parts[0])
            whole = self.raw(operands[2])
            return self.put(operands[0], whole, f"b{half}") + self.put(operands[1], f"{whole} >> {half}", f"b{half}")
        return self.put(operands[0], *self.arithmetic(op, parts, operands[1:]))

    def text(self) -> str:
        body = "\n".join(self.lines)
        return (
            f"static int run_{self.name}(struct thread *t, const uint64_t *parameters) {{\n"
            f"uint64_t *r = t->registers;\nswitch (t->resume) {{ case 0:;\n{body}\n}}\nreturn ENDED;\n}}\n"
            f"const struct kernel {self.name} =\n"
            f"{{run_{self.name}, {self.parameters}, {len(self.registers)}, shared, sizeof shared}};\n"
        )


def translate(ptx: str) -> str:
    kernels: list[Kernel] = []
    shared, offset = [], 0
    for line in (line.partition("//")[0].strip() for line in ptx.splitlines()):
        if entry := re.search(r"\.entry (\w+)", line):
            kernels.append(Kernel(entry[1]))
        elif line.startswith(".param"):
            kernels[-1].parameters += 1
        elif buffer := re.search(r"\.shared .* (\w+)\[(\d+)\]", line):
            shared.append(f"#define {buffer[1]} (shared + {offset})\n")
            offset += -(-int(buffer[2]) // 16) * 16
        elif line.endswith(":"):
            kernels[-1].lines.append(f"{line.lstrip('$')};")
        else:
            statements = (statement.lstrip("{ ") for statement in line.split(";")[:-1])
            for statement in (statement for statement in statements if not statement.startswith(".")):
                kernels[-1].lines.append(kernels[-1].instruction(statement))
    header = f'#include "machine.h"\nstatic _Alignas(16) char shared[{offset}];\n'
    return header + "".join(shared) + "".join(kernel.text() for kernel in kernels)


if __name__ == "__main__":
    source = translate(Path(sys.argv[1]).read_text())
    flags = ["-shared", "-fPIC", "-w", "-fwrapv", "-ffp-contract=off", f"-I{Path(__file__).parent}", "-lm"]
    subprocess.run(["cc", "-xc", "-", "-o", sys.argv[1], *flags], input=source, text=True, check=True)
