/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Leaves out frames that a faulty sensor has spoilt, in two ways that no weight on the error can
 * make harmless.
 *
 * A glitch is a value of an input that lies far above its usual level, and that the plant never
 * saw. Where a tap is small, so is the error, and the frame pins that tap to zero. So once the
 * model knows an input's response, frames that hold such a value are left out, until the outputs
 * answer one as predicted. That raises the usual level.
 *
 * In a dropout, every target reads exactly 0, or keeps its value, although the noise is many steps
 * of the quantiser. Those errors all pull one way, and a model of zeros fits them exactly. They
 * count only if the model finds them plausible, or if that lasts. */
#pragma once

#include "rls/covariance.h"
#include "robust/power.h"

enum {
  SI_WIDEST_GLITCH = 3 /* frames */
};

typedef struct {
  const si_shape *shape;
  const si_kernels *kernels;
  bool is_on;       /* only for frames that follow each other, unlike those of a mode */
  double *limits;   /* [runs]: the largest square that is learnt from; infinite for any */
  bool has_limits;  /* some are finite */
  double latest;    /* the value beyond them that the latest frame brought, or 0 */
  unsigned streak;  /* frames for which it has held since */
  double evidence;  /* that the outputs answer the values beyond them */
  bool is_noisy;    /* some target's noise seldom lets it repeat a value */
  unsigned repeats; /* frames in a row in which all targets did */
} si_screen;

/* One frame, and the model that meets it. */
typedef struct {
  si_powers *powers;
  const si_noise *noise;
  const double *coefficients; /* [m][padded] */
  const double *x;
  const double *errors; /* a priori, `stride` apart */
  size_t stride;
} si_frame_view;

void si_screen_place(si_screen *screen, const si_shape *shape, const si_kernels *kernels,
                     si_arena *arena);
void si_screen_reset(si_screen *screen);
void si_screen_archive(si_screen *screen, si_archive *archive);

/* Decides what to look for, after a window of the powers. */
void si_screen_update(si_screen *screen, const si_powers *powers, const si_noise *noise,
                      const si_params *params, const si_covariance *p, const double *coefficients);

/* The frames of the leading tiles that need neither of the two tests below. */
unsigned si_screen_passes_tiles(const si_screen *screen, si_block tiles);

/* Whether an unfinished tile needs none, of which some frames have passed already. */
bool si_screen_passes_rest(const si_screen *screen, si_block tile, unsigned passed);

/* Tiles that passed have been learnt. */
void si_screen_note_tiles(si_screen *screen, si_block tiles);

/* For each frame in turn. `frame` is its place in a block. */
bool si_screen_finds_dropout(si_screen *screen, const double *frame);
bool si_screen_finds_glitch(si_screen *screen, const si_frame_view *frame);

/* Whether the errors are what the model makes of the inputs that lie far above their usual level.
 */
bool si_errors_are_a_glitch(const si_frame_view *frame);
