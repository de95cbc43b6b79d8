/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* `prune` with each kind of model, weighting and use of the API. */
#include "expect.h"
#include "literal.h"
#include "trials.h"

#include <stdlib.h>
#include <string.h>

static void expect_support(const double *found, const double *truth, size_t count, double tolerance,
                           const char *what) {
  for (size_t j = 0; j < count; j++)
    EXPECT((found[j] == 0) == (truth[j] == 0) && fabs(found[j] - truth[j]) < tolerance,
           "%s: term %zu is %g, not %g", what, j, found[j], truth[j]);
}

static void expect_model(const sysident_settings *settings, stream s, const double *truth,
                         double tolerance, const char *what) {
  sysident *ident = create(settings);
  learn(ident, s);
  const sysident_model *model = sysident_read_model(ident);
  expect_support(model->coefficients, truth, (size_t)model->targets * model->regressors, tolerance,
                 what);
  sysident_destroy(ident);
}

static void kept_terms_are_the_exact_least_squares_fit(void) {
  enum {
    TAPS = 70,
    ACTIVE = 11
  };
  si_random random = {varied_seed(1)};
  double *response = sparse_response(TAPS, ACTIVE, &random);
  const stream s = coloured_stream(5003, response, TAPS, 0.8, 0.05, &random);
  sysident_settings settings = pruned_settings(TAPS, 0.995);
  settings.robust = false;
  for (sysident_isa isa = SYSIDENT_ISA_BASELINE; isa <= SYSIDENT_ISA_AVX512; isa++) {
    settings.isa = isa;
    misfits sums = {0};
    if (sysident_isa_available(isa))
      add_misfits(&sums, settings, s, response);
    EXPECT(fabs(sums.pruned - sums.told) <= 1e-6 * sums.told, "set %d: %g against %g", isa,
           sums.pruned, sums.told);
  }
  free(s.frames);
  free(response);
}

static void results_do_not_depend_on_buffers_or_reads(void) {
  static const unsigned sizes[] = {15, 100};
  static const size_t buffers[] = {1, 7, 160};
  si_random random = {varied_seed(2)};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    double *response = sparse_response(sizes[i], 5, &random);
    const stream s = coloured_stream(4000, response, sizes[i], 0.9, 0.1, &random);
    add_filtered(s, 0, 1, (double[]){0, 0, 0.5}, 3, 2500, s.length);
    const sysident_settings settings = pruned_settings(sizes[i], 1 - 0.3 / sizes[i]);
    sysident *ident = create(&settings);
    double *whole = process_in_buffers(ident, s, s.length);
    double *cut = allocate(s.length, sizeof(double));
    for (size_t b = 0; b < COUNT_OF(buffers); b++) {
      sysident_destroy(ident);
      ident = create(&settings);
      for (size_t t = 0; t < s.length; t += buffers[b]) {
        const size_t count = s.length - t < buffers[b] ? s.length - t : buffers[b];
        sysident_process(ident, stream_at(s, t, 0), count, cut + t);
        sysident_read_model(ident);
      }
      const double difference = largest_difference(whole, cut, s.length);
      EXPECT(difference < 1e-6, "%u taps in buffers of %zu: %g", sizes[i], buffers[b], difference);
    }
    sysident_destroy(ident);
    free(cut);
    free(whole);
    free(s.frames);
    free(response);
  }
}

static void the_residual_is_that_of_the_reported_model(void) {
  enum {
    TAPS = 20
  };
  si_random random = {varied_seed(3)};
  double *response = sparse_response(TAPS, 4, &random);
  const stream s = fir_stream(1000, response, TAPS, 0.1, &random);
  const sysident_settings settings = pruned_settings(TAPS, 0.98);
  sysident *ident = create(&settings);
  learn(ident, stream_part(s, 0, 2 * (size_t)TAPS));
  for (size_t t = 2 * (size_t)TAPS; t < s.length; t++) {
    double expected = *stream_at(s, t, 1);
    for (size_t j = 0; j < TAPS; j++)
      expected -= sysident_read_model(ident)->coefficients[j] * *stream_at(s, t - j, 0);
    double residual;
    sysident_process(ident, stream_at(s, t, 0), 1, &residual);
    EXPECT(fabs(residual - expected) < 1e-9, "frame %zu: %g, not %g", t, residual, expected);
  }
  sysident_destroy(ident);
  free(s.frames);
  free(response);
}

