/* The likelihood rule: labels each frame with a forward filter, and keeps the set of modes under
 * review. */
#pragma once

#include "modes.h"
#include "pace.h"
#include "review.h"
#include "stillness.h"

typedef struct {
  si_modes *modes;
  /* The live modes. Their coefficients are the estimators', copied here only for a review. */
  si_mixture mixture;
  bool calibrated; /* the variances are known; until then the nearest mode wins */
  double gauge[SYSIDENT_MAX_MODES + 1];    /* [class] */
  double *precision;                       /* [class][target] */
  double belief[2][2][SYSIDENT_MAX_MODES]; /* [before or after][inlier, outlier][mode] */
  unsigned turn;                           /* which of the two is the latest */

  si_stillness stillness;
  si_window window;
  si_pace pace;
  si_review review;
  bool reviewing;
  double *scratch; /* a padded regressor, or a model's coefficients */
} si_likelihood;

void si_likelihood_place(si_likelihood *rule, const si_modes *modes, bool count_known,
                         sysident_isa isa, si_arena *arena);
void si_likelihood_reset(si_likelihood *rule, si_modes *modes, const sysident_model *start);

/* Fills the errors of the live modes and moves the filter on. */
si_verdict si_likelihood_judge(si_likelihood *rule, const double *x, const double *y);

/* Learns from the frame that was just judged. Returns the verdict on it, which a review may have
 * changed. */
si_verdict si_likelihood_learn(si_likelihood *rule, const double *x, const double *y,
                               si_verdict verdict);

/* After any change to rule->mixture. */
void si_likelihood_prepare(si_likelihood *rule);

/* Makes the outcome of a complete review the live modes. */
void si_likelihood_adopt(si_likelihood *rule);
