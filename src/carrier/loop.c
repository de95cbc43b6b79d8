/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "carrier/loop.h"

#include "robust/noise.h"

#define PI 3.14159265358979323846

/* The random walk's variance as a share of the jitter. Without phase noise, the loop then corrects
 * half of each error, which adds 0.02 dB to the residual. */
#define WALK_SHARE (1.0 / 3)
/* A larger walk would follow the noise at a low SNR. */
#define LARGEST_WALK 0.01
#define JITTER_BLOCKS 16.0
/* The usual noise falls at once, and rises by this factor a block: 30 dB in 2300 frames. */
#define NOISE_GROWTH 1.1
/* An innovation of this many deviations is a jump of the phase, and counts as no more. */
#define JUMP 6.0
/* What an innovation after a gap has beyond this many deviations is averaged over so many gaps. */
#define USUAL 2.0
#define WANDER_GAPS 2.0
/* The test's allowance and limit, in deviations. Noise reaches it once in a million blocks. */
#define ALLOWANCE 0.25
#define DECISIVE 20.0

void si_phase_loop_start(si_phase_loop *loop, double frequency, double blocks) {
  *loop = (si_phase_loop){.state = {loop->state[SI_PHASE], frequency},
                          .covariance = {{PI * PI}, {0, 1 / (blocks * blocks)}}};
}

void si_phase_loop_lose_phase(si_phase_loop *loop) {
  if (si_phase_loop_is_running(loop))
    loop->covariance[SI_PHASE][SI_PHASE] += PI * PI;
}

void si_phase_loop_doubt_turns(si_phase_loop *loop) {
  double(*p)[SI_LOOP_ORDER] = loop->covariance;
  if (p[SI_PHASE][SI_PHASE] <= SI_COUNTABLE)
    return;
  for (int i = SI_FREQUENCY; i < SI_LOOP_ORDER; i++)
    p[SI_PHASE][i] = p[i][SI_PHASE] = 0;
  p[SI_PHASE][SI_PHASE] = PI * PI;
}

void si_phase_loop_rewind(si_phase_loop *loop, double blocks) {
  double(*p)[SI_LOOP_ORDER] = loop->covariance;
  const double drift = loop->state[SI_DRIFT], drift_variance = p[SI_DRIFT][SI_DRIFT];
  const double frequency = loop->state[SI_FREQUENCY] - blocks * drift;
  const double variance = p[SI_FREQUENCY][SI_FREQUENCY] + blocks * blocks * drift_variance;
  *loop = (si_phase_loop){.state = {0, frequency, drift},
                          .covariance = {{variance}, {0, variance}, {0, 0, drift_variance}}};
}

/* Widens the covariance if the innovations have kept one sign for too long. */
static void test_bias(si_phase_loop *loop, double innovation, double deviation) {
  const double clipped = si_lesser(si_greater(innovation / deviation, -JUMP), JUMP);
  for (int side = 0; side < 2; side++) {
    si_bias_test *test = &loop->tests[side];
    *test = (si_bias_test){test->sum + (side ? clipped : -clipped) - ALLOWANCE,
                           test->innovations + innovation, test->blocks + 1};
    if (test->sum > DECISIVE) {
      const double mean = test->innovations / test->blocks;
      loop->covariance[SI_PHASE][SI_PHASE] += mean * mean;
      loop->covariance[SI_FREQUENCY][SI_FREQUENCY] += mean * mean;
      loop->covariance[SI_DRIFT][SI_DRIFT] += mean * mean / (test->blocks * test->blocks);
    }
    if (!(test->sum > 0 && test->sum <= DECISIVE))
      *test = (si_bias_test){0};
  }
}

/* Takes in a measurement of the phase or of the frequency. */
static void correct(si_phase_loop *loop, int of, double innovation, double noise) {
  double(*p)[SI_LOOP_ORDER] = loop->covariance;
  const double column[] = {p[0][of], p[1][of], p[2][of]}, inverse = 1 / (p[of][of] + noise);
  for (int i = 0; i < SI_LOOP_ORDER; i++) {
    loop->state[i] += column[i] * inverse * innovation;
    for (int j = 0; j <= i; j++)
      p[i][j] = p[j][i] = i == of || j == of ? column[i + j - of] * noise * inverse
                                             : p[i][j] - column[i] * column[j] * inverse;
    p[i][i] = si_greater(p[i][i], 0);
  }
}

double si_wrapped(double angle) {
  return fabs(angle) <= PI ? angle : angle - 2 * PI * rint(angle / (2 * PI));
}

