/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The public calls. They gather samples into hops for the canceller, and subtract what it finds
 * from a delayed copy of the microphone. That copy never passes through the filter bank, so where
 * nothing is subtracted the output is the input, bit for bit. */
#include "echo/echo.h"

#include "echo/silence.h"
#include "util/fail.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Keeps the ratio of two silences at 0 dB. */
#define LEAST_ENERGY 1e-20
/* Far above any error, and within a float's range. */
#define MOST_ETA 1e30

sysident_echo_settings sysident_echo_default_settings(void) {
  return (sysident_echo_settings){
      .rate = 16000,
      .microphones = 1,
      .references = 1,
      .tail = 256,
      .max_delay = 500,
      .tuning = {.adapt = true},
  };
}

sysident_status sysident_echo_tune(sysident_echo *echo, const sysident_echo_tuning *tuning,
                                   sysident_error *error) {
  if (!(tuning->suppression >= 0 && tuning->suppression <= 1))
    return si_fail(error, SYSIDENT_ERROR_SETTINGS, "suppression is %g. Use 0 to 1.",
                   tuning->suppression);
  if (!(tuning->eta >= 0))
    return si_fail(error, SYSIDENT_ERROR_SETTINGS, "eta is %g. Use 0 or more.", tuning->eta);
  echo->tuning = *tuning;
  echo->tuning.eta = fmin(tuning->eta, MOST_ETA);
  return SYSIDENT_OK;
}

static void place(void *object, si_arena *arena) {
  sysident_echo *echo = object;
  const si_echo_plan *plan = &echo->plan;
  const size_t microphones = plan->microphones;
  const size_t references = plan->references;
  echo->samples.microphones = si_arena_take(arena, microphones * plan->window, sizeof(float));
  echo->samples.references = si_arena_take(arena, references * plan->window, sizeof(float));
  echo->samples.removed = si_arena_take(arena, microphones * plan->size, sizeof(float));
  echo->delayed = si_arena_take(arena, microphones * si_echo_delayed_length(plan), sizeof(double));
  echo->scratch = si_arena_take(arena, microphones * references * plan->span, sizeof(double));
  for (size_t i = 0; i < microphones; i++)
    echo->splices[i].echo = si_arena_take(arena, plan->span, sizeof(float));
  si_echo_monitor_place(&echo->monitor, plan, arena);
  echo->canceller = echo->kernels->place(plan, arena);
}

static sysident_status build(sysident_echo *echo, const sysident_echo_settings *settings,
                             sysident_error *error) {
  sysident_isa isa = settings->isa;
  sysident_status status = si_echo_plan_make(&echo->plan, settings, error);
  if (status == SYSIDENT_OK)
    status = sysident_echo_tune(echo, &settings->tuning, error);
  if (status == SYSIDENT_OK)
    status = si_isa_resolve(&isa, error);
  if (status != SYSIDENT_OK)
    return status;
  echo->settings = *settings;
  echo->reference.hop = echo->plan.hop;
  echo->kernels = SI_PICK_KERNELS(si_echo_table, isa);
  return si_arena_build(place, echo, &echo->memory, error);
}

sysident_status sysident_echo_create(const sysident_echo_settings *settings, sysident_echo **echo,
                                     sysident_error *error) {
  *echo = calloc(1, sizeof **echo);
  if (!*echo)
    return si_fail(error, SYSIDENT_ERROR_MEMORY, "Could not allocate an echo canceller.");
  const sysident_status status = build(*echo, settings, error);
  if (status != SYSIDENT_OK) {
    sysident_echo_destroy(*echo);
    *echo = NULL;
  }
  return status;
}

void sysident_echo_destroy(sysident_echo *echo) {
  if (echo)
    free(echo->memory);
  free(echo);
}

unsigned sysident_echo_latency(const sysident_echo *echo) {
  return echo->plan.size;
}

/* Sample `index` of a signal, which may be NULL for silence. */
static inline double usable(const double *signal, size_t index) {
  return signal && fabs(signal[index]) <= SYSIDENT_ECHO_MAX_SAMPLE ? signal[index] : 0;
}

static float *newest_hop(const si_echo_plan *plan, float *windows, size_t channel) {
  return windows + (channel + 1) * plan->window - plan->hop;
}

