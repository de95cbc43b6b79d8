/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A link's frequency and lags, by least squares on n frames over which the carrier is steady:
 *
 *   R = X^H X + ridge I      b(f) = X^H (y exp(-2 pi i f t))      S = |y|^2 - b^H R^-1 b
 *
 * The likeliest f has the least S. Of the windows of k lags about the peak, the one is taken that
 * has the least n ln S + SI_TAP_COST k n / (n - k). One Cholesky factor gives S for all windows
 * that start at one lag. Judging by S, and not by the taps' sizes, holds for any spectrum of the
 * input.
 */
#include "signal/iq.h"

#include <stdlib.h>

#define CHANCE_GAIN 2.0 /* of a tap that was chosen for its gain */
/* Of the energy: what rounding leaves of a perfect fit. */
#define ROUNDING 1e-11
#define GOLDEN 0.6180339887498949

enum {
  SECTIONS = 28,    /* narrow the frequency down to a millionth of a cycle over the frames */
  COLOUR_LAGS = 32, /* cover the pulse of an oversampled signal */
  SPARE_LAGS = 16,  /* that earlier taps can stand in for, in such a signal */
  FINE_STARTS = 8,  /* beyond so many lags before the peak, the trials lie further apart */
};

typedef struct {
  size_t frames, width;
  double complex *x;              /* [width - 1 + frames] */
  double complex *y, *turned;     /* [frames] */
  double complex *gram, *factor;  /* [width][width], the lower halves */
  double complex *cross, *solved; /* [width]: b, and L^-1 b */
  double energy, ridge, tap_cost;
  size_t first, count; /* the window that has been factorised */
} problem;

static void place(void *object, si_arena *arena) {
  problem *p = object;
  p->x = si_arena_take(arena, p->width - 1 + p->frames, sizeof *p->x);
  p->y = si_arena_take(arena, p->frames, sizeof *p->y);
  p->turned = si_arena_take(arena, p->frames, sizeof *p->turned);
  p->gram = si_arena_take(arena, p->width * p->width, sizeof *p->gram);
  p->factor = si_arena_take(arena, p->width * p->width, sizeof *p->factor);
  p->cross = si_arena_take(arena, p->width, sizeof *p->cross);
  p->solved = si_arena_take(arena, p->width, sizeof *p->solved);
}

/* The sum of conj(a) b. */
static double complex dot(const double complex *a, const double complex *b, size_t count) {
  double re = 0, im = 0;
  for (size_t k = 0; k < count; k++) {
    re += creal(a[k]) * creal(b[k]) + cimag(a[k]) * cimag(b[k]);
    im += creal(a[k]) * cimag(b[k]) - cimag(a[k]) * creal(b[k]);
  }
  return re + I * im;
}

static const double complex *column(const problem *p, size_t tap) {
  return p->x + p->width - 1 - tap;
}

/* Each entry is the one above and to its left, with one frame more and one less. */
static void fill_gram(problem *p) {
  const size_t w = p->width, n = p->frames;
  for (size_t i = 0; i < w; i++) {
    const double complex *a = column(p, i);
    p->gram[i * w] = dot(a, column(p, 0), n);
    for (size_t j = 1; j <= i; j++)
      p->gram[i * w + j] = p->gram[(i - 1) * w + j - 1] + conj(a[0]) * column(p, j)[0] -
                           conj(a[n]) * column(p, j)[n];
  }
}

static void factorise(problem *p, size_t first, size_t count) {
  const size_t w = p->width;
  p->first = first;
  p->count = count;
  for (size_t i = 0; i < count; i++) {
    double complex *row = p->factor + i * w;
    for (size_t j = 0; j <= i; j++) {
      const double complex *above = p->factor + j * w;
      const double complex rest = p->gram[(first + i) * w + first + j] - dot(above, row, j);
      row[j] = j < i ? rest / creal(above[j]) : sqrt(fmax(creal(rest), 0) + p->ridge);
    }
  }
}

/* Returns S. */
static double substitute(problem *p) {
  double left = p->energy;
  for (size_t i = 0; i < p->count; i++) {
    const double complex *row = p->factor + i * p->width;
    double complex rest = p->cross[p->first + i];
    for (size_t j = 0; j < i; j++)
      rest -= row[j] * p->solved[j];
    p->solved[i] = rest / creal(row[i]);
    left -= si_norm(p->solved[i]);
  }
  return left;
}

