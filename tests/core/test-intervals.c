/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Error bars where the textbook's assumptions fail, and the flags that say when they do. */
#include "expect.h"
#include "signals.h"

#include <stdlib.h>

#define NOISE 0.1
#define WIDE 0.1 /* an error of the order of the taps, far above what the noise explains */

enum {
  TAPS = 4,
  LENGTH = 2000
};

typedef struct {
  const char *name;
  double lambda, eta;
  double input_pole, noise_pole;
  double late_gain; /* of the noise in the second half; 0 for no change */
} scene;

static stream make_stream(const scene *c, const double *truth, si_random *random) {
  const stream s = stream_new(LENGTH, 2);
  add_noise(s, 0, 1, c->input_pole, random);
  add_noise(s, 1, NOISE, c->noise_pole, random);
  for (size_t t = LENGTH / 2; c->late_gain > 0 && t < LENGTH; t++)
    *stream_at(s, t, 1) *= c->late_gain;
  add_filtered(s, 0, 1, truth, TAPS, 0, LENGTH);
  return s;
}

typedef struct {
  double covered;             /* percent of the terms */
  double white, undetermined; /* percent of the runs */
} outcome;

/* The model has a constant term too, whose true value is 0. */
static outcome run_scene(const scene *c) {
  enum {
    RUNS = 500,
    TERMS = TAPS + 1
  };
  unsigned covered = 0;
  unsigned white = 0;
  unsigned undetermined = 0;
  for (unsigned run = 0; run < RUNS; run++) {
    si_random random = {test_seed(run)};
    double truth[TERMS] = {0};
    draw_response(truth, TAPS, &random);
    const stream s = make_stream(c, truth, &random);
    sysident_settings settings = settings_for(2, TAPS);
    settings.layout.intercept = true;
    settings.tuning.lambda = c->lambda;
    settings.tuning.eta = c->eta;
    sysident *ident = create(&settings);
    learn(ident, s);
    const sysident_model *model = sysident_read_model(ident);
    for (unsigned j = 0; j < TERMS; j++)
      covered += fabs(model->coefficients[j] - truth[j]) < 1.96 * model->std_errors[j];
    white += model->residual_white[0];
    undetermined += model->undetermined != NULL;
    sysident_destroy(ident);
    free(s.frames);
  }
  return (outcome){100.0 * covered / (RUNS * TERMS), 100.0 * white / RUNS,
                   100.0 * undetermined / RUNS};
}

static void require_coverage(const scene *scenes, size_t count) {
  for (const scene *c = scenes; c < scenes + count; c++) {
    const double percent = run_scene(c).covered;
    note("%s, lambda=%g: %.1f%%", c->name, c->lambda, percent);
    EXPECT(percent >= 90 && percent <= 98, "%s, lambda=%g", c->name, c->lambda);
  }
}

static void intervals_hold_in_coloured_noise(void) {
  static const scene scenes[] = {
      {"white input", .lambda = 1, .noise_pole = 0.95},
      {"white input", .lambda = 0, .noise_pole = 0.95},
      {"coloured input", .lambda = 1, .input_pole = 0.95, .noise_pole = 0.95},
      {"coloured input", .lambda = 0, .input_pole = 0.95, .noise_pole = 0.95},
  };
  require_coverage(scenes, COUNT_OF(scenes));
}

static void intervals_hold_with_eta(void) {
  static const scene scenes[] = {{"eta=1e-6", .eta = 1e-6}, {"eta=1e-3", .eta = 1e-3}};
  require_coverage(scenes, COUNT_OF(scenes));
}

static void intervals_hold_after_the_noise_changes(void) {
  static const scene scenes[] = {
      {"up 20 dB", .lambda = 1, .late_gain = 10},
      {"up 20 dB", .lambda = 0, .late_gain = 10},
      {"down 20 dB", .lambda = 1, .late_gain = 0.1},
      {"down 20 dB", .lambda = 0, .late_gain = 0.1},
  };
  require_coverage(scenes, COUNT_OF(scenes));
}

/* A test of whiteness may raise a false alarm at the customary 5%. */
static void white_input_and_noise_raise_no_flag(void) {
  const outcome found = run_scene(&(scene){.name = "white"});
  note("white in %.1f%% of runs", found.white);
  EXPECT(found.white >= 95, "called coloured");
  EXPECT(found.undetermined == 0, "undetermined in %g%% of runs", found.undetermined);
}

static void a_coloured_residual_is_flagged(void) {
  static const double poles[] = {0.95, 0.5, -0.5};
  for (size_t i = 0; i < COUNT_OF(poles); i++) {
    const double white = run_scene(&(scene){.noise_pole = poles[i]}).white;
    EXPECT(white == 0, "pole %g: white in %g%% of runs", poles[i], white);
  }
}

/* The frequency is in radians a frame. The input was on before the record starts, so no onset tells
 * the taps apart. */
static void check_undetermined(double frequency, double lambda) {
  static const double truth[TAPS] = {0.5, 0.3, -0.7, 0.2};
  si_random random = {test_seed(0)};
  const stream s = stream_new(LENGTH, 2);
  for (size_t t = 0; t < LENGTH; t++)
    *stream_at(s, t, 0) = cos(frequency * (double)t);
  add_filtered(s, 0, 1, truth, TAPS, 0, LENGTH);
  add_noise(s, 1, NOISE / 10, 0, &random);
  sysident_settings settings = settings_for(2, TAPS);
  settings.tuning.lambda = lambda;
  sysident *ident = create(&settings);
  learn(ident, stream_part(s, TAPS, LENGTH));
  const sysident_model *model = sysident_read_model(ident);
  for (unsigned j = 0; j < TAPS; j++) {
    const double error = model->std_errors[j];
    EXPECT(model->undetermined && model->undetermined[j],
           "frequency %g, lambda=%g: tap %u is not flagged", frequency, lambda, j);
    EXPECT(error > WIDE, "frequency %g, lambda=%g: tap %u is %g +- %g", frequency, lambda, j,
           model->coefficients[j], error);
  }
  sysident_destroy(ident);
  free(s.frames);
}

static void a_constant_or_one_sine_leaves_the_taps_undetermined(void) {
  check_undetermined(0, 0);
  check_undetermined(0, 1);
  check_undetermined(0.3, 0);
  check_undetermined(0.3, 1);
  check_undetermined(2, 0);
  check_undetermined(2, 1);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(intervals_hold_in_coloured_noise),
      TEST_CASE(intervals_hold_with_eta),
      TEST_CASE(intervals_hold_after_the_noise_changes),
      TEST_CASE(white_input_and_noise_raise_no_flag),
      TEST_CASE(a_coloured_residual_is_flagged),
      TEST_CASE(a_constant_or_one_sine_leaves_the_taps_undetermined),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
