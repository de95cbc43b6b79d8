/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* `prune`: least squares on the terms that matter, with the others at exactly zero.
 *
 * It wraps the dense learner, which runs as it always does. Now and then (schedule.h) a selection
 * reads its state (normal-equations.h), chooses each target's terms (selection.h), and hands their
 * fit to a small recursion (subset.h), which makes the predictions until the next selection.
 *
 * The two predictions are compared all the time (cusum.h). While the dense one is clearly better,
 * that target uses it and selections come sooner. So pruning does not hold back convergence or
 * tracking. This is not from the papers. */
#pragma once

#include "rls/learner.h"

extern const si_learner si_pruned_learner;
