// A layer's activations, in the order of `Activation` in product.rs.

enum Activation { NONE, RELU, GELU, GELU_TANH };

template <typename T>
__device__ __forceinline__ T activated(T x, int activation) {
  switch (activation) {
    case RELU: return x < 0 ? 0 : x;
    case GELU: return T(0.5) * x * (1 + erf(x * T(0.70710678118654752)));
    case GELU_TANH: return x / (1 + exp(T(-1.5957691216057308) * x * (1 + T(0.044715) * x * x)));
    default: return x;
  }
}
