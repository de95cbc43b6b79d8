/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds where a capture holds what was sent. A probe from one is sought in the other (ambiguity.c),
 * and a response is fitted there (survey.c). The link then grows each way to where
 *
 *   sum of |y|^2 - |y - p|^2,        p the response's prediction (replay.c),
 *
 * is largest. That follows a sequence that is sent over and over, and stops where a payload or
 * silence begins. A second survey has the frames that this has gained. Between bursts the carrier
 * is lost, so there it and the response are found in turns (bursts.c). */
#include "signal/iq.h"

#include "util/fail.h"

#include <float.h>
#include <string.h>

enum {
  FRAMES_PER_LAG = 3, /* of a survey */
  LONGEST_SLID = 64,  /* frames */
  FEWEST_FRAMES = 8,
  LONGEST_DROPOUT = 8192, /* frames */
  EDGE_FRAMES = 64,       /* by which noise may move an end of the link */
  SURE_FRAMES = 8,        /* the same, where it is faint enough for that to matter */
  BURST_FRAMES = 1 << 15, /* of a survey of bursts, whose carrier is known */
  BURST_ROUNDS = 2,
  CHIRP_FRAMES = 1 << 20, /* of a survey of a chirp, which plays each band once */
  CHIRP_LAG = 16,
  PERIOD_PASSES = 4,    /* over what was sent, in search of an exact period */
  PERIOD_FRAMES = 1024, /* that are compared to find a near period */
};

#define CHANCE 8.0        /* the log of the odds that a link must have over any chance match */
#define ONSET_SHARE 0.1   /* of the largest sample */
#define SILENT_SHARE 1e-3 /* of the same */
#define ROUNDING 1e-10    /* of the power, between two periods */
#define LINEAR 0.99       /* the correlation that only a chirp has */
#define REPEATED 0.9      /* the correlation at which two lags cannot be told apart */

static int64_t find_onset(sysident_excerpt signal) {
  const double least = ONSET_SHARE / si_excerpt_gain(signal);
  int64_t t = 0;
  while (t + 1 < (int64_t)signal.frames && si_norm(si_iq_at(signal, t)) < least * least)
    t++;
  return t;
}

/* A wrong period mostly fails at once, from the onset on. The budget bounds the others. */
static size_t find_period(sysident_excerpt sent) {
  const int64_t n = (int64_t)sent.frames, onset = find_onset(sent);
  const double gain = si_excerpt_gain(sent);
  int64_t budget = PERIOD_PASSES * n;
  for (int64_t period = onset + 1; 2 * period <= n && budget > 0; period++) {
    int64_t same = 0;
    for (; same < n - period; same++, budget--) {
      const int64_t t = (onset + same) % (n - period);
      if (si_norm(gain * (si_iq_at(sent, t) - si_iq_at(sent, t + period))) > ROUNDING)
        break;
    }
    if (same == n - period)
      return (size_t)period;
  }
  return sent.frames;
}

static double complex lag_product(sysident_excerpt sent, int64_t t) {
  return si_iq_at(sent, t + CHIRP_LAG) * conj(si_iq_at(sent, t));
}

/* How nearly that product keeps one phase against itself `apart` frames on, or for 0 against 1. */
static double coherence(sysident_excerpt sent, int64_t apart) {
  const int64_t n = (int64_t)sent.frames;
  double complex sum = 0;
  double size = DBL_MIN;
  for (int64_t t = 0; t < n; t += 1 + n / PERIOD_FRAMES) {
    const double complex term =
        (apart ? lag_product(sent, t + apart) : 1) * conj(lag_product(sent, t));
    sum += term;
    size += cabs(term);
  }
  return cabs(sum) / size;
}

/* In one slow, linear chirp the product is a tone, but no constant. A repeat may pass at one
 * distance, and slow keying at the other. */
static bool is_chirp(sysident_excerpt sent) {
  return sent.frames > 2 * (size_t)SI_PROBE_FRAMES && coherence(sent, 0) < 0.5 &&
         coherence(sent, CHIRP_LAG + 1) > LINEAR &&
         coherence(sent, (int64_t)sent.frames / 4) > LINEAR;
}

