/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The parts of an identifier, for the files of this folder. */
#pragma once

#include "carrier/carrier.h"
#include "engine/engine.h"
#include "regressor/history.h"

typedef struct {
  double residual_energy, energy; /* since the levels were last taken */
  uint64_t frames;                /* in those sums */
  double peak;                    /* the largest square ever, measured from the origin */
} si_target_levels;

/* The first frames after a stored state; see join.h. */
typedef struct {
  unsigned length; /* frames that are held; 0 once the matter is settled */
  unsigned count;  /* so far */
  bool joined;     /* for now, the engine has taken them as going on from the stored ones */
  double *frames;  /* [length][channels] */
  double *errors;  /* [length][m] */
} si_join;

struct sysident {
  void *memory;
  sysident_layout layout;
  sysident_output output;
  bool missing_as_nan;
  si_params params;
  sysident_model start; /* as it was given */
  si_job job;
  si_history history;

  const si_engine_class *class;
  void *engine;
  si_model_buffers buffers;
  sysident_model model;
  double *errors;           /* [m][SI_ERROR_STRIDE] */
  si_target_levels *levels; /* [m] */
  uint64_t frames, skipped;
  bool had_whole_frame, was_frozen;
  unsigned phase; /* frames that the engine has seen, modulo SI_BLOCK */

  bool origins_open;         /* the first frame has set them, and the second has yet to come */
  bool resumed;              /* the start's state is in use */
  size_t engine_state_at;    /* where the engine's part of it begins */
  sysident_counts inherited; /* what the engine has counted that is not of this stream */
  si_join join;
  /* For a complex layout only. */
  si_carrier carrier;
  si_model_buffers real_buffers; /* that the engine reads out to */
  double *coherence;
  bool holds_model; /* while the carrier goes over frames again */

  bool replays; /* the frames in hand have had their output already */

  unsigned indices[]; /* behind the layout */
};
