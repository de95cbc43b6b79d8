/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Signals that make other RLS implementations blow up, under every rule of the estimator. */
#include "expect.h"
#include "signals.h"

#include <stdlib.h>

enum {
  TAPS = 16,
  TRAINING = 4000,
  RETURN = 100, /* frames in which the model must be good again */
  SETTLING = 3000,
  FOLLOWING = 12000, /* after the plant changes */
};

#define NOISE 0.01

typedef struct {
  const char *name;
  bool plain, prune;
  sysident_tuning tuning; /* eta and gamma-bar for a scale of 1 */
} rule;

static const rule rules[] = {
    {.name = "defaults"},
    {"plain", .plain = true},
    {"plain, short memory", .plain = true, .tuning = {.lambda = 0.97}},
    {"short memory", .tuning = {.lambda = 0.97}},
    {"eta", .tuning = {.lambda = 0.98, .eta = 1e-6}},
    {"epsilon", .tuning = {.epsilon = 0.005}},
    {"beta", .tuning = {.beta = 5}},
    {"beta, short memory", .plain = true, .tuning = {.lambda = 0.97, .beta = 5}},
    {"gamma-bar", .tuning = {.gamma_bar = 2.2 * NOISE}},
    {"automatic gamma-bar", .tuning = {.gamma_bar = SYSIDENT_GAMMA_AUTO}},
    {"prune", .prune = true},
};

static sysident *create_for(const rule *r, unsigned channels, unsigned taps, double scale) {
  sysident_settings settings = settings_for(channels, taps);
  const double penalty = settings.tuning.penalty;
  settings.tuning = r->tuning;
  settings.tuning.adapt = true;
  settings.tuning.penalty = penalty;
  settings.tuning.eta *= scale;
  settings.tuning.gamma_bar *= r->tuning.gamma_bar > 0 ? scale : 1;
  settings.robust = !r->plain;
  settings.prune = r->prune;
  return create(&settings);
}

/* A stream is white input, an ordeal, white input again, and then a new plant. */
typedef struct {
  const char *name;
  size_t length;
  double (*input)(size_t t, si_random *random); /* NULL: white throughout */
  bool noiseless;
  unsigned spike_channel;
  double spike; /* in the ordeal's first frame, unless 0 */
} ordeal;

static double silence(size_t t, si_random *random) {
  (void)t, (void)random;
  return 0;
}

static double direct_current(size_t t, si_random *random) {
  return silence(t, random) + 1;
}

static double tone(size_t t, si_random *random) {
  return silence(t, random) + sin(0.3 * (double)t);
}

static double pause_at_80_db(size_t t, si_random *random) {
  (void)t;
  return 1e-4 * si_random_normal(random);
}

/* Syllables of a gliding voice, with nothing above a fifth of the band. */
static double narrow_voice(size_t t, si_random *random) {
  const double phase = 0.1 * (double)t + 20 * sin(0.001 * (double)t);
  const double voice = sin(phase) + 0.5 * sin(3 * phase) + 0.3 * sin(5 * phase);
  return silence(t, random) + voice * fmax(sin(0.0023 * (double)t), 0);
}

static stream make_stream(const ordeal *o, const double *before, const double *after) {
  const size_t change = TRAINING + o->length + SETTLING;
  si_random random = {test_seed(0)};
  const stream s = stream_new(change + FOLLOWING, 2);
  for (size_t t = 0; t < s.length; t++) {
    const bool during = t >= TRAINING && t < TRAINING + o->length;
    *stream_at(s, t, 0) = during && o->input ? o->input(t, &random) : si_random_normal(&random);
    *stream_at(s, t, 1) = during && o->noiseless ? 0 : NOISE * si_random_normal(&random);
  }
  add_filtered(s, 0, 1, before, TAPS, 0, change);
  add_filtered(s, 0, 1, after, TAPS, change, s.length);
  return s;
}

