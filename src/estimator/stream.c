/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "estimator/stream.h"

#include "rls/update.h"

void si_stream_place(si_stream *stream, bool prune, const si_shape *shape, const si_params *params,
                     const si_kernels *kernels, si_arena *arena) {
  const size_t m = shape->targets;
  *stream = (si_stream){0};
  si_estimator_place(&stream->estimator, prune, shape, params, kernels, arena);
  stream->estimator.rls.screen.is_on = true;
  si_preview_place(&stream->preview, m, shape->padded, arena);
  stream->row = si_arena_take(arena, shape->padded, sizeof(double));
  stream->targets = si_arena_take(arena, m, sizeof(double));
  stream->errors = si_arena_take(arena, m, sizeof(double));
  stream->tile_errors = si_arena_take(arena, m * SI_ERROR_STRIDE, sizeof(double));
}

void si_stream_reset(si_stream *stream, const si_start *start) {
  stream->estimator.rls.updates += stream->held.count;
  stream->estimator.clock += stream->held.count;
  stream->held.count = stream->unbroken = 0;
  si_estimator_reset(&stream->estimator, start);
}

static void gather(si_stream *stream, const double *frame) {
  const si_rls *rls = &stream->estimator.rls;
  rls->kernels->gather(rls->shape, frame, stream->row, stream->targets);
}

static void write_row_errors(const si_stream *stream, double *errors) {
  for (size_t o = 0; o < stream->estimator.rls.shape->targets; o++)
    errors[o * SI_ERROR_STRIDE] = stream->errors[o];
}

static void predict_block(const si_estimator *estimator, si_block block, double *errors) {
  estimator->rls.kernels->block_errors(estimator->rls.shape, si_estimator_coefficients(estimator),
                                       block, errors);
}

static void learn_one_by_one(si_stream *stream, si_block block, double *errors) {
  si_estimator *estimator = &stream->estimator;
  for (size_t k = 0; k < block.count; k++) {
    gather(stream, block.base + k);
    si_estimator_predict(estimator, stream->row, stream->targets, stream->errors);
    write_row_errors(stream, errors + k);
    if (!si_rls_skips_dropout(&estimator->rls, block.base + k, stream->row, stream->errors))
      estimator->learner->learn_row(estimator->wrapper, &estimator->rls, stream->row,
                                    stream->targets, stream->errors);
  }
}

/* Predicts the frames together, and pays for P only where one of them is selected. */
static void learn_selected(si_stream *stream, si_block block, double threshold, double *errors) {
  si_estimator *estimator = &stream->estimator;
  predict_block(estimator, block, errors);
  for (unsigned k = 0; k < block.count; k++) {
    if (si_squared_norm(errors + k, SI_ERROR_STRIDE, estimator->rls.shape->targets) > threshold) {
      learn_one_by_one(stream, si_block_part(block, k, 1), errors + k);
      predict_block(estimator, si_block_part(block, k + 1, block.count - k - 1), errors + k + 1);
    } else {
      si_rls_pass_over(&estimator->rls, errors + k, SI_ERROR_STRIDE);
    }
  }
}

/* Puts out the errors of the tile's frame k, which is in hand. */
static void finish_preview(si_stream *stream, size_t k, double variance, double *errors) {
  const si_estimator *estimator = &stream->estimator;
  if (estimator->learner->preview)
    estimator->learner->preview(estimator->wrapper, k == 0, stream->row, stream->targets, variance,
                                stream->errors);
  write_row_errors(stream, errors + k);
}

/* Previews those frames of an unfinished tile that are not held yet. False if one is not
 * block-safe. */
static bool preview(si_stream *stream, si_block tile, double *errors) {
  const si_rls *rls = &stream->estimator.rls;
  const si_weights weights = si_rls_weights(rls);
  if (stream->held.count == 0)
    si_preview_begin(&stream->preview, rls->shape, &rls->p.matrix, rls->coefficients, rls->p.decay);
  for (size_t k = stream->held.count; k < tile.count; k++) {
    gather(stream, tile.base + k);
    const double variance =
        si_preview_step(&stream->preview, rls->shape, &weights, si_rls_forgetting(rls)->lambda,
                        stream->row, stream->targets, stream->errors);
    if (variance == 0)
      return false;
    finish_preview(stream, k, variance, errors);
  }
  return true;
}

/* Where rounding decides what is block-safe, only the block kernel itself can tell. No frame's
 * result depends on the frames after it, so it can be asked before they have come. */
static bool dry_run(si_stream *stream, si_block tile, double *errors) {
  si_rls *rls = &stream->estimator.rls;
  const unsigned safe = si_rls_dry_run(rls, tile);
  const si_innovations *innovations = &rls->innovations;
  for (size_t k = 0, at = innovations->count; k < tile.count; k++, at++) {
    gather(stream, tile.base + k);
    for (size_t o = 0; o < rls->shape->targets; o++)
      stream->errors[o] = innovations->errors[o * SI_ERROR_STRIDE + at];
    finish_preview(stream, k, innovations->variance[at] / innovations->decay[at], errors);
  }
  return safe >= tile.count;
}

