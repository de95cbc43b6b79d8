/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Samples are unpacked here and not by audioconvert, which before GStreamer 1.26 refuses some
 * numbers of channels and crashes on 64 or more. */
#include "audioin.h"

#include "console.h"
#include "elements.h"
#include "gstsysidentsamples.h"
#include "longwav.h"
#include "pipeline.h"
#include "resampler.h"

#include <gst/base/gsttypefindhelper.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
  READ_AHEAD_BUFFERS = 32,
  SNIFF_BYTES = 1 << 16,
  ROUGH_QUALITY = 0,
};

struct AudioReader {
  Pipeline *pipeline;
  AudioFile file;
  AudioView view;
  guint channels; /* that are given out */
  Resampler *resampler;
  GArray *unpacked, *scratch, *ready; /* of double */
  gsize used;                         /* values of `ready` */
  guint64 decoded, most_frames;
  gboolean ended;
};

gboolean is_audio(const char *name) {
  FILE *file = g_file_test(name, G_FILE_TEST_IS_REGULAR) ? fopen(name, "r") : NULL;
  if (!file)
    return FALSE;
  g_autofree guint8 *start = g_malloc(SNIFF_BYTES);
  const gsize size = fread(start, 1, SNIFF_BYTES, file);
  fclose(file);
  GstTypeFindProbability probability = GST_TYPE_FIND_NONE;
  g_autoptr(GstCaps) caps = gst_type_find_helper_for_data(NULL, start, size, &probability);
  return caps && probability >= GST_TYPE_FIND_LIKELY &&
         !g_str_has_prefix(gst_structure_get_name(gst_caps_get_structure(caps, 0)), "text/");
}

/* Takes the first stream of sound. */
static void on_pad(GstElement *decoder G_GNUC_UNUSED, GstPad *pad, gpointer user_data) {
  Pipeline *pipeline = user_data;
  g_autoptr(GstPad) sink = gst_element_get_static_pad(pipeline->sink, "sink");
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
  if (caps && gst_structure_has_name(gst_caps_get_structure(caps, 0), "audio/x-raw"))
    gst_pad_link(pad, sink);
}

/* wavparse reads 24-bit files of odd length only when they are pushed to it. A queue would see to
 * that too, but can deadlock on a query while decodebin starts. */
static GstPadProbeReturn offer_only_push(GstPad *pad G_GNUC_UNUSED, GstPadProbeInfo *info,
                                         gpointer user_data G_GNUC_UNUSED) {
  GstQuery *query = GST_PAD_PROBE_INFO_QUERY(info);
  if (GST_QUERY_TYPE(query) != GST_QUERY_SCHEDULING)
    return GST_PAD_PROBE_OK;
  gst_query_set_scheduling(query, GST_SCHEDULING_FLAG_SEEKABLE, 1, -1, 0);
  gst_query_add_scheduling_mode(query, GST_PAD_MODE_PUSH);
  return GST_PAD_PROBE_HANDLED;
}

static void ignore_length(GstBin *decoder G_GNUC_UNUSED, GstElement *element,
                          gpointer user_data G_GNUC_UNUSED) {
  if (g_object_class_find_property(G_OBJECT_GET_CLASS(element), "ignore-length"))
    g_object_set(element, "ignore-length", TRUE, NULL);
}

static Pipeline *start_decoding(const char *name) {
  Pipeline *pipeline = pipeline_new(name);
  pipeline->tolerant = TRUE;
  GstElement *source = pipeline_add_file(pipeline, name);
  g_autoptr(GstPad) pad = gst_element_get_static_pad(source, "src");
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_QUERY_UPSTREAM, offer_only_push, NULL, NULL);
  GstElement *decoder = pipeline_add(pipeline, source, element_new("decodebin"));
  g_autoptr(GstCaps) raw = gst_caps_new_empty_simple("audio/x-raw");
  g_object_set(decoder, "caps", raw, "expose-all-streams", FALSE, NULL);
  pipeline_add_sink(pipeline, NULL, READ_AHEAD_BUFFERS);
  g_signal_connect(decoder, "pad-added", G_CALLBACK(on_pad), pipeline);
  if (long_wav_frames(name))
    g_signal_connect(decoder, "element-added", G_CALLBACK(ignore_length), NULL);
  pipeline_start(pipeline);
  return pipeline;
}