/* The first lag at which what was sent, after `t`, is like itself again. */
static int64_t distinct_lags(const sysident_link *link, int64_t t) {
  bool has_fallen = false;
  for (int64_t lag = 1; lag < SI_WIDEST_SURVEY; lag++) {
    double complex sum = 0;
    double energy = 0;
    for (int64_t k = t; k < t + PERIOD_FRAMES; k++) {
      sum += si_link_sent(link, k + lag) * conj(si_link_sent(link, k));
      energy += si_norm(si_link_sent(link, k));
    }
    if (has_fallen && cabs(sum) > REPEATED * energy)
      return lag;
    has_fallen |= cabs(sum) < energy / 2;
  }
  return SI_WIDEST_SURVEY;
}

/* Sets `start` and `frames` for the link's lags. */
static void bound(sysident_link *link) {
  const int64_t received = (int64_t)link->received.frames,
                last = link->lag + (int64_t)link->taps - 1;
  const int64_t known = link->sent_first - si_gap_before(link, link->sent_first);
  const int64_t start = link->is_equaliser
                            ? si_later(link->sent_first, last)
                            : si_later(si_later(known + last, link->sent_first + link->lag), 0);
  const int64_t end = link->is_equaliser ? si_earlier(link->sent_end, received + link->lag)
                                         : si_earlier(link->sent_end + link->lag, received);
  link->start = start;
  link->frames = (size_t)si_later(end - start, 0);
}

/* Surveys up to `most` frames from the sent frame `from` on, or before it if there are too few. */
static sysident_status survey_once(sysident_link *link, si_survey *survey, int64_t from,
                                   int64_t most, sysident_error *error) {
  link->taps = survey->width;
  survey->peak = link->is_equaliser ? -link->arrival : link->arrival;
  link->lag = survey->peak - (int64_t)survey->before;
  bound(link);
  const int64_t frames = si_earlier((int64_t)link->frames, most);
  const int64_t wanted = link->is_equaliser ? from : from + link->arrival;
  survey->frames = (size_t)frames;
  survey->start =
      si_later(link->start, si_earlier(wanted, link->start + (int64_t)link->frames - frames));
  return si_survey_run(survey, link, error);
}

/* A short sequence has no lags to spare, so they are tried in each place about the peak. */
static sysident_status survey_sliding(sysident_link *link, si_survey *survey, int64_t from,
                                      int64_t most, sysident_error *error) {
  size_t best = 0;
  double evidence = -INFINITY;
  for (survey->before = 0; survey->before < survey->width; survey->before++) {
    sysident_link trial = *link;
    const sysident_status status = survey_once(&trial, survey, from, most, error);
    if (status)
      return status;
    best = survey->evidence > evidence ? survey->before : best;
    evidence = fmax(survey->evidence, evidence);
  }
  survey->before = best;
  return survey_once(link, survey, from, most, error);
}

/* Chooses the lags that the frames allow. */
static sysident_status survey_at(sysident_link *link, si_survey *survey, int64_t from, int64_t most,
                                 sysident_error *error) {
  const int64_t first = si_later(link->sent_first, -link->arrival);
  const int64_t end = si_earlier(link->sent_end, (int64_t)link->received.frames - link->arrival);
  survey->evidence = 0;
  /* Given as many lags as a burst has frames, a response could stand in for any frequency. */
  const int64_t start = si_later(first, si_earlier(from, end - most)),
                stop = si_earlier(start + most, end);
  const int64_t frames = survey->is_narrow ? si_longest_burst(link, start, stop) : stop - start;
  if (frames < FEWEST_FRAMES)
    return SYSIDENT_OK;
  const int64_t width = si_earlier(frames / FRAMES_PER_LAG, distinct_lags(link, from));
  /* Echoes mostly follow the lags that are known, but an inverse reaches both ways. */
  const int64_t before = link->is_equaliser
                             ? width / 2
                             : link->arrival - link->lag + (width - (int64_t)link->taps) / 3;
  survey->width = (size_t)width;
  survey->before = (size_t)si_later(0, si_earlier(before, width - 1));
  return end - first > LONGEST_SLID || link->is_equaliser
             ? survey_once(link, survey, from, most, error)
             : survey_sliding(link, survey, from, most, error);
}

