; What Linux says that an AArch64 or RISC-V CPU offers.

declare i64 @getauxval(i64)

define internal i1 @tw_has_capability(i64 %entry, i64 %bit) nounwind {
  %word = call i64 @getauxval(i64 %entry)
  %shifted = lshr i64 %word, %bit
  %has = trunc i64 %shifted to i1
  ret i1 %has
}
