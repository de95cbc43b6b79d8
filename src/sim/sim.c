/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "sim.h"

#include "util/random.h"

#include <stdlib.h>
#include <string.h>

enum {
  ORDER = 3, /* targets and regressors of equation 28 and of Table 5, and the latter's modes */
  ENTRIES = ORDER * ORDER,
  STATES = 2,
  FIR_TAPS = 32,
  SPARSE_TAPS = 15,
  SPARSE_ACTIVE = 5,
  OUTLIER_WINDOW = 1500, /* the length of the paper's runs */
  PILOT_FRAMES = 20000,  /* measures the switching plant's power to about 0.1 dB */
};

static const double usual_snr = 30;
static const double sparse_noise = 0.1;
static const double sparse_pole = 0.95;
static const double outlier_mean = 5;
static const double outlier_deviation = 10;
static const double fir_decay = 3; /* nepers from the first tap to the last */

const double si_sim_equation_28[ENTRIES] = {
    1.5847, 0.3944, -0.8044, -0.6355, 0.6342, -0.2397, -0.1957, -0.9011, -0.7516,
};
const double si_sim_table_5[ORDER * ENTRIES] = {
    -0.7901, -0.0458, -1.0834, -0.0458, -0.7544, 0.4504,  -2.8025, 0.0,     0.0,
    -0.5742, -0.3092, 0.6379,  -0.3092, 0.3868,  -2.3072, -1.5833, -1.0135, -1.0293,
    -0.6389, -0.1516, 0.9488,  -0.1516, -0.5814, 0.7786,  0.0005,  0.0,     0.0,
};
const double si_sim_table_5_transition[ENTRIES] = {
    0.2818, 0.2594, 0.4589, 0.2500, 0.2606, 0.4867, 0.2687, 0.2410, 0.4917,
};
/* The slides give only the length and the number of active taps; the values are ours. */
static const double spread_response[SPARSE_TAPS] = {
    0.24, 0, -0.23, 0, 0.5, 0, 0.2, 0, 0, 0, 0, 0, 0, 0, 0.2,
};

static const unsigned channel_numbers[] = {0, 1, 2, 3, 4, 5};

struct si_sim {
  si_sim_settings settings;
  sysident_layout layout;
  sysident_model model;
  si_random random;
  double deviation; /* of the noise on y */
  double noise[ENTRIES];
  double transition[ENTRIES];

  unsigned window_left;   /* frames left in this outlier window */
  unsigned outliers_left; /* and the outliers among them */

  double input;    /* the AR(1) process */
  double *history; /* [2 taps]: the delay line twice over, so that a window never wraps */
  unsigned newest;

  double state[STATES];
  int label; /* of the step that led to `state` */

  double coefficients[];
};

static double dot(const double *a, const double *b, unsigned count) {
  double sum = 0;
  for (unsigned i = 0; i < count; i++)
    sum += a[i] * b[i];
  return sum;
}

static sysident_channels channel_range(unsigned first, unsigned count) {
  return (sysident_channels){channel_numbers + first, count};
}

static bool draw_outlier(si_sim *sim) {
  if (sim->window_left == 0) {
    sim->window_left = OUTLIER_WINDOW;
    sim->outliers_left = (unsigned)lround(sim->settings.outlier_share * OUTLIER_WINDOW);
  }
  const bool outlier = si_random_below(&sim->random, sim->window_left--) < sim->outliers_left;
  sim->outliers_left -= outlier;
  return outlier;
}

/* Adds noise, and perhaps a gross error, to y. Returns the frame's label. */
static int disturb(si_sim *sim, double *y, unsigned count) {
  const bool outlier = draw_outlier(sim);
  for (unsigned i = 0; i < count; i++) {
    y[i] += sim->deviation * si_random_normal(&sim->random);
    if (outlier)
      y[i] += outlier_mean + outlier_deviation * si_random_normal(&sim->random);
  }
  return outlier ? SI_SIM_OUTLIER : sim->model.mode;
}

