//! The named structured ops that differ only in loops, maps and body.
//!
//! A row's first string has a letter for each loop, in upper case for a reduction. The second gives
//! each operand's index by those letters. `(hY)` is a sliding window: `h * stride + Y * dilation`.

use super::body::{self, Body};
use super::{ElementwiseKind, syntax, verify};
use crate::define::fields::*;
use crate::interfaces::{Indexing, StructuredDef};

macro_rules! families {
    (
        elementwise { $(#[doc = $ed:literal] $e:ident = $en:literal, $kind:ident;)* }
        plain { $(#[doc = $pd:literal] $p:ident = $pn:literal, $pl:literal, $pm:literal, $pb:expr;)* }
        windowed { $(#[doc = $wd:literal] $w:ident = $wn:literal, $wl:literal, $wm:literal, $wb:expr;)* }
    ) => { ops! {
        $(#[doc = $ed] $e = $en {
            operands { inputs: Many(ANY), outputs: Many(SHAPED) }
            results { result_tensors: Many(TENSOR) }
            regions { region: One }
            traits [PureOnTensors, OneBlock, EndsWith("linalg.yield")]
            with {
                custom: &syntax::NAMED,
                verify: verify::structured,
                structured: &StructuredDef::new(Indexing::Identity, Body::Function(ElementwiseKind::$kind)),
            }
        })*
        $(#[doc = $pd] $p = $pn {
            operands { inputs: Many(ANY), outputs: Many(SHAPED) }
            results { result_tensors: Many(TENSOR) }
            regions { region: One }
            traits [PureOnTensors, OneBlock, EndsWith("linalg.yield")]
            with {
                custom: &syntax::NAMED,
                verify: verify::structured,
                structured: &StructuredDef::new(Indexing::Letters($pl, $pm), $pb),
            }
        })*
        $(#[doc = $wd] $w = $wn {
            operands { inputs: Many(ANY), outputs: Many(SHAPED) }
            options { strides: IntElements, dilations: IntElements }
            results { result_tensors: Many(TENSOR) }
            regions { region: One }
            traits [PureOnTensors, OneBlock, EndsWith("linalg.yield")]
            with {
                custom: &syntax::NAMED,
                verify: verify::structured,
                structured: &StructuredDef::new(Indexing::Letters($wl, $wm), $wb),
            }
        })*
    } };
}

families! {
    elementwise {
        /// `e^x`, element by element.
        Exp = "linalg.exp", Exp;
        /// The natural logarithm, element by element.
        Log = "linalg.log", Log;
        /// The absolute value, element by element.
        Abs = "linalg.abs", Abs;
        /// The ceiling, element by element.
        Ceil = "linalg.ceil", Ceil;
        /// The floor, element by element.
        Floor = "linalg.floor", Floor;
        /// The negation, element by element.
        NegF = "linalg.negf", NegF;
        /// The reciprocal, element by element.
        Reciprocal = "linalg.reciprocal", Reciprocal;
        /// The nearest integer, element by element.
        Round = "linalg.round", Round;
        /// The square root, element by element.
        Sqrt = "linalg.sqrt", Sqrt;
        /// The reciprocal square root, element by element.
        Rsqrt = "linalg.rsqrt", Rsqrt;
        /// The square, element by element.
        Square = "linalg.square", Square;
        /// The hyperbolic tangent, element by element.
        Tanh = "linalg.tanh", Tanh;
        /// The error function, element by element.
        Erf = "linalg.erf", Erf;
        /// The sum, element by element.
        Add = "linalg.add", Add;
        /// The difference, element by element.
        Sub = "linalg.sub", Sub;
        /// The product, element by element.
        Mul = "linalg.mul", Mul;
        /// The signed quotient, element by element.
        Div = "linalg.div", Div;
        /// The unsigned quotient, element by element.
        DivUnsigned = "linalg.div_unsigned", DivUnsigned;
        /// The signed maximum, element by element.
        Max = "linalg.max", MaxSigned;
        /// The signed minimum, element by element.
        Min = "linalg.min", MinSigned;
        /// The power, element by element.
        PowF = "linalg.powf", PowF;
        /// A choice between two inputs, element by element.
        Select = "linalg.select", Select;
    }
    plain {
        /// A matrix product of operands less their zero points.
        QuantizedMatmul = "linalg.quantized_matmul", "mnK", "mK, Kn, , , mn", body::QUANTIZED;
        /// A batch of matrix products of operands less their zero points.
        QuantizedBatchMatmul = "linalg.quantized_batch_matmul", "bmnK", "bmK, bKn, , , bmn", body::QUANTIZED;
        /// A product of tiled matrices, the second transposed.
        Mmt4D = "linalg.mmt4d", "mnKijL", "mKiL, nKjL, mnij", body::PRODUCT;
        /// A batch of `linalg.mmt4d` products.
        BatchMmt4D = "linalg.batch_mmt4d", "bmnKijL", "bmKiL, bnKjL, bmnij", body::PRODUCT;
        /// A matrix times a vector.
        Matvec = "linalg.matvec", "mK", "mK, K, m", body::PRODUCT;
        /// A vector times a matrix.
        Vecmat = "linalg.vecmat", "nK", "K, Kn, n", body::PRODUCT;
        /// A batch of matrices times vectors.
        BatchMatvec = "linalg.batch_matvec", "bmK", "bmK, bK, bm", body::PRODUCT;
        /// A batch of vectors times matrices.
        BatchVecmat = "linalg.batch_vecmat", "bnK", "bK, bKn, bn", body::PRODUCT;
        /// The inner product of two vectors.
        Dot = "linalg.dot", "K", "K, K, ", body::PRODUCT;
        /// A 1-D convolution without channels.
        Conv1D = "linalg.conv_1d", "wX", "(wX), X, w", body::PRODUCT;
        /// A 2-D convolution without channels.
        Conv2D = "linalg.conv_2d", "hwYX", "(hY)(wX), YX, hw", body::PRODUCT;
        /// A 3-D convolution without channels.
        Conv3D = "linalg.conv_3d", "dhwZYX", "(dZ)(hY)(wX), ZYX, dhw", body::PRODUCT;
        /// Pseudo-random numbers between two bounds, from a seed.
        FillRng2D = "linalg.fill_rng_2d", "ij", ", , , ij", body::RANDOM;
    }
    windowed {
        /// A 1-D convolution.
        Conv1DNwcWcf = "linalg.conv_1d_nwc_wcf", "nwfXC", "n(wX)C, XCf, nwf", body::PRODUCT;
        /// A 1-D convolution.
        Conv1DNcwFcw = "linalg.conv_1d_ncw_fcw", "nfwCX", "nC(wX), fCX, nfw", body::PRODUCT;
        /// A depthwise 1-D convolution.
        DepthwiseConv1DNwcWc = "linalg.depthwise_conv_1d_nwc_wc", "nwcX", "n(wX)c, Xc, nwc", body::PRODUCT;
        /// A depthwise 1-D convolution.
        DepthwiseConv1DNcwCw = "linalg.depthwise_conv_1d_ncw_cw", "nwcX", "nc(wX), cX, ncw", body::PRODUCT;
        /// A depthwise 1-D convolution.
        DepthwiseConv1DNwcWcm = "linalg.depthwise_conv_1d_nwc_wcm", "nwcmX", "n(wX)c, Xcm, nwcm", body::PRODUCT;
        /// The sum over each 1-D window.
        PoolingNwcSum = "linalg.pooling_nwc_sum", "nwcX", "n(wX)c, X, nwc", body::SUM;
        /// The maximum over each 1-D window.
        PoolingNwcMax = "linalg.pooling_nwc_max", "nwcX", "n(wX)c, X, nwc", body::MAX;
        /// The unsigned maximum over each 1-D window.
        PoolingNwcMaxUnsigned = "linalg.pooling_nwc_max_unsigned", "nwcX", "n(wX)c, X, nwc", body::MAX_UNSIGNED;
        /// The minimum over each 1-D window.
        PoolingNwcMin = "linalg.pooling_nwc_min", "nwcX", "n(wX)c, X, nwc", body::MIN;
        /// The unsigned minimum over each 1-D window.
        PoolingNwcMinUnsigned = "linalg.pooling_nwc_min_unsigned", "nwcX", "n(wX)c, X, nwc", body::MIN_UNSIGNED;
        /// The sum over each 1-D window.
        PoolingNcwSum = "linalg.pooling_ncw_sum", "ncwX", "nc(wX), X, ncw", body::SUM;
        /// The maximum over each 1-D window.
        PoolingNcwMax = "linalg.pooling_ncw_max", "ncwX", "nc(wX), X, ncw", body::MAX;
        /// A 2-D convolution.
        Conv2DNhwcHwcf = "linalg.conv_2d_nhwc_hwcf", "nhwfYXC", "n(hY)(wX)C, YXCf, nhwf", body::PRODUCT;
        /// A 2-D convolution.
        Conv2DNhwcFhwc = "linalg.conv_2d_nhwc_fhwc", "nhwfYXC", "n(hY)(wX)C, fYXC, nhwf", body::PRODUCT;
        /// A 2-D convolution with zero points.
        Conv2DNhwcHwcfQ = "linalg.conv_2d_nhwc_hwcf_q", "nhwfYXC", "n(hY)(wX)C, YXCf, , , nhwf", body::QUANTIZED;
        /// A 2-D convolution with zero points.
        Conv2DNhwcFhwcQ = "linalg.conv_2d_nhwc_fhwc_q", "nhwfYXC", "n(hY)(wX)C, fYXC, , , nhwf", body::QUANTIZED;
        /// A 2-D convolution.
        Conv2DNchwFchw = "linalg.conv_2d_nchw_fchw", "nfhwCYX", "nC(hY)(wX), fCYX, nfhw", body::PRODUCT;
        /// A 2-D convolution with zero points.
        Conv2DNchwFchwQ = "linalg.conv_2d_nchw_fchw_q", "nfhwCYX", "nC(hY)(wX), fCYX, , , nfhw", body::QUANTIZED;
        /// A grouped 2-D convolution.
        Conv2DNgchwFgchw = "linalg.conv_2d_ngchw_fgchw", "ngfhwCYX", "ngC(hY)(wX), fgCYX, ngfhw", body::PRODUCT;
        /// A grouped 2-D convolution.
        Conv2DNgchwGfchw = "linalg.conv_2d_ngchw_gfchw", "ngfhwCYX", "ngC(hY)(wX), gfCYX, ngfhw", body::PRODUCT;
        /// A grouped 2-D convolution with zero points.
        Conv2DNgchwGfchwQ = "linalg.conv_2d_ngchw_gfchw_q", "ngfhwCYX", "ngC(hY)(wX), gfCYX, , , ngfhw", body::QUANTIZED;
        /// A grouped 2-D convolution.
        Conv2DNhwgcGfhwc = "linalg.conv_2d_nhwgc_gfhwc", "nhwgfYXC", "n(hY)(wX)gC, gfYXC, nhwgf", body::PRODUCT;
        /// A grouped 2-D convolution with zero points.
        Conv2DNhwgcGfhwcQ = "linalg.conv_2d_nhwgc_gfhwc_q", "nhwgfYXC", "n(hY)(wX)gC, gfYXC, , , nhwgf", body::QUANTIZED;
        /// A depthwise 2-D convolution.
        DepthwiseConv2DNhwcHwc = "linalg.depthwise_conv_2d_nhwc_hwc", "nhwcYX", "n(hY)(wX)c, YXc, nhwc", body::PRODUCT;
        /// A depthwise 2-D convolution with zero points.
        DepthwiseConv2DNhwcHwcQ = "linalg.depthwise_conv_2d_nhwc_hwc_q", "nhwcYX", "n(hY)(wX)c, YXc, , , nhwc", body::QUANTIZED;
        /// A depthwise 2-D convolution.
        DepthwiseConv2DNchwChw = "linalg.depthwise_conv_2d_nchw_chw", "nhwcYX", "nc(hY)(wX), cYX, nchw", body::PRODUCT;
        /// A depthwise 2-D convolution.
        DepthwiseConv2DNhwcHwcm = "linalg.depthwise_conv_2d_nhwc_hwcm", "nhwcmYX", "n(hY)(wX)c, YXcm, nhwcm", body::PRODUCT;
        /// A depthwise 2-D convolution with zero points.
        DepthwiseConv2DNhwcHwcmQ = "linalg.depthwise_conv_2d_nhwc_hwcm_q", "nhwcmYX", "n(hY)(wX)c, YXcm, , , nhwcm", body::QUANTIZED;
        /// The sum over each 2-D window.
        PoolingNhwcSum = "linalg.pooling_nhwc_sum", "nhwcYX", "n(hY)(wX)c, YX, nhwc", body::SUM;
        /// The maximum over each 2-D window.
        PoolingNhwcMax = "linalg.pooling_nhwc_max", "nhwcYX", "n(hY)(wX)c, YX, nhwc", body::MAX;
        /// The unsigned maximum over each 2-D window.
        PoolingNhwcMaxUnsigned = "linalg.pooling_nhwc_max_unsigned", "nhwcYX", "n(hY)(wX)c, YX, nhwc", body::MAX_UNSIGNED;
        /// The minimum over each 2-D window.
        PoolingNhwcMin = "linalg.pooling_nhwc_min", "nhwcYX", "n(hY)(wX)c, YX, nhwc", body::MIN;
        /// The unsigned minimum over each 2-D window.
        PoolingNhwcMinUnsigned = "linalg.pooling_nhwc_min_unsigned", "nhwcYX", "n(hY)(wX)c, YX, nhwc", body::MIN_UNSIGNED;
        /// The sum over each 2-D window.
        PoolingNchwSum = "linalg.pooling_nchw_sum", "nchwYX", "nc(hY)(wX), YX, nchw", body::SUM;
        /// The maximum over each 2-D window.
        PoolingNchwMax = "linalg.pooling_nchw_max", "nchwYX", "nc(hY)(wX), YX, nchw", body::MAX;
        /// A 3-D convolution.
        Conv3DNdhwcDhwcf = "linalg.conv_3d_ndhwc_dhwcf", "ndhwfZYXC", "n(dZ)(hY)(wX)C, ZYXCf, ndhwf", body::PRODUCT;
        /// A 3-D convolution with zero points.
        Conv3DNdhwcDhwcfQ = "linalg.conv_3d_ndhwc_dhwcf_q", "ndhwfZYXC", "n(dZ)(hY)(wX)C, ZYXCf, , , ndhwf", body::QUANTIZED;
        /// A 3-D convolution.
        Conv3DNcdhwFcdhw = "linalg.conv_3d_ncdhw_fcdhw", "nfdhwCZYX", "nC(dZ)(hY)(wX), fCZYX, nfdhw", body::PRODUCT;
        /// A depthwise 3-D convolution.
        DepthwiseConv3DNdhwcDhwc = "linalg.depthwise_conv_3d_ndhwc_dhwc", "ndhwZYXc", "n(dZ)(hY)(wX)c, ZYXc, ndhwc", body::PRODUCT;
        /// A depthwise 3-D convolution.
        DepthwiseConv3DNcdhwCdhw = "linalg.depthwise_conv_3d_ncdhw_cdhw", "ndhwZYXc", "nc(dZ)(hY)(wX), cZYX, ncdhw", body::PRODUCT;
        /// A depthwise 3-D convolution.
        DepthwiseConv3DNdhwcDhwcm = "linalg.depthwise_conv_3d_ndhwc_dhwcm", "ndhwmZYXc", "n(dZ)(hY)(wX)c, ZYXcm, ndhwcm", body::PRODUCT;
        /// The sum over each 3-D window.
        PoolingNdhwcSum = "linalg.pooling_ndhwc_sum", "ndhwcZYX", "n(dZ)(hY)(wX)c, ZYX, ndhwc", body::SUM;
        /// The maximum over each 3-D window.
        PoolingNdhwcMax = "linalg.pooling_ndhwc_max", "ndhwcZYX", "n(dZ)(hY)(wX)c, ZYX, ndhwc", body::MAX;
        /// The minimum over each 3-D window.
        PoolingNdhwcMin = "linalg.pooling_ndhwc_min", "ndhwcZYX", "n(dZ)(hY)(wX)c, ZYX, ndhwc", body::MIN;
    }
}
