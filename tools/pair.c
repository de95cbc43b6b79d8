/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "pair.h"

#include "console.h"
#include "elements.h"
#include "gstsysidentvalues.h"
#include "result.h"
#include "stretch.h"

#include <math.h>

/* Of all channels: three minutes of a mono pair at 48 kHz. */
#define EXCERPT_SAMPLES (1 << 24)
/* Of a channel's energy: no more than dither or a codec leaves of silence, or between two copies.
 */
#define NEGLIGIBLE 1e-6

static void pick_listed(AudioFile *file, const Options *options, const char *property) {
  g_autoptr(GstElement) element = gst_object_ref_sink(element_new("rlsident"));
  g_auto(GValue) list = G_VALUE_INIT;
  settings_apply(options, element);
  g_object_get_property(G_OBJECT(element), property, &list);
  file->channels = gst_value_array_get_size(&list);
  guint *picked = g_new(guint, file->channels);
  for (guint i = 0; i < file->channels; i++) {
    double number = -1;
    gst_sysident_value_get_number(gst_value_array_get_value(&list, i), &number);
    if (!(number >= 0 && number < file->stored_channels))
      fail("%s asks for channel %g, but \"%s\" has %u, counted from 0.", property, number,
           file->name, file->stored_channels);
    picked[i] = (guint)number;
  }
  file->picked = picked;
}

static gboolean has_channel(const AudioFile *file, guint channel) {
  for (guint i = 0; file->picked && i < file->channels; i++)
    if (file->picked[i] == channel)
      return TRUE;
  return FALSE;
}

static void pick_others(AudioFile *file, const AudioFile *other, guint most) {
  guint *picked = g_new(guint, file->stored_channels);
  file->channels = 0;
  for (guint channel = 0; channel < file->stored_channels && file->channels < most; channel++)
    if (!has_channel(other, channel))
      picked[file->channels++] = channel;
  file->picked = picked;
}

/* In one file the first channel was played and the others recorded, unless --set says otherwise. */
static void pick_channels(Pair *pair, const Options *options) {
  if (settings_find(options, "input-channels"))
    pick_listed(&pair->played, options, "input-channels");
  if (settings_find(options, "output-channels"))
    pick_listed(&pair->recorded, options, "output-channels");
  if (pair->one_file && !pair->played.picked)
    pick_others(&pair->played, &pair->recorded, 1);
  if (pair->one_file && !pair->recorded.picked)
    pick_others(&pair->recorded, &pair->played, G_MAXUINT);
  if (pair->played.channels == 0 || pair->recorded.channels == 0)
    fail("\"%s\" needs a channel of what was played and another of what was recorded. Or give two "
         "files.",
         pair->played.name);
}

/* [channel][channel]: the sums of their products. */
static double *sum_products(const AudioFile *file) {
  const gsize channels = file->channels;
  g_autoptr(AudioReader) reader = audio_open(file, (AudioView){.rate = file->rate});
  g_autofree double *values = g_new(double, CHUNK_FRAMES *channels);
  double *sums = g_new0(double, channels *channels);
  for (gsize frames; (frames = audio_read(reader, values, CHUNK_FRAMES)) > 0;)
    for (const double *frame = values; frame < values + frames * channels; frame += channels)
      for (gsize i = 0; i < channels; i++)
        for (gsize j = 0; j < channels; j++)
          sums[i * channels + j] += frame[i] * frame[j];
  return sums;
}

static gboolean is_redundant(const AudioFile *file, const double *sums, guint channel) {
  const gsize channels = file->stored_channels;
  const double *row = sums + channel * channels, energy = row[channel];
  for (guint other = 0; other < channels; other++) {
    const double others = sums[other * (channels + 1)];
    if (isfinite(others) && energy < NEGLIGIBLE * others) {
      note("Channel %u of \"%s\" is silent, and was left out.", channel, file->name);
      return TRUE;
    }
    if (has_channel(file, other) && row[other] * row[other] > (1 - NEGLIGIBLE) * energy * others) {
      note("Channel %u of \"%s\" is a copy of channel %u, so they have one response together.",
           channel, file->name, other);
      return TRUE;
    }
  }
  return FALSE;
}

/* Nothing can tell the responses to two copies of a sound apart, or give that to silence. */
static void pick_distinct(AudioFile *file) {
  g_autofree double *sums = sum_products(file);
  guint *picked = g_new(guint, file->channels);
  AudioFile kept = *file;
  kept.picked = picked;
  kept.channels = 0;
  for (guint channel = 0; channel < file->channels; channel++)
    if (!is_redundant(&kept, sums, channel))
      picked[kept.channels++] = channel;
  *file = kept;
}

