/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "carrier/carrier.h"

/* The place in a block that the loop's state is for. */
#define MIDDLE ((SI_BLOCK - 1) / 2.0)
/* A frequency that differs from the window's first by this many deviations is a better one. */
#define SIGNIFICANT 4.0
/* A stored frequency is taken as good to a radian in this many blocks. */
#define STORED_BLOCKS 32.0

enum {
  FIRST_DUE = 2 * SI_BLOCK,
  /* The search needs these frames, and more at a low SNR. With fewer, it takes the onset of the
   * response to a sweep for an offset. */
  SEARCH_PER_TAP = 4,
  WINDOW_PER_TAP = 16,
  SHORTEST_WINDOW = 1024,
  /* A search of this many takes 20 ms, and finds a response whose energy lies within them. */
  LONGEST_WINDOW = 16384,
  /* A larger model is too slow to turn with the carrier, and leaves that to the loop. */
  MOST_REFINED = 64,
  MOST_ROUNDS = 4,
  CONVINCING_BLOCKS = 4,
};

static unsigned lead_of(const si_carrier *carrier) {
  return si_carrier_search_lead(carrier->history->layout);
}

static unsigned capacity_of(const si_carrier *carrier) {
  return si_round_up(lead_of(carrier), SI_BLOCK) + carrier->search.most;
}

void si_carrier_place(si_carrier *carrier, si_history *history, si_arena *arena) {
  const sysident_layout *layout = history->layout;
  unsigned most = SHORTEST_WINDOW;
  while (most < LONGEST_WINDOW && most < WINDOW_PER_TAP * si_unknowns(&history->shape))
    most *= 2;
  *carrier = (si_carrier){.history = history};
  si_phase_detector_place(&carrier->detector, &history->shape, layout->inputs.count,
                          history->kernels, arena);
  si_carrier_search_place(&carrier->search, layout, most, arena);
  carrier->window.frames =
      si_arena_take(arena, (uint64_t)capacity_of(carrier) * layout->channels, sizeof(double));
}

static si_phasor phasor_at(double angle) {
  return (si_phasor){cos(angle), sin(angle)};
}

static double phase_at(const si_carrier *carrier, unsigned at) {
  const double *state = carrier->loop.state;
  return carrier->nudge + state[SI_PHASE] + state[SI_FREQUENCY] * (at - MIDDLE) / SI_BLOCK;
}

/* By doubling, so that no product waits long for another. */
static void fill_turns(si_carrier *carrier) {
  si_phasor step = phasor_at(carrier->loop.state[SI_FREQUENCY] / SI_BLOCK);
  carrier->turns[0] = phasor_at(phase_at(carrier, 0));
  for (size_t done = 1; done < SI_BLOCK; done *= 2, step = si_times(step, step))
    for (size_t k = 0; k < done; k++)
      carrier->turns[done + k] = si_times(carrier->turns[k], step);
}

void si_carrier_zero_phase(si_carrier *carrier, unsigned at) {
  carrier->loop.state[SI_PHASE] -= phase_at(carrier, at);
  fill_turns(carrier);
}

static void begin_window(si_carrier *carrier) {
  carrier->window = (si_carrier_window){.frames = carrier->window.frames,
                                        .due = FIRST_DUE,
                                        .is_first = !carrier->has_model,
                                        .frequency = carrier->loop.state[SI_FREQUENCY]};
}

void si_carrier_reset(si_carrier *carrier, double frequency, bool has_model, unsigned at) {
  carrier->loop = (si_phase_loop){0};
  carrier->bursts = (si_bursts){0};
  carrier->nudge = 0;
  carrier->sweep = (si_sweep){0};
  carrier->is_locked = false;
  carrier->fitted = 0;
  if (frequency != 0)
    si_phase_loop_start(&carrier->loop, SI_TWO_PI * SI_BLOCK * frequency, STORED_BLOCKS);
  si_carrier_zero_phase(carrier, at);
  si_phase_detector_reset(&carrier->detector);
  carrier->has_model = has_model;
  begin_window(carrier);
  carrier->window.is_first = true;
}

/* The window is not stored, so the stored frames are never learnt afresh. */
void si_carrier_archive(si_carrier *carrier, si_archive *archive) {
  SI_ARCHIVE_STRUCT(archive, &carrier->loop);
  SI_ARCHIVE_STRUCT(archive, &carrier->bursts);
  SI_ARCHIVE_STRUCT(archive, &carrier->sweep);
  si_archive_real(archive, &carrier->nudge);
  si_phase_detector_archive(&carrier->detector, archive);
  if (!si_archive_loads(archive))
    return;
  carrier->has_model = true;
  begin_window(carrier);
  fill_turns(carrier);
}

