/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Splits the signals into bands, runs each microphone's path, and joins the bands again. */
#include "echo/canceller.h"

#include "echo/path.h"
#include "echo/postfilter.h"
#include "echo/response.h"

struct si_echo_canceller {
  const si_echo_plan *plan;
  si_echo_bank bank;
  si_echo_reference reference;
  unsigned played; /* frames of the reference since the microphones' latest */
  unsigned age;    /* samples by which its newest frame was then older than theirs */
  bool may_slip;
  si_complexes *spectrum; /* [vectors], scratch */
  si_echo_response response;
  si_echo_path paths[SYSIDENT_ECHO_MAX_MICROPHONES];
  si_echo_pools pools;
  si_echo_postfilter postfilters[SYSIDENT_ECHO_MAX_MICROPHONES];
};

static void place_parts(si_echo_canceller *canceller, const si_echo_plan *plan, si_arena *arena) {
  canceller->plan = plan;
  si_echo_bank_place(&canceller->bank, plan, arena);
  si_echo_reference_place(&canceller->reference, plan, arena);
  canceller->spectrum = si_echo_take_spectra(plan, 1, arena);
  si_echo_response_place(&canceller->response, plan, arena);
  si_echo_pools_place(&canceller->pools, plan, arena);
  for (unsigned i = 0; i < plan->microphones; i++) {
    si_echo_path_place(&canceller->paths[i], plan, arena);
    si_echo_postfilter_place(&canceller->postfilters[i], plan, &canceller->pools, arena);
  }
}

static si_echo_canceller *place(const si_echo_plan *plan, si_arena *arena) {
  si_echo_canceller counted;
  si_echo_canceller *canceller = si_arena_take(arena, 1, sizeof *canceller);
  place_parts(canceller ? canceller : &counted, plan, arena);
  return canceller;
}

/* The one that hears the echo most clearly. */
static const si_echo_path *strongest_path(const si_echo_canceller *canceller) {
  const si_echo_path *strongest = canceller->paths;
  for (unsigned i = 1; i < canceller->plan->microphones; i++)
    if (canceller->paths[i].delay.peak_height > strongest->delay.peak_height)
      strongest = &canceller->paths[i];
  return strongest;
}

/* Slips leave the newest frame up to a hop old, which an echo with little delay cannot afford. */
static int choose_slip(const si_echo_canceller *canceller) {
  const si_echo_path *path = strongest_path(canceller);
  const int headroom = si_echo_delay_headroom(&path->delay);
  const bool aged = canceller->age > 0;
  if (headroom < 0)
    return aged;
  const int slip = si_echo_drift_slip(&path->drift);
  if (slip > 0)
    return aged || headroom > 0;
  return path->delay.offset < canceller->plan->max_offset ? slip : 0;
}

static void push_reference(si_echo_canceller *canceller, const si_echo_samples *samples) {
  const si_echo_plan *plan = canceller->plan;
  for (size_t i = plan->references; i-- > 0;) {
    si_echo_bank_analyse(&canceller->bank, samples->references + i * plan->window,
                         canceller->spectrum);
    si_echo_reference_push(&canceller->reference, canceller->spectrum,
                           samples->reference_offsets[i]);
  }
}

static int play(si_echo_canceller *canceller, const si_echo_samples *samples, int slip) {
  if (slip != 0)
    si_echo_reference_slip(&canceller->reference, slip);
  push_reference(canceller, samples);
  canceller->played++;
  canceller->age =
      (unsigned)si_clamp((float)canceller->age - (float)slip, 0, (float)canceller->plan->hop);
  for (size_t i = 0; i < canceller->plan->microphones; i++)
    canceller->paths[i].drift.lead -= (float)slip;
  const int next = canceller->may_slip ? choose_slip(canceller) : 0;
  canceller->may_slip = false;
  return next;
}

/* A drain has nothing to judge by, and keeps the latest gains. */
static void suppress(si_echo_canceller *canceller, size_t microphone, float strength, bool ended) {
  si_echo_postfilter *post = &canceller->postfilters[microphone];
  si_echo_path *path = &canceller->paths[microphone];
  if (!ended)
    si_echo_postfilter_observe(post, path, &canceller->reference.spectra, strength);
  si_echo_postfilter_apply(post, &path->frame, microphone);
}

