/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A noise model on a stream: its memory, its outputs, storing it, and what may go wrong. */
#include "expect.h"
#include "plants.h"
#include "signals.h"

#include <stdlib.h>
#include <string.h>

enum {
  LONG_ROWS = 30000 /* several windows */
};

static const plant *const FAST = &PLANTS[0];

static double gain_of(sysident *ident) {
  return sysident_read_model(ident)->gain[0];
}

static double errors_apart(sysident *one, sysident *other) {
  const sysident_model *a = sysident_read_model(one), *b = sysident_read_model(other);
  double worst = 0;
  for (size_t i = 0; i < a->regressors; i++)
    worst = fmax(worst, fabs(a->coefficients[i] - b->coefficients[i]) / a->std_errors[i]);
  return worst;
}

static void a_long_stream_keeps_all_its_evidence(void) {
  for (size_t i = 0; i < PLANT_COUNT; i++) {
    double *frames = plant_log(&PLANTS[i], FAULT_OUTLIERS, LONG_ROWS, test_seed(i));
    const sysident_settings settings = plant_settings(&PLANTS[i]);
    sysident *part = identify(&settings, frames, LONG_ROWS / 9, NULL);
    sysident *whole = identify(&settings, frames, LONG_ROWS, NULL);
    const sysident_model *model = sysident_read_model(whole);
    const double share = (double)sysident_read_counts(whole).outliers / LONG_ROWS;
    EXPECT(fabs(model->gain[0] - TRUE_GAIN) < 4 * model->gain_errors[0] &&
               model->gain_errors[0] < sysident_read_model(part)->gain_errors[0] / 2,
           "%s: %g +- %g", PLANTS[i].name, model->gain[0], model->gain_errors[0]);
    EXPECT(model->memory == 0 && fabs(share - 0.05) < 0.01, "%g, %g", model->memory, share);
    sysident_destroy(part);
    sysident_destroy(whole);
    free(frames);
  }
}

static void a_change_is_followed_unless_the_memory_is_given(void) {
  static const double factors[] = {1.1, 2, -1}, lambdas[] = {0, 0.995, 1};
  for (size_t run = 0; run < 2 * COUNT_OF(factors) * COUNT_OF(lambdas); run++) {
    const double factor = factors[run % 3], lambda = lambdas[run / 3 % 3];
    const size_t at = run < 9 ? 2000 : 12000, rows = at + 2000;
    double *frames = plant_log(FAST, FAULT_NONE, rows, test_seed(run));
    for (size_t t = at; t < rows; t++)
      frames[2 * t] /= factor;
    sysident_settings settings = plant_settings(FAST);
    settings.tuning.lambda = lambda;
    sysident *ident = identify(&settings, frames, rows, NULL);
    const sysident_model *model = sysident_read_model(ident);
    const bool followed = fabs(model->gain[0] / (factor * TRUE_GAIN) - 1) < 0.025;
    EXPECT(followed == (lambda < 1), "run %zu: a gain of %g", run, model->gain[0]);
    if (lambda == 0)
      EXPECT(sysident_read_counts(ident).changes >= 1 && model->memory > 500 &&
                 model->memory <= 2000,
             "run %zu: a memory of %g", run, model->memory);
    else
      EXPECT(fabs(model->memory - (lambda < 1 ? 200 : 0)) < 1e-6, "a memory of %g", model->memory);
    sysident_destroy(ident);
    free(frames);
  }
}

static void a_drift_is_followed(void) {
  double *frames = plant_log(FAST, FAULT_NONE, LONG_ROWS, test_seed(0));
  for (size_t t = 0; t < LONG_ROWS; t++)
    frames[2 * t] /= 1 + 0.5 * (double)t / LONG_ROWS;
  const sysident_settings settings = plant_settings(FAST);
  sysident *ident = identify(&settings, frames, LONG_ROWS, NULL);
  EXPECT(fabs(gain_of(ident) - 3) < 0.1, "a gain of %g", gain_of(ident));
  sysident_destroy(ident);
  free(frames);
}

