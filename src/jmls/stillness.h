/* Recognises silence, DC and pauses: frames that cannot tell one mode from another. */
#pragma once

#include "arena.h"
#include "shape.h"

typedef enum {
  SI_FRAME_MOVING,
  SI_FRAME_HELD,   /* the regressor has stopped moving */
  SI_FRAME_SILENT, /* and is about zero */
} si_motion;

typedef struct {
  const si_shape *shape;
  double *row;    /* the latest regressors, then targets */
  double step;    /* the squared distance that the latest frame moved */
  double level;   /* its mean over the frames that were kept */
  unsigned kept;  /* such frames, up to the level's memory */
  unsigned still; /* frames in a row that hardly moved */
} si_stillness;

void si_stillness_place(si_stillness *stillness, const si_shape *shape, si_arena *arena);
void si_stillness_reset(si_stillness *stillness);

/* Judges a frame, and copies it to stillness->row. */
si_motion si_stillness_judge(si_stillness *stillness, const double *x, const double *y);

/* Lets the latest frame count towards the usual level of movement. */
void si_stillness_keep(si_stillness *stillness);
