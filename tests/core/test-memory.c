/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The memory that tunes itself, on plants that wander, stand still or jump. */
#include "expect.h"
#include "signals.h"

#include <stdlib.h>

#define NOISE 0.05
#define ALLOWED_LOSS_DB 2.0

static const unsigned rates[] = {1, 48000, 10000000};

static sysident_settings settings_at(unsigned taps, unsigned rate, double lambda) {
  sysident_settings settings = settings_for(2, taps);
  settings.tuning.rate = rate;
  settings.tuning.lambda = lambda;
  return settings;
}

/* White input through taps that each take a random step of this deviation every frame. Channel 1
 * is the noisy output, and 2 the clean one. */
static stream wandering_stream(size_t length, unsigned taps, double step, si_random *random) {
  double *response = random_response(taps, random);
  const stream s = stream_new(length, 3);
  add_noise(s, 0, 1, 0, random);
  add_noise(s, 1, NOISE, 0, random);
  for (size_t t = 0; t < length; t++) {
    for (unsigned j = 0; step > 0 && j < taps; j++)
      response[j] += step * si_random_normal(random);
    add_filtered(s, 0, 2, response, taps, t, t + 1);
    *stream_at(s, t, 1) += *stream_at(s, t, 2);
  }
  free(response);
  return s;
}

/* The mean square of the prediction less the clean output, over the second half. The residual
 * would hide a loss under the noise. */
static double excess_error(sysident_settings settings, stream s) {
  settings.layout.channels = s.channels;
  settings.layout.inputs = (sysident_channels){&(unsigned){0}, 1};
  settings.layout.outputs = (sysident_channels){&(unsigned){1}, 1};
  settings.output = SYSIDENT_OUTPUT_PREDICTION;
  double *error = process_afresh(&settings, s, 480);
  for (size_t t = 0; t < s.length; t++)
    error[t] -= *stream_at(s, t, 2);
  const double level = power_db(error + s.length / 2, s.length / 2, 1);
  free(error);
  return pow(10, level / 10);
}

static double best_fixed_error(stream s, unsigned taps) {
  double best = INFINITY;
  for (unsigned memory = 15; memory < 1000; memory *= 2) {
    sysident_settings settings = settings_at(taps, 1, 1 - 1.0 / memory);
    settings.robust = false;
    best = fmin(best, excess_error(settings, s));
  }
  return best;
}

static void taps_that_wander_are_followed_as_by_the_best_fixed_memory(void) {
  static const struct {
    unsigned taps;
    double step;
  } plants[] = {{4, 2e-3}, {16, 5e-4}};
  for (size_t i = 0; i < COUNT_OF(plants); i++) {
    const unsigned taps = plants[i].taps;
    si_random random = {test_seed(i)};
    const stream s = wandering_stream(100000, taps, plants[i].step, &random);
    const double best = best_fixed_error(s, taps);
    for (size_t r = 0; r < COUNT_OF(rates); r++) {
      const double loss = ratio_db(excess_error(settings_at(taps, rates[r], 0), s), best);
      note("%u taps at %u Hz: %.2f dB above the best", taps, rates[r], loss);
      EXPECT(loss <= ALLOWED_LOSS_DB, "%u taps at %u Hz", taps, rates[r]);
    }
    free(s.frames);
  }
}

/* One run's error has only as many degrees of freedom as taps, so runs are pooled. */
static void a_plant_that_stands_still_is_fitted_as_with_no_forgetting(void) {
  enum {
    RUNS = 12
  };
  for (unsigned taps = 1; taps <= 16; taps *= 4) {
    double tuned[COUNT_OF(rates)] = {0};
    double whole = 0;
    for (unsigned run = 0; run < RUNS; run++) {
      si_random random = {test_seed(run)};
      const stream s = wandering_stream(20000, taps, 0, &random);
      whole += excess_error(settings_at(taps, 1, 1), s);
      for (size_t r = 0; r < COUNT_OF(rates); r++)
        tuned[r] += excess_error(settings_at(taps, rates[r], 0), s);
      free(s.frames);
    }
    for (size_t r = 0; r < COUNT_OF(rates); r++) {
      const double loss = ratio_db(tuned[r], whole);
      note("%u taps at %u Hz: %.2f dB above lambda=1", taps, rates[r], loss);
      EXPECT(loss <= ALLOWED_LOSS_DB, "%u taps at %u Hz", taps, rates[r]);
    }
  }
}

/* The response, of unit energy, moves by as much again in a random direction. */
static void check_jump(unsigned taps, unsigned rate, unsigned run) {
  enum {
    STILL = 2000
  };
  si_random random = {test_seed(run)};
  const size_t jump = STILL + si_random_below(&random, STILL);
  const size_t due = jump + (size_t)10 * taps + 30;
  double *truth = random_response(taps, &random);
  double *move = random_response(taps, &random);
  const stream s = fir_stream(due + STILL, truth, taps, NOISE / 5, &random);
  add_filtered(s, 0, 1, move, taps, jump, s.length);
  const sysident_settings settings = settings_at(taps, rate, 0);
  sysident *ident = create(&settings);
  learn(ident, stream_part(s, 0, jump));
  EXPECT(sysident_read_counts(ident).changes == 0, "%u taps, run %u: a false alarm", taps, run);
  learn(ident, stream_part(s, jump, due));
  const double *found = sysident_read_model(ident)->coefficients;
  for (unsigned j = 0; j < taps; j++)
    truth[j] += move[j];
  const double error = largest_difference(found, truth, taps);
  EXPECT(error < 0.02, "%u taps, run %u: off by %g", taps, run, error);
  EXPECT(sysident_read_counts(ident).changes == 1, "%u taps, run %u: not counted once", taps, run);
  learn(ident, stream_part(s, due, s.length));
  EXPECT(sysident_read_counts(ident).changes == 1, "%u taps, run %u: counted again", taps, run);
  sysident_destroy(ident);
  free(s.frames);
  free(move);
  free(truth);
}