static void each_output_has_its_own_terms(void) {
  enum {
    TAPS = 24,
    OUTPUTS = 4
  };
  static const unsigned active[OUTPUTS] = {3, TAPS, 0, 7};
  si_random random = {varied_seed(4)};
  const stream s = stream_new(8000, 1 + OUTPUTS);
  double truth[OUTPUTS][TAPS] = {0};
  add_noise(s, 0, 1, 0.5, &random);
  for (unsigned o = 0; o < OUTPUTS; o++) {
    double *response = sparse_response(TAPS, active[o], &random);
    if (active[o])
      memcpy(truth[o], response, sizeof truth[o]);
    add_filtered(s, 0, 1 + o, truth[o], TAPS, 0, s.length);
    add_noise(s, 1 + o, o == 3 ? 1e-4 : 0.1, 0, &random);
    free(response);
  }
  sysident_settings settings = pruned_settings(TAPS, 0);
  settings.layout.channels = s.channels;
  settings.layout.outputs = (sysident_channels){(const unsigned[]){1, 2, 3, 4}, OUTPUTS};
  expect_model(&settings, s, (const double *)truth, 0.02, "four outputs");
  free(s.frames);
}

static void arx_terms_are_pruned_and_the_constant_is_not(void) {
  enum {
    TAPS = 10,
    FEEDBACK = 6,
    TERMS = TAPS + FEEDBACK
  };
  static const double truth[TERMS] = {[3] = 0.8, [7] = -0.4, [TAPS] = 0.6, [TAPS + 3] = -0.3};
  static const double offsets[] = {0, 1e5};
  for (size_t i = 0; i < COUNT_OF(offsets); i++) {
    si_random random = {varied_seed(5)};
    const stream s = fir_stream(6000, truth, TAPS, 0.05, &random);
    for (size_t t = FEEDBACK; t < s.length; t++)
      for (size_t j = 0; j < FEEDBACK; j++)
        *stream_at(s, t, 1) += truth[TAPS + j] * *stream_at(s, t - 1 - j, 1);
    for (size_t t = 0; t < s.length; t++)
      *stream_at(s, t, 0) += offsets[i];
    sysident_settings settings = pruned_settings(TAPS, 1);
    settings.layout.feedback = FEEDBACK;
    settings.layout.intercept = true;
    sysident *ident = create(&settings);
    learn(ident, stream_part(s, TERMS, s.length));
    const sysident_model *model = sysident_read_model(ident);
    expect_support(model->coefficients, truth, TERMS, 0.01, "ARX");
    const double error = model->coefficients[TERMS] + offsets[i] * (truth[3] + truth[7]);
    EXPECT(model->coefficients[TERMS] != 0 && fabs(error) < 4 * model->std_errors[TERMS] &&
               model->std_errors[TERMS] < 0.01 * (1 + offsets[i]),
           "the constant is off by %g +- %g", error, model->std_errors[TERMS]);
    sysident_destroy(ident);
    free(s.frames);
  }
}

static void a_short_table_in_mixed_units_is_pruned(void) {
  enum {
    COLUMNS = 6
  };
  static const double units[COLUMNS] = {1e-6, 1, 1e6, 1e3, 1e-3, 1e9};
  static const double truth[COLUMNS] = {2, 0, 0, -1, 0, 3};
  si_random random = {varied_seed(6)};
  const stream s = stream_new(60, COLUMNS + 1);
  add_noise(s, COLUMNS, 0.1, 0, &random);
  for (unsigned c = 0; c < COLUMNS; c++) {
    add_noise(s, c, units[c], 0, &random);
    add_filtered(s, c, COLUMNS, &(double){truth[c] / units[c]}, 1, 0, s.length);
  }
  sysident_settings settings = pruned_settings(1, 1);
  settings.layout.channels = s.channels;
  sysident *ident = create(&settings);
  learn(ident, s);
  double found[COLUMNS];
  for (size_t c = 0; c < COLUMNS; c++)
    found[c] = sysident_read_model(ident)->coefficients[c] * units[c];
  expect_support(found, truth, COLUMNS, 0.1, "table");
  sysident_destroy(ident);
  free(s.frames);
}

