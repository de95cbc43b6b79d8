/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A fitted model with feedback, as transfer functions: printed for other programs, and drawn. */
#pragma once

#include "figure.h"
#include "gstsysidentmodel.h"
#include "identify.h"

/* For a model of one output: each input's, for python-control and for MATLAB. */
void transfer_say(const GstSysidentModel *model, const Log *log);

/* Adds, for each output and input, the step response and a Bode plot. `narrow` is the model as the
 * element had it (identify.h). */
void transfer_draw(const GstSysidentModel *model, const GstSysidentModel *narrow,
                   const Structure *structure, const Log *log, Figure *figure);
