/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The search for a structure. */
#include "expect.h"
#include "plants.h"
#include "signals.h"

#include <stdlib.h>

enum {
  RUNS = 4
};

static sysident_structure search(double *frames, size_t rows, unsigned *dead_time) {
  double *times = allocate(rows, sizeof *times);
  sysident_structure found = {
      .order = SYSIDENT_FIND, .dead_time = SYSIDENT_FIND, .intercept = true, .robust = true};
  found.dead_times = dead_time;
  EXPECT(sysident_find_structure(&(sysident_log){frames, times, rows, 2}, 1, &found, NULL) ==
             SYSIDENT_OK,
         "it failed");
  free(times);
  return found;
}

static void order_and_dead_time_are_found(void) {
  unsigned right = 0;
  for (size_t i = 0; i < PLANT_COUNT; i++) {
    for (unsigned run = 0; run < RUNS; run++) {
      const plant *p = &PLANTS[i];
      double *frames =
          plant_log(p, run % 2 ? FAULT_OUTLIERS : FAULT_NONE, PLANT_ROWS, test_seed(run));
      unsigned dead_time;
      const sysident_structure found = search(frames, PLANT_ROWS, &dead_time);
      right += found.order == (int)plant_order(p);
      EXPECT(abs((int)dead_time - (int)p->delay) <= 8 && (dead_time > 0 || p->control == 0),
             "%s: a dead time of %u", p->name, dead_time);
      free(frames);
    }
  }
  EXPECT(right >= PLANT_COUNT * RUNS - 2, "the order is right in only %u runs", right);
}

static void a_sharp_dead_time_is_exact_and_has_no_spare_tap(void) {
  static const unsigned delays[] = {1, 5, 12, 40, 700};
  for (size_t i = 0; i < COUNT_OF(delays); i++) {
    const plant p = {"sharp", 20, 0, delays[i], 30, 0, 0};
    double *frames = plant_log(&p, FAULT_NONE, PLANT_ROWS, test_seed(i));
    unsigned dead_time;
    const sysident_structure found = search(frames, PLANT_ROWS, &dead_time);
    EXPECT(found.order == 1 && found.taps == 1 && dead_time == p.delay, "%d, %u, %u for %u",
           found.order, found.taps, dead_time, p.delay);
    EXPECT(found.gain_variances[0] == 0, "a variance of %g", found.gain_variances[0]);
    free(frames);
  }
}

static void a_faulty_sensor_does_not_hide_the_plant(void) {
  const plant p = {"sharp", 20, 0, 12, 30, 0, 0};
  const size_t rows = PLANT_ROWS / 2;
  for (sensor_fault f = SENSOR_BURST; f <= SENSOR_GLITCHES; f++) {
    double *frames = plant_log(&p, FAULT_NONE, rows, test_seed(f));
    spoil_sensor(f, frames, rows, rows / 2, test_seed(f));
    unsigned dead_time;
    const sysident_structure found = search(frames, rows, &dead_time);
    EXPECT(found.order > 0 && abs((int)dead_time - (int)p.delay) <= 2, "fault %d: %d, %u", f,
           found.order, dead_time);
    free(frames);
  }
}

static void a_vague_dead_time_adds_to_the_gains_error(void) {
  const plant p = {"vague", 100, 0, 10, 0, 0, 0};
  double *frames = plant_log(&p, FAULT_NONE, PLANT_ROWS, test_seed(0));
  unsigned dead_time;
  const double error = sqrt(search(frames, PLANT_ROWS, &dead_time).gain_variances[0]);
  EXPECT(error > 0.005 && error < 0.1, "it adds %g", error);
  free(frames);
}

static void a_slow_plant_is_searched_on_more_rows(void) {
  enum {
    ROWS = 20000,
    DELAY = 3000
  };
  static double frames[ROWS][2];
  si_random random = {test_seed(0)};
  double s = 0;
  for (size_t t = 1; t < ROWS; t++) {
    frames[t][0] = t % 2500 ? frames[t - 1][0] : si_random_normal(&random);
    s += 0.002 * ((t < DELAY ? 0 : frames[t - DELAY][0]) - s);
    frames[t][1] = s + 0.02 * si_random_normal(&random);
  }
  unsigned dead_time;
  const sysident_structure found = search(frames[0], ROWS, &dead_time);
  EXPECT(found.order == 1 && abs((int)dead_time - DELAY) <= 2, "%d, %u", found.order, dead_time);
}

static void a_direct_term_is_kept_in_open_loop(void) {
  static double frames[PLANT_ROWS][2];
  si_random random = {test_seed(0)};
  double s = 0;
  for (size_t t = 0; t < PLANT_ROWS; t++) {
    frames[t][0] = si_random_normal(&random);
    s = 0.9 * s + frames[t][0];
    frames[t][1] = s + 0.2 * si_random_normal(&random);
  }
  unsigned dead_time;
  const sysident_structure found = search(frames[0], PLANT_ROWS, &dead_time);
  EXPECT(found.order == 1 && found.taps == 1 && dead_time == 0, "%d, %u, %u", found.order,
         found.taps, dead_time);
}

static void logs_with_nothing_in_them_get_a_static_model(void) {
  static const double values[] = {0, 1e19, NAN};
  for (size_t i = 0; i < 3 * COUNT_OF(values); i++) {
    const size_t rows = (size_t[]){1, 7, 300}[i % 3];
    double *frames = allocate(2 * rows, sizeof *frames);
    for (size_t k = 0; k < 2 * rows; k++)
      frames[k] = values[i / 3];
    unsigned dead_time;
    EXPECT(search(frames, rows, &dead_time).order == 0 && dead_time == 0, "case %zu", i);
    free(frames);
  }
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(order_and_dead_time_are_found),
      TEST_CASE(a_sharp_dead_time_is_exact_and_has_no_spare_tap),
      TEST_CASE(a_faulty_sensor_does_not_hide_the_plant),
      TEST_CASE(a_vague_dead_time_adds_to_the_gains_error),
      TEST_CASE(a_slow_plant_is_searched_on_more_rows),
      TEST_CASE(a_direct_term_is_kept_in_open_loop),
      TEST_CASE(logs_with_nothing_in_them_get_a_static_model),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