/* Holds back an unfinished tile, unless it already shows that the block kernel will refuse it. */
static bool hold(si_stream *stream, si_block tile, double *errors) {
  if (!si_screen_passes_rest(&stream->estimator.rls.screen, tile, stream->held.count))
    return false;
  stream->dry_runs &= stream->held.count > 0;
  stream->dry_runs = stream->dry_runs || !preview(stream, tile, errors);
  stream->held = tile;
  return !stream->dry_runs || dry_run(stream, tile, errors);
}

/* Whether the block kernel could take the tile that these frames begin. */
static bool begins_a_tile(const si_estimator *estimator, si_block frames, unsigned room) {
  const si_block tile = si_block_part(frames, 0, si_min(frames.count, SI_TILE));
  return estimator->clock % SI_TILE == 0 && room >= SI_TILE &&
         estimator->learner->takes_tile(&estimator->rls, tile);
}

/* Learns frames one by one, to the end of their tile at most. Returns how many. */
static unsigned learn_loose(si_stream *stream, si_block frames, double *errors) {
  const double threshold = si_rls_threshold(&stream->estimator.rls);
  frames.count = si_min(frames.count, SI_TILE - stream->estimator.clock % SI_TILE);
  if (threshold >= 0)
    learn_selected(stream, frames, threshold, errors);
  else
    learn_one_by_one(stream, frames, errors);
  return frames.count;
}

/* Counts frames that end at `end`. */
static void advance(si_stream *stream, const double *end, unsigned frames) {
  const si_observer *observer = &stream->observer;
  if (!si_estimator_advance(&stream->estimator, frames) || !observer->epoch_ended)
    return;
  const unsigned count = si_min(stream->unbroken, stream->estimator.rls.epoch_frames);
  observer->epoch_ended(observer->context, (si_block){end - count, count});
}

/* Deals with the first of the frames, up to the end of the epoch at most. Returns how many. */
static unsigned learn_some(si_stream *stream, si_block frames, bool may_hold, double *errors) {
  si_estimator *estimator = &stream->estimator;
  const unsigned room = si_estimator_room(estimator);
  const bool tiled = begins_a_tile(estimator, frames, room);
  frames.count = si_min(frames.count, room);
  if (tiled && frames.count < SI_TILE && may_hold && hold(stream, frames, errors))
    return frames.count;
  stream->held.count = 0;
  const unsigned before = estimator->rls.innovations.count;
  const si_block tiles = si_block_part(frames, 0, tiled ? frames.count / SI_TILE * SI_TILE : 0);
  const unsigned learnt =
      tiles.count
          ? estimator->learner->learn_tiles(estimator->wrapper, &estimator->rls, tiles, errors)
          : 0;
  frames.count = learnt ? learnt : learn_loose(stream, frames, errors);
  si_powers_observe_block(&estimator->rls.antiwindup.powers, frames, estimator->clock);
  if (stream->observer.learnt)
    stream->observer.learnt(stream->observer.context, frames,
                            estimator->rls.innovations.count != before + frames.count);
  stream->unbroken = si_min(stream->unbroken + frames.count, SI_BLOCK);
  advance(stream, frames.base + frames.count, frames.count);
  return frames.count;
}

unsigned si_stream_learn(si_stream *stream, si_block frames) {
  return learn_some(stream, frames, false, stream->tile_errors);
}

static void learn_all(si_stream *stream, si_block block, bool may_hold, double *errors) {
  for (unsigned done = 0; done < block.count;)
    done +=
        learn_some(stream, si_block_part(block, done, block.count - done), may_hold, errors + done);
}

void si_stream_settle(si_stream *stream) {
  learn_all(stream, stream->held, false, stream->tile_errors);
}

static void predict_all(si_stream *stream, si_block block, double *errors) {
  const si_estimator *estimator = &stream->estimator;
  stream->unbroken = 0;
  for (unsigned done = 0; done < block.count;) {
    const unsigned room = si_estimator_room(estimator);
    const si_block part = si_block_part(block, done, si_min(block.count - done, room));
    predict_block(estimator, part, errors + done);
    advance(stream, part.base, part.count);
    done += part.count;
  }
}

void si_stream_process(si_stream *stream, si_block block, bool learn, double *errors) {
  const si_rls *rls = &stream->estimator.rls;
  const unsigned held = stream->held.count;
  /* The history may have moved since they were held. */
  stream->held.base = block.base - held;
  if (!learn || !rls->params->adapt) {
    si_stream_settle(stream);
    predict_all(stream, block, errors);
  } else if (held) {
    learn_all(stream, (si_block){block.base - held, held + block.count}, true, stream->tile_errors);
    si_copy_errors(rls->shape->targets, errors, stream->tile_errors + held, block.count);
  } else {
    learn_all(stream, block, true, errors);
  }
}
