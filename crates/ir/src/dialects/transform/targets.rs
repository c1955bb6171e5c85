//! The steps for particular targets and outside tools, from `transform.gpu` to `transform.smt`.

use super::Failures;
use super::handles::*;
use super::verify_steps;
use crate::define::fields::*;

ops! {
    /// Looks up a fact about the target.
    DltiQuery = "transform.dlti.query" {
        operands { target: One(OP_HANDLE) }
        attrs { keys: AttrList }
        results { associated_attr: One(PARAM) }
        traits [Step]
        with { format: "$keys `at` $target attr-dict `:` functional-type(operands, results)" }
    }

    /// Maps an `scf.forall` to GPU blocks.
    GpuMapForallToBlocks = "transform.gpu.map_forall_to_blocks" {
        operands { target: One(OP_HANDLE) }
        defaults { grid_dims: I64Array = &[] }
        flags { generate_gpu_launch }
        results { result: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target (`generate_gpu_launch` $generate_gpu_launch^)? (`grid_dims` `=` \
                     $grid_dims^)? attr-dict `:` functional-type($target, $result)",
            verify: verify_steps::map_forall_to_blocks,
        }
    }

    /// Maps nested `scf.forall` ops to GPU threads.
    GpuMapNestedForallToThreads = "transform.gpu.map_nested_forall_to_threads" {
        operands { target: One(OP_HANDLE) }
        defaults {
            block_dims: Stored<I64Array> = &[], sync_after_distribute: Stored<Bool> = true,
            warp_size: Stored<I64> = 32,
        }
        results { result: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target `block_dims` `=` $block_dims (`sync_after_distribute` `=` \
                     $sync_after_distribute^)? (`warp_size` `=` $warp_size^)? attr-dict `:` \
                     functional-type($target, $result)",
        }
    }

    /// Finds ops by an IRDL description.
    IrdlCollectMatching = "transform.irdl.collect_matching" {
        operands { root: One(OP_HANDLE) }
        results { matched: One(OP_HANDLE) }
        regions { body: One }
        traits [NoTerminator, SymbolTable, Step, OneBlock]
        with {
            format: "`in` $root `:` functional-type(operands, results) attr-dict-with-keyword \
                     regions",
        }
    }

    /// Makes copies to shared memory asynchronous.
    NvgpuCreateAsyncGroups = "transform.nvgpu.create_async_groups" {
        operands { target: One(OP_HANDLE) }
        flags { bypass_l1 }
        results { result: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Overlaps copies to shared memory with computation.
    NvgpuPipelineSharedMemoryCopies = "transform.nvgpu.pipeline_shared_memory_copies" {
        operands { for_op: One(OP_HANDLE) }
        attrs { depth: I64 }
        defaults { failure_propagation_mode: Stored<Failures> = Failures::Suppress }
        flags { peel_epilogue }
        results { result: One(OP_HANDLE) }
        traits [Step, Consumes(&["for_op"])]
        with {
            format: "`failures` `(` $failure_propagation_mode `)` $for_op attr-dict `:` \
                     functional-type(operands, results)",
        }
    }

    /// Copies with the tensor memory accelerator.
    NvgpuRewriteCopyAsTma = "transform.nvgpu.rewrite_copy_as_tma" {
        operands { target: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Multiplies matrices on tensor cores.
    NvgpuRewriteMatmulAsMmaSync = "transform.nvgpu.rewrite_matmul_as_mma_sync" {
        operands { target: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// States constraints on parameters for a solver.
    SmtConstrainParams = "transform.smt.constrain_params" {
        operands { params: Many(PARAM) }
        results { results: Many(PARAM) }
        regions { body: One }
        traits [Step, OneBlock]
        with { format: "`(` $params `)` attr-dict `:` functional-type(operands, results) $body" }
    }

    /// Succeeds if an op has a sparse operand or result.
    SparseTensorMatchSparseInout = "transform.sparse_tensor.match.sparse_inout" {
        operands { target: One(OP_HANDLE) }
        results { result: One(OP_HANDLE) }
        traits [Matcher, Step]
        with {
            format: "$target attr-dict `:` custom<StrictSemiFunctionType>(type($target), \
                     type($result))",
        }
    }

    /// A named choice between regions, for a tuner to make.
    TuneAlternatives = "transform.tune.alternatives" {
        operands { selected_region_param: Optional(PARAM) }
        attrs { name: Str }
        options { selected_region_attr: AnyAttr }
        results { results: Many(HANDLE_OR_PARAM) }
        regions { alternatives: Many }
        traits [NoRegionArguments, Step, EndsWith("transform.yield"), OneBlock]
        with {
            format: "`<` $name `>` (`selected_region` `=` \
                     custom<AlternativesOpSelectedRegion>($selected_region_attr, \
                     $selected_region_param)^)? attr-dict-with-keyword (`:` \
                     type($selected_region_param)^)? (`->` type($results)^)? regions",
            verify: verify_steps::tune_alternatives,
        }
    }

    /// A named choice between values, for a tuner to make.
    TuneKnob = "transform.tune.knob" {
        attrs { name: Str, options: AnyAttr }
        options { selected: AnyAttr }
        results { result: One(PARAM) }
        traits [Step]
        with {
            format: "`<` $name `>` (`=` $selected^ `from`)? `options` `=` $options attr-dict `->` \
                     type(results)",
            verify: verify_steps::knob,
        }
    }

    /// Changes the layout of a value on an Intel GPU.
    XegpuConvertLayout = "transform.xegpu.convert_layout" {
        operands {
            target: One(VALUE_HANDLE), input_sg_layout: Many(OP_HANDLE_OR_PARAM),
            input_sg_data: Many(OP_HANDLE_OR_PARAM), input_inst_data: Many(OP_HANDLE_OR_PARAM),
            target_sg_layout: Many(OP_HANDLE_OR_PARAM), target_sg_data: Many(OP_HANDLE_OR_PARAM),
            target_inst_data: Many(OP_HANDLE_OR_PARAM),
        }
        defaults {
            static_input_sg_layout: I64Array = &[], static_input_sg_data: I64Array = &[],
            static_input_inst_data: I64Array = &[], static_target_sg_layout: I64Array = &[],
            static_target_sg_data: I64Array = &[], static_target_inst_data: I64Array = &[],
        }
        results { new_convert_op as "newConvertOp": One(OP_HANDLE) }
        traits [Step]
        with {
            format: "$target `input_sg_layout` `=` custom<DynamicIndexList>($input_sg_layout, \
                     $static_input_sg_layout) `input_sg_data` `=` \
                     custom<DynamicIndexList>($input_sg_data, $static_input_sg_data) \
                     (`input_inst_data` `=` custom<DynamicIndexList>($input_inst_data, \
                     $static_input_inst_data)^)? `target_sg_layout` `=` \
                     custom<DynamicIndexList>($target_sg_layout, $static_target_sg_layout) \
                     `target_sg_data` `=` custom<DynamicIndexList>($target_sg_data, \
                     $static_target_sg_data) (`target_inst_data` `=` \
                     custom<DynamicIndexList>($target_inst_data, $static_target_inst_data)^)? \
                     attr-dict `:` functional-type(operands, results)",
        }
    }

    /// The tensor descriptor behind a value.
    XegpuGetDescOp = "transform.xegpu.get_desc_op" {
        operands { target: One(VALUE_HANDLE) }
        results { desc_handle as "descHandle": One(OP_HANDLE) }
        traits [Step]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Prefetches the tiles of later iterations.
    XegpuInsertPrefetch = "transform.xegpu.insert_prefetch" {
        operands { target: One(VALUE_HANDLE), dynamic_nb_prefetch: Optional(OP_HANDLE_OR_PARAM) }
        defaults { static_nb_prefetch: I64 = 1 }
        results { desc_op: One(OP_HANDLE) }
        traits [Step]
        with {
            format: "$target `nb_prefetch` `=` ($dynamic_nb_prefetch^):($static_nb_prefetch)? \
                     attr-dict `:` functional-type(operands, results)",
        }
    }

    /// Sets the layout of a tensor descriptor.
    XegpuSetDescLayout = "transform.xegpu.set_desc_layout" {
        operands {
            target: One(OP_HANDLE), sg_layout: Many(OP_HANDLE_OR_PARAM),
            sg_data: Many(OP_HANDLE_OR_PARAM), inst_data: Many(OP_HANDLE_OR_PARAM),
        }
        defaults {
            static_sg_layout: I64Array = &[], static_sg_data: I64Array = &[],
            static_inst_data: I64Array = &[], slice_dims: I64Array = &[],
        }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target `sg_layout` `=` custom<DynamicIndexList>($sg_layout, \
                     $static_sg_layout) `sg_data` `=` custom<DynamicIndexList>($sg_data, \
                     $static_sg_data) (`inst_data` `=` custom<DynamicIndexList>($inst_data, \
                     $static_inst_data)^)? (`slice_dims` `=` $slice_dims^)? attr-dict `:` \
                     functional-type(operands, results)",
        }
    }

    /// Sets the thread counts of a launch.
    XegpuSetGpuLaunchThreads = "transform.xegpu.set_gpu_launch_threads" {
        operands { target: One(OP_HANDLE), threads: Many(OP_HANDLE_OR_PARAM) }
        defaults { static_threads: I64Array = &[] }
        traits [Step]
        with {
            format: "$target `threads` `=` custom<DynamicIndexList>($threads, $static_threads) \
                     attr-dict `:` type(operands)",
        }
    }

    /// Sets the layout of an operand or result.
    XegpuSetOpLayoutAttr = "transform.xegpu.set_op_layout_attr" {
        operands {
            target: One(OP_HANDLE), sg_layout: Many(OP_HANDLE_OR_PARAM),
            sg_data: Many(OP_HANDLE_OR_PARAM), inst_data: Many(OP_HANDLE_OR_PARAM),
        }
        defaults {
            index: I64 = 0, static_sg_layout: I64Array = &[], static_sg_data: I64Array = &[],
            static_inst_data: I64Array = &[], slice_dims: I64Array = &[],
        }
        flags { result }
        traits [Step]
        with {
            format: "$target (`result` $result^)? (`index` `=` $index^)? `sg_layout` `=` \
                     custom<DynamicIndexList>($sg_layout, $static_sg_layout) `sg_data` `=` \
                     custom<DynamicIndexList>($sg_data, $static_sg_data) (`inst_data` `=` \
                     custom<DynamicIndexList>($inst_data, $static_inst_data)^)? (`slice_dims` `=` \
                     $slice_dims^)? attr-dict `:` type(operands)",
        }
    }
}
