/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "api/settings.h"

#include "api/fields.h"
#include "util/fail.h"

#include <math.h>

/* Squares and products of starting values must stay finite. */
#define LARGEST_START 1e100

sysident_settings sysident_default_settings(void) {
  return (sysident_settings){
      .layout = {.taps = 32},
      .tuning = {.penalty = 0.005, .adapt = true},
      .switching = {.max_modes = 8},
      .robust = true,
  };
}

sysident_settings sysident_row_settings(unsigned regressors, unsigned targets, unsigned *channels) {
  for (unsigned i = 0; i < regressors + targets; i++)
    channels[i] = i;
  sysident_settings settings = sysident_default_settings();
  settings.layout = (sysident_layout){.channels = regressors + targets,
                                      .inputs = {channels, regressors},
                                      .outputs = {channels + regressors, targets},
                                      .taps = 1};
  return settings;
}

static sysident_status check_switching(const sysident_settings *settings, sysident_error *error) {
  const sysident_switching *switching = &settings->switching;
  if (!switching->enabled)
    return settings->output != SYSIDENT_OUTPUT_MODE
               ? SYSIDENT_OK
               : si_fail(error, SYSIDENT_ERROR_SETTINGS,
                         "output=mode needs a switching model. Enable switching, or use another "
                         "output.");
  const unsigned most = switching->modes ? switching->modes : switching->max_modes;
  if (most == 0 || most > SYSIDENT_MAX_MODES)
    return si_fail(error, most ? SYSIDENT_ERROR_LIMIT : SYSIDENT_ERROR_SETTINGS,
                   "%s is %u. Give a count from 1 to %d.", switching->modes ? "modes" : "max-modes",
                   most, SYSIDENT_MAX_MODES);
  if (switching->selection == SYSIDENT_SELECTION_RELATIVE_ERROR && switching->modes == 0)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "selection=relative-error cannot find the number of modes. Set modes, or use "
                   "selection=likelihood.");
  return SYSIDENT_OK;
}

static sysident_status check_simulation(const sysident_settings *settings,
                                        const sysident_layout *layout, sysident_error *error) {
  const char *name = settings->switching.enabled              ? "modes"
                     : layout->states.count                   ? "state-channels"
                     : layout->is_complex && layout->feedback ? "complex feedback"
                                                              : NULL;
  if (settings->output != SYSIDENT_OUTPUT_SIMULATION || !name)
    return SYSIDENT_OK;
  return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                 "output=simulation cannot run a model with %s free. Use output=prediction.", name);
}

/* An array that only serves to resume is dropped if it is damaged, as the others can stand in. */
static sysident_status check_array(const sysident_field *field, sysident_model *start,
                                   sysident_error *error) {
  const double **values = si_field_reals(field, start);
  const size_t count = si_field_count(field, start);
  for (size_t i = 0; *values && i < count; i++) {
    const double value = (*values)[i];
    if (field->flags & SYSIDENT_FIELD_RESUME && !isfinite(value))
      *values = NULL;
    else if (field->flags & SYSIDENT_FIELD_START && !(fabs(value) <= LARGEST_START))
      return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                     "Value %zu of the initial %s is %g. Give finite values, up to %g in size.", i,
                     field->name, value, LARGEST_START);
  }
  return SYSIDENT_OK;
}

static sysident_status check_arrays(sysident_model *start, sysident_error *error) {
  sysident_status status = SYSIDENT_OK;
  const sysident_field *field;
  for (unsigned i = 0; status == SYSIDENT_OK && (field = sysident_model_field(i)); i++)
    if (field->type == SYSIDENT_FIELD_REALS &&
        field->flags & (SYSIDENT_FIELD_START | SYSIDENT_FIELD_RESUME))
      status = check_array(field, start, error);
  return status;
}

static sysident_status check_start(sysident_model *start, const sysident_switching *switching,
                                   const sysident_layout *layout, sysident_error *error) {
  const unsigned n = sysident_layout_regressors(layout);
  const unsigned m = sysident_layout_targets(layout);
  const unsigned wanted = switching->enabled ? switching->modes : 1;
  if (start->regressors != n || start->targets != m || !start->coefficients)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "The initial model has %u targets and %u regressors, but the layout has %u and "
                   "%u. Use the layout that it was fitted with.",
                   start->targets, start->coefficients ? start->regressors : 0, m, n);
  if (start->modes == 0 || start->modes > SYSIDENT_MAX_MODES || (wanted && start->modes > wanted))
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "The initial model has %u modes, but from 1 to %u fit here. %s", start->modes,
                   wanted ? wanted : SYSIDENT_MAX_MODES,
                   switching->enabled ? "Set modes to match it." : "Enable switching for it.");
  if (start->coefficients_imag && !layout->is_complex)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "The initial model is complex. Set complex for it.");
  return check_arrays(start, error);
}

static sysident_status start_from_coefficients(const sysident_settings *settings,
                                               const sysident_layout *layout, sysident_model *start,
                                               sysident_error *error) {
  const unsigned n = sysident_layout_regressors(layout);
  const unsigned m = sysident_layout_targets(layout);
  const size_t each = (size_t)m * n;
  const bool has_imag = layout->is_complex && settings->initial_coefficient_count == 2 * each;
  const size_t count = has_imag ? each : settings->initial_coefficient_count;
  const size_t wanted = settings->switching.enabled ? settings->switching.modes : 1;
  const size_t modes = wanted ? wanted : (count + each - 1) / each;
  if (count != modes * each || modes > SYSIDENT_MAX_MODES)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "initial-coefficients has %zu values, but the model needs %zu%s: %u regressors "
                   "for each of %u outputs%s. Give them all, in the order of the report.",
                   count, wanted ? wanted * each : each, wanted ? "" : " for each mode", n, m,
                   wanted > 1           ? ", in each mode"
                   : layout->is_complex ? ", and then any imaginary parts"
                                        : "");
  *start =
      (sysident_model){.modes = (unsigned)modes,
                       .targets = m,
                       .regressors = n,
                       .coefficients = settings->initial_coefficients,
                       .coefficients_imag = has_imag ? settings->initial_coefficients + each : NULL,
                       .mode = -1};
  return SYSIDENT_OK;
}

sysident_status si_settings_check(const sysident_settings *settings, const sysident_layout *layout,
                                  sysident_model *start, sysident_error *error) {
  const double covariance = settings->initial_covariance;
  const bool has_coefficients =
      settings->initial_coefficients && settings->initial_coefficient_count;
  *start = (sysident_model){0};
  if (covariance != 0 && !(covariance >= 1 / LARGEST_START && covariance <= LARGEST_START))
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "initial-covariance is %g. Give a value from %g to %g, or 0 for no prior.",
                   covariance, 1 / LARGEST_START, LARGEST_START);
  if (has_coefficients && settings->initial_model)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "Both initial-coefficients and a stored model are given. Set only one of them.");
  sysident_status status = check_switching(settings, error);
  if (status == SYSIDENT_OK)
    status = check_simulation(settings, layout, error);
  if (status != SYSIDENT_OK || !(has_coefficients || settings->initial_model))
    return status;
  if (has_coefficients)
    status = start_from_coefficients(settings, layout, start, error);
  else
    *start = *settings->initial_model;
  return status == SYSIDENT_OK ? check_start(start, &settings->switching, layout, error) : status;
}
