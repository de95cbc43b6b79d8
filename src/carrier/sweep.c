/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "carrier/sweep.h"

#include "kernels/shape.h"

/* Steps in a block, in radians a frame. The first is above the rounding of a tone in single
 * precision. The second crosses the band in 4096 frames: faster chirps are mostly preambles. */
#define SLOWEST 1e-6
#define FASTEST (SI_TWO_PI * SI_BLOCK / 4096)
/* Of the blocks, which leaves some for an onset and for the echoes after the end. */
#define LEAST_SHARE 0.8
/* Blocks, after which other inputs are no longer watched. */
#define LONGEST_ONSET 64

void si_sweep_step(si_sweep *sweep, si_phasor latest, si_phasor before) {
  if (!si_sweep_is_on(sweep) && sweep->steps + LONGEST_ONSET < sweep->blocks)
    return;
  const si_phasor turn = si_times_conjugate(latest, before);
  const si_phasor change = si_times_conjugate(turn, sweep->turn);
  const double size = fabs(change.im);
  const bool creeps = size > SLOWEST * change.re && size < FASTEST * change.re;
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

bool si_sweep_is_on(const si_sweep *sweep) {
  return sweep->steps > LEAST_SHARE * sweep->blocks;
}