/* Where the reference's next sample goes. */
static float *next_of_reference(const sysident_echo *echo, size_t channel) {
  return echo->samples.references + (channel + 1) * echo->plan.window - echo->reference.hop +
         echo->reference.gathered;
}

/* Frames `first` to `first + count` of `reference`, which fit in its hop. */
static void gather_reference(sysident_echo *echo, const double *reference, size_t first,
                             size_t count) {
  const size_t channels = echo->plan.references;
  for (size_t channel = 0; channel < channels; channel++) {
    float *window = next_of_reference(echo, channel);
    for (size_t i = 0; i < count; i++)
      window[i] = (float)usable(reference, (first + i) * channels + channel);
  }
  echo->reference.gathered += (unsigned)count;
}

static void exchange_microphone(sysident_echo *echo, size_t channel, const double *microphone,
                                size_t count, double *out) {
  const size_t channels = echo->plan.microphones;
  const size_t latency = echo->plan.size;
  float *window = newest_hop(&echo->plan, echo->samples.microphones, channel) + echo->gathered;
  double *delayed = echo->delayed + channel * si_echo_delayed_length(&echo->plan) + echo->gathered;
  const float *removed = echo->samples.removed + channel * latency + echo->gathered;
  double microphone_energy = echo->microphone_energy;
  double output_energy = echo->output_energy;
  for (size_t i = 0; i < count; i++) {
    const double sample = usable(microphone, i * channels + channel);
    const double clean = delayed[i] - removed[i];
    window[i] = (float)sample;
    delayed[latency + i] = sample;
    out[i * channels + channel] = clean;
    microphone_energy += delayed[i] * delayed[i];
    output_energy += clean * clean;
  }
  echo->microphone_energy = microphone_energy;
  echo->output_energy = output_energy;
}

/* Drops the first hop of each row. Their last hops are then stale, and are written next. */
static void slide(void *rows, size_t values, size_t hop, size_t value_size) {
  memmove(rows, (char *)rows + hop * value_size, (values - hop) * value_size);
}

/* Only what is analysed loses its offset. The delayed copy, and so the output, keeps it. */
static void remove_microphone_dc(sysident_echo *echo) {
  const si_echo_plan *plan = &echo->plan;
  for (size_t i = 0; i < plan->microphones; i++)
    echo->samples.microphone_offsets[i] =
        si_echo_dc_remove(&echo->microphone_dc[i], plan,
                          newest_hop(plan, echo->samples.microphones, i), plan->hop, true);
}

/* Its hop is complete. The silence after the end was never played, and so is no step. */
static void remove_reference_dc(sysident_echo *echo, bool ended) {
  const size_t hop = echo->reference.hop;
  for (size_t i = 0; i < echo->plan.references; i++) {
    const si_echo_offset offset = si_echo_dc_remove(&echo->reference_dc[i], &echo->plan,
                                                    next_of_reference(echo, i) - hop, hop, ended);
    echo->samples.reference_offsets[i] = ended ? (si_echo_offset){0} : offset;
  }
}

static void start_reference_hop(sysident_echo *echo, unsigned hop) {
  echo->reference.hop = hop;
  echo->reference.gathered = 0;
  slide(echo->samples.references, (size_t)echo->plan.references * echo->plan.window, hop,
        sizeof(float));
}

static void take_reference(sysident_echo *echo, const double *reference, size_t first, size_t end,
                           bool ended) {
  const int hop = (int)echo->plan.hop;
  for (size_t at = first, part = 0; at < end; at += part) {
    const size_t room = echo->reference.hop - echo->reference.gathered;
    part = end - at < room ? end - at : room;
    gather_reference(echo, reference, at, part);
    if (part < room)
      return;
    remove_reference_dc(echo, ended);
    const int slip =
        echo->kernels->play(echo->canceller, &echo->samples, (int)echo->reference.hop - hop);
    start_reference_hop(echo, (unsigned)(hop + slip));
  }
}

static bool has_found_echo(const sysident_echo *echo) {
  bool heard = false;
  for (size_t i = 0; i < echo->plan.microphones; i++)
    heard = heard || echo->kernels->hears_echo(echo->canceller, i);
  return heard && sysident_echo_read_timing(echo).delay >= 0;
}

