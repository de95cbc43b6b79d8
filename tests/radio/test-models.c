/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the estimator does for real signals, on complex ones. */
#include "radio.h"

#define NOISE 0.05

typedef struct {
  double complex *channel;
  stream s;
} trial;

/* `active` taps are not zero; all, if that is 0. */
static trial draw(link setup, size_t active, si_random *random) {
  double complex *channel = random_channel(setup.taps, random);
  for (size_t j = 0; j < setup.taps && active; j++)
    channel[j] = j % (setup.taps / active) == 3 ? qpsk_symbol(random) / sqrt((double)active) : 0;
  setup.channel = channel;
  setup.noise = NOISE;
  return (trial){channel, transmit(&setup, random)};
}

static void drop(trial t) {
  free(t.channel);
  free(t.s.frames);
}

static double fitted_error(const sysident_settings *settings, trial t) {
  sysident *ident = create(settings);
  learn(ident, t.s);
  const double error = tap_error(sysident_read_model(ident), t.channel, false);
  sysident_destroy(ident);
  return error;
}

static double two_by_two_error(trial t, unsigned taps) {
  const unsigned outputs[] = {2, 3};
  sysident_settings settings = settings_for(4, taps);
  settings.layout.outputs = (sysident_channels){outputs, 2};
  sysident *ident = create(&settings);
  learn(ident, t.s);
  const double *h = sysident_read_model(ident)->coefficients;
  double error = 0;
  for (size_t j = 0; j < taps; j++)
    error += squared(h[j] + I * h[2 * (size_t)taps + j] - t.channel[j]);
  sysident_destroy(ident);
  return error;
}

static void a_short_preamble_goes_further_than_in_the_two_by_two_form(void) {
  const sysident_settings settings = complex_settings(6);
  double ours = 0, other = 0;
  for (unsigned run = 0; run < 200; run++) {
    si_random random = {test_seed(run)};
    const trial t = draw((link){24, .taps = 6}, 0, &random);
    ours += fitted_error(&settings, t);
    other += two_by_two_error(t, 6);
    drop(t);
  }
  note("%.1f dB", ratio_db(other, ours));
  EXPECT(ratio_db(other, ours) > 4, "only %.1f dB", ratio_db(other, ours));
}

static void expect_coverage(const char *name, const sysident_settings *settings, link setup,
                            unsigned runs) {
  double covered = 0, noise = 0;
  for (unsigned run = 0; run < runs; run++) {
    si_random random = {test_seed(run)};
    const trial t = draw(setup, 0, &random);
    sysident *ident = create(settings);
    learn(ident, t.s);
    const sysident_model *model = sysident_read_model(ident);
    for (size_t j = 0; j < setup.taps; j++) {
      const double bound = 1.96 * model->std_errors[j];
      covered += fabs(model->coefficients[j] - creal(t.channel[j])) < bound;
      covered += fabs(model->coefficients_imag[j] - cimag(t.channel[j])) < bound;
    }
    noise += model->noise[0] / runs;
    sysident_destroy(ident);
    drop(t);
  }
  covered /= 2.0 * runs * (double)setup.taps;
  note("%s: %.1f%%", name, 100 * covered);
  EXPECT(covered > 0.92 && covered < 0.98, "%s: %.3f are covered", name, covered);
  EXPECT(fabs(noise / NOISE - 1) < 0.05, "%s: the noise is %g", name, noise);
}

static void intervals_cover_each_part(void) {
  sysident_settings settings = complex_settings(8);
  expect_coverage("short", &settings, (link){80, .taps = 8, .pole = 0.7}, 150);
  expect_coverage("defaults", &settings, (link){2000, .taps = 8, .pole = 0.7}, 100);
  settings.tuning.lambda = 0.99;
  expect_coverage("forgetting", &settings, (link){1000, .taps = 8, .pole = 0.7}, 100);
  settings = complex_settings(300);
  settings.engine = SYSIDENT_ENGINE_LONG;
  expect_coverage("long", &settings, (link){6000, .taps = 300, .pole = 0.5}, 3);
}