static double residual_at(void *context, double frequency) {
  problem *p = context;
  const double complex step = si_turn(-frequency);
  double complex turn = 1;
  for (size_t t = 0; t < p->frames; t++, turn *= step)
    p->turned[t] = p->y[t] * turn;
  for (size_t i = p->first; i < p->first + p->count; i++)
    p->cross[i] = dot(column(p, i), p->turned, p->frames);
  return substitute(p);
}

/* On a grid that cannot miss the main lobe, and then by golden section. */
double si_best_frequency(double (*cost)(void *context, double frequency), void *context,
                         double frames, double guess, double reach) {
  const double spacing = 0.25 / frames;
  double best = guess, least = INFINITY;
  for (int side = (int)ceil(reach / spacing), i = -side; i <= side; i++) {
    const double left = cost(context, guess + i * spacing);
    best = left < least ? guess + i * spacing : best;
    least = fmin(left, least);
  }
  double near = best - spacing, far = best + spacing;
  best = far + GOLDEN * (near - far);
  least = cost(context, best);
  for (int i = 0; i < SECTIONS; i++) {
    const double trial = near + GOLDEN * (far - near), left = cost(context, trial);
    if (left < least) {
      near = best;
      best = trial;
      least = left;
    } else {
      far = near;
      near = trial;
    }
  }
  return best;
}

/* Bursts have given theirs from more frames than these, and a chirp has none to give. */
static double best_frequency(problem *p, const sysident_link *link, double reach) {
  return link->has_bursts || link->is_chirp
             ? link->frequency
             : si_best_frequency(residual_at, p, (double)p->frames, link->frequency, reach);
}

typedef struct {
  size_t first, count;
  double cost;
} window;

/* Among those that start where the factor does, and have at least `fewest` lags. */
static window best_end(problem *p, size_t fewest) {
  const double n = (double)p->frames;
  window best = {p->first, p->count, INFINITY};
  double left = p->energy;
  substitute(p);
  for (size_t k = 1; k <= p->count; k++) {
    left -= si_norm(p->solved[k - 1]);
    const double cost =
        n * log(fmax(left, ROUNDING * p->energy)) + p->tap_cost * (double)k * n / (n - (double)k);
    if (k >= fewest && cost < best.cost)
      best = (window){p->first, k, cost};
  }
  return best;
}

/* The factor is that of all the lags. With `taps`, no window is longer. */
static window best_window(problem *p, size_t peak, size_t taps) {
  window best = best_end(p, peak + 1);
  const size_t end = (size_t)si_earlier((int64_t)(best.count + SPARE_LAGS), (int64_t)p->width);
  const size_t most = taps ? taps : p->width;
  best.cost = INFINITY;
  for (size_t before = 0; before <= peak && before < most; before += 1 + before / FINE_STARTS) {
    const size_t first = peak - before;
    factorise(p, first, end - first < most ? end - first : most);
    const window next = best_end(p, before + 1);
    best = next.cost < best.cost ? next : best;
  }
  return best;
}

/* Leaves the residual in `turned`. */
static void solve(problem *p, double complex *response) {
  for (size_t i = p->count; i-- > 0;) {
    response[i] = p->solved[i];
    for (size_t j = i + 1; j < p->count; j++)
      response[i] -= conj(p->factor[j * p->width + i]) * response[j];
    response[i] /= creal(p->factor[i * p->width + i]);
    for (size_t t = 0; t < p->frames; t++)
      p->turned[t] -= response[i] * column(p, p->first + i)[t];
  }
}

/* The factor by which chance explains more of a residual that has the input's own spectrum. */
static double shared_colour(const problem *p) {
  const double complex *x = column(p, p->first), *e = p->turned;
  const size_t n = p->frames;
  double sum = 0;
  for (size_t d = 1; d <= COLOUR_LAGS && d < n / 2; d++)
    sum += 2 * creal(dot(x, x + d, n - d) * conj(dot(e, e + d, n - d)));
  return fmax(1, 1 + sum / creal(dot(x, x, n) * dot(e, e, n)));
}

