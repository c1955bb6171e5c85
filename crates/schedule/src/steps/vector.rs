//! Vectorization, and the pattern sets on vectors.

steps! {}

pattern_sets! {}
