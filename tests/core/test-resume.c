/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A fit that is saved and loaded ends where the uninterrupted one does. */
#include "expect.h"
#include "recordings.h"
#include "signals.h"
#include "sim.h"

#include <stdlib.h>
#include <string.h>

/* In standard errors, for the coefficients and for the standard errors themselves. */
#define EXACT 0.01

enum {
  TAPS = 6,
  DEPTH = TAPS - 1,
  LENGTH = 1500,
  CUT = 1000,
};

/* Bits that vary the settings. */
enum {
  PLAIN = 1 << 0,
  INTERCEPT = 1 << 1,
  PRUNE = 1 << 2,
  NO_FORGETTING = 1 << 3,
  SWITCHING = 1 << 4,
  VARIANTS = 1 << 5,
};

static sysident_settings vary(sysident_settings settings, unsigned variant) {
  settings.robust = !(variant & PLAIN);
  settings.layout.intercept = variant & INTERCEPT;
  settings.prune = variant & PRUNE;
  settings.tuning.lambda = variant & NO_FORGETTING ? 1 : 0;
  settings.switching.enabled = variant & SWITCHING;
  return settings;
}

static stream recording_of(uint64_t run, size_t length) {
  static const double response[TAPS] = {0.5, 0, -0.7, 0.2, 0, 0.4};
  si_random random = {test_seed(run)};
  return coloured_stream(length, response, TAPS, 0.5, 0.02, &random);
}

typedef struct {
  unsigned char *data;
  size_t size;
} saved;

static saved fit_and_save(const sysident_settings *settings, stream s) {
  sysident *ident = create(settings);
  learn(ident, s);
  saved bytes = {.size = sysident_save(ident, NULL, 0)};
  bytes.data = allocate(bytes.size, 1);
  EXPECT(sysident_save(ident, bytes.data, bytes.size) == bytes.size, "the size changed");
  sysident_destroy(ident);
  return bytes;
}

static sysident *load(const sysident_settings *settings, saved bytes) {
  sysident *ident;
  sysident_error error;
  if (!EXPECT(sysident_load(settings, bytes.data, bytes.size, &ident, &error) == SYSIDENT_OK, "%s",
              error.message))
    exit(EXIT_FAILURE);
  return ident;
}

/* The largest difference of a coefficient or a standard error, in the standard errors of `b`. */
static double distance(const sysident_model *a, const sysident_model *b) {
  double worst = a->modes == b->modes ? 0 : INFINITY;
  for (size_t i = 0; a->modes == b->modes && i < (size_t)b->modes * b->targets * b->regressors;
       i++) {
    const double gap = fmax(fabs(a->coefficients[i] - b->coefficients[i]),
                            fabs(a->std_errors[i] - b->std_errors[i]));
    worst = gap == 0 ? worst : fmax(worst, gap / b->std_errors[i]);
  }
  return worst;
}

/* Checks second parts that start at the cut, or that many frames before it. */
static double expect_exact(const sysident_settings *settings, stream s, size_t cut, size_t depth,
                           unsigned variant) {
  const size_t repeats[] = {0, depth, depth + 10};
  sysident *whole = create(settings);
  learn(whole, s);
  const saved bytes = fit_and_save(settings, stream_part(s, 0, cut));
  double worst = 0;
  for (size_t i = 0; i < COUNT_OF(repeats); i++) {
    sysident *resumed = load(settings, bytes);
    learn(resumed, stream_part(s, cut - repeats[i], s.length));
    const double gap = distance(sysident_read_model(resumed), sysident_read_model(whole));
    EXPECT(gap <= EXACT, "variant %u, cut at %zu with %zu repeated: %g standard errors off",
           variant, cut, repeats[i], gap);
    worst = fmax(worst, gap);
    sysident_destroy(resumed);
  }
  free(bytes.data);
  sysident_destroy(whole);
  return worst;
}

static void a_simulated_log_resumes_exactly(void) {
  static const size_t cuts[] = {101, 777, LENGTH - 20, LENGTH - 2};
  double worst = 0;
  for (unsigned variant = 0; variant < VARIANTS; variant++) {
    const stream s = recording_of(variant, LENGTH);
    const sysident_settings settings = vary(settings_for(2, TAPS), variant);
    for (size_t i = 0; i < COUNT_OF(cuts); i++)
      worst = fmax(worst, expect_exact(&settings, s, cuts[i], DEPTH, variant));
    free(s.frames);
  }
  note("at worst %.2g standard errors", worst);
}

