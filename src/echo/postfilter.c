/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Attenuates the echo that the linear stage leaves. Each step of a few frames, a network
 * (network.c) turns features (observer.c) into a logit for each pool, and with E the error and N
 * the background's power:
 *
 *   G      = min(1, HEADROOM sigmoid(logit)) ^ (STEEPNESS suppression^2)
 *   output = G E + noise of power COMFORT (1 - G^2) N
 *
 * The gains serve the step's last frame and those up to the next, so nothing waits. G is 1 while
 * there is no sign of an echo or nothing plays, and the microphone then passes untouched. */
#include "echo/postfilter.h"

#include "echo/elementary.h"

/* A sigmoid never reaches 1. With this, a confident network leaves a talker exactly as they are. */
#define HEADROOM 1.1F
/* The network hedges where it is unsure, and listeners mind an echo more than a dip in a voice. */
#define STEEPNESS 3.0F
/* With the square of `suppression`, this allows 30 dB at 0.5, and 7.5 dB at 0.25. */
#define LEAST_GAIN 0.01F
/* 6 dB below the background: the line does not go dead, and an overestimate does not hiss. */
#define COMFORT 0.25F
/* The noise estimate rises when a talker or an echo never pauses. Comfort noise follows slowly,
 * and only as far as the gain says that there is no echo. */
#define COMFORT_RISE_DB_PER_SECOND 9.0F
/* A band's mean power in a reference that is silent, or only dither. */
#define SILENT_REFERENCE 1e-9F
/* A room may be heard for this long after the filter's tail. */
#define REVERBERATION_SECONDS 0.5F
/* An echo is suspected, some tenths of a second before it is certain, when the linear stage dares
 * to subtract this share of its estimate. */
#define SUSPECT_SHARE 0.03F
#define SUSPICION_SECONDS 0.3F
/* It is also suspected when the reference becomes 15 dB louder than it has been, since a quieter
 * one could not have shown it. So the echo of a call's first word is caught. A reference that plays
 * from the start is no such case: the network has had no time to hear whether somebody is talking.
 */
#define ONSET_RATIO 30.0F
#define ONSET_SECONDS 0.4F
#define STARTING_SECONDS 0.25F
#define FAINT_REFERENCE 1e-7F /* a band's mean power at -70 dB of full scale */

enum {
  SCRATCH_ARRAYS = 4,
};

static size_t padded_rows(const si_echo_pools *pools) {
  return (size_t)(pools->count + SI_ECHO_ROW_GROUP - 1) / SI_ECHO_ROW_GROUP * SI_ECHO_ROW_GROUP;
}

void si_echo_postfilter_place(si_echo_postfilter *post, const si_echo_plan *plan,
                              const si_echo_pools *pools, si_arena *arena) {
  *post = (si_echo_postfilter){.plan = plan, .pools = pools, .memory = *arena};
  si_echo_observer_place(&post->observer, pools, plan->period * (float)pools->step, arena);
  post->states = si_arena_take(arena, SI_ECHO_LAYERS * padded_rows(pools), sizeof(si_echo_row));
  post->scratch = si_arena_take(arena, SCRATCH_ARRAYS * padded_rows(pools), sizeof(si_echo_row));
  post->floor = si_arena_take(arena, 1, sizeof *post->floor);
  post->cut = si_echo_take_reals(plan, arena);
  post->fill = si_echo_take_reals(plan, arena);
  post->memory_end = arena->used;
}

void si_echo_postfilter_forget(si_echo_postfilter *post) {
  si_arena arena = post->memory;
  memset(arena.base + arena.used, 0, post->memory_end - arena.used);
  si_echo_postfilter_place(post, post->plan, post->pools, &arena);
}

static void run_network(si_echo_postfilter *post, si_echo_pooled *logits) {
  const si_echo_weights *weights = &si_echo_trained.named;
  const size_t pools = post->pools->count;
  const size_t rows = padded_rows(post->pools);
  si_echo_row *hidden = post->scratch;
  si_echo_row mean;
  si_echo_network_input(weights, pools, post->observer.features, hidden);
  for (size_t i = 0; i < SI_ECHO_LAYERS; i++) {
    si_echo_row *state = post->states + i * rows;
    const si_echo_layer layer = {.in = hidden,
                                 .before = state,
                                 .mixed = hidden + rows,
                                 .gate = hidden + 2 * rows,
                                 .value = hidden + 3 * rows,
                                 .state = state,
                                 .mean = &mean,
                                 .out = hidden};
    si_echo_network_layer(weights, pools, i, &layer);
  }
  si_echo_network_output(weights, pools, hidden, logits->at);
}

static bool is_starting(const si_echo_postfilter *post) {
  return (float)post->observer.steps * post->observer.period < STARTING_SECONDS;
}

static bool is_onset(si_echo_postfilter *post, float power) {
  if (is_starting(post))
    post->loudest = fmaxf(post->loudest, power);
  if (!(power > ONSET_RATIO * fmaxf(post->loudest, FAINT_REFERENCE)))
    return false;
  post->loudest = power;
  return true;
}

/* Runs a timer down by a step, but to no less than `seconds` if it is `renewed`. */
static float count_down(const si_echo_postfilter *post, float left, bool renewed, float seconds) {
  return fmaxf(left - post->observer.period, renewed ? seconds : 0);
}