static void a_plant_is_found_after_a_long_rest(void) {
  double *frames = plant_log(FAST, FAULT_NONE, LONG_ROWS, test_seed(0));
  si_random random = {test_seed(1)};
  for (size_t t = 0; t < LONG_ROWS - PLANT_ROWS; t++) {
    frames[2 * t] = 0;
    frames[2 * t + 1] = 0.1 * si_random_normal(&random);
  }
  frames[2 * (size_t)(LONG_ROWS - PLANT_ROWS)] = NAN;
  const sysident_settings settings = plant_settings(FAST);
  sysident *ident = identify(&settings, frames, LONG_ROWS, NULL);
  EXPECT(fabs(gain_of(ident) - TRUE_GAIN) < 0.03, "a gain of %g", gain_of(ident));
  sysident_destroy(ident);
  free(frames);
}

static void a_change_from_noise_in_the_equation_is_followed(void) {
  enum {
    ROWS = 50000
  };
  for (unsigned run = 0; run < 4; run++) {
    double *frames = plant_log(FAST, FAULT_NONE, ROWS, test_seed(run));
    si_random random = {test_seed(run)};
    for (size_t t = FAST->delay; t < ROWS - 10000; t++)
      frames[2 * t + 1] = 0.9 * frames[2 * t - 1] + 0.1 * frames[2 * (t - FAST->delay)] +
                          0.05 * si_random_normal(&random);
    const sysident_settings settings = plant_settings(FAST);
    sysident *ident = identify(&settings, frames, ROWS, NULL);
    EXPECT(fabs(gain_of(ident) - TRUE_GAIN) < 0.02, "a gain of %g", gain_of(ident));
    sysident_destroy(ident);
    free(frames);
  }
}

static void cuts_and_reads_change_nothing(void) {
  enum {
    ROWS = 10000
  };
  static double wanted[ROWS], found[ROWS];
  for (fault f = FAULT_NONE; f <= FAULT_DROPOUTS; f++) {
    double *frames = plant_log(&PLANTS[3], f, ROWS, test_seed(f));
    const sysident_settings settings = plant_settings(&PLANTS[3]);
    sysident *whole = identify(&settings, frames, ROWS, wanted),
             *cut = identify(&settings, frames, 0, NULL);
    for (size_t t = 0, count; t < ROWS; t += count) {
      count = 1 + t % 47 < ROWS - t ? 1 + t % 47 : ROWS - t;
      sysident_process(cut, frames + 2 * t, count, found + t);
      sysident_read_model(cut);
    }
    EXPECT(errors_apart(whole, cut) == 0, "%g standard errors", errors_apart(whole, cut));
    EXPECT(largest_difference(wanted, found, ROWS) < 1e-6, "the residual differs");
    sysident_destroy(whole);
    sysident_destroy(cut);
    free(frames);
  }
}

static void a_stored_fit_resumes(void) {
  static const size_t cuts[] = {40, 1001, 9000, 11990};
  const size_t rows = 12000;
  for (size_t i = 0; i < COUNT_OF(cuts) * PLANT_COUNT; i += 3) {
    const plant *p = &PLANTS[i % PLANT_COUNT];
    const size_t cut = cuts[i % COUNT_OF(cuts)];
    double *frames = plant_log(p, FAULT_NONE, rows, test_seed(i)),
           *out = allocate(rows, sizeof *out);
    const sysident_settings settings = plant_settings(p);
    sysident *whole = identify(&settings, frames, rows, NULL);
    sysident *first = identify(&settings, frames, cut, NULL), *second = copy_of(first, &settings);
    sysident_process(second, frames + 2 * cut, rows - cut, out);
    EXPECT(errors_apart(whole, second) == 0, "%s at %zu: %g standard errors", p->name, cut,
           errors_apart(whole, second));
    sysident_destroy(whole);
    sysident_destroy(first);
    sysident_destroy(second);
    free(frames);
    free(out);
  }
}