/* The last sent frame that was received, in the direction `step` from within the survey. */
static int64_t grow(const sysident_link *link, const si_survey *survey, int64_t step) {
  const int64_t from = survey->start + (step > 0 ? 0 : (int64_t)survey->frames - 1);
  si_replay replay = si_replay_begin(link, survey->response, from, step, survey->frames);
  int64_t last = from;
  double gain = 0; /* since then */
  for (int64_t t = from;
       t >= 0 && t < (int64_t)link->received.frames && gain > -LONGEST_DROPOUT * replay.power;
       t += step) {
    si_replay_step(&replay);
    gain += si_norm(replay.output) - si_norm(replay.output - replay.predicted);
    const bool in_excerpt = t >= link->arrival && t - link->arrival < (int64_t)link->sent.frames;
    if (gain > 0 || (gain == 0 && in_excerpt)) {
      last = t;
      gain = 0;
    }
  }
  return last - link->arrival;
}

/* The end of a period if `edge` is near one, and otherwise `fallback`. */
static int64_t snap(const sysident_link *link, int64_t edge, int64_t fallback) {
  const int64_t period = (int64_t)link->period;
  const int64_t nearest = llround((double)edge / (double)period) * period;
  return llabs(edge - nearest) <= si_earlier(EDGE_FRAMES, period / 2) ? nearest : fallback;
}

static void find_ends(sysident_link *link, const si_survey *survey) {
  const int64_t first = grow(link, survey, -1), end = grow(link, survey, 1) + 1;
  link->sent_first = snap(link, first, first + SURE_FRAMES);
  link->sent_end = snap(link, end, end - SURE_FRAMES);
}

/* Counts the sent frames from the first copy that starts within the capture. */
static void take_first_copy(sysident_link *link) {
  const int64_t period = (int64_t)link->period;
  const int64_t shift = si_later(si_earlier(-link->sent_first, link->arrival), 0) / period * period;
  link->arrival -= shift;
  link->lag -= shift;
  link->sent_first += shift;
  link->sent_end += shift;
}

typedef struct {
  bool of_sent;      /* or of what was received */
  int64_t from, end; /* what was sent may be taken beyond its excerpt */
} probe;

/* Sets the link to one tap at the probe's best match. */
static sysident_status match_probe(sysident_link *link, probe p, si_match *match,
                                   sysident_error *error) {
  double complex values[SI_PROBE_FRAMES];
  const int64_t length = si_earlier(p.end - p.from, SI_PROBE_FRAMES);
  for (int64_t k = 0; k < length; k++)
    values[k] = p.of_sent ? si_link_sent(link, p.from + k) : si_iq_at(link->received, p.from + k);
  const sysident_status status = si_find_probe(
      (sysident_excerpt){(double *)values, (size_t)length, 2},
      p.of_sent ? link->received : link->sent, link->is_chirp ? 0 : SI_WIDEST_OFFSET, match, error);
  link->lag = link->arrival = p.of_sent ? match->at - p.from : p.from - match->at;
  link->taps = 1;
  link->has_bursts = false;
  link->turn_count = 0;
  link->frequency = p.of_sent ? match->frequency : -match->frequency;
  link->sent_first = 0;
  link->sent_end = p.of_sent ? p.end : (int64_t)link->sent.frames;
  return status;
}

static int64_t steady_frames(const sysident_link *link) {
  if (link->is_chirp)
    return si_earlier((int64_t)link->sent.frames, CHIRP_FRAMES);
  return link->has_bursts ? BURST_FRAMES : 2 * SI_PROBE_FRAMES;
}

