// The activations, in the order of `Activation` in product.rs.

enum Activation { NONE, RELU, GELU, GELU_TANH, SIGMOID, TANH, SILU };

// GELU's tanh form is x sigmoid(SLOPE x (1 + CUBIC x^2)).
constexpr double ROOT_HALF = 0.70710678118654752, SLOPE = 1.5957691216057308, CUBIC = 0.044715;

template <typename T>
__device__ __forceinline__ T sigmoid(T x) { return 1 / (1 + exp(-x)); }

template <typename T>
__device__ __forceinline__ T activated(T x, int activation) {
  switch (activation) {
    case RELU: return x < 0 ? 0 : x;
    case GELU: return T(0.5) * x * (1 + erf(x * T(ROOT_HALF)));
    case GELU_TANH: return x * sigmoid(T(SLOPE) * x * (1 + T(CUBIC) * x * x));
    case SIGMOID: return sigmoid(x);
    case TANH: return tanh(x);
    case SILU: return x * sigmoid(x);
    default: return x;
  }
}

// The gradient at an activation's input x, from that at its output.
template <typename T>
__device__ __forceinline__ T gradient(T x, T above, int activation) {
  if (activation <= RELU) return activation == RELU && x <= 0 ? 0 : above;
  if (activation == GELU) return above * (T(0.5) * (1 + erf(x * T(ROOT_HALF))) + T(SLOPE / 4) * x * exp(T(-0.5) * x * x));
  const T s = sigmoid(activation == GELU_TANH ? T(SLOPE) * x * (1 + T(CUBIC) * x * x) : activation == TANH ? 2 * x : x), bell = s * (1 - s);
  if (activation == SIGMOID || activation == TANH) return above * (activation == TANH ? 4 * bell : bell);
  return above * (bell == 0 ? s : s + bell * x * (activation == SILU ? 1 : T(SLOPE) * (1 + T(3 * CUBIC) * x * x)));
}
