//! The numbers of the format.

pub const MAGIC: &[u8] = b"ML\xefR";

/// The newest version of the format. All earlier ones are read and written too.
pub const NEWEST_VERSION: u64 = 6;

/// Fills the gap before aligned data.
pub const PADDING: u8 = 0xCB;

/// The version that brought each feature.
pub mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    /// The regions of an isolated op are a section of their own.
    pub const REGION_SECTIONS: u64 = 2;
    pub const USE_ORDERS: u64 = 3;
    pub const OPTIONAL_ARGUMENT_LOCATIONS: u64 = 4;
    pub const OP_NAME_COUNT: u64 = 4;
    /// Before, properties were entries of the attribute dictionary.
    pub const PROPERTIES: u64 = 5;
    /// Before, the lengths of the operand groups were an attribute.
    pub const INLINE_SEGMENTS: u64 = 6;
}

pub mod section {
    pub const STRINGS: u8 = 0;
    pub const DIALECTS: u8 = 1;
    pub const ENTRIES: u8 = 2;
    pub const ENTRY_SIZES: u8 = 3;
    pub const OPS: u8 = 4;
    pub const RESOURCES: u8 = 5;
    pub const RESOURCE_SIZES: u8 = 6;
    pub const DIALECT_VERSION: u8 = 7;
    pub const PROPERTIES: u8 = 8;

    /// Set in a section's number if an alignment follows its length.
    pub const IS_ALIGNED: u8 = 0x80;

    /// By number, for messages.
    pub const NAMES: [&str; 9] = [
        "string",
        "dialect",
        "attribute and type",
        "attribute and type offset",
        "IR",
        "resource",
        "resource offset",
        "dialect version",
        "properties",
    ];
}

/// The bits that say which parts an op has.
pub mod has {
    pub const ATTRIBUTES: u8 = 1;
    pub const RESULTS: u8 = 2;
    pub const OPERANDS: u8 = 4;
    pub const SUCCESSORS: u8 = 8;
    pub const REGIONS: u8 = 16;
    pub const USE_ORDERS: u8 = 32;
    pub const PROPERTIES: u8 = 64;
}

/// The kind of resource that holds bytes. The others hold a flag or a string.
pub const BLOB_RESOURCE: u8 = 0;

/// What starts each attribute of the builtin dialect.
pub mod attr {
    pub const ARRAY: u64 = 0;
    pub const DICTIONARY: u64 = 1;
    pub const STRING: u64 = 2;
    pub const TYPED_STRING: u64 = 3;
    pub const FLAT_SYMBOL: u64 = 4;
    pub const SYMBOL: u64 = 5;
    pub const TYPE: u64 = 6;
    pub const UNIT: u64 = 7;
    pub const INTEGER: u64 = 8;
    pub const FLOAT: u64 = 9;
    pub const CALL_SITE: u64 = 10;
    pub const FILE_POINT: u64 = 11;
    pub const FUSED: u64 = 12;
    pub const FUSED_WITH_METADATA: u64 = 13;
    pub const NAMED_LOCATION: u64 = 14;
    pub const UNKNOWN_LOCATION: u64 = 15;
    pub const DENSE_RESOURCE: u64 = 16;
    pub const DENSE_ARRAY: u64 = 17;
    pub const DENSE: u64 = 18;
    pub const DENSE_STRINGS: u64 = 19;
    pub const SPARSE: u64 = 20;
    pub const DISTINCT: u64 = 21;
    pub const FILE_RANGE: u64 = 22;
    // MLIR 22 holds the following as text.
    pub const AFFINE_MAP: u64 = 23;
    pub const INTEGER_SET: u64 = 24;
    pub const STRIDED: u64 = 25;
}

/// What starts each type of the builtin dialect.
pub mod ty {
    use tilewright_ir::Signedness;

    pub const INTEGER: u64 = 0;
    pub const INDEX: u64 = 1;
    pub const FUNCTION: u64 = 2;
    pub const COMPLEX: u64 = 9;
    pub const MEMREF: u64 = 10;
    pub const MEMREF_IN_SPACE: u64 = 11;
    pub const NONE: u64 = 12;
    pub const TENSOR: u64 = 13;
    pub const ENCODED_TENSOR: u64 = 14;
    pub const TUPLE: u64 = 15;
    pub const UNRANKED_MEMREF: u64 = 16;
    pub const UNRANKED_MEMREF_IN_SPACE: u64 = 17;
    pub const UNRANKED_TENSOR: u64 = 18;
    pub const VECTOR: u64 = 19;
    pub const SCALABLE_VECTOR: u64 = 20;

    /// By the two bits that follow an integer type's width.
    pub const SIGNEDNESS: [Signedness; 3] =
        [Signedness::Signless, Signedness::Signed, Signedness::Unsigned];

    pub const FLOATS: [(u64, &str); 6] =
        [(3, "bf16"), (4, "f16"), (5, "f32"), (6, "f64"), (7, "f80"), (8, "f128")];

    /// The types without parameters that MLIR 22 holds as text, or lacks.
    #[rustfmt::skip]
    pub const NEWER: [(u64, &str); 14] = [
        (21, "tf32"), (22, "f8E5M2"), (23, "f8E4M3"), (24, "f8E4M3FN"), (25, "f8E5M2FNUZ"),
        (26, "f8E4M3FNUZ"), (27, "f8E4M3B11FNUZ"), (28, "f8E3M4"), (29, "f4E2M1FN"), (30, "f6E2M3FN"),
        (31, "f6E3M2FN"), (32, "f8E8M0FNU"), (33, "token"), (35, "mxi8"),
    ];
}
