/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Estimates and their error bars, over many logs. */
#include "expect.h"
#include "plants.h"
#include "signals.h"

#include <stdlib.h>

enum {
  RUNS = 40,
  MANY_RUNS = 100, /* give an RMS to 7%, and over the five plants a share to 1 point */
  FAULTY_RUNS = 12,
  LONG_ROWS = 20000,
};

/* The RMS errors of the gain and of the slow time constant that a batch Box-Jenkins fit makes. */
static const double BATCH[PLANT_COUNT][2] = {
    {0.002, 0.005}, {0.004, 0.005}, {0.003, 0.012}, {0.018, 0.048}, {0.027, 0.046}};

typedef struct {
  double gain, time; /* RMS relative errors */
  unsigned covered, closed, changes;
} errors;

static errors measure(const plant *p, fault f, unsigned runs) {
  errors found = {0};
  for (unsigned run = 0; run < runs; run++) {
    double *frames = plant_log(p, f, PLANT_ROWS, test_seed(run));
    const sysident_settings settings = plant_settings(p);
    sysident *ident = identify(&settings, frames, PLANT_ROWS, NULL);
    const sysident_model *model = sysident_read_model(ident);
    found.gain += pow(model->gain[0] / TRUE_GAIN - 1, 2) / runs;
    found.time += pow(model->time_constants[0] / p->slow - 1, 2) / runs;
    found.covered += fabs(model->gain[0] - TRUE_GAIN) < 1.96 * model->gain_errors[0];
    found.closed += *model->closed_loop;
    found.changes += sysident_read_counts(ident).changes;
    sysident_destroy(ident);
    free(frames);
  }
  found.gain = sqrt(found.gain);
  found.time = sqrt(found.time);
  return found;
}

static void a_stream_is_fitted_as_well_as_a_batch(void) {
  unsigned covered = 0;
  for (size_t i = 0; i < PLANT_COUNT; i++) {
    const errors found = measure(&PLANTS[i], FAULT_NONE, MANY_RUNS);
    note("%s: gain %.2f%%, time constant %.2f%%, %u of %d covered", PLANTS[i].name,
         100 * found.gain, 100 * found.time, found.covered, MANY_RUNS);
    EXPECT(found.gain < 1.25 * BATCH[i][0] && found.time < 1.25 * BATCH[i][1], "%s",
           PLANTS[i].name);
    EXPECT(found.closed == (PLANTS[i].control > 0 ? MANY_RUNS : 0), "closed in %u runs",
           found.closed);
    EXPECT(found.changes <= 1, "%u changes of a constant plant", found.changes);
    covered += found.covered;
  }
  EXPECT(covered >= 0.9 * MANY_RUNS * PLANT_COUNT, "only %u intervals hold the truth", covered);
}

static void faults_at_most_double_the_errors(void) {
  for (size_t i = 0; i < PLANT_COUNT; i++) {
    const errors clean = measure(&PLANTS[i], FAULT_NONE, FAULTY_RUNS);
    for (fault f = FAULT_OUTLIERS; f < FAULTS; f++) {
      const errors found = measure(&PLANTS[i], f, FAULTY_RUNS);
      note("%s, fault %d: %.2f and %.2f times", PLANTS[i].name, f, found.gain / clean.gain,
           found.time / clean.time);
      EXPECT(found.gain < 2 * fmax(clean.gain, BATCH[i][0]) &&
                 found.time < 2 * fmax(clean.time, BATCH[i][1]),
             "%s, fault %d", PLANTS[i].name, f);
    }
  }
}

static void noise_in_the_equation_keeps_the_equation_error_fit(void) {
  static const double poles[] = {0.3, 0.9, 0.98, 0.998};
  unsigned kept = 0;
  for (unsigned run = 0; run < RUNS; run++) {
    si_random random = {test_seed(run)};
    const double a = poles[run % COUNT_OF(poles)];
    double frames[PLANT_ROWS][2] = {{0}};
    for (size_t t = 1; t < PLANT_ROWS; t++) {
      frames[t][0] = t % (run % 3 * 20 + 1) ? frames[t - 1][0] : si_random_normal(&random);
      frames[t][1] =
          a * frames[t - 1][1] + (1 - a) * (2 * frames[t - 1][0] + 0.3 * si_random_normal(&random));
    }
    sysident_settings settings = plant_settings(&PLANTS[1]);
    sysident *automatic = identify(&settings, frames[0], PLANT_ROWS, NULL);
    settings.noise_model = SYSIDENT_NOISE_NONE;
    sysident *plain = identify(&settings, frames[0], PLANT_ROWS, NULL);
    const sysident_model *found = sysident_read_model(automatic);
    const sysident_model *wanted = sysident_read_model(plain);
    kept += !found->noise_coefficients && found->coefficients[1] == wanted->coefficients[1];
    EXPECT(fabs(found->gain[0] - 2) < 4 * found->gain_errors[0], "run %u: a gain of %g +- %g", run,
           found->gain[0], found->gain_errors[0]);
    sysident_destroy(automatic);
    sysident_destroy(plain);
  }
  EXPECT(kept >= RUNS - 2, "kept in only %u runs", kept);
}

