/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* With a given P(0), every kernel gives what the papers' literal recursions give. */
#include "expect.h"
#include "literal.h"
#include "signals.h"

#include <stdlib.h>

static const size_t buffer_sizes[] = {1, 7, 160, 65536};

typedef struct {
  unsigned states, inputs, outputs, taps, delay, feedback;
  bool intercept;
} structure;

/* Channels are the states, then the inputs, then the outputs. Frames before the first are zero. */
static double past(stream s, size_t t, size_t lag, unsigned channel) {
  return lag <= t ? *stream_at(s, t - lag, channel) : 0;
}

/* The regressor as the manual defines it, written without the library's layout code. Returns the
 * longest lag. */
static size_t make_row(structure form, stream s, size_t t, double *x, double *y) {
  const size_t late = form.states > 0;
  const unsigned first_output = form.states + form.inputs;
  for (unsigned c = 0; c < form.states; c++) {
    *x++ = past(s, t, 1, c);
    *y++ = past(s, t, 0, c);
  }
  for (unsigned c = form.states; c < first_output; c++)
    for (size_t lag = 0; lag < form.taps; lag++)
      *x++ = past(s, t, late + form.delay + lag, c);
  for (unsigned c = first_output; c < s.channels; c++) {
    for (size_t lag = 1; lag <= form.feedback; lag++)
      *x++ = past(s, t, late + lag, c);
    *y++ = past(s, t, late, c);
  }
  if (form.intercept)
    *x = 1;
  const size_t reach = form.taps ? form.delay + form.taps - 1 : 0;
  return late + (reach > form.feedback ? reach : form.feedback);
}

static size_t count_terms(structure form) {
  return form.states + form.inputs * form.taps + form.outputs * form.feedback + form.intercept;
}

/* Coloured inputs through sparse responses, with noise and a few outliers. */
static stream make_stream(structure form, size_t length, double pole, si_random *random) {
  const unsigned first_output = form.states + form.inputs;
  const stream s = stream_new(length, first_output + form.outputs);
  for (unsigned c = 0; c < s.channels; c++)
    add_noise(s, c, c < first_output ? 1 : 0.1, c < first_output ? pole : 0, random);
  for (unsigned to = first_output; to < s.channels; to++) {
    for (unsigned from = 0; from < first_output; from++) {
      double *response = random_response(form.delay + form.taps, random);
      for (size_t i = 0; i < form.delay + form.taps; i++)
        response[i] *= i % 3 == 0;
      add_filtered(s, from, to, response, form.delay + form.taps, 0, length);
      free(response);
    }
    for (size_t t = 50; t < length; t += 97)
      *stream_at(s, t, to) += si_random_normal(random);
  }
  return s;
}

static double *run_literal(literal *filter, structure form, stream s) {
  double *errors = allocate(s.length * filter->m, sizeof(double));
  double *x = allocate(filter->n + filter->m, sizeof(double));
  for (size_t t = 0; t < s.length; t++) {
    if (t >= make_row(form, s, t, x, x + filter->n))
      literal_step(filter, x, x + filter->n, errors + t * filter->m);
    else
      literal_predict(filter, x, x + filter->n, errors + t * filter->m);
  }
  free(x);
  return errors;
}

static sysident_settings describe(structure form, sysident_tuning tuning, double p0) {
  static unsigned channels[512];
  for (unsigned c = 0; c < COUNT_OF(channels); c++)
    channels[c] = c;
  sysident_settings settings = settings_for(form.states + form.inputs + form.outputs, form.taps);
  settings.layout.states = (sysident_channels){channels, form.states};
  settings.layout.outputs = (sysident_channels){channels + form.states + form.inputs, form.outputs};
  settings.layout.delay = form.delay;
  settings.layout.feedback = form.feedback;
  settings.layout.intercept = form.intercept;
  settings.tuning = tuning;
  settings.tuning.adapt = true;
  settings.robust = false;
  settings.initial_covariance = p0;
  return settings;
}

