/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/filter.h"

#include <string.h>

enum {
  GROWTH = 8 /* of the partitions from level to level: it balances products and transforms */
};

static void place_level(si_filter_level *level, const si_long_plan *plan, size_t size, size_t end,
                        si_arena *arena) {
  *level = (si_filter_level){.size = size, .parts = (end - 1) / size};
  const size_t each = 2 * size * level->parts * plan->inputs;
  level->past = si_arena_take(arena, each, sizeof(double));
  for (int bank = 0; bank < 2; bank++)
    level->spectra[bank] = si_arena_take(arena, each * plan->targets, sizeof(double));
  level->output = si_arena_take(arena, 2 * size * plan->targets, sizeof(double));
}

void si_long_filter_place(si_long_filter *filter, const si_long_plan *plan, const si_shape *shape,
                          si_agenda *agenda, si_arena *arena) {
  *filter = (si_long_filter){.plan = plan, .shape = shape, .agenda = agenda};
  for (int bank = 0; bank < 2; bank++)
    filter->taps[bank] = si_arena_take(arena, plan->targets * si_long_terms(plan), sizeof(double));
  /* No partition is longer than a block, so all of them change to a new model together. */
  for (size_t size = SI_CELL, end; size < plan->taps; size = end) {
    end = GROWTH * size > plan->block ? plan->taps : si_fewer(GROWTH * size, plan->taps);
    place_level(&filter->levels[filter->level_count++], plan, size, end, arena);
  }
}

/* A response is the taps from one input to one target. */
static void prepare_response(void *context, unsigned response) {
  si_long_filter *filter = context;
  const size_t n = filter->plan->taps;
  const double *taps = filter->taps[!filter->bank] + response * n;
  for (unsigned l = 0; l < filter->level_count; l++) {
    const si_filter_level *level = &filter->levels[l];
    double *spectrum = level->spectra[!filter->bank] + response * level->parts * 2 * level->size;
    for (size_t part = 0, lag = level->size; part < level->parts; part++, lag += level->size)
      si_add_spectrum(filter->agenda, level->size, spectrum + part * 2 * level->size, taps + lag,
                      si_fewer(level->size, n - lag));
  }
  if (response + 1 < filter->plan->targets * filter->plan->inputs)
    si_add_step(filter->agenda, prepare_response, filter, response + 1);
}

void si_long_filter_prepare(si_long_filter *filter, const double *taps) {
  si_add_copy(filter->agenda, filter->plan->targets * si_long_terms(filter->plan),
              filter->taps[!filter->bank], taps);
  si_add_step(filter->agenda, prepare_response, filter, 0);
}

static void convolve_level(const si_long_filter *filter, si_filter_level *level) {
  const size_t size = level->size, parts = level->parts;
  const double *spectrum = level->spectra[filter->bank];
  for (size_t o = 0; o < filter->plan->targets; o++) {
    double *sum = level->output + o * 2 * size;
    for (size_t i = 0; i < filter->plan->inputs; i++)
      for (size_t part = 0; part < parts; part++, spectrum += 2 * size) {
        const double *past = level->past + (i * parts + (level->newest + part) % parts) * 2 * size;
        si_run_task(si_product_task(filter->agenda->kernels->convolve, size, i + part > 0, sum, 1,
                                    past, spectrum));
      }
    si_run_task(si_transform_task(filter->agenda, size, sum, true));
  }
}

void si_long_filter_switch(si_long_filter *filter) {
  filter->bank = !filter->bank;
  for (unsigned l = 0; l < filter->level_count; l++)
    if (filter->clock % filter->levels[l].size != 0)
      convolve_level(filter, &filter->levels[l]);
}

void si_long_filter_clear(si_long_filter *filter) {
  for (unsigned l = 0; l < filter->level_count; l++) {
    const si_filter_level *level = &filter->levels[l];
    const size_t bytes = 2 * level->size * sizeof(double);
    memset(level->past, 0, bytes * level->parts * filter->plan->inputs);
    memset(level->output, 0, bytes * filter->plan->targets);
  }
}

static const double *input_of(const si_long_filter *filter, si_block frames, size_t input) {
  return frames.base + filter->shape->term_at[si_first_term(filter->plan, input)];
}

/* Takes in the two partitions' worth of inputs before these frames, as far as the taps reach. */
static void advance_level(const si_long_filter *filter, si_filter_level *level, si_block frames) {
  const size_t size = level->size, held = si_fewer(2 * size, filter->plan->taps - 1);
  level->newest = (level->newest + level->parts - 1) % level->parts;
  for (size_t i = 0; i < filter->plan->inputs; i++) {
    double *window = level->past + (i * level->parts + level->newest) * 2 * size;
    memset(window, 0, (2 * size - held) * sizeof(double));
    memcpy(window + 2 * size - held, input_of(filter, frames, i) - held, held * sizeof(double));
    si_run_task(si_transform_task(filter->agenda, size, window, false));
  }
  convolve_level(filter, level);
}

void si_long_filter_process(si_long_filter *filter, si_block frames, double *errors) {
  const si_long_plan *plan = filter->plan;
  for (unsigned l = 0; l < filter->level_count; l++)
    if ((filter->clock & (filter->levels[l].size - 1)) == 0)
      advance_level(filter, &filter->levels[l], frames);
  for (size_t o = 0; o < plan->targets; o++, errors += SI_ERROR_STRIDE) {
    memcpy(errors, frames.base + filter->shape->target_at[o], frames.count * sizeof(double));
    for (unsigned l = 0; l < filter->level_count; l++) {
      const size_t size = filter->levels[l].size;
      const double *late =
          filter->levels[l].output + (2 * o + 1) * size + (filter->clock & (size - 1));
      for (size_t k = 0; k < frames.count; k++)
        errors[k] -= late[k];
    }
    for (size_t i = 0; i < plan->inputs; i++)
      filter->agenda->kernels->subtract_filtered(errors, input_of(filter, frames, i), frames.count,
                                                 filter->taps[filter->bank] +
                                                     (o * plan->inputs + i) * plan->taps,
                                                 (unsigned)si_fewer(plan->taps, SI_CELL));
  }
  filter->clock = (filter->clock + frames.count) & (plan->block - 1);
}
