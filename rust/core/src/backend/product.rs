//! Matrix products beyond BLAS as plain data: in mixed precision, in batches, and with a layer's last steps.

use super::Grid;

/// What is applied to each element of a layer's output. `activation.cuh` has the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activation {
    /// The value itself.
    None,
    /// The value, or 0 if it is negative.
    Relu,
    /// GELU by the error function.
    Gelu,
    /// GELU by its tanh approximation.
    GeluTanh,
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// `x sigmoid(x)`.
    Silu,
}

/// Adds a bias to a matrix, and applies an activation.
#[derive(Clone, Copy, Debug)]
pub struct Epilogue {
    /// It has the matrix's shape and type, and a stride of 0 in one direction.
    pub bias: Option<Grid>,
    pub activation: Activation,
}

impl Epilogue {
    pub const NONE: Self = Self { bias: None, activation: Activation::None };

    pub fn is_none(&self) -> bool {
        self.bias.is_none() && self.activation == Activation::None
    }

    pub fn transposed(self) -> Self {
        Self { bias: self.bias.map(Grid::transposed), ..self }
    }
}

/// `c = epilogue(alpha a b + beta c)` for each of `count` triples. `c` is column-major.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    pub alpha: f64,
    pub beta: f64,
    /// The first `a`, `b` and `c`.
    pub operands: [Grid; 3],
    /// The elements from each to the next of its batch.
    pub steps: [u64; 3],
    pub count: u64,
    /// In place of steps, the device address of the addresses of every `a`, then every `b`, then every `c`.
    pub table: Option<u64>,
    pub tf32: bool,
    /// Only a single product has one.
    pub epilogue: Epilogue,
}

/// One FP32 product as products of FP16 halves. Of the activations it applies only ReLU.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    pub product: Product,
    /// Which triangle of `c` is written, if only one is. `b` is then the transpose of `a`.
    pub lower: Option<bool>,
    pub workspace: u64,
    /// Where the host gets the verdict, as one word.
    pub mailbox: u64,
}

impl Split {
    /// The verdict that the halves are as accurate as plain FP32 on these inputs.
    pub const ACCEPTED: u64 = 1;
}
