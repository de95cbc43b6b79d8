/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A fitted model with feedback, as transfer functions: printed for other programs, and drawn. */
#pragma once

#include "figure.h"
#include "gstsysidentmodel.h"
#include "log.h"

/* For a model of one output: each input's, for python-control and for MATLAB. */
void transfer_say(const GstSysidentModel *model, const Log *log);

/* Adds, for each output and input, the step response and a Bode plot. */
void transfer_draw(const GstSysidentModel *model, const Log *log, Figure *figure);
