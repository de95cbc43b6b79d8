/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "kernels/functions.h"

const si_kernels SI_KERNEL(si_kernels) = {
    .multiply = SI_KERNEL(si_multiply),
    .subtract_waiting = SI_KERNEL(si_subtract_waiting),
    .append = SI_KERNEL(si_append),
    .flush = SI_KERNEL(si_flush),
    .multiply_block = SI_KERNEL(si_multiply_block),
    .learn_block = SI_KERNEL(si_learn_block),
    .block_errors = SI_KERNEL(si_block_errors),
    .copy_channel = SI_KERNEL(si_copy_channel),
    .gather = SI_KERNEL(si_gather),
    .row_errors = SI_KERNEL(si_row_errors),
    .add_outer = SI_KERNEL(si_add_outer),
    .dot = SI_KERNEL(si_dot),
    .energy = SI_KERNEL(si_energy),
    .levels = SI_KERNEL(si_measure_levels),
    .add_squares = SI_KERNEL(si_add_squares),
    .least_step = SI_KERNEL(si_least_step),
    .sum_innovations = SI_KERNEL(si_sum_innovations),
    .autocorrelate = SI_KERNEL(si_autocorrelate),
    .score = SI_KERNEL(si_whitened_score),
    .sum_within = SI_KERNEL(si_sum_within),
    .select = SI_KERNEL(si_select_few),
    .count_beyond = SI_KERNEL(si_count_beyond),
};
