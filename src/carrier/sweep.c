/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "carrier/sweep.h"

#include "kernels/shape.h"

/* Steps in a block, in radians a frame. The first, over the taps, is one that resolves a new band
 * in 32,768 frames: anything slower is a drifting tone. The second crosses the whole band in 4096
 * frames: faster chirps are mostly preambles. */
#define SLOWEST (SI_TWO_PI * SI_BLOCK / 32768)
#define FASTEST (SI_TWO_PI * SI_BLOCK / 4096)
/* Of the blocks, which leaves some for an onset and for the echoes after the end. */
#define LEAST_SHARE 0.8
/* Blocks, after which other inputs are no longer watched. */
#define LONGEST_ONSET 64
/* An echo beyond the taps leaves less than this share of the energy. An offset leaves nearly all.
 */
#define LARGEST_MISFIT 0.8

void si_sweep_step(si_sweep *sweep, si_phasor latest, si_phasor before, unsigned taps) {
  if (!si_sweep_is_on(sweep) && sweep->steps + LONGEST_ONSET < sweep->blocks)
    return;
  const si_phasor turn = si_times_conjugate(latest, before);
  const si_phasor change = si_times_conjugate(turn, sweep->turn);
  const double size = fabs(change.im);
  const bool creeps = size * taps > SLOWEST * change.re && size < FASTEST * change.re;
  const bool is_silent = turn.re == 0 && turn.im == 0;
  sweep->blocks += sweep->blocks > 0 || sweep->turn.re != 0 || sweep->turn.im != 0;
  sweep->turn = turn;
  if (is_silent)
    return;
  if (!creeps || change.im * sweep->travel < 0 || fabs(sweep->travel) > SI_TWO_PI)
    sweep->travel = sweep->steps = 0;
  sweep->travel += creeps ? change.im / change.re : 0;
  sweep->steps += creeps;
}

void si_sweep_judge(si_sweep *sweep, si_phase_error error) {
  /* More than a reversed phase leaves is a young model's wild guess at a new band. */
  if (!si_phase_error_counts(error) || error.misfit > 4 * error.received)
    return;
  sweep->received += error.received;
  sweep->misfit += si_lesser(error.misfit, error.received);
  if (sweep->blocks > LONGEST_ONSET && sweep->misfit > LARGEST_MISFIT * sweep->received)
    sweep->steps = 0;
}

bool si_sweep_is_on(const si_sweep *sweep) {
  return sweep->steps > LEAST_SHARE * sweep->blocks;
}
