/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What turns blocks into errors and a model: one estimator, or several that take turns. */
#pragma once

#include "engine/params.h"
#include "kernels/kernels.h"
#include "regressor/history.h"
#include "util/archive.h"
#include "util/arena.h"

/* Everything here outlasts the engine. */
typedef struct {
  const sysident_layout *layout;
  const si_shape *shape;
  const si_history *history; /* behind the shape */
  const si_params *params;
  const si_kernels *kernels;
  sysident_isa isa; /* that they are for */
  sysident_output output;
  sysident_switching switching;
  sysident_model start; /* in the shape's terms; with 0 modes if there is none */
} si_job;

/* The most modes that a model can have, given these settings and this start. */
static inline unsigned si_most_modes(const sysident_switching *switching,
                                     const sysident_model *start) {
  if (!switching->enabled)
    return 1;
  const unsigned asked = switching->modes ? switching->modes : switching->max_modes;
  return start->modes > asked ? start->modes : asked;
}

/* Whether a layout can have a noise model. */
static inline bool si_is_small_plant(const sysident_layout *layout) {
  return layout->inputs.count && layout->taps && layout->states.count == 0 && !layout->is_complex &&
         !layout->target_delay &&
         (uint64_t)layout->outputs.count * sysident_layout_regressors(layout) <=
             SYSIDENT_MAX_PLANT_COEFFICIENTS;
}

/* The writable side of a sysident_model, with room for the most modes that the job can have. */
typedef struct {
  unsigned modes;
  int mode;
  double *coefficients, *std_errors, *noise, *occupancy, *transition;
  double *covariance; /* filled only if it is not NULL */
  double memory;
  bool *residual_white, *undetermined;
  double sample_period;       /* filled in before the engine's turn */
  double *noise_coefficients; /* an engine sets it to NULL if it has none */
  double *coherence;          /* NULL, or the engine's own array */
  double *gain, *gain_errors, *time_constants, *resonances, *simulation_fit;
  bool *gain_determined, *stable, *integrating, *closed_loop, *at_rest;
  double *coefficients_imag, *covariance_imag, *carrier_offset; /* no engine writes these */
} si_model_buffers;

typedef struct {
  /* Takes the engine and all its memory from the arena. Returns NULL while that only counts. */
  void *(*place)(const si_job *job, si_arena *arena);
  /* Returns to the job's start. The counts run on. */
  void (*reset)(void *engine);
  /* Learns from any frames that it has held back, before the parameters or the history change. May
   * be NULL. */
  void (*settle)(void *engine);
  /* The next frame does not follow the last one. May be NULL. */
  void (*interrupt)(void *engine);
  /* See sysident_refit(). May be NULL. */
  void (*refit)(void *engine);
  /* Writes errors[m][SI_ERROR_STRIDE], and if it has modes, modes[block.count]. `learn` is false
   * for frames whose history is not whole. Being frozen is the engine's own business. */
  void (*process)(void *engine, si_block block, bool learn, double *errors, int *modes);
  void (*read)(void *engine, si_model_buffers *model);
  /* The model in use, if a read takes much work. May be NULL. */
  void (*peek)(void *engine, si_model_buffers *model);
  /* The share of a frame's error that the model has lately corrected. May be NULL if it is slight.
   */
  double (*gain)(const void *engine);
  /* Fills in the updates and the outliers. */
  void (*count)(const void *engine, sysident_counts *counts);
  /* Lists all that the engine needs to go on exactly. It has been settled. After a load that
   * failed, it is reset. */
  void (*archive)(void *engine, si_archive *archive);
  bool resumes_without_history; /* after a load, the stream is always another recording */
} si_engine_class;

extern const si_engine_class si_single_engine, si_plant_engine, si_switching_engine, si_long_engine;