static int step_filter(si_sim *sim, double *frame) {
  const unsigned taps = sim->layout.taps;
  const double pole = sim->settings.pole;
  sim->input = pole * sim->input + sqrt(1 - pole * pole) * si_random_normal(&sim->random);
  sim->newest = (sim->newest ? sim->newest : taps) - 1;
  sim->history[sim->newest] = sim->history[sim->newest + taps] = sim->input;
  if (sim->settings.drift > 0)
    for (unsigned i = 0; i < taps; i++)
      if (sim->coefficients[i] != 0)
        sim->coefficients[i] += sim->settings.drift * si_random_normal(&sim->random);
  frame[0] = sim->input;
  frame[1] = dot(sim->coefficients, sim->history + sim->newest, taps);
  return disturb(sim, frame + 1, 1);
}

static int step_static(si_sim *sim, double *frame) {
  for (size_t i = 0; i < ORDER; i++)
    frame[i] = si_random_normal(&sim->random);
  for (size_t i = 0; i < ORDER; i++)
    frame[ORDER + i] = dot(sim->coefficients + i * ORDER, frame, ORDER);
  return disturb(sim, frame + ORDER, ORDER);
}

static int draw_next_mode(si_sim *sim) {
  const double *row = sim->transition + (size_t)sim->model.mode * ORDER;
  const double draw = si_random_uniform(&sim->random);
  return (draw > row[0]) + (draw > row[0] + row[1]);
}

static int step_switching(si_sim *sim, double *frame) {
  sim->model.mode = draw_next_mode(sim);
  const double *matrix = sim->coefficients + (size_t)sim->model.mode * ENTRIES;
  memcpy(frame, sim->state, sizeof sim->state);
  frame[STATES] = si_random_normal(&sim->random);
  for (size_t i = 0; i < STATES; i++)
    sim->state[i] = dot(matrix + i * ORDER, frame, ORDER);
  frame[ORDER] = dot(matrix + (size_t)STATES * ORDER, frame, ORDER);
  const int label = sim->label;
  sim->label = disturb(sim, frame + ORDER, 1);
  return label;
}

static void draw_decaying_response(si_sim *sim) {
  const unsigned taps = sim->layout.taps;
  double *response = sim->coefficients;
  for (unsigned i = 0; i < taps; i++)
    response[i] = si_random_normal(&sim->random) * exp(-fir_decay * i / taps);
  const double norm = sqrt(dot(response, response, taps));
  for (unsigned i = 0; i < taps; i++)
    response[i] /= norm;
}

/* Active taps lie between 0.2 and 0.7 in size, like those of the fixed response. */
static void draw_sparse_response(si_sim *sim) {
  const unsigned taps = sim->layout.taps;
  unsigned wanted = sim->settings.active;
  if (taps == SPARSE_TAPS && wanted == SPARSE_ACTIVE) {
    memcpy(sim->coefficients, spread_response, sizeof spread_response);
    return;
  }
  for (unsigned i = 0; i < taps; i++) {
    if (si_random_below(&sim->random, taps - i) >= wanted)
      continue;
    const double draw = si_random_uniform(&sim->random) - 0.5;
    sim->coefficients[i] = draw + copysign(0.2, draw);
    wanted--;
  }
}

/* Each start function fills in its plant and returns the mean square of the clean y. */
static double start_filter(si_sim *sim) {
  const unsigned taps = sim->settings.taps;
  sim->layout = (sysident_layout){
      .channels = 2, .inputs = channel_range(0, 1), .outputs = channel_range(1, 1), .taps = taps};
  sim->history = sim->coefficients + taps;
  if (!sim->settings.coefficients)
    (sim->settings.plant == SI_PLANT_FIR ? draw_decaying_response : draw_sparse_response)(sim);
  sim->input = si_random_normal(&sim->random);

  /* The sum of h[i] h[j] pole^|i - j|. */
  double power = 0;
  double earlier = 0;
  for (unsigned i = 0; i < taps; i++) {
    power += sim->coefficients[i] * (sim->coefficients[i] + 2 * earlier);
    earlier = sim->settings.pole * (earlier + sim->coefficients[i]);
  }
  return power;
}

static double start_static(si_sim *sim) {
  sim->layout = (sysident_layout){.channels = 2 * ORDER,
                                  .inputs = channel_range(0, ORDER),
                                  .outputs = channel_range(ORDER, ORDER),
                                  .taps = 1};
  if (!sim->settings.coefficients)
    memcpy(sim->coefficients, si_sim_equation_28, sizeof si_sim_equation_28);
  return dot(sim->coefficients, sim->coefficients, ENTRIES) / ORDER;
}