static GstSample *pull(Pipeline *pipeline, const char *name) {
  GstSample *sample = pipeline_pull(pipeline);
  if (pipeline->error && pipeline->missing)
    fail(
        "\"%s\" cannot be read as audio: GStreamer has no %s. If it is audio, save it as plain WAV "
        "or FLAC, or install more plugins, such as gstreamer1.0-plugins-bad and "
        "gstreamer1.0-libav.",
        name, pipeline->missing);
  if (pipeline->error)
    fail("\"%s\" cannot be read as audio: %s", name, pipeline->error->message);
  return sample;
}

static AudioFile describe(GstSample *sample, const char *name) {
  const GstStructure *caps = gst_caps_get_structure(gst_sample_get_caps(sample), 0);
  const char *format = gst_structure_get_string(caps, "format");
  AudioFile file = {.name = name};
  gint rate = 0, channels = 0;
  if (!format || !gst_structure_get_int(caps, "rate", &rate) ||
      !gst_structure_get_int(caps, "channels", &channels) || rate < 1 || channels < 1)
    fail("\"%s\" does not say what its samples are.", name);
  gst_structure_get(caps, "channel-mask", GST_TYPE_BITMASK, &file.channel_mask, NULL);
  file.format = gst_audio_format_get_info(gst_audio_format_from_string(format));
  file.rate = rate;
  file.channels = file.stored_channels = channels;
  return file;
}

AudioFile audio_probe(const char *name) {
  if (!g_file_test(name, G_FILE_TEST_IS_REGULAR))
    fail("\"%s\" is not a plain file. Audio is read more than once, so save it first.", name);
  g_autoptr(Pipeline) pipeline = start_decoding(name);
  g_autoptr(GstSample) sample = pull(pipeline, name);
  if (!sample)
    fail("\"%s\" holds no samples.", name);
  AudioFile file = describe(sample, name);
  if (file.channels > GST_SYSIDENT_MAX_CHANNELS)
    fail("\"%s\" has %u channels, and the limit is %d.", name, file.channels,
         GST_SYSIDENT_MAX_CHANNELS);
  gint64 duration = 0;
  if (gst_element_query_duration(pipeline->sink, GST_FORMAT_TIME, &duration) && duration > 0)
    file.frames = gst_util_uint64_scale_round(duration, file.rate, GST_SECOND);
  const guint64 counted = long_wav_frames(name);
  file.frames = counted && counted < G_MAXUINT64 ? counted : file.frames;
  return file;
}

AudioReader *audio_open(const AudioFile *file, AudioView view) {
  AudioReader *reader = g_new0(AudioReader, 1);
  reader->pipeline = start_decoding(file->name);
  reader->file = *file;
  const guint64 counted = long_wav_frames(file->name);
  reader->most_frames = counted ? counted : G_MAXUINT64;
  reader->view = view;
  reader->channels = view.rough ? 1 : file->channels;
  reader->resampler = resampler_new(reader->channels, file->rate, view.rate,
                                    view.rough ? ROUGH_QUALITY : GST_AUDIO_RESAMPLER_QUALITY_MAX);
  reader->unpacked = g_array_new(FALSE, FALSE, sizeof(double));
  reader->scratch = g_array_new(FALSE, FALSE, sizeof(double));
  reader->ready = g_array_new(FALSE, FALSE, sizeof(double));
  return reader;
}

void audio_close(AudioReader *reader) {
  pipeline_free(reader->pipeline);
  resampler_free(reader->resampler);
  g_array_unref(reader->unpacked);
  g_array_unref(reader->scratch);
  g_array_unref(reader->ready);
  g_free(reader);
}

static double *room_in(GArray *array, gsize count) {
  return (double *)(gpointer)g_array_set_size(array, count)->data;
}

/* The result lasts until the next call. */
static const double *to_doubles(AudioReader *reader, const void *samples, gsize count) {
  const GstAudioFormatInfo *format = reader->file.format;
  double *unpacked = room_in(reader->unpacked, count);
  format->unpack_func(format, GST_AUDIO_PACK_FLAG_TRUNCATE_RANGE, unpacked, samples, (gint)count);
  return gst_sysident_samples_read(format->unpack_format, unpacked, room_in(reader->scratch, count),
                                   count);
}

/* With unequal weights, so that two channels of opposite sign do not cancel. */
static double *mix(const double *values, gsize frames, guint channels) {
  double *mixed = g_new(double, frames);
  for (gsize t = 0; t < frames; t++) {
    double sum = 0;
    for (guint channel = 0; channel < channels; channel++)
      sum += (double)(channels + channel) * values[t * channels + channel];
    mixed[t] = sum;
  }
  return mixed;
}

