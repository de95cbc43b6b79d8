/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "refit/suspects.h"

#include <string.h>

/* Outliers hold the input's energy if the other frames have less than this share of theirs. */
#define SILENT_SHARE 0.25
/* Windows between two rivals while all frames lose weight. Each costs about one. */
#define WINDOWS_BETWEEN_RIVALS 2

static unsigned window_of(const si_rls *model) {
  return si_window_frames(model->shape->terms);
}

void si_suspects_archive(si_suspects *suspects, const si_rls *model, si_archive *archive) {
  si_archive_flag(archive, &suspects->had_outliers);
  si_archive_count(archive, &suspects->stuck_frames, window_of(model));
  si_archive_count(archive, &suspects->unweighted_frames,
                   WINDOWS_BETWEEN_RIVALS * window_of(model));
}

static double input_energy(const si_rls *model, const double *frame) {
  const si_shape *shape = model->shape;
  double energy = 0;
  for (const si_run *run = shape->runs; run < shape->runs + shape->run_count - shape->constant;
       run++)
    energy += si_run_energy(model->kernels, shape, *run, (si_block){frame, 1});
  return energy;
}

/* The frames from the first outlier to the last, if the input was silent in the others. */
static si_block sparse_outliers(const si_rls *model, si_block frames) {
  const unsigned skipped = model->epoch_frames - frames.count;
  unsigned first = frames.count, end = 0;
  double spare = 0;
  for (unsigned k = 0; k < frames.count; k++) {
    if (!si_noise_was_outlier(&model->noise, skipped + k))
      continue;
    first = si_min(first, k);
    end = k + 1;
    spare += SILENT_SHARE * input_energy(model, frames.base + k);
  }
  for (unsigned k = 0; k < frames.count && spare > 0; k++)
    if (!si_noise_was_outlier(&model->noise, skipped + k))
      spare -= input_energy(model, frames.base + k);
  return spare > 0 ? si_block_part(frames, first, end - first) : si_block_part(frames, 0, 0);
}

static bool is_constant(const double *values, size_t count) {
  return memcmp(values, values + 1, (count - 1) * sizeof *values) == 0;
}

/* Whether a target keeps one value through these frames, as a dropout or a stuck sensor does. */
static bool is_stuck(const si_shape *shape, si_block frames) {
  for (unsigned o = 0; o < shape->targets && frames.count > 1; o += si_parts(shape))
    if (is_constant(frames.base + shape->target_at[o], frames.count) &&
        (!shape->is_complex || is_constant(frames.base + shape->target_at[o + 1], frames.count)))
      return true;
  return false;
}

void si_suspects_begin_epoch(si_suspects *suspects, const si_rls *model, si_block frames) {
  const bool stuck = model->noise.rise > SI_RAISED && is_stuck(model->shape, frames);
  suspects->stuck_frames =
      stuck ? si_min(suspects->stuck_frames + frames.count, window_of(model)) : 0;
}

void si_suspects_end_epoch(si_suspects *suspects, const si_rls *model, bool rival_ended) {
  suspects->had_outliers = model->noise.had_outliers;
  if (rival_ended)
    suspects->unweighted_frames = 0;
  else if (model->noise.base > 1)
    suspects->unweighted_frames = si_min(suspects->unweighted_frames + model->epoch_frames,
                                         WINDOWS_BETWEEN_RIVALS * window_of(model));
}

/* A burst of interference in the input, or a stuck target, says nothing of the plant unless it goes
 * on. */
static bool is_passing_fault(const si_suspects *suspects, const si_rls *model) {
  const double frames = si_greater(model->noise.glitch_frames, suspects->stuck_frames);
  return frames > 0 && 2 * frames < window_of(model);
}

/* A model that has found no response to a loud input takes no notice of a far fainter one. Yet the
 * loud one may have been interference, or glitches. */
static bool ignores_its_input(const si_rls *model, si_block frames) {
  return !model->screen.has_limits &&
         si_powers_outlast_inputs(&model->antiwindup.powers, &model->noise, frames);
}

/* A change during double talk raises the errors little, and they stay as high when the talk ends.
 * So frames that keep losing their weight get a rival from time to time. */
static bool stays_unweighted(const si_suspects *suspects, const si_rls *model) {
  return model->noise.base > 1 &&
         suspects->unweighted_frames == WINDOWS_BETWEEN_RIVALS * window_of(model);
}

bool si_model_is_in_doubt(const si_suspects *suspects, const si_rls *model, si_block frames) {
  const bool forgets = model->params->tunes_memory || model->params->forgetting.lambda < 1;
  return forgets && (stays_unweighted(suspects, model) || ignores_its_input(model, frames));
}

/* The first frames of a rise may be from before it. */
si_block si_suspect_frames(const si_suspects *suspects, const si_rls *model, si_block frames,
                           bool has_rival, bool starting) {
  if (is_passing_fault(suspects, model))
    return si_block_part(frames, 0, 0);
  if (model->noise.rise > SI_RAISED || si_model_is_in_doubt(suspects, model, frames)) {
    const unsigned count = has_rival ? frames.count : si_min(frames.count, SI_TILE);
    return si_block_part(frames, frames.count - count, count);
  }
  /* Outliers in epoch after epoch are no probe's, and are not worth the look. */
  const bool rare = !suspects->had_outliers || has_rival;
  return model->noise.had_outliers && rare && !starting ? sparse_outliers(model, frames)
                                                        : si_block_part(frames, 0, 0);
}

bool si_model_fits(const si_rls *model) {
  bool fits = false;
  for (unsigned o = 0; o < model->shape->targets; o++)
    fits |= model->antiwindup.powers.targets[o].epoch_power >
            SI_EXPLAINED * model->noise.targets[o].fast;
  return fits && !model->noise.had_outliers;
}