static void output_error_allows_for_colour_in_its_error_bars(void) {
  unsigned covered = 0;
  for (unsigned run = 0; run < RUNS; run++) {
    double *frames = plant_log(&PLANTS[3], FAULT_NONE, PLANT_ROWS, test_seed(run));
    sysident_settings settings = plant_settings(&PLANTS[3]);
    settings.noise_model = SYSIDENT_NOISE_WHITE;
    sysident *ident = identify(&settings, frames, PLANT_ROWS, NULL);
    const sysident_model *model = sysident_read_model(ident);
    covered += fabs(model->gain[0] - TRUE_GAIN) < 1.96 * model->gain_errors[0];
    EXPECT(!model->residual_white[0] && model->noise_coefficients[0] == 0, "it has a noise model");
    EXPECT(model->gain_errors[0] < 0.1, "an error of %g", model->gain_errors[0]);
    sysident_destroy(ident);
    free(frames);
  }
  EXPECT(covered >= 0.8 * RUNS, "only %u intervals hold the truth", covered);
}

static void coupled_outputs_get_their_matrix_of_gains(void) {
  static const double a[2][2] = {{0.9, 0.05}, {-0.03, 0.96}}, gains[2][2] = {{2, -1}, {0.5, 300}};
  static const double units[] = {1, 100};
  static double frames[PLANT_ROWS][4];
  si_random random = {test_seed(0)};
  double s[2] = {0}, v = 0;
  for (size_t t = 1; t < PLANT_ROWS; t++) {
    double distance[2];
    for (size_t i = 0; i < 2; i++) {
      frames[t][i] = t % (30 + 17 * i) ? frames[t - 1][i] : si_random_normal(&random);
      distance[i] =
          s[i] - (gains[i][0] * frames[t - 1][0] + gains[i][1] * frames[t - 1][1]) / units[i];
    }
    v = 0.8 * v + 0.05 * si_random_normal(&random);
    for (size_t i = 0; i < 2; i++) {
      s[i] += a[i][0] * distance[0] + a[i][1] * distance[1] - distance[i];
      frames[t][2 + i] = 50 + units[i] * (s[i] + (i ? v : 0.1 * si_random_normal(&random)));
    }
  }
  sysident_settings settings = plant_settings(&PLANTS[1]);
  settings.layout.channels = 4;
  settings.layout.outputs = (sysident_channels){(const unsigned[]){2, 3}, 2};
  sysident *ident = identify(&settings, frames[0], PLANT_ROWS, NULL);
  const sysident_model *model = sysident_read_model(ident);
  for (size_t i = 0; i < 4; i++)
    EXPECT(fabs(model->gain[i] - gains[i / 2][i % 2]) < 4 * model->gain_errors[i] &&
               model->gain_errors[i] < 0.02 * units[i / 2],
           "gain %zu is %g +- %g", i, model->gain[i], model->gain_errors[i]);
  EXPECT(fabs(model->noise_coefficients[SYSIDENT_NOISE_LAGS] - 0.8) < 0.05 &&
             model->residual_white[1],
         "the noise's pole is %g", model->noise_coefficients[SYSIDENT_NOISE_LAGS]);
  sysident_destroy(ident);
}

static void an_integrator_and_an_idle_input_have_no_gain(void) {
  static double frames[PLANT_ROWS][3];
  for (int integrates = 0; integrates < 2; integrates++) {
    si_random random = {test_seed(0)};
    double s = 0;
    for (size_t t = 1; t < PLANT_ROWS; t++) {
      frames[t][0] = t % 20 ? frames[t - 1][0] : si_random_normal(&random);
      s = (integrates ? 1 : 0.95) * s + 0.1 * frames[t - 1][0];
      frames[t][2] = s + 0.1 * si_random_normal(&random);
    }
    sysident_settings settings = plant_settings(&PLANTS[1]);
    settings.layout.channels = 3;
    settings.tuning.rate = 4;
    sysident *ident = identify(&settings, frames[0], PLANT_ROWS, NULL);
    const sysident_model *model = sysident_read_model(ident);
    EXPECT(*model->integrating == integrates, "a time constant of %g", model->time_constants[0]);
    EXPECT(model->gain_determined[0] == !integrates && !model->gain_determined[1], "determined");
    EXPECT(fabs(model->coefficients[0] - 0.1) < 0.002, "a tap of %g", model->coefficients[0]);
    EXPECT(integrates || fabs(model->time_constants[0] * 4 * log(0.95) + 1) < 0.02, "in seconds");
    sysident_destroy(ident);
  }
}

