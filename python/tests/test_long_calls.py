"""Calls that run for long or nest deeply. Each test has a process of its own to lose."""

import subprocess
import sys

import pytest
from conftest import run_python, tool


def program(body, callees=""):
    return f"""{callees}
    func.func @main(%n: index, %m: memref<2xf32>) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %one = arith.constant 1.0 : f32
      {body}
      return
    }}"""


def step(at):
    return f"""%old = memref.load %m[{at}] : memref<2xf32>
      %new = arith.subf %one, %old : f32
      memref.store %new, %m[{at}] : memref<2xf32>"""


FOR = program(f"scf.for %i = %c0 to %n step %c1 {{ {step('%c0')} }}")
# Each of these runs for years when `%n` is large, and at once when it is 0.
LOOPS = {
    "for": FOR,
    "wrapping index": program(
        f"scf.for %i = %c0 to %n step %c1 {{ %at = affine.apply affine_map<(i) -> (i mod 2)>(%i) {step('%at')} }}"
    ),
    "while": program(f"""scf.while : () -> () {{
          %go = arith.cmpi ne, %n, %c0 : index
          scf.condition(%go)
        }} do {{ {step("%c0")} scf.yield }}"""),
    "branch": program(f"""cf.br ^again
        ^again: {step("%c0")}
          %go = arith.cmpi ne, %n, %c0 : index
          cf.cond_br %go, ^again, ^end
        ^end:"""),
    # The caller's own share ends early, but not before a worker has taken the other.
    "worker": program(f"""scf.forall (%t) in (2) {{
          %short = arith.constant 30000000 : index
          %is_first = arith.cmpi eq, %t, %c0 : index
          %least = arith.minui %short, %n : index
          %count = arith.select %is_first, %least, %n : index
          scf.for %i = %c0 to %count step %c1 {{ {step("%t")} }}
        }}"""),
    "recursion": program(
        "func.call @fork(%n) : (index) -> ()",
        """func.func private @fork(%n: index) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %go = arith.cmpi ne, %n, %c0 : index
          scf.if %go {
            %half = arith.shrui %n, %c1 : index
            func.call @fork(%half) : (index) -> ()
            func.call @fork(%half) : (index) -> ()
          }
          return
        }""",
    ),
}


def interrupted(text, engine, handler, count):
    """How a call ends that gets Ctrl-C. The kernel must work afterwards."""
    return run_python(f"""
        import os, signal, sys, threading, numpy as np, tilewright
        kernel, data = tilewright.compile({text!r}, engine={engine!r}, threads=2), np.zeros(2, "f4")
        kernel(0, data)
        signal.signal(signal.SIGINT, {handler})
        signal.alarm(60)
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        data[0] = 0
        try:
            kernel({count}, data)
            print("ended with", data[0])
        except BaseException as error:
            print(type(error).__name__)
        kernel(0, data)
    """).strip()


@pytest.mark.parametrize(("name", "engine"), [*((name, "jit") for name in LOOPS), ("for", "interp")])
def test_ctrl_c_stops_a_kernel(name, engine):
    assert interrupted(LOOPS[name], engine, "signal.default_int_handler", 1 << 60) == "KeyboardInterrupt"


def test_the_users_handler_decides():
    assert interrupted(FOR, "jit", "lambda *_: sys.exit()", 1 << 60) == "SystemExit"
    assert interrupted(FOR, "jit", "lambda *_: print('seen')", 10**9 + 1).split("\n") == ["seen", "ended with 1.0"]


def test_a_loop_through_a_buffer_does_not_look_for_ctrl_c():
    def looks(text):
        command = [sys.executable, "-m", "tilewright", "build", "-", "--emit", "llvm"]
        code = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
        return "call i1 @tw_attend" in code

    assert looks(FOR) and not looks(program(f"scf.for %i = %c0 to %n step %c1 {{ {step('%i')} }}"))


# Each call keeps 16 KB across the next, and adds 1 to every element.
DEEP = """
!m = memref<4096xf32>
!v = vector<4096xf32>
func.func private @down(%n: index, %m: !m) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %go = arith.cmpi ugt, %n, %c0 : index
  scf.if %go {
    %kept = vector.load %m[%c0] : !m, !v
    %k = arith.subi %n, %c1 : index
    %back = func.call @pass(%k, %m, %kept) : (index, !m, !v) -> !v
    %now = vector.load %m[%c0] : !m, !v
    %sum = arith.addf %now, %back : !v
    vector.store %sum, %m[%c0] : !m, !v
  }
  return
}
func.func private @pass(%n: index, %m: !m, %x: !v) -> !v {
  func.call @down(%n, %m) : (index, !m) -> ()
  return %x : !v
}
func.func @deep(%n: index, %m: !m) {
  func.call @down(%n, %m) : (index, !m) -> ()
  return
}"""


def on_a_small_stack(setup, calls):
    return run_python(f"""
        import ctypes, threading, numpy as np, tilewright
        {setup}
        data = np.ones(4096, "f4")
        threading.stack_size(512 << 10)
        threading.Thread(target=lambda: print({calls})).start()
    """).split()


def test_deep_calls_get_the_stack_that_they_need():
    assert on_a_small_stack(f"kernel = tilewright.compile({DEEP!r})", "kernel(490, data), data[-1]") == [
        "None",
        "491.0",
    ]


def test_deep_calls_in_a_library_fail_with_a_status(tmp_path):
    tool("cc")
    path = str(tmp_path / "libdeep.so")
    command = [sys.executable, "-m", "tilewright", "build", "-", "--emit", "shared", "-o", path]
    subprocess.run(command, input=DEEP, text=True, check=True)
    setup = f"call = lambda n: ctypes.CDLL({path!r}).deep(ctypes.c_int64(n), ctypes.c_void_p(data.ctypes.data))"
    assert on_a_small_stack(setup, "call(3), data[-1], call(490)") == ["0", "4.0", "1"]