/* A tenth of the frames: scattered, or for the long engine in one burst. */
static void outliers_are_rejected(void) {
  for (int engine = SYSIDENT_ENGINE_EXACT; engine <= SYSIDENT_ENGINE_LONG; engine++) {
    si_random random = {test_seed(engine)};
    const trial t = draw((link){8000, .taps = 40}, 0, &random);
    sysident_settings settings = complex_settings(40);
    settings.engine = engine;
    const double clean = fitted_error(&settings, t);
    for (size_t k = 0; k < t.s.length; k++)
      if (engine == SYSIDENT_ENGINE_LONG ? k / 800 == 5 : si_random_below(&random, 10) == 0)
        *signal_at(t.s, k, RECEIVED) += 20 * complex_noise(&random);
    const double loss = ratio_db(fitted_error(&settings, t), clean);
    EXPECT(loss < 4, "engine %d loses %.1f dB", engine, loss);
    drop(t);
  }
}

static void a_new_channel_is_followed(void) {
  si_random random = {test_seed(1)};
  const trial before = draw((link){4000, .taps = 8}, 0, &random);
  const trial after = draw((link){4000, .taps = 8}, 0, &random);
  const sysident_settings settings = complex_settings(8);
  sysident *ident = create(&settings);
  learn(ident, before.s);
  double *out = process_in_buffers(ident, after.s, 480);
  const double excess = excess_db(out, 400, 1400, NOISE);
  EXPECT(excess < 1, "%.1f dB above the noise", excess);
  EXPECT(sysident_read_counts(ident).changes == 1, "the change was not counted once");
  EXPECT(fabs(*sysident_read_model(ident)->carrier_offset) < 1e-5, "an offset was made up");
  sysident_destroy(ident);
  free(out);
  drop(before);
  drop(after);
}

static void gamma_bar_skips_most_frames(void) {
  si_random random = {test_seed(1)};
  const trial t = draw((link){20000, .taps = 12, .offset = 4e-3}, 0, &random);
  sysident_settings settings = complex_settings(12);
  settings.tuning.gamma_bar = SYSIDENT_GAMMA_AUTO;
  sysident *ident = create(&settings);
  double *out = process_in_buffers(ident, t.s, 480);
  const double excess = excess_db(out, 10000, 20000, NOISE);
  EXPECT(excess < 1, "%.1f dB above the noise", excess);
  EXPECT(sysident_read_counts(ident).updates < 2000, "too many updates");
  sysident_destroy(ident);
  free(out);
  drop(t);
}

static void prune_keeps_whole_taps(void) {
  enum {
    RUNS = 12,
    TAPS = 48,
    ACTIVE = 4,
    LENGTH = 3000
  };
  sysident_settings settings = complex_settings(TAPS);
  settings.prune = true;
  double error = 0, kept = 0;
  for (unsigned run = 0; run < RUNS; run++) {
    si_random random = {test_seed(run)};
    const trial t = draw((link){LENGTH, .taps = TAPS, .offset = run % 2 * 3e-3}, ACTIVE, &random);
    sysident *ident = create(&settings);
    free(process_in_buffers(ident, t.s, run % 3 ? 480 : 5));
    const sysident_model *model = sysident_read_model(ident);
    error += tap_error(model, t.channel, true) / RUNS;
    kept += (double)count_nonzero(model->coefficients, TAPS) / RUNS;
    for (size_t j = 0; j < TAPS; j++)
      EXPECT((model->coefficients[j] == 0) == (model->coefficients_imag[j] == 0), "half of tap %zu",
             j);
    sysident_destroy(ident);
    drop(t);
  }
  const double loss = ratio_db(error, NOISE * NOISE * ACTIVE / LENGTH);
  note("%.1f taps of %d, %.1f dB from least squares told the support", kept, ACTIVE, loss);
  EXPECT(kept < ACTIVE + 0.5 && loss < 2, "%.1f taps, %.1f dB", kept, loss);
}

