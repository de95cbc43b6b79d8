/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Identifies y = H x from a stream, as one linear model or as several that take turns.
 *
 *   sysident_settings settings = sysident_default_settings();
 *   settings.layout.channels = 2;              // channel 0 is the input, channel 1 the output
 *   settings.layout.taps = 128;
 *   sysident *ident;
 *   sysident_error error;
 *   if (sysident_create(&settings, &ident, &error) != SYSIDENT_OK)
 *     return fail(error.message);
 *   sysident_process(ident, frames, count, residual);
 *   const double *response = sysident_read_model(ident)->coefficients;
 *   sysident_destroy(ident);
 *
 * Each setting means what the element property of the same name does.
 *
 * Later releases put new fields in the `reserved` room of these structs, so it must be zero. Start
 * from sysident_default_settings(), or from an initialiser. */
#pragma once

#include "sysident-base.h"

#define SYSIDENT_MAX_REGRESSORS 4096 /* of the exact engine */
#define SYSIDENT_MAX_LONG_REGRESSORS (1 << 20)
#define SYSIDENT_MAX_LONG_INPUTS 16
#define SYSIDENT_MAX_CHANNELS 8192
#define SYSIDENT_MAX_DELAY (1 << 24)
#define SYSIDENT_MAX_MODES 32
/* A model with more regressors is read without its covariance. */
#define SYSIDENT_MAX_COVARIANCE_REGRESSORS 256
/* Targets times regressors. A larger model has no noise model, gains or time constants. */
#define SYSIDENT_MAX_PLANT_COEFFICIENTS 128
#define SYSIDENT_NOISE_LAGS 8
/* The last band ends at half the rate, and the first takes all below the second. */
#define SYSIDENT_COHERENCE_BANDS 60
#define SYSIDENT_BANDS_PER_OCTAVE 6

/* gamma_bar: sqrt(5) times the estimated noise deviation. */
#define SYSIDENT_GAMMA_AUTO (-1.0)

typedef struct sysident sysident;

typedef struct {
  const unsigned *index; /* from 0 */
  unsigned count;
} sysident_channels;

/* How the regressor x and the targets y are made from a frame. x holds, in this order: the states;
 * u(t - delay) ... u(t - delay - taps + 1) for each input; y(t - 1) ... y(t - feedback) for each
 * output; the constant. With states s, the targets at frame t are (s(t), y(t - 1)) and the
 * regressor is s(t - 1) followed by the usual terms of frame t - 1.
 *
 * If it is complex, values 2k and 2k + 1 of a frame are the I and Q of signal k. The channel lists,
 * the regressors and the targets then count signals, and each target's output is a pair. */
typedef struct {
  unsigned channels;         /* values in a frame */
  sysident_channels inputs;  /* empty: every channel that is not an output or a state */
  sysident_channels outputs; /* empty: the last channel that is not an input or a state */
  sysident_channels states;
  unsigned taps;
  unsigned delay;
  unsigned feedback;
  bool intercept;
  bool is_complex;       /* the property `complex` */
  unsigned target_delay; /* the targets at frame t are y(t - target_delay) */
  uint64_t reserved[8];
} sysident_layout;

/* The settings that may change in mid-stream. */
typedef struct {
  double lambda;    /* forgetting factor in (0, 1]; 0: chosen from the data */
  double eta;       /* above 0: weight 1 / (|e| + eta) */
  double epsilon;   /* above 0: S-RLS with this discard threshold */
  double beta;      /* above 0: l0-RLS with this sharpness */
  double penalty;   /* weight of the l0 term */
  double gamma_bar; /* above 0: update only when |e| exceeds it; or SYSIDENT_GAMMA_AUTO */
  unsigned rate;    /* frames a second, for the default memory; 0 if unknown */
  bool adapt;       /* false freezes the model */
  double period;    /* seconds between frames, for the time constants; 0: 1 / rate, or else 1 */
  uint64_t reserved[7];
} sysident_tuning;

typedef enum {
  SYSIDENT_SELECTION_LIKELIHOOD,
  SYSIDENT_SELECTION_RELATIVE_ERROR,
} sysident_selection;