static void the_dryer_log_resumes_exactly(void) {
  static const size_t cuts[] = {60, 333, 500, 901, 980};
  if (!have_recordings())
    return;
  const recording numbers = load_numbers("sensor/daisy/dryer.dat", 0);
  const stream s = {numbers.samples, numbers.length / 2, 2};
  double worst = 0;
  for (unsigned variant = 0; variant < VARIANTS; variant++) {
    sysident_settings settings = vary(settings_for(2, 3), variant);
    settings.layout.delay = settings.layout.feedback = 2;
    for (size_t i = 0; i < COUNT_OF(cuts); i++)
      worst = fmax(worst, expect_exact(&settings, s, cuts[i], 4, variant));
  }
  note("at worst %.2g standard errors", worst);
  free(s.frames);
}

static void a_plant_that_switches_resumes_exactly(void) {
  const si_sim_settings plant = si_sim_defaults(SI_PLANT_JMLS, test_seed(0));
  si_sim *sim = si_sim_create(&plant);
  sysident_settings settings = vary(sysident_default_settings(), SWITCHING);
  settings.layout = *si_sim_layout(sim);
  const stream s = stream_new(LENGTH, settings.layout.channels);
  si_sim_generate(sim, s.frames, s.length, NULL);
  expect_exact(&settings, s, CUT, 1, SWITCHING);
  expect_exact(&settings, s, LENGTH - 20, 1, SWITCHING);
  free(s.frames);
  si_sim_destroy(sim);
}

static void a_caller_who_knows_gets_the_same_output(void) {
  const stream s = recording_of(0, LENGTH);
  const sysident_settings settings = settings_for(2, TAPS);
  double *wanted = process_afresh(&settings, s, LENGTH);
  const saved bytes = fit_and_save(&settings, stream_part(s, 0, CUT));
  sysident *resumed = load(&settings, bytes);
  sysident_continue(resumed);
  double *found = process_in_buffers(resumed, stream_part(s, CUT, LENGTH), 7);
  EXPECT(largest_difference(found, wanted + CUT, LENGTH - CUT) < 1e-9, "the residual differs");
  const sysident_counts counts = sysident_read_counts(resumed);
  EXPECT(counts.frames == LENGTH - CUT && counts.updates == LENGTH - CUT, "the counts run on");
  sysident_destroy(resumed);
  free(found);
  free(wanted);
  free(bytes.data);
  free(s.frames);
}

static void reading_after_each_frame_changes_nothing(void) {
  const stream s = recording_of(0, LENGTH);
  const sysident_settings settings = settings_for(2, TAPS);
  sysident *whole = create(&settings);
  learn(whole, s);
  const saved bytes = fit_and_save(&settings, stream_part(s, 0, CUT));
  for (size_t repeated = 0; repeated <= DEPTH; repeated += DEPTH) {
    sysident *resumed = load(&settings, bytes);
    for (size_t t = CUT - repeated; t < LENGTH; t++) {
      learn(resumed, stream_part(s, t, t + 1));
      sysident_read_model(resumed);
    }
    EXPECT(distance(sysident_read_model(resumed), sysident_read_model(whole)) <= EXACT, "it did");
    EXPECT(sysident_read_counts(resumed).updates == LENGTH - CUT, "frames are counted twice");
    sysident_destroy(resumed);
  }
  sysident_destroy(whole);
  free(bytes.data);
  free(s.frames);
}

static void another_recording_meets_no_false_history(void) {
  enum {
    SECOND = 100
  };
  for (unsigned run = 0; run < 2 * VARIANTS; run++) {
    sysident_settings settings = vary(settings_for(2, TAPS), run % VARIANTS);
    const stream first = recording_of(run, CUT),
                 other = recording_of(run + CUT, 2 * (size_t)SECOND);
    const stream second = stream_part(other, SECOND, other.length);
    const saved bytes = fit_and_save(&settings, first);
    settings.tuning.adapt = run < VARIANTS;
    sysident *told = load(&settings, bytes), *untold = load(&settings, bytes);
    sysident_interrupt(told);
    double *wanted = process_in_buffers(told, second, SECOND);
    double *found = process_in_buffers(untold, second, 3);
    EXPECT(largest_difference(found, wanted, SECOND) < 1e-9, "run %u predicts otherwise", run);
    EXPECT(distance(sysident_read_model(untold), sysident_read_model(told)) < 1e-6,
           "run %u learns otherwise", run);
    EXPECT(sysident_read_counts(untold).updates <= SECOND - DEPTH, "run %u learns too much", run);
    sysident_destroy(told);
    sysident_destroy(untold);
    free(found);
    free(wanted);
    free(bytes.data);
    free(first.frames);
    free(other.frames);
  }
}