static void the_long_engine_gives_least_squares(void) {
  for (unsigned run = 0; run < 3; run++) {
    si_random random = {test_seed(run)};
    const trial t = draw((link){4000, .taps = 100, .pole = 0.9}, 0, &random);
    for (size_t k = 0; k < t.s.length && run == 2; k++) /* an input with no Q */
      *signal_at(t.s, k, SENT) = creal(*signal_at(t.s, k, SENT));
    sysident_settings settings = complex_settings(100);
    settings.robust = false;
    settings.tuning.lambda = run == 1 ? 0.999 : 1;
    sysident *exact = create(&settings);
    learn(exact, t.s);
    const sysident_model *model = sysident_read_model(exact);
    double variance = 0;
    for (size_t j = 0; j < 100; j++) {
      t.channel[j] = model->coefficients[j] + I * model->coefficients_imag[j];
      variance += 2 * model->std_errors[j] * model->std_errors[j];
    }
    settings.engine = SYSIDENT_ENGINE_LONG;
    const double gap = fitted_error(&settings, t) / variance;
    EXPECT(gap < (run == 2 ? 0.5 : 0.01), "run %u is %g variances from it", run, gap);
    sysident_destroy(exact);
    drop(t);
  }
}

static sysident *reloaded(sysident *ident, const sysident_settings *settings) {
  const size_t size = sysident_save(ident, NULL, 0);
  void *bytes = allocate(size, 1);
  sysident *copy;
  sysident_error error;
  sysident_save(ident, bytes, size);
  if (!EXPECT(sysident_load(settings, bytes, size, &copy, &error) == SYSIDENT_OK, "%s",
              error.message))
    exit(EXIT_FAILURE);
  free(bytes);
  return copy;
}

static void a_saved_model_goes_on_exactly(void) {
  for (unsigned run = 0; run < 4; run++) {
    si_random random = {test_seed(run)};
    const trial t = draw((link){3000, .taps = 20, .offset = run % 2 * 6e-3}, 4, &random);
    const stream rest = stream_part(t.s, 2011, 3000);
    sysident_settings settings = complex_settings(20);
    settings.prune = run >= 2;
    sysident *first = create(&settings);
    learn(first, stream_part(t.s, 0, 2011));
    sysident *second = reloaded(first, &settings);
    learn(first, rest);
    learn(second, rest);
    const sysident_model *a = sysident_read_model(first), *b = sysident_read_model(second);
    const double difference =
        fmax(largest_difference(a->coefficients, b->coefficients, 20),
             largest_difference(a->coefficients_imag, b->coefficients_imag, 20));
    EXPECT(difference < 1e-12, "run %u differs by %g", run, difference);
    sysident_destroy(first);
    sysident_destroy(second);
    drop(t);
  }
}

/* Without the state, the taps must hold the carrier's phase, and the offset its turning. */
static void a_model_alone_predicts_the_frames_that_follow(void) {
  for (unsigned run = 0; run < 3; run++) {
    si_random random = {test_seed(run)};
    const trial t = draw((link){6400, .taps = 10, .offset = -7e-3}, 0, &random);
    sysident_settings settings = complex_settings(10);
    settings.engine = run ? SYSIDENT_ENGINE_LONG : SYSIDENT_ENGINE_EXACT;
    settings.tuning.rate = 1000000;
    sysident *first = create(&settings);
    learn(first, stream_part(t.s, 0, 6005));
    const sysident_model *model = sysident_read_state(first, NULL, 0);
    EXPECT(fabs(*model->carrier_offset + 7000) < 5, "%g Hz", *model->carrier_offset);
    settings.tuning.adapt = false;
    settings.initial_model = model;
    sysident *second = run == 2 ? reloaded(first, &settings) : create(&settings);
    double *out = process_in_buffers(second, stream_part(t.s, 6005, 6400), 480);
    const double excess = excess_db(out, 10, 395, NOISE);
    EXPECT(excess < 1, "run %u: %.1f dB above the noise", run, excess);
    sysident_destroy(first);
    sysident_destroy(second);
    free(out);
    drop(t);
  }
}

