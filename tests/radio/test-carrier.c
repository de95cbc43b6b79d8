/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A carrier offset, at default settings. */
#include "radio.h"

#define NOISE 0.03
/* How far the residual may end above the noise, in dB. */
#define MARGIN 1.0

typedef struct {
  double excess, offset, tap_error; /* the first in dB, over the last quarter */
} outcome;

static outcome identify(stream s, const link *setup, sysident_engine engine) {
  sysident_settings settings = complex_settings((unsigned)setup->taps);
  settings.engine = engine;
  sysident *ident = create(&settings);
  double *out = process_in_buffers(ident, s, 480);
  const sysident_model *model = sysident_read_model(ident);
  const outcome result = {excess_db(out, s.length * 3 / 4, s.length, setup->noise),
                          *model->carrier_offset, tap_error(model, setup->channel, true)};
  EXPECT(sysident_read_counts(ident).updates <= s.length, "frames were counted twice");
  sysident_destroy(ident);
  free(out);
  return result;
}

typedef void impairment(stream s, si_random *random);

/* Through a fresh channel. `impair` may be NULL. */
static outcome run_link(link setup, impairment *impair, sysident_engine engine) {
  static uint64_t run;
  si_random random = {test_seed(++run)};
  double complex *channel = random_channel(setup.taps, &random);
  setup.channel = channel;
  const stream s = transmit(&setup, &random);
  if (impair)
    impair(s, &random);
  const outcome result = identify(s, &setup, engine);
  free(s.frames);
  free(channel);
  return result;
}

static void expect_followed(const char *name, outcome got, double offset, double tolerance) {
  EXPECT(got.excess < MARGIN, "%s: %.2f dB above the noise", name, got.excess);
  EXPECT(fabs(got.offset - offset) <= tolerance, "%s: %g for %g", name, got.offset, offset);
}

static void offsets_up_to_a_hundredth_are_found(void) {
  const double offsets[] = {3e-5, -4e-4, 2.5e-3, -0.01, 0.01};
  const size_t sizes[] = {1, 3, 12, 40, 100};
  double worst = -INFINITY, worst_offset = 0;
  for (size_t i = 0; i < COUNT_OF(offsets) * COUNT_OF(sizes); i++) {
    const link setup = {8000, .taps = sizes[i % 5], .noise = NOISE, .offset = offsets[i / 5]};
    const outcome got = run_link(setup, NULL, SYSIDENT_ENGINE_AUTO);
    expect_followed("steady", got, setup.offset, 3e-6);
    EXPECT(got.tap_error < 0.1 * NOISE * NOISE, "%zu taps are off by %g", setup.taps,
           got.tap_error);
    worst = fmax(worst, got.excess);
    worst_offset = fmax(worst_offset, fabs(got.offset - setup.offset));
  }
  note("at most %.2f dB above the noise, and %.1g of the rate off", worst, worst_offset);
}

static void one_clock_has_no_offset(void) {
  for (size_t taps = 1; taps < 40; taps *= 3)
    expect_followed(
        "none", run_link((link){8000, .taps = taps, .noise = NOISE}, NULL, SYSIDENT_ENGINE_AUTO), 0,
        0);
}

static void a_drifting_offset_is_followed_at_any_noise(void) {
  for (int decibels = 0; decibels <= 60; decibels += 20) {
    const link setup = {20000, .taps = 8, .noise = pow(10, -decibels / 20.0), .offset = -2e-3,
                        .drift = 0.012};
    const outcome got = run_link(setup, NULL, SYSIDENT_ENGINE_AUTO);
    expect_followed("drift", got, 0.01, 2e-4 * setup.noise);
    note("SNR %d dB: %.2f dB above the noise", decibels, got.excess);
  }
}

/* Least squares that knew the offset would leave taps / frames of the noise. */
static void a_short_burst_after_silence_is_fitted_as_if_the_offset_were_known(void) {
  enum {
    RUNS = 100,
    TAPS = 6,
    BURST = 200
  };
  for (size_t silence = 0; silence < 4000; silence += 3001) {
    const link setup = {silence + BURST, .taps = TAPS, .noise = NOISE, .offset = 8e-3,
                        .silence = silence};
    double error = 0;
    for (int run = 0; run < RUNS; run++)
      error += run_link(setup, NULL, SYSIDENT_ENGINE_AUTO).tap_error / RUNS;
    const double loss = ratio_db(error, NOISE * NOISE * TAPS / BURST);
    EXPECT(loss < 1.5, "after %zu frames of silence: %.1f dB", silence, loss);
  }
}