static void find_drift(Pair *pair) {
  sysident_excerpt played, recorded;
  sysident_error error;
  pair_excerpts(pair, llround(pair->offset.lag * pair->rate), PAIR_SEARCH_FRAMES, &played,
                &recorded);
  check_status(sysident_find_drift(played, recorded, &pair->drift, &error), &error);
  g_free((gpointer)played.values);
  g_free((gpointer)recorded.values);
}

Pair *pair_new(const Options *options) {
  Pair *pair = g_new0(Pair, 1);
  pair->one_file = !options->files[1];
  pair->played = audio_probe(options->files[0]);
  pair->recorded = pair->one_file ? pair->played : audio_probe(options->files[1]);
  pair->rate = MIN(pair->played.rate, pair->recorded.rate);
  pick_channels(pair, options);
  if (!pair->played.picked && pair->played.channels > 1 &&
      !settings_find(options, "model-location"))
    pick_distinct(&pair->played);
  pair->offsets = g_new0(double, pair->recorded.channels);
  pair->offset = align(&pair->played, &pair->recorded);
  if (pair->offset.found && !pair->one_file)
    find_drift(pair);
  /* Drift smears the true peak of a sound that repeats more than those of other periods. */
  const Offset steady =
      pair->drift != 0 ? align_again(&pair->played, &pair->recorded, pair->drift) : (Offset){0};
  if (steady.found)
    pair->offset = steady;
  return pair;
}

void pair_free(Pair *pair) {
  g_free((gpointer)pair->played.picked);
  g_free((gpointer)pair->recorded.picked);
  g_free(pair->offsets);
  g_free(pair);
}

/* The reader is at frame `at`. The silence before the recording has no offset. */
static gsize read_recorded(const Pair *pair, StretchReader *reader, gint64 at, double *values,
                           gsize frames) {
  const gsize channels = pair->recorded.channels, count = stretch_read(reader, values, frames);
  for (gsize t = MAX(-at, 0); t < count; t++)
    for (gsize i = 0; i < channels; i++)
      values[t * channels + i] -= pair->offsets[i];
  return count;
}

void pair_feed(const Pair *pair, Runner *runner, gint64 start, gint64 lag, gsize ring_out) {
  const guint inputs = pair->played.channels, outputs = pair->recorded.channels;
  const guint width = inputs + outputs;
  g_autoptr(AudioReader) played = audio_open(&pair->played, (AudioView){pair->rate, start, FALSE});
  g_autoptr(StretchReader) recorded =
      stretch_open(&pair->recorded, pair->rate, start + lag, pair->drift);
  g_autofree double *part = g_new(double, (gsize)CHUNK_FRAMES *width);
  g_autofree double *frames = g_new(double, (gsize)CHUNK_FRAMES *width);
  const guint64 total = gst_util_uint64_scale(pair->played.frames, pair->rate, pair->played.rate);

  for (gsize done = 0, in_flight = 0, count = CHUNK_FRAMES; count == CHUNK_FRAMES; done += count) {
    const gsize sounding = audio_read(played, part, CHUNK_FRAMES);
    copy_channels(part, inputs, frames, width, inputs, CHUNK_FRAMES);
    const gsize ringing = MIN(ring_out, CHUNK_FRAMES - sounding);
    ring_out -= ringing;
    count = read_recorded(pair, recorded, start + lag + (gint64)done, part, sounding + ringing);
    copy_channels(part, outputs, frames + inputs, width, outputs, count);
    runner_push(runner, 0, frames, count);
    runner_pull(runner, NULL, in_flight, outputs);
    in_flight = count;
    show_progress("Fitting", done, total);
  }
  runner_finish(runner);
}

gboolean pair_excerpts(const Pair *pair, gint64 lag, gsize most, sysident_excerpt *played,
                       sysident_excerpt *recorded) {
  const gint64 start = MAX(llround(pair->offset.onset * pair->rate), -lag);
  most = MIN(most, EXCERPT_SAMPLES / (pair->played.channels + pair->recorded.channels));
  g_autoptr(StretchReader) reader =
      stretch_open(&pair->recorded, pair->rate, start + lag, pair->drift);
  double *heard = g_new(double, most * pair->recorded.channels);
  gsize frames = read_recorded(pair, reader, start + lag, heard, most);
  if (frames == 0)
    fail("\"%s\" ends before the response starts.", pair->recorded.name);
  *recorded = (sysident_excerpt){heard, frames, pair->recorded.channels};
  *played = (sysident_excerpt){NULL, frames, pair->played.channels};
  played->values = audio_excerpt(&pair->played, (AudioView){pair->rate, start, FALSE}, &frames);
  return frames < most;
}