static void a_refit_is_the_batch_fit_wherever_the_stream_ends(void) {
  for (size_t rows = 700; rows < PLANT_ROWS; rows += 555) {
    double *frames = plant_log(&PLANTS[3], FAULT_OUTLIERS, rows, test_seed(rows));
    const sysident_settings settings = plant_settings(&PLANTS[3]);
    sysident *once = identify(&settings, frames, rows, NULL);
    sysident *twice = identify(&settings, frames, rows / 2, NULL);
    double *out = allocate(rows, sizeof *out);
    sysident_refit(twice);
    sysident_process(twice, frames + 2 * (rows / 2), rows - rows / 2, out);
    sysident_refit(once);
    sysident_refit(twice);
    EXPECT(errors_apart(once, twice) < 0.1, "%zu rows: %g standard errors", rows,
           errors_apart(once, twice));
    sysident_destroy(once);
    sysident_destroy(twice);
    free(frames);
    free(out);
  }
}

static double rms_from(const double *values, size_t first, size_t end) {
  double sum = 0;
  for (size_t t = first; t < end; t++)
    sum += values[t] * values[t];
  return sqrt(sum / (double)(end - first));
}

static void a_frozen_model_predicts_with_its_noise_model(void) {
  static double out[PLANT_ROWS];
  const plant *p = &PLANTS[3];
  double *frames = plant_log(p, FAULT_NONE, 2 * (size_t)PLANT_ROWS, test_seed(0));
  sysident_settings settings = plant_settings(p);
  sysident *fitted = identify(&settings, frames, PLANT_ROWS, NULL);
  sysident_model bare = *sysident_read_model(fitted);
  settings.tuning.adapt = false;
  sysident *frozen[] = {copy_of(fitted, &settings), NULL};
  settings.initial_model = &bare;
  frozen[1] = identify(&settings, frames, 0, NULL);
  for (size_t i = 0; i < COUNT_OF(frozen); i++) {
    sysident_process(frozen[i], frames + 2 * (size_t)(PLANT_ROWS + 50), PLANT_ROWS - 50, out);
    const double ratio = rms_from(out, 10, PLANT_ROWS - 50) / bare.noise[0];
    const sysident_model *model = sysident_read_model(frozen[i]);
    EXPECT(fabs(ratio - 1) < 0.1, "the residual is %g times the noise", ratio);
    EXPECT(errors_apart(fitted, frozen[i]) < 1e-6 &&
               fabs(model->noise_coefficients[0] - bare.noise_coefficients[0]) < 1e-9,
           "the model has moved");
    sysident_destroy(frozen[i]);
  }
  sysident_destroy(fitted);
  free(frames);
}

static void a_simulation_runs_from_the_inputs_alone(void) {
  static double out[PLANT_ROWS];
  double *frames = plant_log(FAST, FAULT_NONE, PLANT_ROWS, test_seed(0));
  sysident_settings settings = plant_settings(FAST);
  settings.output = SYSIDENT_OUTPUT_SIMULATION;
  sysident *fitted = identify(&settings, frames, PLANT_ROWS, out);
  const sysident_model *model = sysident_read_model(fitted);
  for (size_t t = 0; t < PLANT_ROWS; t++)
    out[t] -= frames[2 * t + 1];
  EXPECT(rms_from(out, 1000, PLANT_ROWS) < 1.1 * model->noise[0], "while it learns");
  EXPECT(fabs(model->simulation_fit[0] - 100 * (1 - pow(10, -FAST->decibels / 20))) < 0.5,
         "a fit of %g", model->simulation_fit[0]);

  const double b = model->coefficients[0], a = model->coefficients[1], c = model->coefficients[2];
  settings.tuning.adapt = false;
  settings.missing_as_nan = true;
  sysident *frozen = copy_of(fitted, &settings);
  for (size_t t = 0; t < PLANT_ROWS; t++)
    frames[2 * t + 1] = NAN;
  sysident_process(frozen, frames, PLANT_ROWS, out);
  double s = (b * frames[0] + c) / (1 - a);
  for (size_t t = 0; t < PLANT_ROWS; t++) {
    s = a * s + b * frames[t < FAST->delay ? 0 : 2 * (t - FAST->delay)] + c;
    if (!EXPECT(fabs(out[t] - s) < 1e-9, "frame %zu is %g for %g", t, out[t], s))
      break;
  }
  sysident_destroy(fitted);
  sysident_destroy(frozen);
  free(frames);
}

