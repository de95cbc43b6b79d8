/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Streams from faulty sensors, and real signals that look like those. */
#include "expect.h"
#include "plants.h"
#include "signals.h"

#include <stdlib.h>

static const plant QUICK = {"quick", 15, 0, 1, 25, 0, 0};

/* Frees the frames. */
static void expect_gain(double *frames, size_t rows, double wanted, double tolerance, size_t run) {
  const sysident_settings settings = plant_settings(&QUICK);
  sysident *ident = identify(&settings, frames, rows, NULL);
  const double gain = sysident_read_model(ident)->gain[0];
  EXPECT(fabs(gain / wanted - 1) < tolerance, "run %zu: a gain of %g for %g", run, gain, wanted);
  sysident_destroy(ident);
  free(frames);
}

static double *spoilt_log(sensor_fault f, size_t rows, size_t first, size_t run) {
  double *frames = plant_log(&QUICK, FAULT_NONE, rows, test_seed(run));
  spoil_sensor(f, frames, rows, first, test_seed(run));
  return frames;
}

/* At the start, in the middle, and up to the read. */
static void a_burst_in_an_input_leaves_the_gain(void) {
  static const size_t places[] = {0, 1200, PLANT_ROWS - 200};
  for (size_t run = 0; run < 2 * COUNT_OF(places); run++)
    expect_gain(spoilt_log(run % 2, PLANT_ROWS, places[run / 2], run), PLANT_ROWS, TRUE_GAIN, 0.01,
                run);
}

static void a_burst_may_outlast_the_window(void) {
  const size_t rows = 20000, first = 9000, length = 10000;
  for (sensor_fault f = SENSOR_BURST; f <= SENSOR_STUCK; f++) {
    double *frames = plant_log(&QUICK, FAULT_NONE, rows, test_seed(f));
    for (size_t t = first; t < first + length; t += rows / 8)
      spoil_sensor(f, frames, rows, t, test_seed(t));
    expect_gain(frames, rows, TRUE_GAIN, 0.01, f);
  }
}

static void frequent_glitches_leave_the_gain(void) {
  for (size_t run = 0; run < 4; run++)
    expect_gain(spoilt_log(SENSOR_GLITCHES, PLANT_ROWS, 0, run), PLANT_ROWS, TRUE_GAIN, 0.03, run);
}

/* Also where the output is far from 0, and where they begin after several windows. */
static void scattered_zeros_in_an_output_leave_the_gain(void) {
  for (size_t run = 0; run < 3; run++) {
    const size_t first = run == 2 ? 10000 : 0, rows = first + PLANT_ROWS;
    double *frames = plant_log(&QUICK, FAULT_NONE, rows, test_seed(run));
    for (size_t t = 0; t < rows && run == 1; t++)
      frames[2 * t + 1] += 20;
    spoil_sensor(SENSOR_ZEROS, frames + 2 * first, PLANT_ROWS, 0, test_seed(run));
    expect_gain(frames, rows, TRUE_GAIN, 0.01, run);
  }
}

/* With the step, the gain is known far better than without. A fault may have come before it. */
static void a_huge_step_that_is_answered_is_kept(void) {
  for (size_t run = 0; run < 4; run++) {
    double *frames = spoilt_log(run % 2 ? SENSOR_STUCK : SENSOR_FAULTS, PLANT_ROWS, 1000, run);
    const size_t first = 2500;
    const double size = run < 2 ? 1e3 : 1e6;
    for (size_t t = first; t < PLANT_ROWS; t++) {
      frames[2 * t] += size;
      frames[2 * t + 1] += TRUE_GAIN * size * (1 - exp(-(double)(t - first) / QUICK.slow));
    }
    expect_gain(frames, PLANT_ROWS, TRUE_GAIN, 0.05 / size, run);
  }
}

static void an_input_in_new_units_is_a_new_plant(void) {
  const size_t rows = 2 * (size_t)PLANT_ROWS;
  for (size_t run = 0; run < 2; run++) {
    double *frames = plant_log(&QUICK, FAULT_NONE, rows, test_seed(run));
    for (size_t t = PLANT_ROWS; t < rows; t++)
      frames[2 * t] *= 1000;
    expect_gain(frames, rows, TRUE_GAIN / 1000, 0.1, run);
  }
}

/* A valve's flow is exactly 0 whenever it is shut. */
static void zeros_that_the_input_explains_are_kept(void) {
  double *frames = allocate(2 * (size_t)PLANT_ROWS, sizeof *frames);
  si_random random = {test_seed(0)};
  for (size_t t = 1; t < PLANT_ROWS; t++) {
    frames[2 * t] = si_random_below(&random, 2);
    frames[2 * t + 1] = frames[2 * t - 2] * (TRUE_GAIN + 0.05 * si_random_normal(&random));
  }
  expect_gain(frames, PLANT_ROWS, TRUE_GAIN, 0.01, 0);
}

