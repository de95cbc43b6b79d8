/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Random valid settings on random nasty signals. SYSIDENT_SEED gives other ones. */
#include "expect.h"
#include "signals.h"

#include <stdlib.h>

enum {
  RUNS = 400,
  LENGTH = 3000,
  MOST_CHANNELS = 4
};

#define PICK(random, ...)                                                                          \
  ((double[]){__VA_ARGS__})[si_random_below(random, COUNT_OF(((double[]){__VA_ARGS__})))]

static sysident_settings random_settings(si_random *random) {
  static const unsigned last_two[] = {1, 2};
  sysident_settings s = settings_for(2 + si_random_below(random, MOST_CHANNELS - 1),
                                     (unsigned)PICK(random, 1, 2, 3, 5, 8, 13, 16, 31, 50, 70));
  if (s.layout.channels > 2 && si_random_below(random, 2))
    s.layout.outputs = (sysident_channels){last_two, 2};
  s.layout.delay = (unsigned)PICK(random, 0, 0, 1, 40);
  s.layout.feedback = (unsigned)PICK(random, 0, 0, 0, 1, 3);
  s.layout.intercept = si_random_below(random, 3) == 0;
  s.robust = si_random_below(random, 3) > 0;
  s.prune = si_random_below(random, 8) == 0;
  s.initial_covariance = PICK(random, 0, 0, 0, 1e-6, 10, 1e9);
  s.tuning.lambda = PICK(random, 0, 0, 0, 1, 0.999, 0.97, 0.8, 1e-9);
  s.tuning.eta = PICK(random, 0, 0, 0, 0, 1e-6, 1);
  s.tuning.epsilon = s.prune ? 0 : PICK(random, 0, 0, 0, 0, 0.015, 10);
  s.tuning.beta = s.prune ? 0 : PICK(random, 0, 0, 0, 0, 5, 1e4);
  s.tuning.gamma_bar = PICK(random, 0, 0, 0, 0, 0.1, SYSIDENT_GAMMA_AUTO);
  s.output = si_random_below(random, 2) ? SYSIDENT_OUTPUT_RESIDUAL : SYSIDENT_OUTPUT_PREDICTION;
  do
    s.isa = si_random_below(random, SYSIDENT_ISA_AVX512 + 1);
  while (!sysident_isa_available(s.isa));
  return s;
}

static double nasty_value(unsigned kind, size_t t, double other, si_random *random) {
  switch (kind) {
  case 0:
    return 0;
  case 1:
    return 1;
  case 2:
    return sin(0.2 * (double)t);
  case 3:
    return other;
  case 4:
    return t % 50 == 0;
  case 5:
    return 1e6 + si_random_normal(random);
  case 6:
    return exp(-0.5 * (double)(t % 1500));
  default:
    return 0.5 * other + si_random_normal(random);
  }
}

/* Each channel is a string of stretches, each of its own kind and size, with a few wild values. */
static stream nasty_stream(unsigned channels, si_random *random) {
  const stream s = stream_new(LENGTH, channels);
  for (unsigned c = 0; c < channels; c++) {
    for (size_t t = 0; t < LENGTH;) {
      const unsigned kind = si_random_below(random, 12);
      const double size = PICK(random, 1, 1, 1, 1, 1e-3, 1e-6, 1e6, 1e-30, 1e15);
      for (size_t left = 1 + si_random_below(random, 1500); left && t < LENGTH; left--, t++)
        *stream_at(s, t, c) = size * nasty_value(kind, t, c ? *stream_at(s, t, 0) : 0, random);
    }
  }
  for (unsigned left = si_random_below(random, 4); left > 0; left--)
    s.frames[si_random_below(random, LENGTH * channels)] =
        PICK(random, NAN, INFINITY, 1e30, -1e300, 1e18, 1e-310);
  return s;
}

static double *process_in_random_buffers(sysident *ident, stream s, si_random *random) {
  const size_t width = sysident_output_width(ident);
  double *out = allocate(s.length * width, sizeof(double));
  for (size_t t = 0, count; t < s.length; t += count) {
    count = (size_t)fmin(PICK(random, 0, 1, 1, 2, 7, 31, 160, 441), (double)(s.length - t));
    sysident_process(ident, stream_at(s, t, 0), count, out + t * width);
  }
  return out;
}

static bool model_is_finite(sysident *ident) {
  const sysident_model *model = sysident_read_model(ident);
  const size_t count = (size_t)model->targets * model->regressors;
  double levels[2][MOST_CHANNELS];
  sysident_take_levels(ident, levels[0], levels[1]);
  return all_finite(model->coefficients, count) && all_finite(model->std_errors, count) &&
         all_finite(levels[0], model->targets) && all_finite(levels[1], model->targets);
}

/* What rounding is measured against: the largest usable value that went in or came out. */
static double largest_size(stream s, const double *out, size_t count) {
  double largest = 0;
  for (size_t i = 0; i < s.length * s.channels; i++)
    largest = fmax(largest, fabs(s.frames[i]) < 1e29 ? fabs(s.frames[i]) : 0);
  for (size_t i = 0; i < count; i++)
    largest = fmax(largest, fabs(out[i]));
  return largest;
}

static void results_are_finite_and_do_not_depend_on_the_cuts(void) {
  for (unsigned run = 0; run < RUNS; run++) {
    si_random random = {test_seed(run)};
    const sysident_settings settings = random_settings(&random);
    const stream s = nasty_stream(settings.layout.channels, &random);
    sysident *whole = create(&settings);
    sysident *cut = create(&settings);
    const size_t count = (size_t)LENGTH * sysident_output_width(whole);
    double *expected = process_in_buffers(whole, s, LENGTH);
    double *out = process_in_random_buffers(cut, s, &random);
    EXPECT(all_finite(out, count) && model_is_finite(cut), "run %u is not finite", run);
    const sysident_model *model = sysident_read_model(whole);
    EXPECT(largest_difference(sysident_read_model(cut)->coefficients, model->coefficients,
                              (size_t)model->targets * model->regressors) == 0,
           "run %u: the models differ", run);
    EXPECT(largest_difference(out, expected, count) <= 1e-6 * largest_size(s, expected, count),
           "run %u: the outputs differ", run);
    free(expected);
    free(out);
    free(s.frames);
    sysident_destroy(whole);
    sysident_destroy(cut);
  }
}

int main(int argc, char **argv) {
  static const test_case cases[] = {TEST_CASE(results_are_finite_and_do_not_depend_on_the_cuts)};
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