static void units_and_offsets_do_not_matter(void) {
  static const double scales[][2] = {{1e-12, 1e12}, {1e15, 1e-9}, {1e-30, 1e-30}};
  double *frames = plant_log(&PLANTS[2], FAULT_OUTLIERS, PLANT_ROWS, test_seed(0));
  const sysident_settings settings = plant_settings(&PLANTS[2]);
  sysident *plain = identify(&settings, frames, PLANT_ROWS, NULL);
  for (size_t i = 0; i < COUNT_OF(scales); i++) {
    static double scaled[2 * PLANT_ROWS];
    for (size_t k = 0; k < COUNT_OF(scaled); k++)
      scaled[k] = scales[i][k % 2] * (frames[k] + 1000);
    sysident *ident = identify(&settings, scaled, PLANT_ROWS, NULL);
    const double gain = gain_of(ident) * scales[i][0] / scales[i][1];
    EXPECT(fabs(gain - gain_of(plain)) < 1e-3, "%g for %g", gain, gain_of(plain));
    sysident_destroy(ident);
  }
  sysident_destroy(plain);
  free(frames);
}

static void one_wild_value_does_no_harm(void) {
  static const size_t places[] = {0, 1, 900, 1500, 2900};
  for (size_t i = 0; i < 4 * COUNT_OF(places); i++) {
    double *frames = plant_log(FAST, FAULT_NONE, PLANT_ROWS, test_seed(i));
    frames[2 * places[i / 4] + i % 2] = i % 4 < 2 ? 1e3 : -1e9;
    const sysident_settings settings = plant_settings(FAST);
    sysident *ident = identify(&settings, frames, PLANT_ROWS, NULL);
    EXPECT(fabs(gain_of(ident) - TRUE_GAIN) < 0.03, "%s at %zu: a gain of %g",
           i % 2 ? "output" : "input", places[i / 4], gain_of(ident));
    sysident_destroy(ident);
    free(frames);
  }
}

/* The fit is stored and resumed while the pulse waits for its verdict. */
static void a_pulse_on_an_idle_input_is_no_glitch(void) {
  static const double poles[] = {0.3, 0.9, 0.99};
  static double frames[PLANT_ROWS][2], out[PLANT_ROWS];
  const size_t pulse = 1000, cut = pulse + 20;
  for (size_t i = 0; i < COUNT_OF(poles); i++) {
    si_random random = {test_seed(i)};
    double s = 0;
    for (size_t t = 0; t < PLANT_ROWS; t++) {
      frames[t][0] = t == pulse ? 5 : 0.01 * si_random_normal(&random);
      frames[t][1] = s + 0.005 * si_random_normal(&random);
      s = poles[i] * s + TRUE_GAIN * (1 - poles[i]) * frames[t][0];
    }
    sysident_settings settings = plant_settings(FAST);
    settings.layout.delay = 1;
    sysident *first = identify(&settings, frames[0], cut, NULL), *ident = copy_of(first, &settings);
    sysident_process(ident, frames[cut], PLANT_ROWS - cut, out);
    const sysident_model *model = sysident_read_model(ident);
    EXPECT(fabs(model->gain[0] - TRUE_GAIN) < 4 * model->gain_errors[0] &&
               model->gain_errors[0] < 0.03,
           "pole %g: a gain of %g +- %g", poles[i], model->gain[0], model->gain_errors[0]);
    sysident_destroy(first);
    sysident_destroy(ident);
  }
}

static void glitches_of_all_sizes_leave_the_gain(void) {
  static double frames[PLANT_ROWS][2];
  for (unsigned run = 0; run < 8; run++) {
    si_random random = {test_seed(run)};
    double s = 0, u = 0;
    for (size_t t = 0; t < PLANT_ROWS; t++) {
      u = 0.5 * u + si_random_normal(&random);
      frames[t][0] = t % 100 == 99 ? 100 * si_random_normal(&random) : u;
      frames[t][1] = s + 0.03 * si_random_normal(&random);
      s = 0.9 * s + 0.1 * TRUE_GAIN * u;
    }
    sysident_settings settings = plant_settings(FAST);
    settings.layout.delay = 1;
    sysident *ident = identify(&settings, frames[0], PLANT_ROWS, NULL);
    EXPECT(fabs(gain_of(ident) / TRUE_GAIN - 1) < 0.05, "run %u: a gain of %g", run,
           gain_of(ident));
    sysident_destroy(ident);
  }
}

