/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstidentrunner.h"

#include "gstsysidentmodel.h"
#include "gstsysidentreport.h"
#include "gstsysidentvalues.h"

#include <math.h>
#include <string.h>

/* Converted samples stay in the cache, and the widest stream still fills the kernels' blocks. */
#define CHUNK_SAMPLES 8192
#define FEWEST_CHUNK_FRAMES 64

/* What a report holds beside the model, counted as numbers. */
#define REPORT_OVERHEAD 64

/* A coefficient and its error take about 45 bytes of a log: less than this many stereo frames. */
#define FRAMES_PER_COEFFICIENT 16

static gboolean same_channels(sysident_channels a, sysident_channels b) {
  return a.count == b.count &&
         (a.count == 0 || memcmp(a.index, b.index, a.count * sizeof *a.index) == 0);
}

static gboolean same_roles(const sysident_layout *a, const sysident_layout *b) {
  return same_channels(a->inputs, b->inputs) && same_channels(a->outputs, b->outputs) &&
         same_channels(a->states, b->states);
}

static sysident_counts total_counts(const GstIdentRunner *runner) {
  sysident_counts counts = sysident_read_counts(runner->core);
  counts.frames += runner->retired.frames;
  counts.updates += runner->retired.updates;
  counts.outliers += runner->retired.outliers;
  counts.skipped += runner->retired.skipped;
  counts.changes += runner->retired.changes;
  return counts;
}

static gboolean choose_core(GstIdentRunner *runner, const sysident_settings *settings,
                            GError **error) {
  if (runner->core && settings->layout.channels == runner->stream.channels)
    return TRUE;
  sysident *fresh = NULL;
  sysident_error refusal;
  if (sysident_create(settings, &fresh, &refusal) != SYSIDENT_OK) {
    g_set_error_literal(error, GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS, refusal.message);
    return FALSE;
  }
  if (runner->core && same_roles(sysident_get_layout(runner->core), sysident_get_layout(fresh))) {
    sysident_destroy(fresh);
    return TRUE;
  }
  if (runner->core) {
    runner->retired = total_counts(runner);
    runner->learnt = gst_ident_runner_check(runner, NULL);
    sysident_destroy(runner->core);
  }
  runner->core = fresh;
  const gsize targets = sysident_layout_targets(sysident_get_layout(fresh));
  g_free(runner->levels);
  g_free(runner->scored);
  runner->levels = g_new0(gdouble, 2 * targets);
  runner->scored = g_new0(guint, targets);
  return TRUE;
}

static gboolean allocate_scratch(GstIdentRunner *runner, GError **error) {
  const sysident_layout *layout = sysident_get_layout(runner->core);
  const gsize chunk = MAX(CHUNK_SAMPLES / runner->stream.channels, FEWEST_CHUNK_FRAMES);
  const gsize per_frame = runner->stream.channels + layout->channels + runner->width;
  g_free(runner->frames);
  runner->frames = g_try_new0(gdouble, chunk * per_frame);
  if (!runner->frames) {
    g_set_error_literal(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NO_SPACE_LEFT,
                        "Out of memory. Raise the process's memory limit.");
    return FALSE;
  }
  runner->chunk = chunk;
  runner->restride = runner->frames + chunk * runner->stream.channels;
  runner->results = runner->restride + chunk * layout->channels;
  return TRUE;
}

gboolean gst_ident_runner_configure(GstIdentRunner *runner, const sysident_settings *settings,
                                    const GstSysidentStream *stream, GError **error) {
  if (!choose_core(runner, settings, error))
    return FALSE;
  const sysident_layout *layout = sysident_get_layout(runner->core);
  const sysident_switching *switching = &settings->switching;
  const gsize modes = switching->enabled ? MAX(switching->modes, switching->max_modes) : 1;
  runner->stream = *stream;
  runner->width = sysident_output_width(runner->core);
  runner->output = settings->output;
  runner->marks_missing = settings->missing_as_nan;
  runner->switching = switching->enabled;
  runner->report_values = REPORT_OVERHEAD + (1 + sysident_layout_parts(layout)) * modes *
                                                sysident_layout_targets(layout) *
                                                sysident_layout_regressors(layout);
  return allocate_scratch(runner, error);
}

void gst_ident_runner_clear(GstIdentRunner *runner) {
  g_clear_pointer(&runner->core, sysident_destroy);
  g_free(runner->frames);
  g_free(runner->levels);
  g_free(runner->scored);
  *runner = (GstIdentRunner){0};
}

/* The next frames as doubles, as wide as the core expects. */
static const gdouble *read_frames(GstIdentRunner *runner, const guint8 *in, gsize count) {
  const gsize have = runner->stream.channels;
  const gsize want = sysident_get_layout(runner->core)->channels;
  if (!in) {
    for (gsize i = 0; i < count * want; i++)
      runner->restride[i] = NAN;
    return runner->restride;
  }
  const gdouble *frames =
      gst_sysident_samples_read(runner->stream.format, in, runner->frames, count * have);
  if (have == want)
    return frames;
  /* New caps added or removed channels that the model does not use, or it is being simulated. */
  for (gsize i = 0; i < count * want; i++)
    runner->restride[i] = NAN;
  for (gsize t = 0; t < count; t++)
    memcpy(runner->restride + t * want, frames + t * have, MIN(have, want) * sizeof *frames);
  return runner->restride;
}

