/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The carrier offset between complex inputs and outputs: y = exp(i phi) H x.
 *
 * Targets are turned back by phi before an engine sees them, and what comes out is turned on again.
 * A loop (loop.h) follows phi from the engine's errors, block by block. It needs a model, and a
 * model needs a carrier that stands still. So frames are also kept in a window, and while the loop
 * has nothing to hold on to, each doubling of them is searched (search.h).
 *
 * What the engine learnt while the carrier turned is worthless. So in the stream's first window, or
 * if no model has ever fitted, a better frequency has the window's frames learnt afresh. */
#pragma once

#include "carrier/bursts.h"
#include "carrier/search.h"
#include "carrier/sweep.h"
#include "regressor/history.h"

typedef struct {
  double *frames;    /* [lead + the search's most][channels] */
  unsigned count;    /* it starts with a block */
  unsigned due;      /* frames after the lead */
  unsigned measured; /* blocks, since the last were due */
  unsigned blocks;   /* all of them but for gaps */
  bool has_gap;
  bool is_first;    /* the engine has learnt nothing else */
  double frequency; /* that it was begun with */
} si_carrier_window;

typedef struct {
  si_history *history;
  si_phase_detector detector;
  si_phase_loop loop;
  si_bursts bursts;
  double nudge; /* of phi in the present block, ahead of the loop */
  si_sweep sweep;
  si_carrier_search search;
  si_carrier_window window;
  bool has_model; /* that has fitted, or was given */
  bool is_locked;
  unsigned fitted;           /* blocks, since the loop was last out of lock */
  si_phasor turns[SI_BLOCK]; /* exp(i phi) in the present block */
} si_carrier;

void si_carrier_place(si_carrier *carrier, si_history *history, si_arena *arena);

/* In all of these, `at` is the place in its block of the first frame, or of the next. */

/* With the engine. `frequency` is in cycles a frame. */
void si_carrier_reset(si_carrier *carrier, double frequency, bool has_model, unsigned at);

void si_carrier_archive(si_carrier *carrier, si_archive *archive);

/* The frames that were kept cannot be learnt again as they were. */
void si_carrier_drop_window(si_carrier *carrier);

/* The next frame does not follow the last one. */
void si_carrier_interrupt(si_carrier *carrier);

/* Turns back the targets of the frames that were pushed last. */
void si_carrier_remove(si_carrier *carrier, unsigned at, unsigned count);

/* Turns out[count][m] on again. */
void si_carrier_restore(const si_carrier *carrier, unsigned at, unsigned count, double *out);

/* Adds frames to the window. */
void si_carrier_keep(si_carrier *carrier, const si_source *source, size_t first, unsigned at,
                     unsigned count);

/* The most frames that may be processed before the next call to one of the two below. */
unsigned si_carrier_room(const si_carrier *carrier, unsigned at);

/* Within a block. A burst may begin with any phase, so there it is taken up after each tile, before
 * the engine takes it for a change of the channel. */
void si_carrier_align(si_carrier *carrier, unsigned at);

/* Moves on to the next block. The model has corrected the share `gain` of each error in this one.
 */
void si_carrier_advance(si_carrier *carrier, double gain);

/* Takes whole blocks through the history, the carrier and the engine again. If the engine is to
 * learn, it starts afresh, and otherwise it only predicts. */
typedef struct {
  void (*replay)(void *context, const double *frames, unsigned count, bool learns);
  void *context;
} si_replayer;

/* After si_carrier_advance(), for frames that were kept: looks at the window, if that is due. */
void si_carrier_review(si_carrier *carrier, const si_replayer *replayer);

/* Cycles a frame. */
double si_carrier_frequency(const si_carrier *carrier, unsigned at);

/* The standard error of phi, which is 0 if there is no offset. */
static inline double si_carrier_phase_error(const si_carrier *carrier) {
  return sqrt(si_lesser(carrier->loop.covariance[SI_PHASE][SI_PHASE], 1));
}

/* Makes phi 0 at this place, for a model that has taken it up. */
void si_carrier_zero_phase(si_carrier *carrier, unsigned at);
