/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/mixture.h"

#include "jmls/label-counts.h"

#include <math.h>
#include <string.h>

void si_mixture_place(si_mixture *mixture, si_arena *arena) {
  const uint64_t targets = mixture->targets;
  for (unsigned k = 0; k < mixture->capacity; k++) {
    si_component *mode = &mixture->modes[k];
    mode->coefficients = si_arena_take(arena, targets * mixture->regressors, sizeof(double));
    mode->variance = si_arena_take(arena, targets, sizeof(double));
  }

  mixture->outlier_variance = si_arena_take(arena, targets, sizeof(double));
}

void si_mixture_copy_mode(const si_mixture *sizes, si_component *to, const si_component *from) {
  const size_t target_bytes = sizes->targets * sizeof(double);
  si_component mode = *from;
  mode.coefficients =
      memcpy(to->coefficients, from->coefficients, sizes->regressors * target_bytes);
  mode.variance = memcpy(to->variance, from->variance, target_bytes);
  *to = mode;
}

void si_mixture_copy(si_mixture *to, const si_mixture *from) {
  to->count = from->count;
  for (unsigned k = 0; k < from->count; k++) {
    si_mixture_copy_mode(from, &to->modes[k], &from->modes[k]);
    memcpy(to->transition[k], from->transition[k], from->count * sizeof(double));
  }
  to->correlation_time = from->correlation_time;
  to->outlier_onset = from->outlier_onset;
  to->outlier_persist = from->outlier_persist;
  memcpy(to->outlier_variance, from->outlier_variance, from->targets * sizeof(double));
}

static void archive_mode(const si_mixture *sizes, si_component *mode, si_archive *archive) {
  si_label_archive(&mode->index, sizes->capacity, archive);
  si_archive_flag(archive, &mode->free_coefficients);
  si_archive_flag(archive, &mode->free_variance);
  si_archive_count(archive, &mode->rank, sizes->regressors);
  si_archive_real(archive, &mode->frames);
  si_archive_real(archive, &mode->total_frames);
  si_archive_reals(archive, mode->coefficients, (size_t)sizes->targets * sizes->regressors);
  si_archive_reals(archive, mode->variance, sizes->targets);
}

void si_mixture_archive(si_mixture *mixture, bool indexed, si_archive *archive) {
  si_archive_count(archive, &mixture->count, mixture->capacity);
  archive->failed |= mixture->count == 0;
  for (unsigned k = 0; k < mixture->count; k++) {
    archive_mode(mixture, &mixture->modes[k], archive);
    archive->failed |= indexed && mixture->modes[k].index == SI_NO_INDEX;
    si_archive_reals(archive, mixture->transition[k], mixture->count);
  }
  si_archive_real(archive, &mixture->correlation_time);
  si_archive_real(archive, &mixture->outlier_onset);
  si_archive_real(archive, &mixture->outlier_persist);
  si_archive_reals(archive, mixture->outlier_variance, mixture->targets);
}

void si_mixture_normalise(si_mixture *mixture) {
  for (unsigned from = 0; from < mixture->count; from++) {
    double total = 0;
    for (unsigned to = 0; to < mixture->count; to++)
      total += mixture->transition[from][to];
    for (unsigned to = 0; to < mixture->count; to++)
      mixture->transition[from][to] /= total;
  }
}

si_component *si_mixture_add(si_mixture *mixture, double enter, double stay) {
  const unsigned added = mixture->count++;
  for (unsigned k = 0; k < added; k++) {
    mixture->transition[k][added] = enter / (1 - enter);
    mixture->transition[added][k] = (1 - stay) / added;
  }
  mixture->transition[added][added] = stay;
  si_mixture_normalise(mixture);

  si_component *mode = &mixture->modes[added];
  *mode = (si_component){.index = SI_NO_INDEX,
                         .free_coefficients = true,
                         .free_variance = true,
                         .coefficients = mode->coefficients,
                         .variance = mode->variance};
  memset(mode->coefficients, 0, sizeof(double) * mixture->targets * mixture->regressors);
  memset(mode->variance, 0, sizeof(double) * mixture->targets);
  return mode;
}

void si_mixture_remove(si_mixture *mixture, unsigned mode) {
  const unsigned last = --mixture->count;
  const si_component removed = mixture->modes[mode];
  mixture->modes[mode] = mixture->modes[last];
  mixture->modes[last] = removed; /* keeps its arrays for the next new mode */
  for (unsigned k = 0; k <= last; k++)
    mixture->transition[mode][k] = mixture->transition[last][k];
  for (unsigned k = 0; k < last; k++)
    mixture->transition[k][mode] = mixture->transition[k][last];
  si_mixture_normalise(mixture);
}

void si_mixture_merge(si_mixture *mixture, unsigned kept, unsigned merged) {
  for (unsigned k = 0; k < mixture->count; k++)
    mixture->transition[kept][k] += mixture->transition[merged][k];
  for (unsigned k = 0; k < mixture->count; k++)
    mixture->transition[k][kept] += mixture->transition[k][merged];
  si_mixture_remove(mixture, merged);
}

double si_mixture_pooled_variance(const si_mixture *mixture, unsigned target) {
  double squares = 0, frames = 0;
  for (unsigned k = 0; k < mixture->count; k++) {
    squares += mixture->modes[k].frames * mixture->modes[k].variance[target];
    frames += mixture->modes[k].frames;
  }
  return squares / frames;
}

uint32_t si_mixture_indices(const si_mixture *mixture, bool only_free) {
  uint32_t indices = 0;
  for (unsigned k = 0; k < mixture->count; k++)
    if (mixture->modes[k].index != SI_NO_INDEX &&
        (mixture->modes[k].free_coefficients || !only_free))
      indices |= (uint32_t)1 << mixture->modes[k].index;
  return indices;
}

double si_mixture_normaliser(const si_mixture *mixture, const double *variance) {
  double logs = 0;
  for (unsigned a = 0; a < mixture->targets; a++)
    logs += log(variance[a]);
  return exp(logs / (2.0 * si_mixture_power(mixture)));
}

void si_mixture_start(const si_mixture *mixture, double *belief) {
  const double onset = mixture->outlier_onset;
  const double outliers = onset / (onset + 1 - mixture->outlier_persist);
  for (unsigned k = 0; k < mixture->count; k++) {
    belief[k] = (1 - outliers) / mixture->count;
    belief[mixture->count + k] = outliers / mixture->count;
  }
}
