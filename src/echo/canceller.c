/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Splits the signals into bands, runs each microphone's path, and joins the bands again. */
#include "echo/canceller.h"

#include "echo/path.h"
#include "echo/response.h"

/* A reference this quiet leaves no echo above a microphone's noise. */
#define REFERENCE_FLOOR 1e-7F

struct si_echo_canceller {
  const si_echo_plan *plan;
  si_echo_bank bank;
  si_echo_reference reference;
  si_complexes *spectrum; /* [vectors], scratch */
  si_echo_response response;
  si_echo_path paths[SYSIDENT_ECHO_MAX_MICROPHONES];
};

static void place_parts(si_echo_canceller *canceller, const si_echo_plan *plan, si_arena *arena) {
  const size_t frames = si_echo_ring_frames(plan);
  canceller->plan = plan;
  si_echo_bank_place(&canceller->bank, plan, arena);
  si_echo_ring_place(&canceller->reference.spectra, si_echo_vectors(plan), frames, plan->references,
                     arena);
  si_echo_ring_place(&canceller->reference.phases, SI_ECHO_DETECTOR_VECTORS, frames,
                     plan->references, arena);
  canceller->spectrum = si_echo_take_spectra(plan, 1, arena);
  si_echo_response_place(&canceller->response, plan, arena);
  for (unsigned i = 0; i < plan->microphones; i++)
    si_echo_path_place(&canceller->paths[i], plan, arena);
}

static si_echo_canceller *place(const si_echo_plan *plan, si_arena *arena) {
  si_echo_canceller counted;
  si_echo_canceller *canceller = si_arena_take(arena, 1, sizeof *canceller);
  place_parts(canceller ? canceller : &counted, plan, arena);
  return canceller;
}

static void push_reference(si_echo_canceller *canceller, const si_echo_samples *samples) {
  const si_echo_plan *plan = canceller->plan;
  const si_echo_bank *bank = &canceller->bank;
  si_complexes *spectrum = canceller->spectrum;
  for (size_t i = plan->references; i-- > 0;) {
    si_echo_bank_analyse(bank, samples->references + i * plan->window, spectrum);
    si_echo_ring_push(&canceller->reference.spectra, spectrum);
    si_echo_keep_phases(spectrum, REFERENCE_FLOOR, spectrum);
    si_echo_ring_push(&canceller->reference.phases, spectrum);
  }
}

static void cancel(si_echo_canceller *canceller, const si_echo_samples *samples,
                   const sysident_echo_tuning *tuning) {
  const si_echo_plan *plan = canceller->plan;
  const si_echo_bank *bank = &canceller->bank;
  push_reference(canceller, samples);
  for (size_t i = 0; i < plan->microphones; i++) {
    si_echo_path *path = &canceller->paths[i];
    si_echo_bank_analyse(bank, samples->microphones + i * plan->window, path->frame.microphone);
    if (tuning)
      si_echo_path_cancel(path, &canceller->reference, tuning);
    else
      si_echo_path_extrapolate(path, &canceller->reference);
    si_echo_bank_synthesise(bank, path->frame.estimate, samples->removed + i * plan->size);
  }
}

static void realign(si_echo_canceller *canceller, int frames) {
  for (unsigned i = 0; i < canceller->plan->microphones; i++)
    si_echo_path_realign(&canceller->paths[i], frames);
}

static void interrupt(si_echo_canceller *canceller) {
  si_echo_ring_clear(&canceller->reference.spectra);
  si_echo_ring_clear(&canceller->reference.phases);
}

static void reset(si_echo_canceller *canceller) {
  for (unsigned i = 0; i < canceller->plan->microphones; i++)
    si_echo_path_forget(&canceller->paths[i]);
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
  const si_echo_path *strongest = canceller->paths;
  for (unsigned i = 1; i < canceller->plan->microphones; i++)
    if (canceller->paths[i].delay.peak_height > strongest->delay.peak_height)
      strongest = &canceller->paths[i];
  return (sysident_echo_timing){
      .delay = strongest->delay.milliseconds,
      .drift = read_drift(canceller, (size_t)(strongest - canceller->paths)),
  };
}

static size_t response_length(const si_echo_canceller *canceller) {
  const si_echo_plan *plan = canceller->plan;
  unsigned offset = 0;
  for (unsigned i = 0; i < plan->microphones; i++)
    offset = si_echo_at_least(offset, canceller->paths[i].delay.offset);
  return (size_t)(offset + plan->taps) * plan->hop;
}

static void read_response(si_echo_canceller *canceller, double *response) {
  const size_t length = response_length(canceller);
  for (size_t i = 0; i < canceller->plan->microphones; i++) {
    const si_echo_path *path = &canceller->paths[i];
    si_echo_response_read(&canceller->response, &canceller->bank, &path->filter, path->delay.offset,
                          length, response + i * canceller->plan->references * length);
  }
}

static void archive_canceller(si_echo_canceller *canceller, si_archive *archive) {
  si_echo_ring_archive(&canceller->reference.spectra, archive);
  si_echo_ring_archive(&canceller->reference.phases, archive);
  for (unsigned i = 0; i < canceller->plan->microphones; i++)
    si_echo_path_archive(&canceller->paths[i], archive);
}

const si_echo_kernels SI_KERNEL(si_echo_table) = {
    .place = place,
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
    .archive = archive_canceller,
};
