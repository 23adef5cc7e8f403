"""Primitives, traces and the IR: what the rest of the engine is written in."""

import numpy as np

# glibc returns free memory to the system once there is twice as much as the largest block that was
# ever freed, counting blocks below 32 MiB. A derivative frees many arrays at once, and could spend
# half of its time on getting their pages back. This block is never touched, so it costs nothing.
np.empty(31 * 2**20, np.uint8)
