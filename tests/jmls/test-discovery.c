/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The likelihood rule finds the modes with nothing but the layout set. */
#include "expect.h"
#include "trials.h"

#include <stdlib.h>

enum {
  RUNS = 100
};

static trial_marks measure(const char *name, plant_spec plant, trial_rule rule, double tolerance) {
  const trial_marks marks = run_trials(&plant, rule, tolerance, FIRST_SEED, RUNS);
  note("%-34s found %3.0f%%, count %3.0f%%, labels %6.2f%%, error %.4f", name, 100 * marks.found,
       100 * marks.count, 100 * marks.labels, marks.error);
  return marks;
}

static plant_spec table5_plant(plant_kind kind) {
  return (plant_spec){.kind = kind, .modes = 3, .length = 1500, .snr = 30};
}

static plant_spec fir_plant(unsigned taps, unsigned length, double dwell, double snr) {
  return (plant_spec){
      .kind = PLANT_FIR, .modes = 3, .taps = taps, .length = length, .dwell = dwell, .snr = snr};
}

static void table5_needs_no_count(void) {
  const trial_marks marks = measure("Table 5", table5_plant(PLANT_TABLE5), RULE_DEFAULT, 0.1);
  EXPECT(marks.found >= 0.99 && marks.count >= 0.99 && marks.labels >= 0.995, "too few right");
}

static void a_cycle_comes_out_the_right_way_round_in_any_units(void) {
  plant_spec plant = table5_plant(PLANT_TABLE5);
  plant.cyclic = true;
  plant.offset = 1000;
  plant.scale = 1e-6;
  const trial_marks marks = measure("cyclic, offset 1000, scale 1e-6", plant, RULE_DEFAULT, 0.1);
  EXPECT(marks.found >= 0.99 && marks.count >= 0.99 && marks.labels >= 0.995, "too few right");
  EXPECT(marks.transition < 0.05, "transitions are off by %.3f", marks.transition);
}

static void one_mode_gives_one_mode(void) {
  const struct {
    const char *name;
    plant_spec plant;
  } plants[] = {
      {"one 3 by 3 model", {.kind = PLANT_EQUATION28, .modes = 1, .length = 1500, .snr = 30}},
      {"one filter, 10 dB", {.kind = PLANT_FIR, .modes = 1, .taps = 8, .length = 1500, .snr = 10}},
      {"one level in coloured noise",
       {.kind = PLANT_LEVELS, .modes = 1, .length = 1000, .snr = 20, .colour = 0.9}},
  };
  for (size_t i = 0; i < COUNT_OF(plants); i++) {
    const trial_marks marks = measure(plants[i].name, plants[i].plant, RULE_DEFAULT, 0.3);
    EXPECT(marks.count >= 0.98 && marks.found >= 0.98, "%s", plants[i].name);
  }
}

static void scalar_systems_with_long_dwell(void) {
  const struct {
    const char *name;
    plant_spec plant;
  } plants[] = {
      {"FIR 8, dwell 200", fir_plant(8, 5000, 200, 20)},
      {"FIR 32, dwell 500", fir_plant(32, 12000, 500, 20)},
      {"ARX(2,2), dwell 200",
       {.kind = PLANT_ARX, .modes = 3, .length = 5000, .dwell = 200, .snr = 20}},
  };
  for (size_t i = 0; i < COUNT_OF(plants); i++) {
    const trial_marks marks = measure(plants[i].name, plants[i].plant, RULE_DEFAULT, 0.1);
    measure("  the paper's rule", plants[i].plant, RULE_PAPER, 0.3);
    EXPECT(marks.found >= 0.98 && marks.count >= 0.98 && marks.labels >= 0.99, "%s",
           plants[i].name);
  }
}

static void hard_scalar_systems_beat_the_papers_rule(void) {
  const struct {
    const char *name;
    plant_spec plant;
  } plants[] = {
      {"FIR 8, no memory", fir_plant(8, 2000, 1, 20)},
      {"FIR 8, dwell 200, 10 dB", fir_plant(8, 4000, 200, 10)},
      {"FIR 8, no memory, 10 dB", fir_plant(8, 2000, 1, 10)},
  };
  for (size_t i = 0; i < COUNT_OF(plants); i++) {
    const trial_marks ours = measure(plants[i].name, plants[i].plant, RULE_DEFAULT, 0.3);
    const trial_marks papers = measure("  the paper's rule", plants[i].plant, RULE_PAPER, 0.3);
    EXPECT(ours.found >= fmax(papers.found, 0.95) && ours.labels >= papers.labels, "%s",
           plants[i].name);
  }
}