/* s = 1.03 s + 0.06 u, held by a proportional controller that sees the noise. */
static void an_unstable_plant_is_found_in_closed_loop(void) {
  static double frames[LONG_ROWS][2];
  for (unsigned run = 0; run < 4; run++) {
    si_random random = {test_seed(run)};
    const size_t rows = run ? PLANT_ROWS : LONG_ROWS;
    double s = 0, r = 0;
    for (size_t t = 0; t < rows; t++) {
      r = t % 100 ? r : si_random_normal(&random);
      frames[t][1] = s + 0.2 * si_random_normal(&random);
      frames[t][0] = 2 * (r - frames[t][1]);
      s = 1.03 * s + 0.06 * frames[t][0];
    }
    const sysident_settings settings = plant_settings(&PLANTS[1]);
    sysident *ident = identify(&settings, frames[0], rows, NULL);
    const sysident_model *model = sysident_read_model(ident);
    EXPECT(fabs(model->coefficients[1] - 1.03) < 4 * model->std_errors[1] &&
               model->std_errors[1] < 0.001,
           "a pole of %g +- %g", model->coefficients[1], model->std_errors[1]);
    EXPECT(!*model->stable && *model->closed_loop && model->time_constants[0] < 0, "run %u", run);
    sysident_destroy(ident);
  }
}

/* The first output has the pole, and the controller sees its noise. */
static void an_unstable_plant_may_have_several_outputs(void) {
  static const double poles[] = {1.05, 1.3}, units[] = {1, 1e4};
  static double frames[PLANT_ROWS][3];
  for (size_t run = 0; run < COUNT_OF(poles); run++) {
    si_random random = {test_seed(run)};
    const double h[2][3] = {{1, poles[run], 0.1 / units[run]}, {0.5 * units[run], 0, 0.8}};
    double s[2] = {0}, r = 0;
    for (size_t t = 0; t < PLANT_ROWS; t++) {
      r = t % 100 ? r : 0.3 * si_random_normal(&random);
      frames[t][1] = s[0] + 0.3 * si_random_normal(&random);
      frames[t][2] = s[1] + 0.1 * units[run] * si_random_normal(&random);
      frames[t][0] = r + 0.1 * si_random_normal(&random) - 0.6 * frames[t][1];
      s[0] = h[0][0] * frames[t][0] + h[0][1] * s[0] + h[0][2] * s[1];
      s[1] = h[1][0] * frames[t][0] + h[1][2] * s[1];
    }
    sysident_settings settings = sysident_default_settings();
    settings.layout = (sysident_layout){.channels = 3, .taps = 1, .delay = 1, .feedback = 1};
    settings.layout.outputs = (sysident_channels){(const unsigned[]){1, 2}, 2};
    sysident *ident = identify(&settings, frames[0], PLANT_ROWS, NULL);
    const sysident_model *model = sysident_read_model(ident);
    for (size_t i = 0; i < 6; i++)
      EXPECT(fabs(model->coefficients[i] - h[i / 3][i % 3]) < 4.5 * model->std_errors[i],
             "run %zu: term %zu is %g +- %g", run, i, model->coefficients[i], model->std_errors[i]);
    EXPECT(!*model->stable && model->std_errors[1] < 0.02, "an error of %g", model->std_errors[1]);
    sysident_destroy(ident);
  }
}

/* The set point steps or wanders. The last log has each output a row early, so its lag 0 is real.
 */
static void lag_zero_does_not_fit_the_controller(void) {
  static double frames[PLANT_ROWS][2];
  for (unsigned run = 0; run < 3; run++) {
    si_random random = {test_seed(run)};
    const bool early = run == 2;
    double s = 0, v = 0, r = 0;
    for (size_t t = 0; t < PLANT_ROWS; t++) {
      const double white = si_random_normal(&random);
      r = run == 1 ? 0.98 * r + 0.1 * white : t % 100 ? r : white;
      v = 0.9 * v + 0.1 * si_random_normal(&random);
      frames[t - (early && t > 0)][1] = s + v;
      frames[t][0] = 2 * (r - s - v);
      s = 0.95 * s + 0.1 * frames[t][0];
    }
    sysident_settings settings = sysident_default_settings();
    settings.layout = (sysident_layout){.channels = 2, .taps = 2, .feedback = 1};
    sysident *ident = identify(&settings, frames[0], PLANT_ROWS - 1, NULL);
    const sysident_model *model = sysident_read_model(ident);
    const double *taps = model->coefficients;
    EXPECT(fabs(taps[!early] - 0.1) < 0.03 && fabs(taps[early]) < 0.03, "run %u: taps %g and %g",
           run, taps[0], taps[1]);
    EXPECT(*model->closed_loop && model->gain_determined[0] &&
               fabs(model->gain[0] - TRUE_GAIN) < 0.4,
           "run %u: a gain of %g", run, model->gain[0]);
    sysident_destroy(ident);
  }
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(a_stream_is_fitted_as_well_as_a_batch),
      TEST_CASE(faults_at_most_double_the_errors),
      TEST_CASE(noise_in_the_equation_keeps_the_equation_error_fit),
      TEST_CASE(output_error_allows_for_colour_in_its_error_bars),
      TEST_CASE(coupled_outputs_get_their_matrix_of_gains),
      TEST_CASE(an_integrator_and_an_idle_input_have_no_gain),
      TEST_CASE(an_unstable_plant_is_found_in_closed_loop),
      TEST_CASE(an_unstable_plant_may_have_several_outputs),
      TEST_CASE(lag_zero_does_not_fit_the_controller),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
