/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstsysidentsamples.h"

#include "gstsysidentorc.h"

#include <float.h>
#include <string.h>

#define S16_SCALE 0x1p15
#define S32_SCALE 0x1p31
#define ROUNDER 0x1.8p52 /* see gstsysidentorc.orc */
#define REALIGNED_SAMPLES 256

gboolean gst_sysident_stream_from_caps(GstSysidentStream *stream, const GstCaps *caps) {
  if (!gst_caps_is_fixed(caps))
    return FALSE;
  const GstStructure *fields = gst_caps_get_structure(caps, 0);
  const gchar *name = gst_structure_get_string(fields, "format");
  gint rate = 0;
  gint channels = 0;
  gst_structure_get_int(fields, "rate", &rate);
  gst_structure_get_int(fields, "channels", &channels);
  if (!name || rate < 1 || channels < 1)
    return FALSE;

  const GstAudioFormat format = gst_audio_format_from_string(name);
  if (format != GST_AUDIO_FORMAT_S16 && format != GST_AUDIO_FORMAT_S32 &&
      format != GST_AUDIO_FORMAT_F32 && format != GST_AUDIO_FORMAT_F64)
    return FALSE;
  const guint sample_size = gst_audio_format_get_info(format)->width / 8;
  const gboolean planar = !g_strcmp0(gst_structure_get_string(fields, "layout"), "non-interleaved");
  *stream =
      (GstSysidentStream){format, rate, channels, sample_size, sample_size * channels, planar};
  return TRUE;
}

GstCaps *gst_sysident_caps_new(GstAudioFormat format, guint rate, guint channels) {
  GstCaps *caps = gst_caps_new_simple("audio/x-raw", "format", G_TYPE_STRING,
                                      gst_audio_format_to_string(format), "layout", G_TYPE_STRING,
                                      "interleaved", "rate", G_TYPE_INT, rate, "channels",
                                      G_TYPE_INT, channels, NULL);
  if (channels > 2)
    gst_caps_set_simple(caps, "channel-mask", GST_TYPE_BITMASK, (guint64)0, NULL);
  return caps;
}

GstClockTime gst_sysident_stream_time(const GstSysidentStream *stream, guint64 frames) {
  return gst_util_uint64_scale_int_round(frames, GST_SECOND, (gint)stream->rate);
}

gdouble gst_sysident_full_scale(GstAudioFormat format) {
  if (format == GST_AUDIO_FORMAT_S16)
    return S16_SCALE;
  return format == GST_AUDIO_FORMAT_S32 ? S32_SCALE : 1;
}

static const gdouble *read_aligned(GstAudioFormat format, gconstpointer samples, gdouble *scratch,
                                   guint count) {
  switch (format) {
  case GST_AUDIO_FORMAT_S16:
    gst_sysident_orc_from_s16(scratch, samples, 1 / S16_SCALE, (gint)count);
    return scratch;
  case GST_AUDIO_FORMAT_S32:
    gst_sysident_orc_from_s32(scratch, samples, 1 / S32_SCALE, (gint)count);
    return scratch;
  case GST_AUDIO_FORMAT_F32:
    for (guint i = 0; i < count; i++) /* ORC would flush subnormal floats to 0 */
      scratch[i] = ((const gfloat *)samples)[i];
    return scratch;
  default:
    return samples;
  }
}

const gdouble *gst_sysident_samples_read(GstAudioFormat format, gconstpointer samples,
                                         gdouble *scratch, guint count) {
  const gsize sample_size = gst_audio_format_get_info(format)->width / 8;
  if ((guintptr)samples % sample_size == 0)
    return read_aligned(format, samples, scratch, count);

  /* A buffer may start at any byte, and ORC's kernels need whole samples aligned. */
  gdouble aligned[REALIGNED_SAMPLES];
  for (gsize done = 0; done < count; done += REALIGNED_SAMPLES) {
    const guint part = MIN(count - done, REALIGNED_SAMPLES);
    memcpy(aligned, (const guint8 *)samples + done * sample_size, part * sample_size);
    memmove(scratch + done, read_aligned(format, aligned, scratch + done, part),
            part * sizeof *scratch);
  }
  return scratch;
}

void gst_sysident_samples_write(GstAudioFormat format, const gdouble *values, gpointer samples,
                                guint count) {
  switch (format) {
  case GST_AUDIO_FORMAT_S16:
    gst_sysident_orc_to_s16(samples, values, S16_SCALE, G_MININT16, G_MAXINT16, ROUNDER,
                            (gint)count);
    break;
  case GST_AUDIO_FORMAT_S32:
    gst_sysident_orc_to_s32(samples, values, S32_SCALE, G_MININT32, G_MAXINT32, ROUNDER,
                            (gint)count);
    break;
  case GST_AUDIO_FORMAT_F32:
    gst_sysident_orc_to_f32(samples, values, -FLT_MAX, FLT_MAX, (gint)count);
    break;
  default:
    if (samples != values)
      memcpy(samples, values, count * sizeof *values);
  }
}
