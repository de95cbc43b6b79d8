/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds, with no model, the readings of a record that a faulty sensor may have made (faults.h). */
#pragma once

#include "plant/form.h"

/* Of an input's ordinary values. */
typedef struct {
  double count;
  double mean, spread, roughness; /* and the mean squares about that, and of their steps */
  double limit;                   /* a value farther from the mean is a suspect */
} si_level;

static inline bool si_level_excludes(const si_level *level, double value) {
  return fabs(value - level->mean) > level->limit;
}

/* The best linear guess at a value from its neighbours, in a first-order autoregression. Unlike a
 * value that is held over, it does not bias a fit. */
static inline double si_level_bridge(const si_level *level, double before, double after) {
  const double pole = 1 - si_finite_or_zero(level->roughness / (2 * level->spread));
  return level->mean + pole / (1 + pole * pole) * (before + after - 2 * level->mean);
}

/* The narrowest level that holds half of an input's values, and all that lie near those. Its limit
 * is infinite if the others are too few to matter. `scratch` is [row]. */
si_level si_level_of(const si_form *form, const si_record *record, size_t input, double *scratch);

/* The next such level. */
si_level si_level_widen(const si_form *form, const si_record *record, size_t input, si_level level);

/* Bridges the lone values beyond the level, and puts `filling` for the others. Returns their count.
 */
unsigned si_level_clean(const si_form *form, const si_record *record, size_t input,
                        const si_level *level, double filling);

/* Whether an output jumps to `zero` far more often than to the values beside it, and from all its
 * levels. One that rests there, or is clipped there, comes from nearby. */
bool si_output_jumps_to(const si_form *form, const si_record *record, size_t output, double zero);
