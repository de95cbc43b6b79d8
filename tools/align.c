/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "align.h"

#include "console.h"
#include "result.h"
#include "runner.h"

#include <math.h>
#include <string.h>
#include <sysident.h>

/* Most pairs start within seconds, so the search widens only while it finds nothing. The fourth
 * step is for sounds with nothing at low frequencies. The last tries drifts between two clocks, up
 * to 210 ppm either way. */
static const struct {
  guint most_rate;
  guint drifts;
  gsize frames;
} STEPS[] = {{8000, 0, 1 << 18},
             {4000, 0, 1 << 19},
             {2000, 0, 1 << 20},
             {G_MAXUINT, 0, 1 << 19},
             {8000, 28, 1 << 17}};

/* What the nearest of these leaves is one frame in that step's excerpt. */
#define DRIFT_STEP 15e-6

/* A sound starts where it first comes within 30 dB of its peak, less the time for a fade. */
#define ONSET_SHARE 0.03
#define FADE_SECONDS 1.0
/* Two recorders that were started by hand are further apart than this. */
#define SWAPPED_SECONDS 0.5

static gboolean is_silent(const AudioFile *file) {
  g_autoptr(AudioReader) reader = audio_open(file, (AudioView){.rate = file->rate});
  g_autofree double *values = g_new(double, (gsize)CHUNK_FRAMES * file->channels);
  for (gsize frames; (frames = audio_read(reader, values, CHUNK_FRAMES)) > 0;)
    for (gsize i = 0; i < frames * file->channels; i++)
      if (fabs(values[i]) > 0)
        return FALSE;
  return TRUE;
}

static gboolean are_identical(const AudioFile *one, const AudioFile *other) {
  if (one->rate != other->rate || one->channels != other->channels)
    return FALSE;
  const AudioView view = {.rate = one->rate};
  g_autoptr(AudioReader) first = audio_open(one, view);
  g_autoptr(AudioReader) second = audio_open(other, view);
  const gsize count = (gsize)CHUNK_FRAMES * one->channels;
  g_autofree double *values = g_new(double, 2 * count);
  while (audio_read(first, values, CHUNK_FRAMES) + audio_read(second, values + count, CHUNK_FRAMES))
    if (memcmp(values, values + count, count * sizeof *values) != 0)
      return FALSE;
  return TRUE;
}

/* The frame of `played` at which the sound starts, among those that the recording has too. */
static gint64 find_onset(sysident_excerpt played, gint64 lag) {
  const gint64 first = MAX(0, -lag);
  double peak = 0;
  for (gint64 t = first; t < (gint64)played.frames; t++)
    peak = fmax(peak, fabs(played.values[t]));
  gint64 onset = first;
  while (onset < (gint64)played.frames && fabs(played.values[onset]) < ONSET_SHARE * peak)
    onset++;
  return onset;
}

static sysident_excerpt read_start(const AudioFile *file, guint rate, gsize frames) {
  const double *values = audio_excerpt(file, (AudioView){.rate = rate, .rough = TRUE}, &frames);
  return (sysident_excerpt){values, MAX(frames, 1), 1};
}

static sysident_offset find_offset(sysident_excerpt x, sysident_excerpt y) {
  sysident_offset offset;
  sysident_error error;
  check_status(sysident_find_offset(x, y, &offset, &error), &error);
  return offset;
}

static sysident_offset find_offset_under_drift(sysident_excerpt x, sysident_excerpt y,
                                               double drift) {
  if (drift == 0)
    return find_offset(x, y);
  const gsize margin =
      (gsize)2 * SYSIDENT_INTERPOLATOR_REACH + (gsize)(fabs(drift) * (double)y.frames);
  g_autofree double *steady = g_new0(double, y.frames);
  sysident_interpolator *interpolator = NULL;
  sysident_error error;
  check_status(sysident_interpolator_create(&interpolator, &error), &error);
  for (gsize t = margin; t + margin < y.frames; t++)
    sysident_interpolate(interpolator, y.values, 1, (1 + drift) * (double)t, &steady[t]);
  sysident_interpolator_destroy(interpolator);
  return find_offset(x, (sysident_excerpt){steady, y.frames, 1});
}

static Offset search(const AudioFile *played, const AudioFile *recorded, guint rate, gsize frames,
                     double drift, guint drifts) {
  const sysident_excerpt x = read_start(played, rate, frames);
  const sysident_excerpt y = read_start(recorded, rate, frames);
  sysident_offset offset = find_offset_under_drift(x, y, drift);
  for (guint i = 0; i < drifts && !offset.found; i++) {
    const guint steps = i / 2 + 1;
    offset = find_offset_under_drift(x, y, steps * (i % 2 ? -DRIFT_STEP : DRIFT_STEP));
  }
  Offset result = {.found = offset.found};
  if (offset.found) {
    result.lag = (double)offset.lag / rate;
    const double onset = (double)find_onset(x, offset.lag) / rate - FADE_SECONDS;
    result.onset = fmax(onset, fmax(0, -result.lag));
  }
  g_free((gpointer)x.values);
  g_free((gpointer)y.values);
  return result;
}

Offset align(const AudioFile *played, const AudioFile *recorded) {
  const guint rate = MIN(played->rate, recorded->rate);
  Offset offset = {0};
  for (gsize i = 0; i < G_N_ELEMENTS(STEPS) && !offset.found; i++) {
    show_progress("Aligning", i, G_N_ELEMENTS(STEPS));
    offset = search(played, recorded, MIN(rate, STEPS[i].most_rate), STEPS[i].frames, 0,
                    STEPS[i].drifts);
  }
  if (!offset.found && is_silent(played))
    fail("What was played, in \"%s\", is silent.", played->name);
  if (!offset.found && is_silent(recorded))
    fail("What was recorded, in \"%s\", is silent.", recorded->name);
  if (offset.lag == 0 && are_identical(played, recorded))
    fail("What was played, in \"%s\", and what was recorded, in \"%s\", are identical.",
         played->name, recorded->name);
  return offset;
}

Offset align_again(const AudioFile *played, const AudioFile *recorded, double drift) {
  const guint rate = MIN(MIN(played->rate, recorded->rate), STEPS[0].most_rate);
  return search(played, recorded, rate, STEPS[0].frames, drift, 0);
}

void warn_if_swapped(double lag, const char *order) {
  if (lag < 0 && lag > -SWAPPED_SECONDS)
    warn("The sound is recorded %.2f ms before it is played. If the two files start together, they "
         "are swapped: %s comes first.",
         -MS_PER_SECOND * lag, order);
}
