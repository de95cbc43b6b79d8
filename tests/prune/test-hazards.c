/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What `prune` must come through with its model, and its zeros, intact. */
#include "expect.h"
#include "trials.h"

#include <stdlib.h>

enum {
  TAPS = 16,
  ACTIVE = 4,
  SETTLED = 6000
};

typedef enum {
  SILENCE,
  PAUSE,
  TONE,
  DC,
  WILD_INPUT,
  WILD_OUTPUT
} hazard_kind;

typedef struct {
  const char *name;
  hazard_kind kind;
  size_t frames;
  double value; /* of a wild sample */
} hazard;

static const hazard hazards[] = {
    {"silence", SILENCE, 100000, 0},
    {"a pause at -80 dB", PAUSE, 100000, 0},
    {"a tone", TONE, 100000, 0},
    {"DC", DC, 100000, 0},
    {"NaN in the input", WILD_INPUT, 2 * (size_t)TAPS, NAN},
    {"infinity in the output", WILD_OUTPUT, 2 * (size_t)TAPS, INFINITY},
    {"1e30 in the input", WILD_INPUT, 2 * (size_t)TAPS, 1e30},
    {"1e30 in the output", WILD_OUTPUT, 2 * (size_t)TAPS, 1e30},
};

/* White input, the hazard, white input, and then white input through another system. */
static stream hazardous_stream(const hazard *h, const double *first, const double *second,
                               double scale, si_random *random) {
  const size_t end = SETTLED + h->frames;
  const stream s = stream_new(end + 3 * (size_t)SETTLED, 2);
  add_noise(s, 0, scale, 0, random);
  add_noise(s, 1, 0.01 * scale, 0, random);
  for (size_t t = SETTLED; t < end && h->kind < WILD_INPUT; t++) {
    double *u = stream_at(s, t, 0);
    *u = h->kind == PAUSE  ? 1e-4 * *u
         : h->kind == TONE ? scale * sin(0.3 * (double)t)
         : h->kind == DC   ? scale
                           : 0;
    if (h->kind == SILENCE)
      *stream_at(s, t, 1) = 0;
  }
  add_filtered(s, 0, 1, first, TAPS, 0, end + SETTLED);
  add_filtered(s, 0, 1, second, TAPS, end + SETTLED, s.length);
  if (h->kind >= WILD_INPUT)
    *stream_at(s, SETTLED, h->kind == WILD_OUTPUT) = h->value;
  return s;
}

/* Of the 100 frames before `end`. */
static double attenuation_db(stream s, const double *residual, size_t end) {
  return attenuation_over(s, residual, end - 100, 100);
}

static void run_hazard(const hazard *h, double lambda, double scale, si_random *random) {
  double *first = sparse_response(TAPS, ACTIVE, random);
  double *second = sparse_response(TAPS, ACTIVE, random);
  const stream s = hazardous_stream(h, first, second, scale, random);
  const size_t end = SETTLED + h->frames;
  const size_t stops[] = {0, end, end + SETTLED, s.length};
  const sysident_settings settings = pruned_settings(TAPS, lambda);
  sysident *ident = create(&settings);
  double *residual = allocate(s.length, sizeof(double));
  size_t kept[3];
  for (size_t i = 0; i < 3; i++) {
    sysident_process(ident, stream_at(s, stops[i], 0), stops[i + 1] - stops[i],
                     residual + stops[i]);
    kept[i] = count_nonzero(sysident_read_model(ident)->coefficients, TAPS);
  }
  const double back = attenuation_db(s, residual, end + 100);
  const double changed = attenuation_db(s, residual, s.length);
  EXPECT(all_finite(residual, s.length) && back > 25 && changed > 35 && kept[0] <= ACTIVE + 1 &&
             kept[1] <= ACTIVE + 1 && kept[2] <= ACTIVE + 1,
         "%s, lambda %g, scale %g: %.0f dB on return, %.0f dB after a change; kept %zu, %zu, %zu",
         h->name, lambda, scale, back, changed, kept[0], kept[1], kept[2]);
  sysident_destroy(ident);
  free(residual);
  free(s.frames);
  free(second);
  free(first);
}

static void the_model_survives_each_hazard(void) {
  si_random random = {varied_seed(1)};
  for (const hazard *h = hazards; h < hazards + COUNT_OF(hazards); h++) {
    run_hazard(h, 0, 1, &random);
    run_hazard(h, 0.97, 1, &random);
    run_hazard(h, 0.99, 1e-6, &random);
    run_hazard(h, 0, 1e6, &random);
  }
}

