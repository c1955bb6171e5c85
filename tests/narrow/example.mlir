// The example of docs/narrow.md reaches the instruction.
// RUN: tilewright build %S/../../examples/int8_matmul.mlir --emit asm --target x86_64-linux-gnu --cpu znver4 | FileCheck %s

// CHECK: vpdpbusd