/* Returns the largest difference over all instruction sets and buffer sizes. */
static double compare(structure form, sysident_tuning tuning, double p0, double pole,
                      size_t length) {
  si_random random = {count_terms(form) + 1000 * (size_t)form.outputs};
  const stream s = make_stream(form, length, pole, &random);
  literal filter = literal_new(count_terms(form), form.states + form.outputs, tuning, p0);
  double *expected = run_literal(&filter, form, s);
  sysident_settings settings = describe(form, tuning, p0);
  double worst = 0;
  for (settings.isa = SYSIDENT_ISA_BASELINE; settings.isa <= SYSIDENT_ISA_AVX512; settings.isa++) {
    for (size_t b = 0; b < COUNT_OF(buffer_sizes) && sysident_isa_available(settings.isa); b++) {
      sysident *ident = create(&settings);
      double *errors = process_in_buffers(ident, s, buffer_sizes[b]);
      const double *h = sysident_read_model(ident)->coefficients;
      const double difference = fmax(largest_difference(errors, expected, length * filter.m),
                                     largest_difference(h, filter.h, filter.m * filter.n));
      EXPECT(difference < 1e-8, "n=%zu m=%zu %s, buffers of %zu: off by %g", filter.n, filter.m,
             sysident_isa_name(settings.isa), buffer_sizes[b], difference);
      EXPECT(sysident_read_counts(ident).updates == filter.updates, "n=%zu: updates", filter.n);
      worst = fmax(worst, difference);
      free(errors);
      sysident_destroy(ident);
    }
  }
  literal_free(&filter);
  free(expected);
  free(s.frames);
  return worst;
}

static void compare_sizes(double eta) {
  static const unsigned sizes[] = {1,  2,  3,  4,  5,  7,  8,  9,  12,  15,  16,  17, 24,
                                   31, 32, 33, 47, 48, 53, 64, 97, 128, 131, 200, 300};
  double worst = 0;
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    const unsigned n = sizes[i];
    const sysident_tuning tuning = {.lambda = 1 - 1 / (20.0 + 2 * n), .eta = eta};
    const structure form = {.inputs = 1, .outputs = 1 + (i + (eta > 0)) % 4, .taps = n};
    worst = fmax(worst, compare(form, tuning, 10, 0.5, 400 + 3 * (size_t)n));
  }
  note("largest difference %.1e", worst);
}

static void plain_rls_at_every_size(void) {
  compare_sizes(0);
}

static void weighted_rls_at_every_size(void) {
  compare_sizes(1e-2);
}

static const structure structures[] = {
    {.inputs = 3, .outputs = 3, .taps = 1},
    {.inputs = 1, .outputs = 1, .taps = 2, .delay = 3, .feedback = 2},
    {.inputs = 2, .outputs = 2, .taps = 5, .feedback = 3},
    {.inputs = 0, .outputs = 1, .feedback = 6},
    {.states = 2, .inputs = 1, .outputs = 1, .taps = 1},
    {.states = 1, .inputs = 2, .outputs = 2, .taps = 61, .delay = 2, .feedback = 1},
    {.inputs = 70, .outputs = 2, .taps = 1},
};

static void every_kind_of_term(void) {
  for (size_t i = 0; i < COUNT_OF(structures); i++) {
    structure form = structures[i];
    compare(form, (sysident_tuning){.lambda = 0.995}, 100, 0.5, 700);
    form.intercept = true;
    compare(form, (sysident_tuning){.lambda = 1, .eta = 0.1}, 100, 0.5, 700);
  }
}

/* P is rescaled many times over, and the delay lines wrap around. */
static void long_runs_with_short_memories(void) {
  const structure three = {.inputs = 3, .outputs = 3, .taps = 1};
  const structure fir = {.inputs = 1, .outputs = 1, .taps = 15};
  note("%.1e", compare(three, (sysident_tuning){.lambda = 0.95, .eta = 1e-6}, 10, 0, 70000));
  note("%.1e", compare(fir, (sysident_tuning){.lambda = 0.97}, 0.2, 0.95, 70000));
  note("%.1e", compare(three, (sysident_tuning){.lambda = 0.6}, 10, 0, 3000));
}

