#include "prune/pruner.h"

#include "prune/selection.h"
#include "prune/subset.h"

#include <float.h>
#include <string.h>

#define REVIEWS_PER_MEMORY 8.0
/* Reviews are rationed. A sweep costs about as much as a frame of the dense estimator, and is paid
 * for with this many. So reviews take a fraction of its time, whatever the signals do. */
#define FRAMES_PER_SWEEP 3.0
/* Reviews that may be had on credit, after an alarm or while the errors are raised. */
#define CREDIT 4.0
#define RAISED_VARIANCE 1.5
#define REVIEWS_PER_MEMORY_ON_CREDIT 3.0
/* Below this many terms a review takes microseconds, and following a short memory matters more. */
#define FEWEST_RATIONED_TERMS 32.0
/* Early on the evidence grows too fast to ration: by at most this share between reviews. */
#define LARGEST_GROWTH 0.5
/* The first review waits for this many frames a term, and for some to show the noise. */
#define FIRST_FRAMES_PER_TERM 1.25
#define FEWEST_NOISE_FRAMES 8.0
/* Frames over which the shrinkage is averaged. */
#define SHRINKAGE_FRAMES 64.0
/* Twice the log likelihood ratio of the dense predictions over the pruned ones. If the pruned model
 * is right, it reaches this with a probability of exp(-12). */
#define ALARMING_DEFICIT 24.0
/* Errors below the root of this share of the target's size are rounding, and are not compared. */
#define ROUNDING_SHARE 1e-16

typedef struct {
  si_support support;
  si_subset subset;
  bool pruned;        /* false: the dense model stands in */
  double own_error;   /* sums of squares since the last housekeeping: the subset's errors, */
  double dense_error; /* the dense estimator's */
  double output;      /* and the target itself */
  double deficit;     /* see ALARMING_DEFICIT */
} target_state;

struct si_pruner {
  const si_shape *shape;
  const si_rules *rules;
  const si_kernels *kernels;
  si_evidence evidence;
  si_selector selector;
  target_state *targets; /* [m] */
  double *coefficients;  /* [m][padded] */
  double *variances;     /* [m] */
  double *diagonal;      /* [n] */
  /* Time counts the frames that were learnt from. */
  double age;
  double housekept_at;
  double reviewed_at;
  double review_cost; /* frames */
  double paid_at;     /* when the reviews so far will have been paid for */
  double trust;       /* the discount on the frames before the last review */
  bool alarmed;
  double shrinkage;     /* the recent mean of 1 / (1 + x'Px) */
  double shrinkage_sum; /* since the last housekeeping */
};

unsigned si_pruner_longest_epoch(unsigned terms, double memory) {
  unsigned epoch = SI_BLOCK;
  while (terms < FEWEST_RATIONED_TERMS && epoch > SI_TILE && epoch * REVIEWS_PER_MEMORY > memory)
    epoch /= 2;
  return epoch;
}

si_pruner *si_pruner_place(const si_shape *shape, const si_rules *rules, const si_kernels *kernels,
                           si_arena *arena) {
  si_pruner *pruner = si_arena_take(arena, 1, sizeof(si_pruner));
  si_pruner placed = {.shape = shape, .rules = rules, .kernels = kernels};
  si_evidence_place(&placed.evidence, shape, kernels, arena);
  si_selector_place(&placed.selector, shape, kernels, arena);
  placed.coefficients =
      si_arena_take(arena, (size_t)shape->targets * shape->padded, sizeof(double));
  placed.variances = si_arena_take(arena, shape->targets, sizeof(double));
  placed.diagonal = si_arena_take(arena, shape->terms, sizeof(double));
  placed.targets = si_arena_take(arena, shape->targets, sizeof(target_state));
  for (unsigned o = 0; o < shape->targets; o++) {
    target_state target = {0};
    si_support_place(&target.support, shape, arena);
    si_subset_place(&target.subset, shape, kernels, arena);
    if (pruner)
      placed.targets[o] = target;
  }
  if (pruner)
    *pruner = placed;
  return pruner;
}

static void publish(si_pruner *pruner, size_t target, const double *dense) {
  const size_t padded = pruner->shape->padded;
  double *h = pruner->coefficients + target * padded;
  if (pruner->targets[target].pruned)
    si_subset_scatter(&pruner->targets[target].subset, h);
  else
    memcpy(h, dense + target * padded, padded * sizeof(double));
}