void si_carrier_drop_window(si_carrier *carrier) {
  if (carrier->window.count > 0)
    begin_window(carrier);
}

void si_carrier_interrupt(si_carrier *carrier) {
  si_phase_detector_reset(&carrier->detector);
  si_phase_loop_lose_phase(&carrier->loop);
  si_carrier_drop_window(carrier);
}

static bool is_turning(const si_carrier *carrier) {
  return si_phase_loop_is_running(&carrier->loop) || carrier->nudge != 0;
}

void si_carrier_remove(si_carrier *carrier, unsigned at, unsigned count) {
  const si_history *history = carrier->history;
  const si_phasor *turns = carrier->turns + at;
  double *frames = history->values + history->position - count;
  for (size_t o = 0; o < history->shape.targets && is_turning(carrier); o += 2) {
    double *restrict re = frames + history->target_at[o];
    double *restrict im = frames + history->target_at[o + 1];
    for (size_t k = 0; k < count; k++) {
      const si_phasor y =
          si_times((si_phasor){re[k], im[k]}, (si_phasor){turns[k].re, -turns[k].im});
      re[k] = y.re;
      im[k] = y.im;
    }
  }
}

void si_carrier_restore(const si_carrier *carrier, unsigned at, unsigned count, double *out) {
  const size_t m = carrier->history->shape.targets;
  for (size_t o = 0; o < m && is_turning(carrier); o += 2) {
    for (size_t k = 0; k < count; k++) {
      double *value = out + k * m + o;
      const si_phasor turned = si_times((si_phasor){value[0], value[1]}, carrier->turns[at + k]);
      value[0] = turned.re;
      value[1] = turned.im;
    }
  }
}

void si_carrier_keep(si_carrier *carrier, const si_source *source, size_t first, unsigned at,
                     unsigned count) {
  si_carrier_window *window = &carrier->window;
  const unsigned channels = carrier->history->layout->channels;
  if (window->count % SI_BLOCK != at)
    return;
  si_source_copy(source, channels, first, count, window->frames + (size_t)window->count * channels);
  window->count += count;
}

unsigned si_carrier_room(const si_carrier *carrier, unsigned at) {
  return si_bursts_expect_onset(&carrier->bursts) ? SI_TILE - at % SI_TILE : SI_BLOCK - at;
}

void si_carrier_align(si_carrier *carrier, unsigned at) {
  if (at % SI_TILE || !si_bursts_expect_onset(&carrier->bursts))
    return;
  const si_phase_error error = si_phase_detector_peek(&carrier->detector);
  if (!si_bursts_hear(&carrier->bursts, error) ||
      error.phase * error.phase * error.precision < SIGNIFICANT * SIGNIFICANT)
    return;
  carrier->nudge += error.phase;
  si_phase_detector_turn(&carrier->detector, error.phase);
  fill_turns(carrier);
}

/* The model's own error is as large as that share of the noise. On a narrow band, as in a chirp, it
 * has one phase through the block, and does not average out. */
void si_carrier_advance(si_carrier *carrier, double gain) {
  si_phase_error error =
      si_phase_detector_take(&carrier->detector, si_bursts_want_slope(&carrier->bursts));
  const bool was_turning = is_turning(carrier);
  const double absorbed = SI_BLOCK * gain / si_unknowns(&carrier->history->shape);
  error.slope += absorbed * error.phase; /* the model's own turning hides that much */
  error.phase = si_wrapped(error.phase + carrier->nudge);
  carrier->nudge = 0;
  error.slope_precision /= 1 + SI_BLOCK * gain;
  si_sweep_judge(&carrier->sweep, error);
  error.precision = si_sweep_is_on(&carrier->sweep) ? 0 : error.precision / (1 + SI_BLOCK * gain);
  const bool paused = si_bursts_step(&carrier->bursts, &carrier->loop, error, absorbed);
  carrier->window.measured += !paused && si_phase_error_counts(error);
  carrier->window.blocks += !paused;
  carrier->window.has_gap |= paused;
  if (was_turning || is_turning(carrier))
    fill_turns(carrier);
}

