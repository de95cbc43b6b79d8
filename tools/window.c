/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "window.h"

#include "console.h"
#include "elements.h"
#include "result.h"

#include <math.h>

/* No path is this slow, so a longer delay is a recorder that was started first. */
#define LONGEST_DELAY_SECONDS 2
/* A response goes on a little below the noise of the rough estimate that measures it. */
#define LEAST_MARGIN 4
#define EARLY_MARGIN_SHARE 0.02
#define LATE_MARGIN_SHARE 0.25
/* With fewer frames for each, more taps would make the others much less certain. */
#define FRAMES_PER_TAP 3
/* Shares of the energy outside the window: -50 dB is worth a warning, and at -30 dB the taps inside
 * are wrong too, as they try to stand in for the rest. */
#define NOTABLE_LOSS 1e-5
#define FATAL_LOSS 1e-3
/* If less of that shows in the residual, it was a cough, which a sweep turns into a long tail. */
#define SHOWN_LOSS 0.01

gboolean window_length_is_given(const Options *options) {
  return options->length != NOT_GIVEN || options->taps != NOT_GIVEN ||
         settings_find(options, "taps") || settings_find(options, "model-location");
}

static sysident_span find_span(const Pair *pair, guint taps, double *energy) {
  const gint64 lag = llround(pair->offset.lag * pair->rate);
  sysident_excerpt played, recorded;
  pair_excerpts(pair, lag, PAIR_SEARCH_FRAMES, &played, &recorded);
  sysident_span span;
  sysident_error error;
  check_status(sysident_find_span(played, recorded, taps, &span, &error), &error);
  const double rms =
      sysident_compare(played.values, 1, &(double){0}, 0, played.frames * played.channels)
          .error_rms;
  *energy = rms * rms * (double)played.frames;
  g_free((gpointer)played.values);
  g_free((gpointer)recorded.values);
  span.first += lag;
  span.peak += lag;
  span.last += lag;
  span.echo += lag;
  span.window += lag;
  return span;
}

static void check_loss(const Pair *pair, const Window *window) {
  const double ms = MS_PER_SECOND / pair->rate;
  if (window->lost > FATAL_LOSS)
    fail("The response lasts %.0f ms, and at %u Hz only %.0f ms (%u taps) can be fitted, which "
         "would leave out %.1f%% of it. Lower the rate of the files, or play fewer channels. "
         "--taps %u fits that part anyway.",
         ms * (double)window->span, pair->rate, ms * window->taps, window->taps, 100 * window->lost,
         window->taps);
}

void window_warn_if_short(const Window *window, const Pair *pair, double unexplained) {
  const double ms = MS_PER_SECOND / pair->rate;
  if (window->lost > NOTABLE_LOSS && unexplained > SHOWN_LOSS * window->lost)
    warn("The response lasts %.1f ms and is cut off after %.1f ms, so its error is at least %.0f "
         "dB.",
         ms * (double)window->span, ms * window->taps, 10 * log10(window->lost));
}

static gint64 margin(sysident_span span, double share) {
  return LEAST_MARGIN + llround(share * (double)(span.last - span.first));
}

static guint most_taps(const Pair *pair) {
  const guint inputs = pair->played.channels;
  return (inputs > SYSIDENT_MAX_LONG_INPUTS ? SYSIDENT_MAX_REGRESSORS
                                            : SYSIDENT_MAX_LONG_REGRESSORS) /
         inputs;
}

static gboolean grow(Window *window, const Pair *pair, guint taps) {
  const guint64 frames =
      MIN(gst_util_uint64_scale(pair->played.frames, pair->rate, pair->played.rate),
          gst_util_uint64_scale(pair->recorded.frames, pair->rate, pair->recorded.rate));
  taps = MIN(MIN(taps, most_taps(pair)), frames / FRAMES_PER_TAP / pair->played.channels);
  taps = (guint)MIN(taps, window->period - window->period / 4);
  const gboolean grows = taps > window->taps;
  window->taps = MAX(window->taps, taps);
  return grows;
}

gboolean window_lengthen(Window *window, const Pair *pair, guint taps) {
  const guint before = window->taps;
  if (!grow(window, pair, taps))
    return FALSE;
  window->first -= llround(EARLY_MARGIN_SHARE * (window->taps - before));
  if (window->origin)
    window->origin = window->first;
  window->first = MAX(window->first, window->origin);
  return TRUE;
}

gboolean window_shorten(Window *window, gsize taps) {
  taps = MAX((gsize)((1 + LATE_MARGIN_SHARE) * (double)taps), WINDOW_MOST_EXACT + 1);
  if (2 * taps > window->taps)
    return FALSE;
  window->taps = (guint)taps;
  return TRUE;
}

Window window_choose(const Pair *pair, const Options *options) {
  const guint most = most_taps(pair);
  const guint wanted = options_taps(options, pair->rate, most);
  if (!pair->offset.found)
    return (Window){.taps = wanted ? wanted : MIN(most, sysident_default_settings().layout.taps)};

  double energy = 0;
  sysident_span span = find_span(pair, wanted ? wanted : most, &energy);
  const gint64 length = span.last - span.first + 1;
  if (span.peak < 0 && pair->one_file)
    fail("In \"%s\" the sound is recorded before it is played, so the channels seem to be swapped. "
         "Add --set 'input-channels=<1>'.",
         pair->played.name);
  warn_if_swapped((double)span.peak / pair->rate, "what was played");
  const gboolean together =
      pair->one_file ||
      (span.peak >= 0 && span.first <= (gint64)LONGEST_DELAY_SECONDS * pair->rate);
  const gint64 room = (gint64)(WINDOW_ROOM_SECONDS * pair->rate);
  if (!wanted) {
    span.first = MAX(span.first, together ? 0 : span.peak - room);
    /* Where a cough hits one of several sweeps, the rough estimate has false echoes. */
    const gint64 reach =
        span.period < G_MAXINT64 ? LONGEST_DELAY_SECONDS * room : span.echo - span.peak;
    span.last = MIN(span.last, span.peak + MAX(room, MIN(span.echo - span.peak, reach)));
  }
  const gint64 early = span.first - margin(span, EARLY_MARGIN_SHARE);
  const gint64 end = span.last + 1 + margin(span, LATE_MARGIN_SHARE);
  const gint64 earliest = together ? 0 : early;

  Window window = {.taps = wanted ? wanted : (guint)MIN(end - MAX(early, earliest), most)};
  window.energy = energy;
  window.span = length;
  window.period = span.period;
  window.lost = span.lost;
  if (!wanted)
    check_loss(pair, &window);
  /* Spare taps go before the response, and too few go where they hold the most. */
  const gint64 latest = MAX(early, MIN(span.window, span.last + 1 - window.taps));
  window.first = MAX(earliest, MIN(end - window.taps, latest));
  window.origin = together ? 0 : window.first;
  /* Up to the next power of two, taps cost the long engine no time. */
  if (!wanted && window.taps > WINDOW_MOST_EXACT)
    grow(&window, pair, 1U << g_bit_storage(window.taps - 1));
  return window;
}
