/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The long engine behind the library's calls: its choice, cuts, starts, freezes and gaps. */
#include "rooms.h"

#include <string.h>

enum {
  TAPS = 1100,
  LENGTH = 40000,
};

static sysident_engine engine_for(sysident_settings settings) {
  sysident *ident = create(&settings);
  const sysident_engine engine = sysident_get_engine(ident);
  sysident_destroy(ident);
  return engine;
}

static void expect_refusal(sysident_settings settings, const char *name) {
  sysident *ident = NULL;
  sysident_error error;
  EXPECT(engine_for(settings) == SYSIDENT_ENGINE_EXACT, "%s did not choose the exact engine", name);
  for (int asked = 0; asked < 2; asked++) {
    settings.engine = asked ? SYSIDENT_ENGINE_LONG : SYSIDENT_ENGINE_AUTO;
    settings.layout.taps = asked ? TAPS : 5000;
    EXPECT(sysident_create(&settings, &ident, &error) != SYSIDENT_OK && strstr(error.message, name),
           "%s was not refused by name", name);
  }
}

#define EXPECT_REFUSAL(setting, name)                                                              \
  do {                                                                                             \
    sysident_settings changed = settings_for(2, TAPS);                                             \
    changed.setting;                                                                               \
    expect_refusal(changed, name);                                                                 \
  } while (0)

static void settings_choose_the_engine_or_are_refused_by_name(void) {
  sysident_settings plain = settings_for(2, TAPS);
  plain.robust = false;
  EXPECT(engine_for(settings_for(2, 1024)) == SYSIDENT_ENGINE_EXACT &&
             engine_for(settings_for(2, 1025)) == SYSIDENT_ENGINE_LONG &&
             engine_for(plain) == SYSIDENT_ENGINE_EXACT,
         "the wrong engine was chosen");
  EXPECT_REFUSAL(layout.feedback = 1, "feedback");
  EXPECT_REFUSAL(layout.intercept = true, "intercept");
  EXPECT_REFUSAL(prune = true, "prune");
  EXPECT_REFUSAL(initial_covariance = 1, "initial-covariance");
  EXPECT_REFUSAL(tuning.eta = 1, "eta");
  EXPECT_REFUSAL(tuning.epsilon = 1, "epsilon");
  EXPECT_REFUSAL(tuning.beta = 1, "beta");
  EXPECT_REFUSAL(tuning.gamma_bar = 1, "gamma-bar");
  EXPECT_REFUSAL(tuning.lambda = 0.99, "lambda");
}

static void a_tuning_that_it_cannot_honour_is_refused(void) {
  sysident_settings settings = settings_for(2, TAPS);
  sysident *ident = create(&settings);
  sysident_error error;
  settings.tuning.beta = 1;
  EXPECT(sysident_tune(ident, &settings.tuning, &error) != SYSIDENT_OK &&
             strstr(error.message, "beta"),
         "beta was taken");
  sysident_destroy(ident);
}

static void neither_cuts_nor_readings_change_anything(void) {
  room r = room_with_noise(TAPS, LENGTH, 1);
  add_noise(stream_part(r.s, 20000, 24000), 1, 1, 0, &r.random);
  const sysident_settings settings = settings_for(2, TAPS);
  sysident *whole = create(&settings), *cut = create(&settings);
  double *expected = process_in_buffers(whole, r.s, LENGTH);
  double *residual = allocate(LENGTH, sizeof(double));
  for (size_t t = 0, count = 1; t < LENGTH; t += count) {
    count = 1 + (t * 7 + count) % 97;
    count = count < LENGTH - t ? count : LENGTH - t;
    sysident_process(cut, stream_at(r.s, t, 0), count, residual + t);
    if (t % 5000 < count)
      sysident_read_model(cut);
  }
  EXPECT(largest_difference(residual, expected, LENGTH) == 0, "the residuals differ");
  EXPECT(largest_difference(sysident_read_model(cut)->coefficients,
                            sysident_read_model(whole)->coefficients, TAPS) == 0,
         "the models differ");
  sysident_destroy(whole);
  sysident_destroy(cut);
  free(expected);
  free(residual);
  room_free(&r);
}

