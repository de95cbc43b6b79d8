/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gstechoplanes.h"

static const GstAudioMeta *planes_of(const GstSysidentStream *stream, GstBuffer *buffer) {
  const GstAudioMeta *meta = stream->planar ? gst_buffer_get_audio_meta(buffer) : NULL;
  return meta && meta->offsets && (guint)meta->info.channels == stream->channels ? meta : NULL;
}

gsize gst_echo_buffer_frames(const GstSysidentStream *stream, GstBuffer *buffer) {
  const GstAudioMeta *meta = planes_of(stream, buffer);
  const gsize room = gst_buffer_get_size(buffer) / MAX(stream->frame_size, 1);
  return meta ? MIN(meta->samples, room) : room;
}

GstBuffer *gst_echo_interleave(const GstSysidentStream *stream, GstBuffer *buffer) {
  if (!stream->planar)
    return buffer;
  g_autoptr(GstBuffer) owned = buffer;
  const GstAudioMeta *meta = planes_of(stream, owned);
  const gsize frames = gst_echo_buffer_frames(stream, owned), width = stream->sample_size;
  if (frames == 0)
    return gst_buffer_new();
  g_autofree guint8 *plane = g_malloc0_n(frames, width);
  guint8 *out = g_malloc_n(frames, stream->frame_size);
  for (gsize channel = 0; channel < stream->channels; channel++) {
    gst_buffer_extract(owned, meta ? meta->offsets[channel] : channel * frames * width, plane,
                       frames * width);
    for (gsize t = 0; t < frames; t++)
      memcpy(out + t * stream->frame_size + channel * width, plane + t * width, width);
  }
  return gst_buffer_new_wrapped(out, frames * stream->frame_size);
}

GstBuffer *gst_echo_deinterleave(const GstSysidentStream *stream, GstBuffer *buffer) {
  if (!stream->planar)
    return buffer;
  g_autoptr(GstBuffer) owned = buffer;
  const gsize size = gst_buffer_get_size(owned), width = stream->sample_size;
  const gsize frames = size / stream->frame_size;
  g_autofree guint8 *in = g_malloc(size);
  guint8 *out = g_malloc(size);
  gst_buffer_extract(owned, 0, in, size);
  for (gsize channel = 0; channel < stream->channels; channel++)
    for (gsize t = 0; t < frames; t++)
      memcpy(out + (channel * frames + t) * width, in + t * stream->frame_size + channel * width,
             width);
  GstAudioInfo info;
  gst_audio_info_set_format(&info, stream->format, (gint)stream->rate, (gint)stream->channels,
                            NULL);
  info.layout = GST_AUDIO_LAYOUT_NON_INTERLEAVED;
  GstBuffer *planes = gst_buffer_new_wrapped(out, size);
  gst_buffer_add_audio_meta(planes, &info, frames, NULL);
  return planes;
}
