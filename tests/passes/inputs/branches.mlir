func.func private @magnitude(%x: f32) -> f32 {
  %limit = arith.constant 0.25 : f32
  %below = arith.cmpf olt, %x, %limit : f32
  cf.cond_br %below, ^flip, ^keep
^flip:
  %y = arith.negf %x : f32
  return %y : f32
^keep:
  return %x : f32
}
func.func private @twice(%x: f32, %y: f32) -> f32 {
  %a = call @magnitude(%x) : (f32) -> f32
  %d = arith.subf %y, %a : f32
  %b = call @magnitude(%d) : (f32) -> f32
  %s = arith.addf %a, %b : f32
  return %s : f32
}
func.func @main() -> f32 {
  %x = arith.constant -2.0 : f32
  %y = arith.constant 7.0 : f32
  %s = call @twice(%x, %y) : (f32, f32) -> f32
  return %s : f32
}