static bool may_hear_echo(si_echo_postfilter *post, const si_echo_path *path) {
  const si_echo_plan *plan = post->plan;
  const float power = path->frame.reference_energy / (float)plan->bands;
  post->playing = count_down(post, post->playing, power > SILENT_REFERENCE,
                             (float)plan->taps * plan->period + REVERBERATION_SECONDS);
  post->suspicion =
      count_down(post, post->suspicion, path->factor > SUSPECT_SHARE, SUSPICION_SECONDS);
  if (is_onset(post, power))
    post->suspicion = ONSET_SECONDS;
  /* A talker whom the reference hears looks just like an echo to the network. */
  if (si_echo_crosstalk_is_present(&path->crosstalk))
    return false;
  return post->playing > 0 && (post->observer.heard || post->suspicion > 0);
}

static void set_gains(si_echo_postfilter *post, const si_echo_pooled *logits, float exponent) {
  const si_echo_plan *plan = post->plan;
  const si_echo_pooled *noise = &post->observer.history->noise;
  const float rise = (float)M_LN10 / 10 * COMFORT_RISE_DB_PER_SECOND * post->observer.period;
  /* Frames of independent noise add up to less than those of a signal, by the oversampling. */
  const float comfort = COMFORT * (float)plan->size / (float)plan->hop;
  si_echo_pooled cut;
  si_echo_pooled fill;
  for (size_t v = 0; v < post->pools->vectors; v++) {
    const si_floats full = si_within(HEADROOM * si_sigmoid(logits->v[v]), LEAST_GAIN, 1);
    const si_floats gain = si_smaller(si_exp2(exponent * si_log2(full)), si_all(1));
    const si_floats floor = post->floor->v[v];
    post->floor->v[v] = exponent > 0 && !is_starting(post)
                            ? si_smaller(noise->v[v], floor + gain * (rise * floor + SI_ECHO_FLOOR))
                            : noise->v[v];
    cut.v[v] = 1 - gain;
    fill.v[v] = si_root(comfort * (1 - gain * gain) * post->floor->v[v]);
  }
  si_echo_pools_spread(post->pools, &cut, post->cut);
  si_echo_pools_spread(post->pools, &fill, post->fill);
}

void si_echo_postfilter_observe(si_echo_postfilter *post, const si_echo_path *path,
                                const si_echo_ring *reference, float strength) {
  si_echo_observer_add(&post->observer, path, reference, 1 / (float)post->pools->step);
  post->frames = (post->frames + 1) % post->pools->step;
  if (post->frames != 0)
    return;
  si_echo_pooled logits = {0};
  si_echo_observer_step(&post->observer, path);
  run_network(post, &logits);
  set_gains(post, &logits, may_hear_echo(post, path) ? STEEPNESS * strength * strength : 0);
}

/* Of unit power: a hash (MurmurHash3's finaliser) of each lane's number from `first` on, so the
 * same whatever the width of a vector. */
SI_INLINE si_complexes white_noise(uint32_t first) {
  typedef uint32_t words __attribute__((vector_size(SI_VECTOR_BYTES)));
  words z = {0};
  for (uint32_t lane = 0; lane < SI_FLOAT_LANES; lane++)
    z[lane] = lane;
  z += first;
  z = (z ^ z >> 16) * 0x85ebca6bU;
  z = (z ^ z >> 13) * 0xc2b2ae35U;
  z ^= z >> 16;
  const float scale = sqrtf(1.5F) * 0x1p-31F;
  return (si_complexes){scale * __builtin_convertvector((si_ints)z, si_floats),
                        scale * __builtin_convertvector((si_ints)(z << 16), si_floats)};
}

void si_echo_postfilter_apply(si_echo_postfilter *post, si_echo_frame *frame, size_t microphone) {
  const si_echo_plan *plan = post->plan;
  const uint32_t first = (post->draws++ * plan->microphones + (uint32_t)microphone) * plan->bands;
  for (size_t v = 0; v < si_echo_vectors(plan); v++) {
    const si_complexes noise = white_noise(first + (uint32_t)v * SI_FLOAT_LANES);
    frame->estimate[v].re += post->cut[v] * frame->error[v].re - post->fill[v] * noise.re;
    frame->estimate[v].im += post->cut[v] * frame->error[v].im - post->fill[v] * noise.im;
  }
}

void si_echo_postfilter_archive(si_echo_postfilter *post, si_archive *archive) {
  const si_echo_pools *pools = post->pools;
  si_echo_observer_archive(&post->observer, post->plan, archive);
  si_archive_count(archive, &post->frames, post->pools->step - 1);
  si_archive_count(archive, &post->draws, UINT32_MAX);
  SI_ECHO_ARCHIVE_FLOATS(archive, &post->playing, &post->suspicion, &post->loudest);
  for (size_t i = 0; i < SI_ECHO_LAYERS; i++)
    si_archive_floats(archive, (float *)(post->states + i * padded_rows(pools)),
                      (size_t)pools->count * SI_ECHO_UNITS);
  si_archive_floats(archive, post->floor->at, pools->count);
  si_echo_archive_reals(archive, post->cut, post->plan);
  si_echo_archive_reals(archive, post->fill, post->plan);
}
