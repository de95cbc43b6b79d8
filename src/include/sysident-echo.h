/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Identifies the echo path from a loudspeaker to a microphone, and cancels the echo.
 *
 *   sysident_echo_settings settings = sysident_echo_default_settings();
 *   settings.rate = 48000;
 *   sysident_echo *echo;
 *   sysident_error error;
 *   if (sysident_echo_create(&settings, &echo, &error) != SYSIDENT_OK)
 *     return fail(error.message);
 *   sysident_echo_process(echo, microphone, reference, count, clean);
 *   sysident_echo_destroy(echo);
 *
 * The reference is what was played. Full scale is 1. Each setting means what the rlsecho property
 * of the same name does.
 *
 * Later releases put new fields in the `reserved` room of these structs, so it must be zero. Start
 * from sysident_echo_default_settings(), or from an initialiser. */
#pragma once

#include "sysident-base.h"

#define SYSIDENT_ECHO_MIN_RATE 8000
#define SYSIDENT_ECHO_MAX_RATE 48000
#define SYSIDENT_ECHO_MAX_MICROPHONES 8
#define SYSIDENT_ECHO_MAX_REFERENCES 2
#define SYSIDENT_ECHO_MIN_TAIL 16        /* ms */
#define SYSIDENT_ECHO_MAX_TAIL 2000      /* ms */
#define SYSIDENT_ECHO_MAX_DELAY 2000     /* ms */
#define SYSIDENT_ECHO_MAX_LATENCY 16     /* ms */
#define SYSIDENT_ECHO_MAX_SAMPLE 1048576 /* a larger magnitude, or a NaN, counts as 0 */

typedef struct sysident_echo sysident_echo;

/* The settings that may change in mid-stream. */
typedef struct {
  double suppression; /* 0 is purely linear; up to 1 also attenuates what echo is left */
  double eta;         /* above 0: weight 1 / (|e| + eta) in each band */
  bool adapt;         /* false freezes the model */
  uint64_t reserved[8];
} sysident_echo_tuning;

typedef struct {
  unsigned rate;        /* Hz */
  unsigned microphones; /* channels */
  unsigned references;  /* channels */
  unsigned tail;        /* modelled echo length, ms */
  unsigned max_delay;   /* longest bulk delay searched, ms */
  sysident_echo_tuning tuning;
  sysident_isa isa;
  uint64_t reserved[16];
} sysident_echo_settings;

/* Of the microphone that hears the echo most clearly. */
typedef struct {
  double delay; /* ms from the reference to its strongest echo; 0 until one is found, and negative
                   while the echo comes first, when it cannot be cancelled */
  double drift; /* ppm by which the microphone's clock is faster than the loudspeaker's */
  uint64_t reserved[8];
} sysident_echo_timing;

typedef enum {
  SYSIDENT_ECHO_NO_REFERENCE, /* it has had no sound yet, or has been NULL for a second */
  SYSIDENT_ECHO_SEARCHING,
  SYSIDENT_ECHO_NO_ECHO, /* none within max_delay, after 3 s of sound */
  SYSIDENT_ECHO_CANCELLING,
} sysident_echo_state;

/* Since the canceller was made or loaded. */
typedef struct {
  sysident_echo_state state;
  double erle_total;      /* the microphones' energy over the output's, in dB */
  double initial_silence; /* seconds of reference, while all of it has been silent; otherwise 0 */
  bool identical;         /* the first microphone is a copy of the first reference */
  double
      distant_echo; /* the delay of an echo beyond max_delay either way, -1000 to 3000 ms; or 0 */
  uint64_t reserved[8];
} sysident_echo_status;

/* 16 kHz, one microphone and one reference. */
SYSIDENT_API sysident_echo_settings sysident_echo_default_settings(void);

/* On failure *echo is NULL. */
SYSIDENT_API sysident_status sysident_echo_create(const sysident_echo_settings *settings,
                                                  sysident_echo **echo, sysident_error *error);
SYSIDENT_API void sysident_echo_destroy(sysident_echo *echo);

/* Frames by which the output follows the microphone. The first so many are silent. */
SYSIDENT_API unsigned sysident_echo_latency(const sysident_echo *echo);

