/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How far a fitted response holds at each frequency, from Welch's spectra of what was played (X),
 * what the response makes of it (P) and what that leaves of the recording (E):
 *
 *   variance of H = (n / frames) L E / X        coherence = P / (P + L E)
 *
 * E is raised by frames / (frames - n inputs), for the noise that the taps have fitted. As in the
 * fit, a noisy stretch has the weight w of its inverse power, which takes it out of E. It also
 * takes information from the taps at each lag k, by the mean factor
 *
 *   L = mean over k of  sum_t X(t) / sum_t X(t) w(t + k)
 *
 * L is near 1 for noise, and large in the band that a sweep was passing through. If the recording
 * ends k frames after a frequency is first played, the response's energy from lag k on is added to
 * that frequency's variance. */
#include "signal/denoise.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  SHORTEST_SEGMENT = 256,
  LAGS = 32, /* at which L is found, a cell apart */
};

/* A cell's power, over the median, that steady noise all but never reaches. */
#define NOISY 3.0
/* An offset with less of the errors' power harms the taps less than the noise does. */
#define NOTABLE_OFFSET 0.01
#define LARGEST_CHANGE 2.5 /* of a frequency by denoising, in its RMS errors */

typedef struct {
  si_transform transform;
  size_t length; /* of a segment */
} segments;

typedef struct {
  size_t frames, cell, cells, taps;
  segments fine, coarse; /* as long as the taps, and one cell apart */
  float complex *spectrum;
  double *played, *predicted, *residual; /* energy spectra */
  double *leaked;                        /* E under the Fejer kernel */
  double *errors;                        /* [frames] */
  float *weights, *sorted;               /* [cells] */
  float *powers, *information;           /* [1 + LAGS][coarse bin]; the first is not weighted */
  double *loss;                          /* L: [coarse bin] */
  size_t *heard;                         /* the lags that the recording holds: [coarse bin] */
  double *decay;                         /* the response's energy from each lag on: [taps + 1] */
  si_denoiser denoiser;
} assessment;

static void place(void *object, si_arena *arena) {
  assessment *a = object;
  si_transform_place(&a->fine.transform, a->fine.length, arena);
  si_transform_place(&a->coarse.transform, a->coarse.length, arena);
  const size_t bins = a->fine.transform.bins, coarse = a->coarse.transform.bins;
  a->spectrum = si_arena_take(arena, bins + coarse, sizeof *a->spectrum);
  a->played = si_arena_take(arena, bins, sizeof(double));
  a->predicted = si_arena_take(arena, bins, sizeof(double));
  a->residual = si_arena_take(arena, bins, sizeof(double));
  a->leaked = si_arena_take(arena, bins, sizeof(double));
  a->errors = si_arena_take(arena, a->frames, sizeof(double));
  a->weights = si_arena_take(arena, a->cells, sizeof(float));
  a->sorted = si_arena_take(arena, a->cells, sizeof(float));
  a->powers = si_arena_take(arena, coarse, sizeof(float));
  a->information = si_arena_take(arena, (1 + LAGS) * coarse, sizeof(float));
  a->loss = si_arena_take(arena, coarse, sizeof(double));
  a->heard = si_arena_take(arena, coarse, sizeof *a->heard);
  a->decay = si_arena_take(arena, a->taps + 1, sizeof(double));
  si_denoiser_place(&a->denoiser, a->taps, arena);
}

/* Segments run past both ends, so that every frame counts alike, as all of a sweep must. */
static void measure(assessment *a, sysident_excerpt signal, unsigned channel, double *energy) {
  si_transform *transform = &a->fine.transform;
  const double gain = si_excerpt_gain(signal);
  const int64_t length = (int64_t)a->fine.length, hop = length / SI_HOPS;
  memset(energy, 0, transform->bins * sizeof(double));
  for (int64_t first = hop - length; first < (int64_t)signal.frames; first += hop) {
    si_transform_segment(transform, signal, channel, gain, first, a->fine.length, a->spectrum);
    for (size_t k = 0; k < transform->bins; k++)
      energy[k] += si_power(a->spectrum[k]) / (gain * gain);
  }
}

/* The taps' two ends spread a hum or a rumble over all frequencies, as 1 / (2 pi^2 d^2) at d bins.
 * That is a sum of exponentials whose scales are fourfold apart. */
static void add_leakage(assessment *a) {
  const size_t bins = a->fine.transform.bins;
  memcpy(a->leaked, a->residual, bins * sizeof(double));
  for (size_t scale = 2; scale < 4 * bins; scale *= 4) {
    const double s = (double)scale, kept = exp(-1 / s), share = log(4) / (2 * M_PI * M_PI * s * s);
    double up = 0, down = 0;
    for (size_t k = 0, back = bins - 1; k < bins; k++, back--) {
      a->leaked[k] += share * up;
      a->leaked[back] += share * down;
      up = kept * (up + a->residual[k]);
      down = kept * (down + a->residual[back]);
    }
  }
}