void si_pruner_reset(si_pruner *pruner, const double *dense) {
  si_evidence_reset(&pruner->evidence);
  for (unsigned o = 0; o < pruner->shape->targets; o++) {
    target_state *target = &pruner->targets[o];
    si_support_reset(&target->support, pruner->shape);
    target->pruned = false;
    target->own_error = target->dense_error = target->output = 0;
    publish(pruner, o, dense);
  }
  pruner->age = pruner->housekept_at = pruner->reviewed_at = 0;
  pruner->review_cost = pruner->paid_at = 0;
  pruner->trust = 0;
  pruner->alarmed = false;
  pruner->shrinkage = pruner->shrinkage_sum = 0;
}

const double *si_pruner_coefficients(const si_pruner *pruner) {
  return pruner->coefficients;
}

/* The dense estimator takes its errors to be 1 + x'Px times the noise. Where forgetting is what
 * keeps x'Px up, they are only 1 + ln(1 + x'Px) / 2 times, so a memory not far above n makes it
 * understate the noise. Its own standard errors bear that, and a small fit's do not. */
static double noise_correction(const si_pruner *pruner) {
  const double steady = si_greater(pow(pruner->rules->lambda, pruner->shape->terms), DBL_EPSILON);
  const double shrinkage = si_greater(pruner->shrinkage, steady);
  return 1 / (shrinkage * (1 - log(shrinkage) / 2));
}

const double *si_pruner_variances(si_pruner *pruner, size_t target, const si_covariance *p,
                                  const double *dense) {
  if (!pruner->targets[target].pruned)
    return dense;
  si_subset_variances(&pruner->targets[target].subset, p->decay * noise_correction(pruner),
                      pruner->diagonal);
  return pruner->diagonal;
}

/* Between reviews */

/* Returns the frame's cost in the unit of the true P. */
static double note_frame(si_pruner *pruner, const si_journal *journal, size_t frame) {
  pruner->shrinkage_sum += journal->cost[frame] / (journal->cost[frame] + journal->spread[frame]);
  return journal->cost[frame] / journal->decay[frame];
}

void si_pruner_learn_block(si_pruner *pruner, si_block block, const si_journal *journal,
                           const double *dense, double *errors) {
  const si_kernels *kernels = pruner->kernels;
  const size_t first = journal->count - block.count;
  double costs[SI_BLOCK];
  for (size_t k = 0; k < block.count; k++)
    costs[k] = note_frame(pruner, journal, first + k);
  for (size_t o = 0; o < pruner->shape->targets; o++) {
    target_state *target = &pruner->targets[o];
    if (target->pruned) {
      double *own = errors + o * SI_JOURNAL_STRIDE;
      target->dense_error += kernels->energy(own, block.count);
      target->pruned =
          si_subset_learn_block(&target->subset, block, costs, pruner->rules->lambda, own);
      target->own_error += kernels->energy(own, block.count);
      target->output += kernels->energy(block.base + pruner->shape->target_at[o], block.count);
    }
    publish(pruner, o, dense);
  }
  pruner->age += block.count;
}

void si_pruner_learn_row(si_pruner *pruner, const double *x, const double *y,
                         const si_journal *journal, const double *dense) {
  const size_t frame = journal->count - 1;
  const double cost = note_frame(pruner, journal, frame);
  for (size_t o = 0; o < pruner->shape->targets; o++) {
    target_state *target = &pruner->targets[o];
    if (target->pruned) {
      const double dense_error = journal->errors[o * SI_JOURNAL_STRIDE + frame];
      double own;
      target->pruned =
          si_subset_learn_row(&target->subset, x, y[o], cost, pruner->rules->lambda, &own);
      target->dense_error += dense_error * dense_error;
      target->own_error += own * own;
      target->output += y[o] * y[o];
    }
    publish(pruner, o, dense);
  }
  pruner->age++;
}

void si_pruner_preview(si_pruner *pruner, bool first, const double *x, const double *y, double cost,
                       double *errors) {
  for (size_t o = 0; o < pruner->shape->targets; o++)
    if (pruner->targets[o].pruned)
      si_subset_preview(&pruner->targets[o].subset, first, x, y[o], cost, pruner->rules->lambda,
                        &errors[o]);
}

/* Page's cumulative sum, on the frames since the last housekeeping. */
static bool falls_behind(target_state *target, double frames) {
  const double rounding = ROUNDING_SHARE * target->output;
  const double ratio = (target->own_error + rounding) / (target->dense_error + rounding);
  /* Without any error the ratio is NaN, and the deficit starts again. */
  target->deficit = si_greater(target->deficit + frames * log(ratio), 0);
  target->own_error = target->dense_error = target->output = 0;
  return target->deficit > ALARMING_DEFICIT;
}

