//! The pattern sets on linalg, tensors, loops and memrefs.

use tilewright_ir::dialects::transform::patterns;
use tilewright_transforms::simplify;

pattern_sets! {
    patterns::Canonicalization => |_, _| simplify::canonical_patterns().to_vec(),
}
