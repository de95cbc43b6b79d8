/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Saves and loads a canceller, as little-endian words of 8 bytes, which are doubles unless stated.
 * Every release reads all but the exact state.
 *
 *   1            the ASCII letters SYSIECHO
 *   1            FORMAT
 *   5            rate, microphones, references, tail and max-delay
 *   microphones  each one's drift, in ppm
 *   1            the length L of a response: at most 1.5 tail + max-delay + 50 ms
 *   microphones x references x L
 *                the impulse responses from lag 0; zeros where no echo was detected
 *   1            STATE_VERSION, or NO_STATE
 *   any          the exact state, in the same order on every instruction set
 *   1            a checksum, as an integer: from h = 0xcbf29ce484222325, for each word,
 *                h = (h ^ word) * 0x100000001b3 and then h ^= h >> 32 */
#include "echo/echo.h"
#include "echo/retrain.h"
#include "util/checksum.h"
#include "util/fail.h"

#include <limits.h>
#include <string.h>

#define MAGIC "SYSIECHO"

enum {
  WORD = sizeof(uint64_t),
  /* Of the part that every release reads. */
  FORMAT = 1,
  /* Raise it whenever the exact state changes its layout or its meaning. */
  STATE_VERSION = 6,
  NO_STATE = 0,
};

/* The responses themselves are in the canceller's scratch space. */
typedef struct {
  unsigned length;
  double drift[SYSIDENT_ECHO_MAX_MICROPHONES];
} echo_paths;

static void archive_settings(sysident_echo_settings *settings, si_archive *archive) {
  si_archive_count(archive, &settings->rate, SYSIDENT_ECHO_MAX_RATE);
  si_archive_count(archive, &settings->microphones, SYSIDENT_ECHO_MAX_MICROPHONES);
  si_archive_count(archive, &settings->references, SYSIDENT_ECHO_MAX_REFERENCES);
  si_archive_count(archive, &settings->tail, SYSIDENT_ECHO_MAX_TAIL);
  si_archive_count(archive, &settings->max_delay, SYSIDENT_ECHO_MAX_DELAY);
}

static void archive_paths(sysident_echo *echo, echo_paths *paths, si_archive *archive) {
  const si_echo_plan *plan = &echo->plan;
  si_archive_reals(archive, paths->drift, plan->microphones);
  si_archive_count(archive, &paths->length, plan->span);
  si_archive_reals(archive, echo->scratch,
                   (size_t)plan->microphones * plan->references * paths->length);
}

static void archive_framing(si_echo_framing *framing, const si_echo_plan *plan,
                            si_archive *archive) {
  unsigned slip = framing->hop - (plan->hop - 1);
  si_archive_count(archive, &slip, 2);
  framing->hop = plan->hop - 1 + slip;
  si_archive_count(archive, &framing->gathered, framing->hop - 1);
  si_archive_count(archive, &framing->age, plan->hop);
}

static void archive_state(sysident_echo *echo, si_archive *archive) {
  const si_echo_plan *plan = &echo->plan;
  const size_t microphones = plan->microphones;
  const size_t references = plan->references;
  si_archive_floats(archive, echo->samples.microphones, microphones * plan->window);
  si_archive_floats(archive, echo->samples.references, references * plan->window);
  si_archive_floats(archive, echo->samples.removed, microphones * plan->size);
  si_archive_reals(archive, echo->delayed, microphones * si_echo_delayed_length(plan));
  si_archive_count(archive, &echo->gathered, plan->hop - 1);
  archive_framing(&echo->reference, plan, archive);
  si_archive_real(archive, &echo->microphone_energy);
  si_archive_real(archive, &echo->output_energy);
  for (size_t i = 0; i < microphones; i++) {
    SI_ARCHIVE_STRUCT(archive, &echo->microphone_dc[i]);
    si_echo_splice_archive(&echo->splices[i], plan, archive);
  }
  for (size_t i = 0; i < references; i++)
    SI_ARCHIVE_STRUCT(archive, &echo->reference_dc[i]);
  echo->kernels->archive(echo->canceller, archive);
}

/* Where no echo has been detected, the taps hold only what they made of a talker. */
static void read_paths(sysident_echo *echo, echo_paths *paths) {
  const size_t taps = (size_t)echo->plan.references * paths->length;
  sysident_echo_read_response(echo, echo->scratch);
  for (size_t i = 0; i < echo->plan.microphones; i++) {
    paths->drift[i] = echo->kernels->read_drift(echo->canceller, i);
    if (!echo->kernels->hears_echo(echo->canceller, i))
      memset(echo->scratch + i * taps, 0, taps * sizeof(double));
  }
}

/* All that follows the magic. */
static void write_body(sysident_echo *echo, echo_paths *paths, unsigned version,
                       si_archive *archive) {
  si_archive_expect(archive, FORMAT);
  archive_settings(&echo->settings, archive);
  archive_paths(echo, paths, archive);
  si_archive_expect(archive, version);
  if (version != NO_STATE)
    archive_state(echo, archive);
  si_checksum_append(archive);
}

