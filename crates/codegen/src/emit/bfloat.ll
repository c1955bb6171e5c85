; Rounds to nearest, ties to even. A NaN stays a NaN.
define weak hidden bfloat @__truncsfbf2(float %x) #0 {
  %bits = bitcast float %x to i32
  %high = lshr i32 %bits, 16
  %odd = and i32 %high, 1
  %bias = add i32 %odd, 32767
  %biased = add i32 %bits, %bias
  %rounded = lshr i32 %biased, 16
  %quiet = or i32 %high, 64
  %is_nan = fcmp uno float %x, %x
  %chosen = select i1 %is_nan, i32 %quiet, i32 %rounded
  %narrow = trunc i32 %chosen to i16
  %result = bitcast i16 %narrow to bfloat
  ret bfloat %result
}

; Goes through the float whose last bit says "inexact", so that the value is rounded only once.
define weak hidden bfloat @__truncdfbf2(double %x) #0 {
  %near = fptrunc double %x to float
  %back = fpext float %near to double
  %inexact = fcmp one double %back, %x
  %back_bits = bitcast double %back to i64
  %x_bits = bitcast double %x to i64
  %outwards = icmp ugt i64 %back_bits, %x_bits
  %step = zext i1 %outwards to i32
  %near_bits = bitcast float %near to i32
  %inwards = sub i32 %near_bits, %step
  %sticky = or i32 %inwards, 1
  %chosen = select i1 %inexact, i32 %sticky, i32 %near_bits
  %float = bitcast i32 %chosen to float
  %result = call bfloat @__truncsfbf2(float %float)
  ret bfloat %result
}
