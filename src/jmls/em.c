/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "jmls/em.h"

#include "jmls/chain.h"

#include <math.h>

/* Outliers have at least this many times the variance of any mode, so never pose as one. */
#define OUTLIER_VARIANCE_RATIO 36
/* The chance of an outlier is capped, so that a long run of them is worth a mode. */
#define MOST_OUTLIERS 0.5
/* Predictions are alike if the gap between them is less than this share of the variance. */
#define NOISE_SHARE 0.25
/* Nats of evidence that give a mode a noise level of its own. */
#define OWN_NOISE_NATS 4

/* Of one target's errors. */
static double weighted_squares(const si_snapshot *snapshot, size_t target) {
  return snapshot->kernels->squares(&snapshot->sample, target, snapshot->weights);
}

double si_em_penalty(const si_snapshot *snapshot, const si_component *mode) {
  const double frames_each = snapshot->sample.frames / fmax(mode->rank, 1);
  double nats = 0;
  for (unsigned a = 0; a < snapshot->sample.targets; a++)
    nats += 0.5 * mode->rank * log1p(frames_each * fmax(snapshot->scale[a] / mode->variance[a], 1));
  return nats;
}

double si_em_expect(si_snapshot *snapshot, si_mixture *mixture) {
  double score = snapshot->kernels->expect(&snapshot->sample, mixture);
  for (unsigned k = 0; k < mixture->count; k++) {
    si_component *mode = &mixture->modes[k];
    mode->frames = si_total(si_em_membership(snapshot, k), snapshot->sample.frames);
    if (mode->free_coefficients)
      score -= si_em_penalty(snapshot, mode);
  }
  return score;
}

/* Membership times the Student weight. */
static void weigh(si_snapshot *snapshot, const si_mixture *mixture, unsigned state) {
  const double freedom = si_mixture_freedom(mixture), peak = freedom + mixture->targets;
  const double *membership = si_em_membership(snapshot, state);
  const double *distance = snapshot->sample.distance + state * snapshot->sample.stride;
  double *restrict weights = snapshot->weights;
  for (size_t t = 0; t < snapshot->sample.frames; t++)
    weights[t] = membership[t] * peak / (freedom + distance[t]);
}

static double floored(const si_snapshot *snapshot, unsigned target, double variance) {
  return fmin(fmax(variance, snapshot->floor[target]), SI_LARGEST_VARIANCE);
}

/* Regresses the errors rather than the targets, which refines the last solution and leaves it
 * alone in directions that the frames do not excite. */
void si_em_regress(si_snapshot *snapshot, si_component *mode, bool unbiased) {
  si_sample *sample = &snapshot->sample;
  snapshot->kernels->subtract(sample, mode->coefficients);
  mode->rank = snapshot->kernels->factor(sample, snapshot->weights);
  for (unsigned a = 0; a < sample->targets; a++) {
    const double squares =
        snapshot->kernels->solve(sample, a, mode->coefficients + (size_t)a * sample->regressors);
    mode->variance[a] =
        floored(snapshot, a, squares / fmax(mode->frames - (unbiased ? mode->rank : 0), 1));
  }
}

void si_em_bound_variances(const si_snapshot *snapshot, si_mixture *mixture) {
  double ratio = 0;
  for (unsigned a = 0; a < mixture->targets; a++) {
    double largest = 0;
    for (unsigned k = 0; k < mixture->count; k++) {
      double *variance = &mixture->modes[k].variance[a];
      *variance = floored(snapshot, a, *variance);
      largest = fmax(largest, *variance);
    }
    mixture->outlier_variance[a] = fmax(mixture->outlier_variance[a], largest);
    ratio = fmax(ratio, mixture->outlier_variance[a] / largest);
  }
  for (unsigned a = 0; a < mixture->targets; a++)
    mixture->outlier_variance[a] *=
        fmax(OUTLIER_VARIANCE_RATIO * mixture->correlation_time / ratio, 1);
}

/* `outliers` is their expected number. */
static void maximise_outlier_variance(si_snapshot *snapshot, si_mixture *mixture, double outliers) {
  const size_t m = mixture->targets;
  memset(mixture->outlier_variance, 0, m * sizeof(double));
  for (unsigned k = 0; k < mixture->count; k++) {
    snapshot->kernels->subtract(&snapshot->sample, mixture->modes[k].coefficients);
    weigh(snapshot, mixture, mixture->count + k);
    for (size_t a = 0; a < m; a++)
      mixture->outlier_variance[a] += weighted_squares(snapshot, a);
  }
  /* The prior is one outlier as large as the signal. It hits only the likeliest target, since the
   * others may never have any. */
  size_t hit = 0;
  for (size_t a = 1; a < m; a++)
    hit = mixture->outlier_variance[a] / snapshot->scale[a] >
                  mixture->outlier_variance[hit] / snapshot->scale[hit]
              ? a
              : hit;
  mixture->outlier_variance[hit] += snapshot->scale[hit];
  for (size_t a = 0; a < m; a++)
    mixture->outlier_variance[a] /= outliers + 1;
}

static void maximise_outliers(si_snapshot *snapshot, si_mixture *mixture) {
  const si_sample *sample = &snapshot->sample;
  double outliers = 0;
  for (unsigned k = 0; k < mixture->count; k++)
    outliers += si_total(si_em_membership(snapshot, mixture->count + k), sample->frames);
  maximise_outlier_variance(snapshot, mixture, outliers);

  /* Coloured noise makes long excursions of its own, which must not pass for a run of outliers. */
  const bool alone = mixture->capacity == 1;
  const double most = alone ? 1 - SI_FEWEST_INLIERS : MOST_OUTLIERS;
  const double most_again =
      alone ? most : fmax(pow(most, mixture->correlation_time), 1.0 / sample->frames);
  const double pairs = fmin(sample->outlier_pairs, outliers);
  mixture->outlier_onset = fmin((outliers - pairs + 0.5) / (sample->frames - outliers + 1), most);
  mixture->outlier_persist = fmin((pairs + 0.5) / (outliers + 1), most_again);
}