static void keep_bursts(stream s, si_random *random) {
  for (size_t k = 0; k < s.length; k++) {
    const double complex sent = k % 1000 < 32 ? *signal_at(s, k, SENT) : 0;
    *signal_at(s, k, SENT) = sent;
    *signal_at(s, k, RECEIVED) = 0.8 * sent + 0.2 * complex_noise(random);
    if (k > 0)
      *signal_at(s, k, RECEIVED) += 0.6 * *signal_at(s, k - 1, SENT);
  }
}

static void the_rate_of_bursts_is_not_taken_for_an_offset(void) {
  for (int run = 0; run < 30; run++) {
    const outcome got = run_link((link){3000, .taps = 4}, keep_bursts, SYSIDENT_ENGINE_AUTO);
    EXPECT(got.offset == 0, "run %d: an offset of %g", run, got.offset);
  }
}

typedef struct {
  size_t length, spacing;
  double noise, drift;
  double input_noise;
  bool is_irregular, has_own_phases, is_retuned;
} train;

enum {
  TRAIN_BURSTS = 40,
  TRAIN_TAPS = 4
};

/* Leaves the last burst's offset in `setup`. */
static stream transmit_train(train t, link *setup, si_random *random) {
  const stream s = stream_new(TRAIN_BURSTS * t.spacing, 4);
  const double first_offset = setup->offset;
  for (size_t at = si_random_below(random, 64); at + t.length + TRAIN_TAPS < s.length;) {
    const double own = t.has_own_phases ? si_random_uniform(random) : 0;
    const double offset = t.is_retuned && at > s.length / 4 ? first_offset + 1e-3 : first_offset;
    for (size_t k = at; k < at + t.length + TRAIN_TAPS; k++) {
      const double gained = t.drift * (double)k / (double)s.length;
      const double complex turn = cexp(I * TWO_PI * (own + (double)k * (offset + gained / 2)));
      *signal_at(s, k, SENT) = k < at + t.length ? qpsk_symbol(random) : 0;
      for (size_t j = 0; j < TRAIN_TAPS && j <= k; j++)
        *signal_at(s, k, RECEIVED) += turn * setup->channel[j] * *signal_at(s, k - j, SENT);
      setup->offset = offset + gained;
    }
    at += t.is_irregular ? t.spacing / 2 + si_random_below(random, (unsigned)t.spacing) : t.spacing;
  }
  for (size_t k = 0; k < s.length; k++) {
    *signal_at(s, k, RECEIVED) += t.noise * complex_noise(random);
    if (t.input_noise > 0)
      *signal_at(s, k, SENT) += t.input_noise * complex_noise(random);
  }
  return s;
}

static bool is_train_followed(train t) {
  static uint64_t run;
  si_random random = {test_seed(++run)};
  double complex *channel = random_channel(TRAIN_TAPS, &random);
  link setup = {0, channel, TRAIN_TAPS, t.noise,
                .offset = 0.02 * si_random_uniform(&random) - 0.01};
  const stream s = transmit_train(t, &setup, &random);
  const outcome got = identify(s, &setup, SYSIDENT_ENGINE_AUTO);
  free(s.frames);
  free(channel);
  /* Nothing foretells a burst's own phase, so its first frames stay in the residual. */
  return fabs(got.offset - setup.offset) * (double)t.spacing < 0.25 &&
         got.tap_error < t.noise * t.noise && (t.has_own_phases || got.excess < 0.3);
}

static void the_offset_of_sparse_bursts_is_found(void) {
  enum {
    RUNS = 6
  };
  const train trains[] = {{32, 1000, .noise = NOISE},
                          {32, 500, .noise = 0.2},
                          {100, 2000, .noise = 0.3},
                          {32, 1000, NOISE, .is_irregular = true},
                          {32, 1000, NOISE, .input_noise = 0.003},
                          {300, 1000, NOISE, .drift = 2e-3},
                          {100, 1000, 0.1, .has_own_phases = true},
                          {64, 1000, 0.1, .is_retuned = true}};
  for (size_t i = 0; i < COUNT_OF(trains); i++) {
    unsigned followed = 0;
    for (int run = 0; run < RUNS; run++)
      followed += is_train_followed(trains[i]);
    EXPECT(followed >= RUNS - 1, "train %zu: %u of %d", i, followed, RUNS);
  }
}

