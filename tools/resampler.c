/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "resampler.h"

struct Resampler {
  GstAudioResampler *filter; /* NULL for equal rates */
  guint channels, from, to;
  guint64 taken, given;
};

Resampler *resampler_new(guint channels, guint from, guint to, guint quality) {
  Resampler *resampler = g_new(Resampler, 1);
  *resampler = (Resampler){.channels = channels, .from = from, .to = to};
  if (from == to)
    return resampler;
  g_autoptr(GstStructure) options = gst_structure_new_empty("options");
  gst_audio_resampler_options_set_quality(GST_AUDIO_RESAMPLER_METHOD_KAISER, quality, (gint)from,
                                          (gint)to, options);
  /* Interpolating the filter would shift the signal by a twentieth of a sample. */
  gst_structure_set(options, GST_AUDIO_RESAMPLER_OPT_FILTER_INTERPOLATION,
                    GST_TYPE_AUDIO_RESAMPLER_FILTER_INTERPOLATION,
                    GST_AUDIO_RESAMPLER_FILTER_INTERPOLATION_NONE, NULL);
  resampler->filter =
      gst_audio_resampler_new(GST_AUDIO_RESAMPLER_METHOD_KAISER, GST_AUDIO_RESAMPLER_FLAG_NONE,
                              GST_AUDIO_FORMAT_F64, (gint)channels, (gint)from, (gint)to, options);
  return resampler;
}

void resampler_free(Resampler *resampler) {
  g_clear_pointer(&resampler->filter, gst_audio_resampler_free);
  g_free(resampler);
}

void resampler_process(Resampler *resampler, const double *values, gsize frames, GArray *out) {
  if (!resampler->filter) {
    g_array_append_vals(out, values, frames * resampler->channels);
    return;
  }
  const gsize made = gst_audio_resampler_get_out_frames(resampler->filter, frames);
  const guint before = out->len;
  g_array_set_size(out, before + made * resampler->channels);
  gpointer in[] = {(gpointer)values}, to[] = {(double *)(gpointer)out->data + before};
  gst_audio_resampler_resample(resampler->filter, in, frames, to, made);
  resampler->taken += frames;
  resampler->given += made;
}

void resampler_drain(Resampler *resampler, GArray *out) {
  if (!resampler->filter)
    return;
  const guint64 due = gst_util_uint64_scale_ceil(resampler->taken, resampler->to, resampler->from);
  const gsize frames = gst_audio_resampler_get_max_latency(resampler->filter) + 1;
  g_autofree double *silence = g_new0(double, frames * resampler->channels);
  while (resampler->given < due)
    resampler_process(resampler, silence, frames, out);
  g_array_set_size(out, out->len - (resampler->given - due) * resampler->channels);
}
