// `layout check` reads a dump whose ops it does not know, and whose aliases are defined twice.
// RUN: not tilewright layout check %S/inputs/dump.mlir | FileCheck %S/inputs/dump.mlir