/* Improves on the first survey. */
static sysident_status survey_again(sysident_link *link, si_survey *survey, int64_t from,
                                    size_t taps, sysident_error *error) {
  /* Repeats may have added frames, but an error of a cycle in a period would not show in them. */
  survey->reach = fmin(SI_WIDEST_OFFSET, 0.25 / (double)survey->frames);
  survey->is_first = false;
  sysident_status status = si_follow_bursts(link, survey->response, error);
  for (int round = 0; round < BURST_ROUNDS && !status && link->has_bursts; round++) {
    status = survey_at(link, survey, from, BURST_FRAMES, error);
    if (status)
      return status;
    find_ends(link, survey);
    status = si_follow_bursts(link, survey->response, error);
  }
  survey->is_narrow = false;
  survey->taps = taps;
  return status ? status : survey_at(link, survey, from, steady_frames(link), error);
}

static sysident_status try_probe(sysident_link *link, size_t taps, probe p, sysident_error *error) {
  si_match match = {0};
  sysident_status status = match_probe(link, p, &match, error);
  if (status)
    return status;
  const int64_t from = p.of_sent ? p.from : match.at;
  si_survey survey = {.is_first = true, .is_narrow = true};
  status =
      survey_at(link, &survey, from, link->is_chirp ? steady_frames(link) : SI_PROBE_FRAMES, error);
  if (status || survey.evidence < log(match.cells) + CHANCE)
    return status;

  find_ends(link, &survey);
  status = survey_again(link, &survey, from, taps, error);
  link->found = !status && survey.evidence > 0;
  take_first_copy(link);
  bound(link);
  if (link->found && !taps)
    status = si_find_echoes(link, survey.response, error);
  bound(link);
  return status;
}

static sysident_status check_signal(sysident_excerpt signal, sysident_error *error) {
  return signal.channels == 2 ? si_excerpt_check(signal, error)
                              : si_fail(error, SYSIDENT_ERROR_SETTINGS,
                                        "An I/Q signal has two channels, not %u.", signal.channels);
}

sysident_status sysident_find_link(sysident_excerpt sent, sysident_excerpt received, size_t taps,
                                   sysident_link *link, sysident_error *error) {
  sysident_status status = check_signal(sent, error);
  if (status || (status = check_signal(received, error)))
    return status;
  const double faint = SILENT_SHARE / si_excerpt_gain(sent);
  *link = (sysident_link){sent, received, .period = find_period(sent), .silence = faint * faint};
  link->is_chirp = link->period == sent.frames && is_chirp(sent);
  /* The start of one lies within the other, unless it is spoilt. A short sequence is all in the
   * first probe, but may show only in its repeats. */
  const int64_t n = (int64_t)sent.frames, m = (int64_t)received.frames, onset = find_onset(sent);
  const probe of_long[] = {{true, onset, n}, {false, 0, m}, {true, n / 2, n}, {false, m / 2, m}};
  const probe of_short[] = {{true, onset, n}, {true, onset, onset + SI_PROBE_FRAMES}};
  const bool is_long = n > SI_PROBE_FRAMES;
  const size_t count = (is_long ? sizeof of_long : sizeof of_short) / sizeof(probe);
  for (size_t i = 0; i < count && !status && !link->found; i++)
    status = try_probe(link, taps, (is_long ? of_long : of_short)[i], error);
  return status;
}

sysident_status sysident_invert_link(sysident_link *link, size_t taps, sysident_error *error) {
  link->is_equaliser = true;
  link->frequency = -link->frequency;
  si_survey survey = {.taps = taps};
  const int64_t from = si_later(link->sent_first, find_onset(link->sent));
  const sysident_status status = survey_at(link, &survey, from, steady_frames(link), error);
  bound(link);
  return status;
}

void sysident_link_frames(const sysident_link *link, int64_t first, size_t count, double *frames) {
  const double complex step = si_turn(-link->frequency);
  double complex back = si_turn(-link->frequency * (double)first);
  for (int64_t t = first; t < first + (int64_t)count; t++, frames += 4, back *= step) {
    const double complex pair[] = {si_link_input(link, t - link->lag),
                                   si_link_output(link, t) * back};
    memcpy(frames, pair, sizeof pair);
  }
}
