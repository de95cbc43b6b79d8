/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Follows a plant that changes: abruptly with a rival fit, and slowly with a shorter memory.
 *
 * While the errors are raised, a rival is fitted to the frames since they rose. Outliers and double
 * talk leave it no better than the model. If its a priori errors are a quarter of the model's, the
 * model gives those frames their full weight, since it may only have refused a new band. If the
 * rival stays that far ahead, the plant has changed. Under a memory that the data choose, the rival
 * then takes over. Under a given memory nothing is forgotten. The ratio is refit/supervisor.h's.
 *
 * The first n frames are learnt as if silence came before them, since a sweep's lowest octaves are
 * nowhere else. A rival that starts after them takes over if that was wrong.
 *
 * The memory starts without limit. If the errors keep lying where the taps have lately been going,
 * the model lags, and the memory is halved. If they lie against it, the memory is doubled. */
#pragma once

#include "long/glitches.h"
#include "long/interference.h"

typedef struct {
  si_workspace *work;
  si_fit fits[2];
  si_fit *model, *rival;
  si_interference interference;
  si_glitches glitches;
  bool has_rival;
  bool wants_rival; /* errors have risen, and no rival has started since */
  bool tests_start; /* the rival is the one that leaves out the first frames */
  bool
      follows_burst; /* or the one that leaves out a burst that the model was too young to notice */
  uint64_t raised_at;                /* the last frame at which the errors were raised */
  uint64_t muted;                    /* frames in a row of digital silence in a target */
  uint64_t ignored;                  /* frames in a row in which the model ignored its input */
  double heard[SI_MOST_LONG_INPUTS]; /* the model's energy of each input, a block ago */
  double loudness, blocks; /* the sum of the targets' power over the blocks, and their count */
  uint64_t changed_at;     /* the last at which a rival won */
  size_t trusted_blocks;   /* since the rival first won, pauses left out */
  double *lead;            /* [target]: the recent mean of log(model's error power / rival's) */
  double memory;           /* frames; infinite for all */
  double alignment, aligned_blocks; /* a sum, and its count */
  double noise;                     /* its logarithm, when that sum began */
  uint64_t end;                     /* of the block in hand */
  uint64_t changes, outliers;       /* never reset */
} si_tracker;

void si_tracker_place(si_tracker *tracker, si_workspace *work, si_arena *arena);

/* Returns to the job's start at frame `first`. Frames before `whole` lack history. */
void si_tracker_reset(si_tracker *tracker, uint64_t first, uint64_t whole);

/* An input at this frame outweighs all the others: a click of the probe, or a glitch. Adds the
 * tasks that start a rival after it, which takes over if it was a glitch. */
void si_tracker_doubt(si_tracker *tracker, uint64_t frame);

/* Adds the tasks that learn the block that ends here. Returns the number of fits that take part. */
unsigned si_tracker_learn(si_tracker *tracker, uint64_t end);

double si_tracker_lambda(const si_tracker *tracker);

/* The fit that predicts best. */
const si_fit *si_tracker_best(const si_tracker *tracker);

/* Solves a copy of the right fit for the frames up to `end`. The agenda must be empty. */
void si_tracker_read(si_tracker *tracker, si_fit *reading, uint64_t end);