static void a_frozen_model_is_applied_with_no_latency(void) {
  const size_t lengths[] = {1, 63, 65, 100, 513, 4100}, delay = 5;
  for (size_t i = 0; i < 3 * COUNT_OF(lengths); i++) {
    const size_t taps = lengths[i / 3];
    sysident_settings settings = long_settings(2, taps);
    settings.isa = SYSIDENT_ISA_BASELINE + i % 3;
    if (!sysident_isa_available(settings.isa))
      continue;
    room r = room_new(delay + taps, 10000, i);
    memset(r.response, 0, delay * sizeof(double));
    add_noise(r.s, 0, 1, 0, &r.random);
    add_filtered(r.s, 0, 1, r.response, r.taps, 0, r.s.length);
    settings.layout.delay = (unsigned)delay;
    settings.initial_coefficients = r.response + delay;
    settings.initial_coefficient_count = taps;
    settings.tuning.adapt = false;
    double *residual = process_afresh(&settings, r.s, 100);
    const double db = power_db(residual, r.s.length, 1);
    EXPECT(db < -250, "%zu taps on %s: %.0f dB", taps, sysident_isa_name(settings.isa), db);
    free(residual);
    room_free(&r);
  }
}

static void expect_both_halves(const char *name, sysident *resumed, const room *r, double whole) {
  const stream rest = stream_part(r->s, LENGTH / 2, LENGTH);
  double *residual = process_in_buffers(resumed, rest, 480);
  const double at_once = attenuation_over(rest, residual, TAPS, TAPS);
  const double db = misalignment_db(sysident_read_model(resumed)->coefficients, r->response, TAPS);
  EXPECT(at_once > 37 && db < whole + 0.7, "%s: %.1f dB at once, and taps at %.1f dB for %.1f",
         name, at_once, db, whole);
  free(residual);
  sysident_destroy(resumed);
}

static void a_stored_model_goes_on_with_what_it_knew(void) {
  room r = room_with_noise(TAPS, LENGTH, 2);
  sysident_settings settings = settings_for(2, TAPS);
  const double whole = final_misalignment_db(&settings, &r);
  sysident *first = create(&settings), *loaded = NULL;
  learn(first, stream_part(r.s, 0, LENGTH / 2));
  const size_t size = sysident_save(first, NULL, 0);
  void *bytes = allocate(size, 1);
  sysident_save(first, bytes, size);
  EXPECT(sysident_state_size(first) > TAPS * sizeof(double), "there is no state");
  if (EXPECT(sysident_load(&settings, bytes, size, &loaded, NULL) == SYSIDENT_OK, "not loaded"))
    expect_both_halves("state", loaded, &r, whole);
  settings.initial_model = sysident_read_model(first);
  expect_both_halves("standard errors", create(&settings), &r, whole);
  sysident_destroy(first);
  free(bytes);
  room_free(&r);
}

static void learning_goes_on_after_gaps_freezes_and_resets(void) {
  room r = room_with_noise(TAPS, (size_t)2 * LENGTH, 3);
  sysident_settings settings = settings_for(2, TAPS);
  sysident *ident = create(&settings);
  learn(ident, stream_part(r.s, 0, 5001));
  sysident_reset(ident);
  EXPECT(count_nonzero(sysident_read_model(ident)->coefficients, TAPS) == 0, "the model stayed");
  learn(ident, stream_part(r.s, 5001, 20003));
  sysident_interrupt(ident);
  learn(ident, stream_part(r.s, 23000, 30007));
  for (int adapts = 0; adapts < 2; adapts++) {
    const uint64_t updates = sysident_read_counts(ident).updates;
    settings.tuning.adapt = adapts;
    sysident_tune(ident, &settings.tuning, NULL);
    learn(ident, adapts ? stream_part(r.s, 35018, r.s.length) : stream_part(r.s, 30007, 35018));
    EXPECT((sysident_read_counts(ident).updates > updates) == adapts, "updates were miscounted");
  }
  const double used = misalignment_db(sysident_peek_model(ident)->coefficients, r.response, TAPS);
  EXPECT(used < -56.5 && sysident_read_counts(ident).changes == 0, "%.1f dB", used);
  sysident_destroy(ident);
  room_free(&r);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(settings_choose_the_engine_or_are_refused_by_name),
      TEST_CASE(a_tuning_that_it_cannot_honour_is_refused),
      TEST_CASE(neither_cuts_nor_readings_change_anything),
      TEST_CASE(a_frozen_model_is_applied_with_no_latency),
      TEST_CASE(a_stored_model_goes_on_with_what_it_knew),
      TEST_CASE(learning_goes_on_after_gaps_freezes_and_resets),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
