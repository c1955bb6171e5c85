// Loops with reductions, switches, recursion, and the index arithmetic of the affine dialect.
// RUN: tilewright run %s --engine interp | FileCheck %s
// RUN: tilewright run %s --engine jit | FileCheck %s
func.func @factorial(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %done = arith.cmpi sle, %n, %one : i64
  cf.cond_br %done, ^exit(%one : i64), ^recur
^recur:
  %less = arith.subi %n, %one : i64
  %rest = call @factorial(%less) : (i64) -> i64
  %product = arith.muli %n, %rest : i64
  cf.br ^exit(%product : i64)
^exit(%result: i64):
  return %result : i64
}

func.func @classify(%n: i32) -> i32 {
  %ten = arith.constant 10 : i32
  %twenty = arith.constant 20 : i32
  cf.switch %n : i32, [default: ^exit(%n : i32), -1: ^exit(%ten : i32), 4: ^exit(%twenty : i32)]
^exit(%result: i32):
  return %result : i32
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c7 = arith.constant 7 : index
  %twelve = arith.constant 12 : i64
  %large = call @factorial(%twelve) : (i64) -> i64
  vector.print %large : i64
  %four = arith.constant 4 : i32
  %class = call @classify(%four) : (i32) -> i32
  vector.print %class : i32
  %sum = scf.parallel (%i, %j) = (%c0, %c3) to (%c7, %c7) step (%c3, %c3) init(%c7) -> index {
    %term = arith.muli %i, %j : index
    scf.reduce(%term : index) {
    ^bb0(%a: index, %b: index):
      %both = arith.addi %a, %b : index
      scf.reduce.return %both : index
    }
  }
  vector.print %sum : index
  %total = affine.parallel (%i) = (2) to (min(9, 7)) step (2) reduce ("addi") -> i32 {
    %shifted = affine.apply affine_map<(i) -> ((i - 9) floordiv 2 + (i - 9) mod 4)>(%i)
    %term = arith.index_cast %shifted : index to i32
    affine.yield %term : i32
  }
  vector.print %total : i32
  %digits:3 = affine.delinearize_index %sum into (4, 5) : index, index, index
  %swapped = affine.linearize_index [%digits#2, %digits#1, %digits#0] by (5, 4, 10) : index
  vector.print %swapped : index
  %chosen = scf.index_switch %c3 -> index
  case 2 { scf.yield %c0 : index }
  case 3 { scf.yield %swapped : index }
  default { scf.yield %c7 : index }
  vector.print %chosen : index
  return
}

// CHECK: 479001600
// CHECK-NEXT: 20
// CHECK-NEXT: 88
// CHECK-NEXT: -4
// CHECK-NEXT: 134
// CHECK-NEXT: 134