static void process_chunk(GstIdentRunner *runner, const guint8 *in, gpointer out, gsize count) {
  const GstAudioFormat format = runner->stream.format;
  gdouble *results = format == GST_AUDIO_FORMAT_F64 ? out : runner->results;
  sysident_process(runner->core, read_frames(runner, in, count), count, results);
  if (runner->output == SYSIDENT_OUTPUT_MODE) {
    const gdouble step = 1 / gst_sysident_full_scale(format);
    for (gsize t = 0; t < count; t++)
      results[t] *= step;
  }
  gst_sysident_samples_write(format, results, out, count * runner->width);
  /* The conversion, which is made for audio, has turned them into 0. */
  for (gsize i = 0;
       format == GST_AUDIO_FORMAT_F32 && runner->marks_missing && i < count * runner->width; i++)
    if (isnan(results[i]))
      ((gfloat *)out)[i] = NAN;
}

void gst_ident_runner_process(GstIdentRunner *runner, const guint8 *in, guint8 *out, gsize count) {
  const GstSysidentStream *stream = &runner->stream;
  for (gsize done = 0; done < count; done += runner->chunk)
    process_chunk(runner, in ? in + done * stream->frame_size : NULL,
                  out + done * runner->width * stream->sample_size,
                  MIN(runner->chunk, count - done));
}

static guint count_targets(const GstIdentRunner *runner) {
  return sysident_layout_targets(sysident_get_layout(runner->core));
}

void gst_ident_runner_take_levels(GstIdentRunner *runner) {
  for (guint target = 0; target < count_targets(runner); target++)
    runner->scored[target] = MIN(sysident_scored_frames(runner->core, target), G_MAXINT);
  sysident_take_levels(runner->core, runner->levels, runner->levels + count_targets(runner));
}

guint gst_ident_runner_channels(const GstIdentRunner *runner) {
  const sysident_layout *layout = sysident_get_layout(runner->core);
  guint channels = runner->stream.channels;
  for (guint i = 0; i < layout->outputs.count; i++)
    channels = MAX(channels, sysident_layout_parts(layout) * (layout->outputs.index[i] + 1));
  return channels;
}

gboolean gst_ident_runner_check(GstIdentRunner *runner, GError **error) {
  sysident_error cause;
  if (runner->learnt || sysident_check_stream(runner->core, &cause) == SYSIDENT_OK)
    return TRUE;
  g_set_error_literal(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED, cause.message);
  return FALSE;
}

guint64 gst_ident_runner_report_interval(const GstIdentRunner *runner, guint report_every) {
  const guint64 usual = gst_sysident_report_interval(report_every, runner->stream.rate);
  const guint64 regressors = sysident_layout_regressors(sysident_get_layout(runner->core));
  if (report_every || regressors <= SYSIDENT_MAX_REGRESSORS)
    return usual;
  return MAX(usual, FRAMES_PER_COEFFICIENT * regressors * count_targets(runner));
}

gboolean gst_ident_runner_lags(const GstIdentRunner *runner) {
  return sysident_get_engine(runner->core) == SYSIDENT_ENGINE_LONG;
}

gboolean gst_ident_runner_can_resume(const GstIdentRunner *runner) {
  return sysident_layout_regressors(sysident_get_layout(runner->core)) <=
             SYSIDENT_MAX_COVARIANCE_REGRESSORS ||
         gst_ident_runner_lags(runner);
}

static void describe_model(GstIdentRunner *runner, GstStructure *report, gboolean last) {
  const gboolean with_state = last && gst_ident_runner_can_resume(runner);
  const gsize size = with_state ? sysident_state_size(runner->core) : 0;
  gpointer state = g_try_malloc(size);
  const sysident_model *model = with_state
                                    ? sysident_read_state(runner->core, state, state ? size : 0)
                                    : sysident_peek_model(runner->core);
  gst_sysident_report_set_model(report, model, runner->switching);
  g_free(state);
}

void gst_ident_runner_describe(GstIdentRunner *runner, GstStructure *report,
                               const gchar *const *names, gboolean last) {
  const guint targets = count_targets(runner);
  describe_model(runner, report, last);
  gst_sysident_set_array(report, "residual-rms", runner->levels, 1, &targets);
  gst_sysident_set_array(report, "output-rms", runner->levels + targets, 1, &targets);
  gst_sysident_set_indices(report, "scored", runner->scored, targets);
  gst_structure_set(report, "idle", G_TYPE_BOOLEAN, !gst_ident_runner_check(runner, NULL), NULL);

  const sysident_counts counts = total_counts(runner);
  if (!runner->switching)
    gst_structure_set(report, "changes", G_TYPE_UINT64, counts.changes, NULL);
  gst_structure_set(report, "updates", G_TYPE_UINT64, counts.updates, "outliers", G_TYPE_UINT64,
                    counts.outliers, "skipped", G_TYPE_UINT64, counts.skipped, "rate", G_TYPE_INT,
                    runner->stream.rate, NULL);

  sysident_layout layout = *sysident_get_layout(runner->core);
  layout.channels = gst_ident_runner_channels(runner);
  gst_sysident_report_set_layout(report, &layout, names);
}

gchar **gst_ident_runner_output_names(const GstIdentRunner *runner, const gchar *const *names) {
  gchar **result = g_new0(gchar *, runner->width + 1);
  if (runner->output == SYSIDENT_OUTPUT_MODE) {
    result[0] = g_strdup("mode");
    return result;
  }
  const gchar *kind = runner->output == SYSIDENT_OUTPUT_RESIDUAL     ? "residual"
                      : runner->output == SYSIDENT_OUTPUT_PREDICTION ? "prediction"
                                                                     : "simulation";
  const sysident_layout *layout = sysident_get_layout(runner->core);
  const guint parts = sysident_layout_parts(layout);
  for (guint i = 0; i < runner->width; i++) {
    const sysident_term target = sysident_layout_target(layout, i / parts);
    g_autofree gchar *channel =
        gst_sysident_channel_name(names, parts * target.channel + i % parts);
    result[i] = g_strjoin(" ", channel, kind, NULL);
  }
  return result;
}
