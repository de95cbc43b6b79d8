/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "api/engines.h"

#include "util/fail.h"

enum {
  /* Up to here the exact engine keeps up with 48 kHz. */
  MOST_EXACT_BY_CHOICE = 1024,
  /* The long engine's model is up to half its length old. Beside a memory of this many lengths,
   * that costs nothing. */
  AMPLE_MEMORY = 8,
  /* Its time grows with the square of the inputs, so many short ones are faster the exact way. */
  FEWEST_LONG_TAPS = 128,
};

/* The setting that the long engine cannot honour, or NULL. `lengths` is the least memory. */
static const char *obstacle(const sysident_layout *layout, const si_params *params,
                            double lengths) {
  const double forgotten = (1 - params->forgetting.lambda) * lengths * layout->taps;
  const struct {
    bool set;
    const char *name;
  } settings[] = {
      {params->switching, "a switching model"},
      {layout->states.count > 0, "state-channels"},
      {layout->feedback > 0, "feedback"},
      {layout->intercept, "intercept"},
      {layout->inputs.count > SYSIDENT_MAX_LONG_INPUTS, "more than 16 input-channels"},
      {layout->is_complex && 2 * layout->inputs.count > SYSIDENT_MAX_LONG_INPUTS,
       "more than 8 complex input-channels"},
      {params->noise_model == SYSIDENT_NOISE_COLOURED, "noise-model=coloured"},
      {params->prune, "prune"},
      {params->initial_covariance > 0, "initial-covariance"},
      {params->eta > 0, "eta"},
      {params->epsilon > 0, "epsilon"},
      {params->beta > 0, "beta"},
      {params->gamma_bar != 0, "gamma-bar"},
      {forgotten > 1, "a lambda whose memory is shorter than taps"},
  };
  for (size_t i = 0; i < sizeof settings / sizeof settings[0]; i++)
    if (settings[i].set)
      return settings[i].name;
  return NULL;
}

static sysident_status check_complex(const si_params *params, const sysident_layout *layout,
                                     sysident_error *error) {
  const char *name = params->switching     ? "a switching model"
                     : params->epsilon > 0 ? "epsilon"
                     : params->beta > 0    ? "beta"
                                           : NULL;
  const bool is_plant = layout->feedback && layout->inputs.count && layout->taps;
  if (name)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS, "complex does not go with %s. %s", name,
                   params->switching ? "Model I and Q as channels of their own."
                                     : "For a sparse model, set prune.");
  if (params->noise_model == SYSIDENT_NOISE_COLOURED || (is_plant && si_params_model_noise(params)))
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "complex does not go with a noise model%s. Set noise-model=none%s.",
                   is_plant ? ", which feedback has by default" : "",
                   is_plant ? " if the outputs are free of noise" : "");
  return SYSIDENT_OK;
}

/* Refuses a noise model that was asked for and cannot be had. */
static sysident_status check_noise_model(const si_params *params, const sysident_layout *layout,
                                         sysident_error *error) {
  if (params->noise_model == SYSIDENT_NOISE_AUTO || params->noise_model == SYSIDENT_NOISE_NONE)
    return SYSIDENT_OK;
  if (si_params_need_recursion(params))
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "A noise model does not go with eta, epsilon, beta, gamma-bar, prune, "
                   "initial-covariance or switching. Leave those unset, or set noise-model=none.");
  if (si_is_small_plant(layout) || (params->noise_model == SYSIDENT_NOISE_WHITE &&
                                    layout->feedback == 0 && layout->states.count == 0))
    return SYSIDENT_OK;
  return si_fail(
      error, SYSIDENT_ERROR_SETTINGS,
      "A noise model needs inputs, no state-channels or target-delay, and at most %d coefficients. "
      "Lower taps or feedback, or set noise-model=none.",
      SYSIDENT_MAX_PLANT_COEFFICIENTS);
}

sysident_status si_engine_accepts(const si_engine_class *class, const sysident_layout *layout,
                                  const si_params *params, sysident_error *error) {
  const char *name = class == &si_long_engine ? obstacle(layout, params, 1) : NULL;
  const unsigned regressors = sysident_layout_regressors(layout);
  if (layout->is_complex && check_complex(params, layout, error) != SYSIDENT_OK)
    return SYSIDENT_ERROR_SETTINGS;
  if (!name)
    return check_noise_model(params, layout, error);
  if (regressors > SYSIDENT_MAX_REGRESSORS)
    return si_fail(error, SYSIDENT_ERROR_LIMIT,
                   "With %s the limit is %d regressors, and this model has %u. Lower taps, or do "
                   "without it: only the long engine takes more.",
                   name, SYSIDENT_MAX_REGRESSORS, regressors);
  return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                 "The long engine cannot work with %s. Do without it, or start with engine=exact.",
                 name);
}

static bool prefers_long(const si_job *job) {
  const unsigned regressors = sysident_layout_regressors(job->layout);
  return regressors > SYSIDENT_MAX_REGRESSORS ||
         (regressors > MOST_EXACT_BY_CHOICE && job->layout->taps >= FEWEST_LONG_TAPS &&
          job->params->robust && !obstacle(job->layout, job->params, AMPLE_MEMORY));
}

static bool is_plant(const si_job *job) {
  if (job->layout->feedback == 0)
    return job->params->noise_model == SYSIDENT_NOISE_COLOURED;
  return si_is_small_plant(job->layout) || job->output == SYSIDENT_OUTPUT_SIMULATION;
}

sysident_status si_engine_choose(const si_job *job, sysident_engine asked,
                                 const si_engine_class **class, sysident_error *error) {
  const unsigned regressors = sysident_layout_regressors(job->layout);
  if (asked == SYSIDENT_ENGINE_EXACT && regressors > SYSIDENT_MAX_REGRESSORS)
    return si_fail(error, SYSIDENT_ERROR_LIMIT,
                   "With engine=exact the limit is %d regressors, and this model has %u. Lower "
                   "taps, or leave the engine automatic.",
                   SYSIDENT_MAX_REGRESSORS, regressors);
  if (asked == SYSIDENT_ENGINE_LONG || (asked == SYSIDENT_ENGINE_AUTO && prefers_long(job)))
    *class = &si_long_engine;
  else if (job->switching.enabled)
    *class = &si_switching_engine;
  else
    *class = is_plant(job) ? &si_plant_engine : &si_single_engine;
  return si_engine_accepts(*class, job->layout, job->params, error);
}
