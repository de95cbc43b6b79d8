/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "filter.h"

#include "console.h"
#include "elements.h"
#include "runner.h"

#include <math.h>
#include <string.h>

/* One of the three is set: a convolver, or a model with the latest frames, or an element. */
typedef struct {
  sysident_convolver *convolver;
  const GstSysidentModel *model;
  GArray *frames;
  Runner *runner;
} Lane;

/* Each lane takes the next `inputs` channels, and gives the next `outputs`. */
struct Filter {
  guint inputs, outputs;
  guint lane_count;
  Lane *lanes;
};

static Filter *filter_new(guint lanes, guint inputs, guint outputs) {
  Filter *filter = g_new(Filter, 1);
  *filter = (Filter){inputs, outputs, lanes, g_new0(Lane, lanes)};
  return filter;
}

static Filter *convolve_each(const Impulse *impulse, guint channels) {
  Filter *filter = filter_new(channels, 1, 1);
  g_autofree double *taps = g_new(double, impulse->taps);
  for (guint i = 0; i < channels; i++) {
    copy_channels(impulse->values + i % impulse->outputs, impulse->outputs, taps, 1, 1,
                  impulse->taps);
    filter->lanes[i].convolver = impulse_convolver(
        &(Impulse){.inputs = 1, .outputs = 1, .taps = impulse->taps, .values = taps});
  }
  return filter;
}

Filter *filter_from_impulse(Impulse *taken, guint channels) {
  g_autoptr(Impulse) impulse = taken;
  const guint paths = impulse->inputs * impulse->outputs;
  impulse_absorb_delay(impulse);
  if (impulse->inputs == 1 && (paths == 1 || paths == channels))
    return convolve_each(impulse, channels);
  if (paths % channels != 0)
    fail("The response has %u channels and the input %u. It needs one, or a multiple of %u.", paths,
         channels, channels);
  impulse->inputs = channels;
  impulse->outputs = paths / channels;
  Filter *filter = filter_new(1, impulse->inputs, impulse->outputs);
  filter->lanes[0].convolver = impulse_convolver(impulse);
  return filter;
}

Filter *filter_from_model(const GstSysidentModel *model, guint channels) {
  const sysident_layout *layout = &model->layout;
  const guint inputs = layout->inputs.count, outputs = layout->outputs.count;
  if (channels != inputs && inputs * outputs != 1)
    fail("The model takes %zu input%s, but the audio has %zu channel%s.", COUNTED(inputs),
         COUNTED(channels));
  if (layout->feedback == 0 && !layout->intercept)
    return filter_from_impulse(impulse_from_model(model), channels);
  Filter *filter = filter_new(channels / inputs, inputs, outputs);
  for (guint i = 0; i < filter->lane_count; i++)
    filter->lanes[i] = (Lane){.model = model, .frames = g_array_new(FALSE, TRUE, sizeof(double))};
  return filter;
}

Filter *filter_from_element(const Options *options, const GstSysidentModel *model, guint rate,
                            guint channels, const char *const *names) {
  GstElement *element = element_new(model->switching ? "jmlsident" : "rlsident");
  g_object_set(element, "model-location", options->files[0], "adapt", FALSE, NULL);
  gst_util_set_object_arg(G_OBJECT(element), "output", "prediction");
  settings_apply(options, element);
  const gboolean labels = g_strcmp0(settings_find(options, "output"), "mode") == 0;
  Filter *filter = filter_new(
      1, channels, labels ? 1 : sysident_layout_parts(&model->layout) * model->model.targets);
  filter->lanes[0].runner = runner_new(element, NULL, NULL);
  runner_add_input(filter->lanes[0].runner, "sink", rate, channels, names);
  runner_start(filter->lanes[0].runner);
  return filter;
}

void filter_free(Filter *filter) {
  for (Lane *lane = filter->lanes; lane < filter->lanes + filter->lane_count; lane++) {
    sysident_convolver_destroy(lane->convolver);
    g_clear_pointer(&lane->frames, g_array_unref);
    g_clear_pointer(&lane->runner, runner_free);
  }
  g_free(filter->lanes);
  g_free(filter);
}

guint filter_outputs(const Filter *filter) {
  return filter->lane_count * filter->outputs;
}

gsize filter_block(const Filter *filter) {
  const sysident_convolver *convolver = filter->lanes[0].convolver;
  return convolver ? sysident_convolver_block(convolver) : CHUNK_FRAMES;
}

static void simulate(const Lane *lane, const double *in, gsize count, double *out) {
  const sysident_layout *layout = &lane->model->layout;
  const gsize width = layout->channels, history = sysident_layout_history(layout) * width;
  const guint inputs = layout->inputs.count, outputs = layout->outputs.count;
  double *kept = (double *)(gpointer)g_array_set_size(lane->frames, history + count * width)->data;
  double *frames = kept + history;
  for (gsize i = 0; i < count * inputs; i++)
    frames[i / inputs * width + layout->inputs.index[i % inputs]] = isfinite(in[i]) ? in[i] : 0;
  sysident_simulate(layout, lane->model->model.coefficients, frames, count);
  for (guint i = 0; i < outputs; i++)
    copy_channels(frames + layout->outputs.index[i], width, out + i, outputs, 1, count);
  memmove(kept, kept + count * width, history * sizeof *kept);
}

static void run_lane(const Filter *filter, const Lane *lane, const double *in, gsize frames,
                     double *out) {
  if (lane->convolver) {
    sysident_convolver_process(lane->convolver, in, frames, out);
  } else if (lane->model) {
    simulate(lane, in, frames, out);
  } else {
    runner_push(lane->runner, 0, in, frames);
    if (runner_pull(lane->runner, out, frames, filter->outputs) < frames)
      fail("The model stopped before the end of its input.");
  }
}

void filter_process(Filter *filter, const double *in, gsize frames, double *out) {
  const gsize inputs = filter->inputs, outputs = filter->outputs, lanes = filter->lane_count;
  if (frames == 0)
    return;
  g_autofree double *from = g_new(double, frames *(inputs + outputs));
  double *to = from + frames * inputs;
  for (gsize i = 0; i < lanes; i++) {
    copy_channels(in + i * inputs, lanes * inputs, from, inputs, inputs, frames);
    run_lane(filter, filter->lanes + i, from, frames, to);
    copy_channels(to, outputs, out + i * outputs, lanes * outputs, outputs, frames);
  }
}