typedef struct {
  bool enabled;       /* false: one model, and the other fields are not read */
  unsigned modes;     /* 0: find the count */
  unsigned max_modes; /* most that are found */
  sysident_selection selection;
  uint32_t seed; /* for the random start of the relative-error rule */
  uint64_t reserved[4];
} sysident_switching;

typedef enum {
  SYSIDENT_OUTPUT_RESIDUAL,   /* a priori y - H x; one value per target */
  SYSIDENT_OUTPUT_PREDICTION, /* a priori H x; one value per target */
  SYSIDENT_OUTPUT_MODE,       /* switching only: one value, the mode's index or -1 */
  SYSIDENT_OUTPUT_SIMULATION, /* the model's free run from the inputs; one value per target */
} sysident_output;

typedef enum {
  SYSIDENT_ENGINE_AUTO,  /* long above 1024 regressors, where the other settings allow it */
  SYSIDENT_ENGINE_EXACT, /* the O(n^2) recursion */
  SYSIDENT_ENGINE_LONG,  /* conjugate gradients, for taps alone */
} sysident_engine;

/* Where the noise of a model with inputs is taken to enter. */
typedef enum {
  SYSIDENT_NOISE_AUTO,  /* found from the data, if there is feedback and the weights are the default
                         */
  SYSIDENT_NOISE_NONE,  /* in the equation (ARX) */
  SYSIDENT_NOISE_WHITE, /* on the output (output error) */
  SYSIDENT_NOISE_COLOURED, /* on the output, as an autoregression (Box-Jenkins) */
} sysident_noise_model;

typedef struct {
  const void *data;
  size_t size;
} sysident_bytes;

/* A model, as read from an identifier or given to one as its start. sysident-fields.h lists its
 * fields for programs that store or show them all.
 *
 * In a start, all but the sizes and the coefficients may be zero. Learning goes on from the best
 * that can be used: `state`, else `covariance`, else `std_errors` with `noise`. A state cannot be
 * used if it is damaged, of another release or other structural settings, or if the arrays from
 * `coefficients` to `transition` have been changed since it was read. */
typedef struct {
  unsigned modes; /* 1 without switching */
  unsigned targets;
  unsigned regressors;
  const double *coefficients;    /* [mode][target][regressor] */
  const double *std_errors;      /* [mode][target][regressor]; 0 while nothing is known */
  const double *noise;           /* [mode][target]: deviation of the residual, outliers left out */
  const double *occupancy;       /* switching only, [mode]: share of frames */
  const double *transition;      /* switching only, [from][to]: rows sum to 1 */
  int mode;                      /* switching only: the latest frame's mode, or -1 */
  const sysident_layout *layout; /* gives the terms; not read in a start */
  const double *covariance;      /* [mode][regressor][regressor]: P; see sysident_read_state() */
  sysident_bytes state;          /* opaque: all that is needed to go on exactly */
  /* Without switching only; none is read in a start. */
  double memory;              /* in effect, in frames; 0 for all of them */
  const bool *residual_white; /* [target]: the residual passes a test of whiteness */
  const bool
      *undetermined; /* [regressor]: the data do not pin it down; NULL if there is no such term */
  double sample_period; /* seconds */
  /* [target][SYSIDENT_NOISE_LAGS]: predicts y less its free run from its own past. NULL without a
   * noise model. It is read in a start. */
  const double *noise_coefficients;
  /* [target][SYSIDENT_COHERENCE_BANDS]: the share of the target that the model explains. Only from
   * the long engine. */
  const double *coherence;
  /* The rest are NULL without inputs and feedback, or with states. */
  const double *gain, *gain_errors; /* [target][input], in the steady state */
  const bool *gain_determined;      /* [target][input] */
  /* [target][targets x feedback], in seconds, slowest first. */
  const double *time_constants; /* negative for an unstable pole */
  const double *resonances;     /* the period of each pole's oscillation, or 0 */
  const double *simulation_fit; /* [target], in percent */
  /* One value each. */
  const bool *stable;
  const bool *integrating; /* the slowest pole cannot be told from 1 */
  const bool *closed_loop; /* the outputs were found to act on the inputs */
  const bool *at_rest;     /* the plant was found to have been so before the first frame */
  /* With a complex layout only; all are read in a start. `coefficients` and `covariance` are then
   * the real parts, at the carrier's phase in the next frame. `std_errors` holds for either part,
   * and `noise` is of the whole complex residual. */
  const double *coefficients_imag, *covariance_imag;
  const double *carrier_offset; /* one value, in Hz: the outputs lie this far above the inputs */
  uint64_t reserved[14];
} sysident_model;