/* The meter's cut-off is not linear, so its zeros do change the fit of the other rows. */
static void zeros_below_a_meters_cut_off_are_kept(void) {
  for (size_t run = 0; run < 4; run++) {
    double *frames = allocate(2 * (size_t)PLANT_ROWS, sizeof *frames), flow = 0;
    si_random random = {test_seed(run)};
    for (size_t t = 1; t < PLANT_ROWS; t++) {
      frames[2 * t] = t % 10 ? frames[2 * t - 2] : (double)si_random_below(&random, 2);
      flow += 0.95 * (TRUE_GAIN * frames[2 * t - 2] - flow);
      frames[2 * t + 1] = flow > 0.2 ? flow + 0.03 * si_random_normal(&random) : 0;
    }
    expect_gain(frames, PLANT_ROWS, TRUE_GAIN, 0.01, run);
  }
}

/* Fills in the outputs, through this many lags of 20 rows each. */
static void respond(double *frames, size_t rows, unsigned lags, si_random *random) {
  const double pole = 0.95;
  double states[2] = {0};
  for (size_t t = 0; t < rows; t++) {
    frames[2 * t + 1] = TRUE_GAIN * states[lags - 1] + 0.05 * si_random_normal(random);
    states[1] += (1 - pole) * (states[0] - states[1]);
    states[0] += (1 - pole) * (frames[2 * t] - states[0]);
  }
}

static void doses_on_an_input_that_rests_at_zero_are_kept(void) {
  for (size_t run = 0; run < 12; run++) {
    double *frames = allocate(2 * (size_t)PLANT_ROWS, sizeof *frames);
    si_random random = {test_seed(run)};
    for (size_t t = 0; t < PLANT_ROWS; t++)
      if (si_random_uniform(&random) < 0.05)
        frames[2 * t] = -log(1 - si_random_uniform(&random));
    respond(frames, PLANT_ROWS, 1, &random);
    expect_gain(frames, PLANT_ROWS, TRUE_GAIN, 0.1, run);
  }
}

/* The start of each response would pass for another plant. */
static void pulses_keep_the_gain_of_too_simple_a_model(void) {
  for (size_t run = 0; run < 12; run++) {
    double *frames = allocate(2 * (size_t)PLANT_ROWS, sizeof *frames);
    si_random random = {test_seed(run)};
    for (size_t t = 0; t < PLANT_ROWS; t++)
      frames[2 * t] = ((t + 400) % 800 < 5) + 0.01 * si_random_normal(&random);
    respond(frames, PLANT_ROWS, 2, &random);
    expect_gain(frames, PLANT_ROWS, TRUE_GAIN, 0.35, run);
  }
}

static void a_fit_that_is_stored_during_a_fault_resumes(void) {
  static const size_t cuts[] = {1030, 1250};
  static double out[PLANT_ROWS];
  const sysident_settings settings = plant_settings(&QUICK);
  for (size_t run = 0; run < SENSOR_FAULTS * COUNT_OF(cuts); run++) {
    const size_t cut = cuts[run / SENSOR_FAULTS];
    double *frames = spoilt_log(run % SENSOR_FAULTS, PLANT_ROWS, 1000, run);
    sysident *first = identify(&settings, frames, cut, NULL), *second = copy_of(first, &settings);
    sysident_continue(second);
    sysident_process(first, frames + 2 * cut, PLANT_ROWS - cut, out);
    sysident_process(second, frames + 2 * cut, PLANT_ROWS - cut, out);
    EXPECT(sysident_read_model(first)->gain[0] == sysident_read_model(second)->gain[0], "run %zu",
           run);
    sysident_destroy(first);
    sysident_destroy(second);
    free(frames);
  }
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(a_burst_in_an_input_leaves_the_gain),
      TEST_CASE(a_burst_may_outlast_the_window),
      TEST_CASE(frequent_glitches_leave_the_gain),
      TEST_CASE(scattered_zeros_in_an_output_leave_the_gain),
      TEST_CASE(a_huge_step_that_is_answered_is_kept),
      TEST_CASE(an_input_in_new_units_is_a_new_plant),
      TEST_CASE(zeros_that_the_input_explains_are_kept),
      TEST_CASE(zeros_below_a_meters_cut_off_are_kept),
      TEST_CASE(doses_on_an_input_that_rests_at_zero_are_kept),
      TEST_CASE(pulses_keep_the_gain_of_too_simple_a_model),
      TEST_CASE(a_fit_that_is_stored_during_a_fault_resumes),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