static const sysident_tuning sparse_rules[] = {
    {.lambda = 0.97, .epsilon = 0.015},
    {.lambda = 0.97, .beta = 5, .penalty = 0.005},
    {.lambda = 0.97, .epsilon = 0.015, .gamma_bar = 0.2236},
    {.lambda = 0.97, .beta = 5, .penalty = 0.005, .gamma_bar = 0.2236},
    {.lambda = 0.97, .gamma_bar = 0.2236},
};

static void sparse_rules_on_the_slides_input(void) {
  const structure fir = {.inputs = 1, .outputs = 1, .taps = 15};
  for (size_t i = 0; i < COUNT_OF(sparse_rules); i++)
    note("rule %zu: %.1e", i, compare(fir, sparse_rules[i], 0.2, 0.95, 10000));
}

static void sparse_rules_combine(void) {
  const sysident_tuning all = {
      .lambda = 0.995, .eta = 0.1, .epsilon = 0.01, .beta = 5, .penalty = 0.005, .gamma_bar = 0.1};
  for (size_t i = 0; i < COUNT_OF(structures); i++)
    compare(structures[i], all, 0.2, 0.5, 700);
}

/* The default weight has no published recursion, but it must not depend on the kernel. */
static void default_weight_agrees_between_kernels(void) {
  static const unsigned sizes[] = {1, 3, 8, 13, 32, 50, 130};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    const structure form = {.inputs = 1, .outputs = 1 + i % 3, .taps = sizes[i]};
    si_random random = {i};
    const stream s = make_stream(form, 2000, 0.5, &random);
    sysident_settings settings = describe(form, (sysident_tuning){0}, i % 2 ? 0 : 10);
    settings.robust = true;
    double *expected = NULL;
    for (settings.isa = SYSIDENT_ISA_BASELINE; settings.isa <= SYSIDENT_ISA_AVX512;
         settings.isa++) {
      for (size_t b = 0; b < COUNT_OF(buffer_sizes) && sysident_isa_available(settings.isa); b++) {
        double *errors = process_afresh(&settings, s, buffer_sizes[b]);
        if (!expected) {
          expected = errors;
          continue;
        }
        /* A vague start cancels digits, and its first errors are large. */
        const size_t settled = (size_t)form.taps * 4 * form.outputs;
        const double difference = largest_difference(errors + settled, expected + settled,
                                                     s.length * form.outputs - settled);
        EXPECT(difference < 1e-8, "n=%u %s, buffers of %zu: off by %g", form.taps,
               sysident_isa_name(settings.isa), buffer_sizes[b], difference);
        free(errors);
      }
    }
    free(expected);
    free(s.frames);
  }
}

static void rows_give_what_frames_give(void) {
  enum {
    TERMS = 37,
    TARGETS = 2,
    LENGTH = 500
  };
  const structure form = {.inputs = TERMS, .outputs = TARGETS, .taps = 1};
  si_random random = {1};
  const stream s = make_stream(form, LENGTH, 0, &random);
  static double rows[LENGTH][TERMS];
  static double targets[LENGTH][TARGETS];
  static double errors[LENGTH][TARGETS];
  for (size_t t = 0; t < LENGTH; t++)
    make_row(form, s, t, rows[t], targets[t]);
  unsigned channels[TERMS + TARGETS];
  const sysident_settings settings = sysident_row_settings(TERMS, TARGETS, channels);
  sysident *by_rows = create(&settings);
  sysident *by_frames = create(&settings);
  sysident_process_rows(by_rows, rows[0], targets[0], LENGTH, errors[0]);
  double *expected = process_in_buffers(by_frames, s, LENGTH);
  EXPECT(largest_difference(errors[0], expected, (size_t)LENGTH * TARGETS) == 0, "they differ");
  free(expected);
  free(s.frames);
  sysident_destroy(by_rows);
  sysident_destroy(by_frames);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(plain_rls_at_every_size),
      TEST_CASE(weighted_rls_at_every_size),
      TEST_CASE(every_kind_of_term),
      TEST_CASE(long_runs_with_short_memories),
      TEST_CASE(sparse_rules_on_the_slides_input),
      TEST_CASE(sparse_rules_combine),
      TEST_CASE(default_weight_agrees_between_kernels),
      TEST_CASE(rows_give_what_frames_give),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
