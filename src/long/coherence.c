/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/coherence.h"

#include "long/weights.h"

#include <string.h>

enum {
  BANDS = SYSIDENT_COHERENCE_BANDS,
  /* A chunk fades in and out over this part of it, or loud bands would leak into empty ones. */
  TAPER_PARTS = 8,
};

/* `line` has the spectrum of a delay by one frame, whose angle is the bin's frequency. */
static void find_bands(const si_task *task, size_t first, size_t end) {
  const si_workspace *work = task->context;
  for (size_t bin = first; bin < end; bin++) {
    const double angle = fabs(atan2(work->line[work->plan.bins + bin], work->line[bin]));
    const double below_top = SYSIDENT_BANDS_PER_OCTAVE * log2(M_PI / angle);
    work->band[bin] = (uint8_t)(BANDS - 1 - (int)fmin(below_top, BANDS - 1));
  }
}

void si_add_bands(si_workspace *work) {
  static const double delay[] = {0, 1};
  si_add_spectrum(&work->agenda, work->plan.bins, work->line, delay, 2);
  si_add_own_task(work, find_bands, work->plan.bins, 0);
}

/* Leaves the tapered prediction at the end of `line`, and the weighted errors in `spare`. */
static void split_and_taper(const si_task *task, size_t first, size_t end) {
  const si_workspace *work = task->context;
  const size_t stored = work->plan.stored, count = task->length;
  const double *working =
      work->fit->working + task->index * stored + (work->judgement.from & (stored - 1));
  double *predicted = work->line + 2 * work->plan.bins - count;
  for (size_t k = first; k < end; k++) {
    const double along = TAPER_PARTS * (double)si_fewer(k + 1, count - k) / (double)count;
    const double taper = along < 1 ? along * along * (3 - 2 * along) : 1;
    work->spare[k] = taper * (working[k] - predicted[k]);
    predicted[k] *= taper;
  }
}

static void sum_bands(const si_task *task, size_t first, size_t end) {
  si_workspace *work = task->context;
  si_band_sums *sums = &work->chunk_bands;
  const size_t bins = work->plan.bins;
  const double *predicted = work->line, *errors = work->spare;
  for (size_t bin = first, other = bins + first; bin < end; bin++, other++) {
    const uint8_t band = work->band[bin];
    sums->predicted[band] += predicted[bin] * predicted[bin] + predicted[other] * predicted[other];
    sums->errors[band] += errors[bin] * errors[bin] + errors[other] * errors[other];
  }
}

static void keep_bands(void *context, unsigned o) {
  si_workspace *work = context;
  const si_band_sums *chunk = &work->chunk_bands;
  si_band_sums *sums = &work->fit->targets[o].bands;
  const double frames = (double)(work->judgement.to - work->judgement.from);
  const double keep = pow(work->lambda, frames);
  double total = 0;
  for (size_t band = 0; band < BANDS; band++)
    total += chunk->errors[band];
  if (!(total > 0 && isfinite(total)))
    return;
  for (size_t band = 0; band < BANDS; band++) {
    sums->predicted[band] =
        keep * sums->predicted[band] + chunk->predicted[band] / (double)work->plan.bins;
    sums->errors[band] = keep * sums->errors[band] + frames * chunk->errors[band] / total;
  }
}

void si_measure_bands(void *context, unsigned target) {
  si_workspace *work = context;
  si_agenda *agenda = &work->agenda;
  const size_t bins = work->plan.bins, count = (size_t)(work->judgement.to - work->judgement.from);
  memset(&work->chunk_bands, 0, sizeof work->chunk_bands);
  si_add_prediction(work, work->line, work->fit->taps + target * si_long_terms(&work->plan));
  si_add_own_task(work, split_and_taper, count, target);
  si_add_zeros(agenda, 2 * bins - count, work->line);
  si_add_zeros(agenda, 2 * bins - count, work->spare + count);
  si_add_forward(agenda, bins, work->line);
  si_add_forward(agenda, bins, work->spare);
  si_add_own_task(work, sum_bands, bins, 0);
  si_then(work, keep_bands, target);
}

/* A band that is too narrow to hold a bin takes the value of the one above. */
void si_coherence(const si_fit_target *target, double *coherence) {
  const si_band_sums *sums = &target->bands;
  double share = 0;
  for (size_t band = BANDS; band-- > 0;) {
    const double total = sums->predicted[band] + target->sums.variance * sums->errors[band];
    share = total > 0 ? si_finite_or_zero(sums->predicted[band] / total) : share;
    coherence[band] = share;
  }
}
