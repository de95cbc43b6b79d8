/* Tells a change of the plant from outliers, both of which raise the errors.
 *
 * Small weights still move H the right way, only slowly. So if the plant has changed, the move D
 * that H has lately made predicts the errors of the next window: D x correlates with e. Outliers
 * and double talk leave no such trace. */
#pragma once

#include "noise.h"

typedef struct {
  const si_shape *shape;
  const si_kernels *kernels;
  double *origin;   /* H when this window began: [m][padded] */
  double *move;     /* D: [m][padded] */
  double *moved;    /* y - D x: [m][SI_JOURNAL_STRIDE] */
  double cross;     /* weighted sums over the window: of D x times e, */
  double predicted; /* of (D x)^2 */
  double actual;    /* and of e^2 */
  double evidence;  /* of a change, summed over windows */
  unsigned frames;  /* in this window, with raised errors */
  unsigned calm;    /* frames since the errors were last raised */
  unsigned windows; /* begun since the errors rose; 0 while they are normal */
} si_change;

void si_change_place(si_change *change, const si_shape *shape, const si_kernels *kernels,
                     si_arena *arena);
void si_change_reset(si_change *change);

/* Observe the journal's latest frames. */
void si_change_observe_block(si_change *change, si_block block, const si_journal *journal,
                             const si_noise *noise);
void si_change_observe_row(si_change *change, const double *x, const double *y,
                           const si_journal *journal, const si_noise *noise);

/* Called at each housekeeping. True if the plant has changed. */
bool si_change_detect(si_change *change, const double *coefficients, const si_noise *noise,
                      const si_rules *rules);
