/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Whole signals through a canceller. Each output lines up with the microphone. */
#pragma once

#include "scenes.h"

typedef stream (*canceller)(unsigned rate, stream far, stream microphone);

sysident_echo_settings echo_settings_for(unsigned rate, stream far, stream microphone);

/* Exits if the settings are refused. */
sysident_echo *create_echo(const sysident_echo_settings *settings) __attribute__((returns_nonnull));

/* Processes `buffer` frames at a time, and drains. */
stream cancel_with(sysident_echo *echo, stream far, stream microphone, size_t buffer);
stream cancel_with_settings(const sysident_echo_settings *settings, stream far, stream microphone);

stream cancel_by_default(unsigned rate, stream far, stream microphone);
stream cancel_and_suppress(unsigned rate, stream far, stream microphone);

#ifdef HAVE_SPEEX
/* SpeexDSP without its preprocessor, with a tail of 256 ms and frames of 8 ms. Mono only. */
stream cancel_with_speex(unsigned rate, stream far, stream microphone);
#endif

/* The thread's CPU seconds inside the canceller, during the latest of any of the calls above. */
double latest_cpu_seconds(void);
