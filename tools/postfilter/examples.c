/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns a simulated call into an example. The features come from the library's own canceller. */
#include "trainer.h"

#include "echo/bank.h"
#include "tap.h"

#include <float.h>
#include <stdlib.h>

typedef struct {
  const si_echo_plan *plan;
  size_t steps;
  size_t length; /* samples */
  si_echo_bank bank;
  si_echo_pools pools;
  double *output; /* [length] */
  float *window;
  si_complexes *spectrum;
  si_floats *power;
} workspace;

static void place(void *object, si_arena *arena) {
  workspace *w = object;
  si_echo_bank_place(&w->bank, w->plan, arena);
  si_echo_pools_place(&w->pools, w->plan, arena);
  w->length = w->steps * w->pools.step * w->plan->hop;
  w->output = si_arena_take(arena, w->length, sizeof *w->output);
  w->window = si_arena_take(arena, w->plan->window, sizeof *w->window);
  w->spectrum = si_echo_take_spectra(w->plan, 1, arena);
  w->power = si_echo_take_reals(w->plan, arena);
}

static void read_features(const sysident_echo *echo, trainer_features features) {
  const float *values = trainer_tap(echo);
  for (size_t i = 0; i < SI_ECHO_FEATURES; i++)
    for (size_t k = 0; k < SI_ECHO_SPEECH_POOLS; k++)
      features[i][k] = (int8_t)rintf(values[i * SI_ECHO_MOST_POOLS + k] / TRAINER_FEATURE_STEP);
}

/* Over the frames that a step's gains serve: its own last, and all but the last of the next. */
static void measure(const workspace *w, const double *signal, size_t step, float *power) {
  const si_echo_plan *plan = w->plan;
  memset(w->power, 0, plan->bands * sizeof(float));
  for (size_t frame = 0; frame < w->pools.step; frame++) {
    const size_t end = ((step + 1) * w->pools.step + frame) * plan->hop;
    for (size_t n = 0; n < plan->window; n++)
      w->window[n] = end + n < plan->window ? 0 : (float)signal[end + n - plan->window];
    si_echo_bank_analyse(&w->bank, w->window, w->spectrum);
    for (size_t v = 0; v < si_echo_vectors(plan); v++)
      w->power[v] += si_power(w->spectrum[v]) / (float)w->pools.step;
  }
  si_echo_pooled means = {0};
  si_echo_pools_average(&w->pools, w->power, 1, &means);
  for (size_t k = 0; k < SI_ECHO_SPEECH_POOLS; k++)
    power[k] = means.at[k] * w->pools.width.at[k];
}

static void observe(const workspace *w, sysident_echo *echo, const trainer_call *call, size_t steps,
                    trainer_features *features, trainer_powers *powers) {
  const size_t samples = (size_t)w->pools.step * w->plan->hop;
  for (size_t at = 0; at < w->length; at += samples) {
    sysident_echo_process(echo, call->microphone + at, call->far + at * call->references, samples,
                          w->output + at);
    if (at / samples < steps)
      read_features(echo, features[at / samples]);
  }
  const size_t latency = sysident_echo_latency(echo);
  double *residual = w->output + latency;
  for (size_t n = 0; n + latency < w->length; n++)
    residual[n] -= call->talker[n] + call->noise[n];
  for (size_t step = 0; step < steps; step++) {
    measure(w, call->talker, step, powers[step].talker);
    measure(w, call->noise, step, powers[step].noise);
    measure(w, residual, step, powers[step].echo);
  }
}

bool trainer_observe(const trainer_call *call, size_t steps, trainer_features *features,
                     trainer_powers *powers) {
  sysident_echo_settings settings = sysident_echo_default_settings();
  settings.references = (unsigned)call->references;
  settings.tail = (unsigned)call->tail;
  /* The post-filter runs, and its gains round to 1. */
  settings.tuning.suppression = FLT_EPSILON;
  sysident_echo *echo = NULL;
  si_echo_plan plan;
  if (si_echo_plan_make(&plan, &settings, NULL) != SYSIDENT_OK ||
      sysident_echo_create(&settings, &echo, NULL) != SYSIDENT_OK)
    return false;
  workspace w = {.plan = &plan, .steps = steps + TRAINER_EXTRA_STEPS};
  void *memory = NULL;
  const bool built = si_arena_build(place, &w, &memory, NULL) == SYSIDENT_OK;
  if (built)
    observe(&w, echo, call, steps, features, powers);
  free(memory);
  sysident_echo_destroy(echo);
  return built;
}
