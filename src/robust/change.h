/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells errors that are the model's fault from outliers, both of which raise the level.
 *
 * Small weights still move H the right way, only slowly. So if the model is at fault, the move D
 * that H has lately made predicts the errors of the next window: D x correlates with e. Outliers
 * and double talk leave no such trace. Two faults are watched for, each on its own time scale. */
#pragma once

#include "robust/noise.h"

typedef enum {
  /* The plant has changed: errors stay somewhat predictable over many sounds of the input. */
  SI_CHANGE_OF_PLANT,
  /* A sweep or a new tone reaches a band where the model does not fit. That is over in a moment,
   * but meanwhile the errors are almost wholly predictable. */
  SI_CHANGE_OF_BAND,
  SI_CHANGE_KINDS,
} si_change_kind;

typedef struct {
  si_change_kind kind;
  const si_shape *shape;
  const si_kernels *kernels;
  double *origin;   /* H when this window began: [m][padded] */
  double *move;     /* D: [m][padded] */
  double *moved;    /* y - D x: [m][SI_ERROR_STRIDE] */
  double cross;     /* weighted sums over the window: of D x times e, */
  double predicted; /* of (D x)^2 */
  double actual;    /* and of e^2 */
  double evidence;  /* of a change, summed over windows */
  unsigned frames;  /* in this window, with raised errors */
  unsigned calm;    /* frames since the errors were last raised */
  unsigned windows; /* begun since the errors rose; 0 while they are normal */
} si_change;

void si_change_place(si_change *change, si_change_kind kind, const si_shape *shape,
                     const si_kernels *kernels, si_arena *arena);
void si_change_reset(si_change *change);

/* Observe the epoch's latest frames. */
void si_change_observe_block(si_change *change, si_block block, const si_innovations *innovations,
                             const si_noise *noise);
void si_change_observe_row(si_change *change, const double *x, const double *y,
                           const si_innovations *innovations, const si_noise *noise);

/* Called at each epoch update. True if the change has happened. */
bool si_change_detect(si_change *change, const double *coefficients, const si_noise *noise,
                      const si_params *params);

void si_change_archive(si_change *change, si_archive *archive);
