// A buffer goes on the stack if it is small, and nothing frees or keeps it, also through a view or a loop.
// RUN: tilewright opt --promote-buffers-to-stack %s | FileCheck %s
// RUN: tilewright opt --promote-buffers-to-stack=max-alloc-size-in-bytes=2000 %s | FileCheck %s --check-prefix=LARGER

// CHECK: memref.alloca() {alignment = 64 : i64} : memref<256xf32>
// CHECK-NEXT: memref.alloc() : memref<257xf32>
// CHECK-NEXT: memref.alloc(%arg0)
// CHECK-NEXT: memref.alloc() : memref<1xf32>
// CHECK-NEXT: memref.alloc() : memref<2xf32>
// CHECK-NEXT: memref.alloc() : memref<3xf32>
// LARGER: memref.alloca() : memref<257xf32>
func.func @buffers(%n: index, %keeper: memref<memref<3xf32>>) -> memref<2xf32> {
  %small = memref.alloc() {alignment = 64} : memref<256xf32>
  %large = memref.alloc() : memref<257xf32>
  %open = memref.alloc(%n) : memref<?xf32>
  %freed = memref.alloc() : memref<1xf32>
  %returned = memref.alloc() : memref<2xf32>
  %kept = memref.alloc() : memref<3xf32>
  %view = memref.cast %freed : memref<1xf32> to memref<?xf32>
  memref.dealloc %view : memref<?xf32>
  memref.store %kept, %keeper[] : memref<memref<3xf32>>
  %carried = scf.for %i = %n to %n step %n iter_args(%m = %returned) -> memref<2xf32> {
    scf.yield %m : memref<2xf32>
  }
  return %carried : memref<2xf32>
}