static size_t save(sysident_echo *echo, unsigned version, void *bytes, size_t room) {
  echo_paths paths = {.length = (unsigned)sysident_echo_response_length(echo)};
  si_archive archive = {.mode = SI_ARCHIVE_MEASURE, .used = WORD};
  write_body(echo, &paths, version, &archive);
  const size_t size = archive.used;
  if (!bytes || room < size)
    return size;

  read_paths(echo, &paths);
  memcpy(bytes, MAGIC, WORD);
  archive = (si_archive){.mode = SI_ARCHIVE_SAVE, .bytes = bytes, .size = size, .used = WORD};
  write_body(echo, &paths, version, &archive);
  return size;
}

size_t sysident_echo_save(sysident_echo *echo, void *bytes, size_t room) {
  return save(echo, STATE_VERSION, bytes, room);
}

size_t sysident_echo_save_responses(sysident_echo *echo, void *bytes, size_t room) {
  return save(echo, NO_STATE, bytes, room);
}

static sysident_status refuse_damage(sysident_error *error) {
  return si_fail(error, SYSIDENT_ERROR_DATA,
                 "The saved echo model is damaged or cut short. Save it again.");
}

/* Checks the bytes and reads the settings. The archive then holds the rest, less the checksum. */
static sysident_status open_saved(const void *bytes, size_t size, si_archive *archive,
                                  sysident_echo_settings *settings, sysident_error *error) {
  if (size < WORD || memcmp(bytes, MAGIC, WORD) != 0)
    return si_fail(error, SYSIDENT_ERROR_DATA, "These bytes are not a saved echo model.");
  *archive = si_checksum_open(bytes, size);
  if (archive->failed || archive->size < WORD)
    return refuse_damage(error);
  archive->used = WORD;

  unsigned format = FORMAT;
  si_archive_count(archive, &format, UINT_MAX);
  if (format != FORMAT)
    return si_fail(error, SYSIDENT_ERROR_DATA,
                   "The saved echo model has format %u, and this release reads format %d. Use the "
                   "release that saved it.",
                   format, FORMAT);
  archive_settings(settings, archive);
  return archive->failed ? refuse_damage(error) : SYSIDENT_OK;
}

sysident_status sysident_echo_saved_settings(const void *bytes, size_t size,
                                             sysident_echo_settings *settings,
                                             sysident_error *error) {
  si_archive archive;
  sysident_echo_settings saved = *settings;
  const sysident_status status = open_saved(bytes, size, &archive, &saved, error);
  if (status == SYSIDENT_OK)
    *settings = saved;
  return status;
}

static sysident_status check_fit(const sysident_echo_settings *saved,
                                 const sysident_echo_settings *present, sysident_error *error) {
  const struct {
    const char *name, *unit;
    unsigned saved, present;
  } settings[] = {
      {"the rate", " Hz", saved->rate, present->rate},
      {"the number of microphones", "", saved->microphones, present->microphones},
      {"the number of references", "", saved->references, present->references},
      {"tail", " ms", saved->tail, present->tail},
      {"max-delay", " ms", saved->max_delay, present->max_delay},
  };
  for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
    if (settings[i].saved != settings[i].present)
      return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                     "The saved echo model does not fit: %s was %u%s, and is now %u%s. Make them "
                     "equal, or start without the model.",
                     settings[i].name, settings[i].saved, settings[i].unit, settings[i].present,
                     settings[i].unit);
  return SYSIDENT_OK;
}

static sysident_status load_state(sysident_echo *echo, si_archive *archive, sysident_error *error) {
  archive_state(echo, archive);
  if (!archive->failed && archive->used == archive->size)
    return SYSIDENT_OK;
  sysident_echo_reset(echo);
  sysident_echo_interrupt(echo);
  sysident_echo_take_erle(echo);
  return refuse_damage(error);
}

static sysident_status load_paths(sysident_echo *echo, const echo_paths *paths,
                                  sysident_error *error) {
  const sysident_status status = si_echo_retrain(echo, echo->scratch, paths->length, error);
  for (size_t i = 0; status == SYSIDENT_OK && i < echo->plan.microphones; i++)
    echo->kernels->assume_drift(echo->canceller, i, paths->drift[i]);
  return status;
}

sysident_status sysident_echo_load(sysident_echo *echo, const void *bytes, size_t size,
                                   sysident_error *error) {
  si_archive archive = {0};
  sysident_echo_settings saved = echo->settings;
  sysident_status status = open_saved(bytes, size, &archive, &saved, error);
  if (status == SYSIDENT_OK)
    status = check_fit(&saved, &echo->settings, error);
  if (status != SYSIDENT_OK)
    return status;

  echo_paths paths = {0};
  unsigned version = 0;
  archive_paths(echo, &paths, &archive);
  si_archive_count(&archive, &version, UINT_MAX);
  if (archive.failed)
    return refuse_damage(error);
  status = version == STATE_VERSION ? load_state(echo, &archive, error)
                                    : load_paths(echo, &paths, error);
  si_echo_monitor_restart(&echo->monitor, echo->microphone_energy, echo->output_energy);
  return status;
}
