/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/screen.h"

#include "robust/scale.h"
#include "util/checksum.h"
#include "util/quantiser.h"

enum {
  NEIGHBOURS = 5,
  SHORTEST_TRANSIENT = 3,
  LONGEST_BURST = 64,
};

/* Five neighbours give only a rough scale: this many of their median distances are 3 deviations. */
#define NEIGHBOUR_LIMIT 4.5
/* A model cannot be wrong by more than twice the signal's deviation. */
#define LARGEST_MISFIT 4.0

static double robust_variance(si_fitter *fitter, size_t count) {
  return count ? si_robust_variance(fitter->kernels, fitter->squares, count, 0, 0, fitter->scratch)
               : 0;
}

static double variance_of_steps(si_fitter *fitter, size_t output) {
  size_t count = 0;
  double before = NAN;
  for (size_t row = 0; row < fitter->record.rows; row++) {
    const double y = si_record_output(fitter->form, &fitter->record, row, output);
    if (y < before || y > before)
      fitter->squares[count++] = (y - before) * (y - before);
    before = isnan(y) ? before : y;
  }
  return robust_variance(fitter, count);
}

static bool is_spike(const si_fitter *fitter, unsigned row, size_t output, double limit) {
  const si_record *record = &fitter->record;
  const double y = si_record_output(fitter->form, record, row, output);
  const unsigned end = si_min(si_max(row + NEIGHBOURS / 2 + 1, NEIGHBOURS), record->rows);
  double near[NEIGHBOURS], farthest = 0;
  size_t count = 0;
  for (size_t k = end - si_min(end, NEIGHBOURS); k < end; k++) {
    near[count] = si_record_output(fitter->form, record, k, output);
    farthest = si_greater(fabs(y - near[count]), farthest);
    count += !isnan(near[count]);
  }
  if (!(farthest > limit))
    return false;
  const double median = si_order_statistic(near, count, count / 2);
  for (size_t k = 0; k < count; k++)
    near[k] = fabs(near[k] - median);
  return fabs(y - median) >
         fmax(limit, NEIGHBOUR_LIMIT * si_order_statistic(near, count, count / 2));
}

void si_screen_spikes(si_fitter *fitter) {
  const size_t m = fitter->form->outputs;
  for (size_t o = 0; o < m && fitter->robust; o++) {
    const double limit = SI_OUTLIER_DEVIATIONS * sqrt(variance_of_steps(fitter, o));
    for (unsigned row = 0; row < fitter->record.rows; row++)
      fitter->record.outliers[row * m + o] = is_spike(fitter, row, o, limit);
  }
}

static void restore_misfits(si_fitter *fitter, size_t output, double signal) {
  const size_t m = fitter->form->outputs, rows = fitter->record.rows;
  bool *marks = fitter->record.outliers + output;
  for (size_t first = 0, end; first < rows; first = end + 1) {
    double peak = 0, last = 0;
    for (end = first; end < rows && marks[end * m]; end++) {
      last = fabs(fitter->trace[end * m + output]);
      peak = fmax(peak, last);
    }
    const bool fades = end - first >= SHORTEST_TRANSIENT && 2 * last < peak;
    if (!fades && end - first <= LONGEST_BURST)
      continue;
    const bool stuck =
        si_record_output(fitter->form, &fitter->record, end - 1, output) ==
        si_record_output(fitter->form, &fitter->record, (first + end - 1) / 2, output);
    if (!stuck && peak * peak < LARGEST_MISFIT * signal)
      for (size_t row = first; row < end; row++)
        marks[row * m] = false;
  }
}

/* Outliers are a minority, unless the sensor is stuck. More show that the model has gone astray. */
static bool marks_too_many(const si_fitter *fitter, size_t output) {
  const si_record *record = &fitter->record;
  double balance = 0;
  for (size_t row = 1; row < record->rows; row++) {
    const double step = si_record_output(fitter->form, record, row, output) -
                        si_record_output(fitter->form, record, row - 1, output);
    if (fabs(step) > 0)
      balance += record->outliers[row * fitter->form->outputs + output] ? 1 : -1;
  }
  return balance > 0;
}

static uint64_t digest_of_marks(const si_fitter *fitter) {
  uint64_t sum = SI_CHECKSUM_START;
  for (size_t i = 0; i < (size_t)fitter->record.rows * fitter->form->outputs; i++)
    if (fitter->record.outliers[i])
      sum = si_checksum_word(sum, i);
  return sum;
}

bool si_screen_innovations(si_fitter *fitter, const si_plant *plant) {
  const size_t m = fitter->form->outputs;
  if (!fitter->robust)
    return false;
  const uint64_t before = digest_of_marks(fitter);
  si_plant *robust = &fitter->trial;
  si_plant_copy(fitter->form, robust, plant);
  si_fit_trace(fitter, plant, false);
  for (size_t o = 0; o < m; o++) {
    size_t count = 0;
    for (const double *e = fitter->trace + o; e < fitter->trace + fitter->record.rows * m; e += m)
      if (!isnan(*e))
        fitter->squares[count++] = *e * *e;
    si_scales *scales = &robust->scales[o];
    const double variance =
        fmax(robust_variance(fitter, count), SI_ROUNDING_VARIANCE * scales->step);
    scales->innovation = fmax(fmin(variance, scales->innovation), SI_SMALLEST_SCALE);
  }
  si_fit_trace(fitter, robust, true);
  bool astray = false;
  for (size_t o = 0; o < m; o++) {
    restore_misfits(fitter, o, plant->scales[o].signal);
    astray |= marks_too_many(fitter, o);
  }
  if (astray)
    si_screen_spikes(fitter);
  return digest_of_marks(fitter) != before;
}
