/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Recognises silence, DC and pauses: frames that cannot tell one mode from another. */
#pragma once

#include "jmls/window.h"
#include "kernels/shape.h"

typedef enum {
  SI_FRAME_MOVING,
  SI_FRAME_HELD,   /* the regressor has stopped moving */
  SI_FRAME_SILENT, /* and is about zero */
} si_motion;

typedef struct {
  const si_shape *shape;
  double *row;    /* the latest regressors, then targets */
  double level;   /* the squared distance that a regressor moves when the stream is lively */
  unsigned still; /* frames in a row that hardly moved */
  unsigned hold;  /* so many of them still count as moving */
} si_stillness;

void si_stillness_place(si_stillness *stillness, const si_shape *shape, si_arena *arena);
void si_stillness_reset(si_stillness *stillness);

/* Raises the level to that of the window. */
void si_stillness_calibrate(si_stillness *stillness, const si_window *window);

/* Judges a frame, and copies it to stillness->row. The error is that of the likeliest mode. */
si_motion si_stillness_judge(si_stillness *stillness, const double *x, const double *y,
                             double squared_error);
