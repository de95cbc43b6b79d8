#include "fit.h"

#include <math.h>

/* No variance is taken to be under this share of its target's: 100 dB. It keeps noiseless targets,
 * such as measured states, from making rounding errors look like evidence. */
#define VARIANCE_FLOOR 1e-10
/* Outliers have at least this many times the variance of any mode, so never pose as one. */
#define OUTLIER_BREADTH 16
/* Pivots under this share of their column's energy are rounding, */
#define RANK_TOLERANCE 1e-12
/* and under this they are the quantisation noise of a tone rather than excitation. */
#define EXCITATION_TOLERANCE 1e-6
/* A mode needs this many frames beyond its rank to have a variance at all. */
#define SPARE_FRAMES 2
/* Frames that the centre and scale of a target are read from. */
#define SCALE_FRAMES 63

void si_fit_place(si_fit *fit, const si_window *window, unsigned modes, si_arena *arena) {
  si_sample *sample = &fit->sample;
  const uint64_t n = sample->regressors = window->regressors;
  const uint64_t m = sample->targets = window->targets;
  /* An odd number of cache lines, so that columns do not share cache sets. */
  const uint64_t stride = sample->stride =
      si_round_up(window->capacity, (size_t)2 * SI_FRAME_GROUP) + SI_FRAME_GROUP;
  const uint64_t tiled = si_round_up(n + m, SI_GRAM_TILE);
  sample->columns = si_arena_take(arena, (n + m) * stride, sizeof(double));
  sample->errors = si_arena_take(arena, m * stride, sizeof(double));
  sample->distance = si_arena_take(arena, (modes + 1) * stride, sizeof(double));
  sample->likelihood = si_arena_take(arena, (modes + 1) * stride, sizeof(double));
  sample->membership = si_arena_take(arena, (modes + 1) * stride, sizeof(double));
  sample->beliefs = si_arena_take(arena, stride * 2 * modes, sizeof(double));
  sample->evidence = si_arena_take(arena, stride, sizeof(double));
  sample->packed = si_arena_take(arena, tiled * stride, sizeof(double));
  sample->gram = si_arena_take(arena, tiled * tiled, sizeof(double));
  fit->weights = si_arena_take(arena, stride, sizeof(double));
  fit->centre = si_arena_take(arena, m, sizeof(double));
  fit->scale = si_arena_take(arena, m, sizeof(double));
  fit->difference = si_arena_take(arena, m * n, sizeof(double));
}

static void insert_sorted(double *sorted, unsigned count, double value) {
  for (; count > 0 && sorted[count - 1] > value; count--)
    sorted[count] = sorted[count - 1];
  sorted[count] = value;
}

/* The median, and a variance from the first and last deciles, which wild values cannot move. */
static void find_scale(const double *values, unsigned frames, double *centre, double *scale) {
  const double normal_decile_range = 2.563;
  const unsigned count = frames < SCALE_FRAMES ? frames : SCALE_FRAMES;
  double sorted[SCALE_FRAMES] = {0};
  for (unsigned i = 0; i < count; i++)
    insert_sorted(sorted, i, values[(size_t)i * frames / count]);
  *centre = sorted[count / 2];
  const unsigned tail = (count + 5) / 10;
  double range = sorted[count - 1 - tail] - sorted[tail];
  if (range == 0) /* mostly constant */
    for (unsigned t = 0; t < frames; t++)
      range += fabs(values[t] - *centre) / frames;
  /* A constant still has a scale: that of its own rounding. */
  const double deviation = fmax(range / normal_decile_range, 1e-8 * fabs(*centre));
  *scale = fmax(deviation * deviation, 1e-100);
}

void si_fit_load(si_fit *fit, const si_window *window) {
  si_sample *sample = &fit->sample;
  const size_t n = sample->regressors, stride = sample->stride;
  const unsigned frames = sample->frames = window->count;
  for (unsigned t = 0; t < si_round_up(frames, SI_FRAME_GROUP); t++) {
    const double *row = t < frames ? si_window_row(window, t) : NULL;
    for (size_t c = 0; c < n + sample->targets; c++)
      sample->columns[c * stride + t] = row ? row[c] : 0;
    fit->weights[t] = 0;
  }
  for (size_t a = 0; a < sample->targets; a++)
    find_scale(sample->columns + (n + a) * stride, frames, &fit->centre[a], &fit->scale[a]);
}

