/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "robust/memory.h"

#include <string.h>

/* The alternatives are H plus and minus this times psi. */
#define STEP 0.5
/* The log likelihood ratio that settles a test. More eager ones spoil short logs. */
#define DECISIVE 6.0
/* The tests wait until the errors' predictor rests on this many frames. */
#define FIRST_FRAMES 100.0
/* The shortest memory has this many frames beyond the number of terms. Less makes speech click. */
#define SPARE_FRAMES 2.0
/* A radio channel in fast fading is best followed with about this share of that, plus a frame. */
#define FADING_SHARE 0.25

void si_memory_place(si_memory *memory, const si_shape *shape, si_arena *arena) {
  const size_t m = shape->targets;
  *memory = (si_memory){.shape = shape};
  memory->sensitivity = si_arena_take(arena, m * shape->padded, sizeof(double));
}

void si_memory_clear_tests(si_memory *memory) {
  const size_t m = memory->shape->targets;
  memset(memory->sensitivity, 0, m * memory->shape->padded * sizeof(double));

  memory->shorter = memory->longer = 0;
}

void si_memory_reset(si_memory *memory, const si_params *params) {
  memory->forgetting = si_params_forgetting(params, 1);
  memory->span = 0;
  si_memory_clear_tests(memory);
}

void si_memory_archive(si_memory *memory, const si_params *params, si_archive *archive) {
  const si_shape *shape = memory->shape;
  double lambda = memory->forgetting.lambda;
  si_archive_real(archive, &lambda);
  archive->failed |= !(lambda > 0 && lambda <= 1);
  if (si_archive_loads(archive))
    memory->forgetting = si_params_forgetting(params, lambda);
  si_archive_real(archive, &memory->span);
  si_archive_real(archive, &memory->shorter);
  si_archive_real(archive, &memory->longer);
  for (size_t o = 0; o < shape->targets; o++)
    si_archive_reals(archive, memory->sensitivity + o * shape->padded, shape->terms);
}

static si_score score_epoch(si_memory *memory, si_noise *noise, const si_innovations *innovations) {
  si_score total = {0};
  for (size_t o = 0; o < memory->shape->targets; o++) {
    const si_standardised frames = si_noise_standardised(&noise->targets[o]);
    const si_whiteness *whiteness = &noise->targets[o].whiteness;

    const si_score own = noise->kernels->score(&frames, innovations->count, whiteness->predictor);
    const double precision = 1 / (1 - whiteness->explained);

    /* No predictor whitens strongly coloured errors fully, so their evidence counts for less. */
    const double credit = 1 / (1 + whiteness->explained);
    total.score += credit * precision * own.score;
    total.information += credit * precision * precision * own.information;
  }
  return total;
}

static double shortest_memory(const si_shape *shape) {
  const double frames = si_unknowns(shape) + SPARE_FRAMES;
  return shape->is_complex ? 1 + FADING_SHARE * frames : frames;
}

double si_memory_choose(si_memory *memory, const si_params *params, si_noise *noise,
                        const si_innovations *innovations, bool underexcited) {
  const si_score epoch = score_epoch(memory, noise, innovations);
  if (noise->age < FIRST_FRAMES)
    return 1;
  const double penalty = STEP * STEP / 2 * epoch.information;
  memory->shorter = si_greater(memory->shorter + STEP * epoch.score - penalty, 0);
  memory->longer = si_greater(memory->longer - STEP * epoch.score - penalty, 0);
  if (memory->shorter < DECISIVE && memory->longer < DECISIVE)
    return 1;
  double discount = 1;
  double lambda = (1 + memory->forgetting.lambda) / 2;
  if (memory->shorter >= DECISIVE) {
    const double shortest = underexcited && !memory->shape->is_complex
                                ? params->default_memory
                                : shortest_memory(memory->shape);
    discount = si_lesser(si_greater(0.5, shortest / memory->span), 1);
    memory->span *= discount;
    lambda = 1 - 1 / si_greater(memory->span, shortest);
  }
  memory->forgetting = si_params_forgetting(params, lambda);
  memory->shorter = memory->longer = 0;

  return discount;
}
