// Integer ops at the edges of their types.
// RUN: tilewright run %s --engine interp | FileCheck %s
// RUN: tilewright run %s --engine jit | FileCheck %s
func.func @show(%a: vector<6xi8>, %b: vector<6xi8>) {
  %addi = arith.addi %a, %b : vector<6xi8>
  vector.print %addi : vector<6xi8>
  %subi = arith.subi %a, %b : vector<6xi8>
  vector.print %subi : vector<6xi8>
  %muli = arith.muli %a, %b : vector<6xi8>
  vector.print %muli : vector<6xi8>
  %divsi = arith.divsi %a, %b : vector<6xi8>
  vector.print %divsi : vector<6xi8>
  %divui = arith.divui %a, %b : vector<6xi8>
  vector.print %divui : vector<6xi8>
  %ceildivsi = arith.ceildivsi %a, %b : vector<6xi8>
  vector.print %ceildivsi : vector<6xi8>
  %ceildivui = arith.ceildivui %a, %b : vector<6xi8>
  vector.print %ceildivui : vector<6xi8>
  %floordivsi = arith.floordivsi %a, %b : vector<6xi8>
  vector.print %floordivsi : vector<6xi8>
  %remsi = arith.remsi %a, %b : vector<6xi8>
  vector.print %remsi : vector<6xi8>
  %remui = arith.remui %a, %b : vector<6xi8>
  vector.print %remui : vector<6xi8>
  %andi = arith.andi %a, %b : vector<6xi8>
  vector.print %andi : vector<6xi8>
  %ori = arith.ori %a, %b : vector<6xi8>
  vector.print %ori : vector<6xi8>
  %xori = arith.xori %a, %b : vector<6xi8>
  vector.print %xori : vector<6xi8>
  %maxsi = arith.maxsi %a, %b : vector<6xi8>
  vector.print %maxsi : vector<6xi8>
  %maxui = arith.maxui %a, %b : vector<6xi8>
  vector.print %maxui : vector<6xi8>
  %minsi = arith.minsi %a, %b : vector<6xi8>
  vector.print %minsi : vector<6xi8>
  %minui = arith.minui %a, %b : vector<6xi8>
  vector.print %minui : vector<6xi8>
  %absi = math.absi %a : vector<6xi8>
  vector.print %absi : vector<6xi8>
  %ctlz = math.ctlz %a : vector<6xi8>
  vector.print %ctlz : vector<6xi8>
  %cttz = math.cttz %a : vector<6xi8>
  vector.print %cttz : vector<6xi8>
  %ctpop = math.ctpop %a : vector<6xi8>
  vector.print %ctpop : vector<6xi8>
  %eq = arith.cmpi eq, %a, %b : vector<6xi8>
  vector.print %eq : vector<6xi1>
  %ne = arith.cmpi ne, %a, %b : vector<6xi8>
  vector.print %ne : vector<6xi1>
  %slt = arith.cmpi slt, %a, %b : vector<6xi8>
  vector.print %slt : vector<6xi1>
  %sle = arith.cmpi sle, %a, %b : vector<6xi8>
  vector.print %sle : vector<6xi1>
  %sgt = arith.cmpi sgt, %a, %b : vector<6xi8>
  vector.print %sgt : vector<6xi1>
  %sge = arith.cmpi sge, %a, %b : vector<6xi8>
  vector.print %sge : vector<6xi1>
  %ult = arith.cmpi ult, %a, %b : vector<6xi8>
  vector.print %ult : vector<6xi1>
  %ule = arith.cmpi ule, %a, %b : vector<6xi8>
  vector.print %ule : vector<6xi1>
  %ugt = arith.cmpi ugt, %a, %b : vector<6xi8>
  vector.print %ugt : vector<6xi1>
  %uge = arith.cmpi uge, %a, %b : vector<6xi8>
  vector.print %uge : vector<6xi1>
  %by = arith.constant dense<[0, 1, 2, 3, 6, 7]> : vector<6xi8>
  %left = arith.shli %a, %by : vector<6xi8>
  vector.print %left : vector<6xi8>
  %signed = arith.shrsi %a, %by : vector<6xi8>
  vector.print %signed : vector<6xi8>
  %unsigned = arith.shrui %a, %by : vector<6xi8>
  vector.print %unsigned : vector<6xi8>
  %sum, %carry = arith.addui_extended %a, %b : vector<6xi8>, vector<6xi1>
  vector.print %carry : vector<6xi1>
  %low, %high = arith.mulsi_extended %a, %b : vector<6xi8>
  vector.print %high : vector<6xi8>
  %ulow, %uhigh = arith.mului_extended %a, %b : vector<6xi8>
  vector.print %uhigh : vector<6xi8>
  %narrow = arith.trunci %a : vector<6xi8> to vector<6xi3>
  %wide = arith.extsi %narrow : vector<6xi3> to vector<6xi32>
  vector.print %wide : vector<6xi32>
  %float = arith.uitofp %a : vector<6xi8> to vector<6xf32>
  vector.print %float : vector<6xf32>
  return
}