/* Weighs the cells, and scales their errors by the root of that. Returns the noisy cells' share. */
static double weigh_cells(assessment *a) {
  const double gain = si_excerpt_gain((sysident_excerpt){a->errors, a->frames, 1});
  size_t measured = 0, noisy = 0;
  memset(a->weights, 0, a->cells * sizeof(float));
  for (size_t t = 0; t < a->frames; t++)
    a->weights[t / a->cell] += (float)(gain * a->errors[t] * gain * a->errors[t]);
  for (size_t c = 0; c < a->cells; c++)
    if (a->weights[c] > 0)
      a->sorted[measured++] = a->weights[c];
  const float usual = measured ? si_median(a->sorted, measured) : 0;
  for (size_t c = 0; c < a->cells; c++) {
    noisy += a->weights[c] > NOISY * usual;
    a->weights[c] = a->weights[c] > NOISY * usual ? usual / a->weights[c] : 1;
  }
  for (size_t t = 0; t < a->frames; t++)
    a->errors[t] *= sqrtf(a->weights[t / a->cell]);
  return measured ? (double)noisy / (double)measured : 0;
}

static double find_offset(const assessment *a, size_t first) {
  double sum = 0, energy = 0, weight = DBL_MIN;
  for (size_t t = first; t < a->frames; t++) {
    sum += sqrtf(a->weights[t / a->cell]) * a->errors[t];
    energy += a->errors[t] * a->errors[t];
    weight += a->weights[t / a->cell];
  }
  return sum * sum > NOTABLE_OFFSET * energy * weight ? sum / weight : 0;
}

static size_t lags_of(const assessment *a) {
  return (a->taps + a->cell - 1) / a->cell;
}

static double loss_of(const assessment *a, size_t row, size_t bin) {
  return (a->information[bin] + FLT_MIN) /
         (a->information[row * a->coarse.transform.bins + bin] + FLT_MIN);
}

static void measure_loss(assessment *a, sysident_excerpt played, unsigned input) {
  si_transform *transform = &a->coarse.transform;
  const size_t bins = transform->bins, lags = lags_of(a);
  const double gain = si_excerpt_gain(played);
  memset(a->information, 0, (1 + LAGS) * bins * sizeof(float));
  for (size_t c = 0; c < a->cells; c++) {
    si_transform_segment(transform, played, input, gain, ((int64_t)c - 1) * (int64_t)a->cell,
                         a->coarse.length, a->spectrum);
    for (size_t k = 0; k < bins; k++) {
      a->powers[k] = si_power(a->spectrum[k]);
      if (a->powers[k] >= a->information[k])
        a->heard[k] = a->frames - c * a->cell;
    }
    for (size_t row = 0; row <= lags; row++) {
      const float weight = row > 0 && c + row <= a->cells ? a->weights[c + row - 1] : 1;
      for (size_t k = 0; k < bins; k++)
        a->information[row * bins + k] += weight * a->powers[k];
    }
  }
  for (size_t k = 0; k < bins; k++) {
    a->loss[k] = 0;
    for (size_t row = 1; row <= lags; row++)
      a->loss[k] += loss_of(a, row, k);
    a->loss[k] /= (double)lags;
  }
}

static size_t nearest_bin(const segments *s, size_t k, size_t bins) {
  return (2 * k * (s->transform.bins - 1) / (bins - 1) + 1) / 2;
}

static double loss_at(const void *context, size_t lag, size_t bin) {
  const assessment *a = context;
  const size_t k = nearest_bin(&a->coarse, bin, a->denoiser.transform.bins);
  return loss_of(a, 1 + (lag < a->taps ? lag : a->taps - 1) / a->cell, k);
}

/* `scale` turns E / X into a variance. */
static void spread_variance(assessment *a, double scale) {
  const size_t bins = a->denoiser.transform.bins, fine = a->fine.transform.bins;
  const size_t reach = (fine - 1) / (bins - 1);
  for (size_t k = 0; k < bins; k++) {
    const size_t middle = nearest_bin(&a->fine, k, bins);
    double sum = 0, count = 0;
    for (size_t bin = middle > reach ? middle - reach : 0; bin <= middle + reach && bin < fine;
         bin++, count++)
      sum += a->residual[bin] / (a->played[bin] + FLT_MIN);
    a->denoiser.variance[k] = scale * sum / count;
    const size_t heard = a->heard[nearest_bin(&a->coarse, k, bins)];
    a->denoiser.heard[k] = heard > a->coarse.length ? heard - a->coarse.length : 0;
  }
}

static double error_of(const assessment *a, double scale, size_t k, size_t bins) {
  const size_t fine = nearest_bin(&a->fine, k, bins), coarse = nearest_bin(&a->coarse, k, bins);
  return sqrt(scale * a->loss[coarse] * a->leaked[fine] / (a->played[fine] + FLT_MIN) +
              (a->heard[coarse] < a->taps ? a->decay[a->heard[coarse]] : 0));
}

/* The denoiser's bins are wide, so beside a hum it would also change frequencies that are well
 * known. This takes back what goes beyond their errors. */