/* Four sums at once, since one would wait for each addition. */
static double total(const double *values, unsigned count) {
  double sums[4] = {0};
  unsigned t = 0;
  for (; t + 4 <= count; t += 4)
    for (unsigned j = 0; j < 4; j++)
      sums[j] += values[t + j];
  for (; t < count; t++)
    sums[0] += values[t];
  return sums[0] + sums[1] + sums[2] + sums[3];
}

static double weighted_squares(const si_fit *fit, const double *values, double centre) {
  double sum = 0;
  for (unsigned t = 0; t < fit->sample.frames; t++)
    sum += fit->weights[t] * (values[t] - centre) * (values[t] - centre);
  return sum;
}

/* The Occam factor of a prior that lets the mode explain the whole variance of each target. It
 * cancels what a mode gains by passing exactly through as many frames as it has coefficients. */
static double price(const si_fit *fit, const si_component *mode) {
  const double frames_each = mode->frames / fmax(mode->rank, 1);
  double nats = 0;
  for (unsigned a = 0; a < fit->sample.targets; a++)
    nats += 0.5 * mode->rank * log1p(frames_each * fmax(fit->scale[a] / mode->variance[a], 1));
  return nats;
}

double si_fit_expect(si_fit *fit, si_mixture *mixture) {
  double score = fit->passes->expect(&fit->sample, mixture);
  for (unsigned k = 0; k < mixture->count; k++) {
    si_component *mode = &mixture->modes[k];
    mode->frames = total(si_fit_membership(fit, k), fit->sample.frames);
    if (mode->open)
      score -= price(fit, mode);
  }
  return score;
}

/* Membership times the Student weight. */
static void weigh(si_fit *fit, const si_mixture *mixture, unsigned class) {
  const double freedom = si_mixture_freedom(mixture), peak = freedom + mixture->targets;
  const double *membership = si_fit_membership(fit, class);
  const double *distance = fit->sample.distance + class * fit->sample.stride;
  double *restrict weights = fit->weights;
  for (size_t t = 0; t < fit->sample.frames; t++)
    weights[t] = membership[t] * peak / (freedom + distance[t]);
}

double si_fit_least_variance(const si_fit *fit, unsigned target) {
  return VARIANCE_FLOOR * fit->scale[target];
}

static double floored(const si_fit *fit, unsigned target, double variance) {
  return fmax(variance, si_fit_least_variance(fit, target));
}

/* Regresses the errors rather than the targets, which refines the last solution and leaves it
 * alone in directions that the frames do not excite. */
void si_fit_regress(si_fit *fit, si_component *mode) {
  si_sample *sample = &fit->sample;
  fit->passes->subtract(sample, mode->coefficients);
  mode->rank = fit->passes->factor(sample, fit->weights, RANK_TOLERANCE);
  for (unsigned a = 0; a < sample->targets; a++) {
    const double squares =
        fit->passes->solve(sample, a, mode->coefficients + (size_t)a * sample->regressors);
    mode->variance[a] = floored(fit, a, squares / fmax(mode->frames - mode->rank, 1));
  }
}

void si_fit_bound_outliers(const si_fit *fit, si_mixture *mixture) {
  for (unsigned a = 0; a < mixture->targets; a++) {
    double least = fit->scale[a];
    for (unsigned k = 0; k < mixture->count; k++) {
      double *variance = &mixture->modes[k].variance[a];
      *variance = floored(fit, a, *variance);
      least = fmax(least, OUTLIER_BREADTH * *variance);
    }
    mixture->centre[a] = fit->centre[a];
    mixture->spread[a] = fmax(mixture->spread[a], least);
  }
}

static void maximise_outliers(si_fit *fit, si_mixture *mixture) {
  const si_sample *sample = &fit->sample;
  const double outliers = total(si_fit_membership(fit, mixture->count), sample->frames);
  const double pairs = fmin(sample->outlier_pairs, outliers);
  mixture->outlier_onset = fmin((outliers - pairs + 0.5) / (sample->frames - outliers + 1), 0.999);
  mixture->outlier_persist = (pairs + 0.5) / (outliers + 1);
  weigh(fit, mixture, mixture->count);
  for (size_t a = 0; a < sample->targets; a++) {
    const double *values = sample->columns + (sample->regressors + a) * sample->stride;
    mixture->spread[a] = weighted_squares(fit, values, mixture->centre[a]) / (outliers + 1);
  }
}

/* Each row also counts one imagined visit of the average length, so that a mode that the sample
 * hardly shows can be entered, and is then as sticky as the others. */
