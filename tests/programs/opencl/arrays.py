"""Uses pyopencl's arrays, through the loader that its wheel brings."""

import numpy as np
import pyopencl as cl
import pyopencl.array

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
x = cl.array.to_device(queue, np.arange(50_000, dtype=np.float32))
y = cl.array.zeros_like(x)
for _ in range(10):
    y = y + 2 * x
print(y.get()[-1], y.copy().get()[1])