/* The prior of each row is one visit of the average length, so that a mode that the sample
 * hardly shows can be entered, and is then as sticky as the others. */
static void maximise_transitions(const si_sample *sample, si_mixture *mixture) {
  const unsigned count = mixture->count;
  double stays = 0;
  for (unsigned k = 0; k < count; k++)
    stays += sample->jumps[k][k];
  const double visit = (stays + 1) / (fmax(sample->frames - stays, 0) + 1);
  for (unsigned from = 0; from < count; from++) {
    const double leaving = si_total(sample->jumps[from], count) + visit + (count > 1);
    for (unsigned to = 0; to < count; to++)
      mixture->transition[from][to] =
          (sample->jumps[from][to] + (from == to ? visit : 1.0 / (count - 1))) / leaving;
  }
}

void si_em_pool_variances(si_mixture *mixture) {
  for (unsigned a = 0; a < mixture->targets; a++) {
    const double pooled = si_mixture_pooled_variance(mixture, a);
    for (unsigned k = 0; k < mixture->count; k++) {
      si_component *mode = &mixture->modes[k];
      const double ratio = mode->variance[a] / pooled;
      const double nats = 0.5 * mode->frames * (ratio - 1 - log(ratio));
      if (mode->free_variance && nats < OWN_NOISE_NATS * mixture->correlation_time)
        mode->variance[a] = pooled;
    }
  }
}

void si_em_maximise(si_snapshot *snapshot, si_mixture *mixture) {
  maximise_outliers(snapshot, mixture);
  maximise_transitions(&snapshot->sample, mixture);
  for (unsigned k = 0; k < mixture->count; k++) {
    si_component *mode = &mixture->modes[k];
    if (!mode->free_variance || mode->frames < SI_SPARE_FRAMES)
      continue;
    if (mode->free_coefficients) {
      weigh(snapshot, mixture, k);
      si_em_regress(snapshot, mode, true);
    } else {
      si_em_forecast_variance(snapshot, mixture, k, mode->coefficients, INFINITY, mode->variance);
    }
  }
  for (unsigned k = mixture->count; k-- > 0 && mixture->count > 1;) {
    const si_component *mode = &mixture->modes[k];
    if (mode->free_coefficients && !si_mode_is_fitted(mode))
      si_mixture_remove(mixture, k);
  }
  si_em_pool_variances(mixture);
  si_em_bound_variances(snapshot, mixture);
}

unsigned si_em_state(const si_snapshot *snapshot, const si_mixture *mixture, unsigned frame) {
  return si_likeliest_state(snapshot->sample.membership + frame, snapshot->sample.stride,
                            mixture->count);
}

double si_em_separation(si_snapshot *snapshot, const si_mixture *mixture, unsigned mode,
                        const double *coefficients, double least_share) {
  si_sample *sample = &snapshot->sample;
  const si_component *own = &mixture->modes[mode];
  si_snapshot_gaps(snapshot, own->coefficients, coefficients);
  weigh(snapshot, mixture, mode);
  double separation = 0;
  for (size_t a = 0; a < sample->targets; a++) {
    const double *target = sample->columns + (sample->regressors + a) * sample->stride;
    double power = 0;
    for (unsigned t = 0; t < sample->frames; t++)
      power += snapshot->weights[t] * target[t] * target[t];
    const double least = least_share * power / fmax(own->frames, 1);
    separation += weighted_squares(snapshot, a) / fmax(own->variance[a], least);
  }
  return separation / fmax(own->frames, 1);
}

bool si_em_predicts_alike(si_snapshot *snapshot, const si_mixture *mixture, unsigned mode,
                          const double *coefficients, double least_share) {
  return si_em_separation(snapshot, mixture, mode, coefficients, least_share / NOISE_SHARE) <
         NOISE_SHARE + 2 * si_em_chance_separation(mixture, mode);
}

void si_em_forecast_variance(si_snapshot *snapshot, const si_mixture *mixture, unsigned mode,
                             const double *coefficients, double total_frames, double *variance) {
  si_sample *sample = &snapshot->sample;
  const si_component *own = &mixture->modes[mode];
  const double inflation = 1 + own->rank / fmax(fmax(total_frames, own->frames) - own->rank, 1);
  snapshot->kernels->subtract(sample, coefficients);
  weigh(snapshot, mixture, mode);
  for (unsigned a = 0; a < sample->targets; a++) {
    const double squares = weighted_squares(snapshot, a);
    variance[a] = floored(snapshot, a, squares / own->frames * inflation * inflation);
  }
}

double si_em_correlation_time(si_snapshot *snapshot, const si_mixture *mixture) {
  si_sample *sample = &snapshot->sample;
  double lagged = 0, squares = 1;
  for (unsigned k = 0; k < mixture->count; k++) {
    snapshot->kernels->subtract(sample, mixture->modes[k].coefficients);
    weigh(snapshot, mixture, k);
    for (size_t a = 0; a < sample->targets; a++) {
      const double *errors = sample->errors + a * sample->stride;
      const double precision = 1 / mixture->modes[k].variance[a];
      double previous = 0;
      for (unsigned t = 0; t < sample->frames; t++) {
        const double error = errors[t] * sqrt(snapshot->weights[t] * precision);
        lagged += error * previous;
        squares += error * error;
        previous = error;
      }
    }
  }
  const double correlation = fmax(lagged / squares, 0);
  return (1 + correlation) / (1 - correlation);
}