static void retune(stream s, si_random *random) {
  (void)random;
  for (size_t k = s.length / 4; k < s.length; k++)
    *signal_at(s, k, RECEIVED) *= cexp(I * (1 - TWO_PI * 0.015 * (double)k));
}

static void add_phase_noise(stream s, si_random *random) {
  double phase = 0;
  for (size_t k = 0; k < s.length; k++)
    *signal_at(s, k, RECEIVED) *= cexp(I * (phase += 1e-3 * si_random_normal(random)));
}

static void add_outliers(stream s, si_random *random) {
  for (size_t k = 0; k < s.length * 3 / 4; k++)
    if (si_random_below(random, 10) == 0)
      *signal_at(s, k, RECEIVED) += 30 * complex_noise(random);
}

static void lose_samples(stream s, si_random *random) {
  for (size_t k = 0; k < s.length * 2 / 3; k++)
    if (si_random_below(random, 500) == 0 || (k > 5000 && k < 7000))
      *stream_at(s, k, si_random_below(random, 4)) = NAN;
}

static void begin_with_noise(stream s, si_random *random) {
  for (size_t k = 0; k < s.length / 4; k++)
    *signal_at(s, k, RECEIVED) = NOISE * complex_noise(random);
}

static void the_offset_survives_what_receivers_do(void) {
  const struct {
    const char *name;
    impairment *impair;
    double offset, tolerance;
  } cases[] = {{"retuned", retune, -0.008, 2e-5},
               {"phase noise", add_phase_noise, 0.007, 5e-5},
               {"outliers", add_outliers, 0.007, 3e-6},
               {"lost samples", lose_samples, 0.007, 3e-6},
               {"late signal", begin_with_noise, 0.007, 2e-5}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    for (size_t taps = 1; taps < 40; taps *= 6) {
      const link setup = {20000, .taps = taps, .noise = NOISE, .offset = 0.007, .pole = 0.5};
      const outcome got = run_link(setup, cases[i].impair, SYSIDENT_ENGINE_AUTO);
      expect_followed(cases[i].name, got, cases[i].offset, cases[i].tolerance);
    }
  }
}

static void the_long_engine_follows_it_too(void) {
  const link setup = {30000, .taps = 300, .noise = NOISE, .offset = -9e-3, .drift = 1e-4};
  const outcome got = run_link(setup, NULL, SYSIDENT_ENGINE_LONG);
  expect_followed("long", got, setup.offset + setup.drift, 3e-6);
  EXPECT(got.tap_error < 0.05 * NOISE * NOISE, "the taps are off by %g", got.tap_error);
}

static void expect_any_cut_to_agree(stream s) {
  const sysident_settings settings = complex_settings(10);
  double *whole = process_afresh(&settings, s, s.length);
  for (size_t buffer = 1; buffer < 200; buffer *= 13) {
    double *cut = process_afresh(&settings, s, buffer);
    const double difference = largest_difference(cut, whole, 2 * s.length);
    EXPECT(difference < 1e-9, "buffers of %zu differ by %g", buffer, difference);
    free(cut);
  }
  free(whole);
  free(s.frames);
}

static void the_cut_of_the_stream_changes_only_rounding(void) {
  si_random random = {test_seed(1)};
  double complex *channel = random_channel(10, &random);
  link setup = {3000, channel, 10, NOISE, .offset = 6e-3};
  expect_any_cut_to_agree(transmit(&setup, &random));
  expect_any_cut_to_agree(
      transmit_train((train){50, 300, NOISE, .has_own_phases = true}, &setup, &random));
  free(channel);
}

static stream sweep(size_t length, const double complex *channel, size_t taps, double noise,
                    si_random *random) {
  const stream s = stream_new(length, 4);
  for (size_t k = 0; k < length; k++) {
    const double t = (double)k - (double)length / 2;
    *signal_at(s, k, SENT) = cexp(I * 0.49 * TWO_PI * t * t / (double)length);
    *signal_at(s, k, RECEIVED) = noise * complex_noise(random);
    for (size_t j = 0; j < taps && j <= k; j++)
      *signal_at(s, k, RECEIVED) += channel[j] * *signal_at(s, k - j, SENT);
  }
  return s;
}