static void check_rule(const ordeal *o, const rule *r, stream s, double scale) {
  const size_t back = TRAINING + o->length;
  sysident *ident = create_for(r, 2, TAPS, scale);
  double *residual = process_in_buffers(ident, s, 480);
  const double at_once = attenuation_over(s, residual, back + TAPS, RETURN - TAPS);
  const double soon = attenuation_over(s, residual, back + RETURN, RETURN);
  const double later = attenuation_over(s, residual, s.length - 1000, 1000);
  EXPECT(all_finite(residual, s.length) && at_once > 15 && soon > 25 && later > 25,
         "%s, %s, scale %g: %.1f dB on return, %.1f dB soon, %.1f dB after the change", o->name,
         r->name, scale, at_once, soon, later);
  EXPECT(sysident_read_counts(ident).skipped == (o->spike != 0 && !(fabs(o->spike) < 1e20)),
         "%s: skipped frames", o->name);
  free(residual);
  sysident_destroy(ident);
}

/* The defaults take the whole ordeal at every scale. The other rules share the scales out. */
static void check_ordeal(ordeal o, size_t rule_count) {
  static const double scales[] = {1, 1e-6, 1e6};
  si_random random = {test_seed(1)};
  double *before = random_response(TAPS, &random);
  double *after = random_response(TAPS, &random);
  const stream unit = make_stream(&o, before, after);
  const stream s = stream_new(unit.length, 2);
  for (size_t i = 0; i < COUNT_OF(scales); i++) {
    for (size_t j = 0; j < 2 * s.length; j++)
      s.frames[j] = scales[i] * unit.frames[j];
    if (o.spike != 0)
      *stream_at(s, TRAINING, o.spike_channel) = o.spike * (fabs(o.spike) < 1e20 ? scales[i] : 1);
    for (size_t r = 0; r < rule_count; r++)
      if (r == 0 || o.length == 1 || r % COUNT_OF(scales) == i)
        check_rule(&o, &rules[r], s, scales[i]);
  }
  free(s.frames);
  free(unit.frames);
  free(before);
  free(after);
}

static void a_million_frames_without_excitation(void) {
  const size_t million = 1000000;
  const ordeal ordeals[] = {
      {"silence", million, .input = silence},
      {"digital silence", million, silence, .noiseless = true},
      {"tone", million, .input = tone},
      {"noiseless tone", million, tone, .noiseless = true},
      {"DC", million, .input = direct_current},
      {"pause", million, .input = pause_at_80_db},
      {"narrow voice", million, .input = narrow_voice},
  };
  for (size_t i = 0; i < COUNT_OF(ordeals); i++)
    check_ordeal(ordeals[i], COUNT_OF(rules));
}

static void one_value_that_is_no_number(void) {
  static const double spikes[] = {NAN, INFINITY, -INFINITY, 1e30, -1e300};
  for (size_t i = 0; i < 2 * COUNT_OF(spikes); i++)
    check_ordeal((ordeal){"no number", 1, .spike = spikes[i / 2], .spike_channel = i % 2},
                 COUNT_OF(rules));
}

/* Least squares must believe these. The default weight need not. */
static void one_wild_value(void) {
  static const double spikes[] = {1e2, 1e4, 1e8, 1e13};
  for (size_t i = 0; i < 2 * COUNT_OF(spikes); i++)
    check_ordeal((ordeal){"wild value", TAPS, .spike = spikes[i / 2], .spike_channel = i % 2}, 1);
}

static void check_degenerate(const char *name, stream s, unsigned taps, double needed) {
  for (size_t r = 0; r < COUNT_OF(rules); r++) {
    sysident *ident = create_for(&rules[r], s.channels, taps, 1);
    double *residual = process_in_buffers(ident, s, 480);
    const double early = attenuation_over(s, residual, 1000, 1000);
    const double late = attenuation_over(s, residual, s.length - 1000, 1000);
    const sysident_model *model = sysident_read_model(ident);
    const double size = power_db(model->coefficients, model->regressors, 1);
    EXPECT(all_finite(residual, s.length) && early > needed && late > needed && size < 0,
           "%s, %s, %u taps: %.1f dB early, %.1f dB late, coefficients at %.1f dB", name,
           rules[r].name, taps, early, late, size);
    free(residual);
    sysident_destroy(ident);
  }
}