static void cancel(si_echo_canceller *canceller, const si_echo_samples *samples, unsigned age,
                   const sysident_echo_tuning *tuning, bool ended) {
  const si_echo_plan *plan = canceller->plan;
  const si_echo_bank *bank = &canceller->bank;
  const int surplus = (int)canceller->played - 1;
  canceller->played = 0;
  canceller->age = age;
  canceller->may_slip = !ended && tuning->adapt;
  for (size_t i = 0; i < plan->microphones; i++) {
    si_echo_path *path = &canceller->paths[i];
    if (surplus != 0)
      si_echo_path_shift(path, surplus);
    si_echo_bank_analyse(bank, samples->microphones + i * plan->window, path->frame.microphone);
    if (!ended)
      si_echo_path_cancel(path, &canceller->reference, tuning);
    else
      si_echo_path_extrapolate(path, &canceller->reference);
    if (tuning->suppression > 0)
      suppress(canceller, i, (float)tuning->suppression, ended);
    si_echo_bank_synthesise(bank, path->frame.estimate, samples->removed + i * plan->size);
    si_echo_dc_echo_cancel(&path->dc, &path->filter, &canceller->reference, path->delay.offset,
                           samples->microphone_offsets[i], path->factor,
                           samples->removed + (i + 1) * plan->size - plan->hop);
  }
}

static void realign(si_echo_canceller *canceller, int frames) {
  for (unsigned i = 0; i < canceller->plan->microphones; i++)
    si_echo_path_realign(&canceller->paths[i], frames);
}

static void interrupt(si_echo_canceller *canceller) {
  canceller->played = 0;
  si_echo_reference_clear(&canceller->reference);
  for (unsigned i = 0; i < canceller->plan->microphones; i++)
    canceller->paths[i].dc.removed = 0;
}

static void reset(si_echo_canceller *canceller) {
  for (unsigned i = 0; i < canceller->plan->microphones; i++) {
    si_echo_path_forget(&canceller->paths[i]);
    si_echo_postfilter_forget(&canceller->postfilters[i]);
  }
}

static bool hears_echo(const si_echo_canceller *canceller, size_t microphone) {
  return canceller->paths[microphone].detector.detected;
}

static double read_drift(const si_echo_canceller *canceller, size_t microphone) {
  return hears_echo(canceller, microphone) ? si_echo_drift_ppm(&canceller->paths[microphone].drift)
                                           : 0;
}

static void assume_drift(si_echo_canceller *canceller, size_t microphone, double drift) {
  si_echo_drift_assume(&canceller->paths[microphone].drift, drift);
}

static sysident_echo_timing read_timing(const si_echo_canceller *canceller) {
  const si_echo_path *strongest = strongest_path(canceller);
  const double age = 1000.0 * canceller->age / canceller->plan->rate;
  return (sysident_echo_timing){
      .delay = strongest->delay.peak_height > 0 ? strongest->delay.milliseconds + age : 0,
      .drift = read_drift(canceller, (size_t)(strongest - canceller->paths)),
  };
}

static size_t response_length(const si_echo_canceller *canceller) {
  const si_echo_plan *plan = canceller->plan;
  unsigned offset = 0;
  for (unsigned i = 0; i < plan->microphones; i++)
    offset = si_echo_at_least(offset, canceller->paths[i].delay.offset);
  return (size_t)(offset + plan->bass_taps) * plan->hop;
}

static void read_response(si_echo_canceller *canceller, double *response) {
  const size_t length = response_length(canceller);
  for (size_t i = 0; i < canceller->plan->microphones; i++) {
    const si_echo_path *path = &canceller->paths[i];
    si_echo_response_read(&canceller->response, &canceller->bank, &path->filter,
                          canceller->reference.rotation,
                          path->delay.offset * canceller->plan->hop + canceller->age, length,
                          response + i * canceller->plan->references * length);
  }
}

static const float *read_features(const si_echo_canceller *canceller) {
  return (const float *)canceller->postfilters[0].observer.features;
}

static void archive_canceller(si_echo_canceller *canceller, si_archive *archive) {
  si_echo_reference_archive(&canceller->reference, archive);
  si_archive_count(archive, &canceller->played, 2);
  si_archive_count(archive, &canceller->age, canceller->plan->hop);
  si_archive_flag(archive, &canceller->may_slip);
  for (unsigned i = 0; i < canceller->plan->microphones; i++) {
    si_echo_path_archive(&canceller->paths[i], archive);
    si_echo_postfilter_archive(&canceller->postfilters[i], archive);
  }
}

const si_echo_kernels SI_KERNEL(si_echo_table) = {
    .place = place,
    .play = play,
    .cancel = cancel,
    .push_reference = push_reference,
    .realign = realign,
    .interrupt = interrupt,
    .reset = reset,
    .read_timing = read_timing,
    .response_length = response_length,
    .read_response = read_response,
    .hears_echo = hears_echo,
    .read_drift = read_drift,
    .assume_drift = assume_drift,
    .read_features = read_features,
    .archive = archive_canceller,
};
