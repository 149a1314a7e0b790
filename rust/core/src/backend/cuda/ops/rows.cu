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

// A power of two that brings a magnitude near 1, so that no square overflows or underflows.
__device__ __forceinline__ float towards_one(float x) { return __int_as_float(max(254 - (__float_as_int(x) >> 23), 1) << 23); }
__device__ __forceinline__ double towards_one(double x) { return __hiloint2double(max(2046 - (__double2hiint(x) >> 20), 1) << 20, 0); }

// A thread's share of a row. Its first runs stay in registers, and the rest are read again for each pass.
template <typename T>
struct Share {
  static constexpr int HELD = sizeof(T) == 4 ? 3 : 2;
  const Team& team;
  T padding;
  Run<T> held[HELD];

  __device__ __forceinline__ Share(const Team& team, T padding) : team(team), padding(padding) {
    // Halves are widened as they arrive, which would hold up the next load.
    const Slot& input = team.job.slots[1];
    if (input.type < FLOAT32) for_each_held([&](Place place, Run<T>&) { if (place.count > 0) prefetch(input.at(place.row, place.first)); });
    for_each_held([&](Place place, Run<T>& x) { x = place.load<T>(team.job.slots[1], team.job.aligned, padding); });
  }

  template <typename Use>
  __device__ __forceinline__ void for_each_held(Use use) {
#pragma unroll
    for (int run = 0; run < HELD; run++) {
      const i64 from = team.start + (run * RUN << team.job.team_bits);
      if (from < team.end) use(team.place(from), held[run]);
    }
  }

  // `catch_up` does to a run that is read again what earlier passes did to the held ones.
  template <typename CatchUp, typename Use>
  __device__ __forceinline__ void pass(CatchUp catch_up, Use use) {
    for_each_held(use);
    team.for_each_run(padding, [&](Place place, Run<T> x) { catch_up(x), use(place, x); }, HELD);
  }
};

// Two passes each find a number, and a third writes the row.
template <typename T>
__device__ __forceinline__ void rows(const Job& job) {
  const Team team(job);
  const int code = job.code;
  const bool softens = code <= CROSS_ENTROPY;
  // The label's element, or the first: taken from that, the mean of a constant row is exact.
  const u64 label = !team.exists() ? ~0ull : code == CROSS_ENTROPY ? load_index(job.slots[2], team.row, 0) : code == STANDARDIZE ? 0 : ~0ull;
  const T pivot = label < job.columns ? load_one<T>(job.slots[1], team.row, label) : 0;
  T centre = softens ? -INFINITE : 0, total = 0;
  Share<T> share(team, softens ? centre : pivot);
  const auto nothing = [](Run<T>&) {};

  // A NaN that the first pass drops turns up in the second.
  share.pass(nothing, [&](Place, Run<T>& x) {
    if (softens) {
      FOR_EACH centre = fmax(centre, x[i]);
    } else if (code == NORMALIZE) {
      FOR_EACH centre = fmax(centre, fabs(x[i]));
    } else {
      T part = 0;
      FOR_EACH part += x[i] - pivot;
      centre += part;
    }
  });
  centre = team.join(centre, Folder<T>{code == STANDARDIZE ? SUM : MAX});
  const T scale = code == NORMALIZE ? towards_one(centre) : 1;
  const T offset = code == STANDARDIZE ? pivot + centre / job.columns : 0;
  const auto shift = [&](Run<T>& x) {
    if (softens) {
      FOR_EACH x[i] = exp(x[i] - centre);
    } else {
      FOR_EACH x[i] = fma(x[i], scale, -offset);
    }
  };

  share.pass(nothing, [&](Place place, Run<T>& x) {
    shift(x);
    if (code == STANDARDIZE) {
      FOR_EACH x[i] = i < place.count ? x[i] : 0;
    }
    T part = 0;
    FOR_EACH part = fma(x[i], softens ? T(1) : x[i], part);
    total += part;
  });
  total = team.join(total, Folder<T>{SUM});
  if (code == CROSS_ENTROPY) {
    if (label >= job.columns) total = NOT_A_NUMBER;
    if (team.exists() && team.lane == 0) store_one(job.slots[3], team.row, 0, log(total) + (centre - pivot));
  }

  if (job.slots[0].type == VALUE) return;
  const T spread = code == STANDARDIZE ? total / job.columns + T(job.numbers[0]) : total;
  const T factor = softens ? 1 / total : spread == 0 ? 0 : rsqrt(spread);
  share.pass(shift, [&](Place place, Run<T>& x) {
    FOR_EACH x[i] *= factor;
    if (code == CROSS_ENTROPY) {
      const T each = T(1) / job.rows;
      FOR_EACH x[i] = (x[i] - (place.column(i) == label)) * each;
    }
    place.store(job.slots[0], job.aligned, x);
  });
}

KERNELS(fold, 5, 4)
KERNELS(fold_across, 4, 4)
KERNELS(rows, 4, 2)