static void rare_doses_in_strong_noise_are_no_glitches(void) {
  static double frames[PLANT_ROWS][2];
  for (unsigned run = 0; run < 4; run++) {
    si_random random = {test_seed(run)};
    double s = 0;
    for (size_t t = 0; t < PLANT_ROWS; t++) {
      frames[t][0] = t % 97 == 50;
      frames[t][1] = s + 0.2 * si_random_normal(&random);
      s = 0.9 * s + 0.1 * TRUE_GAIN * frames[t][0];
    }
    sysident_settings settings = plant_settings(FAST);
    settings.layout.delay = 1;
    sysident *ident = identify(&settings, frames[0], PLANT_ROWS, NULL);
    const double pole = sysident_read_model(ident)->coefficients[1];
    EXPECT(fabs(pole - 0.9) < 0.07, "run %u: a pole of %g", run, pole);
    sysident_destroy(ident);
  }
}

/* Silence, a constant, a tone, unrelated noise, and nothing. */
static void a_plant_is_found_again_after_useless_signals(void) {
  static double out[4 * PLANT_ROWS];
  for (size_t kind = 0; kind < 10; kind++) {
    double *frames = plant_log(FAST, FAULT_NONE, COUNT_OF(out), test_seed(kind));
    si_random random = {kind};
    const size_t first = kind % 2 * 2 * PLANT_ROWS;
    for (size_t k = first; k < 6 * (size_t)PLANT_ROWS; k++)
      frames[k] = (double[]){0, 3, sin(0.1 * (double)k), si_random_normal(&random), NAN}[kind / 2];
    const sysident_settings settings = plant_settings(FAST);
    sysident *ident = identify(&settings, frames, COUNT_OF(out), out);
    EXPECT(rms_from(out, 0, COUNT_OF(out)) < 3, "case %zu: the residual has blown up", kind);
    EXPECT(fabs(gain_of(ident) - TRUE_GAIN) < 0.05, "case %zu: a gain of %g", kind, gain_of(ident));
    sysident_destroy(ident);
    free(frames);
  }
}

static void what_cannot_be_had_is_refused(void) {
  for (int i = 0; i < 4; i++) {
    sysident_settings settings = plant_settings(FAST);
    settings.noise_model = i < 3 ? SYSIDENT_NOISE_COLOURED : SYSIDENT_NOISE_AUTO;
    settings.prune = i == 0;
    settings.layout.taps = (unsigned[]){1, 0, SYSIDENT_MAX_PLANT_COEFFICIENTS, 1}[i];
    settings.switching.enabled = i == 3;
    settings.output = SYSIDENT_OUTPUT_SIMULATION * (i == 3);
    sysident *ident = NULL;
    sysident_error error;
    EXPECT(sysident_create(&settings, &ident, &error) == SYSIDENT_ERROR_SETTINGS &&
               strstr(error.message, i < 3 ? "noise-model=none" : "output=prediction"),
           "case %d", i);
  }
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(a_long_stream_keeps_all_its_evidence),
      TEST_CASE(a_change_is_followed_unless_the_memory_is_given),
      TEST_CASE(a_drift_is_followed),
      TEST_CASE(a_plant_is_found_after_a_long_rest),
      TEST_CASE(a_change_from_noise_in_the_equation_is_followed),
      TEST_CASE(cuts_and_reads_change_nothing),
      TEST_CASE(a_stored_fit_resumes),
      TEST_CASE(a_refit_is_the_batch_fit_wherever_the_stream_ends),
      TEST_CASE(a_frozen_model_predicts_with_its_noise_model),
      TEST_CASE(a_simulation_runs_from_the_inputs_alone),
      TEST_CASE(units_and_offsets_do_not_matter),
      TEST_CASE(one_wild_value_does_no_harm),
      TEST_CASE(a_pulse_on_an_idle_input_is_no_glitch),
      TEST_CASE(glitches_of_all_sizes_leave_the_gain),
      TEST_CASE(rare_doses_in_strong_noise_are_no_glitches),
      TEST_CASE(a_plant_is_found_again_after_useless_signals),
      TEST_CASE(what_cannot_be_had_is_refused),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