static void signals_that_never_have_full_rank(void) {
  enum {
    LENGTH = 60000
  };
  for (unsigned taps = 8; taps <= 40; taps += 32) {
    si_random random = {test_seed(taps)};
    double *response = random_response(taps, &random);
    const stream twins = stream_new(LENGTH, 3);
    add_noise(twins, 0, 1, 0, &random);
    add_filtered(twins, 0, 1, &(double){1}, 1, 0, LENGTH);
    add_filtered(twins, 0, 2, response, taps, 0, LENGTH / 2);
    add_filtered(twins, 0, 2, response + 1, taps - 1, LENGTH / 2, LENGTH);
    add_noise(twins, 2, NOISE, 0, &random);
    check_degenerate("two identical inputs", twins, taps, 25);

    const stream pair = stream_new(LENGTH, 2);
    add_noise(pair, 0, 1, 0, &random);
    add_filtered(pair, 0, 1, &(double){1}, 1, 0, LENGTH);
    check_degenerate("input and output the same", pair, taps, 25);

    for (size_t t = 0; t < LENGTH; t++) {
      *stream_at(pair, t, 0) = (float)tone(t, &random);
      *stream_at(pair, t, 1) = 0.5 * sin(0.3 * (double)t + 1) + NOISE * si_random_normal(&random);
    }
    check_degenerate("a tone from the start", pair, taps, 25);
    free(pair.frames);
    free(twins.frames);
    free(response);
  }
}

/* The guard must not mistake a smaller gain for a pause, nor a louder signal for a fault. */
static void a_lasting_change_of_level_is_followed(void) {
  static const double gains[] = {1e-4, 1e-9, 1e4, 1e9};
  for (size_t i = 0; i < 2 * COUNT_OF(gains); i++) {
    si_random random = {test_seed(i)};
    double *before = random_response(TAPS, &random);
    double *after = random_response(TAPS, &random);
    const stream s = make_stream(&(ordeal){.length = i % 2 ? 60000 : 0}, before, after);
    for (size_t j = (size_t)2 * TRAINING; j < 2 * s.length; j++)
      s.frames[j] *= gains[i / 2];
    for (size_t r = 0; r < (i % 2 ? 2 : 1); r++) {
      sysident *ident = create_for(&rules[r], 2, TAPS, 1);
      double *residual = process_in_buffers(ident, s, 480);
      const double later = attenuation_over(s, residual, s.length - 1000, 1000);
      EXPECT(later > 25, "gain %g, %s: %.1f dB", gains[i / 2], rules[r].name, later);
      free(residual);
      sysident_destroy(ident);
    }
    free(s.frames);
    free(before);
    free(after);
  }
}

/* The output keeps its level, so to the guard this looks like a pause of the input. */
static void a_smaller_input_with_a_larger_gain_is_followed(void) {
  enum {
    LENGTH = 60000
  };
  for (size_t r = 0; r < 2; r++) {
    si_random random = {test_seed(r)};
    double *response = random_response(TAPS, &random);
    const stream s = fir_stream(LENGTH, response, TAPS, NOISE, &random);
    for (size_t t = TRAINING; t < LENGTH; t++)
      *stream_at(s, t, 0) /= 1000;
    sysident *ident = create_for(&rules[r], 2, TAPS, 1);
    double *residual = process_in_buffers(ident, s, 480);
    const double later = attenuation_over(s, residual, LENGTH - 1000, 1000);
    EXPECT(later > 25, "%s: %.1f dB", rules[r].name, later);
    sysident_destroy(ident);
    free(residual);
    free(s.frames);
    free(response);
  }
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(a_million_frames_without_excitation),
      TEST_CASE(one_value_that_is_no_number),
      TEST_CASE(one_wild_value),
      TEST_CASE(signals_that_never_have_full_rank),
      TEST_CASE(a_smaller_input_with_a_larger_gain_is_followed),
      TEST_CASE(a_lasting_change_of_level_is_followed),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
