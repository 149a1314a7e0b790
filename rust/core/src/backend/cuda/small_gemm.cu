// The product of small matrices with any strides. cuBLAS spends longer choosing a kernel than this takes to run.
// The struct and the constants mirror small_gemm.rs.

typedef long long i64;

struct Operand {
  unsigned long long address;
  i64 row_stride, column_stride;
};

struct Job {
  Operand a, b, c;
  double alpha, beta;
  int rows, columns, depth;
};

// A block makes a square of SIDE by SIDE outputs, from slices of the operands that are STEP deep.
constexpr int SIDE = 16, STEP = 64, THREADS = SIDE * SIDE, EACH = SIDE * STEP / THREADS;

// Each line is a row of a or a column of b. The padding spreads the lines over the banks.
template <typename T>
struct alignas(16) Slice {
  T lines[SIDE][STEP + 16 / sizeof(T)];
};

// A thread's share of each slice, read in whichever direction is contiguous.
template <typename T>
struct Reader {
  const T* first;
  i64 step, stride;
  int line, depth, line_step, depth_step, lines_left;
  T values[EACH];

  __device__ __forceinline__ Reader(unsigned long long address, i64 line_stride, i64 depth_stride, int start, int lines) {
    bool deep = depth_stride == 1;
    line = deep ? threadIdx.x / STEP : threadIdx.x % SIDE;
    depth = deep ? threadIdx.x % STEP : threadIdx.x / SIDE;
    line_step = deep ? THREADS / STEP : 0;
    depth_step = deep ? 0 : THREADS / SIDE;
    first = (const T*)address + (start + line) * line_stride + depth * depth_stride;
    step = line_step * line_stride + depth_step * depth_stride;
    stride = depth_stride;
    lines_left = lines - start - line;
  }

  __device__ __forceinline__ void fetch(int from, int total) {
#pragma unroll
    for (int i = 0; i < EACH; i++) {
      bool inside = i * line_step < lines_left && from + depth + i * depth_step < total;
      values[i] = inside ? __ldg(first + from * stride + i * step) : T(0);
    }
  }

  __device__ __forceinline__ void share(Slice<T>& slice) const {
#pragma unroll
    for (int i = 0; i < EACH; i++) slice.lines[line + i * line_step][depth + i * depth_step] = values[i];
  }
};

template <typename T>
__device__ __forceinline__ void multiply(const Job& job) {
  constexpr int WIDE = 16 / sizeof(T);
  struct alignas(16) Wide {
    T values[WIDE];
  };
  __shared__ Slice<T> a_slice, b_slice;
  Reader<T> a(job.a.address, job.a.row_stride, job.a.column_stride, blockIdx.x * SIDE, job.rows);
  Reader<T> b(job.b.address, job.b.column_stride, job.b.row_stride, blockIdx.y * SIDE, job.columns);
  const int row = threadIdx.x % SIDE, column = threadIdx.x / SIDE;

  T sums[WIDE] = {};
  a.fetch(0, job.depth);
  b.fetch(0, job.depth);
  for (int from = 0; from < job.depth; from += STEP) {
    a.share(a_slice);
    b.share(b_slice);
    __syncthreads();
    a.fetch(from + STEP, job.depth);
    b.fetch(from + STEP, job.depth);
#pragma unroll 4
    for (int k = 0; k < min(STEP, job.depth - from); k += WIDE) {
      Wide x = *(const Wide*)&a_slice.lines[row][k], y = *(const Wide*)&b_slice.lines[column][k];
#pragma unroll
      for (int i = 0; i < WIDE; i++) sums[i] += x.values[i] * y.values[i];
    }
    __syncthreads();
  }

  const int i = blockIdx.x * SIDE + row, j = blockIdx.y * SIDE + column;
  if (i < job.rows && j < job.columns) {
    T sum = sums[0] + sums[1];
    if (WIDE == 4) sum += sums[WIDE - 2] + sums[WIDE - 1];
    T* out = (T*)job.c.address + i * job.c.row_stride + j * job.c.column_stride;
    *out = T(job.beta) == 0 ? T(job.alpha) * sum : T(job.alpha) * sum + T(job.beta) * *out;
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) gemm_f32(const Job job) { multiply<float>(job); }
extern "C" __global__ void __launch_bounds__(THREADS) gemm_f64(const Job job) { multiply<double>(job); }