/* Takes `count` interleaved frames of each signal and writes as many cleaned ones to `out`, which
 * may be `microphone` itself. A NULL signal is silent. Results do not depend on how a stream is
 * cut into calls. */
SYSIDENT_API void sysident_echo_process(sysident_echo *echo, const double *microphone,
                                        const double *reference, size_t count, double *out);

/* At the end of a stream, writes the next `count` of the sysident_echo_latency() frames that are
 * still held. Nothing is learnt. */
SYSIDENT_API void sysident_echo_drain(sysident_echo *echo, size_t count, double *out);

/* Says that the next frame does not follow the last one. Drops the audio and keeps the model. */
SYSIDENT_API void sysident_echo_interrupt(sysident_echo *echo);

/* The same, for when the next frame may or may not follow the last one, as when a loaded model
 * starts on a recording. The echo of what has been played so far is still cancelled if the
 * microphone turns out to hold it. */
SYSIDENT_API void sysident_echo_splice(sysident_echo *echo);

/* Says that from the next frame on the reference is given `hops` hops earlier than it was, or later
 * if that is negative, as when two clocks have drifted apart. The delay grows by as much, and the
 * model is kept. `past` holds the sysident_echo_history() frames of reference before the next one,
 * as they are now aligned. With 0 hops this supplies a reference that came too late. */
SYSIDENT_API void sysident_echo_realign(sysident_echo *echo, int hops, const double *past);

/* Both in frames. A hop is about 5 ms. */
SYSIDENT_API unsigned sysident_echo_hop(const sysident_echo *echo);
SYSIDENT_API size_t sysident_echo_history(const sysident_echo *echo);

/* Forgets the model and keeps the audio. */
SYSIDENT_API void sysident_echo_reset(sysident_echo *echo);

/* A tuning that is refused changes nothing. */
SYSIDENT_API sysident_status sysident_echo_tune(sysident_echo *echo,
                                                const sysident_echo_tuning *tuning,
                                                sysident_error *error);

SYSIDENT_API sysident_echo_timing sysident_echo_read_timing(const sysident_echo *echo);
SYSIDENT_API sysident_echo_status sysident_echo_read_status(const sysident_echo *echo);

/* The microphones' energy over the output's, in dB, for the frames written since the last call. */
SYSIDENT_API double sysident_echo_take_erle(sysident_echo *echo);

/* The taps, from lag 0, that cover the present bulk delay and the tail. */
SYSIDENT_API size_t sysident_echo_response_length(const sysident_echo *echo);

/* Writes response[microphone][reference][sysident_echo_response_length()], at the stream's rate.
 * This is the filter, which fits what is playing now, and no measurement of the room. Reading does
 * not change what is learnt. */
SYSIDENT_API void sysident_echo_read_response(sysident_echo *echo, double *response);

/* Returns the bytes that the model and the held audio take, and writes them if they fit in `room`.
 * That is about 1 MB by default, and it changes a little as the canceller runs. The tuning is not
 * saved. Saving changes nothing. */
SYSIDENT_API size_t sysident_echo_save(sysident_echo *echo, void *bytes, size_t room);

/* The same with only the impulse responses and the drift, which take about 40 kB by default. */
SYSIDENT_API size_t sysident_echo_save_responses(sysident_echo *echo, void *bytes, size_t room);

/* Goes on from where the saved canceller stood: to the bit on the same instruction set, and as well
 * on any other. From a release whose canceller differs, it takes what
 * sysident_echo_save_responses() would have saved. The rate, the channels, `tail` and `max_delay`
 * must be those saved.
 *
 * Bytes that are refused change nothing, unless they are wrong and yet have the right checksum:
 * those may leave the canceller as new. */
SYSIDENT_API sysident_status sysident_echo_load(sysident_echo *echo, const void *bytes, size_t size,
                                                sysident_error *error);

/* Sets those of `settings` that sysident_echo_load() needs to be as saved, and leaves the rest. */
SYSIDENT_API sysident_status sysident_echo_saved_settings(const void *bytes, size_t size,
                                                          sysident_echo_settings *settings,
                                                          sysident_error *error);
