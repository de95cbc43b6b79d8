/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The experiment of Yazdanpanah and Diniz: 5 active taps of 15, AR(1) input, coefficients starting
 * at 1, 100 runs. The expected errors come from a literal NumPy version of their recursions, on
 * other random numbers. */
#include "expect.h"
#include "sim.h"
#include "trials.h"

#include <stdlib.h>

enum {
  TAPS = 15,
  RUNS = 100,
  EARLY_END = 500,
  STEADY_START = 1000,
  FRAMES = 1500
};

#define DRIFT 0.002
#define POLE 0.95

typedef struct {
  const char *name;
  double epsilon, beta, gamma_bar;
  bool prune;
  double fixed_db, drifting_db; /* the expected steady mean squared error */
} algorithm;

static const algorithm rls = {"RLS", 0, 0, 0, false, -19.07, -18.94};
static const algorithm s_rls = {"S-RLS", 0.015, 0, 0, false, -19.08, -18.94};
static const algorithm l0_rls = {"l0-RLS", 0, 5, 0, false, -19.15, -19.02};
static const algorithm ds_s_rls = {"DS-S-RLS", 0.015, 0, 0.2236, false, -19.08, -18.64};
static const algorithm ds_l0_rls = {"DS-l0-RLS", 0, 5, 0.2236, false, -19.24, -18.71};
static const algorithm pruned = {.name = "prune", .prune = true};

/* Means over the runs. The first two are of the steady frames. */
typedef struct {
  double squared_error, misalignment, early_rate, later_rate;
  double settling_error; /* from sample 80 to 200 */
} outcome;

static sysident *create_for(const algorithm *a) {
  double ones[TAPS];
  for (size_t j = 0; j < TAPS; j++)
    ones[j] = 1;
  sysident_settings settings = pruned_settings(TAPS, 0.97);
  settings.robust = false;
  settings.prune = a->prune;
  settings.tuning.epsilon = a->epsilon;
  settings.tuning.beta = a->beta;
  settings.tuning.gamma_bar = a->gamma_bar;
  settings.initial_covariance = 0.2;
  settings.initial_coefficients = ones;
  settings.initial_coefficient_count = TAPS;
  return create(&settings);
}

static void add_run(outcome *sums, sysident *ident, si_sim *plant) {
  enum {
    STEP = 10
  };
  double early_updates = 0;
  for (size_t t = STEP; t <= FRAMES; t += STEP) {
    double frames[2 * STEP];
    double errors[STEP];
    si_sim_generate(plant, frames, STEP, NULL);
    sysident_process(ident, frames, STEP, errors);
    if (t == EARLY_END)
      early_updates = (double)sysident_read_counts(ident).updates;
    if (t > 80 && t <= 200)
      sums->settling_error += pow(10, power_db(errors, STEP, 1) / 10);
    if (t <= STEADY_START)
      continue;
    const double share = (double)STEP / (FRAMES - STEADY_START) / RUNS;
    const double *h = sysident_read_model(ident)->coefficients;
    sums->squared_error += share * pow(10, power_db(errors, STEP, 1) / 10);
    for (size_t j = 0; j < TAPS; j++)
      sums->misalignment += share * pow(h[j] - si_sim_model(plant)->coefficients[j], 2);
  }
  sums->early_rate += early_updates / EARLY_END / RUNS;
  sums->later_rate +=
      ((double)sysident_read_counts(ident).updates - early_updates) / (FRAMES - EARLY_END) / RUNS;
}

static outcome experiment_on(const algorithm *a, double drift, double pole) {
  outcome sums = {0};
  for (unsigned run = 0; run < RUNS; run++) {
    si_sim_settings settings = si_sim_defaults(SI_PLANT_SPARSE, varied_seed(run));
    settings.drift = drift;
    settings.pole = pole;
    si_sim *plant = si_sim_create(&settings);
    sysident *ident = create_for(a);
    add_run(&sums, ident, plant);
    sysident_destroy(ident);
    si_sim_destroy(plant);
  }
  note("%-9s drift %-5g pole %-4g: error %.2f dB, misalignment %.1f dB, updates %.1f%% then %.1f%%",
       a->name, drift, pole, ratio_db(sums.squared_error, 1), ratio_db(sums.misalignment, 1),
       100 * sums.early_rate, 100 * sums.later_rate);
  return sums;
}

static outcome experiment(const algorithm *a, double drift) {
  return experiment_on(a, drift, POLE);
}

static void steady_errors_match_the_literal_recursions(void) {
  const algorithm *algorithms[] = {&rls, &s_rls, &l0_rls, &ds_s_rls, &ds_l0_rls};
  for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
    const algorithm *a = algorithms[i];
    const double fixed = ratio_db(experiment(a, 0).squared_error, 1);
    const double drifting = ratio_db(experiment(a, DRIFT).squared_error, 1);
    EXPECT(fabs(fixed - a->fixed_db) < 0.3, "fixed: expected %.2f dB", a->fixed_db);
    EXPECT(fabs(drifting - a->drifting_db) < 0.3, "drifting: expected %.2f dB", a->drifting_db);
  }
}

static void update_rates_match_the_slides(void) {
  const algorithm *algorithms[] = {&ds_s_rls, &ds_l0_rls};
  for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
    const outcome result = experiment(algorithms[i], 0);
    EXPECT(result.early_rate > 0.08 && result.early_rate < 0.13, "expected 8 to 13%% at first");
    EXPECT(result.later_rate > 0.035 && result.later_rate < 0.05, "expected about 4%% later");
  }
}

static void prune_beats_them_all(void) {
  const outcome fixed = experiment(&pruned, 0);
  EXPECT(ratio_db(experiment(&rls, 0).misalignment, fixed.misalignment) > 8.5,
         "expected about 9 dB over RLS");
  EXPECT(ratio_db(experiment(&s_rls, 0).misalignment, fixed.misalignment) > 5.5,
         "expected about 6 dB over S-RLS");
  EXPECT(ratio_db(experiment(&pruned, DRIFT).squared_error, 1) < l0_rls.drifting_db,
         "expected the lowest error on the drifting system");
}

static void prune_settles_as_soon_as_rls(void) {
  const double lag =
      ratio_db(experiment(&pruned, 0).settling_error, experiment(&rls, 0).settling_error);
  EXPECT(lag < 0.5, "its error is %.1f dB higher on the way", lag);
}

static void only_prune_gains_much_on_white_input(void) {
  const double plain = experiment_on(&rls, 0, 0).misalignment;
  EXPECT(ratio_db(plain, experiment_on(&pruned, 0, 0).misalignment) > 4.5,
         "prune: 5 of 15 is 4.8 dB");
  const algorithm *algorithms[] = {&s_rls, &l0_rls, &ds_s_rls, &ds_l0_rls};
  for (size_t i = 0; i < COUNT_OF(algorithms); i++)
    EXPECT(ratio_db(plain, experiment_on(algorithms[i], 0, 0).misalignment) < 1,
           "%s gains more than its literal recursion does", algorithms[i]->name);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(steady_errors_match_the_literal_recursions),
      TEST_CASE(update_rates_match_the_slides),
      TEST_CASE(prune_beats_them_all),
      TEST_CASE(prune_settles_as_soon_as_rls),
      TEST_CASE(only_prune_gains_much_on_white_input),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