static void maximise_transitions(const si_sample *sample, si_mixture *mixture) {
  const unsigned count = mixture->count;
  double stays = 0;
  for (unsigned k = 0; k < count; k++)
    stays += sample->jumps[k][k];
  const double visit = (stays + 1) / (fmax(sample->frames - stays, 0) + 1);
  for (unsigned from = 0; from < count; from++) {
    const double leaving = total(sample->jumps[from], count) + visit + (count > 1);
    for (unsigned to = 0; to < count; to++)
      mixture->transition[from][to] =
          (sample->jumps[from][to] + (from == to ? visit : 1.0 / (count - 1))) / leaving;
  }
}

void si_fit_maximise(si_fit *fit, si_mixture *mixture) {
  maximise_outliers(fit, mixture);
  maximise_transitions(&fit->sample, mixture);
  for (unsigned k = 0; k < mixture->count; k++) {
    if (mixture->modes[k].open && mixture->modes[k].frames >= SPARE_FRAMES) {
      weigh(fit, mixture, k);
      si_fit_regress(fit, &mixture->modes[k]);
    }
  }
  for (unsigned k = mixture->count; k-- > 0 && mixture->count > 1;) {
    const si_component *mode = &mixture->modes[k];
    if (mode->open && mode->frames < mode->rank + SPARE_FRAMES)
      si_mixture_remove(mixture, k);
  }
  si_fit_bound_outliers(fit, mixture);
}

unsigned si_fit_excitation(si_fit *fit) {
  for (unsigned t = 0; t < fit->sample.frames; t++)
    fit->weights[t] = 1;
  return fit->passes->factor(&fit->sample, fit->weights, EXCITATION_TOLERANCE);
}

unsigned si_fit_class(const si_fit *fit, const si_mixture *mixture, unsigned frame) {
  unsigned best = 0;
  for (unsigned class = 1; class <= mixture->count; class ++)
    if (si_fit_membership(fit, class)[frame] > si_fit_membership(fit, best)[frame])
      best = class;
  return best;
}

double si_fit_separation(si_fit *fit, const si_mixture *mixture, unsigned mode,
                         const double *coefficients, const double *variance) {
  si_sample *sample = &fit->sample;
  const si_component *own = &mixture->modes[mode];
  for (size_t i = 0; i < (size_t)sample->targets * sample->regressors; i++)
    fit->difference[i] = own->coefficients[i] - coefficients[i];
  fit->passes->subtract(sample, fit->difference);
  weigh(fit, mixture, mode);
  double separation = 0;
  for (size_t a = 0; a < sample->targets; a++) {
    double *gap = sample->errors + a * sample->stride;
    const double *target = sample->columns + (sample->regressors + a) * sample->stride;
    for (unsigned t = 0; t < sample->frames; t++)
      gap[t] -= target[t];
    separation += weighted_squares(fit, gap, 0) / fmax(own->variance[a], variance[a]);
  }
  return separation / fmax(own->frames, 1);
}

void si_fit_forecast_variance(si_fit *fit, const si_mixture *mixture, unsigned mode,
                              const double *coefficients, double *variance) {
  si_sample *sample = &fit->sample;
  const si_component *own = &mixture->modes[mode];
  const double spare = fmax(own->frames - own->rank, 1);
  fit->passes->subtract(sample, coefficients);
  weigh(fit, mixture, mode);
  for (unsigned a = 0; a < sample->targets; a++) {
    const double squares = weighted_squares(fit, sample->errors + a * sample->stride, 0);
    variance[a] = floored(fit, a, squares / spare * (1 + own->rank / spare));
  }
}

double si_fit_redundancy(si_fit *fit, const si_mixture *mixture) {
  si_sample *sample = &fit->sample;
  double lagged = 0, squares = 1;
  for (unsigned k = 0; k < mixture->count; k++) {
    fit->passes->subtract(sample, mixture->modes[k].coefficients);
    weigh(fit, mixture, k);
    for (size_t a = 0; a < sample->targets; a++) {
      const double *errors = sample->errors + a * sample->stride;
      const double precision = 1 / mixture->modes[k].variance[a];
      double previous = 0;
      for (unsigned t = 0; t < sample->frames; t++) {
        const double error = errors[t] * sqrt(fit->weights[t] * precision);
        lagged += error * previous;
        squares += error * error;
        previous = error;
      }
    }
  }
  const double correlation = fmax(lagged / squares, 0);
  return (1 + correlation) / (1 - correlation);
}
