// Loops, branches, calls and buffers that outlive their block.
// EXEC: @parallel_sum @nested_parallel @branches @recursion @fresh_buffer_each_trip @huge_alloca @scalars

func.func @parallel_sum(%x: memref<?x?xi32>) -> i32 {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %three = arith.constant 3 : index
  %start = arith.constant 5 : i32
  %rows = memref.dim %x, %zero : memref<?x?xi32>
  %columns = memref.dim %x, %one : memref<?x?xi32>
  %sum = scf.parallel (%i, %j) = (%zero, %one) to (%rows, %columns) step (%one, %three) init (%start) -> i32 {
    %term = memref.load %x[%i, %j] : memref<?x?xi32>
    scf.reduce(%term : i32) {
    ^bb0(%a: i32, %b: i32):
      %next = arith.addi %a, %b : i32
      scf.reduce.return %next : i32
    }
  }
  return %sum : i32
}

func.func @nested_parallel(%x: memref<11x7x5xindex>) {
  scf.forall (%i, %j) = (1, 0) to (11, 7) step (3, 2) {
    %scratch = memref.alloc() : memref<5xindex>
    scf.forall (%k) in (5) {
      %code = affine.apply affine_map<(i, j, k) -> (i * 100 + j * 10 + k)>(%i, %j, %k)
      memref.store %code, %scratch[%k] : memref<5xindex>
    }
    %row = memref.subview %x[%i, %j, 0] [1, 1, 5] [1, 1, 1] : memref<11x7x5xindex> to memref<5xindex, strided<[1], offset: ?>>
    memref.copy %scratch, %row : memref<5xindex> to memref<5xindex, strided<[1], offset: ?>>
    memref.dealloc %scratch : memref<5xindex>
  }
  return
}

func.func @branches(%n: i32) -> i32 {
  %one = arith.constant 1 : i32
  %limit = arith.constant 50 : i32
  cf.br ^test(%n : i32)
^test(%value: i32):
  %small = arith.cmpi slt, %value, %limit : i32
  cf.cond_br %small, ^grow, ^done(%value : i32)
^grow:
  %doubled = arith.addi %value, %value : i32
  %next = arith.addi %doubled, %one : i32
  cf.switch %value : i32, [default: ^test(%next : i32), 3: ^test(%doubled : i32), 7: ^test(%doubled : i32)]
^done(%result: i32):
  return %result : i32
}

func.func @recursion(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %limit = arith.constant 12 : i64
  %is_last = arith.cmpi sge, %n, %limit : i64
  %product = scf.if %is_last -> i64 {
    scf.yield %n : i64
  } else {
    %next = arith.addi %n, %one : i64
    %rest = func.call @recursion(%next) : (i64) -> i64
    %both = arith.muli %n, %rest : i64
    scf.yield %both : i64
  }
  return %product : i64
}

func.func @fresh_buffer_each_trip(%x: memref<9xf32>) -> memref<9xf32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %four = arith.constant 4 : index
  %last = scf.for %i = %zero to %four step %one iter_args(%old = %x) -> memref<9xf32> {
    %new = memref.alloc() : memref<9xf32>
    linalg.exp ins(%x : memref<9xf32>) outs(%new : memref<9xf32>)
    linalg.add ins(%old, %new : memref<9xf32>, memref<9xf32>) outs(%new : memref<9xf32>)
    scf.yield %new : memref<9xf32>
  }
  return %last : memref<9xf32>
}

func.func @huge_alloca(%x: f32, %i: index) -> f32 {
  %far = affine.apply affine_map<(i) -> (i * 1000000)>(%i)
  %buffer = memref.alloca() : memref<4000000xf32>
  memref.store %x, %buffer[%far] : memref<4000000xf32>
  memref.store %x, %buffer[%i] : memref<4000000xf32>
  %y = memref.load %buffer[%far] : memref<4000000xf32>
  return %y : f32
}

func.func @scalars(%a: i7, %b: i7, %x: bf16, %y: f16) -> (i7, i7, i7, i7, i1, bf16, f16) {
  %far = arith.constant -61 : i7
  %shifted = arith.addi %a, %far : i7
  %floor = arith.floordivsi %shifted, %b : i7
  %ceil = arith.ceildivui %shifted, %b : i7
  %power = math.ipowi %shifted, %b : i7
  %low, %high = arith.mulsi_extended %shifted, %far : i7
  %sum, %carry = arith.addui_extended %shifted, %far : i7, i1
  %square = arith.mulf %x, %x : bf16
  %sine = math.sin %y : f16
  return %floor, %ceil, %power, %high, %carry, %square, %sine : i7, i7, i7, i7, i1, bf16, f16
}