static void gross_outliers_are_no_mode(void) {
  const plant_kind kinds[] = {PLANT_TABLE5, PLANT_TABLE5_ROWS};
  for (size_t i = 0; i < COUNT_OF(kinds); i++) {
    plant_spec plant = table5_plant(kinds[i]);
    plant.outliers = 0.1;
    const trial_marks marks =
        measure(i ? "10% outliers in all targets" : "10% outliers in y", plant, RULE_DEFAULT, 0.1);
    note("  outliers labelled -1: %.1f%%", 100 * marks.caught);
    /* 2% of the errors in y alone are within three deviations of the noise. */
    EXPECT(marks.count >= 0.95 && marks.found >= 0.95 && marks.labels >= 0.99 &&
               marks.caught >= 0.96,
           "too few right");
  }
}

/* With feedback, each outlier also spoils the regressors of the next two frames. */
static void frames_after_outliers_are_no_mode(void) {
  const plant_spec plant = {
      .kind = PLANT_ARX, .modes = 1, .length = 1500, .snr = 20, .outliers = 0.05};
  const trial_marks marks = measure("one ARX system, 5% outliers", plant, RULE_DEFAULT, 0.3);
  EXPECT(marks.count >= 0.95 && marks.found >= 0.95, "too few right");
}

static void one_mode_halves_table4(void) {
  const struct {
    double share, limit;
  } rates[] = {{0.2, 0.0088 / 2}, {0.3, 0.0092 / 2}, {0.4, 0.0102 / 2},
               {0.5, 0.0108 / 2}, {0.7, 0.0133 / 2}, {0.8, 0.0165 / 2},
               {0.9, 0.0236 / 2}, {0.95, 0.05},      {0.96, 0.1}};
  for (size_t i = 0; i < COUNT_OF(rates); i++) {
    const plant_spec plant = {.kind = PLANT_EQUATION28,
                              .modes = 1,
                              .length = 1500,
                              .snr = 30,
                              .outliers = rates[i].share};
    const double error = run_trials(&plant, RULE_COUNT_GIVEN, 0, FIRST_SEED, RUNS).error;
    note("%2.0f%% outliers: error %.4f", 100 * rates[i].share, error);
    EXPECT(error <= rates[i].limit, "the limit is %.4f", rates[i].limit);
  }
}

/* Readings that drop to zero fit a model exactly, and still are not the model. */
static void one_mode_is_not_taken_by_dropouts(void) {
  const plant_spec plant = {.kind = PLANT_FIR, .modes = 1, .taps = 4, .length = 1500, .snr = 30};
  for (unsigned seed = FIRST_SEED; seed < FIRST_SEED + 20; seed++) {
    plant_record data = make_record(&plant, varied_seed(seed));
    si_random random = {varied_seed(seed)};
    for (size_t t = 0; t < data.length; t++)
      data.frames[2 * t + 1] *= si_random_uniform(&random) > 0.35;
    apply_rule(&data, RULE_COUNT_GIVEN, 0);
    sysident *ident = create(&data.settings);
    free(feed(ident, &data));
    const double error =
        relative_error(sysident_read_model(ident)->coefficients, data.coefficients, plant.taps);
    EXPECT(error < 0.02, "seed %u: off by %.3f", seed, error);
    sysident_destroy(ident);
    free_record(&data);
  }
}

int main(int argc, char **argv) {
  const test_case cases[] = {
      TEST_CASE(table5_needs_no_count),
      TEST_CASE(a_cycle_comes_out_the_right_way_round_in_any_units),
      TEST_CASE(one_mode_gives_one_mode),
      TEST_CASE(scalar_systems_with_long_dwell),
      TEST_CASE(hard_scalar_systems_beat_the_papers_rule),
      TEST_CASE(gross_outliers_are_no_mode),
      TEST_CASE(frames_after_outliers_are_no_mode),
      TEST_CASE(one_mode_halves_table4),
      TEST_CASE(one_mode_is_not_taken_by_dropouts),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
