/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The sizes that follow from the settings. A frame is one hop's worth of every band. */
#pragma once

#include "sysident-echo.h"

enum {
  /* Band counts are multiples of the widest vector. */
  SI_ECHO_BAND_GROUP = 16,
  /* The detectors listen below about 4 kHz, where speech and loudspeakers are both strong. */
  SI_ECHO_DETECTOR_BANDS = 64,
  /* A peak among fewer lags than this cannot be told from chance. */
  SI_ECHO_FEWEST_LAGS = 32,
  /* Frames in the filter that whitens rumble. */
  SI_ECHO_RUMBLE_ORDER = 3,
};

typedef struct {
  unsigned rate;
  unsigned microphones;
  unsigned references;
  unsigned bands;        /* complex, about 62.5 Hz apart */
  unsigned speech_bands; /* those below about 8 kHz */
  unsigned size;         /* samples: of the transform, the synthesis window and the latency */
  unsigned window;       /* samples in the analysis window */
  unsigned hop;          /* samples between frames */
  unsigned taps;         /* frames in the filter */
  unsigned terms;        /* taps * references; term i is tap i / references */
  unsigned bass_taps, bass_terms; /* the same for the first group of bands, which has more */
  unsigned lags;                  /* frames that the delay finder compares */
  unsigned max_offset;            /* most frames of bulk delay before the first tap */
  unsigned span; /* samples: more than any response, and than any echo lasts in the bank */
  float period;  /* seconds between frames */
} si_echo_plan;

sysident_status si_echo_plan_make(si_echo_plan *plan, const sysident_echo_settings *settings,
                                  sysident_error *error);

/* The forgetting factor, for one frame, of this time constant. */
static inline float si_echo_forgetting(const si_echo_plan *plan, float seconds) {
  const float half_step = plan->period / (2 * seconds);
  return (1 - half_step) / (1 + half_step);
}

static inline unsigned si_echo_at_least(unsigned value, unsigned least) {
  return value > least ? value : least;
}

/* Frames of reference that the canceller looks back on. */
static inline unsigned si_echo_ring_frames(const si_echo_plan *plan) {
  return plan->lags + si_echo_at_least(plan->bass_taps, SI_ECHO_FEWEST_LAGS) + SI_ECHO_RUMBLE_ORDER;
}

static inline unsigned si_echo_at_most(unsigned value, unsigned most) {
  return value < most ? value : most;
}