/* Gives the loop a frequency from the window, if the one that it has is clearly wrong. */
static bool acquire(si_carrier *carrier) {
  const si_carrier_window *window = &carrier->window;
  double frequency = carrier->loop.state[SI_FREQUENCY] / SI_BLOCK;
  if (!si_carrier_search_run(&carrier->search, window->frames, window->due, &frequency))
    return false;
  si_phase_loop_start(&carrier->loop, frequency * SI_BLOCK,
                      window->has_gap ? 1 : (double)window->due / SI_BLOCK);
  carrier->bursts.slope = (si_mean){0};
  fill_turns(carrier);
  return true;
}

static void go_back(si_carrier *carrier) {
  si_phase_loop_rewind(&carrier->loop, (double)carrier->window.count / SI_BLOCK);
  si_phase_detector_reset(&carrier->detector);
  carrier->bursts = (si_bursts){0};
  carrier->window.frequency = carrier->loop.state[SI_FREQUENCY];
  fill_turns(carrier);
}

/* With the model held still, all of the turning is the loop's to find. Returns whether the
 * window was begun with clearly another frequency. */
static bool finds_other(si_carrier *carrier, const si_replayer *replayer) {
  const si_carrier_window *window = &carrier->window;
  si_phase_loop_start(&carrier->loop, window->frequency, 1);
  carrier->bursts = (si_bursts){0};
  fill_turns(carrier);
  replayer->replay(replayer->context, window->frames, window->count, false);
  si_phase_loop first = carrier->loop;
  si_phase_loop_rewind(&first, (double)window->count / SI_BLOCK);
  const double change = first.state[SI_FREQUENCY] - window->frequency;
  return change * change > SIGNIFICANT * SIGNIFICANT * first.covariance[SI_FREQUENCY][SI_FREQUENCY];
}

/* Leaves the loop with that frequency, if there is one. */
static bool refine(si_carrier *carrier, const si_replayer *replayer) {
  const si_phase_loop before = carrier->loop;
  const si_bursts bursts = carrier->bursts;
  if (finds_other(carrier, replayer))
    return true;
  carrier->bursts = bursts;
  carrier->loop = before;
  fill_turns(carrier);
  return false;
}

static void learn_afresh(si_carrier *carrier, const si_replayer *replayer) {
  go_back(carrier);
  replayer->replay(replayer->context, carrier->window.frames, carrier->window.count, true);
}

/* A single tap has no shape for an offset to pass for. */
static void watch_for_sweep(si_carrier *carrier) {
  const si_history *history = carrier->history;
  if (history->layout->taps < 2)
    return;
  const double *x = si_history_latest(history).base;
  const ptrdiff_t *at = history->shape.term_at;
  si_sweep_step(&carrier->sweep, (si_phasor){x[at[0]], x[at[1]]}, (si_phasor){x[at[2]], x[at[3]]},
                history->layout->taps);
}

void si_carrier_review(si_carrier *carrier, const si_replayer *replayer) {
  si_carrier_window *window = &carrier->window;
  watch_for_sweep(carrier);
  if (!si_history_is_excited(carrier->history))
    begin_window(carrier);
  if (window->count < lead_of(carrier) + window->due)
    return;
  if (window->blocks > 0)
    carrier->is_locked = 2 * window->measured > window->blocks;
  const bool locked = carrier->is_locked;
  carrier->fitted += window->measured;
  carrier->has_model |= carrier->fitted >= CONVINCING_BLOCKS;
  carrier->fitted *= locked;
  const bool is_ripe =
      window->due >= si_min(SEARCH_PER_TAP * carrier->history->layout->taps, carrier->search.most);
  const bool is_swept = si_sweep_is_on(&carrier->sweep);
  if (!locked && !is_swept && is_ripe && acquire(carrier) && window->is_first)
    learn_afresh(carrier, replayer);
  const bool refines =
      window->is_first && !is_swept && si_unknowns(&carrier->history->shape) <= MOST_REFINED;
  for (unsigned round = 0; refines && round < MOST_ROUNDS && refine(carrier, replayer); round++)
    learn_afresh(carrier, replayer);
  window->measured = window->blocks = 0;
  window->due *= 2;
  if (window->due > carrier->search.most)
    begin_window(carrier);
}

double si_carrier_frequency(const si_carrier *carrier, unsigned at) {
  const double *state = carrier->loop.state;
  return (state[SI_FREQUENCY] + state[SI_DRIFT] * (at - MIDDLE) / SI_BLOCK) /
         (SI_TWO_PI * SI_BLOCK);
}
