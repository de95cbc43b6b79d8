/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs a complex model or response over a cf32 file, and takes the model's target-delay out. */
#include "apply.h"
#include "cf32.h"
#include "console.h"
#include "gstsysidentvalues.h"
#include "radio.h"

#include <complex.h>
#include <string.h>

typedef struct {
  gint64 delay;        /* frames by which the filter's output is late */
  double complex turn; /* that its phase lacks */
} Timing;

/* Multiplying by a + ib is the matrix [a, -b; b, a]. */
static Filter *filter_from_iq_response(const char *name) {
  Impulse *impulse = impulse_load(name);
  if (impulse->outputs != IQ_PARTS)
    fail("A complex response has two channels, I and Q, but \"%s\" has %u.", name,
         impulse->outputs);
  g_autofree double *taps = impulse->values;
  impulse->inputs = IQ_PARTS;
  impulse->values = g_new(double, (gsize)IQ_PARTS *IQ_PARTS * impulse->taps);
  for (gsize k = 0; k < impulse->taps; k++) {
    const double *tap = taps + IQ_PARTS * k, matrix[] = {tap[0], -tap[1], tap[1], tap[0]};
    memcpy(impulse->values + k * G_N_ELEMENTS(matrix), matrix, sizeof matrix);
  }
  return filter_from_impulse(impulse, IQ_PARTS);
}

static Filter *make_filter(const Options *options, const GstSysidentModel *model) {
  if (!model)
    return filter_from_iq_response(options->files[0]);
  const sysident_layout *layout = &model->layout;
  if (!layout->is_complex)
    fail("--iq needs a model that was fitted with --iq or complex=true, and \"%s\" is real.",
         options->files[0]);
  if (layout->inputs.count != 1 || layout->outputs.count != 1 || layout->feedback)
    fail("--iq runs taps from one signal to one other. Run \"%s\" in rlsident, with model-location "
         "and adapt=false.",
         options->files[0]);
  return filter_from_element(options, model, options->iq, IQ_PARTS, NULL);
}

/* Takes back what the model's carrier turns in `frames`. */
static double complex turn_back(const Options *options, const Saved *saved, double frames) {
  const double offset = gst_sysident_get_number(saved->report, "carrier-offset", 0);
  return cexp(-2 * G_PI * I * offset / options->iq * frames);
}

/* Runs the end of the capture through the filter, if the model has it. Returns its frames. */
static guint prime(Filter *filter, const Saved *saved) {
  guint shape[2] = {0};
  g_autofree double *tail = gst_sysident_get_array(saved->report, CAPTURE_TAIL, 2, shape);
  if (!tail || shape[1] != IQ_PARTS)
    return 0;
  const gsize block = filter_block(filter);
  for (gsize done = 0; done < shape[0]; done += block)
    filter_process(filter, tail + IQ_PARTS * done, MIN(block, shape[0] - done),
                   tail + IQ_PARTS * done);
  return shape[0];
}

/* Readies the filter for the input. */
static Timing start_filter(Filter *filter, const Options *options, const Saved *saved,
                           const Cf32 *input) {
  const GstSysidentModel *model = saved->model;
  const char *checksum = model ? gst_structure_get_string(saved->report, CAPTURE_CHECKSUM) : NULL;
  if (!checksum)
    return (Timing){model ? model->layout.target_delay : 0, 1};
  if (g_strcmp0(checksum, input->checksum) != 0) {
    say("The input is taken to follow the capture that the equaliser was trained on.\n");
    return (Timing){model->layout.target_delay, turn_back(options, saved, prime(filter, saved))};
  }
  say("The input is the capture that the equaliser was trained on. The output starts with the "
      "training sequence.\n");
  const double frames = gst_sysident_get_number(saved->report, CAPTURE_FRAMES, 0);
  const double delay = gst_sysident_get_number(saved->report, CAPTURE_DELAY, 0);
  return (Timing){(gint64)CLAMP(delay, -G_MAXINT, G_MAXINT), turn_back(options, saved, frames)};
}

Written apply_to_iq(const Options *options, const Saved *saved) {
  const double known = saved->model ? gst_sysident_get_number(saved->report, CAPTURE_FRAMES, 0) : 0;
  g_auto(Cf32) input = cf32_open(options->files[1], (guint64)CLAMP(known, 0, G_MAXINT));
  g_autoptr(Filter) filter = make_filter(options, saved->model);
  const Timing timing = start_filter(filter, options, saved, &input);
  const gint64 block = (gint64)filter_block(filter), total = (gint64)input.frames;
  g_autofree double *in = g_new(double, IQ_PARTS *block);
  g_autofree double complex *out = g_new0(double complex, block);
  Levels levels = levels_new(options);
  for (gint64 done = 0, early = MIN(-timing.delay, total); done < early; done += block)
    cf32_append(options->save, (double *)out, MIN(block, early - done));
  /* Silence after the end brings out the last symbols. */
  for (gint64 done = 0, end = total + timing.delay; done < end; done += block) {
    const gint64 count = MIN(block, end - done), skipped = CLAMP(timing.delay - done, 0, count);
    cf32_read(&input, in, count);
    filter_process(filter, in, count, (double *)out);
    for (gint64 t = 0; t < count; t++)
      out[t] *= timing.turn;
    cf32_append(options->save, (double *)(out + skipped), count - skipped);
    levels_follow(&levels, 0, in, count, IQ_PARTS, done, options->iq);
    levels_follow(&levels, 1, (double *)out, count, IQ_PARTS, done, options->iq);
    show_progress("Filtering", done, end);
  }
  levels_save(&levels, options);
  return (Written){input.frames, IQ_PARTS};
}