typedef struct {
  sysident_layout layout;
  sysident_tuning tuning;
  sysident_switching switching;
  bool robust;
  bool prune;
  double initial_covariance;          /* above 0: P(0) is this times I; 0: no prior */
  const double *initial_coefficients; /* in the order of sysident_model; NULL: zeros. Imaginary
                                         parts may follow the real ones. */
  size_t initial_coefficient_count;
  const sysident_model *initial_model; /* in place of initial_coefficients; may be NULL */
  sysident_output output;
  sysident_isa isa;
  bool missing_as_nan; /* see sysident_process() */
  sysident_engine engine;
  sysident_noise_model noise_model;
  uint64_t reserved[15];
} sysident_settings;

/* Running counts of frames. */
typedef struct {
  uint64_t frames;
  uint64_t updates;  /* learnt from */
  uint64_t outliers; /* judged to be outliers */
  uint64_t skipped;  /* holding a value that is not a usable number */
  uint64_t changes;  /* not of frames, but of the changes of plant that were noticed */
  uint64_t reserved[7];
} sysident_counts;

typedef enum {
  SYSIDENT_TERM_STATE,
  SYSIDENT_TERM_INPUT,
  SYSIDENT_TERM_OUTPUT,
  SYSIDENT_TERM_CONSTANT,
} sysident_term_kind;

/* A regressor or a target: the value of `channel`, `lag` frames before the present one. */
typedef struct {
  sysident_term_kind kind;
  unsigned channel;
  unsigned lag;
} sysident_term;

/* All defaults. Only layout.channels must then be set. */
SYSIDENT_API sysident_settings sysident_default_settings(void);

/* Defaults for sysident_process_rows(): a static regression of `targets` on `regressors` values.
 * `channels` is room for regressors + targets indices, and must last until sysident_create(). */
SYSIDENT_API sysident_settings sysident_row_settings(unsigned regressors, unsigned targets,
                                                     unsigned *channels);

/* Copies all that it needs from the settings. On failure *ident is NULL. */
SYSIDENT_API sysident_status sysident_create(const sysident_settings *settings, sysident **ident,
                                             sysident_error *error);
SYSIDENT_API void sysident_destroy(sysident *ident);

/* Takes `count` interleaved frames and writes sysident_output_width() values for each to `out`,
 * which must not overlap them. However a stream is cut into calls, the model is the same to the
 * last bit, and `out` the same but for rounding. A carrier offset is followed from `out`, so with
 * one the model too differs by rounding. And a plant predicts a leap of its input better if the
 * frame after it, which shows that it was no glitch, comes in the same call.
 *
 * A frame has a prediction if all of its regressor has been seen, and a residual if its target is
 * finite too. With missing_as_nan, anything else is NaN. Without it, `out` is always finite:
 * missing history counts as zero, and the rest is 0. A frame with a value that is not finite has
 * the mode -1. */
SYSIDENT_API void sysident_process(sysident *ident, const double *frames, size_t count,
                                   double *out);

/* The same for ready-made regressors, rows[count][inputs] and targets[count][outputs]. */
SYSIDENT_API void sysident_process_rows(sysident *ident, const double *rows, const double *targets,
                                        size_t count, double *out);

/* Takes effect from the next frame. A tuning that is refused changes nothing. */
SYSIDENT_API sysident_status sysident_tune(sysident *ident, const sysident_tuning *tuning,
                                           sysident_error *error);

/* Says that the next frame does not follow the last one. Drops the history and keeps the model. */
SYSIDENT_API void sysident_interrupt(sysident *ident);

/* Fits a plant with a noise model in batch now, as is otherwise done from time to time. It is for
 * the end of a log, and does nothing to other models. */
