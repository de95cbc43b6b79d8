#include "stillness.h"

#include <string.h>

/* A frame is still when it moves 40 dB less than usual, */
#define STILL_SHARE 1e-4
/* and a hold is this many of them: inputs that step or repeat by chance are not pauses. */
#define HOLD_FRAMES 32
#define LEVEL_MEMORY 1000
/* A signal that stays quieter for good becomes the usual one, at 4 dB a million frames. */
#define LEVEL_DECAY (1 - 1e-6)

static size_t row_width(const si_stillness *stillness) {
  return stillness->shape->terms + stillness->shape->targets;
}

void si_stillness_place(si_stillness *stillness, const si_shape *shape, si_arena *arena) {
  stillness->shape = shape;
  stillness->row = si_arena_take(arena, row_width(stillness), sizeof(double));
}

void si_stillness_reset(si_stillness *stillness) {
  memset(stillness->row, 0, row_width(stillness) * sizeof(double));
  stillness->level = 0;
  stillness->kept = stillness->still = 0;
}

static double squared_step(const double *from, const double *to, unsigned count) {
  double sum = 0;
  for (unsigned i = 0; i < count; i++)
    sum += (to[i] - from[i]) * (to[i] - from[i]);
  return sum;
}

/* Of the values as they were before their origin was subtracted. */
static double energy(const double *values, const double *origin, unsigned count) {
  double sum = 0;
  for (unsigned i = 0; i < count; i++)
    sum += (values[i] + origin[i]) * (values[i] + origin[i]);
  return sum;
}

si_motion si_stillness_judge(si_stillness *stillness, const double *x, const double *y) {
  const si_shape *shape = stillness->shape;
  const unsigned n = shape->terms, m = shape->targets, signals = n - shape->constant;
  double *row = stillness->row;
  /* With only a constant to regress on, the targets are all that can move. */
  stillness->step = signals ? squared_step(row, x, signals) : squared_step(row + n, y, m);
  memcpy(row, x, n * sizeof(double));
  memcpy(row + n, y, m * sizeof(double));

  const double bound = signals ? STILL_SHARE * stillness->level : 0;
  if (stillness->step > bound) {
    stillness->still = 0;
    return SI_FRAME_MOVING;
  }
  const bool quiet = energy(x, shape->term_origin, signals) <= bound;
  const bool mute = quiet && energy(y, shape->target_origin, m) == 0;
  if (stillness->still < HOLD_FRAMES && !mute) {
    stillness->still++;
    return SI_FRAME_MOVING;
  }
  stillness->level *= LEVEL_DECAY;
  return mute || (quiet && !shape->constant) ? SI_FRAME_SILENT : SI_FRAME_HELD;
}

void si_stillness_keep(si_stillness *stillness) {
  /* One wild frame must not make all others look still. */
  const double most = stillness->level > 0 ? stillness->level / STILL_SHARE : stillness->step;
  stillness->kept += stillness->kept < LEVEL_MEMORY;
  stillness->level += (si_lesser(stillness->step, most) - stillness->level) / stillness->kept;
}