static void identical_inputs_share_the_taps(void) {
  si_random random = {varied_seed(2)};
  double *response = sparse_response(TAPS, ACTIVE, &random);
  const stream s = stream_new(50000, 3);
  add_noise(s, 0, 1, 0, &random);
  add_filtered(s, 0, 1, &(double){1}, 1, 0, s.length);
  add_filtered(s, 0, 2, response, TAPS, 0, s.length);
  add_noise(s, 2, 0.01, 0, &random);
  static const double lambdas[] = {0.98, 0, 1};
  for (size_t i = 0; i < COUNT_OF(lambdas); i++) {
    sysident_settings settings = pruned_settings(TAPS, lambdas[i]);
    settings.layout.channels = s.channels;
    sysident *ident = create(&settings);
    learn(ident, s);
    const double *h = sysident_read_model(ident)->coefficients;
    for (size_t j = 0; j < TAPS; j++)
      EXPECT(response[j] == 0 ? h[j] == 0 && h[TAPS + j] == 0
                              : fabs(h[j] + h[TAPS + j] - response[j]) < 0.01,
             "lambda %g, lag %zu: %g and %g for %g", lambdas[i], j, h[j], h[TAPS + j], response[j]);
    sysident_destroy(ident);
  }
  free(s.frames);
  free(response);
}

static void an_output_that_is_the_input_is_one_tap(void) {
  si_random random = {varied_seed(3)};
  const stream s = coloured_stream(20000, &(double){1}, 1, 0.9, 0, &random);
  const sysident_settings settings = pruned_settings(TAPS, 0);
  sysident *ident = create(&settings);
  learn(ident, s);
  const double *h = sysident_read_model(ident)->coefficients;
  EXPECT(fabs(h[0] - 1) < 1e-9 && count_nonzero(h, TAPS) == 1, "%zu taps, the first %g",
         count_nonzero(h, TAPS), h[0]);
  sysident_destroy(ident);
  free(s.frames);
}

static void an_input_that_starts_late_is_taken_up(void) {
  si_random random = {varied_seed(4)};
  const stream s = stream_new(3 * (size_t)SETTLED, 3);
  add_noise(s, 0, 1, 0, &random);
  add_noise(stream_part(s, SETTLED, s.length), 1, 1, 0, &random);
  add_noise(s, 2, 0.01, 0, &random);
  add_filtered(s, 0, 2, (double[]){0, 0.5}, 2, 0, s.length);
  add_filtered(s, 1, 2, (double[]){0, 0, -0.7}, 3, 0, s.length);
  sysident_settings settings = pruned_settings(TAPS, 0);
  settings.layout.channels = s.channels;
  sysident *ident = create(&settings);
  double *residual = process_in_buffers(ident, s, s.length);
  const double soon = power_db(residual + SETTLED + 100, 100, 1);
  const size_t kept = count_nonzero(sysident_read_model(ident)->coefficients, 2 * (size_t)TAPS);
  EXPECT(soon < -35 && kept == 2, "%.0f dB soon after, and %zu taps in the end", soon, kept);
  sysident_destroy(ident);
  free(residual);
  free(s.frames);
}

static double residual_db(const sysident_settings *settings, stream s) {
  sysident *ident = create(settings);
  double *residual = process_in_buffers(ident, s, s.length);
  const double level = power_db(residual + s.length / 2, s.length / 2, 1);
  sysident_destroy(ident);
  free(residual);
  return level;
}

static void tiny_memories_do_no_worse_than_without_it(void) {
  static const double lambdas[] = {0.01, 0.1, 0.5, 0.9};
  static const unsigned sizes[] = {1, 2, 40};
  si_random random = {varied_seed(5)};
  const stream s = fir_stream(3000, &(double){0.5}, 1, 0.01, &random);
  for (size_t i = 0; i < COUNT_OF(lambdas) * COUNT_OF(sizes); i++) {
    sysident_settings settings =
        pruned_settings(sizes[i % COUNT_OF(sizes)], lambdas[i / COUNT_OF(sizes)]);
    const double pruned = residual_db(&settings, s);
    settings.prune = false;
    const double dense = residual_db(&settings, s);
    EXPECT(pruned < dense + 1, "%u taps, lambda %g: %.1f dB, and %.1f without",
           settings.layout.taps, settings.tuning.lambda, pruned, dense);
  }
  free(s.frames);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(the_model_survives_each_hazard),
      TEST_CASE(identical_inputs_share_the_taps),
      TEST_CASE(an_output_that_is_the_input_is_one_tap),
      TEST_CASE(an_input_that_starts_late_is_taken_up),
      TEST_CASE(tiny_memories_do_no_worse_than_without_it),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
