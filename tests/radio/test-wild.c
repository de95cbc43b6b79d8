/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Random settings, wild values and calls in any order, on complex streams. */
#include "radio.h"

static bool chance(si_random *random, unsigned one_in) {
  return si_random_below(random, one_in) == 0;
}

static sysident_settings random_settings(si_random *random) {
  const unsigned taps[] = {1, 2, 5, 9, 35, 70};
  sysident_settings settings = complex_settings(taps[si_random_below(random, COUNT_OF(taps))]);
  settings.layout.delay = chance(random, 3) ? si_random_below(random, 100) : 0;
  settings.layout.target_delay = chance(random, 3) ? si_random_below(random, 100) : 0;
  settings.robust = !chance(random, 5);
  settings.output = chance(random, 3) ? SYSIDENT_OUTPUT_PREDICTION : SYSIDENT_OUTPUT_RESIDUAL;
  if (chance(random, 5)) {
    settings.engine = SYSIDENT_ENGINE_LONG;
    return settings;
  }
  settings.layout.feedback = !settings.layout.target_delay && chance(random, 4) ? 2 : 0;
  settings.noise_model = SYSIDENT_NOISE_NONE;
  settings.prune = chance(random, 3);
  settings.tuning.lambda = chance(random, 3) ? 1 - pow(10, -3 * si_random_uniform(random)) : 0;
  settings.tuning.gamma_bar = chance(random, 6) ? SYSIDENT_GAMMA_AUTO : 0;
  settings.tuning.eta = chance(random, 8) ? 1e-3 : 0;
  return settings;
}

/* Channels from `lowest` on. */
static void spoil(stream s, unsigned lowest, si_random *random) {
  const double wild[] = {NAN, INFINITY, 0, 1e300, 1e19, -1e12, 1e-310, 1e-30};
  for (unsigned left = si_random_below(random, 6); left > 0; left--) {
    const size_t first = si_random_below(random, (unsigned)s.length);
    const size_t end = first + 1 + (chance(random, 2) ? si_random_below(random, 400) : 0);
    const unsigned channel = lowest + si_random_below(random, s.channels - lowest);
    const double value = wild[si_random_below(random, COUNT_OF(wild))];
    for (size_t k = first; k < end && k < s.length; k++)
      *stream_at(s, k, channel) = value;
  }
}

static bool is_finite_model(const sysident_model *model) {
  return all_finite(model->coefficients, model->regressors) &&
         all_finite(model->coefficients_imag, model->regressors) &&
         all_finite(model->std_errors, model->regressors) && all_finite(model->noise, 1) &&
         all_finite(model->carrier_offset, 1);
}

static void interfere(sysident **ident, sysident_settings *settings, si_random *random) {
  if (chance(random, 6))
    sysident_interrupt(*ident);
  if (chance(random, 15))
    sysident_reset(*ident);
  if (chance(random, 8)) {
    settings->tuning.adapt = !settings->tuning.adapt;
    sysident_tune(*ident, &settings->tuning, NULL);
  }
  if (!chance(random, 8))
    return;
  const size_t size = sysident_save(*ident, NULL, 0);
  void *bytes = allocate(size, 1);
  sysident *loaded;
  sysident_save(*ident, bytes, size);
  if (EXPECT(sysident_load(settings, bytes, size, &loaded, NULL) == SYSIDENT_OK, "not loaded")) {
    sysident_destroy(*ident);
    *ident = loaded;
  }
  free(bytes);
}

static void results_are_finite(void) {
  for (unsigned run = 0; run < test_runs(120); run++) {
    si_random random = {test_seed(run)};
    sysident_settings settings = random_settings(&random);
    double complex *channel = random_channel(3, &random);
    const stream s = transmit(&(link){2500, channel, 3, .noise = chance(&random, 4) ? 0 : 0.05,
                                      .offset = chance(&random, 3) ? 0 : 0.009},
                              &random);
    spoil(s, 0, &random);
    sysident *ident = create(&settings);
    for (size_t first = 0, end; first < s.length; first = end) {
      end = (size_t)fmin((double)(first + 1 + si_random_below(&random, 700)), (double)s.length);
      double *out =
          process_in_buffers(ident, stream_part(s, first, end), 1 + si_random_below(&random, 90));
      EXPECT(all_finite(out, 2 * (end - first)), "run %u: the output", run);
      EXPECT(is_finite_model(sysident_read_model(ident)), "run %u: the model", run);
      interfere(&ident, &settings, &random);
      free(out);
    }
    sysident_destroy(ident);
    free(s.frames);
    free(channel);
  }
}

static void the_defaults_recover_from_a_wild_receiver(void) {
  for (unsigned run = 0; run < test_runs(60); run++) {
    si_random random = {test_seed(run)};
    const size_t taps = 1 + si_random_below(&random, 12);
    double complex *channel = random_channel(taps, &random);
    const stream s =
        transmit(&(link){10000, channel, taps, .noise = 0.05, .offset = 0.009}, &random);
    spoil(stream_part(s, 0, 3000), 2 * RECEIVED, &random);
    const sysident_settings settings = complex_settings((unsigned)taps);
    double *out = process_afresh(&settings, s, 480);
    const double excess = excess_db(out, 8000, s.length, 0.05);
    EXPECT(excess < 1, "run %u, %zu taps: %.1f dB above the noise", run, taps, excess);
    free(out);
    free(s.frames);
    free(channel);
  }
}

int main(int argc, char **argv) {
  const test_case cases[] = {TEST_CASE(results_are_finite),
                             TEST_CASE(the_defaults_recover_from_a_wild_receiver)};
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
