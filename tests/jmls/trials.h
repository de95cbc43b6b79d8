/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs the identifier on seeded streams and marks its answers against the truth. */
#pragma once

#include "plants.h"
#include "signals.h"

/* No constant was tuned on these seeds. */
enum {
  FIRST_SEED = 20000
};

typedef enum {
  RULE_DEFAULT,
  RULE_COUNT_GIVEN,
  RULE_PAPER, /* Table 1 with the paper's settings and the count, from a random start */
} trial_rule;

/* Shares and means over the runs. Labels are those of the second half of each. */
typedef struct {
  double found;      /* every true mode has its own estimate within the tolerance */
  double count;      /* the report holds as many modes as there are */
  double labels;     /* of the frames that are not outliers */
  double caught;     /* of those that are: labelled -1 */
  double error;      /* equation 29, mean over the modes */
  double transition; /* largest error in the matrix */
} trial_marks;

void apply_rule(plant_record *record, trial_rule rule, uint32_t seed);

/* Feeds all the frames and returns the output, which the caller frees. */
double *feed(sysident *ident, const plant_record *record);

/* For each true mode, the index of its estimate, or -1. Returns the errors in `errors`. */
void match_modes(const plant_record *record, const sysident_model *model, int *indices,
                 double *errors);

trial_marks mark_run(const plant_record *record, const sysident_model *model, const double *labels,
                     double tolerance);

trial_marks run_trials(const plant_spec *plant, trial_rule rule, double tolerance,
                       unsigned first_seed, unsigned runs);
