/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Each coefficient against time, from a fit that forgets. */
#pragma once

#include "figure.h"
#include "identify.h"

/* Writes --track, if that is given, and adds a panel for each coefficient to a figure, if there is
 * one. */
void track(const Options *options, const Log *log, const Structure *structure, Figure *figure);