static double measure_switching_power(si_sim *sim) {
  const double outlier_share = sim->settings.outlier_share;
  sim->settings.outlier_share = 0;
  double energy = 0;
  for (int t = 0; t < PILOT_FRAMES; t++) {
    double frame[ORDER + 1];
    step_switching(sim, frame);
    energy += frame[ORDER] * frame[ORDER];
  }
  sim->settings.outlier_share = outlier_share;
  sim->window_left = 0;
  memset(sim->state, 0, sizeof sim->state);
  return energy / PILOT_FRAMES;
}

static double start_switching(si_sim *sim) {
  sim->layout = (sysident_layout){.channels = ORDER + 1,
                                  .states = channel_range(0, STATES),
                                  .inputs = channel_range(STATES, 1),
                                  .outputs = channel_range(ORDER, 1),
                                  .taps = 1};
  if (!sim->settings.coefficients)
    memcpy(sim->coefficients, si_sim_table_5, sizeof si_sim_table_5);
  /* The printed rows sum to 1 only within 0.003. */
  const double *given =
      sim->settings.transition ? sim->settings.transition : si_sim_table_5_transition;
  for (size_t i = 0; i < ENTRIES; i++) {
    const double *row = given + i / ORDER * ORDER;
    sim->transition[i] = given[i] / (row[0] + row[1] + row[2]);
  }
  sim->model.transition = sim->transition;
  return measure_switching_power(sim);
}

static const struct {
  double (*start)(si_sim *sim);
  int (*step)(si_sim *sim, double *frame);
} plants[] = {
    [SI_PLANT_FIR] = {start_filter, step_filter},
    [SI_PLANT_SPARSE] = {start_filter, step_filter},
    [SI_PLANT_OUTLIERS] = {start_static, step_static},
    [SI_PLANT_JMLS] = {start_switching, step_switching},
};

static void set_noise(si_sim *sim, double power) {
  const double snr = sim->settings.snr;
  if (isnan(snr) && sim->settings.plant == SI_PLANT_SPARSE)
    sim->deviation = sparse_noise;
  else
    sim->deviation = sqrt(power * pow(10, -(isnan(snr) ? usual_snr : snr) / 10));
  for (unsigned i = 0; i < sim->model.modes * sim->model.targets; i++)
    sim->noise[i] = i % sim->model.targets < sim->layout.states.count ? 0 : sim->deviation;
}

si_sim_settings si_sim_defaults(si_plant plant, uint64_t seed) {
  const bool sparse = plant == SI_PLANT_SPARSE;
  return (si_sim_settings){
      .plant = plant,
      .seed = seed,
      .snr = SI_SIM_USUAL_SNR,
      .outlier_share = plant == SI_PLANT_OUTLIERS ? 1.0 / 3 : 0,
      .taps = sparse ? SPARSE_TAPS : FIR_TAPS,
      .active = SPARSE_ACTIVE,
      .pole = sparse ? sparse_pole : 0,
  };
}

si_sim *si_sim_create(const si_sim_settings *settings) {
  const bool filter = plants[settings->plant].step == step_filter;
  const sysident_model shape = {.modes = settings->plant == SI_PLANT_JMLS ? ORDER : 1,
                                .targets = filter ? 1 : ORDER,
                                .regressors = filter ? settings->taps : ORDER};
  const size_t count = (size_t)shape.modes * shape.targets * shape.regressors;
  si_sim *sim = calloc(1, sizeof *sim + 3 * count * sizeof(double));
  if (!sim)
    return NULL;
  sim->settings = *settings;
  sim->random.state = settings->seed;
  sim->model = shape;
  sim->model.coefficients = sim->coefficients;
  sim->model.noise = sim->noise;
  if (settings->coefficients)
    memcpy(sim->coefficients, settings->coefficients, count * sizeof(double));
  set_noise(sim, plants[settings->plant].start(sim));
  return sim;
}

void si_sim_destroy(si_sim *sim) {
  free(sim);
}

void si_sim_generate(si_sim *sim, double *frames, size_t count, int *labels) {
  for (size_t t = 0; t < count; t++) {
    const int label = plants[sim->settings.plant].step(sim, frames + t * sim->layout.channels);
    if (labels)
      labels[t] = label;
  }
}

const sysident_layout *si_sim_layout(const si_sim *sim) {
  return &sim->layout;
}

const sysident_model *si_sim_model(const si_sim *sim) {
  return &sim->model;
}
