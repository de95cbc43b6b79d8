/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The transform of the instruction set being compiled; see arithmetic.h. */
#pragma once

#include "kernels/simd.h"
#include "long/task.h"

void SI_KERNEL(si_tabulate_roots)(double *node_roots, double *tile_roots, size_t bins);
void SI_KERNEL(si_negacyclic_forward)(const si_task *task, size_t first, size_t end);
void SI_KERNEL(si_negacyclic_inverse)(const si_task *task, size_t first, size_t end);