/* The same for a residual that is loud where the input is, as when bursts meet other bursts. */
static double shared_envelope(const problem *p) {
  const double complex *x = column(p, p->first), *e = p->turned;
  const size_t n = p->frames;
  double sum = 0;
  for (size_t t = 0; t < n; t++)
    sum += si_norm(x[t]) * si_norm(e[t]);
  return fmax(1, (double)n * sum / creal(dot(x, x, n) * dot(e, e, n)));
}

/* Spare taps go on both sides, but start at lag 0 if they can, and not before it without need. */
static void widen(problem *p, const si_survey *survey, sysident_link *link) {
  const size_t taps = survey->taps;
  const int64_t spare = (int64_t)(taps - link->taps);
  link->lag -= !link->is_equaliser && link->lag >= 0 && link->lag <= spare ? link->lag : spare / 2;
  link->taps = taps;
  const int64_t from = link->lag - survey->peak + (int64_t)survey->before,
                first = si_later(from, 0);
  factorise(p, (size_t)first,
            (size_t)(si_earlier(from + (int64_t)taps, (int64_t)p->width) - first));
  link->frequency = best_frequency(p, link, 0);
}

/* In a chirp, spare lags can stand in for any error of the frequency. So all the lags together move
 * it only if that clearly fits better. Leaves their factor. */
static void find_frequency(problem *p, const si_survey *survey, sysident_link *link) {
  if (survey->is_first) {
    factorise(p, survey->before, 1);
    link->frequency = best_frequency(p, link, 0);
  }
  factorise(p, 0, p->width);
  const double other = best_frequency(p, link, survey->reach);
  const double spare = (double)(p->frames - p->width), before = residual_at(p, link->frequency);
  if (spare * log(before / fmax(residual_at(p, other), ROUNDING * p->energy)) > CHANCE_GAIN)
    link->frequency = other;
}

/* Chooses the lags, and solves for them. Returns S. */
static double fit_window(problem *p, si_survey *survey, sysident_link *link) {
  factorise(p, 0, p->width);
  const window best = best_window(p, survey->before, survey->taps);
  factorise(p, best.first, best.count);
  link->frequency = best_frequency(p, link, 0);
  const double left = fmax(residual_at(p, link->frequency), ROUNDING * p->energy);
  solve(p, survey->response);
  return left;
}

static void fit(problem *p, si_survey *survey, sysident_link *link) {
  const double n = (double)p->frames, input = creal(p->gram[survey->before * (p->width + 1)]);
  p->ridge = ROUNDING * input;
  find_frequency(p, survey, link);
  const double noise = residual_at(p, link->frequency) / (n - (double)p->width);
  p->ridge = fmax(p->ridge, noise * input / p->energy);
  double left = fit_window(p, survey, link);
  if (link->has_bursts) { /* the gaps understate what a response misses */
    p->tap_cost *= shared_envelope(p);
    left = fit_window(p, survey, link);
  }
  survey->evidence = n * log(p->energy / left) / (shared_colour(p) * shared_envelope(p)) -
                     CHANCE_GAIN * (double)p->count;
  link->lag = survey->peak - (int64_t)(survey->before - p->first);
  link->taps = p->count;
  if (survey->taps)
    widen(p, survey, link);
  link->ridge = p->ridge * (double)link->taps; /* which share the gain */
}

sysident_status si_survey_run(si_survey *survey, sysident_link *link, sysident_error *error) {
  problem p = {.frames = survey->frames, .width = survey->width, .tap_cost = SI_TAP_COST};
  void *memory = NULL;
  const sysident_status status = si_arena_build(place, &p, &memory, error);
  if (status)
    return status;
  const int64_t last_lag = survey->peak + (int64_t)(p.width - 1 - survey->before);
  for (size_t t = 0; t < p.width - 1 + p.frames; t++)
    p.x[t] = si_link_input(link, survey->start - last_lag + (int64_t)t);
  for (size_t t = 0; t < p.frames; t++)
    p.y[t] = si_link_output(link, survey->start + (int64_t)t);
  p.energy = creal(dot(p.y, p.y, p.frames));
  fill_gram(&p);
  survey->evidence = 0;
  if (p.energy > 0 && creal(p.gram[survey->before * (p.width + 1)]) > 0)
    fit(&p, survey, link);
  free(memory);
  return SYSIDENT_OK;
}