/* Reviews */

/* Returns false if the system has changed. */
static bool review_target(si_pruner *pruner, unsigned o) {
  target_state *target = &pruner->targets[o];
  si_selector *selector = &pruner->selector;
  target->pruned =
      si_select(selector, &pruner->evidence, o, &target->support) < pruner->shape->terms;
  const bool steady = si_fit_support(selector, &pruner->evidence, o, &target->support);
  if (target->pruned)
    si_subset_load(&target->subset, &selector->tableau, o);
  memset(pruner->coefficients + (size_t)o * pruner->shape->padded, 0,
         pruner->shape->padded * sizeof(double));
  target->deficit = 0;
  return steady;
}

static void review(si_pruner *pruner, si_covariance *p, const double *dense) {
  const si_shape *shape = pruner->shape;
  si_tableau *tableau = &pruner->selector.tableau;
  const si_dense_fit fit = {
      .coefficients = dense,
      .variances = pruner->variances,
      .retention = pow(pruner->rules->lambda, pruner->age - pruner->reviewed_at),
      .trust = pruner->trust,
  };
  tableau->sweeps = 0;
  si_covariance_copy(p, &tableau->stored);
  const bool invertible = si_evidence_gather(&pruner->evidence, tableau, &fit);
  bool steady = true;
  for (unsigned o = 0; o < shape->targets; o++) {
    if (invertible)
      steady &= review_target(pruner, o);
    else
      pruner->targets[o].pruned = false;
  }
  const double size = si_lesser(shape->terms / FEWEST_RATIONED_TERMS, 1);
  pruner->review_cost = size * size * size * FRAMES_PER_SWEEP * tableau->sweeps;
  pruner->paid_at = si_lesser(si_greater(pruner->paid_at, pruner->age),
                              pruner->age + CREDIT * pruner->review_cost) +
                    pruner->review_cost;
  pruner->reviewed_at = pruner->age;
  pruner->trust = !invertible ? 0 : steady ? 1 : SI_TRUST_AFTER_CHANGE;
  pruner->alarmed = !steady;
}

static bool errors_are_raised(const si_pruner *pruner) {
  for (size_t o = 0; o < pruner->shape->targets; o++)
    if (pruner->variances[o] > RAISED_VARIANCE * pruner->evidence.target[o].long_variance)
      return true;
  return false;
}

static bool review_is_due(const si_pruner *pruner, const si_noise *noise) {
  if (pruner->age < FIRST_FRAMES_PER_TERM * pruner->shape->terms ||
      noise->age < FEWEST_NOISE_FRAMES)
    return false;
  const double waited = pruner->age - pruner->reviewed_at;
  const double memory = si_lesser(1 / (1 - pruner->rules->lambda), pruner->age);
  const double debt = pruner->paid_at - pruner->age;
  if (waited > LARGEST_GROWTH * pruner->reviewed_at)
    return true;
  if (debt <= 0 && waited * REVIEWS_PER_MEMORY > memory)
    return true;
  if (debt > CREDIT * pruner->review_cost || waited == 0)
    return false;
  return pruner->alarmed ||
         (waited * REVIEWS_PER_MEMORY_ON_CREDIT > memory && errors_are_raised(pruner));
}

void si_pruner_keep_house(si_pruner *pruner, si_covariance *p, const si_noise *noise,
                          const double *dense, double discount) {
  const double frames = pruner->age - pruner->housekept_at;
  pruner->housekept_at = pruner->age;
  pruner->trust *= discount;
  pruner->shrinkage =
      (SHRINKAGE_FRAMES * pruner->shrinkage + pruner->shrinkage_sum) / (SHRINKAGE_FRAMES + frames);
  pruner->shrinkage_sum = 0;
  const double unit = p->decay * noise_correction(pruner);
  for (unsigned o = 0; o < pruner->shape->targets; o++) {
    target_state *target = &pruner->targets[o];
    pruner->variances[o] = unit * si_noise_variance_factor(noise, NULL, o);
    if (!target->pruned)
      continue;
    si_subset_discount(&target->subset, discount);
    target->pruned = !falls_behind(target, frames);
    pruner->alarmed |= !target->pruned;
  }
  if (review_is_due(pruner, noise))
    review(pruner, p, dense);
  for (unsigned o = 0; o < pruner->shape->targets; o++)
    publish(pruner, o, dense);
}