typedef struct {
  const char *name;
  bool robust;
  double eta, gamma_bar, noise, outliers;
} weighting;

/* Every tap must be right. Returns whether all the others are exactly zero. */
static bool finds_the_support(const weighting *way, si_random *random) {
  enum {
    TAPS = 32,
    ACTIVE = 5
  };
  double *response = sparse_response(TAPS, ACTIVE, random);
  const stream s = fir_stream(20000, response, TAPS, way->noise, random);
  for (size_t t = 0; t < s.length; t++)
    if (si_random_uniform(random) < way->outliers)
      *stream_at(s, t, 1) += 5 + 10 * si_random_normal(random);
  sysident_settings settings = pruned_settings(TAPS, 0.995);
  settings.robust = way->robust;
  settings.tuning.eta = way->eta;
  settings.tuning.gamma_bar = way->gamma_bar;
  sysident *ident = create(&settings);
  learn(ident, s);
  const double *found = sysident_read_model(ident)->coefficients;
  const double error = largest_difference(found, response, TAPS);
  EXPECT(error < 0.03, "%s: off by %g", way->name, error);
  const bool exact = count_nonzero(found, TAPS) == ACTIVE;
  sysident_destroy(ident);
  free(s.frames);
  free(response);
  return exact;
}

/* Chance lets a faint term in at about one run in fifty, and under eta rounding decides which. */
static void every_weighting_finds_the_taps(void) {
  static const weighting ways[] = {
      {"plain", false, 0, 0, 0.1, 0},
      {"no noise", true, 0, 0, 0, 0},
      {"robust", true, 0, 0, 0.1, 0.3},
      {"eta", false, 1e-6, 0, 0.1, 0.1},
      {"gamma-bar", false, 0, 0.2236, 0.1, 0},
      {"automatic gamma-bar", true, 0, SYSIDENT_GAMMA_AUTO, 0.1, 0.05},
  };
  const unsigned runs = 12, most_inexact = 2;
  for (size_t i = 0; i < COUNT_OF(ways); i++) {
    si_random random = {varied_seed(7 + i)};
    unsigned inexact = 0;
    for (unsigned run = 0; run < runs; run++)
      inexact += !finds_the_support(&ways[i], &random);
    EXPECT(inexact <= most_inexact, "%s: extra terms in %u runs of %u", ways[i].name, inexact,
           runs);
  }
}

static void selected_outliers_let_no_false_terms_in(void) {
  enum {
    TAPS = 32,
    RUNS = 40
  };
  si_random random = {varied_seed(19)};
  sysident_settings settings = pruned_settings(TAPS, 0.995);
  settings.tuning.gamma_bar = 0.2236;
  misfits clean = {0}, dirty = {0};
  for (unsigned run = 0; run < RUNS; run++) {
    double *response = sparse_response(TAPS, 5, &random);
    const stream s = fir_stream(12000, response, TAPS, 0.1, &random);
    add_misfits(&clean, settings, s, response);
    for (size_t t = 0; t < s.length; t += 10)
      *stream_at(s, t, 1) += 5 + 10 * si_random_normal(&random);
    add_misfits(&dirty, settings, s, response);
    free(s.frames);
    free(response);
  }
  const double loss = ratio_db(dirty.pruned, clean.pruned);
  note("outliers cost %.1f dB", loss);
  EXPECT(loss < 2, "that is too much");
}

