/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The part of a summary that says what a model with feedback means. */
#pragma once

#include "gstsysidentmodel.h"

/* Appends nothing if the report has no gains. */
void gst_ident_dynamics_append(GString *text, const GstStructure *report,
                               const GstSysidentModel *model);