/* The channel's largest tap comes last, so its inverse reaches ahead. */
static void an_equaliser_is_trained_and_applied(void) {
  enum {
    TRAINING = 2000,
    PAYLOAD = 1000,
    DELAY = 20
  };
  const double complex channel[] = {0.3 * I, -0.4, 0.8 + 0.3 * I};
  const unsigned input = RECEIVED, output = SENT;
  si_random random = {test_seed(1)};
  const stream s =
      transmit(&(link){TRAINING + PAYLOAD, channel, 3, NOISE, .offset = 5e-3}, &random);
  sysident_settings settings = complex_settings(24);
  settings.layout.inputs = (sysident_channels){&input, 1};
  settings.layout.outputs = (sysident_channels){&output, 1};
  settings.layout.target_delay = DELAY;
  settings.output = SYSIDENT_OUTPUT_SIMULATION;
  sysident *trained = create(&settings);
  learn(trained, stream_part(s, 0, TRAINING));
  settings.tuning.adapt = false;
  sysident *frozen = reloaded(trained, &settings);
  double complex sent[PAYLOAD];
  for (size_t k = 0; k < PAYLOAD; k++) {
    sent[k] = *signal_at(s, TRAINING + k, SENT);
    *signal_at(s, TRAINING + k, SENT) = NAN;
  }
  double complex *out =
      (double complex *)process_in_buffers(frozen, stream_part(s, TRAINING, s.length), 100);
  double worst = 0;
  for (size_t k = 0; k + DELAY < PAYLOAD; k++)
    worst = fmax(worst, cabs(out[k + DELAY] - sent[k]));
  EXPECT(worst < 0.35, "a symbol is off by %g", worst);
  sysident_destroy(trained);
  sysident_destroy(frozen);
  free(out);
  free(s.frames);
}

static void a_real_target_may_be_delayed_past_the_taps(void) {
  const double response[] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 2};
  const unsigned input = 1;
  si_random random = {test_seed(1)};
  const stream s = fir_stream(200, response, 10, 0, &random);
  sysident_settings settings = settings_for(2, 3);
  settings.layout.inputs = (sysident_channels){&input, 1};
  settings.layout.target_delay = 10;
  sysident *ident = create(&settings);
  learn(ident, s);
  const double *h = sysident_read_model(ident)->coefficients;
  EXPECT(largest_difference(h, (double[]){0, 0.5, 0}, 3) < 1e-9, "%g %g %g", h[0], h[1], h[2]);
  EXPECT(sysident_read_counts(ident).updates == 190, "frames without a target were learnt");
  sysident_destroy(ident);
  free(s.frames);
}

/* A tone, silence and a steady value leave most taps undetermined. */
static void poor_input_does_no_harm(void) {
  si_random random = {test_seed(1)};
  const trial t = draw((link){1500, .taps = 12}, 0, &random);
  const stream poor = stream_new(30000, 4);
  sysident_settings settings = complex_settings(12);
  settings.tuning.lambda = 0.98;
  for (int kind = 0; kind < 3; kind++) {
    for (size_t k = 0; k < poor.length; k++) {
      *signal_at(poor, k, SENT) = kind ? cexp(I * (kind - 1) * 0.3 * (double)k) : 0;
      *signal_at(poor, k, RECEIVED) = NOISE * complex_noise(&random);
      for (size_t j = 0; j < 12 && j <= k; j++)
        *signal_at(poor, k, RECEIVED) += t.channel[j] * *signal_at(poor, k - j, SENT);
    }
    sysident *ident = create(&settings);
    learn(ident, poor);
    EXPECT(kind == 0 || sysident_read_model(ident)->undetermined, "kind %d: no term is marked",
           kind);
    sysident_interrupt(ident);
    double *out = process_in_buffers(ident, t.s, 480);
    const double excess = excess_db(out, 200, t.s.length, NOISE);
    EXPECT(excess < 1.5, "kind %d: %.1f dB above the noise", kind, excess);
    sysident_destroy(ident);
    free(out);
  }
  free(poor.frames);
  drop(t);
}

int main(int argc, char **argv) {
  const test_case cases[] = {
      TEST_CASE(a_short_preamble_goes_further_than_in_the_two_by_two_form),
      TEST_CASE(intervals_cover_each_part),
      TEST_CASE(outliers_are_rejected),
      TEST_CASE(a_new_channel_is_followed),
      TEST_CASE(gamma_bar_skips_most_frames),
      TEST_CASE(prune_keeps_whole_taps),
      TEST_CASE(the_long_engine_gives_least_squares),
      TEST_CASE(a_saved_model_goes_on_exactly),
      TEST_CASE(a_model_alone_predicts_the_frames_that_follow),
      TEST_CASE(an_equaliser_is_trained_and_applied),
      TEST_CASE(a_real_target_may_be_delayed_past_the_taps),
      TEST_CASE(poor_input_does_no_harm),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