static void standard_errors_cover_the_kept_terms(void) {
  enum {
    TAPS = 40,
    ACTIVE = 10,
    RUNS = 100
  };
  si_random random = {varied_seed(20)};
  unsigned covered = 0;
  for (unsigned run = 0; run < RUNS; run++) {
    double *response = sparse_response(TAPS, ACTIVE, &random);
    const stream s = coloured_stream(3000, response, TAPS, 0.8, 0.1, &random);
    const sysident_settings settings = pruned_settings(TAPS, 0);
    sysident *ident = create(&settings);
    learn(ident, s);
    const sysident_model *model = sysident_read_model(ident);
    for (size_t j = 0; j < TAPS; j++) {
      EXPECT((model->coefficients[j] == 0) == (model->std_errors[j] == 0), "term %zu", j);
      covered += response[j] != 0 &&
                 fabs(model->coefficients[j] - response[j]) < 1.96 * model->std_errors[j];
    }
    sysident_destroy(ident);
    free(s.frames);
    free(response);
  }
  const double coverage = (double)covered / (ACTIVE * RUNS);
  note("95%% intervals cover %.1f%%", 100 * coverage);
  EXPECT(coverage > 0.92 && coverage < 0.975, "that is not about 95%%");
}

static void a_new_system_gets_new_zeros(void) {
  enum {
    TAPS = 32,
    CHANGE = 15000
  };
  si_random random = {varied_seed(21)};
  double *before = sparse_response(TAPS, 5, &random);
  double *after = sparse_response(TAPS, 5, &random);
  const stream s = fir_stream(CHANGE + 10000, before, 0, 0.1, &random);
  add_filtered(s, 0, 1, before, TAPS, 0, CHANGE);
  add_filtered(s, 0, 1, after, TAPS, CHANGE, s.length);
  sysident_settings settings = pruned_settings(TAPS, 0);
  expect_model(&settings, s, after, 0.02, "robust");
  settings.robust = false;
  expect_model(&settings, s, after, 0.02, "plain");
  free(s.frames);
  free(after);
  free(before);
}

static void freezing_restarting_and_resetting_keep_their_meaning(void) {
  enum {
    TAPS = 32
  };
  si_random random = {varied_seed(22)};
  double *response = sparse_response(TAPS, 5, &random);
  const stream s = fir_stream(4000, response, TAPS, 0.1, &random);
  sysident_settings settings = pruned_settings(TAPS, 0);
  sysident *ident = create(&settings);
  double *first = process_in_buffers(ident, s, s.length);

  settings.initial_model = sysident_read_model(ident);
  expect_model(&settings, s, response, 0.02, "started from a pruned model");

  double learnt[TAPS];
  memcpy(learnt, sysident_read_model(ident)->coefficients, sizeof learnt);
  settings.tuning.adapt = false;
  sysident_tune(ident, &settings.tuning, NULL);
  learn(ident, s);
  EXPECT(largest_difference(learnt, sysident_read_model(ident)->coefficients, TAPS) == 0,
         "a frozen model moved");

  settings.tuning.adapt = true;
  sysident_tune(ident, &settings.tuning, NULL);
  sysident_reset(ident);
  sysident_interrupt(ident);
  double *again = process_in_buffers(ident, s, s.length);
  EXPECT(largest_difference(first, again, s.length) < 1e-9, "a reset left something behind");
  sysident_destroy(ident);
  free(again);
  free(first);
  free(s.frames);
  free(response);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(kept_terms_are_the_exact_least_squares_fit),
      TEST_CASE(results_do_not_depend_on_buffers_or_reads),
      TEST_CASE(the_residual_is_that_of_the_reported_model),
      TEST_CASE(each_output_has_its_own_terms),
      TEST_CASE(arx_terms_are_pruned_and_the_constant_is_not),
      TEST_CASE(a_short_table_in_mixed_units_is_pruned),
      TEST_CASE(every_weighting_finds_the_taps),
      TEST_CASE(selected_outliers_let_no_false_terms_in),
      TEST_CASE(standard_errors_cover_the_kept_terms),
      TEST_CASE(a_new_system_gets_new_zeros),
      TEST_CASE(freezing_restarting_and_resetting_keep_their_meaning),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