static void a_reset_returns_to_the_saved_fit(void) {
  const stream s = recording_of(0, LENGTH);
  const sysident_settings settings = settings_for(2, TAPS);
  const saved bytes = fit_and_save(&settings, stream_part(s, 0, CUT));
  sysident *untouched = load(&settings, bytes), *used = load(&settings, bytes);
  learn(used, stream_part(s, CUT, LENGTH));
  sysident_reset(used);
  EXPECT(distance(sysident_read_model(used), sysident_read_model(untouched)) == 0, "it does not");
  EXPECT(sysident_read_counts(used).updates == LENGTH - CUT, "the counts do not run on");
  sysident_destroy(untouched);
  sysident_destroy(used);
  free(bytes.data);
  free(s.frames);
}

static void damaged_bytes_and_other_layouts_are_refused(void) {
  const stream s = recording_of(0, CUT);
  sysident_settings settings = settings_for(2, TAPS);
  const saved bytes = fit_and_save(&settings, s);
  sysident *ident;
  for (size_t i = 0; i < bytes.size; i += 5) {
    bytes.data[i] ^= 1U << i % 8;
    EXPECT(sysident_load(&settings, bytes.data, bytes.size, &ident, NULL) == SYSIDENT_ERROR_DATA,
           "a flip in byte %zu", i);
    bytes.data[i] ^= 1U << i % 8;
    EXPECT(sysident_load(&settings, bytes.data, i, &ident, NULL) == SYSIDENT_ERROR_DATA,
           "a cut at byte %zu", i);
  }
  sysident_error error;
  settings.layout.delay = 3;
  EXPECT(sysident_load(&settings, bytes.data, bytes.size, &ident, &error) != SYSIDENT_OK &&
             !ident && strstr(error.message, "delay at 0, but here it is 3"),
         "another delay");
  free(bytes.data);
  free(s.frames);
}

typedef enum {
  DAMAGED,
  EDITED,
  OTHER_SETTINGS,
  OBSTACLES
} obstacle;

/* Each start must act as the same one without its state. */
static void a_state_that_cannot_be_used_is_passed_over(void) {
  const stream s = recording_of(0, LENGTH);
  for (obstacle kind = 0; kind < OBSTACLES; kind++) {
    sysident_settings settings = settings_for(2, TAPS);
    sysident *first = create(&settings);
    learn(first, stream_part(s, 0, CUT));
    const size_t size = sysident_state_size(first);
    unsigned char *state = allocate(size, 1);
    sysident_model start = *sysident_read_state(first, state, size);
    double coefficients[TAPS];
    start.coefficients = memcpy(coefficients, start.coefficients, sizeof coefficients);
    state[size / 2] ^= kind == DAMAGED;
    coefficients[1] += kind == EDITED ? 0.001 : 0;
    settings.robust = kind != OTHER_SETTINGS;
    settings.initial_model = &start;
    sysident *with = create(&settings);
    start.state = (sysident_bytes){0};
    sysident *without = create(&settings);
    EXPECT(largest_difference(sysident_read_model(with)->coefficients, coefficients, TAPS) == 0,
           "obstacle %d: another start", kind);
    learn(with, stream_part(s, CUT, LENGTH));
    learn(without, stream_part(s, CUT, LENGTH));
    EXPECT(distance(sysident_read_model(with), sysident_read_model(without)) == 0,
           "obstacle %d: another end", kind);
    sysident_destroy(first);
    sysident_destroy(with);
    sysident_destroy(without);
    free(state);
  }
  free(s.frames);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(a_simulated_log_resumes_exactly),
      TEST_CASE(the_dryer_log_resumes_exactly),
      TEST_CASE(a_plant_that_switches_resumes_exactly),
      TEST_CASE(a_caller_who_knows_gets_the_same_output),
      TEST_CASE(reading_after_each_frame_changes_nothing),
      TEST_CASE(another_recording_meets_no_false_history),
      TEST_CASE(a_reset_returns_to_the_saved_fit),
      TEST_CASE(damaged_bytes_and_other_layouts_are_refused),
      TEST_CASE(a_state_that_cannot_be_used_is_passed_over),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
