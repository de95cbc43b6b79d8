/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The one list of a layout's fields and a model's. Settings checks, saved bytes, properties,
 * reports and their readers all follow it. */
#include "api/fields.h"

#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define MODE SYSIDENT_AXIS_MODE
#define TARGET SYSIDENT_AXIS_TARGET
#define REGRESSOR SYSIDENT_AXIS_REGRESSOR
#define INPUT SYSIDENT_AXIS_INPUT
#define POLE SYSIDENT_AXIS_POLE
#define LAG SYSIDENT_AXIS_LAG
#define BAND SYSIDENT_AXIS_BAND
#define ONE SYSIDENT_AXIS_ONE
#define REQUIRED SYSIDENT_FIELD_REQUIRED
#define START SYSIDENT_FIELD_START
#define RESUME SYSIDENT_FIELD_RESUME
#define SWITCHING SYSIDENT_FIELD_SWITCHING
#define SINGLE SYSIDENT_FIELD_SINGLE
#define PLANT SYSIDENT_FIELD_PLANT
#define LONG SYSIDENT_FIELD_LONG
#define COMPLEX SYSIDENT_FIELD_COMPLEX

#define LAYOUT(name, member, type, flags, description)                                             \
  { name, SYSIDENT_FIELD_##type, offsetof(sysident_layout, member), flags, {0}, description }

/* A field that is added later is not REQUIRED, and is zero in the models stored before it. */
static const sysident_field layout_fields[] = {
    LAYOUT("input-channels", inputs, CHANNELS, REQUIRED,
           "Channels that drive the plant, from 0, as in \"<0,2>\" "
           "(empty: every channel that is not an output or a state)"),
    LAYOUT("output-channels", outputs, CHANNELS, REQUIRED,
           "Channels to model, from 0, as in \"<1>\" "
           "(empty: the last channel that is not an input or a state)"),
    LAYOUT("state-channels", states, CHANNELS, REQUIRED,
           "Channels that hold a measured state, from 0; with taps=1 the model is then [A B; C D]"),
    LAYOUT("taps", taps, COUNT, REQUIRED,
           "Samples of each input in the regressor (1: a static regression, 0: no input); "
           "at most 4096 regressors in all, or 1048576 with the long engine"),
    LAYOUT("delay", delay, COUNT, REQUIRED, "Lag of the first tap, in frames"),
    LAYOUT("feedback", feedback, COUNT, REQUIRED,
           "Past samples of each output in the regressor (ARX)"),
    LAYOUT("intercept", intercept, BOOL, REQUIRED, "Add a constant term"),
    LAYOUT("complex", is_complex, BOOL, 0,
           "Channels 2k and 2k+1 are the I and Q of signal k, and channel lists count signals"),
    LAYOUT(
        "target-delay", target_delay, COUNT, 0,
        "Lag of the outputs, in frames, so that the taps reach ahead of them (for an equaliser)"),
};

typedef struct {
  sysident_field field;
  size_t buffer_offset, size; /* of the member of the same name in si_model_buffers */
} model_field;

#define MODEL(name, member, type, flags, ...)                                                      \
  {                                                                                                \
    {name, SYSIDENT_FIELD_##type, offsetof(sysident_model, member), flags, {__VA_ARGS__}, NULL},   \
        offsetof(si_model_buffers, member), sizeof(((si_model_buffers *)NULL)->member)             \
  }

static const model_field model_fields[] = {
    MODEL("coefficients", coefficients, REALS, START | REQUIRED, MODE, TARGET, REGRESSOR),
    MODEL("coefficients-imag", coefficients_imag, REALS, START | COMPLEX, MODE, TARGET, REGRESSOR),
    MODEL("carrier-offset", carrier_offset, REALS, START | COMPLEX, ONE),
    MODEL("std-errors", std_errors, REALS, START, MODE, TARGET, REGRESSOR),
    MODEL("noise-rms", noise, REALS, START, MODE, TARGET),
    MODEL("occupancy", occupancy, REALS, START | SWITCHING, MODE),
    MODEL("transition", transition, REALS, START | SWITCHING, MODE, MODE),
    MODEL("mode", mode, INDEX, SWITCHING, 0),
    MODEL("memory", memory, REAL, SINGLE, 0),
    MODEL("residual-white", residual_white, BOOLS, SINGLE, TARGET),
    MODEL("undetermined", undetermined, BOOLS, SINGLE, REGRESSOR),
    MODEL("sample-period", sample_period, REAL, 0, 0),
    MODEL("noise-coefficients", noise_coefficients, REALS, START | SINGLE, TARGET, LAG),
    MODEL("coherence", coherence, REALS, SINGLE | LONG, TARGET, BAND),
    MODEL("gain", gain, REALS, PLANT, TARGET, INPUT),
    MODEL("gain-errors", gain_errors, REALS, PLANT, TARGET, INPUT),
    MODEL("gain-determined", gain_determined, BOOLS, PLANT, TARGET, INPUT),
    MODEL("time-constants", time_constants, REALS, PLANT, TARGET, POLE),
    MODEL("resonances", resonances, REALS, PLANT, TARGET, POLE),
    MODEL("simulation-fit", simulation_fit, REALS, PLANT, TARGET),
    MODEL("stable", stable, BOOLS, PLANT, ONE),
    MODEL("integrating", integrating, BOOLS, PLANT, ONE),
    MODEL("closed-loop", closed_loop, BOOLS, PLANT, ONE),
    MODEL("at-rest", at_rest, BOOLS, PLANT, ONE),
    MODEL("covariance", covariance, REALS, RESUME, MODE, REGRESSOR, REGRESSOR),
    MODEL("covariance-imag", covariance_imag, REALS, RESUME | COMPLEX, MODE, REGRESSOR, REGRESSOR),
    {.field = {"state", SYSIDENT_FIELD_BYTES, offsetof(sysident_model, state), RESUME, {0}, NULL}},
};

const sysident_field *sysident_layout_field(unsigned index) {
  return index < COUNT_OF(layout_fields) ? &layout_fields[index] : NULL;
}

const sysident_field *sysident_model_field(unsigned index) {
  return index < COUNT_OF(model_fields) ? &model_fields[index].field : NULL;
}

void *sysident_field_at(const sysident_field *field, const void *object) {
  return (char *)object + field->offset;
}

double sysident_field_number(const sysident_field *field, const void *object) {
  const void *at = sysident_field_at(field, object);
  switch (field->type) {
  case SYSIDENT_FIELD_COUNT:
    return *(const unsigned *)at;
  case SYSIDENT_FIELD_INDEX:
    return *(const int *)at;
  case SYSIDENT_FIELD_TOTAL:
    return (double)*(const uint64_t *)at;
  case SYSIDENT_FIELD_BOOL:
    return *(const bool *)at;
  case SYSIDENT_FIELD_REAL:
    return *(const double *)at;
  case SYSIDENT_FIELD_CHANNELS:
    return ((const sysident_channels *)at)->count;
  default:
    return 0;
  }
}

sysident_shape sysident_field_shape(const sysident_field *field, const sysident_model *model,
                                    bool switching) {
  const sysident_layout *layout = field->flags & PLANT ? model->layout : NULL;
  const unsigned lengths[] = {[MODE] = model->modes,
                              [TARGET] = model->targets,
                              [REGRESSOR] = model->regressors,
                              [INPUT] = layout ? layout->inputs.count : 0,
                              [POLE] = layout ? model->targets * layout->feedback : 0,
                              [LAG] = SYSIDENT_NOISE_LAGS,
                              [BAND] = SYSIDENT_COHERENCE_BANDS};
  sysident_shape shape = {.count = 1};
  for (unsigned i = 0; i < SYSIDENT_MAX_RANK && field->axes[i]; i++) {
    if (field->axes[i] == ONE || (field->axes[i] == MODE && !switching))
      continue;
    shape.lengths[shape.rank++] = lengths[field->axes[i]];
    shape.count *= lengths[field->axes[i]];
  }
  return shape;
}

static const void *keep_copy(const void *items, size_t count, size_t size, si_arena *arena) {
  void *copy = items ? si_arena_take(arena, count, size) : NULL;
  return copy ? memcpy(copy, items, count * size) : items;
}

void si_model_keep(sysident_model *start, si_arena *arena) {
  for (size_t i = 0; i < COUNT_OF(model_fields); i++) {
    const sysident_field *field = &model_fields[i].field;
    if (field->type != SYSIDENT_FIELD_REALS || !(field->flags & (START | RESUME)))
      continue;
    const double **values = si_field_reals(field, start);
    *values = keep_copy(*values, si_field_count(field, start), sizeof(double), arena);
  }
  start->state.data = keep_copy(start->state.data, start->state.size, 1, arena);
}

void si_model_place(si_model_buffers *buffers, const sysident_model *largest, bool switching,
                    si_arena *arena) {
  const sysident_layout *layout = largest->layout;
  const bool plant = !switching && layout->feedback && si_is_small_plant(layout);
  const unsigned absent = LONG | (switching ? SINGLE : SWITCHING) | (plant ? 0 : PLANT) |
                          (layout->is_complex ? 0 : COMPLEX) |
                          (largest->regressors > SYSIDENT_MAX_COVARIANCE_REGRESSORS ? RESUME : 0);
  for (size_t i = 0; i < COUNT_OF(model_fields); i++) {
    const sysident_field *field = &model_fields[i].field;
    if (!field->axes[0] || field->flags & absent)
      continue;
    const size_t size = field->type == SYSIDENT_FIELD_BOOLS ? sizeof(bool) : sizeof(double);
    void *room = si_arena_take(arena, si_field_count(field, largest), size);
    memcpy((char *)buffers + model_fields[i].buffer_offset, &room, sizeof room);
  }
}

void si_model_view(sysident_model *model, const si_model_buffers *buffers) {
  model->modes = buffers->modes;
  for (const model_field *entry = model_fields; entry < model_fields + COUNT_OF(model_fields);
       entry++)
    memcpy(sysident_field_at(&entry->field, model), (const char *)buffers + entry->buffer_offset,
           entry->size);
}
