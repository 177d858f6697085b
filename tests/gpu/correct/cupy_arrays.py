"""CuPy's pools, libraries, streams, graphs and stream-ordered allocator."""

import cupy
import cupyx
import numpy

generator = numpy.random.default_rng(0)
streams = [cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream()]
total = 0.0
for step in range(40):
    if step == 20:
        cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)
    producer, consumer = streams[step % 2], streams[1 - step % 2]
    with producer:
        matrix = cupy.asarray(generator.random((256, 256), dtype=numpy.float32))
        matrix = cupy.fft.fft2(matrix @ matrix.T).real.ravel()
    consumer.wait_event(producer.record())
    with consumer:
        result = cupyx.empty_pinned(matrix.shape, matrix.dtype)
        cupy.tanh(matrix).cumsum().get(out=result, blocking=False)
    consumer.synchronize()
    total += float(result[-1])
print(f"{total:.0f}")

cupy.cuda.set_allocator(cupy.get_default_memory_pool().malloc)
with streams[0] as stream:
    counters = cupy.zeros(1024)
    counters += 1
    stream.begin_capture()
    counters += 1
    graph = stream.end_capture()
    for _ in range(10):
        graph.launch()
    print(float(counters.sum()))
