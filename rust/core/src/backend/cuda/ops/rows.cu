// Folds and functions of whole rows.

#include "job.cuh"

template <typename T>
struct Folder {
  int fold;
  T number;

  __device__ __forceinline__ T start() const { return fold == SUM ? 0 : fold == MAX ? -INFINITE : number; }
  __device__ __forceinline__ T finish(T total) const { return fold == SUM ? total / number : total; }
  __device__ __forceinline__ T operator()(T a, T b) const {
    return fold == SUM ? a + b : fold == MAX || sizeof(T) == 4 ? larger(a, b) : fabs(a - number) >= fabs(b - number) ? a : b;
  }

  __device__ __forceinline__ void add(Run<T>& totals, Run<T> x) const {
    if (fold == SUM) {
      FOR_EACH totals[i] += x[i];
    } else {
      FOR_EACH totals[i] = (*this)(totals[i], x[i]);
    }
  }
};

template <typename T>
__device__ __forceinline__ void fold(const Job& job) {
  const Team team(job);
  const Folder<T> folder = {job.code, T(job.numbers[0])};
  Run<T> totals;
  FOR_EACH totals[i] = folder.start();
  team.for_each_run(folder.start(), [&](Place, Run<T> x) { folder.add(totals, x); });
  FOR_EACH if (i > 0) totals[0] = folder(totals[0], totals[i]);
  const T total = team.join(totals[0], folder);
  if (team.exists() && team.lane == 0) store_one(job.slots[0], team.row, team.part, folder.finish(total));
}

// Folds columns. The job's rows are the parts, and each takes every so many of the input's rows, of which there are as
// many as the first draw says.
template <typename T>
__device__ __forceinline__ void fold_across(const Job& job) {
  const Team team(job);
  const Folder<T> folder = {job.code, T(job.numbers[0])};
  const Place own = team.place(team.start);
  if (own.count <= 0) return;
  Run<T> totals;
  FOR_EACH totals[i] = folder.start();
  for (Place place = own; place.row < job.draws[0]; place.row += job.rows) folder.add(totals, place.load<T>(job.slots[1], job.aligned));
  FOR_EACH totals[i] = folder.finish(totals[i]);
  own.store(job.slots[0], job.aligned, totals);
}

// Two passes each find a number, and a third writes the row. The cache serves all but the first.
template <typename T>
__device__ __forceinline__ void rows(const Job& job) {
  const Team team(job);
  const int code = job.code;
  const bool softens = code <= CROSS_ENTROPY;
  const Folder<T> sum = {SUM}, first_fold = {code == STANDARDIZE ? SUM : MAX};
  T centre = softens ? -INFINITE : 0, total = 0;
  // A NaN that the first pass drops turns up in the second.
  team.for_each_run(centre, [&](Place, Run<T> x) {
    if (softens) {
      FOR_EACH centre = fmax(centre, x[i]);
    } else if (code == NORMALIZE) {
      FOR_EACH centre = fmax(centre, fabs(x[i]));
    } else {
      centre += ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]));
    }
  });
  centre = team.join(centre, first_fold);
  if (code == STANDARDIZE) centre /= job.columns;
  // A power of two that brings the largest magnitude near 1, so that no square overflows or underflows.
  const T scale = code == NORMALIZE && centre > 0 ? ldexp(T(1), min(-ilogb(centre), sizeof(T) == 4 ? 126 : 1022)) : 1;
  const T offset = code == STANDARDIZE ? centre : 0;
  const auto shift = [&](Run<T>& x) {
    if (softens) {
      FOR_EACH x[i] = exp(x[i] - centre);
    } else {
      FOR_EACH x[i] = fma(x[i], scale, -offset);
    }
  };

  const u64 label = code == CROSS_ENTROPY && team.exists() ? load_index(job.slots[2], team.row, 0) : ~0ull;
  const T logit = label < job.columns ? load_one<T>(job.slots[1], team.row, label) : 0;
  team.for_each_run(softens ? T(-INFINITE) : offset, [&](Place, Run<T> x) {
    shift(x);
    T part = 0;
    FOR_EACH part = fma(x[i], softens ? T(1) : x[i], part);
    total += part;
  });
  total = team.join(total, sum);
  if (code == CROSS_ENTROPY) {
    if (label >= job.columns) total = NOT_A_NUMBER;
    if (team.exists() && team.lane == 0) store_one(job.slots[3], team.row, 0, log(total) + (centre - logit));
  }

  if (job.slots[0].type == VALUE) return;
  const T spread = code == STANDARDIZE ? total / job.columns + T(job.numbers[0]) : total;
  const T factor = softens ? 1 / total : spread == 0 ? 0 : 1 / sqrt(spread), share = T(1) / job.rows;
  team.for_each_run(T(0), [&](Place place, Run<T> x) {
    shift(x);
    FOR_EACH x[i] *= factor;
    if (code == CROSS_ENTROPY) {
      FOR_EACH x[i] = (x[i] - (place.column(i) == label)) * share;
    }
    place.store(job.slots[0], job.aligned, x);
  });
}

KERNELS(fold, 5, 4)
KERNELS(fold_across, 4, 4)
KERNELS(rows, 5, 3)