static void the_onset_of_a_sweep_is_not_taken_for_an_offset(void) {
  enum {
    TAPS = 128
  };
  const sysident_settings settings = complex_settings(TAPS);
  for (unsigned run = 0; run < 40; run++) {
    si_random random = {test_seed(run)};
    double complex *channel = random_channel(TAPS, &random);
    stream s = sweep(8000, channel, TAPS, 0.01, &random);
    s.length = 256;
    sysident *ident = create(&settings);
    learn(ident, s);
    EXPECT(*sysident_read_model(ident)->carrier_offset == 0, "run %u has an offset", run);
    sysident_destroy(ident);
    free(s.frames);
    free(channel);
  }
}

static void a_sweep_is_not_taken_for_an_offset(void) {
  enum {
    LENGTH = 32000,
    TAPS = 16
  };
  const sysident_settings settings = complex_settings(TAPS);
  for (unsigned run = 0; run < 6; run++) {
    si_random random = {test_seed(run)};
    double complex *channel = random_channel(TAPS, &random);
    const stream s = sweep(LENGTH, channel, TAPS, 0.01, &random);
    sysident *ident = create(&settings);
    learn(ident, s);
    const double error = tap_error(sysident_read_model(ident), channel, false);
    EXPECT(error < 1e-5, "run %u: the taps are off by %g", run, error);
    sysident_destroy(ident);
    free(s.frames);
    free(channel);
  }
}

/* The echo lies beyond the taps. Over the whole band it leaves them nearly as they are. */
static void a_slow_sweep_is_not_taken_for_fading(void) {
  enum {
    TAPS = 8,
    ECHO = TAPS + 3
  };
  sysident_settings settings = complex_settings(TAPS);
  for (unsigned run = 0; run < 12; run++) {
    const bool is_exact = run % 3 == 0;
    settings.engine = run % 2 ? SYSIDENT_ENGINE_LONG : SYSIDENT_ENGINE_AUTO;
    si_random random = {test_seed(run)};
    double complex *taps = random_channel(TAPS, &random), channel[ECHO + 1] = {0};
    memcpy(channel, taps, TAPS * sizeof *taps);
    channel[ECHO] = is_exact ? 0 : 0.3;
    const stream s = sweep(50000, channel, ECHO + 1, is_exact ? 0 : 0.01, &random);
    sysident *ident = create(&settings);
    learn(ident, s);
    const double error = tap_error(sysident_read_model(ident), channel, false);
    EXPECT(error < (is_exact ? 1e-15 : 2e-3), "run %u: the taps are off by %g", run, error);
    sysident_destroy(ident);
    free(s.frames);
    free(taps);
  }
}

/* The first is too slow to be a sweep, and no steady channel explains the second. */
static void a_gliding_tone_keeps_its_offset(void) {
  static const struct {
    unsigned taps;
    double glide, offset; /* in cycles a frame: in all, and throughout */
  } cases[] = {{2, 1e-3, 3e-6}, {64, 0.02, 1e-3}};
  const size_t length = 30000;
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    si_random random = {test_seed(i)};
    const stream s = stream_new(length, 4);
    for (size_t k = 0; k < length; k++) {
      const double t = (double)k;
      *signal_at(s, k, SENT) = cexp(I * TWO_PI * cases[i].glide * t * t / (2.0 * (double)length));
      *signal_at(s, k, RECEIVED) = *signal_at(s, k, SENT) * cexp(I * TWO_PI * cases[i].offset * t) +
                                   NOISE * complex_noise(&random);
    }
    const sysident_settings settings = complex_settings(cases[i].taps);
    double *residual = process_afresh(&settings, s, length);
    const double excess = excess_db(residual, length / 2, length, NOISE);
    EXPECT(excess < 6, "%u taps: %.1f dB above the noise", cases[i].taps, excess);
    free(residual);
    free(s.frames);
  }
}

static void intervals_cover_the_carrier_phase(void) {
  enum {
    RUNS = 100,
    LENGTH = 2000
  };
  const double complex channel[] = {0.9, 0.3 * I};
  const sysident_settings settings = complex_settings(2);
  unsigned covered = 0;
  for (unsigned run = 0; run < RUNS; run++) {
    si_random random = {test_seed(run)};
    const stream s = transmit(&(link){LENGTH, channel, 2, NOISE, .offset = 0.007}, &random);
    sysident *ident = create(&settings);
    learn(ident, s); /* which ends on a whole turn */
    const sysident_model *model = sysident_read_model(ident);
    covered += fabs(model->coefficients_imag[0]) < 1.96 * model->std_errors[0];
    sysident_destroy(ident);
    free(s.frames);
  }
  EXPECT(covered >= 90, "only %u of %d are covered", covered, RUNS);
}

