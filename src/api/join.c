/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "api/join.h"

#include "api/process.h"
#include "api/state.h"

#include <string.h>

/* An error above this many noise deviations is a misfit. Normal noise gives 1 in 16,000. */
#define MISFIT_DEVIATIONS 4
/* The same for data without noise, as a share of the target's peak. */
#define MISFIT_ROUNDING 1e-9

enum {
  /* A false history shows in the first frame above all. After it, one in this many may be an
   * outlier. */
  FRAMES_PER_OUTLIER = 8,
  /* A log that is rounded may repeat one row by chance. */
  SHORTEST_REPEAT = 2,
  /* These bound the work where a long delay makes the history deep. */
  MOST_SHORT_REPEATS = 256,
  LONGEST_PREVIEW = 2 * SYSIDENT_MAX_REGRESSORS,
};

void si_join_place(sysident *ident, si_arena *arena) {
  const si_history *history = &ident->history;
  si_join *join = &ident->join;
  const bool has_history = ident->job.start.state.data && !ident->class->resumes_without_history;
  join->length = has_history && history->depth ? si_history_kept(history) : 0;
  join->frames =
      si_arena_take(arena, (uint64_t)join->length * ident->layout.channels, sizeof(double));
  join->errors =
      si_arena_take(arena, (uint64_t)join->length * history->shape.targets, sizeof(double));
}

void si_join_begin(sysident *ident) {
  ident->resumed = si_state_load(ident);
  if (!ident->resumed)
    ident->join.length = 0;
  else if (ident->join.length)
    si_interrupt(ident);
}

static si_source kept_from(const sysident *ident, size_t first) {
  const double *frames = ident->join.frames + first * ident->layout.channels;
  return (si_source){frames, frames, ident->layout.channels};
}

/* How many of the first frames repeat the stored ones. A steady signal matches at many lengths, so
 * the likeliest comes first: the depth, which is what a model needs as history. */
static unsigned repeated_frames(const sysident *ident) {
  const unsigned depth = ident->history.depth, count = ident->join.count;
  const si_source kept = kept_from(ident, 0);
  for (unsigned length = depth; length <= count; length++)
    if (si_history_ends_with(&ident->history, &kept, length))
      return length;
  for (unsigned length = si_min(si_min(depth - 1, count), MOST_SHORT_REPEATS);
       length >= SHORTEST_REPEAT; length--)
    if (si_history_ends_with(&ident->history, &kept, length))
      return length;
  return 0;
}

static bool is_misfit(const sysident *ident, const double *errors) {
  const sysident_model *start = &ident->job.start;
  for (size_t o = 0; o < start->targets; o++) {
    double bound = MISFIT_ROUNDING * sqrt(ident->levels[o].peak);
    for (size_t mode = 0; start->noise && mode < start->modes; mode++)
      bound = fmax(bound, MISFIT_DEVIATIONS * start->noise[mode * start->targets + o]);
    if (fabs(errors[o]) > bound)
      return true;
  }
  return false;
}

/* Judges the replayed frames that reach back into the stored history. */
static bool stored_history_predicts(const sysident *ident) {
  const si_join *join = &ident->join;
  unsigned judged = 0, misfits = 0;
  for (size_t k = 0; k < si_min(join->count, ident->history.depth); k++) {
    const double *errors = join->errors + k * ident->history.shape.targets;
    if (isnan(errors[0]))
      continue;
    misfits += is_misfit(ident, errors);
    if (judged++ == 0 && misfits)
      return false;
  }
  return misfits <= judged / FRAMES_PER_OUTLIER;
}

static void replay_apart(sysident *ident) {
  si_join *join = &ident->join;
  si_state_load(ident);
  si_interrupt(ident);
  const si_source kept = kept_from(ident, 0);
  si_replay(ident, &kept, join->count, join->errors);
  join->joined = false;
}

static void decide(sysident *ident) {
  si_join *join = &ident->join;
  if (join->length == 0 || join->count == 0 || join->joined || !ident->params.adapt)
    return;
  si_state_load(ident);
  const unsigned repeated = repeated_frames(ident);
  const si_source fresh = kept_from(ident, repeated);
  si_replay(ident, &fresh, join->count - repeated, join->errors);
  join->joined = repeated || stored_history_predicts(ident);
  if (!join->joined)
    replay_apart(ident);
}

size_t si_join_process(sysident *ident, const si_source *source, size_t count, double *out) {
  si_join *join = &ident->join;
  if (join->length == 0 || count == 0)
    return 0;
  if (join->joined)
    replay_apart(ident);
  const unsigned channels = ident->layout.channels;
  const size_t taken = count < join->length - join->count ? count : join->length - join->count;
  si_source_copy(source, channels, 0, taken, join->frames + (size_t)join->count * channels);
  join->count += taken;
  si_process(ident, source, 0, taken, out);
  if (join->count == join->length)
    si_join_conclude(ident);
  return taken;
}

void si_join_preview(sysident *ident) {
  if (ident->join.count <= LONGEST_PREVIEW)
    decide(ident);
}

void si_join_conclude(sysident *ident) {
  decide(ident);
  ident->join.length = 0;
}

void si_join_accept(sysident *ident) {
  if (ident->join.length == 0 || ident->join.count > 0)
    return;
  si_state_load(ident);
  ident->join.length = 0;
}
