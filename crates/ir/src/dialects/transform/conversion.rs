//! The sets of `transform.apply_conversion_patterns`, and its type converters.

use crate::define::fields::*;

ops! {
    /// Converts one dialect to LLVM.
    DialectToLlvm = "transform.apply_conversion_patterns.dialect_to_llvm" {
        attrs { dialect_name: Str }
        traits [ConversionSet]
        with { format: "$dialect_name attr-dict" }
    }

    /// Converts `func` to LLVM.
    FuncFuncToLlvm = "transform.apply_conversion_patterns.func.func_to_llvm" {
        traits [ConversionSet]
        with { format: "attr-dict" }
    }

    /// Converts subgroup reductions to NVVM.
    GpuGpuSubgroupReduceToNvvm = "transform.apply_conversion_patterns.gpu.gpu_subgroup_reduce_to_nvvm" {
        traits [ConversionSet]
        with { format: "attr-dict" }
    }

    /// Converts `gpu` to NVVM.
    GpuGpuToNvvm = "transform.apply_conversion_patterns.gpu.gpu_to_nvvm" {
        defaults { benefit: Stored<I16> = 1 }
        traits [ConversionSet]
        with { format: "attr-dict" }
    }

    /// Converts `gpu` to ROCDL.
    GpuGpuToRocdl = "transform.apply_conversion_patterns.gpu.gpu_to_rocdl" {
        attrs { chipset: Str }
        traits [ConversionSet]
        with { format: "`chipset` `=` $chipset attr-dict" }
    }

    /// Converts warp matrix ops to NVVM.
    GpuGpuWmmaToNvvm = "transform.apply_conversion_patterns.gpu.gpu_wmma_to_nvvm" {
        traits [ConversionSet]
        with { format: "attr-dict" }
    }

    /// Says how buffer types convert to LLVM.
    MemrefMemrefToLlvmTypeConverter = "transform.apply_conversion_patterns.memref.memref_to_llvm_type_converter" {
        defaults {
            use_aligned_alloc: Bool = false, index_bitwidth: I64 = 64,
            use_generic_functions: Bool = false, use_bare_ptr_call_conv: Bool = false,
        }
        options { data_layout: Str }
        traits [TypeConverter]
        with { format: "attr-dict" }
    }

    /// Converts `nvgpu` to NVVM.
    NvgpuNvgpuToNvvm = "transform.apply_conversion_patterns.nvgpu.nvgpu_to_nvvm" {
        traits [ConversionSet]
        with { format: "attr-dict" }
    }

    /// Converts `scf` to `cf`.
    ScfScfToControlFlow = "transform.apply_conversion_patterns.scf.scf_to_control_flow" {
        traits [ConversionSet]
        with { format: "attr-dict" }
    }

    /// Converts the types that `scf` ops carry.
    ScfStructuralConversions = "transform.apply_conversion_patterns.scf.structural_conversions" {
        traits [ConversionSet]
        with { format: "attr-dict" }
    }

    /// Converts `vector` to LLVM.
    VectorVectorToLlvm = "transform.apply_conversion_patterns.vector.vector_to_llvm" {
        defaults {
            reassociate_fp_reductions: Stored<Bool> = false,
            force_32bit_vector_indices: Stored<Bool> = true,
            use_vector_alignment: Stored<Bool> = false,
        }
        traits [ConversionSet]
        with { format: "attr-dict" }
    }

    /// Lets a conversion cast between tensor shapes.
    TensorCastShapeDynamicDims = "transform.type_conversion.tensor.cast_shape_dynamic_dims" {
        flags { ignore_dynamic_info }
        traits [TypeConverter]
        with { format: "(`ignore_dynamic_info` $ignore_dynamic_info^)? attr-dict" }
    }
}