/* Each burst may have a phase of its own. `innovation` is the first after a gap. */
static void allow_for_wander(si_phase_loop *loop, double innovation, double noise) {
  const double variance = loop->covariance[SI_PHASE][SI_PHASE] + noise;
  const double excess = si_greater(innovation * innovation - USUAL * USUAL * variance, 0);
  loop->covariance[SI_PHASE][SI_PHASE] += loop->wander;
  si_phase_loop_doubt_turns(loop);
  if (variance < SI_COUNTABLE)
    loop->wander += (excess - loop->wander) / WANDER_GAPS;
}

static void follow_jitter(si_phase_loop *loop, double innovation, double noise) {
  const double step = innovation - loop->latest;
  loop->jitter +=
      (si_lesser(step * step / 2, JUMP * JUMP * si_greater(noise, loop->jitter)) - loop->jitter) /
      JITTER_BLOCKS;
  loop->latest = innovation;
}

/* A jump across a gap may be the frequency's doing. The next gap will tell. */
static void measure(si_phase_loop *loop, double innovation, double noise, bool may_jump,
                    double gap) {
  double *phase_variance = &loop->covariance[SI_PHASE][SI_PHASE];
  if (gap > 0 && si_phase_loop_is_running(loop))
    allow_for_wander(loop, innovation, noise);
  const double variance = si_greater(*phase_variance + noise, loop->jitter);
  if (gap > 0)
    loop->latest = 0;
  else
    follow_jitter(loop, innovation, noise);
  if (may_jump && innovation * innovation > JUMP * JUMP * variance) {
    *phase_variance += innovation * innovation;
    if (gap > 0)
      loop->covariance[SI_FREQUENCY][SI_FREQUENCY] += innovation * innovation / (gap * gap);
  }
  test_bias(loop, innovation, sqrt(variance));
  if (!si_phase_loop_is_running(loop))
    return;
  correct(loop, SI_PHASE, innovation, noise);
  *phase_variance += si_lesser(WALK_SHARE * loop->jitter, LARGEST_WALK);
}

static void take_error(si_phase_loop *loop, si_phase_error error, double absorbed, double gap) {
  const double usual = loop->usual_noise > 0 ? loop->usual_noise : error.noise;
  const bool raised = error.noise > SI_RAISED * usual && gap == 0;
  const double before = loop->state[SI_PHASE], frequency = loop->state[SI_FREQUENCY];
  loop->usual_noise = si_lesser(error.noise, NOISE_GROWTH * usual);
  const double shown = raised ? si_wrapped(error.phase - loop->left) : error.phase;
  measure(loop, shown + absorbed * error.phase, 1 / error.precision, !raised, gap);
  if (error.slope_precision > 0)
    correct(loop, SI_FREQUENCY, error.slope - (loop->state[SI_FREQUENCY] - frequency),
            1 / error.slope_precision);
  const double correction = (loop->state[SI_PHASE] - before) / (1 + absorbed);
  loop->state[SI_PHASE] = before + correction;
  loop->left = error.phase - correction;
}

/* v = F v, for values that lie `stride` apart. `drifts` is 1, or 0 to hold the frequency. */
static void propagate(double *v, ptrdiff_t stride, double blocks, double drifts) {
  v[0] += blocks * (v[stride] + blocks * drifts / 2 * v[2 * stride]);
  v[stride] += blocks * drifts * v[2 * stride];
}

static void move_on(si_phase_loop *loop, double blocks, double drifts) {
  double *p = &loop->covariance[0][0];
  for (ptrdiff_t i = 0; i < SI_LOOP_ORDER; i++)
    propagate(p + i * SI_LOOP_ORDER, 1, blocks, drifts);
  for (ptrdiff_t i = 0; i < SI_LOOP_ORDER; i++)
    propagate(p + i, SI_LOOP_ORDER, blocks, drifts);
  propagate(loop->state, 1, blocks, drifts);
}

/* Unchecked, a drift would carry the frequency away, so it ends when a gap has lost the phase. */
void si_phase_loop_step(si_phase_loop *loop, si_phase_error error, double absorbed, double gap) {
  const bool measured = si_phase_error_counts(error);
  const bool drifts = measured || (gap > 0 && error.has_frames &&
                                   loop->covariance[SI_PHASE][SI_PHASE] < SI_COUNTABLE);
  if (error.place != 0)
    move_on(loop, error.place, drifts);
  if (measured && (si_phase_loop_is_running(loop) || !error.is_tone))
    take_error(loop, error, absorbed, gap);
  move_on(loop, 1 - error.place, drifts);
  loop->state[SI_PHASE] = si_wrapped(loop->state[SI_PHASE]);
  loop->state[SI_FREQUENCY] = si_lesser(si_greater(loop->state[SI_FREQUENCY], -PI), PI);
}
