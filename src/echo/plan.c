/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "echo/plan.h"

#include "util/fail.h"

#include <kiss_fft.h>

enum {
  MILLISECONDS = 1000,
  SPEECH_BANDS = 128,
  /* Covers the analysis window and the rounding to frames. Saved responses may be this much longer
   * than tail and max-delay, so it must not shrink. */
  SPAN_MARGIN_MS = 50,
  /* A room's modes ring longest in the bass, where voices and music are also loudest. So the tail
   * is half as long again there, but by no more than this. */
  MOST_BASS_MS = 256,
  /* In sixteenths of the transform. At 16 kHz that is 256 samples, the hop 80 and the window 368.
   * A longer hop is cheaper, but what aliases inside a band cannot be cancelled. */
  HOP_SIXTEENTHS = 5,
  WINDOW_SIXTEENTHS = 23,
};

static sysident_status check_ranges(const sysident_echo_settings *settings, sysident_error *error) {
  const struct {
    const char *name, *unit;
    unsigned value, least, most;
  } ranges[] = {
      {"The rate", " Hz", settings->rate, SYSIDENT_ECHO_MIN_RATE, SYSIDENT_ECHO_MAX_RATE},
      {"The number of microphones", "", settings->microphones, 1, SYSIDENT_ECHO_MAX_MICROPHONES},
      {"The number of references", "", settings->references, 1, SYSIDENT_ECHO_MAX_REFERENCES},
      {"tail", " ms", settings->tail, SYSIDENT_ECHO_MIN_TAIL, SYSIDENT_ECHO_MAX_TAIL},
      {"max-delay", " ms", settings->max_delay, 0, SYSIDENT_ECHO_MAX_DELAY},
  };
  for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++)
    if (ranges[i].value < ranges[i].least || ranges[i].value > ranges[i].most)
      return si_fail(error, SYSIDENT_ERROR_SETTINGS, "%s is %u%s. Use %u to %u.", ranges[i].name,
                     ranges[i].value, ranges[i].unit, ranges[i].least, ranges[i].most);
  return SYSIDENT_OK;
}

/* The most that the latency allows. KISS FFT is slow, and allocates, at factors above 5. */
static unsigned choose_bands(unsigned rate) {
  int groups = (int)(rate * SYSIDENT_ECHO_MAX_LATENCY / MILLISECONDS / 2 / SI_ECHO_BAND_GROUP);
  while (kiss_fft_next_fast_size(groups) != groups)
    groups--;
  return (unsigned)groups * SI_ECHO_BAND_GROUP;
}

static unsigned frames_in(const si_echo_plan *plan, unsigned milliseconds) {
  const unsigned frame = plan->hop * MILLISECONDS;
  return (milliseconds * plan->rate + frame - 1) / frame;
}

sysident_status si_echo_plan_make(si_echo_plan *plan, const sysident_echo_settings *settings,
                                  sysident_error *error) {
  const sysident_status status = check_ranges(settings, error);
  if (status != SYSIDENT_OK)
    return status;
  plan->rate = settings->rate;
  plan->microphones = settings->microphones;
  plan->references = settings->references;
  plan->bands = choose_bands(settings->rate);
  plan->speech_bands = si_echo_at_most(plan->bands, SPEECH_BANDS);
  plan->size = 2 * plan->bands;
  plan->window = plan->size / 16 * WINDOW_SIXTEENTHS;
  plan->hop = plan->size / 16 * HOP_SIXTEENTHS;
  plan->period = (float)plan->hop / (float)plan->rate;
  plan->taps = frames_in(plan, settings->tail);
  plan->terms = plan->taps * plan->references;
  const unsigned bass_tail = settings->tail + si_echo_at_most(settings->tail / 2, MOST_BASS_MS);
  plan->bass_taps = frames_in(plan, bass_tail);
  plan->bass_terms = plan->bass_taps * plan->references;
  plan->max_offset = frames_in(plan, settings->max_delay);
  plan->lags = si_echo_at_least(plan->max_offset + 1, SI_ECHO_FEWEST_LAGS);
  plan->span = (bass_tail + settings->max_delay + SPAN_MARGIN_MS) * plan->rate / MILLISECONDS;
  return SYSIDENT_OK;
}
