/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "trials.h"

#include "expect.h"

#include <math.h>
#include <stdlib.h>

void apply_rule(plant_record *record, trial_rule rule, uint32_t seed) {
  sysident_settings *settings = &record->settings;
  settings->output = SYSIDENT_OUTPUT_MODE;
  settings->switching.modes = rule == RULE_DEFAULT ? 0 : record->modes;
  if (rule != RULE_PAPER)
    return;
  settings->switching.selection = SYSIDENT_SELECTION_RELATIVE_ERROR;
  settings->switching.seed = seed;
  settings->tuning.eta = 1e-6;
  /* The paper's memory of 20 frames is too short for more terms than its three. */
  settings->tuning.lambda = fmax(0.95, 1 - 1 / (6.25 * record->regressors));
  settings->initial_covariance = 10;
}

double *feed(sysident *ident, const plant_record *record) {
  return process_in_buffers(ident, stream_of(record), record->length);
}

static double mode_error(const plant_record *record, const sysident_model *model, size_t mode,
                         size_t index) {
  const size_t m = record->targets, n = record->regressors;
  double error = 0, size = 0;
  for (size_t a = 0; a < m; a++) {
    for (size_t i = 0; i < n; i++) {
      const double truth = record->coefficients[(mode * m + a) * n + i];
      error += pow(model->coefficients[(index * m + a) * model->regressors + i] - truth, 2);
      size += truth * truth;
    }
  }
  return sqrt(error / size);
}

void match_modes(const plant_record *record, const sysident_model *model, int *indices,
                 double *errors) {
  bool taken[SYSIDENT_MAX_MODES] = {false};
  for (unsigned mode = 0; mode < record->modes; mode++) {
    indices[mode] = -1;
    errors[mode] = 1;
  }
  for (unsigned pair = 0; pair < record->modes && pair < model->modes; pair++) {
    unsigned best_mode = 0, best_index = 0;
    double least = INFINITY;
    for (unsigned mode = 0; mode < record->modes; mode++) {
      for (unsigned index = 0; index < model->modes; index++) {
        const double error = mode_error(record, model, mode, index);
        if (indices[mode] < 0 && !taken[index] && error < least) {
          least = error;
          best_mode = mode;
          best_index = index;
        }
      }
    }
    taken[best_index] = true;
    indices[best_mode] = (int)best_index;
    errors[best_mode] = least;
  }
}

trial_marks mark_run(const plant_record *record, const sysident_model *model, const double *labels,
                     double tolerance) {
  int indices[MOST_PLANT_MODES];
  double errors[MOST_PLANT_MODES];
  match_modes(record, model, indices, errors);
  trial_marks run = {.found = 1, .count = model->modes == record->modes};
  for (unsigned from = 0; from < record->modes; from++) {
    run.found *= errors[from] < tolerance;
    run.error += errors[from] / record->modes;
    for (unsigned to = 0; to < record->modes; to++) {
      const bool known = indices[from] >= 0 && indices[to] >= 0;
      const double estimate =
          known ? model->transition[indices[from] * model->modes + indices[to]] : 0;
      run.transition = fmax(run.transition, fabs(estimate - record->transition[from][to]));
    }
  }
  double inliers = 0, outliers = 0;
  for (unsigned t = record->length / 2; t < record->length; t++) {
    const int truth = record->labels[t];
    outliers += truth < 0;
    inliers += truth >= 0;
    run.caught += truth < 0 && labels[t] == -1;
    run.labels += truth >= 0 && labels[t] >= 0 && labels[t] == indices[truth];
  }
  run.labels /= inliers;
  run.caught /= fmax(outliers, 1);
  return run;
}

trial_marks run_trials(const plant_spec *plant, trial_rule rule, double tolerance,
                       unsigned first_seed, unsigned runs) {
  trial_marks sum = {0};
  for (unsigned seed = first_seed; seed < first_seed + runs; seed++) {
    plant_record record = make_record(plant, varied_seed(seed));
    apply_rule(&record, rule, seed);
    sysident *ident = create(&record.settings);
    double *labels = feed(ident, &record);
    const trial_marks run = mark_run(&record, sysident_read_model(ident), labels, tolerance);
    sum = (trial_marks){sum.found + run.found,   sum.count + run.count,
                        sum.labels + run.labels, sum.caught + run.caught,
                        sum.error + run.error,   sum.transition + run.transition};
    free(labels);
    sysident_destroy(ident);
    free_record(&record);
  }
  return (trial_marks){sum.found / runs,  sum.count / runs, sum.labels / runs,
                       sum.caught / runs, sum.error / runs, sum.transition / runs};
}
