/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Judges a stream's frames again, where the weights could not know better at the time.
 *
 * After a start. A weight needs a model and a scale, and the first frames meet neither. So at 3n,
 * 6n, 12n ... frames, up to a window, the residuals are asked whether the weights were right. If
 * not, the frames are fitted again (refit.h), and that fit takes over.
 *
 * A change of plant. A rival model is fitted to the frames that speak against the model
 * (suspects.h). It is held still and scored on the frames that follow, in spans that double.
 * Outliers and double talk leave it no better than the model. If its errors are a quarter of the
 * model's, the plant has changed. Under a memory that the data choose, the rival then takes over,
 * as a new start. Under a given memory nothing is forgotten, and the large errors only get their
 * full weight. With lambda = 1 the change is only counted. */
#pragma once

#include "refit/refit.h"
#include "refit/suspects.h"

typedef enum {
  SI_WATCHING,
  SI_RIVAL_PENDING, /* frames are being gathered for its first fit */
  SI_RIVAL_FITTING,
  SI_RIVAL_HELD,
  SI_REFITTING,
  SI_CATCHING_UP, /* the fit that will take over is learning the latest frames */
} si_activity;

typedef struct {
  si_stream *live;
  si_start origin;
  si_store store;
  si_refit refit;
  si_suspects suspects;
  unsigned activity;    /* an si_activity */
  bool starting;        /* the store has every frame since the start */
  bool from_origin;     /* that start was the stream's, and no change of plant */
  unsigned jumps;       /* of the model, when the store's weights were last its own */
  bool joined;          /* the store ends with the latest frame */
  unsigned refit_due;   /* frames since the start */
  unsigned rose_at;     /* the place of the rival's first frame */
  unsigned verdict_due; /* a place */
  double lambda;        /* of the memory, before the errors rose */
  double *scales;       /* [m]: of the model's errors, at the last verdict */
  double *compromise;   /* least squares on all frames: [m][padded] */
  uint64_t changes;
} si_supervisor;

/* Becomes the stream's observer. Both must stay where they are. */
void si_supervisor_place(si_supervisor *supervisor, si_stream *live, si_arena *arena);

/* After the stream's own reset, from the same start. */
void si_supervisor_reset(si_supervisor *supervisor, const si_start *start);

void si_supervisor_archive(si_supervisor *supervisor, si_archive *archive);