static void cancel_hop(sysident_echo *echo, bool ended) {
  const si_echo_plan *plan = &echo->plan;
  const size_t microphones = plan->microphones;
  const float *earlier[SYSIDENT_ECHO_MAX_MICROPHONES];
  const size_t length = si_echo_delayed_length(plan);
  sysident_echo_tuning tuning = echo->tuning;
  for (size_t i = 0; i < microphones; i++) {
    earlier[i] = si_echo_splice_subtract(&echo->splices[i],
                                         newest_hop(plan, echo->samples.microphones, i), plan->hop);
    if (si_echo_silence_has_edge(plan, echo->delayed + i * length) && has_found_echo(echo))
      tuning.adapt = false;
  }
  echo->kernels->cancel(echo->canceller, &echo->samples, echo->reference.age, &tuning, ended);
  for (size_t i = 0; i < microphones; i++) {
    float *removed = echo->samples.removed + (i + 1) * plan->size - plan->hop;
    for (size_t n = 0; earlier[i] && n < plan->hop; n++)
      removed[n] += earlier[i][n];
    if (!ended)
      si_echo_silence_spare(plan, echo->delayed + i * length,
                            echo->samples.removed + i * plan->size);
  }
}

static void monitor_hop(sysident_echo *echo) {
  if (si_echo_monitor_observe(&echo->monitor, newest_hop(&echo->plan, echo->samples.microphones, 0),
                              next_of_reference(echo, 0) - echo->plan.hop))
    si_echo_monitor_search(&echo->monitor, has_found_echo(echo));
}

static void finish_hop(sysident_echo *echo, bool ended) {
  const si_echo_plan *plan = &echo->plan;
  const size_t window = plan->window;
  remove_microphone_dc(echo);
  echo->reference.age = echo->reference.gathered;
  if (!ended)
    monitor_hop(echo);
  cancel_hop(echo, ended);
  slide(echo->samples.microphones, plan->microphones * window, plan->hop, sizeof(float));
  slide(echo->delayed, plan->microphones * si_echo_delayed_length(plan), plan->hop, sizeof(double));
  echo->gathered = 0;
}

static void run(sysident_echo *echo, const double *microphone, const double *reference,
                size_t count, bool ended, double *out) {
  const si_echo_plan *plan = &echo->plan;
  const uint64_t mode = si_denormals_flush();
  for (size_t done = 0; done < count;) {
    const size_t room = plan->hop - echo->gathered;
    const size_t part = count - done < room ? count - done : room;
    const size_t first = done * plan->microphones;
    take_reference(echo, reference, done, done + part, ended);
    for (size_t channel = 0; channel < plan->microphones; channel++)
      exchange_microphone(echo, channel, microphone ? microphone + first : NULL, part, out + first);
    echo->monitor.missing = reference ? 0 : echo->monitor.missing + part;
    done += part;
    echo->gathered += (unsigned)part;
    if (echo->gathered == plan->hop)
      finish_hop(echo, ended);
  }
  si_denormals_restore(mode);
}

void sysident_echo_process(sysident_echo *echo, const double *microphone, const double *reference,
                           size_t count, double *out) {
  run(echo, microphone, reference, count, false, out);
}

void sysident_echo_drain(sysident_echo *echo, size_t count, double *out) {
  run(echo, NULL, NULL, count, true, out);
}

static void start_splices(sysident_echo *echo, unsigned hops) {
  for (size_t i = 0; i < echo->plan.microphones; i++)
    echo->splices[i] = (si_echo_splice){.echo = echo->splices[i].echo, .hops = hops};
}

void sysident_echo_interrupt(sysident_echo *echo) {
  const si_echo_plan *plan = &echo->plan;
  memset(echo->samples.microphones, 0, sizeof(float) * plan->microphones * plan->window);
  memset(echo->samples.references, 0, sizeof(float) * plan->references * plan->window);
  memset(echo->samples.removed, 0, sizeof(float) * plan->microphones * plan->size);
  memset(echo->delayed, 0, sizeof(double) * plan->microphones * si_echo_delayed_length(plan));
  memset(echo->microphone_dc, 0, sizeof echo->microphone_dc);
  memset(echo->reference_dc, 0, sizeof echo->reference_dc);
  echo->gathered = 0;
  echo->reference.gathered = si_echo_at_most(echo->reference.age, echo->reference.hop - 1);
  start_splices(echo, 0);
  si_echo_monitor_interrupt(&echo->monitor);
  echo->kernels->interrupt(echo->canceller);
}