static void limit_change(assessment *a, double scale, const double *response, double *denoised) {
  si_transform *transform = &a->fine.transform;
  const double gain = si_excerpt_gain((sysident_excerpt){response, a->taps, 1});
  memset(transform->time, 0, transform->size * sizeof(float));
  for (size_t k = 0; k < a->taps; k++)
    transform->time[k] = (float)(gain * (response[k] - denoised[k]));
  si_transform_forward(transform, a->spectrum);
  for (size_t k = 0; k < transform->bins; k++) {
    const double error = gain * error_of(a, scale, k, transform->bins);
    const double change = sqrtf(si_power(a->spectrum[k])) + FLT_MIN;
    a->spectrum[k] *= (float)fmax(1 - LARGEST_CHANGE * error / change, 0);
  }
  si_transform_inverse(transform, a->spectrum);
  for (size_t k = 0; k < a->taps; k++)
    denoised[k] += transform->time[k] / (gain * (double)transform->size);
}

/* A sudden end would spread the errors of a spoilt band over the others. Returns the new end. */
static size_t fade_out(const assessment *a, size_t end, double *response) {
  const size_t fade = a->denoiser.hop;
  if (end == 0)
    return 0;
  if (end + fade > a->taps)
    return a->taps;
  for (size_t k = 0; end + k < a->taps; k++)
    response[end + k] *= k < fade ? (1 + cos(M_PI * (double)k / (double)fade)) / 2 : 0;
  return end + fade;
}

static sysident_length denoise(assessment *a, double scale, const double *response, double *out) {
  spread_variance(a, scale);
  sysident_length length = si_denoise(&a->denoiser, response, &(si_losses){loss_at, a}, out);
  limit_change(a, scale, response, out);
  length.taps = fade_out(a, length.taps, out);
  return length;
}

static void sum_decay(assessment *a, const double *response) {
  for (size_t k = a->taps; k-- > 0;)
    a->decay[k] = a->decay[k + 1] + response[k] * response[k];
}

static void assess_output(assessment *a, const sysident_measurement *m, size_t output,
                          const sysident_assessment *result) {
  const size_t outputs = m->recorded.channels, inputs = m->played.channels;
  const double terms = (double)(m->taps * inputs), frames = (double)m->fitted_frames;
  const double unfitted = frames / fmax(frames - terms, 1);
  const double settled = (double)a->frames / fmax((double)a->frames - (double)m->unsettled, 1);
  const double scale = (double)m->taps / frames * settled * unfitted;
  for (size_t t = 0, at = output; t < a->frames; t++, at += outputs) {
    const double error = m->recorded.values[at] - m->predicted.values[at];
    a->errors[t] = t >= m->unsettled && isfinite(error) ? error : 0;
  }
  result->disturbed[output] = weigh_cells(a);
  result->offsets[output] = find_offset(a, m->unsettled);
  measure(a, (sysident_excerpt){a->errors, a->frames, 1}, 0, a->residual);
  add_leakage(a);
  measure(a, m->predicted, output, a->predicted);
  for (size_t input = 0; input < inputs; input++) {
    const size_t path = output * inputs + input;
    measure(a, m->played, input, a->played);
    measure_loss(a, m->played, input);
    sum_decay(a, m->response + path * m->taps);
    if (result->denoised)
      result->lengths[path] =
          denoise(a, scale, m->response + path * m->taps, result->denoised + path * m->taps);
    for (size_t k = 0; k < result->bins; k++) {
      const size_t bin = nearest_bin(&a->fine, k, result->bins);
      const double loss = a->loss[nearest_bin(&a->coarse, k, result->bins)];
      const double noise = loss * settled * unfitted * a->residual[bin];
      result->coherence[output * result->bins + k] =
          a->predicted[bin] / (a->predicted[bin] + noise + DBL_MIN);
      result->errors[path * result->bins + k] = error_of(a, scale, k, result->bins);
      result->losses[path * result->bins + k] = loss;
    }
  }
}

sysident_status sysident_assess(const sysident_measurement *measurement,
                                const sysident_assessment *result, sysident_error *error) {
  const size_t taps = measurement->taps, frames = measurement->recorded.frames;
  const size_t cell = taps / LAGS < SHORTEST_SEGMENT ? SHORTEST_SEGMENT : taps / LAGS + 1;
  assessment a = {frames,
                  cell,
                  frames / cell + 1,
                  taps,
                  .fine.length = taps > SHORTEST_SEGMENT ? taps : SHORTEST_SEGMENT,
                  .coarse.length = SI_HOPS * cell};
  void *memory = NULL;
  sysident_status status = si_excerpt_check(measurement->played, error);
  if (status || (status = si_excerpt_check(measurement->recorded, error)) ||
      (status = si_arena_build(place, &a, &memory, error)))
    return status;
  for (unsigned output = 0; output < measurement->recorded.channels; output++)
    assess_output(&a, measurement, output, result);
  free(memory);
  return SYSIDENT_OK;
}