static void a_jump_is_counted_and_learnt_within_10_frames_a_term_plus_30(void) {
  for (unsigned taps = 1; taps <= 4; taps *= 2)
    for (unsigned run = 0; run < 30; run++)
      check_jump(taps, rates[run % COUNT_OF(rates)], run);
}

static void a_given_lambda_is_the_reported_memory(void) {
  enum {
    TAPS = 4
  };
  static const double memories[] = {50, 1000, 0}; /* 0 stands for all frames */
  si_random random = {test_seed(0)};
  const stream s = fir_stream(10000, (double[TAPS]){1, -0.5, 0.3, 0.1}, TAPS, NOISE, &random);
  add_filtered(s, 0, 1, &(double){1}, 1, s.length / 2, s.length); /* a jump must not shorten it */
  for (size_t i = 0; i < 2 * COUNT_OF(memories); i++) {
    const double memory = memories[i / 2];
    sysident_settings settings = settings_at(TAPS, 48000, memory > 0 ? 1 - 1 / memory : 1);
    settings.robust = i % 2;
    sysident *ident = create(&settings);
    for (size_t t = 0; t < s.length; t += 100) {
      learn(ident, stream_part(s, t, t + 100));
      const double reported = sysident_read_model(ident)->memory;
      if (!EXPECT(fabs(reported - memory) <= 1e-9 * memory, "robust=%d, frame %zu: %g for %g",
                  settings.robust, t, reported, memory))
        break;
    }
    sysident_destroy(ident);
  }
  free(s.frames);
}

/* The model that the burst leaves is so wrong that its errors hide the target. */
static void a_deafening_start_is_forgotten(void) {
  const double noise = 0.03;
  for (unsigned run = 0; run < 10; run++) {
    si_random random = {test_seed(run)};
    double *response = random_response(8, &random);
    const stream s = fir_stream(8000, response, 8, noise, &random);
    add_noise(stream_part(s, 0, 300 + 80 * (size_t)run), 1, 1e5, 0, &random);
    const sysident_settings settings = settings_for(2, 8);
    double *residual = process_afresh(&settings, s, 480);
    const double excess = power_db(residual + 6000, 2000, 1) - ratio_db(noise * noise, 1);
    EXPECT(excess < 1, "run %u ends %.1f dB above the noise", run, excess);
    free(residual);
    free(response);
    free(s.frames);
  }
}

/* The talker is so loud that no model could be seen to win while it lasts. */
static void a_jump_in_double_talk_is_learnt_after_it(void) {
  enum {
    TAPS = 16,
    TALK = 40000,
    JUMP = 43000,
    QUIET = 46000,
    END = 50000
  };
  const sysident_settings settings = settings_for(2, TAPS);
  for (unsigned run = 0; run < 4; run++) {
    si_random random = {test_seed(run)};
    double before[TAPS], after[TAPS];
    draw_response(before, TAPS, &random);
    draw_response(after, TAPS, &random);
    const stream s = stream_new(END, 2);
    add_noise(s, 0, 1, 0, &random);
    add_noise(s, 1, NOISE, 0, &random);
    add_noise(stream_part(s, TALK, QUIET), 1, 1.5, 0, &random);
    add_filtered(s, 0, 1, before, TAPS, 0, JUMP);
    add_filtered(s, 0, 1, after, TAPS, JUMP, END);
    sysident *ident = create(&settings);
    learn(ident, s);
    const double error = relative_error(sysident_read_model(ident)->coefficients, after, TAPS);
    EXPECT(error < 0.03, "run %u: off by %g", run, error);
    sysident_destroy(ident);
    free(s.frames);
  }
}

/* A rival for two taps is judged on eight frames, so chance has many tries. */
static void double_talk_is_seldom_taken_for_a_jump(void) {
  const size_t spurts = 400, period = 3000;
  static const double response[] = {0.8, -0.6};
  si_random random = {test_seed(1)};
  const stream s = fir_stream(spurts * period, response, 2, NOISE, &random);
  for (size_t end = period; end <= s.length; end += period)
    add_noise(stream_part(s, end - period / 2, end), 1, 1, 0, &random);
  const sysident_settings settings = settings_for(2, 2);
  sysident *ident = create(&settings);
  learn(ident, s);
  const unsigned changes = (unsigned)sysident_read_counts(ident).changes;
  EXPECT(changes <= 1, "%u changes", changes);
  sysident_destroy(ident);
  free(s.frames);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(a_deafening_start_is_forgotten),
      TEST_CASE(taps_that_wander_are_followed_as_by_the_best_fixed_memory),
      TEST_CASE(a_plant_that_stands_still_is_fitted_as_with_no_forgetting),
      TEST_CASE(a_jump_is_counted_and_learnt_within_10_frames_a_term_plus_30),
      TEST_CASE(a_jump_in_double_talk_is_learnt_after_it),
      TEST_CASE(double_talk_is_seldom_taken_for_a_jump),
      TEST_CASE(a_given_lambda_is_the_reported_memory),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