/* Each tap is a sum of plane waves from random directions (Clarke's model). A pole makes the
 * input as narrow as an oversampled one. */
static stream fading_stream(size_t taps, double doppler, double noise, double offset, double pole,
                            si_random *random) {
  enum {
    LENGTH = 16000,
    WAVES = 12,
    STAGES = 4
  };
  double complex stages[STAGES] = {0};
  const stream s = stream_new(LENGTH, 4);
  for (size_t k = 0; k < LENGTH; k++) {
    double complex symbol = qpsk_symbol(random);
    for (size_t stage = 0; stage < STAGES; stage++)
      symbol = stages[stage] = pole * stages[stage] + (1 - pole) * symbol;
    *signal_at(s, k, SENT) = symbol / (1 - pole);
    *signal_at(s, k, RECEIVED) = noise * complex_noise(random);
  }
  for (size_t i = 0; i < taps * WAVES; i++) {
    const double shift = offset + doppler * cos(TWO_PI * si_random_uniform(random));
    const double complex step = cexp(I * TWO_PI * shift);
    double complex wave = complex_noise(random) / sqrt((double)(taps * WAVES));
    for (size_t k = i / WAVES; k < LENGTH; k++)
      *signal_at(s, k, RECEIVED) += (wave *= step) * *signal_at(s, k - i / WAVES, SENT);
  }
  return s;
}

static double best_fixed_memory_db(stream s, size_t taps, double noise) {
  double best = INFINITY, last = INFINITY;
  for (int i = 0; last <= best; i++) {
    complex_rls rls = complex_rls_new(taps, 1 - 0.7 / pow(1.4, i), 100);
    double *out = complex_rls_run(&rls, s);
    last = excess_db(out, s.length / 4, s.length, noise);
    best = fmin(best, last);
    complex_rls_free(&rls);
    free(out);
  }
  return best;
}

/* The reference has no offset to cope with, and is told its best lambda afterwards. */
static void fading_is_tracked_as_by_the_best_fixed_memory(void) {
  double worst = -INFINITY;
  for (unsigned i = 0; i < 27; i++) {
    const size_t taps = (size_t[]){1, 3, 8}[i % 3];
    const double doppler = (double[]){2e-5, 2e-4, 1e-3}[i / 3 % 3], noise = i % 2 ? 0.1 : NOISE;
    const double offset = i < 9 ? 0 : 5e-3, pole = i < 18 ? 0 : 0.7;
    si_random random = {test_seed(i)}, again = random;
    const stream still = fading_stream(taps, doppler, noise, 0, pole, &random);
    const stream s = fading_stream(taps, doppler, noise, offset, pole, &again);
    const sysident_settings settings = complex_settings((unsigned)taps);
    double *out = process_afresh(&settings, s, 480);
    const double loss =
        excess_db(out, s.length / 4, s.length, noise) - best_fixed_memory_db(still, taps, noise);
    EXPECT(loss < 2, "%zu taps, Doppler %g, noise %g, offset %g: %.1f dB behind", taps, doppler,
           noise, offset, loss);
    worst = fmax(worst, loss);
    free(out);
    free(s.frames);
    free(still.frames);
  }
  note("at most %.1f dB behind", worst);
}

int main(int argc, char **argv) {
  const test_case cases[] = {
      TEST_CASE(offsets_up_to_a_hundredth_are_found),
      TEST_CASE(one_clock_has_no_offset),
      TEST_CASE(a_drifting_offset_is_followed_at_any_noise),
      TEST_CASE(a_short_burst_after_silence_is_fitted_as_if_the_offset_were_known),
      TEST_CASE(the_rate_of_bursts_is_not_taken_for_an_offset),
      TEST_CASE(the_offset_of_sparse_bursts_is_found),
      TEST_CASE(the_offset_survives_what_receivers_do),
      TEST_CASE(the_long_engine_follows_it_too),
      TEST_CASE(the_cut_of_the_stream_changes_only_rounding),
      TEST_CASE(the_onset_of_a_sweep_is_not_taken_for_an_offset),
      TEST_CASE(a_sweep_is_not_taken_for_an_offset),
      TEST_CASE(a_slow_sweep_is_not_taken_for_fading),
      TEST_CASE(a_gliding_tone_keeps_its_offset),
      TEST_CASE(intervals_cover_the_carrier_phase),
      TEST_CASE(fading_is_tracked_as_by_the_best_fixed_memory),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
