// RUN: tilewright opt --split-input-file --verify-diagnostics %s

func.func @too_few(%a: vector<16xi8>, %w: vector<8xi32>) -> vector<8xi32> {
  // expected-error @below {{the factors of 'vector<8xi32>' must be 'vector<32xi8>'}}
  %r = x86vector.avx.dot.i8 %w, %a, %a : vector<16xi8> -> vector<8xi32>
  return %r : vector<8xi32>
}

// -----

func.func @no_dot(%a: vector<8xf32>) -> vector<8xf32> {
  // expected-error @below {{x86vector.avx.rsqrt}}
  %r = x86vector.avx.rsqrt %a : vector<8xf32>
  return %r : vector<8xf32>
}
