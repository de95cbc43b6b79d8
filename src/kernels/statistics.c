/* Sums over frames, for the noise tracker, the guard and the reported levels. */
#include "functions.h"
#include "lanes.h"

double SI_KERNEL(si_energy)(const double *values, unsigned count, double offset) {
  si_doubles sum = {0};
  for (ptrdiff_t k = 0; k < count; k += LANES) {
    const si_doubles v = keep(load(values + k) + offset, first_lanes(count - k));
    sum += v * v;
  }
  return sum_lanes(sum);
}

si_digest SI_KERNEL(si_digest_journal)(const si_journal *journal, unsigned target, double pivot,
                                       double limit, double opening) {
  enum {
    COUNT,
    ABOVE,
    BELOW,
    INLIERS,
    INLIER_SUM,
    WEIGHT,
    SCATTER,
    OPENING,
    FIELDS
  };
  const double *errors = journal->errors + (size_t)target * SI_JOURNAL_STRIDE;
  const si_doubles one = (si_doubles){0} + 1;
  si_doubles sum[FIELDS] = {0};
  for (ptrdiff_t k = 0; k < journal->count; k += LANES) {
    const si_doubles squared = load(errors + k) * load(errors + k);
    const si_doubles decay = load(journal->decay + k);
    const si_doubles cost = load(journal->cost + k);
    const si_doubles spread = load(journal->spread + k);
    const lane_mask present = first_lanes(journal->count - k);
    const lane_mask opens = present & (spread > opening * cost);
    const lane_mask counted = present & ~opens;
    /* An error of exactly 0 is digital silence, not a measure of the noise. */
    const lane_mask noisy = counted & (squared > 0);
    const si_doubles z = squared * decay / (decay + spread);
    const si_doubles share = 1 / (z + pivot);
    const si_doubles weight = 1 / cost;
    sum[COUNT] += keep(one, noisy);
    sum[ABOVE] += keep(z * share, noisy);
    sum[BELOW] += keep(pivot * share, noisy);
    sum[INLIERS] += keep(one, noisy & (z < limit));
    sum[INLIER_SUM] += keep(z, noisy & (z < limit));
    sum[WEIGHT] += keep(weight, counted);
    sum[SCATTER] += keep(squared * weight / (cost + spread), counted);
    sum[OPENING] += keep(one, opens);
  }
  double total[FIELDS];
  SI_UNROLL for (int field = 0; field < FIELDS; field += LANES) {
    store(total + field, sum_each(sum + field));
  }
  return (si_digest){total[COUNT],      total[ABOVE],  total[BELOW],   total[INLIERS],
                     total[INLIER_SUM], total[WEIGHT], total[SCATTER], total[OPENING]};
}

unsigned SI_KERNEL(si_count_beyond)(const si_journal *journal, const double *gains,
                                    unsigned targets, double limit) {
  si_doubles count = {0};
  for (ptrdiff_t k = 0; k < journal->count; k += LANES) {
    si_doubles size = {0};
    for (size_t o = 0; o < targets; o++) {
      const si_doubles errors = load(journal->errors + o * SI_JOURNAL_STRIDE + k);
      size += gains[o] * errors * errors;
    }
    const si_doubles decay = load(journal->decay + k);
    const lane_mask beyond = size * decay > limit * (decay + load(journal->spread + k));
    count += keep((si_doubles){0} + 1, beyond & first_lanes(journal->count - k));
  }
  return (unsigned)sum_lanes(count);
}
