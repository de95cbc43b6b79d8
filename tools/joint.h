/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes one report of the reports on a log's outputs, each fitted alone. */
#pragma once

#include "log.h"

#include <gst/gst.h>

/* parts[output]. An output's terms in the others' past, and outside its own lags, are 0. */
GstStructure *joint_report(const Log *log, GstStructure *const *parts);
