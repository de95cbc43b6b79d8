/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An excitation detector. Silence, DC and pauses cannot tell one mode from another. A frame is
 * excited if
 *
 *   |x(t) - x(t-1)|^2 > the usual squared step / 10^4
 *
 * and for a hangover of some frames after that. The usual step is the peak of the windows' medians,
 * or a far larger step that the targets answer as a mode predicts. */
#pragma once

#include "jmls/window.h"
#include "kernels/shape.h"

typedef enum {
  SI_FRAME_EXCITED,
  SI_FRAME_CONSTANT, /* the regressor has stopped moving */
  SI_FRAME_SILENT,   /* and is about zero */
} si_frame_kind;

typedef struct {
  const si_shape *shape;
  double *row;              /* the latest regressors, then targets */
  double usual_step;        /* the squared distance that a regressor moves in an excited stream */
  double usual_target_step; /* the same for the targets, in the latest window */
  double squared_error;     /* of the latest frame */
  unsigned constant_frames; /* frames in a row that hardly moved */
  unsigned hangover;        /* so many of them still count as excited */
} si_excitation;

void si_excitation_place(si_excitation *detector, const si_shape *shape, si_arena *arena);
void si_excitation_reset(si_excitation *detector);

/* Raises the usual step to that of the window. */
void si_excitation_calibrate(si_excitation *detector, const si_window *window);

/* Classifies a frame, and copies it to detector->row. The error is that of the likeliest mode. */
si_frame_kind si_excitation_classify(si_excitation *detector, const double *x, const double *y,
                                     double squared_error);

void si_excitation_archive(si_excitation *detector, si_archive *archive);
