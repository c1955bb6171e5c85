//! Bufferization, and the steps on memrefs.

steps! {}

pattern_sets! {}
