/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An excitation detector. Silence, DC and pauses cannot tell one mode from another. A frame is
 * excited if
 *
 *   |x(t) - x(t-1)|^2 > the usual squared step / 10^4
 *
 * and for a hangover of some frames after that. The usual step is the peak of the windows' medians.
 * Between rare clicks or edges that median is only the noise of the recorded input, which biases a
 * fit. Once a search has shown this, the bound is halfway, in dB, from the noise to the events. */
#pragma once

#include "jmls/window.h"
#include "kernels/shape.h"

typedef enum {
  SI_FRAME_EXCITED,
  SI_FRAME_CONSTANT, /* the regressor has stopped moving */
  SI_FRAME_SILENT,   /* and is about zero, or moves by its noise alone */
} si_frame_kind;

typedef struct {
  const si_shape *shape;
  double *row;              /* the latest regressors, then targets */
  double usual_step;        /* the squared distance that a regressor moves in an excited stream */
  unsigned constant_frames; /* frames in a row that hardly moved */
  bool noisy_rests;         /* such frames are known to hold only noise */
} si_excitation;

void si_excitation_place(si_excitation *detector, const si_shape *shape, si_arena *arena);
void si_excitation_reset(si_excitation *detector);

/* Raises the usual step to that of the window. Returns whether the old one is now a pause. */
bool si_excitation_calibrate(si_excitation *detector, const si_window *window);

/* Calls the frames between rare events silent from now on. False, and does nothing, unless the
 * window's input has both events and noise. */
bool si_excitation_find_rests(si_excitation *detector, const si_window *window);

/* Takes the frames that are no longer excited out of the window, but for the latest `kept`. */
void si_excitation_drop_pauses(const si_excitation *detector, si_window *window, unsigned kept);

/* Classifies a frame, and copies it to detector->row. */
si_frame_kind si_excitation_classify(si_excitation *detector, const double *x, const double *y);

void si_excitation_archive(si_excitation *detector, si_archive *archive);
