/* Tells a change of the plant from outliers, both of which raise the errors.
 *
 * Small weights still move H the right way, only slowly. So if the plant has changed, the move D
 * that H made in one window predicts the errors of the next: D x correlates with e. Outliers and
 * double talk leave no such trace. */
#pragma once

#include "kernels/kernels.h"
#include "rules.h"

typedef struct {
  const si_shape *shape;
  const si_kernels *kernels;
  double *origin;   /* H when this window began: [m][padded] */
  double *move;     /* D: [m][padded] */
  double *moved;    /* y - D x: [m][SI_JOURNAL_STRIDE] */
  double cross;     /* weighted sums over the window: of D x times e, */
  double predicted; /* of (D x)^2 */
  double actual;    /* and of e^2 */
  unsigned frames;
  unsigned windows; /* begun since the errors rose; 0 while they are normal */
  unsigned streak;  /* windows in a row whose errors were predictable */
} si_change;

void si_change_place(si_change *change, const si_shape *shape, const si_kernels *kernels,
                     si_arena *arena);
void si_change_reset(si_change *change);

/* Observe the journal's latest frames. gains[m] puts the targets on one scale. */
void si_change_observe_block(si_change *change, si_block block, const si_journal *journal,
                             const double *gains);
void si_change_observe_row(si_change *change, const double *x, const double *y,
                           const si_journal *journal, const double *gains);

/* Called at each housekeeping, with the errors' power over its normal value. True if the plant has
 * changed. */
bool si_change_detect(si_change *change, const double *coefficients, double excess,
                      const si_rules *rules);
