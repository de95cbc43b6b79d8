#include "pace.h"

#include "shape.h"

/* The most work for one frame: it leaves a 48 kHz stream in real time. */
#define PEAK_WORK 12000.0
/* The long-run work for one frame is at most this many passes over it, and at least this many. */
#define BUSY_PASSES 6
#define IDLE_PASSES 1
/* What may be spent beyond that, in frames at the peak rate. */
#define RESERVE_FRAMES 10000
/* Passes for each doubling of the calm: about eight reviews. */
#define PASSES_PER_DOUBLING 300.0

/* Surprise is a cumulative sum test on the misfit: it is raised by a run that fits twice as badly
 * as usual, and by chance once in some million frames. */
#define MISFIT_MEMORY 1000
#define SURPRISE_LIMIT 40

void si_pace_reset(si_pace *pace, unsigned regressors, unsigned targets) {
  *pace = (si_pace){.regressors = regressors,
                    .targets = targets,
                    .reserve = RESERVE_FRAMES * PEAK_WORK,
                    .usual_misfit = 1};
}

/* Of a pass, for each frame: the chains, the errors and the Gram matrix. */
static double frame_work(const si_pace *pace, unsigned modes) {
  const double n = pace->regressors, m = pace->targets;
  return 10 + modes * (5 + modes * 0.5 + (n + 2) * m * 0.2) + n * (n + 2 * m) * 0.02;
}

void si_pace_frame(si_pace *pace, double misfit, unsigned frames, unsigned modes) {
  pace->usual_misfit += (misfit - pace->usual_misfit) * (1.0 / MISFIT_MEMORY);
  pace->surprise = si_greater(pace->surprise + misfit - 1.5 * pace->usual_misfit - 0.5, 0);
  if (pace->surprise > SURPRISE_LIMIT) {
    pace->surprise = pace->calm = 0;
  }
  pace->calm++;

  const double work = frame_work(pace, modes), busy = BUSY_PASSES * work;
  const double wanted = work * (IDLE_PASSES + PASSES_PER_DOUBLING * frames / pace->calm);
  const double granted = si_lesser(wanted, si_lesser(PEAK_WORK, pace->reserve) + busy);
  pace->reserve = si_lesser(pace->reserve + busy - granted, RESERVE_FRAMES * PEAK_WORK);
  pace->credit += granted;
}

bool si_pace_spend(si_pace *pace, unsigned frames, unsigned modes) {
  if (pace->credit <= 0)
    return false;
  const double fixed_frames = 16 + pace->regressors; /* the logarithms and the factorisation */
  pace->credit -= (frames + fixed_frames) * frame_work(pace, modes);
  return true;
}

void si_pace_finish(si_pace *pace, bool changed) {
  pace->credit = si_lesser(pace->credit, 0);
  if (changed)
    pace->calm = 0;
}
