//! The ops of the domain `com.microsoft`, which ONNX Runtime's optimizers and quantizers write.

mod attention;
mod layers;
mod quantized;

pub const TABLES: [super::Table; 3] = [attention::OPS, layers::OPS, quantized::OPS];