SYSIDENT_API void sysident_refit(sysident *ident);

/* Forgets the model and returns to the start that the settings gave. The counts run on. */
SYSIDENT_API void sysident_reset(sysident *ident);

/* The model as it stands, with finite values only. It belongs to `ident` and lasts until the next
 * read. Reading changes what is learnt by rounding at most. */
SYSIDENT_API const sysident_model *sysident_read_model(sysident *ident);

/* The same at no more cost than a copy. A read makes the long engine solve for all frames so far;
 * this gives the model that it is filtering with, which is a block or two older. */
SYSIDENT_API const sysident_model *sysident_peek_model(sysident *ident);

/* A read with `covariance` and `state`. The state is written to `room`, and is left out if that
 * is smaller than sysident_state_size(), or if no usable frame has come yet. */
SYSIDENT_API const sysident_model *sysident_read_state(sysident *ident, void *room, size_t size);
SYSIDENT_API size_t sysident_state_size(sysident *ident);

/* Writes the model and its state to `bytes`, for any machine and any later release. Returns the
 * size that they take. If that is above `size`, as for (NULL, 0), nothing is written. */
SYSIDENT_API size_t sysident_save(sysident *ident, void *bytes, size_t size);

/* sysident_create(), with what sysident_save() wrote as the initial model. Bytes that are damaged,
 * or of another layout, are refused. The counts start at zero.
 *
 * An identifier that starts from a state finds out from its first frames whether they follow the
 * stored ones, repeat the last of them, or are another recording, and learns accordingly. What it
 * writes to `out` for those frames is as after sysident_interrupt(). */
SYSIDENT_API sysident_status sysident_load(const sysident_settings *settings, const void *bytes,
                                           size_t size, sysident **ident, sysident_error *error);

/* Before the first frame after such a start: says that it does follow the stored ones, so `out`
 * goes on without a break too. sysident_interrupt() says that it does not. */
SYSIDENT_API void sysident_continue(sysident *ident);

SYSIDENT_API sysident_counts sysident_read_counts(const sysident *ident);

/* The RMS of the residual and of the measured value, for each target, over the frames since the
 * previous call that had a residual; 0 if there were none. */
SYSIDENT_API void sysident_take_levels(sysident *ident, double *residual_rms, double *output_rms);

/* The number of frames that those levels would now cover. */
SYSIDENT_API uint64_t sysident_scored_frames(const sysident *ident, unsigned target);

/* Fails, and names the cause, if the frames so far held nothing to learn from. It never fails once
 * the identifier has been frozen. */
SYSIDENT_API sysident_status sysident_check_stream(sysident *ident, sysident_error *error);

/* The layout with its default channels filled in. It belongs to `ident`. */
SYSIDENT_API const sysident_layout *sysident_get_layout(const sysident *ident);

/* The engine that was chosen. */
SYSIDENT_API sysident_engine sysident_get_engine(const sysident *ident);

/* Values that processing writes for each frame. */
SYSIDENT_API unsigned sysident_output_width(const sysident *ident);

/* These four take a layout whose channel lists are filled in. */
SYSIDENT_API unsigned sysident_layout_regressors(const sysident_layout *layout);
SYSIDENT_API unsigned sysident_layout_targets(const sysident_layout *layout);
SYSIDENT_API sysident_term sysident_layout_regressor(const sysident_layout *layout, unsigned index);
SYSIDENT_API sysident_term sysident_layout_target(const sysident_layout *layout, unsigned index);

/* The channels that make one signal. */
static inline unsigned sysident_layout_parts(const sysident_layout *layout) {
  return layout->is_complex ? 2 : 1;
}

/* The number of targets that a layout will have, without creating an identifier. Its channel
 * lists may be empty. Fails as sysident_create() would for this layout. */
SYSIDENT_API sysident_status sysident_layout_check(const sysident_layout *layout, unsigned *targets,
                                                   sysident_error *error);

/* Writes the energy that a response has left from each tap on, in dB of all of it, and NaN once
 * that is lost in the noise. Returns the reverberation time in frames, or 0 if too little decay
 * shows. */
SYSIDENT_API double sysident_decay(const double *response, size_t taps, double *curve);
