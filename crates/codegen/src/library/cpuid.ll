; What an x86-64 CPU offers.

define internal <4 x i32> @tw_cpuid(i32 %leaf, i32 %subleaf) nounwind {
  %all = call { i32, i32, i32, i32 } asm "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 %leaf, i32 %subleaf)
  %words.at = alloca <4 x i32>
  store { i32, i32, i32, i32 } %all, ptr %words.at
  %words = load <4 x i32>, ptr %words.at
  ret <4 x i32> %words
}

; The first leaf of each range names the last one. Those past it hold anything.
define internal i1 @tw_has_cpuid(i32 %leaf, i32 %subleaf, i32 %register, i32 %bit) nounwind {
  %first_leaf = and i32 %leaf, -2147483648
  %range = call <4 x i32> @tw_cpuid(i32 %first_leaf, i32 0)
  %last_leaf = extractelement <4 x i32> %range, i32 0
  %exists = icmp ule i32 %leaf, %last_leaf
  %words = call <4 x i32> @tw_cpuid(i32 %leaf, i32 %subleaf)
  %word = extractelement <4 x i32> %words, i32 %register
  %shifted = lshr i32 %word, %bit
  %is_set = trunc i32 %shifted to i1
  %has = and i1 %exists, %is_set
  ret i1 %has
}

; Whether the system saves these registers. `xgetbv` itself needs OSXSAVE.
define internal i1 @tw_saves(i32 %mask) nounwind {
  %may_ask = call i1 @tw_has_cpuid(i32 1, i32 0, i32 2, i32 27)
  br i1 %may_ask, label %ask, label %no
ask:
  %saved = call i32 asm sideeffect "xgetbv", "={ax},{cx},~{dx}"(i32 0)
  %wanted = and i32 %saved, %mask
  %saves = icmp eq i32 %wanted, %mask
  ret i1 %saves
no:
  ret i1 false
}