/* Once the held frames are out, a drain gives the echo that is still due, with its sign changed. */
void sysident_echo_splice(sysident_echo *echo) {
  const si_echo_plan *plan = &echo->plan;
  const sysident_echo before = *echo;
  const size_t hops = (sysident_echo_response_length(echo) + plan->window) / plan->hop;
  start_splices(echo, 0);
  echo->tuning.suppression = 0;
  sysident_echo_drain(echo, sysident_echo_latency(echo), echo->scratch);
  sysident_echo_drain(echo, hops * plan->hop, echo->scratch);
  sysident_echo_interrupt(echo);
  /* The DC offsets and the running sums go on as they were. */
  const si_echo_framing framing = echo->reference;
  *echo = before;
  echo->reference = framing;
  si_echo_monitor_interrupt(&echo->monitor);
  echo->gathered = 0;
  start_splices(echo, (unsigned)hops);
  for (size_t i = 0; i < plan->microphones; i++)
    for (size_t n = 0; n < hops * plan->hop; n++)
      echo->splices[i].echo[n] = (float)-echo->scratch[n * plan->microphones + i];
}

unsigned sysident_echo_hop(const sysident_echo *echo) {
  return echo->plan.hop;
}

size_t sysident_echo_history(const sysident_echo *echo) {
  const si_echo_plan *plan = &echo->plan;
  return (size_t)(si_echo_ring_frames(plan) + plan->window / plan->hop) * plan->hop +
         echo->reference.gathered;
}

void sysident_echo_realign(sysident_echo *echo, int hops, const double *past) {
  const si_echo_plan *plan = &echo->plan;
  const si_echo_framing framing = echo->reference;
  const size_t whole = sysident_echo_history(echo) - framing.gathered;
  const uint64_t mode = si_denormals_flush();
  for (size_t at = 0; at < whole; at += plan->hop) {
    start_reference_hop(echo, plan->hop);
    gather_reference(echo, past, at, plan->hop);
    remove_reference_dc(echo, false);
    echo->kernels->push_reference(echo->canceller, &echo->samples);
  }
  start_reference_hop(echo, framing.hop);
  gather_reference(echo, past, whole, framing.gathered);
  if (hops != 0) {
    echo->kernels->realign(echo->canceller, hops);
    si_echo_monitor_interrupt(&echo->monitor);
    echo->monitor.agreed = 0;
  }
  si_denormals_restore(mode);
}

void sysident_echo_reset(sysident_echo *echo) {
  start_splices(echo, 0);
  echo->kernels->reset(echo->canceller);
}

sysident_echo_timing sysident_echo_read_timing(const sysident_echo *echo) {
  return echo->kernels->read_timing(echo->canceller);
}

static double ratio_in_db(double microphone, double output) {
  return 10 * log10((microphone + LEAST_ENERGY) / (output + LEAST_ENERGY));
}

sysident_echo_status sysident_echo_read_status(const sysident_echo *echo) {
  sysident_echo_status status = si_echo_monitor_status(&echo->monitor, has_found_echo(echo));
  status.erle_total = ratio_in_db(echo->monitor.microphone + echo->microphone_energy,
                                  echo->monitor.residual + echo->output_energy);
  return status;
}

double sysident_echo_take_erle(sysident_echo *echo) {
  const double erle = ratio_in_db(echo->microphone_energy, echo->output_energy);
  echo->monitor.microphone += echo->microphone_energy;
  echo->monitor.residual += echo->output_energy;
  echo->microphone_energy = echo->output_energy = 0;
  return erle;
}

size_t sysident_echo_response_length(const sysident_echo *echo) {
  return echo->kernels->response_length(echo->canceller);
}

void sysident_echo_read_response(sysident_echo *echo, double *response) {
  echo->kernels->read_response(echo->canceller, response);
}
