/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "audioout.h"

#include "console.h"
#include "elements.h"
#include "gstsysidentsamples.h"
#include "pipeline.h"

#include <math.h>

/* A WAV file counts its bytes in 32 bits. The margin is for a length that is only an estimate. */
#define WAV_LIMIT ((guint64)G_MAXUINT32 - 4096)
#define RF64_FROM (WAV_LIMIT / 4 * 3)
#define FLAC_MOST_CHANNELS 8

struct AudioWriter {
  const Output *output;
  Pipeline *pipeline;
  GstPad *pad;
  const GstAudioFormatInfo *format;
  guint rate, channels;
  guint64 frames, most_frames, clipped;
};

static GstAudioFormat choose_format(const GstAudioFormatInfo *like, gboolean flac) {
  if (GST_AUDIO_FORMAT_INFO_IS_FLOAT(like))
    return like->depth > 32 ? GST_AUDIO_FORMAT_F64LE : GST_AUDIO_FORMAT_F32LE;
  if (like->depth <= 8)
    return flac ? GST_AUDIO_FORMAT_S8 : GST_AUDIO_FORMAT_U8;
  return like->depth <= 16   ? GST_AUDIO_FORMAT_S16LE
         : like->depth <= 24 ? GST_AUDIO_FORMAT_S24LE
                             : GST_AUDIO_FORMAT_S32LE;
}

static void check_name(const char *name, const AudioFile *like) {
  if (has_ending(name, "mp3|ogg|oga|opus|m4a|aac|aiff?|csv"))
    fail_usage("Audio is saved as WAV or FLAC, so \"%s\" should end in .wav or .flac.", name);
  if (has_ending(name, "flac") && (like->format->depth > 24 || like->channels > FLAC_MOST_CHANNELS))
    fail_usage("FLAC cannot hold %u channels of %s. Save \"%s\" as .wav.", like->channels,
               like->format->name, name);
}

/* GStreamer's own message would name the scratch file. */
static void check(AudioWriter *writer, gboolean went_well) {
  pipeline_poll(writer->pipeline);
  const GError *error = writer->pipeline->error;
  if (error || !went_well)
    fail("Cannot write \"%s\": %s.", writer->output->name,
         error && error->domain == GST_RESOURCE_ERROR ? "the disk is full, or refuses more"
                                                      : "the encoder refuses its format");
}

static void open_stream(AudioWriter *writer, GstElement *encoder, guint64 mask) {
  writer->pad = gst_object_ref_sink(gst_pad_new("src", GST_PAD_SRC));
  g_autoptr(GstPad) sink = gst_element_get_static_pad(encoder, "sink");
  gst_pad_set_active(writer->pad, TRUE);
  gst_pad_link_full(writer->pad, sink, GST_PAD_LINK_CHECK_NOTHING);
  pipeline_start(writer->pipeline);

  g_autoptr(GstCaps) caps =
      gst_sysident_caps_new(writer->format->format, writer->rate, writer->channels);
  if (mask)
    gst_caps_set_simple(caps, "channel-mask", GST_TYPE_BITMASK, mask, NULL);
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  gst_pad_push_event(writer->pad, gst_event_new_stream_start("sysident"));
  gst_pad_push_event(writer->pad, gst_event_new_caps(caps));
  gst_pad_push_event(writer->pad, gst_event_new_segment(&segment));
}

AudioWriter *audio_create(const Output *output, const AudioFile *like) {
  check_name(output->name, like);
  const gboolean flac = has_ending(output->name, "flac");
  AudioWriter *writer = g_new(AudioWriter, 1);
  *writer = (AudioWriter){.output = output,
                          .pipeline = pipeline_new(output->name),
                          .format = gst_audio_format_get_info(choose_format(like->format, flac)),
                          .rate = like->rate,
                          .channels = like->channels,
                          .most_frames = G_MAXUINT64};
  Pipeline *pipeline = writer->pipeline;
  pipeline->tolerant = TRUE;
  GstElement *encoder = pipeline_add(pipeline, NULL, element_new(flac ? "flacenc" : "wavenc"));
  GstElement *last = encoder;
  if (!flac) {
    const guint64 frame_size = (guint64)like->channels * writer->format->width / 8;
    const gboolean large = like->frames > RF64_FROM / frame_size;
    g_autoptr(GstCaps) caps = gst_caps_new_empty_simple(large ? "audio/x-rf64" : "audio/x-wav");
    last = pipeline_add(pipeline, encoder, element_new("capsfilter"));
    g_object_set(last, "caps", caps, NULL);
    writer->most_frames = large ? G_MAXUINT64 : WAV_LIMIT / frame_size;
  }
  g_object_set(pipeline_add(pipeline, last, element_new("filesink")), "location", output->scratch,
               "sync", FALSE, "async", FALSE, NULL);
  open_stream(writer, encoder, like->channel_mask);
  return writer;
}

/* Packing cuts off the low bits of 32, so half a step is added first. */
static void pack(AudioWriter *writer, const double *values, gsize count, void *samples) {
  const GstAudioFormatInfo *format = writer->format;
  if (GST_AUDIO_FORMAT_INFO_IS_FLOAT(format)) {
    format->pack_func(format, GST_AUDIO_PACK_FLAG_NONE, values, samples, (gint)count);
    return;
  }
  const double half_step = format->depth < 32 ? ldexp(1, -format->depth) : 0;
  g_autofree double *raised = g_new(double, count);
  g_autofree gint32 *wide = g_new(gint32, count);
  guint64 clipped = 0;
  for (gsize i = 0; i < count; i++) {
    raised[i] = values[i] + half_step;
    clipped += fabs(raised[i]) > 1;
  }
  writer->clipped += clipped;
  gst_sysident_samples_write(GST_AUDIO_FORMAT_S32, raised, wide, count);
  format->pack_func(format, GST_AUDIO_PACK_FLAG_NONE, wide, samples, (gint)count);
}

void audio_write(AudioWriter *writer, const double *values, gsize frames) {
  if (frames == 0)
    return;
  if (writer->frames + frames > writer->most_frames)
    fail("\"%s\" has passed 4 GiB, which needs RF64, but the input did not give its length "
         "beforehand. Convert the input to FLAC or RF64.",
         writer->output->name);
  const gsize count = frames * writer->channels, size = count * writer->format->width / 8;
  void *samples = g_malloc(size);
  pack(writer, values, count, samples);
  GstBuffer *buffer = gst_buffer_new_wrapped(samples, size);
  GST_BUFFER_PTS(buffer) = gst_util_uint64_scale_round(writer->frames, GST_SECOND, writer->rate);
  writer->frames += frames;
  check(writer, gst_pad_push(writer->pad, buffer) == GST_FLOW_OK);
}

guint64 audio_finish(AudioWriter *writer) {
  check(writer, gst_pad_push_event(writer->pad, gst_event_new_eos()));
  const guint64 clipped = writer->clipped;
  pipeline_free(writer->pipeline);
  gst_object_unref(writer->pad);
  g_free(writer);
  return clipped;
}
