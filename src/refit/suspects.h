/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Chooses the frames that speak against a model, and that a rival is fitted to (supervisor.h).
 *
 * Mostly they are those whose errors have risen. A probe of clicks or edges raises no scale, since
 * most of its frames are silent: there they are outliers that hold all of the input's energy. And a
 * model can be wrong with no rise at all, after a change in double talk or a burst in the input. */
#pragma once

#include "rls/rls.h"

typedef struct {
  bool had_outliers;          /* the epoch before this one */
  unsigned stuck_frames;      /* in a row, with raised errors and a target that keeps one value */
  unsigned unweighted_frames; /* since the last rival, in epochs whose frames all lost weight */
} si_suspects;

void si_suspects_archive(si_suspects *suspects, const si_rls *model, si_archive *archive);

/* Before and after the questions about an epoch, which ends with these frames. */
void si_suspects_begin_epoch(si_suspects *suspects, const si_rls *model, si_block frames);
void si_suspects_end_epoch(si_suspects *suspects, const si_rls *model, bool rival_ended);

/* `starting` says that the model's first frames are still being judged. */
si_block si_suspect_frames(const si_suspects *suspects, const si_rls *model, si_block frames,
                           bool has_rival, bool starting);

/* Whether the model may be wrong although its errors have not risen of late. */
bool si_model_is_in_doubt(const si_suspects *suspects, const si_rls *model, si_block frames);

/* Whether the epoch speaks for the model. Silence does not. */
bool si_model_fits(const si_rls *model);