static double *pick(const double *values, gsize frames, const AudioFile *file) {
  double *picked = g_new(double, frames * file->channels);
  for (gsize t = 0; t < frames; t++)
    for (guint i = 0; i < file->channels; i++)
      picked[t * file->channels + i] = values[t * file->stored_channels + file->picked[i]];
  return picked;
}

/* Some decoders give each channel's samples together. */
static double *interleave(const double *planes, const GstAudioMeta *meta, gsize sample_size) {
  const gsize channels = meta->info.channels;
  double *values = g_new(double, meta->samples *channels);
  for (gsize channel = 0; channel < channels; channel++)
    for (gsize t = 0; t < meta->samples; t++)
      values[t * channels + channel] = planes[meta->offsets[channel] / sample_size + t];
  return values;
}

static void take_buffer(AudioReader *reader, GstBuffer *buffer) {
  const guint channels = reader->file.stored_channels, sample_size = reader->file.format->width / 8;
  GstMapInfo map;
  if (!gst_buffer_map(buffer, &map, GST_MAP_READ))
    fail("\"%s\" gave a buffer that cannot be read.", reader->file.name);
  gsize frames = map.size / sample_size / channels;
  const double *values = frames ? to_doubles(reader, map.data, map.size / sample_size) : NULL;
  gst_buffer_unmap(buffer, &map);
  if (!values)
    return;

  const GstAudioMeta *meta = gst_buffer_get_audio_meta(buffer);
  const gboolean planar = meta && meta->info.layout == GST_AUDIO_LAYOUT_NON_INTERLEAVED;
  frames = planar ? meta->samples : frames;
  g_autofree double *interleaved = planar ? interleave(values, meta, sample_size) : NULL;
  values = interleaved ? interleaved : values;
  g_autofree double *picked = reader->file.picked ? pick(values, frames, &reader->file) : NULL;
  values = picked ? picked : values;
  g_autofree double *mixed =
      reader->channels < reader->file.channels ? mix(values, frames, reader->file.channels) : NULL;
  values = mixed ? mixed : values;
  frames = MIN(frames, reader->most_frames - reader->decoded);
  reader->decoded += frames;
  resampler_process(reader->resampler, values, frames, reader->ready);
}

/* FALSE at the end. */
static gboolean refill(AudioReader *reader) {
  g_array_set_size(reader->ready, 0);
  reader->used = 0;
  while (reader->ready->len == 0 && !reader->ended) {
    g_autoptr(GstSample) sample = pull(reader->pipeline, reader->file.name);
    reader->ended = !sample;
    if (!sample) {
      resampler_drain(reader->resampler, reader->ready);
      break;
    }
    const AudioFile now = describe(sample, reader->file.name);
    if (now.rate != reader->file.rate || now.channels != reader->file.stored_channels)
      fail("\"%s\" changes its rate or its channels on the way. Convert it to one format.",
           now.name);
    reader->file.format = now.format;
    take_buffer(reader, gst_sample_get_buffer(sample));
  }
  return reader->ready->len > 0;
}

/* `values` may be NULL. */
static gsize take(AudioReader *reader, double *values, gsize frames) {
  const gsize wanted = frames * reader->channels;
  gsize done = 0;
  while (done < wanted && (reader->used < reader->ready->len || refill(reader))) {
    const gsize count = MIN(wanted - done, reader->ready->len - reader->used);
    if (values)
      memcpy(values + done, &g_array_index(reader->ready, double, reader->used),
             count * sizeof *values);
    reader->used += count;
    done += count;
  }
  return done / reader->channels;
}

static gsize read_to_end(AudioReader *reader, double *values, gsize frames) {
  if (reader->view.start > 0)
    take(reader, NULL, reader->view.start);
  const gsize silent = CLAMP(-reader->view.start, 0, (gint64)frames);
  reader->view.start = MIN(reader->view.start, 0) + (gint64)silent;
  memset(values, 0, silent * reader->channels * sizeof *values);
  return silent + take(reader, values + silent * reader->channels, frames - silent);
}

gsize audio_read(AudioReader *reader, double *values, gsize frames) {
  const gsize read = read_to_end(reader, values, frames);
  memset(values + read * reader->channels, 0, (frames - read) * reader->channels * sizeof *values);
  return read;
}

guint64 audio_frames_read(const AudioReader *reader) {
  return reader->decoded;
}

double *audio_excerpt(const AudioFile *file, AudioView view, gsize *frames) {
  g_autoptr(AudioReader) reader = audio_open(file, view);
  double *values = g_new0(double, *frames * reader->channels);
  *frames = read_to_end(reader, values, *frames);
  return values;
}