func.func @main() {
  %a = arith.constant dense<[-128, -7, 7, 127, 0, -1]> : vector<6xi8>
  %b = arith.constant dense<[3, 2, -2, 127, 5, -128]> : vector<6xi8>
  call @show(%a, %b) : (vector<6xi8>, vector<6xi8>) -> ()
  return
}

// CHECK: ( -125, -5, 5, -2, 5, 127 )
// CHECK-NEXT: ( 125, -9, 9, 0, -5, 127 )
// CHECK-NEXT: ( -128, -14, -14, 1, 0, -128 )
// CHECK-NEXT: ( -42, -3, -3, 1, 0, 0 )
// CHECK-NEXT: ( 42, 124, 0, 1, 0, 1 )
// CHECK-NEXT: ( -42, -3, -3, 1, 0, 1 )
// CHECK-NEXT: ( 43, 125, 1, 1, 0, 2 )
// CHECK-NEXT: ( -43, -4, -4, 1, 0, 0 )
// CHECK-NEXT: ( -2, -1, 1, 0, 0, -1 )
// CHECK-NEXT: ( 2, 1, 7, 0, 0, 127 )
// CHECK-NEXT: ( 0, 0, 6, 127, 0, -128 )
// CHECK-NEXT: ( -125, -5, -1, 127, 5, -1 )
// CHECK-NEXT: ( -125, -5, -7, 0, 5, 127 )
// CHECK-NEXT: ( 3, 2, 7, 127, 5, -1 )
// CHECK-NEXT: ( -128, -7, -2, 127, 5, -1 )
// CHECK-NEXT: ( -128, -7, -2, 127, 0, -128 )
// CHECK-NEXT: ( 3, 2, 7, 127, 0, -128 )
// CHECK-NEXT: ( -128, 7, 7, 127, 0, 1 )
// CHECK-NEXT: ( 0, 0, 5, 1, 8, 0 )
// CHECK-NEXT: ( 7, 0, 0, 0, 8, 0 )
// CHECK-NEXT: ( 1, 6, 3, 7, 0, 8 )
// CHECK-NEXT: ( 0, 0, 0, 1, 0, 0 )
// CHECK-NEXT: ( 1, 1, 1, 0, 1, 1 )
// CHECK-NEXT: ( 1, 1, 0, 0, 1, 0 )
// CHECK-NEXT: ( 1, 1, 0, 1, 1, 0 )
// CHECK-NEXT: ( 0, 0, 1, 0, 0, 1 )
// CHECK-NEXT: ( 0, 0, 1, 1, 0, 1 )
// CHECK-NEXT: ( 0, 0, 1, 0, 1, 0 )
// CHECK-NEXT: ( 0, 0, 1, 1, 1, 0 )
// CHECK-NEXT: ( 1, 1, 0, 0, 0, 1 )
// CHECK-NEXT: ( 1, 1, 0, 1, 0, 1 )
// CHECK-NEXT: ( -128, -14, 28, -8, 0, -128 )
// CHECK-NEXT: ( -128, -4, 1, 15, 0, -1 )
// CHECK-NEXT: ( -128, 124, 1, 15, 0, 1 )
// CHECK-NEXT: ( 0, 0, 1, 0, 0, 1 )
// CHECK-NEXT: ( -2, -1, -1, 63, 0, 0 )
// CHECK-NEXT: ( 1, 1, 6, 63, 0, 127 )
// CHECK-NEXT: ( 0, 1, -1, -1, 0, -1 )
// CHECK-NEXT: ( 128, 249, 7, 127, 0, 255 )
